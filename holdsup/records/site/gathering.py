"""The parts of the site, each of which gathers some pages with their contexts."""

from collections.abc import Iterator
from functools import partial

from holdsup.records.site import urls
from holdsup.records.site.catalogue import Catalogue, group_by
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
from holdsup.records.site.parts import Part
from holdsup.records.site.rows import SchemeLink, SearchedFile
from holdsup.records.site.signatures import short_hash
from holdsup.records.text.citing import CodeShapes

STATIC_FILES = ("style.css", "site.js")


def site_context(catalogue: Catalogue) -> SiteContext:
    """Return what every template is given."""
    config = catalogue.state.config
    used_prefixes = set(catalogue.schemes_by_code.values())
    schemes = [
        SchemeLink(prefix, urls.listing_name("list", prefix.lower()))
        for prefix in [*config.schemes, *(journal.name for journal in config.journals)]
        if prefix in used_prefixes
    ]
    citing = CitationConfig(list(config.schemes), config.remotes, CodeShapes.of(config), config.issue_url)
    return SiteContext(config.title or "Record", schemes, citing)


def site_parts(catalogue: Catalogue, as_html: bool) -> Iterator[Part]:
    """Yield every part of the site. Only HTML has search data, a style sheet and a script."""
    evidence = EvidencePages(catalogue)
    lists = ListPages(catalogue)
    yield Part("home", lambda: [lists.home_page(evidence.unsound_entries())])
    yield from ItemPages(catalogue).parts()
    yield from evidence.parts()
    yield from lists.parts()
    if as_html:
        yield from _search_parts(catalogue)
        yield Part("static files", lambda: [Page(name, StaticContext()) for name in STATIC_FILES])


def _search_parts(catalogue: Catalogue) -> Iterator[Part]:
    """Yield a part for each group of search data. Its members are in its name, so a new member makes a new part."""
    groups = group_by(catalogue.schemes_by_code, urls.group_name)
    yield Part(f"search {sorted(groups)}", lambda: [Page("search/groups", SearchIndexContext(sorted(groups)))])
    for group, codes in groups.items():
        yield Part(f"search {group} {short_hash(codes)}", partial(_search_group, catalogue, group, codes))


def _search_group(catalogue: Catalogue, group: str, codes: list[str]) -> list[Page]:
    files = [SearchedFile(code, catalogue.items[code].path, catalogue.stamps[code]) for code in codes]
    return [Page(f"search/{group}", SearchGroupContext(group, files))]
