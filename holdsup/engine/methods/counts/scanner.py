"""The one scanner that every format feeds."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from holdsup.engine.corpora.units import Units
from holdsup.engine.corpora.vocabulary import Vocabulary
from holdsup.engine.corpora.words import word_characters
from holdsup.engine.methods.counts import kernel
from holdsup.engine.methods.counts.trie import build_filter, build_trie, fold


class Tally(NamedTuple):
    mentions: np.ndarray  # [terms]
    units: np.ndarray  # [terms]
    pairs: np.ndarray  # [pairs]
    totals: np.ndarray  # units and size


class Scanner:
    def __init__(
        self, terms: Sequence[str], pairs: Sequence[tuple[str, str]], vocabulary: Vocabulary, ignore_case: bool = False
    ) -> None:
        self.vocabulary = vocabulary
        folded: dict[str, int] = {}
        number = {t: folded.setdefault("".join(map(fold, t)) if ignore_case else t, len(folded)) for t in terms}
        self.distinct = list(folded)
        self._terms = np.array([number[term] for term in terms])
        numbered = np.array([(number[s], number[o]) for s, o in pairs], np.int32).reshape(-1, 2)
        by_subject = np.argsort(numbered[:, 0], kind="stable")
        self._pairs = np.argsort(by_subject)
        table, needs = build_trie(self.distinct, ignore_case)
        spelling = vocabulary.data, vocabulary.offsets, word_characters()
        self._tables = (
            *spelling,
            table,
            *build_filter(table, needs, *spelling),
            np.searchsorted(numbered[by_subject, 0], np.arange(len(folded) + 1)).astype(np.int32),
            numbered[by_subject, 1],
        )

    def count(self, batches: Iterable[Units]) -> Tally:
        state, pairs, *scratch = self._empty()
        totals, nowhere = np.zeros(2, np.int64), np.empty((0, 3), np.int64)
        for units in batches:
            self._scan(units, state, pairs, *scratch, nowhere)
            totals += len(units.begins), units.size
        return Tally(state[self._terms, kernel.MENTIONS], state[self._terms, kernel.UNITS], pairs[self._pairs], totals)

    def samples(self, units: Units, most: int) -> Iterator[tuple[str, bytes, bytes]]:
        """The first mention of up to `most` terms: the term, what comes before it, and the text from it on."""
        found = np.empty((most, 3), np.int64)
        for term, unit, place in found[: self._scan(units, *self._empty(), found)].tolist():
            token, offset = divmod(place, kernel.PLACE)
            before = self.vocabulary.spell(units.ids[max(units.begins[unit], token - 60) : token])
            after = self.vocabulary.spell(units.ids[token : min(units.ends[unit], token + 2100)])
            yield self.distinct[term], before + after[:offset], after[offset:]

    def _empty(self) -> tuple[np.ndarray, ...]:
        state, pairs = np.zeros((len(self.distinct), 5), np.int64), np.zeros(len(self._pairs), np.int64)
        return state, pairs, *kernel.scratch(len(state))

    def _scan(self, units: Units, *written: np.ndarray) -> int:
        return kernel.scan(*units.arrays(), *self._tables, *written)
