"""Reading the comments that excuse a fault, such as `<!-- unresolved-ok: LIT-999 — an example -->`.

One covers its own line and the next. With `-block` it covers its paragraph, and with `-file` the whole file.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from holdsup.records.text import codes
from holdsup.records.text.items import without_comments

_NAMES = ("unresolved-ok", "mention-ok", "target-ok", "pattern-ok", "unlinted")
_EXCUSE = re.compile(rf"\s*(?P<name>{'|'.join(_NAMES)})(?P<scope>-block|-file)?:(?P<words>[^\n—]*)")
_END_OF_A_NAME = re.compile(r"-ok(?<!inactive-ok)")  # that one is in most files, and asks nothing of us
_EXPIRY = re.compile(r"\buntil\s+(?P<day>[0-9]{4}-[0-9]{2}-[0-9]{2})", re.IGNORECASE)
_FIELD_GOES_ON = re.compile(r"[ \t]+\S|- ")


class Excuse(NamedTuple):
    """One code, link or pattern that is excused on some lines."""

    name: str  # such as unresolved-ok
    target: str  # a normalised code, a link's URL or a pattern's name
    first_line: int
    last_line: int
    until: str  # the last day on which it holds


def may_hold_excuses(text: str) -> bool:
    """Say quickly whether a file is worth searching for excuses."""
    return bool(_END_OF_A_NAME.search(text)) or "unlinted" in text


def read_excuses(text: str, body_line: int, html: Sequence[tuple[int, str]]) -> Iterator[Excuse]:
    """Yield a file's excuses, given its text and each piece of HTML in its body, with the line on which that starts."""
    lines = text.split("\n")
    block = (0, 0)  # that of the previous -block comment, which is kept since a paragraph may hold many
    previous = 0
    for line, comment in _comments(lines[: body_line - 1], html):
        match = _EXCUSE.match(comment)
        if not match:
            continue
        if match["scope"] == "-file":
            first, last = 1, len(lines)
        elif match["scope"] == "-block":
            is_in_same_paragraph = block[0] <= line <= block[1] and all(map(str.strip, lines[previous:line]))
            block = block if is_in_same_paragraph else _block_around(lines, line, body_line)
            previous = line
            first, last = block
        else:
            first, last = line, _end_of_field_below(lines, line) if line < body_line else line + 1
        expiry = _EXPIRY.search(match["words"])
        until = expiry["day"] if expiry else date.max.isoformat()
        for word in re.findall(r"[^,\s]+", _EXPIRY.sub("", match["words"])) or [""]:
            target = word if match["name"] in ("target-ok", "pattern-ok") else codes.normalise(word.strip("`[].;:"))
            yield Excuse(match["name"], target, first, last, until)


def _comments(header_lines: list[str], html: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(header_lines, 1):
        if line.lstrip().startswith("#"):
            yield number, line.lstrip().removeprefix("#")
    for number, piece in sorted(html, key=lambda piece: piece[0]):
        first, *comments = piece.split("<!--")
        number += first.count("\n")
        for comment in comments:
            yield number, comment.partition("-->")[0]
            number += comment.count("\n")


def _end_of_field_below(lines: list[str], line: int) -> int:
    last = line + 1
    while last < len(lines) and _FIELD_GOES_ON.match(lines[last]):
        last += 1
    return last


def _block_around(lines: list[str], line: int, body_line: int) -> tuple[int, int]:
    """Return the first and last lines of a comment's paragraph; or of the next, if its own holds only comments."""
    first = line
    while first > 1 and lines[first - 2].strip():
        first -= 1
    last = _end_of_paragraph(lines, line)
    if line < body_line or without_comments("\n".join(lines[max(first, body_line) - 1 : last])).strip():
        return first, last
    while last < len(lines) and not lines[last].strip():
        last += 1
    return first, _end_of_paragraph(lines, last + 1)


def _end_of_paragraph(lines: list[str], line: int) -> int:
    while line < len(lines) and lines[line].strip():
        line += 1
    return line
