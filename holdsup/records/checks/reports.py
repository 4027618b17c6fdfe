"""What `check` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from holdsup.records.checks.expression import Truth
from holdsup.records.checks.weighing import Seen
from holdsup.records.evidence.log import Act

VERDICTS = ("met", "waiting", "unmet", "refuted")


@dataclass
class Outcome:
    """A clause, what it saw, and its value: True, False or None for unknown."""

    part: str  # met_if or refuted_if
    type: str  # all, any, evidence, item or review
    asked: str
    value: Truth
    entries: list[Seen] = field(default_factory=list)
    saw: list[str] = field(default_factory=list)  # statuses and signatures
    missing: list[str] = field(default_factory=list)
    clauses: list["Outcome"] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "entries": [e._asdict() for e in self.entries],
            "clauses": [c.to_json() for c in self.clauses],
        }

    def wanting(self) -> Iterator[str]:
        """What keeps it unknown."""
        if self.value is None:
            yield from self.missing
            for clause in self.clauses:
                yield from clause.wanting()


@dataclass
class Report:
    code: str
    title: str
    status: str
    verdict: str  # met, waiting, unmet or refuted
    condition: str
    clauses: list[Outcome]
    missing: list[str]  # why it is waiting, each with the command that frees it
    notes: list[str]
    reviews: list[Act]
    promoted: bool  # by us, and still in force
    alarming: bool  # it is in force, or we promoted it, and its verdict says that it should not be

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"clauses": [clause.to_json() for clause in self.clauses]}


@dataclass
class Board:
    items: list[Report]
    problems: list[dict[str, Any]]  # files that could hide a condition or a failure

    @property
    def ok(self) -> bool:
        return not self.problems and not any(report.alarming for report in self.items)
