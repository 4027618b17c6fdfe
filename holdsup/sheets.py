"""Reading CSV as people save it: any usual separator, a title above the header, empty rows, any letter case."""

import contextlib
import csv
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from operator import attrgetter
from typing import NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import StrPath, read_text

SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 20
MAX_CELLS = 32_000_000  # counting the empty ones
# Excel's hint about the separator, and the fences round a table that was copied from Markdown.
_SKIPPED_ROW = re.compile(r"sep=.?|```\w*", re.IGNORECASE)

WHOLE_NUMBER = re.compile(r"[-+]?\d+", re.ASCII)
NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
# 0,82 and 1,234 and 82% and (0.5) and $3: a number to a person, but which one depends on who typed it.
_AMBIGUOUS_NUMBER = re.compile(r"['(]?[-+]?[$€£]?\s?[-+]?[.,]?\d[\d.,'’\s]*(e[-+]?\d+)?\s?[%$€£]?[-)]?", re.IGNORECASE)
_VERSION = r"\d+(\.\d+){2,}"  # such as 1.2.0
_NUMBER_CHARACTERS = re.compile(r"[-+.0-9eE]*")
_FULL_WIDTH_FORMS = range(0xFF01, 0xFF5F)
_FULL_WIDTH_OFFSET = 0xFEE0  # from an ASCII character to its full-width form
_TO_ASCII = {wide: wide - _FULL_WIDTH_OFFSET for wide in _FULL_WIDTH_FORMS} | {ord("−"): ord("-")}

HeaderTest = Callable[[Sequence[str]], bool]  # says whether a row with these column names can be the header
RowTest = Callable[[list[str], list[list[str]]], bool]  # says the same from a row's cells, and some rows below it
Strip = Callable[[str], str]  # takes the spaces off a cell
# A row with its line in the file. These are plain pairs, since a sheet can have millions of rows.
LineAndCells = tuple[int, list[str]]
LineAndRow = tuple[int, dict[str, str]]


@dataclass(frozen=True)
class Sheet:
    """The cells of a CSV file, as text."""

    path: StrPath
    columns: dict[str, list[str]]  # by name: lower case, with _ for spaces
    lines: list[int]  # of each row, in the file

    @property
    def rows(self) -> Iterator[LineAndRow]:
        """The line of each row, and its cells by column name."""
        for line, *cells in zip(self.lines, *self.columns.values(), strict=True):
            yield line, dict(zip(self.columns, cells, strict=True))

    def group_by(self, column: str) -> dict[str, list[LineAndRow]]:
        """Group the rows by their label in a column. Labels that differ only in case or punctuation are refused."""
        groups: dict[str, list[LineAndRow]] = {}
        first_spellings: dict[str, str] = {}
        for line, row in self.rows:
            label = unicodedata.normalize("NFC", row[column])
            if not label:
                raise HoldsupError(f"this row names no {column}", "Fill it in on every row.", self.path, line)
            letters = re.sub(r"\W", "", unicodedata.normalize("NFKC", label).casefold())
            first_spelling = first_spellings.setdefault(letters, label)
            if label != first_spelling:
                cause = f"'{label}' and '{first_spelling}' look like one {column}"
                raise HoldsupError(cause, "Spell it one way.", self.path, line)
            groups.setdefault(label, []).append((line, row))
        if not groups:
            raise HoldsupError("there is no row under the header", "Add one.", self.path)
        return groups


class Grid(NamedTuple):
    """The cells of a CSV file, before its columns are named."""

    title: list[str]  # the rows above the header
    header_line: int
    header: list[str]  # as written. It is empty above the row labels, which pandas and R write under no name.
    columns: list[list[str]]
    lines: list[int]  # of each row, in the file


def read_sheet(path: StrPath, is_header: HeaderTest, wanted: str, strip: Strip = str.strip) -> Sheet:
    """Read a CSV file from its header down. `wanted` describes the headers that `is_header` accepts, for the error."""
    grid = read_grid(path, lambda row, _: is_header([column_name(cell) for cell in row if cell]), wanted, strip)
    names = list(map(column_name, grid.header))
    if len(set(names)) < len(names):
        raise HoldsupError("two columns have the same name", "Rename one.", path, grid.header_line)
    return Sheet(path, dict(zip(names, grid.columns, strict=True)), grid.lines)


def read_grid(path: StrPath, is_header: RowTest, wanted: str, strip: Strip = str.strip) -> Grid:
    """Find the separator and the header of a CSV file, and read its cells."""
    text = read_text(path)
    candidates = _header_candidates(text, path, is_header)
    if not candidates:
        list(_split_rows(text, ",", path))  # raises on bad quoting, which is the likelier cause if there is any
        raise HoldsupError("no header row was found", f"Give it {wanted}.", path)
    best = max(candidates, key=attrgetter("fits_as_table", "column_count"))

    rows = _split_rows(text, best.separator, path, strip)
    rows_above = [[cell for cell in cells if cell] for _, cells in islice(rows, best.rows_above)]
    header_line, header = next(rows)
    if _hold_data(rows_above, header):
        cause = "this row looks like a header, but the rows above it hold numbers"
        raise HoldsupError(cause, f"Give the file one table, with {wanted}.", path, header_line)
    width = len(header)
    lines, cells = _read_body(rows, header, path)

    has_row_labels = not header[0] and any(cells[::width])
    kept = [index for index, cell in enumerate(header) if cell or (index == 0 and has_row_labels)]
    return Grid(
        title=[", ".join(row) for row in rows_above],
        header_line=header_line,
        header=[header[index] for index in kept],
        columns=[cells[index::width] for index in kept],
        lines=lines,
    )


