"""Reading the texts and the links of a group of items from the graph. It is done only for a group that has changed."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from holdsup.records.graph.database import Graph
from holdsup.records.graph.links import CITES
from holdsup.records.site.rows import SearchedFile
from holdsup.records.site.searching import SearchedItem
from holdsup.records.text import codes

_TEXTS = """
    SELECT search.title, coalesce(i.summary, j.summary), search.summary,
           iif(coalesce(i.readable, j.readable), search.body, ''), search.fields,
           json_extract(i.fields, '$.arxiv'), json_extract(i.fields, '$.doi')
    FROM json_each(?) wanted JOIN files f ON f.path = wanted.value JOIN search ON search.rowid = f.search_row
    LEFT JOIN items i ON i.path = f.path LEFT JOIN journal_pages j ON j.path = f.path
    ORDER BY wanted.key"""
_LISTED = "IN (SELECT value FROM json_each(?))"
_OTHER_KEYS = f"SELECT path, key FROM aliases WHERE former AND path {_LISTED} ORDER BY rowid"
_CLAIMS = f"SELECT path, id FROM claims WHERE note {_LISTED} ORDER BY rowid"
_MENTIONS = f"SELECT path, target_key FROM citations WHERE relation = '{CITES}' AND path {_LISTED} ORDER BY rowid"
_RELATIONS = f"""SELECT path, source_key, relation, target_key FROM citations
                 WHERE relation != '{CITES}' AND path {_LISTED} ORDER BY rowid"""


def read_searched_items(graph: Graph, files: Sequence[SearchedFile]) -> list[SearchedItem]:
    """Read some files' rows. Nothing in them depends on another file, since the browser resolves the codes."""
    paths = json.dumps([file.path for file in files])
    other_keys = _by_path(graph.rows(_OTHER_KEYS, paths))
    claims = _by_path(graph.rows(_CLAIMS, json.dumps([file.code for file in files])))
    mentions = _by_path(graph.rows(_MENTIONS, paths))
    relations = _by_path([(row[0], row[1:]) for row in graph.rows(_RELATIONS, paths)])
    items = []
    for file, row in zip(files, graph.rows(_TEXTS, paths), strict=True):
        title, summary, short_text, body, fields, *identifiers = row
        item = SearchedItem(
            code=file.code,
            title=title,
            summary=summary,
            short_text=short_text,
            body=_below_title(body, file.code, title),
            fields=" · ".join([fields, *(tag for tag in file.tags if tag not in fields)]),  # those that it borrows
            keys=[codes.normalise(file.code), *other_keys[file.path]],
            identifiers=[identifier for identifier in identifiers if identifier and identifier in fields],
            claims=claims[file.path],
            cites=list(dict.fromkeys(mentions[file.path])),
            relations=relations[file.path],
        )
        items.append(item)
    return items


def _below_title(body: str, code: str, title: str) -> str:
    """Return a body's plain text without a first line that only repeats the title, perhaps after the code."""
    first_line, _, rest = body.lstrip().partition("\n")
    before_title = first_line.removesuffix(title).rstrip(" :—–-")
    return rest if codes.normalise(before_title) in ("", codes.normalise(code)) else body


def _by_path(rows: list[tuple[str, Any]]) -> defaultdict[str, list[Any]]:
    values = defaultdict(list)
    for path, value in rows:
        values[path].append(value)
    return values
