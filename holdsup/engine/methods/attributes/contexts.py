"""Counting words, and the words around them: two passes over a corpus, each on every core."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit

from holdsup.engine.corpora.corpus import Corpus
from holdsup.engine.corpora.words import Words, words_of
from holdsup.parallel import Threads, parallel_map
from holdsup.progress import progress

Done = TypeVar("Done")
BLOCK = 10_000  # words of a long document that go to the same half
MERGE_ROWS = 2_000_000  # counts of batches that wait to be added up
MAX_VOCABULARY = 5_000_000  # past it the rarest words are forgotten, which no context or match could be


def _batches(corpus: Corpus, title: str, function: Callable[[Words], Done]) -> Iterator[Done]:
    with progress(title, sum(task.weight for task in corpus.tasks), in_bytes=True) as advance:
        batches = corpus.batches(advance)
        with parallel_map(
            lambda units: function(words_of(units, corpus.vocabulary)), batches, Threads(), True
        ) as results:
            yield from (result for _, result in results)


def frequencies(corpus: Corpus, keep: set[str], least: int) -> tuple[Counter[str], int]:
    """The words that occur at least that often, with their counts; and the number of all words."""
    kept = pa.array(sorted(keep), pa.large_string())

    def merged(parts: list[pa.Table]) -> pa.Table:
        table = pa.concat_tables(parts).group_by("values").aggregate([("counts", "sum")])
        table = table.rename_columns({"counts_sum": "counts"}).select(["values", "counts"])
        if len(table) > MAX_VOCABULARY:
            table = table.sort_by([("counts", "descending"), ("values", "ascending")])
            rare = table[MAX_VOCABULARY // 2 :]
            table = pa.concat_tables([table[: MAX_VOCABULARY // 2], rare.filter(pc.is_in(rare["values"], kept))])
        return table

    parts, total = list[pa.Table](), 0
    for counts in _batches(corpus, "words", lambda batch: pc.value_counts(batch.words)):
        parts.append(pa.table([counts.field("values"), counts.field("counts")], ["values", "counts"]))
        total += int(counts.field("counts").to_numpy().sum())
        if sum(map(len, parts[1:])) > MERGE_ROWS:
            parts = [merged(parts)]
    common = merged(parts).filter(pc.field("counts") >= least).to_pydict() if parts else {"values": [], "counts": []}
    return Counter(dict(zip(common["values"], common["counts"], strict=True))), total


def cooccurrence(
    corpus: Corpus, rows: Sequence[str], columns: Sequence[str], window: int, rng: np.random.Generator
) -> np.ndarray:
    """[half of the corpus, rows, columns]. No window crosses from one unit into the next."""
    number = {word: n for n, word in enumerate(dict.fromkeys([*rows, *columns]))}
    known = pa.array(number, pa.large_string())
    row_of, column_of = np.full((2, len(number) + 1), -1)  # the last place is for any other word
    row_of[[number[word] for word in rows]] = range(len(rows))
    column_of[[number[word] for word in columns]] = range(len(columns))

    def numbered(batch: Words) -> tuple[np.ndarray, np.ndarray]:
        return pc.index_in(batch.words, known).fill_null(len(number)).to_numpy(), batch.edges

    counts = np.zeros((2, len(rows), len(columns)), np.int64)
    for words, edges in _batches(corpus, "contexts", numbered):
        halves = rng.integers(2, size=(np.diff(edges) // BLOCK + 1).sum())
        _add_windows(counts, words, edges, halves, row_of, column_of, window, BLOCK)
    return counts


@njit(cache=True, nogil=True)
def _add_windows(
    counts: np.ndarray,
    words: np.ndarray,
    edges: np.ndarray,
    halves: np.ndarray,
    row_of: np.ndarray,
    column_of: np.ndarray,
    window: int,
    block: int,
) -> None:
    blocks = 0  # before this unit
    for unit in range(len(edges) - 1):
        begin, end = edges[unit], edges[unit + 1]
        for at in range(begin, end):
            row = row_of[words[at]]
            if row < 0:
                continue
            half = halves[blocks + (at - begin) // block]
            for near in range(max(begin, at - window), min(end, at + window + 1)):
                column = column_of[words[near]]
                if near != at and column >= 0:
                    counts[half, row, column] += 1
        blocks += (end - begin) // block + 1
