"""The effects of an intervention: differences between its highest and lowest arms, paired by seed."""

import numpy as np
import pandas as pd

from holdsup.engine.intervals import mean_bounds
from holdsup.metrics import Metric

LEARNED_ACCURACY = 0.95  # from which an arm counts as having learned the facts
# Each effect, with the reason that is given when it is undefined.
EFFECTS = {
    "effect": "no edit could be scored",
    "effect_gain": "no edit could be scored",
    "effect_soft": "no edit could be scored",
    "accuracy_difference": "no edit could be scored",
    "effect_at_equal_accuracy": "fewer than two seeds have two arms that learned",
    "placebo": "no relation is untreated",
}


def effects_by_seed(scores: pd.DataFrame) -> pd.DataFrame:
    """Return a row of effects for each seed, given a row of scores for each seed, dose and relation."""
    rows = []
    for seed, seed_scores in scores.groupby("seed"):
        treated = seed_scores[seed_scores.treated].sort_values("dose")
        learned = treated[treated.accuracy >= LEARNED_ACCURACY]
        untreated_means = seed_scores[~seed_scores.treated].groupby("dose").hard_causality.mean()
        row = {
            "seed": seed,
            "relation": treated.relation.iloc[0],
            "arms_learned": len(learned),
            "effect": _highest_less_lowest(treated.hard_causality),
            "effect_gain": _highest_less_lowest(treated.hard_causality_gain),
            "effect_soft": _highest_less_lowest(treated.causality),
            "accuracy_difference": _highest_less_lowest(treated.accuracy),
            "effect_at_equal_accuracy": _highest_less_lowest(learned.hard_causality),
            "placebo": _highest_less_lowest(untreated_means),
        }
        rows.append(row)
    return pd.DataFrame(rows)


def _highest_less_lowest(by_dose: pd.Series) -> float:
    """Return the highest dose's score less the lowest's, given scores in the order of dose. It needs two."""
    if len(by_dose) < 2:
        return np.nan
    return by_dose.iloc[-1] - by_dose.iloc[0]


def mean_effects(by_seed: pd.DataFrame) -> dict[str, Metric]:
    """Return the mean of each effect over the seeds that have it, with an interval over them."""
    metrics = {}
    for name, reason in EFFECTS.items():
        differences = by_seed[name].dropna().astype(float)
        n = len(differences)
        if n < 2:
            metrics[name] = Metric(None, n=n, reason=reason)
        else:
            metrics[name] = Metric.of(differences.mean(), *mean_bounds(differences), n=n)
    return metrics
