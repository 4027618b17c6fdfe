"""Data as numbered rows, and rows as tasks that end at every step asked for."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from holdsup.engine.corpora.stream import MAX_UNIT_TOKENS, TokenStream
from holdsup.engine.corpora.units import ReadExtent, ReadTask, Units
from holdsup.errors import HoldsupError

BATCH_TOKENS = 2**21
TASK_TOKENS = 2**24
SEARCH_TOKENS = 2**14  # read at a time in looking for the next separator


class RowReader(ABC):
    """Rows in their order, of which any range can be read."""

    path: Path  # to name in errors
    row_count: int
    token_count: int  # in all rows; an estimate will do
    disk_bytes: int

    @abstractmethod
    def read(self, start: int, stop: int) -> Iterator[Units]:
        """Yield the rows [start, stop) in batches."""

    def extents(self, start: int, stop: int) -> list[ReadExtent]:
        """Say how far into each file the rows [start, stop) go. Files that are read out of order are left out."""
        return []

    def rows_holding(self, tokens: int) -> int:
        """Return how many rows hold about that many tokens."""
        return max(1, tokens * self.row_count // max(self.token_count, 1))

    def batch_ranges(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Cut the rows [start, stop) into batches, and yield the start and stop of each."""
        return pairwise([*range(start, stop, self.rows_holding(BATCH_TOKENS)), stop])


class StreamRows(RowReader):
    """Rows whose ids come from a token stream."""

    def __init__(self, stream: TokenStream, row_count: int, token_count: int | None = None) -> None:
        self.stream = stream
        self.path = stream.shards[-1].path
        self.row_count = row_count
        self.token_count = len(stream) if token_count is None else token_count
        self.disk_bytes = self.token_count * stream.dtype.itemsize


class FixedLengthRows(StreamRows):
    """Rows of one length, in file order. With `keep_remainder`, what is left over is a last, shorter row."""

    def __init__(self, stream: TokenStream, row_length: int, keep_remainder: bool = False) -> None:
        row_count, remainder = divmod(len(stream), row_length)
        if keep_remainder and remainder:
            row_count += 1
        super().__init__(stream, row_count)
        self.row_length = row_length

    def read(self, start: int, stop: int) -> Iterator[Units]:
        """Yield the rows [start, stop) in batches."""
        for batch_start, batch_stop in self.batch_ranges(start, stop):
            ids = self.stream.read(*self._token_range(batch_start, batch_stop))
            edges = np.arange(batch_stop - batch_start + 1) * self.row_length
            yield Units.between(ids, np.minimum(edges, len(ids)))

    def extents(self, start: int, stop: int) -> list[ReadExtent]:
        """Say how far into each file the rows [start, stop) go."""
        return self.stream.extents(*self._token_range(start, stop))

    def _token_range(self, start: int, stop: int) -> tuple[int, int]:
        return start * self.row_length, min(stop * self.row_length, len(self.stream))


class IndexedRows(StreamRows):
    """Rows that follow one another, with their edges listed in an index."""

    @abstractmethod
    def _token_edges(self, start: int, stop: int) -> np.ndarray:
        """Return the token at which each of the rows [start, stop) begins, and then where the last one ends."""

    def read(self, start: int, stop: int) -> Iterator[Units]:
        """Yield the rows [start, stop) in batches."""
        for batch_start, batch_stop in self.batch_ranges(start, stop):
            edges = self._token_edges(batch_start, batch_stop)
            ids = self.stream.read(edges[0], edges[-1])
            yield Units.between(ids, edges - edges[0])

    def extents(self, start: int, stop: int) -> list[ReadExtent]:
        """Say how far into each file the rows [start, stop) go."""
        edges = self._token_edges(start, stop)
        return self.stream.extents(int(edges[0]), int(edges[-1]))


