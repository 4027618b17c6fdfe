"""Signing a review of a clause, or of a whole condition."""

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.actions.acts import log_act, require_reason
from holdsup.records.checks import reviews
from holdsup.records.checks.identities import item_identity
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.log import Act
from holdsup.records.graph.items import Item
from holdsup.records.text.clauses import ReviewClause


def sign_review(state: RecordState, item: Item, stance: str, reason: str, clause: str | None, by: str | None) -> Act:
    """Log a review that is for, against or withdrawn. It replaces that person's earlier review of the clause."""
    reason = require_reason(reason)
    by = " ".join((by or state.user).split())
    if not by:
        raise HoldsupError("a review needs a name", "Give --by NAME, or set git's user.name.")
    own_reviews = [act for act in state.ledger.acts_on_item(item.code, "review") if _same(act["by"], by)]
    if stance == "withdrawn":
        names = [act["clause"] for act in own_reviews if act["stance"] != "withdrawn"]
        if not names:
            raise HoldsupError(f"{by} has no review of {item.code} to withdraw", "Only its author can: give --by NAME.")
    else:
        names = _signable_clauses(state, item, stance)
    name = _choose_clause(state, item, names, clause)
    fields = Act(
        act="review",
        target=item.code,
        clause=name,
        stance=stance,
        reason=reason,
        item=item_identity(state, item),
        wording=reviews.wording_hashes(state, item)[0],
        text=reviews.text_hash(state, item),
        saw=reviews.evidence_under_review(state, item),
    )
    plain = state.names.plain_title
    return log_act(state, fields, cancels=[act for act in own_reviews if plain(act["clause"]) == plain(name)], by=by)


def _same(first: str, second: str) -> bool:
    return first.casefold() == second.casefold()


def _choose_clause(state: RecordState, item: Item, names: list[str], typed: str | None) -> str:
    by_plain_name = {state.names.plain_title(name): name for name in names}
    quoted = [repr(name) for name in by_plain_name.values()]
    if typed is None:
        if len(by_plain_name) > 1:
            raise HoldsupError(f"{item.code} has several things to review", f"Give --clause: {', '.join(quoted)}.")
        return names[-1]
    plain_name = state.names.plain_title(typed)
    if plain_name not in by_plain_name:
        raise HoldsupError(f"{item.code} has no review clause '{typed}'", suggest_choice(typed, quoted))
    return by_plain_name[plain_name]


def _signable_clauses(state: RecordState, item: Item, stance: str) -> list[str]:
    """List the names of the clauses that can be signed, or say why none can."""
    checks = item.checks
    if checks.error or not item.readable:
        raise HoldsupError(f"the condition of {item.code} cannot be read", "`holdsup lint` says where.")
    if not checks.parts() and not reviews.condition_text(state, item):
        raise HoldsupError(f"{item.code} has no condition to review", "Give it a promote_when.")
    names = [reviews.WHOLE_CONDITION] if checks.met_if is None else []
    names += [clause.review for clause in checks.leaves(ReviewClause)]
    if stance != "for":
        return names or [reviews.WHOLE_CONDITION]
    if id := reviews.first_unsound_entry(state, item):
        cause = f"{id} is {state.staleness.shown_status(id)}, so a review of it could not hold"
        raise HoldsupError(cause, state.staleness.remedy(id))
    if not names:
        cause = f"the checks of {item.code} ask for no review"
        raise HoldsupError(cause, "Add a `review:` clause, or review --against.")
    return names
