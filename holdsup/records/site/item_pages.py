"""Gathering the context of each item's page, and of the list of its backlinks."""

from collections.abc import Iterator
from functools import partial

from holdsup.records.checks.cited_numbers import citation_fault
from holdsup.records.checks.results import Report
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.graph.changes import EVIDENCE
from holdsup.records.graph.claims import NoteClaim, with_sources_and_notes
from holdsup.records.graph.items import Item
from holdsup.records.graph.links import CITES
from holdsup.records.site import urls
from holdsup.records.site.catalogue import Catalogue
from holdsup.records.site.comparisons import comparisons_of_item
from holdsup.records.site.contexts import BacklinkListContext, ItemContext
from holdsup.records.site.evidence_pages import evidence_card
from holdsup.records.site.lookups import Edges
from holdsup.records.site.neighbourhood import choose_neighbours, converse_relations
from holdsup.records.site.pages import Page, paginate
from holdsup.records.site.parts import Part
from holdsup.records.site.private_names import for_publishing, private_words, without_words
from holdsup.records.site.private_paths import without_paths
from holdsup.records.site.rows import (
    BacklinkRow,
    CitedNumber,
    CodeAndStatus,
    EvidenceCard,
    ItemHeader,
    LinkedNote,
    LinkedReport,
    LinkRow,
)
from holdsup.records.text.clauses import EvidenceClause
from holdsup.records.text.comments import visible_text

MAX_BACKLINKS = 60  # on the item's own page
BACKLINKS_PER_PAGE = 400  # in the list of them all
MAX_SOURCE_CLAIMS = 200
SOURCE_RELATIONS = ("source", "answered_by")
NO_EDGES = Edges([], [])


