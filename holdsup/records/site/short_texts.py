"""Showing the formulas in titles, citing sentences and cards. Nothing else in these texts is markup."""

import functools
from typing import NamedTuple

from markupsafe import Markup, escape

from holdsup.records.site.html_math import FormulaRenderer
from holdsup.records.site.markdown_text import escape_markdown, formula_markdown
from holdsup.records.text.citing import CitationMatcher
from holdsup.records.text.events import MATH_KINDS
from holdsup.records.text.markdown import ParsedMarkdown
from holdsup.records.text.prose import readable_prose

_CACHED_TEXTS = 2**14
_MAX_LENGTH = 10_000  # a longer text is shown as typed


class _Piece(NamedTuple):
    text: str
    is_formula: bool


def html_with_math(text: object, length: int | None = None) -> str:
    """Return a text for an HTML template, with its formulas as MathML. Cut it to `length`, outside any formula."""
    text = str(text)
    if length is None and "$" not in text and "\\" not in text:
        return text
    return _html(text, length)


@functools.lru_cache(_CACHED_TEXTS)
def _html(text: str, length: int | None) -> Markup:
    formulas = FormulaRenderer()
    pieces = _split(text, length)
    return Markup("".join(formulas.html(piece, False) if is_formula else escape(piece) for piece, is_formula in pieces))


def markdown_with_math(text: object, length: int | None = None) -> str:
    """Escape a text for a Markdown template, apart from its formulas."""
    parts = []
    for piece, is_formula in _split(" ".join(str(text).split()), length):
        if is_formula:
            parts.append(formula_markdown(piece))
        else:
            parts.append(" " * piece.startswith(" ") + escape_markdown(piece) + " " * piece[1:].endswith(" "))
    return "".join(parts)


def plain_with_math(matcher: CitationMatcher, markdown: str) -> str:
    """Return some Markdown as one line without markup or comments, but with its formulas between dollar signs."""
    prose, _ = readable_prose(markdown, 1, matcher)
    return " ".join(" ".join(prose.blocks).split())


def _split(text: str, length: int | None) -> list[_Piece]:
    pieces = []
    if ("$" in text or "\\" in text) and len(text) <= _MAX_LENGTH:
        parsed = ParsedMarkdown(text)
        copied_up_to = 0
        for kind, latex, start, end in parsed.events:
            if kind in MATH_KINDS:
                pieces += [_Piece(parsed.source[copied_up_to:start].decode(), False), _Piece(latex, True)]
                copied_up_to = end
        text = parsed.source[copied_up_to:].decode()
    pieces.append(_Piece(text, False))
    return pieces if length is None else _cut(pieces, length)


def _cut(pieces: list[_Piece], length: int) -> list[_Piece]:
    for index, (text, is_formula) in enumerate(pieces):
        if len(text) > length:
            whole_words = "" if is_formula else text[:length].rpartition(" ")[0] or text[:length]
            return [*pieces[:index], _Piece(whole_words + "…", False)]
        length -= len(text)
    return pieces
