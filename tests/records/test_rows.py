"""Checks over the rows of a table, and over pooled entries."""

import math
import operator
import random
import shutil
import statistics
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import attached, holdsup, holdsup_json, process, theory

from holdsup.records.checks.rows import arithmetic, columns
from holdsup.records.checks.rows.aggregation import aggregate
from holdsup.records.checks.rows.columns import Column
from holdsup.records.checks.rows.student import critical_t
from holdsup.records.text.expression import parse
from holdsup.records.text.row_expression import parse_filter


def evaluate(frame, text, rows=None):
    as_columns = {name: Column.of([None if pd.isna(cell) else cell for cell in frame[name].tolist()]) for name in frame}
    aggregates = parse(f"{text} > 0").aggregates
    return aggregate(as_columns, len(frame), parse_filter(rows) if rows else None, aggregates).values[text]


def test_the_critical_t_is_scipys():
    for degrees in [*range(1, 60), 499, 500, 501, 2000, 10**6]:
        assert critical_t(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-10)


@pytest.mark.parametrize("size", [2, 7, 100, 5000])
@pytest.mark.parametrize(
    ("rows", "query"),
    [
        (None, "a == a"),
        ("seed != 1 and a - b > -2", None),
        ('split == "test" or seed in [0, 2]', None),
        ('not split in ["dev"] or 0 <= seed < 3', None),
        ("defined(c) or seed == 0 or seed == 2", "c == c or seed == 0 or seed == 2"),
    ],
)
def test_against_pandas_and_scipy(size, rows, query):
    rng = np.random.default_rng(size)
    frame = pd.DataFrame({"a": rng.normal(size=size), "b": rng.normal(size=size), "seed": np.arange(size) % 5 * 2})
    frame["split"] = rng.choice(["test", "dev"], size)
    frame["c"] = np.where(rng.random(size) < 0.5, np.nan, 1.0)
    kept = frame.query(query or rows)
    for formula in ("a", "a - b", "abs(a) * 2 / (3 + abs(b))", "-a + seed"):
        cells = kept.eval(formula)
        low, high = stats.t.interval(0.95, len(cells) - 1, cells.mean(), stats.sem(cells))
        expected = {f"{name}({formula})": getattr(cells, name)() for name in ("min", "max", "mean", "median")}
        expected |= {f"last({formula})": cells.iloc[-1], "count()": len(cells), f"count({formula} > 0)": sum(cells > 0)}
        expected |= {f"mean({formula}).low": low, f"mean({formula}).high": high}
        for text, value in expected.items():
            assert float(evaluate(frame, text, rows)) == pytest.approx(value, rel=1e-9, abs=1e-12), text


decimals = st.integers(-3000, 3000).map(lambda number: Fraction(number, 100))


@pytest.mark.parametrize("exact_rows", [0, 1000])
@given(st.lists(st.tuples(decimals, decimals), min_size=1, max_size=5), st.sampled_from("+-*"))
def test_both_ways_go_by_the_decimals(exact_rows, pairs, sign):
    function = {"+": operator.add, "-": operator.sub, "*": operator.mul}[sign]
    exact = [function(a, b) for a, b in pairs]
    frame = pd.DataFrame(pairs, columns=["a", "b"]).astype(float)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arithmetic, "MAX_EXACT_ROWS", exact_rows)
        for name, plain in (("min", min), ("max", max), ("median", statistics.median)):
            assert evaluate(frame, f"{name}(a {sign} b)") == plain(exact)
        if len(pairs) != 3:  # a third is no decimal
            assert evaluate(frame, f"mean(a {sign} b)") == statistics.mean(exact)
        first = float(exact[0])
        assert evaluate(frame, "count()", f"a {sign} b >= {first}") == sum(value >= exact[0] for value in exact)
        assert evaluate(frame, f"count(a {sign} b > {first})") == sum(value > exact[0] for value in exact)


def table_check(record, frame, expect, **clause):
    theory(record, {"evidence": "probe", "expect": expect, **clause})
    if not record.evidence():
        attached(record, {"floor": 0.5}, tables={"data": frame})
    return record.check("THEORY-001")


FRAME = pd.DataFrame(
    {
        "layer": [1, 2, 3, 4],
        "acc": [0.8, 0.9, None, 0.6],
        "base": [0.7, 0.7, 0.7, 0.0],
        "split": ["test", "test", "dev", "Test"],
        "ok": [True, True, False, False],
        "acc,none": np.float32([0.8, 0.8, 0.8, 0.8]),
        "big": [1, 1, 1, math.inf],
    }
)


