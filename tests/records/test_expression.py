import ast
import contextlib
import math
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdsup.errors import HoldsupError
from holdsup.records.text.expression import parse

T, F, U = True, False, None
AND = {(T, T): T, (T, F): F, (T, U): U, (F, T): F, (F, F): F, (F, U): F, (U, T): U, (U, F): F, (U, U): U}
OR = {(T, T): T, (T, F): T, (T, U): T, (F, T): T, (F, F): F, (F, U): U, (U, T): T, (U, F): U, (U, U): U}
NOT = {T: F, F: T, U: U}
COMPARE = {
    "<": float.__lt__,
    "<=": float.__le__,
    ">": float.__gt__,
    ">=": float.__ge__,
    "==": float.__eq__,
    "!=": float.__ne__,
}
names, operators = st.sampled_from(["a", "b.low", "c"]), st.sampled_from(list(COMPARE))
operands = names | st.sampled_from([0.0, 0.5, -1.0])
trees = st.recursive(
    st.tuples(st.just("compare"), names, operators, operands)
    | st.tuples(st.just("chain"), operands, operators, names, operators, operands),
    lambda inner: st.tuples(st.just("not"), inner) | st.tuples(st.sampled_from(["and", "or"]), inner, inner),
    max_leaves=8,
)


def written(tree):
    head, *rest = tree
    if head in ("compare", "chain"):
        return " ".join(map(str, rest))
    return f"not ({written(rest[0])})" if head == "not" else f"({written(rest[0])}) {head} ({written(rest[1])})"


def plain(tree, values):
    head, *rest = tree
    if head == "compare":
        left, right = (values.get(side, side) for side in rest[::2])
        return U if left is None or right is None else COMPARE[rest[1]](left, right)
    if head == "chain":
        return AND[plain(("compare", *rest[:3]), values), plain(("compare", *rest[2:]), values)]
    if head == "not":
        return NOT[plain(rest[0], values)]
    return (AND if head == "and" else OR)[plain(rest[0], values), plain(rest[1], values)]


@settings(max_examples=300)
@given(trees)
def test_the_evaluator_equals_the_truth_tables(tree):
    holds = parse(written(tree)).holds
    for numbers in product([None, 0.0, 0.5, 1.0], repeat=3):
        values = dict(zip(["a", "b.low", "c"], numbers, strict=True))
        assert holds(values) is plain(tree, values)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("abs(a - 3) * 2 == 2", T),
        ("-a < +1e-3", T),
        ("a / (a - 2) > 0", U),
        ("not a / 0 > 0", U),
        ("a * 1e307 * 1e307 > 0", U),
        ("0.5 < a < 0.9", F),
    ],
)
def test_arithmetic(text, value):
    assert parse(text).holds({"a": 2.0}) is value


def test_facets():
    holds = parse('model in ["a", "b#"] and not exposure != "exact"', True).holds
    assert [holds({"model": m, "exposure": "exact"}) for m in ("b#", "c", None)] == [T, F, U]
    for text in ("exposure == exact", "seed == 1", 'model > "a"', "model in other"):
        with pytest.raises(HoldsupError):
            parse(text, True)


@pytest.mark.parametrize(
    "text",
    ["a", "1 > 0", "True", "a > True", "a > 1e999", "a.__class__ > 0", "a.low.low > 0", "open('f') > 0", "9 ** 9 ** 9 > a", "[a for a in a]",
     "(a := 1) > 0", "a is None", "a > 0 # and b > 0", "a > 0) or (b > 0", "a > '1'", "abs(a, a) > 0", "a = 1", "a > 1j", "\0", "",
     "(" * 400 + "a" + ")" * 400 + ">0", "-" * 900 + "a>0", "not " * 240 + "a>0", "a+" * 490 + "a>0", "a>0 and " * 200 + "a>0", "a>" + "9" * 400],
)  # fmt: skip
def test_anything_else_is_refused(text):
    with pytest.raises(HoldsupError):
        parse(text)


WORDS = [
    *"a b.low 1 0.5 ( ) [ ] , < == and or not in - * / ** abs lambda : if else for 'x' f'{a}' . __import__ # ; @ await".split(),
    " ",
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join) | st.text(max_size=20), st.booleans())
def test_whatever_is_accepted_is_harmless(text, over_facets):
    with contextlib.suppress(HoldsupError):
        found = parse(text, over_facets)
        calls = [node for node in ast.walk(ast.parse(text.replace("\n", " ").strip())) if isinstance(node, ast.Call)]
        assert all(call.func.id == "abs" for call in calls)
        assert found.holds(dict.fromkeys(found.names, "x" if over_facets else math.pi)) in (T, F, U)
        assert found.holds(dict.fromkeys(found.names)) in (U, F, T)