class ItemPages:
    """Gathers the items' pages."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.state = catalogue.state
        self._converses = converse_relations(self.state.config)

    def parts(self) -> Iterator[Part]:
        """Yield a part for each item."""
        for code in self.catalogue.schemes_by_code:
            yield Part(code, partial(self._pages, code))

    def _pages(self, code: str) -> Iterator[Page]:
        """Yield an item's page, and the list of its backlinks if they are too many for that page."""
        cards = self.catalogue.cards
        edges = self.catalogue.edges.get(code) or NO_EDGES
        backlinks = [BacklinkRow(relation, cards[source], context) for relation, source, context in edges.backlinks]
        list_name = None
        if len(backlinks) > MAX_BACKLINKS:
            name_parts = ["backlinks", code.lower()]
            list_name = urls.listing_name(*name_parts)
            make_context = partial(BacklinkListContext, card=cards[code])
            yield from paginate(name_parts, backlinks, BACKLINKS_PER_PAGE, make_context)
        yield Page(code, self._context(self.catalogue.items[code], edges, backlinks, list_name))

    def _context(
        self, item: Item, edges: Edges, backlinks: list[BacklinkRow], backlink_list_name: str | None
    ) -> ItemContext:
        catalogue = self.catalogue
        attachments = catalogue.attachments(item.code)
        report = catalogue.reports.get(item.code)
        scheme = self.state.config.schemes.get(item.scheme)  # a journal's page has none
        links = [LinkRow(relation, catalogue.cards[code]) for relation, code, _ in edges.links if relation != CITES]
        evidence = self._evidence_cards(item, attachments)
        own = self._linked_note(item)
        return ItemContext(
            item=ItemHeader(item.code, item.title, item.status, item.scheme, item.path, item.words, item.fields_json),
            stamp=own.stamp,
            cards=own.cards,
            references=list(scheme.relations) if scheme else [],
            links=links,
            neighbours=choose_neighbours(edges, evidence, self._converses, lambda code: catalogue.cards[code].title),
            backlinks=backlinks[:MAX_BACKLINKS],
            backlink_count=len(backlinks),
            all_backlinks=backlink_list_name,
            tags=catalogue.tags.get(item.code) or [],
            claims=catalogue.claims.get(item.code) or [],
            source_claims=self._source_claims(links),
            numbers=own.numbers,
            problems=catalogue.problems.get(item.path) or [],
            evidence=evidence,
            report=self._linked_report(report, attachments) if report else None,
            comparisons=comparisons_of_item(self.state, item, attachments, report),
            link_folders=own.link_folders,
            named_files=own.named_files,
            embedded=self._embedded_notes(item.code),
        )

    def _linked_note(self, item: Item) -> LinkedNote:
        catalogue = self.catalogue
        file_names = [name for _, name in catalogue.wiki_targets.get(item.code) or () if name]
        return LinkedNote(
            code=item.code,
            title=item.title,
            path=item.path,
            stamp=catalogue.stamps[item.code],
            cards=self._cited_items(item.code),
            numbers=self._cited_numbers(item.code),
            link_folders=self.state.config.link_folders(item.path),
            named_files={name: catalogue.named_files.get(name) or [] for name in file_names},
        )

    def _embedded_notes(self, code: str) -> dict[str, LinkedNote]:
        catalogue = self.catalogue
        embedded_codes = [catalogue.codes.get(key) for key, _ in catalogue.wiki_targets.get(code) or () if key]
        items = [catalogue.items[embedded] for embedded in dict.fromkeys(embedded_codes) if embedded]
        return {item.code: self._linked_note(item) for item in items if item.readable}

    def _cited_items(self, code: str) -> dict[str, CodeAndStatus | None]:
        """Return what an item's file cites, by normalised code, and the journal pages that it links to, by path."""
        catalogue = self.catalogue
        cited: dict[str, CodeAndStatus | None] = {}
        for key in catalogue.cited_keys.get(code) or ():
            current = catalogue.codes.get(key)
            cited[key] = CodeAndStatus(current, catalogue.cards[current].status) if current else None
        for path in catalogue.linked_files.get(code) or ():
            if path.lower().endswith(".md") and (page := catalogue.codes.get(path)):
                cited[path] = CodeAndStatus(page, status="")
        return cited

    def _source_claims(self, links: list[LinkRow]) -> list[NoteClaim] | None:
        """List what an item's sources claim, or return None if it has no sources."""
        sources = [link.card.code for link in links if link.relation in SOURCE_RELATIONS]
        if not sources:
            return None
        claims = []
        for note in with_sources_and_notes(sources, self._sources_of, self._notes_on):
            claims += self.catalogue.claims.get(note) or []
        return claims[:MAX_SOURCE_CLAIMS]

    def _sources_of(self, code: str) -> list[str]:
        edges = self.catalogue.relations.get(code) or NO_EDGES
        return [source for relation, source, _ in edges.links if relation == "source"]

    def _notes_on(self, code: str) -> list[str]:
        edges = self.catalogue.relations.get(code) or NO_EDGES
        return [note for relation, note, _ in edges.backlinks if relation == "paper"]

    def _cited_numbers(self, code: str) -> list[CitedNumber]:
        numbers = []
        for text, id, metric in self.catalogue.cited_numbers.get(code) or ():
            self.catalogue.depend_on(EVIDENCE)
            fault = for_publishing(citation_fault(self.state, text, id, metric), self.state.readable_entry(id))
            numbers.append(CitedNumber(text, id, metric, known=id in self.state.entries, fault=fault))
        return numbers

    def _evidence_cards(self, item: Item, attachments: list[Attachment]) -> list[EvidenceCard]:
        if not attachments:
            return []
        checked_metrics = []
        for clause in item.checks.leaves(EvidenceClause):
            checked_metrics += clause.metric_names()
            if clause.over:
                checked_metrics += [name.partition(".")[0] for name in clause.column_names()]
        return [evidence_card(self.state, attachment, checked_metrics) for attachment in attachments]

    def _linked_report(self, report: Report, attachments: list[Attachment]) -> LinkedReport:
        known = {attachment.evidence for attachment in attachments if attachment.evidence in self.state.entries}
        linked = without_paths(LinkedReport(**vars(report), known=sorted(known)))
        linked = without_words(linked, private_words(*map(self.state.readable_entry, known)))
        linked.condition = visible_text(report.condition)  # the author's own prose keeps its paths
        return linked