@pytest.mark.parametrize(
    ("rows", "expect", "verdict", "said"),
    [
        ("layer <= 2", "min(acc - base) > 0.1", "unmet", ""),
        ("layer <= 2", "min(acc - base) >= 0.1 and count() == 2 and mean(acc) == 0.85", "met", ""),
        ("defined(acc)", "last(acc) > floor and min(acc - floor) > 0", "met", ""),
        ("ok == True", "min(acc) == 0.8", "met", ""),
        (None, "mean(ok) == 0.5 and max(acc_none) == 0.8", "met", ""),
        (None, "max(acc) > 0.5", "waiting", "row 3 has no acc; `rows: defined(acc)`"),
        (None, "not min(acc) < 0.5", "waiting", "row 3 has no acc"),
        ("acc > 0.7", "count() == 2", "waiting", "row 3 has no acc"),
        (None, "max(big) > 0", "waiting", "row 4 has no big"),
        ("layer > 9", "count() < 1", "waiting", "`rows` leaves no row"),
        ("layer == 1", "mean(acc).low > 0", "waiting", "an interval needs two rows"),
        ("defined(acc)", "min(acc / base) > 0", "waiting", "row 4 has no finite result"),
        ('split == "test"', "min(acc) > 0.7", "waiting", "only nearly matches"),
        ('split == "test" and split != "Test"', "min(acc) > 0.7", "met", ""),
        ('split in ["test", "Test"]', "min(acc) > 0.7", "unmet", ""),
        ('layer == "2"', "min(acc) == 0.9", "met", ""),
        (None, "min(split) > 0", "waiting", "where a number is needed"),
        ("split == dev", "count() == 1", "waiting", "no column 'dev'"),
        (None, "min(bsae) > 0", "waiting", "Did you mean 'base'"),
    ],
)
def test_a_table(record, rows, expect, verdict, said):
    report = table_check(record, FRAME, expect, **({"rows": rows} if rows else {}))
    assert report.verdict == verdict
    assert said in " ".join(report.missing)
    holdsup_json("check")


def test_which_table(record):
    theory(record, {"evidence": "probe", "expect": "count() == 1"})
    attached(record, {}, tables={"one": FRAME, "two": FRAME.head(1)})
    assert "must name one: one, two" in holdsup("lint", code=1)
    assert table_check(record, None, "count() == 1", table="two").verdict == "met"
    assert "Did you mean 'two'" in table_check(record, None, "count() == 1", table="twoo").missing[0]


@pytest.mark.parametrize(
    ("clause", "message"),
    [
        ({"rows": "a == 1", "expect": "acc > 0"}, "as in `min(acc)`"),
        ({"table": "data"}, "does not use `table`"),
        ({"over": "entries", "expect": "mean(acc) > base"}, "its own base"),
        ({"over": "seeds", "expect": "mean(acc) > 0"}, "over: entries"),
        ({"over": "entries", "table": "data", "expect": "mean(acc) > 0"}, "no table"),
        ({"expect": "min(acc).low > 0"}, "Only `mean(...)`"),
        ({"expect": "min(a, b) > 0"}, "one column"),
        ({"expect": "min(max(a)) > 0"}, "is not allowed"),
        ({"expect": "mean(1) > 0"}, "names no column"),
        ({"rows": "ok", "expect": "count() > 0"}, "not a comparison"),
        ({"rows": "__import__('os') == 1", "expect": "count() > 0"}, "is not allowed"),
    ],
)
def test_a_clause_that_would_pass_over_its_rows(record, clause, message):
    theory(record, {"evidence": "probe", **clause})
    assert message in holdsup("lint", code=1)


def test_the_report_and_the_pages_show_the_rows_and_the_value(record, tmp_path):
    frame = pd.DataFrame({"seed": range(100), "acc": [0.9] * 70 + [0.25] + [0.9] * 29})
    table_check(record, frame, "min(acc) > 0.8 and count() >= 2", rows="seed >= 10")
    said = holdsup("check", "THEORY-001", code=1)
    assert "min(acc) = 0.25, count() = 90; false: `min(acc) > 0.8`" in said
    assert "90 of 100 rows of the table data" in said
    assert ["71", "70", "0.25", "←"] in [line.split() for line in said.splitlines()]
    for format in ("html", "markdown"):
        page = next(record.render(tmp_path / format, format).home.parent.glob("THEORY-001.*")).read_text("utf-8")
        assert "90 of 100 rows" in page
        assert "0.25" in page


