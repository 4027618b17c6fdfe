"""`regress` and `predict`: the forest beside scikit-learn's, and their results on planted data."""

import numpy as np
import pandas as pd
import planted
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from holdsup.engine import PredictConfig, RegressConfig, run_predict, run_regress
from holdsup.engine.methods.analysis import folds, predictors
from holdsup.engine.methods.analysis.forest import forest_predictions, mean_of_trees


def planted_facts(relations=12, seed=0):
    x = np.random.default_rng(seed).permutation(np.linspace(2, 13, relations))[:, None]
    return planted.facts(x, x / 13, facts_per_relation=12, rng=np.random.default_rng(seed))


def regress(facts, **options):
    return run_regress(RegressConfig((planted.lre(facts),), (planted.counts(facts),), **options))


@pytest.mark.parametrize("seed", range(5))
def test_a_tree_equals_scikit_learns(seed):
    """With several features a tie can fall either way, so there only the drawn rows are asked about."""
    rng = np.random.default_rng(seed)
    centres = np.repeat(rng.random((12, 3)), 40, axis=0)
    x = (centres + rng.normal(0, 0.2, centres.shape)).round(2).astype(np.float32)
    y = centres @ [3, 2, 1.0]
    drawn = rng.integers(len(x), size=(1, len(x)), dtype=np.int32)
    for columns, queries in ((x[:, :1], rng.random((200, 1)).astype(np.float32)), (x, x[drawn[0]])):
        order = np.argsort(columns.T, axis=1).astype(np.int32).copy()
        ours = mean_of_trees(columns.T.copy(), y, order, drawn, queries.T.copy(), 0)
        assert ours == pytest.approx(DecisionTreeRegressor().fit(columns[drawn[0]], y[drawn[0]]).predict(queries))


def test_the_forest_is_as_close_to_scikit_learns_as_that_is_to_itself():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.random((900, 3)), rng.integers(2, size=(900, 3))])
    y = np.sin(6 * x[:, 0]) + x[:, 1] * x[:, 3] + rng.normal(0, 0.3, 900)
    first, second = (RandomForestRegressor(random_state=seed).fit(x[:600], y[:600]).predict(x[600:]) for seed in (0, 1))
    assert abs(forest_predictions(x[:600], y[:600], x[600:], rng) - first).mean() < 1.15 * abs(second - first).mean()


def test_a_planted_signal_is_found_and_shuffled_counts_give_none():
    facts = planted_facts()
    result = regress(facts)
    assert result.metrics["within_10x"].value > 0.9
    assert result.metrics["mae_gain"].low > 0
    assert result.metrics["pair_mae_gain"].low > 0
    importances = result.tables["importances"].query("target == 'object_count'").set_index("feature").mae_rise
    assert set(importances.nlargest(2).index) == {"causality", "hard_causality"}
    assert (
        result.tables["extremes"].query("which == 'worst'").error_factor.max()
        == result.tables["predictions"].error_factor.max()
    )
    metrics = regress(facts.assign(true_object=np.random.default_rng(1).permutation(facts.true_object))).metrics
    assert metrics["mae"].value >= metrics["mae_mean"].value
    assert metrics["mae_gain"].low < 0


def test_nothing_held_out_reaches_training(monkeypatch):
    facts = planted_facts(6)
    facts.loc[facts.subject.isin(["s0.0", "s1.0", "s2.0"]), "object"] = "shared"
    facts.loc[facts.subject == "s3.0", ["subject", "object"]] = ["o4.0", "s4.0"]
    seen = []

    def recording_cross_predict(train, test, predict, **options):
        def record_and_predict(fold):
            seen.append((train.iloc[fold.train_rows], test.iloc[fold.test_rows]))
            return predict(fold)

        return folds.cross_predict(train, test, record_and_predict, **options)

    monkeypatch.setattr(predictors, "cross_predict", recording_cross_predict)
    regress(facts)
    assert len(seen) == 2 * 6 * 4
    assert {len(train) for train, _ in seen} == {58, 59, 60}
    for train, test in seen:
        assert not set(train.relation) & set(test.relation)
        assert not set(train.object) & set(test.object)
        assert not {frozenset(p) for p in train[["subject", "object"]].values} & {
            frozenset(p) for p in test[["subject", "object"]].values
        }


def test_too_few_relations_are_undefined():
    metrics = regress(planted_facts(4)).metrics
    assert all(metric.value is None and "4 relations" in metric.reason for metric in metrics.values())


def test_transfer_and_prediction_scale_by_tokens():
    facts = planted_facts()
    larger = planted_facts(seed=1)
    larger[["true_object", "true_pair"]] *= 100
    result = regress(facts, test=(planted.lre(larger, "big"),), test_counts=(planted.counts(larger, "big", 1e8),))
    assert result.metrics["within_10x"].value > 0.9
    assert (result.facets["model"], result.facets["trained_on"]) == ("big", "m")
    predicted = run_predict(PredictConfig((planted.lre(larger, "big"),), regress(facts), tokens=1e8))
    rows = pd.merge(predicted.tables["estimates"], larger)
    assert rows.true_object.between(rows.object_count_low, rows.object_count_high).mean() > 0.92
    assert 1 < predicted.metrics["error_factor"].value < 20
    assert predicted.metrics["error_factor"].n == 12


def test_trees_of_fewer_rows_are_as_scikit_learns_max_samples(monkeypatch):
    monkeypatch.setattr("holdsup.engine.methods.analysis.forest.MAX_ROWS_DRAWN", 60)
    rng = np.random.default_rng(0)
    x = rng.random((900, 3))
    y = np.sin(6 * x[:, 0]) + rng.normal(0, 0.5, 900)
    ours = forest_predictions(x[:600], y[:600], x[600:], rng)
    capped, whole = (
        RandomForestRegressor(max_samples=rows, random_state=0).fit(x[:600], y[:600]).predict(x[600:])
        for rows in (60, None)
    )
    assert abs(ours - capped).mean() < 0.6 * abs(ours - whole).mean()


def test_the_rows_that_are_safe_to_train_on_equal_their_definition():
    rng = np.random.default_rng(0)
    facts = pd.DataFrame(rng.integers(20, size=(200, 3)).astype(str), columns=["relation", "subject", "object"])
    for relation, held_out in facts.groupby("relation"):
        pairs = [{row.subject, row.object} for row in held_out.itertuples()]
        expected = [
            row.relation != relation
            and row.object not in set(held_out.object)
            and {row.subject, row.object} not in pairs
            for row in facts.itertuples()
        ]
        assert folds.is_safe_to_train_on(facts, held_out).tolist() == expected
