"""The LRE's metrics and its table `relations`: values, intervals and sizes.

The first tests recompute them from a real run's table `facts`, one resample at a time. The rest plant small tables
whose answers are worked out by hand, and do not depend on the order of the random draws.
"""

import math
import statistics
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import tiny

from holdsup.engine import Fact, LreConfig, Relation, run_lre
from holdsup.engine.methods.lre.spec import SCORES
from holdsup.engine.methods.lre.summary import summarise_facts
from holdsup.metrics import Metric

SEED = 3
RESAMPLES = 2000
HEADLINE = ("hard_causality", "causality", "faithfulness", "accuracy", "swap_causality")
WITH_INTERVALS_IN_TABLE = ("hard_causality", "causality", "faithfulness", "accuracy")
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


def central_95(values):
    """Return the 2.5th and 97.5th percentiles."""
    cuts = statistics.quantiles(values, n=40, method="inclusive")
    return cuts[0], cuts[-1]


class PlainRelation:
    """Holds one relation's rows of the table `facts` at one checkpoint, with 2,000 resamples of its subjects."""

    def __init__(self, rows, rng):
        self.rows = rows
        subjects = sorted({row["subject"] for row in rows})
        self.resamples = []
        for _ in range(RESAMPLES):
            times_drawn = rng.multinomial(len(subjects), [1 / len(subjects)] * len(subjects))
            times_of_subject = dict(zip(subjects, times_drawn.tolist(), strict=True))
            resample = []
            for row in rows:
                resample += [row] * times_of_subject[row["subject"]]
            self.resamples.append(resample)

    def scored(self):
        """Count the distinct facts."""
        return len({(row["subject"], row["object"]) for row in self.rows})

    def mean(self, score):
        """Return a score's mean over the facts."""
        return mean_of_defined([row[score] for row in self.rows])

    def resampled_means(self, score):
        """Return a score's mean in each resample."""
        return [mean_of_defined([row[score] for row in resample]) for resample in self.resamples]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """Run two trials on two checkpoints with different weights."""
    folder = tmp_path_factory.mktemp("lre")
    for seed, revision in enumerate(REVISIONS):
        tiny.save(folder / "model" / revision, seed=seed)
    files = [tiny.save_relation(folder / f"{number}.json", relation) for number, relation in enumerate(RELATIONS)]
    config = LreConfig(
        model=str(folder / "model"),
        relations=files,
        revision=REVISIONS[::-1],  # the last checkpoint is the latest, however they are given
        layer=("emb",),
        rank=(32,),
        examples=2,
        shots=1,
        trials=2,
        seed=SEED,
    )
    return run_lre(config)


@pytest.fixture(scope="module")
def plain(result):
    """Return a `PlainRelation` by revision and relation name. One stream of draws serves them all, in that order."""
    all_rows = result.tables["facts"].to_dict("records")
    rng = np.random.default_rng(SEED)
    relations = {}
    for revision in REVISIONS:
        for relation in RELATIONS:
            rows = [row for row in all_rows if row["revision"] == revision and row["relation"] == relation.name]
            relations[revision, relation.name] = PlainRelation(rows, rng)
    return relations


def at_last_checkpoint(plain):
    """Return each `PlainRelation` of the last checkpoint."""
    return [plain["step10", relation.name] for relation in RELATIONS]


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


@pytest.mark.parametrize("score", SCORES)
def test_a_metric_is_the_mean_over_relations_at_the_last_checkpoint(result, plain, score):
    relations = [relation for relation in at_last_checkpoint(plain) if not math.isnan(relation.mean(score))]
    means = [relation.mean(score) for relation in relations]
    resampled_metrics = []
    for resampled_means in zip(*[relation.resampled_means(score) for relation in relations], strict=True):
        # Where a resample drew no fact with this score, the relation keeps its own mean.
        filled = [own if math.isnan(mean) else mean for mean, own in zip(resampled_means, means, strict=True)]
        resampled_metrics.append(statistics.fmean(filled))

    metric = result.metrics[score]
    assert metric.value == pytest.approx(statistics.fmean(means), abs=1e-9)
    assert (metric.low, metric.high) == pytest.approx(central_95(resampled_metrics), abs=1e-9)
    assert metric.n == len(relations)


def test_the_sizes_are_those_of_the_last_checkpoint(result, plain):
    assert result.metrics["relations"] == Metric(5)
    assert result.metrics["facts"] == Metric(sum(relation.scored() for relation in at_last_checkpoint(plain)))
    assert result.metrics["accuracy"].n == 5
    assert result.metrics["hard_causality"].n == 4


def test_the_table_has_each_relation_at_each_checkpoint(result, plain):
    table = result.tables["relations"]
    assert list(zip(table.revision, table.relation, strict=True)) == list(plain)
    assert table.step.tolist() == [9] * 5 + [10] * 5
    assert table.facts.tolist() == [16, 13, 8, 12, 9] * 2
    for row in table.to_dict("records"):
        relation = plain[row["revision"], row["relation"]]
        assert row["scored"] == relation.scored()
        for score in SCORES:
            assert row[score] == pytest.approx(relation.mean(score), abs=1e-9, nan_ok=True), score
        for score in WITH_INTERVALS_IN_TABLE:
            defined = [mean for mean in relation.resampled_means(score) if not math.isnan(mean)]
            expected = central_95(defined) if len(defined) >= 0.95 * RESAMPLES else (math.nan, math.nan)
            assert (row[f"{score}_low"], row[f"{score}_high"]) == pytest.approx(expected, abs=1e-9, nan_ok=True), score


