"""The figures of `probe` and `additivity`."""

import numpy as np
import pandas as pd

from holdsup.engine import plots
from holdsup.results import Figure

CHANCE_AUC = 0.5
AXIS_LABELS = {
    "count": "the attribute's count",
    "correlation": "greatest correlation with another attribute",
    "subjects": "subjects that have it",
}
SHARE_LABELS = {"floor": "sampling floor", "unexplained": "the family", "control": "matched pairs"}
SHARE_MARKERS = "sod"  # a square, a circle and a diamond


def draw_probes(attributes: pd.DataFrame) -> Figure:
    """Draw each probe's AUC against its attribute's count and correlation, or failing both, its number of subjects."""
    positive_counts = attributes["count"].where(attributes["count"] > 0)  # a log axis has no 0
    attributes = attributes.assign(count=positive_counts)
    x_columns = [column for column in ("count", "correlation") if attributes[column].notna().any()]
    if not x_columns:
        x_columns = ["subjects"]
    width = 1.4 + 3.1 * len(x_columns)
    with plots.canvas(width, height=3.3, panels=len(x_columns), sharey=True) as (figure, panels):
        for axes, column in zip(panels, x_columns, strict=True):
            x = attributes[column]
            axes.axhline(CHANCE_AUC, color=plots.DARK_GREY, linewidth=0.8, linestyle=":")
            untrained_marks = axes.plot(x, attributes.auc_untrained, "x", color=plots.LIGHT_GREY, markersize=4)
            trained_marks = axes.plot(x, attributes.auc, "o", markersize=4)
            axes.set(xlabel=AXIS_LABELS[column], ylim=(0, 1.03))
            if column == "count":
                plots.log_axis(axes)
        panels[0].set_ylabel("held-out AUC")
        figure.legend(untrained_marks + trained_marks, ["untrained", "trained"], loc="outside upper center", ncols=2)
        return plots.render_svg(figure, "Each point is an attribute: whether a subject has one particular object.")


def draw_families(summary: pd.DataFrame) -> Figure:
    """Draw each family's unexplained share of variance, between its sampling floor and its control."""
    with plots.canvas(width=6.5, height=1.3 + 0.5 * len(summary)) as (figure, (axes,)):
        for series, (column, label) in enumerate(SHARE_LABELS.items()):
            y = np.arange(len(summary)) + 0.2 - 0.2 * series  # one above the other, in each family's band
            colour = f"C{series}"
            axes.hlines(y, summary[f"{column}_low"], summary[f"{column}_high"], color=colour, linewidth=1)
            axes.plot(summary[column], y, SHARE_MARKERS[series], color=colour, label=label)
        plots.label_rows(axes, summary.family)
        axes.set(xlabel="share of variance that the other pairs leave unexplained", xlim=(0, None))
        figure.legend(loc="outside upper center", ncols=3)
        caption = "A family whose PMI is additive sits at its floor. Bars are 95% intervals over pairs."
        return plots.render_svg(figure, caption)
