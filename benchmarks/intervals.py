"""How often each interval that the methods print misses the truth, on planted data."""

import pandas as pd

from tests.simulated import SCENARIOS, miss_rates

LIMIT = 0.04  # on each side
# The worst of hundreds of estimated rates is too high by chance. So a scenario that seems to come near the limit is
# simulated afresh, this many times longer, and that rate is reported.
NEAR_LIMIT = 0.035
LONGER = 3


def rates_of(scenario, runs):
    """Return a scenario's miss rates, with a row for each metric."""
    rates = miss_rates(scenario, runs)
    if rates[["too_high", "too_low"]].max(axis=None) > NEAR_LIMIT:
        return miss_rates(scenario, LONGER * runs, seed=1)
    return rates


def print_group(name, runs):
    """Print each metric's mean and worst miss rates over a group of scenarios, and any that are over the limit."""
    rates = pd.concat({scenario.name: rates_of(scenario, runs) for scenario in SCENARIOS[name]})
    rates = rates[rates.given > 0]
    print(f"\n{name}: {len(SCENARIOS[name])} scenarios of {runs:,} studies; misses in percent")
    by_metric = rates.groupby(level=1, sort=False)[["too_high", "too_low"]].agg(["mean", "max"])
    print((100 * by_metric).round(1).to_string(), flush=True)
    over = rates[(rates.too_high > LIMIT) | (rates.too_low > LIMIT)]
    if not over.empty:
        print(f"OVER THE LIMIT:\n{(100 * over).round(1).to_string()}", flush=True)


def run(args, folder):
    """Print the miss rates."""
    for name in SCENARIOS:
        if not args.only or name in args.only:
            print_group(name, args.runs)
