"""Writing text, URLs, links and formulas so that a reader of Markdown takes them for just that."""

import re
from urllib.parse import quote

from holdsup.records.site.links import LinkTarget

# An underscore inside a word is not markup, and the last four are only so at the start.
_MARKUP_CHARACTER = re.compile(r"[\\`*\[\]<>|$~&]|(?<!\w)_|_(?!\w)|=(?==)|%(?=%)|^[#=+-]")
_START_OF_TAG_OR_URL = re.compile(r"<(?=[A-Za-z/!?])|\](?=[(:])")
_CLAIM_ANCHOR = re.compile(r"(^|\.md)#C\d+[a-z]?$")
_METRIC_ANCHOR = re.compile(r"\.md#m-.*")


def escape_markdown(value: object) -> str:
    """Escape any value so that Markdown shows it as it is, on one line."""
    one_line = " ".join(str(value).split())
    return _MARKUP_CHARACTER.sub(r"\\\g<0>", one_line)


def quote_url(url: str) -> str:
    """Quote a URL so that it can stand between a link's parentheses."""
    return quote(url, safe=":/?#@!&=+,;%~")


def spaced_out(latex: str) -> str:
    """Put a space into each `<b` and `](`. It changes no formula, and no reader takes "< b" for a tag."""
    return _START_OF_TAG_OR_URL.sub(r"\g<0> ", latex).replace("`", "‘")  # nor a quote for the start of code


def formula_markdown(latex: str) -> str:
    """Return a formula on one line, between dollar signs."""
    return f"${spaced_out(' '.join(latex.split()))}$"


def link_markdown(target: LinkTarget, content: str) -> str:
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
