"""Editing Markdown in place, so that all that needs no change stays as its author typed it."""

import re
from typing import NamedTuple

ZERO_WIDTH_SPACE = "&#8203;"

_MARGIN = re.compile(rb"(?:[ \t>]|[-*+][ \t]|[0-9]{1,9}[.)][ \t]|\[\^[^\]]*\]: )*")
_REST_OF_LINE = re.compile(rb"[ \t]*(?:\n|\Z)")
_SPACES = re.compile(rb"[ \t]*")
_MAX_MARGIN = 400


class SourceEdit(NamedTuple):
    """An edit that puts `replacement` in the place of the bytes source[start:end]."""

    start: int
    end: int
    replacement: str


class SourceEditor:
    """Collects edits of one text. An edit that starts inside an earlier one is dropped."""

    def __init__(self, source: bytes) -> None:
        self.source = source
        self.edits: list[SourceEdit] = []

    def replace(self, start: int, end: int, replacement: str) -> None:
        """Replace some bytes."""
        self.edits.append(SourceEdit(start, end, replacement))

    def insert(self, offset: int, text: str) -> None:
        """Insert text before a byte."""
        self.replace(offset, offset, text)

    def replace_with_link(self, start: int, end: int, link: str) -> None:
        """Replace some bytes with a link or its text, so that it forms no other markup with what stands beside it."""
        if link.startswith("[") and self.source[start - 1 : start] == b"!" and self.source[start - 2 : start] != b"\\!":
            start -= 1
            link = "\\!" + link
        elif not link[:1].isalnum() and not link.startswith(("[", "![", "\\")) and self._may_join_markup(start):
            link = ZERO_WIDTH_SPACE + link
        if link.endswith("`") and self.source.startswith(b"`", end):
            link += ZERO_WIDTH_SPACE
        if link.endswith("]") and self.source[end : end + 1] in (b"(", b":"):
            link += "\\"
        self.replace(start, end, link)

    def replace_with_block(self, start: int, end: int, block: str) -> None:
        """Replace some bytes with lines of their own, inside any list or quotation that they are in."""
        margin = self.margin(start)
        before = "" if self.starts_line(start) else "\n"
        if self.ends_line(end):
            after = "\n"
        else:
            after = "\n\n"
            end = spaces.end() if (spaces := _SPACES.match(self.source, end)) else end
        self.replace(start, end, f"{before}{block}{after}".replace("\n", f"\n{margin}"))

    def margin(self, offset: int) -> str:
        """Return what must start a line that goes on from the line of a byte."""
        markers = _MARGIN.match(self._line_before(offset))
        margin = re.sub(rb"\[\^.*\]: ", b"    ", markers[0]) if markers else b""
        return re.sub(rb"[^\t>]", b" ", margin).decode()

    def starts_line(self, offset: int) -> bool:
        """Say whether only a margin stands before a byte on its line."""
        return bool(_MARGIN.fullmatch(self._line_before(offset)))

    def ends_line(self, offset: int) -> bool:
        """Say whether only spaces stand from a byte to the end of its line."""
        return bool(_REST_OF_LINE.match(self.source, offset))

    def take(self, start: int, end: int, first_edit: int) -> str:
        """Return a piece of the source with the edits from `first_edit` on, and forget those."""
        edits = self.edits[first_edit:]
        del self.edits[first_edit:]
        return self._apply(start, end, edits)

    def result(self) -> str:
        """Return the source with all the edits made."""
        return self._apply(0, len(self.source), self.edits)

    def _may_join_markup(self, start: int) -> bool:
        return self.source[start - 1 : start] == b"`" or self.starts_line(start)

    def _line_before(self, offset: int) -> bytes:
        line_start = self.source.rfind(b"\n", 0, offset) + 1
        return self.source[line_start : min(offset, line_start + _MAX_MARGIN)]

    def _apply(self, copied_up_to: int, end_of_piece: int, edits: list[SourceEdit]) -> str:
        pieces = []
        for start, end, replacement in sorted(edits, key=_edit_order):
            if start >= copied_up_to:
                pieces.append(self.source[copied_up_to:start].decode())
                pieces.append(replacement)
                copied_up_to = end
        pieces.append(self.source[copied_up_to:end_of_piece].decode())
        return "".join(pieces)


def _edit_order(edit: SourceEdit) -> tuple[int, bool, int]:
    """Order edits by their start. At one place, insertions come first and then the longest replacement."""
    replaces_something = edit.start != edit.end
    return edit.start, replaces_something, -edit.end
