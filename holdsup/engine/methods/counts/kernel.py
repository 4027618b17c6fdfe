"""The compiled scan: filter adjacent tokens without a branch, then walk the trie from the few that pass."""

from typing import Any

import numpy as np
from numba import njit

from holdsup.engine.methods.counts.trie import END, FREE, ROOT

BLOCK = 2048
NOTHING, ONE, HALF = np.uint64(0), np.uint64(1), np.uint64(32)
DEAD_BITS = 17
PLACE = 2**20  # a place in a unit is token * PLACE + byte
# Columns of the per-term state.
MENTIONS, UNITS, LAST_UNIT, FIRST_END, LAST_START = range(5)


@njit(cache=True, inline="always")
def _is_word(packed: Any, size: int, word: np.ndarray) -> bool:
    """Whether `size` bytes, first byte highest, are one well-formed word character."""
    code = packed >> (8 * size - 8) & (0x7F >> size)
    for shift in range(8 * size - 16, -8, -8):
        if packed >> shift & 0xC0 != 0x80:
            return False
        code = code << 6 | (packed >> shift & 0x3F)
    return (0x80 if size == 2 else 0x800 if size == 3 else 0x10000) <= code < len(word) and word[code]


@njit(cache=True, inline="always")
def _length(lead: int) -> int:
    return 0 if lead < 0xC0 or lead >= 0xF8 else 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4


@njit(cache=True, nogil=True)
def _wide_word_at(
    ids: np.ndarray, i: int, at: int, end: int, data: np.ndarray, offsets: np.ndarray, word: np.ndarray
) -> bool:
    """Whether the non-ASCII character at byte `at` of token i, which may run on into others, is a word character."""
    packed, size = np.int64(0), _length(data[at])
    for _ in range(size):
        if at == offsets[ids[i] + 1]:
            i += 1
            if i == end:
                return False
            at = offsets[ids[i]]
        packed, at = packed << 8 | np.int64(data[at]), at + 1
    return size > 0 and _is_word(packed, size, word)


@njit(cache=True, nogil=True)
def _wide_word_before(
    ids: np.ndarray, i: int, at: int, begin: int, data: np.ndarray, offsets: np.ndarray, word: np.ndarray
) -> bool:
    """The same for the character that ends just before byte `at` of token i."""
    packed = np.int64(0)
    for size in range(1, 5):
        if at == offsets[ids[i]]:
            i -= 1
            if i < begin:
                return False
            at = offsets[ids[i] + 1]
        at -= 1
        packed |= np.int64(data[at]) << (8 * size - 8)
        if data[at] & 0xC0 != 0x80:
            return _length(data[at]) == size and _is_word(packed, size, word)
    return False


@njit(cache=True, inline="always")
def _slot(key: np.uint64) -> np.uint64:
    return key * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - DEAD_BITS)


