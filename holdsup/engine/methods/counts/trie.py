"""The terms as a trie of bytes, packed into one flat table.

A node is a number n. Its edge for byte b is row n + b of the table, if that row's OWNER is n, and the row's TARGET is
then the next node. Row n + TERM_END likewise holds the term that ends at n. So a step down is one memory read.

The trie is first built from linked lists, and then packed.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from holdsup.engine.corpora.compiling import cached_njit
from holdsup.engine.corpora.utf8 import MAX_CHARACTER_BYTES
from holdsup.engine.corpora.words import CASED_LIMIT

ROOT = 0
TERM_END = 256  # the label that is no byte: its edge leads to a term's number
NONE = -1  # no node, no edge or no byte

# The columns of the packed table, and of the linked edges.
OWNER = 0
LABEL = 0
TARGET = 1
NEXT_EDGE = 2

# For packing.
ROW_USED = 1
NUMBER_TAKEN = 2
LOOK_BACK = 48  # how far below the highest number so far a free one is looked for
SPARE_ROWS = 1024  # kept beyond the highest number, so that the next node always fits


def fold_case(character: str) -> str:
    """Return the one character that stands for all the cases of a letter."""
    upper = character.upper()
    if len(upper) > 1:  # such as ß, whose capital is SS
        upper = character
    return upper.lower()[0]


@functools.cache
def _encodings_of_all_cases() -> dict[str, list[bytes]]:
    """Return the UTF-8 of every case of a letter, by its folded form."""
    encodings: dict[str, list[bytes]] = {}
    for character in map(chr, range(CASED_LIMIT)):
        folded = fold_case(character)
        if folded != character:
            encodings.setdefault(folded, [folded.encode()]).append(character.encode())
    return encodings


class Trie(NamedTuple):
    """The packed trie, with the linked form that it was made from."""

    table: np.ndarray  # [rows, 2]: OWNER and TARGET
    first_edges: np.ndarray  # [linked nodes]: the head of each one's list of edges
    edges: np.ndarray  # [edges, 3]: LABEL, TARGET and NEXT_EDGE
    packed_numbers: np.ndarray  # [linked nodes]: each one's number in the table


def build_trie(terms: Sequence[str], ignore_case: bool) -> Trie:
    """Build the trie of distinct terms. When case is ignored, they must be folded already."""
    term_numbers = sorted(range(len(terms)), key=terms.__getitem__)
    sorted_terms = [terms[number] for number in term_numbers]
    code_points = np.frombuffer("".join(sorted_terms).encode("utf-32-le"), "<u4")
    alphabet, letters = np.unique(code_points, return_inverse=True)
    term_ends = np.cumsum([len(term) for term in sorted_terms])
    encodings = _encoding_table(alphabet, ignore_case)
    first_edges, edges = _link_nodes(letters.astype(np.int32), term_ends, np.array(term_numbers), encodings)
    packed_numbers = _number_nodes(first_edges, edges)
    return Trie(_fill_table(first_edges, edges, packed_numbers), first_edges, edges, packed_numbers)


def _encoding_table(alphabet: np.ndarray, ignore_case: bool) -> np.ndarray:
    """Return [letters, cases, bytes]: the UTF-8 of each way to write each letter, followed by NONE."""
    all_cases = _encodings_of_all_cases() if ignore_case else {}
    by_letter = [all_cases.get(letter) or [letter.encode()] for letter in map(chr, alphabet.tolist())]
    most_cases = max(map(len, by_letter))
    table = np.full((len(alphabet), most_cases, MAX_CHARACTER_BYTES + 1), NONE, np.int32)
    for letter, encodings in enumerate(by_letter):
        for case, encoding in enumerate(encodings):
            table[letter, case, : len(encoding)] = list(encoding)
    return table


@cached_njit()
def _link_nodes(
    letters: np.ndarray, term_ends: np.ndarray, term_numbers: np.ndarray, encodings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Build the trie with each node's edges as a linked list. Return each node's first edge, and the edges.

    `letters` holds the terms end to end, as indices of `encodings`. All the cases of a letter lead to one node.
    """
    bytes_per_letter = (encodings != NONE).sum(2).sum(1)
    capacity = len(term_ends) + 1 + bytes_per_letter[letters].sum()
    first_edges = np.full(capacity, NONE, np.int32)
    edges = np.empty((capacity, 3), np.int32)
    node_count = 1  # the root
    edge_count = 0
    term_start = 0
    for term in range(len(term_ends)):
        before_letter = ROOT
        for letter in letters[term_start : term_ends[term]]:
            after_letter = NONE  # until the letter's first case has been added
            for encoding in encodings[letter]:
                if encoding[0] == NONE:  # the letter has no more cases
                    break
                node = before_letter
                index = 0
                while encoding[index] != NONE:
                    edge = _find_edge(first_edges, edges, node, encoding[index])
                    if edge == NONE:
                        is_last_byte = encoding[index + 1] == NONE
                        if is_last_byte and after_letter != NONE:
                            target = after_letter
                        else:
                            target = node_count
                            node_count += 1
                        edge = edge_count
                        _add_edge(first_edges, edges, edge, node, encoding[index], target)
                        edge_count += 1
                    node = edges[edge, TARGET]
                    index += 1
                after_letter = node
            before_letter = after_letter
        _add_edge(first_edges, edges, edge_count, before_letter, TERM_END, term_numbers[term])
        edge_count += 1
        term_start = term_ends[term]
    return first_edges[:node_count], edges


