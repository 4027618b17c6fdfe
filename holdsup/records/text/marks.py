"""Finding the inline markup that the parser lacks: `==highlights==`, `^[footnotes]`, `^block-ids` and a few tags."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from holdsup.records.text.events import INLINE_ELEMENTS, Event, source_offsets

SAFE_INLINE_TAGS = ("sub", "sup", "kbd", "mark", "u")

_TAG = rf"(?i:<br ?/?>|</?(?:{'|'.join(SAFE_INLINE_TAGS)}|summary|details)>|<details open(?:=\"\w*\")?>)"
_BLOCK_ID = r"\^(?=[\w-]{6}|[\w-]{0,5}[a-zA-Z])[a-zA-Z0-9-]{4,}"  # x ^2 is none
_NOT_A_FOOTNOTE = r"(?![a-zA-Z0-9]-[a-zA-Z0-9][^\s\]]*\]|[a-zA-Z0-9,+*-]{0,3}\])"  # as in ^[a-z] and x^[t+1]
_MARKER = re.compile(rf"(?<!=)==(?!=)|\^\[{_NOT_A_FOOTNOTE}|[\[\]]|{_TAG}|(?<!\S){_BLOCK_ID}\Z")
_MARKER_BESIDE_BRACKETS = re.compile(r"[=^<]")
_ANY_TAG = re.compile(_TAG)
_CARET_MARKER = re.compile(rf"\^\[|{_BLOCK_ID}[ \t]*(?:\n|\Z)")
_ENDS_OF_BLOCKS = ("-Paragraph", "-Item", "+List")
_MAX_OPEN_MARKERS = 50


def may_hold_marks(text: str) -> bool:
    """Say quickly whether `with_marks` could find any."""
    if "=" in text and "==" in text:
        return True
    return bool(_ANY_TAG.search(text) if "<" in text else False) or bool("^" in text and _CARET_MARKER.search(text))


def with_marks(source: bytes, events: list[Event]) -> list[Event]:
    """Return the events with the marks among them. A marker that has no partner stays text, as an event of its own.

    The new elements are "Highlight", "InlineFootnote" and "InlineTag". The new single events are "BlockId", and
    "BlockTag" for a tag of details or of a summary.
    """
    return _MarkFinder(source).read(events)


class _OpenMarker(NamedTuple):
    marker: str
    position: int  # of its event
    depth: int  # among the parser's elements, since a mark must end inside the element in which it starts


class _MarkFinder:
    """Pairs the markers of one text."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._events: list[Event] = []
        self._open: list[_OpenMarker] = []
        self._depth = 0

    def read(self, events: list[Event]) -> list[Event]:
        previous_kind = ""
        for event in events:
            kind, detail, _, _ = event
            is_code = previous_kind == "+CodeBlock"
            if kind == "Text" and not is_code and (self._open or _MARKER_BESIDE_BRACKETS.search(detail)):
                for piece, is_marker in self._split(event):
                    self._events.append(self._read_marker(piece) if is_marker else piece)
            elif kind == "InlineHtml" and _ANY_TAG.fullmatch(detail):
                self._events.append(self._read_marker(event))
            else:
                self._pass_boundary(kind)
                self._events.append(event)
            previous_kind = kind
        return self._events

    def _pass_boundary(self, kind: str) -> None:
        """Give up the markers that can no longer be closed, and take note of an id at the end of a block."""
        if kind[0] not in "+-":
            return
        self._depth += 1 if kind[0] == "+" else -1
        if kind[1:] not in INLINE_ELEMENTS:
            self._open.clear()
        while self._open and self._open[-1].depth > self._depth:
            self._open.pop()
        if kind in _ENDS_OF_BLOCKS and self._events:
            last_kind, text, start, end = self._events[-1]
            if last_kind == "Text" and self._source[start - 1 : start].isspace() and re.fullmatch(_BLOCK_ID, text):
                self._events[-1] = (
                    ("BlockId", text, start, end) if self._source[start] == ord("^") else self._events[-1]
                )

    def _split(self, event: Event) -> Iterator[tuple[Event, bool]]:
        """Yield the pieces of a text, each with whether it is a marker that was typed without an escape."""
        _, text, _, _ = event
        positions = [0, *(position for marker in _MARKER.finditer(text) for position in marker.span()), len(text)]
        if len(positions) == 2:
            yield event, False
            return
        offsets = source_offsets(self._source, event, positions)
        for index in range(len(positions) - 1):
            piece = text[positions[index] : positions[index + 1]]
            start, end = offsets[index : index + 2]
            if piece:
                yield ("Text", piece, start, end), index % 2 == 1 and self._source[start:end] == piece.encode()

    def _read_marker(self, event: Event) -> Event:
        """Return the event that a marker is, as far as is known. An opening one is changed when it is closed."""
        _, marker, start, end = event
        marker = marker.lower()
        name = marker.strip("</> ")
        if name == "br":
            return "HardBreak", name, start, end
        if name.startswith(("details", "summary")):
            return "BlockTag", event[1], start, end
        if marker == "==":
            before = self._source[start - 1 : start]
            after = self._source[end : end + 1]
            if before.strip() and not after.isalnum() and self._close("==", "Highlight"):
                return "-Highlight", None, start, end
            if not after.strip() or before.isalnum():
                return event
        elif marker == "]":
            if self._open and self._open[-1].marker == "[":
                self._open.pop()
                return event
            return ("-InlineFootnote", None, start, end) if self._close("^[", "InlineFootnote") else event
        elif marker.startswith("</"):
            return ("-InlineTag", name, start, end) if self._close(f"<{name}>", "InlineTag", name) else event
        if len(self._open) < _MAX_OPEN_MARKERS:
            self._open.append(_OpenMarker(marker, len(self._events), self._depth))
        return event

    def _close(self, marker: str, element: str, detail: str | None = None) -> bool:
        """Make the last open marker of a kind the start of an element, and say whether there was one."""
        for index, opened in reversed(list(enumerate(self._open))):
            if opened.marker == marker and opened.depth == self._depth:
                _, _, start, end = self._events[opened.position]
                self._events[opened.position] = (f"+{element}", detail, start, end)
                del self._open[index:]
                return True
        return False
