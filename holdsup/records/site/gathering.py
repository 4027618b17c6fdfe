"""The parts of the site, each of which gathers some pages with their contexts."""

from collections.abc import Iterator

from holdsup.records.site import urls
from holdsup.records.site.backlinks import backlink_headings
from holdsup.records.site.catalogue import Catalogue
from holdsup.records.site.contexts import (
    CitationConfig,
    GraphPageContext,
    SearchPageContext,
    SiteContext,
    StaticContext,
)
from holdsup.records.site.data_pages import DataPages
from holdsup.records.site.evidence_pages import EvidencePages
from holdsup.records.site.item_pages import ItemPages
from holdsup.records.site.list_pages import ListPages
from holdsup.records.site.pages import Page
from holdsup.records.site.parts import Part
from holdsup.records.site.rows import SchemeLink
from holdsup.records.text.citing import CodeShapes

# The first loads the others.
SCRIPTS = "site cards words ranking excerpts search previews batches tables lists filters edges graph sentences".split()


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
    return SiteContext(config.title or "Record", schemes, citing, backlink_headings(config))


def site_parts(catalogue: Catalogue, as_html: bool) -> Iterator[Part]:
    """Yield every part of the site. Only HTML has search data, style sheets and scripts."""
    evidence = EvidencePages(catalogue)
    lists = ListPages(catalogue)
    yield Part("home", lambda: [lists.home_page(evidence.unsound_entries())])
    yield from ItemPages(catalogue).parts()
    yield from evidence.parts()
    yield from lists.parts()
    if as_html:
        yield from DataPages(catalogue, evidence).parts()
        yield Part("static files", _static_pages)


def _static_pages() -> Iterator[Page]:
    yield Page("search", SearchPageContext())
    yield Page("graph", GraphPageContext())
    yield Page("style.css", StaticContext())
    yield Page("prose.css", StaticContext())
    for name in SCRIPTS:
        yield Page(f"{name}.js", StaticContext())
