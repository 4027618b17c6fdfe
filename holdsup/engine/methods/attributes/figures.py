"""Figures of the probes and of additivity."""

import numpy as np
import pandas as pd

from holdsup.engine import plots
from holdsup.results import Figure

AXES = {
    "count": "the attribute's count",
    "correlation": "greatest correlation with another attribute",
    "subjects": "subjects that have it",
}
SHARES = {"floor": "sampling floor", "unexplained": "the family", "control": "matched pairs"}


def probes(table: pd.DataFrame) -> Figure:
    table = table.assign(count=table["count"].where(table["count"] > 0))
    across = [name for name in ("count", "correlation") if table[name].notna().any()] or ["subjects"]
    with plots.canvas(1.4 + 3.1 * len(across), 3.3, len(across), sharey=True) as (figure, panels):
        for axes, name in zip(panels, across, strict=True):
            axes.axhline(0.5, color="#555555", linewidth=0.8, linestyle=":")
            marks = axes.plot(table[name], table.auc_untrained, "x", color="#999999", markersize=4)
            marks += axes.plot(table[name], table.auc, "o", markersize=4)
            axes.set(xlabel=AXES[name], ylim=(0, 1.03))
            if name == "count":
                plots.log_axis(axes)
        panels[0].set_ylabel("held-out AUC")
        figure.legend(marks, ["untrained", "trained"], loc="outside upper center", ncols=2)
        return plots.finish(figure, "Each point is an attribute: whether a subject has one particular object.")


def families(summary: pd.DataFrame) -> Figure:
    with plots.canvas(6.5, 1.3 + 0.5 * len(summary)) as (figure, (axes,)):
        for place, (name, label) in enumerate(SHARES.items()):
            rows = np.arange(len(summary)) + 0.2 - 0.2 * place
            axes.hlines(rows, summary[f"{name}_low"], summary[f"{name}_high"], color=f"C{place}", linewidth=1)
            axes.plot(summary[name], rows, "sod"[place], color=f"C{place}", label=label)
        plots.labelled_rows(axes, summary.family)
        axes.set(xlabel="share of variance that the other pairs leave unexplained", xlim=(0, None))
        figure.legend(loc="outside upper center", ncols=3)
        return plots.finish(
            figure, "A family whose PMI is additive sits at its floor. Bars are 95% intervals over pairs."
        )
