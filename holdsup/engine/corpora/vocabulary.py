"""The bytes that each token id stands for."""

import codecs
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from holdsup.errors import HoldsupError, first_line
from holdsup.files import read_text

# What a special token stands for. It is never part of UTF-8, so it is no word character and no term holds it.
BOUNDARY_BYTE = 0xFF
BOUNDARY = bytes([BOUNDARY_BYTE])
ID_BITS = 21  # so that the kernel can put three ids in one 64-bit number
MAX_SIZE = 2**ID_BITS - 1


@dataclass(frozen=True)
class Vocabulary:
    """The bytes of every token. Token t is data[offsets[t]:offsets[t + 1]], which is never empty."""

    data: np.ndarray  # uint8
    offsets: np.ndarray  # int32 [tokens + 1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def to_bytes(self, ids: np.ndarray) -> bytes:
        """Return the bytes of these tokens, end to end."""
        ids = ids.astype(np.int64)
        starts = self.offsets[ids]
        lengths = self.offsets[ids + 1] - starts
        starts_in_result = lengths.cumsum() - lengths
        sources = np.repeat(starts - starts_in_result, lengths) + np.arange(lengths.sum())
        return self.data[sources].tobytes()

    @classmethod
    def of_text(cls) -> "Vocabulary":
        """Return the vocabulary in which every pair of bytes is a token.

        Text read two bytes at a time is then token data, so one scanner serves both.
        """
        size = 2**16
        data = np.arange(size, dtype=np.uint16).view(np.uint8)
        offsets = np.arange(0, 2 * size + 1, 2, dtype=np.int32)
        return cls(data, offsets)

    @classmethod
    def of_tokenizer(cls, path: Path) -> "Vocabulary":
        """Read the vocabulary of a tokenizer.json."""
        try:
            tokenizer = json.loads(read_text(path))
            decoder_types = _decoder_types(tokenizer["decoder"] or {})
            pieces = _pieces_by_id(tokenizer)
            size = max(pieces) + 1
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise HoldsupError(f"not a tokenizer ({first_line(error)})", "Give a tokenizer.json.", path) from None
        if size > MAX_SIZE:
            raise HoldsupError(f"the tokenizer has over {MAX_SIZE:,} tokens", "Count the text itself.", path)
        decode = _choose_decoder(decoder_types, path)
        tokens = [decode(pieces.get(token_id, "")) or BOUNDARY for token_id in range(size)]
        data = np.frombuffer(b"".join(tokens), np.uint8).copy()
        offsets = np.cumsum([0, *map(len, tokens)], dtype=np.int32)
        return cls(data, offsets)


def _pieces_by_id(tokenizer: dict[str, Any]) -> dict[int, str]:
    """Return each token as the tokenizer writes it. A special token is empty."""
    vocab = tokenizer["model"]["vocab"]
    if isinstance(vocab, list):  # Unigram lists each piece with its score
        pieces = {token_id: piece for token_id, (piece, _) in enumerate(vocab)}
    else:
        pieces = {token_id: piece for piece, token_id in vocab.items()}
    for added in tokenizer["added_tokens"]:
        token_id = added["id"]
        pieces[token_id] = "" if added["special"] else added["content"]
    return pieces


def _decoder_types(decoder: dict[str, Any]) -> set[str]:
    """Return the type of this decoder, and of all those nested in it."""
    types = {decoder.get("type", "")}
    for nested in decoder.get("decoders", []):
        types |= _decoder_types(nested)
    return types


def _choose_decoder(decoder_types: set[str], path: Path) -> Callable[[str], bytes]:
    if "ByteLevel" in decoder_types:
        return _decode_byte_level
    if decoder_types & {"Metaspace", "Replace"}:
        return _decode_with_byte_fallback if "ByteFallback" in decoder_types else _decode_sentence_piece
    remedy = "Use a byte-level BPE or SentencePiece tokenizer, or count the text itself."
    raise HoldsupError("this tokenizer's tokens do not each stand for fixed bytes", remedy, path)


def _byte_level_alphabet() -> dict[int, int]:
    """Map GPT-2's code points to bytes. A printable byte stands for itself, and the others are numbered from U+0100."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    unprintable = sorted(set(range(256)) - set(printable))
    return {byte: byte for byte in printable} | dict(enumerate(unprintable, start=0x100))


_BYTE_BY_CODE_POINT = _byte_level_alphabet()


def _decode_byte_level(piece: str) -> bytes:
    try:
        data, _ = codecs.charmap_encode(piece, "strict", _BYTE_BY_CODE_POINT)
    except UnicodeEncodeError:  # an added token, such as NeoX's runs of spaces, is plain text
        return piece.encode()
    return data


def _decode_sentence_piece(piece: str) -> bytes:
    return piece.replace("▁", " ").encode()


def _decode_with_byte_fallback(piece: str) -> bytes:
    if single_byte := re.fullmatch(r"<0x([0-9A-Fa-f]{2})>", piece):
        return bytes.fromhex(single_byte[1])
    return _decode_sentence_piece(piece)
