"""The figures of `correlate` that bin facts by their counts, for one model and for several."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import EngFormatter

from holdsup.engine import plots
from holdsup.engine.methods.analysis.figures import MARKERS, format_r
from holdsup.metrics import Metric
from holdsup.results import Figure

BAND_SHARE = 0.7  # of a relation's band, over which the models' marks are spread
FLOOR_LINE: Any = {"linestyle": ":", "linewidth": 1.2}


def draw_facts(bins: pd.DataFrame, centred_bins: pd.DataFrame, r_fact_hard: Metric, exposure: str) -> Figure:
    """Draw the scores against binned count, over all facts and within relations."""
    with plots.canvas(width=7.4, height=3.7, panels=2) as (figure, (all_axes, within_axes)):
        x = 1 + bins.median_count
        for series, (score, label) in enumerate({"hard_causality": "hard causality", "causality": "causality"}.items()):
            all_axes.plot(x, bins[score], marker=MARKERS[series], markersize=4.5, color=f"C{series}", label=label)
            all_axes.plot(x, bins[f"{score}_floor"], color=f"C{series}", label=f"floor of {label}", **FLOOR_LINE)
        all_axes.plot(x, bins.accuracy, color=plots.LIGHT_GREY, linewidth=1, label="accuracy", zorder=1)
        _count_axis(all_axes, exposure)
        all_axes.set(title="all relations together", ylabel="mean over facts", ylim=plots.SHARE_LIMITS)

        ratio = np.exp(centred_bins.ln_count)
        within_axes.axhline(0, color=plots.DARK_GREY, linewidth=0.8)
        within_axes.plot(ratio, centred_bins.hard_causality, marker=MARKERS[0], markersize=4.5, color="C0")
        within_axes.plot(ratio, centred_bins.hard_causality_floor, color="C0", **FLOOR_LINE)
        plots.log_axis(within_axes)
        _show_whole_decades(within_axes)
        within_axes.set(
            title=f"within relations: {format_r(r_fact_hard)}",
            xlabel="count, as a multiple of the relation's typical one",
            ylabel="hard causality less the relation's mean",
        )
        figure.legend(loc="outside lower center", ncols=3)
        caption = (
            f"On the left are the {bins.facts.sum():,} facts of the last checkpoint, in bins of nearly equal size. "
            "On the right, facts of every checkpoint are measured from their relation's mean, as in r_fact_hard."
        )
        return plots.render_svg(figure, caption)


def draw_models(points: pd.DataFrame, bins: pd.DataFrame | None, exposure: str) -> Figure:
    """Draw each model's hard causality in each relation, and against binned count if any count is known."""
    mean_counts = points.groupby("relation").pair_count.mean().sort_values(kind="stable")
    row_of = {relation: row for row, relation in enumerate(mean_counts.index)}
    names = points.model.unique()
    height = max(4.0, 1.4 + len(row_of) * (0.12 + 0.06 * len(names)))
    with plots.canvas(width=9, height=height, panels=1 if bins is None else 2) as (figure, panels):
        for series, name in enumerate(names):
            style = {"color": f"C{series}", "marker": MARKERS[series % len(MARKERS)], "markersize": 4.5}
            rows = points[points.model == name]
            y = rows.relation.map(row_of) + BAND_SHARE * (0.5 - (series + 0.5) / len(names))
            panels[0].hlines(y, rows.hard_causality_floor, rows.hard_causality, color=style["color"], linewidth=0.8)
            panels[0].plot(rows.hard_causality, y, linestyle="", label=name, **style)
            panels[0].plot(rows.hard_causality_floor, y, "|", color=plots.DARK_GREY, markersize=5)
            if bins is not None:
                own = bins[bins.model == name]
                panels[1].plot(1 + own.median_count, own.hard_causality, **style)
                panels[1].plot(1 + own.median_count, own.hard_causality_floor, color=style["color"], **FLOOR_LINE)

        labels = [name if np.isnan(count) else f"{name} ({count:,.0f})" for name, count in mean_counts.items()]
        plots.label_rows(panels[0], labels)
        panels[0].set(title="by relation (mean pair count)", xlabel="hard causality")
        if bins is not None:
            _count_axis(panels[1], exposure)
            panels[1].set(title="by fact, all relations together", ylabel="hard causality")
            panels[1].set_ylim(bottom=0)
        figure.legend(loc="outside lower center", ncols=min(len(names), 3))
        caption = "Each model at its last checkpoint. A grey tick or a dotted line is the floor of the score beside it."
        return plots.render_svg(figure, caption)


def _count_axis(axes: Any, exposure: str) -> None:
    plots.log_axis(axes)
    _show_whole_decades(axes)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))  # 1k and 1M, since counts in full would overlap
    axes.set_xlabel(f"1 + pair count ({exposure} exposure)")


def _show_whole_decades(axes: Any) -> None:
    """Widen a log x axis that spans under two powers of ten, so that at least two ticks have labels."""
    left, right = np.log10(axes.get_xlim())
    if right - left < 2:
        axes.set_xlim(10 ** np.floor(left), 10 ** np.ceil(right))
