"""The method `correlate`: does linearity go with exposure? It gives correlations and thresholds.

A point is a relation at a checkpoint.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from holdsup.engine.frames import concatenate_tables
from holdsup.engine.intervals import MIN_UNITS_FOR_JACKKNIFE, metric_cells
from holdsup.engine.methods.analysis import estimates, figures
from holdsup.engine.methods.analysis.joining import (
    COUNT_COLUMNS,
    FACT_COLUMNS,
    JoinedCounts,
    ModelScores,
    combined_exposure,
    group_by_model,
    join_counts,
    read_counts,
    with_null_steps,
)
from holdsup.engine.methods.analysis.spec import CORRELATED_SUFFIXES, SCORE_SUFFIXES, TYPES_APART, CorrelateConfig
from holdsup.engine.methods.lre.floors import relations_at_floor, with_gains
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.results import Result

ACCURACY_LEAD = 0.2  # accuracy "runs ahead" when it exceeds causality by more than this
MIN_POINTS_FOR_SLOPE = 3


def run_correlate(config: CorrelateConfig, work: Path | None = None) -> Result:
    """Correlate each model's LRE scores with its counts. Models are never pooled."""
    models = group_by_model(config.lre)
    model_counts = [_count_for_model(model, config.counts) for model in models]
    used_ids = {id(count) for count in model_counts}
    spare_counts = [count for count in config.counts if id(count) not in used_ids]
    spares_allowed = 1 if len(models) == 1 else 0  # one model may have a second count, to compare with its own
    if len(spare_counts) > spares_allowed:
        remedy = "Give one count for each model (declare its run with count --run), or two for one model."
        raise HoldsupError("a count that was given belongs to none of the models", remedy)

    joins = [join_counts(model, count) for model, count in zip(models, model_counts, strict=True)]
    results = [_correlate_model(model, joined) for model, joined in zip(models, joins, strict=True)]
    if len(models) > 1:
        return _compare_models(models, results)
    result = results[0]
    if spare_counts:
        result.metrics["count_slope"] = _count_slope(model_counts[0], spare_counts[0])
    return result


def _count_for_model(model: ModelScores, counts: Sequence[Result]) -> Result:
    """Return the count of the model's own training run, or else the first."""
    for count in counts:
        if count.facets.get("run") == model.name:
            return count
    return counts[0]


def _correlate_model(model: ModelScores, joined: JoinedCounts) -> Result:
    points = _points(model, joined)
    used = points[points.used]
    is_main = _is_of_main_type(used)
    main = used[is_main]
    apart = used[~is_main]

    metrics = {
        "points": Metric.of(len(main)),
        "points_left_out": Metric.of(len(points) - len(used)),
        "relations": Metric.of(main.relation.nunique()),
        **estimates.point_metrics(main),
    }
    for type, points_of_type in apart.groupby("type"):
        metrics_of_type = estimates.point_metrics(points_of_type, only_basic=True)
        for suffix in CORRELATED_SUFFIXES.values():
            metrics[f"r_pair_{type}{suffix}"] = metrics_of_type[f"r_pair{suffix}"]

    facets = model.facets | joined.facets
    tables = {"points": with_null_steps(points)}
    drawings = {}
    if not main.empty:
        tables["checkpoints"] = _checkpoint_table(main)
    if main.pair_count.notna().any():
        drawings["correlation"] = figures.draw_correlation(main, metrics, facets["exposure"])
        if main.hard_causality_gain.notna().all():
            drawings["gains"] = figures.draw_gains(main, metrics, facets["exposure"])
    notes = [*joined.notes, *_notes_on_points_left_out(points, main, apart), *_notes_on_scores(model, main, metrics)]
    return Result(metrics=metrics, facets=facets, tables=tables, figures=drawings, notes=notes)


def _points(model: ModelScores, joined: JoinedCounts) -> pd.DataFrame:
    """Return a row for each relation at each checkpoint, with its scores and the means of its known counts."""
    mean_counts = joined.counts.groupby(["step", "relation"], as_index=False)[COUNT_COLUMNS].mean()
    floors = [f"{score}_floor" for score in SCORE_SUFFIXES]
    scores = [*CORRELATED_SUFFIXES, *floors, "faithfulness", "accuracy", "swap_causality"]
    points = with_gains(model.relations)[["relation", "step", "type", *scores]].merge(mean_counts)
    # Weights that were there at an earlier step owe nothing to the batches that came after it.
    fingerprints = points.step.map(model.checkpoints.set_index("step").fingerprint)
    points["repeats_weights"] = points.assign(fingerprint=fingerprints).duplicated(["relation", "fingerprint"])
    has_counts = (points[joined.known_columns] > 0).all(axis=1)
    points["used"] = has_counts & points.causality.notna() & ~points.repeats_weights
    points["accuracy_ahead"] = points.accuracy - points.causality > ACCURACY_LEAD
    return points


def _is_of_main_type(points: pd.DataFrame) -> pd.Series:
    """Mark the factual points, or if there are none, those of the type that has the most relations."""
    is_factual = ~points.type.isin(TYPES_APART)
    if is_factual.any() or points.empty:
        return is_factual
    return points.type == points.groupby("type").relation.nunique().idxmax()


