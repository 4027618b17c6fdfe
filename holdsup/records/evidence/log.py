"""The files of the log, one for each act.

Each has a random name, and lists the acts that it cancels. So the log is a set: two branches merge without
conflict, and neither clocks nor the order of files decide anything.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypedDict, cast

from holdsup.errors import HoldsupError
from holdsup.files import read_json, write_atomically
from holdsup.records.evidence.entry import FORMAT
from holdsup.records.evidence.inputs import Input
from holdsup.records.text.vocabulary import STANCES

REVIEW_STANCES = ("for", "against", "withdrawn")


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
    stance: str
    checks: str  # the fingerprint of the target's checks at the time
    reason: str
    successor: str
    changes: list[str]
    clause: str
    wording: str
    saw: list[str]
    condition: str
    study: str
    step: str
    inputs: list[Input]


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
}


def read_act(path: Path) -> Act:
    """Read one file of the log, and refuse it unless it is a whole act."""
    data = read_json(path)
    if not isinstance(data, dict) or not isinstance(data.get("format"), int):
        raise HoldsupError("this is not an act")
    if data["format"] > FORMAT or str(data.get("act")) not in REQUIRED_FIELDS:
        raise HoldsupError("this act is of a kind or a format that needs a newer holdsup")
    for field, field_type in (REQUIRED_FIELDS[data["act"]] | COMMON_FIELDS).items():
        if not _has_type(data.get(field), field_type):
            raise HoldsupError(f"this act has no proper '{field}'")
    if data["act"] == "watch" and not _are_inputs(data.get("inputs")):
        raise HoldsupError("this act has no proper 'inputs'")
    stances = REVIEW_STANCES if data["act"] == "review" else STANCES
    if "stance" in data and data["stance"] not in stances:
        raise HoldsupError("this act has no proper 'stance'")
    return cast(Act, data | {"name": path.stem})


def _has_type(value: Any, wanted: type) -> bool:
    if wanted is list:
        return isinstance(value, list) and all(isinstance(element, str) for element in value)
    return isinstance(value, wanted)


def _are_inputs(value: Any) -> bool:
    if not isinstance(value, list) or not all(isinstance(stored, dict) for stored in value):
        return False
    return all(isinstance(stored.get("path"), str) and "tracked" in stored for stored in value)


def timestamp() -> str:
    """Return the present time, as entries and acts store it."""
    from datetime import UTC, datetime

    return datetime.now(UTC).isoformat()


def write_act(root: Path, fields: Act, by: str, cancels: Iterable[Act]) -> Act:
    """Write a new file in the log, and return the whole act."""
    from holdsup.records.evidence.store import prepare_folder

    act = Act(format=2 if fields["act"] == "watch" else 1) | fields
    act["cancels"] = sorted(cancelled["name"] for cancelled in cancels)
    act["at"] = timestamp()
    act["by"] = by
    name = f"{act['act']}-{os.urandom(8).hex()}"
    text = json.dumps(act, indent=1) + "\n"
    write_atomically(prepare_folder(root, "log") / f"{name}.json", text.encode())
    act["name"] = name
    return act


def in_time_order(acts: Iterable[Act]) -> list[Act]:
    """Sort acts for people to read. Nothing is ever decided by this order."""
    return sorted(acts, key=lambda act: (act["at"], act["name"]))
