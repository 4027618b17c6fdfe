"""Rendering Markdown as HTML. Every piece of a note's text passes through `escape`; none is ever markup."""

import re
from collections.abc import Callable
from html import escape
from typing import Any, NamedTuple

from markupsafe import Markup

from holdsup.records.site import urls
from holdsup.records.site.html_footnotes import Footnotes
from holdsup.records.site.html_math import formula_html
from holdsup.records.site.links import LinkResolver, LinkTarget
from holdsup.records.site.svg import svg_uri
from holdsup.records.text.anchors import HeadingAnchors
from holdsup.records.text.claims import COLUMNS, ESSENTIAL_COLUMNS, is_claims_section
from holdsup.records.text.codes import claim_id
from holdsup.records.text.items import without_comments
from holdsup.records.text.markdown import Event, HeadingTrail, ParsedMarkdown, heading_level, plain_text, take_content

ClaimCell = Callable[[str, str, Markup], str]  # given the claim's id, the column's name and the cell's HTML
CellEvents = list[Event]

MAX_NESTING = 20  # elements that lie deeper are shown as plain text
_TOP_HEADING_LEVEL = 2  # level 1 is for the page's own title
_STYLED_ALIGNMENTS = ("right", "center")

# The events whose HTML is always the same.
_FIXED_HTML = {
    "+Paragraph": "<p>",
    "-Paragraph": "</p>",
    "+Emphasis": "<em>",
    "-Emphasis": "</em>",
    "+Strong": "<strong>",
    "-Strong": "</strong>",
    "+Strikethrough": "<del>",
    "-Strikethrough": "</del>",
    "+BlockQuote": "<blockquote>",
    "-BlockQuote": "</blockquote>",
    "+Item": "<li>",
    "-Item": "</li>\n",
    "Rule": "<hr>\n",
    "HardBreak": "<br>\n",
}
# The events that open an element which can only be rendered with all of its content at hand.
_OPENS_WHOLE_ELEMENT = {"+Link", "+Heading", "+Table", "+Image", "+CodeBlock", "+HtmlBlock", "+FootnoteDefinition"}

# Finds inline markup, or the start of a heading, a quotation or a list.
_MAY_HOLD_MARKUP = re.compile(r"[*_`$\[<&\\~\n]|^[#>+\d-]")
_LINK_WITHIN_PAGE = re.compile(r'<a href="#[^"]*"[^>]*>')
_LINK_TO_HEADING_OR_CLAIM = re.compile(r'<a href="#(?P<anchor>[^":]*)">')
_LINK_TO_NOWHERE = "<a>"  # it shows as text, and the closing tag can stay


class ContentsEntry(NamedTuple):
    """A heading, as a page's table of contents lists it."""

    level: int
    anchor: str
    text: str


