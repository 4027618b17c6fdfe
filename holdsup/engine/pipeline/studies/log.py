"""What a study writes to the log: which entry each step gave, what that supersedes, and where it is attached."""

from dataclasses import dataclass, field

from holdsup.engine.pipeline.studies.steps import Step
from holdsup.engine.spec import Estimate
from holdsup.errors import HoldsupError
from holdsup.records.actions import acts
from holdsup.records.actions.acts import Destination
from holdsup.records.actions.placement import Placement
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.evidence.log import Act
from holdsup.records.graph.claims import get_target
from holdsup.records.text.codes import split_target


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
    estimate: Estimate | None = None  # in a dry run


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

    def placement(self, state: RecordState, step: Step) -> Placement:
        """Return where a new entry of a step goes, so that it is filed in its place and a kill cannot part the two."""
        earlier = self.earlier_acts(state, step)
        replaced = _replaceable(state, [act["evidence"] for act in earlier], step.kind, earlier)
        destinations = []
        for destination in step.attach:
            on_target = _attachments_on(state, destination, earlier)
            is_settled = any(id in on_target or _was_detached(state, id, on_target) for id in replaced)
            if not is_settled:
                destinations.append(destination)
        return Placement(attach_if_new=destinations, supersede_if_new=replaced)

    def record_step(self, state: RecordState, step: Step, entry: Entry, report: StepReport) -> None:
        """Supersede, note the step, and attach. Each can be done again, so an interruption anywhere is harmless."""
        earlier = self.earlier_acts(state, step)
        earlier_ids = [act["evidence"] for act in earlier]
        if report.action == "computed":  # it was filed in the place of the last one
            report.superseded = [id for id in earlier_ids if entry.id in state.ledger.successors(id)]
        # If the entry has come back, it also supersedes what had taken its place.
        old_ids = [*earlier_ids, *state.ledger.successors(entry.id)]
        for id in _replaceable(state, [id for id in old_ids if id != entry.id], entry.kind, earlier):
            if id != entry.id:
                report.superseded.append(id)
                if not self.dry_run:
                    acts.supersede(state, id, entry)
        if earlier_ids != [entry.id] and not self.dry_run:
            fields = Act(act="step", evidence=entry.id, study=self.study, step=step.label)
            acts.log_act(state, fields, cancels=earlier)
        for destination in step.attach:
            on_target = _attachments_on(state, destination, earlier)
            if _was_detached(state, entry.id, on_target):
                report.left_detached.append(destination.target)
            elif entry.id in on_target:
                attachment = on_target[entry.id]
                if report.action == "computed" and attachment.act["name"] in entry.act_names:
                    report.attached.append(attachment.target)
                if destination.metric and not attachment.in_doubt and not self.dry_run:
                    acts.attach(state, entry.id, destination.target, metric=destination.metric)
            elif self.dry_run:
                report.attached.append(destination.target)
            else:
                report.attached.append(acts.attach(state, entry.id, *destination).target)


def _replaceable(state: RecordState, old_ids: list[str], kind: str, own_acts: list[Act]) -> list[str]:
    """List the entries that stand for some old ones, and whose place a step's entry may take."""
    replaceable = []
    for old_id in old_ids:
        holders = state.ledger.successors(old_id) or [old_id]
        old = state.readable_entry(old_id)
        is_of_other_kind = old is not None and old.kind != kind
        if not is_of_other_kind and not _another_step_needs(state, old_id, holders, own_acts):
            replaceable += holders
    return list(dict.fromkeys(replaceable))


def _another_step_needs(state: RecordState, old_id: str, replaced: list[str], own_acts: list[Act]) -> bool:
    """Say whether another step still stands on these entries, so that they are not ours to replace."""
    if any(state.staleness.status(id) != "current" for id in replaced):
        return False
    return any(act not in own_acts for id in (old_id, *replaced) for act in state.ledger.acts_on_entry(id, "step"))


def _attachments_on(state: RecordState, destination: Destination, own_acts: list[Act]) -> dict[str, Attachment]:
    """Return what is or was attached to a step's target, by entry. Refuse a code that has passed to another item."""
    ledger = state.ledger
    target = get_target(state.graph, destination.target)
    on_target = {
        attached.evidence: attached for attached in ledger.attached_to(target.code) if attached.claim == target.claim
    }
    for id in (act["evidence"] for act in own_acts if act["evidence"] not in on_target):
        for attach in ledger.attaches_behind(id):
            code, _ = split_target(attach["target"])
            owner = ledger.target_of(attach).code
            if state.current_code(code) == target.code and owner != target.code:
                cause = f"its evidence belongs to the item that is now {owner}, and {target.code} is another"
                raise HoldsupError(cause, f"Write {owner} under `attach:`.")
    return on_target


def _was_detached(state: RecordState, id: str, on_target: dict[str, Attachment]) -> bool:
    """Say whether a person detached this entry from a target, or one whose place it took."""
    if id in on_target:
        return bool(on_target[id].detached)
    detached = [other for other, attachment in on_target.items() if attachment.detached]
    return any(id in state.ledger.later_entries(other) for other in detached)
