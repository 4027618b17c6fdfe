"""Publishing an entry's table: its first rows for the page, and all of it as a download."""

import gzip
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from holdsup.credentials.masking import mask_table
from holdsup.records.actions.exporting import NUMERIC_KINDS, as_csv, as_texts
from holdsup.records.site.data_scripts import data_script
from holdsup.records.site.private_names import without_words
from holdsup.records.site.private_paths import HIDDEN_FOLDERS, PRIVATE_HINT, published_cells
from holdsup.records.site.table_rows import is_numeric, rows_data, shown_cells
from holdsup.records.text.config import EVIDENCE_FOLDER

PREVIEW_ROWS = 10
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
    all_rows: str  # the name under which a script loads them


def publish_table(
    root: Path, id: str, name: str, as_html: bool, private_words: list[str]
) -> tuple[TablePreview, dict[str, bytes]]:
    """Return the preview of an entry's table, and its files by name: the download, and for HTML its rows."""
    table, hidden_count = _read_to_publish(root / EVIDENCE_FOLDER / id / f"{name}.parquet")
    table.columns = without_words(list(table.columns), private_words)
    name = without_words(name, private_words)
    rows_name = f"data/{id}-{name.replace(HIDDEN_FOLDERS, 'hidden')}"
    download = f"{rows_name}.csv"
    data = as_csv(table)
    if len(data) > MAX_PLAIN_CSV_BYTES:
        download += ".gz"
        data = gzip.compress(data, GZIP_LEVEL, mtime=0)

    files = {download: data}
    if as_html:
        files |= data_script(rows_name, rows_data(table))

    columns = []
    cells_by_column = []
    for column_name, column in table.items():
        columns.append(PreviewCell(str(column_name), is_numeric(column)))
        cells_by_column.append([PreviewCell(text, is_numeric(column)) for text in shown_cells(column, PREVIEW_ROWS)])
    rows = [list(row) for row in zip(*cells_by_column, strict=True)]
    return TablePreview(name, columns, rows, len(table), download, hidden_count, rows_name), files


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
