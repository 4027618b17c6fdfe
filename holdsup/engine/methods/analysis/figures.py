"""The figures of `correlate`, `regress` and `predict`."""

import math
from typing import Any

import matplotlib
import numpy as np
import pandas as pd

from holdsup.engine import plots
from holdsup.engine.methods.analysis.spec import GAIN_SUFFIXES, SCORE_SUFFIXES, TARGET_PREFIXES
from holdsup.engine.methods.analysis.statistics import LINEAR_LEVEL
from holdsup.metrics import Metric
from holdsup.results import Figure

MARKERS = "osD^vP"
MAX_LEGEND_STEPS = 8
SIDEWAYS_SHIFT = 1.04  # a factor on a log axis, which keeps two series from hiding each other
TARGET_PANEL_WIDTH = 3.7  # inches
MAX_VECTOR_POINTS = 2000  # more are drawn as a bitmap, to keep the file small


def _in_words(column: str) -> str:
    return column.replace("_", " ")


def format_r(metric: Metric) -> str:
    """Write a correlation with its interval, for a panel's title."""
    if metric.value is None:
        return "r undefined"
    if metric.low is None:
        return f"r = {metric.value:.2f}"
    return f"r = {metric.value:.2f} [{metric.low:.2f}, {metric.high:.2f}]"


def draw_correlation(points: pd.DataFrame, metrics: dict[str, Metric], exposure: str) -> Figure:
    """Draw soft and hard causality against pair count, with a colour for each checkpoint."""
    with plots.canvas(width=7.4, height=3.5, panels=2, sharey=True) as (figure, panels):
        for axes, (score, suffix) in zip(panels, SCORE_SUFFIXES.items(), strict=True):
            _plot_by_checkpoint(axes, points, score, in_legend=axes is panels[0])
            floors = points[f"{score}_floor"]
            floor_label = "floor" if axes is panels[0] else None
            axes.vlines(points.pair_count, floors, points[score], color=plots.LIGHT_GREY, linewidth=0.4, zorder=1)
            axes.plot(points.pair_count, floors, "_", color=plots.DARK_GREY, markersize=5, zorder=1, label=floor_label)
            axes.axhline(LINEAR_LEVEL, color=plots.DARK_GREY, linewidth=0.8, linestyle=":")
            crossing = metrics[f"threshold_crossing{suffix}"].value
            if crossing:
                axes.axvline(crossing, color=plots.VERMILION, linewidth=1, linestyle="--")
            plots.log_axis(axes)
            r = metrics[f"r_pair{suffix}"]
            title = f"{_in_words(score)}: {format_r(r)}"
            axes.set(title=title, xlabel=f"mean pair count ({exposure} exposure)", ylim=plots.SHARE_LIMITS)
        panels[0].set_ylabel("share of edits that work")
        figure.legend(loc="outside lower center", ncols=5)
        caption = (
            "Each point is a relation at a checkpoint, joined to its floor. "
            "A dashed line marks where an isotonic fit reaches 0.9."
        )
        return plots.render_svg(figure, caption)


def draw_gains(points: pd.DataFrame, metrics: dict[str, Metric], exposure: str) -> Figure:
    """Draw the gain of hard causality over its floor against pair count, and against accuracy."""
    with plots.canvas(width=7.4, height=3.5, panels=2, sharey=True) as (figure, panels):
        for axes, x in zip(panels, ("pair_count", "accuracy"), strict=True):
            _plot_by_checkpoint(axes, points, "hard_causality_gain", in_legend=axes is panels[0], x=x)
            axes.axhline(0, color=plots.DARK_GREY, linewidth=0.8)
        count_axes, accuracy_axes = panels
        plots.log_axis(count_axes)
        count_axes.set(title=format_r(metrics["r_pair_hard_gain"]), xlabel=f"mean pair count ({exposure} exposure)")
        count_axes.set_ylabel("hard causality less its floor")
        accuracy_axes.set(title=format_r(metrics["r_accuracy_hard_gain"]), xlabel="accuracy", xlim=plots.SHARE_LIMITS)
        if points.step.nunique() > 1:
            figure.legend(loc="outside lower center", ncols=4)
        return plots.render_svg(figure, "What the map's edits gain over no edit or a random one, whichever is better.")


def _plot_by_checkpoint(axes: Any, points: pd.DataFrame, score: str, in_legend: bool, x: str = "pair_count") -> None:
    """Plot a score against a column, with later checkpoints darker. Of many checkpoints, only some are labelled."""
    step_count = points.step.nunique()
    colours: Any = ["C0"]
    if step_count > 1:
        colours = matplotlib.colormaps["viridis_r"](np.linspace(0.12, 1, step_count))
    label_every = math.ceil(step_count / MAX_LEGEND_STEPS)
    for number, (step, rows) in enumerate(points.groupby("step")):
        is_labelled = in_legend and step_count > 1 and number % label_every == 0
        label = f"step {step:,}" if is_labelled else None
        marker = MARKERS[number % len(MARKERS)]
        axes.plot(rows[x], rows[score], marker, color=colours[number], markersize=4.5, label=label)


