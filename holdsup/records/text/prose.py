"""What the graph takes from Markdown: plain text, citations with their sentences, cited numbers and tables."""

import io
import re
from typing import NamedTuple

from holdsup.records.text.citing import CitationMatcher, CitedItem, is_absolute, linked_evidence
from holdsup.records.text.items import without_comments
from holdsup.records.text.markdown import Parsed

MAX_CONTEXT = 300  # characters on each side of a citation
_STOP = r"[.!?](?<! al\.| cf\.| vs\.| Eq\.|Fig\.|e\.g\.|i\.e\.)[\"”)]?\s+(?=[^\sa-z0-9(])"
_NEXT_STOP, _LAST_STOP = re.compile(_STOP), re.compile(f".*{_STOP}")
_INLINE = {f"{sign}{tag}" for sign in "+-" for tag in ("Emphasis", "Strong", "Strikethrough")}


class Citation(NamedTuple):
    cited: CitedItem
    line: int
    context: str


class Number(NamedTuple):
    text: str
    entry: str
    metric: str | None
    line: int


class Row(NamedTuple):
    cells: list[str]  # as typed
    texts: list[str]  # without their markup
    line: int
    overfull: bool


class Table(NamedTuple):
    section: tuple[str, ...]  # the headings above it, outermost first
    rows: list[Row]  # the header first


class Prose:
    def __init__(self, text: str, first_line: int, citing: CitationMatcher) -> None:
        self.blocks: list[str] = []
        self.citations: list[Citation] = []
        self.numbers: list[Number] = []
        self.tables: list[Table] = []
        self.stray_rows: list[tuple[tuple[str, ...], int]] = []  # paragraphs that look like a broken table
        self._citing, self._parsed = citing, Parsed(text)
        self._counted, self._line = 0, first_line
        self._text = io.StringIO()  # of the block so far
        self._found: list[tuple[CitedItem, int, int]] = []  # with the place in `_text`, and the line
        self._read()

    def line(self, offset: int) -> int:
        low, high = sorted((self._counted, offset))
        lines = self._parsed.source.count(b"\n", low, high)
        self._line += lines if offset > self._counted else -lines
        self._counted = offset
        return self._line

    def _since(self, place: int) -> str:
        self._text.seek(place)
        return self._text.read().replace("\n", " ")

    def _read(self) -> None:
        source, hint = self._parsed.source, self._citing.hint
        headings: list[tuple[str, str]] = []
        link: list[tuple[str, int, int]] = []  # open links: the address, the place in `_text`, the offset
        row: list[tuple[str, str]] = []
        html, in_code, cell = "", False, 0
        for kind, about, start, end in self._parsed.events:
            if kind == "Text":
                if in_code or link or not hint(about):
                    self._text.write(about)
                else:
                    self._scan(about, start)
            elif kind == "HardBreak":
                self._text.write(" ")
            elif kind == "+Link" or kind == "+Image":
                link.append((about["dest_url"], self._text.tell(), start))
            elif kind == "-Link" or kind == "-Image":
                self._link(*link.pop())
            elif kind in ("Code", "InlineMath", "DisplayMath"):
                self._text.write(about)
            elif kind == "InlineHtml":
                self._text.write(without_comments(about))
            elif kind == "Html":
                html += about
            elif kind == "-HtmlBlock":
                self._scan(without_comments(html), start)
                html = ""
                self._end_block()
            elif kind == "+TableCell":
                self._text.write(" · " if row else "")
                cell = self._text.tell()
            elif kind == "-TableCell":
                row.append((source[start:end].decode().strip().replace("\\|", "|"), self._since(cell).strip()))
            elif kind not in _INLINE and kind != "FootnoteReference":
                if kind == "-Heading":
                    headings = [*(h for h in headings if h[0] < about), (about, self._since(0).strip())]
                elif kind == "+Table":
                    self.tables.append(Table(tuple(text for _, text in headings), []))
                elif kind == "-TableRow" or kind == "-TableHead":
                    cells, texts = map(list, zip(*row, strict=True))
                    self.tables[-1].rows.append(Row(cells, texts, self.line(start), start in self._parsed.overfull))
                    row = []
                elif kind == "+Paragraph" and source.startswith(b"|", start):
                    self.stray_rows.append((tuple(text for _, text in headings), self.line(start)))
                in_code = kind == "+CodeBlock"
                if self._text.tell():
                    self._end_block(whole=kind == "-TableRow")

    def _scan(self, text: str, offset: int) -> None:
        done, line = 0, self.line(offset)
        for match in self._citing.pattern.finditer(text):
            if cited := self._citing.cited(match):
                self._text.write(text[done : match.start()])
                line += text.count("\n", done, match.start())
                self._found.append((cited, self._text.tell(), line))
                self._text.write(cited.label or match[0].strip("[]"))
                done = match.end()
        self._text.write(text[done:])

    def _link(self, url: str, place: int, offset: int) -> None:
        if cited := self._citing.linked(url):
            self._found.append((cited, place, self.line(offset)))
        elif evidence := linked_evidence(url):
            self.numbers.append(Number(self._since(place), *evidence, self.line(offset)))
        elif is_absolute(url) and (match := self._citing.pattern.fullmatch(self._since(place))):
            cited = self._citing.cited(match)
            if cited and cited.code.count("-") > 1:  # [ANTH-LIT-613](https://...)
                self._found.append((cited, place, self.line(offset)))

    def _end_block(self, whole: bool = False) -> None:
        text, self._text = self._text.getvalue().replace("\n", " "), io.StringIO()
        self.blocks.append(text)
        for cited, place, line in self._found:
            low, high = max(0, place - MAX_CONTEXT), min(len(text), place + MAX_CONTEXT)
            start, end = (None, None) if whole else _sentence(text, low, place, high)
            context = text[start or low : end or high].strip()
            if low > 0 and not start:
                context = f"…{context}"
            if high < len(text) and not end:
                context = f"{context}…"
            self.citations.append(Citation(cited, line, context))
        self._found = []


def _sentence(text: str, low: int, place: int, high: int) -> tuple[int | None, int | None]:
    """Where the sentence around `place` starts and ends, if that is between `low` and `high`."""
    before, after = _LAST_STOP.match(text, low, place + 1), _NEXT_STOP.search(text, place, high)
    return before.end() if before else None, after.end() if after else None
