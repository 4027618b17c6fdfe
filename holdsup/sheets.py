"""CSV as people save it: any usual separator, a title above the header, empty rows, any letter case."""

import contextlib
import csv
import io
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
_PLAIN = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}  # full-width forms, and minus
MAX_TITLE_ROWS = 20


@dataclass(frozen=True)
class Sheet:
    path: StrPath
    columns: list[str]  # lower case, with _ for spaces
    rows: list[tuple[int, dict[str, str]]]  # each with its line in the file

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
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))) and not cells[0].startswith(("sep=", "SEP=", "```")):
                yield reader.line_num, cells
    except csv.Error as error:
        raise HoldsupError(f"not valid CSV ({error})", "Check the quotes.", path, reader.line_num) from None


def read_sheet(path: StrPath, is_header: Callable[[Sequence[str]], bool], wanted: str) -> Sheet:
    """Read from the widest of the first rows that `is_header` accepts; `wanted` says what that is, for the error."""
    text = read_text(path)
    found = []
    for separator in ",;\t|":
        with contextlib.suppress(HoldsupError):
            rows = list(islice(_rows(text, separator, path), MAX_TITLE_ROWS + 1))
            for start, (_, row) in enumerate(rows[:MAX_TITLE_ROWS]):
                if is_header(names := [column_name(cell) for cell in row if cell]):
                    # A title is narrower than the header, or at least does not have the width of the row below it.
                    fits = all(len(below) == len(row) for _, below in rows[start + 1 : start + 2])
                    found.append(((fits and len(row) > 1, len(names) + (not row[0] and fits)), separator, start))
    if not found:
        list(_rows(text, ",", path))  # bad quoting is the likelier cause, if there is any
        raise HoldsupError("no header row was found", f"Give it {wanted}.", path)
    _, separator, start = max(found, key=itemgetter(0))
    (header_line, header), *body = islice(_rows(text, separator, path), start, None)
    named = {index: column_name(cell) for index, cell in enumerate(header) if cell}
    if 0 not in named and any(row[0] for _, row in body):  # pandas and R write row labels under no name
        named = {0: "index"} | named
    if len(set(named.values())) < len(named):
        raise HoldsupError("two columns have the same name", "Rename one.", path, header_line)
    records, gaps = [], max(named) >= len(named)
    for line, row in body:
        if (gaps or len(row) > len(named)) and any(cell for index, cell in enumerate(row) if index not in named):
            remedy = "Put quotes around a cell that holds the separator."
            raise HoldsupError("this row has a cell under no column name", remedy, path, line)
        if row != header:  # files joined end to end repeat their header
            records.append((line, {name: row[i] if i < len(row) else "" for i, name in named.items()}))
    return Sheet(path, list(named.values()), records)


def number(cell: str, path: StrPath, line: int | None) -> float | None:
    """The number in a cell, or None for text. A spelling that could mean two numbers is refused."""
    cell = cell if cell.isascii() else cell.translate(_PLAIN)
    if NUMBER.fullmatch(cell):
        return float(cell)
    if DRESSED_NUMBER.fullmatch(cell) and not re.fullmatch(r"\d+(\.\d+){2,}", cell):  # 1.2.0 is a version
        remedy = "Write it plainly, with a decimal point and no unit or thousands separator."
        raise HoldsupError(f"'{cell}' looks like a number, but its spelling is ambiguous", remedy, path, line)
    return None
