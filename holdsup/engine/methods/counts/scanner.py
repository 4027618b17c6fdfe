"""The one scanner that every format feeds. It builds the kernel's tables, and reads its results."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from holdsup.engine.corpora.units import Units
from holdsup.engine.corpora.vocabulary import Vocabulary
from holdsup.engine.methods.counts import kernel
from holdsup.engine.methods.counts.boundaries import TokenBytes
from holdsup.engine.methods.counts.candidates import CandidateBuffers, new_candidate_buffers
from holdsup.engine.methods.counts.characters import character_kinds
from holdsup.engine.methods.counts.token_filter import build_token_filter
from holdsup.engine.methods.counts.trie import build_trie, fold_case

SAMPLE_TOKENS_BEFORE = 60
SAMPLE_TOKENS_AFTER = 2100  # they hold the term itself, which may be long


class Tally(NamedTuple):
    """The counts of some units, with terms and pairs in the order that the scanner was given them."""

    mentions: np.ndarray  # [terms]
    units: np.ndarray  # [terms]: the units that mention each
    pairs: np.ndarray  # [pairs]: the units that each shares
    totals: np.ndarray  # [2]: the units read, and their size in tokens or bytes


class MentionSample(NamedTuple):
    """One mention of a term, with the text around it."""

    term: str
    text_before: bytes
    text_from_mention: bytes


class Scanner:
    """Counts whole-word mentions of terms, and the units that pairs of them share. Threads may share one."""

    def __init__(
        self, terms: Sequence[str], pairs: Sequence[tuple[str, str]], vocabulary: Vocabulary, ignore_case: bool = False
    ) -> None:
        self.vocabulary = vocabulary

        # The trie holds patterns. When case is ignored, terms that differ only in case have the same one.
        pattern_numbers: dict[str, int] = {}
        number_of_term: dict[str, int] = {}
        for term in terms:
            pattern = "".join(map(fold_case, term)) if ignore_case else term
            number_of_term[term] = pattern_numbers.setdefault(pattern, len(pattern_numbers))
        self._patterns = list(pattern_numbers)
        self._term_rows = np.array([number_of_term[term] for term in terms])  # in the kernel's state

        subjects = np.array([number_of_term[subject] for subject, _ in pairs], np.int32)
        objects = np.array([number_of_term[object_] for _, object_ in pairs], np.int32)
        by_subject = np.argsort(subjects, kind="stable")
        subject_edges = np.searchsorted(subjects[by_subject], np.arange(len(self._patterns) + 1))
        self._pair_index = kernel.PairIndex(edges=subject_edges.astype(np.int32), objects=objects[by_subject])
        self._pair_rows = np.argsort(by_subject)  # in the kernel's state

        trie = build_trie(self._patterns, ignore_case)
        self._trie_table = trie.table
        self._token_filter = build_token_filter(self._patterns, trie, vocabulary)
        self._token_bytes = TokenBytes(vocabulary.data, vocabulary.offsets, character_kinds())

    def count(self, batches: Iterable[Units]) -> Tally:
        """Count the terms and pairs in these batches."""
        state = kernel.new_scan_state(len(self._patterns), len(self._pair_rows))
        buffers = new_candidate_buffers()
        unit_count = 0
        size = 0
        for units in batches:
            self._scan(units, state, buffers)
            unit_count += len(units.begins)
            size += units.size
        return Tally(
            mentions=state.terms[self._term_rows, kernel.MENTIONS],
            units=state.terms[self._term_rows, kernel.UNITS],
            pairs=state.pair_units[self._pair_rows],
            totals=np.array([unit_count, size], np.int64),
        )

    def first_mentions(self, units: Units, max_terms: int) -> Iterator[MentionSample]:
        """Yield the first mention in these units of each of up to `max_terms` terms."""
        state = kernel.new_scan_state(len(self._patterns), len(self._pair_rows), sample_count=max_terms)
        sample_count = self._scan(units, state, new_candidate_buffers())
        for pattern, unit, place in state.samples[:sample_count].tolist():
            position, offset = divmod(place, kernel.PLACES_PER_TOKEN)
            start = max(units.begins[unit], position - SAMPLE_TOKENS_BEFORE)
            stop = min(units.ends[unit], position + SAMPLE_TOKENS_AFTER)
            before_token = self.vocabulary.to_bytes(units.ids[start:position])
            from_token = self.vocabulary.to_bytes(units.ids[position:stop])
            yield MentionSample(self._patterns[pattern], before_token + from_token[:offset], from_token[offset:])

    def _scan(self, units: Units, state: kernel.ScanState, buffers: CandidateBuffers) -> int:
        ids, begins, ends = units.kernel_arrays()
        return kernel.scan(
            ids, begins, ends, self._token_bytes, self._trie_table, self._token_filter, self._pair_index, state, buffers
        )
