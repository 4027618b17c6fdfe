"""One table of an entry as CSV, JSON or Parquet."""

import csv
import json
import math
from pathlib import Path
from typing import Any

import pandas as pd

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


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula; after an apostrophe it stays text."""
    starts = isinstance(cell, str) and (cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if starts else cell


def as_csv(table: pd.DataFrame) -> bytes:
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].astype(object).map(_inert)
    # All text is quoted, or a spreadsheet that splits on semicolons would find a formula inside a cell.
    return safe.rename(columns=_inert).to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").encode()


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
