"""Giving each column of a result's table its type: integers, floats, booleans or text."""

import json
import math
from collections.abc import Iterable
from types import NoneType
from typing import TYPE_CHECKING, Any

from holdsup.records.text.values import without_surrogates
from holdsup.sheets import NUMBER

if TYPE_CHECKING:
    import pandas as pd

NO_VALUE = {"", "na", "n/a", "#n/a", "null", "none", "-", "–", "—", "#div/0!", "#num!", "#value!"}
NOT_FINITE = {"nan", "inf", "-inf", "infinity", "-infinity"}  # strict JSON can hold these only in quotes
MAX_EXACT_INTEGER = 2**53  # that a float holds
INTEGER_RANGE = range(-(2**63), 2**63)
NUMBER_TYPES = (int, float)

Columns = dict[str, list[Any]]  # a cell is a number, a boolean, text, a list of texts, or None


def is_number_or_null(value: Any) -> bool:
    """Say whether a value is a number or None. A boolean is neither."""
    return value is None or type(value) in NUMBER_TYPES


def has_fraction(numbers: Iterable[float]) -> bool:
    """Say whether any of some numbers is not whole, as a label or an id would be."""
    return any(type(number) is float and math.isfinite(number) and not number.is_integer() for number in numbers)


def holds_quoted_decimals(cells: list[Any]) -> bool:
    """Say whether every cell is a decimal in quotes. It may be a score, but so could a version or an id be."""
    return all(type(cell) is str and "." in cell and NUMBER.fullmatch(cell) for cell in cells)


def split_off_text(cells: list[Any]) -> tuple[list[Any], list[Any] | None]:
    """Part a column into its numbers and the text among them. Any other column is returned as it is, with None."""
    types = set(map(type, cells)) - {NoneType}
    if types <= set(NUMBER_TYPES) or types.isdisjoint(NUMBER_TYPES):
        return cells, None
    values = list(map(_without_placeholder, cells))
    numbers = [value for value in values if type(value) in NUMBER_TYPES]
    text_count = sum(not is_number_or_null(value) for value in values)
    if not text_count:
        return values, None
    if text_count > len(numbers) and not has_fraction(numbers):  # such as words, some of which are numerals
        return cells, None
    texts = [None if is_number_or_null(value) else value for value in values]
    return [value if is_number_or_null(value) else None for value in values], texts


def _without_placeholder(cell: Any) -> Any:
    """Turn text that stands for a missing or an infinite number into that."""
    if type(cell) is not str:
        return cell
    if cell.lower() in NOT_FINITE:
        return float(cell)
    return None if cell.lower() in NO_VALUE else cell


def typed_frame(columns: Columns) -> "pd.DataFrame":
    """Make the table that is stored. An empty cell is null, whatever its column's type."""
    import pandas as pd

    return pd.DataFrame({name: _typed_series(cells) for name, cells in columns.items()})


def _typed_series(cells: list[Any]) -> "pd.Series":
    import pandas as pd

    types = set(map(type, cells)) - {NoneType}
    if types == {bool}:
        return pd.Series(cells, dtype="boolean")
    if types == {int}:
        if all(cell in INTEGER_RANGE for cell in cells if cell is not None):
            return pd.Series(cells, dtype="Int64")
    elif types <= set(NUMBER_TYPES):
        try:
            return pd.Series(cells, dtype=float)
        except OverflowError:
            pass
    return pd.Series([_as_text(cell) or None for cell in cells], dtype="string")  # this keeps a huge integer's digits


def untyped_frame(columns: Columns) -> "pd.DataFrame":
    """Make the table that an import's key hashes. It has only floats and text, so 1 and 1.0 are the same."""
    import pandas as pd

    series = {}
    for name, cells in columns.items():
        if _fit_in_floats(cells):
            series[name] = pd.Series(cells, dtype=float)
        else:
            series[name] = pd.Series(list(map(_as_text, cells)), dtype="string")
    return pd.DataFrame(series)


def _fit_in_floats(cells: list[Any]) -> bool:
    types = set(map(type, cells))
    if not types <= {int, float, NoneType}:
        return False
    return int not in types or all(abs(cell) <= MAX_EXACT_INTEGER for cell in cells if type(cell) is int)


def _as_text(cell: Any) -> str | None:
    if cell is None:
        return None
    return without_surrogates(cell) if type(cell) is str else json.dumps(cell)
