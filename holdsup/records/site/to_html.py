"""Markdown events as HTML. Every piece of a note's text passes through `escape`; none is ever markup."""

import base64
import functools
import re
from collections.abc import Callable, Iterator
from html import escape
from typing import Any

from markupsafe import Markup

from holdsup.records.site import urls
from holdsup.records.site.links import Links, Target
from holdsup.records.text.claims import COLUMNS, is_claims_section
from holdsup.records.text.codes import claim_id
from holdsup.records.text.items import without_comments
from holdsup.records.text.markdown import Event, Parsed

_PLAIN = {"Rule": "<hr>\n", "HardBreak": "<br>\n", "+Item": "<li>", "-Item": "</li>\n"}
for _kind, _tag in {
    "Paragraph": "p",
    "Emphasis": "em",
    "Strong": "strong",
    "Strikethrough": "del",
    "BlockQuote": "blockquote",
}.items():
    _PLAIN |= {f"+{_kind}": f"<{_tag}>", f"-{_kind}": f"</{_tag}>"}
ClaimCell = Callable[[str, str, Markup], str]  # given the claim's id, the column's name and the cell's HTML


@functools.cache
def _math() -> Callable[..., str]:
    from math_core import LatexToMathML

    return LatexToMathML(fancy_error=False).convert_with_local_state


def formula(latex: str, display: bool) -> str:
    from math_core import LatexError

    try:
        # A reference would link to a label that may not be there, and a long formula can overflow the parser's stack.
        mathml = None if len(latex) > 10_000 or latex.count("{") > 500 else _math()(latex, displaystyle=display)
    except LatexError:
        mathml = None
    if mathml is None or " href=" in mathml:
        return f'<code class="tex">{escape(latex)}</code>'
    return f'<span class="formula" tabindex="0">{mathml}</span>' if display else mathml


def svg_uri(data: bytes) -> str:
    """Inside an <img> an SVG runs no script; as a file of the site it could be opened, and would."""
    return "data:image/svg+xml;base64," + base64.b64encode(data).decode()


def _attribute(name: str, value: str | None) -> str:
    """Nothing, without a value."""
    return f' {name}="{escape(value)}"' if value else ""


def link(target: Target, inner: str) -> str:
    if target.url is None:
        html = inner
    else:
        kind = ' class="ref"' if target.item else ' rel="noreferrer"' if urls.SAFE_SCHEMES.match(target.url) else ""
        html = f'<a href="{escape(target.url)}"{kind}>{inner}</a>'
    return f'{html}<span class="flag"{_attribute("title", target.why)}>{target.flag}</span>' if target.flag else html


def _until(events: Iterator[Event], closing: str) -> list[Event]:
    inner, depth, opening = [], 1, f"+{closing[1:]}"
    for event in events:
        depth += (event[0] == opening) - (event[0] == closing)
        if not depth:
            break
        inner.append(event)
    return inner


def plain(events: list[Event]) -> str:
    texts = ("Text", "Code", "InlineMath", "DisplayMath", "InlineHtml")
    return "".join(about if kind in texts else " " if kind == "HardBreak" else "" for kind, about, _, _ in events)


