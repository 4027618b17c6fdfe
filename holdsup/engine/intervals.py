"""Percentile intervals from resamples."""

import numpy as np

RESAMPLES = 2000


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The central 95% of the defined draws. With under half of them defined there is no interval."""
    defined = draws[np.isfinite(draws)]
    if 2 * len(defined) < max(len(draws), 1):
        return np.nan, np.nan
    low, high = np.quantile(defined, [0.025, 0.975])
    return float(low), float(high)


def resample(n: int, rng: np.random.Generator, times: int = RESAMPLES) -> np.ndarray:
    """[times, n]: how often each of n things is drawn in each resample with replacement."""
    return rng.multinomial(n, np.full(n, 1 / n), times).astype(float)
