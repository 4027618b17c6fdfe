"""Turning text into training rows: a tokenizer of whole words, and packing tokens into rows of one length."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from holdsup.errors import HoldsupError

SPECIAL_TOKEN = "<|endoftext|>"  # starts each row, pads it, and ends each background document
SPECIAL_ID = 0
BACKGROUND_WORDS = 4000  # how many of the background's commonest words get a token of their own


def word_tokenizer(texts: Iterable[str], background: Iterable[str] = ()) -> Tokenizer:
    """Build a byte-level BPE in which each word of the texts, and each common one of the background, is one token.

    Any other word is spelt in bytes.
    """
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)

    def words_in(documents: Iterable[str]) -> Iterator[str]:
        for document in documents:
            for word, _offsets in splitter.pre_tokenize_str(document):
                yield word

    single_bytes = sorted(pre_tokenizers.ByteLevel.alphabet())
    common_words = [word for word, _count in Counter(words_in(background)).most_common(BACKGROUND_WORDS)]
    distinct_tokens = dict.fromkeys([SPECIAL_TOKEN, *single_bytes, *words_in(texts), *common_words])
    vocabulary = {token: token_id for token_id, token in enumerate(distinct_tokens)}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges=[], ignore_merges=True))
    tokenizer.pre_tokenizer = splitter
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([SPECIAL_TOKEN])
    return tokenizer


def pack_sentences(sentences: Sequence[Sequence[int]], order: np.ndarray, row_length: int) -> np.ndarray:
    """Pack whole sentences into rows [rows, row_length], each starting with the special token and padded with it.

    `order` lists the sentences to pack by their numbers, and may repeat them.
    """
    longest = max(map(len, sentences))
    if longest >= row_length:
        raise HoldsupError(f"a sentence has {longest} tokens, which no row can hold", "Raise --row-length.")

    # Where each entry of `order` would start and end if all were laid end to end.
    lengths = np.array([len(sentence) for sentence in sentences])[order]
    ends = np.cumsum(lengths)
    starts = ends - lengths
    row_bounds = _row_bounds(starts, ends, capacity=row_length - 1)
    row_count = len(row_bounds) - 1
    row = np.repeat(np.arange(row_count), np.diff(row_bounds))
    row_starts = starts[row_bounds[:-1]]
    column = 1 + starts - row_starts[row]

    # There may be millions of entries, so the loop is over the positions in a sentence.
    padded = np.array([list(sentence) + [SPECIAL_ID] * (longest - len(sentence)) for sentence in sentences])
    rows = np.zeros((row_count, row_length), np.uint32)  # all SPECIAL_ID
    for position in range(longest):
        long_enough = lengths > position
        rows[row[long_enough], column[long_enough] + position] = padded[order[long_enough], position]
    return rows


def _row_bounds(starts: np.ndarray, ends: np.ndarray, capacity: int) -> list[int]:
    """Fill each row with as many sentences as fit. Return the index of each row's first, and then their number."""
    bounds = [0]
    while bounds[-1] < len(starts):
        row_end = starts[bounds[-1]] + capacity
        bounds.append(int(np.searchsorted(ends, row_end, side="right")))
    return bounds


def pack_documents(documents: list[str], tokenizer: Tokenizer, max_tokens: int, row_length: int) -> np.ndarray:
    """Join documents end to end, and cut the first `max_tokens` into rows that each start with the special token."""
    encoded = [np.array([*encoding.ids, SPECIAL_ID], np.uint32) for encoding in tokenizer.encode_batch(documents)]
    if not encoded:
        return np.empty((0, row_length), np.uint32)
    tokens = np.concatenate(encoded)[:max_tokens]
    capacity = row_length - 1
    rows = pad_to_multiple(tokens, capacity).reshape(-1, capacity)
    has_text = (rows != SPECIAL_ID).any(axis=1)
    return np.insert(rows[has_text], 0, SPECIAL_ID, axis=1)


def pad_to_multiple(tokens: np.ndarray, multiple: int) -> np.ndarray:
    """Lengthen the first axis with special tokens, until its length is a multiple of this number."""
    missing = -len(tokens) % multiple
    padding = np.full((missing, *tokens.shape[1:]), SPECIAL_ID, tokens.dtype)
    return np.concatenate([tokens, padding])
