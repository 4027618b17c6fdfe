"""A note's own Markdown, changed only where GitHub or Obsidian would show it wrongly or run it."""

import re
from urllib.parse import quote

from holdsup.records.site.links import Links, Target
from holdsup.records.site.to_html import plain
from holdsup.records.text.items import without_comments
from holdsup.records.text.markdown import Parsed

_SPECIAL = re.compile(r"[\\`*\[\]<>|$~&]|(?<!\w)_|_(?!\w)|^[#=+-]")


def as_text(value: object) -> str:
    """Any text as Markdown that shows that text, on one line."""
    return _SPECIAL.sub(r"\\\g<0>", " ".join(str(value).split()))


def address(url: str) -> str:
    """A URL that can stand between a link's parentheses."""
    return quote(url, safe=":/?#@!&=+,;%~")


def _link(target: Target, inner: str) -> str:
    # A table's rows can have no anchors here, so a claim's link leads to its table.
    url = re.sub(r"\.md#m-.*", ".md#metrics", re.sub(r"(^|\.md)#C\d+[a-z]?$", r"\1#claims", target.url or ""))
    text = f"[{inner}]({address(url)})" if url else inner
    return f"{text} ({target.flag})" if target.flag else text


def rewritten(text: str, links: Links, without_title: bool = False) -> str:
    parsed = Parsed(text)
    source, events = parsed.source, parsed.events
    edits: list[tuple[int, int, str]] = []
    opened: list[int] = []
    in_code, headings = False, 0
    for index, (kind, about, start, end) in enumerate(events):
        if kind in ("+Link", "+Image"):
            opened.append(index)
        elif kind in ("-Link", "-Image"):
            first = opened.pop()
            inner, url = events[first + 1 : index], events[first][1]["dest_url"]
            low, high = (inner[0][2], inner[-1][3]) if inner else (start, start)
            low -= source[low - 1 : low] == b"\\"
            if kind == "-Image" and (found := links.image(url)):
                links.files[found[0]] = found[1]
                before, after = "![", f"]({found[0]})"
            else:
                before, _, after = _link(links.to_url(url, plain(inner)), "\0").partition("\0")
            edits += (start, low, before), (high, end, after)
        elif kind in ("InlineHtml", "+HtmlBlock"):
            edits.append((start, end, without_comments(source[start:end].decode()).replace("<", "\\<")))
        elif kind in ("InlineMath", "DisplayMath"):  # a space changes no formula, and no reader takes "< b" for a tag
            edits += [
                (mark.end(), mark.end(), " ")
                for mark in re.compile(rb"<(?=[A-Za-z/!?])|\](?=\()").finditer(source, start, end)
            ]
        elif kind == "+Heading":
            headings += 1
            if without_title and headings == 1 and about["level"] == "H1":
                edits.append((start, end, ""))
        elif kind in ("+CodeBlock", "-CodeBlock"):
            in_code = kind == "+CodeBlock"
        elif kind == "Text" and not in_code:
            edits += _text_edits(source, start, end, links, bool(opened))
    edits += [(at, at + 1, "\\|") for at in parsed.pipes]

    out, done = list[str](), 0
    for start, end, new in sorted(edits, key=lambda edit: (edit[0], edit[0] != edit[1], -edit[1])):
        if start >= done:
            out += source[done:start].decode(), new
            done = end
    return ("".join(out) + source[done:].decode()).strip()


def _text_edits(source: bytes, start: int, end: int, links: Links, in_link: bool) -> list[tuple[int, int, str]]:
    text, edits = source[start:end].decode(), []
    for match in () if in_link or not links.citing.hint(text) else links.citing.pattern.finditer(text):
        if cited := links.citing.cited(match):
            at = start + len(text[: match.start()].encode())
            edits.append(
                (
                    at,
                    at + len(match[0].encode()),
                    _link(links.to_item(cited), as_text(cited.label or match[0].strip("[]"))),
                )
            )
    for mark in re.compile(rb"(?<!\\)[$<]").finditer(source, start, end):  # what we read as text must stay text there
        edits.append((mark.start(), mark.end(), "\\" + mark[0].decode()))
    return edits
