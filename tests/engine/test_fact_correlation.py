"""`correlate` over single facts, over several models, and under two counts."""

import re

import numpy as np
import pandas as pd
import planted
import pytest
import simulated
import yaml
from scipy import stats
from support import REPOSITORY, holdsup, theory

from holdsup.engine import CorrelateConfig, run_correlate
from holdsup.engine.methods.analysis.spec import CORRELATE
from holdsup.errors import HoldsupError


def planted_facts(steps=1, seed=0):
    """Return 8 relations of unequal size, whose facts score 0 or 1 and follow their counts."""
    rng = np.random.default_rng(seed)
    ln_count = rng.uniform(1, 6, (8, steps))
    facts = planted.facts(ln_count, ln_count / 7, facts_per_relation=40, rng=rng)
    is_kept = facts.subject.str.partition(".")[2].astype(int) < 5 * (1 + facts.relation.str[1:].astype(int))
    facts = facts[is_kept].reset_index(drop=True)
    frequency, knowledge, chance = rng.normal(size=(3, len(facts)))
    return facts.assign(
        true_pair=np.floor(facts.true_pair * np.exp(frequency)),
        hard_causality=(frequency + knowledge + chance > 0) * 1.0,
        accuracy=(frequency + knowledge > 0) * 1.0,
        **{floor: (rng.random(len(facts)) < 0.2) * 1.0 for floor in planted.FLOORS},
    )


def correlate(lre, *counts):
    return run_correlate(CorrelateConfig(lre, counts))


def plain_r(facts, **options):
    return simulated.plain_fact_r(facts, count="true_pair", **options)


@pytest.mark.parametrize("steps", [1, 3])
def test_r_fact_and_its_interval_equal_their_definitions(steps):
    facts = planted_facts(steps)
    assert (facts.true_pair == 0).any()
    metrics = correlate(planted.lre(facts), planted.counts(facts)).metrics
    assert metrics["r_fact"].value == pytest.approx(plain_r(facts, score="causality"))
    assert metrics["facts"].value == len(facts) / steps

    values = facts[["hard_causality"]].assign(ln_count=np.log1p(facts.true_pair))
    centred = values - values.groupby([facts.relation, facts.step]).transform("mean")
    influence = np.sqrt((centred**2).groupby(facts.relation).sum().prod(axis=1))
    quantile = stats.t.ppf(0.99, influence.sum() ** 2 / (influence**2).sum())
    for name, controls in {"r_fact_hard": [], "r_fact_given_accuracy_hard": ["accuracy"]}.items():
        r = plain_r(facts, controls=controls)
        left_out = [plain_r(facts[facts.relation != relation], controls=controls) for relation in set(facts.relation)]
        margin = quantile * np.sqrt(7 * np.arctanh(left_out).var())
        assert metrics[name][:4] == pytest.approx((*np.tanh(np.arctanh(r) + np.array([0, -margin, margin])), 8))
    assert metrics["r_fact_hard"].low > 0
    assert metrics["r_fact_given_accuracy_hard"].value < metrics["r_fact_hard"].value - 0.2


def test_a_facts_gain_is_over_its_relations_greater_floor():
    facts = planted_facts()
    floors = ["hard_causality_no_edit", "hard_causality_random_edit"]
    greater = facts.groupby("relation")[floors].mean().idxmax(axis=1)
    assert greater.nunique() == 2
    gains = [row.hard_causality - getattr(row, greater[row.relation]) for row in facts.itertuples()]
    metrics = correlate(planted.lre(facts), planted.counts(facts)).metrics
    assert metrics["r_fact_hard_gain"].value == pytest.approx(plain_r(facts.assign(gain=gains), score="gain"))


def test_the_trials_of_a_fact_are_one_fact():
    facts = planted_facts()
    again = facts[::3].assign(hard_causality=0.0)
    lre = planted.lre(facts)
    lre.tables["facts"] = pd.concat([facts, again])
    result = correlate(lre, planted.counts(facts))
    means = lre.tables["facts"].groupby(level=0).hard_causality.mean()
    assert result.metrics["r_fact_hard"].value == pytest.approx(plain_r(facts.assign(hard_causality=means)))
    assert result.metrics["facts"].value == result.tables["bins"].facts.sum() == len(facts)


def test_unknown_counts_and_other_types_are_left_out():
    facts = planted_facts()
    facts["true_pair"] = facts.true_pair.mask(facts.index % 5 == 0)
    facts.loc[facts.relation == "r07", "type"] = "bias"
    factual = facts[facts.type == "factual"]
    result = correlate(planted.lre(facts), planted.counts(facts))
    assert result.metrics["r_fact_hard"].value == pytest.approx(plain_r(factual))
    assert result.metrics["facts_left_out"].value == factual.true_pair.isna().sum()
    bins = result.tables["bins"]
    assert (bins.least_count[1:].to_numpy() > bins.greatest_count[:-1].to_numpy()).all()
    for row in bins.itertuples():
        in_bin = factual[factual.true_pair.between(row.least_count, row.greatest_count)]
        assert (row.facts, row.hard_causality) == pytest.approx((len(in_bin), in_bin.hard_causality.mean()))
    assert "facts" in result.figures