@njit(inline="always")
def _find_edge(first_edges: np.ndarray, edges: np.ndarray, node: int, label: int) -> int:
    edge = first_edges[node]
    while edge != NONE and edges[edge, LABEL] != label:
        edge = edges[edge, NEXT_EDGE]
    return edge


@njit(inline="always")
def _add_edge(first_edges: np.ndarray, edges: np.ndarray, edge: int, node: int, label: int, target: int) -> None:
    """Fill in the unused row `edge`, and put it at the head of the node's list."""
    edges[edge, LABEL] = label
    edges[edge, TARGET] = target
    edges[edge, NEXT_EDGE] = first_edges[node]
    first_edges[node] = edge


@cached_njit()
def _number_nodes(first_edges: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Give each node the first number, near the highest one so far, at which all its rows are free."""
    numbers = np.empty(len(first_edges), np.int32)
    flags = np.zeros(2 * len(edges) + SPARE_ROWS, np.uint8)  # ROW_USED and NUMBER_TAKEN
    highest = 0
    for node in range(len(first_edges)):
        number = max(0, highest - LOOK_BACK)
        edge = first_edges[node]
        while edge != NONE:
            clashes = flags[number] & NUMBER_TAKEN or flags[number + edges[edge, LABEL]] & ROW_USED
            if clashes:  # try the next number, from the first edge again
                number += 1
                edge = first_edges[node]
            else:
                edge = edges[edge, NEXT_EDGE]

        numbers[node] = number
        flags[number] |= NUMBER_TAKEN
        edge = first_edges[node]
        while edge != NONE:
            flags[number + edges[edge, LABEL]] |= ROW_USED
            edge = edges[edge, NEXT_EDGE]

        highest = max(highest, number)
        if highest + SPARE_ROWS > len(flags):
            flags = np.concatenate((flags, np.zeros_like(flags)))
    return numbers


@cached_njit()
def _fill_table(first_edges: np.ndarray, edges: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    table = np.full((numbers.max() + TERM_END + 1, 2), NONE, np.int32)
    for node in range(len(first_edges)):
        edge = first_edges[node]
        while edge != NONE:
            label, target, edge = edges[edge]
            row = numbers[node] + label
            table[row, OWNER] = numbers[node]
            table[row, TARGET] = target if label == TERM_END else numbers[target]
    return table
