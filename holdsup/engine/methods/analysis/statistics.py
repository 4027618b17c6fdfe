"""Statistics of points under many resamples of their relations at once.

A resample gives each relation a weight, which is 0 if it is left out, and each point has the weight of its
relation. A statistic takes values [points] and returns [resamples], with NaN where it is undefined.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from holdsup.engine import intervals
from holdsup.metrics import Metric

LINEAR_LEVEL = 0.9  # the score above which a relation counts as "nearly perfectly linear"
GRID_STEPS_PER_LN = 10  # candidate thresholds in one unit of ln count
MIN_RELATIONS_ABOVE = 3  # for a threshold to be defined
MIN_RELATIONS_DRAWN = 3  # different ones, for a correlation to be defined
MIN_SLOPE_VARIANCE = 1e-9  # of x, for a slope on it to be defined
TOLERANCE = 1e-10  # anything smaller is taken for rounding error


class JackknifedR(NamedTuple):
    """A correlation, and what it comes to with each relation left out."""

    estimates: np.ndarray  # [1 + relations], under the rows of `jackknife_weights`
    influence: np.ndarray | None = None  # [relations], how much each weighs in it, if they differ

    def metric(self, reason: str) -> Metric:
        """Return it with its interval. `reason` is reported if it is undefined."""
        return intervals.jackknifed_correlation(self.estimates, reason, self.influence)

    def less(self, other: "JackknifedR", reason: str) -> Metric:
        """Return it less another correlation over the same relations, with a paired interval."""
        first = self.metric(reason)
        second = other.metric(reason)
        bounds = intervals.NO_BOUNDS
        if first.low is not None and second.low is not None:
            left_out = intervals.fisher_z(np.array([self.estimates[1:], other.estimates[1:]]))
            bounds = intervals.difference_bounds(first, second, correlation=np.corrcoef(left_out)[0, 1])
        return Metric.of(self.estimates[0] - other.estimates[0], *bounds, n=first.n, reason=reason)


@dataclass(frozen=True)
class RelationResamples:
    """A set of points, and resamples of the relations that they belong to."""

    weights: np.ndarray  # [resamples, relations]
    relation: np.ndarray  # [points], the number of each point's relation, from 0
    checkpoint: np.ndarray  # [points], the number of each point's checkpoint, from 0

    @cached_property
    def membership(self) -> np.ndarray:
        """A matrix [relations, points] with 1 where the point belongs to the relation, and 0 elsewhere."""
        relations = np.arange(self.weights.shape[1])
        return (relations[:, None] == self.relation).astype(float)

    @cached_property
    def point_weights(self) -> np.ndarray:
        """The weight of each point in each resample, as [resamples, points]."""
        return self.weights[:, self.relation]

    def total(self, values: np.ndarray) -> np.ndarray:
        """Return the weighted sums [resamples, ...] of values [points, ...]."""
        relation_sums = self.membership @ values.reshape(len(values), -1)
        return (self.weights @ relation_sums).reshape(-1, *values.shape[1:])

    def mean(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Return the weighted mean of the values at the points where `among` is true."""
        n = self.total(among.astype(float))
        return self.total(values * among) / np.where(n > 0, n, np.nan)

    def slope(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return the slope of the least-squares line of y on x."""
        n, sum_x, sum_y, sum_xy, sum_xx = self.total(np.column_stack([np.ones_like(x), x, y, x * y, x * x])).T
        spread = n * sum_xx - sum_x**2  # n squared times the variance of x
        x_varies = spread > MIN_SLOPE_VARIANCE * n * n
        return (n * sum_xy - sum_x * sum_y) / np.where(x_varies, spread, np.nan)

    def pearson(
        self, y: np.ndarray, x: np.ndarray, controls: Sequence[np.ndarray] = (), within_checkpoints: bool = False
    ) -> np.ndarray:
        """Return Pearson's r of y and x, after regressing the controls out of both.

        With `within_checkpoints`, every variable is first centred on its mean at each checkpoint.
        """
        values = np.column_stack([y, x, *controls])  # [points, variables]: 0 is y, 1 is x, and the controls follow
        values = _standardised(values)
        group = self.checkpoint if within_checkpoints else np.zeros_like(self.checkpoint)
        groups = np.eye(group.max() + 1)[group]  # [points, groups], one-hot

        group_sizes = self.total(groups)  # [resamples, groups]
        group_sums = self.total(groups[:, :, None] * values[:, None])  # [resamples, groups, variables]
        group_means = group_sums / np.maximum(group_sizes, 1)[..., None]
        # Sums of products of the variables, each centred on its group's mean: [resamples, variables, variables].
        products = self.total(values[:, :, None] * values[:, None]) - group_means.mT @ group_sums
        noise_floor = TOLERANCE * group_sizes.sum(axis=1)

        # Two distinct points always lie on a line, and each mean or control that is taken out uses up one more.
        distinct_points = (self.weights > 0) @ self.membership.sum(axis=1)
        freedom = distinct_points - (group_sizes > 0).sum(axis=1)
        return np.where(self._has_enough_relations, _partial_correlation(products, freedom, noise_floor), np.nan)

    def ranks(self, values: np.ndarray) -> np.ndarray:
        """Return each point's rank in each resample [resamples, points], centred on 0. Ties share their mean rank."""
        distinct, value_index = np.unique(values, return_inverse=True)
        equal = self._sum_by_relation_and_value(1, value_index, len(distinct))  # [relations, distinct values]
        # A centred rank is the points up to this value, less half of those tied with it, less half of all points.
        rank_from_relation = equal.cumsum(axis=1) - equal / 2 - equal.sum(axis=1, keepdims=True) / 2
        return self.weights @ rank_from_relation[:, value_index]

    def spearman(self, y_ranks: np.ndarray, x_ranks: np.ndarray) -> np.ndarray:
        """Return Spearman's rho of two variables, given their `ranks`."""

        def sum_of_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.einsum("rp,rp,rp->r", self.point_weights, first, second)

        rho = _correlation(
            xy=sum_of_products(y_ranks, x_ranks),
            yy=sum_of_products(y_ranks, y_ranks),
            xx=sum_of_products(x_ranks, x_ranks),
            noise_floor=TOLERANCE,
        )
        return np.where(self._has_enough_relations, rho, np.nan)

    def threshold(self, y: np.ndarray, ln_count: np.ndarray) -> np.ndarray:
        """Return the least count on a grid such that the mean of y at or above that count exceeds the level."""
        first_step = np.floor(ln_count.min() * GRID_STEPS_PER_LN)
        last_step = np.ceil(ln_count.max() * GRID_STEPS_PER_LN)
        grid = np.arange(first_step, last_step + 1) / GRID_STEPS_PER_LN
        in_tail = ln_count[:, None] >= grid  # [points, grid]
        tail_exceeds = self.total(in_tail * (y - LINEAR_LEVEL)[:, None]) > TOLERANCE  # [resamples, grid]
        ln_threshold = grid[tail_exceeds.argmax(axis=1)]
        defined = tail_exceeds.any(axis=1) & self._has_relations_on_both_sides(ln_count, ln_threshold)
        return np.where(defined, np.exp(ln_threshold), np.nan)

    def crossing(self, y: np.ndarray, ln_count: np.ndarray) -> np.ndarray:
        """Return the count at which the isotonic fit of y on ln count, joined by straight lines, reaches the level.

        Call y less the level the excess. The fit is at or above the level exactly on the tail of counts with the
        greatest sum of excess, so only the two fitted values beside the start of that tail are worked out.
        """
        x, value_index = np.unique(ln_count, return_inverse=True)
        # From here on, an array with two axes is [resamples, distinct counts].
        n = self.weights @ self._sum_by_relation_and_value(1, value_index, len(x))
        excess = self.weights @ self._sum_by_relation_and_value(y - LINEAR_LEVEL, value_index, len(x))
        is_drawn = n > 0
        n_before = n.cumsum(axis=1) - n
        excess_before = excess.cumsum(axis=1) - excess

        tail_excess = np.where(is_drawn, excess.sum(axis=1, keepdims=True) - excess_before, -np.inf)
        is_greatest = tail_excess >= tail_excess.max(axis=1, keepdims=True) - TOLERANCE
        tail_start = is_greatest.argmax(axis=1)
        positions = np.arange(len(x))
        in_tail = (positions >= tail_start[:, None]) & is_drawn
        before_tail = (positions < tail_start[:, None]) & is_drawn

        # Sums over the run between the tail's start and each count. Before the tail both change sign.
        resamples = np.arange(len(n))
        run_n = n_before - n_before[resamples, tail_start, None]
        run_excess = excess_before - excess_before[resamples, tail_start, None]
        with np.errstate(invalid="ignore", divide="ignore"):
            # The fit at the tail's start is the least mean of a run that starts there.
            fit_above = np.where(in_tail, (run_excess + excess) / (run_n + n), np.inf).min(axis=1)
            # The fit just before the tail is the greatest mean of a run that ends there.
            fit_below = np.where(before_tail, run_excess / run_n, -np.inf).max(axis=1)
            x_above = x[tail_start]
            x_below = x[(before_tail * positions).max(axis=1)]
            ln_crossing = x_below + (x_above - x_below) * fit_below / (fit_below - fit_above)
        defined = (fit_above >= -TOLERANCE) & self._has_relations_on_both_sides(ln_count, x_above)
        return np.exp(np.where(defined, ln_crossing, np.nan))

    @property
    def _has_enough_relations(self) -> np.ndarray:
        return (self.weights > 0).sum(axis=1) >= MIN_RELATIONS_DRAWN

    def _sum_by_relation_and_value(
        self, amounts: np.ndarray | int, value_index: np.ndarray, distinct_values: int
    ) -> np.ndarray:
        """Add up the points' amounts into [relations, distinct values]. An amount of 1 counts the points."""
        sums = np.zeros((len(self.membership), distinct_values))
        np.add.at(sums, (self.relation, value_index), amounts)
        return sums

    def _has_relations_on_both_sides(self, ln_count: np.ndarray, cut: np.ndarray) -> np.ndarray:
        """Say of each resample whether three relations have a point at or above its cut, and one has a point below."""
        highest = np.where(self.membership > 0, ln_count, -np.inf).max(axis=1)  # [relations]
        lowest = np.where(self.membership > 0, ln_count, np.inf).min(axis=1)
        relations_above = (self.weights * (highest >= cut[:, None])).sum(axis=1)
        relations_below = (self.weights * (lowest < cut[:, None])).sum(axis=1)
        return (relations_above >= MIN_RELATIONS_ABOVE) & (relations_below >= 1)


def correlation_within_groups(values: np.ndarray, relation: np.ndarray, checkpoint: np.ndarray) -> JackknifedR:
    """Return Pearson's r of the first two columns of `values` [rows, variables], controlling for the others.

    Every column is first centred within each relation at each checkpoint, which are numbered from 0. Leaving out one
    relation then changes nothing in the others, so each relation's sums of products are worked out only once.
    """
    group = np.unique(relation * (checkpoint.max() + 1) + checkpoint, return_inverse=True)[1]
    group_sizes = np.bincount(group)[group]  # [rows]
    centred = [column - np.bincount(group, column)[group] / group_sizes for column in _standardised(values).T]
    sums = [[np.bincount(relation, first * second) for first in centred] for second in centred]
    products = np.array(sums).T  # [relations, variables, variables]
    freedom = np.bincount(relation, 1 - 1 / group_sizes).round()  # each group's mean uses up one row

    weights = intervals.jackknife_weights(len(products))
    noise_floor = TOLERANCE * weights @ np.bincount(relation)
    estimates = _partial_correlation(np.tensordot(weights, products, axes=1), weights @ freedom, noise_floor)
    # A relation weighs by its size, and not at all if its scores or its counts are all equal.
    return JackknifedR(estimates, influence=np.sqrt(products[:, 0, 0] * products[:, 1, 1]))


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), TOLERANCE**0.5)


def _partial_correlation(products: np.ndarray, freedom: np.ndarray, noise_floor: np.ndarray) -> np.ndarray:
    """Return r of variables 0 and 1 given the rest, from centred sums of products [resamples, variables, variables]."""
    for control in range(2, products.shape[1]):
        # One step of Gaussian elimination regresses this control out of the others. A constant one is skipped.
        varies = products[:, control, control] > noise_floor
        pivot = np.where(varies, products[:, control, control], np.inf)[:, None, None]
        products = products - products[:, :, control, None] * products[:, None, control] / pivot
        freedom = freedom - varies.astype(int)
    r = _correlation(xy=products[:, 0, 1], yy=products[:, 0, 0], xx=products[:, 1, 1], noise_floor=noise_floor)
    return np.where(freedom >= 2, r, np.nan)


def _correlation(xy: np.ndarray, yy: np.ndarray, xx: np.ndarray, noise_floor: np.ndarray | float) -> np.ndarray:
    """Turn sums of products of two centred variables into their correlation."""
    both_vary = (yy > noise_floor) & (xx > noise_floor)
    return np.clip(xy / np.sqrt(np.where(both_vary, xx * yy, np.nan)), -1, 1)