def test_what_differs_only_between_relations_gives_no_r_fact():
    facts = planted_facts()
    facts["hard_causality"] = np.log(facts.groupby("relation").true_pair.transform("mean")) / 10
    metrics = correlate(planted.lre(facts), planted.counts(facts)).metrics
    assert metrics["r_pair_hard"].value == pytest.approx(1)
    assert metrics["r_fact_hard"].value is None


# Two counts


def test_two_counts_are_compared_on_the_facts_that_both_know():
    facts = planted_facts()
    noise = np.random.default_rng(1).lognormal(0, 1.5, len(facts))
    second = facts.assign(true_pair=np.floor(facts.true_pair * noise).mask(facts.index % 7 == 0))
    metrics = correlate(planted.lre(facts), planted.counts(facts), planted.counts(second, run="")).metrics

    both = [table[second.true_pair.notna()] for table in (facts, second)]
    assert metrics["r_fact_hard_count_difference"].value == pytest.approx(plain_r(both[0]) - plain_r(both[1]))
    scores = facts.groupby("relation").hard_causality.mean()
    first_r, second_r = (scores.corr(np.log(table.groupby("relation").true_pair.mean())) for table in both)
    assert metrics["r_pair_hard_count_difference"].value == pytest.approx(first_r - second_r)
    is_found = (facts.true_pair > 0) & (second.true_pair > 0)
    expected = np.log(facts.true_pair[is_found]).corr(np.log(second.true_pair[is_found]))
    assert metrics["count_r"].value == pytest.approx(expected)
    for name in ("count_r", "r_fact_hard_count_difference", "r_pair_hard_count_difference"):
        assert metrics[name].low < metrics[name].value < metrics[name].high
    assert set(metrics) <= set(CORRELATE.metrics)


def test_zeros_that_the_other_count_belies_are_pointed_out():
    facts = planted_facts().assign(true_pair=lambda facts: facts.true_pair + 100)
    lre = planted.lre(facts)
    for missed, is_noted in ((0, True), (np.nan, False)):
        sampled = planted.counts(facts.assign(true_pair=facts.true_pair.mask(facts.index < 9, missed)), run="")
        sampled.facets["origin"] = "imported"
        notes = " ".join(correlate(lre, planted.counts(facts), sampled).notes)
        assert ("The second count (c) has 0 for 9 of the pairs" in notes) == is_noted
        assert ("--zeros-unknown" in notes) == is_noted


def test_a_second_count_of_fewer_facts_still_gives_its_slope():
    facts = planted_facts()
    metrics = correlate(planted.lre(facts), planted.counts(facts), planted.counts(facts[5:], run="")).metrics
    assert metrics["count_slope"].value == pytest.approx(1)
    assert "0 facts of 'r00'" in metrics["r_fact_hard_count_difference"].reason


# Several models

SIZES = {"small": 10, "mid": 40, "large": 1000}
SLOPES = dict(zip((f"r{number:02d}" for number in range(8)), np.linspace(0.01, 0.08, 8), strict=True))


def facts_of(name):
    facts = planted_facts()
    return facts.assign(hard_causality=facts.hard_causality / 4 + facts.relation.map(SLOPES) * np.log(SIZES[name]))


def lres(names=SIZES):
    return [planted.lre(facts_of(name), name, SIZES[name]) for name in names]


