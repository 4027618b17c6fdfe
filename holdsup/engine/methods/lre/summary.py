"""Summarising the scores of single facts as the table `relations` and the metrics.

A relation's score is the mean over its facts, from every trial. Its interval allows for the draw of examples as well
as for its subjects, and so needs several trials. A metric is the mean over relations at the last checkpoint, with an
interval over those relations.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from holdsup.engine import intervals
from holdsup.engine.methods.lre.floors import beats_floor, with_gains
from holdsup.engine.methods.lre.spec import FLOORS, SCORES
from holdsup.engine.relations import Relation
from holdsup.metrics import Metric

SCORE_NAMES = list(SCORES)
SHARE_NAMES = [name for name in SCORES if "logprob" not in name]  # the scores that lie between 0 and 1
SCORE_OF_GAIN = {f"{score}_gain": score for score in FLOORS}
MIN_TRIALS = 3  # for a relation's own interval
UNDEFINED_REASON = "too few facts have a target with another first object token"


class SweepSummary(NamedTuple):
    """Holds the table `relations`, with a row for each relation at each checkpoint, and the metrics."""

    relations: pd.DataFrame
    metrics: dict[str, Metric]


def summarise_facts(facts: pd.DataFrame, relations: Sequence[Relation]) -> SweepSummary:
    """Summarise the table `facts`, whose rows run from the earliest checkpoint to the last."""
    relation_by_name = {relation.name: relation for relation in relations}
    rows = []
    own_metrics = []  # of each row
    for (revision, name), relation_facts in facts.groupby(["revision", "relation"], sort=False):
        own_metrics.append(relation_metrics(relation_facts))
        rows.append(_relation_row(relation_by_name[name], revision, relation_facts, own_metrics[-1]))
    types = {"step": "Int64"} | {f"{score}_beats_floor": "boolean" for score in FLOORS}
    table = with_gains(pd.DataFrame(rows).astype(types))

    last_checkpoint = table[table.revision == table.revision.iloc[-1]].sort_values("relation")
    metrics = {"relations": Metric.of(len(last_checkpoint)), "facts": Metric.of(last_checkpoint.scored.sum())}
    for name in [*SCORE_NAMES, *SCORE_OF_GAIN]:
        having_it = last_checkpoint[last_checkpoint[name].notna()]
        is_lone_relation = len(having_it) == 1
        metrics[name] = own_metrics[having_it.index[0]][name] if is_lone_relation else mean_metric(having_it, name)
    return SweepSummary(table, metrics)


def relation_metrics(relation_facts: pd.DataFrame) -> dict[str, Metric]:
    """Return one relation's scores and gains at one checkpoint. Their n counts trials."""
    means = relation_facts[SCORE_NAMES].mean()
    trial_means = relation_facts.groupby("trial")[SCORE_NAMES].mean()
    has_score = relation_facts[SCORE_NAMES].notna().groupby([relation_facts.trial, relation_facts.subject]).any()
    subjects_in_a_trial = has_score.sum() / trial_means.count()
    metrics = {}
    for name in SCORE_NAMES:
        by_trial = trial_means[name].dropna().to_numpy()
        bounds = intervals.NO_BOUNDS
        if name in SHARE_NAMES:
            bounds = relation_bounds(means[name], by_trial, subjects_in_a_trial[name])
        metrics[name] = Metric.of(means[name], *bounds, n=len(by_trial), reason=UNDEFINED_REASON)
    for gain, score in SCORE_OF_GAIN.items():
        floor = max(FLOORS[score], key=means.get)
        bounds = intervals.difference_bounds(metrics[score], metrics[floor])
        metrics[gain] = Metric.of(means[score] - means[floor], *bounds, n=metrics[score].n, reason=UNDEFINED_REASON)
    return metrics


def relation_bounds(share: float, by_trial: np.ndarray, subjects: float) -> intervals.Bounds:
    """Return the interval of one relation's share: a binomial margin for its subjects, and a t margin for its trials.

    Every trial scores much the same subjects, so the spread of the trials cannot stand for both.
    """
    if len(by_trial) < MIN_TRIALS:
        return intervals.NO_BOUNDS
    low, high = intervals.share_bounds(share, variance=share * (1 - share), n=subjects)
    standard_error = by_trial.std(ddof=1) / math.sqrt(len(by_trial))
    trial_margin = intervals.t_quantile(len(by_trial) - 1, intervals.CAUTIOUS_TAIL) * standard_error
    return intervals.Bounds(
        low=max(0, share - math.hypot(share - low, trial_margin)),
        high=min(1, share + math.hypot(high - share, trial_margin)),
    )


def _relation_row(
    relation: Relation, revision: str, relation_facts: pd.DataFrame, metrics: dict[str, Metric]
) -> dict[str, Any]:
    distinct_facts = relation_facts.drop_duplicates(["subject", "object"])  # several trials may score one fact
    row = {
        "relation": relation.name,
        "revision": revision,
        "step": relation_facts.step.iloc[0],
        "type": relation.type,
        "facts": len(relation.facts),
        "scored": len(distinct_facts),
        "starts_like_subject": distinct_facts.starts_like_subject.mean(),
        **relation_facts[SCORE_NAMES].mean(),
        **intervals.metric_cells({name: metrics[name] for name in [*FLOORS, *SCORE_OF_GAIN]}),
    }
    subject_means = relation_facts.groupby("subject")[SCORE_NAMES].mean()
    for score in FLOORS:
        row[f"{score}_beats_floor"] = beats_floor(subject_means, score)
    return row


def mean_metric(relations: pd.DataFrame, name: str) -> Metric:
    """Return the mean of a score or a gain over these rows of the table `relations`, with an interval over them."""
    values = relations[name]
    if values.empty:
        return Metric.of(None, n=0, reason=UNDEFINED_REASON)
    if name in SCORE_OF_GAIN:
        bounds = intervals.gain_bounds(values, floors=relations[f"{SCORE_OF_GAIN[name]}_floor"])
    elif name in SHARE_NAMES:
        bounds = intervals.bounded_mean_bounds(values)
    else:
        low, high = intervals.mean_bounds(values)
        bounds = intervals.Bounds(low, np.minimum(high, 0))  # it is a log probability
    return Metric.of(values.mean(), *bounds, n=len(values))
