"""Which items are decided, and what each rests on that is retired or not in force."""

from collections import defaultdict
from functools import cache, cached_property
from typing import NamedTuple, TypedDict

from holdsup.records.graph.database import Graph
from holdsup.records.graph.reliance import CONCLUDES, reliance_edges
from holdsup.records.text.vocabulary import has_ended, promoted_status

READS = "paper"  # a note is no less right when its paper is given up
ANSWERS = "answers"
RIVALS = "rivals"
SOURCE = "source"
NAMED_RELATIONS = (READS, ANSWERS, RIVALS, SOURCE)  # those that mean the same in every record


class Premise(TypedDict):
    """An item that another rests on."""

    code: str
    status: str
    relation: str


class Standing(NamedTuple):
    """Where an item stands."""

    scheme: str
    status: str


def describe_premises(premises: list[Premise]) -> str:
    """Name some premises, each with its status."""
    return ", ".join(f"{premise['code']} ({premise['status'] or 'no status'})" for premise in premises)


class Footing:
    """Knows the status of every item, and what each rests on."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._schemes = graph.config.schemes
        self.promoted_statuses = {prefix: promoted_status(scheme.statuses) for prefix, scheme in self._schemes.items()}

    def is_affirmed(self, scheme: str, status: str) -> bool:
        """Say whether an item is held to be true or answered. An open question is in force, and is not that."""
        promoted = self.promoted_statuses[scheme]
        return promoted is not None and status.casefold() == promoted.casefold()

    def can_be_promoted(self, scheme: str, status: str) -> bool:
        """Say whether an item is undecided: not given up, and without the status that promotion would give it."""
        has_a_goal = self.promoted_statuses[scheme] is not None
        return has_a_goal and not self.is_affirmed(scheme, status) and not has_ended(status)

    @cached_property
    def standings(self) -> dict[str, Standing]:
        """The scheme and the status of each item, by its code. Of two files with one code, it is the first."""
        rows = self._graph.rows("SELECT code, scheme, status FROM items ORDER BY path DESC")
        standing = cache(Standing)  # there are few different ones
        return {code: standing(scheme, status) for code, scheme, status in rows}

    @cached_property
    def bases(self) -> dict[str, dict[str, str]]:
        """For each item that rests on others: their codes, each with the relation."""
        bases: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for dependant, relation, base in reliance_edges(self._graph, but_for=READS):
            bases[dependant].setdefault(base, relation)
        return dict(bases)

    def bears_weight(self, code: str) -> bool:
        """Say whether an item is one that others can rest on without remark."""
        scheme, status = self.standings[code]
        statuses = self._schemes[scheme].statuses
        scheme_has_no_statuses = not status and len(statuses) == 1
        return status == statuses[0] or self.is_affirmed(scheme, status) or scheme_has_no_statuses

    def unsettled_premises(self, code: str) -> list[Premise]:
        """List what an item rests on directly that is retired or not in force."""
        bases = self.bases.get(code, {})
        arguments = [base for base, relation in bases.items() if relation == CONCLUDES]
        unsettled = [base for base, relation in bases.items() if relation != CONCLUDES and not self.bears_weight(base)]
        if arguments:
            unsettled += self._unsettled_arguments(arguments, has_other_footing=len(bases) > len(arguments))
        return [Premise(code=base, status=self.standings[base].status, relation=bases[base]) for base in unsettled]

    def _unsettled_arguments(self, arguments: list[str], has_other_footing: bool) -> list[str]:
        """List the arguments that a claim waits for. Each is a route of its own, so one in force is enough."""
        if any(map(self.bears_weight, arguments)):
            return []
        standing = [argument for argument in arguments if not has_ended(self.standings[argument].status)]
        return standing if standing or has_other_footing else arguments

    @cached_property
    def _answers(self) -> dict[str, list[str]]:
        by_question = defaultdict(list)
        for answer, question in self.pairs(ANSWERS):
            by_question[question].append(answer)
        return dict(by_question)

    def answers_in_force(self, question: str) -> list[str]:
        """List the items in force that answer a question."""
        return [answer for answer in self._answers.get(question, ()) if self.is_affirmed(*self.standings[answer])]

    def pairs(self, relation: str) -> list[tuple[str, str]]:
        """List the two ends of every reference with one of the NAMED_RELATIONS, whichever file wrote it."""
        return self._pairs[relation]

    @cached_property
    def _pairs(self) -> dict[str, list[tuple[str, str]]]:
        """They are found together, since each query goes through all citations."""
        names = ", ".join(f"'{relation}'" for relation in NAMED_RELATIONS)
        rows = self._graph.rows(
            f"""SELECT source, relation, target, converse FROM resolved_citations
                WHERE relation IS NOT 'cites' AND source != target
                AND (relation IN ({names}) OR converse IN ({names}))"""
        )
        pairs = defaultdict(set)
        for source, relation, target, converse in rows:
            pairs[relation].add((source, target))
            pairs[converse].add((target, source))
        return {relation: sorted(pairs[relation]) for relation in NAMED_RELATIONS}
