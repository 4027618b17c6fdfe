"""Rendering a list of backlinks as HTML. A site has very many, and a template's loop takes several times as long."""

import functools
from collections.abc import Mapping, Sequence
from html import escape
from itertools import groupby
from operator import attrgetter

from markupsafe import Markup

from holdsup.records.site.rows import BacklinkRow, ItemCard
from holdsup.records.site.short_texts import html_with_math
from holdsup.records.site.urls import citation_anchor
from holdsup.records.text.vocabulary import ENDED

_CACHED_CARDS = 2**15


def backlinks_html(headings: Mapping[str, str], rows: Sequence[BacklinkRow], cited: str) -> Markup:
    """Return the backlinks of the item `cited`, below a heading for each relation."""
    pieces = []
    for relation, related in groupby(rows, attrgetter("relation")):
        pieces.append(f'<h3>{escape(headings[relation])}</h3><ul class="backlinks">\n')
        for _, card, context in related:
            pieces.append(f"<li>{_card_html(card)}")
            for number, sentence in enumerate(context.split("\n"), start=1):
                if sentence:
                    url = f"{card.code}.html#{citation_anchor(cited, number)}"
                    pieces.append(f'<q><a href="{escape(url)}">{_text_html(sentence)}</a></q>')
            pieces.append("</li>\n")
        pieces.append("</ul>\n")
    return Markup("".join(pieces))


@functools.lru_cache(_CACHED_CARDS)
def _card_html(card: ItemCard) -> str:
    code = escape(card.code)
    html = f'<a class="ref code" href="{code}.html">{code}</a> {_text_html(card.title)} '
    if card.status:
        html += f'<span class="{"flag" if card.status.lower() in ENDED else "status"}">{escape(card.status)}</span>'
    return html


def _text_html(text: str) -> str:
    html = html_with_math(text)
    return html if isinstance(html, Markup) else escape(html, quote=False)
