"""A person's signature on a clause or on a whole condition, and when it lapses."""

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.checks.clauses import checks_hash, leaves
from holdsup.records.evidence.entry import hashed
from holdsup.records.evidence.log import Act
from holdsup.records.graph.queries import Item
from holdsup.records.state import State

WHOLE = ""  # the clause name of a review of the whole condition


def condition(state: State, item: Item) -> str:
    """The prose; after promotion, which deletes it from the file, the prose that was promoted."""
    if item.promote_when or not item.in_force:
        return item.promote_when or ""
    promotions = state.ledger.on(item.code, "promote")
    return min(act["condition"] for act in promotions) if promotions else ""


def wording(state: State, item: Item) -> str:
    """Wrapping the lines anew is no change of wording."""
    return hashed([item.title.split(), condition(state, item).split(), checks_hash(item.checks)])[:16]


def in_view(state: State, item: Item) -> list[str]:
    """The entries that a reviewer has before them."""
    attached = state.ledger.attached_to(item.code)
    return sorted(
        {each.evidence for each in attached if not each.detached and not state.ledger.retraction(each.evidence)}
    )


def unsound(state: State, item: Item) -> list[str]:
    return [name for name in in_view(state, item) if state.label(name) in ("stale", "altered", "missing")]


def lapse(state: State, item: Item, review: Act) -> str | None:
    """Why a review in favour no longer holds."""
    if review["wording"] != wording(state, item):
        return "the wording has changed since"
    if review["saw"] != in_view(state, item):
        return "the attached evidence has changed since"
    return next((f"{name} is {state.label(name)}" for name in unsound(state, item)), None)


def reviews_of(state: State, item: Item) -> list[Act]:
    """Those not withdrawn or replaced, each with `lapsed`. One against never lapses."""
    live = [act for act in state.ledger.on(item.code, "review") if act["stance"] != "withdrawn"]
    return [
        {key: act[key] for key in ("clause", "stance", "by", "at", "reason")}
        | {"lapsed": lapse(state, item, act) if act["stance"] == "for" else None}
        for act in sorted(live, key=lambda act: (act["at"], act["name"]))
    ]


def sign(state: State, item: Item, stance: str, reason: str, clause: str | None, by: str | None) -> Act:
    """`stance` is for, against or withdrawn. It replaces the same person's earlier review of that clause."""
    by = " ".join((by or state.user).split())
    if not by:
        raise HoldsupError("a review needs a name", "Give --by NAME, or set git's user.name.")
    own = [act for act in state.ledger.on(item.code, "review") if act["by"].casefold() == by.casefold()]
    if stance == "withdrawn":
        names = [act["clause"] for act in own if act["stance"] != "withdrawn"]
        if not names:
            raise HoldsupError(f"{by} has no review of {item.code} to withdraw", "Only its author can: give --by NAME.")
    else:
        names = _signable(state, item, stance)
    names = list({name.casefold(): name for name in names}.values())
    if clause is None and len(names) > 1:
        raise HoldsupError(
            f"{item.code} has several things to review", f"Give --clause: {', '.join(map(repr, names))}."
        )
    chosen = [name for name in names if clause is None or name.casefold() == " ".join(clause.split()).casefold()]
    if not chosen:
        raise HoldsupError(
            f"{item.code} has no review clause '{clause}'", suggest_choice(clause or "", map(repr, names))
        )
    return state.log(
        "review",
        [act for act in own if act["clause"].casefold() == chosen[0].casefold()],
        by,
        target=item.code,
        clause=chosen[0],
        stance=stance,
        reason=reason,
        wording=wording(state, item),
        saw=in_view(state, item),
    )


def _signable(state: State, item: Item, stance: str) -> list[str]:
    checks = item.checks
    if "error" in checks or not item.readable:
        raise HoldsupError(f"the condition of {item.code} cannot be read", "`holdsup lint` says where.")
    if not checks and not condition(state, item):
        raise HoldsupError(f"{item.code} has no condition to review", "Give it a promote_when.")
    for name in unsound(state, item) if stance == "for" else ():
        raise HoldsupError(f"{name} is {state.label(name)}, so a review of it could not hold", state.remedy(name))
    names = [] if "met_if" in checks else [WHOLE]
    names += [clause["review"] for clause in leaves(checks, "review")]
    if not names and stance == "for":
        raise HoldsupError(
            f"the checks of {item.code} ask for no review", "Add a `review:` clause, or review --against."
        )
    return names or [WHOLE]
