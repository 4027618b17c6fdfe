"""The faults that the graph knows of."""

from typing import Any, TypedDict

from holdsup.records.graph.database import Graph

_REMEDIES = (  # for a shared code, by the column `former` of `aliases`
    "Renumber one, or mend its `formerly`.",
    "Renumber one, or mend its `formerly`.",
    "Tell the two apart, or put {number} in the scheme's `alias`.",
)


class Problem(TypedDict):
    """A fault, with its place."""

    path: str
    line: int
    kind: str
    message: str


def problems_where(graph: Graph, condition: str = "1", *values: Any) -> list[Problem]:
    """List the faults within single files for which an SQL condition holds."""
    return graph.dicts(f"SELECT * FROM problems WHERE {condition} ORDER BY path, line", *values)


def duplicate_codes(graph: Graph) -> list[Problem]:
    """List the files that share a code, now or formerly. A code stored in the log would go astray between them."""
    (has_spare_aliases,) = graph.column("SELECT (SELECT count(*) FROM aliases) > (SELECT count(*) FROM names)")
    if not has_spare_aliases:
        return []
    rows = graph.rows(
        """WITH twice AS (SELECT a.key FROM aliases a JOIN names n USING (key) WHERE a.path != n.path),
                files AS (SELECT key, path, min(former) AS former FROM aliases WHERE key IN twice GROUP BY 1, 2)
           SELECT a.path, a.key, a.former, min(b.path) FROM files a JOIN files b USING (key)
           WHERE a.path != b.path GROUP BY 1, 2"""
    )
    return [
        Problem(path=path, line=1, kind="duplicate", message=f"{code} also names {other_path}. {_REMEDIES[former]}")
        for path, code, former, other_path in rows
    ]
