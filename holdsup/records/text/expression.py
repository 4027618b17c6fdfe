"""The expressions of `expect` and `where`: parsed against an allow-list, and evaluated in three-valued logic.

A truth value is True, False or None (unknown). Nothing is ever `eval`ed; the tree becomes nested functions of ours.
"""

import ast
import functools
import operator
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.metrics import PARTS
from holdsup.records.text.row_expression import Aggregate, parse_aggregate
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

if TYPE_CHECKING:
    from fractions import Fraction

Truth = bool | None
Values = Mapping[str, Any]  # by name as written: "effect.low" or "model"; None where there is no value
Evaluator = Callable[[Values], Any]
_METRIC_REMEDY = "Compare metrics and numbers, as in `r_pair.low > 0.5 and abs(effect) < 0.1`."
_FACET_REMEDY = 'Compare facets with quoted text, as in `exposure == "exact" and model in ["a", "b"]`.'


def all_of(truths: Iterable[Truth]) -> Truth:
    """Return the three-valued AND: false if any is, or else unknown if any is."""
    distinct = set(truths)
    if False in distinct:
        return False
    return None if None in distinct else True


def any_of(truths: Iterable[Truth]) -> Truth:
    """Return the three-valued OR: true if any is, or else unknown if any is."""
    distinct = set(truths)
    if True in distinct:
        return True
    return None if None in distinct else False


class Expression(NamedTuple):
    """A parsed expression: the names that it reads, and the function that evaluates it."""

    names: tuple[str, ...]
    holds: Callable[[Values], Truth]
    parts: dict[str, Evaluator]  # by their text, where it is several joined by `and`
    texts: dict[str, list[str]]  # with which each facet is compared
    aggregates: dict[str, Aggregate]  # by their text; they are not among `names`

    def false_parts(self, values: Values) -> list[str]:
        """List the parts that are false."""
        return [text for text, holds in self.parts.items() if holds(values) is False]


@functools.lru_cache(4096)
def parse(text: str, over_facets: bool = False) -> Expression:
    """Parse an expression over metrics, or over facets. Anything outside the allow-list is refused."""
    source = Source(text, _FACET_REMEDY if over_facets else _METRIC_REMEDY)
    compiler = _Compiler(source, over_facets)
    tree = source.tree
    holds = compiler.compile_truth(tree, depth=0)
    source.require_names(bool(compiler.names or compiler.aggregates))
    parts = {}
    if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And):
        parts = {source.text_of(part): compiler.compile_truth(part, depth=0) for part in tree.values}
    return Expression(tuple(compiler.names), holds, parts, compiler.texts, compiler.aggregates)


@functools.lru_cache(4096)
def parse_number(text: str) -> Evaluator:
    """Parse one side of a comparison, and return the function that works it out."""
    source = Source(text, _METRIC_REMEDY)
    return _Compiler(source, over_facets=False).compile_number(source.tree, depth=0)


def as_written(number: Any) -> "Fraction":
    """Return a float as the decimal that it is written as, so that 0.8 - 0.7 is exactly 0.1."""
    from fractions import Fraction

    return Fraction(repr(number) if isinstance(number, float) else number)


def _has_arithmetic(node: ast.expr) -> bool:
    """Say whether a side of a comparison needs exact numbers. Floats alone compare as their decimals do."""
    match node:
        case ast.UnaryOp(_, inner) | ast.Attribute(inner):
            return _has_arithmetic(inner)
    return isinstance(node, ast.BinOp | ast.Call)


def _apply(function: Callable[..., Any], *operands: Evaluator) -> Evaluator:
    """Apply a function to operands. It is unknown if an operand is, or if the arithmetic has no finite result."""

    def evaluate(values: Values) -> Any:
        arguments = [operand(values) for operand in operands]
        if None in arguments:
            return None
        try:
            result = function(*arguments)
        except ZeroDivisionError:
            return None
        overflowed = not isinstance(result, bool) and abs(result) > sys.float_info.max
        return None if overflowed else result

    return evaluate


def _compare(compare: Callable[[Any, Any], bool], left: Evaluator, right: Evaluator) -> Evaluator:
    """Compare two operands. This is `_apply` without its generality, since it runs for every entry."""

    def evaluate(values: Values) -> Truth:
        left_value = left(values)
        right_value = right(values)
        if left_value is None or right_value is None:
            return None
        return compare(left_value, right_value)

    return evaluate


