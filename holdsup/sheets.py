"""CSV as people save it: any usual separator, a title above the header, empty rows, any letter case."""

import contextlib
import csv
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

from holdsup.errors import HoldsupError
from holdsup.files import StrPath, read_text

NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)
# 0,82 and 1,234 and 82% and (0.5) and $3: a number to a person, but which one depends on who typed it.
DRESSED_NUMBER = re.compile(r"['(]?[-+]?[$€£]?\s?[-+]?[.,]?\d[\d.,'’\s]*(e[-+]?\d+)?\s?[%$€£]?[-)]?", re.IGNORECASE)
_ONLY_DIGITS = re.compile(r"[-+.0-9eE]*")
_PLAIN = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}  # full-width forms, and minus
MAX_TITLE_ROWS = 20
MAX_CELLS = 32_000_000  # empty ones too


@dataclass(frozen=True)
class Sheet:
    path: StrPath
    columns: dict[str, list[str]]  # by name: lower case, with _ for spaces
    lines: list[int]  # of each row, in the file

    @property
    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each with its line."""
        for line, *cells in zip(self.lines, *self.columns.values(), strict=True):
            yield line, dict(zip(self.columns, cells, strict=True))

    def grouped(self, column: str) -> dict[str, list[tuple[int, dict[str, str]]]]:
        """The rows by their label in a column. Labels that differ only in case or punctuation are refused."""
        groups: dict[str, list[tuple[int, dict[str, str]]]] = {}
        spellings: dict[str, str] = {}
        for line, row in self.rows:
            if not (label := unicodedata.normalize("NFC", row[column])):
                raise HoldsupError(f"this row names no {column}", "Fill it in on every row.", self.path, line)
            plain = re.sub(r"\W", "", unicodedata.normalize("NFKC", label).casefold())
            if (first := spellings.setdefault(plain, label)) != label:
                raise HoldsupError(
                    f"'{label}' and '{first}' look like one {column}", "Spell it one way.", self.path, line
                )
            groups.setdefault(label, []).append((line, row))
        if not groups:
            raise HoldsupError("there is no row under the header", "Add one.", self.path)
        return groups


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def _rows(text: str, separator: str, path: StrPath) -> Iterator[tuple[int, list[str]]]:
    lines = map(itemgetter(0), re.finditer(r".*\n|.+", text))  # StringIO would copy the text, at 4 bytes a character
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))) and not cells[0].startswith(("sep=", "SEP=", "```")):
                yield reader.line_num, cells
    except csv.Error as error:
        raise HoldsupError(f"not valid CSV ({error})", "Check the quotes.", path, reader.line_num) from None


def _find_header(text: str, path: StrPath, is_header: Callable[[Sequence[str]], bool]) -> tuple[str, int] | None:
    """The separator, and the number of the widest of the first rows that could be the header."""
    found = []
    for separator in ",;\t|":
        with contextlib.suppress(HoldsupError):
            rows = [row for _, row in islice(_rows(text, separator, path), MAX_TITLE_ROWS + 1)]
            for start, row in enumerate(rows[:MAX_TITLE_ROWS]):
                if is_header(names := [column_name(cell) for cell in row if cell]):
                    # A title is narrower than the header, or at least does not have the width of the row below it.
                    fits = all(len(below) == len(row) for below in rows[start + 1 : start + 2])
                    found.append(((fits and len(row) > 1, len(names) + (not row[0] and fits)), separator, start))
    return max(found, key=itemgetter(0))[1:] if found else None


def read_sheet(path: StrPath, is_header: Callable[[Sequence[str]], bool], wanted: str) -> Sheet:
    """`wanted` says what `is_header` accepts, for the error."""
    text = read_text(path)
    if not (found := _find_header(text, path, is_header)):
        list(_rows(text, ",", path))  # bad quoting is the likelier cause, if there is any
        raise HoldsupError("no header row was found", f"Give it {wanted}.", path)
    rows = islice(_rows(text, found[0], path), found[1], None)
    header_line, header = next(rows)
    width, lines, cells = len(header), list[int](), list[str]()
    unnamed = [index for index in range(1, width) if not header[index]]
    for line, row in rows:
        if row == header:  # files joined end to end repeat their header
            continue
        if len(row) != width or unnamed:
            row += [""] * (width - len(row))
            if any(row[width:]) or any(row[index] for index in unnamed):
                remedy = "Put quotes around a cell that holds the separator."
                raise HoldsupError("this row has a cell under no column name", remedy, path, line)
            del row[width:]
        lines.append(line)
        cells += row
        if len(cells) > MAX_CELLS:
            raise HoldsupError(f"the table is over the limit of {MAX_CELLS:,} cells", "Split it.", path, line)
    names = {index: column_name(cell) for index, cell in enumerate(header) if cell}
    if not header[0] and any(cells[::width]):  # pandas and R write row labels under no name
        names = {0: "index"} | names
    if len(set(names.values())) < len(names):
        raise HoldsupError("two columns have the same name", "Rename one.", path, header_line)
    return Sheet(path, {name: cells[index::width] for index, name in names.items()}, lines)


def plain_numbers(cells: Sequence[str]) -> list[float] | None:
    """All at once, where every cell is a number in the plainest spelling. `number` takes the rest."""
    try:
        return list(map(float, cells)) if _ONLY_DIGITS.fullmatch("".join(cells)) else None
    except ValueError:
        return None


def number(cell: str, path: StrPath, line: int | None) -> float | None:
    """The number in a cell, or None for text. A spelling that could mean two numbers is refused."""
    cell = cell if cell.isascii() else cell.translate(_PLAIN)
    if cell[:1].isalpha() and cell[0] not in "nNiI":  # most text, at a glance
        return None
    if NUMBER.fullmatch(cell):
        return float(cell)
    if DRESSED_NUMBER.fullmatch(cell) and not re.fullmatch(r"\d+(\.\d+){2,}", cell):  # 1.2.0 is a version
        remedy = "Write it plainly, with a decimal point and no unit or thousands separator."
        raise HoldsupError(f"'{cell}' looks like a number, but its spelling is ambiguous", remedy, path, line)
    return None
