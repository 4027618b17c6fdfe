"""The seeded choices of a sweep: fit examples, test facts, folds and targets. None depends on the weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from holdsup.engine.relations import Fact

MIN_TEST_SUBJECTS = 4  # two for an edit to score, and two for another to choose the layer by
FOLDS = 8
EDITS_WANTED = 100  # a relation with fewer test facts draws several targets for each
SMALL_RELATION = 24  # test facts; with no more than this, the draw of targets is most of a score's noise
TARGETS_IN_SMALL_RELATION = 10
ACCURACY_DRAWS = 5  # sets of demonstrations over which accuracy is averaged


class TooFewFacts(Exception):
    """Says that a relation must be skipped, and why."""


@dataclass(frozen=True)
class SweepPlan:
    """Lists the facts to score, with the fold that each is in and the targets that it is edited toward.

    A target is another fact. Every fact has the same number of slots for targets.
    """

    facts: list[Fact]  # in file order
    first_tokens: np.ndarray  # [facts] of the object
    folds: np.ndarray  # [facts] from 0; a subject's facts share one
    targets: np.ndarray  # [facts, slots] indices of facts; an empty slot holds the fact's own index

    @property
    def all_indices(self) -> np.ndarray:
        """The index of every fact."""
        return np.arange(len(self.facts))

    @property
    def has_target(self) -> np.ndarray:
        """Whether each slot holds a target: [facts, slots]."""
        return self.targets != self.all_indices[:, None]

    def mean_over_targets(self, success: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Average success [facts, slots, ...] over the slots that `among` marks. A fact with none gets NaN."""
        with np.errstate(invalid="ignore"):
            return np.where(among, success, 0).sum(1) / among.sum(1)


def draw_examples(facts: Sequence[Fact], n: int, rng: np.random.Generator) -> list[Fact]:
    """Draw n facts to fit on, with distinct subjects, and with distinct objects as far as there are any."""
    subject_count = len({fact.subject for fact in facts})
    if subject_count < n + MIN_TEST_SUBJECTS:
        raise TooFewFacts(
            f"it has {subject_count} usable subjects; {n} to fit and {MIN_TEST_SUBJECTS} to score are needed"
        )
    shuffled = [facts[index] for index in rng.permutation(len(facts))]
    examples: list[Fact] = []
    for objects_may_repeat in (False, True):  # the second round makes up any shortfall
        for fact in shuffled:
            if len(examples) == n:
                return examples
            subject_is_new = all(fact.subject != example.subject for example in examples)
            object_is_new = all(fact.object != example.object for example in examples)
            if subject_is_new and (object_is_new or objects_may_repeat):
                examples.append(fact)
    return examples


def draw_test_facts(
    facts: Sequence[Fact], examples: Sequence[Fact], rng: np.random.Generator, max_facts: int | None = None
) -> list[Fact]:
    """Draw the facts to score, in file order. None has an example's subject, which a demonstration would give away."""
    example_subjects = {example.subject for example in examples}
    candidates = [fact for fact in facts if fact.subject not in example_subjects]
    drawn = rng.permutation(len(candidates))[:max_facts]
    return [candidates[index] for index in np.sort(drawn)]


def target_slots(fact_count: int) -> int:
    """Return how many targets to draw for each fact of a relation with this many test facts."""
    if fact_count <= SMALL_RELATION:
        return max(1, min(TARGETS_IN_SMALL_RELATION, fact_count - 1))
    return math.ceil(EDITS_WANTED / fact_count)


def draw_plan(facts: list[Fact], first_tokens: Sequence[int], rng: np.random.Generator) -> SweepPlan:
    """Split the facts by subject into folds, and draw each fact's targets."""
    subjects = dict.fromkeys(fact.subject for fact in facts)
    if len(subjects) < MIN_TEST_SUBJECTS:
        raise TooFewFacts(f"it has {len(subjects)} subjects left to score, and {MIN_TEST_SUBJECTS} are needed")
    number_of_subject = {subject: number for number, subject in enumerate(subjects)}
    subject_numbers = np.array([number_of_subject[fact.subject] for fact in facts])
    fold_of_subject = rng.permutation(len(subjects)) % FOLDS
    tokens = np.array(first_tokens)
    targets = _draw_targets(subject_numbers, tokens, rng)
    return SweepPlan(facts=facts, first_tokens=tokens, folds=fold_of_subject[subject_numbers], targets=targets)


def _draw_targets(subject_numbers: np.ndarray, first_tokens: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    fact_count = len(subject_numbers)
    slots = target_slots(fact_count)
    targets = np.repeat(np.arange(fact_count)[:, None], slots, axis=1)  # every slot starts empty
    for fact in range(fact_count):
        # Any of the subject's own objects would be a right answer with no edit at all.
        own_tokens = first_tokens[subject_numbers == subject_numbers[fact]]
        has_another_answer = ~np.isin(first_tokens, own_tokens)
        candidates = np.flatnonzero(has_another_answer)
        drawn = rng.choice(candidates, min(slots, len(candidates)), replace=False)
        targets[fact, : len(drawn)] = drawn
    return targets


def draw_demonstrations(examples: Sequence[Fact], shots: int, rng: np.random.Generator) -> list[list[Fact]]:
    """Draw the sets of demonstrations over which accuracy is averaged, besides the set that every score uses."""
    if shots == 0:
        return []
    draws = []
    for _ in range(ACCURACY_DRAWS - 1):
        order = rng.permutation(len(examples))
        draws.append([examples[index] for index in order[:shots]])
    return draws