def test_a_table_is_read_once_and_the_cache_changes_nothing(record, monkeypatch):
    clause = {"rows": "defined(acc)"}
    first = table_check(record, FRAME, "min(acc) > 0.5", **clause).to_json()
    with monkeypatch.context() as patch:
        patch.setattr(columns.StoredColumns, "__init__", None)
        assert record.check("THEORY-001").to_json() == first
    imported = process("check", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "holdsup.records" in imported
    assert "numpy" not in imported
    (record.cache / "outcomes.db").write_bytes(b"damaged" * 1000)
    assert record.check("THEORY-001").to_json() == first
    assert table_check(record, FRAME, "min(acc) > 0.7", **clause).verdict == "unmet"
    shutil.rmtree(record.cache)
    assert table_check(record, FRAME, "min(acc) > 0.5", **clause).to_json() == first


# Pooled entries

POOLED = {"evidence": "eval", "over": "entries", "expect": "mean(acc - base).low > 0 and count() >= 3"}


def run(record, acc, seed, **more):
    return record.add_evidence("eval", {"acc": acc, "base": 0.5, "seed": seed}, attach="THEORY-001", **more)


def verdict(record):
    return record.check("THEORY-001").verdict


def test_more_seeds_can_help(record):
    theory(record, POOLED)
    assert verdict(record) == "waiting"
    rng = random.Random(0)
    scores = [0.45, 0.7, 0.6]
    scores += [rng.gauss(0.6, 0.05) for _ in range(9)]
    for seed, acc in enumerate(scores):
        run(record, acc, seed)
        gains = np.array(scores[: seed + 1]) - 0.5
        if seed:
            low, _ = stats.t.interval(0.95, seed, gains.mean(), stats.sem(gains))
            (clause,) = record.check("THEORY-001").clauses
            assert clause.values["mean(acc - base).low"] == pytest.approx(low)
            assert clause.value == (low > 0 and seed >= 2)
    assert verdict(record) == "met"
    assert len(record.plan_promotion("THEORY-001").evidence) == 12


@pytest.fixture
def pool(record):
    theory(record, POOLED)
    for seed, acc in enumerate([0.7, 0.72, 0.74]):
        run(record, acc, seed)
    assert verdict(record) == "met"
    return record


def test_no_run_drops_out_of_a_pool_unseen(pool):
    (script := pool.root / "a.py").write_text("1")
    bad = run(pool, 0.1, 3, inputs=["a.py"])
    assert verdict(pool) == "unmet"
    script.write_text("2")
    assert "stale" in pool.check("THEORY-001").missing[0]
    run(pool, 0.73, 3, supersedes=bad.id)
    assert "but with it the pool fails" in pool.check("THEORY-001").missing[0]
    pool.retract(bad.id, "a bug")
    assert verdict(pool) == "met"

    lacking = pool.add_evidence("eval", {"acc": 0.1}, attach="THEORY-001")
    assert f"{lacking.id} has no base" in pool.check("THEORY-001").missing[0]
    shutil.rmtree(lacking.folder)
    assert verdict(pool) == "waiting"
    pool.detach(lacking.id, "THEORY-001", "another question")
    assert verdict(pool) == "met"
    pool.add_evidence("evals", {"acc": 0.6, "base": 0.5}, attach="THEORY-001")
    assert pool.check("THEORY-001").objections[0].kind == "kind"


def test_superseded_runs_that_fail_only_together(record):
    theory(record, POOLED | {"expect": "mean(acc) > 0.65"})
    old = [run(record, 0.6, seed) for seed in range(3)]
    for seed, entry in enumerate(old):
        run(record, 0.8, seed, supersedes=entry.id)
    assert len(record.check("THEORY-001").missing) == 3


def test_a_harmless_superseded_run_is_only_shown(pool):
    run(pool, 0.71, 0, supersedes=pool.evidence()[0]["id"])
    assert verdict(pool) == "met"
    assert "ignored  superseded by" in holdsup("check", "THEORY-001")


def test_a_copy_is_no_further_row(record):
    theory(record, POOLED | {"expect": "count() >= 2"})
    for facets in ({}, {"model": "a"}, {"model": "b"}):
        run(record, 0.712345, 0, facets=facets)
    assert record.check("THEORY-001").clauses[0].values == {"count()": 1}


def test_facets_are_columns_and_where_still_applies(record):
    clause = {"where": 'split == "test"', "rows": 'model != "tiny" and lr < 0.1', "expect": "min(acc.low) > 0.8"}
    theory(record, POOLED | clause)
    for model, split, low in (("a", "test", 0.85), ("tiny", "test", 0.1), ("b", "dev", 0.2)):
        attached(
            record, {"acc": {"value": 0.9, "low": low}}, "eval", facets={"model": model, "split": split, "lr": "1e-3"}
        )
    assert verdict(record) == "met"
    attached(record, {"acc": {"value": 0.9, "low": 0.3}}, "eval", facets={"model": "c", "lr": "1e-3"})
    assert "no facet 'split'" in record.check("THEORY-001").missing[0]


def test_at_least_distinct_and_a_pooled_refuter(pool):
    theory(pool, POOLED | {"at_least": 4, "distinct": "seed"})
    assert "Needs 1 more" in pool.check("THEORY-001").missing[0]
    again = run(pool, 0.75, 2)
    assert "the same seed" in pool.check("THEORY-001").missing[0]
    pool.detach(again.id, "THEORY-001", "a second try")
    refuter = {"evidence": "control", "over": "entries", "expect": "mean(acc) > 0.6"}
    theory(pool, POOLED, refuter)
    assert verdict(pool) == "met"
    for acc, expected in ((0.5, "met"), (0.8, "refuted")):
        attached(pool, {"acc": acc}, "control")
        assert verdict(pool) == expected