def _hold_data(rows_above: list[list[str]], header: list[str]) -> bool:
    """Say whether the rows above a header are data. A title may hold a whole number, as in "May 3, 2025"."""
    rows = [row for row in rows_above if not row[0].startswith("#")]
    for previous, row in pairwise([[], *rows]):
        numbers = list(filter(looks_like_number, row))
        is_in_table = len(row) in (len(previous), len(header))
        if numbers and (is_in_table or not all(map(WHOLE_NUMBER.fullmatch, numbers))):
            return True
    return False


def column_name(cell: str) -> str:
    """Return the name of the column under a cell of the header."""
    return re.sub(r"[\s-]+", "_", cell.strip().lower()) or "index"


def _split_rows(text: str, separator: str, path: StrPath, strip: Strip = str.strip) -> Iterator[LineAndCells]:
    """Yield the rows that hold something, with the spaces round each cell removed."""
    # StringIO would copy the text, at 4 bytes a character.
    lines = map(re.Match.group, re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            cells = list(map(strip, row))
            if not any(cells):
                continue
            if any(cells[1:]) or not _SKIPPED_ROW.fullmatch(cells[0]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise HoldsupError(f"not valid CSV ({error})", "Check the quotes.", path, reader.line_num) from None


class _HeaderCandidate(NamedTuple):
    """A row that could be the header, when the file is split at this separator.

    A title may pass for a header too. But it is narrower, or at least does not have the width of the row below it.
    """

    separator: str
    rows_above: int
    fits_as_table: bool  # it has several cells, and as many as the row below it
    column_count: int


def _header_candidates(text: str, path: StrPath, is_header: RowTest) -> list[_HeaderCandidate]:
    candidates = []
    for separator in SEPARATORS:
        with contextlib.suppress(HoldsupError):  # the quotes make no sense with this separator
            first_rows = islice(_split_rows(text, separator, path), MAX_TITLE_ROWS + 1)
            rows = [cells for _, cells in first_rows]
            for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
                if not is_header(row, rows[index + 1 :]):
                    continue
                names = [cell for cell in row if cell]
                is_last_row = index + 1 == len(rows)
                fits_row_below = is_last_row or len(rows[index + 1]) == len(row)
                has_row_labels = fits_row_below and not row[0]
                candidate = _HeaderCandidate(
                    separator=separator,
                    rows_above=index,
                    fits_as_table=fits_row_below and len(row) > 1,
                    column_count=len(names) + 1 if has_row_labels else len(names),
                )
                candidates.append(candidate)
    return candidates


def _read_body(rows: Iterator[LineAndCells], header: list[str], path: StrPath) -> tuple[list[int], list[str]]:
    """Return the line of each row, and all the cells in one list, with every row made as wide as the header."""
    width = len(header)
    unnamed_columns = [index for index in range(1, width) if not header[index]]  # the first may hold row labels
    lines: list[int] = []
    cells: list[str] = []
    for line, row in rows:
        if row == header:  # files joined end to end repeat their header
            continue
        if len(row) != width or unnamed_columns:
            row += [""] * (width - len(row))
            if any(row[width:]) or any(row[index] for index in unnamed_columns):
                remedy = "Put quotes around a cell that holds the separator."
                raise HoldsupError("this row has a cell under no column name", remedy, path, line)
            del row[width:]
        lines.append(line)
        cells += row
        if len(cells) > MAX_CELLS:
            raise HoldsupError(f"the table is over the limit of {MAX_CELLS:,} cells", "Split it.", path, line)
    return lines, cells


def parse_plain_numbers(cells: Sequence[str]) -> list[float] | None:
    """Convert a whole column quickly, if every cell is a plainly written number. If not, return None.

    `parse_number` reads the other columns, one cell at a time.
    """
    if not _NUMBER_CHARACTERS.fullmatch("".join(cells)):
        return None
    try:
        return list(map(float, cells))
    except ValueError:
        return None


def looks_like_number(cell: str) -> bool:
    """Say whether a person would take a cell for a number, however it is spelt."""
    if not cell.isascii():
        cell = cell.translate(_TO_ASCII)
    if NUMBER.fullmatch(cell):
        return True
    return bool(_AMBIGUOUS_NUMBER.fullmatch(cell)) and not re.fullmatch(_VERSION, cell)


def parse_number(cell: str, path: StrPath, line: int | None) -> float | None:
    """Return the number in a cell, or None for text. A spelling that could mean two numbers is refused."""
    if not cell.isascii():
        cell = cell.translate(_TO_ASCII)
    # This settles most text without a pattern. Only "nan" and "inf" are numbers that start with a letter.
    if cell[:1].isalpha() and cell[0] not in "nNiI":
        return None
    if NUMBER.fullmatch(cell):
        return float(cell)
    if looks_like_number(cell):
        remedy = "Write it plainly, with a decimal point and no unit or thousands separator."
        raise HoldsupError(f"'{cell}' looks like a number, but its spelling is ambiguous", remedy, path, line)
    return None
