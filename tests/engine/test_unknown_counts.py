"""An unknown count is left out of every analysis, and is never taken for 0."""

import numpy as np
import pandas as pd
import planted
import pytest
import tiny

from holdsup.engine import (
    CorrelateConfig,
    PredictConfig,
    ProbeConfig,
    RegressConfig,
    run_correlate,
    run_predict,
    run_probe,
    run_regress,
)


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
