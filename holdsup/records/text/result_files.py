"""Reading anyone's JSON or CSV as a result: metrics, facets and tables."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Any, NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import MB, StrPath, read_bytes, read_json
from holdsup.metrics import PARTS
from holdsup.records.text.values import as_facets, as_identifier, as_metrics, without_surrogates
from holdsup.results import Figure, PngFigure, Result
from holdsup.sheets import MAX_CELLS, NUMBER, Sheet, parse_number, parse_plain_numbers, read_sheet

if TYPE_CHECKING:
    import pandas as pd

NO_VALUE = {"", "na", "n/a", "#n/a", "null", "none", "-", "–", "—", "#div/0!", "#num!", "#value!"}
LABEL_COLUMNS = ("metric", "name", "key", "measure")
MAX_DEPTH = 32
MAX_LABELLED_ROWS = 100  # a longer sheet is a table and nothing more
MAX_TABLE_NAME = 56  # this leaves room for a number that tells two apart
MAX_EXACT_INTEGER = 2**53  # that a float holds
MAX_FIGURE_BYTES = 16 * MB
SVG_PROBE_BYTES = 4096
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
NUMBER_FILES = (".json", ".csv", ".tsv")
FIGURE_FILES = (".svg", ".png")
Columns = dict[str, list[Any]]


@dataclass
class _Contents:
    """What a file holds, under the names that it has there."""

    metrics: list[tuple[str, Any]] = field(default_factory=list)
    facets: list[tuple[str, str]] = field(default_factory=list)
    tables: dict[str, Columns] = field(default_factory=dict)


class _SortedColumns(NamedTuple):
    numeric: Columns
    varying_text: list[str]  # their names


def read_result(path: Path) -> Result:
    """Read a JSON, CSV or TSV file as a result."""
    contents = _Contents()
    try:
        if path.suffix.lower() == ".json":
            _add_json(read_json(path), (), contents)
        elif path.suffix.lower() in (".csv", ".tsv"):
            _add_sheet(read_sheet(path, _is_header, "a header of names above the numbers"), contents)
        else:
            raise HoldsupError("only JSON and CSV can be imported", "Give a .json, .csv or .tsv file.")
        if not contents.metrics and not contents.tables:
            raise HoldsupError("there is no number in it", "Numbers in JSON must not be in quotes.")
        return Result(
            metrics=as_metrics(contents.metrics),
            facets=as_facets(contents.facets),
            tables={name: _as_frame(columns) for name, columns in contents.tables.items()},
        )
    except HoldsupError as error:
        raise HoldsupError(error.cause, error.remedy, path, error.line) from None


def read_figure(path: StrPath, caption: str) -> Figure | PngFigure:
    """Read an SVG or a PNG file as a figure."""
    data = read_bytes(path, MAX_FIGURE_BYTES)
    if data.startswith(PNG_SIGNATURE):
        return PngFigure(data, caption)
    if b"<svg" not in data[:SVG_PROBE_BYTES]:
        raise HoldsupError("a figure must be SVG or PNG", "Save it as one of those.", path)
    return Figure(data, caption)


def _is_number_or_null(value: Any) -> bool:
    return value is None or type(value) in (int, float)


def _add_json(value: Any, keys: tuple[str, ...], contents: _Contents) -> None:
    """Add the JSON value that `keys` lead to."""
    if len(keys) > MAX_DEPTH:
        raise HoldsupError(f"the JSON is nested over {MAX_DEPTH} deep", "Flatten it.")
    name = "_".join(keys)
    if isinstance(value, dict):
        is_metric = "value" in value and _is_number_or_null(value["value"])
        parts = {key: value[key] for key in (*PARTS, "reason") if key in value} if is_metric else {}
        if is_metric:
            contents.metrics.append((name or "value", parts))
        for key, inner in value.items():
            if key not in parts:
                _add_json(inner, (*keys, key), contents)
    elif isinstance(value, list):
        if not keys and len(value) == 1:
            _add_json(value[0], keys, contents)
        elif value:
            contents.tables[file_safe_name(name, contents.tables)] = _as_columns(value)
    elif _is_number_or_null(value):
        contents.metrics.append((name or "value", value))
    else:
        contents.facets.append((name or "value", value))


def file_safe_name(key: str, taken: Collection[str]) -> str:
    """Make a name for a table or a figure that is not yet taken, and that can also name its file."""
    in_ascii = as_identifier(key or "data").lower().encode("ascii", "ignore").decode()
    name = in_ascii.strip("_")[:MAX_TABLE_NAME] or "data"
    return f"{name}_{len(taken)}" if name in taken else name


def _as_columns(values: list[Any]) -> Columns:
    rows = [row if isinstance(row, dict) else {"value": row} for row in values]
    names = dict.fromkeys(chain.from_iterable(rows))
    if len(names) * len(rows) > MAX_CELLS:
        raise HoldsupError(f"a list is over the limit of {MAX_CELLS:,} cells", "Give its rows the same keys.")
    return {name: [row.get(name) for row in rows] for name in names}


def _as_frame(columns: Columns) -> "pd.DataFrame":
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


def _is_header(names: Sequence[str]) -> bool:
    return not any(NUMBER.fullmatch(name.replace("_", "-")) for name in names)


def _add_sheet(sheet: Sheet, contents: _Contents) -> None:
    """Add a sheet that has a row for each metric, one row of named numbers, or rows with a label first."""
    if not sheet.lines:
        raise HoldsupError("there is no row under the header", "Add one.")
    if label_column := _metric_name_column(sheet):
        _add_metric_rows(sheet, label_column, contents)
        return
    columns = _sort_columns(sheet, sheet.columns, contents)
    if len(sheet.lines) == 1:
        contents.metrics += [(name, cells[0]) for name, cells in columns.numeric.items()]
    else:
        _add_labelled_rows(sheet, columns, contents)


def _metric_name_column(sheet: Sheet) -> str | None:
    """Find the column that names a metric on each row, beside a `value` column."""
    if "value" not in sheet.columns:
        return None
    others = [name for name in sheet.columns if name != "value"]
    if len(others) == 1:
        return others[0]
    return next((name for name in others if name in LABEL_COLUMNS), None)


def _add_labelled_rows(sheet: Sheet, columns: _SortedColumns, contents: _Contents) -> None:
    contents.tables["data"] = sheet.columns | columns.numeric
    first_column = next(iter(sheet.columns.values()))
    for index, first_cell in enumerate(first_column):
        if not first_cell and all(cells[index] is None for cells in columns.numeric.values()):
            raise HoldsupError("this row has no label and no number", "Delete it.", line=sheet.lines[index])
    if len(sheet.lines) > MAX_LABELLED_ROWS:
        return
    labels = ["_".join(row[name] for name in columns.varying_text) for _, row in sheet.rows]
    if len(set(labels)) < len(labels):
        return
    for index, label in enumerate(labels):
        contents.metrics += [(f"{label}_{name}", cells[index]) for name, cells in columns.numeric.items()]


def _add_metric_rows(sheet: Sheet, label_column: str, contents: _Contents) -> None:
    other_columns = [name for name in sheet.columns if name not in (label_column, *PARTS)]
    columns = _sort_columns(sheet, other_columns, contents)
    if columns.varying_text:
        contents.tables["data"] = sheet.columns
    labels_repeat = len(set(sheet.columns[label_column])) < len(sheet.lines)
    naming_columns = [*columns.varying_text, label_column] if labels_repeat else [label_column]
    for index, (line, row) in enumerate(sheet.rows):
        name = "_".join(row[column] for column in naming_columns)
        parts = {part: _parse_cell(row[part], sheet, line) for part in PARTS if part in row}
        if not row[label_column]:
            raise HoldsupError(f"this row has no {label_column}", "Name it.", line=line)
        has_number = any(type(part) is float for part in parts.values())
        if isinstance(parts["value"], str) and not has_number:
            contents.facets.append((name, parts["value"]))
            continue
        if not all(map(_is_number_or_null, parts.values())):
            cause = f"the value, low, high or n of '{name}' is not a number"
            raise HoldsupError(cause, "Give a number or leave it empty.", line=line)
        contents.metrics.append((name, parts))
        for column, cells in columns.numeric.items():
            if cells[index] is not None:
                contents.metrics.append((f"{name}_{column}", cells[index]))


def _sort_columns(sheet: Sheet, names: Iterable[str], contents: _Contents) -> _SortedColumns:
    """Sort columns into numbers and text that varies. Text that does not vary is added as a facet."""
    columns = _SortedColumns({}, [])
    for name in names:
        if numbers := _column_numbers(sheet, name):
            columns.numeric[name] = numbers
        elif len(set(sheet.columns[name])) > 1:
            columns.varying_text.append(name)
        else:
            contents.facets.append((name, sheet.columns[name][0]))
    return columns


def _column_numbers(sheet: Sheet, name: str) -> list[Any] | None:
    """Return a column's numbers, with None where one is missing; or None if it is all text."""
    cells = sheet.columns[name]
    if numbers := parse_plain_numbers(cells):
        return numbers
    values = [_parse_cell(cell, sheet, line) for cell, line in zip(cells, sheet.lines, strict=True)]
    types = list(map(type, values))
    if str not in types:
        return values
    if float not in types:
        return None
    index = types.index(str)
    cause = f"'{cells[index]}' is text in the column '{name}', which holds numbers"
    remedy = "Give a number or leave it empty; the header must be the first full row."
    raise HoldsupError(cause, remedy, line=sheet.lines[index])


def _parse_cell(cell: str, sheet: Sheet, line: int) -> float | str | None:
    if cell.lower() in NO_VALUE:
        return None
    value = parse_number(cell, sheet.path, line)
    return cell if value is None else value
