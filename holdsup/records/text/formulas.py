r"""Finding the formulas that the parser misses: `\( \)`, `\[ \]`, bare environments, and `$$` around other markup."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from holdsup.records.text.events import MATH_KINDS, VerbatimSpans

MAX_FORMULA_LENGTH = 10_000
_MAX_OPEN_ENVIRONMENTS = 4  # of one name

_ENVIRONMENTS = (
    rb"(?:equation|align|flalign|alignat|gather|multline|eqnarray|displaymath|[pbBvV]?matrix)\*?"
    rb"|aligned|gathered|split|cases|array"
)
_OPENING = re.compile(rb"\\[\\$]|(?P<opening>\\\(|\\\[|\$\$|\\begin\{(?:" + _ENVIRONMENTS + rb")\})")
_CLOSINGS = {b"\\(": b"\\)", b"\\[": b"\\]", b"$$": b"$$"}
_SIGN_OF_TEX = re.compile(rb"\\[a-zA-Z]|(?<!\\)[_^=]")
_WORD = re.compile(rb"[a-zA-Z]{3}(?![a-zA-Z]*\()|[\xe3-\xe9]")  # the second starts a Chinese or Japanese character
_HEADING_OR_CODE = re.compile(rb"\n[ \t>]*(?:#{1,6} |~~~)|`")
_BLANK_LINE = re.compile(rb"\n[ \t>]*\n")
_MARGIN = re.compile(rb"(?:[ \t>]|[-*+] |[0-9]{1,9}[.)] )*")
_MAX_MARGIN = 200


class Formula(NamedTuple):
    """A formula, and where it stands in the source together with its delimiters."""

    start: int
    end: int
    latex: str
    is_display: bool


def may_hold_missed_formulas(source: bytes, display_count: int) -> bool:
    """Say quickly whether `find_missed_formulas` could find any, given how many `$$` formulas the parser found."""
    if b"\\" in source and (b"\\(" in source or b"\\[" in source or b"\\begin{" in source):
        return True
    return b"$" in source and source.count(b"$$") != 2 * display_count


def find_missed_formulas(source: bytes, verbatim: VerbatimSpans) -> Iterator[Formula]:
    """Yield the formulas that lie outside what the parser took for code or math, in order."""
    position = 0
    found_up_to = 0
    while match := _OPENING.search(source, position):
        position = match.end()
        if not match["opening"]:
            continue
        if span := verbatim.around(match.start()):
            kind, _, span_start, span_end = span
            is_paired_wrongly = kind in MATH_KINDS and span_start < found_up_to
            if not is_paired_wrongly:
                position = span_end
                continue
        if formula := _formula_at(source, match.start(), match["opening"]):
            yield formula
            position = found_up_to = formula.end


def _formula_at(source: bytes, start: int, opening: bytes) -> Formula | None:
    end = _find_end(source, start, opening)
    if end is None:
        return None
    is_environment = opening not in _CLOSINGS
    latex = source[start:end] if is_environment else source[start + 2 : end - 2]
    before = source[max(0, start - _MAX_MARGIN) : start].rpartition(b"\n")[2]
    margin = _MARGIN.match(before)
    if margin and b">" in margin[0]:  # a quotation's markers are no part of the formula
        latex = re.sub(rb"\n(?:[ \t]*>){1,%d}" % margin[0].count(b">"), b"\n", latex)
    starts_line = bool(margin and margin[0] == before)
    if not latex.strip():  # an empty pair is still a pair, or its second half would open the next formula
        return Formula(start, end, "", is_display=True) if opening == b"$$" and b"\n" in latex else None
    holds_paragraphs = b"$" in latex and _BLANK_LINE.search(latex)
    if holds_paragraphs or _HEADING_OR_CODE.search(latex) or not _reads_as_math(opening, latex, starts_line):
        return None
    return Formula(start, end, latex.decode(), is_display=opening != b"\\(")


def _find_end(source: bytes, start: int, opening: bytes) -> int | None:
    """Return the offset after the delimiter that closes a formula. Only environments lie inside their own kind."""
    closing = _CLOSINGS.get(opening) or opening.replace(b"\\begin", b"\\end")
    most_open = 1 if opening in _CLOSINGS else _MAX_OPEN_ENVIRONMENTS
    delimiters = re.compile(rb"%b|%b|\\[\\$]" % (re.escape(closing), re.escape(opening)))
    open_count = 1
    for delimiter in delimiters.finditer(source, start + len(opening), start + MAX_FORMULA_LENGTH):
        if delimiter[0] == closing:
            open_count -= 1
        elif delimiter[0] == opening:
            open_count += 1
        if open_count == 0:
            return delimiter.end()
        if open_count > most_open:
            break
    return None


def _reads_as_math(opening: bytes, latex: bytes, starts_line: bool) -> bool:
    r"""Tell a formula from escaped brackets, as in `\[1\]` and `\(see below\)`, and from a stray `$$`."""
    if opening == b"\\(":
        return not _BLANK_LINE.search(latex) and bool(_SIGN_OF_TEX.search(latex) or not _WORD.search(latex))
    is_alone_on_its_line = starts_line and latex.lstrip(b" \t").startswith(b"\n")
    if is_alone_on_its_line or opening not in _CLOSINGS:
        return True
    first_line, _, _ = latex.lstrip().partition(b"\n")
    return bool(_SIGN_OF_TEX.search(latex if starts_line else first_line))
