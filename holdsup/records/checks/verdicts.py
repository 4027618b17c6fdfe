"""Verdicts: computed from the files on every run, and never stored."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from holdsup.errors import suggestion
from holdsup.records.checks import reviews
from holdsup.records.checks.clauses import Clause, checks_hash, leaves
from holdsup.records.checks.expression import Truth, all_of, any_of
from holdsup.records.checks.weighing import Seen, Test, weigh
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.log import Act
from holdsup.records.graph import queries
from holdsup.records.graph.queries import Item
from holdsup.records.state import State

VERDICTS = ("met", "waiting", "unmet", "refuted")
MOST_STRAYS = 5


@dataclass
class Outcome:
    """A clause, what it saw, and its value: True, False or None for unknown."""

    part: str  # met_if or refuted_if
    type: str  # all, any, evidence, item or review
    asked: str
    value: Truth
    entries: list[Seen] = field(default_factory=list)
    saw: list[str] = field(default_factory=list)  # statuses and signatures
    missing: list[str] = field(default_factory=list)
    clauses: list["Outcome"] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "entries": [e._asdict() for e in self.entries],
            "clauses": [c.to_json() for c in self.clauses],
        }

    def wanting(self) -> Iterator[str]:
        """What keeps it unknown."""
        if self.value is None:
            yield from self.missing
            for clause in self.clauses:
                yield from clause.wanting()


@dataclass
class Report:
    code: str
    title: str
    status: str
    verdict: str  # met, waiting, unmet or refuted
    condition: str
    clauses: list[Outcome]
    missing: list[str]  # why it is waiting, each with the command that frees it
    notes: list[str]
    reviews: list[Act]
    promoted: bool  # by us, and still in force
    alarming: bool  # it is in force, or we promoted it, and its verdict says that it should not be

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"clauses": [clause.to_json() for clause in self.clauses]}


@dataclass
class Board:
    items: list[Report]
    problems: list[dict[str, Any]]  # files that could hide a condition or a failure

    @property
    def ok(self) -> bool:
        return not self.problems and not any(report.alarming for report in self.items)


class Judge:
    def __init__(self, state: State) -> None:
        self.state = state
        self._strays: dict[tuple[str, str, bool], list[str]] = {}

    @cached_property
    def problems(self) -> list[dict[str, Any]]:
        sql = "SELECT * FROM problems WHERE kind IN ('unreadable', 'checks', 'log') ORDER BY path, line"
        return self.state.graph.dicts(sql) + queries.duplicates(self.state.graph)

    @cached_property
    def _faults(self) -> dict[str, list[str]]:
        """By path; under "", those that bear on every item."""
        found: dict[str, list[str]] = {}
        for each in self.problems:
            text = f"{each['path']}:{each['line']}: {each['message']}"
            found.setdefault("" if each["kind"] == "log" else each["path"], []).append(text)
        return found

    @cached_property
    def _unattached(self) -> dict[str, list[Entry]]:
        state, found = self.state, dict[str, list[Entry]]()
        for name in state.entries.keys() - state.ledger.ever_attached():
            if state.standing(name) not in ("retracted", "altered"):
                found.setdefault(state.entries[name].kind, []).append(state.entries[name])
        return found

    def board(self) -> Board:
        state = self.state
        promoted = {
            state.resolve(code) for (code,) in state.graph.rows("SELECT target FROM acts WHERE act = 'promote'")
        }
        items = queries.items_where(state.graph, "promote_when NOT NULL OR checks NOT NULL")
        items += [
            item
            for code in sorted(promoted - {i.code for i in items})
            if (item := queries.find_item(state.graph, code)) and item.in_force
        ]
        return Board([self.report(item) for item in items], self.problems)

    def report(self, item: Item) -> Report:
        state, checks = self.state, item.checks
        faults = self._faults.get(item.path, []) + self._faults.get("", [])
        checks = {} if "error" in checks else checks
        prose, signed = reviews.condition(state, item), reviews.reviews_of(state, item)
        hearing = _Hearing(self, item, signed)
        if item.path in self._faults and not checks:
            met = Outcome("met_if", "all", "a condition that can be read", None)
        elif not checks and not prose:
            met = Outcome(
                "met_if", "all", "a condition", None, missing=["It has no promote_when and no checks. Write one."]
            )
        else:
            met = hearing.outcome(checks.get("met_if", {"review": reviews.WHOLE}), "met_if")
        outcomes = [met]
        # Rewording or removing a clause does not silence someone who signed against it.
        asked = {c["review"].casefold() for c in leaves(checks, "review")} | (
            {reviews.WHOLE} if met.asked == _WHOLE else set()
        )
        for name in sorted(
            {r["clause"] for r in signed if r["stance"] == "against" and r["clause"].casefold() not in asked}
        ):
            outcomes.append(hearing.outcome({"review": name}, "met_if"))
        meets = all_of(outcome.value for outcome in outcomes)
        if "refuted_if" in checks:
            outcomes.append(hearing.outcome(checks["refuted_if"], "refuted_if"))
        refutes = outcomes[-1].value if "refuted_if" in checks else False

        if refutes or meets is False:
            verdict = "refuted" if refutes else "unmet"
        else:
            verdict = "met" if meets and refutes is False and not faults else "waiting"
        missing = (
            [*faults, *(text for outcome in outcomes for text in outcome.wanting())] if verdict == "waiting" else faults
        )
        promoted = bool(item.in_force and state.ledger.on(item.code, "promote"))
        in_force = item.in_force and (item.scheme == "THEORY" or item.status == "Active")
        alarming = bool((in_force and verdict in ("unmet", "refuted")) or (promoted and verdict != "met"))
        notes = list(dict.fromkeys(self._notes(checks, hearing))) if checks else []
        return Report(
            item.code,
            item.title,
            item.status,
            verdict,
            prose,
            outcomes,
            list(dict.fromkeys(missing)),
            notes,
            signed,
            promoted,
            alarming,
        )

    def _notes(self, checks: dict[str, Any], hearing: "_Hearing") -> Iterator[str]:
        state = self.state
        counting = [
            each for each in hearing.attached if not each.detached and not state.ledger.retraction(each.evidence)
        ]
        now = checks_hash(checks) if counting else ""
        if earlier := [each.evidence for each in counting if each.act["checks"] != now]:
            yield f"The checks were written or edited after {_some(earlier)} had been attached."
        for each in counting:
            if (entry := state.entries.get(each.evidence)) and entry.inputs and not state.ledger.successors(entry.id):
                yield from (f"{entry.id}: {drift}." for drift in state.watcher.drift(entry.inputs))
        for part, clause in checks.items():
            for leaf in leaves(clause, "evidence"):
                if strays := self._failing_strays(leaf, refuting := part == "refuted_if"):
                    verb = "refute by" if refuting else "fail"
                    yield f"Attached nowhere, and would {verb} `{leaf['expect']}`: {_some(strays)}."

    def _failing_strays(self, clause: Clause, refuting: bool) -> list[str]:
        if "expect" not in clause or clause["evidence"] not in self._unattached:
            return []
        if (asked := (clause["evidence"], clause["expect"], refuting)) not in self._strays:
            test = Test(clause)
            self._strays[asked] = sorted(e.id for e in self._unattached[asked[0]] if test.passes(e)[0] is refuting)
        return self._strays[asked]


_WHOLE = "a person's review of the condition"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:MOST_STRAYS]) + f" and {len(names) - MOST_STRAYS} more" * (len(names) > MOST_STRAYS)


class _Hearing:
    """The clauses of one item."""

    def __init__(self, judge: Judge, item: Item, signed: list[Act]) -> None:
        self.judge, self.state, self.item, self.signed = judge, judge.state, item, signed
        self.attached = [each for each in self.state.ledger.attached_to(item.code) if not each.claim]

    def outcome(self, clause: Clause, part: str) -> Outcome:
        for head, combine in (("all", all_of), ("any", any_of)):
            if head in clause:
                inner = [self.outcome(each, part) for each in clause[head]]
                return Outcome(part, head, f"{head} of", combine(each.value for each in inner), clauses=inner)
        if "evidence" in clause:
            value, seen, missing = weigh(self.state, clause, self.attached, self.item.code, part == "refuted_if")
            return Outcome(part, "evidence", _asked(clause), value, seen, missing=missing)
        return self._item(clause, part) if "item" in clause else self._review(clause["review"], part)

    def _item(self, clause: Clause, part: str) -> Outcome:
        code, wanted = clause["item"], clause["status"]
        outcome = Outcome(part, "item", f"{code} is {wanted}", None)
        other = queries.find_item(self.state.graph, code)
        if other is None:
            outcome.missing.append(f"This record has no item {code}. Mend the check, or write the item.")
        elif not other.readable or any(
            p["kind"] == "duplicate" and p["path"] == other.path for p in self.judge.problems
        ):
            outcome.missing.append(f"{other.code} cannot be read, or two files have its code. See `holdsup lint`.")
        else:
            outcome.value = other.status.casefold() == wanted.casefold()
            outcome.saw.append(f"its status is {other.status or 'not given'}")
            known = self.state.config.schemes[other.scheme].statuses
            if (
                not outcome.value
                and wanted.casefold() not in map(str.casefold, known)
                and (hint := suggestion(wanted, known))
            ):
                outcome.value, outcome.missing = (None, [f"'{wanted}' is not a status of {other.scheme}. {hint}"])
        return outcome

    def _review(self, name: str, part: str) -> Outcome:
        mine = [review for review in self.signed if review["clause"].casefold() == name.casefold()]
        saw = [
            f"{r['by']} signed {r['stance']} on {r['at'][:10]}: {r['reason']}"
            + f" (lapsed: {r['lapsed']})" * bool(r["lapsed"])
            for r in mine
        ]
        command = f"holdsup review {self.item.code}" + f" --clause {shlex.quote(name)}" * bool(name)
        outcome = Outcome(part, "review", f"review: {name}" if name else _WHOLE, None, saw=saw)
        against, holding = (any(r["stance"] == s and not r["lapsed"] for r in mine) for s in ("against", "for"))
        if part == "refuted_if":
            # No signature blocks nothing; but a refutation that lapsed, or is disputed, has not gone away.
            signed_for = any(review["stance"] == "for" for review in mine)
            outcome.value = True if holding and not against else None if signed_for else False
            outcome.missing = [f"Its author signs it again or withdraws it: `{command} --reason ...`."] * (
                outcome.value is None
            )
        elif against:
            outcome.value, outcome.missing = (
                False,
                [f"It stands until its author runs `{command} --withdraw --reason ...`."],
            )
        elif holding:
            outcome.value = True
        else:
            outcome.missing.append(f"Needs a review: `{command} --reason ...`.")
        return outcome


def _asked(clause: Clause) -> str:
    text = clause["evidence"] + f" where {clause.get('where')}" * ("where" in clause)
    text += f": {clause['expect']}" if "expect" in clause else " is attached"
    if clause["at_least"] > 1 or "distinct" in clause:
        text += (
            f" (at least {clause['at_least']}" + f", distinct {clause.get('distinct')}" * ("distinct" in clause) + ")"
        )
    return " ".join(text.split())
