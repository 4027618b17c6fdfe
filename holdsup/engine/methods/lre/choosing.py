"""Choosing a layer and rank, so that no edit and no fact is scored by a choice that it had a part in.

Whether an edit works depends on its target as much as on its fact, so the folds of both are left out of its choice.
There is a contest for each such pair of folds. It sees only the other folds' edits, when it drops a setting as well
as when it picks the winner. The contests share the work of trying a setting on an edit.
"""

import math
from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from holdsup.engine.methods.lre.plan import SweepPlan
from holdsup.engine.methods.lre.rounds import MIN_EDITS_TO_DROP, MIN_SURVIVORS, Round

TIE_DECIMALS = 9  # sums are rounded before they are compared, so that a tie is a tie whatever the order of summing

HeldOut = tuple[int, ...]  # the folds that a contest leaves out, lowest first
NO_FOLDS: HeldOut = ()


class GridPoint(NamedTuple):
    """Picks a layer and a rank, each by its place in the list of those that are tried."""

    layer_place: int
    rank_place: int


class Trials(NamedTuple):
    """Holds the outcome of each edit at each setting, as arrays [facts, slots, layers, ranks]. NaN is not tried."""

    soft: np.ndarray
    hard: np.ndarray
    closeness: np.ndarray  # the target's share of the probability among the likely answers


# Tries the edits marked in [facts, slots] at the settings marked in [layers, ranks], and returns all trials so far.
TryEdits = Callable[[np.ndarray, np.ndarray], Trials]


class CrossFit(NamedTuple):
    """Holds the choice for each fold of facts, and for each edit. The arrays are [facts, slots]."""

    by_fold: dict[int, GridPoint]
    layer_places: np.ndarray
    rank_places: np.ndarray
    is_scored: np.ndarray  # the slot holds a target, and some edit was left to choose by


def hold_contests(
    plan: SweepPlan, rounds: Sequence[Round], grid_shape: tuple[int, int], try_edits: TryEdits
) -> dict[HeldOut, GridPoint]:
    """Return the winner of each contest that has an edit to go by. The contest of NO_FOLDS sees every fold."""
    fold_pairs = combinations_with_replacement(np.unique(plan.folds).tolist(), 2)
    votes = {held_out: _votes(plan, held_out) for held_out in [NO_FOLDS, *fold_pairs]}
    survivors = {held_out: np.ones(grid_shape, bool) for held_out in votes if votes[held_out].any()}
    if not survivors:
        return {}

    seen = np.zeros_like(plan.has_target)
    for this_round in rounds:
        trials = try_edits(this_round.edits, np.any(list(survivors.values()), axis=0))
        seen |= this_round.edits
        for held_out, settings in survivors.items():
            survivors[held_out] = _drop_losers(settings, trials, votes[held_out] * seen, this_round.share_kept)

    return {
        held_out: _winner(settings, trials, votes[held_out] * seen)
        for held_out, settings in survivors.items()
        if votes[held_out][seen].any()
    }


def _votes(plan: SweepPlan, held_out: HeldOut) -> np.ndarray:
    """Return each edit's weight [facts, slots]. A fact's edits share one vote, and those held out have none."""
    is_kept = ~np.isin(plan.folds, held_out)
    usable = plan.has_target & is_kept[:, None] & is_kept[plan.targets]
    return usable / np.maximum(plan.has_target.sum(1, keepdims=True), 1)


def _totals(outcomes: np.ndarray, votes: np.ndarray, settings: np.ndarray) -> np.ndarray:
    """Add up each setting's outcomes, by the edits' votes, in one flat array. A dropped setting gets -inf."""
    is_voting = votes > 0
    totals = np.einsum("e,elr->lr", votes[is_voting], outcomes[is_voting]).round(TIE_DECIMALS)
    return np.where(settings, totals, -np.inf).ravel()


def _drop_losers(settings: np.ndarray, trials: Trials, votes: np.ndarray, share_kept: float) -> np.ndarray:
    """Return the best of the settings [layers, ranks], as many as make up this share of the whole grid.

    On a few edits most settings tie in hard causality, so an edit that comes close counts for something too.
    """
    if np.count_nonzero(votes) < MIN_EDITS_TO_DROP:
        return settings
    promise = _totals(trials.hard + trials.closeness, votes, settings)
    kept_count = max(MIN_SURVIVORS, math.ceil(share_kept * settings.size))
    is_kept = np.zeros(settings.size, bool)
    is_kept[np.argsort(-promise, kind="stable")[:kept_count]] = True
    return settings & is_kept.reshape(settings.shape)


def _winner(settings: np.ndarray, trials: Trials, votes: np.ndarray) -> GridPoint:
    """Return the setting with the greatest hard causality. Ties go to the lowest."""
    best = int(_totals(trials.hard, votes, settings).argmax())
    return GridPoint(*divmod(best, settings.shape[1]))


def cross_fit(plan: SweepPlan, winners: dict[HeldOut, GridPoint]) -> CrossFit | None:
    """Hand every fold and every edit the winner that was chosen without it, or none if all the edits touch one fold.

    Scoring only the other folds would then leave out the very facts whose objects differ from the rest.
    """
    folds = np.unique(plan.folds).tolist()
    if any((fold, fold) not in winners for fold in folds):
        return None

    layer_places = np.zeros_like(plan.targets)
    rank_places = np.zeros_like(plan.targets)
    is_scored = np.zeros_like(plan.has_target)
    lower_fold = np.minimum(plan.folds[:, None], plan.folds[plan.targets])
    higher_fold = np.maximum(plan.folds[:, None], plan.folds[plan.targets])
    for lower, higher in winners.keys() - {NO_FOLDS}:
        edits = plan.has_target & (lower_fold == lower) & (higher_fold == higher)
        layer_places[edits], rank_places[edits] = winners[lower, higher]
        is_scored |= edits
    return CrossFit({fold: winners[fold, fold] for fold in folds}, layer_places, rank_places, is_scored)
