"""Small scripts, and ways to run them."""

import json
import sys
import textwrap

from support import holdsup, holdsup_json

PYTHON = sys.executable
SAVE = "import json, sys\ndef save(path='out.json', **numbers): json.dump(numbers, open(path, 'w'))\n"


def put(record, name, text=""):
    """Write a file of the record."""
    path = record.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), "utf-8")
    return path


def script(record, name, code):
    """Write a Python script that can call `save(path, **numbers)`."""
    return put(record, name, SAVE + textwrap.dedent(code))


def execute(*command, result="out.json", kind="probe", options=()):
    """Run `holdsup exec` on a Python script, and return the entry as JSON."""
    words = ["exec", "--json", "--kind", kind, "--result", result, *options, "--", PYTHON, *command]
    return json.loads(holdsup(*words))


def refusal(*command, result="out.json"):
    return holdsup("exec", "--kind", "probe", "--result", result, "--", *command, code=2)


def inputs_of(entry):
    return {stored["path"] for stored in entry["provenance"]["inputs"]}


def state_of(entry):
    return holdsup_json("show", entry["id"])["state"]


def value_of(entry, metric):
    return entry["metrics"][metric]["value"]
