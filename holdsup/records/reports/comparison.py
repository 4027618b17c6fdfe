"""Entries side by side: what differs in how they were made, and each metric."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.reports.details import masked_provenance

MAX_ENTRIES = 200
HASH_LENGTH = 12
Differences = dict[str, list[str | None]]  # by name, a value for each entry; None where it has none


class EntryComparison(NamedTuple):
    """Several entries. Each list has a value for each of them. The fields' names are the keys that `--json` prints."""

    ids: list[str]
    kinds: list[str]
    states: list[str]
    parameters: Differences  # these four hold only what is not the same in all
    facets: Differences
    inputs: Differences  # the start of each file's hash, and the parents
    libraries: Differences
    metrics: dict[str, list[Metric | None]]

    def differences(self) -> dict[str, Differences]:
        """Return the groups in which something differs, by name."""
        groups = {name: getattr(self, name) for name in ("parameters", "facets", "inputs", "libraries")}
        return {name: group for name, group in groups.items() if group}

    def to_json(self) -> dict[str, Any]:
        """Return it as plain data."""
        metrics = {name: [metric and metric.to_json() for metric in row] for name, row in self.metrics.items()}
        return self._asdict() | {"metrics": metrics}


def compare(state: RecordState, typed_ids: Sequence[str]) -> EntryComparison:
    """Compare the entries that someone named."""
    entries = list(dict.fromkeys(map(state.entry, typed_ids)))
    if not 2 <= len(entries) <= MAX_ENTRIES:
        cause = f"compare takes from 2 to {MAX_ENTRIES} different entries"
        raise HoldsupError(cause, "`holdsup list --evidence` shows the ids.")
    return compare_entries(state, entries)


def compare_entries(state: RecordState, entries: Sequence[Entry]) -> EntryComparison:
    """Compare some entries. One that is altered is refused."""
    metric_names = dict.fromkeys(name for entry in entries for name in (*entry.headline, *entry.metric_fields))
    return EntryComparison(
        ids=[entry.id for entry in entries],
        kinds=[entry.kind for entry in entries],
        states=[state.staleness.shown_status(entry.id) for entry in entries],
        parameters=_differences(entries, _parameters),
        facets=_differences(entries, lambda entry: entry.facets),
        inputs=_differences(entries, _inputs),
        libraries=_differences(entries, lambda entry: entry.provenance.get("libraries", {})),
        metrics={name: [entry.metric(name) for entry in entries] for name in metric_names},
    )


def _differences(entries: Sequence[Entry], values_of: Callable[[Entry], dict[str, str]]) -> Differences:
    all_values = list(map(values_of, entries))
    names = dict.fromkeys(name for values in all_values for name in values)
    rows = {name: [values.get(name) for values in all_values] for name in names}
    return {name: row for name, row in rows.items() if len(set(row)) > 1}


def _parameters(entry: Entry) -> dict[str, str]:
    """Return what was asked for. A script has its command, and an import the name of its file."""
    provenance = masked_provenance(entry.provenance)
    values: dict[str, Any] = {name: provenance.get(name) for name in ("method", "version", "source")}
    if entry.run:
        values["command"] = provenance["command"]
        values["folder"] = provenance["parameters"].get("folder")
        values["repeat"] = entry.run["repeat"]
    else:
        values |= provenance.get("parameters", {})
    return {name: _as_text(value) for name, value in values.items() if value is not None}


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    return value if isinstance(value, str) else json.dumps(value)


def _inputs(entry: Entry) -> dict[str, str]:
    inputs = {}
    for stored in entry.inputs:
        if "sha256" in stored:
            inputs[stored["path"]] = stored["sha256"][:HASH_LENGTH]
        elif "files" in stored:
            inputs[stored["path"]] = f"{len(stored['files']):,} files"
        else:
            inputs[stored["path"]] = "absent"
    if entry.parents:
        inputs["(parents)"] = ", ".join(sorted(parent["id"] for parent in entry.parents))
    return inputs
