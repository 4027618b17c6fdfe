"""`correlate`: its statistics beside plain versions, and its results on planted data."""

import numpy as np
import pandas as pd
import planted
import pytest
import simulated
from scipy import stats
from sklearn.isotonic import IsotonicRegression

from holdsup.engine import CorrelateConfig, run_correlate
from holdsup.engine.intervals import jackknife_weights
from holdsup.engine.methods.analysis.spec import CORRELATE
from holdsup.engine.methods.analysis.statistics import RelationResamples
from holdsup.errors import HoldsupError


def correlate(facts, counted=None, run="m"):
    """Correlate the facts' scores with their own counts, or with those of `counted`."""
    counts = planted.counts(facts if counted is None else counted, run)
    return run_correlate(CorrelateConfig(lre=planted.lre(facts), counts=counts))


def plain_statistics(points):
    """Compute the statistics of one resample, whose repeated relations are written out."""
    y = points.y.to_numpy()
    x = points.x.to_numpy()
    steps = pd.get_dummies(points.step).to_numpy(float)

    def partial_r(controls):
        residuals = [values - controls @ np.linalg.lstsq(controls, values, rcond=None)[0] for values in (y, x)]
        return stats.pearsonr(*residuals).statistic

    def has_relations_on_both_sides(cut):
        return points[x >= cut].draw.nunique() >= 3 and (x < cut).any()

    def threshold():
        for cut in np.arange(-50, 200) / 10:
            if (x >= cut).any() and y[x >= cut].mean() > 0.9:
                return np.exp(cut) if has_relations_on_both_sides(cut) else np.nan
        return np.nan

    def crossing():
        distinct_x = np.unique(x)
        fit = IsotonicRegression().fit(x, y).predict(distinct_x)
        first = (fit >= 0.9).argmax()
        if not (fit >= 0.9).any() or not has_relations_on_both_sides(distinct_x[first]):
            return np.nan
        beside = slice(first - 1, first + 1)
        return np.exp(np.interp(0.9, fit[beside], distinct_x[beside]))

    return {
        "pearson": stats.pearsonr(y, x).statistic,
        "spearman": stats.spearmanr(y, x).statistic,
        "within": partial_r(steps),
        "partial": partial_r(np.column_stack([steps, points.control])),
        "threshold": threshold(),
        "crossing": crossing(),
    }


@pytest.mark.parametrize("seed", range(4))
def test_every_resample_equals_the_plain_version(seed):
    rng = np.random.default_rng(seed)
    points = pd.DataFrame({"relation": np.repeat(range(12), 3), "step": np.tile(range(3), 12)}).drop([4, 9])
    points["x"] = rng.uniform(0, 8, 34).round(1) + 0.03
    points["control"] = rng.random(34)
    points["y"] = np.clip(points.x / 7 + rng.normal(0, 0.15, 34), 0, 1)
    weights = np.vstack([jackknife_weights(12), rng.multinomial(12, [1 / 12] * 12, 25)])
    resamples = RelationResamples(weights, points.relation.to_numpy(), points.step.to_numpy())
    y, x, control = points[["y", "x", "control"]].to_numpy().T
    fast = {
        "pearson": resamples.pearson(y, x),
        "spearman": resamples.spearman(resamples.ranks(y), resamples.ranks(x)),
        "within": resamples.pearson(y, x, within_checkpoints=True),
        "partial": resamples.pearson(y, x, [control], within_checkpoints=True),
        "threshold": resamples.threshold(y, x),
        "crossing": resamples.crossing(y, x),
    }
    for resample, times_drawn in enumerate(weights):
        relations = np.repeat(range(12), times_drawn.astype(int))
        drawn = pd.concat(points[points.relation == relation].assign(draw=i) for i, relation in enumerate(relations))
        values = {name: draws[resample] for name, draws in fast.items()}
        assert values == pytest.approx(plain_statistics(drawn), nan_ok=True)


