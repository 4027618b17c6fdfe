"""The method `regress`: do LRE scores predict counts better than the model's own confidence does?"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdsup.engine import intervals
from holdsup.engine.frames import concatenate_tables, with_labels
from holdsup.engine.methods.analysis import figures
from holdsup.engine.methods.analysis.features import fact_features, ln_counts, usable_rows
from holdsup.engine.methods.analysis.joining import (
    FACT_COLUMNS,
    combined_exposure,
    join_counts,
    single_model,
    why_no_counts,
    with_null_steps,
)
from holdsup.engine.methods.analysis.predictors import MERGED_FEATURES, PREDICTORS, held_out_predictions
from holdsup.engine.methods.analysis.spec import METRICS_PER_TARGET, TARGET_PREFIXES, RegressConfig
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.results import Result

MIN_RELATIONS = 5
# The predictors whose scores are reported, each with the suffix of its metrics.
PREDICTOR_SUFFIXES = {"lre": "", "lm": "_lm", "mean": "_mean", "random": "_random"}
# A relation also enters the errors of the others, whose forests it trains, so a mean varies more than their spread
# suggests. The upper bound needs more allowance, since relations that happen to be alike all have small errors.
LOW_VARIANCE_FACTOR = 2
HIGH_VARIANCE_FACTOR = 4
EXTREMES = 5  # how many of the worst predictions are listed, and of the best


class _CountedFacts(NamedTuple):
    """One model's facts at one checkpoint, ready to train or test on."""

    rows: pd.DataFrame  # for each fact: its features, its counts, and the tokens that the model had seen (or NaN)
    facets: dict[str, str]
    notes: list[str]


class _RelationScores(NamedTuple):
    """How well each predictor did on each relation. Both tables are [relations, predictors]."""

    within_10x: pd.DataFrame  # the share of counts predicted within a factor of 10
    mae: pd.DataFrame  # the mean absolute error of the ln count


def run_regress(config: RegressConfig, work: Path | None = None) -> Result:
    """Train forests on one model's facts, and score them on held-out relations of that model or of another."""
    train = _counted_facts(config.lre, config.counts[0], step=config.step, tokens=config.tokens)
    if config.test:
        test = _counted_facts(config.test, config.test_counts[0], step=None, tokens=config.test_tokens)
        ln_token_ratio = _ln_token_ratio(train.rows, test.rows)
        exposure = combined_exposure([train.facets["exposure"], test.facets["exposure"]])
        facets = test.facets | {"trained_on": train.facets["model"], "exposure": exposure, "transfer": "yes"}
        notes = train.notes + test.notes
    else:
        test = train
        ln_token_ratio = 0.0
        facets = train.facets | {"transfer": "no"}
        notes = list(train.notes)

    metrics: dict[str, Metric] = {}
    tables_by_target = []
    for target, prefix in TARGET_PREFIXES.items():
        if train.rows[target].isna().all() or test.rows[target].isna().all():
            metrics |= {prefix + name: Metric(None, reason=why_no_counts(target)) for name in METRICS_PER_TARGET}
            continue
        train_rows = usable_rows(train.rows, target)
        test_rows = usable_rows(test.rows, target)
        notes.append(f"{target}: {len(test_rows)} of {len(test.rows)} facts have a count above 1 and every feature.")
        result = evaluate_target(train_rows, test_rows, target, ln_token_ratio, config.seed)
        metrics |= {prefix + name: metric for name, metric in result.metrics.items()}
        tables_by_target.append({name: with_labels(table, target=target) for name, table in result.tables.items()})

    tables = concatenate_tables(tables_by_target)
    tables["features"] = with_null_steps(train.rows)
    drawings = {}
    if "predictions" in tables:
        drawings["predictions"] = figures.draw_predictions(tables["predictions"], facets["exposure"])
        drawings["importances"] = figures.draw_importances(tables["importances"])
    return Result(metrics=metrics, facets=facets, tables=tables, figures=drawings, notes=notes)


def _counted_facts(
    lre_results: Sequence[Result], count: Result, step: int | None, tokens: float | None
) -> _CountedFacts:
    """Join a model's features at this step (the last, if None) to its counts. `tokens` overrides the count's own."""
    model = single_model(lre_results)
    joined = join_counts(model, count)
    rows = fact_features(model, step).merge(joined.counts)
    step_used = rows.step.iloc[0]
    if not tokens:
        tokens = joined.tokens_by_step.get(step_used, math.nan)
    rows["tokens"] = float(tokens)
    fingerprint = model.checkpoints.set_index("step").fingerprint[step_used]
    facets = model.facets | {"model_fingerprint": fingerprint} | joined.facets
    return _CountedFacts(rows, facets, joined.notes)


