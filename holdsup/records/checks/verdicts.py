"""Verdicts, which follow from the files alone."""

from collections.abc import Sequence
from functools import cached_property

from holdsup.records.checks.advice import Adviser
from holdsup.records.checks.contrary import asked_clauses
from holdsup.records.checks.evaluator import ClauseEvaluator
from holdsup.records.checks.evidence_faults import lost_act_faults
from holdsup.records.checks.footing import Premise
from holdsup.records.checks.notes import NoteFinder, premise_notes, unsettled_in_record
from holdsup.records.checks.objections import ObjectionFinder
from holdsup.records.checks.results import Board, ClauseResult, Objection, Report
from holdsup.records.checks.reviews import WHOLE_CONDITION, condition_text, evidence_under_review
from holdsup.records.checks.state import RecordState
from holdsup.records.checks.uncommitted import uncommitted_for_item, uncommitted_in_record
from holdsup.records.graph.items import Item, find_item, items_where
from holdsup.records.graph.problems import Problem, problems_where
from holdsup.records.text.clauses import MET_IF, REFUTED_IF, Checks, ClauseGroup, ItemClause, ReviewClause
from holdsup.records.text.expression import Truth, all_of
from holdsup.records.text.vocabulary import has_ended, is_answered


class Checker:
    """Gives items their verdicts. With `notes_on_git`, a report says which of its evidence is not committed."""

    def __init__(self, state: RecordState, notes_on_git: bool = False) -> None:
        self.state = state
        self._notes_on_git = notes_on_git
        self._adviser = Adviser(state)
        self._note_finder = NoteFinder(self._adviser)
        self._objection_finder = ObjectionFinder(state)

    @cached_property
    def _duplicate_paths(self) -> set[str]:
        return {problem["path"] for problem in self.state.duplicates}

    def problems(self) -> list[Problem]:
        """List the faults that could hide a condition or a failure."""
        return [
            *problems_where(self.state.graph, "kind IN ('unreadable', 'checks', 'log')"),
            *self.state.duplicates,
            *lost_act_faults(self._objection_finder.lost_acts),
            *self._objection_finder.homeless_evidence(),
        ]

    def items_on_board(self) -> list[Item]:
        """List every item that has a condition, or that we promoted and is still held."""
        graph = self.state.graph
        items = items_where(graph, "promote_when NOT NULL OR checks NOT NULL")
        for code in sorted(self.state.ledger.promoted_codes() - {item.code for item in items}):
            item = find_item(graph, code)
            if item and self.state.footing.is_affirmed(item.scheme, item.status):
                items.append(item)
        return items

    def board(self) -> Board:
        """Check every item on the board."""
        reports = self.check_many(self.items_on_board())
        notes = unsettled_in_record(reports)
        if self._notes_on_git:
            notes += uncommitted_in_record(self.state)
        return Board(reports, self.problems(), notes)

    def awaits_first_review(self, item: Item) -> bool:
        """Say whether an item's condition is only prose, and the log is silent on it. Such an item is waiting."""
        return not item.checks_json and not self.state.ledger.all_acts_on_item(item.code)

    def check_many(self, items: Sequence[Item]) -> list[Report]:
        """Check several items."""
        self._objection_finder.look_up_faults({item.path for item in items})
        return [self.check(item) for item in items]

    def check(self, item: Item) -> Report:
        """Check one item."""
        footing = self.state.footing
        is_affirmed = footing.is_affirmed(item.scheme, item.status)
        if is_affirmed:  # so that an answered question's condition comes from the log, as a theory's does
            item = item._replace(in_force=True)
        checks = item.checks
        condition = condition_text(self.state, item)
        evaluator = ClauseEvaluator(self._adviser, item, self._duplicate_paths)
        results = self._evaluate_met_if(evaluator, checks, condition)
        meets = all_of(result.value for result in results)
        refutes: Truth = False
        if checks.refuted_if is not None:
            refutation = evaluator.evaluate(checks.refuted_if, REFUTED_IF)
            results.append(refutation)
            refutes = refutation.value

        clauses = asked_clauses(self.state, checks)
        is_reviewed_whole = checks.met_if is None and results[0].value
        reviewed = evidence_under_review(self.state, item) if is_reviewed_whole else []
        objections = self._objection_finder.objections_to(item, clauses, reviewed)
        verdict = _verdict(meets, refutes, has_objections=bool(objections))
        missing = []
        if verdict == "waiting":
            missing = [str(objection) for objection in objections]
            for result in results:
                missing += result.reasons_unknown()
        unsettled = [] if has_ended(item.status) else footing.unsettled_premises(item.code)
        notes = [*premise_notes(unsettled), *self._note_finder.notes_on(item, clauses, evaluator.attachments)]
        if self._notes_on_git:
            notes += uncommitted_for_item(self.state, item.code)
        promoted = is_affirmed and bool(self.state.ledger.acts_on_item(item.code, "promote"))
        return Report(
            code=item.code,
            title=item.title,
            status=item.status,
            verdict=verdict,
            condition=condition,
            clauses=results,
            missing=list(dict.fromkeys(missing)),
            notes=notes,
            reviews=evaluator.reviews,
            promoted=promoted,
            alarming=verdict != "met" if promoted else is_affirmed and verdict in ("unmet", "refuted"),
            objections=objections,
            ended=has_ended(item.status),
            next_step=_next_step(self.state, item, verdict, results, objections, unsettled),
            unsettled=unsettled,
        )

    def _evaluate_met_if(self, evaluator: ClauseEvaluator, checks: Checks, condition: str) -> list[ClauseResult]:
        """Evaluate met_if, and then each review against that no clause asks for."""
        asked_reviews = [clause.review for clause in checks.leaves(ReviewClause)]
        if checks.error or not evaluator.item.readable:
            result = ClauseResult(MET_IF, "all", "a condition that can be read", value=None)
        elif not checks.parts() and not condition:
            result = self._evaluate_without_condition(evaluator)
        elif checks.met_if is None:
            result = evaluator.evaluate(ReviewClause(WHOLE_CONDITION), MET_IF)
            asked_reviews.append(WHOLE_CONDITION)
        else:
            result = evaluator.evaluate(checks.met_if, MET_IF)
        # Rewording or removing a clause does not silence someone who signed against it.
        opposed = {review["clause"] for review in evaluator.reviews if review["stance"] == "against"}
        asked_names = set(map(self.state.names.plain_title, asked_reviews))
        unasked = [name for name in sorted(opposed) if self.state.names.plain_title(name) not in asked_names]
        return [result, *(evaluator.evaluate(ReviewClause(name), MET_IF) for name in unasked)]

    def _evaluate_without_condition(self, evaluator: ClauseEvaluator) -> ClauseResult:
        """Evaluate an item that states no condition. A question then has the obvious one: an answer in force."""
        item = evaluator.item
        footing = self.state.footing
        result = ClauseResult(MET_IF, "all", "a condition", value=None)
        if not is_answered(footing.promoted_statuses[item.scheme] or ""):
            result.lack("It has no promote_when and no checks.", f"Write one in {item.path}.")
        elif answers := footing.answers_in_force(item.code):
            any_answer = ClauseGroup("any", [ItemClause(code, footing.standings[code].status) for code in answers])
            result = evaluator.evaluate(any_answer, MET_IF)
        else:
            remedy = f"Promote an item that `answers` it, or write a promote_when in {item.path}."
            result.lack("It has no answer in force, no promote_when and no checks.", remedy)
        return result


