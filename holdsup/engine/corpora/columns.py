"""Readers of Arrow and Parquet files: a column of text, or of token ids."""

from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from holdsup.engine.corpora.documents import documents
from holdsup.engine.corpora.rows import BATCH_TOKENS, Rows, check_ids
from holdsup.engine.corpora.text import blaming
from holdsup.engine.corpora.units import Units
from holdsup.errors import HoldsupError, suggest_choice

MASK = "attention_mask"


class Column(Rows):
    """One row a unit. `vocabulary` is None for text."""

    def __init__(self, path: Path, name: str, vocabulary: int | None) -> None:
        self.path, self.name, self.vocabulary, self.size = path, name, vocabulary, path.stat().st_size
        with blaming(path):
            with open(path, "rb") as file:
                self.magic = file.read(6)
            if self.magic.startswith(b"PAR1"):
                about = pq.read_metadata(path)
                groups = [about.row_group(group) for group in range(about.num_row_groups)]
                schema, self.groups = about.schema.to_arrow_schema(), [group.num_rows for group in groups]
                self.tokens = sum(group.total_byte_size for group in groups) // 2
            else:
                schema, self.groups = self._arrow().schema, [len(batch) for batch in self._arrow_batches()]
                self.tokens = self.size // 2
        self.count = sum(self.groups)
        if name not in schema.names:
            remedy = suggest_choice(name, schema.names) + " --field names the column; token ids need --tokenizer."
            raise HoldsupError(f"it has no column '{name}'", remedy, path)
        kind = schema.field(name).type
        if vocabulary is None and not (pa.types.is_string(kind) or pa.types.is_large_string(kind)):
            raise HoldsupError(f"the column '{name}' is not text", "For token ids, give --tokenizer.", path)
        if vocabulary is not None and not pa.types.is_integer(getattr(kind, "value_type", pa.null())):
            raise HoldsupError(f"the column '{name}' is not lists of ids", "For text, leave out --tokenizer.", path)
        self.columns = [name, MASK] if vocabulary is not None and MASK in schema.names else [name]

    def _arrow(self) -> pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader:
        return (pa.ipc.open_file if self.magic == b"ARROW1" else pa.ipc.open_stream)(pa.memory_map(str(self.path)))

    def _arrow_batches(self) -> Iterator[pa.RecordBatch]:
        reader = self._arrow()
        if self.magic == b"ARROW1":
            yield from map(reader.get_batch, range(reader.num_record_batches))
            return
        with open(self.path, "rb") as file:  # cut between two batches, a stream reads without complaint
            file.seek(-8, 2)
            if file.read() != b"\xff\xff\xff\xff\0\0\0\0":
                raise ValueError("the stream has no end marker")
        yield from reader

    def span(self, tokens: int) -> int:
        """Never less than a Parquet row group for a task, which can only be read from its start."""
        whole = self.magic.startswith(b"PAR1") and tokens > BATCH_TOKENS
        group = max(self.groups, default=1) if whole else 1
        return max(1, super().span(tokens) // max(group, 1)) * max(group, 1)

    def read(self, low: int, high: int) -> Iterator[Units]:
        with blaming(self.path):
            at, batches = 0, self._arrow_batches()
            if self.magic.startswith(b"PAR1"):
                edges = [0, *accumulate(self.groups)]
                groups = [g for g in range(len(self.groups)) if edges[g] < high and edges[g + 1] > low]
                file = pq.ParquetFile(self.path, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
                at = edges[groups[0]]
                batches = file.iter_batches(self.span(BATCH_TOKENS), groups, self.columns, use_threads=False)
            for batch in batches:
                for first, last in self.batches(max(low, at), min(high, at + len(batch))):
                    yield self._units(batch.slice(first - at, last - first))
                if (at := at + len(batch)) >= high:
                    return

    def reaches(self, low: int, high: int) -> list[tuple[Path, int]]:
        return [(self.path, self.size * high // self.count)]

    def _units(self, batch: pa.RecordBatch) -> Units:
        column = batch.column(self.name)
        column.validate(full=True)
        if self.vocabulary is None:
            return documents(column)
        ids = pc.list_flatten(column).to_numpy()
        edges = np.concatenate([[0], np.cumsum(pc.list_value_length(column).fill_null(0).to_numpy())])
        if MASK in self.columns:
            real = pc.list_flatten(batch.column(MASK)).to_numpy(zero_copy_only=False).astype(bool)
            if len(real) != len(ids):
                raise ValueError(f"{MASK} is not as long as {self.name}")
            if not real.all():
                ids, edges = ids[real], np.concatenate([[0], np.cumsum(real)])[edges]
        return Units.between(check_ids(ids, self.vocabulary, self.path), edges)
