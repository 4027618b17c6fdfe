"""The `where` and `expect` of one clause, applied to one entry."""

from collections.abc import Sequence
from typing import Any

from holdsup.errors import did_you_mean
from holdsup.records.checks.results import RowsUsed, Tested
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import EXEC, IMPORT, Entry
from holdsup.records.text import expression
from holdsup.records.text.clauses import EvidenceClause
from holdsup.records.text.expression import Truth
from holdsup.records.text.spelling import may_be_same_value


class EntryCriteria:
    """Reads from an entry the values that a clause names, and evaluates the clause's expressions on them."""

    def __init__(self, state: RecordState, clause: EvidenceClause) -> None:
        self._state = state
        self._clause = clause
        self._expect = expression.parse(clause.expect) if clause.expect else None
        self._where = expression.parse(clause.where, over_facets=True) if clause.where else None
        self._respelt_outcomes: dict[tuple[Any, ...], Truth] = {}  # by the values of the facets
        self._names = self._expect.names if self._expect else ()

    def test(self, entry: Entry) -> Tested:
        """Evaluate `expect` on one entry. Without one, any entry passes."""
        expect = self._expect
        values = {written: entry.part(written) for written in self._names}
        if expect is None:
            return Tested(True, values)
        if expect.aggregates:
            return self._test_rows([entry])
        passes = expect.holds(values)
        return Tested(passes, values, expect.false_parts(values) if passes is False else ())

    def test_pool(self, entries: Sequence[Entry]) -> Tested:
        """Evaluate `expect` with entries as its rows."""
        return self._test_rows(entries)

    def _test_rows(self, entries: Sequence[Entry]) -> Tested:
        clause = self._clause

        def compute() -> Tested:
            from holdsup.records.checks.rows.evaluation import evaluate_on_pool, evaluate_on_table

            return evaluate_on_pool(entries, clause) if clause.over else evaluate_on_table(entries[0], clause)

        key = [[entry.id for entry in entries], clause.expect, clause.table, clause.rows, clause.over]
        tested = Tested._make(self._state.outcomes.get(key, compute))
        return tested._replace(rows=tested.rows and RowsUsed._make(tested.rows))

    def could_tell_against(self, entry: Entry, refuting: bool) -> bool:
        """Say whether an entry would be contrary if the clause counted it. In a pool, any may be."""
        return bool(self._clause.over) or self.test(entry).passes is refuting

    def metrics_outside_interval(self, entry: Entry) -> list[str]:
        """List the metrics that `expect` reads, and whose value lies outside their own interval."""
        written = self._clause.column_names() if self._clause.over else self._names
        return [name for name in entry.outside_interval if any(each.partition(".")[0] == name for each in written)]

    def facet_values(self, entry: Entry) -> dict[str, Any]:
        """Return the facets that `where` names, with None for those that the entry lacks."""
        return {name: entry.facet(name) for name in self._where.names} if self._where else {}

    def applies(self, facet_values: dict[str, Any]) -> Truth:
        """Evaluate `where`. Without one, the clause applies to any entry."""
        return self._where.holds(facet_values) if self._where else True

    def applies_if_respelt(self, facet_values: dict[str, Any]) -> Truth:
        """Evaluate `where` as if each facet were spelt like the text in `where` that it nearly matches."""
        if self._where is None:
            return True
        key = tuple(facet_values.values())
        if key not in self._respelt_outcomes:
            self._respelt_outcomes[key] = self._where.holds(self._respell(facet_values, self._where.texts))
        return self._respelt_outcomes[key]

    @staticmethod
    def _respell(facet_values: dict[str, Any], texts_by_facet: dict[str, list[str]]) -> dict[str, Any]:
        respelt = dict(facet_values)
        for name, value in facet_values.items():
            texts = texts_by_facet.get(name, ())
            if value is not None and value not in texts:
                respelt[name] = next((text for text in texts if may_be_same_value(value, text)), value)
        return respelt

    def may_apply(self, entry: Entry) -> bool:
        """Say whether `where` could take an entry in, however its facets are read."""
        facets = self.facet_values(entry)
        return self.applies(facets) is not False or self.applies_if_respelt(facets) is not False

    def is_nearly_included(self, entry: Entry) -> bool:
        """Say whether only the spelling of a facet makes `where` leave an entry out."""
        if self._where is None:
            return False
        facets = self.facet_values(entry)
        return self._where.holds(facets) is False and self.applies_if_respelt(facets) is not False

    def why_expect_is_unknown(self, entry: Entry, tested: Tested) -> str:
        """Say what the entry lacks, when `expect` is unknown."""
        reasons = [tested.why_unknown] if tested.why_unknown else []
        for written in self._names:
            name, _, part = written.partition(".")
            metric = entry.metric(name)
            if metric is None:
                reasons.append(_lacking("metric", name, entry.metric_fields))
            elif metric.value is None:
                reasons.append(f"{name} is undefined: {metric.reason}")
            elif entry.part(written) is None:
                reasons.append(_lacking_part(entry, name, part))
        return "; ".join(dict.fromkeys(reasons)) or "the arithmetic has no finite result"

    def why_where_is_unknown(self, entry: Entry) -> str:
        """Say which facets the entry lacks, when `where` is unknown."""
        absent = [name for name, value in self.facet_values(entry).items() if value is None]
        return "; ".join(_lacking("facet", name, entry.facets) for name in absent)


def _lacking_part(entry: Entry, name: str, part: str) -> str:
    """Say that a metric has no `low`, `high` or `n`; and, for a result of the user's own, how to give one."""
    lack = f"{name} has no {part}"
    if entry.provenance["method"] not in (EXEC, IMPORT):
        return lack
    return f'{lack}, which a result gives as {{"value": …, "{part}": …}} in place of the number'


def _lacking(what: str, name: str, present: dict[str, Any]) -> str:
    return f"it has no {what} '{name}'. {did_you_mean(name, present)}".strip(" .")
