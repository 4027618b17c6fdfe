"""95% intervals that keep their word on the few, skewed units that a study has.

Each bound is on the wrong side of the truth in at most 4% of the simulations in `benchmarks/intervals.py`. None is
drawn at random, so no seed and no order of the units can move one. Where a bound cannot be had, it is NaN.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit  # the quantiles of beta and t; scipy.stats takes a second to import

from holdsup.metrics import Metric

TAIL = 0.025
# A standard error from a few skewed units is often too small. Asking for this tail keeps the real one under 4%.
CAUTIOUS_TAIL = 0.01
MIN_UNITS_FOR_MEAN = 5  # of an unbounded mean
MIN_UNITS_FOR_JACKKNIFE = 6
ROUNDING = 1e-9  # a smaller spread is no spread
LARGEST_R = 1 - 1e-12  # Fisher's z is infinite at 1


class Bounds(NamedTuple):
    """The two ends of an interval."""

    low: float
    high: float


NO_BOUNDS = Bounds(math.nan, math.nan)


def t_quantile(freedom: float, tail: float = TAIL) -> float:
    """Return the value that Student's t exceeds with the probability `tail`."""
    return float(stdtrit(freedom, 1 - tail))


def t_bounds(value: float, standard_error: float, freedom: float, tail: float = TAIL) -> Bounds:
    """Return Student's interval. Units that happen to agree exactly do not make a value certain, so they give none."""
    if not standard_error > ROUNDING:
        return NO_BOUNDS
    margin = t_quantile(freedom, tail) * standard_error
    return Bounds(value - margin, value + margin)


def mean_bounds(values: ArrayLike, variance_factor: float = 1) -> Bounds:
    """Return a t interval for the mean, stretched on the side that the values are skewed toward.

    The stretch is the first term of the Cornish-Fisher expansion of t. `variance_factor` allows for dependent values.
    """
    sample = np.sort(np.asarray(values, float))  # so that not even rounding depends on their order
    n = len(sample)
    if n < MIN_UNITS_FOR_MEAN or sample.std() <= ROUNDING:
        return NO_BOUNDS
    mean = sample.mean()
    deviation = sample.std(ddof=1)
    skewness = (((sample - mean) / deviation) ** 3).sum() * n / ((n - 1) * (n - 2))
    quantile = t_quantile(n - 1, CAUTIOUS_TAIL)
    stretch = skewness * (2 * quantile**2 + 1) / (6 * math.sqrt(n))
    standard_error = deviation * math.sqrt(variance_factor / n)
    return Bounds(
        low=mean - (quantile + max(-stretch, 0)) * standard_error,
        high=mean + (quantile + max(stretch, 0)) * standard_error,
    )


def share_bounds(mean: float, variance: float, n: float) -> Bounds:
    """Return an interval for the mean of n values between 0 and 1, given their own mean and variance (over n).

    Each bound allows for one more value at that end, since a small sample often misses a rare extreme. The mean of
    those n + 1 under uniformly random weights is taken to follow a beta distribution. For values that are all 0 or 1,
    this is Clopper and Pearson's interval.
    """
    return Bounds(low=_least_share(mean, variance, n), high=1 - _least_share(1 - mean, variance, n))


def _least_share(mean: float, variance: float, n: float) -> float:
    """Return the lower bound of `share_bounds`."""
    if mean <= ROUNDING:
        return 0.0
    mean_with_zero = mean * n / (n + 1)
    variance_with_zero = (variance + mean**2) * n / (n + 1) - mean_with_zero**2
    variance_of_mean = variance_with_zero / (n + 2)
    concentration = mean_with_zero * (1 - mean_with_zero) / variance_of_mean - 1
    return float(betaincinv(mean_with_zero * concentration, (1 - mean_with_zero) * concentration, TAIL))


