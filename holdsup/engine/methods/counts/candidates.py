"""The first half of the scan: picking out the few tokens in which a mention may start.

There are two tests. One is the masks of `token_filter`. The other looks one token further: a cache holds, for
*bigrams* (two tokens in a row) that the scan has met, what they need of a third token for a mention to start.

Neither test branches, since the outcome could not be predicted. Indices are unsigned, so that numba adds no code to
wrap negative ones around; and so are the constants, since numba would not keep the sum of the two kinds unsigned.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from holdsup.engine.corpora.vocabulary import ID_BITS
from holdsup.engine.methods.counts.token_filter import WORD_START

BLOCK_TOKENS = 2048  # that are filtered at a time
SLOT_BITS = 16  # of the cache of bigrams
BIGRAM_BITS = 2 * ID_BITS
BIGRAM_MASK = np.uint64(2**BIGRAM_BITS - 1)
ODD_MULTIPLIER = np.uint64(0x278DDE6E5FD)  # 2**42 divided by the golden ratio, for Fibonacci hashing

ZERO = np.uint64(0)
ONE = np.uint64(1)
TWO = np.uint64(2)
THREE = np.uint64(3)
HALF_BITS = np.uint64(32)
LOW_HALF = np.uint64(2**32 - 1)
WORD_START_BIT = np.uint64(WORD_START)
MATCHED_BITS = np.uint64(WORD_START - 1)  # those that are compared with the next token's


class CandidateBuffers(NamedTuple):
    """The working memory of one thread, since the kernel allocates none."""

    positions: np.ndarray  # of a block's candidates
    masks: np.ndarray  # of a block's tokens, of one before them and of two after
    passes_masks: np.ndarray  # for each token of a block
    # By slot: a bigram's tag in the high half, and the bits that it does not need in the low. So 0 rules out nothing.
    bigrams: np.ndarray


def new_candidate_buffers() -> CandidateBuffers:
    """Allocate the working memory, with no bigrams known."""
    return CandidateBuffers(
        positions=np.zeros(BLOCK_TOKENS + 1, np.uint64),
        masks=np.zeros(BLOCK_TOKENS + 3, np.uint64),
        passes_masks=np.zeros(BLOCK_TOKENS, np.uint8),
        bigrams=np.zeros(2**SLOT_BITS, np.uint64),
    )


@njit(inline="always")
def find_candidates(
    ids: np.ndarray, start: int, unit_begin: int, unit_end: int, token_masks: np.ndarray, buffers: CandidateBuffers
) -> np.uint64:
    """Put in `buffers.positions` the candidates of the block that begins at `start`, and return how many there are."""
    positions, masks, passes_masks, bigrams = buffers
    stop = min(start + BLOCK_TOKENS, unit_end)
    # The unit's last two tokens have too little after them to be tested.
    tested_stop = max(start, min(stop, unit_end - 2))
    tested_count = np.uint64(tested_stop - start)

    # The masks are first copied out and only then compared, which lets the compiler compare several at a time.
    block = ids[start : tested_stop + 2]
    masks[0] = token_masks[ids[start - 1]] if start > unit_begin else ~ZERO
    for i in range(np.uint64(len(block))):
        masks[i + ONE] = token_masks[np.uint64(block[i])]
    for i in range(tested_count):
        previous_offers = masks[i] >> HALF_BITS
        needs = masks[i + ONE]
        next_offers = masks[i + TWO] >> HALF_BITS
        may_continue = (needs & next_offers & MATCHED_BITS) != ZERO
        may_start_word = ((needs | previous_offers) & WORD_START_BIT) != ZERO
        passes_masks[i] = may_continue & may_start_word

    # Every position is written, and adding 0 or 1 to the count decides whether it is kept.
    passed_count = ZERO
    for i in range(tested_count):
        positions[passed_count] = i
        passed_count += passes_masks[i]
    kept_count = ZERO
    for candidate in range(passed_count):
        i = positions[candidate]
        slot, tag = _slot_and_tag(block, i)
        is_new = bigrams[slot] >> HALF_BITS != tag
        third_offers = masks[i + THREE] >> HALF_BITS
        may_continue = (third_offers & ~bigrams[slot] & MATCHED_BITS) != ZERO
        positions[kept_count] = i + np.uint64(start)
        kept_count += np.uint64(is_new | may_continue)

    for untested in range(tested_stop, stop):
        positions[kept_count] = untested
        kept_count += ONE
    return kept_count


@njit(inline="always")
def remember_bigram(ids: np.ndarray, position: int, third_needs: int, bigrams: np.ndarray) -> None:
    """Note what the two tokens from `position` on need of a third, for a mention to start in the first."""
    slot, tag = _slot_and_tag(ids, np.uint64(position))
    unneeded = ~np.uint64(third_needs) & MATCHED_BITS
    bigrams[slot] = tag << HALF_BITS | unneeded


@njit(inline="always")
def _slot_and_tag(ids: np.ndarray, position: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Hash the two tokens from `position` on. The slot and the tag together identify them exactly."""
    bigram = np.uint64(ids[position]) << np.uint64(ID_BITS) | np.uint64(ids[position + ONE])
    mixed = bigram * ODD_MULTIPLIER & BIGRAM_MASK  # multiplying by an odd number loses nothing
    return mixed >> np.uint64(BIGRAM_BITS - SLOT_BITS), mixed & LOW_HALF
