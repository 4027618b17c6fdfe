"""Figures of an LRE sweep."""

import pandas as pd

from holdsup.engine import plots
from holdsup.results import Figure

SHOWN = {"accuracy": "s", "faithfulness": "^", "causality": "D", "hard_causality": "o"}


def draw(tables: dict[str, pd.DataFrame]) -> dict[str, Figure]:
    relations, grid = tables["relations"], tables["grid"]
    revision = relations.revision.iloc[-1]
    last = relations[relations.revision == revision].sort_values("hard_causality", na_position="first")
    return {"scores": _scores(last), "layers": _layers(grid[grid.revision == revision], list(last.relation))}


def _scores(last: pd.DataFrame) -> Figure:
    with plots.canvas(7, 1.3 + 0.42 * len(last)) as (figure, (axes,)):
        for place, (score, marker) in enumerate(SHOWN.items()):
            rows = [row + 0.27 - 0.18 * place for row in range(len(last))]
            axes.hlines(rows, last[f"{score}_low"], last[f"{score}_high"], color=f"C{place}", linewidth=1)
            axes.plot(last[score], rows, marker, color=f"C{place}", markersize=4, label=score.replace("_", " "))
        plots.labelled_rows(axes, last.relation)
        axes.set(xlim=(-0.02, 1.02), xlabel="share of facts")
        figure.legend(loc="outside upper center", ncols=4)
        return plots.finish(figure, "Cross-fitted scores of each relation, with 95% intervals over subjects.")


def _layers(grid: pd.DataFrame, relations: list[str]) -> Figure:
    means = grid.groupby(["relation", "layer", "rank"]).hard_causality.mean()
    best = means.groupby(["relation", "layer"]).max().unstack().loc[relations, grid.layer.unique()]
    with plots.canvas(7, 1.2 + 0.28 * len(best)) as (figure, (axes,)):
        mesh = axes.pcolormesh(best.to_numpy(float), vmin=0, vmax=1, cmap="viridis")
        axes.set_xticks([i + 0.5 for i in range(best.shape[1])], best.columns)
        axes.set_yticks([i + 0.5 for i in range(len(best))], best.index)
        axes.set_xlabel("layer of the subject's state")
        axes.grid(visible=False)
        figure.colorbar(mesh, label="hard causality")
        return plots.finish(figure, "Hard causality at each layer, at the rank that is best on the scored facts.")
