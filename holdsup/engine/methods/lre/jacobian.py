"""The Jacobian dz/ds at every layer, from one backward pass over the tokens from the subject on.

The backward pass is batched. Each row of the Jacobian is the gradient for one cotangent, a row of the identity matrix.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from holdsup.engine.models.model import Model
from holdsup.engine.models.passes import LayerOutput, MlpForward, run_forward
from holdsup.engine.models.products import SharedMatmul, matrix_of, multiply
from holdsup.engine.models.reading import WORKING_VECTORS, TailBatch, even_batch_size

CPU_ROWS_TIMES_TOKENS = 1536  # in one backward pass; more fall out of the cache
MIN_CPU_ROWS = 32
BACKWARD_WORKING_VECTORS = WORKING_VECTORS // 2  # for each row and token, in vectors of the model's width


class ObjectPlace(NamedTuple):
    """Says where z is read: it is the mean of one block's output over a prompt's last few tokens."""

    layer: int
    tokens: int


class JacobianRows(NamedTuple):
    """Holds the same few rows of each layer's Jacobian."""

    rows: slice
    by_layer: dict[int, Tensor]  # [rows, width]


def jacobian_rows(model: Model, tails: TailBatch, layers: Sequence[int], place: ObjectPlace) -> Iterator[JacobianRows]:
    """Yield dz/ds at each of `layers` for a batch of one prompt, a few rows at a time."""
    with torch.enable_grad():
        # The gradient with respect to a zero that is added to s is the gradient with respect to s.
        deltas = [tails.z.new_zeros(1, 1, model.width, requires_grad=True) for _ in layers]
        z = _z_with_deltas(model, tails, dict(zip(layers, deltas, strict=True)), place)

    def gradients_for(cotangent: Tensor) -> tuple[Tensor, ...]:
        return torch.autograd.grad(z, deltas, cotangent, retain_graph=True)

    rows_per_pass = _rows_per_pass(model, tails.tail_length)
    identity = torch.eye(model.width, device=z.device, dtype=z.dtype)
    for first_row in range(0, model.width, rows_per_pass):
        rows = slice(first_row, first_row + rows_per_pass)
        with torch.autograd.set_multithreading_enabled(False):  # or CUDA's pass would leave vmap's thread
            gradients = torch.vmap(gradients_for)(identity[rows])  # for each layer, [rows, 1, 1, width]
        by_layer = {layer: gradient[:, 0, 0] for layer, gradient in zip(layers, gradients, strict=True)}
        yield JacobianRows(rows, by_layer)


def _z_with_deltas(model: Model, tails: TailBatch, deltas: dict[int, Tensor], place: ObjectPlace) -> Tensor:
    """Run one prompt's tail with each layer's delta [1, 1, width] added to s there, and return z [width]."""
    later_tokens = tails.tail_length - 1
    additions = {layer: nn.functional.pad(delta, (0, 0, 0, later_tokens)) for layer, delta in deltas.items()}
    lowest_layer = min(deltas)
    forward_pass = run_forward(
        model,
        tails.ids,
        tails.positions,
        past=[tails.prefix_cache, tails.outcomes],
        start_from=LayerOutput(lowest_layer, tails.states_at(lowest_layer)),
        additions=additions,
        mlp_wrapper=_run_collapsed_mlp,
        stop_at=place.layer,
        read_tokens=place.tokens,
    )
    return forward_pass.states[-1][0, -place.tokens :].mean(0)


def _rows_per_pass(model: Model, tokens: int) -> int:
    if model.device.type == "cpu":
        most_rows = max(MIN_CPU_ROWS, CPU_ROWS_TIMES_TOKENS // tokens)
    else:
        most_rows = model.batch_size(tokens * model.width * BACKWARD_WORKING_VECTORS)
    return even_batch_size(model.width, most_rows)


class _LinearCall(NamedTuple):
    """Records one use of a matrix within an MLP."""

    weight: Tensor  # [out, in]
    input: Tensor
    output: Tensor


class _UpProjection(NamedTuple):
    """Holds one of an MLP's input matrices, with the slope of the activation with respect to what it gave."""

    weight: Tensor  # [inner, width]
    slope: Tensor  # [tokens, inner]


def _run_collapsed_mlp(mlp: nn.Module, own_forward: MlpForward, hidden: Tensor) -> Tensor:
    """Run an MLP on one prompt, with the backward pass of `_CollapsedMlp` in place of its own.

    Every supported MLP is one or two up projections, then an elementwise activation, then one down projection.
    """
    calls: list[_LinearCall] = []

    def record_call(linear: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        calls.append(_LinearCall(matrix_of(linear).T, inputs[0], output))

    hooks = [child.register_forward_hook(record_call) for child in mlp.children() if hasattr(child, "weight")]
    try:
        output = own_forward(hidden.detach().requires_grad_())
    finally:
        for hook in hooks:
            hook.remove()

    *up_calls, down_call = calls
    activation = down_call.input
    # The activation is elementwise, so the gradient of its sum holds the slope of every element.
    slopes = torch.autograd.grad(activation.sum(), [call.output for call in up_calls])
    ups = [_UpProjection(call.weight, slope.squeeze(0)) for call, slope in zip(up_calls, slopes, strict=True)]
    return _CollapsedMlp.apply(hidden, output.detach(), down_call.weight, ups)


class _CollapsedMlp(torch.autograd.Function):
    """Gives an MLP a backward pass that first multiplies out each token's [width, width] Jacobian.

    With `width` cotangents that takes 10 width^3 operations a token in place of 16, and never builds the
    [width, tokens, 4 width] gradient of the activation.
    """

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, output: Tensor, down_weight: Tensor, ups: list[_UpProjection]) -> Tensor:
        """Return the output, which is already computed, as a function of `hidden`."""
        ctx.down_weight = down_weight
        ctx.ups = ups
        ctx.token_jacobians = None
        return output.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        """Return the gradient of `hidden`: each token's cotangent times that token's Jacobian."""
        token_jacobians = ctx.token_jacobians
        if token_jacobians is None:
            token_jacobians = _mlp_jacobians(ctx.down_weight, ctx.ups)
        # A CPU comes back here for each of many small sets of rows, so keep them. A GPU takes few, large sets.
        if token_jacobians.device.type == "cpu":
            ctx.token_jacobians = token_jacobians
        (gradient,) = gradients  # [1, tokens, width]
        by_token = SharedMatmul.apply(gradient.transpose(0, 1), token_jacobians)
        return by_token.transpose(0, 1), None, None, None


def _mlp_jacobians(down_weight: Tensor, ups: list[_UpProjection]) -> Tensor:
    """Return an MLP's Jacobian at each token [tokens, width, width]: down @ the sum over ups of diag(slope) @ up."""
    first_up, *other_ups = ups
    tokens = len(first_up.slope)
    _, width = first_up.weight.shape
    jacobians = first_up.weight.new_empty(tokens, width, width)
    activation_jacobian = torch.empty_like(first_up.weight)  # [inner, width]; one buffer serves every token
    for token in range(tokens):
        torch.mul(first_up.weight, first_up.slope[token, :, None], out=activation_jacobian)
        for up in other_ups:
            activation_jacobian.addcmul_(up.weight, up.slope[token, :, None])
        jacobians[token] = multiply(down_weight, activation_jacobian)
    return jacobians
