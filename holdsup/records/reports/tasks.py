"""What `todo` returns. The names of the fields are the keys that `--json` prints."""

from dataclasses import dataclass, field
from typing import Any

SECTION_TITLES = {"broken": "Broken", "ready": "Ready to promote", "undecided": "Undecided", "tensions": "Tensions"}
EVIDENCE = "evidence"  # the kind of a task about an entry
FAULT = "fault"  # the kind of a task about a file


@dataclass
class Task:
    """One thing to do, with its reason and its next command."""

    kind: str  # docs/owner.md lists them
    code: str  # of an item; or an entry's id, or the path of a file
    title: str
    status: str
    reason: str
    command: str
    dependants: int = 0  # how many items that are not given up rest on it, directly or through others
    holds_back: list[str] = field(default_factory=list)  # the undecided items for which no other is in the way
    related: list[str] = field(default_factory=list)  # the other items that it concerns


@dataclass
class Worklist:
    """The tasks of each section, the most pressing first."""

    broken: list[Task]
    ready: list[Task]
    undecided: list[Task]
    tensions: list[Task]
    totals: dict[str, int]  # of each section, before any limit

    @property
    def sections(self) -> dict[str, list[Task]]:
        """The tasks by the name of their section, in the order in which they should be taken."""
        return {name: getattr(self, name) for name in SECTION_TITLES}

    def to_json(self) -> dict[str, Any]:
        """Return it as plain data."""
        sections = {name: [vars(task) for task in tasks] for name, tasks in self.sections.items()}
        return {**sections, "totals": self.totals}
