"""The metrics of `correlate` for one set of points. Intervals come from leaving out one relation at a time."""

import numpy as np
import pandas as pd

from holdsup.engine import intervals
from holdsup.engine.methods.analysis.joining import COUNT_COLUMNS, why_no_counts
from holdsup.engine.methods.analysis.spec import (
    CORRELATED_SUFFIXES,
    CORRELATIONS,
    METRICS_PER_SCORE,
    SCORE_SUFFIXES,
    TYPES_APART,
)
from holdsup.engine.methods.analysis.statistics import JackknifedR, RelationResamples
from holdsup.metrics import Metric

MIN_RELATIONS = 4  # for any metric to have a value
NO_VARIATION = "a variable does not vary, or there are too few points for the controls"
NO_FLOORS = "an LRE entry has no floors"
NO_THRESHOLD = "no count has three relations at 0.9 above it and one below it"
NOT_OF_THESE_POINTS = {"threshold_size_slope", *(f"r_pair_{type}" for type in TYPES_APART)}
BASIC_METRICS = ("r_pair", "threshold", "threshold_crossing")


def point_metrics(points: pd.DataFrame, only_basic: bool = False) -> dict[str, Metric]:
    """Return the metrics of these points for each score and gain; or only r_pair and the thresholds."""
    relation_count = points.relation.nunique()
    unknown_columns = [column for column in COUNT_COLUMNS if points[column].isna().any()]
    metrics: dict[str, Metric] = {}
    for score, suffix in CORRELATED_SUFFIXES.items():
        listed = METRICS_PER_SCORE if score in SCORE_SUFFIXES else CORRELATIONS
        names = [name for name in listed if name not in NOT_OF_THESE_POINTS]
        if only_basic:
            names = [name for name in names if name in BASIC_METRICS]

        if relation_count < MIN_RELATIONS:
            reason = f"{relation_count} relations have a count above 0, and {MIN_RELATIONS} are needed"
            found = dict.fromkeys(names, Metric(None, n=relation_count, reason=reason))
        elif points[score].isna().any():
            found = dict.fromkeys(names, Metric(None, n=relation_count, reason=NO_FLOORS))
        else:
            found = {}
            if unknown_columns:  # this stays for each metric that needs them
                found = dict.fromkeys(names, Metric(None, n=relation_count, reason=why_no_counts(unknown_columns[0])))
            found |= correlation_metrics(points, score, only_basic)
            if score in SCORE_SUFFIXES:
                found["accuracy_gap"] = accuracy_gap(points, score)
                if "pair_count" not in unknown_columns:
                    found |= _thresholds(points, score)
        metrics |= {name + suffix: found[name] for name in names}
    return metrics


def leave_one_relation_out(relations: pd.Series, checkpoints: pd.Series | None = None) -> RelationResamples:
    """Return the jackknife of some points, given each one's relation and perhaps its checkpoint."""
    relation, names = pd.factorize(relations, sort=True)
    checkpoint = np.zeros_like(relation) if checkpoints is None else pd.factorize(checkpoints)[0]
    return RelationResamples(intervals.jackknife_weights(len(names)), relation, checkpoint)


def correlation_metrics(points: pd.DataFrame, score: str, only_basic: bool = False) -> dict[str, Metric]:
    """Correlate one score with the ln counts and with accuracy; or only with ln pair count.

    A metric that needs a kind of count which the points lack is left out.
    """
    jackknife = leave_one_relation_out(points.relation, points.step)
    y = points[score].to_numpy(float)
    kinds = [kind for kind in ("pair", "subject", "object") if points[f"{kind}_count"].notna().all()]
    variables = {kind: np.log(points[f"{kind}_count"].to_numpy(float)) for kind in kinds}
    pair = variables.get("pair")
    if only_basic:
        if pair is None:
            return {}
        return {"r_pair": intervals.jackknifed_correlation(jackknife.pearson(y, pair), NO_VARIATION)}

    accuracy = points.accuracy.to_numpy(float)
    variables["accuracy"] = accuracy
    y_ranks = jackknife.ranks(y)
    estimates = {}
    for name, x in variables.items():
        estimates[f"r_{name}"] = jackknife.pearson(y, x)
        estimates[f"spearman_{name}"] = jackknife.spearman(y_ranks, jackknife.ranks(x))
    differences = {}
    if pair is not None:
        estimates["r_within"] = jackknife.pearson(y, pair, within_checkpoints=True)
        estimates["r_given_accuracy"] = jackknife.pearson(y, pair, [accuracy], within_checkpoints=True)
    if pair is not None and "subject" in variables and "object" in variables:
        all_controls = [accuracy, variables["subject"], variables["object"]]
        estimates["r_partial"] = jackknife.pearson(y, pair, all_controls, within_checkpoints=True)
        for term in ("subject", "object"):
            r_term = JackknifedR(estimates[f"r_{term}"])
            differences[f"r_pair_minus_{term}"] = JackknifedR(estimates["r_pair"]).less(r_term, NO_VARIATION)

    metrics = {name: intervals.jackknifed_correlation(each, NO_VARIATION) for name, each in estimates.items()}
    return metrics | differences


def _thresholds(points: pd.DataFrame, score: str) -> dict[str, Metric]:
    """Return both thresholds. They rest on the one or two points nearest the level, so no resampling can bound them."""
    relation, names = pd.factorize(points.relation, sort=True)
    sample = RelationResamples(np.ones((1, len(names))), relation, checkpoint=np.zeros_like(relation))
    y = points[score].to_numpy(float)
    ln_count = np.log(points.pair_count.to_numpy(float))
    return {
        "threshold": Metric.of(sample.threshold(y, ln_count)[0], n=len(names), reason=NO_THRESHOLD),
        "threshold_crossing": Metric.of(sample.crossing(y, ln_count)[0], n=len(names), reason=NO_THRESHOLD),
    }


def accuracy_gap(points: pd.DataFrame, score: str) -> Metric:
    """Return the mean absolute difference of accuracy and a score, at the last checkpoint."""
    last_points = points[points.step == points.step.max()]
    gaps = abs(last_points.accuracy - last_points[score])
    return Metric.of(gaps.mean(), *intervals.bounded_mean_bounds(gaps), n=len(gaps))


def threshold_size_slope(parameters: pd.Series, thresholds: pd.Series) -> Metric:
    """Return the slope of ln threshold on ln parameters, given models of at least three sizes."""
    from scipy import stats

    fit = stats.linregress(np.log(parameters), np.log(thresholds))
    bounds = intervals.t_bounds(fit.slope, fit.stderr, len(parameters) - 2, intervals.CAUTIOUS_TAIL)
    return Metric.of(fit.slope, *bounds, n=len(parameters))
