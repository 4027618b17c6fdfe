"""The clauses of one item, each with its value and what it saw."""

import shlex
from collections.abc import Container

from holdsup.errors import did_you_mean
from holdsup.records.checks import reviews
from holdsup.records.checks.clauses import Clause
from holdsup.records.checks.expression import all_of, any_of
from holdsup.records.checks.reports import Outcome
from holdsup.records.checks.weighing import weigh
from holdsup.records.evidence.log import Act
from holdsup.records.graph import queries
from holdsup.records.state import State

WHOLE_REVIEW = "a person's review of the condition"


class Hearing:
    def __init__(self, state: State, item: queries.Item, duplicates: Container[str]) -> None:
        """`duplicates` are the paths of files that share their code with another."""
        self.state, self.item, self.duplicates = state, item, duplicates
        self.signed = reviews.reviews_of(state, item)
        self.attached = [each for each in state.ledger.attached_to(item.code) if not each.claim]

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
        if not (other := queries.find_item(self.state.graph, code)):
            outcome.missing.append(f"This record has no item {code}. Mend the check, or write the item.")
            return outcome
        if not other.readable or other.path in self.duplicates:
            outcome.missing.append(f"{other.code} cannot be read, or two files have its code. See `holdsup lint`.")
            return outcome
        outcome.saw.append(f"its status is {other.status or 'not given'}")
        known = self.state.config.schemes[other.scheme].statuses
        if wanted.casefold() not in map(str.casefold, [*known, other.status]) and (hint := did_you_mean(wanted, known)):
            outcome.missing.append(f"'{wanted}' is not a status of {other.scheme}. {hint}")
        else:
            outcome.value = other.status.casefold() == wanted.casefold()
        return outcome

    def _review(self, name: str, part: str) -> Outcome:
        mine = [review for review in self.signed if review["clause"].casefold() == name.casefold()]
        command = f"holdsup review {self.item.code}" + (f" --clause {shlex.quote(name)}" if name else "")
        outcome = Outcome(part, "review", f"review: {name}" if name else WHOLE_REVIEW, None, saw=list(map(_saw, mine)))
        standing = {review["stance"] for review in mine if not review["lapsed"]}
        if part == "refuted_if":
            if standing == {"for"}:
                outcome.value = True
            elif any(review["stance"] == "for" for review in mine):  # it lapsed, or is disputed, and has not gone away
                outcome.missing.append(f"Its author signs it again or withdraws it: `{command} --reason ...`.")
            else:
                outcome.value = False
        elif "against" in standing:
            outcome.value = False
            outcome.missing.append(f"It stands until its author runs `{command} --withdraw --reason ...`.")
        elif standing:
            outcome.value = True
        else:
            outcome.missing.append(f"Needs a review: `{command} --reason ...`.")
        return outcome


def _saw(review: Act) -> str:
    text = f"{review['by']} signed {review['stance']} on {review['at'][:10]}: {review['reason']}"
    return f"{text} (lapsed: {review['lapsed']})" if review["lapsed"] else text


def _asked(clause: Clause) -> str:
    text = f"{clause['evidence']} where {clause['where']}" if "where" in clause else clause["evidence"]
    text += f": {clause['expect']}" if "expect" in clause else " is attached"
    if "distinct" in clause:
        text += f" (at least {clause['at_least']}, distinct {clause['distinct']})"
    elif clause["at_least"] > 1:
        text += f" (at least {clause['at_least']})"
    return " ".join(text.split())
