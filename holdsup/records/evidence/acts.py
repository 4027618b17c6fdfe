"""What people do to entries. Each function checks that the act makes sense, then logs it."""

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.checks.clauses import checks_hash
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.log import STANCES, Act, Attachment
from holdsup.records.graph import queries
from holdsup.records.state import State
from holdsup.records.text.codes import split_target


def required_reason(reason: str) -> str:
    if not reason.strip():
        raise HoldsupError("the reason is empty", "Say why, for whoever reads the record later.")
    return reason.strip()


def attachment(state: State, entry: str, code: str, claim: str | None) -> Attachment | None:
    return next((a for a in state.ledger.attached_to(code) if (a.evidence, a.claim) == (entry, claim)), None)


def _between(state: State, entry: str, target: tuple[str, str | None], *kinds: str) -> list[Act]:
    return [act for kind in kinds for act in state.ledger.about(entry, kind) if state.ledger.target(act) == target]


def attach(state: State, entry_id: str, target: str, stance: str | None = None) -> Attachment:
    """Attaching again changes nothing, unless the stance is new."""
    if stance not in (None, *STANCES):
        raise HoldsupError(f"'{stance}' is not a stance", suggest_choice(stance or "", STANCES))
    entry, (item, claim) = state.entry(entry_id), queries.target(state.graph, target)
    if (standing := state.standing(entry.id)) in ("altered", "retracted"):
        raise HoldsupError(f"{entry.id} is {standing}, and cannot be attached", state.remedy(entry.id))
    before = attachment(state, entry.id, item.code, claim)
    if before and not before.detached and stance in (None, before.stance):
        return before
    act = state.log(
        "attach",
        _between(state, entry.id, (item.code, claim), "attach", "detach"),
        evidence=entry.id,
        kind=entry.kind,
        target=f"{item.code}#{claim}" if claim else item.code,
        stance=stance or "informs",  # whether it supports is the author's call, not ours
        checks=before.act["checks"] if before and before.act["checks"] else checks_hash(item.checks),
    )
    return Attachment(entry.id, item.code, claim, act, None)


def detach(state: State, entry_id: str, target: str, reason: str) -> Act:
    """It works on an entry or an item that is gone, too."""
    reason, entry_id = required_reason(reason), state.entry_id(entry_id)
    code, claim = split_target(target)
    code = state.resolve(code)
    found = attachment(state, entry_id, code, claim)
    if not found or found.detached:
        raise HoldsupError(f"{entry_id} is not attached to {target}", f"`holdsup show {entry_id}` says where it is.")
    for later in state.ledger.later(entry_id, ever=True):  # they hold their place through this entry, and must keep it
        if (heir := attachment(state, later, code, claim)) and not heir.detached and heir.act["evidence"] != later:
            kept = {key: heir.act[key] for key in ("kind", "stance", "checks")}
            state.log("attach", evidence=later, target=found.target, **kept)
    cancels = _between(state, entry_id, (code, claim), "attach")
    return state.log("detach", cancels, evidence=entry_id, target=found.target, stance=found.stance, reason=reason)


def retract(state: State, entry_id: str, reason: str) -> Act:
    reason, entry_id = required_reason(reason), state.entry_id(entry_id)
    return state.ledger.retraction(entry_id) or state.log("retract", evidence=entry_id, reason=reason)


def accept(state: State, entry_id: str, reason: str) -> list[str]:
    """Declare the changes that make the entry stale harmless: these ones, and no later one."""
    reason, entry = required_reason(reason), state.entry(entry_id)
    if (standing := state.standing(entry.id)) != "stale":
        raise HoldsupError(f"{entry.id} is {standing}, so there is no change to accept", state.remedy(entry.id))
    changes = state.changes(entry.id)
    state.log("accept", evidence=entry.id, changes=[change.token for change in changes], reason=reason)
    return [change.text for change in changes]


def check_supersedable(state: State, old_id: str, kind: str) -> str:
    old = state.entries.get(old_id := state.entry_id(old_id))
    if old and not old.problem and old.kind != kind:
        raise HoldsupError(
            f"{old_id} is of kind '{old.kind}', and cannot be superseded by '{kind}'", "Give the same kind."
        )
    return old_id


def supersede(state: State, old_id: str, new: Entry) -> None:
    """`new` takes the place and the attachments of the old entry, and of whatever has taken its place since."""
    ledger, old_id = state.ledger, check_supersedable(state, old_id, new.kind)
    heads = [head for head in ledger.successors(old_id) or [old_id] if head != new.id]
    for head in heads:
        # An entry that comes back, because an input was put back, is no longer superseded itself.
        state.log("supersede", ledger.about(new.id, "supersede"), evidence=head, successor=new.id)