class SeparatedDocuments(StreamRows):
    """Documents between separator ids.

    Documents cannot be numbered without reading them all. So here a "row" is one token, and a range of rows stands
    for the documents that begin in it.
    """

    def __init__(self, stream: TokenStream, separator: int) -> None:
        super().__init__(stream, row_count=len(stream))
        self.separator = separator

    def read(self, start: int, stop: int) -> Iterator[Units]:
        """Yield, in batches, the documents that begin in the tokens [start, stop)."""
        batch_start = self._next_document_start(start)
        while batch_start < stop:
            batch_stop = self._next_document_start(min(batch_start + BATCH_TOKENS, stop))
            ids = self.stream.read(batch_start, batch_stop)
            one_unit = Units.between(ids, np.array([0, len(ids)]))
            yield split_documents(one_unit, self.separator)
            batch_start = batch_stop

    def extents(self, start: int, stop: int) -> list[ReadExtent]:
        """Say how far into each file the tokens [start, stop) go."""
        return self.stream.extents(start, stop)

    def _next_document_start(self, position: int) -> int:
        """Return the first token from `position` on that begins a document, or else the end of the stream."""
        if position == 0:
            return 0
        stream_end = len(self.stream)
        for search_start in range(position - 1, stream_end, SEARCH_TOKENS):
            ids = self.stream.read(search_start, min(search_start + SEARCH_TOKENS, stream_end))
            separators = np.flatnonzero(ids == self.separator)
            if separators.size:
                return search_start + int(separators[0]) + 1
            if search_start - position > MAX_UNIT_TOKENS:
                break  # reading so long a document reports the limit
        return stream_end


def split_documents(units: Units, separator: int) -> Units:
    """Cut adjacent units at every separator. Two separators in a row make no empty document."""
    first_token = units.begins[0]
    separators = np.flatnonzero(units.ids[first_token : units.ends[-1]] == separator) + first_token
    begins = np.sort(np.concatenate([units.begins, separators + 1]))
    ends = np.sort(np.concatenate([units.ends, separators]))
    not_empty = ends > begins
    return Units(units.ids, begins[not_empty], ends[not_empty], units.size)


def row_tasks(
    readers: Sequence[RowReader], steps: Sequence[int] = (), rows_per_step: int = 1, separator: int | None = None
) -> list[ReadTask]:
    """Cut the readers' rows into tasks, none of which crosses one of the steps.

    With steps, rows past the last one are not read. With a separator, rows are cut into documents.
    """
    total_rows = sum(reader.row_count for reader in readers)
    step_ends = [step * rows_per_step for step in steps] or [total_rows]
    if step_ends[-1] > total_rows:
        cause = f"step {steps[-1]:,} is beyond the data, which ends after step {total_rows // rows_per_step:,}"
        raise HoldsupError(cause, "Add the later shards, or check --steps and --rows-per-step.", readers[-1].path)

    tasks = []
    rows_before = 0
    for reader in readers:
        own_step_ends = [step_end - rows_before for step_end in step_ends]
        for start, stop in pairwise(_task_edges(reader, own_step_ends)):
            task = ReadTask(
                read=partial(_read_rows, reader, start, stop, separator),
                disk_bytes=reader.disk_bytes * (stop - start) // reader.row_count,
                extents=reader.extents(start, stop),
                step_index=bisect_right(own_step_ends, start),
            )
            tasks.append(task)
        rows_before += reader.row_count
    return tasks


def _task_edges(reader: RowReader, step_ends: list[int]) -> list[int]:
    """Return the rows at which to cut one reader. `step_ends` are counted from its own first row."""
    end = min(reader.row_count, step_ends[-1])
    if end <= 0:
        return []
    regular_cuts = range(0, end, reader.rows_holding(TASK_TOKENS))
    step_cuts = [step_end for step_end in step_ends if 0 < step_end < end]
    return sorted({*regular_cuts, *step_cuts, end})


def _read_rows(reader: RowReader, start: int, stop: int, separator: int | None) -> Iterator[Units]:
    for units in reader.read(start, stop):
        if separator is None or len(units.begins) == 0:
            yield units
        else:
            yield split_documents(units, separator)
