"""Choosing a layer and rank, so that no edit and no fact is scored by a choice that it had a part in.

Whether an edit works depends on its target as much as on its fact, so the folds of both are left out of its choice.
"""

from collections.abc import Collection
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from holdsup.engine.methods.lre.plan import SweepPlan

TIE_DECIMALS = 9  # sums are rounded before they are compared, so that a tie is a tie whatever the order of summing


class GridPoint(NamedTuple):
    """Picks a layer and a rank, each by its place in the list of those that are tried."""

    layer_place: int
    rank_place: int


class CrossFit(NamedTuple):
    """Holds the choice for each fold of facts, and for each edit. The arrays are [facts, slots]."""

    by_fold: dict[int, GridPoint]
    layer_places: np.ndarray
    rank_places: np.ndarray
    is_scored: np.ndarray  # the slot holds a target, and some edit was left to choose by


def best_grid_point(plan: SweepPlan, success: np.ndarray, without_folds: Collection[int] = ()) -> GridPoint | None:
    """Choose by the success [facts, slots, layers, ranks] of the edits that touch none of these folds, if any do.

    A fact's edits share one vote. Ties go to the lowest.
    """
    is_kept = ~np.isin(plan.folds, list(without_folds))
    usable = plan.has_target & is_kept[:, None] & is_kept[plan.targets]
    if not usable.any():
        return None
    votes = usable / np.maximum(plan.has_target.sum(1, keepdims=True), 1)
    totals = np.einsum("fs,fslr->lr", votes, success).round(TIE_DECIMALS)
    return GridPoint(*divmod(int(totals.argmax()), totals.shape[1]))


def cross_fit(plan: SweepPlan, success: np.ndarray) -> CrossFit | None:
    """Choose for every fold and every edit, or for none if all the edits touch one fold.

    Scoring only the other folds would then leave out the very facts whose objects differ from the rest.
    """
    by_fold = {}
    layer_places = np.zeros_like(plan.targets)
    rank_places = np.zeros_like(plan.targets)
    is_scored = np.zeros_like(plan.has_target)
    lower_fold = np.minimum(plan.folds[:, None], plan.folds[plan.targets])
    higher_fold = np.maximum(plan.folds[:, None], plan.folds[plan.targets])
    for lower, higher in combinations_with_replacement(np.unique(plan.folds).tolist(), 2):
        point = best_grid_point(plan, success, without_folds=(lower, higher))
        if lower == higher:
            if point is None:
                return None
            by_fold[lower] = point
        if point is not None:
            edits = plan.has_target & (lower_fold == lower) & (higher_fold == higher)
            layer_places[edits] = point.layer_place
            rank_places[edits] = point.rank_place
            is_scored |= edits
    return CrossFit(by_fold, layer_places, rank_places, is_scored)
