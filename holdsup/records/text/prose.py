"""What the graph takes from Markdown: plain text, citations with their sentences, cited numbers and tables."""

import bisect
import io
import re
from typing import Any, NamedTuple

from holdsup.errors import first_line as first_line_of
from holdsup.records.text.anchors import html_anchors
from holdsup.records.text.citing import CitationMatcher, CitedItem, is_absolute, linked_evidence, shown_text
from holdsup.records.text.comments import visible_text
from holdsup.records.text.events import HeadingTrail, heading_level, source_offsets
from holdsup.records.text.items import without_comments
from holdsup.records.text.notes import parse_note
from holdsup.records.text.wiki_links import WikiLink

MAX_CONTEXT = 300  # characters on each side of a citation
_MAX_RECOUNTED_TEXT = 10_000  # in a longer run of text, lines after a comment may be numbered too low
_CELL_SEPARATOR = " · "  # in the plain text of a table row

_SENTENCE_END = (
    r"[.!?](?<! al\.| cf\.| vs\.| Eq\.|Fig\.|e\.g\.|i\.e\.)"  # a stop that does not end an abbreviation
    r"[\"”)]?\s+"
    r"(?=[^\sa-z0-9(])"  # before something that can start a sentence
)
_NEXT_SENTENCE_END = re.compile(_SENTENCE_END)
_LAST_SENTENCE_END = re.compile(f".*{_SENTENCE_END}")

_STYLES = ("Emphasis", "Strong", "Strikethrough", "Highlight", "InlineTag", "Unlinked")
_IGNORED_KINDS = {"FootnoteReference", "BlockId", *(sign + style for style in _STYLES for sign in "+-")}
_COMMONEST_BOUNDARIES = {"+Paragraph", "-Paragraph", "+Heading", "-Heading", "+Item", "-Item"}
_FIXED_TEXTS = {"HardBreak": " ", "+InlineFootnote": " (", "-InlineFootnote": ")"}


class Citation(NamedTuple):
    """A place where the prose cites an item."""

    cited: CitedItem
    line: int
    context: str  # the sentence or the table row around it
    url: str | None  # if it is a relative link


class OtherLink(NamedTuple):
    """A relative link or an image that leads to neither an item nor an entry."""

    url: str
    line: int


class NumberCitation(NamedTuple):
    """A link to an evidence entry, whose text may quote one of its metrics."""

    text: str
    entry: str
    metric: str | None
    line: int


class TableRow(NamedTuple):
    """A row of a Markdown table."""

    typed_cells: list[str]  # with their markup
    plain_cells: list[str]  # without it
    line: int
    has_surplus_cells: bool  # it was typed with more cells than the header, and the last cell holds them


class MarkdownTable(NamedTuple):
    """A table, and the section that it is in."""

    headings: tuple[str, ...]  # those above it, the outermost first
    rows: list[TableRow]  # the header first


class BrokenTable(NamedTuple):
    """A paragraph that starts with a pipe, and so was probably meant as a table or as part of one."""

    headings: tuple[str, ...]
    line: int


# These two are plain tuples, since one is made for every link. A position counts characters of the block's plain
# text, and an offset counts bytes of the source.
_OpenLink = tuple[str, int, int]  # (URL, position, offset)
_PendingCitation = tuple[CitedItem, int, int, str | None]  # (item, position, line, URL)


