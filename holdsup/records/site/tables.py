"""Publishing an entry's table: its first rows for the page, and all of it as a download."""

import gzip
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from holdsup.credentials.masking import mask_table
from holdsup.metrics import format_number
from holdsup.records.actions.exporting import NUMERIC_KINDS, as_csv, as_texts
from holdsup.records.site.private_paths import PRIVATE_HINT, published_cells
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
    hidden: int  # the number of cells in which a folder or an e-mail address is hidden


def publish_table(root: Path, id: str, name: str) -> tuple[TablePreview, bytes]:
    """Return the preview of an entry's table, and the contents of its download."""
    table, hidden_count = _read_to_publish(root / EVIDENCE_FOLDER / id / f"{name}.parquet")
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
    return TablePreview(name, columns, rows, total=len(table), download=download, hidden=hidden_count), data


def _read_to_publish(path: Path) -> tuple[pd.DataFrame, int]:
    """Read a table without its credentials, e-mail addresses and users' folders. Count the cells of the last two."""
    table = mask_table(pd.read_parquet(path), path.stem)
    text_columns = [name for name, column in table.items() if column.dtype.kind not in NUMERIC_KINDS]
    suspects = set(table.columns)
    for name in text_columns:
        table[name] = texts = as_texts(table[name])
        suspects.update(texts[texts.str.contains(PRIVATE_HINT, na=False)].unique())
    published = published_cells(suspects)
    hidden_count = 0
    for name in text_columns if published else []:
        replacements = table[name].map(published)
        hidden_count += int(replacements.count())
        table[name] = table[name].mask(replacements.notna(), replacements)
    return table.rename(columns=published), hidden_count


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_CELL_LENGTH else text[:MAX_CELL_LENGTH] + "…"


def _cell(value: Any, is_number: bool) -> PreviewCell:
    if pd.isna(value) is True:  # for a cell that holds a list, it returns an array
        return PreviewCell("", is_number)
    text = format_number(value) if is_number else _shortened(str(value))
    return PreviewCell(text, is_number)
