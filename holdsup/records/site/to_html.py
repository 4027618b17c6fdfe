"""Rendering Markdown as HTML. Every piece of a note's text passes through `escape`; none is ever markup."""

import re
from collections.abc import Iterator
from functools import partial
from html import escape
from typing import Any, NamedTuple

from markupsafe import Markup

from holdsup.records.site import urls
from holdsup.records.site.attachments import PublishedFile, kind_of, split_width
from holdsup.records.site.bodies import heading_beside_title
from holdsup.records.site.callouts import callout_look, default_title
from holdsup.records.site.embeds import Embed, with_embeds
from holdsup.records.site.html_code import code_html, code_language
from holdsup.records.site.html_footnotes import Footnotes
from holdsup.records.site.html_links import embedded_file_html, link_html
from holdsup.records.site.html_math import FormulaRenderer
from holdsup.records.site.html_tables import ClaimCell, table_html
from holdsup.records.site.links import LinkResolver, LinkTarget
from holdsup.records.site.short_texts import html_with_math
from holdsup.records.text.anchors import HeadingAnchors
from holdsup.records.text.claims import is_claims_section
from holdsup.records.text.comments import without_any_comment
from holdsup.records.text.events import MATH_KINDS, Event, HeadingTrail, heading_level, plain_text, take_content
from holdsup.records.text.items import without_comments
from holdsup.records.text.notes import parse_note

MAX_NESTING = 20  # elements that lie deeper are shown as plain text
_LOWEST_HEADING_LEVEL = 6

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
    "+Highlight": "<mark>",
    "-Highlight": "</mark>",
    "+Unlinked": '<span class="unlinked">',
    "-Unlinked": "</span>",
    "+BlockQuote": "<blockquote>",
    "-BlockQuote": "</blockquote>",
    "-Details": "</details>\n",
    "+Summary": "<summary>",
    "-Summary": "</summary>",
    "+Item": "<li>",
    "-Item": "</li>\n",
    "Rule": "<hr>\n",
    "HardBreak": "<br>\n",
}
# The events that open an element which can only be rendered with all of its content at hand.
_OPENS_WHOLE_ELEMENT = {
    *("+Link", "+WikiLink", "+Image", "+Heading", "+Table", "+CodeBlock", "+HtmlBlock"),
    *("+FootnoteDefinition", "+InlineFootnote", "+CalloutTitle"),
}

# Finds inline markup, or the start of a heading, a quotation or a list.
_MAY_HOLD_MARKUP = re.compile(r"[*_`$\[<&\\~\n%=]|^[#>+\d-]")
_LINK_WITHIN_PAGE = re.compile(r'<a href="#[^"]*"[^>]*>')
_LINK_TO_HEADING_OR_CLAIM = re.compile(r'<a href="#(?P<anchor>[^":]*)">')
_LINK_TO_NOWHERE = "<a>"  # it shows as text, and the closing tag can stay
_EMPTY_PARAGRAPH = re.compile(r"<p>\s*</p>")
_ID = re.compile(r'<span( id="cite:[^"]*")')


class ContentsEntry(NamedTuple):
    """A heading, as a page's table of contents lists it."""

    level: int
    anchor: str
    text: str


