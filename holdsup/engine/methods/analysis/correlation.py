"""The method `correlate`: does linearity go with exposure? It gives correlations and thresholds.

A point is a relation at a checkpoint. Intervals come from resampling relations.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from holdsup.engine.methods.analysis import figures
from holdsup.engine.methods.analysis.joining import (
    FACT_COLUMNS,
    JoinedCounts,
    ModelScores,
    combined_exposure,
    group_by_model,
    join_counts,
    read_table,
    with_null_steps,
)
from holdsup.engine.methods.analysis.spec import METRICS_PER_SCORE, SCORE_SUFFIXES, CorrelateConfig
from holdsup.engine.methods.analysis.statistics import RelationBootstrap
from holdsup.engine.sampling import (
    MIN_RELATIONS,
    bootstrap_weights,
    metric_cells,
    with_bootstrap_interval,
    with_t_interval,
)
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.results import Result

COUNT_COLUMNS = ["pair_count", "subject_count", "object_count"]
RELATIONS_TO_TRUST = 12  # with fewer, the intervals are too narrow
ACCURACY_LEAD = 0.2  # accuracy "runs ahead" when it exceeds causality by more than this
THRESHOLD_DEFINED_SHARE = 0.5  # a threshold is often undefined by its own rule, so its interval asks for less
NOTABLE_UNDEFINED_SHARE = 0.005  # of the resamples; a smaller share would be printed as 0%
MIN_POINTS_FOR_SLOPE = 3

# By metric name: a statistic's value on the sample itself, and then on each resample.
Draws = dict[str, np.ndarray]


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
    results = [_correlate_model(model, joined, config.seed) for model, joined in zip(models, joins, strict=True)]
    if len(models) > 1:
        return _compare_models(models, results)
    result = results[0]
    if spare_counts:
        result.metrics["count_slope"] = _count_slope(model_counts[0], spare_counts[0], config.seed)
    return result


def _count_for_model(model: ModelScores, counts: Sequence[Result]) -> Result:
    """Return the count of the model's own training run, or else the first."""
    for count in counts:
        if count.facets.get("run") == model.name:
            return count
    return counts[0]


def _correlate_model(model: ModelScores, joined: JoinedCounts, seed: int) -> Result:
    points = _points(model, joined)
    used = points[points.used]
    # Commonsense relations are set apart, unless there are no others.
    is_set_apart = (used.type == "commonsense") & (used.type != "commonsense").any()
    main = used[~is_set_apart]
    commonsense = used[is_set_apart]

    draws = _resample_statistics(main, seed, all_statistics=True)
    metrics = {
        "points": Metric.of(len(main)),
        "points_left_out": Metric.of(len(points) - len(used)),
        "relations": Metric.of(main.relation.nunique()),
        **_metrics_from_draws(draws, main.relation.nunique()),
    }
    if not commonsense.empty:
        commonsense_metrics = _basic_metrics(commonsense, seed)
        for suffix in SCORE_SUFFIXES.values():
            metrics[f"r_pair_commonsense{suffix}"] = commonsense_metrics[f"r_pair{suffix}"]

    facets = model.facets | joined.facets
    tables = {"points": with_null_steps(points)}
    drawings = {}
    if not main.empty:
        tables["checkpoints"] = _checkpoint_table(main, seed)
        drawings["correlation"] = figures.draw_correlation(main, metrics, facets["exposure"])
    notes = [*joined.notes, *_notes(points, main, commonsense, draws)]
    return Result(metrics=metrics, facets=facets, tables=tables, figures=drawings, notes=notes)


def _points(model: ModelScores, joined: JoinedCounts) -> pd.DataFrame:
    """Return a row for each relation at each checkpoint, with its scores and the mean counts of its facts."""
    mean_counts = joined.counts.groupby(["step", "relation"], as_index=False)[COUNT_COLUMNS].mean()
    columns = ["relation", "step", "type", *SCORE_SUFFIXES, "faithfulness", "accuracy", "swap_causality"]
    points = model.relations[columns].merge(mean_counts)
    points["used"] = (points[COUNT_COLUMNS] > 0).all(axis=1) & points.causality.notna()
    points["accuracy_ahead"] = points.accuracy - points.causality > ACCURACY_LEAD
    return points


