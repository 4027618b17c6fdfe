"""The one Markdown parser, behind both the graph and the pages.

Research notes trip CommonMark in four ways: `$5-$10` becomes math, a `$$` block breaks at a line holding only
`=`, a pipe inside a cell drops the last cell, and `<bos>` alone on a line swallows its paragraph. Where a first
parse shows one of these, the offending bytes are swapped for control characters and the text is parsed again.
No offset moves, and `unmask` puts the bytes back.
"""

import re
from collections.abc import Iterator
from typing import Any

import pyromark

Event = tuple[str, Any, int, int]  # kind ("+Link" starts a link, "-Link" ends it), its details, and its bytes

_O = pyromark.Options
_PARSER = pyromark.Markdown(
    options=_O.ENABLE_TABLES | _O.ENABLE_FOOTNOTES | _O.ENABLE_STRIKETHROUGH | _O.ENABLE_TASKLISTS | _O.ENABLE_MATH
)
_MASKED, _MASKS = b"$\n|<", b"\x01\x02\x03\x04"
_MASK = dict(zip(_MASKED, _MASKS, strict=True))
_UNMASK = str.maketrans(_MASKS.decode(), _MASKED.decode())
_NO_CONTROLS = bytes.maketrans(_MASKS, b"    ")
_ROUNDS = 4
_SIGNS = {"Start": "+", "End": "-"}
_SUSPECT = {"InlineMath", "+HtmlBlock", "+Table", "+TableRow"}

_MATH_BLOCK = re.compile(
    rb"^([ \t>]*)\$\$[ \t]*\n(?:(?![ \t>]*(?:```|\$\$)).*\n){1,200}?[ \t>]*\$\$[ \t]*$", re.MULTILINE
)
_PIPE = re.compile(rb"(?<!\\)\|")
_HOLDS_PIPES = [
    re.compile(rb"`[^`]*`|\[\[[^\[\]]*\]\]|\$[^\s$](?:[^$]*[^\s$])?\$(?![0-9])"),
    re.compile(rb"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}"),
    re.compile(rb"(?<=[\s(])\|\|?[^\s|]+\|\|?(?=[\s.,;)])"),  # |x| and ||x||
]


class Parsed:
    def __init__(self, text: str) -> None:
        self.source = text.encode().translate(_NO_CONTROLS)
        self.overfull: set[int] = set()  # where table rows begin that have more cells than their header
        self.masked = False
        data = bytearray(self.source)
        for block in _MATH_BLOCK.finditer(self.source) if b"$$" in data else ():
            lines = block[0][len(block[1]) :]
            if b">" in block[1]:  # the quote's markers are no part of the formula
                lines = re.sub(rb"\n[ \t>]+", lambda marks: marks[0].replace(b">", b" "), lines)
            data[block.end(1) : block.end()] = lines.replace(b"\n", b"\x02")
            self.masked = True
        for _ in range(_ROUNDS):
            self.events, suspects = _events(data.decode())
            if not (faults := set(self._faults(suspects, bytes(data)))):
                break
            for at in faults:
                data[at] = _MASK[data[at]]
            self.masked = True
        self.pipes = [pipe.start() for pipe in re.finditer(b"\x03", data)] if self.masked else []  # in cells, as text
        for index, (kind, about, start, end) in enumerate(self.events) if self.masked else ():
            if about and (type(about) is not str or not about.isprintable()):
                self.events[index] = kind, _unmask(about), start, end

    def _faults(self, suspects: list[Event], data: bytes) -> Iterator[int]:
        columns = 0
        for kind, about, start, end in suspects:
            if kind == "InlineMath" and data[end : end + 1].isdigit():  # Pandoc's rule for prices
                yield start
            elif kind == "+HtmlBlock" and (tag := data.index(b"<", start)) >= 0:
                if not data.startswith(b"<!--", tag) or data.find(b"-->", tag, end) < 0:
                    yield from (
                        line.end() - 1 for line in re.compile(rb"(?m)^[ \t>]*<(?!!--)").finditer(data, tag, end)
                    )
                    yield tag
            elif kind == "+Table":
                columns = len(about)
            elif kind == "+TableRow":
                yield from self._surplus_pipes(data[start:end], start, columns)

    def _surplus_pipes(self, row: bytes, start: int, columns: int) -> Iterator[int]:
        first, last = len(row) - len(row.lstrip()), len(row.rstrip()) - 1
        pipes = [pipe.start() for pipe in _PIPE.finditer(row) if pipe.start() not in (first, last)]
        for pattern in _HOLDS_PIPES:
            if len(pipes) < columns:
                return
            inside = {at for span in pattern.finditer(row) for at in range(*span.span()) if row[at] == ord("|")}
            if len(rest := [at for at in pipes if at not in inside]) >= columns - 1:
                yield from (start + at for at in pipes if at in inside)
                pipes = rest
        if len(pipes) >= columns:  # we cannot tell which pipe is text: keep all of it, in the last cell
            self.overfull.add(start)
            yield from (start + at for at in pipes[columns - 1 :])


def _unmask(about: Any) -> Any:
    if type(about) is dict:
        return {key: _unmask(value) for key, value in about.items()}
    return about.translate(_UNMASK) if type(about) is str else about


def _events(text: str) -> tuple[list[Event], list[Event]]:
    """Flat events, and those among them that may show a fault."""
    events: list[Event] = []
    suspects: list[Event] = []
    add = events.append
    # Text and line ends are joined into runs: the parser cuts text at each bracket, and [[LIT-1]] must be seen whole.
    run, start, end = "", 0, 0
    event: Any
    about: Any
    for event, span in _PARSER.events_with_range(text):
        piece = "\n" if event == "SoftBreak" else None if type(event) is str else event.get("Text")
        if piece is not None:
            start, end = start if run else span["start"], span["end"]
            run += piece
            continue
        if run:
            add(("Text", run, start, end))
            run = ""
        kind, about = (event, None) if type(event) is str else event.popitem()
        if sign := _SIGNS.get(kind):
            kind, about = (about, None) if type(about) is str else about.popitem()
            kind = sign + kind
        add((kind, about, span["start"], span["end"]))
        if kind in _SUSPECT:
            suspects.append(events[-1])
    return events, suspects
