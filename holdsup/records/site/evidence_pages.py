"""Gathering what the site shows of evidence: a card where it is attached, a page for each entry, and their list."""

import shlex
from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from holdsup.records.checks.staleness import NEEDS_ATTENTION
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.graph.changes import EVIDENCE
from holdsup.records.reports.details import EntryDetails, describe_attachment, describe_entry
from holdsup.records.site.catalogue import Catalogue
from holdsup.records.site.comparisons import comparison_with_successors
from holdsup.records.site.contexts import EntryContext, EntryListContext
from holdsup.records.site.pages import Page, paginate
from holdsup.records.site.parts import Part
from holdsup.records.site.private_names import for_publishing, private_words, without_words
from holdsup.records.site.private_paths import HIDDEN_FOLDERS, input_paths, without_paths
from holdsup.records.site.rows import AttachmentPlace, DependantRow, EntryRow, EvidenceCard, NamedMetric, UnsoundEntry

if TYPE_CHECKING:
    from holdsup.records.reports.impact import Dependant, DependencyGraph

CARD_METRICS = 4  # a card shows more only if the item's checks ask about more
CARD_FACETS = ("origin", "model", "corpus", "exposure")
MAX_DEPENDANTS = 100
DEPENDENCY_TOPICS = ("name", "relations", "numbers", "checks")  # what rests on an entry follows from these
ENTRIES_PER_PAGE = 500
DATE_LENGTH = len("YYYY-MM-DD")


def evidence_card(state: RecordState, attachment: Attachment, checked_metrics: list[str]) -> EvidenceCard:
    """Return the card of an attached entry. `checked_metrics` are those that the item's checks ask about."""
    metrics = []
    facets = {}
    figure = None
    if entry := state.readable_entry(attachment.evidence):
        metrics = _card_metrics(entry, attachment, checked_metrics)
        facets = {name: value for name, value in entry.facets.items() if name in CARD_FACETS}
        figure = next(iter(entry.figures.values()), None)
    card = EvidenceCard(
        **describe_attachment(state, attachment)._asdict(),
        claim=attachment.claim,
        metrics=metrics,
        facets=facets,
        figure=figure,
        known=attachment.evidence in state.entries,
    )
    return for_publishing(card, entry)


def _card_metrics(entry: Entry, attachment: Attachment, checked_metrics: list[str]) -> list[NamedMetric]:
    """List the chosen metric and all that are checked, and then the entry's leading ones while there is room.

    Beside a claim only the chosen one is shown, since any other would be read as bearing on that claim.
    """
    metrics = entry.metrics
    chosen = [attachment.metric] if attachment.metric in metrics and attachment.metric else []
    if attachment.claim:
        return [NamedMetric(name, metrics[name]) for name in chosen]
    checked_metrics = [*chosen, *checked_metrics]
    names = [name for name in dict.fromkeys([*checked_metrics, *entry.headline]) if name in metrics]
    checked_count = len(metrics.keys() & checked_metrics)
    return [NamedMetric(name, metrics[name]) for name in names[: max(CARD_METRICS, checked_count)]]


