"""The events that Markdown is parsed into, and ways to read them."""

import bisect
import html
import re
from collections.abc import Iterable, Iterator
from typing import Any

# An event is (kind, detail, start, end). It is a plain tuple, since a large record has millions of them.
#   kind: such as "Text" or "Code". "+Link" opens a link, "-Link" closes it, and so for every element with content.
#   detail: the text of a "Text", the URL of a "+Link" and so on, as pyromark gives it, or None.
#   start, end: its place in the source, in bytes.
Event = tuple[str, Any, int, int]

MATH_KINDS = ("InlineMath", "DisplayMath")
# The elements that lie within a line of text. Any other is a block.
INLINE_ELEMENTS = frozenset(
    "Emphasis Strong Strikethrough Link Image WikiLink Unlinked Highlight InlineTag InlineFootnote".split()
)
_TEXT_KINDS = {"Text", "Code", *MATH_KINDS}
_VERBATIM_KINDS = {"Code", "+CodeBlock", *MATH_KINDS}
_HTML_KINDS = {"InlineHtml", "+HtmlBlock"}
_ESCAPE_OR_ENTITY = re.compile(r"\\[!-/:-@\[-`{-~]|&#?\w{1,32};")
_MARGIN = re.compile(r"[ \t>]*")


def take_content(events: Iterator[Event], element: str) -> list[Event]:
    """Take and return the events inside an element, such as "Link", whose opening event has just been taken."""
    opening = f"+{element}"
    closing = f"-{element}"
    content = []
    open_count = 1
    for event in events:
        kind, _, _, _ = event
        if kind == opening:
            open_count += 1
        elif kind == closing:
            open_count -= 1
            if open_count == 0:
                break
        content.append(event)
    return content


def plain_text(events: list[Event]) -> str:
    """Return the text of these events, without markup or comments."""
    pieces = []
    for kind, detail, _, _ in events:
        if kind in _TEXT_KINDS or (kind == "InlineHtml" and not detail.startswith("<!--")):
            pieces.append(detail)
        elif kind == "HardBreak":
            pieces.append(" ")
    return "".join(pieces)


def join_texts(events: Iterable[Event]) -> list[Event]:
    """Return the events with each run of "Text" events made one."""
    joined: list[Event] = []
    run: list[Event] = []
    for event in [*events, ("", None, 0, 0)]:
        if event[0] == "Text":
            run.append(event)
            continue
        if run:
            joined.append(("Text", "".join(text for _, text, _, _ in run), run[0][2], run[-1][3]))
            run = []
        joined.append(event)
    return joined[:-1]


def source_offsets(source: bytes, text_event: Event, positions: Iterable[int]) -> list[int]:
    """Return where some characters of a "Text" event start in the source. Their positions must be in order."""
    _, text, start, end = text_event
    if source[start - 1 : start] == b"\\" and _ESCAPE_OR_ENTITY.match("\\" + text[:1]):
        start -= 1  # the parser leaves an escape out of the text's range
    typed = source[start:end].decode()
    if typed != text:
        positions = map(_align(text, typed).__getitem__, positions)
    offsets = []
    counted_up_to = 0
    for position in positions:
        start += len(typed[counted_up_to:position].encode())
        counted_up_to = position
        offsets.append(start)
    return offsets


def _align(text: str, typed: str) -> list[int]:
    """Return where each character of a text, and its end, stand in what was typed with escapes and margins."""
    places: list[int] = []
    place = 0
    previous_end = 0  # spaces that the parser dropped count with the character after them
    while len(places) < len(text) and place < len(typed):
        position = len(places)
        token = _ESCAPE_OR_ENTITY.match(typed, place)
        meaning = html.unescape(token[0].removeprefix("\\")) if token else ""
        if token and text.startswith(meaning, position):
            places += [previous_end] * len(meaning)
            place = previous_end = token.end()
        elif typed[place] == text[position]:
            places.append(previous_end)
            place += 1
            if text[position] == "\n":
                place += len(margin_at(typed, place))
            previous_end = place
        else:
            place += 1
    return places + [len(typed)] * (len(text) + 1 - len(places))


def margin_at(text: str, position: int) -> str:
    """Return the spaces and the markers of quotations that start at a position."""
    match = _MARGIN.match(text, position)
    return match[0] if match else ""


class VerbatimSpans:
    """The code, the formulas and the HTML comments of a parsed text. Nothing inside them is markup."""

    def __init__(self, source: bytes, events: list[Event]) -> None:
        self._events = [
            event
            for event in events
            if event[0] in _VERBATIM_KINDS or (event[0] in _HTML_KINDS and source.startswith(b"<!--", event[2]))
        ]
        self._starts = [start for _, _, start, _ in self._events]

    def around(self, offset: int) -> Event | None:
        """Return the event of the span that holds a byte, if there is one."""
        index = bisect.bisect_right(self._starts, offset) - 1
        if index >= 0 and offset < self._events[index][3]:
            return self._events[index]
        return None


def heading_level(name: str) -> int:
    """Return the level that the parser's name for a heading stands for, such as 2 for "H2"."""
    return int(name[1:])


class HeadingTrail:
    """The headings above the place that a reader of events has reached."""

    def __init__(self) -> None:
        self._levels: list[int] = []
        self.titles: list[str] = []  # the outermost first

    def enter(self, level: int, title: str) -> None:
        """Pass a heading. It ends the sections of its own level and deeper."""
        while self._levels and self._levels[-1] >= level:
            self._levels.pop()
            self.titles.pop()
        self._levels.append(level)
        self.titles.append(title)
