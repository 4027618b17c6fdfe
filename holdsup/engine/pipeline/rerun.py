"""Computing an entry again from its provenance, and comparing the two."""

from typing import Any, NamedTuple

from holdsup.engine.pipeline.arguments import replace_ids
from holdsup.engine.pipeline.registry import get_method
from holdsup.engine.pipeline.runner import run_method, stored_arguments
from holdsup.engine.spec import parameters
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.records import Record
from holdsup.records.actions.filing import Placement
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


def rerun(record: Record, id: str, **hardware: Any) -> list[Rerun]:
    """Compute an entry again, stale parents first. The last in the list is the one asked for.

    `hardware` may give a device or a cluster.
    """
    state = record.state()
    old = state.entry(id)
    if successors := state.ledger.successors(old.id):
        successor = successors[0]
        raise HoldsupError(f"{old.id} is superseded by {successor}", f"Rerun that: holdsup rerun {successor}.")
    old.require_repeatable()
    method = get_method(old.provenance["method"])

    reruns: list[Rerun] = []
    new_ids = {}
    for parent in old.parents:
        state = record.state()
        latest = state.ledger.latest(parent["id"])
        if state.staleness.status(latest) != "current":
            reruns += rerun(record, latest, **hardware)
            latest = reruns[-1].entry.id
        new_ids[parent["id"]] = latest

    values = replace_ids(stored_arguments(method, old), new_ids)
    for name, parameter in parameters(method.config).items():
        if name in hardware:
            values[name] = hardware[name]
        if parameter.option.keeps_outputs and old.provenance.get("outputs"):
            values[name] = True
    filed = run_method(record, method, values, record.root, Placement(supersedes=old.id), again=True)
    return [*reruns, Rerun(old, filed.entry)]
