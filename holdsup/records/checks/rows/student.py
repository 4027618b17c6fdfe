"""The critical value of Student's t. SciPy has it too, but checks must run without SciPy installed."""

import functools
import math
from statistics import NormalDist

COVERAGE = 0.95
MAX_DEGREES_FOR_SERIES = 500  # above this, the expansion is right to twelve digits
BISECTIONS = 60


@functools.cache
def critical_t(degrees: int) -> float:
    """Return the t within which, on both sides, 95% of the distribution lies."""
    if degrees > MAX_DEGREES_FOR_SERIES:
        return _expansion(degrees)
    low = 0.0
    high = math.pi / 2
    for _ in range(BISECTIONS):
        angle = (low + high) / 2
        if _central_probability(angle, degrees) < COVERAGE:
            low = angle
        else:
            high = angle
    return math.sqrt(degrees) * math.tan(high)


def _central_probability(angle: float, degrees: int) -> float:
    """Return P(|T| < sqrt(degrees) tan(angle)), by the finite series for whole degrees of freedom."""
    is_odd = degrees % 2 == 1
    cosine = math.cos(angle)
    term = cosine if is_odd else 1.0
    total = 0.0
    for power in range(1 if is_odd else 0, degrees - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    series = math.sin(angle) * total
    return 2 / math.pi * (angle + series) if is_odd else series


def _expansion(degrees: int) -> float:
    """Correct the normal quantile by the Cornish-Fisher terms in 1 / degrees."""
    z = NormalDist().inv_cdf((1 + COVERAGE) / 2)
    terms = [
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    ]
    return sum(term / degrees**power for power, term in enumerate(terms))
