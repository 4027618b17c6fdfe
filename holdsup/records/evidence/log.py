"""The files of the log, one for each act.

Each has a random name, and lists the acts that it cancels. So the log is a set: two branches merge without
conflict, and neither clocks nor the order of files decide anything. Each is written twice, so that a loss shows.
"""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypedDict, cast

from holdsup.errors import HoldsupError
from holdsup.files import read_json, write_atomically
from holdsup.records.evidence.entry import FORMAT, Entry
from holdsup.records.evidence.inputs import Input
from holdsup.records.text.config import EVIDENCE_FOLDER
from holdsup.records.text.vocabulary import STANCES

REVIEW_STANCES = ("for", "against", "withdrawn")
LOG_FOLDER = "log"
COPY_FOLDER = "log-copy"
_ACT_NAME = re.compile(r"[a-z]+-[0-9a-f]{16}")


class ItemIdentity(TypedDict):
    """What an act stores of its item, by which the item is known again under another code."""

    title: str
    condition: str  # a hash of its checks, or else of its promote_when; it is empty if the item has neither
    namesakes: list[str]  # the codes of the other items that had this title
    lookalikes: list[str]  # hashes of the titles of the other items that had this condition


class Act(TypedDict, total=False):
    """One act, as its file stores it. `REQUIRED_FIELDS` says which keys each type of act has."""

    format: int
    act: str  # its type
    name: str  # of its file; the only key that is not stored
    at: str
    by: str
    cancels: list[str]  # the names of other acts
    evidence: str  # an entry's id
    kind: str
    target: str  # an item's code, perhaps with #claim
    item: ItemIdentity
    stance: str
    metric: str  # the one that bears on the target
    contested: bool  # the stance was `contests`, and was changed
    checks: str  # the fingerprint of the target's checks at the time
    reason: str
    successor: str
    changes: list[str]
    clause: str
    wording: str  # a hash of the title, the condition and the checks
    text: str  # a hash of those and of the body
    saw: list[str]
    condition: str
    study: str
    step: str
    inputs: list[Input]
    copies: list[str]  # the other entries that hold the retracted result
    result: dict[str, Any]  # the identity of the retracted result
    objections: list[str]  # their tokens
    acts: list[str]  # the names of those that are adopted or discarded


COMMON_FIELDS: dict[str, type] = {"at": str, "by": str, "cancels": list}
REQUIRED_FIELDS: dict[str, dict[str, type]] = {
    "attach": {"evidence": str, "kind": str, "target": str, "stance": str, "checks": str},
    "detach": {"evidence": str, "target": str, "reason": str},
    "supersede": {"evidence": str, "successor": str},
    "retract": {"evidence": str, "reason": str},
    "accept": {"evidence": str, "changes": list, "reason": str},
    "review": {"target": str, "clause": str, "stance": str, "reason": str, "wording": str, "saw": list},
    "promote": {"target": str, "condition": str, "saw": list},
    "step": {"evidence": str, "study": str, "step": str},
    "watch": {"evidence": str},
    "dismiss": {"evidence": str, "target": str, "objections": list, "reason": str},
    "adopt": {"target": str, "item": dict, "acts": list, "reason": str},
    "discard": {"acts": list, "reason": str},
}
OPTIONAL_FIELDS: dict[str, type] = {
    "item": dict,
    "metric": str,
    "contested": bool,
    "text": str,
    "copies": list,
    "result": dict,
}
FIELDS_WITHIN: dict[str, dict[str, type]] = {
    "item": {"title": str, "condition": str, "namesakes": list, "lookalikes": list},
    "result": {"numbers": str, "key": str, "rows": list, "labels": dict, "sources": list, "computation": str},
}
ACTS_OF_FORMAT_2 = ("watch", "dismiss", "adopt", "discard")


def read_act(path: Path) -> Act:
    """Read one file of the log, and refuse it unless it is a whole act."""
    return as_act(read_json(path), path.stem)


