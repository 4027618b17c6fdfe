"""What people do to entries. Each function checks that the act makes sense, then logs it."""

from collections.abc import Iterable

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ledger import Attachment, Target
from holdsup.records.evidence.log import Act, write_act
from holdsup.records.graph.claims import get_target
from holdsup.records.graph.items import get_item
from holdsup.records.text.codes import split_target
from holdsup.records.text.vocabulary import STANCES


def log_act(state: RecordState, fields: Act, cancels: Iterable[Act] = (), by: str | None = None) -> Act:
    """Write an act to the log, and add it to the state."""
    ledger = state.ledger  # loaded first, or it could come to hold the new act twice
    act = write_act(state.root, fields, by or state.user, cancels)
    ledger.add(act)
    state.staleness.forget()
    return act


def require_reason(reason: str) -> str:
    """Return a reason without its outer spaces, and refuse an empty one."""
    if not reason.strip():
        raise HoldsupError("the reason is empty", "Say why, for whoever reads the record later.")
    return reason.strip()


def require_stance(stance: str | None) -> None:
    """Refuse a stance that is given and unknown."""
    if stance is not None and stance not in STANCES:
        raise HoldsupError(f"'{stance}' is not a stance", suggest_choice(str(stance), STANCES))


def _find_attachment(state: RecordState, id: str, target: Target) -> Attachment | None:
    for attachment in state.ledger.attached_to(target.code):
        if attachment.evidence == id and attachment.claim == target.claim:
            return attachment
    return None


def _acts_between(state: RecordState, id: str, target: Target, act_type: str) -> list[Act]:
    return [act for act in state.ledger.acts_on_entry(id, act_type) if state.ledger.target_of(act) == target]


def attach(state: RecordState, typed_id: str, typed_target: str, stance: str | None = None) -> Attachment:
    """Attach an entry to an item or a claim. Attaching again changes nothing, unless the stance is new."""
    require_stance(stance)
    entry = state.entry(typed_id)
    target = get_target(state.graph, typed_target)
    status = state.staleness.status(entry.id)
    if status in ("altered", "retracted"):
        raise HoldsupError(f"{entry.id} is {status}, and cannot be attached", state.staleness.remedy(entry.id))
    earlier = _find_attachment(state, entry.id, target)
    if earlier and not earlier.detached and stance in (None, earlier.stance):
        return earlier
    first_checks = earlier.act["checks"] if earlier else ""  # a new stance must not hide that they were edited
    fields = Act(
        act="attach",
        evidence=entry.id,
        kind=entry.kind,
        target=str(target),
        stance=stance or "informs",  # whether it supports is the author's call, not ours
        checks=first_checks or get_item(state.graph, target.code).checks.fingerprint(),
    )
    replaced = _acts_between(state, entry.id, target, "attach") + _acts_between(state, entry.id, target, "detach")
    return Attachment(entry.id, target.code, target.claim, log_act(state, fields, replaced), detached=None)


def detach(state: RecordState, typed_id: str, typed_target: str, reason: str) -> Act:
    """Stop an entry counting for one target. This works on an entry or an item that is gone, too."""
    reason = require_reason(reason)
    id = state.entry_id(typed_id)
    code, claim = split_target(typed_target)
    target = Target(state.current_code(code), claim)
    attachment = _find_attachment(state, id, target)
    if attachment is None or attachment.detached:
        raise HoldsupError(f"{id} is not attached to {typed_target}", f"`holdsup show {id}` says where it is.")
    _attach_successors(state, id, target)
    fields = Act(act="detach", evidence=id, target=str(target), stance=attachment.stance, reason=reason)
    return log_act(state, fields, cancels=_acts_between(state, id, target, "attach"))


def _attach_successors(state: RecordState, id: str, target: Target) -> None:
    """Give an attach act of their own to the entries that hold their place only through this one."""
    for later in state.ledger.later_entries(id, include_cancelled=True):
        attachment = _find_attachment(state, later, target)
        if attachment is None or attachment.detached:
            continue
        inherited = attachment.act
        if inherited["evidence"] != later:
            fields = Act(
                act="attach",
                evidence=later,
                target=str(target),
                kind=inherited["kind"],
                stance=inherited["stance"],
                checks=inherited["checks"],
            )
            log_act(state, fields)


def retract(state: RecordState, typed_id: str, reason: str) -> Act:
    """Declare an entry wrong, for good. If it is retracted already, return that act."""
    reason = require_reason(reason)
    id = state.entry_id(typed_id)
    return state.ledger.retractions.get(id) or log_act(state, Act(act="retract", evidence=id, reason=reason))


def accept(state: RecordState, typed_id: str, reason: str) -> list[str]:
    """Declare harmless the changes that make an entry stale now, and no later one. Return them."""
    reason = require_reason(reason)
    id = state.entry(typed_id).id
    status = state.staleness.status(id)
    if status != "stale":
        raise HoldsupError(f"{id} is {status}, so there is no change to accept", state.staleness.remedy(id))
    changes = state.staleness.changes(id)
    log_act(state, Act(act="accept", evidence=id, changes=[change.token for change in changes], reason=reason))
    return [change.text for change in changes]


def require_supersedable(state: RecordState, typed_id: str, kind: str) -> str:
    """Return the whole id of an entry, and refuse unless one of this kind may take its place."""
    id = state.entry_id(typed_id)
    old = state.readable_entry(id)
    if old and old.kind != kind:
        cause = f"{id} is of kind '{old.kind}', and cannot be superseded by '{kind}'"
        raise HoldsupError(cause, "Give the same kind.")
    return id


def entries_replaced(state: RecordState, old_id: str, new: Entry) -> list[str]:
    """List the entries that a new one must supersede to take the place that an old one had."""
    holders = state.ledger.successors(old_id) or [old_id]
    return [id for id in holders if id != new.id]


def supersede(state: RecordState, old_id: str, new: Entry) -> None:
    """Give a new entry the place and the attachments of an old one, or of whatever has taken its place since."""
    old_id = require_supersedable(state, old_id, new.kind)
    for id in entries_replaced(state, old_id, new):
        # An entry that comes back, because an input was put back, is no longer superseded itself.
        own_supersessions = state.ledger.acts_on_entry(new.id, "supersede")
        log_act(state, Act(act="supersede", evidence=id, successor=new.id), cancels=own_supersessions)
