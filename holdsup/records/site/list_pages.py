"""Gathering the contexts of the home page, and of the lists of items and of claims."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from operator import attrgetter

from holdsup.records.checks.results import VERDICTS, ClauseResult, Report
from holdsup.records.reports.needs import all_that_is_lacking
from holdsup.records.reports.tasks import EVIDENCE, FAULT, SECTION_TITLES, Task
from holdsup.records.site import urls
from holdsup.records.site.catalogue import Catalogue, group_by
from holdsup.records.site.contexts import ClaimListContext, HomeContext, ItemListContext
from holdsup.records.site.pages import Page, paginate
from holdsup.records.site.parts import Part
from holdsup.records.site.private_names import private_words, without_words
from holdsup.records.site.private_paths import without_paths
from holdsup.records.site.rows import BoardRow, BoardSection, FilterChoice, ListRow, TagCount, UnsoundEntry, WorkSection
from holdsup.records.text.claims import LEVELS
from holdsup.records.text.comments import visible_text
from holdsup.records.text.tags import tag_key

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

    def parts(self) -> Iterator[Part]:
        """Yield the lists, in parts that depend on different things."""
        yield Part("lists by scheme", self._lists_by_scheme)
        yield Part("lists by tag", self._lists_by_tag)
        yield Part("lists by verdict and task", self._lists_by_verdict_and_task)
        yield Part("lists of claims", self._claim_lists)

    def home_page(self, unsound_entries: list[UnsoundEntry]) -> Page:
        """Return the home page."""
        catalogue = self.catalogue
        catalogue.depend_on("standing", "claims", "evidence")
        reports_by_verdict = self._reports_by_verdict()
        tasks = _tasks_by_section(catalogue)
        catalogue.depend_on_each("card", (task.code for section in tasks.values() for task in section[:MAX_TASKS]))
        tag_counts = Counter(map(tag_key, chain.from_iterable(catalogue.tags.all().values())))
        spellings = catalogue.tag_spellings
        on_board = chain.from_iterable(reports[:MAX_BOARD_ROWS] for reports in reports_by_verdict.values())
        waiting = [clause for report in reports_by_verdict.get("waiting", []) for clause in report.clauses]
        words = private_words(*map(catalogue.state.readable_entry, set(_entries_in_hints(waiting))))
        context = HomeContext(
            board=[_board_section(verdict, reports_by_verdict.get(verdict, [])) for verdict in VERDICTS],
            stale=unsound_entries[:MAX_FAULTS],
            problems=catalogue.board().problems[:MAX_FAULTS],
            counts=dict(Counter(catalogue.schemes_by_code.values())),
            claim_count=catalogue.state.graph.column("SELECT count(*) FROM claims JOIN items USING (path)")[0],
            evidence_count=len(catalogue.state.entries),
            tags=[TagCount(spellings[key], total) for key, total in sorted(tag_counts.items())],
            worklist=without_words([_work_section(name, tasks[name]) for name in WORK_TITLES], words),
            lacking=without_words(without_paths({report.code: _lacks_of(report) for report in on_board}), words),
        )
        return Page("index", context)

    def _reports_by_verdict(self) -> dict[str, list[Report]]:
        reports = [report for report in self.catalogue.board().items if not report.ended]
        reports.sort(key=attrgetter("alarming"), reverse=True)
        return group_by(reports, attrgetter("verdict"))

    def _rows(self, codes: Iterable[str]) -> list[ListRow]:
        """List the rows of some items. The caller declares that it depends on their cards and their reports."""
        return list(map(self._row_by_code.__getitem__, codes))

    @cached_property
    def _row_by_code(self) -> dict[str, ListRow]:
        """Each item's row, which is made once though it is in several lists."""
        verdicts = {code: report.verdict for code, report in self.catalogue.reports.unnoted().items()}
        return {code: ListRow(*card, verdicts.get(code, "")) for code, card in self.catalogue.cards.unnoted().items()}

    def _lists_by_scheme(self) -> Iterator[Page]:
        self.catalogue.depend_on("card", "report")
        schemes = self.catalogue.schemes_by_code
        for scheme, codes in group_by(schemes, schemes.__getitem__).items():
            yield from _scheme_lists(scheme, self._rows(codes))

    def _lists_by_tag(self) -> Iterator[Page]:
        self.catalogue.depend_on("card", "report")
        tags = self.catalogue.tags.all()
        codes_by_tag = defaultdict(list)
        for code in self.catalogue.schemes_by_code:
            for tag in tags.get(code, ()):
                codes_by_tag[tag_key(tag)].append(code)
        spellings = self.catalogue.tag_spellings
        for key, codes in codes_by_tag.items():
            yield from _item_list(["tag", key], self._rows(codes), f"Tagged {spellings[key]}", preset={"tag": key})

    def _lists_by_verdict_and_task(self) -> Iterator[Page]:
        for verdict, reports in self._reports_by_verdict().items():
            if len(reports) > MAX_BOARD_ROWS:
                self.catalogue.depend_on_each("card", (report.code for report in reports))
                rows = self._rows(report.code for report in reports)
                yield from _item_list(["board", verdict], rows, title=f"Conditions: {verdict}")
        tasks = _tasks_by_section(self.catalogue)
        for name, title in SECTION_TITLES.items():
            if len(tasks[name]) > MAX_TASKS:
                codes = dict.fromkeys(task.code for task in tasks[name])
                self.catalogue.depend_on_each("card", codes)
                yield from _item_list(["todo", name], self._rows(codes), title)

    def _claim_lists(self) -> Iterator[Page]:
        claims = list(chain.from_iterable(self.catalogue.claims.all().values()))
        claims_by_level = group_by(claims, attrgetter("level"))
        choices = [FilterChoice("all", len(claims), urls.listing_name("claims"))]
        for level in LEVELS:
            if level in claims_by_level:
                choices.append(FilterChoice(level, len(claims_by_level[level]), urls.listing_name("claims", level)))
        make_context = partial(ClaimListContext, choices=choices)
        yield from paginate(["claims"], claims, CLAIMS_PER_PAGE, partial(make_context, preset={}))
        for level, level_claims in claims_by_level.items():
            make_level_context = partial(make_context, preset={"level": level})
            yield from paginate(["claims", level], level_claims, CLAIMS_PER_PAGE, make_level_context)


