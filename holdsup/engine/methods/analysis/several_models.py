"""Setting the correlations of several models side by side. Models are never pooled."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from holdsup.engine.frames import concatenate_tables
from holdsup.engine.intervals import metric_cells
from holdsup.engine.methods.analysis import estimates, fact_figures, figures
from holdsup.engine.methods.analysis.joining import ModelScores, combined_exposure
from holdsup.engine.methods.analysis.model_size import SizedModel, size_slopes
from holdsup.engine.methods.analysis.spec import COUNT_DIFFERENCES, SCORE_SUFFIXES
from holdsup.metrics import Metric
from holdsup.results import Result

MIN_SIZES_FOR_THRESHOLD_SLOPE = 3
# What is printed of each model. The table `models` has all its metrics.
SUMMARY_METRICS = (
    "r_pair",
    "r_pair_hard",
    "r_within_hard_gain",
    "r_fact",
    "r_fact_hard",
    "r_fact_hard_gain",
    "r_fact_given_accuracy_hard",
    *COUNT_DIFFERENCES,
)


class CorrelatedModel(NamedTuple):
    """One model's own result, with the rows that it came from."""

    scores: ModelScores
    result: Result  # with no figures
    points: pd.DataFrame  # those that were used
    facts: pd.DataFrame  # the scores and pair count of each fact at each checkpoint

    @property
    def parameters(self) -> int:
        """The size of the model."""
        return self.scores.checkpoints.parameters.iloc[-1]


def compare_models(models: Sequence[CorrelatedModel]) -> Result:
    """Set the models' results side by side, smallest first, and relate their scores and thresholds to their sizes."""
    models = sorted(models, key=lambda model: model.parameters)
    by_model = _model_table(models)
    is_copy = pd.Series([model.result.facets["model_fingerprint"] for model in models]).duplicated()
    distinct = [model for model, copy in zip(models, is_copy, strict=True) if not copy]

    metrics, notes = size_slopes([SizedModel(model.parameters, model.facts, model.result.facets) for model in distinct])
    for suffix in SCORE_SUFFIXES.values():
        metrics[f"threshold_size_slope{suffix}"] = _threshold_slope(by_model[~is_copy], f"threshold_crossing{suffix}")
    notes += [f"{name} has another model's weights, and is left out of the slopes." for name in by_model.model[is_copy]]
    notes += _notes_of_models(models)

    parts = []
    for model in models:
        parts.append({name: table.assign(model=model.scores.name) for name, table in model.result.tables.items()})
    last_points = _last_points(models)
    tables = {
        "relations": _relation_table(last_points, by_model.model),
        "summary": _summary_table(models),
        "models": by_model,
        **concatenate_tables(parts),
    }
    facets = _facets(models)
    drawings = {}
    if not last_points.empty:
        drawings["models"] = fact_figures.draw_models(last_points, tables.get("bins"), facets["exposure"])
    if by_model[["threshold_crossing", "threshold_crossing_hard"]].notna().any(axis=None):
        drawings["sizes"] = figures.draw_model_sizes(by_model)
    return Result(metrics=metrics, facets=facets, tables=tables, figures=drawings, notes=notes)


def _facets(models: Sequence[CorrelatedModel]) -> dict[str, str]:
    """Return the facets that the models share. None is `model`, lest this count as one more for `distinct: model`."""
    first, *others = (model.result.facets for model in models)
    shared = {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}
    shared.pop("model_fingerprint", None)
    names = ", ".join(sorted(model.scores.name for model in models))
    exposure = combined_exposure(model.result.facets["exposure"] for model in models)
    return {"models": names, **shared, "exposure": exposure}


def _model_table(models: Sequence[CorrelatedModel]) -> pd.DataFrame:
    """Return a row for each model, with all its metrics and their bounds."""
    rows = []
    for model in models:
        row = {"model": model.scores.name, "parameters": model.parameters, "exposure": model.result.facets["exposure"]}
        rows.append(row | metric_cells(model.result.metrics))
    return pd.DataFrame(rows)


def _summary_table(models: Sequence[CorrelatedModel]) -> pd.DataFrame:
    """Return a row for each of the chief metrics of each model."""
    rows = []
    for name in SUMMARY_METRICS:
        rows += [(name, m.scores.name, *m.result.metrics[name]) for m in models if name in m.result.metrics]
    table = pd.DataFrame(rows, columns=["metric", "model", *Metric._fields])
    return table.astype({"value": float, "low": float, "high": float, "n": "Int64", "reason": "string"})


def _last_points(models: Sequence[CorrelatedModel]) -> pd.DataFrame:
    """Return a row for each relation of each model, at its last checkpoint."""
    parts = []
    for model in models:
        points = model.result.tables["points"]
        is_last = points.step.fillna(0) == points.step.fillna(0).max()
        parts.append(points[is_last].assign(model=model.scores.name))
    return pd.concat(parts, ignore_index=True)


def _relation_table(last_points: pd.DataFrame, model_names: pd.Series) -> pd.DataFrame:
    """Return a row for each relation, from the rarest, with its hard causality in a column for each model."""
    counts = last_points.groupby("relation").pair_count.mean()
    scores = last_points.pivot(index="relation", columns="model", values="hard_causality")[model_names]
    table = pd.concat([counts, scores], axis="columns")
    return table.sort_values("pair_count", kind="stable").reset_index()


def _notes_of_models(models: Sequence[CorrelatedModel]) -> Iterator[str]:
    """Yield each note once, and name the models that it is about unless it is about all."""
    names_by_note: dict[str, list[str]] = {}
    for model in models:
        for note in model.result.notes:
            names_by_note.setdefault(note, []).append(model.scores.name)
    for note, names in names_by_note.items():
        yield note if len(names) == len(models) else f"{', '.join(names)}: {note}"


def _threshold_slope(by_model: pd.DataFrame, threshold_column: str) -> Metric:
    """Return the slope of ln threshold on ln parameters, over the models that have a threshold."""
    models = by_model.dropna(subset=threshold_column)
    if models.parameters.nunique() < MIN_SIZES_FOR_THRESHOLD_SLOPE:
        return Metric(None, n=len(models), reason="fewer than three sizes of model have a threshold")
    return estimates.threshold_size_slope(models.parameters, models[threshold_column])
