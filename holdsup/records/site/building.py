"""Building the site: gather the contexts that a change reaches, render the pages that differ, and tidy the folder."""

import os
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.garbage import collector_paused
from holdsup.parallel import Forks, parallel_map
from holdsup.progress import progress
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.database import Graph
from holdsup.records.graph.problems import Problem
from holdsup.records.site.build_cache import Build, BuildCache, Stored, cache_file
from holdsup.records.site.catalogue import Catalogue
from holdsup.records.site.contexts import SearchGroupContext, SiteContext
from holdsup.records.site.gathering import site_context, site_parts
from holdsup.records.site.ignored import IgnoredFiles
from holdsup.records.site.output import OutputFolder, RenderedPage
from holdsup.records.site.pages import Page
from holdsup.records.site.parts import PartTracker
from holdsup.records.site.searched_items import read_searched_items
from holdsup.records.site.searching import SearchedItem
from holdsup.records.site.signatures import PageHasher
from holdsup.records.site.templates import OVERRIDES_FOLDER, SiteTemplates, find_templates
from holdsup.records.text.config import EVIDENCE_FOLDER

PAGES_PER_BATCH = 60
MAX_PARTS_ONE_BY_ONE = 1000  # for more, it is quicker to read whole tables
MAX_PAGES_WITHOUT_WORKERS = 3 * PAGES_PER_BATCH


class OutputFormat(NamedTuple):
    """A form in which a record can be published."""

    ending: str
    default_folder: str


FORMATS = {"html": OutputFormat(".html", "site"), "markdown": OutputFormat(".md", "site-markdown")}


class Built(NamedTuple):
    """The outcome of a build: the home page, and how many files there are, were written and were removed."""

    home: Path
    files: int
    written: int
    removed: int
    problems: list[Problem]  # items that could not be read, and the like


class _OutdatedPage(NamedTuple):
    page: Page
    part: str
    signature: str  # the hash of all that its files depend on


class _BuildPlan(NamedTuple):
    site: SiteContext
    outdated: list[_OutdatedPage]
    searched_items: dict[str, list[SearchedItem]]  # by group
    build: Build
    facts_by_part: dict[str, bytes]
    problems: list[Problem]


def build(state: RecordState, folder: Path | None, format: str) -> Built:
    """Bring the site in a folder up to date with the record. With no folder, use the format's default."""
    if format not in FORMATS:
        raise HoldsupError(f"'{format}' is not a format", suggest_choice(format, FORMATS))
    ending, default_folder = FORMATS[format]
    folder = _choose_folder(state, folder, default_folder)
    templates = find_templates(state.root)
    ignored = IgnoredFiles(state.root)
    with closing(BuildCache(cache_file(state.graph.cache, folder))) as cache, collector_paused():
        output = OutputFolder(folder, state.root, cache.previous.pages, ignored)
        state = _without_ignored_items(state, ignored)
        with state.graph.frozen():
            plan = _plan_build(state, cache.previous, output, templates, format, ignored)
        if plan.outdated:
            _render_and_write(state.root, plan, templates, ending, output, ignored)
        file_count = output.finish()
        cache.store(Stored(plan.build, plan.facts_by_part, output.pages))
    return Built(folder / f"index{ending}", file_count, output.written_count, output.removed_count, plan.problems)


def _without_ignored_items(state: RecordState, ignored: IgnoredFiles) -> RecordState:
    """Return the record as a clone has it. An ignored item then shows nowhere, not even as a backlink or a count."""
    left_out = ignored.among(state.graph.column("SELECT path FROM files WHERE path LIKE '%.md'"))
    return RecordState(Graph(state.root, left_out), state.hashes) if left_out else state


