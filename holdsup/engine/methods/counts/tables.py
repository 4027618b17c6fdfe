"""Counts as a result: the `terms` and `pairs` tables, with a row for each step."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from holdsup.engine.methods.counts.spec import CountConfig
from holdsup.engine.methods.counts.terms import CountTargets
from holdsup.metrics import Metric
from holdsup.results import Result


def count_result(
    targets: CountTargets,
    steps: Sequence[int],
    mentions: np.ndarray,
    term_units: np.ndarray | None,
    pair_units: np.ndarray,
) -> Result:
    """Make the tables and metrics from cumulative counts, each of shape [steps, terms] or [steps, pairs].

    Without steps the counts have one row, and its step is null. Only counts of a corpus have `term_units`.
    In an array of objects, None is a count that is unknown.
    """
    terms = _repeat_for_each_step(pd.DataFrame({"term": targets.terms}), steps)
    terms["mentions"] = _count_column(mentions)
    terms["units"] = pd.array([None] * len(terms), "Int64") if term_units is None else term_units.ravel()

    facts = pd.DataFrame(
        [(relation, *pair) for relation, pair in zip(targets.pair_relations, targets.pairs, strict=True)],
        columns=["relation", "subject", "object"],
        dtype="str",
    )
    pairs = _repeat_for_each_step(facts, steps)
    pairs["units"] = _count_column(pair_units)

    metrics = {
        "terms": Metric.of(len(targets.terms)),
        "terms_found": _count_found(mentions[-1]),
        "mentions": Metric.of(mentions[-1].astype(float).sum()),
        "pairs": Metric.of(len(targets.pairs)),
        "pairs_found": _count_found(pair_units[-1]),
    }
    return Result(metrics, tables={"terms": terms, "pairs": pairs}, notes=list(targets.notes))


def count_facets(config: CountConfig, corpus_name: str, unit: str) -> dict[str, str]:
    """Return the facets that every count has, whether it was made here or imported."""
    facets = {"corpus": corpus_name, "unit": unit, "case": "ignored" if config.ignore_case else "kept"}
    if config.run:
        facets["run"] = config.run
    return facets


def step_column(steps: Sequence[int]) -> pd.api.extensions.ExtensionArray:
    """Return the steps as a column; or one null, if there are none."""
    return pd.array(steps or (None,), "Int64")


def _count_column(counts: np.ndarray) -> np.ndarray | pd.api.extensions.ExtensionArray:
    """Return counts as one column, in which those that are unknown are null."""
    return pd.array(counts.ravel(), "Int64") if counts.dtype == object else counts.ravel()


def _count_found(counts: np.ndarray) -> Metric:
    """Return how many counts are above 0. If some are unknown, the bounds say how many may be."""
    column = pd.Series(_count_column(counts))
    found = (column > 0).sum()
    unknown = column.isna().sum()
    return Metric.of(found, low=found, high=found + unknown) if unknown else Metric.of(found)


def _repeat_for_each_step(table: pd.DataFrame, steps: Sequence[int]) -> pd.DataFrame:
    column = step_column(steps)
    row_numbers = np.tile(np.arange(len(table)), len(column))
    repeated = table.iloc[row_numbers].reset_index(drop=True)
    repeated["step"] = column.repeat(len(table))
    return repeated
