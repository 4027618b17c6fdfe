"""Gathering the contexts of the home page, and of the lists of items and of claims."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter

from holdsup.records.checks.results import VERDICTS, Report
from holdsup.records.reports.tasks import EVIDENCE, FAULT, SECTION_TITLES, Task
from holdsup.records.reports.todo import TaskFinder
from holdsup.records.site import urls
from holdsup.records.site.catalogue import Catalogue, group_by
from holdsup.records.site.contexts import ClaimListContext, HomeContext, ItemListContext
from holdsup.records.site.pages import Page, paginate
from holdsup.records.site.private_paths import without_paths
from holdsup.records.site.rows import BoardRow, BoardSection, FilterChoice, ListRow, TagCount, UnsoundEntry, WorkSection
from holdsup.records.text.claims import LEVELS

MAX_BOARD_ROWS = 40  # of each verdict, on the home page
MAX_TASKS = 10  # of each section of the worklist, on the home page
MAX_FAULTS = 200  # of the unsound entries, and again of the problems, on the home page
WORK_TITLES = {"broken": SECTION_TITLES["broken"], EVIDENCE: "Evidence that needs attention"} | SECTION_TITLES
ITEMS_PER_PAGE = 1000
CLAIMS_PER_PAGE = 500


class ListPages:
    """Gathers the pages that give an overview of the items."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        reports = [report for report in catalogue.board.items if report.code in catalogue.items and not report.ended]
        reports.sort(key=attrgetter("alarming"), reverse=True)
        self._reports_by_verdict = group_by(reports, attrgetter("verdict"))
        self._tasks = _tasks_by_section(catalogue)
        self._rows_by_code: dict[str, ListRow] = {}
        self._rows_by_scheme: defaultdict[str, list[ListRow]] = defaultdict(list)
        self._rows_by_tag: defaultdict[str, list[ListRow]] = defaultdict(list)
        for code, item in catalogue.items.items():
            report = catalogue.reports.get(code)
            row = ListRow(code, item.title, item.status, report.verdict if report else "")
            self._rows_by_code[code] = row
            self._rows_by_scheme[item.scheme].append(row)
            for tag in catalogue.tags.get(code, ()):
                self._rows_by_tag[tag].append(row)

    def home_page(self, unsound_entries: list[UnsoundEntry]) -> Page:
        """Return the home page."""
        catalogue = self.catalogue
        context = HomeContext(
            board=[self._board_section(verdict) for verdict in VERDICTS],
            stale=unsound_entries[:MAX_FAULTS],
            problems=catalogue.board.problems[:MAX_FAULTS],
            counts={scheme: len(rows) for scheme, rows in self._rows_by_scheme.items()},
            claim_count=len(catalogue.claims),
            evidence_count=len(catalogue.state.entries),
            tags=sorted(TagCount(tag, len(rows)) for tag, rows in self._rows_by_tag.items()),
            worklist=[self._work_section(name) for name in WORK_TITLES],
        )
        return Page("index", context)

    def _work_section(self, name: str) -> WorkSection:
        tasks = self._tasks[name]
        if name == EVIDENCE:
            return WorkSection(name, WORK_TITLES[name], len(tasks), without_paths(tasks[:MAX_FAULTS]), page=None)
        page = urls.listing_name("todo", name) if len(tasks) > MAX_TASKS else None
        shown = [replace(task, reason=without_paths(task.reason)) for task in tasks[:MAX_TASKS]]
        return WorkSection(name, WORK_TITLES[name], len(tasks), shown, page)

    def _board_section(self, verdict: str) -> BoardSection:
        reports = self._reports_by_verdict.get(verdict, [])
        rows = [_board_row(report) for report in reports[:MAX_BOARD_ROWS]]
        return BoardSection(verdict, len(reports), rows, urls.listing_name("board", verdict))

    def pages(self) -> Iterator[Page]:
        """Yield the lists of items by scheme, status, tag, verdict and task, and the lists of claims."""
        for scheme, rows in self._rows_by_scheme.items():
            yield from _scheme_lists(scheme, rows)
        for tag, rows in self._rows_by_tag.items():
            yield from _item_list(["tag", tag], rows, title=f"Tagged {tag}")
        for verdict, reports in self._reports_by_verdict.items():
            if len(reports) > MAX_BOARD_ROWS:
                rows = [self._rows_by_code[report.code] for report in reports]
                yield from _item_list(["board", verdict], rows, title=f"Conditions: {verdict}")
        for name, title in SECTION_TITLES.items():
            if len(self._tasks[name]) > MAX_TASKS:
                codes = dict.fromkeys(task.code for task in self._tasks[name])
                yield from _item_list(["todo", name], [self._rows_by_code[code] for code in codes], title)
        yield from self._claim_lists()

    def _claim_lists(self) -> Iterator[Page]:
        claims = self.catalogue.claims
        claims_by_level = group_by(claims, attrgetter("level"))
        choices = [FilterChoice("all", len(claims), urls.listing_name("claims"))]
        for level in LEVELS:
            if level in claims_by_level:
                choices.append(FilterChoice(level, len(claims_by_level[level]), urls.listing_name("claims", level)))
        make_context = partial(ClaimListContext, choices=choices)
        yield from paginate(["claims"], claims, CLAIMS_PER_PAGE, make_context)
        for level, level_claims in claims_by_level.items():
            yield from paginate(["claims", level], level_claims, CLAIMS_PER_PAGE, make_context)


def _tasks_by_section(catalogue: Catalogue) -> dict[str, list[Task]]:
    """Return the worklist with its entries set apart, and without the faults, which the page shows above it."""
    sections = TaskFinder(catalogue.state, catalogue.board).sections()
    broken = sections["broken"]
    sections["broken"] = [task for task in broken if task.kind not in (EVIDENCE, FAULT)]
    sections[EVIDENCE] = [task for task in broken if task.kind == EVIDENCE]
    return sections


def _board_row(report: Report) -> BoardRow:
    one_line_condition = " ".join(report.condition.split())
    return BoardRow(report.code, report.title, report.status, report.alarming, one_line_condition)


def _scheme_lists(scheme: str, rows: list[ListRow]) -> Iterator[Page]:
    """Yield the list of all of a scheme's items, and one for each status."""
    name_parts = ["list", scheme.lower()]
    rows_by_status = group_by(rows, attrgetter("status"))
    choices = [FilterChoice("all", len(rows), urls.listing_name(*name_parts))]
    if list(rows_by_status) == [""]:  # as in a journal
        yield from _item_list(name_parts, rows, title=scheme)
        return
    for status in sorted(rows_by_status):
        page = urls.listing_name(*name_parts, status)
        choices.append(FilterChoice(status or "no status", len(rows_by_status[status]), page))
    yield from _item_list(name_parts, rows, title=scheme, choices=choices)
    for status, status_rows in rows_by_status.items():
        yield from _item_list([*name_parts, status], status_rows, title=scheme, choices=choices)


def _item_list(
    name_parts: list[str], rows: list[ListRow], title: str, choices: Sequence[FilterChoice] = ()
) -> Iterator[Page]:
    return paginate(name_parts, rows, ITEMS_PER_PAGE, partial(ItemListContext, title=title, choices=list(choices)))