def _choose_folder(state: RecordState, chosen: Path | None, default: str) -> Path:
    """Return the real path of the output folder. Refuse one where writing could do harm."""
    root = state.root
    named_path = chosen or root / default
    folder = named_path.resolve()
    seems_inside_record = Path(os.path.abspath(named_path)).is_relative_to(root)
    if seems_inside_record and not folder.is_relative_to(root):
        remedy = "Name that folder itself with -o."
        raise HoldsupError("this is a link to a folder outside the record", remedy, chosen or default)
    scheme_folders = [scheme.folder for scheme in state.config.schemes.values()]
    journal_folders = [journal.folder for journal in state.config.journals]
    for name in (EVIDENCE_FOLDER, OVERRIDES_FOLDER, *scheme_folders, *journal_folders):
        source = root / name
        lies_within_source = folder.is_relative_to(source) and source != root  # items may be kept in the root itself
        if lies_within_source or source.is_relative_to(folder):
            raise HoldsupError("the record's own files are here", "Choose another folder with -o.", folder)
    return folder


def _plan_build(
    state: RecordState,
    previous: Stored,
    output: OutputFolder,
    templates: SiteTemplates,
    format: str,
    ignored: IgnoredFiles,
) -> _BuildPlan:
    """Find the pages whose files are not as they should be. The other contexts are dropped at once, to save memory."""
    catalogue = Catalogue(state, ignored)
    site = site_context(catalogue)
    hasher = PageHasher(site, templates, format)
    tracker = PartTracker(catalogue, hasher.setting, previous)
    parts = site_parts(catalogue, as_html=format == "html")
    reached = [part for part in parts if part.name in output.damaged_parts or not tracker.keep_if_unreached(part)]
    output.keep_parts(tracker.facts_by_part)
    catalogue.loads_in_bulk = len(reached) > MAX_PARTS_ONE_BY_ONE
    outdated = []
    for part in reached:
        for page in tracker.gather(part):
            signature = hasher.signature(page.context)
            if not output.keep_if_current(page.name, part.name, signature):
                outdated.append(_OutdatedPage(page, part.name, signature))
    searched_items = {  # read here, since workers must not use our connection
        page.context.group: read_searched_items(state.graph, page.context.files)
        for page, _, _ in outdated
        if isinstance(page.context, SearchGroupContext)
    }
    return _BuildPlan(site, outdated, searched_items, tracker.build, tracker.facts_by_part, catalogue.board().problems)


def _render_and_write(
    root: Path, plan: _BuildPlan, templates: SiteTemplates, ending: str, output: OutputFolder, ignored: IgnoredFiles
) -> None:
    from holdsup.records.site.rendering import Renderer  # it imports Jinja, which an unchanged site does not need

    renderer = Renderer(root, plan.site, templates, ending, plan.searched_items, ignored)
    batches = _split_into_batches(plan.outdated)

    def render_batch(index: int) -> list[RenderedPage]:
        """Render one batch. A fork inherits them all, so it is sent only an index."""
        batch = batches[index]
        all_files = renderer.render_all([outdated.page for outdated in batch])
        return [
            RenderedPage(page.name, part, signature, files)
            for (page, part, signature), files in zip(batch, all_files, strict=True)
        ]

    is_large = len(plan.outdated) > MAX_PAGES_WITHOUT_WORKERS
    workers = Forks.if_safe() if is_large else None
    with (
        parallel_map(render_batch, range(len(batches)), workers, ordered=True) as results,
        progress("render", len(plan.outdated), worth_showing=is_large) as advance,
    ):
        for _, rendered_pages in results:
            output.write(rendered_pages)
            advance(len(rendered_pages))


def _split_into_batches(outdated: list[_OutdatedPage]) -> list[list[_OutdatedPage]]:
    """Split pages into tasks for the workers. A group's search data is slow, so it is a task alone, and goes first."""
    batches = []
    quick_pages = []
    for outdated_page in outdated:
        if isinstance(outdated_page.page.context, SearchGroupContext):
            batches.append([outdated_page])
        else:
            quick_pages.append(outdated_page)
    for start in range(0, len(quick_pages), PAGES_PER_BATCH):
        batches.append(quick_pages[start : start + PAGES_PER_BATCH])
    return batches