class EvidencePages:
    """Gathers the entries' pages and their list."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.state = catalogue.state
        self._cards = catalogue.cards
        self._catalogue = catalogue
        self._attachments_by_entry = self.state.ledger.attachments_by_entry()

    @cached_property
    def _dependencies(self) -> "DependencyGraph":
        from holdsup.records.reports.impact import DependencyGraph  # it imports networkx, which is slow

        return DependencyGraph(self.state)

    def unsound_entries(self) -> list[UnsoundEntry]:
        """List the entries that are stale or altered, and those that were attached and are missing."""
        self._catalogue.depend_on(EVIDENCE)
        entries = self.state.entries
        staleness = self.state.staleness
        unsound = []
        for id in dict.fromkeys([*entries, *self._attachments_by_entry]):
            status = staleness.shown_status(id)
            if status in NEEDS_ATTENTION:
                places = self._current_places(id)
                unsound.append(UnsoundEntry(id, status, staleness.reason(id), known=id in entries, attached=places))
        return without_paths(unsound)

    def parts(self) -> Iterator[Part]:
        """Yield each entry's page, and then the list of entries."""
        for entry in reversed(self.state.entries.values()):
            yield Part(entry.id, partial(self._entry_page, entry))
        yield Part("list of entries", self._list_pages)

    def _entry_page(self, entry: Entry) -> list[Page]:
        self._catalogue.depend_on(EVIDENCE, *DEPENDENCY_TOPICS)
        return [Page(entry.id, self._context(entry))]

    def _list_pages(self) -> Iterator[Page]:
        self._catalogue.depend_on(EVIDENCE)
        rows = [self.row(entry) for entry in reversed(self.state.entries.values())]
        yield from paginate(["evidence"], rows, ENTRIES_PER_PAGE, EntryListContext)

    def row(self, entry: Entry) -> EntryRow:
        """Return an entry as lists show it."""
        return EntryRow(
            id=entry.id,
            kind=entry.kind,
            state=self.state.staleness.shown_status(entry.id),
            date=entry.created[:DATE_LENGTH],
            model=without_paths(entry.facets.get("model", ""), input_paths(entry)),
            origin=entry.facets.get("origin", ""),
            places=self._current_places(entry.id),
        )

    def _context(self, entry: Entry) -> EntryContext:
        attachments = self._attachments_by_entry.get(entry.id, [])
        details = describe_entry(self.state, entry, attachments)
        dependants = self._dependencies.dependants(entry.id)
        items = [item for attached in attachments if (item := self._catalogue.items.get(attached.code))]
        words = private_words(entry)
        return EntryContext(
            entry=without_words(_fit_to_publish(details, list(input_paths(entry))), words),
            stored_tables=list(details.tables),
            private_words=words,
            places=[self._place(attachment) for attachment in attachments],
            known=self._linkable_entries(entry, details),
            resting=[self._dependant_row(dependant) for dependant in dependants[:MAX_DEPENDANTS]],
            resting_count=len(dependants),
            succession=comparison_with_successors(self.state, entry, items),
        )

    def _linkable_entries(self, entry: Entry, details: EntryDetails) -> list[str]:
        """List the ids that an entry's page names and that have a page: its own, its parents' and those in its log."""
        ids = [entry.id, *(parent["id"] for parent in entry.parents)]
        for act in details.log:
            ids += [act.get("evidence", ""), act.get("successor", "")]
        return sorted({id for id in ids if id in self.state.entries})

    def _dependant_row(self, dependant: "Dependant") -> DependantRow:
        code, _, _ = dependant.code.partition("#")
        return DependantRow(dependant, self._cards.get(code))

    def _current_places(self, id: str) -> list[AttachmentPlace]:
        attachments = self._attachments_by_entry.get(id, [])
        return [self._place(attachment) for attachment in attachments if not attachment.detached]

    def _place(self, attachment: Attachment) -> AttachmentPlace:
        return AttachmentPlace(attachment.code, attachment.claim, self._cards.get(attachment.code))


def _fit_to_publish(details: EntryDetails, known_paths: list[str]) -> EntryDetails:
    """Return an entry's details without what concerns only this machine: its paths, and the drift of its files."""
    provenance = details.provenance.copy()
    provenance.pop("written_names", None)
    if command := provenance.get("command"):
        words = shlex.split(command)
        values = [word.rpartition("=")[2] for word in words]
        known_paths = known_paths + [value for value in values if value not in details.facets.values()]
        provenance["command"] = _join_command(without_paths(words, known_paths))
    return without_paths(details._replace(provenance=provenance, drift=[]), known_paths)


def _join_command(words: list[str]) -> str:
    """Join the words of a shell command whose paths have been cut down."""
    return " ".join(word if word.startswith(HIDDEN_FOLDERS) or word == "&&" else shlex.quote(word) for word in words)
