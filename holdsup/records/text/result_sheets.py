"""Reading a CSV file as a result: a row for each metric, one row of named numbers, or a table."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.credentials.masking import mask_text
from holdsup.errors import HoldsupError
from holdsup.metrics import PARTS
from holdsup.records.text.result_columns import NO_VALUE, Columns, has_fraction, is_number_or_null
from holdsup.records.text.result_contents import MAIN_TABLE, Contents
from holdsup.records.text.result_labels import labelled_metrics
from holdsup.records.text.values import MAX_METRICS, Keys
from holdsup.sheets import (
    NUMBER,
    SEPARATORS,
    WHOLE_NUMBER,
    Sheet,
    column_name,
    looks_like_number,
    parse_number,
    parse_plain_numbers,
    read_grid,
)

LABEL_COLUMNS = ("metric", "name", "key", "measure")
BOOLEANS = {"true": True, "false": False}
WANTED_HEADER = "a header of names above the numbers, such as step_100 for 100"
MAX_INTEGER_DIGITS = 300
MAX_TITLE_LENGTH = 2000


class _SortedColumns(NamedTuple):
    numeric: Columns  # a cell that is not a number is None, or its text
    varying_text: list[str]  # their names


def add_sheet(path: Path, contents: Contents) -> None:
    """Add all that a CSV file holds."""
    sheet = _read_sheet(path, contents)
    if not sheet.lines:
        raise HoldsupError("there is no row under the header", "Add one.")
    label_column = _metric_name_column(sheet)
    if label_column and _add_metric_rows(sheet, label_column, contents):
        return
    columns = _sort_columns(sheet, sheet.columns)
    _add_constant_text(sheet, sheet.columns, columns, contents)
    if len(sheet.lines) == 1:
        contents.metrics += [((name,), cells[0]) for name, cells in columns.numeric.items()]
    else:
        _add_rows(sheet, columns, contents)


def _read_sheet(path: Path, contents: Contents) -> Sheet:
    grid = read_grid(path, _is_header, WANTED_HEADER)
    if grid.title:
        title = mask_text(" / ".join(grid.title))[:MAX_TITLE_LENGTH]
        contents.notes.append(f"The header is on line {grid.header_line}, under this title: {title}")
    wanted = [column_name(mask_text(cell)) for cell in grid.header]
    names = contents.name_apart([(cell,) for cell in grid.header], wanted)
    return Sheet(path, dict(zip(names, grid.columns, strict=True)), grid.lines)


def _is_header(row: list[str], rows_below: list[list[str]]) -> bool:
    """Say whether a row can be the header. One that holds numbers must differ from data in some plain way."""
    if len(row) == 1 and any(separator in row[0] for separator in SEPARATORS):  # it may be split at the wrong one
        return bool(rows_below) and bool(NUMBER.fullmatch(rows_below[0][0]))
    numbers = [cell for cell in row if NUMBER.fullmatch(cell)]
    if not numbers:
        placeholders = NO_VALUE - {"none"}  # which may name a condition
        return not any(row[1:]) or not all(cell.lower() in placeholders for cell in row[1:])
    rows_below = [below for below in rows_below if len(below) == len(row)]
    if not rows_below:
        return False
    if not row[0] and all(below[0] for below in rows_below):  # the corner above row labels
        return True
    if not all(map(WHOLE_NUMBER.fullmatch, numbers)):
        return False
    has_name_above_numbers = False
    has_fractions_below = False
    for cell, *cells_below in zip(row, *rows_below, strict=True):
        numbers_below = [float(below) for below in cells_below if NUMBER.fullmatch(below)]
        if cell in numbers:
            has_fractions_below |= has_fraction(numbers_below)
        elif cell.lower() not in NO_VALUE:
            has_name_above_numbers |= len(numbers_below) == len(cells_below)
    are_steps = len(numbers) > 1 and all(first < second for first, second in pairwise(map(float, numbers)))
    return has_fractions_below and (are_steps or has_name_above_numbers)


def _metric_name_column(sheet: Sheet) -> str | None:
    """Find the column that names a metric on each row, beside a `value` column."""
    if "value" not in sheet.columns:
        return None
    others = [name for name in sheet.columns if name != "value"]
    if len(others) == 1:
        holds_numbers = parse_plain_numbers(sheet.columns[others[0]])  # such as seeds or steps
        return None if holds_numbers else others[0]
    return next((name for name in others if name in LABEL_COLUMNS), None)


def _add_rows(sheet: Sheet, columns: _SortedColumns, contents: Contents) -> None:
    """Add the table, and metrics that are named after its rows' labels."""
    first_name, first_column = next(iter(sheet.columns.items()))
    for index, first_cell in enumerate(first_column):
        if not first_cell and all(cells[index] is None for cells in columns.numeric.values()):
            raise HoldsupError("this row has no label and no number", "Delete it.", line=sheet.lines[index])
    _add_table(sheet, columns.numeric, contents)
    contents.add_key_table(MAIN_TABLE, sheet.columns | columns.numeric)

    numeric = {name: _without_text(cells) for name, cells in columns.numeric.items()}
    by_all_text = labelled_metrics([sheet.columns[name] for name in columns.varying_text], numeric)
    by_first_column = labelled_metrics([first_column], numeric) if first_name in columns.varying_text else []
    contents.metrics += by_first_column or by_all_text
    contents.key_metrics = by_all_text


