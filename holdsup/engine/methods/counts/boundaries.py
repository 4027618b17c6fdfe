"""Whether the character beside a mention is a word character, when its bytes may be spread over several tokens.

Here a *position* is an index into the ids, and a *cursor* is an index into the vocabulary's bytes.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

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
    """A vocabulary in a form that compiled code can take, with the table of word characters."""

    data: np.ndarray
    offsets: np.ndarray  # token t is data[offsets[t]:offsets[t + 1]]
    is_word: np.ndarray  # by code point


@njit(cache=True, nogil=True)
def multibyte_word_at(ids: np.ndarray, position: int, cursor: int, unit_end: int, tokens: TokenBytes) -> bool:
    """Say whether a word character that is not ASCII starts at the cursor, in the token at that position."""
    length = length_from_lead(tokens.data[cursor])
    packed = np.int64(0)
    for _ in range(length):
        if cursor == tokens.offsets[ids[position] + 1]:
            position += 1
            if position == unit_end:
                return False
            cursor = tokens.offsets[ids[position]]
        packed = (packed << 8) | np.int64(tokens.data[cursor])
        cursor += 1
    return length > 0 and _is_word_character(packed, length, tokens.is_word)


@njit(cache=True, nogil=True)
def multibyte_word_before(ids: np.ndarray, position: int, cursor: int, unit_begin: int, tokens: TokenBytes) -> bool:
    """Say whether a word character that is not ASCII ends just before the cursor, in the token at that position."""
    packed = np.int64(0)
    for length in range(1, MAX_CHARACTER_BYTES + 1):
        if cursor == tokens.offsets[ids[position]]:
            position -= 1
            if position < unit_begin:
                return False
            cursor = tokens.offsets[ids[position] + 1]
        cursor -= 1
        byte = tokens.data[cursor]
        packed |= np.int64(byte) << (8 * (length - 1))
        if (byte & TAG_MASK) != CONTINUATION_TAG:
            return length_from_lead(byte) == length and _is_word_character(packed, length, tokens.is_word)
    return False


@njit(inline="always")
def _is_word_character(packed: Any, length: int, is_word: np.ndarray) -> bool:
    """Say whether `length` bytes, packed with the first one highest, are one well-formed word character."""
    lead = packed >> (8 * (length - 1))
    code_point = lead & (0x7F >> length)
    for bytes_after in range(length - 2, -1, -1):
        byte = packed >> (8 * bytes_after)
        if (byte & TAG_MASK) != CONTINUATION_TAG:
            return False
        code_point = (code_point << PAYLOAD_BITS) | (byte & PAYLOAD_MASK)
    is_shortest_form = code_point >= ASCII_LIMIT and encoded_length(code_point) == length
    return is_shortest_form and code_point < len(is_word) and is_word[code_point]
