"""Evaluating the clauses of one item."""

import shlex
from collections.abc import Container

from holdsup.errors import did_you_mean
from holdsup.records.checks.advice import Adviser
from holdsup.records.checks.evidence_clauses import EvidenceClauseEvaluator
from holdsup.records.checks.pooled_clauses import PooledClauseEvaluator
from holdsup.records.checks.results import ClauseResult, Review
from holdsup.records.checks.reviews import first_unsound_entry, reviews_of
from holdsup.records.graph.items import Item, find_item
from holdsup.records.text.clauses import REFUTED_IF, Clause, ClauseGroup, EvidenceClause, ItemClause, ReviewClause
from holdsup.records.text.expression import all_of, any_of


class ClauseEvaluator:
    """Gives each clause of one item its value, and says what it saw."""

    def __init__(self, adviser: Adviser, item: Item, duplicate_paths: Container[str]) -> None:
        state = adviser.state
        self.adviser = adviser
        self.state = state
        self.item = item
        self.duplicate_paths = duplicate_paths  # of the files that share their code with another
        self.reviews = reviews_of(state, item)
        self.attachments = [attached for attached in state.ledger.attached_to(item.code) if not attached.claim]

    def evaluate(self, clause: Clause, part: str) -> ClauseResult:
        """Evaluate a clause that stands under met_if or under refuted_if."""
        match clause:
            case ClauseGroup():
                results = [self.evaluate(inner, part) for inner in clause.clauses]
                combine = all_of if clause.mode == "all" else any_of
                value = combine(result.value for result in results)
                return ClauseResult(part, clause.mode, f"{clause.mode} of", value, clauses=results)
            case EvidenceClause():
                evaluator_type = PooledClauseEvaluator if clause.over else EvidenceClauseEvaluator
                return evaluator_type(self.adviser, clause, part, self.item.code).evaluate(self.attachments)
            case ItemClause():
                return self._evaluate_item(clause, part)
            case ReviewClause():
                return self._evaluate_review(clause.review, part)

    def _evaluate_item(self, clause: ItemClause, part: str) -> ClauseResult:
        result = ClauseResult(part, "item", f"{clause.item} is {clause.status}", value=None)
        other = find_item(self.state.graph, clause.item)
        if other is None:
            result.lack(f"This record has no item {clause.item}.", "Mend the check, or write the item.")
            return result
        if not other.readable or other.path in self.duplicate_paths:
            result.lack(f"{other.code} cannot be read, or two files have its code.", "See `holdsup lint`.")
            return result
        result.saw.append(f"its status is {other.status or 'not given'}")
        known = self.state.config.schemes[other.scheme].statuses
        is_known = clause.status.casefold() in map(str.casefold, [*known, other.status])
        hint = "" if is_known else did_you_mean(clause.status, known)
        if hint:
            result.lack(f"'{clause.status}' is not a status of {other.scheme}.", hint)
        else:
            result.value = other.status.casefold() == clause.status.casefold()
            if result.value is (part == REFUTED_IF):
                result.next_step = f"It turns on the status of {other.code}: `holdsup show {other.code}`."
        return result

    def _evaluate_review(self, name: str, part: str) -> ClauseResult:
        plain = self.state.names.plain_title
        reviews = [review for review in self.reviews if plain(review["clause"]) == plain(name)]
        asked = f"review: {name}" if name else "a person's review of the condition"
        result = ClauseResult(part, "review", asked, value=None, saw=[_describe(review) for review in reviews])
        stances = {review["stance"] for review in reviews if not review["lapsed"]}
        in_favour = [review for review in reviews if review["stance"] == "for"]
        against = [review for review in reviews if review["stance"] == "against"]
        if part == REFUTED_IF:
            if stances == {"for"}:
                result.value = True
                result.next_step = f"Reject or reword it; or its reviewer runs {self._withdrawal(in_favour[0])}."
            elif in_favour:  # lapsed or disputed, but not gone away
                result.lack("Its author signs it again, or withdraws it:", f"{self._withdrawal(in_favour[0])}.")
            else:
                result.value = False
        elif against:
            result.value = False
            result.lack("", f"It stands until its author runs {self._withdrawal(against[0])}.")
        elif stances:
            result.value = True
        elif id := first_unsound_entry(self.state, self.item):
            staleness = self.state.staleness
            result.lack(f"Needs a review, and {id} is {staleness.shown_status(id)}.", staleness.remedy(id))
        else:
            result.lack("Needs a review:", f"`{self._command(name)} --reason ...`.")
        return result

    def _command(self, clause: str) -> str:
        command = f"holdsup review {self.item.code}"
        has_several = len({review["clause"] for review in self.reviews} | {clause}) > 1
        is_named = clause or has_several or self.item.checks.leaves(ReviewClause)
        return f"{command} --clause {shlex.quote(clause)}" if is_named else command

    def _withdrawal(self, review: Review) -> str:
        return f"`{self._command(review['clause'])} --withdraw --by {shlex.quote(review['by'])} --reason ...`"


def _describe(review: Review) -> str:
    day, _, _ = review["at"].partition("T")
    text = f"{review['by']} signed {review['stance']} it on {day}: {review['reason']}"
    return f"{text} (lapsed: {review['lapsed']})" if review["lapsed"] else text