def draw_model_sizes(models: pd.DataFrame) -> Figure:
    """Draw each model's r_within of the gains, and its threshold_crossing against its number of parameters."""
    with plots.canvas(width=7.4, height=3.2, panels=2, sharex=True) as (figure, panels):
        r_axes, threshold_axes = panels
        _plot_against_size(r_axes, models, "r_within", GAIN_SUFFIXES, in_legend=True)
        _plot_against_size(threshold_axes, models, "threshold_crossing", SCORE_SUFFIXES, in_legend=False)
        r_axes.set_ylabel("r_within, of the gain over the floor")
        r_axes.set_xticks(sorted(set(models.parameters)))
        plots.log_axis(threshold_axes, "y")
        bottom, top = np.log10(threshold_axes.get_ylim())
        threshold_axes.set_ylim(10 ** np.floor(bottom), 10 ** np.ceil(top))  # so that two ticks have labels
        figure.legend(loc="outside upper center", ncols=2)
        return plots.render_svg(
            figure, "Each model by itself, with 95% intervals of r. An undefined value has no point."
        )


def _plot_against_size(axes: Any, models: pd.DataFrame, metric: str, suffixes: dict[str, str], in_legend: bool) -> None:
    for series, (score, suffix) in enumerate(suffixes.items()):
        x = models.parameters * SIDEWAYS_SHIFT**series
        column = metric + suffix
        colour = f"C{series}"
        label = _in_words(score.removesuffix("_gain")) if in_legend else None
        axes.vlines(x, models[f"{column}_low"], models[f"{column}_high"], color=colour, linewidth=1)
        axes.plot(x, models[column], MARKERS[series], color=colour, label=label)
    plots.log_axis(axes)
    axes.set(xlabel="parameters", ylabel=metric)


def draw_predictions(predictions: pd.DataFrame, exposure: str) -> Figure:
    """Draw the held-out predictions against the true counts, in a panel for each target."""
    targets = predictions.groupby("target")
    width = TARGET_PANEL_WIDTH * len(targets)
    with plots.canvas(width, height=3.6, panels=len(targets)) as (figure, panels):
        for axes, (target, rows) in zip(panels, targets, strict=True):
            actual = rows["count"].to_numpy(float)
            predicted = rows["predicted"].to_numpy(float)
            all_counts = np.concatenate([actual, predicted])
            limits = np.array([all_counts.min() / 1.5, all_counts.max() * 1.5])
            axes.fill_between(limits, limits / 10, limits * 10, color="#eef3f7", zorder=0)
            axes.plot(limits, limits, color=plots.DARK_GREY, linewidth=0.8)
            axes.plot(actual, predicted, ".", alpha=0.5, markersize=4, rasterized=len(rows) > MAX_VECTOR_POINTS)
            plots.log_axis(axes, "x")
            plots.log_axis(axes, "y")
            axes.set(xlim=limits, ylim=limits, xlabel=f"{_in_words(target)} ({exposure} exposure)", ylabel="predicted")
        return plots.render_svg(figure, "Held-out predictions from LRE features. The band is a factor of 10 each way.")


def draw_importances(importances: pd.DataFrame) -> Figure:
    """Draw the permutation importance of each feature, in a panel for each target."""
    targets = importances.groupby("target")
    width = TARGET_PANEL_WIDTH * len(targets)
    with plots.canvas(width, height=2.3, panels=len(targets), sharey=True) as (figure, panels):
        for axes, (target, rows) in zip(panels, targets, strict=True):
            axes.axvline(0, color=plots.DARK_GREY, linewidth=0.8)
            axes.plot(rows.within_10x_drop, rows.feature, "o")
            axes.set(title=_in_words(target), xlabel="drop in share within 10x")
        return plots.render_svg(figure, "What permuting each feature costs, as a mean over relations.")


def draw_estimates(estimates: pd.DataFrame) -> Figure:
    """Draw each relation's median estimated counts, with their error bars."""
    medians = estimates.drop(columns=["subject", "object"]).groupby("relation").median()
    medians = medians.sort_values(list(TARGET_PREFIXES))
    with plots.canvas(width=7, height=1.3 + 0.3 * len(medians)) as (figure, (axes,)):
        for series, target in enumerate(TARGET_PREFIXES):
            if medians[target].isna().all():
                continue
            y = np.arange(len(medians)) + 0.15 - 0.3 * series  # one above the other, in each relation's band
            colour = f"C{series}"
            axes.hlines(y, medians[f"{target}_low"], medians[f"{target}_high"], color=colour, linewidth=1)
            axes.plot(medians[target], y, MARKERS[series], color=colour, label=_in_words(target))
        plots.log_axis(axes)
        plots.label_rows(axes, medians.index)
        axes.set_xlabel("estimated count")
        figure.legend(loc="outside upper center", ncols=2)
        return plots.render_svg(figure, "Each relation's median estimate; the bars should hold 95% of counts.")
