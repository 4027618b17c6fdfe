"""What each kind of page is rendered from. The fields of a context are the variables of its template.

A record's own templates use these names, so they must stay. A field that is None is left undefined.
"""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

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
    LinkedNote,
    LinkedReport,
    LinkRow,
    ListRow,
    Neighbourhood,
    SchemeLink,
    SearchedFile,
    TagCount,
    UnsoundEntry,
    WorkSection,
)
from holdsup.records.site.searching import SearchedItem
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
    backlink_headings: dict[str, str]  # by relation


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
    lacking: dict[str, list[str]]  # what keeps each item on the board from being met, by its code


@dataclass
class ItemContext:
    """An item's page, or a journal's. The template is also given the variables of item_view.py."""

    item: ItemHeader
    stamp: int | str  # stands for the body, which is not read unless the page is rendered
    # By the normalised code of each citation, and by the path of each linked journal page. None names no item.
    cards: dict[str, CodeAndStatus | None]
    references: list[str]  # the names of the fields that refer to other items
    links: list[LinkRow]  # those with a named relation
    neighbours: Neighbourhood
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
    named_files: dict[str, list[str]]  # the paths of the files that have each name in its wiki links
    embedded: dict[str, LinkedNote]  # by code


@dataclass
class EntryContext:
    """An entry's page. The template is also given `tables`, from tables.py."""

    entry: EntryDetails
    stored_tables: list[str]  # their names, with nothing hidden
    private_words: list[str]  # to hide in the names of tables and columns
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
    preset: dict[str, str]  # the filter that gives this list from all items
    codes: list[str]  # those of the whole list, if no filter gives it


@dataclass
class ClaimListContext(ListingContext[NoteClaim]):
    """A list of all claims, or of those of one level."""

    choices: list[FilterChoice]
    preset: dict[str, str]  # the filter that gives this list from all claims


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
class EntrySearchContext:
    """The search data of one group of entries. It has no template."""

    group: str
    entries: list[SearchedItem]


@dataclass
class CardsContext:
    """The cards of one group of items or entries, for the scripts. It has no template."""

    cards: list[dict[str, Any]]


@dataclass
class ClaimDataContext:
    """The claims of one group of items, for the scripts. It has no template."""

    claims: list[NoteClaim]


@dataclass
class DataContext:
    """Data that goes to the scripts as it is. It has no template."""

    data: dict[str, Any]


class SearchPageContext:
    """The page on which a script lists all the hits of a query."""


class GraphPageContext:
    """The page on which a script draws the graph."""


class StaticContext:
    """A file that is copied from the templates as it is."""


TemplateContext = HomeContext | ItemContext | EntryContext | ListingContext | SearchPageContext | GraphPageContext
ScriptDataContext = SearchGroupContext | EntrySearchContext | CardsContext | ClaimDataContext | DataContext
Context = TemplateContext | ScriptDataContext | StaticContext
