"""The LRE's metrics and its table `relations`: values, intervals and sizes.

The first tests recompute them from a real run's table `facts`, with loops. The rest plant small tables
whose answers are worked out by hand.
"""

import math
import statistics
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import tiny
from scipy import stats

from holdsup.engine import Fact, LreConfig, Relation, run_lre
from holdsup.engine.methods.lre.spec import FLOORS, SCORES
from holdsup.engine.methods.lre.summary import summarise_facts
from holdsup.metrics import Metric

SEED = 3
HEADLINE = ("hard_causality", "causality", "faithfulness", "accuracy", "swap_causality")
REVISIONS = ("step9", "step10")  # by step; the alphabet has them the other way round


def cycling_facts(subject_count, objects):
    """Give each of the first subjects one of the objects, in turn."""
    return [Fact(subject, objects[i % len(objects)]) for i, subject in enumerate(tiny.SUBJECTS[:subject_count])]


SECOND_OBJECTS = [Fact(subject, "Lima") for subject in tiny.SUBJECTS[:3]]
# They differ in size, so that a mean over facts is not a mean over relations.
RELATIONS = [
    Relation("seat", "The capital of {} is the city", cycling_facts(16, tiny.OBJECTS)),
    Relation("port", "{} ships from", cycling_facts(10, tiny.OBJECTS[:3]) + SECOND_OBJECTS),
    Relation("one object", "{} is in", cycling_facts(8, ["Paris"])),  # has no targets, so only accuracy is defined
    Relation("hub", "Fly to {} by", cycling_facts(12, tiny.OBJECTS[2:])),
    Relation("twin", "{} is twinned with", cycling_facts(9, tiny.OBJECTS[1:])),
]


def mean_of_defined(values):
    """Return the mean of the values that are not NaN, or NaN if there are none."""
    defined = [value for value in values if not math.isnan(value)]
    return sum(defined) / len(defined) if defined else math.nan


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """Ask for three trials on two checkpoints with different weights."""
    folder = tmp_path_factory.mktemp("lre")
    for seed, revision in enumerate(REVISIONS):
        tiny.save(folder / "model" / revision, seed=seed)
    files = [tiny.save_relation(folder / f"{number}.json", relation) for number, relation in enumerate(RELATIONS)]
    return LreConfig(
        model=str(folder / "model"),
        relations=files,
        revision=REVISIONS[::-1],  # the last checkpoint is the latest, however they are given
        layer=("emb",),
        rank=(32,),
        examples=2,
        shots=1,
        trials=3,
        seed=SEED,
    )


@pytest.fixture(scope="module")
def result(config):
    return run_lre(config)


def plain_scores(result, revision, relation):
    """Return one relation's mean scores, floors and gains at one checkpoint."""
    all_rows = result.tables["facts"].to_dict("records")
    rows = [row for row in all_rows if row["revision"] == revision and row["relation"] == relation]
    means = {score: mean_of_defined([row[score] for row in rows]) for score in SCORES}
    for score, floors in FLOORS.items():
        means[f"{score}_gain"] = means[score] - max(means[floor] for floor in floors)
    return means


def test_the_run_can_tell_right_summaries_from_wrong_ones(result):
    facts = result.tables["facts"]
    last_facts = facts[facts.revision == "step10"]
    by_checkpoint = result.tables["relations"].groupby("revision")
    for score in HEADLINE:
        metric = result.metrics[score]
        assert 0 < metric.low < metric.value < metric.high < 1, score
        assert metric.value != pytest.approx(last_facts[score].mean()), score
        assert metric.value != pytest.approx(by_checkpoint[score].mean()["step9"]), score
    for one, another in combinations(HEADLINE, 2):
        assert result.metrics[one].value != pytest.approx(result.metrics[another].value)


def test_a_metric_is_the_mean_over_relations_at_the_last_checkpoint(result):
    by_relation = [plain_scores(result, "step10", relation.name) for relation in RELATIONS]
    for name in by_relation[0]:
        means = [scores[name] for scores in by_relation if not math.isnan(scores[name])]
        assert result.metrics[name].value == pytest.approx(statistics.fmean(means), abs=1e-9), name
        assert result.metrics[name].n == len(means) == (5 if "accuracy" in name or name == "lm_logprob" else 4)
    last_facts = result.tables["facts"].query("revision == 'step10'")
    assert result.metrics["relations"] == Metric(5)
    assert result.metrics["facts"] == Metric(len(set(map(tuple, last_facts[["relation", "subject", "object"]].values))))


def test_the_table_has_each_relation_at_each_checkpoint(result):
    table = result.tables["relations"]
    assert table.relation.tolist() == [relation.name for relation in RELATIONS] * 2
    assert table.step.tolist() == [9] * 5 + [10] * 5
    assert table.facts.tolist() == [16, 13, 8, 12, 9] * 2
    for row in table.to_dict("records"):
        expected = plain_scores(result, row["revision"], row["relation"])
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-9, nan_ok=True)
        assert row["accuracy_low"] <= row["accuracy"] < row["accuracy_high"]


def test_the_order_of_the_relations_moves_nothing(config, result):
    assert run_lre(replace(config, relations=config.relations[::-1], revision=("step10",))).metrics == result.metrics


