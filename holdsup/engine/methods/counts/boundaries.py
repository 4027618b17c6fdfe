"""The kind of a character at the edge of a mention, when its bytes may be spread over several tokens.

Here a *position* is an index into the ids, and a *cursor* is an index into the vocabulary's bytes.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from holdsup.engine.corpora.compiling import cached_njit
from holdsup.engine.corpora.utf8 import (
    ASCII_LIMIT,
    CONTINUATION_TAG,
    MAX_CHARACTER_BYTES,
    PAYLOAD_BITS,
    PAYLOAD_MASK,
    TAG_MASK,
    encoded_length,
    length_from_lead,
)


class TokenBytes(NamedTuple):
    """A vocabulary in a form that compiled code can take, with the kind of each character."""

    data: np.ndarray
    offsets: np.ndarray  # token t is data[offsets[t]:offsets[t + 1]]
    kinds: np.ndarray  # by code point; see `characters`


@cached_njit(nogil=True)
def multibyte_kind_at(ids: np.ndarray, position: int, cursor: int, unit_end: int, tokens: TokenBytes) -> int:
    """Return the kind of the character that starts at the cursor, in the token at that position. ASCII gives 0."""
    length = length_from_lead(tokens.data[cursor])
    packed = np.int64(0)
    for _ in range(length):
        if cursor == tokens.offsets[ids[position] + 1]:
            position += 1
            if position == unit_end:
                return 0
            cursor = tokens.offsets[ids[position]]
        packed = (packed << 8) | np.int64(tokens.data[cursor])
        cursor += 1
    return _kind_of_bytes(packed, length, tokens.kinds) if length > 0 else 0


@cached_njit(nogil=True)
def multibyte_kind_before(ids: np.ndarray, position: int, cursor: int, unit_begin: int, tokens: TokenBytes) -> int:
    """Return the kind of the character that ends at the cursor, in the token at that position. ASCII gives 0."""
    packed = np.int64(0)
    for length in range(1, MAX_CHARACTER_BYTES + 1):
        if cursor == tokens.offsets[ids[position]]:
            position -= 1
            if position < unit_begin:
                return 0
            cursor = tokens.offsets[ids[position] + 1]
        cursor -= 1
        byte = tokens.data[cursor]
        packed |= np.int64(byte) << (8 * (length - 1))
        if (byte & TAG_MASK) != CONTINUATION_TAG:
            return _kind_of_bytes(packed, length, tokens.kinds) if length_from_lead(byte) == length else 0
    return 0


@njit(inline="always")
def _kind_of_bytes(packed: Any, length: int, kinds: np.ndarray) -> int:
    """Return the kind of `length` bytes, packed with the first one highest; or 0, if they are not one character."""
    lead = packed >> (8 * (length - 1))
    code_point = lead & (0x7F >> length)
    for bytes_after in range(length - 2, -1, -1):
        byte = packed >> (8 * bytes_after)
        if (byte & TAG_MASK) != CONTINUATION_TAG:
            return 0
        code_point = (code_point << PAYLOAD_BITS) | (byte & PAYLOAD_MASK)
    is_shortest_form = code_point >= ASCII_LIMIT and encoded_length(code_point) == length
    return kinds[code_point] if is_shortest_form and code_point < len(kinds) else 0
