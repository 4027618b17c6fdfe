"""The compiled scan: pick out the tokens in which a mention may start, then walk the trie from those few.

A *position* is an index into the ids. A *cursor* is an index into the vocabulary's bytes. A *place* is a position and
a byte of that token in one number, so that places compare in the order of the text.

The busiest indices are unsigned, so that numba adds no code to wrap negative ones around.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from holdsup.engine.corpora.compiling import cached_njit
from holdsup.engine.corpora.utf8 import ASCII_LIMIT
from holdsup.engine.corpora.vocabulary import BOUNDARY_BYTE
from holdsup.engine.methods.counts.boundaries import TokenBytes, multibyte_kind_at, multibyte_kind_before
from holdsup.engine.methods.counts.candidates import (
    BLOCK_TOKENS,
    ONE,
    CandidateBuffers,
    find_candidates,
    remember_bigram,
)
from holdsup.engine.methods.counts.characters import MARK, UNSPACED, WORD
from holdsup.engine.methods.counts.token_filter import ANYTHING, START_NODE, START_OFFSET, TokenFilter
from holdsup.engine.methods.counts.trie import OWNER, ROOT, TARGET, TERM_END

PLACES_PER_TOKEN = 2**20  # a place is position * PLACES_PER_TOKEN + byte

# The columns of `ScanState.terms`. A term's values share one row, so that they share a cache line.
MENTIONS = 0
UNITS = 1
LAST_UNIT = 2  # the latest unit of this batch that mentions the term
FIRST_END = 3  # the place at which its first mention in that unit ends
LAST_START = 4  # the place at which its last mention in that unit starts
TERM_COLUMNS = 5


class PairIndex(NamedTuple):
    """The pairs, sorted by subject. Those of term t are numbered from edges[t] up to edges[t + 1]."""

    edges: np.ndarray  # [terms + 1]
    objects: np.ndarray  # [pairs]


class ScanState(NamedTuple):
    """What the scan writes."""

    terms: np.ndarray  # [terms, TERM_COLUMNS]
    pair_units: np.ndarray  # [pairs]: the units that each pair shares
    terms_in_unit: np.ndarray  # [terms]: begins with those that the current unit mentions
    samples: np.ndarray  # [any number, 3]: the term, unit and start place of the first mentions of that many terms


def new_scan_state(term_count: int, pair_count: int, sample_count: int = 0) -> ScanState:
    """Allocate the state, with every count at 0."""
    return ScanState(
        terms=np.zeros((term_count, TERM_COLUMNS), np.int64),
        pair_units=np.zeros(pair_count, np.int64),
        terms_in_unit=np.zeros(term_count, np.int32),
        samples=np.empty((sample_count, 3), np.int64),
    )


@cached_njit(nogil=True, _nrt=False)  # it allocates nothing, and counting references would slow every walk
def scan(
    ids: np.ndarray,
    begins: np.ndarray,
    ends: np.ndarray,
    tokens: TokenBytes,
    trie: np.ndarray,
    token_filter: TokenFilter,
    pairs: PairIndex,
    state: ScanState,
    buffers: CandidateBuffers,
) -> int:
    """Add the mentions in the units ids[begin:end] to `state`, and return how many samples were taken.

    The ids must lie within the vocabulary. The walk is written out in place, since this is the hottest loop.
    """
    data, offsets, kinds = tokens
    masks, start_edges, starts, node_needs, ends_unspaced = token_filter
    for number in range(len(state.terms)):
        state.terms[number, LAST_UNIT] = -1
    sample_count = 0
    for unit in range(len(begins)):
        begin = begins[unit]
        end = ends[unit]
        present_count = 0  # of terms that this unit mentions
        for block_start in range(begin, end, BLOCK_TOKENS):
            for candidate in range(find_candidates(ids, block_start, begin, end, masks, buffers)):
                first = np.int64(buffers.positions[candidate])
                token = np.uint64(ids[buffers.positions[candidate]])
                # What this token and the next need of a third, for a mention to start here in any surroundings.
                third = first + 2
                third_needs = 0
                for start in range(start_edges[token], start_edges[token + ONE]):
                    offset = starts[start, START_OFFSET]
                    node = starts[start, START_NODE]
                    cursor = offsets[token] + offset
                    token_end = offsets[token + ONE]
                    if not _is_word_start(ids, first, offset, cursor, begin, end, tokens):
                        third_needs |= ANYTHING
                        continue
                    if node < 0:  # a term may end within this token, so its bytes are walked too
                        node = ROOT
                    else:
                        cursor = token_end

                    # Walk down the trie, a byte at a time, until it has no edge for the next byte.
                    position = first
                    while True:
                        if cursor == token_end:
                            position += 1
                            if position == third:
                                third_needs |= node_needs[np.uint64(node)]
                            if position < end:
                                next_token = np.uint64(ids[np.uint64(position)])
                                cursor = offsets[next_token]
                                token_end = offsets[next_token + ONE]
                        byte = data[np.uint64(cursor)] if position < end else np.uint8(BOUNDARY_BYTE)

                        term_row = np.uint64(node + TERM_END)
                        term = np.uint64(trie[term_row, TARGET])  # only if this node owns the row
                        if trie[term_row, OWNER] == node and (
                            byte >= ASCII_LIMIT or not kinds[byte] or ends_unspaced[term]
                        ):
                            if position < third:
                                third_needs |= ANYTHING
                            if _is_word_end(ids, position, cursor, byte, end, tokens, ends_unspaced[term]):
                                start_place = first * PLACES_PER_TOKEN + offset
                                if state.terms[term, LAST_UNIT] != unit:
                                    sample_count = _take_sample(state, sample_count, term, unit, start_place)
                                    end_offset = cursor - offsets[ids[position]] if position < end else 0
                                    state.terms[term, FIRST_END] = position * PLACES_PER_TOKEN + end_offset
                                    state.terms[term, LAST_UNIT] = unit
                                    state.terms[term, UNITS] += 1
                                    state.terms_in_unit[present_count] = term
                                    present_count += 1
                                state.terms[term, MENTIONS] += 1
                                state.terms[term, LAST_START] = start_place

                        edge_row = np.uint64(node + byte)
                        if trie[edge_row, OWNER] != node:
                            break
                        node = trie[edge_row, TARGET]
                        cursor += 1
                if third <= end and not third_needs & ANYTHING:
                    remember_bigram(ids, first, third_needs, buffers.bigrams)
        _count_pairs(state, present_count, unit, pairs)
    return sample_count


@njit(inline="always")
def _is_word_start(
    ids: np.ndarray, position: int, offset: int, cursor: int, unit_begin: int, unit_end: int, tokens: TokenBytes
) -> bool:
    """Say whether a mention may start at the cursor, which is `offset` bytes into its token."""
    if offset > 0:
        previous_byte = tokens.data[np.uint64(cursor - 1)]
    elif position > unit_begin:
        previous_token = np.uint64(ids[np.uint64(position - 1)])
        previous_byte = tokens.data[np.uint64(tokens.offsets[previous_token + ONE] - 1)]
    else:
        return True
    if previous_byte < ASCII_LIMIT:
        if not tokens.kinds[previous_byte]:
            return True
    elif multibyte_kind_before(ids, position, cursor, unit_begin, tokens) & (WORD | UNSPACED) != WORD:
        return True
    if tokens.data[cursor] < ASCII_LIMIT:
        return False
    return multibyte_kind_at(ids, position, cursor, unit_end, tokens) & UNSPACED != 0


@njit(inline="always")
def _is_word_end(
    ids: np.ndarray, position: int, cursor: int, byte: int, unit_end: int, tokens: TokenBytes, ends_unspaced: bool
) -> bool:
    """Say whether a term may end at the cursor, given that the byte there does not by itself rule that out."""
    if byte < ASCII_LIMIT or position == unit_end:
        return True
    next_kind = multibyte_kind_at(ids, position, cursor, unit_end, tokens)
    if next_kind & MARK:
        return False
    return ends_unspaced or next_kind & (WORD | UNSPACED) != WORD


@njit(inline="always")
def _take_sample(state: ScanState, sample_count: int, term: np.uint64, unit: int, start_place: int) -> int:
    """Note where a mention is, if it is the term's first and there is room. Return the new number of samples."""
    if sample_count >= len(state.samples) or state.terms[term, MENTIONS] > 0:
        return sample_count
    sample = state.samples[sample_count]
    sample[0] = term
    sample[1] = unit
    sample[2] = start_place
    return sample_count + 1


@njit(inline="always")
def _count_pairs(state: ScanState, present_count: int, unit: int, pairs: PairIndex) -> None:
    """Count each pair whose subject and object have mentions in this unit that do not overlap."""
    terms = state.terms
    for subject in state.terms_in_unit[:present_count]:
        for pair in range(pairs.edges[subject], pairs.edges[subject + 1]):
            object_ = pairs.objects[pair]
            object_is_present = terms[object_, LAST_UNIT] == unit
            # Two such mentions exist just when one term's first ends before the other's last starts.
            subject_comes_first = terms[subject, FIRST_END] <= terms[object_, LAST_START]
            object_comes_first = terms[object_, FIRST_END] <= terms[subject, LAST_START]
            state.pair_units[pair] += object_is_present & (subject_comes_first | object_comes_first)  # no branch
