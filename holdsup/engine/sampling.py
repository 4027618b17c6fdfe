"""Seeded random streams, resamples, and the intervals that come from them."""

import zlib

import numpy as np

from holdsup.metrics import Metric

RESAMPLES = 2000
NEARLY_ALL = 0.95
MIN_RELATIONS = 4  # for an interval that resamples them


def generator(seed: int, trial: int, relation: str, purpose: str) -> np.random.Generator:
    """Each choice has its own stream, so adding a relation or an option changes no other choice."""
    return np.random.default_rng([seed, trial, zlib.crc32(relation.encode()), zlib.crc32(purpose.encode())])


def interval(draws: np.ndarray, defined_share: float = NEARLY_ALL) -> tuple[float, float]:
    """The central 95% of the defined draws, if enough of them are.

    Dropping the others is not neutral. A correlation that rests on one relation is undefined whenever that one is
    not drawn, and what is left would look firmly away from 0.
    """
    defined = draws[np.isfinite(draws)]
    if len(defined) < defined_share * max(len(draws), 1):
        return np.nan, np.nan
    low, high = np.quantile(defined, [0.025, 0.975])
    return float(low), float(high)


def resample(n: int, rng: np.random.Generator, times: int = RESAMPLES) -> np.ndarray:
    """[times, n]: how often each of n things is drawn in each resample with replacement."""
    return rng.multinomial(n, np.full(n, 1 / n), times).astype(float)


def weights_with_sample(n: int, seed: int) -> np.ndarray:
    """The sample itself as row 0, then the resamples, so that one computation gives a value and its interval."""
    return np.vstack([np.ones(n), resample(n, np.random.default_rng(seed))])


def estimate(draws: np.ndarray, n: int, reason: str | None = None, defined_share: float = NEARLY_ALL) -> Metric:
    """From a statistic under `weights_with_sample`."""
    return Metric.of(draws[0], *interval(draws[1:], defined_share), n, reason)


def with_t_interval(value: float, standard_error: float, freedom: int, n: int) -> Metric:
    from scipy.special import stdtrit  # scipy.stats takes a second to import

    reach = stdtrit(freedom, 0.975) * standard_error
    return Metric.of(value, value - reach, value + reach, n)


def metric_table(metrics: dict[str, Metric]) -> dict[str, float]:
    """Metrics as the cells of one row."""
    return {
        name + suffix: np.nan if part is None else part
        for name, metric in metrics.items()
        for suffix, part in (("", metric.value), ("_low", metric.low), ("_high", metric.high))
    }
