"""What `check` returns. The names of the fields are the keys that `--json` prints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

from holdsup.records.checks.footing import Premise
from holdsup.records.graph.problems import Problem
from holdsup.records.text.clauses import REFUTED_IF
from holdsup.records.text.expression import Truth

VERDICTS = ("met", "waiting", "unmet", "refuted")
MAX_IDS_SHOWN = 5


def list_some(ids: Sequence[str]) -> str:
    """Join the first of some ids, and count the rest."""
    shown = ", ".join(ids[:MAX_IDS_SHOWN])
    return f"{shown} and {len(ids) - MAX_IDS_SHOWN} more" if len(ids) > MAX_IDS_SHOWN else shown


class Objection(NamedTuple):
    """Something about an item that is not accounted for, and holds it at `waiting`."""

    kind: str  # docs/checks.md lists them
    text: str
    remedy: str
    command: str  # the one in the remedy that clears it
    entry: str | None = None

    def __str__(self) -> str:
        return f"{self.text} {self.remedy}"


class RowsUsed(NamedTuple):
    """The rows that a clause read, with some of them to show."""

    table: str | None  # None for pooled entries
    used: int
    total: int
    columns: list[str]
    numbers: list[int]  # of the rows that are shown, from 1
    cells: list[list[float | str | None]]  # for each of those, in each column
    deciding: list[int]  # the numbers of the rows that give a minimum, a maximum, a median or a last value

    @property
    def summary(self) -> str:
        """How many rows were used, of what."""
        count = f"{self.used:,} of {self.total:,}" if self.used < self.total else f"{self.used:,}"
        noun = "row" if self.total == 1 else "rows"
        return f"{count} {noun} of the table {self.table}" if self.table else f"{count} {noun}, one for each entry"


class Tested(NamedTuple):
    """What `expect` comes to."""

    passes: Truth
    values: dict[str, Any]  # that it read, by name as written; None for those that are lacking
    false_parts: Sequence[str] = ()  # of several that are joined by `and`
    rows: RowsUsed | None = None
    why_unknown: str = ""  # where rows are the cause
    lacks_a_name: bool = False  # of a table or a column


class EntryResult(NamedTuple):
    """How one attached entry fared under one clause."""

    id: str
    result: str  # pass, fail, pooled or unknown; or "left out" or "ignored", which do not count
    values: dict[str, Any]  # the metrics and facets that the clause read
    why: str = ""
    remedy: str = ""  # what frees an unknown entry
    rows: RowsUsed | None = None


def result_word(result: str, part: str) -> str:
    """Word an entry's result for people. Under refuted_if, "pass" would sound like good news."""
    if part == REFUTED_IF:
        return {"pass": "refutes", "fail": "clear"}.get(result, result)
    return result


class Review(TypedDict):
    """A signature that is not withdrawn."""

    clause: str
    stance: str  # for or against
    by: str
    at: str
    reason: str
    lapsed: str | None  # why it no longer holds


@dataclass
class ClauseResult:
    """A clause, what it saw, and its value: True, False or None for unknown."""

    part: str  # met_if or refuted_if
    type: str  # all, any, evidence, item or review
    asked: str
    value: Truth
    entries: list[EntryResult] = field(default_factory=list)
    saw: list[str] = field(default_factory=list)  # statuses and signatures
    missing: list[str] = field(default_factory=list)
    clauses: list["ClauseResult"] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)  # that pooled entries came to
    rows: RowsUsed | None = None
    next_step: str = ""  # what to do about it, unless it is as the item needs

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "ClauseResult":
        """Rebuild one whose fields have been through JSON, with its named tuples as lists."""
        clause = cls(**fields)
        clause.entries = [
            EntryResult(id, result, values, why, remedy, rows and RowsUsed._make(rows))
            for id, result, values, why, remedy, rows in fields["entries"]
        ]
        clause.clauses = list(map(cls.from_fields, fields["clauses"]))
        clause.rows = fields["rows"] and RowsUsed._make(fields["rows"])
        return clause

    def lack(self, what: str, remedy: str) -> None:
        """Note something that the clause lacks. The first remedy is its next step."""
        self.missing.append(f"{what} {remedy}".strip())
        self.next_step = self.next_step or remedy

    def next_steps(self, value: Truth) -> Iterator[str]:
        """Yield the next step of each clause within this one that gives it this value."""
        if self.value is value:
            if self.next_step:
                yield self.next_step
            for clause in self.clauses:
                yield from clause.next_steps(value)

    def to_json(self) -> dict[str, Any]:
        """Return it as plain data."""
        return vars(self) | {
            "entries": [entry._asdict() | {"rows": entry.rows and entry.rows._asdict()} for entry in self.entries],
            "rows": self.rows and self.rows._asdict(),
            "clauses": [clause.to_json() for clause in self.clauses],
        }

    def reasons_unknown(self) -> Iterator[str]:
        """Yield what keeps this clause unknown, from every clause within it."""
        if self.value is None:
            yield from self.missing
            for clause in self.clauses:
                yield from clause.reasons_unknown()

    def passing_entries(self) -> Iterator[str]:
        """Yield the ids of the entries that make this clause true."""
        if self.value:
            yield from (entry.id for entry in self.entries if entry.result in ("pass", "pooled"))
            for clause in self.clauses:
                yield from clause.passing_entries()


@dataclass
class Report:
    """The verdict on one item, and all that led to it."""

    code: str
    title: str
    status: str
    verdict: str  # met, waiting, unmet or refuted
    condition: str
    clauses: list[ClauseResult]  # met_if comes first
    missing: list[str]  # why it is waiting, each with the command that frees it
    notes: list[str]
    reviews: list[Review]
    promoted: bool  # by us, and still in force
    alarming: bool  # it is in force, or we promoted it, and its verdict says that it should not be
    objections: list[Objection]
    ended: bool  # it is Rejected, Superseded or Dissolved, and so is not counted
    next_step: str
    unsettled: list[Premise]  # what it rests on that is retired or not in force

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Report":
        """Rebuild one whose fields have been through JSON, with its named tuples as lists."""
        report = cls(**fields)
        report.clauses = list(map(ClauseResult.from_fields, fields["clauses"]))
        report.objections = list(map(Objection._make, fields["objections"]))
        return report

    def to_json(self) -> dict[str, Any]:
        """Return it as plain data."""
        return vars(self) | {
            "clauses": [clause.to_json() for clause in self.clauses],
            "objections": [objection._asdict() for objection in self.objections],
        }


@dataclass
class Board:
    """The verdicts on several items."""

    items: list[Report]
    problems: list[Problem]  # files that could hide a condition or a failure
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Board":
        """Rebuild one whose fields have been through JSON."""
        return cls(list(map(Report.from_fields, fields["items"])), fields["problems"], fields["notes"])

    @property
    def ok(self) -> bool:
        """Whether everything can be read, and all that is in force holds."""
        return not self.problems and not any(report.alarming for report in self.items)