def _combine(combine: Callable[[Iterable[Truth]], Truth], parts: list[Evaluator]) -> Evaluator:
    if len(parts) == 1:
        return parts[0]
    return lambda values: combine([part(values) for part in parts])


class _Compiler:
    """Turns a syntax tree into an evaluator, and notes the names that it reads."""

    def __init__(self, source: Source, over_facets: bool) -> None:
        self.source = source
        self.over_facets = over_facets
        self.names: list[str] = []
        self.texts: dict[str, list[str]] = {}
        self.aggregates: dict[str, Aggregate] = {}

    def compile_truth(self, node: ast.expr, depth: int) -> Evaluator:
        depth = one_deeper(depth)
        match node:
            case ast.BoolOp(op, operands):
                parts = [self.compile_truth(operand, depth) for operand in operands]
                return _combine(all_of if isinstance(op, ast.And) else any_of, parts)
            case ast.UnaryOp(ast.Not(), operand):
                return _apply(operator.not_, self.compile_truth(operand, depth))
            case ast.Compare(first, ops, rest):  # 0.5 < r < 0.9 is two comparisons
                links = zip([first, *rest], ops, rest, strict=False)
                return _combine(all_of, [self._comparison(node, left, op, right, depth) for left, op, right in links])
        raise self.source.refusal(node, "is not a comparison, which is needed")

    def _comparison(self, whole: ast.expr, left: ast.expr, op: Any, right: ast.expr, depth: int) -> Evaluator:
        if not self.over_facets:
            if type(op) in COMPARISONS:
                sides = [self.compile_number(left, depth), self.compile_number(right, depth)]
                if _has_arithmetic(left) or _has_arithmetic(right):
                    sides = [_apply(as_written, side) for side in sides]
                return _compare(COMPARISONS[type(op)], *sides)
        elif isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple):
            choices = [self._quoted_text(element) for element in right.elts]
            self._note_texts(left, right.elts)
            wants_member = isinstance(op, ast.In)
            return _apply(lambda value: (value in choices) == wants_member, self._text(left))
        elif type(op) in EQUALITIES:
            if isinstance(left, ast.Name):
                self._quoted_text(right)  # `exposure == exact` compares two facets, which is never what was meant
            self._note_texts(left, [right])
            self._note_texts(right, [left])
            return _compare(EQUALITIES[type(op)], self._text(left), self._text(right))
        raise self.source.refusal(whole)

    def _note_texts(self, facet: ast.expr, others: list[ast.expr]) -> None:
        if isinstance(facet, ast.Name):
            texts = [self._quoted_text(other) for other in others if not isinstance(other, ast.Name)]
            self.texts.setdefault(facet.id, []).extend(texts)

    def _lookup(self, name: str) -> Evaluator:
        if name not in self.names:
            self.names.append(name)
        return operator.itemgetter(name)

    def _text(self, node: ast.expr) -> Evaluator:
        if isinstance(node, ast.Name):
            return self._lookup(node.id)
        text = self._quoted_text(node)
        return lambda _: text

    def _quoted_text(self, node: ast.expr) -> str:
        text = text_in(node)
        if text is not None:
            return text
        if isinstance(node, ast.Name | ast.Constant):
            raise self.source.refusal(node, "needs quotes")
        raise self.source.refusal(node)

    def compile_number(self, node: ast.expr, depth: int) -> Evaluator:
        depth = one_deeper(depth)
        constant = number_in(node)
        if constant is not None:
            return lambda _: constant
        if aggregate := parse_aggregate(self.source, node, depth):
            text = self.source.text_of(node)
            self.aggregates[text] = aggregate
            return operator.itemgetter(text)
        match node:
            case ast.Name(name):
                return self._lookup(name)
            case ast.Attribute(ast.Name(name), part):
                if part not in PARTS:
                    raise HoldsupError(f"a metric has no '{part}'", suggest_choice(part, PARTS))
                return self._lookup(f"{name}.{part}")
            case ast.UnaryOp(op, operand) if type(op) in SIGNS:
                return _apply(SIGNS[type(op)], self.compile_number(operand, depth))
            case ast.BinOp(left, op, right) if type(op) in ARITHMETIC:
                operands = [_apply(as_written, self.compile_number(operand, depth)) for operand in (left, right)]
                return _apply(ARITHMETIC[type(op)], *operands)
            case ast.Call(ast.Name("abs"), [operand], []):
                return _apply(abs, self.compile_number(operand, depth))
        raise self.source.refusal(node)
