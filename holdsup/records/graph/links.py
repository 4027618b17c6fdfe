"""Links and backlinks between items."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple, TypedDict

from holdsup.records.graph.database import Graph

CITES = "cites"  # the relation of a mention in prose
TEMPORARY_NUMBER = 10**9  # puts temporary codes after numbered ones


class Link(NamedTuple):
    """One end of a reference, seen from the item at the other end."""

    relation: str
    code: str
    context: str  # the first citing sentence, for a mention in prose


class Neighbours(NamedTuple):
    """Links and backlinks, by the code of the item that has them. Named relations come before mentions."""

    links: dict[str, list[Link]]
    backlinks: dict[str, list[Link]]


class LinkedItem(TypedDict):
    """A row of `holdsup backlinks`."""

    code: str
    relation: str
    context: str
    title: str
    status: str


def citations(graph: Graph, columns: str, touching: str | None = None) -> list[Any]:
    """Select columns of every citation between two items, or of those that touch one item.

    The view `edges` has each reference once, but sorts every citing sentence to get there.
    """
    select = f"SELECT {columns} FROM resolved_citations WHERE source != target"
    if touching is None:
        return graph.rows(select)
    return graph.rows(f"{select} AND source = ?1 UNION ALL {select} AND target = ?1", touching)


def ordered_edges(graph: Graph, code: str | None = None) -> Iterator[tuple[str, str, str, str]]:
    """Yield the relation, source, target and citing sentence of every edge, or of those that touch one item.

    Named relations come before mentions, and one with a converse is yielded from both ends. The tuples are plain
    because the site unpacks some 100,000 of them after every edit.
    """
    named: set[tuple[str, str, str]] = set()
    mentions: defaultdict[str, dict[str, tuple[int, str]]] = defaultdict(dict)  # the first, by source and target
    all_codes = set()
    for source, relation, target, converse, line, context in citations(
        graph, "source, relation, target, converse, line, context", code
    ):
        all_codes.add(source)
        all_codes.add(target)
        if relation == CITES:
            first_line, _ = mentions[source].setdefault(target, (line, context))
            if line < first_line:
                mentions[source][target] = (line, context)
        else:
            named.add((relation, source, target))
            if converse:
                named.add((converse, target, source))
    rank = {code: position for position, code in enumerate(sorted(all_codes, key=_code_order))}

    def named_order(edge: tuple[str, str, str]) -> tuple[str, int, int]:
        relation, source, target = edge
        return relation, rank[source], rank[target]

    for relation, source, target in sorted(named, key=named_order):
        yield relation, source, target, ""
    for source in sorted(mentions, key=rank.__getitem__):
        mentioned = mentions[source]
        for target in sorted(mentioned, key=rank.__getitem__):
            _, context = mentioned[target]
            yield CITES, source, target, context


def find_neighbours(graph: Graph, code: str | None = None) -> Neighbours:
    """Find the links and backlinks of all items, or of one."""
    links = defaultdict(list)
    backlinks = defaultdict(list)
    for relation, source, target, context in ordered_edges(graph, code):
        links[source].append(Link(relation, target, context))
        backlinks[target].append(Link(relation, source, context))
    return Neighbours(links, backlinks)


def _code_order(code: str) -> tuple[str, int, str]:
    prefix, _, number = code.rpartition("-")
    return prefix, int(number) if number.isdigit() else TEMPORARY_NUMBER, number


def backlinks_of(graph: Graph, code: str) -> list[LinkedItem]:
    """List what refers to an item."""
    return _with_titles(graph, find_neighbours(graph, code).backlinks[code])


def links_of(graph: Graph, code: str) -> list[LinkedItem]:
    """List what an item refers to."""
    return _with_titles(graph, find_neighbours(graph, code).links[code])


def _with_titles(graph: Graph, links: list[Link]) -> list[LinkedItem]:
    rows = graph.rows(
        # Of two files with one code the first must win, so it comes last.
        "SELECT code, title, status FROM items WHERE code IN (SELECT value FROM json_each(?)) ORDER BY path DESC",
        json.dumps([link.code for link in links]),
    )
    titles = {code: title for code, title, _ in rows}
    statuses = {code: status for code, _, status in rows}
    return [
        LinkedItem(code=code, relation=relation, context=context, title=titles[code], status=statuses[code])
        for relation, code, context in links
    ]
