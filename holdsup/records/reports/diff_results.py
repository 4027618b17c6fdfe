"""What `diff` returns. The names of the fields are the keys that `--json` prints."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class ItemChange(NamedTuple):
    """An item's verdict or status, before and after. It is None where the item, or its condition, was not there."""

    code: str
    title: str
    before: str | None
    after: str | None
    reason: str = ""  # what it now lacks


class EvidenceChange(NamedTuple):
    """Something that happened to an entry."""

    id: str
    kind: str
    change: str  # added or attached; or its new status: stale, retracted, superseded or current
    items: list[str]  # those that it concerns
    detail: str


class EditedChecks(NamedTuple):
    """Checks that were written or edited after evidence had been attached."""

    code: str
    title: str
    evidence: list[str]
    before: dict[str, Any]
    after: dict[str, Any]


class ReasonedAct(NamedTuple):
    """A new act of the log that rests on someone's word, such as a review or a dismissal."""

    act: str
    subject: str  # the entry and the item that it is about
    by: str
    reason: str


class Damage(NamedTuple):
    """Stored evidence, or a file of the log, that was deleted or altered."""

    path: str
    change: str  # deleted or altered
    command: str  # that puts it back


@dataclass
class RecordDiff:
    """How the record's files differ from an earlier commit."""

    ref: str
    commit: str  # the merge base of `ref` and HEAD
    damaged: list[Damage]
    stopped_holding: list[ItemChange]  # in force, with the verdicts
    verdicts: list[ItemChange]
    statuses: list[ItemChange]
    evidence: list[EvidenceChange]
    edited_checks: list[EditedChecks]
    acts: list[ReasonedAct]

    @property
    def ok(self) -> bool:
        """Whether all stored evidence is intact, and nothing in force has stopped holding."""
        return not self.damaged and not self.stopped_holding

    def to_json(self) -> dict[str, Any]:
        """Return it as plain data."""
        lists = {name: [row._asdict() for row in rows] for name, rows in vars(self).items() if isinstance(rows, list)}
        return {"ref": self.ref, "commit": self.commit, "ok": self.ok, **lists}

    def as_text(self) -> str:
        """Return it for a terminal."""
        from holdsup.records.reports.diff_wording import as_text

        return as_text(self)

    def as_markdown(self) -> str:
        """Return it for a pull request."""
        from holdsup.records.reports.diff_wording import as_markdown

        return as_markdown(self)
