"""Splitting an item's file into its front matter and its body, and reading the values of its fields."""

import re
from typing import Any, NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import MB, StrPath, read_text

MAX_ITEM_BYTES = 4 * MB
_OPENING_FENCE = re.compile(r"\s*---[ \t]*\n")
_CLOSING_FENCE = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)


class ItemParts(NamedTuple):
    """The two parts of an item's file, and the line on which each starts."""

    header: str  # the front matter, without its fences
    header_line: int
    body: str
    body_line: int


def split(text: str, path: StrPath) -> ItemParts:
    """Split the text of an item's file into its front matter and its body. `path` is only for errors."""
    opening = _OPENING_FENCE.match(text)
    if not opening:
        remedy = "Start the file with ---, a title and a status, and ---."
        raise HoldsupError("there is no front matter", remedy, path, line=1)
    closing = _CLOSING_FENCE.search(text, opening.end())
    if not closing:
        raise HoldsupError("the front matter never ends", "Close it with a line of ---.", path, line=1)
    return ItemParts(
        header=text[opening.end() : closing.start()],
        header_line=text.count("\n", 0, opening.end()) + 1,
        body=text[closing.end() :],
        body_line=text.count("\n", 0, closing.end()) + 1,
    )


def read_body(path: StrPath) -> str:
    """Return the body of an item's file, or an empty string if it cannot be read. The graph reports why."""
    try:
        return split(read_text(path, MAX_ITEM_BYTES), path).body
    except HoldsupError:
        return ""


def as_list(value: Any) -> list[str]:
    """Return the texts in a list field, as one flat list.

    Such a field may hold one scalar instead, and YAML reads an unquoted [[LIT-1]] as a list in a list.
    """
    if isinstance(value, list):
        texts = []
        for element in value:
            texts += as_list(element)
        return texts
    if isinstance(value, str) and value.strip():
        return [value.strip()]
    return []


def as_text(value: Any) -> str:
    """Return a field as prose, even where YAML took it for structure, such as `[[LIT-1]]` or a list of conditions."""
    if isinstance(value, list):
        is_wiki_link = len(value) == 1 and isinstance(value[0], list)
        if is_wiki_link:
            return f"[[{as_text(value[0])}]]"
        return "; ".join(map(as_text, value))
    if isinstance(value, dict):
        return "; ".join(f"{key}: {as_text(inner)}" for key, inner in value.items())
    return value.strip() if value else ""


def without_comments(html: str) -> str:
    """Remove HTML comments, closed or not. Raw HTML is shown as text, but comments never are."""
    return re.sub(r"<!--.*?(-->|$)", "", html, flags=re.DOTALL)
