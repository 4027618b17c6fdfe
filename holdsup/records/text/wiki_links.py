"""Reading `[[wiki links]]` and `![[embeds]]`. The parser finds them, and takes any double brackets for one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from holdsup.records.text.citing import CitationMatcher, CitedItem
from holdsup.records.text.events import Event

_FILE_NAME = re.compile(r".+\.(?!md$)[a-z][a-z0-9]{1,4}", re.IGNORECASE)
# A name holds a letter or a hyphen between digits, and no brackets.
_NAME = re.compile(r"(?=#.|.*(?:[^\W\d]|\d-\d))[^\[\]\n]+")
_TERM = re.compile(r"\S{1,2}|(?=.*[\d_])\S+")
_MAX_TARGET_LENGTH = 500


class WikiLink(NamedTuple):
    """What a wiki link names: an item, another file, or else a place in its own page."""

    cited: CitedItem | None
    file: str
    anchor: str
    is_embed: bool


def is_wiki_link(event: Event) -> bool:
    """Say whether the parser made a "+Link" or an "+Image" event of double brackets."""
    return type(event[1]["link_type"]) is dict


def brackets_that_are_text(source: bytes, event: Event) -> Iterator[int]:
    """Yield the offsets of the brackets that must be text, if what the parser took for a wiki link is none."""
    _, detail, start, end = event
    first_bracket = source.index(b"[", start)
    target, _, _ = detail["dest_url"].replace("\x03", "|").partition("|")
    if source.startswith(b"(", end) and re.match(rb"\([^\s()]*[/.#][^\s]*\)", source[end : end + 2000]):
        yield from (first_bracket + 1, end - 2)  # a link whose text is in brackets, as in [[1]](https://...)
    elif not _is_name(target):
        yield from (first_bracket, first_bracket + 1)


def _is_name(target: str) -> bool:
    """Say whether a text could name a page. A row of short terms is a matrix, or a list of codes."""
    if len(target) > _MAX_TARGET_LENGTH or not _NAME.fullmatch(target):
        return False
    return "," not in target or not all(_TERM.fullmatch(term.strip()) for term in target.split(","))


def with_wiki_links(source: bytes, events: list[Event], matcher: CitationMatcher) -> list[Event]:
    """Make each wiki link a "WikiLink" element; or, if it names nothing, an "Unlinked" one of ordinary text."""
    events = events.copy()
    open_links: list[int] = []
    for index, (kind, _, _, _) in enumerate(events):
        if kind == "+Link" or kind == "+Image":
            open_links.append(index)
        elif kind == "-Link" or kind == "-Image":
            opening_index = open_links.pop()
            if is_wiki_link(events[opening_index]):
                _convert(source, events, opening_index, index, matcher)
    return events


def _convert(source: bytes, events: list[Event], opening: int, closing: int, matcher: CitationMatcher) -> None:
    kind, detail, start, end = events[opening]
    target, pipe, label = detail["dest_url"].partition("|")  # in a table, the parser was kept from seeing the pipe
    target = target.rstrip("\\").strip()
    name, _, anchor = target.partition("#")
    _, _, anchor = anchor.rpartition("#")  # Obsidian writes #section#subsection

    is_file = bool(_FILE_NAME.fullmatch(name))
    cited = None if is_file else matcher.named_item(name, anchor)
    element = "WikiLink" if cited or is_file or not name else "Unlinked"
    link = WikiLink(cited, name if is_file else "", anchor, is_embed=kind == "+Image")
    events[opening] = (f"+{element}", link, start, end)
    events[closing] = (f"-{element}", link, start, end)

    first_kind, text, text_start, text_end = events[opening + 1]
    if first_kind != "Text" or closing != opening + 2:
        return
    if pipe and label.strip():
        text_start = source.index(b"|", start) + 1
        events[opening + 1] = ("Text", label, text_start, text_end)
    elif not text.strip() or not detail["link_type"]["WikiLink"]["has_pothole"]:
        shown = target if name else anchor
        shown_start = source.find(shown.encode(), start, end)
        if shown_start >= 0:
            events[opening + 1] = ("Text", shown, shown_start, shown_start + len(shown.encode()))
