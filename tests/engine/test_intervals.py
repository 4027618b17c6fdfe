"""The intervals: beside their textbook forms, and in a short run of the simulation in `benchmarks/intervals.py`."""

import numpy as np
import pytest
import simulated
from scipy import stats

from holdsup.engine import intervals
from holdsup.metrics import Metric

RUNS = 150
# One hard scenario of each kind. The forests of `regress` are too slow, and are left to the benchmark.
SCENARIOS = [
    simulated.relation_means(12, "mostly near 0"),
    simulated.one_relation(16, 3, 0.9, 0.5),
    simulated.correlations(12, 4, 0.8, "saturating"),
    simulated.fact_correlations("12 very unequal", 0.8, 0.3, -1.8),
    simulated.count_agreements("6 unequal"),
    simulated.pair_differences(12, 0.3, "mostly near 0"),
    simulated.size_slopes(12, -2.5, 0.6),
    simulated.threshold_slopes(3),
    simulated.interventions(6, "near the ceiling"),
    simulated.probes(6, 2, 0.5),
    simulated.families((6,), 0.5),
]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_each_side_misses_the_truth_in_at_most_4_percent(scenario):
    rates = simulated.miss_rates(scenario, RUNS)
    assert rates.given.min() > 0.9
    most_by_chance = stats.binom.ppf(0.95, RUNS, 0.04) / RUNS  # in so few runs; the benchmark is stricter
    assert rates[["too_high", "too_low"]].max(axis=None) <= most_by_chance


def test_the_simulation_tells_an_interval_that_is_too_narrow():
    def draw(rng):
        values = rng.exponential(size=6)
        return {"mean": Metric.of(values.mean(), *intervals.t_bounds(values.mean(), values.std(ddof=1) / 6**0.5, 5))}

    rates = simulated.miss_rates(simulated.Scenario("plain t", draw, lambda rng: {"mean": 1}), 1000)
    assert rates.too_low["mean"] > 0.08


@pytest.mark.parametrize("successes", [0, 1, 7, 12])
def test_the_bounds_of_zeros_and_ones_are_clopper_and_pearsons(successes):
    bounds = intervals.bounded_mean_bounds(np.arange(12) < successes)
    assert bounds == pytest.approx(tuple(stats.binomtest(successes, 12).proportion_ci()))


def test_the_bounds_of_other_shares_are_near_those_of_random_weights():
    rng = np.random.default_rng(0)
    values = rng.beta(0.5, 1.5, 12)
    weights = rng.dirichlet(np.ones(13), 50_000)
    expected = (np.quantile(weights @ [*values, 0], 0.025), np.quantile(weights @ [*values, 1], 0.975))
    assert intervals.bounded_mean_bounds(values) == pytest.approx(expected, abs=0.015)


def test_values_that_agree_exactly_never_give_an_interval_of_no_width():
    assert np.isnan(intervals.mean_bounds([0.1] * 8)).all()
    assert intervals.jackknifed_correlation(np.ones(13), "").low is None
    low, high = intervals.gain_bounds([0] * 8, floors=[0] * 8)
    assert low < -0.05 < 0.05 < high
