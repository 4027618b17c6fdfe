"""Anyone's JSON or CSV as metrics, facets and tables."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import Any

from holdsup.errors import HoldsupError
from holdsup.files import read_json
from holdsup.metrics import PARTS
from holdsup.records.evidence.adding import identifier, named
from holdsup.sheets import MAX_CELLS, NUMBER, Sheet, number, plain_numbers, read_sheet

NO_VALUE = {"", "na", "n/a", "#n/a", "null", "none", "-", "–", "—", "#div/0!", "#num!", "#value!"}
MAX_DEPTH = 32
MOST_LABELLED_ROWS = 100  # a longer sheet is a table and nothing more
Columns = dict[str, list[Any]]


@dataclass
class Found:
    metrics: list[tuple[str, Any]] = field(default_factory=list)
    facets: list[tuple[str, str]] = field(default_factory=list)
    tables: dict[str, Columns] = field(default_factory=dict)


def read_result(path: Path) -> tuple[dict[str, Any], dict[str, str], dict[str, Any]]:
    found = Found()
    try:
        if path.suffix.lower() == ".json":
            _from_json(read_json(path), (), found)
        elif path.suffix.lower() in (".csv", ".tsv"):
            _from_sheet(read_sheet(path, _is_header, "a header of names above the numbers"), found)
        else:
            raise HoldsupError("only JSON and CSV can be imported", "Give a .json, .csv or .tsv file.")
        if not found.metrics and not found.tables:
            raise HoldsupError("there is no number in it", "Numbers in JSON must not be in quotes.")
        return named(found.metrics), named(found.facets), {name: _frame(table) for name, table in found.tables.items()}
    except HoldsupError as error:
        raise HoldsupError(error.cause, error.remedy, path, error.line) from None


def _is_number(value: Any) -> bool:
    return value is None or type(value) in (int, float)


def _from_json(value: Any, keys: tuple[str, ...], found: Found) -> None:
    name = "_".join(keys)
    if len(keys) > MAX_DEPTH:
        raise HoldsupError(f"the JSON is nested over {MAX_DEPTH} deep", "Flatten it.")
    if isinstance(value, dict):
        if "value" in value and _is_number(value["value"]):
            own = [key for key in (*PARTS, "reason") if key in value]
            found.metrics.append((name or "value", {key: value[key] for key in own}))
            value = {key: inner for key, inner in value.items() if key not in own}
        for key, inner in value.items():
            _from_json(inner, (*keys, key), found)
    elif isinstance(value, list):
        if not keys and len(value) == 1:
            _from_json(value[0], keys, found)
        elif value:
            table = identifier(name or "data").lower().encode("ascii", "ignore").decode().strip("_")[:56] or "data"
            found.tables[f"{table}_{len(found.tables)}" if table in found.tables else table] = _columns(value)
    elif _is_number(value):
        found.metrics.append((name or "value", value))
    else:
        found.facets.append((name or "value", value))


def _columns(values: list[Any]) -> Columns:
    rows = [row if isinstance(row, dict) else {"value": row} for row in values]
    names = dict.fromkeys(chain.from_iterable(rows))
    if len(names) * len(rows) > MAX_CELLS:
        raise HoldsupError(f"a list is over the limit of {MAX_CELLS:,} cells", "Give its rows the same keys.")
    return {name: [row.get(name) for row in rows] for name in names}


def _frame(columns: Columns) -> Any:
    import pandas as pd

    def series(cells: list[Any]) -> pd.Series:
        kinds = set(map(type, cells))
        exact = int not in kinds or all(abs(cell) <= 2**53 for cell in cells if type(cell) is int)
        if kinds <= {int, float, NoneType} and exact:
            return pd.Series(cells, dtype=float)
        texts = (cell if type(cell) is str or cell is None else json.dumps(cell) for cell in cells)
        return pd.Series([text and text.encode(errors="replace").decode() for text in texts], dtype="string")

    return pd.DataFrame({name: series(cells) for name, cells in columns.items()})


def _is_header(names: Sequence[str]) -> bool:
    return not any(NUMBER.fullmatch(name.replace("_", "-")) for name in names)


def _from_sheet(sheet: Sheet, found: Found) -> None:
    """One row of named numbers; a row for each metric, with a `value` column; or rows with a label first."""
    if not sheet.lines:
        raise HoldsupError("there is no row under the header", "Add one.")
    label = next((c for c in sheet.columns if c in ("metric", "name", "key", "measure")), None)
    if "value" in sheet.columns and (label or len(sheet.columns) == 2):
        return _from_long_sheet(sheet, label or next(c for c in sheet.columns if c != "value"), found)

    numeric, varying = _sort_columns(sheet, sheet.columns, found)
    if len(sheet.lines) == 1:
        found.metrics += [(name, cells[0]) for name, cells in numeric.items()]
        return
    found.tables["data"] = sheet.columns | numeric
    for row, first in enumerate(next(iter(sheet.columns.values()))):
        if not first and all(cells[row] is None for cells in numeric.values()):
            raise HoldsupError("this row has no label and no number", "Delete it.", None, sheet.lines[row])
    if len(sheet.lines) <= MOST_LABELLED_ROWS:
        labels = ["_".join(row[name] for name in varying) for _, row in sheet.rows]
        if len(set(labels)) == len(labels):
            found.metrics += [(f"{label}_{c}", numeric[c][row]) for row, label in enumerate(labels) for c in numeric]


def _sort_columns(sheet: Sheet, names: Iterable[str], found: Found) -> tuple[Columns, list[str]]:
    """Those of numbers, and the names of those of text that varies. Text that does not vary is a facet."""
    numeric, varying = {}, []
    for name in names:
        if numbers := _numbers(sheet, name):
            numeric[name] = numbers
        elif len(set(sheet.columns[name])) > 1:
            varying.append(name)
        else:
            found.facets.append((name, sheet.columns[name][0]))
    return numeric, varying


def _numbers(sheet: Sheet, name: str) -> list[Any] | None:
    """A column's numbers, with None where one is missing; or None, if it is all text."""
    cells = sheet.columns[name]
    values = plain_numbers(cells) or [_value(cell, sheet, line) for cell, line in zip(cells, sheet.lines, strict=True)]
    kinds = list(map(type, values))
    if str not in kinds:
        return values
    if float in kinds:
        row = kinds.index(str)
        remedy = "Give a number or leave it empty; the header must be the first full row."
        cause = f"'{cells[row]}' is text in the column '{name}', which holds numbers"
        raise HoldsupError(cause, remedy, None, sheet.lines[row])
    return None


