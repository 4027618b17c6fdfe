"""Estimating counts for a model whose data is unknown. The forests are grown again from stored rows."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from holdsup.engine.methods.analysis import figures
from holdsup.engine.methods.analysis.folds import (
    FACT,
    LRE_FEATURES,
    TARGETS,
    Fold,
    cross_predict,
    features,
    matrices,
    usable,
)
from holdsup.engine.methods.analysis.forest import forest_predictions
from holdsup.engine.methods.analysis.joining import one_model, table
from holdsup.engine.methods.analysis.spec import PredictConfig
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.results import Result

COVERED = 0.9


def run_predict(config: PredictConfig, work: Path | None = None) -> Result:
    model, regression = one_model(config.lre), config.regression
    known = table(regression, "features", "regress")
    if "predictions" not in regression.tables:
        raise HoldsupError("that regression has no held-out result to give the error", "Regress on more relations.")
    if model.protocol != regression.facets["protocol"]:
        raise HoldsupError("the LRE entry and the regression use different protocols", "Score the model again.")
    if config.tokens and known.tokens.isna().any():
        raise HoldsupError("the regression does not know how many tokens its model saw", "Regress with --tokens.")
    scale = config.tokens / known.tokens.iloc[0] if config.tokens else 1.0
    asked = features(model, None).dropna(subset=LRE_FEATURES).reset_index(drop=True)
    tested = table(regression, "predictions", "regress")

    estimates, metrics = asked[FACT].copy(), {}
    for target, prefix in TARGETS.items():
        errors = tested.error_factor[tested.target == target]
        factor = errors.quantile(COVERED) if len(errors) else math.nan
        counts = scale * _estimate(usable(known, target), asked, target, config.seed) if len(errors) else math.nan
        estimates = estimates.assign(
            **{target: counts, f"{target}_low": counts / factor, f"{target}_high": counts * factor}
        )
        reason = "the regression could not test this target"
        metrics[f"{prefix}median_count"] = Metric.of(
            estimates[target].median(), n=estimates[target].count(), reason=reason
        )
        metrics[f"{prefix}error_factor"] = Metric.of(factor, n=len(errors), reason=reason)
        metrics[f"{prefix}expected_within_10x"] = regression.metrics[f"{prefix}within_10x"]

    trained_on = regression.facets.get("trained_on", regression.facets["model"])
    notes = ["The forests learnt only from counts above 1, and cannot estimate beyond the range of those."]
    if not config.tokens:
        notes.append(f"The estimates are for a corpus as large as that of {trained_on}; --tokens scales them.")
    if regression.facets["transfer"] == "no":
        notes.append(f"The error is that on held-out relations of {trained_on}; on another model it may be larger.")
    facets = model.facets | {"trained_on": trained_on, "exposure": regression.facets["exposure"]}
    metrics = {"facts": Metric.of(estimates[list(TARGETS)].notna().any(axis=1).sum()), **metrics}
    return Result(metrics, facets, {"estimates": estimates}, figures.estimates(estimates), notes)


def _estimate(train: pd.DataFrame, asked: pd.DataFrame, target: str, seed: int) -> np.ndarray:
    """Each relation is held out just as in the test, or the test's error would not apply."""
    x, y, query = matrices(train, asked, target)

    def predict(fold: Fold) -> np.ndarray:
        return forest_predictions(x[fold.train], y[fold.train], query[fold.test], fold.rng)[:, None]

    return np.exp(cross_predict(train, asked, predict, 1, seed, f"predict {target}").mean(0)[:, 0])
