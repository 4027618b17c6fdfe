"""Turning a column of texts into units, normalised in the same way as the terms that are counted."""

import functools
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from holdsup.engine.corpora.compiling import cached_njit
from holdsup.engine.corpora.units import Units
from holdsup.engine.corpora.utf8 import ASCII_LIMIT, FIRST_LEAD_BYTE, decode_multibyte
from holdsup.engine.corpora.vocabulary import BOUNDARY_BYTE
from holdsup.files import normalise_text

COMPOSITION_LIMIT = 0x30000  # no character beyond takes part in Unicode composition
CHUNK_BYTES = 64  # that are skipped together when all are ASCII


def texts_as_units(texts: pa.Array) -> Units:
    """Make each text a unit, whose ids are its bytes two at a time. A null is an empty document."""
    texts = texts.cast(pa.large_binary())
    if texts.null_count:
        texts = texts.fill_null(b"")
    data, edges = _bytes_and_edges(texts)
    size = int(edges[-1] - edges[0])

    # Normalising is slow, so it is done only to the texts that it could change.
    may_change = _which_contain(data, edges, _changed_by_normalising())
    if may_change.any():
        normalised = pa.array(map(_normalise_bytes, texts.filter(may_change).to_pylist()), texts.type)
        data, edges = _bytes_and_edges(pc.replace_with_mask(texts, may_change, normalised))

    padded, id_edges = _pad_to_even_lengths(data, edges)
    return Units.between(padded.view(np.uint16), id_edges, size)


def _normalise_bytes(text: bytes) -> bytes:
    return normalise_text(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _bytes_and_edges(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return Arrow's own buffer of bytes, in which text k is data[edges[k]:edges[k + 1]]."""
    _, offsets_buffer, data_buffer = texts.buffers()
    data = np.frombuffer(data_buffer or b"", np.uint8)
    data.flags.writeable = False  # one array type, so one compiled version
    offsets = np.frombuffer(offsets_buffer, np.int64)
    return data, offsets[texts.offset : texts.offset + len(texts) + 1].copy()


@functools.cache
def _changed_by_normalising() -> np.ndarray:
    """Return, for each code point, whether `normalise_text` could change it or join it to the one before."""
    table = np.zeros(COMPOSITION_LIMIT, np.bool_)
    for character in map(chr, range(ASCII_LIMIT, COMPOSITION_LIMIT)):
        decomposed = unicodedata.normalize("NFD", character)
        is_combining = unicodedata.combining(character) > 0
        if decomposed != character or is_combining or character.isspace():
            table[ord(character)] |= is_combining or normalise_text(character) != character
            for joining_part in decomposed[1:]:
                table[ord(joining_part)] = True
    return table


@cached_njit(nogil=True)
def _which_contain(data: np.ndarray, edges: np.ndarray, is_sought: np.ndarray) -> np.ndarray:
    """Return, for each text, whether it holds a code point marked in `is_sought`. None of those may be ASCII."""
    contains = np.zeros(len(edges) - 1, np.bool_)
    for index in range(len(contains)):
        text = data[edges[index] : edges[index + 1]]
        for chunk_start in range(0, len(text), CHUNK_BYTES):
            chunk = text[chunk_start : chunk_start + CHUNK_BYTES]
            all_bits = np.uint8(0)
            for i in range(len(chunk)):  # a loop by index, which the compiler does many bytes at a time
                all_bits |= chunk[i]
            if all_bits < ASCII_LIMIT:
                continue
            for position in range(chunk_start, chunk_start + len(chunk)):
                if text[position] >= FIRST_LEAD_BYTE:
                    code_point, _ = decode_multibyte(text, position)
                    contains[index] |= code_point < len(is_sought) and is_sought[code_point]
    return contains


@cached_njit(nogil=True)
def _pad_to_even_lengths(data: np.ndarray, byte_edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the texts end to end, each padded to an even length; and their edges, counted in pairs of bytes."""
    lengths = byte_edges[1:] - byte_edges[:-1]
    pair_edges = np.zeros(len(byte_edges), np.int64)
    pair_edges[1:] = np.cumsum((lengths + 1) // 2)
    padded = np.empty(2 * pair_edges[-1], np.uint8)
    for index in range(len(lengths)):
        source = data[byte_edges[index] : byte_edges[index + 1]]
        target = padded[2 * pair_edges[index] :]
        for i in range(len(source)):
            target[i] = source[i]
        if len(source) % 2:
            target[len(source)] = BOUNDARY_BYTE
    return padded, pair_edges
