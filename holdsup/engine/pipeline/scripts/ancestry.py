"""How a run rests on earlier ones: its parents, and the files that it took over from earlier runs of its own script."""

from typing import TYPE_CHECKING

from holdsup.engine.pipeline.scripts.script import Script
from holdsup.errors import HoldsupError
from holdsup.records.actions.filing import best_entry
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.input_changes import GONE
from holdsup.records.evidence.inputs import Input, identity

if TYPE_CHECKING:
    from holdsup.engine.pipeline.scripts.dependencies import Dependencies


def _writers(state: RecordState, dependencies: "Dependencies") -> dict[str, Entry]:
    """Return the run that wrote each file that was read, as it was read, by the file's path."""
    candidates: dict[str, list[Entry]] = {}
    for entry in state.entries.values():
        if entry.run:
            for path, _ in entry.run["wrote"].items() & dependencies.files_read.items():
                candidates.setdefault(path, []).append(entry)
    return {path: best_entry(state, entries) or entries[-1] for path, entries in sorted(candidates.items())}


def _is_run_of(script: Script, entry: Entry) -> bool:
    """Say whether an entry is a run of a script, perhaps under an earlier command that had the same results."""
    return entry.run is not None and sorted(entry.run["results"]) == sorted(script.results)


def inherit_through_caches(state: RecordState, script: Script, dependencies: "Dependencies") -> list[str]:
    """Add the inputs behind each file that an earlier run of the script left, and return a note on each such file.

    A script that finds its own cache does not open what the cache was made from, and still depends on it.
    """
    notes = []
    for cache, writer in _writers(state, dependencies).items():
        if not _is_run_of(script, writer):
            continue
        known = set(map(identity, dependencies.inputs))
        unread = [stored for stored in writer.inputs if identity(stored) not in known and stored["path"] != cache]
        accepted = state.staleness.accepted_tokens(writer.id)
        changes = [change.text for change in state.inputs.changes(writer.id, unread) if change.token not in accepted]
        changes += state.inputs.drift(unread, exact=True)
        if changes:
            cause = f"the command took {cache} from {writer.id}, and since then {changes[0]}, so nothing was filed"
            raise HoldsupError(cause, f"Delete {cache}, and run it again.")
        for stored in unread:
            _inherit(state, stored, dependencies)
        if state.staleness.status(writer.id) == "stale":
            notes.append(f"It read {cache}, which {writer.id} wrote from older inputs.")
    return notes


def _inherit(state: RecordState, stored: Input, dependencies: "Dependencies") -> None:
    inherited = stored.copy()
    if "sha256" in stored and state.inputs.current_hash(stored["path"]) != GONE:
        inherited["sha256"] = state.inputs.current_hash(stored["path"])  # a change of it may have been accepted
        dependencies.files_read[stored["path"]] = inherited["sha256"]
    dependencies.inputs.append(inherited)


def find_parents(state: RecordState, script: Script, dependencies: "Dependencies") -> list[Entry]:
    """List the entries whose own files a run read, and those whose runs wrote a file that it read."""
    parents = [entry for id in dependencies.entries_read if (entry := state.readable_entry(id))]
    parents += _writers(state, dependencies).values()
    return [parent for parent in dict.fromkeys(parents) if not _descends_from(state, parent, script)]


def _descends_from(state: RecordState, entry: Entry, script: Script) -> bool:
    """Say whether an entry is a run of a script, or rests on one. As a parent it could never be up to date."""
    queue = [entry]
    seen = {entry.id}
    for ancestor in queue:
        if _is_run_of(script, ancestor):
            return True
        further = {parent["id"] for parent in ancestor.parents} - seen
        seen |= further
        queue += [state.entries[id] for id in further if id in state.entries]
    return False
