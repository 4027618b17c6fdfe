"""Printing an entry's metrics for a terminal."""

import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING

from holdsup.cli.output import print_line, print_table
from holdsup.metrics import Metric

if TYPE_CHECKING:
    import pandas as pd

MIN_UNDEFINED_TO_GROUP = 5  # so many that share a reason are listed together, and not each on a line
LINE_WIDTH = 100


def print_metrics(metrics: Mapping[str, Metric], indent: str) -> None:
    """Print a line for each metric. Where many are undefined for one reason, they follow the rest as a list."""
    names_by_reason: dict[str | None, list[str]] = {}
    for name, metric in metrics.items():
        if metric.value is None:
            names_by_reason.setdefault(metric.reason, []).append(name)
    groups = {reason: names for reason, names in names_by_reason.items() if len(names) >= MIN_UNDEFINED_TO_GROUP}
    grouped = {name for names in groups.values() for name in names}
    print_table([(name, metric) for name, metric in metrics.items() if name not in grouped], indent)
    for reason, names in groups.items():
        print_line(indent, f"undefined ({reason}):")
        for line in textwrap.wrap(", ".join(names), LINE_WIDTH):
            print_line(indent, indent, line)


def print_metrics_by_model(summary: "pd.DataFrame", indent: str) -> None:
    """Print the table `summary` of a correlation of several models, naming each metric once."""
    cells = summary.astype(object).where(summary.notna(), None)
    rows = []
    for row, is_repeat in zip(cells.itertuples(), summary.metric.duplicated(), strict=True):
        metric = Metric(row.value, row.low, row.high, row.n, row.reason)
        rows.append(("" if is_repeat else row.metric, row.model, metric))
    print_table(rows, indent)
    print_line(
        indent, "The table `models` has every metric of each model, and `relations` sets their scores side by side."
    )
