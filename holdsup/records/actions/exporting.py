"""Writing one table of an entry as CSV, JSON or Parquet."""

import io
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from holdsup.credentials.masking import mask_table
from holdsup.errors import HoldsupError
from holdsup.files import write_atomically
from holdsup.metrics import Metric
from holdsup.records.evidence.entry import Entry

STARTS_LIKE_FORMULA = r"^([\t\r]|[\s\v\x1c-\x1f\x85\pZ]*[-=+@])"
# A spreadsheet runs nothing in these, though they start like a formula: a number, or dashes alone.
HARMLESS_TEXT = r"^ *([-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?%?|-+) *$"
NUMERIC_KINDS = "iufb"  # NumPy's letters for integers, floats and booleans


def export_table(entry: Entry, name: str, path: Path) -> int:
    """Write a table in the format that the file's ending names. Return its number of rows."""
    writers = {".csv": as_csv, ".json": as_json, ".parquet": as_parquet}
    ending = path.suffix.lower()
    if ending not in writers:
        raise HoldsupError("the ending does not name a format", "End it in .csv, .json or .parquet.", path)
    if path.resolve().is_relative_to(entry.folder.parent):
        raise HoldsupError("stored evidence is never written over", "Export to another folder.", path)
    table = _table(entry, name)
    write_atomically(path, writers[ending](table))
    return len(table)


def _table(entry: Entry, name: str) -> pd.DataFrame:
    """Return a stored table with its credentials masked, or the table `metrics`, which every entry has."""
    if name in entry.tables or name != "metrics":
        return mask_table(entry.table(name), name)
    rows = [(metric_name, *metric) for metric_name, metric in entry.metrics.items()]
    return pd.DataFrame(rows, columns=["metric", *Metric._fields]).astype({"n": "Int64"})


def as_csv(table: pd.DataFrame) -> bytes:
    """Return a table as CSV. All text is quoted, or a spreadsheet that splits on semicolons could find a formula."""
    columns = []
    for _, column in table.items():
        if column.dtype.kind in NUMERIC_KINDS:
            columns.append(pa.array(column))
        else:
            columns.append(_escape_formulas(pa.array(as_texts(column))))
    names = _escape_formulas(pa.array(map(str, table.columns), pa.string())).to_pylist()
    buffer = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(columns, names), buffer)
    return buffer.getvalue()


def as_texts(column: pd.Series) -> pd.Series:
    """Return a column's cells as text. Lists and mappings become JSON, since NumPy's own text drops digits."""
    if column.dtype == object:
        column = column.map(_cell_text, na_action="ignore")
    return column.astype("string")


def _cell_text(cell: Any) -> str:
    if isinstance(cell, list | dict | np.ndarray):
        return json.dumps(cell, ensure_ascii=False, default=_for_json)
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def _for_json(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _escape_formulas(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    escaped = pc.replace_substring_regex(texts, STARTS_LIKE_FORMULA, r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(texts, HARMLESS_TEXT), texts, escaped)


def as_json(table: pd.DataFrame) -> bytes:
    """Return a table as a JSON list of rows, with every digit. The writer in pandas rounds to ten."""
    has_value = table.notna() & ~table.isin([math.inf, -math.inf])
    rows = table.astype(object).where(has_value, None).to_dict("records")
    return (json.dumps(rows, indent=1, default=_for_json) + "\n").encode()


def as_parquet(table: pd.DataFrame) -> bytes:
    """Return a table as Parquet."""
    return table.to_parquet(index=False)
