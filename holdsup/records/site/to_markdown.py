"""Publishing a note's own Markdown, changed only where GitHub or Obsidian would show it wrongly or run it."""

import re
from typing import Any, NamedTuple

from holdsup.records.site.attachments import kind_of, split_width
from holdsup.records.site.bodies import heading_beside_title
from holdsup.records.site.callouts import callout_look, default_title
from holdsup.records.site.embeds import Embed, with_embeds
from holdsup.records.site.links import LinkResolver
from holdsup.records.site.markdown_edits import ZERO_WIDTH_SPACE, SourceEditor
from holdsup.records.site.markdown_text import escape_markdown, formula_markdown, link_markdown, spaced_out
from holdsup.records.site.short_texts import markdown_with_math
from holdsup.records.text.comments import without_any_comment
from holdsup.records.text.events import MATH_KINDS, Event, plain_text, source_offsets
from holdsup.records.text.items import without_comments
from holdsup.records.text.notes import ParsedNote, parse_note

# What we read as text must stay text for other readers.
_MARKUP_FOR_OTHERS = re.compile(rb"\\.|(?P<character>[$<`]|%(?=%)|\[(?=\[)|\](?=[(:]))", re.DOTALL)
_LATEX_COMMENT = re.compile(r"(?<!\\)%[^\n]*(?=\n)")
_LINE_END = re.compile(r"\s*\n[ \t>]*")
_EMPTY_LINE = re.compile(r"\n[ \t>]*(?=\n)")
_LINE_THAT_ENDS_A_FORMULA = re.compile(r"\n[ \t>]*(?=[-+*] |[-=]+[ \t]*\n|[0-9]+[.)] )")  # as a list or a heading
_OPENS_LINK = ("+Link", "+Image", "+WikiLink", "+Unlinked")


def rewrite_markdown(text: str, links: LinkResolver, is_body: bool = False) -> str:
    """Return Markdown with its citations and links leading to the site's pages, and with raw HTML made text."""
    try:
        note = parse_note(text, links.matcher)
        if is_body:
            note = note._replace(events=with_embeds(note.events, links))
        return _Rewriter(note, links, footnote_prefix="" if is_body else None).rewrite(without_title=is_body)
    except Exception:  # one odd note must not stop the site
        shown = without_any_comment(text)
        return re.sub(r"(?m)^", "    ", f"\n{shown}") if is_body else escape_markdown(shown)


class _OpenElement(NamedTuple):
    event_index: int
    first_edit: int  # the number of edits that were made before it


