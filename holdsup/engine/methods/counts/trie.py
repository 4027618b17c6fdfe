"""The terms as a byte trie in one flat table, and the per-token filter that says where to try it.

A node is a number n. Its edge for byte b is row n + b of the table, if that row's owner is n; row n + END
likewise holds the term that ends there. So a step down the trie is one memory read.

The filter compares two masks: what one token *needs* to follow it for a term to start in it, and what
the next token *offers*. Both hash the next one or two bytes.
"""

import functools
from collections.abc import Sequence

import numpy as np
from numba import njit

from holdsup.engine.corpora.words import CASED

END = 256
ROOT = 0
HASHES = 29  # the low bits of a mask
EDGE = 1 << 29  # needed where a term ends with the token; offered by what may be no word character
ANYTHING = 1 << 30  # needed by a token that holds a whole term; every token offers it
# Among needs: a start lies inside the token. Among offers: the token may end in no word character, so that a term
# may start with the next one.
FREE = 1 << 31
NEEDS, OFFERS = range(2)  # the filter's columns; at 8 bytes a token it stays in the cache


def fold(character: str) -> str:
    """One character for all the cases of a letter."""
    upper = character.upper()
    return (upper if len(upper) == 1 else character).lower()[0]


@functools.cache
def _cases() -> dict[str, list[bytes]]:
    cases: dict[str, list[bytes]] = {}
    for character in map(chr, range(CASED)):
        if (folded := fold(character)) != character:
            cases.setdefault(folded, [folded.encode()]).append(character.encode())
    return cases


def build_trie(terms: Sequence[str], ignore_case: bool) -> tuple[np.ndarray, np.ndarray]:
    """The table and each node's needs, for distinct terms (folded already, when case is ignored)."""
    order = sorted(range(len(terms)), key=terms.__getitem__)
    text = np.frombuffer("".join(terms[i] for i in order).encode("utf-32-le"), "<u4")
    alphabet, letters = np.unique(text, return_inverse=True)
    cases = _cases() if ignore_case else {}
    spellings = [cases.get(chr(code)) or [chr(code).encode()] for code in alphabet.tolist()]
    spelt = np.full((len(alphabet), max(map(len, spellings)), 5), -1, np.int32)  # bytes, ended by -1
    for letter, ways in enumerate(spellings):
        for way, data in enumerate(ways):
            spelt[letter, way, : len(data)] = list(data)
    ends = np.cumsum([len(terms[i]) for i in order])
    return _pack(*_link(letters.astype(np.int32), ends, np.array(order), spelt))


@njit(cache=True)
def _link(
    letters: np.ndarray, ends: np.ndarray, numbers: np.ndarray, spelt: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's edges as a linked list of (label, target, next edge). A letter's cases lead to one node."""
    size = len(ends) + 1 + (spelt >= 0).sum(2).sum(1)[letters].sum()
    heads, edges = np.full(size, -1, np.int32), np.empty((size, 3), np.int32)
    nodes, used, start = 1, 0, 0
    for term in range(len(ends)):
        node = ROOT
        for letter in letters[start : ends[term]]:
            after = -1
            for way in spelt[letter]:
                at, i = node, 0
                while way[i] >= 0:
                    edge, last = heads[at], way[i + 1] < 0
                    while edge >= 0 and edges[edge, 0] != way[i]:
                        edge = edges[edge, 2]
                    if edge < 0:
                        joins = last and after >= 0
                        edges[used] = way[i], np.int32(after if joins else nodes), heads[at]
                        heads[at], edge, used, nodes = used, used, used + 1, nodes + (not joins)
                    at, i = edges[edge, 1], i + 1
                after = at if i else after
            node = after
        edges[used] = np.int32(END), np.int32(numbers[term]), heads[node]
        heads[node], used, start = used, used + 1, ends[term]
    return heads[:nodes], edges


@njit(cache=True, inline="always")
def _bit(first: int, second: int) -> int:
    return 1 << ((first * 257 + second) * 2654435761 >> 12) % HASHES


@njit(cache=True)
def _pack(heads: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each node the first number, near the last one given, at which all its rows are free."""
    numbers = np.empty(len(heads), np.int32)
    state = np.zeros(2 * len(edges) + 1024, np.uint8)  # bit 1: the row is used; bit 2: the number is taken
    top = 0
    for node in range(len(heads)):
        number, edge = max(0, top - 48), heads[node]
        while edge >= 0:
            if state[number] & 2 or state[number + edges[edge, 0]] & 1:
                number, edge = number + 1, heads[node]
            else:
                edge = edges[edge, 2]
        numbers[node], top, edge = number, max(top, number), heads[node]
        state[number] |= 2
        while edge >= 0:
            state[number + edges[edge, 0]] |= 1
            edge = edges[edge, 2]
        if top + 1024 > len(state):
            state = np.concatenate((state, np.zeros_like(state)))
    table, needs = np.full((top + END + 1, 2), -1, np.int32), np.zeros(top + 1, np.int64)
    for node in range(len(heads)):
        number, edge = numbers[node], heads[node]
        while edge >= 0:
            label, target, edge = edges[edge]
            table[number + label, 0] = number
            table[number + label, 1] = target if label == END else numbers[target]
            needs[number] |= EDGE if label == END else _bit(label, END + 1)
            further = -1 if label == END else heads[target]
            while further >= 0:
                needs[number] |= _bit(label, edges[further, 0])
                further = edges[further, 2]
    return table, needs


@njit(cache=True)
def build_filter(
    table: np.ndarray, needs: np.ndarray, data: np.ndarray, offsets: np.ndarray, word: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each token's two masks as one number; where each token's starts begin; and the starts, as (offset, node).

    The node is where the trie stands at the token's end, or -1 if a term may end sooner.
    """
    count = len(offsets) - 1
    masks, firsts = np.zeros((count, 2), np.uint32), np.zeros(count + 1, np.int32)
    starts, used = np.empty((len(data), 2), np.int32), 0
    wide = data.astype(np.int64)
    all_open = (wide >= 128) | ~word[wide]  # bytes that may belong to no word character
    for token in range(count):
        piece, opens = wide[offsets[token] : offsets[token + 1]], all_open[offsets[token] : offsets[token + 1]]
        offers = ANYTHING | EDGE * opens[0] | FREE * opens[-1]
        if len(piece) == 1:
            offers |= _bit(piece[0], END + 1)
        else:
            offers |= _bit(piece[0], piece[1]) | _bit(piece[0], END) * opens[1]
        masks[token, OFFERS] = offers
        for offset in range(len(piece)):
            if offset and not opens[offset - 1]:
                continue
            node, whole = ROOT, False
            for i in range(offset, len(piece)):
                whole |= table[node + END, 0] == node and opens[i]
                node = table[node + piece[i], 1] if table[node + piece[i], 0] == node else -1
                if node < 0:
                    break
            if whole or node >= 0:
                masks[token, NEEDS] |= (ANYTHING if whole else needs[node]) | FREE * (offset > 0)
                starts[used] = offset, -1 if whole else node
                used += 1
        firsts[token + 1] = used
    return masks.view(np.uint64).ravel(), firsts, starts[:used].copy()
