"""Figures of the correlation, the regression and the estimates."""

import matplotlib
import numpy as np
import pandas as pd

from holdsup.engine import plots
from holdsup.engine.methods.analysis.statistics import LEVEL
from holdsup.metrics import Metric
from holdsup.results import Figure

MARKERS = "osD^vP"
LEGEND_STEPS = 8


def _r(metric: Metric) -> str:
    if metric.value is None:
        return "r undefined"
    return f"r = {metric.value:.2f}" + ("" if metric.low is None else f" [{metric.low:.2f}, {metric.high:.2f}]")


def correlation(points: pd.DataFrame, metrics: dict[str, Metric], exposure: str) -> Figure:
    steps = sorted(set(points.step))
    colours = matplotlib.colormaps["viridis_r"](np.linspace(0.12, 1, len(steps))) if len(steps) > 1 else ["C0"]
    labelled = steps[:: -(-len(steps) // LEGEND_STEPS)]
    with plots.canvas(7.4, 3.5, 2, sharey=True) as (figure, panels):
        for axes, score, suffix in zip(panels, ("causality", "hard_causality"), ("", "_hard"), strict=True):
            for number, (step, group) in enumerate(points.groupby("step")):
                label = f"step {step:,}" if axes is panels[0] and step in labelled else None
                marker = MARKERS[number % len(MARKERS)]
                axes.plot(group.pair_count, group[score], marker, color=colours[number], markersize=4.5, label=label)
            axes.axhline(LEVEL, color="#555555", linewidth=0.8, linestyle=":")
            if crossing := metrics[f"threshold_crossing{suffix}"].value:
                axes.axvline(crossing, color="#D55E00", linewidth=1, linestyle="--")
            plots.log_axis(axes)
            title = f"{score.replace('_', ' ')}: {_r(metrics['r_pair' + suffix])}"
            axes.set(title=title, xlabel=f"mean pair count ({exposure} exposure)", ylim=(-0.03, 1.03))
        panels[0].set_ylabel("share of edits that work")
        if len(steps) > 1:
            figure.legend(loc="outside lower center", ncols=4)
        caption = "Each point is a relation at a checkpoint. A dashed line marks where an isotonic fit reaches 0.9."
        return plots.finish(figure, caption)


def sizes(models: pd.DataFrame) -> Figure:
    with plots.canvas(7.4, 3.2, 2, sharex=True) as (figure, panels):
        for axes, name in zip(panels, ("r_within", "threshold_crossing"), strict=True):
            for place, (suffix, label) in enumerate((("", "causality"), ("_hard", "hard causality"))):
                x, column = models.parameters * 1.04**place, name + suffix
                axes.vlines(x, models[f"{column}_low"], models[f"{column}_high"], color=f"C{place}", linewidth=1)
                axes.plot(
                    x, models[column], MARKERS[place], color=f"C{place}", label=label if axes is panels[0] else None
                )
            plots.log_axis(axes)
            axes.set(xlabel="parameters", ylabel=name)
        panels[0].set_xticks(sorted(set(models.parameters)))
        if models[["threshold_crossing", "threshold_crossing_hard"]].notna().any(axis=None):
            plots.log_axis(panels[1], "y")
        figure.legend(loc="outside upper center", ncols=2)
        return plots.finish(figure, "Each model by itself, with 95% intervals. An undefined value has no point.")


def regression(tables: dict[str, pd.DataFrame], exposure: str) -> dict[str, Figure]:
    targets = list(tables["predictions"].groupby("target"))
    with plots.canvas(3.7 * len(targets), 3.6, len(targets)) as (figure, panels):
        for axes, (target, rows) in zip(panels, targets, strict=True):
            both = rows[["count", "predicted"]].to_numpy(float)
            span = np.array([both.min() / 1.5, both.max() * 1.5])
            axes.fill_between(span, span / 10, span * 10, color="#eef3f7", zorder=0)
            axes.plot(span, span, color="#555555", linewidth=0.8)
            axes.plot(*both.T, ".", alpha=0.5, markersize=4, rasterized=len(both) > 2000)
            plots.log_axis(axes)
            plots.log_axis(axes, "y")
            axes.set(
                xlim=span, ylim=span, xlabel=f"{target.replace('_', ' ')} ({exposure} exposure)", ylabel="predicted"
            )
        predictions = plots.finish(
            figure, "Held-out predictions from LRE features. The band is a factor of 10 each way."
        )
    with plots.canvas(3.7 * len(targets), 2.3, len(targets), sharey=True) as (figure, panels):
        for axes, (target, rows) in zip(panels, tables["importances"].groupby("target"), strict=True):
            axes.axvline(0, color="#555555", linewidth=0.8)
            axes.hlines(rows.feature, rows.low, rows.high, linewidth=1)
            axes.plot(rows.within_10x_drop, rows.feature, "o")
            axes.set(title=target.replace("_", " "), xlabel="drop in share within 10x")
        importances = plots.finish(figure, "What permuting each feature costs, with 95% intervals over relations.")
    return {"predictions": predictions, "importances": importances}


def estimates(table: pd.DataFrame) -> dict[str, Figure]:
    medians = table.drop(columns=["subject", "object"]).groupby("relation").median().sort_values("object_count")
    if not medians.notna().any(axis=None):
        return {}
    with plots.canvas(7, 1.3 + 0.3 * len(medians)) as (figure, (axes,)):
        for place, target in enumerate(("object_count", "pair_count")):
            rows = np.arange(len(medians)) + 0.15 - 0.3 * place
            axes.hlines(rows, medians[f"{target}_low"], medians[f"{target}_high"], color=f"C{place}", linewidth=1)
            axes.plot(medians[target], rows, MARKERS[place], color=f"C{place}", label=target.replace("_", " "))
        plots.log_axis(axes)
        plots.labelled_rows(axes, medians.index)
        axes.set_xlabel("estimated count")
        figure.legend(loc="outside upper center", ncols=2)
        return {
            "estimates": plots.finish(figure, "Each relation's median estimate; 90% of held-out errors fit the bars.")
        }
