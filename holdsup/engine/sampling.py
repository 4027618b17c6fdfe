"""Seeded random streams, bootstrap resamples, and 95% intervals."""

import zlib

import numpy as np

from holdsup.metrics import Metric

RESAMPLES = 2000
LOW_QUANTILE = 0.025
HIGH_QUANTILE = 0.975
MIN_DEFINED_SHARE = 0.95  # of the resamples, for a statistic to have an interval
MIN_RELATIONS = 4  # for an interval that resamples them


def random_stream(seed: int, trial: int, relation: str, purpose: str) -> np.random.Generator:
    """Return the random stream for one purpose in one relation and trial.

    Each choice has its own stream, so adding a relation or an option changes no other choice.
    """
    return np.random.default_rng([seed, trial, zlib.crc32(relation.encode()), zlib.crc32(purpose.encode())])


def percentile_interval(draws: np.ndarray, defined_share: float = MIN_DEFINED_SHARE) -> tuple[float, float]:
    """Return the bounds of the central 95% of the defined draws, or NaN if under `defined_share` are defined.

    Dropping the others is not neutral. A correlation that rests on one relation is undefined whenever that one is
    not drawn, and what is left would look firmly away from 0.
    """
    defined = draws[np.isfinite(draws)]
    if len(defined) < defined_share * max(len(draws), 1):
        return np.nan, np.nan
    low, high = np.quantile(defined, [LOW_QUANTILE, HIGH_QUANTILE])
    return float(low), float(high)


def resample(n: int, rng: np.random.Generator, times: int = RESAMPLES) -> np.ndarray:
    """Resample n things with replacement, and return how often each was drawn each time, as [times, n]."""
    return rng.multinomial(n, np.full(n, 1 / n), times).astype(float)


def bootstrap_weights(n: int, seed: int) -> np.ndarray:
    """Return weights [1 + resamples, n] whose first row is the sample itself, and whose others are its resamples.

    One computation under these weights then gives both a value and its interval.
    """
    return np.vstack([np.ones(n), resample(n, np.random.default_rng(seed))])


def with_bootstrap_interval(
    draws: np.ndarray, n: int, reason: str | None = None, defined_share: float = MIN_DEFINED_SHARE
) -> Metric:
    """Make a metric from a statistic's value under each row of `bootstrap_weights`.

    `reason` is reported if the statistic is undefined on the sample itself.
    """
    sample_value = draws[0]
    low, high = percentile_interval(draws[1:], defined_share)
    return Metric.of(sample_value, low, high, n, reason)


def with_t_interval(value: float, standard_error: float, freedom: int, n: int) -> Metric:
    """Make a metric whose interval comes from Student's t with `freedom` degrees of freedom."""
    from scipy.special import stdtrit  # the quantile of t; scipy.stats takes a second to import

    margin = stdtrit(freedom, HIGH_QUANTILE) * standard_error
    return Metric.of(value, value - margin, value + margin, n)


def metric_cells(metrics: dict[str, Metric]) -> dict[str, float]:
    """Turn metrics into one row of a table: the cells NAME, NAME_low and NAME_high, with NaN where undefined."""
    cells = {}
    for name, metric in metrics.items():
        cells[name] = metric.value
        cells[f"{name}_low"] = metric.low
        cells[f"{name}_high"] = metric.high
    return {column: np.nan if value is None else value for column, value in cells.items()}