def _without_text(cells: list[Any]) -> list[Any]:
    return [None if type(cell) is str else cell for cell in cells]


def _add_table(sheet: Sheet, numeric: Columns, contents: Contents) -> None:
    table = {name: numeric.get(name) or _as_booleans(cells) or cells for name, cells in sheet.columns.items()}
    contents.add_table(MAIN_TABLE, table)


def _as_booleans(cells: list[str]) -> list[bool | None] | None:
    """Return a column as booleans, or None if it holds anything else."""
    spellings = {cell: cell.lower() for cell in set(cells)}
    if not set(spellings.values()) <= {*BOOLEANS, *NO_VALUE}:
        return None
    return [BOOLEANS.get(spellings[cell]) for cell in cells]


def _add_metric_rows(sheet: Sheet, label_column: str, contents: Contents) -> bool:
    """Add a metric for each row. If two rows would have one name, as in a history, add nothing and return False."""
    other_columns = [name for name in sheet.columns if name not in (label_column, *PARTS)]
    columns = _sort_columns(sheet, other_columns)
    labels_repeat = len(set(sheet.columns[label_column])) < len(sheet.lines)
    naming_columns = [*columns.varying_text, label_column] if labels_repeat else [label_column]
    names: list[Keys] = list(zip(*(sheet.columns[column] for column in naming_columns), strict=True))
    if len(set(names)) < len(names) or len(names) > MAX_METRICS:
        return False

    _add_constant_text(sheet, other_columns, columns, contents)
    part_columns = {part: _parse_cells(sheet, part) for part in PARTS if part in sheet.columns}
    has_stray_text = any(str in map(type, cells) for cells in columns.numeric.values())
    if columns.varying_text or has_stray_text:
        _add_table(sheet, columns.numeric | part_columns, contents)
        contents.add_key_table(MAIN_TABLE, sheet.columns)
    for index, (keys, line) in enumerate(zip(names, sheet.lines, strict=True)):
        parts = {part: cells[index] for part, cells in part_columns.items()}
        if not keys[-1]:
            raise HoldsupError(f"this row has no {label_column}", "Name it.", line=line)
        has_number = any(isinstance(part, int | float) for part in parts.values())
        if isinstance(parts["value"], str) and not has_number:
            contents.facets.append((keys, parts["value"]))
        elif all(map(is_number_or_null, parts.values())):
            contents.metrics.append((keys, parts))
        else:
            cause = f"the value, low, high or n of '{'_'.join(keys)}' is not a number"
            raise HoldsupError(cause, "Give a number or leave it empty.", line=line)
        for column, cells in columns.numeric.items():
            if isinstance(cells[index], int | float):
                contents.metrics.append(((*keys, column), cells[index]))
    return True


