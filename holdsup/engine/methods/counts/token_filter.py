"""The filter that says in which tokens a mention may start, so that the trie is walked only from those.

Each token has two masks of 32 bits: what it *needs* of the next token for a term to start in it, and what it *offers*
to the token before it. A token passes if its needs and the next token's offers have a bit in common. Most of the
bits are hashes of the next one or two bytes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from holdsup.engine.corpora.compiling import cached_njit
from holdsup.engine.corpora.utf8 import ASCII_LIMIT, FIRST_LEAD_BYTE
from holdsup.engine.corpora.vocabulary import Vocabulary
from holdsup.engine.methods.counts.characters import UNSPACED, character_kinds
from holdsup.engine.methods.counts.trie import LABEL, NEXT_EDGE, NONE, OWNER, ROOT, TARGET, TERM_END, Trie

HASH_BITS = 29  # the low bits of a mask
HASH_MULTIPLIER = 2654435761  # Knuth's
UNKNOWN_BYTE = TERM_END + 1  # hashed as the second byte, where the next token has only one

WORD_END = 1 << 29  # needed where a term ends with the token; offered by a token that may begin with no word character
ANYTHING = 1 << 30  # needed where the next token cannot rule out a mention; offered by every token
# This bit is not matched with the next token. Among needs: a term may start in the token, whatever is before it.
# Among offers: the token may end in no word character, so that a term may start with the next one.
WORD_START = 1 << 31

# A token's masks lie side by side, and are read as one number. At 8 bytes a token the filter stays in the cache.
NEEDS = 0
OFFERS = 1

# The columns of `TokenFilter.starts`.
START_OFFSET = 0  # the byte of the token at which a term may start
START_NODE = 1  # where the trie then stands at the token's end; or NONE, if a term may end sooner


class TokenFilter(NamedTuple):
    """Each token's masks, and its starts: the places in it at which a term may start."""

    masks: np.ndarray  # uint64 [tokens]: the needs in the low half, and the offers in the high half
    start_edges: np.ndarray  # [tokens + 1]: token t has starts[start_edges[t]:start_edges[t + 1]]
    starts: np.ndarray  # [starts, 2]
    node_needs: np.ndarray  # by node of the trie: what a token needs if the trie stands there at its end
    ends_unspaced: np.ndarray  # [terms]: its last character is of a script without spaces, so a letter may follow


def build_token_filter(terms: Sequence[str], trie: Trie, vocabulary: Vocabulary) -> TokenFilter:
    """Build the filter for these tokens, and the terms that the trie was built from."""
    kinds = character_kinds()
    ends_unspaced = kinds[[ord(term[-1]) for term in terms]] & UNSPACED != 0
    node_needs = _node_needs(trie.first_edges, trie.edges, trie.packed_numbers, ends_unspaced)
    masks, start_edges, starts = _filter_arrays(trie.table, node_needs, vocabulary.data, vocabulary.offsets, kinds)
    return TokenFilter(masks, start_edges, starts, node_needs, ends_unspaced)


@njit(inline="always")
def _hash_bit(first_byte: int, second_byte: int) -> int:
    """Return the bit of a mask that stands for these two bytes."""
    mixed = ((first_byte * UNKNOWN_BYTE + second_byte) * HASH_MULTIPLIER) >> 12  # the lowest bits are poorly mixed
    return 1 << (mixed % HASH_BITS)


@cached_njit()
def _node_needs(
    first_edges: np.ndarray, edges: np.ndarray, packed_numbers: np.ndarray, ends_unspaced: np.ndarray
) -> np.ndarray:
    """Return, by packed number, what a token needs if the trie stands at that node at the token's end."""
    needs = np.zeros(packed_numbers.max() + 1, np.int32)
    for node in range(len(first_edges)):
        number = packed_numbers[node]
        edge = first_edges[node]
        while edge != NONE:
            label, child, edge = edges[edge]
            if label == TERM_END:
                needs[number] |= ANYTHING if ends_unspaced[child] else WORD_END  # the child is a term
                continue
            needs[number] |= _hash_bit(label, UNKNOWN_BYTE)
            child_edge = first_edges[child]
            while child_edge != NONE:
                needs[number] |= _hash_bit(label, edges[child_edge, LABEL])
                child_edge = edges[child_edge, NEXT_EDGE]
    return needs