class Prose:
    """The plain text, the citations and the tables of a Markdown text that starts on `first_line` of its file."""

    def __init__(self, text: str, first_line: int, citing: CitationMatcher) -> None:
        self.blocks: list[str] = []  # the plain text of each paragraph, heading, table row and so on
        self.citations: list[Citation] = []
        self.numbers: list[NumberCitation] = []
        self.other_links: list[OtherLink] = []
        self.embedded_codes: list[str] = []  # as written
        self.named_files: list[str] = []  # by wiki links
        self.heading_titles: list[str] = []
        self.first_title = ""  # the text of the first heading of level 1
        self.unclosed_comment_line: int | None = None
        self.html: list[tuple[int, str]] = []  # each piece of raw HTML, after the line on which it starts
        self.tables: list[MarkdownTable] = []
        self.broken_tables: list[BrokenTable] = []

        self._matcher = citing
        self._parsed = parse_note(text, citing)
        self._headings = HeadingTrail()
        self._heading_spans: list[tuple[int, int]] = []  # in the source
        self._block = io.StringIO()  # the plain text of the current block, so far
        self._pending_citations: list[_PendingCitation] = []  # their sentences are known when the block ends
        self._typed_cells: list[str] = []  # of the current table row
        self._plain_cells: list[str] = []
        self._last_offset = 0  # the last offset whose line was asked for, and that line
        self._last_line = first_line
        self._cut_offsets: list[int] = []
        self._lines_cut = [0]  # by as many of the cuts as the index says
        self._read_cuts(first_line)
        self._read_events()
        self._parsed.events.clear()  # they take many times the room of the text

    @property
    def anchor_titles(self) -> list[str]:
        """What a link's anchor can name: each heading, and each id in raw HTML."""
        return self.heading_titles + [anchor for _, piece in self.html for anchor in html_anchors(piece)]

    @property
    def typed_headings(self) -> list[str]:
        """Each heading with its markup, but without its # signs and its HTML tags."""
        source = self._parsed.source
        typed = [source[start:end].decode() for start, end in self._heading_spans]
        return [re.sub(r"<[^<>]+>", "", heading.partition("\n")[0]).strip("# \t") for heading in typed]

    def _read_cuts(self, first_line: int) -> None:
        """Take note of the comments that were cut out, since they hold excuses and their lines still count."""
        for offset, line, text, is_closed in self._parsed.cuts:
            self._cut_offsets.append(offset)
            self._lines_cut.append(self._lines_cut[-1] + text.count("\n"))
            if text.startswith("<!--"):
                self.html.append((first_line + line, text))
            if not is_closed:
                self.unclosed_comment_line = first_line + line

    def _read_events(self) -> None:
        """Go through the events once. The commonest kinds are tested first, since this loop is hot."""
        may_cite = self._matcher.may_cite
        open_links: list[_OpenLink] = []
        in_code_block = False
        html_block = ""
        cell_position = 0
        for kind, detail, start, end in self._parsed.events:
            if kind == "Text":
                if in_code_block or open_links or not may_cite(detail):
                    self._block.write(detail)
                else:
                    self._write_citing_text(detail, start, end)
            elif kind in _COMMONEST_BOUNDARIES:
                self._read_block_boundary(kind, detail, start, end)
            elif kind in _IGNORED_KINDS:
                continue
            elif kind == "+TableCell":
                if self._plain_cells:
                    self._block.write(_CELL_SEPARATOR)
                cell_position = self._block.tell()
            elif kind == "-TableCell":
                typed = self._parsed.source[start:end].decode()
                if "<!--" in typed:
                    typed = visible_text(typed)
                self._typed_cells.append(typed.strip().replace("\\|", "|"))
                self._plain_cells.append(self._text_since(cell_position).strip())
            elif kind == "+Link" or kind == "+Image":
                url = "mailto:" if detail["link_type"] == "Email" else detail["dest_url"]
                open_links.append((url, self._block.tell(), start))
            elif kind == "-Link" or kind == "-Image":
                url, position, offset = open_links.pop()
                if not open_links:  # a page shows a link within a link, or within a picture's description, as text
                    self._read_link(url, position, offset)
                elif not is_absolute(url) and not self._matcher.linked_item(url):
                    self.other_links.append(OtherLink(url, self._line_at(offset)))
            elif kind == "Code":
                self._block.write(detail)
            elif kind == "InlineMath" or kind == "DisplayMath":
                self._block.write(detail if open_links else f"${detail.strip()}$")
            elif kind == "+WikiLink":
                open_links.append(("", self._block.tell(), start))
            elif kind == "-WikiLink":
                _, position, offset = open_links.pop()
                self._read_wiki_link(detail, position, offset, may_cite=not open_links)
            elif kind in _FIXED_TEXTS:
                self._block.write(_FIXED_TEXTS[kind])
            elif kind == "InlineHtml":
                self.html.append((self._line_at(start), detail))
                self._block.write(without_comments(detail))
            elif kind == "Html":
                html_block += detail
            elif kind == "-HtmlBlock":
                self.html.append((self._line_at(start), html_block))
                self._write_citing_text(without_comments(html_block), start, start)
                html_block = ""
                self._end_block(is_table_row=False)
            else:
                in_code_block = kind == "+CodeBlock"
                self._read_block_boundary(kind, detail, start, end)

    def _read_block_boundary(self, kind: str, detail: Any, offset: int, end: int) -> None:
        """Take note of a heading or a table, and end the current block if it has any text."""
        if kind == "+Paragraph":
            if self._parsed.source.startswith(b"|", offset):
                self.broken_tables.append(BrokenTable(tuple(self._headings.titles), self._line_at(offset)))
        elif kind == "+Heading":
            self._heading_spans.append((offset, end))
        elif kind == "-Heading":
            self.heading_titles.append(self._text_since(0).strip())
            self._headings.enter(heading_level(detail), self.heading_titles[-1])
            if detail == "H1" and not self.first_title:
                self.first_title = self.heading_titles[-1]
        elif kind == "+Table":
            self.tables.append(MarkdownTable(tuple(self._headings.titles), rows=[]))
        elif kind == "-TableRow" or kind == "-TableHead":
            self._end_table_row(offset)
        if self._block.tell() or self._pending_citations:
            self._end_block(is_table_row=kind == "-TableRow")

    def _end_table_row(self, offset: int) -> None:
        has_surplus_cells = offset in self._parsed.rows_with_surplus_cells
        row = TableRow(self._typed_cells, self._plain_cells, self._line_at(offset), has_surplus_cells)
        self.tables[-1].rows.append(row)
        self._typed_cells = []
        self._plain_cells = []

    def _write_citing_text(self, text: str, start: int, end: int) -> None:
        """Add text to the block, and take note of the bare codes in it."""
        line = self._line_at(start)
        cuts = self._cut_offsets
        spans_cut_lines = cuts and self._line_at(end) - line != text.count("\n") and len(text) < _MAX_RECOUNTED_TEXT
        written_up_to = 0
        for match in self._matcher.pattern.finditer(text):
            cited = self._matcher.cited_item(match)
            if not cited:
                continue
            text_before = text[written_up_to : match.start()]
            self._block.write(text_before)
            line += text_before.count("\n")
            if spans_cut_lines:
                (offset,) = source_offsets(self._parsed.source, ("Text", text, start, end), [match.start()])
                line = self._line_at(offset)
            self._pending_citations.append((cited, self._block.tell(), line, None))
            self._block.write(shown_text(match))
            written_up_to = match.end()
        self._block.write(text[written_up_to:])

    def _read_link(self, url: str, position: int, offset: int) -> None:
        """Take note of what a link cites, if anything. Its text is the end of the block, from `position`."""
        cited = self._matcher.linked_item(url)
        if cited:
            self._pending_citations.append((cited, position, self._line_at(offset), url))
            return
        evidence = linked_evidence(url)
        if evidence:
            entry, metric = evidence
            self.numbers.append(NumberCitation(self._text_since(position), entry, metric, self._line_at(offset)))
        elif is_absolute(url):
            remote_item = self._remote_item_named(self._text_since(position))
            if remote_item:
                self._pending_citations.append((remote_item, position, self._line_at(offset), None))
        else:
            self.other_links.append(OtherLink(url, self._line_at(offset)))

    def _read_wiki_link(self, link: WikiLink, position: int, offset: int, may_cite: bool) -> None:
        if link.file:
            self.named_files.append(link.file)
        elif link.cited and may_cite:
            self._pending_citations.append((link.cited, position, self._line_at(offset), None))
            if link.is_embed:
                self.embedded_codes.append(link.cited.code)

    def _remote_item_named(self, link_text: str) -> CitedItem | None:
        """Return the item of another record that a web link's text names, as in [ANTH-LIT-613](https://...)."""
        match = self._matcher.pattern.fullmatch(link_text)
        if not match:
            return None
        cited = self._matcher.cited_item(match)
        has_two_prefixes = cited is not None and cited.code.count("-") > 1 and not self._matcher.is_alias(cited.code)
        return cited if has_two_prefixes else None

    def _end_block(self, is_table_row: bool) -> None:
        """Keep the block's text, and give each citation in it its context."""
        text = self._block.getvalue().replace("\n", " ")
        self.blocks.append(text)
        self._block = io.StringIO()
        for cited, position, line, url in self._pending_citations:
            self.citations.append(Citation(cited, line, _context(text, position, is_table_row), url))
        self._pending_citations = []

    def _text_since(self, position: int) -> str:
        """Return the block's text from `position` to its end, on one line."""
        self._block.seek(position)
        return self._block.read().replace("\n", " ")

    def _line_at(self, offset: int) -> int:
        """Return the line of a byte of the source. Counting from the last answer keeps a long text quick."""
        if offset > self._last_offset:
            self._last_line += self._parsed.source.count(b"\n", self._last_offset, offset)
        else:
            self._last_line -= self._parsed.source.count(b"\n", offset, self._last_offset)
        self._last_offset = offset
        if self._cut_offsets:
            return self._last_line + self._lines_cut[bisect.bisect_right(self._cut_offsets, offset)]
        return self._last_line


def readable_prose(text: str, first_line: int, citing: CitationMatcher) -> tuple[Prose, str | None]:
    """Read a Markdown text. If that fails, return empty prose and the cause, so that one odd note stops nothing."""
    try:
        return Prose(text, first_line, citing), None
    except Exception as error:
        return Prose("", first_line, citing), first_line_of(error)


def _context(text: str, position: int, is_table_row: bool) -> str:
    """Return the sentence around `position`, or the whole of a table row, with an ellipsis where it is cut short."""
    start = position - MAX_CONTEXT if position > MAX_CONTEXT else 0
    end = position + MAX_CONTEXT
    prefix = "…" if start > 0 else ""
    suffix = "…" if end < len(text) else ""
    if not is_table_row:
        previous_sentence = _LAST_SENTENCE_END.match(text, start, position + 1)
        if previous_sentence:
            start = previous_sentence.end()
            prefix = ""
        sentence_end = _NEXT_SENTENCE_END.search(text, position, end)
        if sentence_end:
            end = sentence_end.end()
            suffix = ""
    return prefix + text[start:end].strip() + suffix
