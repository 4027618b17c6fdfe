"""An item's file: its front matter and its body."""

import re
from typing import Any, NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import MB, StrPath, read_text

MAX_ITEM_BYTES = 4 * MB
_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)


class Parts(NamedTuple):
    header: str
    header_line: int
    body: str
    body_line: int


def split(text: str, path: StrPath) -> Parts:
    if not (opening := _OPENING.match(text)):
        raise HoldsupError(
            "there is no front matter", "Start the file with ---, a title and a status, and ---.", path, 1
        )
    if not (closing := _CLOSING.search(text, opening.end())):
        raise HoldsupError("the front matter never ends", "Close it with a line of ---.", path, 1)
    header_line, body_line = (text.count("\n", 0, fence.end()) + 1 for fence in (opening, closing))
    return Parts(text[opening.end() : closing.start()], header_line, text[closing.end() :], body_line)


def body_of(path: StrPath) -> str:
    """Nothing, for a file that cannot be read; the graph reports why."""
    try:
        return split(read_text(path, MAX_ITEM_BYTES), path).body
    except HoldsupError:
        return ""


def as_list(value: Any) -> list[str]:
    """A list field may hold one scalar, and an unquoted [[LIT-1]] is a list in a list."""
    if isinstance(value, list):
        return [text for each in value for text in as_list(each)]
    return [value.strip()] if isinstance(value, str) and value.strip() else []


def as_text(value: Any) -> str:
    """Prose that YAML took for structure, such as `[[LIT-1]]` or a list of conditions, as prose again."""
    if isinstance(value, list):
        if len(value) == 1 and isinstance(value[0], list):
            return f"[[{as_text(value[0])}]]"
        return "; ".join(map(as_text, value))
    if isinstance(value, dict):
        return "; ".join(f"{key}: {as_text(inner)}" for key, inner in value.items())
    return (value or "").strip()


def without_comments(html: str) -> str:
    """Raw HTML is shown as text, but comments never are."""
    return re.sub(r"<!--.*?(-->|$)", "", html, flags=re.DOTALL)
