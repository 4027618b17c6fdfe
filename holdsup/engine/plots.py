"""One look for every figure, as SVG that repeats byte for byte."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure as Canvas

from holdsup.results import Figure

VERMILION = "#D55E00"
DARK_GREY = "#555555"
LIGHT_GREY = "#999999"
COLOURS = ["#0072B2", "#E69F00", "#009E73", VERMILION, "#CC79A7", "#56B4E9", DARK_GREY]  # Okabe and Ito's
SHARE_LIMITS = (-0.03, 1.03)  # of an axis from 0 to 1, with room for the marks at its ends
PNG_DOTS_PER_INCH = 130
STYLE: Any = {
    "svg.hashsalt": "holdsup",
    "text.parse_math": False,  # a relation's name is text, dollars and all
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "axes.prop_cycle": f"cycler(color={[colour.removeprefix('#') for colour in COLOURS]})",
}


@contextmanager
def canvas(width: float, height: float, panels: int = 1, **shared: Any) -> Iterator[tuple[Canvas, list[Any]]]:
    """Yield an empty figure of this size in inches, and the axes of its panels from left to right.

    Inside the block our style holds, whatever the user's own settings are. `shared` takes `sharex` and `sharey`.
    """
    with matplotlib.style.context(["default", STYLE]):
        figure = Canvas((width, height), layout="constrained")
        grid = figure.subplots(nrows=1, ncols=panels, squeeze=False, **shared)
        yield figure, list(grid[0])


def log_axis(axes: Any, which: str = "x") -> None:
    """Give the x or y axis a log scale, labelled 10, 100, 1,000 and so on."""
    if which == "x":
        axes.set_xscale("log")
        axis = axes.xaxis
    else:
        axes.set_yscale("log")
        axis = axes.yaxis
    axis.set_major_formatter(_format_tick)
    axis.set_minor_formatter("")


def _format_tick(value: float, _position: int) -> str:
    return f"{value:,.0f}" if value >= 1 else f"{value:g}"


def label_rows(axes: Any, labels: Sequence[str]) -> None:
    """Give each label a horizontal band, and shade every other one, so that the marks in a band read as a group."""
    for row in range(0, len(labels), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(-0.5, len(labels) - 0.5)
    axes.grid(axis="y", visible=False)


def render_png(figure: Canvas) -> bytes:
    """Render the figure as PNG. Call this inside `canvas`."""
    return _render(figure, format="png", dpi=PNG_DOTS_PER_INCH, metadata={"Software": None})


def render_svg(figure: Canvas, caption: str) -> Figure:
    """Render the figure as SVG, leaving out the date and matplotlib's version. Call this inside `canvas`."""
    return Figure(_render(figure, format="svg", metadata={"Date": None, "Creator": None}), caption)


def _render(figure: Canvas, **settings: Any) -> bytes:
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, **settings)
    return picture.getvalue()