def _sort_columns(sheet: Sheet, names: Iterable[str]) -> _SortedColumns:
    """Sort columns into numbers and text that varies. The others hold one text throughout."""
    columns = _SortedColumns({}, [])
    for name in names:
        if numbers := _column_numbers(sheet, name):
            columns.numeric[name] = numbers
        elif len(set(sheet.columns[name])) > 1:
            columns.varying_text.append(name)
    return columns


def _add_constant_text(sheet: Sheet, names: Iterable[str], columns: _SortedColumns, contents: Contents) -> None:
    for name in names:
        if name not in columns.numeric and name not in columns.varying_text:
            contents.facets.append(((name,), sheet.columns[name][0]))


def _column_numbers(sheet: Sheet, name: str) -> list[Any] | None:
    """Return a column's numbers, with None where one is missing; or None if it is a column of text."""
    cells = sheet.columns[name]
    if numbers := parse_plain_numbers(cells):
        are_whole = all(map(WHOLE_NUMBER.fullmatch, cells)) and max(map(len, cells)) <= MAX_INTEGER_DIGITS
        return list(map(int, cells)) if are_whole else numbers
    if _is_text_column(sheet, name):
        return None
    for index, cell in enumerate(cells):
        is_text = cell.lower() not in NO_VALUE and not looks_like_number(cell)
        if is_text and _could_be_header(sheet, index):
            cause = f"'{mask_text(cell)}' is text in the column '{name}', which holds numbers"
            remedy = "Give a number or leave it empty; a file has one table, under one row of names."
            raise HoldsupError(cause, remedy, line=sheet.lines[index])
    return _parse_cells(sheet, name)


def _is_text_column(sheet: Sheet, name: str) -> bool:
    """Say whether a column holds words or labels. Some may look like numbers, as the 0 and the 25% of a summary do."""
    counts = Counter(cell for cell in sheet.columns[name] if cell.lower() not in NO_VALUE)
    numerals = list(filter(looks_like_number, counts))
    numeral_count = sum(counts[cell] for cell in numerals)
    word_count = counts.total() - numeral_count
    if not word_count:
        return False
    if name == "index":
        return True
    plain_numerals = list(filter(NUMBER.fullmatch, numerals))
    if has_fraction(map(float, plain_numerals)):
        return False
    is_first = name == next(iter(sheet.columns))
    holds_labels = is_first and len(sheet.columns) > 1 and plain_numerals == numerals
    return holds_labels or word_count > numeral_count


def _could_be_header(sheet: Sheet, index: int) -> bool:
    """Say whether a row could be a header: it repeats the name of a column, or it has no number."""
    row = [cells[index] for cells in sheet.columns.values()]
    if any(cell and column_name(cell) in sheet.columns for cell in row):
        return True
    is_labelled_row_with_gaps = "index" in sheet.columns and row[0] and not all(row)  # a header has a name for each
    return not is_labelled_row_with_gaps and not any(map(NUMBER.fullmatch, row))


def _parse_cells(sheet: Sheet, name: str) -> list[Any]:
    return [_parse_cell(cell, sheet, line) for cell, line in zip(sheet.columns[name], sheet.lines, strict=True)]


def _parse_cell(cell: str, sheet: Sheet, line: int) -> float | str | None:
    if cell.lower() in NO_VALUE:
        return None
    if WHOLE_NUMBER.fullmatch(cell) and len(cell) <= MAX_INTEGER_DIGITS:
        return int(cell)
    value = parse_number(cell, sheet.path, line)
    return cell if value is None else value