def _checkpoint_table(points: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return a row for each checkpoint, with r_pair and the thresholds of its points alone."""
    rows = []
    for step, points_at_step in points.groupby("step"):
        cells = metric_cells(_basic_metrics(points_at_step, seed))
        rows.append({"step": step, "relations": len(points_at_step), **cells})
    return with_null_steps(pd.DataFrame(rows))


def _basic_metrics(points: pd.DataFrame, seed: int) -> dict[str, Metric]:
    """Return r_pair and the thresholds of these points."""
    draws = _resample_statistics(points, seed, all_statistics=False)
    return _metrics_from_draws(draws, points.relation.nunique())


def _resample_statistics(points: pd.DataFrame, seed: int, all_statistics: bool) -> Draws:
    """Compute r_pair and the thresholds, or all the statistics, on one set of resamples. Too few relations get none."""
    relation, relation_names = pd.factorize(points.relation, sort=True)
    if len(relation_names) < MIN_RELATIONS:
        return {}
    checkpoint, _ = pd.factorize(points.step)
    bootstrap = RelationBootstrap(bootstrap_weights(len(relation_names), seed), relation, checkpoint)
    variables = {
        "pair": np.log(points.pair_count.to_numpy(float)),
        "subject": np.log(points.subject_count.to_numpy(float)),
        "object": np.log(points.object_count.to_numpy(float)),
        "accuracy": points.accuracy.to_numpy(float),
    }
    ln_pair_count = variables["pair"]
    variable_ranks = {name: bootstrap.ranks(x) for name, x in variables.items()} if all_statistics else {}

    draws: Draws = {}
    for score, suffix in SCORE_SUFFIXES.items():
        y = points[score].to_numpy(float)
        score_draws = {
            "r_pair": bootstrap.pearson(y, ln_pair_count),
            "threshold": bootstrap.threshold(y, ln_pair_count),
            "threshold_crossing": bootstrap.crossing(y, ln_pair_count),
        }
        if all_statistics:
            score_draws |= _resample_correlations(bootstrap, y, variables, variable_ranks)
            at_last_step = (points.step == points.step.max()).to_numpy()
            score_draws["accuracy_gap"] = bootstrap.mean(abs(variables["accuracy"] - y), among=at_last_step)
        draws |= {name + suffix: values for name, values in score_draws.items()}
    return draws


def _resample_correlations(
    bootstrap: RelationBootstrap, y: np.ndarray, variables: dict[str, np.ndarray], variable_ranks: dict[str, np.ndarray]
) -> Draws:
    """Compute every correlation of one score, y, with the ln counts and accuracy."""
    draws = {f"r_{name}": bootstrap.pearson(y, x) for name, x in variables.items()}
    y_ranks = bootstrap.ranks(y)
    for name, x_ranks in variable_ranks.items():
        draws[f"spearman_{name}"] = bootstrap.spearman(y_ranks, x_ranks)
    draws["r_pair_minus_subject"] = draws["r_pair"] - draws["r_subject"]
    draws["r_pair_minus_object"] = draws["r_pair"] - draws["r_object"]
    controls = [variables["accuracy"], variables["subject"], variables["object"]]
    draws["r_within"] = bootstrap.pearson(y, variables["pair"], within_checkpoints=True)
    draws["r_partial"] = bootstrap.pearson(y, variables["pair"], controls, within_checkpoints=True)
    return draws


def _statistic_names() -> list[str]:
    """List the metrics that `_resample_statistics` can compute, in the order in which they are reported."""
    computed_elsewhere = ("r_pair_commonsense", "threshold_size_slope")
    base_names = [name for name in METRICS_PER_SCORE if name not in computed_elsewhere]
    return [name + suffix for suffix in SCORE_SUFFIXES.values() for name in base_names]


def _metrics_from_draws(draws: Draws, relation_count: int) -> dict[str, Metric]:
    """Give each statistic its interval. If there are no draws, every statistic is undefined."""
    if not draws:
        reason = f"{relation_count} relations have a count above 0, and {MIN_RELATIONS} are needed"
        return dict.fromkeys(_statistic_names(), Metric(None, n=relation_count, reason=reason))
    metrics = {}
    for name in _statistic_names():
        if name not in draws:
            continue
        if name.startswith("threshold"):
            reason = "no count has three relations at 0.9 above it and one below it"
            metrics[name] = with_bootstrap_interval(draws[name], relation_count, reason, THRESHOLD_DEFINED_SHARE)
        else:
            reason = "a variable does not vary, or there are too few points for the controls"
            metrics[name] = with_bootstrap_interval(draws[name], relation_count, reason)
    return metrics


def _notes(points: pd.DataFrame, main: pd.DataFrame, commonsense: pd.DataFrame, draws: Draws) -> Iterator[str]:
    """Yield what a reader of the metrics should know."""
    relation_count = main.relation.nunique()
    if relation_count < RELATIONS_TO_TRUST:
        yield (
            f"Only {relation_count} relations: with fewer than {RELATIONS_TO_TRUST}, "
            "the intervals are too narrow to trust."
        )

    left_out = sorted(set(points.relation[~points.used]))
    if left_out:
        yield f"Points with a mean count of 0 or no causality were left out, of: {', '.join(left_out)}."

    if not commonsense.empty:
        yield f"{commonsense.relation.nunique()} commonsense relations count only toward r_pair_commonsense."

    undefined = []
    for name, values in draws.items():
        defined_on_sample = np.isfinite(values[0])
        undefined_share = np.isnan(values[1:]).mean()
        if defined_on_sample and undefined_share > NOTABLE_UNDEFINED_SHARE:
            undefined.append(f"{name} {undefined_share:.0%}")
    if undefined:
        yield f"Share of resamples that were undefined, which can leave no interval: {', '.join(undefined)}."

    at_last_step = points.step == points.step.max()
    ahead = list(points.relation[points.accuracy_ahead & at_last_step])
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
    for suffix in SCORE_SUFFIXES.values():
        metrics[f"threshold_size_slope{suffix}"] = _size_slope(summary, f"threshold_crossing{suffix}")

    tables = {"models": summary}
    for name in results[0].tables:
        parts = []
        for model, result in zip(models, results, strict=True):
            if name in result.tables:
                parts.append(result.tables[name].assign(model=model.name))
        tables[name] = pd.concat(parts, ignore_index=True)

    # No `model` facet: this entry must not count as one more model under `distinct: model`.
    facets = {"models": ", ".join(summary.model), "exposure": combined_exposure(summary.exposure)}
    drawings = {"sizes": figures.draw_model_sizes(summary)}
    return Result(metrics=metrics, facets=facets, tables=tables, figures=drawings, notes=notes)


def _size_slope(summary: pd.DataFrame, threshold_column: str) -> Metric:
    """Return the slope of ln threshold on ln parameters, over the models that have a threshold."""
    from scipy import stats

    models = summary.dropna(subset=threshold_column)
    if models.parameters.nunique() < MIN_POINTS_FOR_SLOPE:
        return Metric(None, n=len(models), reason="fewer than three sizes of model have a threshold")
    fit = stats.linregress(np.log(models.parameters), np.log(models[threshold_column]))
    return with_t_interval(fit.slope, fit.stderr, freedom=len(models) - 2, n=len(models))


def _count_slope(first: Result, second: Result, seed: int) -> Metric:
    """Return the slope of the first entry's ln pair counts on the second's, over the facts that both have seen."""
    facts = _final_pair_counts(first).merge(_final_pair_counts(second), on=FACT_COLUMNS, suffixes=("_first", "_second"))
    facts = facts.query("units_first > 0 and units_second > 0")
    reason = "too few facts have a count above 0 in both entries"
    if len(facts) < MIN_POINTS_FOR_SLOPE:
        return Metric(None, n=len(facts), reason=reason)

    relation, relation_names = pd.factorize(facts.relation, sort=True)
    weights = bootstrap_weights(len(relation_names), seed)
    bootstrap = RelationBootstrap(weights, relation, checkpoint=np.zeros_like(relation))
    ln_first, ln_second = np.log(facts[["units_first", "units_second"]].to_numpy(float)).T
    slopes = bootstrap.slope(y=ln_first, x=ln_second)
    if len(relation_names) < MIN_RELATIONS:
        slopes = slopes[:1]  # the sample's own slope, with no interval
    return with_bootstrap_interval(slopes, len(facts), reason)


def _final_pair_counts(count: Result) -> pd.DataFrame:
    pairs = read_table(count, "pairs", made_by="count")
    return pairs[pairs.step == pairs.step.max()]
