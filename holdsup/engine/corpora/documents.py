"""A column of texts as units, in the plain form that terms have too."""

import functools
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit

from holdsup.engine.corpora.units import Units
from holdsup.files import normalise_text

COMPOSING = 0x30000  # no character beyond takes part in composition
STRIDE = 64  # bytes that are passed over together when all are ASCII


def documents(texts: pa.Array) -> Units:
    """A null is an empty document."""
    texts = texts.cast(pa.large_binary())
    texts = texts.fill_null(b"") if texts.null_count else texts
    data, edges = _buffers(texts)
    size = int(edges[-1] - edges[0])
    if (suspect := _holding(data, edges, _unsettled())).any():
        decoded = (text.decode(errors="surrogateescape") for text in texts.filter(suspect).to_pylist())
        plain = pa.array((normalise_text(text).encode(errors="surrogateescape") for text in decoded), texts.type)
        data, edges = _buffers(pc.replace_with_mask(texts, suspect, plain))
    padded, halves = _pad(data, edges)
    return Units.between(padded.view(np.uint16), halves, size)


def _buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    _, offsets, buffer = texts.buffers()
    data = np.frombuffer(buffer or b"", np.uint8)
    data.flags.writeable = False  # one array type, so one compiled version
    return data, np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1].copy()


@functools.cache
def _unsettled() -> np.ndarray:
    """For each code point, whether `plain_text` could change it or join it to the one before."""
    table = np.zeros(COMPOSING, np.bool_)
    for character in map(chr, range(0x80, COMPOSING)):
        parts = unicodedata.normalize("NFD", character)
        if parts != character or unicodedata.combining(character) or character.isspace():
            table[ord(character)] |= normalise_text(character) != character or unicodedata.combining(character) > 0
            for part in parts[1:]:
                table[ord(part)] = True
    return table


@njit(cache=True, inline="always")
def wide_character(text: np.ndarray, at: int) -> tuple[np.int64, int]:
    """The code point of the UTF-8 character, not ASCII, that starts there; and where it ends."""
    more = 1 if text[at] < 0xE0 else 2 if text[at] < 0xF0 else 3
    code = np.int64(text[at]) & 0x3F >> more
    for k in range(at + 1, min(at + 1 + more, len(text))):
        code = code << 6 | text[k] & 0x3F
    return code, at + 1 + more


@njit(cache=True, nogil=True)
def _holding(data: np.ndarray, edges: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Which documents hold one of the wanted characters, none of which is ASCII."""
    found = np.zeros(len(edges) - 1, np.bool_)
    for document in range(len(found)):
        text = data[edges[document] : edges[document + 1]]
        for low in range(0, len(text), STRIDE):
            part, bits = text[low : low + STRIDE], np.uint8(0)
            for i in range(len(part)):
                bits |= part[i]
            for at in range(low, low + len(part) if bits >= 0x80 else low):
                if text[at] >= 0xC0:
                    code, _ = wide_character(text, at)
                    found[document] |= code < len(wanted) and wanted[code]
    return found


@njit(cache=True, nogil=True)
def _pad(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Documents laid end to end, each padded to an even length; and their edges, in pairs of bytes."""
    edges = np.zeros(len(offsets), np.int64)
    edges[1:] = np.cumsum((offsets[1:] - offsets[:-1] + 1) // 2)
    padded = np.empty(2 * edges[-1], np.uint8)
    for document in range(len(offsets) - 1):
        source, target = data[offsets[document] : offsets[document + 1]], padded[2 * edges[document] :]
        for i in range(len(source)):
            target[i] = source[i]
        if len(source) % 2:
            target[len(source)] = 0xFF
    return padded, edges
