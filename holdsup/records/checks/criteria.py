"""The `where` and `expect` of one clause, applied to one entry."""

from typing import Any, NamedTuple

from holdsup.errors import did_you_mean
from holdsup.records.evidence.entry import Entry
from holdsup.records.text import expression
from holdsup.records.text.clauses import EvidenceClause
from holdsup.records.text.expression import Truth


class _MetricPart(NamedTuple):
    written: str  # such as "effect.low"
    metric: str
    part: str


class EntryCriteria:
    """Reads from an entry the values that a clause names, and evaluates the clause's expressions on them."""

    def __init__(self, clause: EvidenceClause) -> None:
        self._expect = expression.parse(clause.expect) if clause.expect else None
        self._where = expression.parse(clause.where, over_facets=True) if clause.where else None
        self._parts = []
        if self._expect:
            for written in self._expect.names:
                metric, _, part = written.partition(".")
                self._parts.append(_MetricPart(written, metric, part or "value"))

    def metric_values(self, entry: Entry) -> dict[str, Any]:
        """Return the numbers that `expect` names, with None for those that the entry lacks."""
        values = {}
        for written, name, part in self._parts:
            metric = entry.metric(name)
            # Of an undefined metric nothing is known, not even its n.
            values[written] = None if metric is None or metric.value is None else getattr(metric, part)
        return values

    def facet_values(self, entry: Entry) -> dict[str, Any]:
        """Return the facets that `where` names, with None for those that the entry lacks."""
        return {name: entry.facets.get(name) for name in self._where.names} if self._where else {}

    def passes(self, metric_values: dict[str, Any]) -> Truth:
        """Evaluate `expect`. Without one, any entry passes."""
        return self._expect.holds(metric_values) if self._expect else True

    def applies(self, facet_values: dict[str, Any]) -> Truth:
        """Evaluate `where`. Without one, the clause applies to any entry."""
        return self._where.holds(facet_values) if self._where else True

    def why_expect_is_unknown(self, entry: Entry) -> str:
        """Say what the entry lacks, when `expect` is unknown."""
        reasons = []
        for _, name, part in self._parts:
            metric = entry.metric(name)
            if metric is None:
                reasons.append(_lacking("metric", name, entry.metric_fields))
            elif metric.value is None:
                reasons.append(f"{name} is undefined: {metric.reason}")
            elif getattr(metric, part) is None:
                reasons.append(f"{name} has no {part}")
        return "; ".join(dict.fromkeys(reasons)) or "the arithmetic has no finite result"

    def why_where_is_unknown(self, entry: Entry) -> str:
        """Say which facets the entry lacks, when `where` is unknown."""
        absent = [name for name, value in self.facet_values(entry).items() if value is None]
        return "; ".join(_lacking("facet", name, entry.facets) for name in absent)


def _lacking(what: str, name: str, present: dict[str, Any]) -> str:
    return f"it has no {what} '{name}'. {did_you_mean(name, present)}".strip(" .")
