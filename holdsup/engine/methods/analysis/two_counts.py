"""Comparing two counts of the same facts: do they agree, and do they give one answer about a model?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from holdsup.engine import intervals
from holdsup.engine.methods.analysis import by_fact, estimates
from holdsup.engine.methods.analysis.joining import FACT_COLUMNS, JoinedCounts, ModelScores, join_counts, read_counts
from holdsup.engine.methods.analysis.spec import COUNT_DIFFERENCES
from holdsup.engine.methods.analysis.statistics import JackknifedR
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.results import Result

MIN_FACTS = 3  # for the slope and the correlation of two counts
SIDES = ("first", "second")
SURELY_FOUND = 10  # two counts of one corpus may well differ by a few, but hardly between 0 and this many
SCORE = "hard_causality"


def compare_counts(first: Result, second: Result) -> Result:
    """Compare two entries' pair counts at their last steps, over the facts that both have."""
    facts = _final_pair_counts(first).merge(_final_pair_counts(second), on=FACT_COLUMNS, suffixes=("_first", "_second"))
    found_by_both = facts[(facts.units_first > 0) & (facts.units_second > 0)]
    if len(found_by_both) < MIN_FACTS:
        reason = "too few facts have a count above 0 in both entries"
        undefined = Metric(None, n=found_by_both.relation.nunique(), reason=reason)
        metrics = dict.fromkeys(["count_slope", "count_r"], undefined)
    else:
        metrics = agreement_metrics(found_by_both)
    facets = {"second_corpus": second.facets["corpus"]}
    return Result(metrics, facets, notes=list(_notes_on_zeros(facts, first, second)))


def _final_pair_counts(count: Result) -> pd.DataFrame:
    pairs = read_counts(count, "pairs", "units")
    return pairs[pairs.step == pairs.step.max()]


def agreement_metrics(facts: pd.DataFrame) -> dict[str, Metric]:
    """Return the slope of ln `units_first` on ln `units_second`, and their r, given a row for each fact."""
    ln_first, ln_second = np.log(facts[["units_first", "units_second"]].to_numpy(float)).T
    jackknife = estimates.leave_one_relation_out(facts.relation)
    sizes = np.bincount(jackknife.relation)
    slopes = jackknife.slope(y=ln_first, x=ln_second)
    slope_bounds = intervals.jackknife_bounds(slopes, influence=sizes)
    return {
        "count_slope": Metric.of(slopes[0], *slope_bounds, n=len(sizes), reason="the second count does not vary"),
        "count_r": JackknifedR(jackknife.pearson(ln_first, ln_second), sizes).metric("a count does not vary"),
    }


def _notes_on_zeros(facts: pd.DataFrame, first: Result, second: Result) -> Iterator[str]:
    """Point out an entry that has 0 for pairs which the other finds many times."""
    for own, other, count in (("first", "second", first), ("second", "first", second)):
        missed = facts.loc[(facts[f"units_{own}"] == 0) & (facts[f"units_{other}"] > 0), f"units_{other}"]
        if not (missed >= SURELY_FOUND).any():
            continue
        note = (
            f"The {own} count ({count.facets['corpus']}) has 0 for {len(missed):,} of the pairs that the {other} "
            f"finds, {missed.median():,.0f} times at the median. Those zeros are taken at their word."
        )
        if count.facets.get("origin") == "imported":
            note += " If they came from a sample, import the table with --zeros-unknown."
        yield note


def compare_answers(
    model: ModelScores, points: pd.DataFrame, facts: pd.DataFrame, first: JoinedCounts, second: Result
) -> Result:
    """Say how much a model's correlations change with the second count, over the facts that both counts know.

    `points` and `facts` are those that the model's own correlations use.
    """
    try:
        second_counts = join_counts(model, second).counts
    except HoldsupError as error:  # the counts can still be compared with each other
        reason = f"the second count does not fit the model: {error.cause}"
        return Result(dict.fromkeys(COUNT_DIFFERENCES, Metric(None, reason=reason)))

    keys = ["step", *FACT_COLUMNS]
    counts = first.counts[keys].assign(first=first.counts.pair_count)
    counts = counts.merge(second_counts[keys].assign(second=second_counts.pair_count))
    known = counts.dropna()
    mean_counts = known.groupby(by_fact.POINT_COLUMNS, as_index=False)[list(SIDES)].mean()
    metrics = {
        "r_pair_hard_count_difference": pair_difference(points.merge(mean_counts)),
        "r_fact_hard_count_difference": fact_difference(facts.merge(known)),
    }
    notes = []
    if left_out := len(counts[counts.isna().any(axis=1)].drop_duplicates(FACT_COLUMNS)):
        notes.append(f"The differences between the counts leave out the facts that either does not know: {left_out:,}.")
    return Result(metrics, notes=notes)


def pair_difference(points: pd.DataFrame) -> Metric:
    """Return `r_pair_hard` by the mean counts in the column `first`, less that by those in `second`."""
    points = points[(points["first"] > 0) & (points["second"] > 0)]
    relation_count = points.relation.nunique()
    if relation_count < estimates.MIN_RELATIONS:
        reason = f"{relation_count} relations have both counts above 0, and {estimates.MIN_RELATIONS} are needed"
        return Metric(None, n=relation_count, reason=reason)
    jackknife = estimates.leave_one_relation_out(points.relation)
    scores = points[SCORE].to_numpy(float)
    first, second = (JackknifedR(jackknife.pearson(scores, np.log(points[side].to_numpy(float)))) for side in SIDES)
    return first.less(second, estimates.NO_VARIATION)


def fact_difference(facts: pd.DataFrame) -> Metric:
    """Return `r_fact_hard` by the counts in the column `first`, less that by those in `second`."""
    first, second = (by_fact.fact_correlation(facts, SCORE, count=side) for side in SIDES)
    return first.less(second, by_fact.NO_VARIATION)
