"""Correlations over single facts: within a relation, do the more frequent facts score higher?

The facts of a relation share one map, so they are not independent. Intervals come from leaving out whole relations.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from holdsup.engine.methods.analysis.estimates import NO_FLOORS
from holdsup.engine.methods.analysis.joining import FACT_COLUMNS, JoinedCounts, ModelScores, why_no_counts
from holdsup.engine.methods.analysis.spec import CORRELATED_SUFFIXES, FACT_CORRELATIONS, SCORE_SUFFIXES
from holdsup.engine.methods.analysis.statistics import JackknifedR, correlation_within_groups
from holdsup.engine.methods.lre.spec import FLOORS
from holdsup.metrics import Metric

POINT_COLUMNS = ["step", "relation"]
NO_VARIATION = "the score or the count does not vary within relations, or there are too few facts"
PLOTTED_COLUMNS = ["pair_count", *SCORE_SUFFIXES]
MAX_BINS = 8
MIN_FACTS_PER_BIN = 10


def scored_facts(model: ModelScores, points: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each fact that was scored at one of these points, with its mean scores over the trials.

    A fact's floor is its value under whichever floor is the greater over its relation, as in the table `relations`.
    """
    floor_columns = [floor for score in SCORE_SUFFIXES for floor in FLOORS[score]]
    values = [*SCORE_SUFFIXES, "accuracy", *floor_columns]
    trials = model.facts.reindex(columns=["step", *FACT_COLUMNS, *values]).merge(points[POINT_COLUMNS])
    facts = trials.groupby(["step", *FACT_COLUMNS], as_index=False)[values].mean()
    relation_floors = trials.groupby(POINT_COLUMNS, as_index=False)[floor_columns].mean()
    relation_floors = facts[POINT_COLUMNS].merge(relation_floors, how="left")  # a row for each fact
    for score in SCORE_SUFFIXES:
        no_edit, random_edit = FLOORS[score]
        floor = facts[no_edit].where(relation_floors[no_edit] >= relation_floors[random_edit], facts[random_edit])
        facts[f"{score}_floor"] = floor
        facts[f"{score}_gain"] = facts[score] - floor
    return facts.drop(columns=floor_columns)


def with_pair_counts(facts: pd.DataFrame, joined: JoinedCounts) -> pd.DataFrame:
    """Add the column `pair_count`, which is NaN where a count is unknown."""
    return facts.merge(joined.counts[["step", *FACT_COLUMNS, "pair_count"]])


def fact_metrics(facts: pd.DataFrame) -> dict[str, Metric]:
    """Return the correlations by fact of each score and gain, and how many facts they use and leave out."""
    known = facts.dropna(subset="pair_count")
    used_count = _distinct_facts(known.dropna(subset="causality"))
    metrics = {"facts": Metric.of(used_count), "facts_left_out": Metric.of(_distinct_facts(facts) - used_count)}
    for score, suffix in CORRELATED_SUFFIXES.items():
        if known.empty:
            found = dict.fromkeys(FACT_CORRELATIONS, Metric(None, reason=why_no_counts("pair_count")))
        elif used_count and known[score].isna().all():
            found = dict.fromkeys(FACT_CORRELATIONS, Metric(None, reason=NO_FLOORS))
        else:
            found = correlation_metrics(known, score)
        metrics |= {name + suffix: metric for name, metric in found.items()}
    return metrics


def _distinct_facts(facts: pd.DataFrame) -> int:
    return len(facts.drop_duplicates(FACT_COLUMNS))


def correlation_metrics(facts: pd.DataFrame, score: str) -> dict[str, Metric]:
    """Correlate one score with the facts' known counts, with and without accuracy controlled."""
    return {
        "r_fact": fact_correlation(facts, score).metric(NO_VARIATION),
        "r_fact_given_accuracy": fact_correlation(facts, score, controls=["accuracy"]).metric(NO_VARIATION),
    }


def fact_correlation(
    facts: pd.DataFrame, score: str, count: str = "pair_count", controls: Sequence[str] = ()
) -> JackknifedR:
    """Return r of a score with ln(1 + count), both centred within relation and checkpoint."""
    values = facts[[score, count, *controls]].to_numpy(float, copy=True)
    values[:, 1] = np.log1p(values[:, 1])
    is_complete = np.isfinite(values).all(axis=1)
    if not is_complete.any():
        return JackknifedR(np.array([np.nan]))
    relation = pd.factorize(facts.relation[is_complete], sort=True)[0]
    checkpoint = pd.factorize(facts.step[is_complete])[0]
    return correlation_within_groups(values[is_complete], relation, checkpoint)


def bin_table(facts: pd.DataFrame) -> pd.DataFrame:
    """Sort the last checkpoint's facts into bins by count, and return each bin's mean scores and floors."""
    facts = facts[facts.step == facts.step.max()].dropna(subset=PLOTTED_COLUMNS)
    scores = [*SCORE_SUFFIXES, *(f"{score}_floor" for score in SCORE_SUFFIXES), "accuracy"]
    bins = facts.groupby(_bin_numbers(facts.pair_count)).agg(
        least_count=("pair_count", "min"),
        median_count=("pair_count", "median"),
        greatest_count=("pair_count", "max"),
        facts=("subject", "size"),
        relations=("relation", "nunique"),
        **{score: (score, "mean") for score in scores},
    )
    return bins.reset_index(drop=True)


def centred_bins(facts: pd.DataFrame) -> pd.DataFrame:
    """Return what `r_fact_hard` sees: bins of facts, each measured from its relation's mean at its checkpoint."""
    facts = facts.dropna(subset=PLOTTED_COLUMNS)
    values = facts[["hard_causality", "hard_causality_floor"]].assign(ln_count=np.log1p(facts.pair_count))
    centred = values - values.groupby([facts.step, facts.relation]).transform("mean")
    ln_counts = centred.ln_count.round(9)  # so that rounding errors do not part equal counts
    return centred.groupby(_bin_numbers(ln_counts)).mean()


def _bin_numbers(values: pd.Series) -> np.ndarray:
    """Return the number of each value's bin. The bins are of nearly equal size, and equal values share one."""
    bin_count = np.clip(len(values) // MIN_FACTS_PER_BIN, 1, MAX_BINS)
    return np.floor((values.rank().to_numpy() - 0.5) / len(values) * bin_count)
