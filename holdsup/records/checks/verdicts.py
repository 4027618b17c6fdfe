"""Verdicts: computed from the files on every run, and never stored."""

from collections import defaultdict
from functools import cached_property

from holdsup.records.checks.evaluator import ClauseEvaluator
from holdsup.records.checks.notes import NoteFinder
from holdsup.records.checks.results import Board, ClauseResult, Report
from holdsup.records.checks.reviews import WHOLE_CONDITION, condition_text
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.items import Item, find_item, items_where
from holdsup.records.graph.problems import Problem, duplicate_codes, problems_where
from holdsup.records.text.clauses import MET_IF, REFUTED_IF, Checks, ReviewClause
from holdsup.records.text.expression import Truth, all_of

EVERY_ITEM = ""  # stands for the path of a fault that bears on all items


class Checker:
    """Gives items their verdicts."""

    def __init__(self, state: RecordState) -> None:
        self.state = state
        self._note_finder = NoteFinder(state)

    @cached_property
    def problems(self) -> list[Problem]:
        """The faults that could hide a condition or a failure."""
        graph = self.state.graph
        return problems_where(graph, "kind IN ('unreadable', 'checks', 'log')") + duplicate_codes(graph)

    @cached_property
    def _faults_by_path(self) -> dict[str, list[str]]:
        faults = defaultdict(list)
        for problem in self.problems:
            path = EVERY_ITEM if problem["kind"] == "log" else problem["path"]
            faults[path].append(f"{problem['path']}:{problem['line']}: {problem['message']}")
        return dict(faults)

    @cached_property
    def _duplicate_paths(self) -> set[str]:
        return {problem["path"] for problem in self.problems if problem["kind"] == "duplicate"}

    def board(self) -> Board:
        """Check every item that has a condition, or is in force because we promoted it."""
        graph = self.state.graph
        items = items_where(graph, "promote_when NOT NULL OR checks NOT NULL")
        promoted = map(self.state.current_code, graph.column("SELECT target FROM acts WHERE act = 'promote'"))
        for code in sorted(set(promoted) - {item.code for item in items}):
            item = find_item(graph, code)
            if item and item.in_force:
                items.append(item)
        return Board([self.check(item) for item in items], self.problems)

    def check(self, item: Item) -> Report:
        """Check one item."""
        checks = item.checks
        condition = condition_text(self.state, item)
        evaluator = ClauseEvaluator(self.state, item, self._duplicate_paths)
        results = self._evaluate_met_if(evaluator, checks, condition)
        meets = all_of(result.value for result in results)
        refutes: Truth = False
        if checks.refuted_if is not None:
            refutation = evaluator.evaluate(checks.refuted_if, REFUTED_IF)
            results.append(refutation)
            refutes = refutation.value

        missing = self._faults_by_path.get(item.path, []) + self._faults_by_path.get(EVERY_ITEM, [])
        verdict = _verdict(meets, refutes, has_faults=bool(missing))
        if verdict == "waiting":
            for result in results:
                missing += result.reasons_unknown()
        promoted = bool(item.in_force and self.state.ledger.acts_on_item(item.code, "promote"))
        return Report(
            code=item.code,
            title=item.title,
            status=item.status,
            verdict=verdict,
            condition=condition,
            clauses=results,
            missing=list(dict.fromkeys(missing)),
            notes=self._note_finder.notes_on(checks, evaluator.attachments),
            reviews=evaluator.reviews,
            promoted=promoted,
            alarming=_is_alarming(item, verdict, promoted),
        )

    def _evaluate_met_if(self, evaluator: ClauseEvaluator, checks: Checks, condition: str) -> list[ClauseResult]:
        """Evaluate met_if, and then each review against that no clause asks for."""
        asked_reviews = {clause.review.casefold() for clause in checks.leaves(ReviewClause)}
        has_checks = bool(checks.parts())
        if not has_checks and evaluator.item.path in self._faults_by_path:
            result = ClauseResult(MET_IF, "all", "a condition that can be read", value=None)
        elif not has_checks and not condition:
            result = ClauseResult(MET_IF, "all", "a condition", value=None)
            result.missing.append("It has no promote_when and no checks. Write one.")
        elif checks.met_if is None:
            result = evaluator.evaluate(ReviewClause(WHOLE_CONDITION), MET_IF)
            asked_reviews.add(WHOLE_CONDITION)
        else:
            result = evaluator.evaluate(checks.met_if, MET_IF)
        # Rewording or removing a clause does not silence someone who signed against it.
        opposed = {review["clause"] for review in evaluator.reviews if review["stance"] == "against"}
        unasked = [name for name in sorted(opposed) if name.casefold() not in asked_reviews]
        return [result, *(evaluator.evaluate(ReviewClause(name), MET_IF) for name in unasked)]


def _verdict(meets: Truth, refutes: Truth, has_faults: bool) -> str:
    if refutes:
        return "refuted"
    if meets is False:
        return "unmet"
    if meets and refutes is False and not has_faults:
        return "met"
    return "waiting"


def _is_alarming(item: Item, verdict: str, promoted: bool) -> bool:
    """Say whether an item is in force against its verdict."""
    if promoted:
        return verdict != "met"
    asserts_something = item.scheme == "THEORY" or item.status == "Active"  # an Open question is in force too
    return bool(item.in_force) and asserts_something and verdict in ("unmet", "refuted")
