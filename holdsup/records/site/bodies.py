"""Reading the body that a page shows, and telling its first heading from its title."""

import re
from pathlib import Path

from holdsup.errors import HoldsupError
from holdsup.files import read_text
from holdsup.records.graph.page_reader import refuse_link_out_of
from holdsup.records.site.links import LinkResolver
from holdsup.records.text import items
from holdsup.records.text.codes import NUMBER_PATTERN
from holdsup.records.text.events import Event, plain_text

_OPENING_CODE = re.compile(rf"\s*(?P<code>[A-Za-z][\w-]*-{NUMBER_PATTERN})(?:\s*[:.—–-]\s*|\s+|\Z)")
_NOT_A_WORD = re.compile(r"[\W_]+")


def read_published_body(root: Path, path: str) -> str:
    """Return a file's body, or an empty string if it cannot be read. A journal's page may be all body."""
    try:
        refuse_link_out_of(root, path)
        text = read_text(f"{root}/{path}", items.MAX_ITEM_BYTES)
        return items.split(text, path).body if text.lstrip().startswith("---") else text
    except HoldsupError:
        return ""


def heading_beside_title(content: list[Event], links: LinkResolver) -> int | None:
    """Return where a first heading starts to say more than the page's code and title, or None if it does not.

    The answer counts characters of the heading's first event.
    """
    heading = plain_text(content)
    if heading == f"{links.code}: {links.title}":
        return None
    if any(kind == "+Image" or (kind == "+WikiLink" and detail.file) for kind, detail, _, _ in content):
        return 0
    title = _words(links.title)
    if _words(heading) == title:
        return None
    opening = _OPENING_CODE.match(heading)
    item = links.find_item(opening["code"]) if opening else None
    if not opening or not item or item.code != links.code:
        return 0
    rest = _words(heading[opening.end() :])
    if not rest or f"{title} ".startswith(f"{rest} "):  # a long title may be cut short
        return None
    kind, text, _, _ = content[0]
    return opening.end() if kind == "Text" and len(text) >= opening.end() else 0


def _words(text: str) -> str:
    return _NOT_A_WORD.sub(" ", text).strip().casefold()
