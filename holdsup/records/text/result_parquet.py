"""Reading a Parquet file as a result."""

from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdsup.errors import HoldsupError, first_line
from holdsup.files import MAX_TEXT_BYTES, MB, TooLarge, read_bytes
from holdsup.records.text.result_columns import Columns, is_number_or_null
from holdsup.records.text.result_contents import MAIN_TABLE, Contents
from holdsup.records.text.result_documents import add_columns, add_document
from holdsup.records.text.result_labels import labelled_metrics
from holdsup.sheets import MAX_CELLS

if TYPE_CHECKING:
    import pyarrow as pa

MAX_UNPACKED_BYTES = 512 * MB
BATCH_ROWS = 1024


def add_parquet(path: Path, contents: Contents) -> None:
    """Add a Parquet file: one row as named values, and several as a table, with facets and metrics as a CSV has."""
    columns = _read_columns(path, contents)
    row_count = len(next(iter(columns.values()), []))
    if row_count == 0:
        raise HoldsupError("there is no row in it", "Add one.")
    if row_count == 1:
        add_document({name: cells[0] for name, cells in columns.items()}, contents)
        return
    contents.count_cells(row_count * len(columns))
    add_columns(columns, MAIN_TABLE, contents)
    contents.add_key_table(MAIN_TABLE, columns)
    texts = {name: cells for name, cells in columns.items() if set(map(type, cells)) == {str}}
    contents.facets += [((name,), cells[0]) for name, cells in texts.items() if len(set(cells)) == 1]
    if labels := texts.get(next(iter(columns))):
        numeric = {name: cells for name, cells in columns.items() if all(map(is_number_or_null, cells))}
        contents.metrics += labelled_metrics([labels], numeric)


def _read_columns(path: Path, contents: Contents) -> Columns:
    """Read every column as the values that JSON has. An index that pandas stored comes first."""
    import pyarrow as pa

    try:
        table = _read_table(path)
        names = contents.name_apart([(name,) for name in table.column_names], table.column_names)
        columns = dict(zip(names, map(_plain_cells, table.columns), strict=True))
        return _with_index_first(columns, table)
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise HoldsupError(f"not valid Parquet ({first_line(error)})", "Write the file again.") from None


def _read_table(path: Path) -> "pa.Table":
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(read_bytes(path, MAX_TEXT_BYTES)))
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    cell_count = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
    if cell_count > MAX_CELLS:
        raise TooLarge(f"the table is over the limit of {MAX_CELLS:,} cells", "Split it.")
    batches = []
    size = 0
    for batch in file.iter_batches(BATCH_ROWS):
        size += batch.nbytes
        if size > MAX_UNPACKED_BYTES:
            raise TooLarge(f"the table unpacks to over the limit of {MAX_UNPACKED_BYTES // MB} MB", "Split it.")
        batches.append(batch)
    return pa.Table.from_batches(batches, file.schema_arrow)


def _with_index_first(columns: Columns, table: "pa.Table") -> Columns:
    """Move the levels of a pandas index to the front. One that only numbers the rows, and has no name, is left out."""
    levels: Columns = {}
    for level in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(level, dict):  # a range is described, and not stored
            cells = range(level["start"], level["stop"], level["step"])
            if level["name"] and level["name"] not in columns and len(cells) == len(table):
                levels[str(level["name"])] = list(cells)
        elif level in columns:
            is_unnamed = level == "__index_level_0__" and "index" not in columns
            levels["index" if is_unnamed else level] = columns.pop(level)
    return levels | columns


def _plain_cells(column: "pa.ChunkedArray") -> list[Any]:
    import pyarrow as pa

    if pa.types.is_float32(column.type):  # by way of its digits, or 0.8 would become 0.800000012 and pass `> 0.8`
        column = column.cast(pa.string()).cast(pa.float64())
    cells = column.to_pylist()
    is_plain = set(map(type, cells)) <= {int, float, bool, str, type(None)}
    return cells if is_plain else list(map(_plain_value, cells))


def _plain_value(value: Any) -> Any:
    """Turn a decimal into a float, bytes into hex digits, a time into text, and a map's pair into an object."""
    if isinstance(value, dict):
        return {key: _plain_value(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_plain_value, value))
    if isinstance(value, tuple) and len(value) == 2:
        return {"key": _plain_value(value[0]), "value": _plain_value(value[1])}
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, bytes):
        return value.hex()
    return value if isinstance(value, int | float | str | None) else str(value)
