"""Evaluating the clauses of one item."""

import shlex
from collections.abc import Container

from holdsup.errors import did_you_mean
from holdsup.records.checks.evidence_clauses import EvidenceClauseEvaluator
from holdsup.records.checks.results import ClauseResult, Review
from holdsup.records.checks.reviews import reviews_of
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.items import Item, find_item
from holdsup.records.text.clauses import REFUTED_IF, Clause, ClauseGroup, EvidenceClause, ItemClause, ReviewClause
from holdsup.records.text.expression import all_of, any_of


class ClauseEvaluator:
    """Gives each clause of one item its value, and says what it saw."""

    def __init__(self, state: RecordState, item: Item, duplicate_paths: Container[str]) -> None:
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
                return EvidenceClauseEvaluator(self.state, clause, part, self.item.code).evaluate(self.attachments)
            case ItemClause():
                return self._evaluate_item(clause, part)
            case ReviewClause():
                return self._evaluate_review(clause.review, part)

    def _evaluate_item(self, clause: ItemClause, part: str) -> ClauseResult:
        result = ClauseResult(part, "item", f"{clause.item} is {clause.status}", value=None)
        other = find_item(self.state.graph, clause.item)
        if other is None:
            result.missing.append(f"This record has no item {clause.item}. Mend the check, or write the item.")
            return result
        if not other.readable or other.path in self.duplicate_paths:
            result.missing.append(f"{other.code} cannot be read, or two files have its code. See `holdsup lint`.")
            return result
        result.saw.append(f"its status is {other.status or 'not given'}")
        known = self.state.config.schemes[other.scheme].statuses
        is_known = clause.status.casefold() in map(str.casefold, [*known, other.status])
        hint = "" if is_known else did_you_mean(clause.status, known)
        if hint:
            result.missing.append(f"'{clause.status}' is not a status of {other.scheme}. {hint}")
        else:
            result.value = other.status.casefold() == clause.status.casefold()
        return result

    def _evaluate_review(self, name: str, part: str) -> ClauseResult:
        reviews = [review for review in self.reviews if review["clause"].casefold() == name.casefold()]
        asked = f"review: {name}" if name else "a person's review of the condition"
        result = ClauseResult(part, "review", asked, value=None, saw=[_describe(review) for review in reviews])
        command = f"holdsup review {self.item.code}"
        if name:
            command += f" --clause {shlex.quote(name)}"
        stances = {review["stance"] for review in reviews if not review["lapsed"]}
        if part == REFUTED_IF:
            if stances == {"for"}:
                result.value = True
            elif any(review["stance"] == "for" for review in reviews):  # lapsed or disputed, but not gone away
                result.missing.append(f"Its author signs it again or withdraws it: `{command} --reason ...`.")
            else:
                result.value = False
        elif "against" in stances:
            result.value = False
            result.missing.append(f"It stands until its author runs `{command} --withdraw --reason ...`.")
        elif stances:
            result.value = True
        else:
            result.missing.append(f"Needs a review: `{command} --reason ...`.")
        return result


def _describe(review: Review) -> str:
    day, _, _ = review["at"].partition("T")
    text = f"{review['by']} signed {review['stance']} on {day}: {review['reason']}"
    return f"{text} (lapsed: {review['lapsed']})" if review["lapsed"] else text
