- id: holdsup-lint
  name: holdsup lint
  description: Lint the research record.
  entry: holdsup lint
  language: python
  # A deleted or renamed item breaks other files, and pre-commit would not name it.
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
  # pre-commit runs `pip install .` with these words after it. --no-deps keeps torch out, and so this must list the
  # dependency group `record` with all that it needs in turn.
  additional_dependencies:
    - --no-deps
    - --constraint=constraints.txt
    - click
    - click-default-group
    - filelock
    - jinja2
    - markdown-it-py
    - markupsafe
    - math-core
    - mdurl
    - networkx
    - numpy
    - pandas
    - pluggy
    - pyarrow
    - pygments
    - pyromark
    - python-dateutil
    - pyyaml
    - rich
    - sqlite-fts4
    - sqlite-utils
    - tabulate
    - typing-extensions
    - tzdata