def _value(cell: str, sheet: Sheet, line: int) -> Any:
    if cell.lower() in NO_VALUE:
        return None
    value = number(cell, sheet.path, line)
    return cell if value is None else value


def _from_long_sheet(sheet: Sheet, label: str, found: Found) -> None:
    numeric, varying = _sort_columns(sheet, [name for name in sheet.columns if name not in (label, *PARTS)], found)
    repeated = len(set(sheet.columns[label])) < len(sheet.lines)
    if varying:
        found.tables["data"] = sheet.columns
    for i, (line, row) in enumerate(sheet.rows):
        name = "_".join(row[column] for column in [*(varying if repeated else ()), label])
        parts = {part: _value(row[part], sheet, line) for part in PARTS if part in row}
        if not row[label]:
            raise HoldsupError(f"this row has no {label}", "Name it.", None, line)
        if isinstance(parts["value"], str) and not any(type(part) is float for part in parts.values()):
            found.facets.append((name, parts["value"]))
            continue
        if not all(map(_is_number, parts.values())):
            cause = f"the value, low, high or n of '{name}' is not a number"
            raise HoldsupError(cause, "Give a number or leave it empty.", None, line)
        found.metrics.append((name, parts))
        found.metrics += [(f"{name}_{c}", cells[i]) for c, cells in numeric.items() if cells[i] is not None]
