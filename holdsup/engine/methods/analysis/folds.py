"""Leave-one-relation-out cross-validation, in which a forest never sees the held-out relation, objects or pairs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdsup.engine.methods.analysis.joining import FACT_COLUMNS
from holdsup.parallel import Threads, parallel_map
from holdsup.progress import progress

REPEATS = 4  # each relation is predicted this many times, with different seeds


class Fold(NamedTuple):
    """One relation held out, in one repeat."""

    train_rows: np.ndarray  # row numbers in the training table
    test_rows: np.ndarray  # row numbers in the test table
    repeat: int
    rng: np.random.Generator


def is_safe_to_train_on(train: pd.DataFrame, held_out: pd.DataFrame) -> np.ndarray:
    """Say of each training row whether it shares no relation, object or unordered pair with the held-out rows."""
    same_relation = train.relation.isin(held_out.relation.unique()).to_numpy()
    same_object = train.object.isin(held_out.object.unique()).to_numpy()
    # A row with a held-out pair in the same order has its object too, which leaves the pairs that are reversed.
    is_reversed = train.object.isin(held_out.subject.unique()).to_numpy(copy=True)
    candidates = train[is_reversed]
    held_out_pairs = set(zip(held_out.subject.tolist(), held_out.object.tolist(), strict=True))
    is_reversed[is_reversed] = [
        pair in held_out_pairs for pair in zip(candidates.object, candidates.subject, strict=True)
    ]
    return ~(same_relation | same_object | is_reversed)


def make_folds(train: pd.DataFrame, test: pd.DataFrame, seed: int, repeats: int) -> list[Fold]:
    """Make a fold for each test relation and repeat. A relation that leaves no row to train on gets none."""
    train, test = _with_numbers_for_names(train, test)
    folds = []
    for relation_number, test_rows in enumerate(test.groupby("relation").indices.values()):
        train_rows = np.flatnonzero(is_safe_to_train_on(train, test.iloc[test_rows]))
        if len(train_rows) == 0:
            continue
        for repeat in range(repeats):
            rng = np.random.default_rng([seed, repeat, relation_number])
            folds.append(Fold(train_rows, test_rows, repeat, rng))
    return folds


def _with_numbers_for_names(train: pd.DataFrame, test: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Replace the names of relations and terms by numbers in the same order, which are much faster to look up."""
    names = pd.concat([train[FACT_COLUMNS], test[FACT_COLUMNS]]).to_numpy()
    numbers = pd.factorize(names.ravel(), sort=True)[0].reshape(names.shape)
    facts = pd.DataFrame(numbers, columns=FACT_COLUMNS)
    return facts.iloc[: len(train)], facts.iloc[len(train) :]


def cross_predict(
    train: pd.DataFrame,
    test: pd.DataFrame,
    predict: Callable[[Fold], np.ndarray],
    columns: int,
    seed: int,
    title: str,
    repeats: int = REPEATS,
) -> np.ndarray:
    """Call `predict` on every fold, and gather what it returns into [repeats, test rows, columns].

    The rows of a relation that has no fold are NaN. `title` labels the progress bar.
    """
    folds = make_folds(train, test, seed, repeats)
    predicted = np.full((repeats, len(test), columns), np.nan)
    with progress(title, len(folds)) as advance, parallel_map(predict, folds, Threads()) as results:
        for fold, values in results:
            predicted[fold.repeat, fold.test_rows] = values
            advance(1)
    return predicted
