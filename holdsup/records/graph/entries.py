"""Loading the entries and the log from the graph, which is far quicker than from their files."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from operator import attrgetter
from pathlib import Path

from holdsup.records.evidence.copies import CopyFinder, ResultIdentity
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ledger import Ledger
from holdsup.records.evidence.log import Act, acts_filed_with
from holdsup.records.graph.naming import ItemNames, Query
from holdsup.records.graph.owners import OwnerFinder


class Replay:
    """The entries and the log as the graph has them, with the names that say which item an act is about.

    Each part is loaded when it is first needed.
    """

    def __init__(self, root: Path, query: Query) -> None:
        self._root = root
        self._query = query
        self.names = ItemNames(query)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """Every entry by its id, oldest first."""
        return load_entries(self._root, self._query)

    @cached_property
    def copies(self) -> CopyFinder:
        """Which entries hold one result."""
        return CopyFinder(self.entries.values())

    @cached_property
    def ledger(self) -> Ledger:
        """The log, replayed."""
        return load_ledger(self._query, self.entries, self.names, lambda: self.copies)


def load_entries(root: Path, query: Query) -> dict[str, Entry]:
    """Return every entry by its id, oldest first."""
    rows = query("SELECT id, kind, key, created, problem, contents FROM evidence")
    # One call is far quicker than one for each entry.
    all_contents = json.loads("[" + ",".join(contents for *_, contents in rows) + "]")
    entries = [
        Entry(root, id, kind, key, created, problem, *contents)
        for (id, kind, key, created, problem, _), contents in zip(rows, all_contents, strict=True)
    ]
    entries.sort(key=attrgetter("created", "id"))
    return {entry.id: entry for entry in entries}


def load_ledger(
    query: Query, entries: Mapping[str, Entry], names: ItemNames, copies: Callable[[], CopyFinder]
) -> Ledger:
    """Replay the log, with the acts that entries hold and it lacks, and retract each imported copy of what is."""
    ((joined,),) = query("SELECT coalesce(group_concat(data), '') FROM acts")
    acts: list[Act] = json.loads(f"[{joined}]")
    logged = {act["name"] for act in acts}
    for entry in entries.values():
        if not logged.issuperset(entry.act_names):
            acts += [act for act in acts_filed_with(entry) if act["name"] not in logged]
    ledger = Ledger(acts, OwnerFinder(names))
    if ledger.retractions:
        finder = copies()
        for retraction, result in retracted_results(ledger, entries, finder):
            for copy in finder.holding(result):
                if not finder.identity(copy).computation:
                    ledger.retract_copy(copy.id, retraction)
    return ledger


def retracted_results(
    ledger: Ledger, entries: Mapping[str, Entry], copies: CopyFinder
) -> list[tuple[Act, ResultIdentity]]:
    """List each retraction with its result, which it stores itself in case the entry is deleted."""
    results = []
    for id, act in ledger.retractions.items():
        entry = entries.get(id)
        if act["evidence"] != id:
            continue
        if "result" in act:
            results.append((act, ResultIdentity._make(act["result"][field] for field in ResultIdentity._fields)))
        elif entry and not entry.problem:
            results.append((act, copies.identity(entry)))
    return results


def logged_ids(query: Query) -> list[str]:
    """List the ids that the log speaks of. Some of their entries may be gone."""
    rows = query(
        """SELECT evidence FROM acts WHERE evidence NOT NULL
           UNION SELECT json_extract(data, '$.successor') FROM acts WHERE act = 'supersede'"""
    )
    return [id for (id,) in rows]
