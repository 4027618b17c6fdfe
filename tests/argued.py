"""A record with claims, arguments and questions, whose config has the shape of a large Luria record's."""

import json

import yaml

from holdsup.records import Record

CREDENCE = ["Active", "Proposed", "Deferred", "Rejected", "Superseded"]
STATUSES = {
    "LIT": ["Active", "Proposed", "Deferred", "Unavailable", "Superseded", "Rejected"],
    "NOTE": ["Read", "Skimmed", "Unread", "Superseded"],
    "THEORY": CREDENCE,
    "QUESTION": ["Open", "Answered", "Dissolved", "Deferred", "Superseded"],
    "CLAIM": CREDENCE,
    "TERM": CREDENCE,
    "ARG": CREDENCE,
    "SYNTHESIS": ["Current", "Proposed", "Superseded"],
}


def reference(scheme, converse=None, derived=False):
    optional = {"converse": converse, "derived": derived}
    return {"scheme": scheme, "many": True, "required": False} | {
        key: value for key, value in optional.items() if value
    }


PREMISES = {"rests_on": reference("CLAIM", "supports"), "grounds": reference(["THEORY", "LIT"], "supports")}
REFERENCES = {
    "NOTE": {"paper": reference("LIT")},
    "THEORY": {
        "source": reference("LIT"),
        "rivals": reference("THEORY", "rivals"),
        "answers": reference("QUESTION", "answered_by"),
        "supports": reference(["CLAIM", "ARG"], "grounds", derived=True),
    },
    "QUESTION": {"answered_by": reference(["CLAIM", "THEORY"], "answers", derived=True)},
    "CLAIM": {
        **PREMISES,
        "answers": reference("QUESTION", "answered_by"),
        "supports": reference(["CLAIM", "ARG"], "rests_on", derived=True),
        "argued_by": reference("ARG", "concludes", derived=True),
        "objects_to": reference("CLAIM"),
        "uses": reference("TERM"),
    },
    "TERM": {"rivals": reference("TERM", "rivals")},
    "ARG": {**PREMISES, "concludes": reference("CLAIM", "argued_by")},
}


def make(root, config_name="luria.yaml"):
    schemes = {
        prefix: {
            "dir": f"record/{prefix.lower()}.d",
            "active": statuses[0],
            "references": REFERENCES.get(prefix, {}),
            "fields": {"status": {"vocabulary": f"{prefix.lower()}-statuses"}},
        }
        for prefix, statuses in STATUSES.items()
    }
    vocabularies = {
        f"{prefix.lower()}-statuses": {"terms": {status: {"blurb": "a word"} for status in statuses}}
        for prefix, statuses in STATUSES.items()
    }
    config = {"vocabularies": vocabularies, "schemes": schemes, "reliance": ["rests_on", "grounds", "uses"]}
    root.mkdir(parents=True)
    (root / config_name).write_text(yaml.safe_dump(config, sort_keys=False))
    return Record.open(root)


def put(record, code, status, body="", **fields):
    path = record.root / f"record/{code.partition('-')[0].lower()}.d/{code}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    header = {"status": status, "title": f"About {code.lower()}", **fields}
    lines = "".join(f"{name}: {json.dumps(value)}\n" for name, value in header.items())
    path.write_bytes(f"---\n{lines}---\n{body}".encode())
    return path
