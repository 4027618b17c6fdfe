"""The rounds in which a sweep tries its settings. Each takes more edits than the last, and fewer settings."""

from typing import NamedTuple

import numpy as np

from holdsup.engine.methods.lre.plan import SweepPlan

# For each round: the edits tried by its end, and the share of the grid that goes on to the next.
SCHEDULE = ((8, 1 / 8), (16, 1 / 16), (32, 1 / 36), (64, 1 / 36))
MIN_SURVIVORS = 3
MIN_EDITS_TO_DROP = 3  # a contest that has seen fewer keeps all of its settings for another round
FACTS_TO_CHOOSE_BETA = 64


class Round(NamedTuple):
    """Says which edits a round tries, and how many settings outlast it."""

    edits: np.ndarray  # [facts, slots], true for those that are new in this round
    share_kept: float  # of the whole grid


class Sample(NamedTuple):
    """Holds what a sweep's choices are made on."""

    rounds: list[Round]  # to choose layer and rank
    beta_facts: np.ndarray  # the indices of the facts to choose beta on


def whole_sample(plan: SweepPlan) -> Sample:
    """Return a single round in which every setting is tried on every edit."""
    return Sample([Round(plan.has_target, share_kept=1)], beta_facts=plan.all_indices)


def draw_sample(plan: SweepPlan, rng: np.random.Generator) -> Sample:
    """Draw the rounds of SCHEDULE. The folds take turns, and no fact has a second edit before each has had one."""
    fact_order = _folds_in_turn(plan.folds, rng)
    slots, places_in_order = np.nonzero(plan.has_target[fact_order].T)
    facts = fact_order[places_in_order]

    rounds = []
    start = 0
    for end, share_kept in SCHEDULE:
        edits = np.zeros_like(plan.has_target)
        edits[facts[start:end], slots[start:end]] = True
        if edits.any():
            rounds.append(Round(edits, share_kept))
        start = end
    return Sample(rounds, beta_facts=np.sort(fact_order[:FACTS_TO_CHOOSE_BETA]))


def _folds_in_turn(folds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the facts' indices in a random order that takes one from each fold, then a second from each, and so on."""
    shuffled = rng.permutation(len(folds))
    turns = np.zeros(len(folds), int)
    for fold in np.unique(folds):
        in_fold = folds[shuffled] == fold
        turns[in_fold] = np.arange(in_fold.sum())
    return shuffled[np.argsort(turns, kind="stable")]
