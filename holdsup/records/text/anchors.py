"""The anchors of a Markdown text, by which a link can lead into it."""

import re
from collections.abc import Iterable

_HTML_ANCHOR = re.compile(r"""<[a-zA-Z][^<>]*?\s(?:id|name)=["']([^"'<>\n]+)["']""")


def slug(text: str) -> str:
    """Return a heading's anchor, as GitHub makes it."""
    without_punctuation = re.sub(r"[^\w\- ]", "", text.strip().lower())
    return without_punctuation.replace(" ", "-")


def html_anchors(html: str) -> list[str]:
    """List the ids and the names that the tags in some HTML have."""
    return _HTML_ANCHOR.findall(html)


class HeadingAnchors:
    """Gives each heading of a page an anchor that no earlier one has, by adding -1, -2 and so on where needed."""

    def __init__(self, headings: Iterable[str] = ()) -> None:
        self.taken: dict[str, int] = {}  # how often each has been wanted again
        for heading in headings:
            self.add(heading)

    def add(self, heading: str) -> str:
        """Return the anchor of the next heading."""
        wanted = slug(heading) or "section"
        anchor = wanted
        while anchor in self.taken:
            self.taken[wanted] += 1
            anchor = f"{wanted}-{self.taken[wanted]}"
        self.taken[anchor] = 0
        return anchor
