"""One evidence clause against the entries attached to an item."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from holdsup.errors import did_you_mean
from holdsup.metrics import Metric
from holdsup.records.checks import expression
from holdsup.records.checks.clauses import Clause
from holdsup.records.checks.expression import Truth
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.log import Attachment
from holdsup.records.state import State

_RESULTS = {True: "pass", False: "fail", None: "unknown"}


class Seen(NamedTuple):
    """One attached entry under one clause."""

    id: str
    result: str  # pass, fail, unknown; or "left out" or "ignored", which do not count
    values: dict[str, Any]
    why: str = ""
    remedy: str = ""  # what frees an unknown entry


def result_word(result: str, part: str) -> str:
    """For people to read: under refuted_if, "pass" would sound like good news."""
    return {"pass": "refutes", "fail": "clear"}.get(result, result) if part == "refuted_if" else result


class Test:
    def __init__(self, clause: Clause) -> None:
        self.expect = expression.parse(clause["expect"]) if "expect" in clause else None
        self.where = expression.parse(clause["where"], True) if "where" in clause else None
        self.parts = [(name, *name.partition(".")[::2]) for name in (self.expect.names if self.expect else ())]
        self._places = [(name, metric, Metric._fields.index(part or "value")) for name, metric, part in self.parts]

    def passes(self, entry: Entry) -> tuple[Truth, dict[str, Any]]:
        values = {}
        for name, metric, place in self._places:
            fields = entry.numbers.get(metric)
            # Of an undefined metric nothing is known, not even its n.
            values[name] = fields[place] if fields and fields[0] is not None else None
        return self.expect.holds(values) if self.expect else True, values

    def applies(self, entry: Entry) -> tuple[Truth, dict[str, Any]]:
        facets = {name: entry.facets.get(name) for name in self.where.names} if self.where else {}
        return self.where.holds(facets) if self.where else True, facets

    def lacks(self, entry: Entry, values: dict[str, Any]) -> str:
        reasons = []
        for name, metric, part in self.parts:
            if (found := entry.metric(metric)) is None:
                reasons.append(f"it has no metric '{metric}'. {did_you_mean(metric, entry.metrics)}".strip(" ."))
            elif values[name] is None:
                reasons.append(
                    f"{metric} is undefined: {found.reason}" if found.value is None else f"{metric} has no {part}"
                )
        return "; ".join(dict.fromkeys(reasons)) or "the arithmetic has no finite result"


def see(state: State, test: Test, attached: Attachment, refuting: bool) -> Seen:
    name, standing = attached.evidence, state.standing(attached.evidence)
    if standing == "retracted" or attached.detached:
        act = state.ledger.retraction(name) or attached.detached or {}
        return Seen(name, "ignored", {}, f"{act['act']}ed: {act['reason']}")
    if standing in ("missing", "altered"):
        return Seen(name, "unknown", {}, f"{standing}: {state.why(name)}", state.remedy(name))
    entry = state.entries[name]
    (passes, values), (applies, facets) = test.passes(entry), test.applies(entry)
    values |= facets
    if applies and passes is not None and standing == "current":
        return Seen(name, _RESULTS[passes], values)
    # The outcome that must not slip away: a failure under met_if, a pass under refuted_if.
    harmful, verb = passes is refuting, "refutes" if refuting else "fails"
    if applies is False:
        return Seen(name, "left out", values, f"`where` leaves it out, and it {verb}" if harmful else "")
    if standing != "current" and state.ledger.successors(name):
        if harmful:
            why = f"superseded {state.why(name)}, but it {verb}"
            return Seen(name, "unknown", values, why, f"If it was wrong, `holdsup retract {name} --reason ...`.")
        return Seen(name, "ignored", values, f"superseded {state.why(name)}")
    if standing == "stale":
        return Seen(name, "unknown", values, f"stale: {state.why(name)}", state.remedy(name))
    absent = [facet for facet, value in facets.items() if value is None and applies is None]
    reasons = [f"it has no facet '{facet}'. {did_you_mean(facet, entry.facets)}".strip(" .") for facet in absent]
    why = "; ".join([*reasons, test.lacks(entry, values)] if passes is None else reasons)
    if not harmful and passes is not None:
        return Seen(name, "left out", values, why)
    remedy = f"Mend the check, or `holdsup detach {name} {attached.code} --reason ...`."
    return Seen(name, "unknown", values, f"{why}, and it {verb}" if harmful else why, remedy)


def count(entries: Iterable[Entry], distinct: str | None) -> int:
    """Entries with one key count once. With `distinct`, so do those with one fingerprint, or else one value."""
    if not distinct:
        return len({entry.key for entry in entries})
    by_key = {entry.key: entry for entry in entries if entry.facets.get(distinct)}
    pairs = {(e.facets[distinct].casefold(), e.facets.get(f"{distinct}_fingerprint")) for e in by_key.values()}
    known = {name for name, fingerprint in pairs if fingerprint}  # a bare name may be any of these again
    return len({fingerprint or name for name, fingerprint in pairs if fingerprint or name not in known})


def kind_of(state: State, attached: Attachment) -> str:
    """From the log, where the entry itself cannot be trusted to say."""
    entry = state.entries.get(attached.evidence)
    return entry.kind if entry and not entry.problem else attached.act["kind"]


def weigh(
    state: State, clause: Clause, attached: Sequence[Attachment], code: str, refuting: bool
) -> tuple[Truth, list[Seen], list[str]]:
    """The clause's value, what it saw, and what is missing."""
    test, kind, least, distinct = Test(clause), clause["evidence"], clause["at_least"], clause.get("distinct")
    seen = [see(state, test, each, refuting) for each in attached if kind_of(state, each) == kind]
    unknown = [each for each in seen if each.result == "unknown"]
    passing = [state.entries[each.id] for each in seen if each.result == "pass"]
    have = count(passing, distinct)
    missing = [f"{each.id}: {each.why.rstrip('.')}. {each.remedy}".replace("?.", "?") for each in unknown]
    others = {kind_of(state, each) for each in attached if not each.detached} - {""} if not seen else set()
    if refuting:
        if have >= least:
            return True, seen, []
        if meant := misspelling(kind, others):
            hint = f"No '{kind}' evidence is attached, but '{meant}' is. If this is a typo, mend the check."
            return None, seen, [hint]
        readable = [state.entries[e.id] for e in unknown if state.standing(e.id) in ("current", "superseded")]
        could = count([*passing, *readable], distinct) + len(unknown) - len(readable) >= least
        return (None, seen, missing) if could else (False, seen, [])
    if any(each.result == "fail" for each in seen):
        return False, seen, []
    if have < least:
        wanted = f"{least - have} more" if have else str(least)
        unlike = f", each with a different {distinct}" if distinct else ""
        hint = did_you_mean(kind, others) or f"Attach with `holdsup attach ID {code}`."
        missing.append(f"Needs {wanted} passing '{kind}' {'entry' if least - have == 1 else 'entries'}{unlike}. {hint}")
    return None if missing else True, seen, missing


def misspelling(kind: str, known: Iterable[str]) -> str | None:
    """A known kind so close that this one must be a slip for it. run-1 and run-2 are not."""
    if not (known := [other for other in known if other.rstrip("0123456789-_") != kind.rstrip("0123456789-_")]):
        return None
    import difflib

    return next(iter(difflib.get_close_matches(kind, known, 1, 0.8 if len(kind) < 8 else 0.88)), None)