def _checkpoint_table(points: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each checkpoint, with r_pair and the thresholds of its points alone."""
    rows = []
    for step, points_at_step in points.groupby("step"):
        cells = metric_cells(estimates.point_metrics(points_at_step, only_basic=True))
        rows.append({"step": step, "relations": len(points_at_step), **cells})
    return with_null_steps(pd.DataFrame(rows))


def _notes_on_points_left_out(points: pd.DataFrame, main: pd.DataFrame, apart: pd.DataFrame) -> Iterator[str]:
    repeated_steps = sorted(set(points.step[points.repeats_weights]))
    if repeated_steps:
        steps = ", ".join(map(str, repeated_steps))
        yield f"Checkpoints with the same weights as an earlier one were left out, at step: {steps}."

    left_out = sorted(set(points.relation[~points.used & ~points.repeats_weights]))
    if left_out:
        yield f"Points with a mean count of 0, no known count or no causality were left out, of: {', '.join(left_out)}."

    for type, count in apart.groupby("type").relation.nunique().items():
        yield f"{count} {type} relations count only toward r_pair_{type}."
    if main.type.isin(TYPES_APART).any():
        yield f"There are no factual relations, so the metrics are those of the {main.type.iloc[0]} ones."


def _notes_on_scores(model: ModelScores, points: pd.DataFrame, metrics: dict[str, Metric]) -> Iterator[str]:
    relation_count = points.relation.nunique()
    if relation_count < MIN_UNITS_FOR_JACKKNIFE:
        yield f"Only {relation_count} relations: the interval of a correlation needs {MIN_UNITS_FOR_JACKKNIFE}."
    else:
        correlations = {name: metric for name, metric in metrics.items() if name.startswith(("r_", "spearman_"))}
        unbounded = [name for name, metric in correlations.items() if metric.value is not None and metric.low is None]
        if unbounded:
            yield f"These rest on too few relations, or vary too little, to have an interval: {', '.join(unbounded)}."

    last_points = points[points.step == points.step.max()]
    at_floor = relations_at_floor(model.relations.merge(last_points[["relation", "step"]]), "hard_causality")
    if at_floor:
        yield f"At the last checkpoint, hard causality does not beat its floor in: {', '.join(at_floor)}."

    ahead = list(last_points.relation[last_points.accuracy_ahead])
    if ahead:
        yield f"Accuracy runs ahead of causality by over {ACCURACY_LEAD} for: {', '.join(ahead)}."


def _compare_models(models: list[ModelScores], results: list[Result]) -> Result:
    """Set the models' results side by side, and relate their thresholds to their sizes."""
    rows = []
    notes = []
    metrics: dict[str, Metric] = {}
    never_pooled = Metric(None, reason="models are never pooled; see the table `models`, or correlate one model")
    for model, result in zip(models, results, strict=True):
        parameters = model.checkpoints.parameters.iloc[-1]
        row = {"model": model.name, "parameters": parameters, "exposure": result.facets["exposure"]}
        rows.append(row | metric_cells(result.metrics))
        notes += [f"{model.name}: {note}" for note in result.notes]
        metrics |= dict.fromkeys(result.metrics, never_pooled)
    summary = pd.DataFrame(rows)
    is_copy = pd.Series([model.facets["model_fingerprint"] for model in models]).duplicated()
    notes += [f"{name} has another model's weights, and is left out of the slope." for name in summary.model[is_copy]]
    for suffix in SCORE_SUFFIXES.values():
        metrics[f"threshold_size_slope{suffix}"] = _size_slope(summary[~is_copy], f"threshold_crossing{suffix}")

    parts = []
    for model, result in zip(models, results, strict=True):
        parts.append({name: table.assign(model=model.name) for name, table in result.tables.items()})
    tables = {"models": summary, **concatenate_tables(parts)}

    # No `model` facet: this entry must not count as one more model under `distinct: model`.
    facets = {"models": ", ".join(summary.model), "exposure": combined_exposure(summary.exposure)}
    drawings = {"sizes": figures.draw_model_sizes(summary)}
    return Result(metrics=metrics, facets=facets, tables=tables, figures=drawings, notes=notes)


def _size_slope(summary: pd.DataFrame, threshold_column: str) -> Metric:
    """Return the slope of ln threshold on ln parameters, over the models that have a threshold."""
    models = summary.dropna(subset=threshold_column)
    if models.parameters.nunique() < MIN_POINTS_FOR_SLOPE:
        return Metric(None, n=len(models), reason="fewer than three sizes of model have a threshold")
    return estimates.size_slope(models.parameters, models[threshold_column])


def _count_slope(first: Result, second: Result) -> Metric:
    """Return the slope of the first entry's ln pair counts on the second's, over the facts that both have seen."""
    facts = _final_pair_counts(first).merge(_final_pair_counts(second), on=FACT_COLUMNS, suffixes=("_first", "_second"))
    facts = facts.query("units_first > 0 and units_second > 0")
    if len(facts) < MIN_POINTS_FOR_SLOPE:
        return Metric(None, n=facts.relation.nunique(), reason="too few facts have a count above 0 in both entries")
    return estimates.count_slope(facts)


def _final_pair_counts(count: Result) -> pd.DataFrame:
    pairs = read_counts(count, "pairs", "units")
    return pairs[pairs.step == pairs.step.max()]
