"""Putting a diff into words: as text for a terminal, and as Markdown for a pull request."""

import json
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from holdsup.records.checks.results import list_some

if TYPE_CHECKING:
    from holdsup.records.reports.diff_results import ItemChange, RecordDiff

# Together these keep the Markdown within what GitHub takes for a job's summary.
MAX_MARKDOWN_ROWS = 50
MAX_CELL_LENGTH = 300
SHORT_HASH = 7
# GitHub also makes links of bare addresses, @names and #numbers, and pictures of :words:.
_MARKUP_CHARACTER = re.compile(r"[\\`*\[\]<>|$~&]|(?<!\w)_|_(?!\w)|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_REFERENCE_SIGN = re.compile(r"@(?=\w)|#(?=[0-9])")
WORD_JOINER = "\u2060"  # it is invisible
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class _Table(NamedTuple):
    """One section of a diff."""

    title: str
    columns: list[str]
    rows: list[list[str]]


def as_text(diff: "RecordDiff") -> str:
    """Write a diff with one line for each change."""
    tables = _tables(diff)
    lines = [f"Since {diff.ref} ({diff.commit[:SHORT_HASH]}): {_outcome(diff, tables)}"]
    for table in tables:
        rows = [list(map(_one_line, row)) for row in table.rows]
        name_width = max(len(row[0]) for row in rows)
        lines += ["", f"{table.title} ({len(rows):,})"]
        lines += ["  ".join(["", name.ljust(name_width), *filter(None, cells)]) for name, *cells in rows]
    return "\n".join(lines)


def as_markdown(diff: "RecordDiff") -> str:
    """Write a diff as tables, in which all that people wrote stays text."""
    tables = _tables(diff)
    lines = [f"## The record since {_escape(diff.ref)} ({diff.commit[:SHORT_HASH]})", ""]
    outcome = _outcome(diff, tables).capitalize()
    lines.append(outcome if diff.ok else f"**{outcome}**")
    for table in tables:
        lines += ["", f"### {table.title} ({len(table.rows):,})", ""]
        lines += [_table_row(table.columns), "|---" * len(table.columns) + "|"]
        lines += [_table_row(row) for row in table.rows[:MAX_MARKDOWN_ROWS]]
        if len(table.rows) > MAX_MARKDOWN_ROWS:
            lines += ["", f"And {len(table.rows) - MAX_MARKDOWN_ROWS:,} more, which `holdsup diff` lists."]
    return "\n".join(lines)


def _outcome(diff: "RecordDiff", tables: list[_Table]) -> str:
    failures = []
    if diff.damaged:
        failures.append("stored evidence was deleted or altered")
    if diff.stopped_holding:
        failures.append("something in force does not hold")
    if failures:
        return ", and ".join(failures) + "."
    if tables:
        return "the stored evidence is intact, and nothing in force has stopped holding."
    return "no verdict, status or evidence has changed."


def _tables(diff: "RecordDiff") -> list[_Table]:
    """Return the sections that have rows, the gravest first."""
    stopped = [[*_verdict_row(change), f"holdsup check {change.code}"] for change in diff.stopped_holding]
    stopped_codes = {change.code for change in diff.stopped_holding}
    verdicts = [_verdict_row(change) for change in diff.verdicts if change.code not in stopped_codes]
    edited = [
        [edit.code, list_some(edit.evidence), f"{_checks(edit.before)} → {_checks(edit.after)}"]
        for edit in diff.edited_checks
    ]
    statuses = sorted(diff.statuses, key=lambda change: change.before is None)  # new items are most, and matter least
    evidence = [
        [change.id, change.change, change.kind, list_some(change.items), change.detail]
        for change in sorted(diff.evidence, key=lambda change: change.change in ("added", "attached"))
    ]
    tables = [
        _Table("Deleted or altered", ["path", "change", "to mend it"], list(map(list, diff.damaged))),
        _Table("In force, and not holding", ["item", "verdict", "title", "why", "next"], stopped),
        _Table("Checks edited after their evidence", ["item", "evidence", "checks"], edited),
        _Table("Verdicts", ["item", "verdict", "title", "why"], verdicts),
        _Table("Statuses", ["item", "status", "title"], list(map(_status_row, statuses))),
        _Table("Evidence", ["entry", "change", "kind", "for", "detail"], evidence),
        _Table("Acts with a reason", ["act", "on", "by", "reason"], list(map(list, diff.acts))),
    ]
    return [table for table in tables if table.rows]


def _verdict_row(change: "ItemChange") -> list[str]:
    return [change.code, f"{change.before or 'none'} → {change.after or 'none'}", change.title, change.reason]


def _status_row(change: "ItemChange") -> list[str]:
    before = "new" if change.before is None else change.before or "no status"
    after = "deleted" if change.after is None else change.after or "no status"
    return [change.code, f"{before} → {after}", change.title]


def _checks(checks: dict[str, Any]) -> str:
    return json.dumps(checks, ensure_ascii=False) if checks else "none"


def _one_line(text: str) -> str:
    return _CONTROL_CHARACTER.sub("�", " ".join(text.split()))


def _table_row(cells: list[str]) -> str:
    return "| " + " | ".join(map(_escape, cells)) + " |"


def _escape(text: str) -> str:
    """Escape text so that GitHub shows it as it is, links nothing and notifies nobody."""
    line = _one_line(text)
    if len(line) > MAX_CELL_LENGTH:
        line = line[: MAX_CELL_LENGTH - 1] + "…"
    return _REFERENCE_SIGN.sub(rf"\g<0>{WORD_JOINER}", _MARKUP_CHARACTER.sub(r"\\\g<0>", line))
