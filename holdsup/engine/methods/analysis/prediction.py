"""The method `predict`: estimating counts for a model whose training data is unknown.

No forest is stored, since those of a large regression would take gigabytes. One is grown for each relation, from the
regression's table of features.
"""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from holdsup.engine import intervals
from holdsup.engine.methods.analysis import figures
from holdsup.engine.methods.analysis.features import (
    complete_rows,
    fact_features,
    feature_matrix,
    ln_counts,
    usable_rows,
)
from holdsup.engine.methods.analysis.folds import Fold, cross_predict
from holdsup.engine.methods.analysis.forest import forest_predictions
from holdsup.engine.methods.analysis.joining import (
    FACT_COLUMNS,
    UNIT_FACETS,
    ModelScores,
    read_table,
    single_model,
    why_no_counts,
)
from holdsup.engine.methods.analysis.spec import TARGET_PREFIXES, PredictConfig
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.results import Result


def run_predict(config: PredictConfig, work: Path | None = None) -> Result:
    """Estimate the object count and pair count of each fact that the model was scored on."""
    model = single_model(config.lre)
    regression = config.regression
    train = read_table(regression, "features", made_by="regress")
    _require_compatible(model, regression)
    scale = _token_ratio(config.tokens, train)
    facts = complete_rows(fact_features(model))
    held_out = read_table(regression, "predictions", made_by="regress")

    estimates = facts[FACT_COLUMNS].copy()
    target_metrics = {}
    for target, prefix in TARGET_PREFIXES.items():
        errors = held_out[held_out.target == target]
        if errors.empty:
            error_factor = math.nan
            estimates[target] = math.nan
        else:
            error_factor = prediction_factor(errors)
            estimates[target] = scale * estimate_counts(usable_rows(train, target), facts, target, config.seed)
        counts = estimates[target]
        estimates[f"{target}_low"] = counts / error_factor
        estimates[f"{target}_high"] = counts * error_factor

        reason = why_no_counts(target) if train[target].isna().all() else "the regression could not test this target"
        target_metrics[f"{prefix}median_count"] = Metric.of(counts.median(), n=counts.count(), reason=reason)
        target_metrics[f"{prefix}error_factor"] = Metric.of(error_factor, n=errors.relation.nunique(), reason=reason)
        target_metrics[f"{prefix}expected_within_10x"] = regression.metrics[f"{prefix}within_10x"]

    has_estimate = estimates[list(TARGET_PREFIXES)].notna().any(axis=1)
    trained_on = regression.facets.get("trained_on", regression.facets["model"])
    inherited = {name: regression.facets[name] for name in ("exposure", *UNIT_FACETS) if name in regression.facets}
    return Result(
        metrics={"facts": Metric.of(has_estimate.sum()), **target_metrics},
        facets=model.facets | {"trained_on": trained_on} | inherited,
        tables={"estimates": estimates},
        figures={"estimates": figures.draw_estimates(estimates)} if has_estimate.any() else {},
        notes=_notes(config, trained_on),
    )


def prediction_factor(held_out: pd.DataFrame) -> float:
    """Return the factor within which 95% of new counts should lie, from a regression's table `predictions`.

    The facts of one relation err together, so this is Student's prediction interval with a relation for each unit.
    """
    squared_errors = np.log(held_out.error_factor) ** 2
    by_relation = squared_errors.groupby(held_out.relation).mean()
    n = len(by_relation)
    return math.exp(intervals.t_quantile(n - 1) * math.sqrt(by_relation.mean() * (1 + 1 / n)))


def _require_compatible(model: ModelScores, regression: Result) -> None:
    """Raise unless the regression measured an error that applies to this model's scores."""
    if "predictions" not in regression.tables:
        raise HoldsupError("that regression has no held-out result to give the error", "Regress on more relations.")
    if model.protocol != regression.facets["protocol"]:
        raise HoldsupError("the LRE entry and the regression use different protocols", "Score the model again.")


def _token_ratio(tokens: float | None, train: pd.DataFrame) -> float:
    """Return how many times more tokens this model has seen than the regression's, or 1 if the user did not say."""
    if not tokens:
        return 1.0
    if train.tokens.isna().any():
        raise HoldsupError("the regression does not know how many tokens its model saw", "Regress with --tokens.")
    return tokens / train.tokens.iloc[0]


def estimate_counts(train: pd.DataFrame, facts: pd.DataFrame, target: str, seed: int) -> np.ndarray:
    """Estimate each fact's count. Its relation is held out just as in the regression, or that error would not apply."""
    train_x = feature_matrix(train)
    train_y = ln_counts(train, target)
    query_x = feature_matrix(facts)

    def predict(fold: Fold) -> np.ndarray:
        rows = fold.train_rows
        return forest_predictions(train_x[rows], train_y[rows], query_x[fold.test_rows], fold.rng)[:, None]

    ln_estimates = cross_predict(train, facts, predict, columns=1, seed=seed, title=f"predict {target}", repeats=1)
    return np.exp(ln_estimates[0, :, 0])


def _notes(config: PredictConfig, trained_on: str) -> list[str]:
    notes = ["The forests learnt only from counts above 1, and cannot estimate beyond the range of those."]
    if not config.tokens:
        notes.append(f"The estimates are for a corpus as large as that of {trained_on}; --tokens scales them.")
    if config.regression.facets["transfer"] == "no":
        notes.append(f"The error is that on held-out relations of {trained_on}; on another model it may be larger.")
    return notes
