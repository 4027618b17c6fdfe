"""The queries behind the catalogue. Each is given one subject, or None for all, and answers by subject."""

import os
from collections import defaultdict
from typing import Any, NamedTuple

from holdsup.records.graph.claims import NoteClaim, list_claims
from holdsup.records.graph.database import Graph
from holdsup.records.graph.items import Item, all_tags, items_where, tags_of
from holdsup.records.graph.journals import journal_pages
from holdsup.records.graph.links import ordered_edges
from holdsup.records.site.backlinks import citing_sentences
from holdsup.records.site.rows import ItemCard
from holdsup.records.text.citing import linked_file

# The file of each code, where {0} is a condition. Of two with one code it is the first, since SQLite takes the other
# columns from the row that holds the min().
_FILES = """(SELECT code, min(path) AS path, title, status FROM items WHERE {0} GROUP BY code
             UNION ALL SELECT code, min(path), title, '' FROM journal_pages WHERE {0} GROUP BY code)"""

Edge = tuple[str, str, str]  # the relation, the code at the other end, and the citing sentences, one to a line


class Edges(NamedTuple):
    """An item's links and backlinks. Named relations come before mentions."""

    links: list[Edge]
    backlinks: list[Edge]


def _condition(column: str, subject: str | None) -> tuple[str, list[str]]:
    return ("1", []) if subject is None else (f"{column} = ?1", [subject])


def _rows_by_file(graph: Graph, columns: str, joined: str, code: str | None) -> list[Any]:
    """Select the code and some columns for one code's file, or for that of each. The files are called `own`."""
    condition, values = _condition("code", code)
    return graph.rows(f"SELECT own.code, {columns} FROM {_FILES.format(condition)} own {joined}", *values)


def items(graph: Graph, code: str | None) -> dict[str, Item]:
    """Return items and journal pages."""
    condition, values = _condition("code", code)
    found: dict[str, Item] = {}
    for item in [*items_where(graph, condition, *values), *journal_pages(graph, condition, *values)]:
        found.setdefault(item.code, item)
    return found


def cards(graph: Graph, code: str | None) -> dict[str, ItemCard]:
    """Return what other pages show of an item."""
    return {row[0]: ItemCard._make(row) for row in _rows_by_file(graph, "title, status", "", code)}


def stamps(graph: Graph, code: str | None) -> dict[str, int | str]:
    """Return the stamps of files. One that was saved too recently has none to trust, and gets a random one."""
    rows = _rows_by_file(graph, "stamp", "JOIN files USING (path)", code)
    return {own: stamp or os.urandom(8).hex() for own, stamp in rows}


def cited_keys(graph: Graph, code: str | None) -> dict[str, list[str]]:
    """Return the normalised codes that a file cites."""
    joined = "JOIN citations USING (path) GROUP BY own.code"
    rows = _rows_by_file(graph, "group_concat(target_key, char(10))", joined, code)
    return {own: sorted(set(keys.split("\n"))) for own, keys in rows}


def linked_files(graph: Graph, code: str | None) -> dict[str, list[str]]:
    """Return the paths to which a file's relative links may lead, other than those to items and entries."""
    linked: defaultdict[str, list[str]] = defaultdict(list)
    for own, path, url in _rows_by_file(graph, "path, url", "JOIN file_links l USING (path) ORDER BY l.rowid", code):
        linked[own] += filter(None, (linked_file(folder, url) for folder in graph.config.link_folders(path)))
    return linked


def wiki_targets(graph: Graph, code: str | None) -> dict[str, list[tuple[str | None, str | None]]]:
    """Return, for each wiki link to a file and each embedded item, the item's normalised code or the file's name."""
    targets = defaultdict(list)
    joined = "JOIN wiki_targets w USING (path) ORDER BY w.rowid"
    for own, key, file in _rows_by_file(graph, "embedded_key, file", joined, code):
        targets[own].append((key, file))
    return targets


def cited_numbers(graph: Graph, code: str | None) -> dict[str, list[tuple[str, str, str | None]]]:
    """Return the text, the entry and the metric of each link to evidence."""
    numbers = defaultdict(list)
    joined = "JOIN cited_numbers n USING (path) ORDER BY n.rowid"
    for own, text, id, metric in _rows_by_file(graph, "text, evidence, metric", joined, code):
        numbers[own].append((text, id, metric))
    return numbers


def codes(graph: Graph, name: str | None) -> dict[str, str]:
    """Return today's code for a normalised one, or for the path of a journal's page."""
    is_key, values = _condition("key", name)
    is_path, _ = _condition("path", name)
    query = f"SELECT key, code FROM names WHERE {is_key} UNION ALL SELECT path, code FROM journal_pages WHERE {is_path}"
    return dict(graph.rows(query, *values))


def tags(graph: Graph, code: str | None) -> dict[str, list[str]]:
    """Return tags, borrowed ones too."""
    return all_tags(graph) if code is None else {code: tags_of(graph, code)}


def claims(graph: Graph, code: str | None) -> list[NoteClaim]:
    """List claims."""
    return list_claims(graph, None if code is None else [code])


def edges(graph: Graph, code: str | None, with_mentions: bool = True) -> dict[str, Edges]:
    """Return links and backlinks."""
    found: defaultdict[str, Edges] = defaultdict(lambda: Edges([], []))
    for relation, source, target, mentions in ordered_edges(graph, code, with_mentions):
        context = citing_sentences(mentions)
        found[source].links.append((relation, target, context))
        found[target].backlinks.append((relation, source, context))
    return found


def relations(graph: Graph, code: str | None) -> dict[str, Edges]:
    """Return the links and backlinks that have a named relation."""
    return edges(graph, code, with_mentions=False)
