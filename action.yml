name: holdsup
description: Lint a research record, check its theories, and put what the branch changes in the job's summary.
inputs:
  path:
    description: The record's folder in the checkout.
    default: "."
  base:
    description: The ref to compare with. By default it is a pull request's base, the commit before a push to the default branch, or else the default branch.
    default: ""
  python-version:
    description: The Python that holdsup runs in. The job's own Python is left as it is.
    default: "3.11"
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      name: Install holdsup with the group record alone
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        environment="$RUNNER_TEMP/holdsup"
        "$PYTHON" -m venv --clear "$environment"
        pip="$environment/bin/pip"
        "$pip" install --quiet "pip>=25.1"  # the first that has --group
        cd "$GITHUB_ACTION_PATH"
        "$pip" install --quiet --constraint constraints.txt --group record
        "$pip" install --quiet --no-deps .
        mkdir "$environment/command"
        ln -s "$environment/bin/holdsup" "$environment/command/"
        echo "$environment/command" >> "$GITHUB_PATH"

    - name: Fetch the history, on which verdicts and the diff depend
      shell: bash
      working-directory: ${{ inputs.path }}
      run: |
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          git fetch --quiet --unshallow --no-tags origin "+refs/heads/*:refs/remotes/origin/*" "$GITHUB_SHA"
        fi

    - name: Lint
      shell: bash
      working-directory: ${{ inputs.path }}
      run: holdsup lint

    - name: Check
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      shell: bash
      working-directory: ${{ inputs.path }}
      run: holdsup check

    - name: Put the diff in the job's summary
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      shell: bash
      working-directory: ${{ inputs.path }}
      env:
        BASE: ${{ inputs.base }}
        BEFORE_PUSH: ${{ github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: |
        if [ -n "$BASE" ]; then
          base="$BASE"
        elif [ -n "$GITHUB_BASE_REF" ]; then
          base="origin/$GITHUB_BASE_REF"
        elif [ "$GITHUB_REF" = "refs/heads/$DEFAULT_BRANCH" ] && git cat-file -e "$BEFORE_PUSH^{commit}" 2>/dev/null; then
          base="$BEFORE_PUSH"
        else
          base="${DEFAULT_BRANCH:+origin/$DEFAULT_BRANCH}"
        fi
        holdsup diff --format markdown -- ${base:+"$base"} | tee -a "$GITHUB_STEP_SUMMARY"
