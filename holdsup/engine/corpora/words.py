"""Splitting a corpus into words: runs of letters, digits, _ and combining marks, in lower case."""

import functools
import re
import sys
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from holdsup.engine.corpora.compiling import cached_njit
from holdsup.engine.corpora.units import Units
from holdsup.engine.corpora.utf8 import ASCII_LIMIT, decode_multibyte, encode_multibyte
from holdsup.engine.corpora.vocabulary import Vocabulary

WORD_LIMIT = 0x40000  # no character beyond is a word character
MARKS_LIMIT = 0x1F000  # the only marks beyond are variation selectors
VARIATION_SELECTORS = slice(0xFE00, 0xFE10)  # marks that only choose a glyph, as after an emoji
CASED_LIMIT = 0x1F000  # no letter beyond has a case
# No table can lower these: the one depends on its neighbours, and the other becomes two characters.
IRREGULAR_CAPITALS = "Σİ"
END_OF_UNIT = 0  # the byte NUL
SPACE = ord(" ")
NOT_IN_A_WORD = 0  # in place of a code point


class WordBatch(NamedTuple):
    """The words of a batch of units. Unit k has words[edges[k]:edges[k + 1]]."""

    words: pa.Array
    edges: np.ndarray


@functools.cache
def word_characters() -> np.ndarray:
    """Return, for each code point, whether it is a word character to Python's regular expressions."""
    code_points = np.arange(WORD_LIMIT, dtype="<u4")
    every_character = code_points.tobytes().decode("utf-32-le", "surrogatepass")
    table = np.zeros(sys.maxunicode + 1, np.bool_)
    for run in re.finditer(r"\w+", every_character):
        table[run.start() : run.end()] = True
    return table


@functools.cache
def combining_marks() -> np.ndarray:
    """Return, for each code point, whether it changes the letter before it, as an accent or a vowel of Hindi does."""
    table = np.zeros(sys.maxunicode + 1, np.bool_)
    others = np.flatnonzero(~word_characters()[:MARKS_LIMIT]).tolist()
    table[[code_point for code_point in others if unicodedata.category(chr(code_point))[0] == "M"]] = True
    table[VARIATION_SELECTORS] = False
    return table


def is_word(text: str) -> bool:
    """Say whether a text is exactly one word."""
    code_points = [ord(character) for character in text]
    return bool(text) and bool((word_characters()[code_points] | combining_marks()[code_points]).all())


@functools.cache
def _lower_case_table() -> np.ndarray:
    """Return, for each code point, its lower case; or NOT_IN_A_WORD, if that is no word character."""
    lower = np.arange(sys.maxunicode + 1, dtype=np.int32)
    lower[:CASED_LIMIT] = [ord(chr(code_point).lower()[0]) for code_point in range(CASED_LIMIT)]
    return np.where((word_characters() | combining_marks())[lower], lower, NOT_IN_A_WORD)


def split_into_words(units: Units, vocabulary: Vocabulary) -> WordBatch:
    """Return the words of these units."""
    raw_bytes = _units_to_bytes(*units.kernel_arrays(), vocabulary.data, vocabulary.offsets)
    text = str(raw_bytes.data, "utf-8", "replace")
    if any(capital in text for capital in IRREGULAR_CAPITALS):
        text = text.lower()
    valid_bytes = np.frombuffer(text.encode(), np.uint8)
    word_bytes, word_edges, unit_edges = _find_words(valid_bytes, len(units.begins), _lower_case_table())
    words = pa.LargeStringArray.from_buffers(len(word_edges) - 1, pa.py_buffer(word_edges), pa.py_buffer(word_bytes))
    return WordBatch(words, unit_edges)


# In these kernels the busiest indices are unsigned, so that numba adds no code to wrap negative ones around.


@cached_njit(nogil=True)
def _units_to_bytes(
    ids: np.ndarray, begins: np.ndarray, ends: np.ndarray, data: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return the units' bytes, with END_OF_UNIT after each. Within a unit, that byte becomes a space."""
    size = len(begins)
    for unit in range(len(begins)):
        for token in ids[begins[unit] : ends[unit]]:
            size += offsets[token + 1] - offsets[token]
    text = np.zeros(size, np.uint8)
    written = np.uint64(0)
    for unit in range(len(begins)):
        for token in ids[begins[unit] : ends[unit]]:
            for source in range(np.uint64(offsets[token]), np.uint64(offsets[token + 1])):
                text[written] = SPACE if data[source] == END_OF_UNIT else data[source]
                written += np.uint64(1)
        written += np.uint64(1)  # past a 0, which is END_OF_UNIT
    return text


@cached_njit(nogil=True)
def _find_words(text: np.ndarray, unit_count: int, lower_case: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split valid UTF-8. Return the words' bytes end to end, the words' edges in bytes, and the units' in words."""
    word_bytes = np.empty(len(text) * 3 // 2 + 1, np.uint8)  # a letter of two bytes may take three in lower case
    word_edges = np.empty(len(text) // 2 + 2, np.int64)  # a word and the gap after it take at least two bytes
    unit_edges = np.zeros(unit_count + 1, np.int64)
    word_edges[0] = 0
    position = 0
    written = 0
    words_ended = 0
    units_ended = 0
    in_word = False
    while position < len(text):
        code_point = np.int64(text[np.uint64(position)])
        if code_point < ASCII_LIMIT:
            position += 1
        else:
            code_point, position = decode_multibyte(text, position)
        letter = np.int64(lower_case[np.uint64(code_point)])

        # Words are short, so a branch at each edge of one would be mispredicted. Instead an edge and a byte are
        # always written, and adding a bool to the count decides whether they are kept.
        word_edges[np.uint64(words_ended + 1)] = written
        words_ended += in_word & (letter == NOT_IN_A_WORD)
        in_word = letter != NOT_IN_A_WORD
        if letter < ASCII_LIMIT:
            word_bytes[np.uint64(written)] = letter
            written += in_word
        else:
            written += encode_multibyte(letter, word_bytes, written)

        if code_point == END_OF_UNIT:
            units_ended += 1
            unit_edges[units_ended] = words_ended
    return word_bytes[:written], word_edges[: words_ended + 1], unit_edges
