"""UTF-8, for compiled code.

A character that is not ASCII is a lead byte and then one to three continuation bytes. The lead byte's top bits give
the character's length, and the rest are the top of its code point. Each continuation byte carries six more bits.
"""

import numpy as np
from numba import njit

ASCII_LIMIT = 0x80  # a byte or a code point below this is ASCII
FIRST_LEAD_BYTE = 0xC0
CONTINUATION_TAG = 0x80  # the top two bits of a continuation byte
TAG_MASK = 0xC0
PAYLOAD_MASK = 0x3F
PAYLOAD_BITS = 6
MAX_CHARACTER_BYTES = 4


@njit(inline="always")
def length_from_lead(byte: int) -> int:
    """Return the length of the character that this byte leads, or 0 if it is no lead byte."""
    if byte < FIRST_LEAD_BYTE or byte >= 0xF8:
        return 0
    if byte < 0xE0:
        return 2
    if byte < 0xF0:
        return 3
    return 4


@njit(inline="always")
def encoded_length(code_point: int) -> int:
    """Return how many bytes a code point that is not ASCII takes."""
    if code_point < 0x800:
        return 2
    if code_point < 0x10000:
        return 3
    return 4


@njit(inline="always")
def decode_multibyte(text: np.ndarray, start: int) -> tuple[np.int64, int]:
    """Return the code point of the character, not ASCII, that starts there, and where it ends.

    The bytes are not checked: any byte above those that lead three is taken to lead four.
    """
    lead = text[start]
    length = 4
    if lead < 0xE0:
        length = 2
    elif lead < 0xF0:
        length = 3
    code_point = np.int64(lead) & (0x7F >> length)
    for position in range(start + 1, min(start + length, len(text))):
        code_point = (code_point << PAYLOAD_BITS) | (text[position] & PAYLOAD_MASK)
    return code_point, start + length


@njit(inline="always")
def encode_multibyte(code_point: int, target: np.ndarray, start: int) -> int:
    """Write a character that is not ASCII into `target` at `start`, and return its length."""
    length = encoded_length(code_point)
    lead_tag = 0xFF00 >> length  # its low byte begins with a 1 for each byte of the character
    target[start] = lead_tag | (code_point >> (PAYLOAD_BITS * (length - 1)))
    for index in range(1, length):
        bits_after = PAYLOAD_BITS * (length - 1 - index)
        target[start + index] = CONTINUATION_TAG | ((code_point >> bits_after) & PAYLOAD_MASK)
    return length
