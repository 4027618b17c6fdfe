"""Evaluating a clause with `over: entries`, which takes the attached entries together, as rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from holdsup.records.checks.evidence_clauses import (
    EvidenceClauseEvaluator,
    false_comparisons,
    judge_without_reading,
    lack_entry,
)
from holdsup.records.checks.results import ClauseResult, EntryResult
from holdsup.records.evidence.copies import contradict
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.text.spelling import plain_value

POOLED = "pooled"


class _OtherPool(NamedTuple):
    """The pool as it would be with entries that dropped out of it without a reason."""

    dropped: list[Entry]
    entries: list[Entry]


class PooledClauseEvaluator(EvidenceClauseEvaluator):
    """Evaluates one pooled clause of one item."""

    def _judge(self, attachment: Attachment) -> EntryResult:
        """Say whether an entry is a row. One that ought to be and cannot makes the whole clause unknown."""
        if unread := judge_without_reading(self.state, attachment):
            return unread
        id = attachment.evidence
        entry = self.state.entries[id]
        staleness = self.state.staleness
        facets = self.criteria.facet_values(entry)
        applies = self.criteria.applies(facets)
        if applies is False:
            return EntryResult(id, "left out", facets, "`where` leaves it out")
        if staleness.shown_status(id) == "superseded":
            return EntryResult(id, "ignored", facets, f"superseded {staleness.reason(id)}")
        if staleness.status(id) == "stale":
            return EntryResult(id, "unknown", facets, f"stale: {staleness.reason(id)}", staleness.remedy(id))
        if applies is None:
            return EntryResult(id, "unknown", facets, self.criteria.why_where_is_unknown(entry), self._detach(id))
        if not self.criteria.applies_if_respelt(facets):
            why = "its facet nearly matches one that `where` leaves out"
            return EntryResult(id, "unknown", facets, why, self._detach(id))
        return EntryResult(id, POOLED, facets)

    def _detach(self, id: str) -> str:
        return f"Mend the check, or `holdsup detach {id} {self.code} --reason ...`."

    def _settle(self, result: ClauseResult, other_kinds: set[str]) -> None:
        """Set the value from the pool, unless an entry is unknown or the rows are too few."""
        pool, copies = self._pool(result)
        self._require_distinct(result, pool)
        unknown = [entry for entry in result.entries if entry.result == "unknown"]
        for entry in unknown:
            lack_entry(result, entry)
        tested = self.criteria.test_pool(pool) if pool else None
        if tested:
            result.values = tested.values
            result.rows = tested.rows
        if unknown:
            return
        row_count = tested.rows.used if tested and tested.rows else 0
        if tested is None or (tested.passes is not None and row_count < self.clause.at_least):
            self._settle_too_few(result, row_count, other_kinds)
        elif tested.passes is None:
            why = tested.why_unknown or "the arithmetic has no finite result"
            named = next((entry.id for entry in pool if why.startswith(entry.id)), None)
            result.lack(f"In the pool, {why}.", self._detach(named) if named else self._how_to_add_runs())
        else:
            result.value = tested.passes
            result.saw += filter(None, [false_comparisons(tested.false_parts)])
        if result.value is self.refuting:
            result.next_step = f"Reject or reword it, or add runs. {self._how_to_add_runs()}"
        elif result.value is not None:
            self._weigh_dropped_entries(result, pool, copies)

    def _how_to_add_runs(self) -> str:
        return self.adviser.how_to_get(self.clause, self.code, has_some=True, other_kinds=set())

    def _settle_too_few(self, result: ClauseResult, count: int, other_kinds: set[str]) -> None:
        if not self.refuting:
            advice = self.adviser.how_to_get(self.clause, self.code, bool(result.entries), other_kinds)
            result.lack(f"Needs {self.clause.at_least - count} more of '{self.clause.evidence}' to pool.", advice)
        elif not self._may_be_typo(result, other_kinds):
            result.value = False

    def _pool(self, result: ClauseResult) -> tuple[list[Entry], list[Entry]]:
        """Return the rows, oldest first; and the copies that were given other facets, and so may be other runs."""
        entries = [self.state.entries[entry.id] for entry in result.entries if entry.result == POOLED]
        entries.sort(key=lambda entry: (entry.created, entry.id))
        originals = self.state.copies.originals(entries)
        for index, judged in enumerate(result.entries):
            if judged.id in originals and originals[judged.id].id != judged.id:
                why = f"the same result as {originals[judged.id].id}"
                result.entries[index] = judged._replace(result="left out", why=why)
        pool = [entry for entry in entries if originals[entry.id] == entry]
        return pool, [entry for entry in entries if contradict(entry.facets, originals[entry.id].facets)]

    def _require_distinct(self, result: ClauseResult, pool: list[Entry]) -> None:
        """With `distinct`, make unknown the rows that lack that facet or share it."""
        facet = self.clause.distinct
        if facet is None:
            return
        values = {entry.id: entry.facets.get(f"{facet}_fingerprint") or entry.facet(facet) for entry in pool}
        counts = Counter(plain_value(value) for value in values.values() if value)
        for index, judged in enumerate(result.entries):
            value = values.get(judged.id)
            if judged.id in values and (not value or counts[plain_value(value)] > 1):
                why = f"another entry has the same {facet}" if value else f"it has no {facet}"
                result.entries[index] = judged._replace(result="unknown", why=why, remedy=self._detach(judged.id))

    def _weigh_dropped_entries(self, result: ClauseResult, pool: list[Entry], copies: list[Entry]) -> None:
        """Make a favourable value unknown if it would turn with the superseded entries, or the copies, put back."""
        judged_ids = [entry.id for entry in result.entries if entry.why.startswith("superseded")]
        superseded = [self.state.entries[id] for id in judged_ids]
        for other in self._other_pools(pool, superseded, copies):
            entries = sorted(other.entries, key=lambda entry: (entry.created, entry.id))
            tested = self.criteria.test_pool(entries)
            has_enough = tested.rows is not None and tested.rows.used >= self.clause.at_least
            if tested.passes is self.refuting and has_enough:
                result.value = None
                self._mark_as_turning(result, other.dropped)
                return

    def _other_pools(self, pool: list[Entry], superseded: Sequence[Entry], copies: list[Entry]) -> Iterator[_OtherPool]:
        """Yield the pool with each superseded entry put back, then with all of one age, then with the copies."""
        by_successor = defaultdict(list)
        for entry in sorted(superseded, key=lambda entry: entry.created, reverse=True):
            by_successor[self.state.ledger.latest(entry.id)].append(entry)

        def with_back(entries: list[Entry]) -> _OtherPool:
            replaced = {self.state.ledger.latest(entry.id) for entry in entries}
            return _OtherPool(entries, [*(entry for entry in pool if entry.id not in replaced), *entries])

        for successor_id, entries in by_successor.items():
            successor = self.state.entries.get(successor_id)
            for entry in entries:
                if successor is None or (entry.numbers, entry.facets) != (successor.numbers, successor.facets):
                    yield with_back([entry])
        if len(by_successor) > 1:
            for age in range(max(map(len, by_successor.values()))):
                yield with_back([entries[min(age, len(entries) - 1)] for entries in by_successor.values()])
        if copies:
            yield _OtherPool(copies, [*pool, *copies])

    def _mark_as_turning(self, result: ClauseResult, dropped: list[Entry]) -> None:
        ids = {entry.id for entry in dropped}
        verb = "refutes" if self.refuting else "fails"
        for index, judged in enumerate(result.entries):
            if judged.id in ids:
                is_copy = judged.result == "left out"
                remedy = f"If it was wrong, `holdsup retract {judged.id} --reason ...`."
                why = f"{judged.why}, but with it the pool {verb}"
                result.entries[index] = judged._replace(
                    result="unknown", why=why, remedy=self._detach(judged.id) if is_copy else remedy
                )
                lack_entry(result, result.entries[index])
