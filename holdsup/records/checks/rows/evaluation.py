"""Evaluating `expect` on the rows of an entry's table, or on entries as rows. This loads NumPy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from holdsup.credentials.masking import mask_value
from holdsup.errors import did_you_mean, suggest_choice
from holdsup.records.checks.results import RowsUsed, Tested
from holdsup.records.checks.rows.aggregation import Aggregated, Unknown, aggregate
from holdsup.records.checks.rows.columns import Column, StoredColumns
from holdsup.records.evidence.entry import Entry
from holdsup.records.text import expression
from holdsup.records.text.clauses import EvidenceClause
from holdsup.records.text.row_expression import parse_filter

MAX_ROWS_SHOWN = 12
MAX_CELL_LENGTH = 60
MAX_COLUMNS_LISTED = 12


def evaluate_on_table(entry: Entry, clause: EvidenceClause) -> Tested:
    """Evaluate a clause on one entry's table."""
    tables = list(entry.tables)
    if clause.table is None and len(tables) != 1:
        why = f"it has several tables, so the check must name one: {', '.join(tables)}"
        return _lacking(why if tables else "it has no table; `over: entries` takes each entry as a row")
    table = clause.table or tables[0]
    if table not in tables:
        return _lacking(f"it has no table '{table}'. {suggest_choice(table, tables) if tables else ''}")
    stored = StoredColumns(entry, table)
    columns = {stored.names[0]: stored.read(stored.names[0])} if stored.names else {}  # it tells the rows apart
    for name in clause.column_names():
        column_name = name.removesuffix(".value").replace(".", "_") if name not in stored.names else name
        if column_name in stored.names:
            columns[name] = columns[name] if name in columns else stored.read(column_name)
        elif (value := entry.part(name)) is not None:  # a metric is the same on every row
            columns[name] = Column(np.full(stored.row_count, float(value)))
        else:
            hint = did_you_mean(name, stored.names) or f"It has {', '.join(stored.names[:MAX_COLUMNS_LISTED])}"
            return _lacking(f"its table '{table}' has no column '{name}'. {hint}")
    metric_values = {written: entry.part(written) for written in expression.parse(clause.expect or "").names}
    return _test(clause, table, columns, stored.row_count, metric_values)


def evaluate_on_pool(entries: Sequence[Entry], clause: EvidenceClause) -> Tested:
    """Evaluate a clause with each entry as a row, and its metrics and facets as the columns."""
    columns = {"entry": Column.of([entry.id for entry in entries])}
    for name in clause.column_names():
        cells = [entry.facets.get(name) if entry.part(name) is None else entry.part(name) for entry in entries]
        columns[name] = Column.of(cells)
    return _test(clause, None, columns, len(entries), metric_values={})


def _lacking(why: str) -> Tested:
    return Tested(None, {}, why_unknown=why.strip(" ."), lacks_a_name=True)


def _test(
    clause: EvidenceClause, table: str | None, columns: Mapping[str, Column], count: int, metric_values: dict[str, Any]
) -> Tested:
    expect = expression.parse(clause.expect or "")
    aggregated = aggregate(columns, count, parse_filter(clause.rows) if clause.rows else None, expect.aggregates)
    exact_values = metric_values | aggregated.values
    passes = expect.holds(exact_values)
    return Tested(
        passes=passes,
        values={name: None if value is None else float(value) for name, value in exact_values.items()},
        false_parts=expect.false_parts(exact_values),
        rows=_rows_used(table, columns, count, aggregated),
        why_unknown=_describe(aggregated.unknown, table, columns) if aggregated.unknown and passes is None else "",
    )


def _describe(unknown: Unknown, table: str | None, columns: Mapping[str, Column]) -> str:
    if unknown.row is None:
        return unknown.why
    row = f"row {unknown.row + 1:,}" if table else columns["entry"].cell(unknown.row)
    return f"{row} (one of {unknown.total:,}) {unknown.why}" if unknown.total > 1 else f"{row} {unknown.why}"


def _rows_used(table: str | None, columns: Mapping[str, Column], count: int, aggregated: Aggregated) -> RowsUsed:
    """Describe the rows that were used. Of many, it shows those that decide, and then the first."""
    used = aggregated.used
    shown = sorted(list(dict.fromkeys([*aggregated.deciding, *used[:MAX_ROWS_SHOWN].tolist()]))[:MAX_ROWS_SHOWN])
    return RowsUsed(
        table=table,
        used=len(used),
        total=count,
        columns=list(columns),
        numbers=[row + 1 for row in shown],
        cells=[[_shown_cell(name, column.cell(row)) for name, column in columns.items()] for row in shown],
        deciding=sorted({row + 1 for row in aggregated.deciding}),
    )


def _shown_cell(column: str, cell: float | str | None) -> float | str | None:
    if not isinstance(cell, str):
        return cell
    text = mask_value(cell, column)
    return text if len(text) <= MAX_CELL_LENGTH else text[: MAX_CELL_LENGTH - 1] + "…"
