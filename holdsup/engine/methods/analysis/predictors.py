"""The predictors of ln count that `regress` compares: forests, baselines, and forests with one feature permuted."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from holdsup.engine.methods.analysis.features import LM_FEATURES, LRE_FEATURES, feature_matrix, ln_counts
from holdsup.engine.methods.analysis.folds import Fold, cross_predict
from holdsup.engine.methods.analysis.forest import forest_predictions

# These two say much the same, and each would hide the other's importance. So for importances they are merged.
FAITHFULNESS_FEATURES = ["faithfulness", "faith_logprob"]
FAITHFULNESS_COLUMNS = [LRE_FEATURES.index(name) for name in FAITHFULNESS_FEATURES]
MERGED_FEATURES = [name for name in LRE_FEATURES if name not in FAITHFULNESS_FEATURES] + ["faithfulness_component"]

PREDICTORS = [
    "lre",  # a forest on all the features
    "lm",  # a forest on the language model's own features
    "mean",  # always the mean training ln count
    "random",  # a random training ln count
    "merged",  # a forest on the merged features
    *(f"permuted_{feature}" for feature in MERGED_FEATURES),  # that forest, asked with one feature permuted
]


def held_out_predictions(train: pd.DataFrame, test: pd.DataFrame, target: str, seed: int) -> np.ndarray:
    """Predict the test rows' ln counts with each of PREDICTORS, and return [repeats, test rows, predictors]."""
    train_x = feature_matrix(train)
    train_y = ln_counts(train, target)
    test_x = feature_matrix(test)
    lm_columns = slice(len(LM_FEATURES))  # they come first

    def predict(fold: Fold) -> np.ndarray:
        x = train_x[fold.train_rows]
        y = train_y[fold.train_rows]
        query = test_x[fold.test_rows]
        component = _fit_faithfulness_component(x)
        variants = _permuted_variants(component.merge(test_x), fold)  # [variants, held-out rows, merged features]

        lre = forest_predictions(x, y, query, fold.rng)
        lm = forest_predictions(x[:, lm_columns], y, query[:, lm_columns], fold.rng)
        mean = np.full(len(query), y.mean())
        random = fold.rng.choice(y, len(query))
        # One forest answers for all the variants, so that they differ only by the permutation.
        merged = forest_predictions(component.merge(x), y, np.concatenate(variants), fold.rng)
        return np.column_stack([lre, lm, mean, random, *merged.reshape(len(variants), -1)])

    return cross_predict(train, test, predict, columns=len(PREDICTORS), seed=seed, title=f"regress {target}")


def _permuted_variants(test_x: np.ndarray, fold: Fold) -> np.ndarray:
    """Return the fold's held-out rows as they are, and then once more for each feature, with that one permuted.

    A feature is permuted over the rows of all relations, since most of the signal lies between them.
    """
    variants = np.repeat(test_x[None, fold.test_rows], 1 + len(MERGED_FEATURES), axis=0)
    for feature in range(len(MERGED_FEATURES)):
        variants[1 + feature, :, feature] = fold.rng.permutation(test_x[:, feature])[fold.test_rows]
    return variants


class _FaithfulnessComponent(NamedTuple):
    """The first principal component of the two faithfulness features."""

    scale: np.ndarray  # [2], what each feature is divided by
    direction: np.ndarray  # [2]

    def merge(self, x: np.ndarray) -> np.ndarray:
        """Turn rows of LRE_FEATURES into rows of MERGED_FEATURES."""
        other_features = np.delete(x, FAITHFULNESS_COLUMNS, axis=1)
        component = (x[:, FAITHFULNESS_COLUMNS] / self.scale) @ self.direction
        return np.column_stack([other_features, component])


def _fit_faithfulness_component(x: np.ndarray) -> _FaithfulnessComponent:
    faithfulness = x[:, FAITHFULNESS_COLUMNS]
    deviations = faithfulness.std(axis=0)
    scale = np.where(deviations > 0, deviations, 1)
    if not deviations.any():
        return _FaithfulnessComponent(scale, direction=np.zeros(len(FAITHFULNESS_COLUMNS)))
    pca = PCA(n_components=1).fit(faithfulness / scale)
    return _FaithfulnessComponent(scale, direction=pca.components_[0])
