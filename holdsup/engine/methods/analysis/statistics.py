"""Statistics of points under many resamples of their relations at once.

Every function takes `weights` [resamples, relations] and returns [resamples], NaN where undefined.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

LEVEL = 0.9  # "nearly perfectly linear"
GRID = 10  # thresholds to a unit of ln count
MIN_ABOVE = 3
TINY = 1e-10


@dataclass(frozen=True)
class Resampled:
    weights: np.ndarray  # [resamples, relations]
    relation: np.ndarray  # [points] numbers from 0
    checkpoint: np.ndarray  # [points] numbers from 0

    @cached_property
    def members(self) -> np.ndarray:
        """[relations, points]"""
        return (np.arange(self.weights.shape[1])[:, None] == self.relation).astype(float)

    @cached_property
    def of_points(self) -> np.ndarray:
        return self.weights[:, self.relation]

    def total(self, values: np.ndarray) -> np.ndarray:
        """Weighted sums [resamples, ...] of values [points, ...]."""
        sums = self.weights @ (self.members @ values.reshape(len(values), -1))
        return sums.reshape(-1, *values.shape[1:])

    def pearson(
        self, y: np.ndarray, x: np.ndarray, controls: tuple[np.ndarray, ...] = (), within: bool = False
    ) -> np.ndarray:
        """The correlation left after the controls and, with `within`, each checkpoint's mean."""
        values = np.column_stack([y, x, *controls])
        values = (values - values.mean(0)) / np.maximum(values.std(0), TINY**0.5)
        groups = np.eye(self.checkpoint.max() + 1)[self.checkpoint] if within else np.ones((len(values), 1))
        sizes, sums = self.total(groups), self.total(groups[:, :, None] * values[:, None])
        gram = self.total(values[:, :, None] * values[:, None]) - (sums / np.maximum(sizes, 1)[..., None]).mT @ sums
        floor = TINY * sizes.sum(1)
        # Two distinct points always lie on a line, and each thing controlled for uses up one more.
        freedom = (self.weights > 0) @ self.members.sum(1) - (sizes > 0).sum(1)
        for k in range(2, values.shape[1]):
            varies = gram[:, k, k] > floor
            pivot = np.where(varies, gram[:, k, k], np.inf)[:, None, None]
            gram, freedom = gram - gram[:, :, k, None] * gram[:, None, k] / pivot, freedom - varies
        return self._r(gram[:, 0, 1], gram[:, 0, 0], gram[:, 1, 1], floor, freedom >= 2)

    def ranks(self, values: np.ndarray) -> np.ndarray:
        """[resamples, points] mid-ranks, centred."""
        distinct, which = np.unique(values, return_inverse=True)
        at = np.zeros((len(self.members), len(distinct)))
        np.add.at(at, (self.relation, which), 1)
        return self.weights @ (at.cumsum(1) - at / 2 - at.sum(1, keepdims=True) / 2)[:, which]

    def spearman(self, y_ranks: np.ndarray, x_ranks: np.ndarray) -> np.ndarray:
        pairs = ((y_ranks, x_ranks), (y_ranks, y_ranks), (x_ranks, x_ranks))
        xy, yy, xx = (np.einsum("bp,bp,bp->b", self.of_points, a, b) for a, b in pairs)
        return self._r(xy, yy, xx, TINY, True)

    def _r(
        self, xy: np.ndarray, yy: np.ndarray, xx: np.ndarray, floor: np.ndarray | float, free: np.ndarray | bool
    ) -> np.ndarray:
        defined = free & (yy > floor) & (xx > floor) & ((self.weights > 0).sum(1) >= 3)
        return np.clip(xy / np.sqrt(np.where(defined, xx * yy, np.nan)), -1, 1)

    def mean(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        n = self.total(among.astype(float))
        return self.total(values * among) / np.where(n > 0, n, np.nan)

    def threshold(self, y: np.ndarray, ln_count: np.ndarray) -> np.ndarray:
        grid = np.arange(np.floor(ln_count.min() * GRID), np.ceil(ln_count.max() * GRID) + 1) / GRID
        exceeds = self.total((ln_count[:, None] >= grid) * (y - LEVEL)[:, None]) > TINY
        least = grid[exceeds.argmax(1)]
        return np.where(exceeds.any(1) & self._bracketed(ln_count, least), np.exp(least), np.nan)

    def crossing(self, y: np.ndarray, ln_count: np.ndarray) -> np.ndarray:
        """Where the isotonic fit, joined by straight lines, reaches the level.

        The fit is at or above the level exactly on the tail with the greatest sum of (y - level), so only
        the two fitted values beside the start of that tail are worked out.
        """
        x, which = np.unique(ln_count, return_inverse=True)
        at = np.zeros((2, len(self.members), len(x)))
        np.add.at(at[0], (self.relation, which), 1)
        np.add.at(at[1], (self.relation, which), y - LEVEL)
        n, excess = self.weights @ at
        every, place = np.arange(len(n)), np.arange(len(x))
        n_before, excess_before = n.cumsum(1) - n, excess.cumsum(1) - excess
        tails = np.where(n > 0, excess.sum(1, keepdims=True) - excess_before, -np.inf)
        first = (tails >= tails.max(1, keepdims=True) - TINY).argmax(1)
        later, earlier = (place >= first[:, None]) & (n > 0), (place < first[:, None]) & (n > 0)
        from_n = n_before - n_before[every, first, None]
        from_excess = excess_before - excess_before[every, first, None]
        with np.errstate(invalid="ignore", divide="ignore"):
            above = np.where(later, (from_excess + excess) / (from_n + n), np.inf).min(1)
            below = np.where(earlier, from_excess / from_n, -np.inf).max(1)
            last = x[(earlier * place).max(1)]
            crossed = last + (x[first] - last) * below / (below - above)
        return np.exp(np.where((above >= -TINY) & self._bracketed(ln_count, x[first]), crossed, np.nan))

    def _bracketed(self, ln_count: np.ndarray, cut: np.ndarray) -> np.ndarray:
        """Whether three relations have a point at or above the cut, and one has a point below."""
        most = np.where(self.members > 0, ln_count, -np.inf).max(1)
        least = np.where(self.members > 0, ln_count, np.inf).min(1)
        above = (self.weights * (most >= cut[:, None])).sum(1)
        below = (self.weights * (least < cut[:, None])).sum(1)
        return (above >= MIN_ABOVE) & (below >= 1)