def planted(relation, values, *, subjects=None, step=1, trial=0):
    """Make rows of the table `facts`, one for each value, with that value as every score."""
    numbers = range(len(values))
    columns = {
        "relation": relation,
        "revision": f"step{step}",
        "step": step,
        "trial": trial,
        "subject": subjects or [f"subject {number}" for number in numbers],
        "object": [f"object {number}" for number in numbers],
    }
    return pd.DataFrame(columns | dict.fromkeys(SCORES, np.array(values, float)))


def summarise(*parts):
    """Summarise planted rows, as if every relation had 16 facts in its file."""
    facts = pd.concat(parts, ignore_index=True)
    relations = [Relation(name, "{}", tiny.RELATION.facts) for name in facts.relation.unique()]
    return summarise_facts(facts, relations, SEED)


def table_interval(summary, score):
    """Return a score's value, low and high in the first row of the table."""
    return tuple(summary.relations.loc[0, [score, f"{score}_low", f"{score}_high"]])


HALF_RIGHT = [1, 0] * 4


def test_relations_count_equally_and_are_not_resampled():
    # Over facts the mean would be 12 / 20. No relation's subjects differ, so every resample gives the same.
    summary = summarise(
        planted("a", [1] * 10), planted("b", [0] * 4), planted("c", [0.25] * 4), planted("d", [0.5] * 2)
    )
    for score in SCORES:
        assert summary.metrics[score] == Metric(1.75 / 4, low=1.75 / 4, high=1.75 / 4, n=4)
    assert summary.metrics["relations"] == Metric(4)
    assert summary.metrics["facts"] == Metric(20)


def test_an_interval_is_the_central_95_percent():
    # Of 8 subjects drawn, none is right in 0.4% of resamples, at most 1 in 3.5%, and at most 2 in 14%.
    # So 95% runs from 1/8 to 7/8, where 90% would run from 2/8 to 6/8.
    summary = summarise(planted("a", HALF_RIGHT))
    assert summary.metrics["hard_causality"] == Metric(0.5, low=1 / 8, high=7 / 8, n=1)
    assert table_interval(summary, "hard_causality") == (0.5, 1 / 8, 7 / 8)


def test_each_relation_is_resampled_on_its_own():
    # Of 16 subjects drawn, at most 3 are right in 1.1% of resamples, and at most 4 in 3.8%.
    # Shared draws, or a mean of the two relations' bounds, would give 1/8 to 7/8.
    summary = summarise(planted("a", HALF_RIGHT), planted("b", HALF_RIGHT))
    assert summary.metrics["hard_causality"] == Metric(0.5, low=4 / 16, high=12 / 16, n=2)


def test_further_facts_or_trials_of_the_same_subjects_do_not_narrow_an_interval():
    three_facts_each = summarise(planted("a", HALF_RIGHT * 3, subjects=list("abcdefgh") * 3))
    three_trials = summarise(*[planted("a", HALF_RIGHT, trial=trial) for trial in range(3)])
    assert three_facts_each.metrics["accuracy"] == Metric(0.5, low=1 / 8, high=7 / 8, n=1)
    assert three_trials.metrics["accuracy"] == Metric(0.5, low=1 / 8, high=7 / 8, n=1)
    assert three_facts_each.metrics["facts"] == Metric(24)
    assert three_trials.metrics["facts"] == Metric(8)


def test_a_relation_is_the_mean_of_its_facts_and_not_of_its_subjects():
    summary = summarise(planted("a", [1, 1, 1, 0], subjects=["x", "x", "x", "y"]))
    assert table_interval(summary, "accuracy") == (0.75, 0, 1)  # a quarter of resamples draw only x, and as many only y


def test_only_the_last_checkpoint_enters_the_metrics():
    summary = summarise(planted("a", [1] * 4, step=9), planted("b", [1] * 4, step=9), planted("a", [0.25] * 5, step=10))
    assert summary.metrics["faithfulness"] == Metric(0.25, low=0.25, high=0.25, n=1)
    assert summary.metrics["relations"] == Metric(1)
    assert summary.metrics["facts"] == Metric(5)
    rows = summary.relations[["relation", "step", "facts", "scored", "faithfulness"]].values.tolist()
    assert rows == [["a", 9, 16, 4, 1], ["b", 9, 16, 4, 1], ["a", 10, 16, 5, 0.25]]


def test_each_score_comes_from_its_own_column():
    offsets = {score: 10 * number for number, score in enumerate(SCORES)}
    facts = planted("a", HALF_RIGHT)
    for score, offset in offsets.items():
        facts[score] += offset
    summary = summarise(facts)
    for score, offset in offsets.items():
        expected = (offset + 0.5, offset + 1 / 8, offset + 7 / 8)
        assert summary.metrics[score] == Metric(*expected, n=1)
        assert summary.relations[score][0] == offset + 0.5
        if score in WITH_INTERVALS_IN_TABLE:
            assert table_interval(summary, score) == expected


def test_an_undefined_score_is_left_out_and_never_counted_as_0():
    nan = math.nan
    summary = summarise(planted("a", [1, nan, nan, nan]), planted("b", [nan] * 4), planted("c", [0.5] * 4))
    assert summary.metrics["causality"] == Metric(0.75, low=0.75, high=0.75, n=2)
    assert summary.metrics["relations"] == Metric(3)
    # (3/4)^4, or 32%, of the resamples of "a" miss its one defined fact. That is too many for an interval of its own.
    assert table_interval(summary, "causality") == pytest.approx((1, nan, nan), nan_ok=True)


def test_a_score_that_no_relation_has_is_undefined():
    metric = summarise(planted("a", [math.nan] * 4)).metrics["hard_causality"]
    assert metric == Metric(None, n=0, reason="no fact has a target with another first object token")
