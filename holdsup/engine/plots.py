"""One look for every figure, as SVG that repeats byte for byte."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure as Canvas

from holdsup.results import Figure

COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#555555"]  # Okabe and Ito's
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
    "axes.prop_cycle": f"cycler(color={[colour[1:] for colour in COLOURS]})",
}


@contextmanager
def canvas(width: float, height: float, panels: int = 1, **shared: Any) -> Iterator[tuple[Canvas, list[Any]]]:
    with matplotlib.style.context(["default", STYLE]):  # whatever the user's own settings are
        figure = Canvas((width, height), layout="constrained")
        yield figure, list(figure.subplots(1, panels, squeeze=False, **shared)[0])


def log_axis(axes: Any, which: str = "x") -> None:
    """A log scale labelled 10, 100, 1,000."""
    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value >= 1 else f"{value:g}")
    axis.set_minor_formatter("")


def labelled_rows(axes: Any, labels: Sequence[str]) -> None:
    """One band for each label, every other one shaded, so that the marks in a band are seen to belong together."""
    for row in range(0, len(labels), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(-0.5, len(labels) - 0.5)
    axes.grid(axis="y", visible=False)


def finish(figure: Canvas, caption: str) -> Figure:
    svg = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Figure(svg.getvalue(), caption)
