"""Does linearity go with exposure? Correlations and thresholds, with intervals over relations."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from holdsup.engine.methods.analysis import figures
from holdsup.engine.methods.analysis.joining import Joined, Scored, by_model, join, table, with_null_steps
from holdsup.engine.methods.analysis.spec import CORRELATE, CorrelateConfig
from holdsup.engine.methods.analysis.statistics import Resampled
from holdsup.engine.sampling import MIN_RELATIONS, estimate, metric_table, weights_with_sample, with_t_interval
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.results import Result

SCORES = {"causality": "", "hard_causality": "_hard"}  # and the suffix of their metrics
COUNTS = ["pair_count", "subject_count", "object_count"]
FEW_RELATIONS = 12
AHEAD = 0.2  # accuracy "runs ahead" when it exceeds causality by this much
Draws = dict[str, np.ndarray]  # the sample's value, then each resample's


def run_correlate(config: CorrelateConfig, work: Path | None = None) -> Result:
    models = by_model(config.lre)
    taken = [next((c for c in config.counts if c.facets.get("run") == m.name), config.counts[0]) for m in models]
    spare = [count for count in config.counts if not any(count is other for other in taken)]
    if len(spare) > (len(models) == 1):
        remedy = "Give one count for each model (declare its run with count --run), or two for one model."
        raise HoldsupError("a count that was given belongs to none of the models", remedy)
    joins = [join(model, count) for model, count in zip(models, taken, strict=True)]
    results = [_one_model(model, joined, config.seed) for model, joined in zip(models, joins, strict=True)]
    result = results[0] if len(models) == 1 else _several_models(models, results)
    if spare:
        result.metrics["count_slope"] = _count_slope(taken[0], spare[0], config.seed)
    return result


def _one_model(model: Scored, joined: Joined, seed: int) -> Result:
    means = joined.counts.groupby(["step", "relation"], as_index=False)[COUNTS].mean()
    points = model.relations[["relation", "step", "type", *SCORES, "faithfulness", "accuracy", "swap_causality"]].merge(
        means
    )
    points["used"] = (points[COUNTS] > 0).all(axis=1) & points.causality.notna()
    points["accuracy_ahead"] = points.accuracy - points.causality > AHEAD
    used = points[points.used]
    commonsense = (used.type == "commonsense") & (used.type != "commonsense").any()
    main, apart = used[~commonsense], used[commonsense]

    totals = {"points": len(main), "points_left_out": len(points) - len(used), "relations": main.relation.nunique()}
    draws = _draws(main, seed, everything=True)
    metrics = {name: Metric.of(n) for name, n in totals.items()} | _metrics(main, draws)
    if len(apart):
        others = _metrics(apart, _draws(apart, seed))
        metrics |= {f"r_pair_commonsense{suffix}": others[f"r_pair{suffix}"] for suffix in SCORES.values()}
    steps = [
        {"step": step, "relations": len(group)} | metric_table(_metrics(group, _draws(group, seed)))
        for step, group in main.groupby("step")
    ]
    tables = {"points": with_null_steps(points)} | (
        {"checkpoints": with_null_steps(pd.DataFrame(steps))} if steps else {}
    )
    facets = model.facets | joined.facets
    notes = joined.notes + list(_remarks(points, main, apart, draws))
    drawn = {"correlation": figures.correlation(main, metrics, facets["exposure"])} if len(main) else {}
    return Result(metrics, facets, tables, drawn, notes)


def _draws(points: pd.DataFrame, seed: int, everything: bool = False) -> Draws:
    """Every statistic from the same resamples; without `everything`, only r_pair and the thresholds."""
    relation, names = pd.factorize(points.relation, sort=True)
    if len(names) < MIN_RELATIONS:
        return {}
    each = Resampled(weights_with_sample(len(names), seed), relation, pd.factorize(points.step)[0])
    against = {name.removesuffix("_count"): np.log(points[name].to_numpy(float)) for name in COUNTS}
    against["accuracy"], pair = points.accuracy.to_numpy(float), against["pair"]
    ranks = {name: each.ranks(x) for name, x in against.items() if everything}
    draws: Draws = {}
    for score, suffix in SCORES.items():
        y = points[score].to_numpy(float)
        own = {"r_pair": each.pearson(y, pair), "threshold": each.threshold(y, pair)}
        own["threshold_crossing"] = each.crossing(y, pair)
        if everything:
            y_ranks = each.ranks(y)
            own |= {f"r_{name}": each.pearson(y, x) for name, x in against.items()}
            own |= {f"spearman_{name}": each.spearman(y_ranks, ranks[name]) for name in against}
            own |= {f"r_pair_minus_{name}": own["r_pair"] - own[f"r_{name}"] for name in ("subject", "object")}
            controls = against["accuracy"], against["subject"], against["object"]
            own |= {"r_within": each.pearson(y, pair, within=True), "r_partial": each.pearson(y, pair, controls, True)}
            own["accuracy_gap"] = each.mean(abs(against["accuracy"] - y), (points.step == points.step.max()).to_numpy())
        draws |= {name + suffix: values for name, values in own.items()}
    return draws


def _metrics(points: pd.DataFrame, draws: Draws) -> dict[str, Metric]:
    n = points.relation.nunique()
    names = [name for name in CORRELATE.metrics if name.startswith(("r_", "spearman", "threshold", "accuracy"))]
    if not draws:
        reason = f"{n} relations have a count above 0, and {MIN_RELATIONS} are needed"
        return {name: Metric(None, n=n, reason=reason) for name in names if "size" not in name and "common" not in name}

    def measured(name: str) -> Metric:
        if name.startswith("threshold"):  # often undefined by its own rule; the notes give the share
            return estimate(draws[name], n, "no count has three relations at 0.9 above it and one below it", 0.5)
        return estimate(draws[name], n, "a variable does not vary, or there are too few points for the controls")

    return {name: measured(name) for name in names if name in draws}


def _remarks(points: pd.DataFrame, main: pd.DataFrame, apart: pd.DataFrame, draws: Draws) -> Iterator[str]:
    if (n := main.relation.nunique()) < FEW_RELATIONS:
        yield f"Only {n} relations: with fewer than {FEW_RELATIONS}, the intervals are too narrow to trust."
    if left := sorted(set(points.relation[~points.used])):
        yield f"Points with a mean count of 0 or no causality were left out, of: {', '.join(left)}."
    if len(apart):
        yield f"{apart.relation.nunique()} commonsense relations count only toward r_pair_commonsense."
    shares = {name: np.isnan(values[1:]).mean() for name, values in draws.items() if np.isfinite(values[0])}
    if undefined := [f"{name} {share:.0%}" for name, share in shares.items() if share > 0.005]:
        yield f"Share of resamples that were undefined, which can leave no interval: {', '.join(undefined)}."
    if ahead := list(points.relation[points.accuracy_ahead & (points.step == points.step.max())]):
        yield f"Accuracy runs ahead of causality by over {AHEAD} for: {', '.join(ahead)}."


def _several_models(models: list[Scored], results: list[Result]) -> Result:
    from scipy import stats

    pairs = list(zip(models, results, strict=True))
    summary = pd.DataFrame(
        {"model": m.name, "parameters": m.checkpoints.parameters.iloc[-1], "exposure": r.facets["exposure"]}
        | metric_table(r.metrics)
        for m, r in pairs
    )
    apart = Metric(None, reason="models are never pooled; see the table `models`, or correlate one model")
    metrics = dict.fromkeys((name for result in results for name in result.metrics), apart)
    for suffix in SCORES.values():
        known = summary.dropna(subset=f"threshold_crossing{suffix}")
        slope = Metric(None, n=len(known), reason="fewer than three sizes of model have a threshold")
        if known.parameters.nunique() >= 3:
            fit = stats.linregress(np.log(known.parameters), np.log(known[f"threshold_crossing{suffix}"]))
            slope = with_t_interval(fit.slope, fit.stderr, len(known) - 2, len(known))
        metrics[f"threshold_size_slope{suffix}"] = slope
    tables = {"models": summary} | {
        name: pd.concat([r.tables[name].assign(model=m.name) for m, r in pairs if name in r.tables], ignore_index=True)
        for name in results[0].tables
    }
    # No `model` facet: this entry must not count as one more model under `distinct: model`.
    facets = {
        "models": ", ".join(summary.model),
        "exposure": "exact" if set(summary.exposure) == {"exact"} else "proxy",
    }
    notes = [f"{m.name}: {note}" for m, r in pairs for note in r.notes]
    return Result(metrics, facets, tables, {"sizes": figures.sizes(summary)}, notes)


def _count_slope(first: Result, second: Result, seed: int) -> Metric:
    a, b = (pairs[pairs.step == pairs.step.max()] for pairs in (table(c, "pairs", "count") for c in (first, second)))
    both = a.merge(b, on=["relation", "subject", "object"]).query("units_x > 0 and units_y > 0")
    relation, names = pd.factorize(both.relation, sort=True)
    reason = "too few facts have a count above 0 in both entries"
    if len(both) < 3:
        return Metric(None, n=len(both), reason=reason)
    y, x = np.log(both[["units_x", "units_y"]].to_numpy(float)).T
    each = Resampled(weights_with_sample(len(names), seed), relation, relation * 0)
    n, sx, sy, sxy, sxx = each.total(np.column_stack([np.ones_like(x), x, y, x * y, x * x])).T
    spread = n * sxx - sx**2
    slopes = (n * sxy - sx * sy) / np.where(spread > 1e-9 * n * n, spread, np.nan)
    return estimate(slopes if len(names) >= MIN_RELATIONS else slopes[:1], len(both), reason)
