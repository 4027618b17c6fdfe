"""What each kind of page is rendered from. The fields of a context are the variables of its template.

A record's own templates use these names, so they must stay. A field that is None is left undefined.
"""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from holdsup.records.graph.claims import NoteClaim
from holdsup.records.graph.problems import Problem
from holdsup.records.reports.details import EntryDetails
from holdsup.records.site.comparisons import ShownComparison
from holdsup.records.site.rows import (
    AttachmentPlace,
    BacklinkRow,
    BoardSection,
    CitedNumber,
    CodeAndStatus,
    DependantRow,
    EntryRow,
    EvidenceCard,
    FilterChoice,
    ItemCard,
    ItemHeader,
    LinkedReport,
    LinkRow,
    ListRow,
    SchemeLink,
    SearchedFile,
    TagCount,
    UnsoundEntry,
    WorkSection,
)
from holdsup.records.text.citing import CodeShapes
from holdsup.records.text.remotes import Remote

Row = TypeVar("Row")


class CitationConfig(NamedTuple):
    """The part of the record's config that says what counts as a citation."""

    prefixes: list[str]
    remotes: dict[str, Remote]
    shapes: CodeShapes
    issue_url: str


class SiteContext(NamedTuple):
    """What every template is given, as `site`."""

    title: str
    schemes: list[SchemeLink]  # those that have items
    config: CitationConfig


@dataclass
class HomeContext:
    """The home page."""

    board: list[BoardSection]
    stale: list[UnsoundEntry]
    problems: list[Problem]
    counts: dict[str, int]  # of items, by scheme
    claim_count: int
    evidence_count: int
    tags: list[TagCount]
    worklist: list[WorkSection]


@dataclass
class ItemContext:
    """An item's page, or a journal's. The template is also given the variables of item_view.py."""

    item: ItemHeader
    stamp: int | str  # stands for the body, which is not read unless the page is rendered
    # By the normalised code of each citation, and by the path of each linked journal page. None names no item.
    cards: dict[str, CodeAndStatus | None]
    references: list[str]  # the names of the fields that refer to other items
    links: list[LinkRow]
    backlinks: list[BacklinkRow]  # the first of them
    backlink_count: int
    all_backlinks: str | None  # the name of the page that lists them, if they are too many for this one
    tags: list[str]
    claims: list[NoteClaim]
    source_claims: list[NoteClaim] | None
    numbers: list[CitedNumber]
    problems: list[Problem]
    evidence: list[EvidenceCard]
    report: LinkedReport | None
    comparisons: list[ShownComparison]  # one for each kind of which it has several entries
    link_folders: list[str]  # where its relative links may start


@dataclass
class EntryContext:
    """An entry's page. The template is also given `tables`, from tables.py."""

    entry: EntryDetails
    places: list[AttachmentPlace]  # one for each of the entry's attachments
    known: list[str]  # of the entries that the page names, those that have a page
    resting: list[DependantRow]  # the first of them
    resting_count: int
    succession: ShownComparison | None  # it beside the entries that it superseded, and those that supersede it


@dataclass
class ListingContext(Generic[Row]):
    """One page of a list that may run over several."""

    rows: list[Row]
    total: int  # of the rows on all pages
    pages: list[str]  # their names
    page: int  # the index of this one


@dataclass
class ItemListContext(ListingContext[ListRow]):
    """A list of the items that have a scheme, a status, a tag or a verdict."""

    title: str
    choices: list[FilterChoice]


@dataclass
class ClaimListContext(ListingContext[NoteClaim]):
    """A list of all claims, or of those of one level."""

    choices: list[FilterChoice]


@dataclass
class BacklinkListContext(ListingContext[BacklinkRow]):
    """A list of all that refers to one item."""

    card: ItemCard


class EntryListContext(ListingContext[EntryRow]):
    """The list of all evidence."""


@dataclass
class SearchGroupContext:
    """The search data of one group of items. It has no template."""

    group: str
    files: list[SearchedFile]


@dataclass
class SearchIndexContext:
    """The script that names the groups of search data. It has no template."""

    groups: list[str]


class StaticContext:
    """A file that is copied from the templates as it is."""


TemplateContext = HomeContext | ItemContext | EntryContext | ListingContext
Context = TemplateContext | SearchGroupContext | SearchIndexContext | StaticContext
