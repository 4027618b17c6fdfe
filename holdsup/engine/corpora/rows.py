"""Token data as numbered rows, and rows as tasks that end at every step asked for."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from holdsup.engine.corpora.units import Task, Units
from holdsup.errors import HoldsupError

BATCH_TOKENS = 2**21
TASK_TOKENS = 2**24
MAX_UNIT_TOKENS = 2**27


class Rows(ABC):
    """Units in their order, of which any range can be read."""

    path: Path  # to name in errors
    count: int
    tokens: int  # in all rows; an estimate will do
    size: int  # bytes on disk

    @abstractmethod
    def read(self, low: int, high: int) -> Iterator[Units]: ...

    def reaches(self, low: int, high: int) -> list[tuple[Path, int]]:
        """The files that this range reads in order, and up to which byte."""
        return []

    def span(self, tokens: int) -> int:
        """How many rows hold about that many tokens."""
        return max(1, tokens * self.count // max(self.tokens, 1))

    def batches(self, low: int, high: int) -> Iterator[tuple[int, int]]:
        return pairwise([*range(low, high, self.span(BATCH_TOKENS)), high])


def check_ids(ids: np.ndarray, vocabulary: int, path: Path) -> np.ndarray:
    """The kernel indexes tables by id unchecked, so every reader passes its ids through here."""
    if len(ids) and (ids.max() >= vocabulary or (ids.dtype.kind == "i" and ids.min() < 0)):
        bad = ids[(ids >= vocabulary) | (ids < 0)][0] if vocabulary <= np.iinfo(ids.dtype).max else ids.min()
        cause = f"token id {bad} is outside the tokenizer's {vocabulary:,} tokens"
        raise HoldsupError(cause, "Check --tokenizer and --dtype; the file may be corrupt.", path)
    return ids


@dataclass(frozen=True)
class Shard:
    path: Path
    header: int  # bytes before the first token
    tokens: int


class Stream:
    """Files of ids, end to end."""

    def __init__(self, shards: Sequence[Shard], dtype: np.dtype, vocabulary: int) -> None:
        self.shards, self.dtype, self.vocabulary = shards, dtype, vocabulary
        self.edges: list[int] = np.cumsum([0, *(shard.tokens for shard in shards)]).tolist()

    def __len__(self) -> int:
        return self.edges[-1]

    def pieces(self, low: int, high: int) -> Iterator[tuple[Shard, int, int]]:
        """The shards that hold [low, high), and which of their tokens."""
        while low < high:
            index = bisect_right(self.edges, low) - 1
            stop = min(high, self.edges[index + 1])
            yield self.shards[index], low - self.edges[index], stop - self.edges[index]
            low = stop

    def reaches(self, low: int, high: int) -> list[tuple[Path, int]]:
        return [(shard.path, shard.header + stop * self.dtype.itemsize) for shard, _, stop in self.pieces(low, high)]

    def gather(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """The ids of these ranges, end to end. Each file is opened once and read forward."""
        wanted: dict[Shard, list[tuple[int, int, int]]] = {}
        at = 0
        for low, high in zip(lows.tolist(), highs.tolist(), strict=True):
            for shard, start, stop in self.pieces(low, high):
                wanted.setdefault(shard, []).append((start, at, at + stop - start))
                at += stop - start
        if at > MAX_UNIT_TOKENS:
            cause = f"a unit is over the limit of {MAX_UNIT_TOKENS:,} tokens"
            raise HoldsupError(cause, "Count by sequence, with --row-length.", next(iter(wanted)).path)
        ids = np.empty(at, self.dtype)
        for shard, parts in wanted.items():
            with open(shard.path, "rb") as file:
                for start, begin, end in sorted(parts):
                    file.seek(shard.header + start * self.dtype.itemsize)
                    if file.readinto(ids[begin:end].data) != ids[begin:end].nbytes:
                        raise HoldsupError("the file shrank while it was read", "Count again.", shard.path)
                    check_ids(ids[begin:end], self.vocabulary, shard.path)
        return ids

    def read(self, low: int, high: int) -> np.ndarray:
        return self.gather(np.array([low]), np.array([high]))


class StreamRows(Rows):
    def __init__(self, stream: Stream, count: int, tokens: int | None = None) -> None:
        self.stream, self.count, self.tokens = stream, count, len(stream) if tokens is None else tokens
        self.path, self.size = stream.shards[-1].path, self.tokens * stream.dtype.itemsize


class Windows(StreamRows):
    """Rows of one length, in file order. With `partial`, what is left over is a last, shorter row."""

    def __init__(self, stream: Stream, length: int, partial: bool = False) -> None:
        super().__init__(stream, (len(stream) + partial * (length - 1)) // length)
        self.length = length

    def read(self, low: int, high: int) -> Iterator[Units]:
        for first, last in self.batches(low, high):
            ids = self.stream.read(first * self.length, min(last * self.length, len(self.stream)))
            yield Units.between(ids, np.minimum(np.arange(last - first + 1) * self.length, len(ids)))

    def reaches(self, low: int, high: int) -> list[tuple[Path, int]]:
        return self.stream.reaches(low * self.length, min(high * self.length, len(self.stream)))


class Listed(StreamRows):
    """Units that follow one another, with their edges listed in an index."""

    @abstractmethod
    def _edges(self, low: int, high: int) -> np.ndarray: ...

    def read(self, low: int, high: int) -> Iterator[Units]:
        for first, last in self.batches(low, high):
            edges = self._edges(first, last)
            yield Units.between(self.stream.read(edges[0], edges[-1]), edges - edges[0])

    def reaches(self, low: int, high: int) -> list[tuple[Path, int]]:
        return self.stream.reaches(*self._edges(low, high)[[0, -1]].tolist())


class Separated(StreamRows):
    """Documents between separator ids. A "row" is a token: a range owns the documents that begin in it."""

    def __init__(self, stream: Stream, separator: int) -> None:
        super().__init__(stream, len(stream))
        self.separator = separator

    def read(self, low: int, high: int) -> Iterator[Units]:
        start = self._next_start(low)
        while start < high:
            stop = self._next_start(min(start + BATCH_TOKENS, high))
            ids = self.stream.read(start, stop)
            yield split_documents(Units.between(ids, np.array([0, len(ids)])), self.separator)
            start = stop

    def _next_start(self, at: int) -> int:
        for low in range(at - 1, len(self.stream), 2**14) if at else ():
            if (
                found := np.flatnonzero(self.stream.read(low, min(low + 2**14, len(self.stream))) == self.separator)
            ).size:
                return low + int(found[0]) + 1
            if low - at > MAX_UNIT_TOKENS:
                break  # reading it reports the limit
        return len(self.stream) if at else 0

    def reaches(self, low: int, high: int) -> list[tuple[Path, int]]:
        return self.stream.reaches(low, high)


def split_documents(units: Units, separator: int) -> Units:
    """Cut adjacent units at every separator. Nothing between two separators is no document."""
    marks = np.flatnonzero(units.ids[units.begins[0] : units.ends[-1]] == separator) + units.begins[0]
    begins = np.sort(np.concatenate([units.begins, marks + 1]))
    ends = np.sort(np.concatenate([units.ends, marks]))
    return Units(units.ids, begins[ends > begins], ends[ends > begins], units.size)


def _read(rows: Rows, low: int, high: int, separator: int | None) -> Iterator[Units]:
    for units in rows.read(low, high):
        yield units if separator is None or not len(units.begins) else split_documents(units, separator)


def row_tasks(parts: Sequence[Rows], steps: Sequence[int], rows_per_step: int, separator: int | None) -> list[Task]:
    """With steps, rows past the last one are not read. With a separator, rows are cut into documents."""
    total = sum(rows.count for rows in parts)
    limits = [step * rows_per_step for step in steps] or [total]
    if limits[-1] > total:
        cause = f"step {steps[-1]:,} is beyond the data, which ends after step {total // rows_per_step:,}"
        raise HoldsupError(cause, "Add the later shards, or check --steps and --rows-per-step.", parts[-1].path)
    tasks, before = [], 0
    for rows in parts:
        end = min(rows.count, limits[-1] - before)
        inside = [limit - before for limit in limits if 0 < limit - before < end]
        for low, high in pairwise(sorted({*range(0, end, rows.span(TASK_TOKENS)), *inside, max(end, 0)})):
            read, weight = partial(_read, rows, low, high, separator), rows.size * (high - low) // rows.count
            tasks.append(Task(read, weight, rows.reaches(low, high), bisect_right(limits, before + low)))
        before += rows.count
    return tasks