def test_a_planted_correlation_and_crossing_are_recovered():
    rng = np.random.default_rng(0)
    x = rng.normal(6, 2, (300, 1))
    r = correlate(planted.facts(x, 0.7 * (x - 6) / 2 + rng.normal(0, 0.51**0.5, x.shape))).metrics["r_pair"]
    assert r.low < 0.7 < r.high
    assert r.value == pytest.approx(0.7, abs=0.06)
    x = rng.uniform(2, 11, (40, 4))
    metrics = correlate(planted.facts(x, np.where(x >= np.log(2000), 0.98, 0.5) + rng.normal(0, 0.01, x.shape))).metrics
    counts = np.exp(x)  # the data can place the step no closer than the points beside it
    assert counts[counts < 2000].max() <= metrics["threshold_crossing"].value <= counts[counts >= 2000].min()
    assert metrics["threshold_crossing"].low is None
    assert metrics["threshold"].value < 1500  # a tail mean borrows from the frequent relations


def test_every_correlation_and_its_interval_equal_the_plain_jackknife():
    facts = planted_facts(9)
    result = correlate(facts.assign(causality=facts.causality + facts.faithfulness))
    points = result.tables["points"]
    left_out = pd.DataFrame(
        [simulated.plain_correlations(points[points.relation != name]) for name in points.relation.unique()]
    )
    for name, value in simulated.plain_correlations(points).items():
        metric = result.metrics[name]
        assert (metric.value, metric.n) == pytest.approx((value, 9))
        if "minus" not in name and name != "accuracy_gap":
            margin = stats.t.ppf(0.99, 8) * (8 * np.arctanh(left_out[name]).var(ddof=0)) ** 0.5
            assert (metric.low, metric.high) == pytest.approx(np.tanh(np.arctanh(value) + np.array([-margin, margin])))


def test_no_order_of_the_relations_moves_an_interval():
    facts = planted_facts()
    names = sorted(set(facts.relation))
    renamed = facts.assign(relation=facts.relation.map(dict(zip(names, names[::-1], strict=True))))
    metrics = correlate(renamed).metrics
    for name, metric in correlate(facts).metrics.items():
        assert metrics[name][:4] == pytest.approx(metric[:4]), name


def test_a_correlation_that_is_only_the_floors_leaves_no_gain():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 9, (24, 1))
    facts = planted.facts(x, x / 10 + rng.normal(0, 0.02, x.shape))
    lre = planted.lre(facts)
    relations = lre.tables["relations"]
    relations[["hard_causality_no_edit", "causality_random_edit"]] = np.hstack([x, x]) / 10
    result = run_correlate(CorrelateConfig(lre=lre, counts=planted.counts(facts)))
    assert result.metrics["r_pair_hard"].low > 0.9
    for name in ("r_pair_gain", "r_pair_hard_gain"):
        assert result.metrics[name].low < 0 < result.metrics[name].high
    assert result.tables["points"].hard_causality_gain.tolist() == pytest.approx(facts.hard_causality - x[:, 0] / 10)


def test_identical_checkpoints_are_one_point():
    facts = planted_facts(steps=3)
    lre = planted.lre(facts)
    lre.tables["checkpoints"]["fingerprint"] = ["a", "b", "a"]
    result = run_correlate(CorrelateConfig(lre=lre, counts=planted.counts(facts)))
    assert result.metrics == correlate(facts[facts.step < 300]).metrics | {"points_left_out": (12, *[None] * 4)}
    assert result.tables["checkpoints"].step.tolist() == [100, 200]
    assert "Checkpoints with the same weights as an earlier one were left out, at step: 300." in result.notes


def test_what_comes_only_from_time_or_accuracy_vanishes():
    rng = np.random.default_rng(2)
    time = np.arange(8) / 7
    metrics = correlate(planted.facts(5 * time + rng.normal(5, 1, (24, 8)), time + rng.normal(0, 0.1, (24, 8)))).metrics
    assert metrics["r_pair"].low > 0.6
    assert metrics["r_within"].low < 0 < metrics["r_within"].high
    accuracy = rng.random((24, 8))
    metrics = correlate(
        planted.facts(6 * accuracy + rng.normal(3, 1, (24, 8)), accuracy + rng.normal(0, 0.1, (24, 8)), accuracy)
    ).metrics
    assert metrics["r_within"].low > 0.6
    assert metrics["r_given_accuracy"].low < 0 < metrics["r_given_accuracy"].high
    assert metrics["r_partial"].low < 0 < metrics["r_partial"].high


def planted_facts(relations=12, steps=2):
    x = np.random.default_rng(3).uniform(1, 9, (relations, steps))
    return planted.facts(x, np.minimum(x / 6, 1), facts_per_relation=3)


