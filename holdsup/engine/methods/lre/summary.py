"""Summarising the scores of single facts as the table `relations` and the metrics.

A relation's score is the mean over its facts, from every trial. A metric is the mean over relations at the last
checkpoint. Intervals resample the subjects within each relation, and never the relations themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from holdsup.engine.methods.lre.spec import SCORES
from holdsup.engine.relations import Relation
from holdsup.engine.sampling import percentile_interval, resample
from holdsup.metrics import Metric

SCORE_NAMES = list(SCORES)
SCORES_WITH_INTERVALS = ("causality", "hard_causality", "faithfulness", "accuracy")  # in the table `relations`
UNDEFINED_REASON = "no fact has a target with another first object token"


class SweepSummary(NamedTuple):
    """Holds the table `relations`, with a row for each relation at each checkpoint, and the metrics."""

    relations: pd.DataFrame
    metrics: dict[str, Metric]


@dataclass(frozen=True)
class _RelationMeans:
    """Holds one relation's scores at one checkpoint, by name. A mean is NaN where no fact has that score."""

    means: dict[str, float]
    resampled_means: dict[str, np.ndarray]  # [resamples]

    def resampled_without_gaps(self, score: str) -> np.ndarray:
        """Return the resampled means, with the relation's own mean where a resample drew no fact with this score."""
        resampled = self.resampled_means[score]
        return np.where(np.isnan(resampled), self.means[score], resampled)


def summarise_facts(facts: pd.DataFrame, relations: Sequence[Relation], seed: int) -> SweepSummary:
    """Summarise the table `facts`, whose rows run from the earliest checkpoint to the last."""
    relation_by_name = {relation.name: relation for relation in relations}
    rng = np.random.default_rng(seed)
    rows = []
    means_of_rows = []
    for (revision, name), relation_facts in facts.groupby(["revision", "relation"], sort=False):
        relation_means = _resample_subjects(relation_facts, rng)
        rows.append(_relation_row(relation_by_name[name], revision, relation_facts, relation_means))
        means_of_rows.append(relation_means)
    table = pd.DataFrame(rows).astype({"step": "Int64"})

    last_checkpoint = table[table.revision == table.revision.iloc[-1]]
    metrics = {"relations": Metric.of(len(last_checkpoint)), "facts": Metric.of(last_checkpoint.scored.sum())}
    for score in SCORE_NAMES:
        defined_means = last_checkpoint[score].dropna()
        resampled_means = [means_of_rows[row].resampled_without_gaps(score) for row in defined_means.index]
        metrics[score] = _mean_over_relations(defined_means, resampled_means)
    return SweepSummary(table, metrics)


def _resample_subjects(relation_facts: pd.DataFrame, rng: np.random.Generator) -> _RelationMeans:
    """Average each score over a relation's facts, and again over each resample. A subject brings all its facts."""
    by_subject = relation_facts.groupby("subject")[SCORE_NAMES]
    sums = by_subject.sum().to_numpy()  # [subjects, scores]
    counts = by_subject.count().to_numpy()  # likewise; both leave out NaN
    times_drawn = resample(len(sums), rng)  # [resamples, subjects]
    with np.errstate(invalid="ignore"):
        means = sums.sum(0) / counts.sum(0)
        resampled_means = (times_drawn @ sums) / (times_drawn @ counts)  # [resamples, scores]
    return _RelationMeans(
        means=dict(zip(SCORE_NAMES, means, strict=True)),
        resampled_means=dict(zip(SCORE_NAMES, resampled_means.T, strict=True)),
    )


def _relation_row(
    relation: Relation, revision: str, relation_facts: pd.DataFrame, relation_means: _RelationMeans
) -> dict[str, Any]:
    row = {
        "relation": relation.name,
        "revision": revision,
        "step": relation_facts.step.iloc[0],
        "type": relation.type,
        "facts": len(relation.facts),
        "scored": len(relation_facts.drop_duplicates(["subject", "object"])),  # several trials may score one fact
        **relation_means.means,
    }
    for score in SCORES_WITH_INTERVALS:
        low, high = percentile_interval(relation_means.resampled_means[score])
        row[f"{score}_low"] = low
        row[f"{score}_high"] = high
    return row


def _mean_over_relations(means: pd.Series, resampled_means: list[np.ndarray]) -> Metric:
    """Make one score's metric from the relations that have it, given each one's mean and its resampled means."""
    if means.empty:
        return Metric.of(None, n=0, reason=UNDEFINED_REASON)
    low, high = percentile_interval(np.mean(resampled_means, axis=0))
    return Metric.of(means.mean(), low, high, n=len(means), reason=UNDEFINED_REASON)