@njit(cache=True, inline="always")
def _keys(ids: np.ndarray, i: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Exact names of the two and of the three tokens from i on. Neither is ever 0."""
    two = np.uint64(ids[i]) << np.uint64(42) | np.uint64(ids[i + ONE]) << np.uint64(21) | ONE << np.uint64(63)
    return two, two | np.uint64(ids[i + ONE + ONE]) + ONE


@njit(cache=True, inline="always")
def _filter(
    ids: np.ndarray,
    low: int,
    high: int,
    begin: int,
    end: int,
    masks: np.ndarray,
    dead: np.ndarray,
    passed: np.ndarray,
    copied: np.ndarray,
    flags: np.ndarray,
) -> np.uint64:
    """Put in `passed` the tokens of [low, high) in which a mention may start.

    Indices are unsigned, so that numba adds no wrap-around.
    """
    checked = max(low, min(high, end - 2))
    # First each token's masks are copied out, and then compared, which the compiler does several at a time.
    tokens = ids[low : checked + 1]
    copied[0] = masks[ids[low - 1]] if low > begin else ~NOTHING
    for n in range(np.uint64(len(tokens))):
        copied[n + ONE] = masks[np.uint64(tokens[n])]
    for n in range(np.uint64(checked - low)):
        before, needs, after = copied[n] >> HALF, copied[n + ONE], copied[n + ONE + ONE] >> HALF
        flags[n] = (needs & after & np.uint64(FREE - 1) != NOTHING) & ((needs | before) & np.uint64(FREE) != NOTHING)
    count = kept = NOTHING
    for n in range(np.uint64(checked - low)):
        passed[count] = n + np.uint64(low)
        count += flags[n]
    for candidate in range(count):
        two, three = _keys(ids, passed[candidate])
        passed[kept] = passed[candidate]
        kept += np.uint64((dead[_slot(two)] != two) & (dead[_slot(three)] != three))
    for last in range(checked, high):  # the unit's last two tokens have too little after them to be filtered
        passed[kept] = last
        kept += ONE
    return kept


def scratch(terms: int) -> tuple[np.ndarray, ...]:
    """The arrays of `scan` from `dead` to `present`."""
    dead, passed, copied = (np.zeros(size, np.uint64) for size in (2**DEAD_BITS, BLOCK + 1, BLOCK + 2))
    return dead, passed, copied, np.zeros(BLOCK, np.uint8), np.zeros(terms, np.int32)


@njit(cache=True, nogil=True, _nrt=False)  # it allocates nothing, and counting references would slow every walk
def scan(
    ids: np.ndarray,
    begins: np.ndarray,
    ends: np.ndarray,
    data: np.ndarray,
    offsets: np.ndarray,
    word: np.ndarray,
    table: np.ndarray,
    masks: np.ndarray,
    firsts: np.ndarray,
    starts: np.ndarray,
    pair_firsts: np.ndarray,
    pair_objects: np.ndarray,
    state: np.ndarray,
    pairs: np.ndarray,
    dead: np.ndarray,
    passed: np.ndarray,
    copied: np.ndarray,
    flags: np.ndarray,
    present: np.ndarray,
    found: np.ndarray,
) -> int:
    """Add the units ids[begin:end] to `state` and `pairs`. The ids must lie within the vocabulary.

    `dead` remembers runs of two or three tokens that start no mention, whatever is around them.
    `found` takes (term, unit, start place) for the first mention of as many terms as it has rows.
    """
    for each in range(len(state)):
        state[each, LAST_UNIT] = -1
    shown = 0
    for unit in range(len(begins)):
        begin, end, seen = begins[unit], ends[unit], 0
        for low in range(begin, end, BLOCK):
            for candidate in range(
                _filter(ids, low, min(low + BLOCK, end), begin, end, masks, dead, passed, copied, flags)
            ):
                i, token = np.int64(passed[candidate]), np.uint64(ids[passed[candidate]])
                reach = i  # the last token on which the lack of a mention depends; `end` if it is not that simple
                for start in range(firsts[token], firsts[token + ONE]):
                    offset, node = starts[start, 0], starts[start, 1]
                    at, stop = offsets[token] + offset, offsets[token + ONE]
                    if offset or i > begin:
                        byte = data[at - 1] if offset else data[offsets[ids[i - 1] + 1] - 1]
                        if word[byte] if byte < 128 else _wide_word_before(ids, i, at, begin, data, offsets, word):
                            reach = end
                            continue
                    node, at, j = (ROOT, at, i) if node < 0 else (node, stop, i)
                    while True:
                        if at == stop:
                            j += 1
                            if j < end:
                                following = np.uint64(ids[np.uint64(j)])
                                at, stop = offsets[following], offsets[following + ONE]
                        byte = data[np.uint64(at)] if j < end else np.uint8(0xFF)
                        if table[np.uint64(node + END), 0] == node and (byte >= 128 or not word[byte]):
                            reach = end
                            if byte < 128 or j == end or not _wide_word_at(ids, j, at, end, data, offsets, word):
                                term = np.uint64(table[np.uint64(node + END), 1])
                                if state[term, LAST_UNIT] != unit:
                                    if shown < len(found) and state[term, MENTIONS] == 0:
                                        found[shown, 0], found[shown, 1], found[shown, 2] = (
                                            term,
                                            unit,
                                            i * PLACE + offset,
                                        )
                                        shown += 1
                                    state[term, LAST_UNIT] = unit
                                    state[term, UNITS] += 1
                                    state[term, FIRST_END] = j * PLACE + (at - offsets[ids[j]] if j < end else 0)
                                    present[seen] = term
                                    seen += 1
                                state[term, MENTIONS] += 1
                                state[term, LAST_START] = i * PLACE + offset
                        row = np.uint64(node + byte)
                        if table[row, 0] != node:
                            break
                        node, at = table[row, 1], at + 1
                    reach = max(reach, j)
                if reach <= i + 2 < end:
                    two, three = _keys(ids, np.uint64(i))
                    key = two if reach < i + 2 else three
                    dead[_slot(key)] = key
        _add_pairs(present[:seen], unit, state, pair_firsts, pair_objects, pairs)
    return shown


@njit(cache=True, inline="always")
def _add_pairs(
    present: np.ndarray, unit: int, state: np.ndarray, firsts: np.ndarray, objects: np.ndarray, pairs: np.ndarray
) -> None:
    for subject in present:
        for pair in range(firsts[subject], firsts[subject + 1]):
            other = objects[pair]
            # Two spans that do not overlap exist just when one term's first ends before the other's last starts.
            pairs[pair] += (state[other, LAST_UNIT] == unit) & (
                (state[subject, FIRST_END] <= state[other, LAST_START])
                | (state[other, FIRST_END] <= state[subject, LAST_START])
            )
