"""The first half of the scan: picking out the few tokens in which a mention may start.

There are two tests. One is the masks of `token_filter`. The other is a cache of *dead runs*: runs of two or three
tokens that were found to start no mention, whatever is around them.

Neither test branches, since the outcome could not be predicted. Indices are unsigned, so that numba adds no code to
wrap negative ones around; and so are the constants, since numba would not keep the sum of the two kinds unsigned.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from holdsup.engine.corpora.vocabulary import ID_BITS
from holdsup.engine.methods.counts.token_filter import WORD_START

BLOCK_TOKENS = 2048  # that are filtered at a time
DEAD_RUN_SLOT_BITS = 17
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # of 2**64, for Fibonacci hashing

ZERO = np.uint64(0)
ONE = np.uint64(1)
TWO = np.uint64(2)
TOP_BIT = np.uint64(1 << 63)
OFFERS_SHIFT = np.uint64(32)
WORD_START_BIT = np.uint64(WORD_START)
MATCHED_BITS = np.uint64(WORD_START - 1)  # those that are compared with the next token's


class CandidateBuffers(NamedTuple):
    """The working memory of one thread, since the kernel allocates none."""

    positions: np.ndarray  # of a block's candidates
    masks: np.ndarray  # of a block's tokens, and of one more on each side
    passes_masks: np.ndarray  # for each token of a block
    dead_runs: np.ndarray  # keys, each in the slot that it hashes to; 0 where there is none


def new_candidate_buffers() -> CandidateBuffers:
    """Allocate the working memory, with no dead runs known."""
    return CandidateBuffers(
        positions=np.zeros(BLOCK_TOKENS + 1, np.uint64),
        masks=np.zeros(BLOCK_TOKENS + 2, np.uint64),
        passes_masks=np.zeros(BLOCK_TOKENS, np.uint8),
        dead_runs=np.zeros(2**DEAD_RUN_SLOT_BITS, np.uint64),
    )


@njit(inline="always")
def find_candidates(
    ids: np.ndarray, start: int, unit_begin: int, unit_end: int, token_masks: np.ndarray, buffers: CandidateBuffers
) -> np.uint64:
    """Put in `buffers.positions` the candidates of the block that begins at `start`, and return how many there are."""
    positions, masks, passes_masks, dead_runs = buffers
    stop = min(start + BLOCK_TOKENS, unit_end)
    # The unit's last two tokens have too little after them to be tested.
    tested_stop = max(start, min(stop, unit_end - 2))
    tested_count = np.uint64(tested_stop - start)

    # The masks are first copied out and only then compared, which lets the compiler compare several at a time.
    block = ids[start : tested_stop + 1]
    masks[0] = token_masks[ids[start - 1]] if start > unit_begin else ~ZERO
    for i in range(np.uint64(len(block))):
        masks[i + ONE] = token_masks[np.uint64(block[i])]
    for i in range(tested_count):
        previous_offers = masks[i] >> OFFERS_SHIFT
        needs = masks[i + ONE]
        next_offers = masks[i + TWO] >> OFFERS_SHIFT
        may_continue = (needs & next_offers & MATCHED_BITS) != ZERO
        may_start_word = ((needs | previous_offers) & WORD_START_BIT) != ZERO
        passes_masks[i] = may_continue & may_start_word

    # Every position is written, and adding 0 or 1 to the count decides whether it is kept.
    passed_count = ZERO
    for i in range(tested_count):
        positions[passed_count] = i + np.uint64(start)
        passed_count += passes_masks[i]
    kept_count = ZERO
    for candidate in range(passed_count):
        key_of_two, key_of_three = _run_keys(ids, positions[candidate])
        two_may_live = dead_runs[_slot(key_of_two)] != key_of_two
        three_may_live = dead_runs[_slot(key_of_three)] != key_of_three
        positions[kept_count] = positions[candidate]
        kept_count += np.uint64(two_may_live & three_may_live)

    for untested in range(tested_stop, stop):
        positions[kept_count] = untested
        kept_count += ONE
    return kept_count


@njit(inline="always")
def remember_dead_run(ids: np.ndarray, position: int, last_read: int, unit_end: int, dead_runs: np.ndarray) -> None:
    """Note that the tokens from `position` to `last_read` start no mention, if they are no more than three."""
    third = position + 2
    if last_read <= third < unit_end:
        key_of_two, key_of_three = _run_keys(ids, np.uint64(position))
        key = key_of_two if last_read < third else key_of_three
        dead_runs[_slot(key)] = key


@njit(inline="always")
def _run_keys(ids: np.ndarray, position: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return numbers that exactly identify the two and the three tokens from `position` on. Neither is ever 0."""
    first = np.uint64(ids[position]) << np.uint64(2 * ID_BITS)
    second = np.uint64(ids[position + ONE]) << np.uint64(ID_BITS)
    third = np.uint64(ids[position + TWO]) + ONE  # so that id 0 differs from no third token
    key_of_two = TOP_BIT | first | second
    return key_of_two, key_of_two | third


@njit(inline="always")
def _slot(key: np.uint64) -> np.uint64:
    return (key * GOLDEN_RATIO) >> np.uint64(64 - DEAD_RUN_SLOT_BITS)
