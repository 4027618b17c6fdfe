"""What all expressions share: parsing their text within limits, and the operators that they may use."""

import ast
import operator
import warnings
from collections.abc import Callable
from typing import Any

from holdsup.errors import HoldsupError

MAX_LENGTH = 1000
MAX_DEPTH = 50
MAX_CONSTANT = 1e308
EQUALITIES = {ast.Eq: operator.eq, ast.NotEq: operator.ne}
COMPARISONS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge} | EQUALITIES
SIGNS: dict[type, Callable[[Any], Any]] = {ast.USub: operator.neg, ast.UAdd: operator.pos}
ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


class Source:
    """The text of an expression, with its syntax tree. `remedy` says how such an expression is written."""

    def __init__(self, text: str, remedy: str) -> None:
        if len(text) > MAX_LENGTH:
            raise HoldsupError(f"the expression is over the limit of {MAX_LENGTH} characters", "Split it into clauses.")
        self.text = text.replace("\n", " ").strip()
        self.remedy = remedy
        try:
            with warnings.catch_warnings(action="error"):
                self.tree = ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise HoldsupError(f"`{self.text}` is not an expression", remedy) from None
        has_comment = "#" in self.text and b"#" in self.text.encode()[self.tree.end_col_offset :]
        if has_comment:
            raise HoldsupError("all that follows # would be ignored", "Remove it.")

    def text_of(self, node: ast.expr) -> str:
        """Return a part of the expression as it was written."""
        return self.text.encode()[node.col_offset : node.end_col_offset].decode()

    def refusal(self, node: ast.expr, why: str = "is not allowed", remedy: str = "") -> HoldsupError:
        """Return the error for a part that cannot stand where it does."""
        return HoldsupError(f"`{self.text_of(node)}` {why} here", remedy or self.remedy)

    def require_names(self, has_names: bool) -> None:
        """Refuse an expression that reads nothing."""
        if not has_names:
            raise HoldsupError(f"`{self.text}` would come out the same whatever the evidence", self.remedy)


def one_deeper(depth: int) -> int:
    """Return the depth of a node's children, and refuse an expression that is nested too deeply."""
    if depth >= MAX_DEPTH:
        raise HoldsupError(f"the expression is nested over {MAX_DEPTH} deep", "Split it into clauses.")
    return depth + 1


def number_in(node: ast.expr) -> float | None:
    """Return the value of a node that is a plain number."""
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float) and not isinstance(node.value, bool):
        return float(node.value) if abs(node.value) < MAX_CONSTANT else None
    return None


def text_in(node: ast.expr) -> str | None:
    """Return the value of a node that is quoted text."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
