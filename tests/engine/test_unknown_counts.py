"""An unknown count is left out of every analysis, and is never taken for 0."""

import numpy as np
import pandas as pd
import planted
import pytest
import tiny

from holdsup.engine import (
    CorrelateConfig,
    CountConfig,
    PredictConfig,
    ProbeConfig,
    RegressConfig,
    run_correlate,
    run_count,
    run_predict,
    run_probe,
    run_regress,
)
from holdsup.errors import HoldsupError


@pytest.fixture(scope="module")
def facts():
    ln_count = np.random.default_rng(0).permutation(np.linspace(3, 13, 8))[:, None]
    rows = planted.facts(ln_count, ln_count / 13, facts_per_relation=6)
    return rows.assign(true_pair=rows.true_pair.round())


def counts_without(facts, is_unknown):
    """Return the counts as an index gives them, with nulls."""
    counts = planted.counts(facts, run="")
    pairs = counts.tables["pairs"]
    pairs["units"] = pairs.units.astype("Int64").mask(is_unknown)
    pairs["approximate"] = is_unknown
    counts.facets |= {"unit": "meeting", "window": "100"}
    return counts


def correlate(facts, *counts):
    return run_correlate(CorrelateConfig(planted.lre(facts), counts))


def test_a_mean_is_over_the_known_counts(facts):
    is_unknown = (facts.index % 4 == 0) | (facts.relation == "r02")
    result = correlate(facts, counts_without(facts, is_unknown))
    means = facts[~is_unknown].groupby("relation").true_pair.mean()
    points = result.tables["points"].set_index("relation")
    assert points.pair_count[points.used].to_dict() == pytest.approx(means.to_dict())
    assert np.isnan(points.pair_count["r02"])
    expected = np.corrcoef(np.log(means), points.causality[means.index])[0, 1]
    assert result.metrics["r_pair"].value == pytest.approx(expected)
    assert result.metrics["points_left_out"].value == 1
    assert f"{is_unknown.sum()} of 48 pair counts are unknown. They are left out, and not taken for 0." in result.notes
    assert result.facets.items() >= {"unit": "meeting", "window": "100", "exposure": "proxy"}.items()


def test_the_slope_of_two_counts_is_over_the_facts_that_both_know(facts):
    squared = planted.counts(facts.assign(true_pair=facts.true_pair**2), run="")
    result = correlate(facts, squared, counts_without(facts, facts.index % 3 == 0))
    assert result.metrics["count_slope"].value == pytest.approx(2)


def test_the_forests_are_those_of_the_known_facts_alone(facts):
    is_unknown = facts.index % 3 == 0
    lre = planted.lre(facts)
    regression = run_regress(RegressConfig(lre, counts_without(facts, is_unknown)))
    known = facts[~is_unknown]
    alone = run_regress(RegressConfig(planted.lre(known), planted.counts(known)))
    assert regression.metrics["pair_mae"] == alone.metrics["pair_mae"]
    assert regression.tables["features"].pair_count.isna().sum() == is_unknown.sum()
    assert len(regression.tables["predictions"].query("target == 'object_count'")) == len(facts)

    prediction = run_predict(PredictConfig(lre, regression))
    expected = run_predict(PredictConfig(lre, alone))
    assert prediction.tables["estimates"].pair_count.tolist() == expected.tables["estimates"].pair_count.tolist()
    assert prediction.facets["unit"] == "meeting"


def test_with_no_known_pair_what_needs_one_is_undefined(facts):
    counts = counts_without(facts, facts.index >= 0)
    metrics = correlate(facts, counts).metrics
    whole = correlate(facts, planted.counts(facts)).metrics
    for name in ("r_subject", "spearman_object_hard", "r_accuracy", "accuracy_gap", "points"):
        assert metrics[name] == whole[name]
    for name in ("r_pair", "r_within_hard_gain", "r_partial", "r_pair_minus_object", "threshold"):
        assert (metrics[name].value, metrics[name].reason) == (None, "no pair has a known count")

    regression = run_regress(RegressConfig(planted.lre(facts), counts))
    assert regression.metrics["mae"].value > 0
    assert regression.metrics["pair_mae"].reason == "no pair has a known count"
    prediction = run_predict(PredictConfig(planted.lre(facts), regression))
    assert prediction.metrics["pair_median_count"].reason == "no pair has a known count"


