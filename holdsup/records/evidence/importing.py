"""Anyone's JSON or CSV as metrics, facets and tables."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from holdsup.errors import HoldsupError
from holdsup.files import read_json
from holdsup.records.evidence.adding import identifier, named
from holdsup.sheets import NUMBER, Sheet, number, read_sheet

PARTS = ("value", "low", "high", "n")
NO_VALUE = ("", "na", "n/a", "#n/a", "null", "none", "-", "–", "—", "#div/0!", "#num!", "#value!")
MAX_DEPTH = 32


@dataclass
class Found:
    metrics: list[tuple[str, Any]] = field(default_factory=list)
    facets: list[tuple[str, str]] = field(default_factory=list)
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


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
        return (named(found.metrics), named(found.facets), {name: _frame(rows) for name, rows in found.tables.items()})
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
            table += f"_{len(found.tables)}" * (table in found.tables)
            found.tables[table] = [row if isinstance(row, dict) else {"value": row} for row in value]
    elif _is_number(value):
        found.metrics.append((name or "value", value))
    else:
        found.facets.append((name or "value", value))


def _frame(rows: list[dict[str, Any]]) -> Any:
    import pandas as pd

    columns = {}
    for name in dict.fromkeys(key for row in rows for key in row):
        cells = [row.get(name) for row in rows]
        if all(_is_number(cell) and not (type(cell) is int and abs(cell) > 2**53) for cell in cells):
            columns[name] = pd.Series(cells, dtype=float)
        else:
            texts = [cell if isinstance(cell, str | None) else json.dumps(cell) for cell in cells]
            columns[name] = pd.Series([t and t.encode(errors="replace").decode() for t in texts], dtype="string")
    return pd.DataFrame(columns)


def _is_header(names: Sequence[str]) -> bool:
    return not any(NUMBER.fullmatch(name.replace("_", "-")) for name in names)


def _from_sheet(sheet: Sheet, found: Found) -> None:
    """One row of named numbers; a row for each metric, with a `value` column; or rows with a label first."""
    if not sheet.rows:
        raise HoldsupError("there is no row under the header", "Add one.")
    label = next((c for c in sheet.columns if c in ("metric", "name", "key", "measure")), None)
    if "value" in sheet.columns and (label or len(sheet.columns) == 2):
        return _from_long_sheet(sheet, label or next(c for c in sheet.columns if c != "value"), found)

    columns = {name: _column(sheet, name) for name in sheet.columns}
    numeric = [name for name, cells in columns.items() if all(map(_is_number, cells))]
    found.facets += [
        (name, cells[0]) for name, cells in columns.items() if name not in numeric and len(set(cells)) == 1
    ]
    if len(sheet.rows) == 1:
        found.metrics += [(name, columns[name][0]) for name in numeric]
        return
    found.tables["data"] = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    for line, row in sheet.rows:
        if not row[sheet.columns[0]] and all(row[name].lower() in NO_VALUE for name in numeric):
            raise HoldsupError("this row has no label and no number", "Delete it.", None, line)
    varying = [name for name, cells in columns.items() if name not in numeric and len(set(cells)) > 1]
    labels = ["_".join(row[name] for name in varying) for _, row in sheet.rows[:101]]
    if len(set(labels)) == len(labels) <= 100:  # a longer or unlabelled sheet is a table and nothing more
        found.metrics += [(f"{label}_{name}", columns[name][i]) for i, label in enumerate(labels) for name in numeric]


def _column(sheet: Sheet, name: str) -> list[Any]:
    """All numbers (None where one is missing), or all text."""
    cells = [_value(row[name], sheet, line) for line, row in sheet.rows]
    kinds = set(map(type, cells))
    if {str, float} <= kinds:
        line, row = sheet.rows[list(map(type, cells)).index(str)]
        cause = f"'{row[name]}' is text in the column '{name}', which holds numbers"
        raise HoldsupError(cause, "Give a number or leave it empty; the header must be the first full row.", None, line)
    return [row[name] for _, row in sheet.rows] if str in kinds else cells


def _value(cell: str, sheet: Sheet, line: int) -> Any:
    if cell.lower() in NO_VALUE:
        return None
    value = number(cell, sheet.path, line)
    return cell if value is None else value


def _from_long_sheet(sheet: Sheet, label: str, found: Found) -> None:
    others = [name for name in sheet.columns if name not in (label, *PARTS)]
    columns = {name: _column(sheet, name) for name in others}
    numeric = [name for name in others if all(map(_is_number, columns[name]))]
    varying = [name for name in others if name not in numeric and len(set(columns[name])) > 1]
    found.facets += [(name, columns[name][0]) for name in others if name not in numeric + varying]
    repeated = len({row[label] for _, row in sheet.rows}) < len(sheet.rows)
    if varying:
        found.tables["data"] = [row for _, row in sheet.rows]
    for i, (line, row) in enumerate(sheet.rows):
        name = "_".join(row[column] for column in [*(varying if repeated else ()), label])
        parts = {part: _value(row[part], sheet, line) for part in PARTS if part in row}
        if not row[label]:
            raise HoldsupError(f"this row has no {label}", "Name it.", None, line)
        if isinstance(parts["value"], str):
            found.facets.append((name, parts["value"]))
        elif not all(map(_is_number, parts.values())):
            raise HoldsupError(
                f"low, high or n of '{name}' is not a number", "Give a number or leave it empty.", None, line
            )
        else:
            found.metrics += [
                (name, parts),
                *((f"{name}_{c}", columns[c][i]) for c in numeric if columns[c][i] is not None),
            ]
