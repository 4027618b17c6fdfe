"""One table of an entry as CSV, JSON or Parquet."""

import io
import json
import math
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from holdsup.errors import HoldsupError
from holdsup.files import write_atomically
from holdsup.metrics import Metric
from holdsup.records.evidence.entry import Entry


def table_of(entry: Entry, name: str) -> pd.DataFrame:
    """Any entry has the table `metrics`."""
    if name not in entry.document["tables"] and name == "metrics":
        rows = [(metric, *fields) for metric, fields in entry.metrics.items()]
        return pd.DataFrame(rows, columns=["metric", *Metric._fields]).astype({"n": "Int64"})
    return entry.table(name)


def _inert(texts: pa.Array) -> pa.Array:
    """A spreadsheet runs text that starts like a formula; after an apostrophe it stays text."""
    return pc.replace_substring_regex(texts, r"^([\t\r]|[\s\v\x1c-\x1f\x85\pZ]*[-=+@])", r"'\1", max_replacements=1)


def as_csv(table: pd.DataFrame) -> bytes:
    """All text is quoted, or a spreadsheet that splits on semicolons would find a formula inside a cell."""
    columns = [
        pa.array(column) if column.dtype.kind in "iufb" else _inert(pa.array(column.astype("string")))
        for _, column in table.items()
    ]
    names = _inert(pa.array(map(str, table.columns), pa.string())).to_pylist()
    pyarrow.csv.write_csv(pa.table(columns, names), written := io.BytesIO())
    return written.getvalue()


def as_json(table: pd.DataFrame) -> bytes:
    """pandas' own writer rounds to 10 digits."""
    cells = table.astype(object).where(table.notna() & ~table.isin([math.inf, -math.inf]), None)
    return (json.dumps(cells.to_dict("records"), indent=1, default=str) + "\n").encode()


def export(entry: Entry, name: str, path: Path) -> int:
    """Returns the number of rows."""
    writers = {".csv": as_csv, ".json": as_json, ".parquet": lambda table: table.to_parquet(index=False)}
    if path.suffix.lower() not in writers:
        raise HoldsupError("the ending does not name a format", "End it in .csv, .json or .parquet.", path)
    if path.resolve().is_relative_to(entry.folder.parent):
        raise HoldsupError("stored evidence is never written over", "Export to another folder.", path)
    table = table_of(entry, name)
    write_atomically(path, writers[path.suffix.lower()](table))
    return len(table)