def _work_section(name: str, tasks: list[Task]) -> WorkSection:
    if name == EVIDENCE:
        return WorkSection(name, WORK_TITLES[name], len(tasks), without_paths(tasks[:MAX_FAULTS]), page=None)
    page = urls.listing_name("todo", name) if len(tasks) > MAX_TASKS else None
    shown = [replace(task, reason=without_paths(task.reason)) for task in tasks[:MAX_TASKS]]
    return WorkSection(name, WORK_TITLES[name], len(tasks), shown, page)


def _board_section(verdict: str, reports: list[Report]) -> BoardSection:
    rows = [_board_row(report) for report in reports[:MAX_BOARD_ROWS]]
    return BoardSection(verdict, len(reports), rows, urls.listing_name("board", verdict))


def _tasks_by_section(catalogue: Catalogue) -> dict[str, list[Task]]:
    """Return the worklist with its entries set apart, and without the faults, which the page shows above it."""
    sections = catalogue.tasks()
    broken = sections["broken"]
    sections["broken"] = [task for task in broken if task.kind not in (EVIDENCE, FAULT)]
    sections[EVIDENCE] = [task for task in broken if task.kind == EVIDENCE]
    return sections


def _entries_in_hints(clauses: list[ClauseResult]) -> Iterator[str]:
    """Yield the entries whose names may be suggested where some clauses say what they lack."""
    for clause in clauses:
        if clause.value is None:
            yield from (entry.id for entry in clause.entries if entry.result != "pass")
            yield from _entries_in_hints(clause.clauses)


def _lacks_of(report: Report) -> list[str]:
    """List what keeps an item from being met. Its card already shows its condition, which a review would repeat."""
    condition = f": {' '.join(visible_text(report.condition).split())}"
    return [
        f"{lack.removesuffix(condition)}." if lack.endswith(condition) else lack for lack in all_that_is_lacking(report)
    ]


def _board_row(report: Report) -> BoardRow:
    one_line_condition = " ".join(visible_text(report.condition).split())
    return BoardRow(report.code, report.title, report.status, report.alarming, one_line_condition)


def _scheme_lists(scheme: str, rows: list[ListRow]) -> Iterator[Page]:
    """Yield the list of all of a scheme's items, and one for each status."""
    name_parts = ["list", scheme.lower()]
    rows_by_status = group_by(rows, attrgetter("status"))
    choices = [FilterChoice("all", len(rows), urls.listing_name(*name_parts))]
    if list(rows_by_status) == [""]:  # as in a journal
        yield from _item_list(name_parts, rows, scheme, preset={"scheme": scheme})
        return
    for status in sorted(rows_by_status):
        page = urls.listing_name(*name_parts, status)
        choices.append(FilterChoice(status or "no status", len(rows_by_status[status]), page))
    yield from _item_list(name_parts, rows, scheme, {"scheme": scheme}, choices)
    for status, status_rows in rows_by_status.items():
        preset = {"scheme": scheme, "status": status} if status else None
        yield from _item_list([*name_parts, status], status_rows, scheme, preset, choices)


def _item_list(
    name_parts: list[str],
    rows: list[ListRow],
    title: str,
    preset: dict[str, str] | None = None,
    choices: Sequence[FilterChoice] = (),
) -> Iterator[Page]:
    """Return the pages of a list. Without a `preset` filter that gives its items, each page names them all."""
    codes = [] if preset else [row.code for row in rows]
    make_context = partial(ItemListContext, title=title, choices=list(choices), preset=preset or {}, codes=codes)
    return paginate(name_parts, rows, ITEMS_PER_PAGE, make_context)
