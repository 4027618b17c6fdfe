"""Entries side by side, in the terminal and on pages; and the number beside a claim."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CLAIMS, attached, holdsup, holdsup_json, theory, write

from holdsup.metrics import Metric
from holdsup.records.site.forest import Estimate, Threshold, lay_out_forest
from holdsup.records.text.bounds import bounds_in


def auc(value, half_width=0.05):
    return {"auc": {"value": value, "low": value - half_width, "high": value + half_width}}


def page(record, name, format="html"):
    home = record.render(record.root.parent / format, format).home
    return home.with_stem(name).read_text("utf-8")


def test_compare_shows_only_what_differs_and_every_metric(record):
    (script := record.root / "a.py").write_text("1")
    (record.root / "same.txt").write_text("1")
    more = {"inputs": ["a.py", "same.txt"]}
    first = record.add_evidence("probe", auc(0.5, 0.25), facets={"model": "a", "split": "test"}, **more)
    script.write_text("2")
    second = record.add_evidence("probe", auc(0.75, 0.25) | {"f1": 1}, facets={"model": "b", "split": "test"}, **more)
    data = holdsup_json("compare", first.id, second.id)
    assert data == record.compare(first.id, second.id).to_json()
    assert (data["states"], data["facets"], list(data["inputs"])) == (
        ["stale", "current"],
        {"model": ["a", "b"]},
        ["a.py"],
    )
    assert data["metrics"]["f1"] == [None, {"value": 1, "low": None, "high": None, "n": None}]
    said = holdsup("compare", first.id, second.id)
    assert re.search(r"auc +0.5 \[0.25, 0.75\] +0.75 \[0.5, 1\] +\+0.25", said)
    assert "split" not in said
    assert "from 2 to" in holdsup("compare", first.id, first.id, code=2)


@pytest.mark.parametrize(
    ("expect", "bounds"),
    [
        ("auc.low > 0.8 and auc.n >= 5", [("auc", 0.8, "low > 0.8")]),
        ("-0.1 < effect <= 2", [("effect", -0.1, "> -0.1"), ("effect", 2, "≤ 2")]),
        ("not acc < base + 0.1", [("acc - (base + 0.1)", 0, "≥ 0")]),
        ("mean(a - b).low > 0 or count() > 3", [("mean(a - b)", 0, "low > 0")]),
    ],
)
def test_the_thresholds_of_a_clause(expect, bounds):
    assert [bound[:3] for bound in bounds_in(expect)] == bounds


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4), st.floats(-1e6, 1e6))
def test_a_plot_keeps_the_order_of_its_numbers_and_stays_in_its_frame(values, threshold):
    estimates = [Estimate("x", Metric(value), "plain") for value in sorted(values)]
    plot = lay_out_forest("t", estimates, [Threshold(threshold, "")])
    if max(map(abs, values)) < 1e300:
        places = [row.x for row in plot.rows]
        assert places == sorted(places)
        assert all(plot.left <= x <= plot.right for x in [*places, *(mark.x for mark in plot.thresholds + plot.ticks)])


def test_a_theory_plots_its_entries_against_the_threshold(record):
    theory(record, {"evidence": "probe", "expect": "auc.low > 0.8"})
    good = attached(record, auc(0.9), facets={"model": "<bos>&"})
    attached(record, auc(0.82), facets={"model": "small"})
    record.retract(attached(record, auc(0.1)).id, "a bug")
    html = page(record, "THEORY-001")
    (svg,) = map(ElementTree.fromstring, re.findall(r'<svg [^>]*class="forest".*?</svg>', html, re.DOTALL))
    starts = {
        element.get("class"): float(re.match(r"M([\d.]+)", (element[0] if len(element) else element).get("d"))[1])
        for element in svg
        if element.get("class") in ("good", "bad") or element.get("stroke-dasharray")
    }
    assert starts["bad"] < starts["threshold"] < starts["good"]
    assert len(svg.findall("{*}g")) == 2
    assert "<bos>" not in html
    markdown = page(record, "THEORY-001", "markdown")
    image = record.root.parent / "markdown" / re.search(r"\((media/.*?)\)", markdown)[1]
    assert good.id in "".join(ElementTree.parse(image).getroot().itertext())


def test_a_pool_is_plotted_with_its_interval(record):
    theory(record, {"evidence": "probe", "over": "entries", "expect": "mean(acc).low > 0"})
    for acc in (1, 2, 3):
        attached(record, {"acc": acc})
    assert "2 [-0.4841, 4.484]" in page(record, "THEORY-001")


def test_an_entry_stands_beside_its_successor(record):
    theory(record, {"evidence": "probe", "expect": "auc > 0.8"})
    old = attached(record, auc(0.85), facets={"lr": "0.1"})
    new = record.add_evidence("probe", auc(0.93), facets={"lr": "0.2"}, supersedes=old.id)
    for format in ("html", "markdown"):
        assert all(text in page(record, old.id, format) for text in ("Beside its successor", "0.93", "0.2"))
        assert all(text in page(record, new.id, format) for text in ("Beside what it superseded", "0.85", "0.1"))
    assert "met if &gt; 0.8" in page(record, old.id)


def test_only_the_chosen_number_stands_beside_a_claim(record):
    write(record, "NOTE-001", body=CLAIMS)
    entry = attached(record, {"within": 0.123, "gain": -0.456}, target="NOTE-001#C1", stance="supports")

    def shown():
        pages = [page(record, "NOTE-001", format) for format in ("html", "markdown")]
        texts = [*pages, holdsup("show", "NOTE-001#C1")]
        (numbers,) = {tuple(re.findall(r"0\.123|-0\.456|-0\.789", text)) for text in texts}
        return numbers

    assert shown() == ()
    assert "Did you mean 'gain'" in holdsup("attach", entry.id, "NOTE-001#C1", "--metric", "gian", code=2)
    assert "supports NOTE-001#C1, by gain" in holdsup("attach", entry.id, "NOTE-001#C1", "--metric", "gain")
    assert shown() == ("-0.456",)
    record.add_evidence("probe", {"within": 0.123, "gain": -0.789}, supersedes=entry.id)
    assert sorted(shown()) == ["-0.456", "-0.789"]


def test_a_study_chooses_the_number(record):
    write(record, "NOTE-001", body=CLAIMS)
    (record.root / "a.py").write_text("open('r.json', 'w').write('{\"a\": 1, \"b\": 2}')")
    for metric in ("a", "b"):
        place = f"{{target: 'NOTE-001#C1', metric: {metric}}}"
        (record.root / "s.yaml").write_text(f"steps:\n  one: {{run: python a.py, result: r.json, attach: {place}}}")
        holdsup("run", "s.yaml", "--trust")
        assert [row["metric"] for row in record.show("NOTE-001#C1")["evidence"]] == [metric]
