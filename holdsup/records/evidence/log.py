"""The log of acts, and what it comes to.

Each act is a file with a random name, and lists the acts that it cancels. So the log is a set: two branches
merge without conflict, and neither clocks nor the order of files decide anything.
"""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import read_json, write_atomically
from holdsup.records.evidence.entry import FORMAT, evidence_folder
from holdsup.records.text.codes import split_target

Act = dict[str, Any]
STANCES = ("supports", "contests", "informs")
# What each act must hold, beside `format`, `act`, `at`, `by` and `cancels`.
FIELDS: dict[str, dict[str, type]] = {
    "attach": {"evidence": str, "kind": str, "target": str, "stance": str, "checks": str},
    "detach": {"evidence": str, "target": str, "reason": str},
    "supersede": {"evidence": str, "successor": str},
    "retract": {"evidence": str, "reason": str},
    "accept": {"evidence": str, "changes": list, "reason": str},
    "review": {"target": str, "clause": str, "stance": str, "reason": str, "wording": str, "saw": list},
    "promote": {"target": str, "condition": str, "saw": list},
    "step": {"evidence": str, "study": str, "step": str},
}


def read_act(path: Path) -> Act:
    act = read_json(path)
    if not isinstance(act, dict) or not isinstance(act.get("format"), int):
        raise HoldsupError("this is not an act")
    if act["format"] > FORMAT or str(act.get("act")) not in FIELDS:
        raise HoldsupError("this act is of a kind or a format that needs a newer holdsup")
    for field, kind in (FIELDS[act["act"]] | {"at": str, "by": str, "cancels": list}).items():
        if not isinstance(act.get(field), kind) or (kind is list and not all(isinstance(x, str) for x in act[field])):
            raise HoldsupError(f"this act has no proper '{field}'")
    if act.get("stance", "informs") not in (("for", "against", "withdrawn") if act["act"] == "review" else STANCES):
        raise HoldsupError("this act has no proper 'stance'")
    return act | {"name": path.stem}


def now() -> str:
    from datetime import UTC, datetime

    return datetime.now(UTC).isoformat()


def write_act(root: Path, act: str, by: str, cancels: Iterable[Act] = (), /, **fields: Any) -> Act:
    data = {
        "format": FORMAT,
        "act": act,
        **fields,
        "cancels": sorted(a["name"] for a in cancels),
        "at": now(),
        "by": by,
    }
    name = f"{act}-{os.urandom(8).hex()}"
    write_atomically(evidence_folder(root, "log") / f"{name}.json", (json.dumps(data, indent=1) + "\n").encode())
    return data | {"name": name}


class Attachment(NamedTuple):
    evidence: str
    code: str
    claim: str | None
    act: Act  # the attach act: the entry's own, or that of one which it superseded
    detached: Act | None

    @property
    def target(self) -> str:
        return f"{self.code}#{self.claim}" if self.claim else self.code

    @property
    def stance(self) -> str:
        return self.act["stance"]


