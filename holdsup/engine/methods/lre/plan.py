"""The seeded choices of a sweep: fit examples, halves and targets. None depends on the weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from holdsup.engine.relations import Fact

MIN_TEST_SUBJECTS = 4  # two in each half, so that each can have a target
MAX_TARGETS = 5
EDITS_WANTED = 100  # a relation with fewer test facts draws several targets for each
ACCURACY_DRAWS = 5


class TooFewFacts(Exception):
    """The relation is skipped, for the reason given."""


@dataclass(frozen=True)
class Plan:
    facts: list[Fact]  # those to score, in file order
    tokens: np.ndarray  # [facts] the object's first token
    halves: np.ndarray  # [facts] 0 or 1
    targets: np.ndarray  # [facts, slots] other facts, padded with the fact's own number

    @property
    def has_target(self) -> np.ndarray:
        return self.targets != np.arange(len(self.facts))[:, None]


def draw_examples(facts: Sequence[Fact], n: int, rng: np.random.Generator) -> list[Fact]:
    """n facts with distinct subjects, and distinct objects as far as there are any."""
    subjects = len({fact.subject for fact in facts})
    if subjects < n + MIN_TEST_SUBJECTS:
        raise TooFewFacts(f"it has {subjects} usable subjects; {n} to fit and {MIN_TEST_SUBJECTS} to score are needed")
    shuffled = [facts[i] for i in rng.permutation(len(facts))]
    chosen: list[Fact] = []
    for distinct in (True, False):
        for fact in shuffled:
            if len(chosen) < n and not any(
                fact.subject == other.subject or (distinct and fact.object == other.object) for other in chosen
            ):
                chosen.append(fact)
    return chosen


def draw_test_facts(
    facts: Sequence[Fact], examples: Sequence[Fact], most: int | None, rng: np.random.Generator
) -> list[Fact]:
    """The facts of other subjects than the examples', which the demonstrations would give away."""
    shown = {example.subject for example in examples}
    rest = [fact for fact in facts if fact.subject not in shown]
    return [rest[i] for i in np.sort(rng.permutation(len(rest))[:most])]


def draw_plan(facts: list[Fact], tokens: Sequence[int], rng: np.random.Generator) -> Plan:
    numbers: dict[str, int] = {}
    subjects = np.array([numbers.setdefault(fact.subject, len(numbers)) for fact in facts])
    if len(numbers) < MIN_TEST_SUBJECTS:
        raise TooFewFacts(f"it has {len(numbers)} subjects left to score, and {MIN_TEST_SUBJECTS} are needed")
    halves = (rng.permutation(len(numbers)) % 2)[subjects]
    first = np.array(tokens)
    slots = min(MAX_TARGETS, -(-EDITS_WANTED // len(facts)))
    targets = np.repeat(np.arange(len(facts))[:, None], slots, axis=1)
    for i in range(len(facts)):
        # Any of the subject's own objects would be a right answer with no edit at all.
        others = np.flatnonzero((halves == halves[i]) & ~np.isin(first, first[subjects == subjects[i]]))
        drawn = rng.choice(others, min(slots, len(others)), replace=False)
        targets[i, : len(drawn)] = drawn
    return Plan(facts, first, halves, targets)


def draw_demonstrations(examples: Sequence[Fact], shots: int, rng: np.random.Generator) -> list[list[Fact]]:
    """The further draws of demonstrations over which accuracy is averaged."""
    draws = ACCURACY_DRAWS - 1 if shots else 0
    return [[examples[i] for i in rng.permutation(len(examples))[:shots]] for _ in range(draws)]
