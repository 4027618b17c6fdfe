"""Comparing an entry with the one that was computed in its place."""

from typing import Any, NamedTuple

from holdsup.metrics import Metric
from holdsup.records.evidence.entry import Entry


class Difference(NamedTuple):
    """One metric before and after. It is None in an entry that lacks it."""

    metric: str
    before: Metric | None
    after: Metric | None

    @property
    def change(self) -> float | None:
        """The new value less the old, where there are both."""
        before = _value(self.before)
        after = _value(self.after)
        return None if before is None or after is None else after - before

    def to_json(self) -> dict[str, float | None]:
        """Return the values as plain data."""
        return {"before": _value(self.before), "after": _value(self.after), "difference": self.change}


def _value(metric: Metric | None) -> float | None:
    return None if metric is None else metric.value


class Rerun(NamedTuple):
    """An entry, and the one that now supersedes it."""

    old: Entry
    entry: Entry

    @property
    def differences(self) -> list[Difference]:
        """Every metric of either entry."""
        names = self.old.metrics | self.entry.metrics
        return [Difference(name, self.old.metric(name), self.entry.metric(name)) for name in names]

    def to_json(self) -> dict[str, Any]:
        """Return it as plain data."""
        differences = {difference.metric: difference.to_json() for difference in self.differences}
        return {"id": self.entry.id, "supersedes": self.old.id, "differences": differences}