def test_several_models_give_one_table_and_one_plot():
    facts = planted_facts()
    counts = [planted.counts(facts, run=""), planted.counts(facts.assign(true_pair=facts.true_pair // 9), run="")]
    result = correlate(lres(), *counts)
    assert list(result.figures) == ["models"]
    assert list(result.tables["relations"]) == ["relation", "pair_count", *SIZES]
    assert result.tables["relations"].pair_count.is_monotonic_increasing
    for name, lre in zip(SIZES, lres(), strict=True):
        expected = facts_of(name).groupby("relation").hard_causality.mean().to_dict()
        assert result.tables["relations"].set_index("relation")[name].to_dict() == pytest.approx(expected)
        alone = correlate(lre, *counts).metrics
        row = result.tables["models"].set_index("model").loc[name]
        for metric in ("r_pair_hard", "r_fact_hard", "r_fact_hard_count_difference"):
            assert (row[metric], row[f"{metric}_low"], row[f"{metric}_high"]) == alone[metric][:3]
    assert result.metrics["count_r"] == alone["count_r"]
    assert not [name for name in result.metrics if name.startswith("r_")]
    assert len(result.notes) == len(set(result.notes))


def test_size_slope_is_the_mean_of_the_relations_slopes_on_the_facts_that_all_scored():
    models = lres()
    models[1].tables["facts"] = models[1].tables["facts"].query("hard_causality > 0.2")
    slope = correlate(models, planted.counts(planted_facts(), run="")).metrics["size_slope_hard"]
    margin = stats.t.ppf(0.99, 7) * stats.sem(list(SLOPES.values()))
    assert slope[:4] == pytest.approx((0.045, 0.045 - margin, 0.045 + margin, 8))


def test_two_sizes_give_a_slope_with_no_interval():
    result = correlate(lres(["small", "large"]), planted.counts(planted_facts(), run=""))
    assert result.metrics["size_slope_hard"][:3] == (pytest.approx(0.045), None, None)
    assert any("two sizes" in note for note in result.notes)


def test_size_slope_is_only_over_facts_whose_own_counts_are_equal():
    facts = planted_facts().assign(true_pair=lambda facts: facts.true_pair + 1)
    counts = [planted.counts(facts, run=name) for name in SIZES]
    assert correlate(lres(), *counts).metrics["size_slope_hard"].value == pytest.approx(0.045)

    doubled = facts.true_pair * np.where(facts.relation > "r04", 2, 1.05)
    counts[2] = planted.counts(facts.assign(true_pair=doubled), run="large")
    result = correlate(lres(), *counts)
    assert (result.metrics["size_slope_hard"].value, result.metrics["size_slope_hard"].n) == pytest.approx((0.03, 5))
    assert any("75 of 180 facts" in note for note in result.notes)

    counts[2] = planted.counts(facts.assign(true_pair=facts.true_pair * 2), run="large")
    assert "the same known count" in correlate(lres(), *counts).metrics["size_slope_hard"].reason
    counts[2].facets["unit"] = "document"
    assert "different units" in correlate(lres(), *counts).metrics["size_slope_hard"].reason


def test_a_spare_count_beside_a_models_own_is_refused():
    with pytest.raises(HoldsupError, match="belongs to none"):
        correlate(lres(), planted.counts(planted_facts(), run="small"), planted.counts(planted_facts(), run=""))


def test_counts_of_terms_alone_and_entries_with_no_floors_still_give_the_table():
    models = lres()
    for lre in models:
        lre.tables["facts"] = lre.tables["facts"].drop(columns=planted.FLOORS)
        lre.tables["relations"] = lre.tables["relations"].drop(columns=planted.FLOORS)
    assert correlate(models[0], planted.counts(planted_facts())).metrics["r_fact_gain"].reason.endswith("no floors")
    result = correlate(models, planted.counts(planted_facts().assign(true_pair=np.nan), run=""))
    assert len(result.tables["relations"]) == 8
    assert set(result.tables["summary"].query("metric == 'r_fact_hard'").reason) == {"no pair has a known count"}
    assert result.metrics["size_slope"].value is None


# The docs


def examples(page, language):
    blocks = re.findall(r"```(\w*)\n(.*?)```", (REPOSITORY / "docs/methods" / page).read_text("utf-8"), re.DOTALL)
    return [text for found, text in blocks if found == language]


def test_the_examples_in_the_docs_run_and_their_checks_are_met(record):
    def filed(kind, result):
        return record.add_evidence(kind, {}, facets=result.facets, tables=result.tables).id

    facts = planted_facts()
    small, middle, large = lres()
    ids = {"SMALL_LRE": filed("lre", small), "COUNT": filed("count", planted.counts(facts, run="small"))}
    printed = [holdsup(*line.split()[1:]) for line in examples("analyses.md", "sh")]
    assert ["filed" in text for text in printed] == [True] * 3
    theory(record, *map(yaml.safe_load, examples("intervals.md", "yaml")))
    holdsup("attach", "kind:correlation", "THEORY-001")
    assert record.check("THEORY-001").verdict == "met"
    holdsup("detach", "kind:correlation", "THEORY-001", "--reason", "The next check is on several models.")

    ids |= {"MIDDLE_LRE": filed("lre", middle), "LARGE_LRE": filed("lre", large)}
    ids["OTHER_COUNT"] = filed("count", planted.counts(facts.assign(true_pair=facts.true_pair // 3), run="large"))
    ids |= {"LRE": ids["SMALL_LRE"], "OTHER_LRE": ids["LARGE_LRE"]}
    ids |= {"WIMBD_COUNT": ids["COUNT"], "INFINI_GRAM_COUNT": ids["OTHER_COUNT"]}
    several, two_counts, transfer = (
        holdsup(*(ids.get(word, word) for word in line.split()[1:])) for line in examples("analyses.md", "")
    )
    assert "r_fact_hard_count_difference" in two_counts
    assert "transfer yes" in " ".join(transfer.split())

    entry_id = several.split()[0]
    expected = correlate(small, planted.counts(facts)).metrics["r_fact_hard"]
    for text in (several, holdsup("show", entry_id)):
        assert f"r_fact_hard small {expected}" in " ".join(text.split())
    theory(record, *map(yaml.safe_load, examples("analyses.md", "yaml")))
    holdsup("attach", entry_id, "THEORY-001")
    assert record.check("THEORY-001").verdict == "met"
