"""Where an entry goes: what it is attached to, and what it supersedes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from holdsup.records.actions import acts
from holdsup.records.actions.acts import Destination
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.log import Act, acts_filed_with, new_act, path_of, write_act


class Placement(NamedTuple):
    """Where an entry goes once it is filed, or found stored."""

    attach: Sequence[str] = ()
    stance: str | None = None
    supersedes: str | None = None
    attach_if_new: Sequence[Destination] = ()  # these two are passed over for an entry that was found stored
    supersede_if_new: Sequence[str] = ()

    @classmethod
    def of(cls, attach: str | Iterable[str], stance: str | None, supersedes: str | None = None) -> "Placement":
        """Make a placement from a caller's arguments, in which one target may stand alone."""
        return cls([attach] if isinstance(attach, str) else list(attach), stance, supersedes)

    def verify(self, state: RecordState, kind: str) -> "VerifiedPlacement":
        """Refuse a place that does not exist, before any work is done."""
        destinations = [*(Destination(target, self.stance) for target in self.attach), *self.attach_if_new]
        acts.require_stance(self.stance)
        attaches = [acts.attach_fields(state, kind, destination) for destination in destinations]
        old_id = acts.require_supersedable(state, self.supersedes, kind) if self.supersedes else None
        return VerifiedPlacement(self._replace(supersedes=old_id), attaches)


NOWHERE = Placement()


class VerifiedPlacement(NamedTuple):
    """A placement with its items as they were when it was asked for. Work can take hours, and files move meanwhile."""

    asked: Placement
    attaches: list[Act]  # each lacks its entry, and its stance if none was given

    def acts_for_new_entry(self, state: RecordState, also_superseded: Sequence[str]) -> list[Act]:
        """Make the acts that a new entry is filed with. They leave out its id, which is a hash of them too."""
        old_ids = [*also_superseded, *self.asked.supersede_if_new]
        if self.asked.supersedes:
            old_ids.append(self.asked.supersedes)
        replaced = dict.fromkeys(id for old_id in old_ids for id in state.ledger.successors(old_id) or [old_id])
        all_fields = [Act(act="supersede", evidence=id) for id in replaced]
        for fields in {fields["target"]: fields for fields in reversed(self.attaches)}.values():
            target = state.ledger.find_owner(fields).target
            inherited = [acts.find_attachment(state, id, target) for id in replaced]
            earlier = next((attached for attached in inherited if attached and not attached.detached), None)
            all_fields.append(acts.following(fields, earlier))
        return [new_act(fields, state.user) for fields in all_fields]

    def apply_to_stored(self, state: RecordState, entry: Entry) -> None:
        """Put an entry that was found stored in its place."""
        if self.asked.supersedes:
            acts.supersede(state, self.asked.supersedes, entry)
        for target in self.asked.attach:
            acts.attach(state, entry.id, target, self.asked.stance)


def copy_acts_to_log(state: RecordState, entry: Entry) -> None:
    """Write an entry's own acts to the log too, so that they show if its folder is lost."""
    for act in acts_filed_with(entry):
        if act["name"] not in state.ledger.given_up and not (state.root / path_of(act)).exists():
            write_act(state.root, act)
        if act["name"] not in state.ledger.names:
            state.ledger.add(act)
            state.staleness.forget()
