"""The expressions of `expect` and `where`: parsed against an allow-list, and evaluated in three-valued logic.

A value is True, False or None (unknown). Nothing is ever `eval`ed; the tree becomes nested functions of ours.
"""

import ast
import functools
import math
import operator
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.metrics import PARTS

Truth = bool | None
Values = Mapping[str, Any]  # by name as written: "effect.low" or "model"; None where there is no value
Function = Callable[[Values], Any]
MAX_LENGTH = 1000
MAX_DEPTH = 50
_ORDER = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_EQUALITY = {ast.Eq: operator.eq, ast.NotEq: operator.ne}
_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_ALLOWED = {
    False: "Compare metrics and numbers, as in `r_pair.low > 0.5 and abs(effect) < 0.1`.",
    True: 'Compare facets with quoted text, as in `exposure == "exact" and model in ["a", "b"]`.',
}


def all_of(values: Iterable[Truth]) -> Truth:
    seen = set(values)
    return False if False in seen else None if None in seen else True


def any_of(values: Iterable[Truth]) -> Truth:
    seen = set(values)
    return True if True in seen else None if None in seen else False


class Expression(NamedTuple):
    names: tuple[str, ...]
    holds: Callable[[Values], Truth]


@functools.lru_cache(4096)
def parse(text: str, over_facets: bool = False) -> Expression:
    if len(text) > MAX_LENGTH:
        raise HoldsupError(f"the expression is over the limit of {MAX_LENGTH} characters", "Split it into clauses.")
    source = text.replace("\n", " ").strip()
    try:
        with warnings.catch_warnings(action="error"):
            tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise HoldsupError(f"`{source}` is not an expression", _ALLOWED[over_facets]) from None
    if "#" in source and b"#" in source.encode()[tree.end_col_offset :]:
        raise HoldsupError("all that follows # would be ignored", "Remove it.")
    compiler = _Compiler(source, over_facets)
    holds = compiler.truth(tree, 0)
    if not compiler.names:
        raise HoldsupError(f"`{source}` would come out the same whatever the evidence", _ALLOWED[over_facets])
    return Expression(tuple(compiler.names), holds)


def _known(function: Callable[..., Any], *operands: Function) -> Function:
    """Unknown if an operand is, or if the arithmetic has no finite result."""

    def apply(values: Values) -> Any:
        given = [operand(values) for operand in operands]
        try:
            result = None if None in given else function(*given)
        except ZeroDivisionError:
            return None
        return None if type(result) is float and not math.isfinite(result) else result

    return apply


def _compared(compare: Callable[[Any, Any], bool], left: Function, right: Function) -> Function:
    return lambda values: None if (a := left(values)) is None or (b := right(values)) is None else compare(a, b)


class _Compiler:
    def __init__(self, source: str, over_facets: bool) -> None:
        self.source, self.over_facets = source, over_facets
        self.names: dict[str, None] = {}

    def refuse(self, node: ast.expr, why: str = "is not allowed") -> HoldsupError:
        return HoldsupError(f"`{ast.get_source_segment(self.source, node)}` {why} here", _ALLOWED[self.over_facets])

    def deeper(self, depth: int) -> int:
        if depth >= MAX_DEPTH:
            raise HoldsupError(f"the expression is nested over {MAX_DEPTH} deep", "Split it into clauses.")
        return depth + 1

    def truth(self, node: ast.expr, depth: int) -> Function:
        depth = self.deeper(depth)
        match node:
            case ast.BoolOp(op, operands):
                parts = [self.truth(operand, depth) for operand in operands]
                combine = all_of if isinstance(op, ast.And) else any_of
            case ast.UnaryOp(ast.Not(), operand):
                return _known(operator.not_, self.truth(operand, depth))
            case ast.Compare(left, ops, rights):  # 0.5 < r < 0.9 is two comparisons
                pairs = zip([left, *rights], ops, rights, strict=False)
                parts, combine = [self.comparison(node, *pair, depth) for pair in pairs], all_of
            case _:
                raise self.refuse(node, "is not a comparison, which is needed")
        return parts[0] if len(parts) == 1 else lambda values: combine([part(values) for part in parts])

    def comparison(self, whole: ast.expr, left: ast.expr, op: Any, right: ast.expr, depth: int) -> Function:
        if self.over_facets and isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple):
            choices = [self.text(each, literal=True)({}) for each in right.elts]
            return _known(lambda value: (value in choices) == isinstance(op, ast.In), self.text(left))
        if self.over_facets and type(op) in _EQUALITY:
            # `exposure == exact` compares two facets, which is never what was meant.
            return _compared(_EQUALITY[type(op)], self.text(left), self.text(right, literal=isinstance(left, ast.Name)))
        if not self.over_facets and (compare := (_ORDER | _EQUALITY).get(type(op))):
            return _compared(compare, self.number(left, depth), self.number(right, depth))
        raise self.refuse(whole)

    def name(self, name: str) -> Function:
        self.names[name] = None
        return operator.itemgetter(name)

    def text(self, node: ast.expr, literal: bool = False) -> Function:
        match node:
            case ast.Constant(str(value)):
                return lambda _: value
            case ast.Name(name) if not literal:
                return self.name(name)
        raise self.refuse(node, "needs quotes" if isinstance(node, ast.Name | ast.Constant) else "is not allowed")

    def number(self, node: ast.expr, depth: int) -> Function:
        depth = self.deeper(depth)
        match node:
            case ast.Constant(int() | float() as value) if not isinstance(value, bool) and abs(value) < 1e308:
                constant = float(value)
                return lambda _: constant
            case ast.Name(name):
                return self.name(name)
            case ast.Attribute(ast.Name(name), part):
                if part not in PARTS:
                    raise HoldsupError(f"a metric has no '{part}'", suggest_choice(part, PARTS))
                return self.name(f"{name}.{part}")
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand):
                return _known(operator.neg if isinstance(op, ast.USub) else operator.pos, self.number(operand, depth))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _known(_ARITHMETIC[type(op)], self.number(left, depth), self.number(right, depth))
            case ast.Call(ast.Name("abs"), [operand], []):
                return _known(abs, self.number(operand, depth))
        raise self.refuse(node)
