"""What a study writes to the log: which entry each step gave, what that supersedes, and where it is attached."""

from dataclasses import dataclass, field

from holdsup.engine.pipeline.studies.steps import Step
from holdsup.records.actions import acts
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.evidence.log import Act
from holdsup.records.graph.claims import get_target


@dataclass
class StepReport:
    """What became of one step. The names of the fields are the keys that `--json` prints."""

    step: str
    method: str
    action: str  # stored, computed; or, in a dry run, compute
    id: str | None
    why: str = ""
    superseded: list[str] = field(default_factory=list)
    attached: list[str] = field(default_factory=list)
    left_detached: list[str] = field(default_factory=list)


class StudyLog:
    """Reads and writes the acts of one study. In a dry run it only reports what it would write."""

    def __init__(self, study: str, dry_run: bool) -> None:
        self.study = study  # the stored path of its file
        self.dry_run = dry_run

    def earlier_acts(self, state: RecordState, step: Step) -> list[Act]:
        """List the acts that say which entry a step last gave. After a merge there may be several."""
        return state.ledger.step_acts(self.study, step.label)

    def latest_id(self, state: RecordState, step: Step) -> str | None:
        """Return the id of the entry that stands for what a step last gave, if it has given any."""
        earlier = self.earlier_acts(state, step)
        return state.ledger.latest(earlier[0]["evidence"]) if earlier else None

    def record_step(self, state: RecordState, step: Step, entry: Entry, report: StepReport) -> None:
        """Supersede, note the step, and attach. Each can be done again, so an interruption anywhere is harmless."""
        earlier = self.earlier_acts(state, step)
        if report.action == "computed":  # filing a script's run has superseded its last one already
            earlier_ids = [act["evidence"] for act in earlier]
            report.superseded = [id for id in earlier_ids if entry.id in state.ledger.successors(id)]
        report.superseded += self._supersede(state, entry, earlier)
        is_noted = [act["evidence"] for act in earlier] == [entry.id]
        if not is_noted and not self.dry_run:
            fields = Act(act="step", evidence=entry.id, study=self.study, step=step.label)
            acts.log_act(state, fields, cancels=earlier)
        for written_target, stance in step.attach:
            target = get_target(state.graph, written_target)
            on_target = {
                attachment.evidence: attachment
                for attachment in state.ledger.attached_to(target.code)
                if attachment.claim == target.claim
            }
            if _was_detached(state, entry, on_target):
                report.left_detached.append(written_target)
            elif entry.id in on_target:
                continue
            elif self.dry_run:
                report.attached.append(written_target)
            else:
                report.attached.append(acts.attach(state, entry.id, written_target, stance).target)

    def _supersede(self, state: RecordState, entry: Entry, earlier: list[Act]) -> list[str]:
        """Supersede what the step gave before; and, if the entry has come back, what had taken its place."""
        earlier_ids = [act["evidence"] for act in earlier if act["evidence"] != entry.id]
        superseded = []
        for old_id in [*dict.fromkeys(earlier_ids), *state.ledger.successors(entry.id)]:
            replaced = acts.entries_replaced(state, old_id, entry)
            old = state.readable_entry(old_id)
            is_of_other_kind = old is not None and old.kind != entry.kind
            if not replaced or is_of_other_kind or _another_step_needs(state, old_id, replaced, earlier):
                continue
            superseded += replaced
            if not self.dry_run:
                acts.supersede(state, old_id, entry)
        return list(dict.fromkeys(superseded))


def _another_step_needs(state: RecordState, old_id: str, replaced: list[str], own_acts: list[Act]) -> bool:
    """Say whether another step still stands on these entries, so that they are not ours to replace."""
    if any(state.staleness.status(id) != "current" for id in replaced):
        return False
    return any(act not in own_acts for id in (old_id, *replaced) for act in state.ledger.acts_on_entry(id, "step"))


def _was_detached(state: RecordState, entry: Entry, on_target: dict[str, Attachment]) -> bool:
    """Say whether a person detached this entry from a target, or one whose place it took."""
    if entry.id in on_target:
        return bool(on_target[entry.id].detached)
    detached = [id for id, attachment in on_target.items() if attachment.detached]
    return any(entry.id in state.ledger.later_entries(id, include_cancelled=True) for id in detached)
