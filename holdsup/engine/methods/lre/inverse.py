"""The pseudo-inverse of a map's matrix, at any rank."""

from collections.abc import Sequence

import torch
from torch import Tensor

from holdsup.engine.models.model import as_float64

FLOAT32_EPSILON = torch.finfo(torch.float32).eps


class PseudoInverse:
    """Holds the pseudo-inverse of W = U diag(sigma) Vᵀ as two factors, with the largest singular value first."""

    def __init__(self, weight: Tensor, precision: float) -> None:
        """Factor W, given the precision of the arithmetic that gave it.

        In float64 the eigenvectors of WᵀW are as good as an SVD, and faster.
        """
        exact_weight = as_float64(weight)
        eigenvalues, eigenvectors = torch.linalg.eigh(exact_weight.T @ exact_weight)  # smallest first
        sigma_squared = eigenvalues.flip(-1)
        v = eigenvectors.flip(-1)

        # A layer norm makes W singular. Like torch.linalg.pinv, leave out what is only rounding.
        relative_tolerance = max(len(sigma_squared) * FLOAT32_EPSILON, precision)
        above_rounding = sigma_squared > sigma_squared[0] * relative_tolerance**2
        v = v[:, above_rounding]
        u_over_sigma = exact_weight @ v / sigma_squared[above_rounding]  # since W V = U diag(sigma)
        self._u_over_sigma = u_over_sigma.to(weight)  # [width, singular values]
        self._v_transposed = v.T.to(weight)  # [singular values, width]

    def __call__(self, vectors: Tensor, ranks: Sequence[int]) -> Tensor:
        """Apply it, cut to each of the ranks, to vectors [..., width]. Return [..., ranks, width]."""
        coordinates = vectors @ self._u_over_sigma.to(vectors)
        by_rank = [coordinates[..., :rank] @ self._v_transposed[:rank].to(vectors) for rank in ranks]
        return torch.stack(by_rank, -2)