def test_an_attribute_with_an_unknown_part_has_no_count(tmp_path):
    relation = tiny.Relation("r", "{} has", [tiny.Fact(f"land {n}", tiny.OBJECTS[n % 2]) for n in range(60)])
    rows = pd.DataFrame(relation.facts).assign(relation="r", step=1, true_pair=2, true_subject=9, true_object=90)
    counts = counts_without(rows, rows.index == 0)
    relations = str(tiny.save_relation(tmp_path / "r.json", relation))
    table = run_probe(ProbeConfig(str(tiny.save(tmp_path / "m")), relations, counts=counts)).tables["attributes"]
    by_object = table.set_index("object")["count"]
    assert np.isnan(by_object[tiny.OBJECTS[0]])
    assert by_object[tiny.OBJECTS[1]] == 60


# Tables as they are published


def imported(folder, facts, table, **options):
    facts[["relation", "subject", "object"]].assign(template="{} has").to_csv(folder / "facts.csv", index=False)
    table.to_csv(folder / "counts.csv", index=False)
    return run_count(CountConfig(relations=folder / "facts.csv", table=folder / "counts.csv", **options))


def pair_table(facts):
    return facts[["subject", "object"]].assign(count=facts.true_pair.astype(int))


@pytest.mark.parametrize("step", [{}, {"step": 100}])
def test_pair_counts_alone_are_enough(facts, tmp_path, step):
    counts = imported(tmp_path, facts, pair_table(facts).assign(**step))
    assert counts.metrics["pairs_found"].value == 48
    assert counts.metrics["mentions"].reason == "the table has no counts of single terms"
    assert counts.tables["terms"].mentions.isna().all()

    reason = "the counts are of pairs alone, and not of terms"
    metrics = correlate(facts, counts).metrics
    whole = correlate(facts, planted.counts(facts)).metrics
    need_terms = [name for name in whole if any(word in name for word in ("subject", "object", "partial"))]
    assert {(metrics[name].value, metrics[name].reason) for name in need_terms} == {(None, reason)}
    assert [name for name in whole if name not in need_terms and metrics[name] != whole[name]] == []

    regression = run_regress(RegressConfig(planted.lre(facts), counts))
    assert regression.metrics["mae"].reason == reason
    prediction = run_predict(PredictConfig(planted.lre(facts), regression))
    assert prediction.metrics["median_count"].reason == reason
    assert prediction.metrics["pair_median_count"].value > 1


@pytest.mark.parametrize("by_fact", [False, True])
def test_term_counts_alone_are_enough(facts, tmp_path, by_fact):
    facts = facts.round({"true_subject": 0, "true_object": 0}).astype({"true_subject": int, "true_object": int})
    if by_fact:
        table = facts[["subject", "object"]].assign(subject_count=facts.true_subject, object_count=facts.true_object)
    else:
        table = planted.counts(facts).tables["terms"][["term", "mentions"]]
    counts = imported(tmp_path, facts, table)
    assert counts.metrics["pairs_found"].reason == "the table has no counts of pairs"
    metrics = correlate(facts, counts).metrics
    assert metrics["r_object"] == correlate(facts, planted.counts(facts)).metrics["r_object"]
    assert metrics["r_pair"].reason == "no pair has a known count"


def test_a_kind_of_count_is_given_whole_or_not_at_all(facts, tmp_path):
    (tmp_path / "terms.txt").write_text("further")
    for table, options in (
        (pair_table(facts)[1:], {}),
        (pair_table(facts).assign(subject_count=5), {}),
        (pair_table(facts), {"terms": tmp_path / "terms.txt"}),
    ):
        with pytest.raises(HoldsupError, match="there is no count for"):
            imported(tmp_path, facts, table, **options)


def test_a_table_may_count_meetings_and_a_corpus_may_not(facts, tmp_path):
    assert imported(tmp_path, facts, pair_table(facts), unit="meeting").facets["unit"] == "meeting"
    with pytest.raises(HoldsupError, match="only with --table"):
        CountConfig(corpus="text.jsonl", relations="facts.csv", unit="meeting")


def test_a_tables_zeros_can_be_unknown(facts, tmp_path):
    is_zero = facts.index % 4 == 0
    table = pair_table(facts.assign(true_pair=facts.true_pair.mask(is_zero, 0)))
    assert imported(tmp_path, facts, table).tables["pairs"].units.eq(0).sum() == 12
    counts = imported(tmp_path, facts, table, zeros_unknown=True)
    assert counts.metrics["pairs_unknown"].value == 12
    assert counts.metrics["pairs_found"][:3] == (36, 36, 48)
    from_index = counts_without(facts, is_zero)
    assert correlate(facts, counts).metrics["r_pair"] == correlate(facts, from_index).metrics["r_pair"]
    with pytest.raises(HoldsupError, match="only with --table"):
        CountConfig(corpus="text.jsonl", relations="facts.csv", zeros_unknown=True)
