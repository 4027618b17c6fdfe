"""Changing the texts of an SVG figure, those that matplotlib drew as outlines among them."""

import html
import re
from collections.abc import Callable

# matplotlib writes a text as a comment, and then as a group that places each letter's outline.
_OUTLINED_TEXT = re.compile(
    r"<!-- (?P<text>[^<>]*) -->(?P<group>\s*<g [^<>]*>)(?P<outlines>\s*<defs>(?:\s*<path [^<>]*>)*\s*</defs>)?"
    r"(?:\s*<use [^<>]*>)+"
)
_TEXT = re.compile(
    r"""(?<=>)[^<>]+(?=<)|(?<=<!--)[^<>]+(?=-->)|(?<=CDATA\[)[^<>]+(?=\]\]>)|(?<==")(?!data:)[^<>"]+(?=")"""
)
_AS_OUTLINES_STAND = 'font-family="sans-serif" font-size="100" transform="scale(1 -1)"'


def change_outlined_texts(svg: bytes, change: Callable[[str], str]) -> bytes:
    """Draw anew, as plain text, each outlined text that `change` alters."""

    def redraw(match: re.Match[str]) -> str:
        text = html.unescape(match["text"])
        changed = change(text)
        if changed == text:
            return match[0]
        outlines = match["outlines"] or ""  # later texts use them too
        return f"{match['group']}{outlines}<text {_AS_OUTLINES_STAND}>{html.escape(changed)}</text>"

    return _substitute(_OUTLINED_TEXT, redraw, svg)


def change_texts(svg: bytes, change: Callable[[str], str]) -> bytes:
    """Apply `change` to all the texts, comments and attributes of an SVG. Every other byte stays."""

    def rewrite(match: re.Match[str]) -> str:
        text = html.unescape(match[0])
        changed = change(text)
        return match[0] if changed == text else html.escape(changed)

    return _substitute(_TEXT, rewrite, change_outlined_texts(svg, change))


def _substitute(pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str], svg: bytes) -> bytes:
    text = svg.decode(errors="surrogateescape")
    return pattern.sub(replace, text).encode(errors="surrogateescape")
