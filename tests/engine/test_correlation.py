import numpy as np
import pandas as pd
import planted
import pytest
from scipy import stats
from sklearn.isotonic import IsotonicRegression

from holdsup.engine import CorrelateConfig, run_correlate
from holdsup.engine.methods.analysis import correlation
from holdsup.engine.methods.analysis.statistics import Resampled
from holdsup.engine.sampling import estimate, weights_with_sample
from holdsup.errors import HoldsupError


def correlate(facts, counted=None, **how):
    return run_correlate(
        CorrelateConfig((planted.lre(facts),), (planted.counts(facts if counted is None else counted, **how),))
    )


def plain_statistics(points):
    """For one resample, whose repeated relations are written out."""
    y, x = points.y.to_numpy(), points.x.to_numpy()
    steps = pd.get_dummies(points.step).to_numpy(float)

    def left(values, controls):
        return values - controls @ np.linalg.lstsq(controls, values, rcond=None)[0]

    def bracketed(cut):
        return points[x >= cut].draw.nunique() >= 3 and (x < cut).any()

    both = np.column_stack([steps, points.control])
    least = next((g / 10 for g in range(-50, 200) if (x >= g / 10).any() and y[x >= g / 10].mean() > 0.9), None)
    fit, crossing = IsotonicRegression().fit(x, y).predict(xs := np.unique(x)), np.nan
    if (fit >= 0.9).any() and bracketed(xs[k := (fit >= 0.9).argmax()]):
        crossing = np.exp(np.interp(0.9, fit[k - 1 : k + 1], xs[k - 1 : k + 1]))
    return [
        stats.pearsonr(y, x)[0], stats.spearmanr(y, x)[0],
        stats.pearsonr(left(y, steps), left(x, steps))[0], stats.pearsonr(left(y, both), left(x, both))[0],
        np.exp(least) if least is not None and bracketed(least) else np.nan, crossing,
    ]  # fmt: skip


@pytest.mark.parametrize("seed", range(4))
def test_every_resample_equals_the_plain_version(seed):
    rng = np.random.default_rng(seed)
    points = pd.DataFrame({"relation": np.repeat(range(12), 3), "step": np.tile(range(3), 12)}).drop([4, 9])
    points["x"], points["control"] = rng.uniform(0, 8, 34).round(1) + 0.03, rng.random(34)
    points["y"] = np.clip(points.x / 7 + rng.normal(0, 0.15, 34), 0, 1)
    weights = weights_with_sample(12, seed)[:40]
    each, (y, x, control) = (
        Resampled(weights, points.relation.to_numpy(), points.step.to_numpy()),
        points[["y", "x", "control"]].to_numpy().T,
    )
    fast = [each.pearson(y, x), each.spearman(each.ranks(y), each.ranks(x)), each.pearson(y, x, within=True)]
    fast += [each.pearson(y, x, (control,), True), each.threshold(y, x), each.crossing(y, x)]
    for row, values in zip(weights, np.array(fast).T, strict=True):
        drawn = pd.concat(
            points[points.relation == r].assign(draw=i) for i, r in enumerate(np.repeat(range(12), row.astype(int)))
        )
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
    assert metrics["threshold"].value < 1500  # a tail mean borrows from the frequent relations


def test_intervals_cover_the_truth_at_about_their_rate():
    rng, covered = np.random.default_rng(1), []
    for seed in range(300):
        x, own = (
            rng.normal(size=(2, 24, 1)) * 0.9**0.5 + rng.normal(size=(2, 24, 4)) * 0.1**0.5
        )  # a relation's points go together
        each = Resampled(weights_with_sample(24, seed), np.repeat(range(24), 4), np.tile(range(4), 24))
        r = estimate(each.pearson((0.6 * x + 0.8 * own).ravel(), x.ravel()), 24)
        covered.append(r.low <= 0.6 <= r.high)
    assert 0.89 <= np.mean(covered) <= 0.98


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
    assert metrics["r_partial"].low < 0 < metrics["r_partial"].high


def some(relations=12, steps=2):
    x = np.random.default_rng(3).uniform(1, 9, (relations, steps))
    return planted.facts(x, np.minimum(x / 6, 1), each=3)


def test_too_few_points_are_undefined_with_the_reason():
    result = correlate(some(3))
    assert result.metrics["r_pair"].value is None
    assert "3 relations" in result.metrics["r_pair"].reason
    assert correlate(some().assign(causality=0.5)).metrics["r_pair"].value is None
    assert correlate(some(5, 1)).metrics["r_partial"].value is None  # five points, and four things controlled for
    assert any("Only 8 relations" in note for note in correlate(some(8)).notes)


def test_zeros_count_in_a_mean_and_a_mean_of_zero_is_left_out():
    facts = some()
    facts.loc[(facts.relation == "r00") | (facts.subject == "s1.0"), "pair"] = 0
    result = correlate(facts)
    assert result.metrics["points_left_out"].value == 2
    assert result.metrics["relations"].value == 11
    assert result.tables["points"].query("relation == 'r01'").pair_count.sum() == pytest.approx(
        facts.query("relation == 'r01'").pair.sum() / 3
    )


def test_joins_lose_nothing_and_say_what_they_are():
    facts = some()
    assert correlate(facts).facets["exposure"] == "exact"
    assert correlate(facts, run="another").facets["exposure"] == "proxy"
    assert (
        correlate(facts, facts[facts.step == 200].assign(step=pd.array([None] * 36, "Int64"))).facets["exposure"]
        == "proxy"
    )
    for counted, message in (
        (facts[facts.step == 100], "no step 200"),
        (facts[facts.relation != "r04"], "0 facts of 'r04'"),
        (facts.replace("s4.1", "else"), "lack s4.1"),
    ):
        with pytest.raises(HoldsupError, match=message):
            correlate(facts, counted)
    with pytest.raises(HoldsupError, match="scored twice"):
        run_correlate(CorrelateConfig((planted.lre(facts), planted.lre(facts)), (planted.counts(facts),)))


def test_commonsense_stands_apart():
    facts = some(16)
    common = facts.relation >= "r11"
    facts = facts.assign(type=np.where(common, "commonsense", "factual"))
    facts["causality"] *= np.where(common, -1, 1)
    metrics = correlate(facts).metrics
    assert metrics["r_pair"].value > 0.8
    assert metrics["r_pair_commonsense"].value < -0.8
    assert metrics["relations"].value == 11


def test_two_counts_give_their_slope_and_models_are_never_pooled():
    facts = some()
    both = planted.counts(facts.assign(pair=3 * facts.pair**0.94)), planted.counts(facts, run="")
    assert run_correlate(CorrelateConfig((planted.lre(facts),), both)).metrics["count_slope"].value == pytest.approx(
        0.94
    )
    sized = {f"m{size}": facts.assign(pair=facts.pair / size**0.5) for size in (1, 4, 16)}
    lres = [planted.lre(each, name, int(name[1:])) for name, each in sized.items()]
    result = run_correlate(CorrelateConfig(lres, [planted.counts(each, name) for name, each in sized.items()]))
    assert result.metrics["threshold_size_slope"].value == pytest.approx(-0.5)
    assert result.metrics["r_pair"].value is None
    assert len(result.tables["models"]) == 3
    assert "model" not in result.facets
    assert set(result.metrics) <= set(correlation.CORRELATE.metrics)