def bounded_mean_bounds(
    values: ArrayLike, least: float = 0, greatest: float = 1, weights: ArrayLike | None = None
) -> Bounds:
    """Return `share_bounds` for the mean of values that can range from `least` to `greatest`, or as far as they do."""
    sample = np.asarray(values, float)
    if len(sample) < 2:
        return NO_BOUNDS
    shares_of_weight = np.ones(len(sample)) if weights is None else np.asarray(weights, float)
    shares_of_weight = shares_of_weight / shares_of_weight.sum()
    least = min(least, sample.min())
    span = max(greatest, sample.max()) - least
    shares = (sample - least) / span
    mean = shares_of_weight @ shares
    variance = shares_of_weight @ (shares - mean) ** 2
    low, high = share_bounds(mean, variance, n=effective_sample_size(shares_of_weight))
    return Bounds(least + span * low, least + span * high)


def gain_bounds(gains: ArrayLike, floors: ArrayLike, least: float = 0, weights: ArrayLike | None = None) -> Bounds:
    """Return an interval for the mean gain of scores over their floors, where both can range from `least` to 1."""
    floor = bounded_mean_bounds(floors, least, 1, weights)
    return bounded_mean_bounds(gains, least - floor.high, 1 - floor.low, weights)


def difference_bounds(first: Metric, second: Metric, correlation: float = 0) -> Bounds:
    """Return an interval for first less second, from the two intervals and how their errors correlate (Zou, 2007)."""
    first_value, first_low, first_high = np.array(first[:3], float)  # None becomes NaN
    second_value, second_low, second_high = np.array(second[:3], float)

    def combine(one_margin: float, other_margin: float) -> float:
        square = one_margin**2 + other_margin**2 - 2 * correlation * one_margin * other_margin
        return float(np.sqrt(np.maximum(square, 0)))

    difference = first_value - second_value
    low = difference - combine(first_value - first_low, second_high - second_value)
    high = difference + combine(first_high - first_value, second_value - second_low)
    return Bounds(low, high) if high - low > ROUNDING else NO_BOUNDS


def jackknife_weights(n: int) -> np.ndarray:
    """Return weights [1 + n, n] whose first row is the sample itself, and whose others each leave out one unit.

    One computation under these weights then gives both a value and its interval.
    """
    return np.vstack([np.ones(n), 1 - np.eye(n)])


def jackknife_bounds(estimates: np.ndarray, influence: np.ndarray | None = None) -> Bounds:
    """Return an interval, given a statistic's value under each row of `jackknife_weights`.

    There is none if leaving out any one unit makes the statistic undefined, since it then rests on that unit.
    Where units differ in how much they weigh in the statistic, `influence` gives each one's weight. The standard error
    then rests on the few heavy ones, so t has only as many degrees of freedom as the effective sample size.
    """
    left_out = estimates[1:]
    n = len(left_out)
    if n < MIN_UNITS_FOR_JACKKNIFE:
        return NO_BOUNDS
    freedom: float = n - 1
    if influence is not None and influence.any():
        freedom = min(freedom, effective_sample_size(influence))
    return t_bounds(estimates[0], math.sqrt((n - 1) * left_out.var()), freedom, CAUTIOUS_TAIL)


def effective_sample_size(weights: np.ndarray) -> float:
    """Return how many units of equal weight would give a mean as steady as these weights do (Kish)."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def fisher_z(r: np.ndarray) -> np.ndarray:
    """Return Fisher's z of each correlation, on which scale its errors are nearly normal."""
    return np.arctanh(np.clip(r, -LARGEST_R, LARGEST_R))


def jackknifed_correlation(estimates: np.ndarray, reason: str, influence: np.ndarray | None = None) -> Metric:
    """Make a metric from r under each row of `jackknife_weights`. `reason` is reported if r is undefined."""
    low, high = np.tanh(jackknife_bounds(fisher_z(estimates), influence))
    return Metric.of(estimates[0], low, high, n=len(estimates) - 1, reason=reason)


def metric_cells(metrics: dict[str, Metric]) -> dict[str, float]:
    """Turn metrics into one row of a table: the cells NAME, NAME_low and NAME_high, with NaN where undefined."""
    cells = {}
    for name, metric in metrics.items():
        cells[name] = metric.value
        cells[f"{name}_low"] = metric.low
        cells[f"{name}_high"] = metric.high
    return {column: np.nan if value is None else value for column, value in cells.items()}