def planted(relation, values, *, subjects=None, step=1, trial=0, **columns):
    """Make rows of the table `facts`, one for each value, with that value as every score that is not given."""
    numbers = range(len(values))
    labels = {
        "relation": relation,
        "revision": f"step{step}",
        "step": step,
        "trial": trial,
        "subject": subjects or [f"subject {number}" for number in numbers],
        "object": [f"object {number}" for number in numbers],
        "starts_like_subject": False,
    }
    return pd.DataFrame(labels | dict.fromkeys(SCORES, np.array(values, float)) | columns)


def summarise(*parts):
    """Summarise planted rows, as if every relation had 16 facts in its file."""
    facts = pd.concat(parts, ignore_index=True)
    relations = [Relation(name, "{}", tiny.RELATION.facts) for name in facts.relation.unique()]
    return summarise_facts(facts, relations)


def table_interval(summary, score):
    """Return a score's value, low and high in the first row of the table."""
    return tuple(summary.relations.loc[0, [score, f"{score}_low", f"{score}_high"]])


def clopper_pearson(successes, n):
    return tuple(stats.binomtest(successes, n).proportion_ci())


HALF_RIGHT = [1, 0] * 4


def test_relations_count_equally_and_the_interval_is_over_them():
    summary = summarise(planted("a", [1] * 10), planted("b", [0] * 4), planted("c", [0] * 4), planted("d", [0] * 2))
    assert summary.metrics["accuracy"][:4] == pytest.approx((0.25, *clopper_pearson(1, 4), 4))
    assert summary.metrics["relations"] == Metric(4)
    assert summary.metrics["facts"] == Metric(20)


def test_one_draw_of_examples_gives_a_relation_no_interval():
    summary = summarise(planted("a", HALF_RIGHT))
    assert summary.metrics["hard_causality"] == Metric(0.5, n=1)
    assert table_interval(summary, "hard_causality") == pytest.approx((0.5, math.nan, math.nan), nan_ok=True)


@pytest.mark.parametrize("values", [HALF_RIGHT, [1] * 8, [0] * 8])
def test_further_facts_or_trials_of_the_same_subjects_do_not_narrow_an_interval(values):
    summary = summarise(*[planted("a", values * 3, subjects=list("abcdefgh") * 3, trial=trial) for trial in range(4)])
    expected = (sum(values) / 8, *clopper_pearson(sum(values), 8))
    assert table_interval(summary, "accuracy") == pytest.approx(expected)
    assert summary.metrics["accuracy"][:4] == pytest.approx((*expected, 4))


def test_trials_that_differ_widen_a_relations_interval():
    trials = [planted("a", np.arange(100) < right, trial=trial) for trial, right in enumerate([40, 50, 60])]
    margin = math.hypot(0.5 - clopper_pearson(50, 100)[0], stats.t.ppf(0.99, 2) * 0.1 / 3**0.5)
    assert table_interval(summarise(*trials), "accuracy") == pytest.approx((0.5, 0.5 - margin, 0.5 + margin))


def test_a_gain_is_over_the_greater_floor_and_a_slight_one_does_not_beat_it():
    scores = [1] * 12 + [0] * 4
    summary = summarise(
        planted("clear", scores, hard_causality_no_edit=0, hard_causality_random_edit=0.25),
        planted("slight", scores, hard_causality_no_edit=[1] * 11 + [0] * 5, hard_causality_random_edit=0),
    )
    assert summary.relations.hard_causality_floor.tolist() == [4 / 16, 11 / 16]
    assert summary.relations.hard_causality_gain.tolist() == [8 / 16, 1 / 16]
    assert summary.relations.hard_causality_beats_floor.tolist() == [True, False]
    assert summary.metrics["hard_causality_gain"].value == 9 / 32


def test_a_relation_is_the_mean_of_its_facts_and_not_of_its_subjects():
    assert summarise(planted("a", [1, 1, 1, 0], subjects=["x", "x", "x", "y"])).metrics["accuracy"].value == 0.75


def test_only_the_last_checkpoint_enters_the_metrics():
    summary = summarise(planted("a", [1] * 4, step=9), planted("b", [1] * 4, step=9), planted("a", [0.25] * 5, step=10))
    assert summary.metrics["faithfulness"] == Metric(0.25, n=1)
    assert summary.metrics["relations"] == Metric(1)
    assert summary.metrics["facts"] == Metric(5)
    rows = summary.relations[["relation", "step", "facts", "scored", "faithfulness"]].values.tolist()
    assert rows == [["a", 9, 16, 4, 1], ["b", 9, 16, 4, 1], ["a", 10, 16, 5, 0.25]]


def test_an_undefined_score_is_left_out_and_never_counted_as_0():
    nan = math.nan
    summary = summarise(planted("a", [1, nan, nan, nan]), planted("b", [nan] * 4), planted("c", [0.5] * 4))
    assert (summary.metrics["causality"].value, summary.metrics["causality"].n) == (0.75, 2)
    assert summary.metrics["relations"] == Metric(3)


def test_a_score_that_no_relation_has_is_undefined():
    metric = summarise(planted("a", [math.nan] * 4)).metrics["hard_causality"]
    assert metric == Metric(None, n=0, reason="too few facts have a target with another first object token")
