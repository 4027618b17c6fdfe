"""The one Markdown parser, behind both the graph and the pages.

Research notes trip CommonMark in four ways: `$5-$10` becomes math, a `$$` block breaks at a line holding only
`=`, a pipe inside a cell drops the last cell, and `<bos>` alone on a line swallows its paragraph. Where a first
parse shows one of these, the offending bytes are masked, which means swapped for control characters, and the text
is parsed again. No offset moves, and the events get the original characters back.
"""

import re
from collections.abc import Iterator
from typing import Any

import pyromark

# An event is (kind, detail, start, end). It is a plain tuple, since a large record has millions of them.
#   kind: such as "Text" or "Code". "+Link" opens a link, "-Link" closes it, and so for every element with content.
#   detail: the text of a "Text", the URL of a "+Link" and so on, as pyromark gives it, or None.
#   start, end: its place in the source, in bytes.
Event = tuple[str, Any, int, int]

_PARSER = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_MATH
)
_KIND_PREFIXES = {"Start": "+", "End": "-"}
_SUSPECT_KINDS = {"InlineMath", "+HtmlBlock", "+Table", "+TableRow"}  # the events that can show a misreading
_TEXT_KINDS = {"Text", "Code", "InlineMath", "DisplayMath", "InlineHtml"}
_MAX_PARSES = 4

_MASKABLE = b"$\n|<"
_MASKS = b"\x01\x02\x03\x04"  # one for each maskable byte
_MASK = bytes.maketrans(_MASKABLE, _MASKS)
_UNMASK = str.maketrans(_MASKS.decode(), _MASKABLE.decode())
_MASKS_TO_SPACES = bytes.maketrans(_MASKS, b" " * len(_MASKS))
_MASKED_NEWLINE = b"\n".translate(_MASK)
_MASKED_PIPE = b"|".translate(_MASK)

_MATH_BLOCK = re.compile(
    rb"^(?P<margin>[ \t>]*)\$\$[ \t]*\n"  # a line of $$, perhaps in a list or a quotation
    rb"(?:(?![ \t>]*(?:```|\$\$)).*\n){1,200}?"  # lines that start with neither a fence nor $$
    rb"[ \t>]*\$\$[ \t]*$",
    re.MULTILINE,
)
_TAG_AT_LINE_START = re.compile(rb"^[ \t>]*<(?!!--)", re.MULTILINE)
_UNESCAPED_PIPE = re.compile(rb"(?<!\\)\|")
# Spans of a table row in which a pipe is text and does not end the cell, the surest first.
_SPANS_WITH_LITERAL_PIPES = [
    re.compile(rb"`[^`]*`|\[\[[^\[\]]*\]\]|\$[^\s$](?:[^$]*[^\s$])?\$(?![0-9])"),  # code, [[links]] and math
    re.compile(rb"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}"),  # any brackets
    re.compile(rb"(?<=[\s(])\|\|?[^\s|]+\|\|?(?=[\s.,;)])"),  # |x| and ||x||
]


