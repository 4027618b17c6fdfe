"""The faults in items' files. `lint` reports them, and each holds its item at `waiting`."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from holdsup.records.checks.cited_numbers import citation_fault
from holdsup.records.checks.clause_faults import clause_faults
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.database import Graph
from holdsup.records.graph.items import items_where
from holdsup.records.graph.problems import Problem, duplicate_codes, problems_where
from holdsup.records.text import codes


def item_faults(state: RecordState, paths: Collection[str] | None = None) -> list[Problem]:
    """List the faults in some files, or in all, in no order."""
    graph = state.graph
    in_scope = "1" if paths is None else "path IN (SELECT value FROM json_each(?))"
    values = [] if paths is None else [json.dumps(list(paths))]
    faults = [
        *problems_where(graph, f"kind != 'log' AND {in_scope}", *values),
        *(fault for fault in duplicate_codes(graph) if paths is None or fault["path"] in paths),
        *_dangling_codes(graph, in_scope, values),
        *_dangling_claims(graph, in_scope, values),
        *_faulty_numbers(state, in_scope, values),
    ]
    for item in items_where(graph, f"checks NOT NULL AND {in_scope}", *values):
        faults += clause_faults(state, item)
    return faults


def _dangling_codes(graph: Graph, in_scope: str, values: list[Any]) -> Iterator[Problem]:
    rows = graph.rows(
        f"""SELECT path, line, written FROM citations WHERE {in_scope}
            AND (target_key NOT IN (SELECT key FROM names) OR source_key NOT IN (SELECT key FROM names))""",
        *values,
    )
    for path, line, written in rows:
        if not graph.config.is_remote(codes.normalise(written)):
            message = f"{written} is not in the record. Mend the code, or write the item."
            yield Problem(path=path, line=line, kind="dangling", message=message)


def _dangling_claims(graph: Graph, in_scope: str, values: list[Any]) -> Iterator[Problem]:
    rows = graph.rows(
        f"""SELECT path, line, target, anchor FROM resolved_citations WHERE {in_scope}
            AND anchor NOT NULL AND NOT EXISTS (SELECT 1 FROM claims WHERE note = target AND id = anchor)""",
        *values,
    )
    for path, line, code, anchor in rows:
        if codes.claim_id(anchor):
            yield Problem(path=path, line=line, kind="dangling", message=f"{code} has no claim {anchor}. Mend the id.")


def _faulty_numbers(state: RecordState, in_scope: str, values: list[Any]) -> Iterator[Problem]:
    rows = state.graph.rows(f"SELECT path, line, text, evidence, metric FROM cited_numbers WHERE {in_scope}", *values)
    for path, line, text, id, anchor in rows:
        if fault := citation_fault(state, text, id, anchor):
            yield Problem(path=path, line=line, kind="number", message=fault)
