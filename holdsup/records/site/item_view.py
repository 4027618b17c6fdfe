"""Working out the template variables that come from an item's own file. It is done only when its page is rendered."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup

from holdsup.records.graph.links import CITES
from holdsup.records.site import urls
from holdsup.records.site.bodies import read_published_body
from holdsup.records.site.contexts import ItemContext
from holdsup.records.site.links import LinkResolver
from holdsup.records.site.neighbourhood import LocalGraph, lay_out
from holdsup.records.site.rows import EvidenceCard, ItemCard
from holdsup.records.site.to_html import ContentsEntry, HtmlRenderer
from holdsup.records.text.citing import CitedItem
from holdsup.records.text.comments import visible_text
from holdsup.records.text.items import as_list, as_text

# Given a claim's id, a column's name, the cell's HTML, the claim's level and the evidence on it.
ClaimCellMacro = Callable[[str, str, Markup, str, list[EvidenceCard]], str]

WORDS_A_MINUTE = 200
# Fields that a page shows in a place of their own, or that only tools read.
SHOWN_ELSEWHERE = ("title", "status", "summary", "tags", "history", "promote_when", "checks", "number")


class PropertyValue(NamedTuple):
    """One value of a field, with its link."""

    text: str
    url: str | None


class ItemProperty(NamedTuple):
    """A field of the front matter that has no place of its own on the page."""

    name: str
    values: list[PropertyValue]


class HistoryRow(NamedTuple):
    """One version in an item's history."""

    version: str
    date: str
    note: str


@dataclass
class ItemView:
    """The variables that an item's template is given beside its context. The last four are only for HTML."""

    code: str
    title: str
    status: str
    scheme: str
    path: str
    minutes: int  # that it takes to read
    summary: str
    related: dict[str, list[ItemCard]]  # by named relation
    properties: list[ItemProperty]
    history: list[HistoryRow]
    body: str
    contents: list[ContentsEntry] | None = None
    anchored: set[str] | None = None  # the ids of the claims whose rows are in the body
    graph: LocalGraph | None = None
    inline: Callable[[str], Markup] | None = None


def complete_as_html(
    view: ItemView, context: ItemContext, links: LinkResolver, claim_cell_macro: ClaimCellMacro
) -> None:
    """Render a view's body, and set the variables that only an HTML page has."""
    levels = {claim.id: claim.level for claim in context.claims}

    def render_claim_cell(claim: str, column: str, html: Markup) -> str:
        evidence = [card for card in context.evidence if card.claim == claim]
        return claim_cell_macro(claim, column, html, levels.get(claim, "unrated"), evidence)

    renderer = HtmlRenderer(links, render_claim_cell)
    fields = [view.summary, context.report.condition if context.report else ""]
    view.body, fields_html = renderer.render_item(view.body, fields)
    anchored_fields = list(zip(fields, fields_html, strict=True))

    def render_inline(text: str) -> Markup:
        """Render a field. The summary and the condition have anchors for their citations, where they first stand."""
        for index, (field, html) in enumerate(anchored_fields):
            if field == text:
                del anchored_fields[index]
                return html
        return renderer.render_inline(text)

    view.inline = render_inline
    view.contents = renderer.contents
    view.anchored = renderer.claims
    view.graph = lay_out(context.neighbours)


def read_item(root: Path, context: ItemContext, links: LinkResolver) -> ItemView:
    """Return the variables that both formats have, with the body as it was written."""
    item = context.item
    fields = json.loads(item.fields_json)
    is_unreadable = bool(context.problems) and not fields
    related: dict[str, list[ItemCard]] = {}
    for link in context.links:
        if link.relation != CITES:
            related.setdefault(link.relation, []).append(link.card)
    return ItemView(
        code=item.code,
        title=item.title,
        status=item.status,
        scheme=item.scheme,
        path=item.path,
        minutes=max(1, round(item.words / WORDS_A_MINUTE)),
        summary=visible_text(as_text(fields.get("summary"))),
        related=related,
        properties=_properties(fields, context.references, related, links),
        history=[_history_row(version) for version in _elements(fields.get("history"))],
        body="" if is_unreadable else read_published_body(root, item.path),
    )


def _properties(
    fields: dict[str, Any], reference_fields: list[str], related: dict[str, list[ItemCard]], links: LinkResolver
) -> list[ItemProperty]:
    properties = []
    for name, value in fields.items():
        if name in reference_fields:
            values = _outside_references(as_list(value), related.get(name, []), links)
        elif name in SHOWN_ELSEWHERE:
            continue
        else:
            texts = [as_text(element) for element in _elements(value) if element]
            values = [PropertyValue(text, urls.identifier_url(name, text)) for text in texts]
        if values:
            properties.append(ItemProperty(name, values))
    return properties


def _outside_references(references: list[str], shown: list[ItemCard], links: LinkResolver) -> list[PropertyValue]:
    """Return those references of a field that are not among its cards: they are another record's, or dangling."""
    values = []
    for reference in references:
        is_shown = any(card.code in reference or links.find_item(reference) for card in shown)
        if not is_shown:
            values.append(PropertyValue(reference, links.resolve_item(CitedItem(reference)).url))
    return values


def _elements(value: Any) -> list[Any]:
    """Return the elements of a field that may hold a list, one value or nothing."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def _history_row(version: Any) -> HistoryRow:
    fields = version if isinstance(version, dict) else {"note": version}
    return HistoryRow(as_text(fields.get("version")), as_text(fields.get("date")), as_text(fields.get("note")))
