"""Running part of a model on part of a prompt.

The model's own blocks do the work. We supply the attention function, so that earlier tokens' keys and
values are constants that many rows share, and we can start at any block from given states.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

if TYPE_CHECKING:
    from holdsup.engine.models.model import Model

EMB = -1  # the layer whose output is the first block's input
HIDDEN = 2**30  # the position of a token that nothing may attend to


@dataclass
class Segment:
    """Keys and values of some tokens, for each block. Each of its rows serves a run of the batch's rows."""

    positions: Tensor  # [rows, tokens]
    keys: list[Tensor] = field(default_factory=list)  # [kv heads, rows, tokens, head size]
    values: list[Tensor] = field(default_factory=list)

    def select(self, rows: Tensor, before: Tensor) -> "Segment":
        """Those rows, each with only its tokens before the given position."""
        positions = self.positions[rows]
        visible = positions < before[:, None]
        n = int(visible.sum(1).max())
        return Segment(
            positions.masked_fill(~visible, HIDDEN)[:, :n],
            [key[:, rows, :n] for key in self.keys],
            [value[:, rows, :n] for value in self.values],
        )


@dataclass
class Pass:
    past: Sequence[Segment]
    segment: Segment  # of this pass's own tokens; it has keys and values when `keep` is set
    keep: bool
    states: list[Tensor] = field(default_factory=list)  # [batch, tokens, width] at layer + 1; the last is z
    block: int = 0
    masks: dict[int | None, Tensor] = field(default_factory=dict)

    def mask(self, window: int | None, dtype: torch.dtype) -> Tensor:
        """[batch, 1, tokens, keys], to add to the scores."""
        if window not in self.masks:
            mine = self.segment.positions
            keys = [s.positions.repeat_interleave(len(mine) // len(s.positions), 0) for s in self.past] + [mine]
            distance = mine[:, None, :, None] - torch.cat(keys, 1)[:, None, None, :]
            blocked = (distance < 0) | (distance >= (window or HIDDEN))
            self.masks[window] = torch.zeros_like(blocked, dtype=dtype).masked_fill_(blocked, -torch.inf)
        return self.masks[window]


class Product(torch.autograd.Function):
    """a @ b, for equal batch dimensions. Under vmap torch would copy b for each cotangent; this adds rows to a."""

    @staticmethod
    def forward(a: Tensor, b: Tensor) -> Tensor:
        return a @ b

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor | None]:
        (a, b), (gradient,) = ctx.saved_tensors, gradients
        return Product.apply(gradient, b.mT), Product.apply(gradient.mT, a).mT if ctx.needs_input_grad[1] else None

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int, None], *args: Tensor) -> tuple[Tensor, int]:
        a = args[0].movedim(in_dims[0], -3)
        return (a.flatten(-3, -2) @ args[1]).unflatten(-2, a.shape[-3:-1]), a.dim() - 3


_current: ContextVar[Pass] = ContextVar("pass")


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, *, scaling: float, **given: Any
) -> tuple[Tensor, None]:
    now = _current.get()
    batch, heads, tokens, size = query.shape
    groups = key.shape[1]
    key, value = key.transpose(0, 1), value.transpose(0, 1)
    if now.keep:
        now.segment.keys.append(key.contiguous())
        now.segment.values.append(value.contiguous())
    keys = [segment.keys[now.block] for segment in now.past] + [key]
    values = [segment.values[now.block] for segment in now.past] + [value]
    # Scores are float32 whatever the model's dtype: Pythia's overflow float16.
    exact = torch.promote_types(query.dtype, torch.float32)
    query = query.to(exact).reshape(batch, groups, -1, size).transpose(0, 1).contiguous() * scaling
    # Rows that share a segment fold into one matrix, so that its keys are never copied.
    shape = (groups, batch, heads // groups, tokens)
    times = Product.apply if query.requires_grad else torch.matmul
    scores = torch.cat(
        [times(query.reshape(groups, k.shape[1], -1, size), k.to(exact).mT).reshape(*shape, -1) for k in keys], -1
    )
    if cap := given.get("softcap"):
        scores = torch.tanh(scores / cap) * cap
    weights = (scores + now.mask(given.get("sliding_window"), exact)).softmax(-1).to(value.dtype)
    parts = [
        times(w.reshape(groups, v.shape[1], -1, v.shape[2]), v).reshape(*shape, size)
        for w, v in zip(weights.split([v.shape[2] for v in values], -1), values, strict=True)
    ]
    return sum(parts[1:], parts[0]).permute(1, 3, 0, 2, 4).reshape(batch, tokens, heads, size), None


AttentionInterface.register("holdsup", _attention)

Mlp = Callable[[nn.Module, Callable[[Tensor], Tensor], Tensor], Tensor]


def forward(
    model: "Model",
    ids: Tensor,
    positions: Tensor,
    past: Sequence[Segment] = (),
    *,
    keep: bool = False,
    start: tuple[int, Tensor] | None = None,
    nudges: dict[int, Tensor] | None = None,
    mlp: Mlp | None = None,
) -> Pass:
    """Run `ids` [batch, tokens] at `positions`, after the tokens in `past`.

    keep:   store every layer's states and the keys and values. Otherwise `states` holds only z, which is
            right at the last token alone.
    start:  (layer, states) replaces that layer's output, and the blocks up to it are skipped.
    nudges: {layer: [batch, tokens, width]} is added to that layer's output.
    mlp:    stands in for each MLP, given the module, its own forward and the input.
    """
    now = Pass([segment for segment in past if segment.positions.numel()], Segment(positions), keep)
    first, last = start[0] + 1 if start else 0, len(model.blocks) - 1

    def run_block(index: int, own: Callable[..., Tensor], hidden: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if index < first:
            return hidden
        if start and index == first:
            hidden = start[1]
        if nudges and index - 1 in nudges:
            hidden = hidden + nudges[index - 1]
        now.block = index
        output = own(hidden, *args, **kwargs)
        if keep:
            now.states.append(hidden)
        if index == last:
            now.states.append(output)
        return output

    def run_mlp(module: nn.Module, own: Callable[[Tensor], Tensor], hidden: Tensor) -> Tensor:
        needed = hidden[:, -1:] if now.block == last and not keep else hidden
        output = mlp(module, own, needed) if mlp else own(needed)
        return nn.functional.pad(output, (0, 0, hidden.shape[1] - 1, 0)) if needed is not hidden else output

    config = model.module.config
    with ExitStack() as undo:
        undo.callback(_current.reset, _current.set(now))
        undo.callback(setattr, config, "_attn_implementation", config._attn_implementation)
        config._attn_implementation = "holdsup"
        for index, block in enumerate(model.blocks):
            block.forward = partial(run_block, index, block.forward)
            undo.callback(delattr, block, "forward")
            block.mlp.forward = partial(run_mlp, block.mlp, block.mlp.forward)
            undo.callback(delattr, block.mlp, "forward")
        model.module.base_model(input_ids=ids, position_ids=positions, use_cache=False)
    return now
