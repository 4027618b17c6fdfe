"""A corpus as words: runs of Python's \\w, in lower case."""

import functools
import re
import sys
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import njit

from holdsup.engine.corpora.documents import wide_character
from holdsup.engine.corpora.units import Units
from holdsup.engine.corpora.vocabulary import Vocabulary

CASED = 0x1F000  # no letter beyond has a case
IRREGULAR = "Σİ"  # in lower case the one depends on its neighbours, and the other is two characters


class Words(NamedTuple):
    words: pa.Array
    edges: np.ndarray  # unit k has words[edges[k]:edges[k + 1]]


@functools.cache
def word_characters() -> np.ndarray:
    """For each code point, whether Python's \\w matches it."""
    everything = np.arange(sys.maxunicode + 1, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    table = np.zeros(len(everything), np.bool_)
    for run in re.finditer(r"\w+", everything):
        table[run.start() : run.end()] = True
    return table


@functools.cache
def _lower_case() -> np.ndarray:
    """For each code point, its lower case; or 0, if that is no word character."""
    lower = np.arange(sys.maxunicode + 1, dtype=np.int32)
    lower[:CASED] = [ord(chr(code).lower()[0]) for code in range(CASED)]
    return lower * word_characters()[lower]


def words_of(units: Units, vocabulary: Vocabulary) -> Words:
    spelt = _spell(*units.arrays(), vocabulary.data, vocabulary.offsets)
    text = str(spelt.data, "utf-8", "replace")
    if any(letter in text for letter in IRREGULAR):
        text = text.lower()
    data, ends, edges = _split(np.frombuffer(text.encode(), np.uint8), len(units.begins), _lower_case())
    return Words(pa.LargeStringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(data)), edges)


@njit(cache=True, nogil=True)
def _spell(ids: np.ndarray, begins: np.ndarray, ends: np.ndarray, data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The units' bytes, each unit ended by a NUL. A NUL within one becomes a space."""
    size = len(begins)
    for unit in range(len(begins)):
        for token in ids[begins[unit] : ends[unit]]:
            size += offsets[token + 1] - offsets[token]
    spelt, at = np.zeros(size, np.uint8), np.uint64(0)
    for unit in range(len(begins)):
        for token in ids[begins[unit] : ends[unit]]:
            for place in range(np.uint64(offsets[token]), np.uint64(offsets[token + 1])):
                spelt[at] = data[place] if data[place] else 32
                at += np.uint64(1)
        at += np.uint64(1)
    return spelt


@njit(cache=True, nogil=True)
def _split(text: np.ndarray, units: int, lower: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From valid UTF-8: the words' bytes end to end, where each word ends, and where each unit's words do."""
    data, ends = np.empty(len(text) * 3 // 2 + 1, np.uint8), np.empty(len(text) // 2 + 2, np.int64)
    edges = np.zeros(units + 1, np.int64)
    ends[0] = at = used = words = unit = 0
    inside = False
    while at < len(text):
        code = np.int64(text[np.uint64(at)])
        if code < 0x80:
            at += 1
        else:
            code, at = wide_character(text, at)
        letter = np.int64(lower[np.uint64(code)])
        # Words are short, so a branch at each edge of one would be mispredicted; these lines have none.
        ends[np.uint64(words + 1)] = used
        words += inside & (letter == 0)
        inside = letter != 0
        if letter < 0x80:
            data[np.uint64(used)] = letter
            used += inside
        else:
            more = 1 if letter < 0x800 else 2 if letter < 0x10000 else 3
            data[used] = 0xFF80 >> more | letter >> 6 * more
            for k in range(1, more + 1):
                data[used + k] = 0x80 | letter >> 6 * (more - k) & 0x3F
            used += more + 1
        if code == 0:
            unit += 1
            edges[unit] = words
    return data[:used], ends[: words + 1], edges
