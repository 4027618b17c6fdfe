"""Figures of an LRE sweep."""

import math

import pandas as pd

from holdsup.engine import plots
from holdsup.results import Figure

MARKER_OF_SCORE = {"accuracy": "s", "faithfulness": "^", "causality": "D", "hard_causality": "o"}
# Each relation has a band of height 1, in which its scores are drawn one below another.
TOP_MARKER_OFFSET = 0.27
MARKER_SPACING = 0.18
MAX_LAYER_LABELS = 16


def draw_figures(relations: pd.DataFrame, grid: pd.DataFrame) -> dict[str, Figure]:
    """Draw the last checkpoint's rows of the tables `relations` and `grid`, with the greatest gain on top."""
    last_revision = relations.revision.iloc[-1]
    last_relations = relations[relations.revision == last_revision]
    last_relations = last_relations.sort_values(["hard_causality_gain", "relation"], na_position="first")
    last_grid = grid[grid.revision == last_revision]
    return {"scores": _draw_scores(last_relations), "layers": _draw_layers(last_grid, list(last_relations.relation))}


def _draw_scores(relations: pd.DataFrame) -> Figure:
    """Draw each relation's main scores, each joined to its floor, with any intervals."""
    height = 1.3 + 0.42 * len(relations)  # inches: the legend and axis, and a band for each relation
    with plots.canvas(7, height) as (figure, (axes,)):
        for index, (score, marker) in enumerate(MARKER_OF_SCORE.items()):
            colour = f"C{index}"
            y = [band + TOP_MARKER_OFFSET - MARKER_SPACING * index for band in range(len(relations))]
            scores = relations[score]
            floors = relations[f"{score}_floor"]
            beats_floor = relations[f"{score}_beats_floor"].fillna(False).to_numpy(bool)
            axes.hlines(y, floors, scores, color=colour, linewidth=4, alpha=0.25)
            axes.hlines(y, relations[f"{score}_low"], relations[f"{score}_high"], color=colour, linewidth=1)
            axes.plot(floors, y, "|", color=plots.DARK_GREY, markersize=6)
            axes.plot(scores.mask(beats_floor), y, marker, color=colour, markersize=4, markerfacecolor="white")
            axes.plot(scores.where(beats_floor), y, marker, color=colour, markersize=4, label=score.replace("_", " "))
        axes.plot([], [], "|", color=plots.DARK_GREY, markersize=6, label="floor")
        plots.label_rows(axes, relations.relation)
        axes.set(xlim=(-0.02, 1.02), xlabel="share of facts")
        figure.legend(loc="outside upper center", ncols=len(MARKER_OF_SCORE) + 1)
        caption = "Cross-fitted scores, each joined to its floor. A hollow mark does not beat its floor."
        if relations.accuracy_low.notna().any():
            caption += " Thin lines are 95% intervals over trials and subjects."
        return plots.render_svg(figure, caption)


def _draw_layers(grid: pd.DataFrame, relation_names: list[str]) -> Figure:
    """Draw a heat map of hard causality, with a row for each relation and a column for each layer."""
    most_edits = grid.groupby(["relation", "trial"]).edits.transform("max")
    finalists = grid[grid.edits == most_edits]  # the others were scored on too few edits to show
    mean_over_trials = finalists.groupby(["relation", "layer", "rank"]).hard_causality.mean()
    at_best_rank = mean_over_trials.groupby(["relation", "layer"]).max()
    cells = at_best_rank.unstack().reindex(index=relation_names, columns=grid.layer.unique())
    height = 1.2 + 0.28 * len(cells)  # inches: the axis, and a row for each relation
    with plots.canvas(7, height) as (figure, (axes,)):
        mesh = axes.pcolormesh(cells.to_numpy(float), vmin=0, vmax=1, cmap="viridis")
        label_step = math.ceil(len(cells.columns) / MAX_LAYER_LABELS)
        axes.set_xticks(_cell_centres(len(cells.columns))[::label_step], cells.columns[::label_step])
        axes.set_yticks(_cell_centres(len(cells.index)), cells.index)
        axes.set_xlabel("layer of the subject's state")
        axes.grid(visible=False)
        figure.colorbar(mesh, label="hard causality")
        caption = "Hard causality at each layer, at the rank that is best on the facts that it was tried on."
        if len(finalists) < len(grid):
            caption += " A blank layer was dropped early."
        return plots.render_svg(figure, caption)


def _cell_centres(count: int) -> list[float]:
    return [index + 0.5 for index in range(count)]