def test_too_few_points_are_undefined_with_the_reason():
    result = correlate(planted_facts(3))
    assert result.metrics["r_pair"].value is None
    assert "3 relations" in result.metrics["r_pair"].reason
    assert correlate(planted_facts().assign(causality=0.5)).metrics["r_pair"].value is None
    assert (
        correlate(planted_facts(5, 1)).metrics["r_partial"].value is None
    )  # five points, and four things controlled for
    result = correlate(planted_facts(5))
    assert result.metrics["r_pair"].value > 0.8
    assert result.metrics["r_pair"].low is None
    assert any("Only 5 relations" in note for note in result.notes)


def test_zeros_count_in_a_mean_and_a_mean_of_zero_is_left_out():
    facts = planted_facts()
    facts.loc[(facts.relation == "r00") | (facts.subject == "s1.0"), "true_pair"] = 0
    result = correlate(facts)
    assert result.metrics["points_left_out"].value == 2
    assert result.metrics["relations"].value == 11
    assert result.tables["points"].query("relation == 'r01'").pair_count.sum() == pytest.approx(
        facts.query("relation == 'r01'").true_pair.sum() / 3
    )


def test_joins_lose_nothing_and_say_what_they_are():
    facts = planted_facts()
    assert correlate(facts).facets["exposure"] == "exact"
    assert correlate(facts, run="another").facets["exposure"] == "proxy"
    without_steps = facts[facts.step == 200].assign(step=pd.array([None] * 36, "Int64"))
    assert correlate(facts, without_steps).facets["exposure"] == "proxy"
    for counted, message in (
        (facts[facts.step == 100], "no step 200"),
        (facts[facts.relation != "r04"], "0 facts of 'r04'"),
        (facts.replace("s4.1", "else"), "lack s4.1"),
    ):
        with pytest.raises(HoldsupError, match=message):
            correlate(facts, counted)
    with pytest.raises(HoldsupError, match="scored twice"):
        run_correlate(CorrelateConfig((planted.lre(facts), planted.lre(facts)), (planted.counts(facts),)))


@pytest.mark.parametrize("type", ["commonsense", "linguistic", "bias"])
def test_other_types_stand_apart(type):
    facts = planted_facts(16)
    common = facts.relation >= "r11"
    facts = facts.assign(type=np.where(common, type, "factual"))
    facts["causality"] *= np.where(common, -1, 1)
    metrics = correlate(facts).metrics
    assert metrics["r_pair"].value > 0.8
    assert metrics[f"r_pair_{type}"].value < -0.8
    assert metrics["relations"].value == 11
    other_type = "bias" if type == "linguistic" else "linguistic"
    result = correlate(facts.replace("factual", other_type))
    assert result.metrics == metrics
    assert f"There are no factual relations, so the metrics are those of the {other_type} ones." in result.notes


def test_two_counts_give_their_slope_and_models_are_never_pooled():
    facts = planted_facts()
    two_counts = [planted.counts(facts.assign(true_pair=3 * facts.true_pair**0.94)), planted.counts(facts, run="")]
    result = run_correlate(CorrelateConfig(lre=planted.lre(facts), counts=two_counts))
    assert result.metrics["count_slope"].value == pytest.approx(0.94)

    lres = []
    counts = []
    for size in (1, 4, 16):
        scaled = facts.assign(true_pair=facts.true_pair / size**0.5)
        lres.append(planted.lre(scaled, model=f"m{size}", parameters=size))
        counts.append(planted.counts(scaled, run=f"m{size}"))
    result = run_correlate(CorrelateConfig(lre=lres, counts=counts))
    assert result.metrics["threshold_size_slope"].value == pytest.approx(-0.5)
    assert "r_pair" not in result.metrics
    assert len(result.tables["models"]) == 3
    assert "model" not in result.facets
    assert set(result.metrics) <= set(CORRELATE.metrics)

    lres[1].tables["checkpoints"]["fingerprint"] = lres[0].tables["checkpoints"].fingerprint
    assert run_correlate(CorrelateConfig(lre=lres, counts=counts)).metrics["threshold_size_slope"].n == 2

    counts[0] = planted.counts(facts.assign(true_pair=0), run="m1")
    result = run_correlate(CorrelateConfig(lre=lres, counts=counts))
    assert set(result.tables["checkpoints"].model) == {"m4", "m16"}
