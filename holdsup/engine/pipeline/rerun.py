"""Computing entries again from their provenance: one, or all that are stale."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from holdsup.engine.pipeline.arguments import TRAINING, replace_ids
from holdsup.engine.pipeline.differences import Rerun
from holdsup.engine.pipeline.method_request import has_outputs
from holdsup.engine.pipeline.recent_state import RecentState
from holdsup.engine.pipeline.registry import get_method
from holdsup.engine.pipeline.runner import restore_outputs, run_method, stored_arguments
from holdsup.engine.pipeline.scripts.approval import Approvals, Ask, NotApproved
from holdsup.engine.pipeline.scripts.request import ScriptRequest, files_not_as_written, run_alone
from holdsup.engine.pipeline.scripts.script import Script
from holdsup.engine.spec import parameters
from holdsup.errors import HoldsupError
from holdsup.progress import print_status
from holdsup.records import Record
from holdsup.records.actions.filing import get_or_compute
from holdsup.records.actions.placement import Placement
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import IMPORT, Entry
from holdsup.records.evidence.input_changes import GONE


class LeftStale(NamedTuple):
    """A stale entry that was not brought up to date."""

    id: str
    why: str
    failed: bool  # or else it is imported, or rests on an entry that was left


class VerdictChange(NamedTuple):
    """An item whose verdict is not what it was."""

    code: str
    before: str
    after: str


@dataclass
class Refresh:
    """What came of bringing a record up to date."""

    reruns: list[Rerun] = field(default_factory=list)
    left: list[LeftStale] = field(default_factory=list)
    verdicts: list[VerdictChange] = field(default_factory=list)
    still_waiting: list[str] = field(default_factory=list)  # the items that got a new entry, and wait as before

    def to_json(self) -> dict[str, Any]:
        """Return it as plain data."""
        return {
            "reruns": [rerun.to_json() for rerun in self.reruns],
            "left": [entry._asdict() for entry in self.left],
            "verdicts": [change._asdict() for change in self.verdicts],
            "still_waiting": self.still_waiting,
        }


def rerun(record: Record, id: str, *, trust: bool = False, ask: Ask | None = None, **hardware: Any) -> list[Rerun]:
    """Compute an entry again, stale parents first. The last in the list is the one asked for.

    A stored command runs only if it was approved before, if `ask` agrees to it, or with `trust`. `hardware` may give
    a device, a cluster or a server.
    """
    rerunner = _Rerunner(record, Approvals(record.root, trust, ask), hardware)
    state = rerunner.recent.refresh()
    old = state.entry(id)
    if successors := state.ledger.successors(old.id):
        raise HoldsupError(f"{old.id} is superseded by {successors[0]}", f"Rerun that: holdsup rerun {successors[0]}.")
    rerunner.rerun(old)
    return rerunner.reruns


def rerun_stale(record: Record, *, trust: bool = False, ask: Ask | None = None, **hardware: Any) -> Refresh:
    """Compute every stale entry again, parents first. One that fails stops only those that rest on it."""
    verdicts_before = _verdicts(record)
    approvals = Approvals(record.root, trust, ask)
    rerunner = _Rerunner(record, approvals, hardware)
    state = rerunner.recent.refresh()
    approvals.require(Script.of_entry(entry) for entry in _stale_entries(state) if entry.run)
    left: dict[str, LeftStale] = {}
    while entry := rerunner.next_stale(state, skipping=left):
        if blocker := next((id for id in rerunner.sources_of(state, entry) if id in left), None):
            left[entry.id] = LeftStale(entry.id, f"it rests on {blocker}", failed=False)
            continue
        if entry.provenance["method"] == IMPORT:
            left[entry.id] = LeftStale(entry.id, f"it was imported. {state.staleness.remedy(entry.id)}", failed=False)
            continue
        print_status(f"Computing {entry.id} ({entry.kind}) again: {state.staleness.reason(entry.id)}.")
        try:
            rerunner.rerun(entry)
        except NotApproved:
            raise
        except HoldsupError as error:
            left[entry.id] = LeftStale(entry.id, str(error), failed=True)
        state = rerunner.recent.refresh()
    for entry in _stale_entries(state):
        why = f"{state.staleness.reason(entry.id)}, even after it was computed again"
        left.setdefault(entry.id, LeftStale(entry.id, why, failed=True))
    verdicts = _verdicts(record)
    changes = [
        VerdictChange(code, verdicts_before[code], verdict)
        for code, verdict in verdicts.items()
        if verdicts_before.get(code, verdict) != verdict
    ]
    reached = _items_reached(state, rerunner.reruns)
    still_waiting = [code for code in reached if verdicts_before.get(code) == verdicts.get(code) == "waiting"]
    return Refresh(rerunner.reruns, list(left.values()), changes, still_waiting)


def _items_reached(state: RecordState, reruns: list[Rerun]) -> list[str]:
    """List the items to which the new entries are attached."""
    by_entry = state.ledger.attachments_by_entry()
    attachments = [attachment for rerun in reruns for attachment in by_entry.get(rerun.entry.id, [])]
    return sorted({attachment.code for attachment in attachments if not attachment.detached})


def _verdicts(record: Record) -> dict[str, str]:
    return {report.code: report.verdict for report in record.check_all().items}


def _stale_entries(state: RecordState) -> list[Entry]:
    return [entry for entry in state.entries.values() if _is_stale(state, entry.id)]


def _is_stale(state: RecordState, id: str) -> bool:
    """Say whether an entry is stale, and nothing has taken its place."""
    return not state.ledger.successors(id) and state.staleness.status(id) == "stale"


class _Rerunner:
    """Computes entries again, and keeps a list of those that it has."""

    MAX_PASSES = 2  # a script can change an input of one that was computed before it, but two may do so for ever

    def __init__(self, record: Record, approvals: Approvals, hardware: dict[str, Any]) -> None:
        self.record = record
        self.recent = RecentState(record)
        self.approvals = approvals
        self.hardware = hardware
        self.reruns: list[Rerun] = []
        self._passes: dict[str, int] = {}  # how many times each new entry's forebears were computed in this call

    def next_stale(self, state: RecordState, skipping: dict[str, LeftStale]) -> Entry | None:
        """Choose a stale entry that rests on no other which is still to be computed."""

        def is_due(id: str) -> bool:
            return id not in skipping and self._passes.get(id, 0) < self.MAX_PASSES and _is_stale(state, id)

        first_due = None
        for entry in state.entries.values():
            if is_due(entry.id):
                if not any(map(is_due, self.sources_of(state, entry))):
                    return entry
                first_due = first_due or entry
        return first_due

    def sources_of(self, state: RecordState, entry: Entry) -> list[str]:
        """List the entries that stand for an entry's parents; and, for a method's, the runs that wrote its inputs."""
        ids = [state.ledger.latest(parent["id"]) for parent in entry.parents]
        if entry.run is None:
            paths = {stored["path"] for stored in entry.inputs}
            writers = [other for other in state.entries.values() if other.run and paths & other.run["wrote"].keys()]
            ids += [state.ledger.latest(writer.id) for writer in writers]
        return ids

    def rerun(self, old: Entry) -> Entry:
        """Compute an entry again, after those of its parents that are not current."""
        old.require_repeatable()
        if old.run:
            self.approvals.require([Script.of_entry(old)])
        new_ids = self._bring_parents_up_to_date(old)
        entry = self._run_script(old, new_ids) if old.run else self._run_method(old, new_ids)
        self._note(old, entry)
        return entry

    def _note(self, old: Entry, entry: Entry) -> None:
        self.reruns.append(Rerun(old, entry))
        self._passes[entry.id] = self._passes.get(old.id, 0) + 1

    def _bring_parents_up_to_date(self, child: Entry) -> dict[str, str]:
        """Return the id of the current entry that stands for each parent."""
        new_ids = {}
        for parent in child.parents:
            state = self.recent.refresh()
            latest = state.entry(state.ledger.latest(parent["id"]))
            if state.staleness.status(latest.id) != "current":
                latest = self.rerun(latest)
            elif child.run:
                latest = self._restore_files(state, latest, child)
            new_ids[parent["id"]] = latest.id
        return new_ids

    def _restore_files(self, state: RecordState, parent: Entry, child: Entry) -> Entry:
        """Make again the files of a current parent that a script needs, if they are not here as they were written."""
        if parent.run is None:
            is_lacking = parent.kind == TRAINING and parent.provenance.get("outputs") and not has_outputs(state, parent)
            return restore_outputs(self.record, parent) if is_lacking else parent
        read = {stored["path"] for stored in child.inputs}
        # A file that someone has edited is theirs: the child then runs on it, and has no parent for it.
        lacking = [path for path in files_not_as_written(state, parent, read) if path in read and _is_ours(state, path)]
        if not lacking:
            return parent
        self.approvals.require([Script.of_entry(parent)])
        print_status(f"{lacking[0]} is not as {parent.id} wrote it, so that runs again.")
        entry = self._run_script(parent, self._bring_parents_up_to_date(parent), only_for_files=True)
        if entry != parent:
            self._note(parent, entry)
        return entry

    def _run_script(self, old: Entry, new_ids: dict[str, str], only_for_files: bool = False) -> Entry:
        assert old.run is not None
        script = Script.of_entry(old).with_ids(new_ids)
        self.approvals.require([script])
        request = ScriptRequest(script, run_alone(output_to_stderr=True), old.run["repeat"])
        reproducing = old if only_for_files else None
        state = self.recent.refresh()
        placement = Placement(supersede_if_new=[old.id])
        filed = get_or_compute(
            state, request, placement, refresh=self.recent.refresh, again=True, reproducing=reproducing
        )
        return filed.entry

    def _run_method(self, old: Entry, new_ids: dict[str, str]) -> Entry:
        method = get_method(old.provenance["method"])
        values = replace_ids(stored_arguments(method, old), new_ids)
        for name, parameter in parameters(method.config).items():
            if name in self.hardware:
                values[name] = self.hardware[name]
            if parameter.option.keeps_outputs and old.provenance.get("outputs"):
                values[name] = True
        return run_method(self.record, method, values, self.record.root, Placement(supersedes=old.id), again=True).entry


def _is_ours(state: RecordState, path: str) -> bool:
    """Say whether a file is gone, or is as some run left it, so that writing over it loses nobody's work."""
    sha256 = state.inputs.current_hash(path)
    return sha256 == GONE or any(
        entry.run and entry.run["wrote"].get(path) == sha256 for entry in state.entries.values()
    )
