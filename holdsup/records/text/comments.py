"""Cutting out what an author hid: `%%comments%%`, and the HTML comments that the parser would not see whole."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from holdsup.records.text.events import MATH_KINDS, VerbatimSpans
from holdsup.records.text.markdown import ParsedMarkdown

_MAX_PARSES = 8  # after that, even what looks like a comment inside code is cut
_MAX_LOOK_BACK = 200
_OPENING = re.compile(rb"\\[\\%<]|(?P<opening>%%|<!--)")
_CLOSINGS = {b"%%": b"%%", b"<!--": b"-->"}
_ANY_COMMENT = re.compile(r"%%.*?(?:%%|\Z)|<!--.*?(?:-->|\Z)", re.DOTALL)
_MARGIN = re.compile(rb"[ \t>]*")
_ONLY_MARKERS = re.compile(r"(?:[ \t>*+\d.)-]|\[\^[^\]]*\]:)*")
_SPACES = re.compile(rb"[ \t]*")
_END_OF_LINE = re.compile(rb"[ \t]*(?:\n|\Z)")
_NUMBER_OR_URL = re.compile(rb"(?:[0-9]|://\S*)\Z")


class Cut(NamedTuple):
    """A comment that was cut out of a text."""

    offset: int  # of its place in what is left, in bytes
    line: int  # on which it started, counted from 0
    text: str
    is_closed: bool


def parse_without_comments(text: str) -> tuple[ParsedMarkdown, list[Cut]]:
    """Parse a text without its comments, and list them. HTML comments that the parser knows as such may stay."""
    parsed = ParsedMarkdown(text)
    if not ("%" in text and "%%" in text) and _parser_sees_every_html_comment(text):
        return parsed, []
    return _cut_comments(parsed)


def visible_text(text: str) -> str:
    """Return Markdown without any of its comments."""
    if "%%" not in text and "<!--" not in text:
        return text
    try:
        parsed, _ = _cut_comments(ParsedMarkdown(text))
    except ValueError:
        return without_any_comment(text)
    return parsed.source.decode().strip()


def visible_value(value: Any) -> Any:
    """Return a value of the front matter without the comments in its texts, at any depth."""
    if isinstance(value, dict):
        return {key: visible_value(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [visible_value(element) for element in value]
    return visible_text(value) if isinstance(value, str) else value


def without_any_comment(text: str) -> str:
    """Remove all that could be a comment, from a text that cannot be parsed."""
    return _ANY_COMMENT.sub("", text)


def _parser_sees_every_html_comment(text: str) -> bool:
    """Say whether each HTML comment is a block of its own, or lies within one line of text and one cell."""
    start = text.find("<!--")
    while start >= 0:
        closing = text.find("-->", start)
        if closing < 0:
            return False
        end = closing + len("-->")
        _, _, before = text[max(0, start - _MAX_LOOK_BACK) : start].rpartition("\n")
        if not before:
            if text[end : end + 1] not in ("\n", ""):
                return False
        elif _ONLY_MARKERS.fullmatch(before) or _may_be_in_link(before) or re.search("[\n|$]", text[start:end]):
            return False
        start = text.find("<!--", end)
    return True


def _may_be_in_link(before: str) -> bool:
    return before.rfind("[") > before.rfind("]") or before.count("[") > before.count("]")


def _cut_comments(parsed: ParsedMarkdown) -> tuple[ParsedMarkdown, list[Cut]]:
    """Cut every comment. Markup inside one can hide the next from the parser, and then what is left is parsed again."""
    cuts: list[Cut] = []
    kept = b""  # up to the last cut
    line = 0
    for parses_left in reversed(range(_MAX_PARSES)):
        source = parsed.source
        verbatim = VerbatimSpans(source, parsed.events if parses_left else [])
        pieces = [kept]
        offset = copied_up_to = len(kept)
        for start, end, is_closed in _find_comments(source, len(kept), verbatim):
            pieces.append(source[copied_up_to:start])
            offset += start - copied_up_to
            line += source.count(b"\n", copied_up_to, start)
            cuts.append(Cut(offset, line, source[start:end].decode(), is_closed))
            line += source.count(b"\n", start, end)
            copied_up_to = end
        if len(pieces) == 1:
            break
        kept = b"".join(pieces)
        parsed = ParsedMarkdown((kept + source[copied_up_to:]).decode())
    return parsed, cuts


def _find_comments(source: bytes, position: int, verbatim: VerbatimSpans) -> Iterator[tuple[int, int, bool]]:
    """Yield each comment's start and end, and whether it is closed. Stop after one that may have misled the parser."""
    last_closings = {opening: source.rfind(closing) for opening, closing in _CLOSINGS.items()}
    while match := _OPENING.search(source, position):
        start, position = match.span()
        opening = match["opening"]
        if not opening:
            continue
        closing = _CLOSINGS[opening]
        is_closed = last_closings[opening] >= start + 2
        end = source.find(closing, start + 2) + len(closing) if is_closed else len(source)
        if span := verbatim.around(start):
            kind, _, _, span_end = span
            is_code = kind in ("Code", "+CodeBlock")
            is_part_of_formula = kind in MATH_KINDS and opening == b"%%" and (end > span_end or not is_closed)
            if is_code or is_part_of_formula:
                position = span_end
                continue
        _, _, before = source[max(0, start - _MAX_LOOK_BACK) : start].rpartition(b"\n")
        starts_line = _MARGIN.fullmatch(before)
        is_percent_sign = opening == b"%%" and _NUMBER_OR_URL.search(before) and source.find(b"\n", start, end) >= 0
        if is_percent_sign or not (is_closed or starts_line):
            continue
        rest_of_line = _END_OF_LINE.match(source, end)
        if starts_line and rest_of_line and opening == b"%%":  # an empty line would end a table or a paragraph
            start -= len(before)
            end = rest_of_line.end()
        elif starts_line and (spaces := _SPACES.match(source, end)):  # or what follows could be indented as code
            end = spaces.end()
        yield start, end, is_closed
        position = end
        following = verbatim.around(end)
        if following and following[2] < end and following[0] != "+HtmlBlock":
            return
