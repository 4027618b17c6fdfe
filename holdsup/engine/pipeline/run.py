"""Running a study: skip what is stored, compute the rest, and supersede in the open what that replaces."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from holdsup.engine.pipeline import filing
from holdsup.engine.pipeline.requests import Request, has_outputs
from holdsup.engine.pipeline.steps import Step, read_study
from holdsup.engine.spec import parameters
from holdsup.errors import HoldsupError
from holdsup.files import StrPath
from holdsup.progress import print_status
from holdsup.records import Record
from holdsup.records.evidence import acts
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.inputs import spell
from holdsup.records.evidence.log import Act, Attachment
from holdsup.records.graph import queries
from holdsup.records.state import State


@dataclass
class StepReport:
    step: str
    method: str
    action: str  # stored, computed; or, in a dry run, compute
    id: str | None
    why: str = ""
    superseded: list[str] = field(default_factory=list)
    attached: list[str] = field(default_factory=list)
    left_detached: list[str] = field(default_factory=list)


def run_study(
    record: Record,
    path: StrPath,
    dry_run: bool = False,
    each: Callable[[StepReport], object] | None = None,
    **where: Any,
) -> list[StepReport]:
    """`each` hears of every step as it ends. `where` may give a device or a cluster, for the steps that take one."""
    runner, reports = _Runner(record, Path(path), dry_run, where), []
    for report in runner.run():
        reports.append(report)
        if each:
            each(report)
    return list({report.step: report for report in reports}.values())


class _Runner:
    def __init__(self, record: Record, path: Path, dry_run: bool, where: dict[str, Any]) -> None:
        self.record, self.path, self.dry_run = record, path, dry_run
        self.where = {key: value for key, value in where.items() if value}
        self._state = record.state()  # looked at afresh after each computation, and not for each stored step
        self.steps = read_study(self._state, path)
        self.study, self.base = spell(record.root, path), path.absolute().parent
        self.ids: dict[Step, str] = {}
        self.restored: set[Step] = set()

    def run(self) -> Iterator[StepReport]:
        pending = list(self.steps)
        while pending:
            step = pending.pop(0)
            try:
                report, request = self._look_up(step)
                for run in self._lacking_outputs(step, request) if request and not report.id else ():
                    before = self.ids[run]
                    yield self._restore(run, step)
                    if self.ids[run] != before:  # other weights: what was built on the old ones is asked anew
                        pending = self.steps[self.steps.index(run) + 1 :]
                if step in pending:
                    continue
                if not report.id and not self.dry_run:
                    print_status(f"Computing {step.label}: {report.why}.")
                    filed = filing.answer(self.record, step.method.name, self._given(step), self.base)
                    report.action, report.id, self._state = "computed", filed.entry.id, self.record.state()
            except HoldsupError as error:
                if error.path:
                    raise
                raise HoldsupError(f"step {step.label}: {error.cause}", error.remedy, self.path, step.line) from None
            yield self._settle(step, report) if report.id else report

    def _given(self, step: Step) -> dict[str, Any]:
        known = parameters(step.method.config)
        return step.with_ids(self.ids) | {key: value for key, value in self.where.items() if key in known}

    def _look_up(self, step: Step) -> tuple[StepReport, Request | None]:
        """The stored entry, or why there is none. In a dry run, what it reads may not exist yet."""
        report, state = StepReport(step.label, step.method.name, "compute", None), self._state
        if waiting := [other.label for other in step.reads if other not in self.ids]:
            report.why = f"it reads {waiting[0]}, which is to be computed"
            return report, None
        request = Request(state, step.method, self._given(step), self.base)
        # A first dry run need not fetch and hash every model to say that all is new.
        if any(e.kind == step.method.kind for e in state.entries.values()) and (entry := filing.find(request)):
            report.action, report.id = "stored", entry.id
        else:
            report.why = self._why(state, step, request)
        return report, request

    def _lacking_outputs(self, step: Step, request: Request) -> list[Step]:
        """Earliest last, so that the study goes back far enough."""
        gone = {run.id for run in request.runs if not has_outputs(request.state, run)}
        return [
            run for run in self.steps[::-1] if run in step.reads and self.ids[run] in gone and run not in self.restored
        ]

    def _restore(self, run: Step, needing: Step) -> StepReport:
        self.restored.add(run)
        why = f"{needing.label} needs its outputs, which are gone"
        if self.dry_run:
            return StepReport(run.label, run.method.name, "compute", self.ids[run], why)
        entry = filing.restore(self.record, self.record.entry(self.ids[run]))
        self._state = self.record.state()
        return self._settle(run, StepReport(run.label, run.method.name, "computed", entry.id, why))

    def _earlier(self, state: State, step: Step) -> list[Act]:
        return [act for act in state.ledger.steps() if (act["study"], act["step"]) == (self.study, step.label)]

    def _why(self, state: State, step: Step, request: Request) -> str:
        if not (earlier := self._earlier(state, step)):
            return "it has not been computed"
        name = next(iter(state.ledger.successors(earlier[0]["evidence"])), earlier[0]["evidence"])
        if (standing := state.standing(name)) in ("retracted", "missing", "altered"):
            return f"{name} is {standing}"
        old = state.entries[name]
        before = old.provenance.get("parameters", {})
        reasons = [change.text for change in state.changes(name)] + list(state.watcher.drift(old.inputs))
        reasons += [
            f"{key} is now {', '.join(map(str, value)) if isinstance(value, list) else value}"
            for key, value in request.stored_values.items()
            if before.get(key) != value and not (reasons and key in request.entries)
        ]
        return "; ".join(reasons + filing.newer_version(old.provenance)) or "its inputs are not those of " + name

    def _settle(self, step: Step, report: StepReport) -> StepReport:
        """Supersede, note the step, attach. Each can be done again, so an interruption anywhere is harmless."""
        state = self._state
        entry, earlier = state.entry(report.id or ""), self._earlier(state, step)
        self.ids[step] = entry.id
        report.superseded = self._supersede(state, entry, earlier)
        if not self.dry_run and [act["evidence"] for act in earlier] != [entry.id]:
            state.log("step", earlier, evidence=entry.id, study=self.study, step=step.label)
        for target, stance in step.attach:
            item, claim = queries.target(state.graph, target)
            there = {each.evidence: each for each in state.ledger.attached_to(item.code) if each.claim == claim}
            if _was_detached(state, entry, there):
                report.left_detached.append(target)
            elif entry.id not in there:
                report.attached.append(target if self.dry_run else acts.attach(state, entry.id, target, stance).target)
        return report

    def _supersede(self, state: State, entry: Entry, earlier: list[Act]) -> list[str]:
        """What the step gave before; and, if the entry has come back, what had taken its place."""
        ledger, superseded = state.ledger, list[str]()
        olds = [old for old in dict.fromkeys(act["evidence"] for act in earlier) if old != entry.id]
        for old in [*olds, *ledger.successors(entry.id)]:
            heads = [head for head in ledger.successors(old) or [old] if head != entry.id]
            known = state.entries.get(old)
            if not heads or (known and not known.problem and known.kind != entry.kind):
                continue
            others = {act["evidence"] for act in ledger.steps() if act not in earlier}
            if others & {old, *heads} and all(state.standing(head) == "current" for head in heads):
                continue  # what another step still stands on is not ours to replace
            superseded += heads
            if not self.dry_run:
                acts.supersede(state, old, entry)
        return list(dict.fromkeys(superseded))


def _was_detached(state: State, entry: Entry, there: dict[str, Attachment]) -> bool:
    """By a person: this entry, or one whose place it took."""
    if entry.id in there:
        return bool(there[entry.id].detached)
    return any(each.detached and entry.id in state.ledger.later(name, ever=True) for name, each in there.items())
