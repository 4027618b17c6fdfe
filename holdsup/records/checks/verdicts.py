"""Verdicts: computed from the files on every run, and never stored."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from holdsup.records.checks import reviews
from holdsup.records.checks.clauses import Clause, checks_hash, leaves
from holdsup.records.checks.expression import Truth, all_of
from holdsup.records.checks.hearing import WHOLE_REVIEW, Hearing
from holdsup.records.checks.reports import Board, Outcome, Report
from holdsup.records.checks.weighing import Test
from holdsup.records.evidence.entry import Entry
from holdsup.records.graph import queries
from holdsup.records.graph.queries import Item
from holdsup.records.state import State

MOST_STRAYS = 5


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
    def _duplicates(self) -> set[str]:
        return {each["path"] for each in self.problems if each["kind"] == "duplicate"}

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
        checks = {} if "error" in checks else checks
        faults = self._faults.get(item.path, []) + self._faults.get("", [])
        prose, hearing = reviews.condition(state, item), Hearing(state, item, self._duplicates)
        outcomes = self._met_if(hearing, checks, prose)
        meets = all_of(outcome.value for outcome in outcomes)
        refutes: Truth = False
        if "refuted_if" in checks:
            outcomes.append(hearing.outcome(checks["refuted_if"], "refuted_if"))
            refutes = outcomes[-1].value

        if refutes:
            verdict = "refuted"
        elif meets is False:
            verdict = "unmet"
        elif meets and refutes is False and not faults:
            verdict = "met"
        else:
            verdict = "waiting"
            faults += [text for outcome in outcomes for text in outcome.wanting()]
        promoted = bool(item.in_force and state.ledger.on(item.code, "promote"))
        in_force = item.in_force and (item.scheme == "THEORY" or item.status == "Active")
        return Report(
            code=item.code,
            title=item.title,
            status=item.status,
            verdict=verdict,
            condition=prose,
            clauses=outcomes,
            missing=list(dict.fromkeys(faults)),
            notes=list(dict.fromkeys(self._notes(checks, hearing))) if checks else [],
            reviews=hearing.signed,
            promoted=promoted,
            alarming=bool((in_force and verdict in ("unmet", "refuted")) or (promoted and verdict != "met")),
        )

    def _met_if(self, hearing: Hearing, checks: dict[str, Any], prose: str) -> list[Outcome]:
        if hearing.item.path in self._faults and not checks:
            met = Outcome("met_if", "all", "a condition that can be read", None)
        elif not checks and not prose:
            met = Outcome("met_if", "all", "a condition", None)
            met.missing.append("It has no promote_when and no checks. Write one.")
        else:
            met = hearing.outcome(checks.get("met_if", {"review": reviews.WHOLE}), "met_if")
        # Rewording or removing a clause does not silence someone who signed against it.
        against = {review["clause"] for review in hearing.signed if review["stance"] == "against"}
        asked = {clause["review"].casefold() for clause in leaves(checks, "review")} if against else set()
        if met.asked == WHOLE_REVIEW:
            asked.add(reviews.WHOLE)
        return [met, *(hearing.outcome({"review": n}, "met_if") for n in sorted(against) if n.casefold() not in asked)]

    def _notes(self, checks: dict[str, Any], hearing: Hearing) -> Iterator[str]:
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


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(names[:MOST_STRAYS])
    return f"{shown} and {len(names) - MOST_STRAYS} more" if len(names) > MOST_STRAYS else shown
