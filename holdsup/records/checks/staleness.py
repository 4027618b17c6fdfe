"""Whether each entry can still be relied on, and if not, why."""

from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter
from typing import Literal

from holdsup.records.evidence.entry import IMPORT, Entry
from holdsup.records.evidence.input_changes import Change, InputChecker
from holdsup.records.evidence.inputs import Input
from holdsup.records.evidence.ledger import Ledger

Status = Literal["retracted", "missing", "altered", "stale", "superseded", "current"]
SOUND = ("current", "superseded")  # its result is what its inputs give
UNREADABLE = ("missing", "altered")
NEEDS_ATTENTION = ("stale", *UNREADABLE)


class Staleness:
    """Works out the status of entries from their inputs, their parents and the log."""

    def __init__(self, entries: Mapping[str, Entry], ledger: Ledger, inputs: InputChecker) -> None:
        self._entries = entries
        self._ledger = ledger
        self._inputs = inputs
        self._statuses: dict[str, Status] = {}
        self._changes: dict[str, list[Change]] = {}

    def forget(self) -> None:
        """Drop what was worked out, since the log has changed."""
        self._statuses.clear()
        self._changes.clear()

    def status(self, id: str) -> Status:
        """Return the first that applies of retracted, missing, altered, stale, superseded and current."""
        if id not in self._statuses:
            for ancestor in self._unsettled_ancestors(id):
                self._statuses[ancestor] = self._find_status(ancestor)
            self._statuses[id] = self._find_status(id)
        return self._statuses[id]

    def _unsettled_ancestors(self, id: str) -> list[str]:
        """List the entries that one was made from and that have no status yet, each after its own parents.

        Going through them in that order keeps a long line of entries from overflowing the stack.
        """
        parents_by_id: dict[str, list[str]] = {}
        queue = [id]
        for child in queue:
            if child not in parents_by_id:
                parents = self._entries[child].parents if child in self._entries else []
                parents_by_id[child] = [parent["id"] for parent in parents if parent["id"] not in self._statuses]
                queue += parents_by_id[child]
        if len(queue) == 1:
            return []
        return [ancestor for ancestor in TopologicalSorter(parents_by_id).static_order() if ancestor != id]

    def _find_status(self, id: str) -> Status:
        entry = self._entries.get(id)
        if id in self._ledger.retractions:
            return "retracted"
        if entry is None:
            return "missing"
        if entry.problem:
            return "altered"
        can_go_stale = entry.inputs or entry.parents or id in self._ledger.further_inputs
        if can_go_stale and self.changes(id):
            return "stale"
        return "superseded" if self._ledger.successors(id) else "current"

    def shown_status(self, id: str) -> Status:
        """Return the status to show people. That a stale entry was replaced matters more than why."""
        status = self.status(id)
        if status == "stale" and self._ledger.successors(id):
            return "superseded"
        return status

    def replacements(self, id: str, child: Entry | None = None) -> list[str]:
        """List the entry's successors, less mere repeats, which leave what was built on it standing."""
        entry = self._entries[id]
        return [
            successor
            for successor in self._ledger.successors(id)
            if successor not in self._entries or not _is_repeat(entry, self._entries[successor], child)
        ]

    def inputs_of(self, id: str) -> list[Input]:
        """List an entry's own inputs, and the further paths through which it was found again."""
        return [*self._entries[id].inputs, *self._ledger.further_inputs.get(id, ())]

    def accepted_tokens(self, id: str) -> set[str]:
        """Return the tokens of the changes that were declared harmless for an entry."""
        return {token for act in self._ledger.acts_on_entry(id, "accept") for token in act["changes"]}

    def changes(self, id: str) -> list[Change]:
        """List why an entry is stale: the changes to its inputs and its parents, less those that were accepted."""
        if id not in self._changes:
            entry = self._entries[id]
            changes = list(self._inputs.changes(id, self.inputs_of(id)))
            for parent in entry.parents:
                changes += self._changes_through(parent["id"], entry)
            accepted = self.accepted_tokens(id) if changes else set()
            standing = [change for change in changes if accepted.isdisjoint((change.token, *change.earlier_tokens))]
            by_token = {change.token: change for change in standing}
            self._changes[id] = list(by_token.values())
        return self._changes[id]

    def _changes_through(self, parent: str, child: Entry) -> Iterator[Change]:
        status = self.status(parent)
        if status == "stale":
            for change in self.changes(parent):
                names_its_origin = "(through" in change.text
                yield change if names_its_origin else change._replace(text=f"{change.text} (through {parent})")
        elif status not in SOUND:
            yield Change(f"parent {parent} {status}", f"its parent {parent} is {status}")
        elif replacements := self.replacements(parent, child):
            yield Change(
                f"parent {parent} {replacements[0]}", f"its parent {parent} is superseded by {replacements[0]}"
            )

    def reason(self, id: str) -> str:
        """Say what lies behind a status other than current."""
        match self.shown_status(id):
            case "retracted":
                act = self._ledger.retractions[id]
                return act["reason"] if act["evidence"] == id else f"{act['reason']} (as a copy of {act['evidence']})"
            case "superseded":
                return "by " + ", ".join(self._ledger.successors(id))
            case "missing":
                return "its folder is gone"
            case "altered":
                return str(self._entries[id].problem)
        return "; ".join(change.text for change in self.changes(id))

    def remedy(self, id: str) -> str:
        """Name the commands that put an entry right."""
        match self.shown_status(id):
            case "missing" | "altered":
                return f"Restore record/evidence.d/{id} from git, or `holdsup retract {id} --reason ...`."
            case "stale":
                accept = f"`holdsup accept {id} --reason ...`"
                if self._entries[id].provenance["method"] != IMPORT:
                    return f"Use `holdsup rerun {id}`, or {accept} if the change is harmless."
                refresh = f"run the experiment again, and import its result with --supersedes {id}"
                return f"If the change is harmless, {accept}; if not, {refresh}."
            case "superseded":
                return f"Use {self._ledger.latest(id)}."
            case "retracted":
                return "Mend what was wrong, and run the experiment again."
        return ""


def _is_repeat(entry: Entry, successor: Entry, child: Entry | None) -> bool:
    """Say whether a successor was asked the same, and, for a script, wrote the same in the files that a child read."""
    if entry.key != successor.key:
        return False
    if entry.run is None or successor.run is None or child is None:
        return True
    before = entry.run["wrote"]
    read = before.keys() & {stored["path"] for stored in child.inputs}
    return all(successor.run["wrote"].get(path) == before[path] for path in read or before)
