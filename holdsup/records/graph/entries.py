"""Loading the entries and the log from the graph, which is far quicker than from their files."""

import json
from operator import attrgetter

from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.log import Act
from holdsup.records.graph.database import Graph


def load_entries(graph: Graph) -> dict[str, Entry]:
    """Return every entry by its id, oldest first."""
    rows = graph.rows("SELECT id, kind, key, created, problem, contents FROM evidence")
    # One call is far quicker than one for each entry.
    all_contents = json.loads("[" + ",".join(contents for *_, contents in rows) + "]")
    entries = [
        Entry(graph.root, id, kind, key, created, problem, *contents)
        for (id, kind, key, created, problem, _), contents in zip(rows, all_contents, strict=True)
    ]
    entries.sort(key=attrgetter("created", "id"))
    return {entry.id: entry for entry in entries}


def load_acts(graph: Graph) -> list[Act]:
    """Return every act of the log, in no order."""
    (joined,) = graph.column("SELECT coalesce(group_concat(data), '') FROM acts")
    return json.loads(f"[{joined}]")


def logged_ids(graph: Graph) -> list[str]:
    """List the ids that the log speaks of. Some of their entries may be gone."""
    return graph.column(
        """SELECT evidence FROM acts WHERE evidence NOT NULL
           UNION SELECT json_extract(data, '$.successor') FROM acts WHERE act = 'supersede'"""
    )
