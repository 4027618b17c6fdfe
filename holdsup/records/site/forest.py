"""Laying out a forest plot: a row for each estimate with its interval, against the thresholds of a clause."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from holdsup.metrics import Metric, format_number

WIDTH = 680
PLOT_LEFT = 215  # the rows' labels stand to the left of this, and their numbers to the right of PLOT_RIGHT
PLOT_RIGHT = 485
TOP = 48
ROW_HEIGHT = 24
AXIS_HEIGHT = 30
MARGIN = 0.06  # of the range, on each side
MAX_TICKS = 6
MAX_LABEL_LENGTH = 30
MAX_DRAWN = 1e300


class Estimate(NamedTuple):
    """One row of a plot."""

    label: str
    metric: Metric
    tone: str  # good, bad or plain
    is_pooled: bool = False


class Threshold(NamedTuple):
    """A value that a clause compares with."""

    value: float
    label: str


class ForestRow(NamedTuple):
    """An estimate with its place. What it lacks is None."""

    label: str
    text: str
    tone: str
    is_pooled: bool
    y: int
    x: float | None
    x_low: float | None
    x_high: float | None


class Mark(NamedTuple):
    """A tick or a threshold, with its place."""

    x: float
    label: str


class Forest(NamedTuple):
    """All that the template needs to draw a plot."""

    title: str
    rows: list[ForestRow]
    thresholds: list[Mark]
    ticks: list[Mark]
    axis_y: int
    height: int
    width: int = WIDTH
    left: int = PLOT_LEFT
    right: int = PLOT_RIGHT


def lay_out_forest(title: str, estimates: Sequence[Estimate], thresholds: Sequence[Threshold]) -> Forest | None:
    """Place estimates and thresholds on one axis. Return None if there is no value to draw."""
    numbers = [number for each in estimates for number in each.metric[:3] if number is not None]
    if not numbers:
        return None
    numbers += [threshold.value for threshold in thresholds]
    if max(map(abs, numbers)) > MAX_DRAWN:
        return None
    span = max(max(numbers) - min(numbers), 1e-9 * abs(max(numbers)))
    span = span if span > 1 / MAX_DRAWN and len(set(numbers)) > 1 else max(abs(numbers[0]), 1.0)
    centre = (min(numbers) + max(numbers)) / 2
    start = centre - span * (0.5 + MARGIN)
    end = centre + span * (0.5 + MARGIN)

    def place(number: float) -> float:
        return round(PLOT_LEFT + (number - start) / (end - start) * (PLOT_RIGHT - PLOT_LEFT), 1)

    rows = []
    for index, (label, metric, tone, is_pooled) in enumerate(estimates):
        x, x_low, x_high = (None if number is None else place(number) for number in metric[:3])
        text = "no value" if metric.value is None else str(metric._replace(n=None))
        shown_label = label if len(label) <= MAX_LABEL_LENGTH else label[: MAX_LABEL_LENGTH - 1] + "…"
        rows.append(ForestRow(shown_label, text, tone, is_pooled, TOP + index * ROW_HEIGHT, x, x_low, x_high))
    axis_y = TOP + len(rows) * ROW_HEIGHT - ROW_HEIGHT // 3
    marks = [Mark(place(threshold.value), threshold.label) for threshold in thresholds]
    ticks = [Mark(place(tick), format_number(tick)) for tick in _ticks(start, end)]
    return Forest(title, rows, marks, ticks, axis_y, height=axis_y + AXIS_HEIGHT)


def _ticks(start: float, end: float) -> list[float]:
    """Choose round values within a range."""
    power = 10.0 ** math.floor(math.log10((end - start) / MAX_TICKS))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if (end - start) / (power * factor) < MAX_TICKS)
    return [index * step for index in range(math.ceil(start / step), math.floor(end / step) + 1)]
