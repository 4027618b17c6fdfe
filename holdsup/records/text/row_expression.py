"""Expressions over the columns of a row: a clause's `rows`, and what stands within `mean(...)` and its like.

They are parsed against an allow-list into the few kinds of node below, which checks/rows/ evaluates.
"""

import ast
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.metrics import PARTS
from holdsup.records.text.syntax_trees import (
    ARITHMETIC,
    COMPARISONS,
    EQUALITIES,
    SIGNS,
    Source,
    number_in,
    one_deeper,
    text_in,
)

FUNCTIONS = ("min", "max", "mean", "median", "last", "count")
ROWS_REMEDY = 'Compare columns with numbers or quoted text, as in `alpha == 100 and split == "test" and defined(acc)`.'
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


class ColumnName(NamedTuple):
    """A column, such as `acc`, or a part of a pooled metric, such as `acc.low`."""

    name: str


class Constant(NamedTuple):
    """A number."""

    value: float


class Operation(NamedTuple):
    """Arithmetic on one or two operands."""

    function: Callable[..., Any]
    operands: "tuple[RowNumber, ...]"


class Comparison(NamedTuple):
    """A comparison of two numbers."""

    function: Callable[[Any, Any], Any]
    left: "RowNumber"
    right: "RowNumber"


class IsText(NamedTuple):
    """Whether a column holds some text."""

    column: str
    text: str


class Defined(NamedTuple):
    """Whether a row has a value."""

    operand: "RowNumber"


class Logic(NamedTuple):
    """Conditions joined by `and` or `or`, or one under `not`."""

    mode: str
    operands: "tuple[RowCondition, ...]"


RowNumber = ColumnName | Constant | Operation
RowCondition = Comparison | IsText | Defined | Logic


class RowFilter(NamedTuple):
    """A clause's `rows`."""

    condition: RowCondition
    columns: tuple[str, ...]
    texts: dict[str, set[str]]  # with which each column is compared


class Aggregate(NamedTuple):
    """One number that is made of all the rows, such as `mean(acc).low`."""

    function: str
    operand: RowNumber | None  # None for `count`
    condition: RowCondition | None  # of the rows that `count` counts, if not all
    part: str  # value, low or high
    columns: tuple[str, ...]
    texts: dict[str, set[str]]


@functools.lru_cache(4096)
def parse_filter(text: str) -> RowFilter:
    """Parse a clause's `rows`."""
    source = Source(text, ROWS_REMEDY)
    parser = _RowParser(source)
    condition = parser.condition(source.tree, depth=0)
    source.require_names(bool(parser.columns))
    return RowFilter(condition, tuple(parser.columns), parser.texts)


def parse_aggregate(source: Source, node: ast.expr, depth: int) -> Aggregate | None:
    """Parse a part of `expect` as an aggregate. Return None if it is no call of one of the functions."""
    call = node.value if isinstance(node, ast.Attribute) else node
    part = node.attr if isinstance(node, ast.Attribute) else "value"
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.func.id not in FUNCTIONS:
        return None
    function = call.func.id
    if part != "value" and (function != "mean" or part not in ("low", "high")):
        raise source.refusal(node, remedy="Only `mean(...)` has parts, which are `.low` and `.high`.")
    parser = _RowParser(source)
    if function == "count" and len(call.args) <= 1 and not call.keywords:
        condition = parser.condition(call.args[0], depth) if call.args else None
        return Aggregate(function, None, condition, part, tuple(parser.columns), parser.texts)
    if len(call.args) != 1 or call.keywords:
        raise source.refusal(call, remedy=f"Give it one column or formula, as in `{function}(acc - base)`.")
    operand = parser.number(call.args[0], depth)
    if not parser.columns:
        raise source.refusal(call, "names no column, which is needed")
    return Aggregate(function, operand, None, part, tuple(parser.columns), parser.texts)


class _RowParser:
    """Turns a syntax tree into nodes, and notes the columns that it reads."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.columns: list[str] = []
        self.texts: dict[str, set[str]] = {}

    def condition(self, node: ast.expr, depth: int) -> RowCondition:
        depth = one_deeper(depth)
        match node:
            case ast.BoolOp(op, operands):
                mode = "and" if isinstance(op, ast.And) else "or"
                return Logic(mode, tuple(self.condition(operand, depth) for operand in operands))
            case ast.UnaryOp(ast.Not(), operand):
                return Logic("not", (self.condition(operand, depth),))
            case ast.Call(ast.Name("defined"), [operand], []):
                return Defined(self.number(operand, depth))
            case ast.Compare(first, ops, rest):
                links = zip([first, *rest], ops, rest, strict=False)
                return Logic("and", tuple(self._comparison(node, left, op, right, depth) for left, op, right in links))
        raise self.source.refusal(node, "is not a comparison, which is needed", ROWS_REMEDY)

    def _comparison(self, whole: ast.expr, left: ast.expr, op: Any, right: ast.expr, depth: int) -> RowCondition:
        if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple) and right.elts:
            is_member = Logic("or", tuple(self._equality(whole, left, choice, depth) for choice in right.elts))
            return is_member if isinstance(op, ast.In) else Logic("not", (is_member,))
        if type(op) in EQUALITIES:
            is_equal = self._equality(whole, left, right, depth)
            return is_equal if isinstance(op, ast.Eq) else Logic("not", (is_equal,))
        if type(op) in COMPARISONS:
            return Comparison(COMPARISONS[type(op)], self.number(left, depth), self.number(right, depth))
        raise self.source.refusal(whole, remedy=ROWS_REMEDY)

    def _equality(self, whole: ast.expr, left: ast.expr, right: ast.expr, depth: int) -> RowCondition:
        if text_in(left) is not None:
            left, right = right, left
        text = text_in(right)
        if text is None:
            return Comparison(EQUALITIES[ast.Eq], self.number(left, depth), self.number(right, depth))
        if not isinstance(left, ast.Name):
            raise self.source.refusal(whole, remedy="Only a column can be compared with text.")
        self._column(left.id)
        self.texts.setdefault(left.id, set()).add(text)
        return IsText(left.id, text)

    def _column(self, name: str) -> ColumnName:
        if name not in self.columns:
            self.columns.append(name)
        return ColumnName(name)

    def number(self, node: ast.expr, depth: int) -> RowNumber:
        depth = one_deeper(depth)
        constant = number_in(node)
        if constant is not None:
            return Constant(constant)
        match node:
            case ast.Constant(bool() as value):
                return Constant(float(value))
            case ast.Name(name):
                return Constant(_TRUTH_VALUES[name]) if name in _TRUTH_VALUES else self._column(name)
            case ast.Attribute(ast.Name(name), part):
                if part not in PARTS:
                    raise HoldsupError(f"a metric has no '{part}'", suggest_choice(part, PARTS))
                return self._column(f"{name}.{part}")
            case ast.UnaryOp(op, operand) if type(op) in SIGNS:
                return Operation(SIGNS[type(op)], (self.number(operand, depth),))
            case ast.BinOp(left, op, right) if type(op) in ARITHMETIC:
                return Operation(ARITHMETIC[type(op)], (self.number(left, depth), self.number(right, depth)))
            case ast.Call(ast.Name("abs"), [operand], []):
                return Operation(abs, (self.number(operand, depth),))
        raise self.source.refusal(node, remedy="Within a row there are only columns, numbers, + - * / and abs().")
