"""Running a study: skip the steps that are stored, and compute the rest."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from holdsup.engine.pipeline.method_request import MethodRequest
from holdsup.engine.pipeline.recent_state import RecentState
from holdsup.engine.pipeline.runner import restore_outputs, run_method
from holdsup.engine.pipeline.scripts.approval import Approvals, Ask
from holdsup.engine.pipeline.scripts.request import ScriptRequest
from holdsup.engine.pipeline.scripts.settings import require_same_settings
from holdsup.engine.pipeline.studies.estimates import entry_by_names, estimate_step, lacks_corpus, lacks_weights
from holdsup.engine.pipeline.studies.log import StepReport, StudyLog
from holdsup.engine.pipeline.studies.reading import read_study
from holdsup.engine.pipeline.studies.reasons import why_not_stored
from holdsup.engine.pipeline.studies.scheduler import ScriptScheduler
from holdsup.engine.pipeline.studies.script_steps import ScriptStep
from holdsup.engine.pipeline.studies.steps import MethodStep, Step
from holdsup.engine.spec import parameters
from holdsup.errors import HoldsupError
from holdsup.files import StrPath
from holdsup.progress import print_status
from holdsup.records import Record
from holdsup.records.actions.filing import get_or_compute, watch_further_inputs
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.paths import to_stored_path


def run_study(
    record: Record,
    path: StrPath,
    dry_run: bool = False,
    each: Callable[[StepReport], object] | None = None,
    *,
    trust: bool = False,
    ask: Ask | None = None,
    jobs: int | None = None,
    **hardware: Any,
) -> list[StepReport]:
    """Run a study, and return a report on each step.

    `each` is called with every report as its step ends. A step's command runs only if it was approved before, if
    `ask` agrees to it, or with `trust`. `jobs` limits how many run side by side. `hardware` may give a device, a
    cluster or a server, for the steps that take one.
    """
    reports = {}
    with ExitStack() as exit_stack:
        runner = _StudyRunner(record, Path(path), dry_run, hardware)
        approvals = Approvals(record.root, trust, ask)
        runner.scripts = ScriptScheduler(runner.steps, runner.ids, runner.log, approvals, jobs, exit_stack)
        for report in runner.run():
            reports[report.step] = report
            if each:
                each(report)
    return list(reports.values())


def approve_study(record: Record, path: Path) -> None:
    """Approve every command of a study, as it is now."""
    approvals = Approvals(record.root)
    for step in read_study(record.state(), path):
        if isinstance(step, ScriptStep):
            approvals.grant(step.script({}))


class _StudyRunner:
    scripts: ScriptScheduler

    def __init__(self, record: Record, path: Path, dry_run: bool, hardware: dict[str, Any]) -> None:
        self.record = record
        self.path = path
        self.base = path.absolute().parent
        self.dry_run = dry_run
        self.hardware = {name: value for name, value in hardware.items() if value}
        self._recent = RecentState(record)
        self.state = self._recent.refresh()  # looked at afresh after each computation, and not for each stored step
        self.steps = read_study(self.state, path, dry_run)
        self.log = StudyLog(to_stored_path(record.root, path), dry_run)
        self.ids: dict[Step, str] = {}  # of the entry that each step has given
        self.restored: set[Step] = set()
        self.pending = list(self.steps)

    def run(self) -> Iterator[StepReport]:
        yield from self._run_pending()
        if not self.dry_run and (outdated := [step for step in self.steps if self._listed_too_early(step)]):
            self.pending = self.steps[self.steps.index(outdated[0]) :]
            yield from (report for report in self._run_pending() if report.action != "stored")

    def _listed_too_early(self, step: Step) -> bool:
        """Say whether a step listed a folder to which a later step has since added a file."""
        entry = self.state.entries[self.ids[step]]
        listings = [stored for stored in entry.inputs if stored.get("scope") == "names"]
        return any(self.state.inputs.changes(entry.id, listings)) and self.state.staleness.status(entry.id) == "stale"

    def _run_pending(self) -> Iterator[StepReport]:
        while self.pending:
            step = self.pending.pop(0)
            with self._errors_at(step):
                if waiting_for := [other.label for other in step.reads if other not in self.ids]:  # in a dry run
                    yield _to_compute(step, f"it reads {waiting_for[0]}, which is to be computed")
                elif isinstance(step, ScriptStep):
                    yield from self._run_script_step(step)
                elif isinstance(step, MethodStep):
                    yield from self._run_method_step(step)

    @contextmanager
    def _errors_at(self, step: Step) -> Iterator[None]:
        """Give errors the step's name and line, unless they have a place of their own."""
        try:
            yield
        except HoldsupError as error:
            if error.path:
                raise
            raise HoldsupError(f"step {step.label}: {error.cause}", error.remedy, self.path, step.line) from None

    def _finish(self, step: Step, entry: Entry, action: str, why: str = "") -> StepReport:
        self.ids[step] = entry.id
        report = StepReport(step.label, step.method_name, action, entry.id, why)
        self.log.record_step(self.state, step, entry, report)
        return report

    def _go_back_if_replaced(self, step: Step, old_id: str) -> None:
        """After a step's files were made again and came out otherwise, ask anew for all that may rest on them."""
        if self.ids[step] != old_id:
            later = self.steps[self.steps.index(step) + 1 :]
            self.pending = max(self.pending, later, key=len)

    # Steps that run a method

    def _run_method_step(self, step: MethodStep) -> Iterator[StepReport]:
        """Yield the step's report, after those of any steps whose outputs had to be made again."""
        if lacking := self.scripts.producers_lacking_files(self.state, step):  # its key needs their content
            yield from self._restore_files(lacking, step)
            if self.dry_run:
                yield _to_compute(step, f"it reads {lacking[0].label}, which is to be computed")
            if self.dry_run or step in self.pending:
                return
        request = MethodRequest(self.state, step.method, self._arguments(step), self.base)
        if entry := self._find_stored(step, request):
            if not self.dry_run:
                watch_further_inputs(self.state, request, entry)
            yield self._finish(step, entry, "stored")
            return
        why = why_not_stored(self.state, self.log.latest_id(self.state, step), request)
        if not self.dry_run:
            self.scripts.require_approval(self.state, self.pending)  # now, and not after hours of work
        yield from self._restore_outputs(step, request.runs_lacking_outputs(self.state))
        if step in self.pending:
            return
        if self.dry_run:
            yield replace(_to_compute(step, why), estimate=estimate_step(self.state, request))
            return
        placement = self.log.placement(self.state, step)
        print_status(f"Computing {step.label}: {why}.")
        entry = run_method(self.record, step.method, self._arguments(step), self.base, placement).entry
        self._refresh_state()
        yield self._finish(step, entry, "computed", why)

    def _find_stored(self, step: MethodStep, request: MethodRequest) -> Entry | None:
        """Return the stored entry that answers a step. A dry run downloads no weights to find that out."""
        if not self.state.entries_of_kind(request.kind):  # so nothing need be hashed to say that it is new
            return None
        if self.dry_run and lacks_corpus(request):
            return None
        if self.dry_run and lacks_weights(request):
            return entry_by_names(self.state, self.log.latest_id(self.state, step), request)
        return request.find_stored(self.state)

    def _arguments(self, step: MethodStep) -> dict[str, Any]:
        known = parameters(step.method.config)
        hardware = {name: value for name, value in self.hardware.items() if name in known}
        return step.arguments(self.record.root, self.ids) | hardware

    def _restore_outputs(self, step: Step, lacking: list[Entry]) -> Iterator[StepReport]:
        """Run again the training steps whose outputs are gone."""
        lacking_ids = {run.id for run in lacking}
        why = f"{step.label} needs its outputs, which are gone"
        for run in dict.fromkeys(step.reads):
            old_id = self.ids[run]
            if old_id not in lacking_ids or run in self.restored:
                continue
            self.restored.add(run)
            if self.dry_run:
                yield _to_compute(run, why, old_id)
                continue
            entry = restore_outputs(self.record, self.record.entry(old_id))
            self._refresh_state()
            yield self._finish(run, entry, "computed", why)
            self._go_back_if_replaced(run, old_id)

    # Steps that run a command

    def _run_script_step(self, step: ScriptStep) -> Iterator[StepReport]:
        request = self.scripts.request(step)
        if entry := request.find_stored(self.state):
            require_same_settings(self.state.root, request.script, entry)
            yield self._finish(step, entry, "stored")
            return
        why = why_not_stored(self.state, self.log.latest_id(self.state, step), request)
        yield from self._compute_script(step, request, why)

    def _compute_script(
        self, step: ScriptStep, request: ScriptRequest, why: str, reproducing: Entry | None = None
    ) -> Iterator[StepReport]:
        """Run a step's command, after those of the steps whose files it needs and does not find."""
        if not self.dry_run:
            self.scripts.require_approval(self.state, self.pending, first=step)
        pending_before = len(self.pending)
        yield from self._restore_outputs(step, self.scripts.runs_lacking_outputs(self.state, step))
        yield from self._restore_files(self.scripts.producers_lacking_files(self.state, step), step)
        if len(self.pending) > pending_before and step in self.pending:
            self.restored.discard(step)
            return
        if self.dry_run:
            yield _to_compute(step, why, reproducing.id if reproducing else None)
            return
        placement = self.log.placement(self.state, step)
        print_status(f"Running {step.label}: {why}.")
        self.scripts.start(self.state, step, upcoming=[] if reproducing else self.pending)
        filed = get_or_compute(
            self.state,
            request,
            placement,
            refresh=self._refresh_state,
            again=bool(reproducing),
            reproducing=reproducing,
        )
        yield self._finish(step, filed.entry, "computed", why)

    def _refresh_state(self) -> RecordState:
        self.state = self._recent.refresh()
        return self.state

    def _restore_files(self, producers: list[ScriptStep], needing: Step) -> Iterator[StepReport]:
        """Run again the steps whose files are not as they wrote them."""
        why = f"{needing.label} needs its files, which are gone or have changed"
        for producer in producers:
            if producer in self.restored or producer in self.pending:
                continue
            self.restored.add(producer)
            old = self.state.entries[self.ids[producer]]
            with self._errors_at(producer):
                yield from self._compute_script(producer, self.scripts.request(producer), why, reproducing=old)
            self._go_back_if_replaced(producer, old.id)


def _to_compute(step: Step, why: str, id: str | None = None) -> StepReport:
    return StepReport(step.label, step.method_name, "compute", id, why)
