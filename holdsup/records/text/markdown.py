"""The one Markdown parser, behind both the graph and the pages. notes.py adds the syntax that it lacks.

Research notes trip CommonMark in several ways: `$5-$10` becomes math, a `$$` block breaks at a line holding only
`=`, a pipe inside a cell drops the last cell, `[[1,2],[3,4]]` becomes a link, and `<bos>` alone on a line swallows
its paragraph. Where a first parse shows one of these, the offending bytes are masked, which means swapped for control
characters, and the text is parsed again. No offset moves, and the events get the original characters back.
"""

import re
from collections.abc import Iterator
from typing import Any

import pyromark

from holdsup.records.text.events import MATH_KINDS, Event, VerbatimSpans
from holdsup.records.text.formulas import Formula, find_missed_formulas, may_hold_missed_formulas
from holdsup.records.text.wiki_links import brackets_that_are_text, is_wiki_link

_PARSER = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_MATH
    | pyromark.Options.ENABLE_WIKILINKS
)
_KIND_PREFIXES = {"Start": "+", "End": "-"}
_SUSPECT_KINDS = {*MATH_KINDS, "+HtmlBlock", "+Table", "+TableRow"}  # the events that can show a misreading
_MAX_PARSES = 4
MAX_TABLE_CELLS = 250_000  # the parser gives up on a table that needs a few more to be filled in

_MASKABLE = b"$[|<]"
_MASKS = b"\x01\x02\x03\x04\x05"  # one for each maskable byte
_MASK = bytes.maketrans(_MASKABLE, _MASKS)
_UNMASK = str.maketrans(_MASKS.decode(), _MASKABLE.decode())
_MASKS_TO_SPACES = bytes.maketrans(_MASKS, b" " * len(_MASKS))
_FILLER = b"\x06"  # the content of what stands in for a formula
_MASKED_PIPE = b"|".translate(_MASK)

_TAG_AT_LINE_START = re.compile(rb"^[ \t>]*<(?!!--)", re.MULTILINE)
_TABLE_HEADER = re.compile(rb"^.*\n(?=[ \t>]*(?:\|[ :]*-[-:| ]*|:?-+:? *\|[-:| ]*)$)", re.MULTILINE)
_PIPE_OF_WIKI_LINK = re.compile(rb"\[\[[^\[\]|]*[^\[\]|\\](\|)[^\[\]|]*\]\]")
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
        self.has_wiki_links = False

        display_count = self._parse(bytearray(self.source))
        if may_hold_missed_formulas(self.source, display_count):
            formulas = list(find_missed_formulas(self.source, VerbatimSpans(self.source, self.events)))
            if formulas:
                self._parse_with(formulas)

    def _parse(self, masked: bytearray) -> int:
        """Set the events, masking what is misread until nothing is. Return the number of `$$` formulas."""
        self.rows_with_surplus_cells = set()
        has_masks = False
        for parses_left in reversed(range(_MAX_PARSES)):
            self.events, suspects = _parse_events(masked.decode())
            misread_offsets = set(self._find_misread_bytes(suspects, bytes(masked)))
            if not misread_offsets or not parses_left:
                break
            has_masks = True
            for offset in misread_offsets:
                masked[offset] = _MASK[masked[offset]]
        self.literal_pipes = [pipe.start() for pipe in re.finditer(_MASKED_PIPE, masked)] if has_masks else []
        if has_masks:
            self._unmask_events(masked)
        return sum(kind == "DisplayMath" for kind, _, _, _ in suspects)

    def _parse_with(self, formulas: list[Formula]) -> None:
        """Parse again with a plain stand-in for each formula. Leave out any whose stand-in is not read as math."""
        for attempt in range(_MAX_PARSES):
            is_last_attempt = attempt == _MAX_PARSES - 1
            formulas_by_span = {} if is_last_attempt else {(each.start, each.end): each for each in formulas}
            masked = bytearray(self.source)
            for start, end, _, is_display in formulas_by_span.values():
                delimiter = b"$$" if is_display else b"$"
                masked[start:end] = delimiter + _FILLER * (end - start - 2 * len(delimiter)) + delimiter
            self._parse(masked)
            formulas = []
            for index, (kind, _, start, end) in enumerate(self.events):
                if kind in MATH_KINDS and (formula := formulas_by_span.get((start, end))):
                    self.events[index] = (kind, formula.latex, start, end)
                    formulas.append(formula)
            if len(formulas) == len(formulas_by_span):
                return

    def _find_misread_bytes(self, suspects: list[Event], source: bytes) -> Iterator[int]:
        """Yield the offsets of the bytes that the parser took for markup, though they are text."""
        column_count = 0
        cell_count = 0
        for kind, detail, start, end in suspects:
            if kind == "+TableRow":
                cell_count += column_count
                if cell_count > MAX_TABLE_CELLS:
                    raise ValueError(f"its tables have more than {MAX_TABLE_CELLS:,} cells")
                yield from self._surplus_pipes(source[start:end], start, column_count)
            elif kind == "InlineMath":
                is_price = source[end : end + 1].isdigit()  # Pandoc's rule: no digit follows a closing $
                if is_price and not detail.startswith(("\\", _FILLER.decode())):
                    yield start
            elif kind == "+HtmlBlock":
                yield from _tags_opening_lines(source, start, end)
            elif kind == "+Table":
                column_count = len(detail)  # it has an alignment for each column
        if b"[[" in source:
            yield from self._misread_wiki_links(source)

    def _misread_wiki_links(self, source: bytes) -> Iterator[int]:
        """Yield the offsets of double brackets that are no link, and of the pipe of a link in a table."""
        header_pipes = [
            pipe for header in _TABLE_HEADER.finditer(source) for pipe in _wiki_pipes(source, *header.span())
        ]
        if header_pipes:
            verbatim = VerbatimSpans(source, self.events)
            yield from (pipe for pipe in header_pipes if not verbatim.around(pipe))
        for event in self.events:
            kind, _, start, end = event
            if kind == "+TableRow":
                yield from _wiki_pipes(source, start, end)
            elif (kind == "+Link" or kind == "+Image") and is_wiki_link(event):
                self.has_wiki_links = True
                yield from brackets_that_are_text(source, event)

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


def _wiki_pipes(source: bytes, start: int, end: int) -> list[int]:
    return [link.start(1) for link in _PIPE_OF_WIKI_LINK.finditer(source, start, end)]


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


def _events_with_range(text: str) -> Any:
    """Run the parser. A panic in its Rust is no `Exception`, and its class cannot be imported."""
    try:
        return _PARSER.events_with_range(text)
    except BaseException as error:
        if type(error).__name__ == "PanicException":
            raise ValueError("the parser failed on it") from error
        raise


def _parse_events(text: str) -> tuple[list[Event], list[Event]]:
    """Return the events of a text, and those among them that can show a misreading.

    Adjacent texts and line ends are joined into one "Text" event, because the parser cuts text at each bracket and
    each escape, and a code must be seen whole. This is the hottest loop in reading a record, so it calls no function
    of ours.
    """
    events: list[Event] = []
    suspects: list[Event] = []
    joined_text = ""
    text_start = 0
    text_end = 0
    raw_event: Any
    detail: Any
    for raw_event, span in _events_with_range(text):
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