class ParsedMarkdown:
    """A Markdown text as a flat list of events."""

    def __init__(self, text: str) -> None:
        self.source = text.encode().translate(_MASKS_TO_SPACES)  # so that every mask is one of ours
        self.events: list[Event] = []
        self.rows_with_surplus_cells: set[int] = set()  # the offsets of table rows that are wider than their header
        self.literal_pipes: list[int] = []  # the offsets of pipes in table cells that were read as text

        masked = bytearray(self.source)
        if b"$$" in self.source:
            self._mask_math_blocks(masked)
        for _ in range(_MAX_PARSES):
            self.events, suspects = _parse_events(masked.decode())
            misread_offsets = set(self._find_misread_bytes(suspects, bytes(masked)))
            if not misread_offsets:
                break
            for offset in misread_offsets:
                masked[offset] = _MASK[masked[offset]]
        if masked != self.source:
            self.literal_pipes = [pipe.start() for pipe in re.finditer(_MASKED_PIPE, masked)]
            self._unmask_events(masked)

    def _mask_math_blocks(self, masked: bytearray) -> None:
        """Mask the line ends in each `$$` block, so that the parser sees it as one line."""
        for block in _MATH_BLOCK.finditer(self.source):
            start = block.end("margin")
            lines = self.source[start : block.end()]
            if b">" in block["margin"]:  # a quotation's markers are no part of the formula
                lines = re.sub(rb"\n[ \t>]+", lambda margin: margin[0].replace(b">", b" "), lines)
            masked[start : block.end()] = lines.replace(b"\n", _MASKED_NEWLINE)

    def _find_misread_bytes(self, suspects: list[Event], source: bytes) -> Iterator[int]:
        """Yield the offsets of the bytes that the parser took for markup, though they are text."""
        column_count = 0
        for kind, detail, start, end in suspects:
            if kind == "InlineMath":
                is_price = source[end : end + 1].isdigit()  # Pandoc's rule: no digit follows a closing $
                if is_price:
                    yield start
            elif kind == "+HtmlBlock":
                yield from _tags_opening_lines(source, start, end)
            elif kind == "+Table":
                column_count = len(detail)  # it has an alignment for each column
            elif kind == "+TableRow":
                yield from self._surplus_pipes(source[start:end], start, column_count)

    def _surplus_pipes(self, row: bytes, row_start: int, column_count: int) -> Iterator[int]:
        """Yield the offsets of the pipes that must be text for this row to be no wider than its header."""
        separators_needed = column_count - 1
        row_edges = (len(row) - len(row.lstrip()), len(row.rstrip()) - 1)
        separators = [pipe.start() for pipe in _UNESCAPED_PIPE.finditer(row) if pipe.start() not in row_edges]
        for span_pattern in _SPANS_WITH_LITERAL_PIPES:
            if len(separators) <= separators_needed:
                return
            enclosed = _pipes_within(span_pattern, row)
            remaining = [offset for offset in separators if offset not in enclosed]
            if len(remaining) >= separators_needed:
                yield from (row_start + offset for offset in separators if offset in enclosed)
                separators = remaining
        if len(separators) > separators_needed:  # we cannot tell which pipe is text: keep all of it, in the last cell
            self.rows_with_surplus_cells.add(row_start)
            yield from (row_start + offset for offset in separators[separators_needed:])

    def _unmask_events(self, masked: bytearray) -> None:
        first_mask = min(offset for offset in map(masked.find, _MASKS) if offset >= 0)
        last_mask = max(map(masked.rfind, _MASKS))
        for index, (kind, detail, start, end) in enumerate(self.events):
            if detail and start <= last_mask and first_mask < end:
                self.events[index] = (kind, _unmask(detail), start, end)


def _tags_opening_lines(source: bytes, start: int, end: int) -> Iterator[int]:
    """Yield the offset of each `<` that could open this HTML block, unless the block is a closed comment."""
    first_tag = source.index(b"<", start)
    is_comment = source.startswith(b"<!--", first_tag) and source.find(b"-->", first_tag, end) >= 0
    if is_comment:
        return
    yield first_tag
    for tag in _TAG_AT_LINE_START.finditer(source, first_tag, end):
        yield tag.end() - 1


def _pipes_within(span_pattern: re.Pattern[bytes], row: bytes) -> set[int]:
    """Return the offsets of the pipes that lie inside a match of the pattern."""
    offsets: set[int] = set()
    for span in span_pattern.finditer(row):
        offsets.update(offset for offset in range(span.start(), span.end()) if row[offset] == ord("|"))
    return offsets


def _unmask(detail: Any) -> Any:
    if type(detail) is dict:
        return {key: _unmask(value) for key, value in detail.items()}
    if type(detail) is str:
        return detail.translate(_UNMASK)
    return detail


def _parse_events(text: str) -> tuple[list[Event], list[Event]]:
    """Return the events of a text, and those among them that can show a misreading.

    Adjacent texts and line ends are joined into one "Text" event, because the parser cuts text at each bracket, and
    [[LIT-1]] must be seen whole. This is the hottest loop in reading a record, so it calls no function of ours.
    """
    events: list[Event] = []
    suspects: list[Event] = []
    joined_text = ""
    text_start = 0
    text_end = 0
    raw_event: Any
    detail: Any
    for raw_event, span in _PARSER.events_with_range(text):
        # Pyromark gives a bare name, such as "Rule", or a dict of one item, such as {"Code": "x"}.
        if type(raw_event) is not str:
            kind, detail = raw_event.popitem()
        elif raw_event == "SoftBreak":
            kind = "Text"
            detail = "\n"
        else:
            kind = raw_event
            detail = None

        if kind == "Text":
            if not joined_text:
                text_start = span["start"]
            text_end = span["end"]
            joined_text += detail
            continue
        if joined_text:
            events.append(("Text", joined_text, text_start, text_end))
            joined_text = ""

        # The detail of a "Start" or an "End" is the element, again as a bare name or a dict of one item.
        if kind in _KIND_PREFIXES:
            if type(detail) is str:
                element = detail
                detail = None
            else:
                element, detail = detail.popitem()
            kind = _KIND_PREFIXES[kind] + element
        event = (kind, detail, span["start"], span["end"])
        events.append(event)
        if kind in _SUSPECT_KINDS:
            suspects.append(event)
    return events, suspects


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
    """Return the text of these events, without markup."""
    pieces = []
    for kind, detail, _, _ in events:
        if kind in _TEXT_KINDS:
            pieces.append(detail)
        elif kind == "HardBreak":
            pieces.append(" ")
    return "".join(pieces)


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
