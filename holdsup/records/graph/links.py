"""Links and backlinks between items."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypedDict

from holdsup.records.graph.database import Graph
from holdsup.records.graph.items import Item
from holdsup.records.text import codes

CITES = "cites"  # the relation of a mention in prose
TEMPORARY_NUMBER = 10**9  # puts temporary codes after numbered ones

# These are the views `resolved_citations` and `journal_mentions`, with the order in which a file's rows were read.
_CITATIONS = """(SELECT s.code AS source, t.code AS target, c.rowid AS sequence, c.* FROM citations c
                 JOIN names s ON s.key = c.source_key JOIN names t ON t.key = c.target_key)"""
_JOURNAL_MENTIONS = """(SELECT j.code AS page, t.code AS target, c.rowid AS sequence, c.* FROM citations c
                        JOIN journal_pages j ON j.key = c.source_key AND j.path = c.path
                        JOIN names t ON t.key = c.target_key)"""

# Its file, its place in the order in which that was read, its line, and the citing sentence.
Mention = tuple[str, int, int, str]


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


def citations(graph: Graph, columns: str, touching: str | None = None, with_mentions: bool = True) -> list[Any]:
    """Select columns of every citation between two items, or of those that touch one item.

    The view `edges` has each reference once, but sorts every citing sentence to get there.
    """
    select = f"SELECT {columns} FROM {_CITATIONS} WHERE source != target"
    if not with_mentions:
        select += f" AND relation IS NOT '{CITES}'"
    if touching is None:
        return graph.rows(select)
    return graph.rows(f"{select} AND source = ?1 UNION ALL {select} AND target = ?1", touching)


def ordered_edges(
    graph: Graph, code: str | None = None, with_mentions: bool = True
) -> Iterator[tuple[str, str, str, Sequence[Mention]]]:
    """Yield the relation, source, target and mentions of every edge, or of those that touch one item.

    Named relations come first, then mentions, and then those in journals. One with a converse is yielded from both
    ends. A field's targets keep the author's order, and those that only the other file wrote come after them.
    The tuples are plain because the site unpacks some 100,000 of them.
    """
    named: dict[tuple[str, str, str], float] = {}  # with the position in the source's field
    mentions: defaultdict[str, dict[str, list[Mention]]] = defaultdict(dict)  # by source and target
    all_codes = set()
    for source, relation, target, converse, line, context, position, backward, path, sequence in citations(
        graph,
        "source, relation, target, converse, line, context, position, backward, path, sequence",
        code,
        with_mentions,
    ):
        all_codes.add(source)
        all_codes.add(target)
        if relation == CITES:
            mentions[source].setdefault(target, []).append((path, sequence, line, context))
        else:
            for edge, is_written in (
                ((relation, source, target), not backward),
                ((converse, target, source), backward),
            ):
                if edge[0]:
                    named[edge] = min(named.get(edge, math.inf), position if is_written else math.inf)
    rank = {code: index for index, code in enumerate(sorted(all_codes, key=_code_order))}

    def named_order(edge: tuple[str, str, str]) -> tuple[str, int, float, int]:
        relation, source, target = edge
        return relation, rank[source], named[edge], rank[target]

    for relation, source, target in sorted(named, key=named_order):
        yield relation, source, target, ()
    for source in sorted(mentions, key=rank.__getitem__):
        mentioned = mentions[source]
        for target in sorted(mentioned, key=rank.__getitem__):
            yield CITES, source, target, mentioned[target]
    if with_mentions:
        yield from _journal_edges(graph, code)


def _journal_edges(graph: Graph, code: str | None) -> list[tuple[str, str, str, list[Mention]]]:
    """List the mentions of each item in each page of a journal, or only those that touch one item or page."""
    if not graph.config.journals:
        return []
    condition, values = ("1", []) if code is None else ("(target = ?1 OR page = ?1)", [code])
    mentions: defaultdict[tuple[str, str], list[Mention]] = defaultdict(list)
    columns = "page, target, path, sequence, line, context"
    query = f"SELECT {columns} FROM {_JOURNAL_MENTIONS} WHERE {condition} ORDER BY 1, 2"
    for page, target, path, sequence, line, context in graph.rows(query, *values):
        mentions[page, target].append((path, sequence, line, context))
    return [(CITES, page, target, found) for (page, target), found in mentions.items()]


def find_neighbours(graph: Graph, code: str | None = None) -> Neighbours:
    """Find the links and backlinks of all items, or of one."""
    links = defaultdict(list)
    backlinks = defaultdict(list)
    for relation, source, target, mentions in ordered_edges(graph, code):
        context = _first_sentence(mentions)
        links[source].append(Link(relation, target, context))
        backlinks[target].append(Link(relation, source, context))
    return Neighbours(links, backlinks)


def _first_sentence(mentions: Sequence[Mention]) -> str:
    by_line = [(line, path, sequence, sentence) for path, sequence, line, sentence in mentions]
    return min(by_line)[-1] if by_line else ""


def _code_order(code: str) -> tuple[str, int, str]:
    prefix, _, number = code.rpartition("-")
    return prefix, int(number) if number.isdigit() else TEMPORARY_NUMBER, number


def backlinks_of(graph: Graph, code: str) -> list[LinkedItem]:
    """List what refers to an item."""
    return _with_titles(graph, find_neighbours(graph, code).backlinks[code])


def links_of(graph: Graph, code: str) -> list[LinkedItem]:
    """List what an item refers to."""
    return _with_titles(graph, find_neighbours(graph, code).links[code])


def outside_references(graph: Graph, item: Item) -> dict[str, list[str]]:
    """Return, by field, the codes in an item's references that name no item of this record."""
    rows = graph.rows(
        """SELECT CASE WHEN backward THEN converse ELSE relation END, written FROM citations
           WHERE (source_key = ?1 OR target_key = ?1) AND path = ?2 AND relation != 'cites'
           AND (source_key NOT IN (SELECT key FROM names) OR target_key NOT IN (SELECT key FROM names))
           ORDER BY 1, position""",
        codes.normalise(item.code),
        item.path,
    )
    by_field: dict[str, list[str]] = {}
    for field, written in rows:
        by_field.setdefault(field, []).append(written)
    return by_field


def _with_titles(graph: Graph, links: list[Link]) -> list[LinkedItem]:
    rows = graph.rows(
        # Of two files with one code the first must win, so it comes last.
        """WITH wanted AS (SELECT value FROM json_each(?))
           SELECT code, title, status, path FROM items WHERE code IN wanted
           UNION ALL SELECT code, title, '', path FROM journal_pages WHERE code IN wanted ORDER BY path DESC""",
        json.dumps([link.code for link in links]),
    )
    titles = {code: title for code, title, _, _ in rows}
    statuses = {code: status for code, _, status, _ in rows}
    return [
        LinkedItem(code=code, relation=relation, context=context, title=titles[code], status=statuses[code])
        for relation, code, context in links
    ]
