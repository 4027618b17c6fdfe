"""Readers of Arrow and Parquet files: a column of text, or of token ids."""

import os
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from holdsup.engine.corpora.documents import texts_as_units
from holdsup.engine.corpora.errors import report_unreadable
from holdsup.engine.corpora.rows import BATCH_TOKENS, RowReader
from holdsup.engine.corpora.stream import check_ids
from holdsup.engine.corpora.units import ReadExtent, Units, edges_from_lengths
from holdsup.errors import HoldsupError, suggest_choice

MASK_COLUMN = "attention_mask"
PARQUET_MAGIC = b"PAR1"
ARROW_FILE_MAGIC = b"ARROW1"  # Arrow's other form, the stream, has none
ARROW_STREAM_END = b"\xff\xff\xff\xff\0\0\0\0"
PARQUET_BUFFER_BYTES = 2**20
BYTES_PER_TOKEN = 2  # a guess, which only sizes batches and tasks


class ColumnRows(RowReader):
    """One column of an Arrow or Parquet file, in which each row is a unit. `vocabulary_size` is None for text."""

    def __init__(self, path: Path, column: str, vocabulary_size: int | None) -> None:
        self.path = path
        self.column = column
        self.vocabulary_size = vocabulary_size
        self.disk_bytes = path.stat().st_size
        with report_unreadable(path):
            with open(path, "rb") as file:
                magic = file.read(len(ARROW_FILE_MAGIC))
            self.is_parquet = magic.startswith(PARQUET_MAGIC)
            self.is_arrow_file = magic == ARROW_FILE_MAGIC
            if self.is_parquet:
                metadata = pq.read_metadata(path)
                groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
                schema = metadata.schema.to_arrow_schema()
                self.group_sizes = [group.num_rows for group in groups]
                uncompressed_bytes = sum(group.total_byte_size for group in groups)
            else:
                schema = self._open_arrow().schema
                self.group_sizes = [len(batch) for batch in self._arrow_batches()]
                uncompressed_bytes = self.disk_bytes
        self.row_count = sum(self.group_sizes)
        self.token_count = uncompressed_bytes // BYTES_PER_TOKEN
        self._check_column(schema)
        has_mask = vocabulary_size is not None and MASK_COLUMN in schema.names
        self.columns_to_read = [column, MASK_COLUMN] if has_mask else [column]

    def read(self, start: int, stop: int) -> Iterator[Units]:
        """Yield the rows [start, stop) in batches."""
        with report_unreadable(self.path):
            if self.is_parquet:
                first_row, record_batches = self._parquet_batches(start, stop)
            else:
                first_row = 0
                record_batches = self._arrow_batches()
            for records in record_batches:
                end_row = first_row + len(records)
                for batch_start, batch_stop in self.batch_ranges(max(start, first_row), min(stop, end_row)):
                    yield self._as_units(records.slice(batch_start - first_row, batch_stop - batch_start))
                if end_row >= stop:
                    return
                first_row = end_row

    def extents(self, start: int, stop: int) -> list[ReadExtent]:
        """Estimate how far into the file the rows [start, stop) go."""
        return [ReadExtent(self.path, self.disk_bytes * stop // self.row_count)]

    def rows_holding(self, tokens: int) -> int:
        """Return how many rows hold about that many tokens.

        A Parquet row group can only be read from its start, so a task is given whole groups, and at least one.
        """
        rows = super().rows_holding(tokens)
        is_for_a_task = tokens > BATCH_TOKENS
        if not self.is_parquet or not is_for_a_task:
            return rows
        group_size = max([1, *self.group_sizes])
        return max(1, rows // group_size) * group_size

    def _check_column(self, schema: pa.Schema) -> None:
        name = self.column
        if name not in schema.names:
            remedy = suggest_choice(name, schema.names) + " --field names the column; token ids need --tokenizer."
            raise HoldsupError(f"it has no column '{name}'", remedy, self.path)
        column_type = schema.field(name).type
        if self.vocabulary_size is None:
            if not _is_text(column_type):
                raise HoldsupError(f"the column '{name}' is not text", "For token ids, give --tokenizer.", self.path)
            return
        item_type = getattr(column_type, "value_type", pa.null())
        if not pa.types.is_integer(item_type) or pa.types.is_dictionary(column_type):
            remedy = "For text, leave out --tokenizer."
            raise HoldsupError(f"the column '{name}' is not lists of ids", remedy, self.path)

    def _open_arrow(self) -> pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader:
        source = pa.memory_map(str(self.path))
        return pa.ipc.open_file(source) if self.is_arrow_file else pa.ipc.open_stream(source)

    def _arrow_batches(self) -> Iterator[pa.RecordBatch]:
        reader = self._open_arrow()
        if self.is_arrow_file:
            yield from map(reader.get_batch, range(reader.num_record_batches))
            return
        # A stream that was cut between two batches reads without complaint.
        with open(self.path, "rb") as file:
            file.seek(-len(ARROW_STREAM_END), os.SEEK_END)
            if file.read() != ARROW_STREAM_END:
                raise ValueError("the stream has no end marker")
        yield from reader

    def _parquet_batches(self, start: int, stop: int) -> tuple[int, Iterator[pa.RecordBatch]]:
        """Read the row groups that hold the rows [start, stop). Return their first row's number, and their batches."""
        group_edges = [0, *accumulate(self.group_sizes)]
        groups = [index for index, (begin, end) in enumerate(pairwise(group_edges)) if begin < stop and end > start]
        file = pq.ParquetFile(
            self.path, buffer_size=PARQUET_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        batches = file.iter_batches(
            batch_size=self.rows_holding(BATCH_TOKENS),
            row_groups=groups,
            columns=self.columns_to_read,
            use_threads=False,
        )
        return group_edges[groups[0]], batches

    def _as_units(self, records: pa.RecordBatch) -> Units:
        column = records.column(self.column)
        column.validate(full=True)
        if self.vocabulary_size is None:
            if pa.types.is_dictionary(column.type):
                column = column.dictionary.cast(pa.large_string()).take(column.indices)
            return texts_as_units(column)
        ids = pc.list_flatten(column).to_numpy()
        edges = edges_from_lengths(pc.list_value_length(column).fill_null(0).to_numpy())
        if MASK_COLUMN in self.columns_to_read:
            not_padding = pc.list_flatten(records.column(MASK_COLUMN)).to_numpy(zero_copy_only=False).astype(bool)
            if len(not_padding) != len(ids):
                raise ValueError(f"{MASK_COLUMN} is not as long as {self.column}")
            if not not_padding.all():
                ids = ids[not_padding]
                kept_before = edges_from_lengths(not_padding)  # for each token, how many before it are kept
                edges = kept_before[edges]
        check_ids(ids, self.vocabulary_size, self.path)
        return Units.between(ids, edges)


def _is_text(column_type: pa.DataType) -> bool:
    """Say whether a type is one of Arrow's for text. Polars writes views, and a categorical is a dictionary."""
    if pa.types.is_dictionary(column_type):
        column_type = column_type.value_type
    return column_type in (pa.string(), pa.large_string(), pa.string_view())