class HtmlRenderer:
    """Renders the Markdown of one page. `code` is given when the page is an item's."""

    def __init__(self, links: LinkResolver, code: str = "", claim_cell: ClaimCell | None = None) -> None:
        self.links = links
        self.code = code
        self.claim_cell = claim_cell
        self.contents: list[ContentsEntry] = []
        self.claims: set[str] = set()  # the ids of the claims whose rows have been given an anchor
        self._headings = HeadingTrail()
        self._heading_anchors = HeadingAnchors()
        self._footnotes = Footnotes()

    def render_body(self, text: str) -> Markup:
        """Render an item's body, with its footnotes. A link to an anchor that the page lacks becomes text."""
        html = self._render(ParsedMarkdown(text).events)
        html += self._footnotes.list_html()
        anchors = self._heading_anchors.taken.keys() | self.claims

        def keep_if_anchored(link: re.Match[str]) -> str:
            return link[0] if link["anchor"] in anchors else _LINK_TO_NOWHERE

        return Markup(_LINK_TO_HEADING_OR_CLAIM.sub(keep_if_anchored, html))

    def render_inline(self, text: str) -> Markup:
        """Render a field or a cell. A lone paragraph loses its tags, and links within the page become text."""
        if not _MAY_HOLD_MARKUP.search(text) and not self.links.may_hold_links(text):
            return Markup(escape(text, quote=False))
        html = self._render(ParsedMarkdown(text).events)
        html = _LINK_WITHIN_PAGE.sub(_LINK_TO_NOWHERE, html)
        is_one_paragraph = html.startswith("<p>") and html.endswith("</p>") and html.count("<p>") == 1
        if is_one_paragraph:
            html = html.removeprefix("<p>").removesuffix("</p>")
        return Markup(html)

    def _render(self, events: list[Event], depth: int = 0, in_link: bool = False) -> str:
        if depth > MAX_NESTING:
            return escape(plain_text(events))
        pieces: list[str] = []
        remaining = iter(events)
        for kind, detail, _, _ in remaining:
            if kind == "Text":
                may_need_links = not in_link and self.links.may_hold_links(detail)
                pieces.append(self._render_text_with_links(detail) if may_need_links else escape(detail, quote=False))
            elif kind in _FIXED_HTML:
                pieces.append(_FIXED_HTML[kind])
            elif kind in _OPENS_WHOLE_ELEMENT:
                element = kind.removeprefix("+")
                pieces.append(self._render_element(element, detail, take_content(remaining, element), depth + 1))
            else:
                pieces.append(self._render_single_event(kind, detail))
        return "".join(pieces)

    def _render_text_with_links(self, text: str) -> str:
        """Render text, making a link of each code, URL, identifier and issue number in it."""
        pieces = []
        rendered_up_to = 0
        for link in self.links.links_in(text):
            pieces.append(escape(text[rendered_up_to : link.start], quote=False))
            pieces.append(_link_html(link.target, escape(link.shown, quote=False)))
            rendered_up_to = link.end
        pieces.append(escape(text[rendered_up_to:], quote=False))
        return "".join(pieces)

    def _render_single_event(self, kind: str, detail: Any) -> str:
        match kind:
            case "Code":
                return f"<code>{escape(detail, quote=False)}</code>"
            case "InlineHtml":
                return escape(without_comments(detail), quote=False)
            case "InlineMath" | "DisplayMath":
                return formula_html(detail, display=kind == "DisplayMath")
            case "+List":  # the detail is its first number, if it is numbered
                return "<ul>" if detail is None else f'<ol start="{detail}">'
            case "-List":  # the detail says whether it is numbered
                return "</ol>\n" if detail else "</ul>\n"
            case "TaskListMarker":
                return "☑ " if detail else "☐ "
            case "FootnoteReference":
                return self._footnotes.reference_html(detail)
        return ""

    def _render_element(self, element: str, detail: Any, content: list[Event], depth: int) -> str:
        match element:
            case "Link":
                is_email = detail["link_type"] == "Email"
                url = f"mailto:{detail['dest_url']}" if is_email else detail["dest_url"]
                target = self.links.resolve_url(url, plain_text(content))
                return _link_html(target, self._render(content, depth, in_link=True))
            case "Heading":
                return self._render_heading(heading_level(detail["level"]), content, depth)
            case "Table":
                return self._render_table(detail, _split_into_cells(content), depth)
            case "Image":
                return self._render_image(detail["dest_url"], content)
            case "CodeBlock":
                return f'<pre tabindex="0"><code>{escape(plain_text(content), quote=False)}</code></pre>\n'
            case "HtmlBlock":
                source = "".join(line for _, line, _, _ in content)
                text = without_comments(source).strip()
                return f"<p>{self._render_text_with_links(text)}</p>" if text else ""
            case "FootnoteDefinition":
                self._footnotes.define(detail, self._render(content, depth))
        return ""

    def _render_image(self, url: str, content: list[Event]) -> str:
        """Render a picture of the record. Any other becomes a link, since the site loads nothing from the network."""
        description = escape(plain_text(content))
        image = self.links.read_image(url)
        if not image:
            _, _, file_name = url.rpartition("/")
            return _link_html(self.links.resolve_url(url, ""), f"[image: {description or escape(file_name)}]")
        name, data = image
        if name.endswith(".svg"):
            source = svg_uri(data)
        else:
            source = name
            self.links.files[name] = data
        return f'<img src="{source}" alt="{description}" loading="lazy">'

    def _render_heading(self, level: int, content: list[Event], depth: int) -> str:
        text = plain_text(content).strip()
        is_first_heading = not self._headings.titles
        self._headings.enter(level, text)
        repeats_item_title = is_first_heading and level == 1 and self.code
        if not text or repeats_item_title:
            return ""
        anchor = self._heading_anchors.add(text)
        level = max(level, _TOP_HEADING_LEVEL)
        self.contents.append(ContentsEntry(level, anchor, text))
        return f'<h{level} id="{escape(anchor)}">{self._render(content, depth)}</h{level}>\n'

    def _render_table(self, alignments: tuple[str, ...], rows: list[list[CellEvents]], depth: int) -> str:
        header, *body = rows
        columns = [plain_text(cell).strip().casefold() for cell in header]
        holds_claims = ESSENTIAL_COLUMNS.issubset(columns) and is_claims_section(self._headings.titles)
        claim_cell = self.claim_cell if holds_claims else None
        if claim_cell:
            table_tag = '<table class="claims">'
            classes = [_class_if_styled(column, COLUMNS) for column in columns]
        else:
            table_tag = "<table>"
            classes = [_class_if_styled(alignment.lower(), _STYLED_ALIGNMENTS) for alignment in alignments]

        header_cells = [self._render(cell, depth) for cell in header]
        header_html = _cells_html("th", header_cells, [f' scope="col"{class_}' for class_ in classes])
        rows_html = []
        for row in body:
            cells = [self._render(cell, depth) for cell in row]
            row_tag = "<tr>"
            if claim_cell:
                claim = claim_id(plain_text(row[columns.index("id")]))
                if claim and claim not in self.claims:
                    self.claims.add(claim)
                    row_tag = f"<tr{_attribute('id', claim)}>"
                    named_cells = zip(columns, cells, strict=True)
                    cells = [claim_cell(claim, column, Markup(cell)) for column, cell in named_cells]
            rows_html.append(f"{row_tag}{_cells_html('td', cells, classes)}</tr>\n")
        table = f"{table_tag}<thead><tr>{header_html}</tr></thead><tbody>{''.join(rows_html)}</tbody></table>"
        return f'<div class="scroll" tabindex="0">{table}</div>\n'


