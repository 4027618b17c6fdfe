"""The bytes that each token id stands for."""

import codecs
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from holdsup.errors import HoldsupError, first_line
from holdsup.files import read_text

BOUNDARY = b"\xff"  # never part of UTF-8, so it is no word character and no term holds it
MAX_SIZE = 2**21 - 1  # so that the kernel can put three ids in one number


@dataclass(frozen=True)
class Vocabulary:
    data: np.ndarray  # uint8: every token's bytes, end to end
    offsets: np.ndarray  # int32 [tokens + 1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def spell(self, ids: np.ndarray) -> bytes:
        ids = ids.astype(np.int64)
        starts, sizes = self.offsets[ids], self.offsets[ids + 1] - self.offsets[ids]
        return self.data[np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())].tobytes()

    @classmethod
    def of_text(cls) -> "Vocabulary":
        """Text read two bytes at a time is token data, so one scanner serves both."""
        return cls(np.arange(2**16, dtype=np.uint16).view(np.uint8), np.arange(0, 2**17 + 1, 2, dtype=np.int32))

    @classmethod
    def of_tokenizer(cls, path: Path) -> "Vocabulary":
        try:
            data = json.loads(read_text(path))
            steps, vocabulary = _decoder_steps(data["decoder"] or {}), data["model"]["vocab"]
            listed = isinstance(vocabulary, list)  # Unigram lists each piece with its score
            pieces = {n: p for n, (p, _) in enumerate(vocabulary)} if listed else {n: p for p, n in vocabulary.items()}
            pieces |= {added["id"]: "" if added["special"] else added["content"] for added in data["added_tokens"]}
            size = max(pieces) + 1
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise HoldsupError(f"not a tokenizer ({first_line(error)})", "Give a tokenizer.json.", path) from None
        if size > MAX_SIZE:
            raise HoldsupError(f"the tokenizer has over {MAX_SIZE:,} tokens", "Count the text itself.", path)
        if "ByteLevel" in steps:
            spell = _byte_level
        elif steps & {"Metaspace", "Replace"}:
            spell = _with_byte_fallback if "ByteFallback" in steps else _sentence_piece
        else:
            remedy = "Use a byte-level BPE or SentencePiece tokenizer, or count the text itself."
            raise HoldsupError("this tokenizer's tokens do not each stand for fixed bytes", remedy, path)
        tokens = [spell(pieces.get(number, "")) or BOUNDARY for number in range(size)]
        return cls(np.frombuffer(b"".join(tokens), np.uint8).copy(), np.cumsum([0, *map(len, tokens)], dtype=np.int32))


def _decoder_steps(decoder: dict[str, Any]) -> set[str]:
    return {decoder.get("type", "")}.union(*map(_decoder_steps, decoder.get("decoders", [])))


# GPT-2's alphabet: a printable byte stands for itself, and the others are numbered from U+0100.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {b: b for b in _PRINTABLE} | {256 + n: b for n, b in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))}


def _byte_level(piece: str) -> bytes:
    try:
        return codecs.charmap_encode(piece, "strict", _BYTE_OF)[0]
    except UnicodeEncodeError:  # an added token, such as NeoX's runs of spaces, is plain text
        return piece.encode()


def _sentence_piece(piece: str) -> bytes:
    return piece.replace("▁", " ").encode()


def _with_byte_fallback(piece: str) -> bytes:
    return bytes.fromhex(piece[3:5]) if re.fullmatch(r"<0x[0-9A-Fa-f]{2}>", piece) else _sentence_piece(piece)
