"""Running a study: skip the steps that are stored, and compute the rest."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from holdsup.engine.pipeline.method_request import MethodRequest
from holdsup.engine.pipeline.registry import version_drift
from holdsup.engine.pipeline.runner import restore_outputs, run_method
from holdsup.engine.pipeline.steps import Step
from holdsup.engine.pipeline.study_file import read_study
from holdsup.engine.pipeline.study_log import StepReport, StudyLog
from holdsup.engine.spec import parameters
from holdsup.errors import HoldsupError
from holdsup.files import StrPath
from holdsup.progress import print_status
from holdsup.records import Record
from holdsup.records.checks.staleness import UNREADABLE
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.paths import to_stored_path


def run_study(
    record: Record,
    path: StrPath,
    dry_run: bool = False,
    each: Callable[[StepReport], object] | None = None,
    **hardware: Any,
) -> list[StepReport]:
    """Run a study, and return a report on each step.

    `each` is called with every report as its step ends. `hardware` may give a device or a cluster, for the steps
    that take one.
    """
    reports = {}
    for report in _StudyRunner(record, Path(path), dry_run, hardware).run():
        reports[report.step] = report
        if each:
            each(report)
    return list(reports.values())


class _StudyRunner:
    def __init__(self, record: Record, path: Path, dry_run: bool, hardware: dict[str, Any]) -> None:
        self.record = record
        self.path = path
        self.base = path.absolute().parent
        self.dry_run = dry_run
        self.hardware = {name: value for name, value in hardware.items() if value}
        self.state = record.state()  # looked at afresh after each computation, and not for each stored step
        self.steps = read_study(self.state, path)
        self.log = StudyLog(to_stored_path(record.root, path), dry_run)
        self.ids: dict[Step, str] = {}  # of the entry that each step has given
        self.restored: set[Step] = set()
        self.pending = list(self.steps)

    def run(self) -> Iterator[StepReport]:
        while self.pending:
            step = self.pending.pop(0)
            with self._errors_at(step):
                yield from self._run_step(step)

    @contextmanager
    def _errors_at(self, step: Step) -> Iterator[None]:
        """Give errors the step's name and line, unless they have a place of their own."""
        try:
            yield
        except HoldsupError as error:
            if error.path:
                raise
            raise HoldsupError(f"step {step.label}: {error.cause}", error.remedy, self.path, step.line) from None

    def _run_step(self, step: Step) -> Iterator[StepReport]:
        """Yield the step's report, after those of any steps whose outputs had to be made again."""
        if waiting_for := [other.label for other in step.reads if other not in self.ids]:  # only in a dry run
            yield _to_compute(step, f"it reads {waiting_for[0]}, which is to be computed")
            return
        request = MethodRequest(self.state, step.method, self._arguments(step), self.base)
        # A first dry run need not fetch and hash every model to say that all is new.
        if self.state.entries_of_kind(request.kind) and (entry := request.find_stored(self.state)):
            yield self._finish(step, entry, "stored")
            return
        why = self._why_not_stored(step, request)
        yield from self._restore_outputs_for(step, request)
        if step in self.pending:
            return
        if self.dry_run:
            yield _to_compute(step, why)
            return
        print_status(f"Computing {step.label}: {why}.")
        entry = run_method(self.record, step.method, self._arguments(step), self.base).entry
        self.state = self.record.state()
        yield self._finish(step, entry, "computed", why)

    def _arguments(self, step: Step) -> dict[str, Any]:
        known = parameters(step.method.config)
        return step.with_ids(self.ids) | {name: value for name, value in self.hardware.items() if name in known}

    def _finish(self, step: Step, entry: Entry, action: str, why: str = "") -> StepReport:
        self.ids[step] = entry.id
        report = StepReport(step.label, step.method.name, action, entry.id, why)
        self.log.record_step(self.state, step, entry, report)
        return report

    def _restore_outputs_for(self, step: Step, request: MethodRequest) -> Iterator[StepReport]:
        """Run again the training steps whose outputs are gone. The earliest comes last, so we go back far enough."""
        lacking = {run.id for run in request.runs_lacking_outputs(self.state)}
        why = f"{step.label} needs its outputs, which are gone"
        for run in reversed(self.steps):
            if run not in step.reads or self.ids[run] not in lacking or run in self.restored:
                continue
            self.restored.add(run)
            old_id = self.ids[run]
            if self.dry_run:
                yield _to_compute(run, why, old_id)
                continue
            entry = restore_outputs(self.record, self.record.entry(old_id))
            self.state = self.record.state()
            yield self._finish(run, entry, "computed", why)
            if entry.id != old_id:  # the weights differ, so what was built on the old ones is asked anew
                self.pending = self.steps[self.steps.index(run) + 1 :]

    def _why_not_stored(self, step: Step, request: MethodRequest) -> str:
        earlier = self.log.earlier_acts(self.state, step)
        if not earlier:
            return "it has not been computed"
        id = self.state.ledger.latest(earlier[0]["evidence"])
        status = self.state.staleness.status(id)
        if status in ("retracted", *UNREADABLE):
            return f"{id} is {status}"
        old = self.state.entries[id]
        reasons = [change.text for change in self.state.staleness.changes(id)]
        reasons += self.state.inputs.drift(old.inputs)
        inputs_changed = bool(reasons)
        old_values = old.provenance.get("parameters", {})
        for name, value in request.arguments.key_values.items():
            is_explained = inputs_changed and name in request.arguments.entries
            if old_values.get(name) != value and not is_explained:
                shown = ", ".join(map(str, value)) if isinstance(value, list) else value
                reasons.append(f"{name} is now {shown}")
        reasons += version_drift(old.provenance)
        return "; ".join(reasons) or f"its inputs are not those of {id}"


def _to_compute(step: Step, why: str, id: str | None = None) -> StepReport:
    return StepReport(step.label, step.method.name, "compute", id, why)
