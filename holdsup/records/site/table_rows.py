"""The cells of an entry's table as they are shown, and the data with which tables.js expands and sorts it."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from holdsup.metrics import format_number

MAX_CELL_LENGTH = 200
MAX_CELLS = 200_000  # of a larger table, only the first rows are sent to the browser


def is_numeric(column: pd.Series) -> bool:
    """Say whether a column holds numbers."""
    return column.dtype.kind in "iuf"


def shown_cells(column: pd.Series, count: int) -> list[str]:
    """Return a column's first cells as text. Integers have no commas, since they are often years, seeds or ids."""
    as_text: Callable[[Any], str] = _shortened
    if column.dtype.kind == "f":
        is_whole = bool((column.dropna() % 1 == 0).all())  # as integers are, when some of them are missing
        as_text = _whole_number if is_whole else format_number
    first = column.head(count)
    cells = zip(first.tolist(), first.isna().tolist(), strict=True)
    return ["" if is_missing else as_text(value) for value, is_missing in cells]


def _whole_number(number: Any) -> str:
    return format_number(number).replace(",", "")


def _shortened(value: Any) -> str:
    text = str(value)
    return text if len(text) <= MAX_CELL_LENGTH else text[:MAX_CELL_LENGTH] + "…"


def rows_data(table: pd.DataFrame) -> dict[str, Any]:
    """Return each column's texts. One of numbers also has their ranks, so that it sorts by all of their digits."""
    count = min(len(table), MAX_CELLS // max(1, len(table.columns)))
    columns = []
    for _, column in table.items():
        data: dict[str, Any] = {"texts": shown_cells(column, count)}
        if is_numeric(column):
            ranks, _ = pd.factorize(column.head(count), sort=True)  # a missing cell gets -1
            data["ranks"] = [rank if rank >= 0 else None for rank in ranks.tolist()]
        columns.append(data)
    return {"columns": columns, "count": count}
