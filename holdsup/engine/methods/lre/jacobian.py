"""dz/ds at every layer from one backward pass over the tokens from the subject on."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from holdsup.engine.models.model import Model
from holdsup.engine.models.passes import Product, forward
from holdsup.engine.models.reading import ACTIVATIONS, Tails

CPU_ROWS = 1536  # cotangents times tokens in one backward pass; more fall out of the cache
Gates = list[tuple[Tensor, Tensor]]  # of each input matrix [inner, width], the activation's slope [tokens, inner]


class _CollapsedMlp(torch.autograd.Function):
    """An MLP whose backward pass first multiplies out each token's [width, width] Jacobian.

    With `width` cotangents that takes 10 width^3 operations a token in place of 16, and never builds the
    [width, tokens, 4 width] gradient of the activation.
    """

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, output: Tensor, down: Tensor, gates: Gates) -> Tensor:
        ctx.down, ctx.gates, ctx.collapsed = down, gates, None
        return output.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        collapsed = _multiply_out(ctx.down, ctx.gates) if ctx.collapsed is None else ctx.collapsed
        if collapsed.device.type == "cpu":  # it comes back for each small block of rows; a GPU takes few, large ones
            ctx.collapsed = collapsed
        return Product.apply(gradients[0].transpose(0, 1), collapsed).transpose(0, 1), None, None, None


def _multiply_out(down: Tensor, gates: Gates) -> Tensor:
    """[tokens, width, width]"""
    (up, slope), *others = gates
    collapsed, inner = up.new_empty(len(slope), up.shape[1], up.shape[1]), torch.empty_like(up)
    for token in range(len(slope)):
        torch.mul(up, slope[token, :, None], out=inner)
        for other, other_slope in others:
            inner.addcmul_(other, other_slope[token, :, None])
        torch.mm(down, inner, out=collapsed[token])
    return collapsed


def _collapse(module: nn.Module, own: Callable[[Tensor], Tensor], hidden: Tensor) -> Tensor:
    """Every supported MLP is one or two matrices, then something elementwise, then one matrix."""
    calls: list[tuple[Tensor, Tensor, Tensor]] = []

    def note(linear: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        weight = linear.weight if isinstance(linear, nn.Linear) else linear.weight.T  # GPT-2 stores [in, out]
        calls.append((weight, inputs[0], output))

    hooks = [child.register_forward_hook(note) for child in module.children() if hasattr(child, "weight")]
    try:
        output = own(hidden.detach().requires_grad_())
    finally:
        for hook in hooks:
            hook.remove()
    *ups, (down, activation, _) = calls
    slopes = torch.autograd.grad(activation.sum(), [inner for _, _, inner in ups])
    gates = [(weight, slope[0]) for (weight, _, _), slope in zip(ups, slopes, strict=True)]
    return _CollapsedMlp.apply(hidden, output.detach(), down, gates)


def jacobians(model: Model, tails: Tails, layers: Sequence[int]) -> Iterator[tuple[slice, Sequence[Tensor]]]:
    """For one prompt, blocks of rows of dz/ds at each of `layers`: (which rows, [rows, width] per layer)."""
    tokens, lowest = tails.ids.shape[1], min(layers)
    with torch.enable_grad():
        deltas = [tails.z.new_zeros(1, 1, model.width, requires_grad=True) for _ in layers]
        nudges = {layer: nn.functional.pad(d, (0, 0, 0, tokens - 1)) for layer, d in zip(layers, deltas, strict=True)}
        start = (lowest, tails.states[lowest + 1])
        done = forward(
            model, tails.ids, tails.positions, [*tails.shared, tails.own], start=start, nudges=nudges, mlp=_collapse
        )
        z = done.states[-1][0, -1]
    on_cpu = model.device.type == "cpu"
    size = max(32, CPU_ROWS // tokens) if on_cpu else model.batch_size(tokens * model.width * ACTIVATIONS // 2)
    size = -(-model.width // -(-model.width // size))  # in even blocks
    basis = torch.eye(model.width, device=z.device, dtype=z.dtype)
    for first in range(0, model.width, size):
        rows = slice(first, first + size)
        with torch.autograd.set_multithreading_enabled(False):  # or CUDA's pass would leave vmap's thread
            blocks = torch.vmap(lambda row: torch.autograd.grad(z, deltas, row, retain_graph=True))(basis[rows])
        yield rows, [block[:, 0, 0] for block in blocks]
