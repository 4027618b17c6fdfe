"""Naming a metric after the label of its row and the name of its column, in a short table."""

from collections.abc import Sequence

from holdsup.records.text.result_columns import Columns
from holdsup.records.text.result_contents import NamedValues
from holdsup.records.text.values import MAX_METRICS

MAX_LABELLED_ROWS = 100  # a longer table gives no metrics


def labelled_metrics(label_columns: Sequence[list[str]], numeric: Columns) -> NamedValues:
    """Return a metric LABEL_COLUMN for each cell of the numeric columns, or none unless the labels tell rows apart."""
    row_count = len(label_columns[0]) if label_columns else 0
    if row_count > MAX_LABELLED_ROWS or row_count * len(numeric) > MAX_METRICS:
        return []
    labels = list(zip(*label_columns, strict=True))
    if len(set(labels)) < row_count:
        return []
    return [((*label, name), cells[row]) for row, label in enumerate(labels) for name, cells in numeric.items()]
