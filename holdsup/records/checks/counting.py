"""Counting the results among some entries, for `at_least` and `distinct`."""

from collections.abc import Sequence

from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.copies import contradict
from holdsup.records.evidence.entry import Entry
from holdsup.records.text.spelling import plain_value


def fewest_results(state: RecordState, entries: Sequence[Entry], distinct: str | None) -> int:
    """Count the results that are surely different. With `distinct`, those alike in that facet count once."""
    if distinct:
        entries = [entry for entry in entries if entry.facet(distinct)]
    originals = set(state.copies.originals(entries).values()) if len(entries) > 1 else set(entries)
    by_key = {entry.key: entry for entry in sorted(originals, key=lambda entry: entry.id)}
    return _count_values(list(by_key.values()), distinct) if distinct else len(by_key)


def most_results(state: RecordState, entries: Sequence[Entry], distinct: str | None) -> int:
    """Count the results that may be different: copies under contrary facets, and entries that lack the facet, too."""
    originals = state.copies.originals(entries)
    apart = [
        entry
        for entry in entries
        if originals[entry.id] == entry or contradict(entry.facets, originals[entry.id].facets)
    ]
    by_key = {entry.key: entry for entry in apart}
    if not distinct:
        return len(by_key)
    return len(
        {entry.facets.get(f"{distinct}_fingerprint") or entry.facet(distinct) or key for key, entry in by_key.items()}
    )


def _count_values(entries: Sequence[Entry], facet: str) -> int:
    """Count the different values of a facet, going by its fingerprint where an entry has one."""
    fingerprints = set()
    fingerprinted_names = set()
    bare_names = set()
    for entry in entries:
        name = plain_value(entry.facet(facet) or "")
        if fingerprint := entry.facets.get(f"{facet}_fingerprint"):
            fingerprints.add(fingerprint)
            fingerprinted_names.add(name)
        else:
            bare_names.add(name)
    return len(fingerprints | (bare_names - fingerprinted_names))  # a bare name may be any of the others again
