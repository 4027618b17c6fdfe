"""Making a link of every entry's id in a finished page, wherever its text came from."""

import re
from collections.abc import Callable

from holdsup.records.evidence.ids import ID_PATTERN, ID_PREFIX

# A page's text is escaped, so every < in it starts a tag. All but the last alternative match what is passed over.
_ID_OUTSIDE_LINKS = re.compile(
    r"<(?P<closed>a|title|pre|math|summary)\b.*?</(?P=closed)>"
    r"|<code>holdsup [^<]*"  # a command is for copying
    r"|<[^>]*>"
    rf"|(?<![A-Za-z0-9_-])(?P<id>{ID_PATTERN})(?![A-Za-z0-9_])",
    re.DOTALL,
)
_ANY_ID = re.compile(ID_PATTERN)


def link_entry_ids(html: str, has_page: Callable[[str], bool]) -> str:
    """Link each id that is not yet in a link, a command, a block of code or a formula, if it has a page."""
    if ID_PREFIX not in html or not _ANY_ID.search(html):
        return html

    def link(match: re.Match[str]) -> str:
        id = match["id"]
        return f'<a class="id" href="{id}.html">{id}</a>' if id and has_page(id) else match[0]

    return _ID_OUTSIDE_LINKS.sub(link, html)
