"""Choosing the rows that a clause asks for, and making its aggregates of them."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from holdsup.records.checks.rows.arithmetic import Numbers, calculate, compare
from holdsup.records.checks.rows.columns import Column, number_in_text
from holdsup.records.checks.rows.student import critical_t
from holdsup.records.text.expression import as_written
from holdsup.records.text.row_expression import (
    Aggregate,
    ColumnName,
    Comparison,
    Constant,
    Defined,
    IsText,
    Logic,
    RowCondition,
    RowFilter,
    RowNumber,
)
from holdsup.records.text.spelling import plain_value

MAX_TEXTS_RESPELT = 20_000  # among more, only another letter case counts as another spelling


class Truths(NamedTuple):
    """A truth value for each row. One that is neither true nor false is unknown."""

    true: np.ndarray
    false: np.ndarray


class Unknown(NamedTuple):
    """Why some value is unknown."""

    why: str  # it follows the name of the row, if there is one
    row: int | None = None
    total: int = 1  # of such rows


class Aggregated(NamedTuple):
    """What the rows come to."""

    used: np.ndarray  # their indices
    values: dict[str, Fraction | None]  # of each aggregate, by its text
    deciding: list[int]  # the rows that give a minimum, a maximum, a median or a last value
    unknown: Unknown | None  # why the first value that is None is so


class _Rows:
    """Evaluates expressions on some rows."""

    def __init__(self, columns: Mapping[str, Column], count: int) -> None:
        self.columns = columns
        self.count = count

    def numbers(self, node: RowNumber) -> Numbers:
        match node:
            case Constant():
                return Numbers.read(np.full(self.count, node.value))
            case ColumnName():
                return Numbers.read(self.columns[node.name].numbers())
        return calculate(node.function, [self.numbers(operand) for operand in node.operands])

    def truths(self, node: RowCondition, texts: dict[str, set[str]]) -> Truths:
        match node:
            case Logic():
                return _combine(node.mode, [self.truths(operand, texts) for operand in node.operands])
            case Defined(ColumnName(name)):
                defined = self.columns[name].defined()
                return Truths(defined, ~defined)
            case Defined():
                missing = self.numbers(node.operand).missing
                return Truths(~missing, missing)
            case IsText():
                return self._is_text(node, texts[node.column])
        return self._compare(node)

    def _compare(self, node: Comparison) -> Truths:
        left = self.numbers(node.left)
        right = self.numbers(node.right)
        known = ~(left.missing | right.missing)
        holds = compare(node.function, left, right)
        return Truths(holds & known, ~holds & known)

    def _is_text(self, node: IsText, named_texts: set[str]) -> Truths:
        """Compare a column with text. Another spelling of that text is unknown, unless the expression names it too."""
        column = self.columns[node.column]
        if column.texts is None:
            wanted = number_in_text(node.text)
            known = column.defined() & math.isfinite(wanted)
            return Truths(known & (column.cells == wanted), known & (column.cells != wanted))
        plain = plain_value if len(column.texts) <= MAX_TEXTS_RESPELT else str.casefold
        plain_text = plain(node.text)
        is_equal = [text == node.text for text in column.texts]
        is_other = [
            text != node.text and bool(text) and (plain(text) != plain_text or text in named_texts)
            for text in column.texts
        ]
        return Truths(np.array([*is_equal, False])[column.cells], np.array([*is_other, False])[column.cells])

    def why_unknown(self, names: tuple[str, ...], texts: dict[str, set[str]], unknown: np.ndarray) -> Unknown:
        """Describe the first of some rows on which an expression over these columns is unknown."""
        row = int(np.argmax(unknown))
        count = int(unknown.sum())
        cells = {name: self.columns[name].cell(row) for name in names}
        for name, cell in cells.items():
            if cell is None or cell == "":
                return Unknown(f"has no {name}; `rows: defined({name})` leaves out such rows", row, count)
        for name, cell in cells.items():
            if name not in texts and isinstance(cell, str) and not math.isfinite(number_in_text(cell)):
                return Unknown(f"has text as its {name}, where a number is needed", row, count)
        for name, cell in cells.items():
            if name in texts and not isinstance(cell, str):
                return Unknown(f"has a number as its {name}, which is compared with text", row, count)
            if name in texts and plain_value(str(cell)) in map(plain_value, texts[name]):
                return Unknown(f'has "{cell}" as its {name}, which only nearly matches; name that too', row, count)
        return Unknown("has no finite result", row, count)


def _combine(mode: str, operands: list[Truths]) -> Truths:
    trues = [operand.true for operand in operands]
    falses = [operand.false for operand in operands]
    if mode == "not":
        return Truths(falses[0], trues[0])
    if mode == "and":
        return Truths(np.logical_and.reduce(trues), np.logical_or.reduce(falses))
    return Truths(np.logical_or.reduce(trues), np.logical_and.reduce(falses))


def aggregate(
    columns: Mapping[str, Column], count: int, row_filter: RowFilter | None, aggregates: Mapping[str, Aggregate]
) -> Aggregated:
    """Evaluate aggregates on the rows that a filter keeps. No rows, or a row that it cannot place, is unknown."""
    used = np.arange(count)
    unknown = None if count else Unknown("there is no row")
    if row_filter and count:
        all_rows = _Rows(columns, count)
        kept = all_rows.truths(row_filter.condition, row_filter.texts)
        used = np.flatnonzero(kept.true)
        if (undecided := ~(kept.true | kept.false)).any():
            unknown = all_rows.why_unknown(row_filter.columns, row_filter.texts, undecided)
        elif not len(used):
            unknown = Unknown("`rows` leaves no row")
    if unknown:
        return Aggregated(used, dict.fromkeys(aggregates), [], unknown)

    rows = _Rows({name: column.take(used) for name, column in columns.items()}, len(used))
    values: dict[str, Fraction | None] = {}
    deciding = []
    for text, asked in aggregates.items():
        outcome = _evaluate(rows, asked)
        if isinstance(outcome, Unknown):
            values[text] = None
            unknown = unknown or outcome._replace(row=None if outcome.row is None else int(used[outcome.row]))
        else:
            values[text], own_rows = outcome
            deciding += [int(used[row]) for row in own_rows]
    return Aggregated(used, values, deciding, unknown)


def _evaluate(rows: _Rows, asked: Aggregate) -> tuple[Fraction, list[int]] | Unknown:
    """Return an aggregate's value, with the rows that give it."""
    if asked.condition is not None:
        counted = rows.truths(asked.condition, asked.texts)
        if (undecided := ~(counted.true | counted.false)).any():
            return rows.why_unknown(asked.columns, asked.texts, undecided)
        return Fraction(int(counted.true.sum())), []
    if asked.operand is None:
        return Fraction(rows.count), []
    numbers = rows.numbers(asked.operand)
    if numbers.missing.any():
        return rows.why_unknown(asked.columns, asked.texts, numbers.missing)
    if asked.function == "mean":
        return _mean(numbers, asked.part)
    own_rows = _deciding_rows(asked.function, numbers.values)
    return sum(map(numbers.at, own_rows), Fraction(0)) / len(own_rows), own_rows


def _deciding_rows(function: str, values: np.ndarray) -> list[int]:
    if function == "last":
        return [len(values) - 1]
    if function == "median":
        middle = sorted({(len(values) - 1) // 2, len(values) // 2})
        return np.argpartition(values, middle)[middle].tolist()
    return [int(np.argmin(values) if function == "min" else np.argmax(values))]


def _mean(numbers: Numbers, part: str) -> tuple[Fraction, list[int]] | Unknown:
    """Return the mean, or a bound of its 95% t interval."""
    count = len(numbers.values)
    mean = numbers.mean()
    if mean is None:
        return Unknown("the mean is not finite")
    if part == "value":
        return mean, []
    if count < 2:
        return Unknown("an interval needs two rows")
    lowest, highest = (numbers.at(int(index)) for index in (np.argmin(numbers.values), np.argmax(numbers.values)))
    with np.errstate(all="ignore"):
        deviation = float(np.std(numbers.values.astype(float), ddof=1)) if lowest != highest else 0.0
    half_width = critical_t(count - 1) * deviation / math.sqrt(count)
    if not math.isfinite(half_width):
        return Unknown("the interval is not finite")
    return (mean - as_written(half_width) if part == "low" else mean + as_written(half_width)), []
