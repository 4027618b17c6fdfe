"""Full-text search of the items, the journals and the evidence."""

import re
from typing import TypedDict

from holdsup.records.graph.database import Graph
from holdsup.records.graph.items import Item, find_item
from holdsup.records.graph.papers import find_papers
from holdsup.records.text.identifiers import read_identifier
from holdsup.records.text.unspaced import SEPARATOR, has_unspaced, separate_letters

MAX_PHRASES = 32
MAX_PHRASE_LENGTH = 200
EXCERPT_WORDS = 18
EXCERPT_LETTERS = 48  # of Chinese or Japanese
# Ranking comes first, so that excerpts are made only for the few rows that are kept.
_QUERY = """
    SELECT coalesce(i.code, j.code, search.code) AS code, search.title, coalesce(i.status, '') AS status,
           -found.score AS score, snippet(search, -1, ?3, ?4, '…', ?5) AS excerpt
    FROM (SELECT search_row AS id, bm25(search, 0, 20, 10, 4, 1, 2, 10, 1) AS score
          FROM search CROSS JOIN files f ON f.search_row = search.rowid
          WHERE search MATCH ?1 ORDER BY score, f.path LIMIT ?2) found
    CROSS JOIN search ON search.rowid = found.id
    LEFT JOIN items i ON i.path = search.path LEFT JOIN journal_pages j ON j.path = search.path
    WHERE search MATCH ?1 ORDER BY found.score, search.path"""


class SearchResult(TypedDict):
    """A row of `holdsup search`."""

    code: str
    title: str
    status: str
    score: float
    excerpt: str


def search(graph: Graph, text: str, limit: int, marks: tuple[str, str]) -> list[SearchResult]:
    """Find items with all the words, or else with any. `marks` go around the words of an excerpt that matched."""
    text = re.sub(r"[\0\ud800-\udfff]", " ", text)
    results: list[SearchResult] = []
    excerpt_length = EXCERPT_LETTERS if has_unspaced(text) else EXCERPT_WORDS
    for query in _queries(text):
        results = graph.dicts(_QUERY, query, limit, *marks, excerpt_length)
        if results:
            break
    if item := _item_named(graph, text):  # whoever types a code or a paper's id wants that item first
        best_score = max((result["score"] for result in results), default=0.0)
        first = SearchResult(
            code=item.code, title=item.title, status=item.status, excerpt=item.summary, score=best_score
        )
        others = [result for result in results if result["code"] != item.code]
        results = [first, *others][:limit]
    for result in results:
        result["excerpt"] = " ".join(result["excerpt"].replace(SEPARATOR, "").split())
    return results


def _item_named(graph: Graph, text: str) -> Item | None:
    identifier = read_identifier(text)
    papers = find_papers(graph, identifier) if identifier else []
    return papers[0] if papers else find_item(graph, text)


def _queries(text: str) -> list[str]:
    """List FTS5 queries, from the strictest to the loosest. Quotes hold a phrase together; nothing else is syntax."""
    phrases = []
    for quoted, word in re.findall(r'"([^"]*)"|(\S+)', text):
        phrase = (quoted or word).replace('"', " ")
        if re.search(r"[^\W_]", phrase):
            phrases.append(f'"{separate_letters(phrase[:MAX_PHRASE_LENGTH])}"')
    phrases = phrases[:MAX_PHRASES]
    if not phrases:
        return []
    every_phrase = " ".join(phrases)
    return [every_phrase, f"{every_phrase}*", " OR ".join(phrases)]