class _Rewriter:
    """Rewrites one Markdown text. `footnote_prefix` keeps an embedded note's labels apart, and is None for a field."""

    def __init__(self, note: ParsedNote, links: LinkResolver, footnote_prefix: str | None) -> None:
        self._note = note
        self._source = note.source
        self._links = links
        self._footnote_prefix = footnote_prefix
        self._editor = SourceEditor(note.source)
        self._open: list[_OpenElement] = []
        self._open_kinds: dict[str, int] = {}  # how many elements of each kind are open
        self._footnotes: list[str] = []  # the definitions of those that were written inline
        self._embed_count = 0

    def rewrite(self, without_title: bool) -> str:
        may_be_title = without_title
        block_end = 0
        for index, event in enumerate(self._note.events):
            kind, detail, start, end = event
            if not self._open:
                self._drop_link_definitions(block_end, start)
            block_end = max(block_end, end)
            if kind[0] == "+":
                self._open.append(_OpenElement(index, len(self._editor.edits)))
                self._open_kinds[kind] = self._open_kinds.get(kind, 0) + 1
            elif kind[0] == "-":
                opened = self._open.pop()
                self._open_kinds[f"+{kind[1:]}"] -= 1
                self._rewrite_element(opened, index)
                if kind == "-Heading":
                    if may_be_title and detail == "H1":
                        self._drop_title(opened.event_index, index)
                    may_be_title = False
            elif not self._open_kinds.get("+CodeBlock"):
                self._rewrite_single_event(event)
        self._drop_link_definitions(block_end, len(self._source))
        for offset in self._note.literal_pipes:
            self._editor.replace(offset, offset + 1, "\\|")
        return "\n\n".join([self._editor.result().strip("\n").rstrip(), *self._footnotes])

    def _drop_link_definitions(self, start: int, end: int) -> None:
        """Drop what stands between two blocks. Every link is written out, and `[//]: # (text)` is a comment."""
        if b"]:" in self._source[start:end]:
            self._editor.replace(
                start, end, "\n\n" + self._source[start:end].rpartition(b"\n")[2].decode() * (end < len(self._source))
            )

    def _is_in_link(self) -> bool:
        open_kinds = self._open_kinds
        return bool(open_kinds.get("+Link") or open_kinds.get("+Image") or open_kinds.get("+WikiLink"))

    def _rewrite_single_event(self, event: Event) -> None:
        kind, detail, start, end = event
        editor = self._editor
        if kind == "Text":
            if not self._is_in_link() and self._links.may_hold_links(detail):
                self._link_citations(event)
            self._escape_text(start, end)
        elif kind in MATH_KINDS:
            self._rewrite_formula(event)
        elif kind == "Code":
            if b"\n" in self._source[start:end]:  # a tag that starts one of its lines would be raw HTML
                editor.replace(start, end, _LINE_END.sub(" ", self._source[start:end].decode()))
        elif kind == "InlineHtml":
            self._show_as_text(start, end)
        elif kind == "HardBreak" and self._source.startswith(b"<", start):
            self._keep_tag_inline(start, end)
        elif kind == "FootnoteReference":
            editor.insert(start + len("[^"), self._footnote_prefix or "")
        elif kind == "Embed":
            editor.replace_with_block(start, end, self._embed_markdown(detail))

    def _rewrite_element(self, opened: _OpenElement, closing_index: int) -> None:
        opening = self._note.events[opened.event_index]
        kind, _, start, end = opening
        _, _, closing_start, closing_end = self._note.events[closing_index]
        editor = self._editor
        if kind in _OPENS_LINK:
            self._rewrite_link(opening, self._note.events[opened.event_index + 1 : closing_index], opened)
        elif kind == "+HtmlBlock":
            self._show_as_text(start, end)
        elif kind == "+Highlight":
            editor.replace(start, end, "<mark>")
            editor.replace(closing_start, closing_end, "</mark>")
        elif kind == "+InlineTag":
            self._keep_tag_inline(start, end)
            self._keep_tag_inline(closing_start, closing_end)
        elif kind == "+FootnoteDefinition":
            editor.insert(self._source.index(b"[^", start) + len("[^"), self._footnote_prefix or "")
        elif kind == "+InlineFootnote":
            editor.replace_with_link(
                start, closing_end, self._footnote(editor.take(end, closing_start, opened.first_edit))
            )
        elif kind == "+CalloutTitle":
            title = editor.take(end, closing_start, opened.first_edit)
            _, callout, _, _ = self._note.events[opened.event_index - 1]
            editor.replace(start, max(end, closing_start), _callout_head(callout.kind, title, editor.margin(start)))
        elif kind in ("+Details", "+Summary"):
            self._rewrite_block_tags(opened, closing_index)

    def _link_citations(self, event: Event) -> None:
        """Make a link of each code, identifier and issue number in a piece of text."""
        links = [link for link in self._links.links_in(event[1]) if not link.is_url]
        offsets = source_offsets(self._source, event, [place for link in links for place in (link.start, link.end)])
        for link, start, end in zip(links, offsets[::2], offsets[1::2], strict=True):
            self._editor.replace_with_link(start, end, link_markdown(link.target, escape_markdown(link.shown)))

    def _escape_text(self, start: int, end: int) -> None:
        if self._source[start - 1 : start] == b"\\":  # the parser leaves an escape out of the text's range
            start += 1
        for match in _MARKUP_FOR_OTHERS.finditer(self._source, start, end):
            if match["character"]:
                self._editor.replace(*match.span(), "\\" + match[0].decode())

    def _show_as_text(self, start: int, end: int) -> None:
        html = without_comments(self._source[start:end].decode())
        if not html and self._source[start - 1 : start] == b"`":  # two spans of code must not run together
            html = ZERO_WIDTH_SPACE
        self._editor.replace(start, end, re.sub(r"[\\<\[`]", r"\\\g<0>", html))

    def _keep_tag_inline(self, start: int, end: int) -> None:
        """Keep a tag from standing alone on its line, which would make raw HTML of the lines after it."""
        if self._editor.starts_line(start) and self._editor.ends_line(end):
            self._editor.insert(end, ZERO_WIDTH_SPACE)

    def _rewrite_formula(self, event: Event) -> None:
        """Put a formula between dollar signs, which are the only delimiters that GitHub and Obsidian know."""
        _, latex, start, end = event
        typed = self._source[start:end].decode()
        if typed.startswith("\\("):
            typed = formula_markdown(latex)
        elif typed.startswith("\\["):
            typed = f"$${typed[2:-2]}$$"
        elif typed.startswith("\\"):
            typed = f"$${typed}$$"
        typed = spaced_out(_LATEX_COMMENT.sub("", typed))
        if "\n" in typed:
            typed = _LINE_THAT_ENDS_A_FORMULA.sub(" ", _EMPTY_LINE.sub("", typed))
        if self._open_kinds.get("+TableCell"):
            typed = re.sub(r"(?<!\\)\|", r"\\|", typed)
        self._editor.replace(start, end, typed)

    def _rewrite_link(self, opening: Event, content: list[Event], opened: _OpenElement) -> None:
        """Write a link, a picture or a wiki link out as an inline link, or as its text if it leads nowhere."""
        kind, detail, start, end = opening
        text = ""
        if content:
            _, _, text_start, _ = content[0]
            _, _, _, text_end = content[-1]
            text_start -= self._source[text_start - 1 : text_start] == b"\\"  # an escape is left out of a text's range
            text = self._editor.take(text_start, text_end, opened.first_edit)
        is_verbatim = kind != "+Link" and [kind for kind, _, _, _ in content] == ["Text"]
        if is_verbatim and (kind != "+Unlinked" or not self._links.may_hold_links(text)):
            text = escape_markdown(plain_text(content))
        if kind == "+Image" or (kind == "+WikiLink" and detail.is_embed and kind_of(detail.file)):
            markdown = self._embedded_file(kind, detail, plain_text(content))
        elif kind == "+Unlinked" or self._is_in_link():
            markdown = text
        else:
            markdown = link_markdown(self._links.resolve_link(kind[1:], detail, content), text)
        self._editor.replace_with_link(start, end, markdown)

    def _embedded_file(self, kind: str, detail: Any, text: str) -> str:
        is_wiki_link = kind == "+WikiLink"
        url = detail.file if is_wiki_link else detail["dest_url"]
        description, width = split_width(text, may_be_bare=is_wiki_link)
        shown = escape_markdown(description or url.rpartition("/")[2])
        file = self._links.find_named_file(url) if is_wiki_link else self._links.find_file(url)
        if file and file.kind == "image":
            size = f"\\|{width}" if width else ""
            return f"![{escape_markdown(description)}{size}]({self._links.publish(file)})"
        if file:
            return f"[{shown}]({self._links.publish(file)})"
        if is_wiki_link or self._is_in_link():
            return shown
        return link_markdown(self._links.resolve_url(url, text), shown)

    def _footnote(self, content: str) -> str:
        """Return what stands for an inline footnote, and keep its definition for the end."""
        content = _LINE_END.sub(" ", content).strip()
        if self._footnote_prefix is None:
            return f" ({content})"
        label = f"[^{self._footnote_prefix}inline-{len(self._footnotes) + 1}]"
        self._footnotes.append(f"{label}: {ZERO_WIDTH_SPACE * (not content[:1].isalpha())}{content}")
        return label

    def _rewrite_block_tags(self, opened: _OpenElement, closing_index: int) -> None:
        """Put an empty line after each tag, or what follows it would be raw HTML."""
        kind, is_open, start, end = self._note.events[opened.event_index]
        _, _, closing_start, closing_end = self._note.events[closing_index]
        content = self._note.events[opened.event_index + 1 : closing_index]
        name = kind[1:].lower()
        is_plain = [kind for kind, _, _, _ in content] == ["+Paragraph", "Text", "-Paragraph"]
        if name == "summary" and is_plain and len(self._editor.edits) == opened.first_edit:
            text = " ".join(plain_text(content).split()).replace("&", "&amp;").replace("<", "&lt;")
            self._editor.replace_with_block(start, closing_end, f"<summary>{text}</summary>")
            return
        self._editor.replace_with_block(start, end, f"<{name} open>" if is_open else f"<{name}>")
        if closing_start != closing_end:
            self._editor.replace_with_block(closing_start, closing_end, f"</{name}>")

    def _embed_markdown(self, embed: Embed) -> str:
        """Return a part of another note as a quotation, below a link to that note."""
        self._embed_count += 1
        target = self._links.resolve_item(embed.cited)
        source = f"{link_markdown(target, target.item)} {markdown_with_math(embed.title)}"
        content = _Rewriter(embed.note, embed.links, f"embed{self._embed_count}-").rewrite(without_title=False)
        return "\n".join(
            f"> {line}".rstrip(" ") if not line else f"> {line}" for line in f"{source}\n\n{content}".split("\n")
        )

    def _drop_title(self, opening_index: int, closing_index: int) -> None:
        """Drop the first heading, or the code that opens it, where that only repeats the page's title."""
        _, _, start, end = self._note.events[opening_index]
        content = self._note.events[opening_index + 1 : closing_index]
        kept_from = heading_beside_title(content, self._links)
        if kept_from is None:
            self._editor.replace(start, end, "\n")
        elif kept_from:
            code_start, code_end = source_offsets(self._source, content[0], [0, kept_from])
            self._editor.replace(code_start, code_end, "")


def _callout_head(kind: str, title: str, margin: str) -> str:
    """Return a callout's first lines in the one form that both GitHub and Obsidian know."""
    look = callout_look(kind)
    title = title.strip() or (escape_markdown(default_title(kind)) if kind != look else "")
    return f"[!{look.upper()}]\n{margin}<strong>{title}</strong>\n{margin.rstrip()}" if title else f"[!{look.upper()}]"
