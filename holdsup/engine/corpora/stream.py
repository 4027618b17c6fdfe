"""Files of token ids, read as one long array."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from holdsup.engine.corpora.units import ReadExtent
from holdsup.errors import HoldsupError

MAX_UNIT_TOKENS = 2**27


def check_ids(ids: np.ndarray, vocabulary_size: int, path: Path) -> None:
    """Refuse ids outside the vocabulary.

    The kernel indexes tables by id without checking, so every reader passes its ids through here.
    """
    if len(ids) == 0:
        return
    too_high = ids.max() >= vocabulary_size
    negative = ids.dtype.kind == "i" and ids.min() < 0
    if not too_high and not negative:
        return
    type_can_be_too_high = vocabulary_size <= np.iinfo(ids.dtype).max
    bad_id = ids[(ids >= vocabulary_size) | (ids < 0)][0] if type_can_be_too_high else ids.min()
    cause = f"token id {bad_id} is outside the tokenizer's {vocabulary_size:,} tokens"
    raise HoldsupError(cause, "Check --tokenizer and --dtype; the file may be corrupt.", path)


@dataclass(frozen=True)
class Shard:
    """One file of token ids."""

    path: Path
    header_bytes: int  # before the first token
    token_count: int


class TokenStream:
    """The ids of several shards, end to end."""

    def __init__(self, shards: Sequence[Shard], dtype: np.dtype, vocabulary_size: int) -> None:
        self.shards = shards
        self.dtype = dtype
        self.vocabulary_size = vocabulary_size
        self._shard_edges: list[int] = np.cumsum([0, *(shard.token_count for shard in shards)]).tolist()

    def __len__(self) -> int:
        return self._shard_edges[-1]

    def extents(self, start: int, stop: int) -> list[ReadExtent]:
        """Say how far into each file the tokens [start, stop) go."""
        return [
            ReadExtent(shard.path, self._byte_offset(shard, shard_stop))
            for shard, _, shard_stop in self._split_by_shard(start, stop)
        ]

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return the ids of the tokens [start, stop)."""
        return self.read_ranges(np.array([start]), np.array([stop]))

    def read_ranges(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Return the ids of these ranges, end to end. Each file is opened once and read forward."""
        # Each read is (first token in the shard, begin in the result, end in the result). These are plain tuples
        # because shuffled data makes one for every document.
        reads: dict[Shard, list[tuple[int, int, int]]] = {}
        total = 0
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            for shard, shard_start, shard_stop in self._split_by_shard(start, stop):
                length = shard_stop - shard_start
                reads.setdefault(shard, []).append((shard_start, total, total + length))
                total += length
        if total > MAX_UNIT_TOKENS:
            cause = f"a unit is over the limit of {MAX_UNIT_TOKENS:,} tokens"
            first_shard = next(iter(reads))
            raise HoldsupError(cause, "Count by sequence, with --row-length.", first_shard.path)

        ids = np.empty(total, self.dtype)
        for shard, shard_reads in reads.items():
            with open(shard.path, "rb") as file:
                for shard_start, begin, end in sorted(shard_reads):
                    target = ids[begin:end]
                    file.seek(self._byte_offset(shard, shard_start))
                    if file.readinto(target.data) != target.nbytes:
                        raise HoldsupError("the file shrank while it was read", "Count again.", shard.path)
                    check_ids(target, self.vocabulary_size, shard.path)
        return ids

    def _split_by_shard(self, start: int, stop: int) -> Iterator[tuple[Shard, int, int]]:
        """Yield each shard that holds some of the tokens [start, stop), with their start and stop within it."""
        while start < stop:
            index = bisect_right(self._shard_edges, start) - 1
            tokens_before = self._shard_edges[index]
            piece_stop = min(stop, self._shard_edges[index + 1])
            yield self.shards[index], start - tokens_before, piece_stop - tokens_before
            start = piece_stop

    def _byte_offset(self, shard: Shard, token: int) -> int:
        return shard.header_bytes + token * self.dtype.itemsize
