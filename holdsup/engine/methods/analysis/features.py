"""Facts as rows of features, from which a forest predicts their counts."""

import numpy as np
import pandas as pd

from holdsup.engine.methods.analysis.joining import FACT_COLUMNS, ModelScores
from holdsup.errors import HoldsupError

LM_FEATURES = ["lm_logprob", "accuracy"]  # those that need only the language model, and no LRE
LRE_FEATURES = [*LM_FEATURES, "faithfulness", "faith_logprob", "causality", "hard_causality"]


def fact_features(model: ModelScores, step: int | None = None) -> pd.DataFrame:
    """Return a row of features for each fact scored at this step (the last, by default), averaged over trials."""
    steps = model.checkpoints.step.tolist()
    if step is None:
        step = steps[-1]
    if step not in steps:
        raise HoldsupError(f"{model.name} was not scored at step {step}", "Leave out --step for the last checkpoint.")
    facts = model.facts[model.facts.step == step]
    return facts.groupby(["step", *FACT_COLUMNS], as_index=False)[LRE_FEATURES].mean()


def complete_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows that have every feature, and number them from 0."""
    return rows.dropna(subset=LRE_FEATURES).reset_index(drop=True)


def usable_rows(rows: pd.DataFrame, target: str) -> pd.DataFrame:
    """Keep the rows that have every feature, and a count above 1 in the column `target`."""
    return complete_rows(rows[rows[target] > 1])


def feature_matrix(rows: pd.DataFrame) -> np.ndarray:
    """Return the features as [rows, features], in the order of LRE_FEATURES."""
    return rows[LRE_FEATURES].to_numpy(float)


def ln_counts(rows: pd.DataFrame, target: str) -> np.ndarray:
    """Return the logarithms of the counts in the column `target`, which is what the forests predict."""
    return np.log(rows[target].to_numpy(float))
