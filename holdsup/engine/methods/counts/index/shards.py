"""Checking the files of a local index. The engine trusts them, and crashes or miscounts if they are not whole."""

import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from holdsup.engine.methods.counts.index.location import Shard
from holdsup.errors import HoldsupError
from holdsup.pointers import refuse_pointer

TOKEN_WIDTHS = (1, 2, 4)  # in bytes
OFFSET_WIDTH = 8
SEPARATOR_BYTE = b"\xff"  # the token between documents has no other
SAMPLED_SUFFIXES = 256
COMPARED_BYTES = 32
SAMPLED_DOCUMENTS = 32
SAMPLED_TOKENS = 256  # of each document


def checked_token_width(shards: list[Shard]) -> int:
    """Return the bytes in a token, having checked that the files of every shard fit together."""
    widths = set()
    for shard in shards:
        for path in shard:
            refuse_pointer(path)
            if path.stat().st_size == 0:
                raise _damaged("it is empty", path)
        width = _token_width(shard)
        _require_sorted_suffixes(shard, width)
        _require_documents_at_offsets(shard, width)
        widths.add(width)
    if len(widths) > 1:
        raise _damaged("its shards have tokens of different widths", shards[0].tokenized.parent)
    return widths.pop()


def document_openings(shard: Shard, width: int) -> Iterator[list[int]]:
    """Yield the first tokens of some documents, from all over a shard."""
    tokens = np.memmap(shard.tokenized, f"<u{width}", "r")
    separator = np.iinfo(tokens.dtype).max
    for offset in _sampled_offsets(shard):
        start = offset // width + 1
        opening = [*tokens[start : start + SAMPLED_TOKENS].tolist(), separator]
        yield opening[: opening.index(separator)]


def _damaged(cause: str, path: Path) -> HoldsupError:
    return HoldsupError(f"the index is not whole: {cause}", "Fetch or build it again.", path)


def _pointer_width(shard: Shard) -> int:
    """Return the bytes in an entry of the suffix array, which are as few as can address all of the tokens."""
    return math.ceil(math.log2(shard.tokenized.stat().st_size) / 8)


def _token_width(shard: Shard) -> int:
    """Find the bytes in a token from the sizes of the files, since the suffix array has one entry for each token."""
    token_bytes = shard.tokenized.stat().st_size
    for width in TOKEN_WIDTHS:
        if token_bytes % width == 0 and shard.table.stat().st_size == token_bytes // width * _pointer_width(shard):
            return width
    raise _damaged(f"its size does not fit that of {shard.tokenized.name}", shard.table)


def _require_sorted_suffixes(shard: Shard, width: int) -> None:
    """Raise unless a sample of the suffix array points to different tokens, and in their order."""
    text = np.memmap(shard.tokenized, np.uint8, "r")
    table = np.memmap(shard.table, np.uint8, "r").reshape(-1, _pointer_width(shard))
    pointers = [int.from_bytes(entry.tobytes(), "little") for entry in table[_spread(len(table), SAMPLED_SUFFIXES)]]
    suffixes = [text[pointer : pointer + COMPARED_BYTES].tobytes() for pointer in pointers]
    point_to_tokens = all(pointer < len(text) and pointer % width == 0 for pointer in pointers)
    are_distinct = len(set(pointers)) == len(pointers)
    are_sorted = all(first <= second for first, second in pairwise(suffixes))
    if not (point_to_tokens and are_distinct and are_sorted):
        raise _damaged(f"it is not the suffix array of {shard.tokenized.name}", shard.table)


def _require_documents_at_offsets(shard: Shard, width: int) -> None:
    text = np.memmap(shard.tokenized, np.uint8, "r")
    if shard.offset.stat().st_size % OFFSET_WIDTH:
        raise _damaged("it is cut short", shard.offset)
    for offset in _sampled_offsets(shard):
        if text[offset : offset + width].tobytes() != SEPARATOR_BYTE * width:
            raise _damaged(f"it does not point to the documents of {shard.tokenized.name}", shard.offset)


def _sampled_offsets(shard: Shard) -> list[int]:
    offsets = np.memmap(shard.offset, f"<u{OFFSET_WIDTH}", "r")
    return offsets[_spread(len(offsets), SAMPLED_DOCUMENTS)].tolist()


def _spread(length: int, count: int) -> np.ndarray:
    """Return up to `count` different positions, evenly spread from the first to the last."""
    return np.unique(np.linspace(0, length - 1, count).astype(np.int64))