def as_act(data: Any, name: str) -> Act:
    """Return stored data as an act, and refuse it unless it is a whole one."""
    if not isinstance(data, dict) or not isinstance(data.get("format"), int):
        raise HoldsupError("this is not an act")
    if data["format"] > FORMAT or str(data.get("act")) not in REQUIRED_FIELDS:
        raise HoldsupError("this act is of a kind or a format that needs a newer holdsup")
    _require_fields(data, REQUIRED_FIELDS[data["act"]] | COMMON_FIELDS)
    for field in data.keys() & OPTIONAL_FIELDS:
        _require_fields(data, {field: OPTIONAL_FIELDS[field]})
        _require_fields(data[field], FIELDS_WITHIN.get(field, {}))
    if data["act"] == "watch" and not _are_inputs(data.get("inputs")):
        raise HoldsupError("this act has no proper 'inputs'")
    stances = REVIEW_STANCES if data["act"] == "review" else STANCES
    if "stance" in data and data["stance"] not in stances:
        raise HoldsupError("this act has no proper 'stance'")
    return cast(Act, data | {"name": name})


def _require_fields(data: dict[str, Any], types: dict[str, type]) -> None:
    for field, field_type in types.items():
        if not _has_type(data.get(field), field_type):
            raise HoldsupError(f"this act has no proper '{field}'")


def _has_type(value: Any, wanted: type) -> bool:
    if wanted is list:
        return isinstance(value, list) and all(isinstance(element, str) for element in value)
    return isinstance(value, wanted)


def _are_inputs(value: Any) -> bool:
    if not isinstance(value, list) or not all(isinstance(stored, dict) for stored in value):
        return False
    return all(isinstance(stored.get("path"), str) and "tracked" in stored for stored in value)


def acts_filed_with(entry: Entry) -> list[Act]:
    """List the acts that an entry holds itself: those that put it in its place."""
    return acts_in_document(entry.document, entry.id)


def acts_in_document(document: dict[str, Any], id: str) -> list[Act]:
    """List the acts in an entry's evidence.json, where they leave out its own id."""
    acts = []
    for name, data in document.get("acts", {}).items():
        if not _ACT_NAME.fullmatch(name) or data["act"] not in ("attach", "supersede"):
            raise HoldsupError("it holds an act that no entry may")
        own_field = "evidence" if data["act"] == "attach" else "successor"
        acts.append(as_act(data | {own_field: id}, name))
    return acts


def timestamp() -> str:
    """Return the present time, as entries and acts store it."""
    from datetime import UTC, datetime

    return datetime.now(UTC).isoformat()


def new_act(fields: Act, by: str, cancels: Iterable[Act] = ()) -> Act:
    """Make an act whole, and give it its name."""
    act = Act(format=2 if fields["act"] in ACTS_OF_FORMAT_2 else 1) | fields
    act["cancels"] = sorted(cancelled["name"] for cancelled in cancels)
    act["at"] = timestamp()
    act["by"] = by
    act["name"] = f"{act['act']}-{os.urandom(8).hex()}"
    return act


def path_of(act: Act) -> str:
    """Return the path of an act's file in the record."""
    return f"{EVIDENCE_FOLDER}/{LOG_FOLDER}/{act['name']}.json"


def without_name(act: Act) -> dict[str, Any]:
    """Return an act as it is stored."""
    return {field: value for field, value in act.items() if field != "name"}


def as_bytes(act: Act) -> bytes:
    """Return the content of an act's file."""
    return (json.dumps(without_name(act), indent=1) + "\n").encode()


def write_act(root: Path, act: Act) -> None:
    """Write an act to the log, and then its copy. A copy alone therefore means that the log has lost a file."""
    from holdsup.records.evidence.store import prepare_folder

    for folder in (LOG_FOLDER, COPY_FOLDER):
        write_atomically(prepare_folder(root, folder) / f"{act['name']}.json", as_bytes(act))


def in_time_order(acts: Iterable[Act]) -> list[Act]:
    """Sort acts for people to read. Nothing is ever decided by this order."""
    return sorted(acts, key=lambda act: (act["at"], act["name"]))
