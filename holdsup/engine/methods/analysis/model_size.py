"""How a score changes with a model's size, on facts that have the same count in every model.

Facts are matched, and not adjusted for their counts. Where a larger model also read more, any adjustment would rest
on a guess at how the score grows with count.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdsup.engine import intervals
from holdsup.engine.methods.analysis.joining import FACT_COLUMNS, UNIT_FACETS
from holdsup.engine.methods.analysis.spec import CORRELATED_SUFFIXES
from holdsup.metrics import Metric

EQUAL_COUNT_RATIO = 1.1  # counts within this factor of each other are taken as equal
MIN_SIZES_FOR_INTERVAL = 3  # two models differ in much besides size, so their slope is only their difference


class SizedModel(NamedTuple):
    """What the slope needs of one model."""

    parameters: int
    facts: pd.DataFrame  # its scores and pair counts, with a row for each fact at each checkpoint
    facets: dict[str, str]


def size_slopes(models: Sequence[SizedModel]) -> tuple[dict[str, Metric], list[str]]:
    """Return the slope of each score and gain on ln parameters, and notes on what it rests on."""
    if reason := _why_incomparable(models):
        return {f"size_slope{suffix}": Metric(None, reason=reason) for suffix in CORRELATED_SUFFIXES.values()}, []

    facts = _facts_at_one_checkpoint(models)
    counts = facts.groupby(FACT_COLUMNS).pair_count
    is_known_in_all = counts.transform("count") == len(models)
    has_equal_counts = counts.transform("max") <= EQUAL_COUNT_RATIO * counts.transform("min")
    matched = facts[is_known_in_all & has_equal_counts]

    ln_parameters = np.log([model.parameters for model in models])
    metrics = {}
    for score, suffix in CORRELATED_SUFFIXES.items():
        by_fact = matched.pivot(index=FACT_COLUMNS, columns="model", values=score).dropna()
        by_relation = by_fact.groupby("relation").mean()
        metrics[f"size_slope{suffix}"] = mean_slope(by_relation.to_numpy(float), ln_parameters)
    return metrics, list(_notes(models, len(matched) // len(models), counts.ngroups))


def _why_incomparable(models: Sequence[SizedModel]) -> str | None:
    if len({model.parameters for model in models}) < 2:
        return "the models are all of one size"
    if len({model.facets["protocol"] for model in models}) > 1:
        return "the models were scored under different protocols"
    if len({tuple(map(model.facets.get, UNIT_FACETS)) for model in models}) > 1:
        return "the models' counts are in different units"
    return None


def _facts_at_one_checkpoint(models: Sequence[SizedModel]) -> pd.DataFrame:
    """Return all the models' facts at the last step that they share, or else each at its own last."""
    shared_steps = set.intersection(*(set(model.facts.step) for model in models))
    parts = []
    for number, model in enumerate(models):
        step = max(shared_steps) if shared_steps else model.facts.step.max()
        parts.append(model.facts[model.facts.step == step].assign(model=number))
    return pd.concat(parts, ignore_index=True)


def mean_slope(scores: np.ndarray, ln_parameters: np.ndarray) -> Metric:
    """Return the mean over relations of the slope of score on ln parameters, given scores [relations, models]."""
    if len(scores) == 0:
        return Metric(None, n=0, reason="no fact has this score, and the same known count, in every model")
    centred = ln_parameters - ln_parameters.mean()
    slopes = scores @ centred / (centred @ centred)
    bounds = intervals.NO_BOUNDS
    if len(set(ln_parameters)) >= MIN_SIZES_FOR_INTERVAL:
        bounds = intervals.mean_bounds(slopes)
    return Metric.of(slopes.mean(), *bounds, n=len(slopes))


def _notes(models: Sequence[SizedModel], matched_count: int, fact_count: int) -> Iterator[str]:
    if matched_count < fact_count:
        yield (
            f"size_slope rests on the {matched_count:,} of {fact_count:,} facts that every model was scored on, "
            "and that have the same known count in all."
        )
    if matched_count == 0:
        return
    if len({model.parameters for model in models}) < MIN_SIZES_FOR_INTERVAL:
        yield "With two sizes, size_slope is only the difference between them, and has no interval."
    if any(model.facets["exposure"] != "exact" for model in models):
        yield "The counts are a proxy. Where the models trained on different data, size_slope mixes that with size."
