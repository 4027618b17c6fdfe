"""Printing entries side by side."""

import os

from holdsup.cli.output import bold, coloured, print_line, print_table, shorten
from holdsup.metrics import Metric, format_number
from holdsup.records.reports.comparison import EntryComparison

MAX_CELL_LENGTH = 60
MAX_DIFFERENCES_SHOWN = 40  # of each group
NO_VALUE = "–"


def print_comparison(comparison: EntryComparison) -> None:
    """Print a column for each entry. Two entries get a third, with the change from the first to the second."""
    is_pair = len(comparison.ids) == 2
    rows: list[list[object]] = [["", *map(bold, comparison.ids)], ["kind", *comparison.kinds]]
    rows.append(["state", *map(coloured, comparison.states)])
    for group, differences in comparison.differences().items():
        rows += [[], [bold(f"{group} that differ")]]
        for name, values in list(differences.items())[:MAX_DIFFERENCES_SHOWN]:
            rows.append([f"  {name}", *_cells(values)])
        if len(differences) > MAX_DIFFERENCES_SHOWN:
            rows.append([f"  and {len(differences) - MAX_DIFFERENCES_SHOWN:,} more, in --json"])
    if comparison.metrics:
        rows += [[], [bold("metrics"), "", "", bold("change")] if is_pair else [bold("metrics")]]
    for name, metrics in comparison.metrics.items():
        row: list[object] = [f"  {name}", *(shorten(str(metric or NO_VALUE), MAX_CELL_LENGTH) for metric in metrics)]
        rows.append([*row, _change(*metrics)] if is_pair else row)
    width = max(map(len, rows))
    print_table([*row, *[""] * (width - len(row))] for row in rows)
    if not comparison.differences():
        print_line("\nTheir parameters, facets and inputs are the same.")


def _cells(values: list[str | None]) -> list[str]:
    """Cut long values so that what differs between them still shows."""
    texts = [value for value in values if value is not None]
    shared_length = len(os.path.commonprefix(texts))  # noqa: RUF071 (they are texts, and not paths)
    if len(set(texts)) == 1:
        shared_length = 0
    start = max(0, shared_length - MAX_CELL_LENGTH // 3) if max(map(len, texts)) > MAX_CELL_LENGTH else 0
    cut_mark = "…" if start else ""
    return [NO_VALUE if value is None else shorten(cut_mark + value[start:], MAX_CELL_LENGTH) for value in values]


def _change(first: Metric | None, second: Metric | None) -> str:
    if first is None or second is None or first.value is None or second.value is None:
        return ""
    change = second.value - first.value
    return f"+{format_number(change)}" if change > 0 else format_number(change)
