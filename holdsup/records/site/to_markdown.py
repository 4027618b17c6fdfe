"""Publishing a note's own Markdown, changed only where GitHub or Obsidian would show it wrongly or run it."""

import re
from typing import NamedTuple
from urllib.parse import quote

from holdsup.records.site.links import LinkResolver, LinkTarget
from holdsup.records.text.items import without_comments
from holdsup.records.text.markdown import ParsedMarkdown, plain_text

# An underscore inside a word is not markup, and the last four are only so at the start.
_MARKUP_CHARACTER = re.compile(r"[\\`*\[\]<>|$~&]|(?<!\w)_|_(?!\w)|^[#=+-]")
_UNESCAPED_DOLLAR_OR_TAG = re.compile(rb"(?<!\\)[$<]")
_START_OF_TAG_OR_URL = re.compile(rb"<(?=[A-Za-z/!?])|\](?=\()")
_CLAIM_ANCHOR = re.compile(r"(^|\.md)#C\d+[a-z]?$")
_METRIC_ANCHOR = re.compile(r"\.md#m-.*")
_LINK_TEXT_PLACEHOLDER = "\0"  # a quoted URL never holds this character


def escape_markdown(value: object) -> str:
    """Escape any value so that Markdown shows it as it is, on one line."""
    one_line = " ".join(str(value).split())
    return _MARKUP_CHARACTER.sub(r"\\\g<0>", one_line)


def quote_url(url: str) -> str:
    """Quote a URL so that it can stand between a link's parentheses."""
    return quote(url, safe=":/?#@!&=+,;%~")


def rewrite_markdown(text: str, links: LinkResolver, without_title: bool = False) -> str:
    """Return Markdown with its citations and links leading to the site's pages, and with raw HTML made text."""
    parsed = ParsedMarkdown(text)
    edits = _EditFinder(parsed, links).find_edits(without_title)
    return _apply_edits(parsed.source, edits).strip()


class _SourceEdit(NamedTuple):
    """An edit that puts `replacement` in the place of the bytes source[start:end]."""

    start: int
    end: int
    replacement: str


class _EditFinder:
    """Finds the edits that one Markdown text needs."""

    def __init__(self, parsed: ParsedMarkdown, links: LinkResolver) -> None:
        self.parsed = parsed
        self.source = parsed.source
        self.links = links
        self.edits: list[_SourceEdit] = []

    def find_edits(self, without_title: bool) -> list[_SourceEdit]:
        open_links: list[int] = []  # the indices of their opening events
        in_code_block = False
        is_first_heading = True
        for index, (kind, detail, start, end) in enumerate(self.parsed.events):
            if kind == "Text":
                if in_code_block:
                    continue
                if not open_links:
                    self._link_citations(start, end)
                self._escape_text(start, end)
            elif kind in ("+Link", "+Image"):
                open_links.append(index)
            elif kind in ("-Link", "-Image"):
                self._redirect_link(open_links.pop(), index)
            elif kind in ("InlineHtml", "+HtmlBlock"):
                html = without_comments(self.source[start:end].decode())
                self.edits.append(_SourceEdit(start, end, html.replace("<", "\\<")))
            elif kind in ("InlineMath", "DisplayMath"):
                self._space_out_formula(start, end)
            elif kind == "+Heading":
                if without_title and is_first_heading and detail["level"] == "H1":
                    self.edits.append(_SourceEdit(start, end, ""))
                is_first_heading = False
            elif kind in ("+CodeBlock", "-CodeBlock"):
                in_code_block = kind == "+CodeBlock"
        for offset in self.parsed.literal_pipes:
            self.edits.append(_SourceEdit(offset, offset + 1, "\\|"))
        return self.edits

    def _link_citations(self, start: int, end: int) -> None:
        """Make a link of each code, identifier and issue number in a piece of text."""
        text = self.source[start:end].decode()
        if not self.links.may_hold_links(text):
            return
        for link in self.links.links_in(text):
            if not link.is_url:
                link_start = start + len(text[: link.start].encode())
                link_end = start + len(text[: link.end].encode())
                self.edits.append(
                    _SourceEdit(link_start, link_end, _link_markdown(link.target, escape_markdown(link.shown)))
                )

    def _escape_text(self, start: int, end: int) -> None:
        """Escape each `$` and `<`, so that what we read as text stays text for other readers."""
        for character in _UNESCAPED_DOLLAR_OR_TAG.finditer(self.source, start, end):
            self.edits.append(_SourceEdit(character.start(), character.end(), "\\" + character[0].decode()))

    def _space_out_formula(self, start: int, end: int) -> None:
        """Put a space into each `<b` and `](`. It changes no formula, and no reader takes "< b" for a tag."""
        for character in _START_OF_TAG_OR_URL.finditer(self.source, start, end):
            self.edits.append(_SourceEdit(character.end(), character.end(), " "))

    def _redirect_link(self, opening_index: int, closing_index: int) -> None:
        """Replace what stands before and after the text of a link or an image. The text gets edits of its own."""
        _, opening_detail, _, _ = self.parsed.events[opening_index]
        closing_kind, _, start, end = self.parsed.events[closing_index]
        content = self.parsed.events[opening_index + 1 : closing_index]
        url = opening_detail["dest_url"]

        text_start = start
        text_end = start
        if content:
            _, _, text_start, _ = content[0]
            _, _, _, text_end = content[-1]
        if self.source[text_start - 1 : text_start] == b"\\":  # the parser leaves an escape out of the text's range
            text_start -= 1

        image = self.links.read_image(url) if closing_kind == "-Image" else None
        if image:
            name, data = image
            self.links.files[name] = data
            before = "!["
            after = f"]({name})"
        else:
            link = _link_markdown(self.links.resolve_url(url, plain_text(content)), _LINK_TEXT_PLACEHOLDER)
            before, _, after = link.partition(_LINK_TEXT_PLACEHOLDER)
        self.edits.append(_SourceEdit(start, text_start, before))
        self.edits.append(_SourceEdit(text_end, end, after))


def _link_markdown(target: LinkTarget, content: str) -> str:
    """Wrap Markdown in a link, if the target has a URL, and put the target's flag after it."""
    markdown = content
    if target.url:
        # A table's rows can have no anchors here, so a link to a claim or a metric leads to its table.
        url = _CLAIM_ANCHOR.sub(r"\1#claims", target.url)
        url = _METRIC_ANCHOR.sub(".md#metrics", url)
        markdown = f"[{content}]({quote_url(url)})"
    if target.flag:
        markdown += f" ({target.flag})"
    return markdown


def _apply_edits(source: bytes, edits: list[_SourceEdit]) -> str:
    """Return the source with the edits made. An edit that starts inside an earlier one is dropped."""
    pieces = []
    copied_up_to = 0
    for start, end, replacement in sorted(edits, key=_edit_order):
        if start >= copied_up_to:
            pieces.append(source[copied_up_to:start].decode())
            pieces.append(replacement)
            copied_up_to = end
    pieces.append(source[copied_up_to:].decode())
    return "".join(pieces)


def _edit_order(edit: _SourceEdit) -> tuple[int, bool, int]:
    """Order edits by their start. At one place, insertions come first and then the longest replacement."""
    replaces_something = edit.start != edit.end
    return edit.start, replaces_something, -edit.end
