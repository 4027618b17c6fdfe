"""The worklist: what is broken, what is ready to promote, what is undecided, and what is in tension."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from holdsup.errors import HoldsupError
from holdsup.records.checks.board_cache import board_of
from holdsup.records.checks.footing import describe_premises
from holdsup.records.checks.results import VERDICTS, Board, Report, list_some
from holdsup.records.checks.staleness import NEEDS_ATTENTION
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.items import ITEM_ORDER, items_where, list_items
from holdsup.records.reports.needs import command_in, failing_clauses, next_command, what_is_lacking
from holdsup.records.reports.tasks import EVIDENCE, FAULT, Task, Worklist
from holdsup.records.reports.tensions import TensionFinder
from holdsup.records.reports.weights import count_dependants
from holdsup.records.text.clauses import ItemClause
from holdsup.records.text.vocabulary import has_ended

READING_SCHEMES = ("LIT", "NOTE")  # an unread paper is a task only when something rests on it
TENSION_ORDER = ("rests-on-retired", "rivals", "answered", "rests-on-undecided", "unread-sources", "weak-sources")


def find_worklist(state: RecordState, tag: str | None, scheme: str | None, limit: int | None) -> Worklist:
    """Return the worklist, or the part of it that concerns a tag or a scheme."""
    if limit is not None and limit < 1:
        raise HoldsupError(f"the limit is {limit}", "Give 1 or more, or none.")
    chosen = {row["code"] for row in list_items(state.graph, scheme, None, tag)} if tag or scheme else None
    sections = TaskFinder(state, board_of(state)).sections()
    if chosen is not None:
        sections = {name: [task for task in tasks if _concerns(task, chosen)] for name, tasks in sections.items()}
    totals = {name: len(tasks) for name, tasks in sections.items()}
    return Worklist(**{name: tasks[:limit] for name, tasks in sections.items()}, totals=totals)


def _concerns(task: Task, codes: set[str]) -> bool:
    """Say whether a task is about one of these items. A faulty file could hide anything, so it always is."""
    is_about_its_related = task.kind in (EVIDENCE, "rivals")
    return task.kind == FAULT or task.code in codes or (is_about_its_related and not codes.isdisjoint(task.related))


class TaskFinder:
    """Finds the tasks of a record, given the verdicts on its items."""

    def __init__(self, state: RecordState, board: Board) -> None:
        self.state = state
        self.footing = state.footing
        self.board = board
        self.reports = {report.code: report for report in reversed(board.items)}  # of two files, the first

    def sections(self) -> dict[str, list[Task]]:
        """Return every task, by the name of its section."""
        ready = [code for code in self._undecided_codes if self._is_ready(code)]
        others = [code for code in self._undecided_codes if not self._is_ready(code)]
        return {
            "broken": [*self._by_weight(self._alarms()), *self._unsound_evidence(), *self._faults()],
            "ready": self._by_weight(map(self._ready, ready)),
            "undecided": sorted(map(self._undecided, others), key=self._undecided_rank),
            "tensions": sorted(self._tensions(), key=self._tension_rank),
        }

    def _item_task(self, kind: str, code: str, reason: str, command: str) -> Task:
        title = self.state.names.titles[code]
        status = self.footing.standings[code].status
        return Task(kind, code, title, status, reason, command, self._weights.get(code, 0))

    @cached_property
    def _weights(self) -> dict[str, int]:
        """How many items rest on each, by a reference or by a check. Those that were given up do not count."""
        standings = self.footing.standings
        edges = [(dependant, base) for dependant, bases in self.footing.bases.items() for base in bases]
        for item in items_where(self.state.graph, """checks LIKE '%"item"%'"""):
            edges += [(item.code, self.state.current_code(clause.item)) for clause in item.checks.leaves(ItemClause)]
        return count_dependants(edge for edge in edges if not has_ended(standings[edge[0]].status))

    def _by_weight(self, tasks: Iterable[Task]) -> list[Task]:
        return sorted(tasks, key=lambda task: -task.dependants)

    # What is broken

    def _alarms(self) -> Iterator[Task]:
        for report in self.board.items:
            if report.alarming:
                reason = f"Does not hold. {what_is_lacking(report)}"
                yield self._item_task(report.verdict, report.code, reason, next_command(report))

    def _unsound_evidence(self) -> list[Task]:
        """List the entries that are stale, altered or missing. Those that count for an item come first."""
        ledger = self.state.ledger
        staleness = self.state.staleness
        attachments = ledger.attachments_by_entry()
        tasks = []
        for id in dict.fromkeys([*self.state.entries, *attachments]):
            status = staleness.shown_status(id)
            if status not in NEEDS_ATTENTION:
                continue
            counting = [attached for attached in attachments.get(id, ()) if not ledger.is_withdrawn(attached)]
            if status == "missing" and not counting:
                continue
            codes = list(dict.fromkeys(attached.code for attached in counting))
            kind = self.state.kind_of(counting[0]) if counting else self.state.entries[id].kind
            title = f"{kind}, for {list_some(codes)}" if codes else kind
            reason = f"{status.capitalize()}: {staleness.reason(id)}."
            command = f"holdsup show {id}"  # the remedy for a damaged entry is git's, and the report names it
            if status == "stale":
                command = command_in(staleness.remedy(id), command)
            tasks.append(Task(EVIDENCE, id, title, status, reason, command, len(codes), related=codes))
        return self._by_weight(tasks)

    def _faults(self) -> Iterator[Task]:
        for problem in self.board.problems:
            place = f"{problem['path']}:{problem['line']}"
            command = command_in(problem["message"], "holdsup lint")
            yield Task(FAULT, place, title="", status=problem["kind"], reason=problem["message"], command=command)

    # What is undecided

    @cached_property
    def _undecided_codes(self) -> list[str]:
        """The undecided items, in order. A question or a reading needs a condition, or something that rests on it."""
        rows = self.state.graph.rows(
            f"SELECT code, scheme, status, in_force FROM items i WHERE readable ORDER BY {ITEM_ORDER}"
        )
        can_be_promoted = cache(self.footing.can_be_promoted)  # there are few different standings
        codes = []
        for code, scheme, status, in_force in rows:
            if can_be_promoted(scheme, status):
                awaits_a_ruling = not in_force and scheme not in READING_SCHEMES and not self.footing.bears_weight(code)
                if awaits_a_ruling or code in self.reports or code in self._weights:
                    codes.append(code)
        return [code for code in dict.fromkeys(codes) if can_be_promoted(*self.footing.standings[code])]

    def _is_ready(self, code: str) -> bool:
        report = self.reports.get(code)
        return report is not None and report.verdict == "met" and not report.unsettled

    def _ready(self, code: str) -> Task:
        task = self._item_task("met", code, "Its condition is met.", next_command(self.reports[code]))
        task.holds_back = self._held_back.get(code, [])
        return task

    def _undecided(self, code: str) -> Task:
        report = self.reports.get(code)
        premises = report.unsettled if report else self.footing.unsettled_premises(code)
        if report:
            lacking = what_is_lacking(report) or "Its condition is met."
            task = self._item_task(report.verdict, code, lacking, next_command(report))
        elif self.footing.standings[code].scheme in READING_SCHEMES:
            task = self._item_task(
                "reading", code, "Not in force: read it, and set its status.", f"holdsup show {code}"
            )
        else:
            task = self._item_task("no-condition", code, "Has no promote_when and no checks.", f"holdsup show {code}")
        if premises:
            task.reason = f"Rests on {describe_premises(premises)}. {task.reason}"
        task.related = [premise["code"] for premise in premises]
        task.holds_back = self._held_back.get(code, [])
        return task

    def _undecided_rank(self, task: Task) -> tuple[int, int, int]:
        """Rank by what rests on it; then by what it alone holds back; and then by how near it is to a ruling."""
        nearness = VERDICTS.index(task.kind) if task.kind in VERDICTS else len(VERDICTS)
        return -task.dependants, -len(task.holds_back), nearness

    @cached_property
    def _held_back(self) -> dict[str, list[str]]:
        """For each item, the undecided ones that wait for it and for no other item, and that nothing tells against."""
        held_back = defaultdict(list)
        for code in self._undecided_codes:
            obstacles = {premise["code"] for premise in self.footing.unsettled_premises(code)}
            if report := self.reports.get(code):
                awaited = self._awaited_items(report)
                if awaited is None:
                    continue
                obstacles |= awaited
            if len(obstacles) == 1:
                held_back[obstacles.pop()].append(code)
        return held_back

    def _awaited_items(self, report: Report) -> set[str] | None:
        """Return the items whose status fails an item's checks, or None if evidence or a review is against it."""
        failing = failing_clauses(report)
        if report.verdict == "refuted" or any(clause.type != "item" for clause in failing):
            return None
        return {self.state.current_code(clause.asked.partition(" is ")[0]) for clause in failing}

    # Tensions

    def _tensions(self) -> Iterator[Task]:
        for tension in TensionFinder(self.state, self.reports).tensions():
            task = self._item_task(tension.kind, tension.code, tension.reason, tension.command)
            task.related = tension.related
            yield task

    def _tension_rank(self, task: Task) -> tuple[bool, int, int]:
        """Rank what is in force first, then by how grave the kind is, and then by what rests on it."""
        return not self.footing.bears_weight(task.code), TENSION_ORDER.index(task.kind), -task.dependants
