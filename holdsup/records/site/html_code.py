"""Rendering a block of code, in colour if its fence names a language that Pygments knows."""

import functools
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pygments.lexer import Lexer

MAX_HIGHLIGHTED_LENGTH = 20_000
MAX_HIGHLIGHTED_LINE = 1_000  # some lexers take quadratic time over a line
_PLAIN_LANGUAGES = ("", "text", "txt", "plain", "plaintext")


def code_language(detail: Any) -> str:
    """Return the language that the detail of a "+CodeBlock" event names, or an empty string."""
    words = detail["Fenced"].replace(",", " ").split() if isinstance(detail, dict) else []
    return words[0].strip("{.}").lower() if words else ""


def code_html(code: str, language: str) -> str:
    """Return a block of code as HTML."""
    is_worth_trying = language not in _PLAIN_LANGUAGES and len(code) <= MAX_HIGHLIGHTED_LENGTH
    lexer = _lexer(language) if is_worth_trying and max(map(len, code.split("\n"))) <= MAX_HIGHLIGHTED_LINE else None
    content = _highlighted(code, lexer) if lexer else escape(code, quote=False)
    return f'<pre tabindex="0"><code>{content}</code></pre>\n'


@functools.lru_cache(256)
def _lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _highlighted(code: str, lexer: "Lexer") -> str:
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter

    return highlight(code, lexer, HtmlFormatter(nowrap=True, classprefix="code-"))
