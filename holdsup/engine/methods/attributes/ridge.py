"""Ridge probes on standardised states, scored on held-out subjects, at a layer that is chosen without those."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor

from holdsup.engine.models.model import as_float64

OUTER_FOLDS = 5  # to score on
INNER_FOLDS = 4  # within each outer fold's training subjects, to choose the layer
CONSTANT_SHARE = 1e-12  # a feature whose variance is at most this share of its mean square does not vary
SCORE_DECIMALS = 9  # scores are rounded, so that subjects with one state tie wherever they stand in the matrix


class ProbeScores(NamedTuple):
    """How well each attribute can be read from the states."""

    auc: np.ndarray  # [attributes]
    layer: np.ndarray  # [attributes], the index of the layer that most folds chose


def held_out_auc(
    states: Tensor, labels: np.ndarray, rng: np.random.Generator, advance: Callable[[float], None] = lambda _: None
) -> ProbeScores:
    """Score a probe for each attribute by nested cross-validation.

    `states` is [layers, subjects, width] and `labels` is [subjects, attributes]. `advance` is told the share of the
    work that was just done.
    """
    outer_folds = stratified_folds(labels, OUTER_FOLDS, rng)
    inner_folds = [stratified_folds(labels[~held_out], INNER_FOLDS, rng) for held_out in outer_folds]
    # Pairs of a positive and a negative subject that the probes put in the right order: [folds, layers, attributes].
    outer_correct = np.zeros((OUTER_FOLDS, len(states), labels.shape[1]))
    inner_correct = np.zeros_like(outer_correct)
    y = as_float64(torch.tensor(labels, device=states.device))
    for layer, layer_states in enumerate(states):
        x = as_float64(layer_states)
        everyone = _SubjectSet(x - x[0], y)  # shifted, so that variances are not lost beside large means
        for fold, held_out in enumerate(outer_folds):
            train = everyone.without(held_out)
            outer_correct[fold, layer] = everyone.count_correct_pairs(held_out, train)
            for inner_held_out in inner_folds[fold]:
                inner_correct[fold, layer] += train.count_correct_pairs(inner_held_out, train.without(inner_held_out))
        advance(1 / len(states))

    chosen_layers = inner_correct.argmax(axis=1)  # [folds, attributes]
    correct_pairs = np.take_along_axis(outer_correct, chosen_layers[:, None], axis=1).sum(axis=(0, 1))
    all_pairs = sum(_count_pairs(labels[held_out]) for held_out in outer_folds)
    usual_layers = np.array([np.bincount(choices).argmax() for choices in chosen_layers.T])
    return ProbeScores(auc=correct_pairs / all_pairs, layer=usual_layers)


def stratified_folds(labels: np.ndarray, n: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Split the subjects into n folds, and return a mask [subjects] for each.

    They are dealt out attribute by attribute, so that each fold has its share of each. A subject with several goes
    with its rarest, and those with none are dealt apart.
    """
    rarest_first = np.argsort(labels.sum(axis=0), kind="stable")
    has_none = ~labels.any(axis=1)
    stratum = np.column_stack([labels[:, rarest_first], has_none]).argmax(axis=1)
    tie_breaks = rng.random(len(labels))
    dealing_order = np.lexsort((tie_breaks, stratum))
    subject_fold = np.empty(len(labels), int)
    subject_fold[dealing_order] = np.arange(len(labels)) % n
    return [subject_fold == fold for fold in range(n)]


def _count_pairs(labels: np.ndarray) -> np.ndarray:
    """Count, for each attribute, the pairs of a subject that has it and one that does not."""
    return labels.sum(axis=0) * (~labels).sum(axis=0)


class _SubjectSet:
    """The states x [subjects, width] of some subjects at one layer, and their labels y [subjects, attributes]."""

    def __init__(
        self, x: Tensor, y: Tensor, parent: "_SubjectSet | None" = None, left_out: Tensor | None = None
    ) -> None:
        self.x = x
        self.y = y
        self.parent = parent  # the larger set that this one was taken from
        self.left_out = left_out  # the parent's states that are not in this one

    def without(self, held_out: np.ndarray) -> "_SubjectSet":
        """Return the subjects that the mask does not hold out."""
        mask = torch.from_numpy(held_out).to(self.x.device)
        return _SubjectSet(self.x[~mask], self.y[~mask], parent=self, left_out=self.x[mask])

    @cached_property
    def gram(self) -> Tensor:
        """XᵀX. Taking a fold's share off the parent's costs a fraction of multiplying out the rest."""
        if self.parent is None or self.left_out is None:
            return self.x.T @ self.x
        return torch.addmm(self.parent.gram, self.left_out.T, self.left_out, alpha=-1)

    def fit_and_predict(self, queries: Tensor) -> Tensor:
        """Fit a ridge probe for each attribute, and return its scores [queries, attributes], up to a constant for each.

        The penalty on standardised features is the width. Standardising a feature only rescales its penalty.
        """
        n, width = self.x.shape
        more_subjects_than_features = n > width
        mean = self.x.mean(dim=0)
        centred_y = self.y - self.y.mean(dim=0)
        mean_square = self.gram.diagonal() / n if more_subjects_than_features else self.x.square().mean(dim=0)
        variance = mean_square - mean**2
        penalty = width * torch.where(variance > CONSTANT_SHARE * mean_square, variance, 1)  # [width]

        if more_subjects_than_features:
            system = torch.addr(self.gram, mean, mean, alpha=-n)  # XᵀX of the centred states
            system.diagonal().add_(penalty)
            return queries @ _solve(system, self.x.T @ centred_y)
        # With few subjects, the equivalent system over subjects is the smaller.
        scale = penalty.rsqrt()
        scaled_x = (self.x - mean) * scale
        system = scaled_x @ scaled_x.T
        system.diagonal().add_(1)
        return (queries * scale) @ (scaled_x.T @ _solve(system, centred_y))

    def count_correct_pairs(self, held_out: np.ndarray, train: "_SubjectSet") -> np.ndarray:
        """Count, for each attribute, the held-out pairs in which a probe fitted on `train` scores the positive higher.

        This is Mann and Whitney's U, so a tie counts a half. Pairs are only formed within a fold, because pooling
        folds would push a useless probe's AUC below a half.
        """
        mask = torch.from_numpy(held_out).to(self.x.device)
        scores = train.fit_and_predict(self.x[mask]).cpu().numpy()
        ranks = rankdata(scores.round(SCORE_DECIMALS), axis=0)
        labels = self.y[mask].cpu().numpy()
        positives = labels.sum(axis=0)
        return (ranks * labels).sum(axis=0) - positives * (positives + 1) / 2


def _solve(system: Tensor, right_side: Tensor) -> Tensor:
    """Solve a linear system whose matrix is positive definite."""
    return torch.cholesky_solve(right_side, torch.linalg.cholesky(system))