@cached_njit()
def _filter_arrays(
    table: np.ndarray, node_needs: np.ndarray, data: np.ndarray, offsets: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the first three fields of a `TokenFilter`."""
    token_count = len(offsets) - 1
    masks = np.zeros((token_count, 2), np.uint32)
    start_edges = np.zeros(token_count + 1, np.int32)
    starts = np.empty((len(data), 2), np.int32)
    start_count = 0
    all_bytes = data.astype(np.int64)
    # A gap is what lies between words. One byte cannot tell whether a character that is not ASCII is a gap.
    all_may_be_gap = (all_bytes >= ASCII_LIMIT) | (kinds[all_bytes] == 0)
    for token in range(token_count):
        token_bytes = all_bytes[offsets[token] : offsets[token + 1]]
        may_be_gap = all_may_be_gap[offsets[token] : offsets[token + 1]]
        masks[token, OFFERS] = _offers(token_bytes, may_be_gap)
        for offset in range(len(token_bytes)):
            may_start_unspaced = token_bytes[offset] >= FIRST_LEAD_BYTE  # and so may follow a letter
            if offset > 0 and not may_be_gap[offset - 1] and not may_start_unspaced:
                continue
            node, holds_whole_term = _walk_to_token_end(table, token_bytes, may_be_gap, offset)
            if node == NONE and not holds_whole_term:
                continue
            masks[token, NEEDS] |= ANYTHING if holds_whole_term else node_needs[node]
            if offset > 0 or may_start_unspaced:
                masks[token, NEEDS] |= WORD_START
            starts[start_count, START_OFFSET] = offset
            starts[start_count, START_NODE] = NONE if holds_whole_term else node
            start_count += 1
        start_edges[token + 1] = start_count
    return masks.view(np.uint64).ravel(), start_edges, starts[:start_count].copy()


@njit(inline="always")
def _offers(token_bytes: np.ndarray, may_be_gap: np.ndarray) -> int:
    offers = ANYTHING
    if may_be_gap[0]:
        offers |= WORD_END
    if may_be_gap[-1]:
        offers |= WORD_START
    if len(token_bytes) == 1:
        offers |= _hash_bit(token_bytes[0], UNKNOWN_BYTE)
    else:
        offers |= _hash_bit(token_bytes[0], token_bytes[1])
        if _may_end_before(1, token_bytes, may_be_gap):
            offers |= _hash_bit(token_bytes[0], TERM_END)
    return offers


@njit(inline="always")
def _may_end_before(index: int, token_bytes: np.ndarray, may_be_gap: np.ndarray) -> bool:
    """Say whether a term may end just before this byte of a token, which is not its first."""
    may_end_unspaced = token_bytes[index - 1] >= ASCII_LIMIT
    return may_be_gap[index] or may_end_unspaced


@njit(inline="always")
def _walk_to_token_end(
    table: np.ndarray, token_bytes: np.ndarray, may_be_gap: np.ndarray, offset: int
) -> tuple[int, bool]:
    """Walk the trie from `offset`. Return the node reached or NONE, and whether a term may have ended on the way."""
    node = ROOT
    holds_whole_term = False
    for index in range(offset, len(token_bytes)):
        holds_whole_term |= table[node + TERM_END, OWNER] == node and _may_end_before(index, token_bytes, may_be_gap)
        row = node + token_bytes[index]
        if table[row, OWNER] != node:
            node = NONE
            break
        node = table[row, TARGET]
    return node, holds_whole_term
