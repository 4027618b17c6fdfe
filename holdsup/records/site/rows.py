"""The rows and cards that pages are made of.

A record's own templates unpack these and read their fields, so the names and the order of the fields must stay.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from holdsup.metrics import Metric
from holdsup.records.checks.results import Report
from holdsup.records.evidence.entry import StoredFigure

if TYPE_CHECKING:
    from holdsup.records.reports.impact import Dependant
    from holdsup.records.reports.tasks import Task


class ItemCard(NamedTuple):
    """What is shown of an item wherever another page names it."""

    code: str
    title: str
    status: str


class ItemHeader(NamedTuple):
    """What an item's own page needs of it, apart from its body."""

    code: str
    title: str
    status: str
    scheme: str
    path: str
    words: int
    fields_json: str


class CodeAndStatus(NamedTuple):
    """What a link in prose needs of the item that it leads to."""

    code: str  # today's, whichever was cited
    status: str


class LinkRow(NamedTuple):
    """An item that the page's item refers to."""

    relation: str
    card: ItemCard


class BacklinkRow(NamedTuple):
    """An item that refers to the page's item."""

    relation: str
    card: ItemCard
    context: str  # for mentions in prose, a line with the sentence of each; it is empty if that is the line above's


class Neighbour(NamedTuple):
    """An item or an entry in the local graph."""

    code: str
    relation: str  # for an entry, its stance; or its state, if it is not current
    title: str


class GraphSide(NamedTuple):
    """What refers to an item, or what the item refers to."""

    shown: list[Neighbour]
    left_out: int


class Neighbourhood(NamedTuple):
    """What an item's local graph draws."""

    incoming: GraphSide
    outgoing: GraphSide


class CitedNumber(NamedTuple):
    """A link from prose to an entry or to one of its metrics."""

    text: str
    entry: str
    metric: str | None
    known: bool  # the entry has a page
    fault: str | None  # why the link does not hold


class LinkedNote(NamedTuple):
    """An item's file, with all that its links need. The fields are described in `ItemContext`."""

    code: str
    title: str
    path: str
    stamp: int | str
    cards: dict[str, CodeAndStatus | None]
    numbers: list[CitedNumber]
    link_folders: list[str]
    named_files: dict[str, list[str]]


class NamedMetric(NamedTuple):
    """A metric with its name."""

    name: str
    metric: Metric


class EvidenceCard(NamedTuple):
    """An entry as it is shown where it is attached. It has all the fields of `AttachmentDetails`."""

    id: str
    kind: str
    target: str
    stance: str
    state: str
    why: str
    claim: str | None
    metrics: list[NamedMetric]
    facets: dict[str, str]
    figure: StoredFigure | None
    known: bool  # the entry has a page
    metric: str | None
    value: float | None


@dataclass
class LinkedReport(Report):
    """A verdict, with which of its entries can be linked to."""

    known: list[str]  # the ids of those that have a page


class AttachmentPlace(NamedTuple):
    """The item or the claim that an entry is attached to."""

    code: str
    claim: str | None
    card: ItemCard | None  # None if the item is gone


class DependantRow(NamedTuple):
    """Something that rests on an entry."""

    dependant: "Dependant"
    card: ItemCard | None  # None if it is an entry, or an item that is gone


class EntryRow(NamedTuple):
    """An entry in the list of all evidence."""

    id: str
    kind: str
    state: str
    date: str
    model: str
    origin: str
    places: list[AttachmentPlace]


class UnsoundEntry(NamedTuple):
    """An entry that is stale, altered or missing."""

    id: str
    state: str
    why: str
    known: bool  # the entry has a page
    attached: list[AttachmentPlace]


class ListRow(NamedTuple):
    """An item in a list of items."""

    code: str
    title: str
    status: str
    verdict: str  # empty if it has no condition


class BoardRow(NamedTuple):
    """An item with a condition, on the home page."""

    code: str
    title: str
    status: str
    alarming: bool
    condition: str


class BoardSection(NamedTuple):
    """The items that have one verdict, on the home page."""

    verdict: str
    total: int
    rows: list[BoardRow]  # the first of them
    page: str  # the name of the page that lists them all


class WorkSection(NamedTuple):
    """A section of the worklist, on the home page."""

    name: str
    title: str
    total: int
    tasks: "list[Task]"  # the first of them
    page: str | None  # the name of the page that lists all their items, if some are left out here


class FilterChoice(NamedTuple):
    """A link to a list that is narrowed to one status or one level."""

    label: str
    total: int
    page: str


class TagCount(NamedTuple):
    """A tag, and how many items have it."""

    tag: str
    total: int


class SchemeLink(NamedTuple):
    """A scheme, and the name of the page that lists its items."""

    prefix: str
    page: str


class SearchedFile(NamedTuple):
    """An item's file, whose text goes into the search data."""

    code: str
    path: str
    stamp: int | str  # stands for the text, which is not read unless it has changed
    tags: list[str]  # borrowed ones too
