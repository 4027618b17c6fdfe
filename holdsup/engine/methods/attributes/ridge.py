"""Ridge probes on standardised states, scored on held-out subjects with the layer chosen without them."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor

OUTER_FOLDS, INNER_FOLDS = 5, 4
CONSTANT = 1e-12  # a feature whose variance is this share of its mean square does not vary


class Sample:
    """Some subjects at one layer. The penalty is the width."""

    def __init__(self, x: Tensor, y: Tensor, within: "tuple[Sample, Tensor] | None" = None) -> None:
        """`within` is a larger sample, and those of its states that are left out of this one."""
        self.x, self.y, self.within = x, y, within

    def without(self, held_out: np.ndarray) -> "Sample":
        out = torch.from_numpy(held_out).to(self.x.device)
        return Sample(self.x[~out], self.y[~out], (self, self.x[out]))

    @cached_property
    def gram(self) -> Tensor:
        """XᵀX. Taking a fold's share off the whole costs a fraction of multiplying out the rest."""
        if self.within is None:
            return self.x.T @ self.x
        whole, left_out = self.within
        return torch.addmm(whole.gram, left_out.T, left_out, alpha=-1)

    def scores(self, asked: Tensor) -> Tensor:
        """[asked, attributes], up to a constant for each attribute."""
        (n, width), mean, y = self.x.shape, self.x.mean(0), self.y - self.y.mean(0)
        square = self.gram.diagonal() / n if n > width else self.x.square().mean(0)
        variance = square - mean**2
        penalty = width * torch.where(variance > CONSTANT * square, variance, 1)  # standardising only rescales it
        if n > width:
            system = torch.addr(self.gram, mean, mean, alpha=-n)
            system.diagonal().add_(penalty)
            return asked @ torch.cholesky_solve(self.x.T @ y, torch.linalg.cholesky(system))
        scaled = (self.x - mean) * penalty.rsqrt()  # with few subjects, the system over subjects is the smaller
        system = scaled @ scaled.T
        system.diagonal().add_(1)
        return (asked * penalty.rsqrt()) @ (scaled.T @ torch.cholesky_solve(y, torch.linalg.cholesky(system)))

    def wins(self, held_out: np.ndarray, rest: "Sample") -> np.ndarray:
        """[attributes]: held-out pairs of a positive and a negative that a probe on the rest puts in the right order.

        Pairs are only formed within a fold. Pooling folds would push a useless probe's AUC below a half.
        """
        out = torch.from_numpy(held_out).to(self.x.device)
        # Rounded, so that subjects with one state tie wherever they stand in the matrix.
        ranks, truth = rankdata(rest.scores(self.x[out]).cpu().numpy().round(9), axis=0), self.y[out].cpu().numpy()
        return (ranks * truth).sum(0) - truth.sum(0) * (truth.sum(0) + 1) / 2


def folds(labels: np.ndarray, n: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Dealt out object by object, so that each fold has its share of each."""
    fold = np.empty(len(labels), int)
    fold[np.lexsort((rng.random(len(labels)), labels.argmax(1) * labels.any(1)))] = np.arange(len(labels)) % n
    return (fold == k for k in range(n))


def held_out_auc(
    states: Tensor, labels: np.ndarray, rng: np.random.Generator, advance: Callable[[float], None] = lambda _: None
) -> tuple[np.ndarray, np.ndarray]:
    """For states [layers, subjects, width] and labels [subjects, attributes]: each AUC, and its usual layer."""
    tests = list(folds(labels, OUTER_FOLDS, rng))
    trials = [list(folds(labels[~test], INNER_FOLDS, rng)) for test in tests]
    inner, outer = np.zeros((2, OUTER_FOLDS, len(states), labels.shape[1]))
    y = torch.tensor(labels, dtype=torch.float64, device=states.device)
    for layer, x in enumerate(map(Tensor.double, states)):
        everyone = Sample(x - x[0], y)  # shifted, so that variances are not lost beside large means
        for fold, test in enumerate(tests):
            train = everyone.without(test)
            outer[fold, layer] = everyone.wins(test, train)
            inner[fold, layer] = sum(train.wins(trial, train.without(trial)) for trial in trials[fold])
        advance(1 / len(states))
    chosen = inner.argmax(1)  # [folds, attributes]
    wins = np.take_along_axis(outer, chosen[:, None], 1).sum((0, 1))
    pairs = sum(labels[test].sum(0) * (~labels[test]).sum(0) for test in tests)
    return wins / pairs, np.array([np.bincount(layers).argmax() for layers in chosen.T])