def _verdict(meets: Truth, refutes: Truth, has_objections: bool) -> str:
    if refutes:
        return "refuted"
    if meets is False:
        return "unmet"
    if meets and refutes is False and not has_objections:
        return "met"
    return "waiting"


def _next_step(
    state: RecordState,
    item: Item,
    verdict: str,
    results: list[ClauseResult],
    objections: list[Objection],
    unsettled: list[Premise],
) -> str:
    """Say what to do about an item next."""
    if has_ended(item.status):
        return f"Nothing, since it is {item.status}."
    if verdict == "met":
        return _step_once_met(state, item, unsettled)
    if verdict == "refuted":
        return next(results[-1].next_steps(True))
    if verdict == "unmet":
        return next(step for result in results if result.part == MET_IF for step in result.next_steps(False))
    if objections:
        return objections[0].remedy
    return next(step for result in results for step in result.next_steps(None))


def _step_once_met(state: RecordState, item: Item, unsettled: list[Premise]) -> str:
    goal = state.footing.promoted_statuses[item.scheme]
    if goal is None:
        return "Change its status by hand."
    if state.footing.is_affirmed(item.scheme, item.status):
        return "Nothing. It holds."
    if unsettled:
        return f"Settle what it rests on, or `holdsup promote {item.code} --despite ...`."
    return f"`holdsup promote {item.code}` makes it {goal}."
