"""What people do to entries. Each function checks that the act makes sense, then logs it."""

from collections.abc import Iterable
from typing import NamedTuple

from holdsup.errors import HoldsupError, did_you_mean, suggest_choice
from holdsup.records.checks.identities import item_identity
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ledger import Attachment, Target
from holdsup.records.evidence.log import Act, new_act, write_act
from holdsup.records.graph.claims import get_target
from holdsup.records.graph.items import get_item
from holdsup.records.text.codes import split_target
from holdsup.records.text.vocabulary import STANCES


class Destination(NamedTuple):
    """An item or a claim to attach an entry to, as it was typed."""

    target: str
    stance: str | None = None
    metric: str | None = None  # the one that bears on it; an empty name takes that back


def log_act(state: RecordState, fields: Act, cancels: Iterable[Act] = (), by: str | None = None) -> Act:
    """Write an act to the log, and add it to the state."""
    ledger = state.ledger  # loaded first, or it could come to hold the new act twice
    act = new_act(fields, by or state.user, cancels)
    write_act(state.root, act)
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


def find_attachment(state: RecordState, id: str, target: Target) -> Attachment | None:
    """Return the attachment between an entry and a target, if there is or was one."""
    for attachment in state.ledger.attached_to(target.code):
        if attachment.evidence == id and attachment.claim == target.claim:
            return attachment
    return None


def _acts_between(state: RecordState, id: str, target: Target, act_type: str) -> list[Act]:
    return [act for act in state.ledger.acts_on_entry(id, act_type) if state.ledger.target_of(act) == target]


def attach_fields(state: RecordState, kind: str, destination: Destination) -> Act:
    """Return the fields of an `attach` act, but for its entry; and for its stance, if none was given."""
    require_stance(destination.stance)
    target = get_target(state.graph, destination.target)
    item = get_item(state.graph, target.code)
    identity = item_identity(state, item)
    fields = Act(act="attach", kind=kind, target=str(target), item=identity, checks=item.checks.fingerprint())
    if destination.stance:
        fields["stance"] = destination.stance
    if destination.metric is not None:
        fields["metric"] = destination.metric
    return fields


def following(fields: Act, earlier: Attachment | None) -> Act:
    """Complete the fields of an `attach` act with what it must keep of the attachment that it follows."""
    complete = Act(stance="informs") | fields  # whether it supports is the author's call, not ours
    if earlier and earlier.act["checks"] and not earlier.in_doubt:  # a new stance must not hide that they were edited
        complete["checks"] = earlier.act["checks"]
    if earlier and not earlier.detached:
        complete["stance"] = fields.get("stance", earlier.stance)
        if earlier.metric:
            complete.setdefault("metric", earlier.metric)
        if earlier.contests and complete["stance"] != "contests":
            complete["contested"] = True
    return complete


def attach(
    state: RecordState, typed_id: str, typed_target: str, stance: str | None = None, metric: str | None = None
) -> Attachment:
    """Attach an entry to an item or a claim. Attaching again changes only a stance or a metric that is given."""
    entry = state.entry(typed_id)
    fields = attach_fields(state, entry.kind, Destination(typed_target, stance, metric))
    target = Target(*split_target(fields["target"]))
    status = state.staleness.status(entry.id)
    if status in ("altered", "retracted"):
        raise HoldsupError(f"{entry.id} is {status}, and cannot be attached", state.staleness.remedy(entry.id))
    if metric and metric not in entry.metric_fields:
        remedy = did_you_mean(metric, entry.metric_fields) or f"`holdsup show {entry.id}` lists them."
        raise HoldsupError(f"{entry.id} has no metric '{metric}'", remedy)
    earlier = find_attachment(state, entry.id, target)
    is_in_place = earlier and not earlier.detached and not earlier.in_doubt
    if earlier and is_in_place and stance in (None, earlier.stance) and metric in (None, earlier.metric or ""):
        return earlier
    fields = Act(evidence=entry.id) | following(fields, earlier)
    replaced = _acts_between(state, entry.id, target, "attach") + _acts_between(state, entry.id, target, "detach")
    return Attachment(entry.id, target.code, target.claim, log_act(state, fields, replaced), detached=None)


def detach(state: RecordState, typed_id: str, typed_target: str, reason: str) -> Act:
    """Stop an entry counting for one target. This works on an entry or an item that is gone, too."""
    reason = require_reason(reason)
    id = state.entry_id(typed_id)
    code, claim = split_target(typed_target)
    target = Target(state.current_code(code), claim)
    attachment = find_attachment(state, id, target)
    if attachment is None or attachment.detached:
        raise HoldsupError(f"{id} is not attached to {typed_target}", f"`holdsup show {id}` says where it is.")
    _attach_successors(state, id, target)
    fields = Act(act="detach", evidence=id, target=str(target), stance=attachment.stance, reason=reason)
    fields |= _same_item(state, attachment)
    return log_act(state, fields, cancels=_acts_between(state, id, target, "attach"))


def _same_item(state: RecordState, attachment: Attachment) -> Act:
    """Return the fields by which a new act is about whichever item an attachment is, however that is settled."""
    last_word = state.ledger.last_word_on(attachment.act)
    code, _ = split_target(last_word["target"])
    fields = Act(target=str(Target(code, attachment.claim)))
    if "item" in last_word:
        fields["item"] = last_word["item"]
    return fields


def _attach_successors(state: RecordState, id: str, target: Target) -> None:
    """Give an attach act of their own to the entries that hold their place only through this one."""
    later_ids = set(state.ledger.later_entries(id))
    for attachment in state.ledger.attached_to(target.code):
        is_later = attachment.evidence in later_ids and attachment.claim == target.claim
        if is_later and not attachment.detached and attachment.act["evidence"] != attachment.evidence:
            fields = Act(act="attach", evidence=attachment.evidence, kind=attachment.act["kind"])
            fields["checks"] = attachment.act["checks"]
            log_act(state, following(fields, attachment) | _same_item(state, attachment))


def retract(state: RecordState, typed_id: str, reason: str) -> Act:
    """Declare an entry wrong, for good, and every copy of its result. If it is retracted already, return that act."""
    reason = require_reason(reason)
    id = state.entry_id(typed_id)
    if id in state.ledger.retractions:
        return state.ledger.retractions[id]
    fields = Act(act="retract", evidence=id, reason=reason)
    if entry := state.readable_entry(id):
        copies = state.copies.copies_of(entry)
        fields["copies"] = [copy.id for copy in copies if copy.id not in state.ledger.retractions]
        fields["result"] = state.copies.identity(entry)._asdict()
    return log_act(state, fields)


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
