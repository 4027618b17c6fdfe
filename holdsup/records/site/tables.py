"""Publishing an entry's table: its first rows for the page, and all of it as a download."""

import gzip
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from holdsup.credentials.masking import mask_table
from holdsup.metrics import format_number
from holdsup.records.actions.exporting import as_csv
from holdsup.records.site.private_paths import without_paths
from holdsup.records.text.config import EVIDENCE_FOLDER

PREVIEW_ROWS = 10
MAX_CELL_LENGTH = 200
MAX_PLAIN_CSV_BYTES = 2**21  # a larger download is gzipped
GZIP_LEVEL = 3


class PreviewCell(NamedTuple):
    """A cell of a table, or the name of a column."""

    text: str
    is_number: bool


class TablePreview(NamedTuple):
    """What an entry's page shows of a table."""

    name: str
    columns: list[PreviewCell]
    rows: list[list[PreviewCell]]  # the first of them
    total: int
    download: str  # the name of its file on the site


def publish_table(root: Path, id: str, name: str) -> tuple[TablePreview, bytes]:
    """Return the preview of an entry's table, and the contents of its download."""
    table = _read_to_publish(root / EVIDENCE_FOLDER / id / f"{name}.parquet")
    download = f"data/{id}-{name}.csv"
    data = as_csv(table)
    if len(data) > MAX_PLAIN_CSV_BYTES:
        download += ".gz"
        data = gzip.compress(data, GZIP_LEVEL, mtime=0)

    numeric_columns = table.select_dtypes("number").columns
    columns = [PreviewCell(column, is_number=column in numeric_columns) for column in table.columns]
    rows = []
    for values in table.head(PREVIEW_ROWS).itertuples(index=False):
        rows.append([_cell(value, column.is_number) for value, column in zip(values, columns, strict=True)])
    return TablePreview(name, columns, rows, total=len(table), download=download), data


def _read_to_publish(path: Path) -> pd.DataFrame:
    """Read a table, without its credentials and the folders of its author's machine."""
    table = mask_table(pd.read_parquet(path), path.stem).rename(columns=without_paths)
    for column in table.select_dtypes(exclude=["number", "bool", "datetime"]):
        texts = table[column].astype("string")
        if texts.str.contains(r"[/\\]").any():
            table[column] = texts.map(without_paths, na_action="ignore")
    return table


def _cell(value: Any, is_number: bool) -> PreviewCell:
    if pd.isna(value) is True:  # for a cell that holds a list, it returns an array
        return PreviewCell("", is_number)
    text = format_number(value) if is_number else str(value)[:MAX_CELL_LENGTH]
    return PreviewCell(text, is_number)
