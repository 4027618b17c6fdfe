"""Facts as features, and predicting each relation from forests that never saw it, its objects or its pairs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdsup.engine.methods.analysis.joining import Scored
from holdsup.errors import HoldsupError
from holdsup.parallel import Threads, parallel_map
from holdsup.progress import progress

FACT = ["relation", "subject", "object"]
LM_FEATURES = ["lm_logprob", "accuracy"]
LRE_FEATURES = [*LM_FEATURES, "faithfulness", "faith_logprob", "causality", "hard_causality"]
TARGETS = {"object_count": "", "pair_count": "pair_"}  # and the prefix of their metrics
SEEDS = 4


def features(model: Scored, step: int | None) -> pd.DataFrame:
    """One row a scored fact at that checkpoint (the last, by default), averaged over trials."""
    steps = model.checkpoints.step.tolist()
    if step is not None and step not in steps:
        raise HoldsupError(f"{model.name} was not scored at step {step}", "Leave out --step for the last checkpoint.")
    facts = model.facts[model.facts.step == (steps[-1] if step is None else step)]
    return facts.groupby(["step", *FACT], as_index=False)[LRE_FEATURES].mean()


def usable(rows: pd.DataFrame, target: str) -> pd.DataFrame:
    return rows[rows[target] > 1].dropna(subset=LRE_FEATURES).reset_index(drop=True)


def matrices(train: pd.DataFrame, asked: pd.DataFrame, target: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features to learn from, their ln counts, and the features to predict from."""
    x, query = train[LRE_FEATURES].to_numpy(float), asked[LRE_FEATURES].to_numpy(float)
    return x, np.log(train[target].to_numpy(float)), query


def trainable(train: pd.DataFrame, held_out: pd.DataFrame) -> np.ndarray:
    """Which training rows share no relation, object or unordered pair with the held-out ones."""
    pairs = {frozenset(pair) for pair in zip(held_out.subject.tolist(), held_out.object.tolist(), strict=True)}
    same_pair = [frozenset(pair) in pairs for pair in zip(train.subject.tolist(), train.object.tolist(), strict=True)]
    shared = train.relation.isin(held_out.relation.unique()) | train.object.isin(held_out.object.unique())
    return ~(shared.to_numpy() | np.array(same_pair, bool))


class Fold(NamedTuple):
    train: np.ndarray  # row numbers
    test: np.ndarray
    rng: np.random.Generator


def cross_predict(
    train: pd.DataFrame, test: pd.DataFrame, predict: Callable[[Fold], np.ndarray], columns: int, seed: int, title: str
) -> np.ndarray:
    """[seeds, test rows, columns] from `predict` on each fold; NaN where no training row is left."""
    folds: dict[tuple[int, int], Fold] = {}
    for number, rows in enumerate(test.groupby("relation").indices.values()):
        if (kept := np.flatnonzero(trainable(train, test.iloc[rows]))).size:
            folds |= {(k, number): Fold(kept, rows, np.random.default_rng([seed, k, number])) for k in range(SEEDS)}
    predicted = np.full((SEEDS, len(test), columns), np.nan)
    with (
        progress(title, len(folds)) as advance,
        parallel_map(lambda name: predict(folds[name]), folds, Threads()) as results,
    ):
        for name, values in results:
            predicted[name[0], folds[name].test] = values
            advance(1)
    return predicted
