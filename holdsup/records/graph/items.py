"""Looking up items in the graph."""

import json
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypedDict

from holdsup.errors import HoldsupError, did_you_mean
from holdsup.records.graph.database import Graph
from holdsup.records.text import codes
from holdsup.records.text.clauses import Checks
from holdsup.records.text.tags import tag_key
from holdsup.records.text.values import without_surrogates

ITEM_ORDER = "i.scheme, i.number IS NULL, i.number, i.code, i.path"
_COLUMNS = "i.code, i.path, scheme, title, status, in_force, readable, summary, words, promote_when, checks, fields"
_WRITTEN_TAGS = "SELECT w.code, w.tag, n.code FROM written_tags w LEFT JOIN names n ON n.key = w.lender"
_WrittenTag = tuple[str | None, str | None]  # a tag, or else the code of the item that lends some


class Item(NamedTuple):
    """A paper, a note, a theory or any other item, without its body."""

    code: str
    path: str
    scheme: str
    title: str
    status: str
    in_force: bool
    readable: bool
    summary: str
    words: int
    promote_when: str | None
    checks_json: str | None
    fields_json: str

    @property
    def fields(self) -> dict[str, Any]:
        """The front matter, with every scalar as text."""
        return json.loads(self.fields_json)

    @property
    def checks(self) -> Checks:
        """The item's checks, which are empty if it has none."""
        return Checks.from_json(json.loads(self.checks_json)) if self.checks_json else Checks()


class ListedItem(TypedDict):
    """A row of `holdsup list`."""

    code: str
    scheme: str
    status: str
    title: str
    path: str
    tags: list[str]


def items_where(graph: Graph, condition: str = "1", *values: Any) -> list[Item]:
    """List the items for which an SQL condition holds, by scheme and number."""
    rows = graph.rows(f"SELECT {_COLUMNS} FROM items i WHERE {condition} ORDER BY {ITEM_ORDER}", *values)
    return list(map(Item._make, rows))


def find_item(graph: Graph, code: str) -> Item | None:
    """Return the item that has or had this code, however it is typed. Of two files with one code, it is the first."""
    key = without_surrogates(codes.normalise(code))
    rows = graph.rows(f"SELECT {_COLUMNS} FROM names n JOIN items i ON i.path = n.path WHERE n.key = ?", key)
    return Item._make(rows[0]) if rows else None


def get_item(graph: Graph, code: str) -> Item:
    """Return the item with this code, or raise an error that helps to find it."""
    if item := find_item(graph, code):
        return item
    prefix, _, number = code.rpartition("-")
    hint = ""
    if prefix.upper() not in graph.config.schemes:
        hint = did_you_mean(code, [f"{known}-{number}" for known in graph.config.schemes])
    raise HoldsupError(f"this record has no item {code}", hint or "`holdsup list` shows the codes.")


def list_items(graph: Graph, scheme: str | None, status: str | None, tag: str | None) -> list[ListedItem]:
    """List the items, or only those with a scheme, a status or a tag."""
    tags = all_tags(graph)
    spellings = tag_spellings(graph)
    prefix = graph.config.scheme(scheme).prefix if scheme else None
    rows = graph.dicts(f"SELECT code, scheme, status, title, path FROM items i ORDER BY {ITEM_ORDER}")
    for row in rows:
        row["tags"] = [spellings[tag_key(written)] for written in tags.get(row["code"], [])]
    if status:
        known = {row["status"] for row in rows}.union(*(each.statuses for each in graph.config.schemes.values()))
        _refuse_misspelling("status", status, known)
        rows = [row for row in rows if row["status"].casefold() == status.casefold()]
    if tag:
        _refuse_misspelling("tag", tag, spellings.values())
        rows = [row for row in rows if spellings.get(tag_key(tag)) in row["tags"]]
    return [row for row in rows if prefix in (None, row["scheme"])]


def _refuse_misspelling(what: str, word: str, known: Collection[str]) -> None:
    if tag_key(word) in map(tag_key, known):
        return
    if hint := did_you_mean(word, known):
        raise HoldsupError(f"no item has the {what} '{word}'", hint)


def tag_spellings(graph: Graph) -> dict[str, str]:
    """Return each tag as it is most often written, by its key."""
    return dict(graph.rows("SELECT key, tag FROM tag_spellings"))


def all_tags(graph: Graph) -> dict[str, list[str]]:
    """Return every item's tags as its author spelt them, borrowed ones too, by its code."""
    written: dict[str, list[_WrittenTag]] = {}
    for code, tag, lender in graph.rows(f"{_WRITTEN_TAGS} ORDER BY w.path, w.rowid"):
        written.setdefault(code, []).append((tag, lender))
    return {code: tags for code in written if (tags := _with_borrowed_tags(code, lambda each: written.get(each, [])))}


def tags_of(graph: Graph, code: str) -> list[str]:
    """List one item's tags, borrowed ones too."""

    def written_by(code: str) -> list[_WrittenTag]:
        rows = graph.rows(f"{_WRITTEN_TAGS} WHERE w.code = ? ORDER BY w.path, w.rowid", code)
        return [(tag, lender) for _, tag, lender in rows]

    return _with_borrowed_tags(code, written_by)


def _with_borrowed_tags(code: str, written_by: Callable[[str], list[_WrittenTag]]) -> list[str]:
    """List an item's own tags in the author's order, and then its lender's."""
    tags: dict[str, str] = {}  # by key
    lenders = [code]
    for each in lenders:  # the list grows as it is read
        for tag, lender in written_by(each):
            if tag:
                tags.setdefault(tag_key(tag), tag)
            elif lender and lender not in lenders:
                lenders.append(lender)
    return list(tags.values())
