"""The thresholds in an `expect`: what a plot of its entries is drawn against."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from holdsup.records.text.row_expression import FUNCTIONS
from holdsup.records.text.syntax_trees import Source, number_in

_SYMBOLS = {ast.Lt: "<", ast.LtE: "≤", ast.Gt: ">", ast.GtE: "≥", ast.Eq: "=", ast.NotEq: "≠"}
_MIRRORED = {"<": ">", "≤": "≥", ">": "<", "≥": "≤"}
_NEGATED = {"<": "≥", "≤": ">", ">": "≤", "≥": "<", "=": "≠", "≠": "="}


class Bound(NamedTuple):
    """One comparison, as a quantity against a number. `a > b` is the quantity `a - b` against 0."""

    quantity: str  # such as `auc` for `auc.low > 0.8`
    threshold: float
    test: str  # such as "low > 0.8"
    has_interval: bool  # it is a metric or a mean, and so takes `.low` and `.high`
    reads_rows: bool


def bounds_in(expect: str) -> list[Bound]:
    """List the comparisons of a valid `expect`, but for those of counts."""
    source = Source(expect, remedy="")
    return [bound for bound in _bounds(source, source.tree, negated=False) if bound]


def _bounds(source: Source, node: ast.expr, negated: bool) -> Iterator[Bound | None]:
    match node:
        case ast.BoolOp(_, operands):
            for operand in operands:
                yield from _bounds(source, operand, negated)
        case ast.UnaryOp(ast.Not(), operand):
            yield from _bounds(source, operand, not negated)
        case ast.Compare(first, ops, rest):
            for left, op, right in zip([first, *rest], ops, rest, strict=False):
                symbol = _SYMBOLS[type(op)]
                yield _bound(source, left, _NEGATED[symbol] if negated else symbol, right)


def _signed_number(node: ast.expr) -> float | None:
    if isinstance(node, ast.UnaryOp) and (number := number_in(node.operand)) is not None:
        return -number if isinstance(node.op, ast.USub) else number
    return number_in(node)


def _bound(source: Source, left: ast.expr, symbol: str, right: ast.expr) -> Bound | None:
    if _signed_number(left) is not None:
        left, right = right, left
        symbol = _MIRRORED.get(symbol, symbol)
    threshold = _signed_number(right)
    quantity = left if threshold is not None else ast.BinOp(left, ast.Sub(), right)
    part = ""
    if isinstance(quantity, ast.Attribute):
        part = quantity.attr
        quantity = quantity.value
    calls = [ast.unparse(inner.func) for inner in ast.walk(quantity) if isinstance(inner, ast.Call)]
    reads_rows = any(name in FUNCTIONS for name in calls)
    reads_something = reads_rows or any(
        isinstance(inner, ast.Name) and inner.id != "abs" for inner in ast.walk(quantity)
    )
    if part == "n" or calls[:1] == ["count"] or not reads_something:
        return None
    number = "0" if threshold is None else source.text_of(right)
    test = f"{part} {symbol} {number}" if part in ("low", "high") else f"{symbol} {number}"
    has_interval = isinstance(quantity, ast.Name) or (isinstance(quantity, ast.Call) and calls[0] == "mean")
    return Bound(ast.unparse(quantity), threshold or 0.0, test, has_interval, reads_rows)
