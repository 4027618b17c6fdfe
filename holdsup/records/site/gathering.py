"""Gathering every page of the site with its context, from a few queries of the graph."""

from collections import defaultdict
from collections.abc import Iterator

from holdsup.records.site import urls
from holdsup.records.site.catalogue import Catalogue
from holdsup.records.site.contexts import (
    CitationConfig,
    SearchGroupContext,
    SearchIndexContext,
    SiteContext,
    StaticContext,
)
from holdsup.records.site.evidence_pages import EvidencePages
from holdsup.records.site.item_pages import ItemPages
from holdsup.records.site.list_pages import ListPages
from holdsup.records.site.pages import Page
from holdsup.records.site.rows import SchemeLink, SearchedFile
from holdsup.records.text.citing import CodeShapes

STATIC_FILES = ("style.css", "site.js")


def site_context(catalogue: Catalogue) -> SiteContext:
    """Return what every template is given."""
    config = catalogue.state.config
    used_prefixes = {item.scheme for item in catalogue.items.values()}
    schemes = [
        SchemeLink(prefix, urls.listing_name("list", prefix.lower()))
        for prefix in [*config.schemes, *(journal.name for journal in config.journals)]
        if prefix in used_prefixes
    ]
    citing = CitationConfig(list(config.schemes), config.remotes, CodeShapes.of(config), config.issue_url)
    return SiteContext(config.title or "Record", schemes, citing)


def gather_pages(catalogue: Catalogue, as_html: bool) -> Iterator[Page]:
    """Yield every page. Only HTML has search data, a style sheet and a script."""
    evidence = EvidencePages(catalogue)
    lists = ListPages(catalogue)
    yield lists.home_page(evidence.unsound_entries())
    yield from ItemPages(catalogue).pages()
    yield from evidence.pages()
    yield from lists.pages()
    if as_html:
        yield from _search_pages(catalogue)
        for name in STATIC_FILES:
            yield Page(name, StaticContext())


def _search_pages(catalogue: Catalogue) -> Iterator[Page]:
    groups = defaultdict(list)
    for code, item in catalogue.items.items():
        groups[urls.group_name(code)].append(SearchedFile(code, item.path, catalogue.stamps_by_path[item.path]))
    yield Page("search/groups", SearchIndexContext(sorted(groups)))
    for group, files in groups.items():
        yield Page(f"search/{group}", SearchGroupContext(group, files))