class HtmlRenderer:
    """Renders the Markdown of one page."""

    def __init__(self, links: LinkResolver, claim_cell: ClaimCell | None = None) -> None:
        self.links = links
        self.claim_cell = claim_cell
        self.contents: list[ContentsEntry] = []
        self.claims: set[str] = set()  # the ids of the claims whose rows have been given an anchor
        self._headings = HeadingTrail()
        self._heading_anchors = HeadingAnchors()
        self._has_top_heading = False  # level 1 is for the page's own title, so from there on all move down by one
        self._block_ids: set[str] = set()
        self._footnotes = Footnotes()
        self._formulas = FormulaRenderer()
        self._open_callouts: list[Any] = []
        self._citation_counts: dict[str, int] | None = None  # by code, while citations are given anchors
        self._is_body = False  # and not a field, a cell or an embedded note, whose parts get no anchors
        self._embed_count = 0
        self._footnote_prefix: str | None = None  # keeps an embedded note's labels apart; None where there is no list

    def render_item(self, body: str, fields: list[str]) -> tuple[Markup, list[Markup]]:
        """Render an item's body and its fields of prose. Their citations get anchors, in the order of the graph's."""
        self._citation_counts = {}
        html = self._render_body(body)
        fields_html = list(map(self.render_inline, fields))
        self._citation_counts = None
        return html, fields_html

    def _render_body(self, text: str) -> Markup:
        """Render a body with its footnotes. A link to an anchor that the page lacks becomes text."""
        self._is_body = True
        self._footnote_prefix = ""
        html = self._render_text(text) + self._footnotes.list_html()
        self._is_body = False
        self._footnote_prefix = None
        if self._embed_count:
            html = _EMPTY_PARAGRAPH.sub("", html)
        anchors = self._heading_anchors.taken.keys() | self.claims | self._block_ids

        def keep_if_anchored(link: re.Match[str]) -> str:
            return link[0] if link["anchor"] in anchors else _LINK_TO_NOWHERE

        return Markup(_LINK_TO_HEADING_OR_CLAIM.sub(keep_if_anchored, html))

    def render_inline(self, text: str) -> Markup:
        """Render a field or a cell. A lone paragraph loses its tags, and links within the page become text."""
        if not _MAY_HOLD_MARKUP.search(text) and not self.links.may_hold_links(text):
            return Markup(escape(text, quote=False))
        html = _LINK_WITHIN_PAGE.sub(_LINK_TO_NOWHERE, self._render_text(text))
        is_one_paragraph = html.startswith("<p>") and html.endswith("</p>") and html.count("<p>") == 1
        if is_one_paragraph:
            html = html.removeprefix("<p>").removesuffix("</p>")
        return Markup(html)

    def _render_text(self, text: str) -> str:
        try:
            events = parse_note(text, self.links.matcher).events
            return self._render(with_embeds(events, self.links) if self._is_body else events)
        except Exception:  # one odd note must not stop the site
            if self._is_body:
                self.contents.clear()
                self.claims.clear()
            return f'<pre class="as-typed">{escape(without_any_comment(text))}</pre>'

    def _render(self, events: list[Event], depth: int = 0, in_link: bool = False) -> str:
        if depth > MAX_NESTING:
            return escape(plain_text(events))
        pieces: list[str] = []
        remaining: Iterator[Event] = iter(events)
        for kind, detail, _, _ in remaining:
            if kind == "Text":
                may_need_links = not in_link and self.links.may_hold_links(detail)
                pieces.append(self._render_text_with_links(detail) if may_need_links else escape(detail, quote=False))
            elif kind in _FIXED_HTML:
                pieces.append(_FIXED_HTML[kind])
            elif kind in _OPENS_WHOLE_ELEMENT:
                element = kind[1:]
                content = take_content(remaining, element)
                pieces.append(self._render_element(element, detail, content, depth + 1, in_link))
            else:
                pieces.append(self._render_single_event(kind, detail))
        return "".join(pieces)

    def _render_text_with_links(self, text: str) -> str:
        """Render text, making a link of each code, URL, identifier and issue number in it."""
        pieces = []
        rendered_up_to = 0
        for link in self.links.links_in(text):
            pieces.append(escape(text[rendered_up_to : link.start], quote=False))
            pieces.append(self._link(link.target, escape(link.shown, quote=False)))
            rendered_up_to = link.end
        pieces.append(escape(text[rendered_up_to:], quote=False))
        return "".join(pieces)

    def _link(self, target: LinkTarget, content: str) -> str:
        """Render a link. A citation gets the anchor to which the cited item's backlink leads."""
        counts = self._citation_counts
        if counts is None or not target.item or target.item == self.links.code:
            return link_html(target, content)
        counts[target.item] = number = counts.get(target.item, 0) + 1
        return link_html(target, content, urls.citation_anchor(target.item, number))

    def _render_single_event(self, kind: str, detail: Any) -> str:
        match kind:
            case "Code":
                return f"<code>{escape(detail, quote=False)}</code>"
            case "InlineMath" | "DisplayMath":
                return self._formulas.html(detail, display=kind == "DisplayMath")
            case "+List":  # the detail is its first number, if it is numbered
                return "<ul>" if detail is None else f'<ol start="{detail}">'
            case "-List":  # the detail says whether it is numbered
                return "</ol>\n" if detail else "</ul>\n"
            case "InlineHtml":
                return escape(without_comments(detail), quote=False)
            case "TaskListMarker":
                return "☑ " if detail else "☐ "
            case "FootnoteReference" if self._footnote_prefix is not None:
                return self._footnotes.reference_html(self._footnote_prefix + detail)
            case "+InlineTag":
                return f"<{detail}>"
            case "-InlineTag":
                return f"</{detail}>"
            case "+Details":
                return "<details open>" if detail else "<details>"
            case "+Callout":
                self._open_callouts.append(detail)
                tag = {"": "div", "+": "details open", "-": "details"}[detail.fold]
                return f'<{tag} class="callout callout-{callout_look(detail.kind)}">'
            case "-Callout":
                return "</details>\n" if self._open_callouts.pop().fold else "</div>\n"
            case "BlockId" if self._is_body and detail.lower() not in self._block_ids:
                self._block_ids.add(detail.lower())
                return f'<span id="{detail.lower()}"></span>'
            case "Embed":
                return self._render_embed(detail)
        return ""

    def _render_element(self, element: str, detail: Any, content: list[Event], depth: int, in_link: bool) -> str:
        match element:
            case "Link" | "WikiLink" | "Image":
                return self._render_link(element, detail, content, depth, in_link)
            case "Heading":
                return self._render_heading(heading_level(detail["level"]), content, depth)
            case "Table":
                claim_cell = self.claim_cell if self._is_body and is_claims_section(self._headings.titles) else None
                return table_html(detail, content, partial(self._render, depth=depth), claim_cell, self.claims)
            case "CodeBlock":
                language = code_language(detail)
                if language == "math":
                    return self._formulas.html(plain_text(content), display=True)
                return code_html(plain_text(content), language)
            case "HtmlBlock":
                source = "".join(line for _, line, _, _ in content)
                text = without_comments(source).strip()
                return f"<p>{self._render_text_with_links(text)}</p>" if text else ""
            case "CalloutTitle":
                callout = self._open_callouts[-1]
                tag = "summary" if callout.fold else "div"
                title = self._render(content, depth).strip() or escape(default_title(callout.kind))
                return f'<{tag} class="callout-title">{title}</{tag}>'
        html = self._render(content, depth, in_link)
        if self._footnote_prefix is None:
            return f" ({html})"
        if element == "InlineFootnote":
            return self._footnotes.add_inline(html)
        self._footnotes.define(self._footnote_prefix + detail, html)
        return ""

    def _render_link(self, element: str, detail: Any, content: list[Event], depth: int, in_link: bool) -> str:
        if element == "Image" or (element == "WikiLink" and detail.is_embed and kind_of(detail.file)):
            return self._render_embedded_file(element, detail, plain_text(content), in_link)
        html = self._render(content, depth, in_link=True)
        if in_link:
            return html
        target = self.links.resolve_link(element, detail, content)
        if element == "WikiLink" and target.url is None:
            return f'<span class="unlinked">{html}</span>'
        return self._link(target, html)

    def _render_embedded_file(self, element: str, detail: Any, text: str, in_link: bool) -> str:
        """Render a file of the record. Any other becomes a link, since the site loads nothing from the network."""
        is_wiki_link = element == "WikiLink"
        url = detail.file if is_wiki_link else detail["dest_url"]
        description, width = split_width(text, may_be_bare=is_wiki_link)
        _, _, file_name = url.rpartition("/")
        file: PublishedFile | None = self.links.find_named_file(url) if is_wiki_link else self.links.find_file(url)
        if file:
            is_named_on_the_page = is_wiki_link or file.kind != "image"
            return embedded_file_html(file, description or file_name * is_named_on_the_page, width, self.links)
        placeholder = f"[{kind_of(url) or 'image'}: {escape(description or file_name)}]"
        return placeholder if in_link or is_wiki_link else self._link(self.links.resolve_url(url, text), placeholder)

    def _render_embed(self, embed: Embed) -> str:
        """Render a part of another note, with that note's links and without anchors."""
        target = self.links.resolve_item(embed.cited)
        source = f"{self._link(target, escape(target.item))} {Markup.escape(html_with_math(embed.title))}"
        self._embed_count += 1
        renderer = HtmlRenderer(embed.links)
        renderer._footnotes = self._footnotes
        renderer._footnote_prefix = f"{self._embed_count} "
        content = renderer._render(embed.note.events)
        return f'<div class="embed"><div class="embed-source">{source}</div>{content}</div>\n'

    def _render_heading(self, level: int, content: list[Event], depth: int) -> str:
        text = plain_text(content).strip()
        if not self._is_body:
            return f'<p class="heading">{self._render(content, depth)}</p>'
        may_be_title = level == 1 and not self._headings.titles
        self._headings.enter(level, text)
        if may_be_title:
            start = heading_beside_title(content, self.links)
            if start is None:
                return self._anchors_of_citations(content, depth)
            if start:
                content = [("Text", content[0][1][start:], 0, 0), *content[1:]]
        if not content:
            return ""
        anchor = self._heading_anchors.add(text)
        self._has_top_heading |= level == 1
        level = min(level + self._has_top_heading, _LOWEST_HEADING_LEVEL)
        self.contents.append(ContentsEntry(level, anchor, self._contents_text(content)))
        return f'<h{level} id="{escape(anchor)}">{self._render(content, depth)}</h{level}>\n'

    def _anchors_of_citations(self, content: list[Event], depth: int) -> str:
        """Return only the anchors of what is not shown, so that backlinks still lead here and keep their numbers."""
        if len(content) == 1 and not self.links.matcher.may_cite(plain_text(content).removeprefix(self.links.code)):
            return ""
        return "".join(f"<span{id}></span>" for id in _ID.findall(self._render(content, depth)))

    def _contents_text(self, content: list[Event]) -> str:
        if len(content) == 1 and content[0][0] == "Text":
            return content[0][1]
        pieces = [
            self._formulas.html(event[1], display=False) if event[0] in MATH_KINDS else escape(plain_text([event]))
            for event in content
        ]
        return Markup("".join(pieces).strip())
