"""Each score beside its floor: what a relation would score with no map, or with no knowledge of its facts."""

import numpy as np
import pandas as pd

from holdsup.engine.methods.lre.spec import FLOORS

STANDARD_ERRORS_TO_BEAT = 2
ROUNDING = 1e-9


def with_gains(relations: pd.DataFrame) -> pd.DataFrame:
    """Return a table of relations with the columns SCORE_floor and SCORE_gain. They are NaN where it lacks a floor."""
    columns = {}
    for score, floors in FLOORS.items():
        floor = relations.reindex(columns=floors).max(axis=1, skipna=False)
        columns[f"{score}_floor"] = floor
        columns[f"{score}_gain"] = relations[score] - floor
    return relations.assign(**columns)


def beats_floor(subject_means: pd.DataFrame, score: str) -> bool | None:
    """Say whether a score is over two standard errors above each of its floors, given a row for each subject.

    This takes the fit as given. It is None where the score is undefined.
    """
    scored = subject_means[[score, *FLOORS[score]]].to_numpy()
    scored = scored[np.isfinite(scored).all(axis=1)]
    if len(scored) < 2:
        return None
    gains = scored[:, :1] - scored[:, 1:]  # [subjects, floors]
    standard_errors = gains.std(axis=0, ddof=1) / np.sqrt(len(gains))
    return bool((gains.mean(axis=0) > STANDARD_ERRORS_TO_BEAT * standard_errors + ROUNDING).all())


def relations_at_floor(relations: pd.DataFrame, score: str) -> list[str]:
    """List the relations of a table that have this score and do not beat its floor."""
    column = f"{score}_beats_floor"
    if column not in relations:  # the entry is of version 1
        return []
    is_at_floor = relations[column].eq(False).fillna(False)
    return sorted(relations.relation[is_at_floor])
