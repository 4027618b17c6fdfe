"""Which items depend on which."""

import json

from holdsup.records.graph.database import Graph

CONCLUDES = "concludes"  # an argument concludes a claim, so it is the claim that rests on the argument


def reliance_edges(graph: Graph, but_for: str | None = None) -> list[tuple[str, str, str]]:
    """List every dependant's code, the relation, and the code that it rests on: each such edge once, in order.

    The relations are those of the config's `reliance`, and `concludes`, but for any that is named. It does not matter
    which file wrote one.
    """
    reliance = set(graph.config.reliance) - {CONCLUDES, but_for}
    rows = graph.rows(
        """WITH followed AS (SELECT value FROM json_each(?))
           SELECT source, relation, target, converse FROM resolved_citations
           WHERE relation IS NOT 'cites' AND (relation IN followed OR converse IN followed) AND source != target""",
        json.dumps([*sorted(reliance), CONCLUDES]),
    )
    edges = set()
    for source, relation, target, converse in rows:
        for start, field, end in ((source, relation, target), (target, converse, source)):
            if field in reliance:
                edges.add((start, field, end))
            elif field == CONCLUDES:
                edges.add((end, field, start))
    return sorted(edges)
