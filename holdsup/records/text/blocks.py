"""Finding the blocks that the parser lacks: callouts with a title, and `<details>` with its `<summary>`."""

import re
from typing import NamedTuple

from holdsup.records.text.events import INLINE_ELEMENTS, Event, source_offsets

_CALLOUT = re.compile(r"\[!(?P<kind>[\w-]+)(?:\|[^\]\n]*)?\](?P<fold>[+-]?) *")
_HOLD_NO_BLOCKS = INLINE_ELEMENTS | {"Heading", "TableCell", "CalloutTitle"}


class Callout(NamedTuple):
    """A quotation that starts with a marker such as `[!note]`."""

    kind: str  # in lower case
    fold: str  # "-" if it starts folded, "+" if it can be folded, or empty


def with_callouts(source: bytes, events: list[Event]) -> list[Event]:
    """Make a "Callout" of each quotation that is one. Its first line becomes a "CalloutTitle", which may be empty."""
    result: list[Event] = []
    open_quotations: list[Callout | None] = []
    index = 0
    while index < len(events):
        kind, detail, start, end = events[index]
        index += 1
        if kind == "+BlockQuote":
            marker = _callout_marker(source, events[index : index + 2])
            callout = Callout(marker["kind"].lower(), marker["fold"]) if marker else None
            open_quotations.append(callout)
            if marker:
                result.append(("+Callout", callout, start, end))
                index = _take_title(source, events, index, marker.end(), result)
                continue
        elif kind == "-BlockQuote" and (callout := open_quotations.pop()):
            result.append(("-Callout", callout, start, end))
            continue
        result.append((kind, detail, start, end))
    return result


def _callout_marker(source: bytes, first_events: list[Event]) -> re.Match[str] | None:
    if [kind for kind, _, _, _ in first_events] != ["+Paragraph", "Text"]:
        return None
    _, _, paragraph_start, _ = first_events[0]
    _, text, _, _ = first_events[1]
    return _CALLOUT.match(text) if source.startswith(b"[!", paragraph_start) else None


def _take_title(source: bytes, events: list[Event], index: int, marker_length: int, result: list[Event]) -> int:
    """Add the first line of the paragraph at `index` to the result as a title. Return the index of what follows."""
    paragraph = events[index]
    _, _, paragraph_start, _ = paragraph
    _, first_text, _, first_end = events[index + 1]
    (title_start,) = source_offsets(source, events[index + 1], [marker_length])
    result.append(("+CalloutTitle", None, paragraph_start, title_start))
    event: Event = ("Text", first_text[marker_length:], title_start, first_end)
    index += 2
    depth = 0
    while True:
        kind, detail, start, end = event
        if kind == "-Paragraph":
            _, _, _, title_end = result[-1]
            result.append(("-CalloutTitle", None, title_end, title_end))
            return index
        if depth == 0 and kind == "HardBreak":
            result += [("-CalloutTitle", None, start, start), paragraph]
            return index
        if depth == 0 and kind == "Text" and "\n" in detail:
            title, _, rest = detail.partition("\n")
            title_end, rest_start = source_offsets(source, event, [len(title), len(title) + 1])
            result += [("Text", title, start, title_end)] if title else []
            result += [("-CalloutTitle", None, title_end, title_end), paragraph]
            result += [("Text", rest, rest_start, end)] if rest else []
            return index
        depth += kind.startswith("+") - kind.startswith("-")
        if kind != "Text" or detail:
            result.append(event)
        event = events[index]
        index += 1


def with_details(events: list[Event]) -> list[Event]:
    """Make "Details" and "Summary" elements of the "BlockTag" events that pair up. The others become text."""
    paired = _paired_tags(events)
    builder = _DetailsBuilder()
    for index, event in enumerate(events):
        if event[0] != "BlockTag":
            builder.add(event)
        elif index not in paired or not builder.add_tag(event):
            builder.add(("Text", *event[1:]))
    builder.finish()
    return builder.events


def _element_of(tag: str) -> str:
    return "Details" if "details" in tag.lower() else "Summary"


def _paired_tags(events: list[Event]) -> set[int]:
    """Return the indices of the tags that have a partner. A summary counts only inside details."""
    paired: set[int] = set()
    open_tags: dict[str, list[int]] = {"Details": [], "Summary": []}
    for index, (kind, tag, _, _) in enumerate(events):
        if kind != "BlockTag":
            continue
        element = _element_of(tag)
        if not tag.startswith("</"):
            open_tags[element].append(index)
        elif open_tags[element]:
            paired |= {open_tags[element].pop(), index}
    return paired


class _DetailsBuilder:
    """Keeps elements nested properly, though the parser has put the tags inside paragraphs, lists and tables."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._open: list[str] = []
        self._open_tags: list[int] = []  # where details and summaries are among those
        self._closing: dict[int, Event] = {}  # by the same, for those that end as soon as what is open inside them does
        self._paragraph: Event | None = None  # one that is held back until it has content

    def add(self, event: Event) -> None:
        kind, detail, _, end = event
        if kind == "+Paragraph":
            self._paragraph = event
            return
        if self._paragraph:
            if kind == "-Paragraph":
                self._paragraph = None
                return
            if (kind == "HardBreak" and not detail) or (kind == "Text" and not detail.strip()):
                return
            self._open.append("Paragraph")
            self.events.append(self._paragraph)
            self._paragraph = None
        if kind.startswith("-"):
            while self._open_tags and self._open_tags[-1] == len(self._open) - 1:  # it cannot outlast its parent
                self._closing.setdefault(self._open_tags[-1], (f"-{self._open[-1]}", None, end, end))
                self._close_ended()
            self._open.pop()
        elif kind.startswith("+"):
            self._open.append(kind[1:])
        self.events.append(event)
        self._close_ended()

    def add_tag(self, event: Event) -> bool:
        """Start or end an element at a tag, and say whether that could be done."""
        _, tag, start, end = event
        element = _element_of(tag)
        is_closing = tag.startswith("</")
        unclosed = [place for place in self._open_tags[-20:] if place not in self._closing]
        innermost = self._open[unclosed[-1]] if unclosed else ""
        if is_closing:
            is_possible = innermost == element
        else:
            may_hold_blocks = not self._open or self._open[-1] not in _HOLD_NO_BLOCKS
            is_possible = may_hold_blocks and (element == "Details" or innermost == "Details")
        if not is_possible:
            return False
        if self._open and self._open[-1] == "Paragraph":
            self._open.pop()
            self.events.append(("-Paragraph", None, start, start))
            self._paragraph = ("+Paragraph", None, end, end)
        if is_closing:
            self._closing[unclosed[-1]] = (f"-{element}", None, start, end)
            self._close_ended()
        else:
            self._open_tags.append(len(self._open))
            self._open.append(element)
            self.events.append((f"+{element}", "open" in tag.lower(), start, end))
        return True

    def finish(self) -> None:
        """End the elements whose closing tags could not be used."""
        self.events += [(f"-{element}", None, 0, 0) for element in reversed(self._open)]

    def _close_ended(self) -> None:
        while len(self._open) - 1 in self._closing:
            self._open.pop()
            self.events.append(self._closing.pop(self._open_tags.pop()))