class Ledger:
    def __init__(self, acts: Iterable[Act], resolve: Callable[[str], str]) -> None:
        """`resolve` gives today's code for a stored one."""
        self._resolve = resolve
        self.cancelled: set[str] = set()
        self._about: defaultdict[str, list[Act]] = defaultdict(list)  # by entry
        self._on: defaultdict[str, list[Act]] = defaultdict(list)  # by item
        self._successors: defaultdict[str, list[Act]] = defaultdict(list)
        self._targets: dict[str, tuple[str, str | None]] = {}
        self._steps: list[Act] = []
        self.accepting: set[str] = set()  # entries with an accepted change
        self.retractions: dict[str, Act] = {}
        for act in sorted(acts, key=itemgetter("name")):
            self.add(act)

    def add(self, act: Act) -> None:
        self.cancelled.update(act["cancels"])
        if "evidence" in act:
            self._about[act["evidence"]].append(act)
        if "target" in act:
            self._on[self.target(act)[0]].append(act)
        elif act["act"] == "supersede":
            self._successors[act["evidence"]].append(act)
        elif act["act"] == "step":
            self._steps.append(act)
        elif act["act"] == "retract":
            self.retractions.setdefault(act["evidence"], act)
        elif act["act"] == "accept":
            self.accepting.add(act["evidence"])

    def target(self, act: Act) -> tuple[str, str | None]:
        if (stored := act["target"]) not in self._targets:
            code, claim = split_target(stored)
            self._targets[stored] = self._resolve(code), claim
        return self._targets[stored]

    def _live(self, acts: Iterable[Act], kind: str) -> list[Act]:
        return [act for act in acts if act["act"] == kind and act["name"] not in self.cancelled]

    def about(self, entry: str, kind: str) -> list[Act]:
        """The acts of that kind on an entry that nothing cancels."""
        return self._live(self._about.get(entry, ()), kind)

    def on(self, code: str, kind: str) -> list[Act]:
        return self._live(self._on.get(code, ()), kind)

    def history(self, entry: str) -> list[Act]:
        """Every act that names the entry, for people to read."""
        came = [act for acts in self._successors.values() for act in acts if act["successor"] == entry]
        return sorted([*self._about.get(entry, ()), *came], key=lambda act: (act["at"], act["name"]))

    def steps(self) -> list[Act]:
        return self._live(self._steps, "step")

    def retraction(self, entry: str) -> Act | None:
        return self.retractions.get(entry)

    def later(self, entry: str, ever: bool = False) -> list[str]:
        """All that supersede the entry, nearest first; with `ever`, also through cancelled acts."""
        if entry not in self._successors:
            return []
        found = {entry: None}
        for each in (queue := [entry]):
            for act in self._successors.get(each, ()):
                if act["successor"] not in found and (ever or act["name"] not in self.cancelled):
                    found[act["successor"]] = None
                    queue.append(act["successor"])
        return queue[1:]

    def successors(self, entry: str) -> list[str]:
        """The entries that stand in this one's place; none if it is not superseded.

        A retracted entry supersedes nothing, and nor do entries that, after a merge, supersede each other.
        """
        if entry not in self._successors:
            return []
        later = [e for e in self.later(entry) if not self.retraction(e) and entry not in self.later(e)]
        return [e for e in later if all(self.retraction(x) or e in self.later(x) for x in self.later(e))]

    def attached_to(self, code: str) -> list[Attachment]:
        """What is or was attached to an item and its claims, directly or by superseding what was."""
        acts = self._on.get(code, ())
        detached = {(act["evidence"], self.target(act)[1]): act for act in self._live(acts, "detach")}
        found: dict[tuple[str, str | None], Attachment] = {}
        live = self._live(acts, "attach")
        for act in live:  # an attach that a detach did not see, on another branch, survives it
            claim = self.target(act)[1]
            found.setdefault((act["evidence"], claim), Attachment(act["evidence"], code, claim, act, None))
        for act in live if self._successors else ():
            for entry in self.later(act["evidence"], ever=True):
                place = entry, self.target(act)[1]
                found.setdefault(place, Attachment(entry, code, place[1], act, detached.get(place)))
        for (entry, claim), act in detached.items():
            was = {"stance": act.get("stance", "informs"), "kind": "", "checks": ""}
            found.setdefault((entry, claim), Attachment(entry, code, claim, was, act))
        return sorted(found.values(), key=lambda each: (each.claim or "", each.evidence))

    def attachments(self) -> Iterator[Attachment]:
        for code in sorted(self._on):
            yield from self.attached_to(code)

    def ever_attached(self) -> set[str]:
        """A detached entry is among them: it stays on its item's page, with the reason."""
        direct = {act["evidence"] for acts in self._on.values() for act in acts if "evidence" in act}
        return direct.union(*(self.later(entry, ever=True) for entry in direct & self._successors.keys()))

    def state(self, attachment: Attachment) -> str:
        """What the log alone says of it."""
        if self.retraction(attachment.evidence):
            return "retracted"
        return (
            "detached" if attachment.detached else "superseded" if self.successors(attachment.evidence) else "attached"
        )
