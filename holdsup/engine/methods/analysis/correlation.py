"""The method `correlate`: does linearity go with exposure? It gives correlations and thresholds.

A point is a relation at a checkpoint.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from holdsup.engine.intervals import MIN_UNITS_FOR_JACKKNIFE, metric_cells
from holdsup.engine.methods.analysis import by_fact, estimates, fact_figures, figures, two_counts
from holdsup.engine.methods.analysis.joining import (
    COUNT_COLUMNS,
    JoinedCounts,
    ModelScores,
    group_by_model,
    join_counts,
    with_null_steps,
)
from holdsup.engine.methods.analysis.several_models import CorrelatedModel, compare_models
from holdsup.engine.methods.analysis.spec import CORRELATED_SUFFIXES, SCORE_SUFFIXES, TYPES_APART, CorrelateConfig
from holdsup.engine.methods.lre.floors import relations_at_floor, with_gains
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.results import Result

ACCURACY_LEAD = 0.2  # accuracy "runs ahead" when it exceeds causality by more than this


def run_correlate(config: CorrelateConfig, work: Path | None = None) -> Result:
    """Correlate each model's LRE scores with its counts. Models are never pooled."""
    models = group_by_model(config.lre)
    model_counts = [_count_for_model(model, config.counts) for model in models]
    second_count = _second_count(models, model_counts, config.counts)
    correlated = [_correlate_model(*pair, second_count) for pair in zip(models, model_counts, strict=True)]
    result = compare_models(correlated) if len(models) > 1 else _with_figures(correlated[0])
    if second_count:
        _add_to(result, two_counts.compare_counts(model_counts[0], second_count))
    return result


def _add_to(result: Result, more: Result) -> None:
    result.metrics |= more.metrics
    result.facets |= more.facets
    result.notes += more.notes


def _count_for_model(model: ModelScores, counts: Sequence[Result]) -> Result:
    """Return the count of the model's own training run, or else the first."""
    for count in counts:
        if count.facets.get("run") == model.name:
            return count
    return counts[0]


def _second_count(models: list[ModelScores], model_counts: list[Result], counts: Sequence[Result]) -> Result | None:
    """Return the count that no model takes, if there is one. It is to be compared with the one that they all take."""
    used_ids = {id(count) for count in model_counts}
    spare_counts = [count for count in counts if id(count) not in used_ids]
    if not spare_counts:
        return None
    # Where one of several models has a count of its own, a spare one was more likely meant for another.
    has_own_count = any(count.facets.get("run") == model.name for model in models for count in counts)
    if len(spare_counts) > 1 or (len(models) > 1 and has_own_count):
        remedy = "Give one count for each model (declare its run with count --run), or two that all the models share."
        raise HoldsupError("a count that was given belongs to none of the models", remedy)
    return spare_counts[0]


def _correlate_model(model: ModelScores, count: Result, second_count: Result | None) -> CorrelatedModel:
    joined = join_counts(model, count)
    points = _points(model, joined)
    is_main = _is_of_main_type(points)
    main = points[points.used & is_main]
    apart = points[points.used & ~is_main]
    facts = by_fact.with_pair_counts(by_fact.scored_facts(model, points[is_main & ~points.repeats_weights]), joined)

    metrics = {
        "points": Metric.of(len(main)),
        "points_left_out": Metric.of((~points.used).sum()),
        "relations": Metric.of(main.relation.nunique()),
        **estimates.point_metrics(main),
        **by_fact.fact_metrics(facts),
    }
    for type, points_of_type in apart.groupby("type"):
        metrics_of_type = estimates.point_metrics(points_of_type, only_basic=True)
        for suffix in CORRELATED_SUFFIXES.values():
            metrics[f"r_pair_{type}{suffix}"] = metrics_of_type[f"r_pair{suffix}"]

    tables = {"points": with_null_steps(points)}
    if not main.empty:
        tables["checkpoints"] = _checkpoint_table(main)
    bins = by_fact.bin_table(facts)
    if not bins.empty:
        tables["bins"] = bins
    notes = [*joined.notes, *_notes_on_points_left_out(points, main, apart), *_notes_on_scores(model, main, metrics)]
    result = Result(metrics=metrics, facets=model.facets | joined.facets, tables=tables, notes=notes)
    if second_count:
        _add_to(result, two_counts.compare_answers(model, main, facts, joined, second_count))
    return CorrelatedModel(model, result, main, facts)


def _with_figures(model: CorrelatedModel) -> Result:
    """Return the result of a model that was correlated by itself, with its figures."""
    result = model.result
    exposure = result.facets["exposure"]
    drawings = {}
    if model.points.pair_count.notna().any():
        drawings["correlation"] = figures.draw_correlation(model.points, result.metrics, exposure)
        if model.points.hard_causality_gain.notna().all():
            drawings["gains"] = figures.draw_gains(model.points, result.metrics, exposure)
    if "bins" in result.tables:
        centred_bins = by_fact.centred_bins(model.facts)
        r_fact_hard = result.metrics["r_fact_hard"]
        drawings["facts"] = fact_figures.draw_facts(result.tables["bins"], centred_bins, r_fact_hard, exposure)
    return replace(result, figures=drawings)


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
    """Mark the factual points, or if none of them is used, those of the type that has the most relations in use."""
    used = points[points.used]
    is_factual = ~points.type.isin(TYPES_APART)
    if is_factual[points.used].any() or used.empty:
        return is_factual
    return points.type == used.groupby("type").relation.nunique().idxmax()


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
