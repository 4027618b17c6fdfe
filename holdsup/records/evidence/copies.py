"""Telling when two entries hold one result. docs/evidence.md has the rules."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from holdsup.digests import json_hash
from holdsup.records.evidence.entry import IMPORT, Entry, Provenance

# A score such as 0.912 or 2/3 may come of two experiments. One that is no such fraction is taken to come of one.
MAX_COMMON_DENOMINATOR = 10_000
ROUNDING = 1e-13


class ResultIdentity(NamedTuple):
    """What tells one result from another."""

    numbers: str  # from `numbers_hash`
    key: str
    rows: list[str]  # hashes of its tables, made in several ways; it has the same rows as one that shares any
    labels: dict[str, str]  # a hash of each facet that came with the numbers
    sources: list[str]  # hashes of its inputs and parents, where its numbers alone could be a coincidence
    computation: str  # a hash of what was run, which is empty for an import

    def is_copy_of(self, other: "ResultIdentity") -> bool:
        """Say whether two identities are those of one result."""
        if self.numbers != other.numbers:
            return False
        if self.key == other.key and not self.computation:  # the key of an import holds its content
            return True
        if set(self.rows).isdisjoint(other.rows):
            return False
        if self.computation and other.computation:
            return self.computation == other.computation
        has_other_sources = self.sources and other.sources and set(self.sources).isdisjoint(other.sources)
        return not has_other_sources and not contradict(self.labels, other.labels)


def contradict(first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    """Say whether two sets of facets give one name different values."""
    return any(first[name] != second[name] for name in first.keys() & second.keys() if name != "origin")


def numbers_hash(kind: str, metrics: Mapping[str, Any], row_counts: Iterable[int], figures: Iterable[str]) -> str:
    """Hash what all copies of a result have in common. The hashes of figures count only without numbers."""
    sizes = sorted(row_counts)
    return json_hash([kind, metrics, sizes, [] if metrics or sizes else sorted(figures)])[:16]


def identify(entry: Entry, provenance: Provenance, table_hashes: list[str]) -> ResultIdentity:
    """Return the identity of a result, which need not be stored yet."""
    could_coincide = all(_is_common(number) for fields in entry.metric_fields.values() for number in fields)
    if "given_facets" in provenance:
        labels = {name: value for name, value in entry.facets.items() if name not in provenance["given_facets"]}
    else:  # nothing says which of its facets were added by hand
        labels = entry.facets if could_coincide else {}
    sources = [stored["path"] for stored in entry.inputs] + [parent["key"] for parent in entry.parents]
    return ResultIdentity(
        numbers=entry.numbers,
        key=entry.key,
        rows=table_hashes,
        labels={name: json_hash(value)[:12] for name, value in labels.items()},
        sources=[json_hash(source)[:12] for source in sources] if could_coincide else [],
        computation=_computation(entry, provenance),
    )


def identity_of(entry: Entry) -> ResultIdentity:
    """Return the identity of a stored entry's result."""
    provenance = entry.provenance
    table_hashes = [json_hash(sorted(table.sha256 for table in entry.tables.values()))]
    if "rows" in provenance:  # the bytes of a Parquet file depend on the library that wrote it
        table_hashes.append(provenance["rows"])
    return identify(entry, provenance, table_hashes)


def _is_common(number: Any) -> bool:
    from fractions import Fraction

    if not isinstance(number, float):
        return True
    nearest = Fraction(number).limit_denominator(MAX_COMMON_DENOMINATOR)
    return abs(number - nearest) <= ROUNDING * abs(number)


def _computation(entry: Entry, provenance: Provenance) -> str:
    """Hash what was run. The facets that were given to a script are left out, since it never saw them."""
    if provenance["method"] == IMPORT:
        return ""
    if entry.run is None:
        return entry.key
    contents = sorted(stored.get("sha256", "") for stored in entry.inputs)
    return json_hash([provenance["command"], entry.run["results"], entry.run["repeat"], contents])


class CopyFinder:
    """Finds the entries that hold one result. It opens an entry's file only if another has the same numbers."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._by_numbers: defaultdict[str, list[Entry]] = defaultdict(list)
        self._identities: dict[str, ResultIdentity] = {}
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        """Take in one more entry."""
        if not entry.problem:
            self._by_numbers[entry.numbers].append(entry)

    def identity(self, entry: Entry) -> ResultIdentity:
        """Return the identity of an entry's result."""
        if entry.id not in self._identities:
            self._identities[entry.id] = identity_of(entry)
        return self._identities[entry.id]

    def with_numbers(self, numbers: str) -> list[Entry]:
        """List the entries that have these numbers, oldest first."""
        return self._by_numbers.get(numbers, [])

    def holding(self, result: ResultIdentity) -> list[Entry]:
        """List the entries that hold a result, oldest first."""
        return [entry for entry in self.with_numbers(result.numbers) if result.is_copy_of(self.identity(entry))]

    def copies_of(self, entry: Entry) -> list[Entry]:
        """List the other entries that hold an entry's result."""
        if len(self.with_numbers(entry.numbers)) < 2:
            return []
        return [other for other in self.holding(self.identity(entry)) if other != entry]

    def originals(self, entries: Iterable[Entry]) -> dict[str, Entry]:
        """Map the id of each of some entries to the one among them that stands for its result."""
        groups = defaultdict(list)
        for entry in entries:
            groups[entry.numbers].append(entry)
        originals = {}
        for group in groups.values():
            if len(group) == 1:
                originals[group[0].id] = group[0]
                continue
            for alike in self._split(group):
                originals |= self._originals_among(alike)
        return originals

    def _split(self, entries: list[Entry]) -> Iterable[list[Entry]]:
        """Part entries by what all of them have and no two copies differ in, so that few pairs need comparing."""
        identities = [self.identity(entry) for entry in entries]
        computed_count = sum(bool(identity.computation) for identity in identities)
        if 0 < computed_count < len(entries):
            return [entries]
        shared_labels: set[str] = set()
        if not computed_count:
            shared_labels = set.intersection(*(set(identity.labels) for identity in identities))
        parts = defaultdict(list)
        for entry, identity in zip(entries, identities, strict=True):
            parts[identity.computation, *(identity.labels[name] for name in shared_labels)].append(entry)
        return parts.values()

    def _originals_among(self, entries: list[Entry]) -> dict[str, Entry]:
        """Choose originals: computed entries first, and then those that say most about themselves."""
        chosen: list[Entry] = []
        originals = {}
        for entry in sorted(entries, key=self._precedence):
            identity = self.identity(entry)
            original = next((other for other in chosen if identity.is_copy_of(self.identity(other))), None)
            if original is None:
                chosen.append(entry)
            originals[entry.id] = original or entry
        return originals

    def _precedence(self, entry: Entry) -> tuple[bool, int, str]:
        return not self.identity(entry).computation, -len(entry.facets), entry.id
