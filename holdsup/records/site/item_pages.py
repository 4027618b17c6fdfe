"""Gathering the context of each item's page, and of the list of its backlinks."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from operator import itemgetter

from holdsup.records.checks.cited_numbers import citation_fault
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.graph.claims import NoteClaim, with_sources_and_notes
from holdsup.records.graph.items import Item
from holdsup.records.graph.links import CITES, ordered_edges
from holdsup.records.site import urls
from holdsup.records.site.catalogue import Catalogue, group_by
from holdsup.records.site.comparisons import comparisons_of_item
from holdsup.records.site.contexts import BacklinkListContext, ItemContext
from holdsup.records.site.evidence_pages import evidence_card
from holdsup.records.site.neighbourhood import MAX_NEIGHBOURS
from holdsup.records.site.pages import Page, paginate
from holdsup.records.site.private_paths import without_paths
from holdsup.records.site.rows import (
    BacklinkRow,
    CitedNumber,
    CodeAndStatus,
    EvidenceCard,
    ItemHeader,
    LinkedReport,
    LinkRow,
)
from holdsup.records.text.citing import linked_file
from holdsup.records.text.clauses import EvidenceClause

MAX_BACKLINKS = 60  # on the item's own page
BACKLINKS_PER_PAGE = 400  # in the list of them all
MAX_SOURCE_CLAIMS = 200
SOURCE_RELATIONS = ("source", "answered_by")


class ItemPages:
    """Gathers the items' pages. Whatever needs a query is fetched for all items at once."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.state = catalogue.state
        graph = self.state.graph
        self._links: defaultdict[str, list[LinkRow]] = defaultdict(list)
        self._backlinks: defaultdict[str, list[BacklinkRow]] = defaultdict(list)
        self._read_edges()
        self._problems_by_path = group_by(catalogue.board.problems, itemgetter("path"))
        self._numbers_by_path = _cited_numbers_by_path(self.state)
        self._items_by_key = {
            key: CodeAndStatus(code, catalogue.items[code].status)
            for key, code in graph.rows("SELECT key, code FROM names")
        }
        self._cited_keys_by_path: dict[str, str] = dict(  # one key to a line
            graph.rows("SELECT path, group_concat(target_key, char(10)) FROM citations GROUP BY path")
        )
        self._linked_pages_by_path = self._linked_journal_pages()

    def _linked_journal_pages(self) -> defaultdict[str, dict[str, CodeAndStatus]]:
        """Return, by the path of each file, the journal pages that it links to by theirs."""
        graph = self.state.graph
        codes_by_path = dict(graph.rows("SELECT path, code FROM journal_pages"))
        linked: defaultdict[str, dict[str, CodeAndStatus]] = defaultdict(dict)
        for path, url in graph.rows("SELECT path, url FROM file_links"):
            for folder in graph.config.link_folders(path):
                if (file := linked_file(folder, url)) and file in codes_by_path:
                    linked[path][file] = CodeAndStatus(codes_by_path[file], status="")
        return linked

    def _read_edges(self) -> None:
        cards = self.catalogue.cards
        # Every page that mentions an item shares one row, since making a row for each mention takes measurable time.
        mention_rows = {code: LinkRow(CITES, card) for code, card in cards.items()}
        for relation, source, target, context in ordered_edges(self.state.graph):
            link = mention_rows[target] if relation == CITES else LinkRow(relation, cards[target])
            self._links[source].append(link)
            self._backlinks[target].append(BacklinkRow(relation, cards[source], context))

    def pages(self) -> Iterator[Page]:
        """Yield each item's page, and the list of its backlinks if they are too many for that page."""
        cards = self.catalogue.cards
        for code, item in self.catalogue.items.items():
            backlinks = self._backlinks[code]
            list_name = None
            if len(backlinks) > MAX_BACKLINKS:
                name_parts = ["backlinks", code.lower()]
                list_name = urls.listing_name(*name_parts)
                make_context = partial(BacklinkListContext, card=cards[code])
                yield from paginate(name_parts, backlinks, BACKLINKS_PER_PAGE, make_context)
            yield Page(code, self._context(item, backlinks, list_name))

    def _context(self, item: Item, backlinks: list[BacklinkRow], backlink_list_name: str | None) -> ItemContext:
        catalogue = self.catalogue
        links = self._shown_links(item.code)
        attachments = self.state.ledger.attached_to(item.code)
        cited_keys = self._cited_keys_by_path.get(item.path, "").splitlines()
        scheme = self.state.config.schemes.get(item.scheme)  # a journal's page has none
        return ItemContext(
            item=ItemHeader(item.code, item.title, item.status, item.scheme, item.path, item.words, item.fields_json),
            stamp=catalogue.stamps_by_path[item.path],
            cards={key: self._items_by_key.get(key) for key in cited_keys} | self._linked_pages_by_path[item.path],
            references=list(scheme.relations) if scheme else [],
            links=links,
            backlinks=backlinks[:MAX_BACKLINKS],
            backlink_count=len(backlinks),
            all_backlinks=backlink_list_name,
            tags=catalogue.tags.get(item.code, []),
            claims=catalogue.claims_by_note.get(item.code, []),
            source_claims=self._source_claims(links),
            numbers=self._numbers_by_path.get(item.path, []),
            problems=self._problems_by_path.get(item.path, []),
            evidence=self._evidence_cards(item, attachments),
            report=self._report(item.code, attachments),
            comparisons=comparisons_of_item(self.state, item, attachments, catalogue.reports.get(item.code)),
            link_folders=self.state.config.link_folders(item.path),
        )

    def _shown_links(self, code: str) -> list[LinkRow]:
        """List an item's links with a named relation, and then as many mentions as its graph could draw."""
        links = self._links[code]
        named_count = sum(link.relation != CITES for link in links)
        return links[: named_count + MAX_NEIGHBOURS]

    def _source_claims(self, links: list[LinkRow]) -> list[NoteClaim] | None:
        """List what an item's sources claim, or return None if it has no sources."""
        sources = [link.card.code for link in links if link.relation in SOURCE_RELATIONS]
        if not sources:
            return None
        claims = []
        for note in with_sources_and_notes(sources, self._sources_of, self._notes_on):
            claims += self.catalogue.claims_by_note.get(note, [])
        return claims[:MAX_SOURCE_CLAIMS]

    def _sources_of(self, code: str) -> list[str]:
        return [link.card.code for link in self._links[code] if link.relation == "source"]

    def _notes_on(self, code: str) -> list[str]:
        return [link.card.code for link in self._backlinks[code] if link.relation == "paper"]

    def _evidence_cards(self, item: Item, attachments: list[Attachment]) -> list[EvidenceCard]:
        if not attachments:
            return []
        checked_metrics = []
        for clause in item.checks.leaves(EvidenceClause):
            checked_metrics += clause.metric_names()
            if clause.over:
                checked_metrics += [name.partition(".")[0] for name in clause.column_names()]
        return [evidence_card(self.state, attachment, checked_metrics) for attachment in attachments]

    def _report(self, code: str, attachments: list[Attachment]) -> LinkedReport | None:
        report = self.catalogue.reports.get(code)
        if report is None:
            return None
        known = {attachment.evidence for attachment in attachments if attachment.evidence in self.state.entries}
        linked = without_paths(LinkedReport(**vars(report), known=sorted(known)))
        linked.condition = report.condition  # the author's own prose is published as it was written
        return linked


def _cited_numbers_by_path(state: RecordState) -> dict[str, list[CitedNumber]]:
    numbers = defaultdict(list)
    for path, text, id, metric in state.graph.rows("SELECT path, text, evidence, metric FROM cited_numbers"):
        fault = without_paths(citation_fault(state, text, id, metric))
        numbers[path].append(CitedNumber(text, id, metric, known=id in state.entries, fault=fault))
    return numbers
