"""Counting words, and the words around them: two passes over a corpus, each on every core."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit

from holdsup.engine.corpora.corpus import Corpus
from holdsup.engine.corpora.units import Units
from holdsup.engine.corpora.words import WordBatch, split_into_words
from holdsup.parallel import Threads, parallel_map
from holdsup.progress import progress

BatchResult = TypeVar("BatchResult")
BLOCK_WORDS = 10_000  # of a long document, that go to the same half of the corpus
MERGE_ROWS = 2_000_000  # counts of batches that may wait to be added up
MAX_VOCABULARY = 5_000_000  # past it the rarest words are forgotten, which no context or matched word could be
NOT_COUNTED = -1  # in place of a word's row or column


def _map_word_batches(
    corpus: Corpus, title: str, function: Callable[[WordBatch], BatchResult]
) -> Iterator[BatchResult]:
    """Apply the function to the words of each batch, on threads, and yield the results in the corpus's order."""

    def split_and_apply(units: Units) -> BatchResult:
        return function(split_into_words(units, corpus.vocabulary))

    total_bytes = sum(task.disk_bytes for task in corpus.tasks)
    with (
        progress(title, total_bytes, in_bytes=True) as advance,
        parallel_map(split_and_apply, corpus.batches(advance), Threads(), ordered=True) as results,
    ):
        for _, result in results:
            yield result


def count_words(corpus: Corpus, never_forget: set[str], min_count: int) -> tuple[Counter[str], int]:
    """Return the counts of the words that occur at least `min_count` times, and the number of all words.

    The words of `never_forget` are counted exactly even when there are too many distinct words to keep.
    """
    protected = pa.array(sorted(never_forget), pa.large_string())
    tables: list[pa.Table] = []  # the first holds the counts that are merged so far
    total = 0
    for batch_counts in _map_word_batches(corpus, "words", lambda batch: pc.value_counts(batch.words)):
        tables.append(pa.table({"word": batch_counts.field("values"), "count": batch_counts.field("counts")}))
        total += int(batch_counts.field("counts").to_numpy().sum())
        waiting_rows = sum(len(table) for table in tables[1:])
        if waiting_rows > MERGE_ROWS:
            tables = [_merge_counts(tables, protected)]
    if not tables:
        return Counter(), total
    common = _merge_counts(tables, protected).filter(pc.field("count") >= min_count)
    counts = dict(zip(common["word"].to_pylist(), common["count"].to_pylist(), strict=True))
    return Counter(counts), total


def _merge_counts(tables: list[pa.Table], protected: pa.Array) -> pa.Table:
    """Add up tables of words and counts. If there are too many words, forget the rare ones that are not protected."""
    merged = pa.concat_tables(tables).group_by("word").aggregate([("count", "sum")])
    merged = merged.rename_columns({"count_sum": "count"}).select(["word", "count"])
    if len(merged) <= MAX_VOCABULARY:
        return merged
    ranked = merged.sort_by([("count", "descending"), ("word", "ascending")])
    common = ranked[: MAX_VOCABULARY // 2]
    rare = ranked[MAX_VOCABULARY // 2 :]
    return pa.concat_tables([common, rare.filter(pc.is_in(rare["word"], protected))])


def count_cooccurrences(
    corpus: Corpus, words: Sequence[str], contexts: Sequence[str], window: int, rng: np.random.Generator
) -> np.ndarray:
    """Count how often each context is within `window` of each word, in two random halves of the corpus.

    The result is [2, words, contexts]. No window crosses from one unit into the next.
    """
    known_words = list(dict.fromkeys([*words, *contexts]))
    id_of_word = {word: word_id for word_id, word in enumerate(known_words)}
    unknown_id = len(known_words)  # for every other word
    row_by_id = np.full(unknown_id + 1, NOT_COUNTED)
    row_by_id[[id_of_word[word] for word in words]] = range(len(words))
    column_by_id = np.full(unknown_id + 1, NOT_COUNTED)
    column_by_id[[id_of_word[word] for word in contexts]] = range(len(contexts))
    known_array = pa.array(known_words, pa.large_string())

    def ids_and_edges(batch: WordBatch) -> tuple[np.ndarray, np.ndarray]:
        word_ids = pc.index_in(batch.words, known_array).fill_null(unknown_id).to_numpy()
        return word_ids, batch.edges

    counts = np.zeros((2, len(words), len(contexts)), np.int64)
    for word_ids, unit_edges in _map_word_batches(corpus, "contexts", ids_and_edges):
        blocks_per_unit = np.diff(unit_edges) // BLOCK_WORDS + 1
        half_by_block = rng.integers(2, size=blocks_per_unit.sum())
        _add_windows(counts, word_ids, unit_edges, half_by_block, row_by_id, column_by_id, window, BLOCK_WORDS)
    return counts


@njit(cache=True, nogil=True)
def _add_windows(
    counts: np.ndarray,
    word_ids: np.ndarray,
    unit_edges: np.ndarray,
    half_by_block: np.ndarray,
    row_by_id: np.ndarray,
    column_by_id: np.ndarray,
    window: int,
    block_words: int,
) -> None:
    """Add to `counts` the neighbours of every word of one batch that has a row."""
    blocks_before = 0
    for unit in range(len(unit_edges) - 1):
        begin = unit_edges[unit]
        end = unit_edges[unit + 1]
        for position in range(begin, end):
            row = row_by_id[word_ids[position]]
            if row <= NOT_COUNTED:
                continue
            half = half_by_block[blocks_before + (position - begin) // block_words]
            for neighbour in range(max(begin, position - window), min(end, position + window + 1)):
                column = column_by_id[word_ids[neighbour]]
                if neighbour != position and column > NOT_COUNTED:
                    counts[half, row, column] += 1
        blocks_before += (end - begin) // block_words + 1
