"""Do LRE scores predict counts better than the model's own confidence does?"""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from holdsup.engine.frames import labelled, stacked
from holdsup.engine.methods.analysis import figures
from holdsup.engine.methods.analysis.folds import (
    FACT,
    LM_FEATURES,
    LRE_FEATURES,
    TARGETS,
    Fold,
    cross_predict,
    features,
    matrices,
    usable,
)
from holdsup.engine.methods.analysis.forest import forest_predictions
from holdsup.engine.methods.analysis.joining import join, one_model, with_null_steps
from holdsup.engine.methods.analysis.spec import REGRESS, RegressConfig
from holdsup.engine.sampling import estimate, weights_with_sample
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.results import Result

MIN_RELATIONS = 5
FAITH = [LRE_FEATURES.index("faithfulness"), LRE_FEATURES.index("faith_logprob")]
MERGED_FEATURES = [*(name for i, name in enumerate(LRE_FEATURES) if i not in FAITH), "faithfulness_component"]
PREDICTORS = ["", "_lm", "_mean", "_random"]  # suffixes of metrics; then the merged forest, plain and permuted
EXTREMES = 5


def run_regress(config: RegressConfig, work: Path | None = None) -> Result:
    train, facets, notes = _rows(config.lre, config.counts[0], config.step, config.tokens)
    test, shift = train, 0.0
    if config.test:
        test, other, more = _rows(config.test, config.test_counts[0], None, config.test_tokens)
        if train.tokens.isna().any() or test.tokens.isna().any():
            raise HoldsupError(
                "counts are scaled by the tokens that each model saw", "Give --tokens and --test-tokens."
            )
        shift = math.log(test.tokens.iloc[0] / train.tokens.iloc[0])
        exposure = "exact" if facets["exposure"] == other["exposure"] == "exact" else "proxy"
        facets, notes = other | {"trained_on": facets["model"], "exposure": exposure}, notes + more
    facets["transfer"] = "yes" if config.test else "no"

    metrics: dict[str, Metric] = {}
    parts: list[dict[str, pd.DataFrame]] = []
    for target, prefix in TARGETS.items():
        known, held_out = usable(train, target), usable(test, target)
        notes.append(f"{target}: {len(held_out)} of {len(test)} facts have a count above 1 and every feature.")
        scores, tables = _evaluate(known, held_out, target, shift, config.seed)
        metrics |= {prefix + name: metric for name, metric in scores.items()}
        parts.append({name: labelled(table, target=target) for name, table in tables.items()})
    tables = stacked(parts)
    drawn = figures.regression(tables, facets["exposure"]) if tables else {}
    return Result(metrics, facets, tables | {"features": with_null_steps(train)}, drawn, notes)


def _rows(
    results: tuple[Result, ...], count: Result, step: int | None, tokens: float | None
) -> tuple[pd.DataFrame, dict[str, str], list[str]]:
    model = one_model(results)
    joined = join(model, count)
    rows = features(model, step).merge(joined.counts)
    step = rows.step.iloc[0]
    used = {"model_fingerprint": model.checkpoints.set_index("step").fingerprint[step]}
    rows["tokens"] = float(tokens or joined.tokens.get(step, math.nan))
    return rows, model.facets | used | joined.facets, joined.notes


def _predict(train: pd.DataFrame, test: pd.DataFrame, target: str, seed: int) -> np.ndarray:
    """[seeds, test rows, predictors] ln counts."""
    x, y, asked = matrices(train, test, target)
    lm = len(LM_FEATURES)

    def predict(fold: Fold) -> np.ndarray:
        seen, counts, query, rng = x[fold.train], y[fold.train], asked[fold.test], fold.rng
        merged, everyone = _merge_faith(seen, asked)
        copies = np.repeat(everyone[None, fold.test], 1 + len(MERGED_FEATURES), axis=0)
        for feature in range(len(MERGED_FEATURES)):  # over all relations: most of the signal lies between them
            copies[1 + feature, :, feature] = rng.permutation(everyone[:, feature])[fold.test]
        return np.column_stack(
            [
                forest_predictions(seen, counts, query, rng),
                forest_predictions(seen[:, :lm], counts, query[:, :lm], rng),
                np.full(len(query), counts.mean()),
                rng.choice(counts, len(query)),
                forest_predictions(merged, counts, np.concatenate(copies), rng).reshape(len(copies), -1).T,
            ]
        )

    return cross_predict(train, test, predict, len(PREDICTORS) + 1 + len(MERGED_FEATURES), seed, f"regress {target}")


def _merge_faith(train: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
    """The two faithfulness features say much the same, and each would hide the other's importance."""
    spread = train[:, FAITH].std(0)
    scale = np.where(spread > 0, spread, 1)
    axis = PCA(1).fit(train[:, FAITH] / scale).components_[0] if spread.any() else np.zeros(2)
    return [np.column_stack([np.delete(x, FAITH, 1), x[:, FAITH] / scale @ axis]) for x in (train, test)]


def _evaluate(
    train: pd.DataFrame, test: pd.DataFrame, target: str, shift: float, seed: int
) -> tuple[dict[str, Metric], dict[str, pd.DataFrame]]:
    n = min(train.relation.nunique(), test.relation.nunique())
    if n >= MIN_RELATIONS:
        predicted = _predict(train, test, target, seed) + shift
        reached = np.isfinite(predicted[0, :, 0])
        test, predicted = test[reached].reset_index(drop=True), predicted[:, reached]
        n = test.relation.nunique()
    if n < MIN_RELATIONS:
        reason = f"{n} relations have counts above 1 and rows left to train on, and {MIN_RELATIONS} are needed"
        return {name: Metric(None, n=n, reason=reason) for name in REGRESS.metrics if not name.startswith("pair_")}, {}

    errors = abs(predicted - np.log(test[target].to_numpy(float))[:, None])
    within, mae = (
        pd.DataFrame(each.mean(0)).groupby(test.relation).mean() for each in (errors <= math.log(10), errors)
    )
    scores = pd.DataFrame({f"within_10x{suffix}": within[i] for i, suffix in enumerate(PREDICTORS)})
    scores = scores.assign(**{f"mae{suffix}": mae[i] for i, suffix in enumerate(PREDICTORS)})
    scores["within_10x_gain"] = scores.within_10x - scores.within_10x_lm
    scores["mae_gain"] = scores.mae_lm - scores.mae
    weights = weights_with_sample(n, seed) / n
    metrics = {name: estimate(weights @ scores[name].to_numpy(), n) for name in REGRESS.metrics if name in scores}

    plain, rows = len(PREDICTORS), []
    for i, feature in enumerate(MERGED_FEATURES, plain + 1):
        drop = estimate(weights @ (within[plain] - within[i]).to_numpy(), n)
        rows.append((feature, drop.value, drop.low, drop.high, (mae[i] - mae[plain]).mean()))
    importances = pd.DataFrame(rows, columns=["feature", "within_10x_drop", "low", "high", "mae_rise"])
    facts = test[FACT].assign(count=test[target])
    facts[["predicted", "predicted_lm"]] = np.exp(predicted[:, :, :2].mean(0))
    facts["error_factor"] = np.exp(abs(np.log(facts.predicted / facts["count"])))
    extremes = pd.concat(
        [
            facts.nlargest(EXTREMES, "error_factor").assign(which="worst"),
            facts.nsmallest(EXTREMES, "error_factor").assign(which="best"),
        ]
    )
    return metrics, {
        "relations": scores.reset_index(),
        "importances": importances,
        "extremes": extremes,
        "predictions": facts,
    }
