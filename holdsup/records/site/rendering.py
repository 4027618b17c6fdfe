"""Rendering a page's context as files, through our templates or, in a sandbox, the record's own."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from holdsup import __version__
from holdsup.digests import file_stamp
from holdsup.errors import HoldsupError, first_line
from holdsup.files import read_text
from holdsup.metrics import Metric, format_cell, format_number, format_values
from holdsup.records.checks.results import result_word
from holdsup.records.evidence.entry import DOCUMENT, StoredFigure
from holdsup.records.graph.claims import NoteClaim
from holdsup.records.reports.details import EntryDetails
from holdsup.records.site import contexts, searching, urls
from holdsup.records.site.data_scripts import data_script
from holdsup.records.site.entry_links import link_entry_ids
from holdsup.records.site.forest import Forest
from holdsup.records.site.html_backlinks import backlinks_html
from holdsup.records.site.ignored import IgnoredFiles
from holdsup.records.site.item_view import ItemView, complete_as_html, read_item
from holdsup.records.site.links import LinkResolver
from holdsup.records.site.markdown_text import escape_markdown, quote_url
from holdsup.records.site.metrics_download import metrics_csv
from holdsup.records.site.output import RenderedFiles
from holdsup.records.site.pages import Page
from holdsup.records.site.short_texts import html_with_math, markdown_with_math, plain_with_math
from holdsup.records.site.svg import clean_svg, svg_uri
from holdsup.records.site.templates import SiteTemplates
from holdsup.records.site.to_html import HtmlRenderer
from holdsup.records.site.to_markdown import rewrite_markdown
from holdsup.records.text.citing import citation_matcher
from holdsup.records.text.config import EVIDENCE_FOLDER
from holdsup.records.text.vocabulary import ENDED

if TYPE_CHECKING:
    from holdsup.records.site.tables import TablePreview

TEMPLATE_NAMES: dict[type, str] = {
    contexts.HomeContext: "home",
    contexts.ItemContext: "item",
    contexts.EntryContext: "evidence",
    contexts.ItemListContext: "list",
    contexts.ClaimListContext: "claims",
    contexts.BacklinkListContext: "backlinks",
    contexts.EntryListContext: "entries",
    contexts.SearchPageContext: "search",
    contexts.GraphPageContext: "graph",
}


class _ByArgument(dict[str, Markup]):
    """What a macro gives for each argument. In a long list, looking that up is far quicker than calling the macro."""

    def __init__(self, macro: Callable[[str], Markup]) -> None:
        self._macro = macro

    def __missing__(self, argument: str) -> Markup:
        self[argument] = self._macro(argument)
        return self[argument]


# A record's own templates use these names, so they must stay.
GLOBALS = {"ENDED": ENDED, "listing": urls.listing_name, "result_word": result_word, "by_argument": _ByArgument}
FILTERS: dict[str, Callable[..., str]] = {
    "short": format_number,
    "seen": format_values,
    "cell": format_cell,
    "metric": Metric.__str__,
    "text": escape_markdown,
    "address": quote_url,
    "thousands": "{:,}".format,
    "label": lambda name: name.replace("_", " "),
}


class _OpenItem(NamedTuple):
    """An item whose page is being rendered."""

    view: ItemView
    links: LinkResolver


class Renderer:
    """Renders pages in one format. It may run in a forked process, so it never uses the graph."""

    def __init__(
        self,
        root: Path,
        site: contexts.SiteContext,
        templates: SiteTemplates,
        ending: str,
        searched_items: Mapping[str, Sequence[searching.SearchedItem]],
        ignored: IgnoredFiles,
    ) -> None:
        self.root = root
        self.ignored = ignored
        self.site = site
        self.templates = templates
        self.ending = ending
        self.as_html = ending == ".html"
        self.searched_items = searched_items  # by group

    def render_all(self, pages: Sequence[Page]) -> list[RenderedFiles]:
        """Return the files of each of some pages.

        All items are read, then their Markdown is rendered, and then the templates are filled. That keeps each step's
        code in the processor's caches, and takes about a quarter less time than one page after another.
        """
        contexts_by_name = {name: context for name, context in pages if isinstance(context, contexts.ItemContext)}
        items = {name: self._read_item(context) for name, context in contexts_by_name.items()}
        for name, item in items.items():
            with self._reporting_errors(name):
                self._render_markdown(item, contexts_by_name[name])
        return [self._render(page, items.get(page.name)) for page in pages]

    def _links(self, context: contexts.ItemContext | None = None) -> LinkResolver:
        return LinkResolver(self.root, self.site.config, self.ending, context, self.ignored)

    def _read_item(self, context: contexts.ItemContext) -> _OpenItem:
        links = self._links(context)
        return _OpenItem(read_item(self.root, context, links), links)

    def _render_markdown(self, item: _OpenItem, context: contexts.ItemContext) -> None:
        if self.as_html:
            complete_as_html(item.view, context, item.links, self._render_claim_cell)
        else:
            item.view.body = rewrite_markdown(item.view.body, item.links, is_body=True)

    def _render(self, page: Page, item: _OpenItem | None) -> RenderedFiles:
        match page.context:
            case contexts.StaticContext():
                files = {page.name: self.templates.paths[page.name].read_bytes()}
            case contexts.DataContext(data=data):
                files = data_script(page.name, data)
            case contexts.CardsContext(cards=cards):
                files = data_script(page.name, list(map(_with_title_html, cards)))
            case contexts.ClaimDataContext(claims=claims):
                return self._render_claim_data(page.name, claims)
            case contexts.SearchGroupContext(group=group):
                files = searching.group_files(group, self.searched_items[group])
            case contexts.EntrySearchContext(group=group, entries=entries):
                files = searching.group_files(group, entries)
            case _:
                with self._reporting_errors(page.name):
                    return self._render_template(page, item)
        return RenderedFiles(files, source_stamps={})

    def _render_claim_data(self, name: str, claims: list[NoteClaim]) -> RenderedFiles:
        """Return claims for the scripts, with their cells as HTML."""
        links = self._links()
        inline = HtmlRenderer(links).render_inline
        data = [
            claim._asdict() | {cell: inline(getattr(claim, cell)) for cell in ("claim", "strength", "support")}
            for claim in claims
        ]
        return RenderedFiles(data_script(name, data) | links.files, links.source_stamps)

    @contextmanager
    def _reporting_errors(self, page_name: str) -> Iterator[None]:
        """Turn the faults of a record's own templates into errors for people."""
        try:
            yield
        except jinja2.TemplateSyntaxError as error:
            path = self.templates.paths.get(error.name or "")
            raise HoldsupError(first_line(error), "Mend the template.", path, error.lineno) from None
        except Exception as error:
            if not self.templates.has_overrides or isinstance(error, HoldsupError):
                raise
            cause = f"a template failed on {page_name} ({first_line(error)})"
            raise HoldsupError(cause, "Mend it, in holdsup-templates/.") from None

    def _render_template(self, page: Page, item: _OpenItem | None) -> RenderedFiles:
        context = page.context
        links = item.links if item else self._links()
        variables = _defined_fields(context)
        variables["name"] = page.name
        variables["inline"] = HtmlRenderer(links).render_inline if self.as_html else partial(_inline_markdown, links)
        variables["figure"] = partial(self._publish_figure, links)
        variables["forest"] = partial(self._publish_forest, links, page.name)
        if item:
            variables |= _defined_fields(item.view)
        elif isinstance(context, contexts.EntryContext):
            variables["tables"] = [self._publish_table(links, context, name) for name in context.stored_tables]
            variables["metrics_download"] = partial(self._publish_metrics, links, context.entry)
        text = self._environment.get_template(TEMPLATE_NAMES[type(context)] + self.ending).render(variables)
        if self.as_html:
            text = link_entry_ids(text, partial(self._is_other_entry, links, page.name))
        files = {page.name + self.ending: text.encode(errors="replace"), **links.files}
        return RenderedFiles(files, links.source_stamps)

    def _is_other_entry(self, links: LinkResolver, page_name: str, id: str) -> bool:
        """Say whether an id is that of another page. The page is made again when the entry comes or goes."""
        if id == page_name:
            return False
        path = f"{EVIDENCE_FOLDER}/{id}/{DOCUMENT}"
        links.source_stamps[path] = file_stamp(self.root / path)
        return links.source_stamps[path] is not None

    def _render_claim_cell(self, *arguments: Any) -> str:
        """Call the macro `claim_cell`. A record without claims need not have it in its own parts.html."""
        return self._parts.claim_cell(*arguments)

    def _publish_figure(self, links: LinkResolver, id: str, figure: StoredFigure) -> str:
        """Return the URL of an entry's figure. HTML holds an SVG inline; any other is a file."""
        data = (self.root / EVIDENCE_FOLDER / id / figure.file).read_bytes()
        if figure.file.endswith(".svg"):
            data = clean_svg(data)
            if self.as_html:
                return svg_uri(data)
        name = f"media/{id}-{figure.file}"
        links.files[name] = data
        return name

    def _publish_forest(self, links: LinkResolver, page_name: str, plot: Forest) -> str:
        """Return the URL of a forest plot as a file of its own, which Markdown needs."""
        data = self._environment.get_template("forest.svg").render(plot=plot).encode(errors="replace")
        name = f"media/{page_name}-forest-{hashlib.sha256(data).hexdigest()[:8]}.svg"
        links.files[name] = data
        return name

    def _publish_table(self, links: LinkResolver, context: contexts.EntryContext, name: str) -> "TablePreview":
        from holdsup.records.site.tables import publish_table  # it imports pandas

        preview, files = publish_table(self.root, context.entry.id, name, self.as_html, context.private_words)
        links.files.update(files)
        return preview

    def _publish_metrics(self, links: LinkResolver, entry: EntryDetails) -> str:
        """Return the URL of an entry's metrics as CSV."""
        name = f"data/{entry.id}.metrics.csv"
        links.files[name] = metrics_csv(entry.metrics)
        return name

    @cached_property
    def _parts(self) -> Any:
        return self._environment.get_template("parts.html").module

    @cached_property
    def _environment(self) -> jinja2.Environment:
        # The sandbox costs time, and our own templates do not need it.
        environment_class = ImmutableSandboxedEnvironment if self.templates.has_overrides else jinja2.Environment
        environment = environment_class(
            loader=jinja2.FunctionLoader(self._load_template),
            autoescape=self.as_html,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            bytecode_cache=self._bytecode_cache(),
        )
        environment.globals.update(GLOBALS, site=self.site)
        environment.globals["backlinks_html"] = partial(backlinks_html, self.site.backlink_headings)
        environment.filters.update(FILTERS)
        environment.filters["math"] = html_with_math if self.as_html else markdown_with_math
        environment.filters["plain"] = partial(plain_with_math, citation_matcher(self.site.config.shapes))
        return environment

    def _bytecode_cache(self) -> jinja2.BytecodeCache | None:
        """Return where our compiled templates are kept: in this user's temporary files, never in a record."""
        if self.templates.has_overrides:
            return None
        try:
            return jinja2.FileSystemBytecodeCache(
                pattern=f"holdsup-{__version__}-{jinja2.__version__}-%s{self.ending}.cache"
            )
        except (OSError, RuntimeError):  # there is no safe temporary folder
            return None

    def _load_template(self, name: str) -> tuple[str, str, None] | None:
        """Return what Jinja asks of a loader: the source, the name for errors, and no test of freshness."""
        path = self.templates.paths.get(name)
        return (read_text(path), name, None) if path else None


def _defined_fields(variables: contexts.Context | ItemView) -> dict[str, Any]:
    return {name: value for name, value in vars(variables).items() if value is not None}


def _with_title_html(card: dict[str, Any]) -> dict[str, Any]:
    """Add its title as HTML to a card for the scripts, if the title holds a formula."""
    title = html_with_math(card["title"])
    return card | {"html": title} if isinstance(title, Markup) and "<math" in title else card


def _inline_markdown(links: LinkResolver, text: str) -> str:
    """Rewrite a field or a cell for the site, on one line."""
    return " ".join(rewrite_markdown(text, links).split())
