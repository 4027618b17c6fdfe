"""Looking up the pages of journals, which are shown as items without a status."""

from typing import Any

from holdsup.records.graph.database import Graph
from holdsup.records.graph.items import Item
from holdsup.records.text.values import without_surrogates

_AS_ITEM = "code, path, journal, title, '', 0, readable, summary, words, NULL, NULL, fields"


def journal_pages(graph: Graph, condition: str = "1", *values: Any) -> list[Item]:
    """List the pages for which an SQL condition holds, by journal and with the newest first."""
    rows = graph.rows(f"SELECT {_AS_ITEM} FROM journal_pages WHERE {condition} ORDER BY journal, path DESC", *values)
    return list(map(Item._make, rows))


def find_journal_page(graph: Graph, name: str) -> Item | None:
    """Return the page with this code or this path."""
    pages = journal_pages(graph, "code = ?1 COLLATE NOCASE OR path = ?1", without_surrogates(name.strip()))
    return pages[0] if pages else None