def _ln_token_ratio(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """Return what to add to a predicted ln count, because the test model has seen more or fewer tokens."""
    if train.tokens.isna().any() or test.tokens.isna().any():
        raise HoldsupError("counts are scaled by the tokens that each model saw", "Give --tokens and --test-tokens.")
    return math.log(test.tokens.iloc[0] / train.tokens.iloc[0])


def evaluate_target(train: pd.DataFrame, test: pd.DataFrame, target: str, ln_token_ratio: float, seed: int) -> Result:
    """Cross-validate the predictors of one kind of count, and return its metrics and tables."""
    relation_count = min(train.relation.nunique(), test.relation.nunique())
    if relation_count < MIN_RELATIONS:
        return _too_few_relations(relation_count)

    predicted = held_out_predictions(train, test, target, seed) + ln_token_ratio  # [repeats, test rows, predictors]
    was_predicted = np.isfinite(predicted[0, :, 0])  # false where no row was left to train on
    test = test[was_predicted].reset_index(drop=True)
    predicted = predicted[:, was_predicted]
    relation_count = test.relation.nunique()
    if relation_count < MIN_RELATIONS:
        return _too_few_relations(relation_count)

    scores = _score_by_relation(predicted, test, target)
    relations = _relation_table(scores)
    metrics = {name: _mean_over_relations(relations[name], name) for name in METRICS_PER_TARGET}
    predictions = _prediction_table(predicted, test, target)
    tables = {
        "relations": relations.reset_index(),
        "importances": _importance_table(scores),
        "extremes": _extreme_predictions(predictions),
        "predictions": predictions,
    }
    return Result(metrics, tables=tables)


def _too_few_relations(count: int) -> Result:
    reason = f"{count} relations have counts above 1 and rows left to train on, and {MIN_RELATIONS} are needed"
    return Result(dict.fromkeys(METRICS_PER_TARGET, Metric(None, n=count, reason=reason)))


def _score_by_relation(predicted: np.ndarray, test: pd.DataFrame, target: str) -> _RelationScores:
    errors = abs(predicted - ln_counts(test, target)[:, None])  # [repeats, test rows, predictors]

    def mean_by_relation(values: np.ndarray) -> pd.DataFrame:
        by_fact = pd.DataFrame(values.mean(axis=0), columns=PREDICTORS)
        return by_fact.groupby(test.relation).mean()

    return _RelationScores(within_10x=mean_by_relation(errors <= math.log(10)), mae=mean_by_relation(errors))


def _mean_over_relations(values: pd.Series, name: str) -> Metric:
    """Return the mean of the named score, given its value on each held-out relation, with an interval over them."""
    is_gain = name.endswith("_gain")
    if name == "mae_random":  # it measures only how far apart the relations are, which a few of them cannot bound
        bounds = intervals.NO_BOUNDS
    elif name.startswith("within_10x") and not is_gain:
        bounds = intervals.bounded_mean_bounds(values)
    else:
        low = intervals.mean_bounds(values, LOW_VARIANCE_FACTOR).low
        high = intervals.mean_bounds(values, HIGH_VARIANCE_FACTOR).high
        bounds = intervals.Bounds(low if is_gain else np.maximum(low, 0), high)
    return Metric.of(values.mean(), *bounds, n=len(values))


def _relation_table(scores: _RelationScores) -> pd.DataFrame:
    """Return a row for each relation, with a column for each metric."""
    columns = {}
    for predictor, suffix in PREDICTOR_SUFFIXES.items():
        columns[f"within_10x{suffix}"] = scores.within_10x[predictor]
    for predictor, suffix in PREDICTOR_SUFFIXES.items():
        columns[f"mae{suffix}"] = scores.mae[predictor]
    table = pd.DataFrame(columns)
    table["within_10x_gain"] = table.within_10x - table.within_10x_lm
    table["mae_gain"] = table.mae_lm - table.mae
    return table


def _importance_table(scores: _RelationScores) -> pd.DataFrame:
    """Return a row for each feature, saying how much worse the forest does when that feature is permuted.

    There are no intervals. Which feature the forests lean on varies with the sample, and they all share one sample.
    """
    rows = []
    for feature in MERGED_FEATURES:
        permuted = f"permuted_{feature}"
        drop = (scores.within_10x["merged"] - scores.within_10x[permuted]).mean()
        rise = (scores.mae[permuted] - scores.mae["merged"]).mean()
        rows.append({"feature": feature, "within_10x_drop": drop, "mae_rise": rise})
    return pd.DataFrame(rows)


def _prediction_table(predicted: np.ndarray, test: pd.DataFrame, target: str) -> pd.DataFrame:
    """Return a row for each fact, with its true count and the two forests' predictions, averaged over repeats."""
    predicted_counts = np.exp(predicted.mean(axis=0))  # [test rows, predictors]
    table = test[FACT_COLUMNS].assign(count=test[target])
    table["predicted"] = predicted_counts[:, PREDICTORS.index("lre")]
    table["predicted_lm"] = predicted_counts[:, PREDICTORS.index("lm")]
    table["error_factor"] = np.exp(abs(np.log(table["predicted"] / table["count"])))
    return table


def _extreme_predictions(predictions: pd.DataFrame) -> pd.DataFrame:
    worst = predictions.nlargest(EXTREMES, "error_factor").assign(which="worst")
    best = predictions.nsmallest(EXTREMES, "error_factor").assign(which="best")
    return pd.concat([worst, best])
