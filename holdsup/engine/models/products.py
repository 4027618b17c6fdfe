"""The matrix products in which a model spends nearly all of its time.

On a CPU, torch hands float32 products to MKL, which uses AVX-512 only on Intel's processors. oneDNN also comes with
torch and uses it on AMD's too, where it is about twice as fast.
"""

from typing import Any

import torch
from torch import Tensor, nn

HAS_ONEDNN_AVX512 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
# With fewer rows, or a narrower matrix, handing the product to oneDNN costs more than it saves.
MIN_ONEDNN_ROWS = 4
MIN_ONEDNN_WIDTH = 384


def multiply(a: Tensor, b: Tensor) -> Tensor:
    """Return a @ b, where b is one matrix or has the batch dimensions of a. No gradient passes through it."""
    rows_per_matrix = a.numel() // max(1, b.shape[:-1].numel())
    if rows_per_matrix < MIN_ONEDNN_ROWS or not suits_onednn(b):
        return a @ b
    if b.dim() > 2:
        return torch.stack([multiply(one_a, one_b) for one_a, one_b in zip(a, b, strict=True)])
    # This is the operator that torch.compile calls. The public way, by `to_mkldnn`, copies both matrices.
    return torch.ops.mkldnn._linear_pointwise(a.detach(), b.detach().T, None, "none", [], "")


def suits_onednn(matrix: Tensor) -> bool:
    """Say whether oneDNN is the one to multiply many rows by this matrix."""
    is_cpu_float32 = matrix.device.type == "cpu" and matrix.dtype == torch.float32
    is_wide = min(matrix.shape[-2:]) >= MIN_ONEDNN_WIDTH
    return HAS_ONEDNN_AVX512 and bool(torch.backends.mkldnn.enabled) and is_cpu_float32 and is_wide


def matrix_of(linear: Any) -> Tensor:
    """Return the matrix [in, out] by which a linear layer multiplies. GPT-2 stores that, and others its transpose."""
    return linear.weight.T if isinstance(linear, nn.Linear) else linear.weight


def run_linear(linear: Any, hidden: Tensor) -> Tensor:
    """Stand in for the forward of a linear layer whose weights are frozen."""
    matmul = SharedMatmul.apply if hidden.requires_grad else multiply
    product = matmul(hidden, matrix_of(linear))
    return product if linear.bias is None else product + linear.bias


class SharedMatmul(torch.autograd.Function):
    """Computes a @ b, as `multiply` does, with a backward pass that is cheap under vmap.

    Under vmap, torch's own product would copy b for each cotangent. This one adds the cotangents to the rows of a.
    """

    @staticmethod
    def forward(a: Tensor, b: Tensor) -> Tensor:
        """Return a @ b."""
        return multiply(a, b)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        """Keep a and b for the backward pass."""
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the gradients of a and b. In both products the cotangent is on the left, as `vmap` needs."""
        a, b = ctx.saved_tensors
        (gradient,) = gradients
        _, b_needs_gradient = ctx.needs_input_grad
        a_gradient = SharedMatmul.apply(gradient, b.mT)
        b_gradient = SharedMatmul.apply(gradient.mT, a).mT if b_needs_gradient else None
        return a_gradient, b_gradient

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int, None], *args: Tensor) -> tuple[Tensor, int]:
        """Multiply many a by one b in a single product. Return the result, and which dimension is the mapped one."""
        a, b = args
        mapped_dimension, _ = in_dims
        a = a.movedim(mapped_dimension, -3)  # [..., mapped, rows, inner]
        product = multiply(a.flatten(-3, -2), b)  # [..., mapped * rows, columns]
        return product.unflatten(-2, a.shape[-3:-1]), a.dim() - 3