def _split_into_cells(table_content: list[Event]) -> list[list[CellEvents]]:
    """Return the events of each cell of each row, with the header first."""
    rows: list[list[CellEvents]] = []
    remaining = iter(table_content)
    for kind, _, _, _ in remaining:
        if kind in ("+TableHead", "+TableRow"):
            rows.append([])
        elif kind == "+TableCell":
            rows[-1].append(take_content(remaining, "TableCell"))
    return rows


def _cells_html(tag: str, cells: list[str], column_attributes: list[str]) -> str:
    pairs = zip(cells, column_attributes, strict=True)
    return "".join(f"<{tag}{attributes}>{cell}</{tag}>" for cell, attributes in pairs)


def _class_if_styled(name: str, styled_names: tuple[str, ...]) -> str:
    return f' class="{name}"' if name in styled_names else ""


def _attribute(name: str, value: str | None) -> str:
    """Return an attribute with a space before it, or an empty string if it has no value."""
    return f' {name}="{escape(value)}"' if value else ""


def _link_html(target: LinkTarget, content: str) -> str:
    """Wrap HTML in a link, if the target has a URL, and put the target's flag after it."""
    html = content
    if target.url is not None:
        if target.is_item:
            attributes = ' class="ref"'
        elif urls.SAFE_SCHEMES.match(target.url):
            attributes = ' rel="noreferrer"'
        else:
            attributes = ""
        html = f'<a href="{escape(target.url)}"{attributes}>{content}</a>'
    if target.flag:
        html += f'<span class="flag"{_attribute("title", target.why)}>{target.flag}</span>'
    return html
