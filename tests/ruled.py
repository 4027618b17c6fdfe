"""A small record with every kind of rule, in the shape of a real one."""

import re
import textwrap

from holdsup.records import Record

CONFIG = """
issue_url: https://example.org/issues/{n}
vocabularies:
  topics: {label: Topics, terms: {birds: {}, tides: {}, maps: {}, flagged: {}}}
  standings: {Active: {}, Proposed: {}, Superseded: {}, Rejected: {}}
  depths: {Read: {}, Skimmed: {}}
  answers: {Open: {}, Answered: {}}
  roles: {thesis: {}, counter: {}}
remotes:
  ARXIV: {uid: '(\\d{4})[.:](\\d{4,5})(v\\d+)?', url: "https://arxiv.org/abs/{1}.{2}"}
  DOI: {uid: '10\\.\\d{4,9}/[^\\s\\]\\)>,;]+', delim: ":", url: "https://doi.org/{uid}"}
  FAR:
    repo: someone/far
    dir: record/papers.d
    schemes: {CASE: {dir: record/cases.d}, DP: {document: docs/principles.md}}
journals:
  diary: {dir: record/diary.d, output: docs/diary}
schemes:
  LIT:
    dir: record/lit
    allocate: merge
    alias: LIT-{first_author}-{published:.4}-{number:03d}
    successor: superseded_by
    field_groups:
      origin: {fields: [arxiv, doi, url], require: at-least-one, unique: true}
    references:
      superseded_by:
        scheme: [LIT, FAR, DOI]
        many: true
        required: false
        required_when: {status: [Superseded]}
        forbidden_when: {status: [Active]}
    fields:
      status: {vocabulary: standings}
      published: {required: true}
      primary_topic: {derive: "{tags[0]}"}
      tags:
        vocabulary: topics
        many: true
        required: true
        groups:
          place: {tags: [tides, maps], require: at-most-one, excluded_by: [flagged]}
  NOTE:
    dir: record/note
    active: Read
    references:
      paper: {scheme: LIT}
    fields:
      status: {vocabulary: depths}
      tags: {derive: "{tags}", from: paper, many: true}
      sightings: {required_when: {tags: [flagged]}}
  QUESTION:
    dir: record/question
    active: Open
    references:
      answered_by: {scheme: CLAIM, many: true, required: false, converse: answers, derived: true}
    fields:
      status: {vocabulary: answers}
  CLAIM:
    dir: record/claim
    allocate: merge
    references:
      rests_on: {scheme: CLAIM, many: true, required: false, converse: supports}
      supports: {scheme: CLAIM, many: true, required: false, converse: rests_on, derived: true}
      grounds: {scheme: [LIT, NOTE], many: true, required: false}
      answers: {scheme: QUESTION, many: true, required: false, converse: answered_by}
    fields:
      status: {vocabulary: standings}
      role: {vocabulary: roles, default: counter}
      defeated_if: {required_when: {role: [thesis]}}
      keywords: {vocabulary: topics, many: true, closed: false}
"""
PAPER = "status: Active\ntags: [birds]\npublished: '2021-03-04'\n"
HEADERS = {
    "LIT-001": f"{PAPER}first_author: van Ruiz-Peña\narxiv: '2103.00010'",
    "LIT-002": f"{PAPER}first_author: Bell\ndoi: 10.1000/Tide.7",
    "NOTE-001": "status: Read\npaper: LIT-001",
    "QUESTION-001": "status: Open",
    "CLAIM-001": "status: Active",
    "CLAIM-002": "status: Proposed",
}


def ruled_record(root, config_file="luria.yaml", more_config=""):
    (root / config_file).write_text(CONFIG + textwrap.dedent(more_config), "utf-8")
    record = Record.open(root)
    for code in HEADERS:
        put_item(record, code)
    return record


def put_item(record, code, changes="", body=""):
    """Write an item. Each line of `changes` takes the place of its field's line, and a bare name drops the field."""
    header = HEADERS.get(code) or HEADERS[f"{code.partition('-')[0]}-001"]
    lines = {line.partition(":")[0]: line for line in f"title: About {code.lower()}\n{header}\n{changes}".splitlines()}
    kept = "".join(f"{line}\n" for line in lines.values() if not re.fullmatch(r"\w*", line))
    path = record.root / f"record/{code.partition('-')[0].lower()}/{code}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\n{kept}---\n{body}", "utf-8")
    return path


def put_page(record, text, name="2026/10/07/090000.md"):
    path = record.root / "record/diary.d" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path