class Html:
    def __init__(self, links: Links, code: str = "", claim_cell: ClaimCell | None = None) -> None:
        self.links, self.code, self.claim_cell = links, code, claim_cell
        self.contents: list[tuple[int, str, str]] = []  # level, anchor, text
        self.claims: set[str] = set()
        self._section: list[tuple[int, str]] = []
        self._anchors: dict[str, int] = {}
        self._notes: dict[str, int] = {}
        self._definitions: dict[str, str] = {}

    def body(self, text: str) -> Markup:
        html = self._render(Parsed(text).events)
        for label in self._definitions:
            self._notes.setdefault(label, -len(self._notes) - 1)  # never referred to, and still shown
        if self._notes:
            html += f'<ol class="footnotes">{"".join(map(self._footnote, self._notes))}</ol>'
        here = self._anchors.keys() | self.claims
        return Markup(re.sub(r'<a href="#([^":]*)">', lambda link: link[0] if link[1] in here else "<a>", html))

    def _footnote(self, label: str) -> str:
        n = self._notes[label]
        back = f'<a href="#at:{n}" aria-label="Back to the text">↩</a>' if n > 0 else ""
        return f'<li id="fn:{abs(n)}">{self._definitions.get(label, "")}{back}</li>'

    def inline(self, text: str) -> Markup:
        """A field or a cell. A lone paragraph loses its tags, and links within the page become text."""
        if not re.search(r"[*_`$\[<&\\~\n]|-[0-9t]|://|^[#>+\d-]", text):
            return Markup(escape(text, False))
        html = re.sub(r'<a href="#[^"]*"[^>]*>', "<a>", self._render(Parsed(text).events))
        return Markup(
            html[3:-4] if html.startswith("<p>") and html.endswith("</p>") and html.count("<p>") == 1 else html
        )

    def _render(self, all_events: list[Event], in_link: bool = False, depth: int = 0) -> str:
        if depth > 20:
            return escape(plain(all_events))
        out: list[str] = []
        events, hint = iter(all_events), self.links.citing.hint
        for kind, about, _, _ in events:
            if kind == "Text":
                out.append(
                    self._text(about) if not in_link and (hint(about) or "://" in about) else escape(about, False)
                )
            elif kind in _PLAIN:
                out.append(_PLAIN[kind])
            elif kind == "+Link":
                inner = _until(events, "-Link")
                url = f"mailto:{about['dest_url']}" if about["link_type"] == "Email" else about["dest_url"]
                out.append(link(self.links.to_url(url, plain(inner)), self._render(inner, True, depth + 1)))
            elif kind in ("+Heading", "+Table", "+Image", "+CodeBlock", "+HtmlBlock", "+FootnoteDefinition"):
                out.append(self._block(kind[1:], about, _until(events, f"-{kind[1:]}"), depth + 1))
            else:
                out.append(self._other(kind, about))
        return "".join(out)

    def _text(self, text: str) -> str:
        out, done, citing = list[str](), 0, self.links.citing
        for match in citing.pattern.finditer(text):
            cited = citing.cited(match)
            target = self.links.to_item(cited) if cited else self.links.to_url(match[0], "")
            label = (cited and cited.label) or match[0].strip("[]")
            out += escape(text[done : match.start()], False), link(target, escape(label, False))
            done = match.end()
        return "".join(out) + escape(text[done:], False)

    def _other(self, kind: str, about: object) -> str:
        match kind, about:
            case "Code", str(text):
                return f"<code>{escape(text, False)}</code>"
            case "InlineHtml", str(text):
                return escape(without_comments(text), False)
            case "InlineMath" | "DisplayMath", str(text):
                return formula(text, kind == "DisplayMath")
            case "+List", _:
                return "<ul>" if about is None else f'<ol start="{about}">'
            case "-List", _:
                return "</ol>\n" if about else "</ul>\n"
            case "TaskListMarker", _:
                return "☑ " if about else "☐ "
            case "FootnoteReference", str(label):
                first = label.casefold() not in self._notes
                n = self._notes.setdefault(label.casefold(), len(self._notes) + 1)
                anchor = f' id="at:{n}"' if first else ""
                return f'<sup><a href="#fn:{n}"{anchor} aria-label="Footnote {n}">{n}</a></sup>'
        return ""

    def _block(self, kind: str, about: Any, inner: list[Event], depth: int) -> str:
        if kind == "Heading":
            return self._heading(int(about["level"][1]), inner, depth)
        if kind == "Table":
            return self._table(about, inner, depth)
        if kind == "CodeBlock":
            return f'<pre tabindex="0"><code>{escape(plain(inner), False)}</code></pre>\n'
        if kind == "HtmlBlock":
            text = without_comments("".join(piece for _, piece, _, _ in inner)).strip()
            return f"<p>{self._text(text)}</p>" if text else ""
        if kind == "FootnoteDefinition":
            self._definitions[str(about).casefold()] = self._render(inner, depth=depth)
            return ""
        url, words = about["dest_url"], escape(plain(inner))
        if not (found := self.links.image(url)):  # the site loads nothing from the network
            return link(self.links.to_url(url, ""), f"[image: {words or escape(url.rpartition('/')[2])}]")
        name, data = found
        if not name.endswith(".svg"):
            self.links.files[name] = data
        return f'<img src="{svg_uri(data) if name.endswith(".svg") else name}" alt="{words}" loading="lazy">'

    def _heading(self, level: int, inner: list[Event], depth: int) -> str:
        text = plain(inner).strip()
        first, self._section = not self._section, [*(h for h in self._section if h[0] < level), (level, text)]
        if not text or (first and level == 1 and self.code):  # the body repeats the title
            return ""
        anchor = base = urls.slug(text) or "section"
        while anchor in self._anchors:
            self._anchors[base] += 1
            anchor = f"{base}-{self._anchors[base]}"
        self._anchors[anchor] = 0
        level = max(level, 2)
        self.contents.append((level, anchor, text))
        return f'<h{level} id="{escape(anchor)}">{self._render(inner, depth=depth)}</h{level}>\n'

    def _table(self, alignments: tuple[str, ...], inner: list[Event], depth: int) -> str:
        rows: list[list[list[Event]]] = []
        events = iter(inner)
        for kind, *_ in events:
            if kind in ("+TableHead", "+TableRow"):
                rows.append([])
            elif kind == "+TableCell":
                rows[-1].append(_until(events, "-TableCell"))
        names = [plain(cell).strip().casefold() for cell in rows[0]]
        of_claims = {"id", "claim"} <= set(names) and is_claims_section([text for _, text in self._section])
        claim_cell = self.claim_cell if of_claims else None
        words, known = (names, COLUMNS) if claim_cell else (map(str.lower, alignments), ("right", "center"))
        classes = [f' class="{word}"' if word in known else "" for word in words]

        def tags(tag: str, more: str, cells: list[str]) -> str:
            return "".join(f"<{tag}{more}{c}>{cell}</{tag}>" for cell, c in zip(cells, classes, strict=True))

        head, *body = ([self._render(cell, depth=depth) for cell in row] for row in rows)
        html = ["<thead><tr>", tags("th", ' scope="col"', head), "</tr></thead><tbody>"]
        for row, cells in zip(rows[1:], body, strict=True):
            anchor = ""
            if claim_cell and (claim := claim_id(plain(row[names.index("id")]))) and claim not in self.claims:
                self.claims.add(anchor := claim)
                cells = [claim_cell(claim, column, Markup(cell)) for column, cell in zip(names, cells, strict=True)]
            html.append(f"<tr{_attribute('id', anchor)}>{tags('td', '', cells)}</tr>\n")
        table = '<table class="claims">' if claim_cell else "<table>"
        return f'<div class="scroll" tabindex="0">{table}{"".join(html)}</tbody></table></div>\n'
