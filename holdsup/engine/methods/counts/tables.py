"""Counts as a result: the `terms` and `pairs` tables, with a row for each step."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from holdsup.engine.methods.counts.terms import Wanted
from holdsup.metrics import Metric
from holdsup.results import Result


def count_result(
    wanted: Wanted, steps: Sequence[int], mentions: np.ndarray, units: np.ndarray | None, pairs: np.ndarray
) -> Result:
    """From cumulative counts [steps, terms or pairs]. Without steps there is one row, and its step is null."""

    def by_step(table: pd.DataFrame, **counts: np.ndarray | None) -> pd.DataFrame:
        rows = table.iloc[np.tile(np.arange(len(table)), len(mentions))].reset_index(drop=True)
        rows["step"] = pd.array(steps or (None,), "Int64").repeat(len(table))
        for name, values in counts.items():
            rows[name] = pd.array([None] * len(rows), "Int64") if values is None else values.ravel()
        return rows

    tables = {
        "terms": by_step(pd.DataFrame({"term": wanted.terms}), mentions=mentions, units=units),
        "pairs": by_step(
            pd.DataFrame(wanted.facts, columns=["relation", "subject", "object"], dtype="str"), units=pairs
        ),
    }
    totals = {"terms": len(wanted.terms), "terms_found": (mentions[-1] > 0).sum(), "mentions": mentions[-1].sum()}
    totals |= {"pairs": len(wanted.facts), "pairs_found": (pairs[-1] > 0).sum()}
    return Result({name: Metric.of(n) for name, n in totals.items()}, {}, tables, notes=list(wanted.notes))
