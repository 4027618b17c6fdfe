"""The columns that a check reads, from a stored table or from pooled entries."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from holdsup.credentials.masking import mask_text
from holdsup.errors import HoldsupError
from holdsup.records.evidence.entry import Entry
from holdsup.records.text.values import column_identifiers

NO_TEXT = -1  # the code of an empty cell
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


class Column(NamedTuple):
    """The cells of a column: numbers, with NaN where one is empty; or codes, which stand for `texts`."""

    cells: np.ndarray
    texts: list[str] | None = None

    @classmethod
    def of(cls, values: Sequence[float | str | None]) -> "Column":
        """Make a column of some values. Where one is text, all are."""
        if not any(isinstance(value, str) for value in values):
            return cls(np.array([math.nan if value is None else value for value in values], dtype=float))
        codes: dict[str, int] = {}
        texts = [value if value is None or isinstance(value, str) else f"{value:.17g}" for value in values]
        cells = [NO_TEXT if text is None else codes.setdefault(text, len(codes)) for text in texts]
        return cls(np.array(cells, dtype=int), list(codes))

    def take(self, rows: np.ndarray) -> "Column":
        """Return some of its rows."""
        return self._replace(cells=self.cells[rows])

    def numbers(self) -> np.ndarray:
        """Return its cells as floats. Text that is no number, such as a facet `seed: 3` is, gives NaN."""
        if self.texts is None:
            return self.cells
        return np.array([*map(number_in_text, self.texts), math.nan])[self.cells]

    def defined(self) -> np.ndarray:
        """Say of each row whether it has a value."""
        if self.texts is None:
            return np.isfinite(self.cells)
        return np.array([*map(bool, self.texts), False])[self.cells]

    def cell(self, row: int) -> float | str | None:
        """Return one cell as a plain value."""
        value = self.cells[row].item()
        if self.texts is None:
            return value if math.isfinite(value) else None
        return None if value == NO_TEXT else self.texts[value]


def number_in_text(text: str) -> float:
    """Return the number or the truth value that text spells, or else NaN."""
    try:
        return float(text)
    except ValueError:
        return _TRUTH_VALUES.get(text.casefold(), math.nan)


class StoredColumns:
    """Reads columns of an entry's table, by the names that a check gives them."""

    def __init__(self, entry: Entry, table: str) -> None:
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile

        stored = entry.tables[table]
        data = (entry.folder / stored.file).read_bytes()
        if hashlib.sha256(data).hexdigest() != stored.sha256:  # or what is cached of it would outlive its repair
            raise HoldsupError(f"{stored.file} of {entry.id} has just changed", "Run the command again.")
        self._file = ParquetFile(pa.BufferReader(data))
        written_names = self._file.schema_arrow.names
        self._written_names = dict(
            zip(column_identifiers(list(map(mask_text, written_names))), written_names, strict=True)
        )
        self.names = list(self._written_names)
        self.row_count = self._file.metadata.num_rows

    def read(self, name: str) -> Column:
        """Read one column."""
        import pyarrow as pa

        written = self._written_names[name]
        cells = self._file.read(columns=[written]).column(written).combine_chunks()
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if pa.types.is_float32(cells.type):  # its 0.8 is 0.800000011920929 as a double
            cells = cells.cast(pa.string()).cast(pa.float64())
        kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal, pa.types.is_null)
        if any(is_kind(cells.type) for is_kind in kinds):
            return Column(_as_array(cells.cast(pa.float64(), safe=False), np.float64, empty=math.nan))
        if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
            return Column.of([None if cell is None else str(cell) for cell in cells.to_pylist()])
        encoded = cells.cast(pa.large_string()).dictionary_encode()
        return Column(_as_array(encoded.indices, np.int32, empty=NO_TEXT), encoded.dictionary.to_pylist())


def _as_array(cells: Any, dtype: type, empty: float) -> np.ndarray:
    """Copy an Arrow array. Its own `to_numpy` and `fill_null` load pandas, which takes longer than a check."""
    validity, data = cells.buffers()
    end = cells.offset + len(cells)
    values: np.ndarray = np.frombuffer(data or b"", dtype, count=end)
    if cells.null_count:
        is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=end, bitorder="little")
        values = np.where(is_valid, values, empty)
    return values[cells.offset :]
