"""Running part of a model on part of a prompt.

The model's own blocks do the work. For the length of one pass we wrap them, so that we can start at any block from
given states, and we supply the attention function, so that many rows can share the keys and values of earlier tokens.

Layer L is the output of block L, counted from 0. The embedding is layer -1. So block B reads layer B - 1.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from holdsup.engine.models.attention import KeyValueCache, attend, causal_mask, score_dtype
from holdsup.engine.models.products import run_linear

if TYPE_CHECKING:
    from holdsup.engine.models.model import Model

EMBEDDING_LAYER = -1
ATTENTION_NAME = "holdsup"  # under which transformers knows our attention function

MlpForward = Callable[[Tensor], Tensor]
MlpWrapper = Callable[[nn.Module, MlpForward, Tensor], Tensor]  # given an MLP, its own forward and its input


class LayerOutput(NamedTuple):
    """Holds the states that come out of one layer."""

    layer: int
    states: Tensor  # [batch, tokens, width]


@dataclass
class ForwardPass:
    """Steers the blocks during one pass, and collects what they give. `run_forward` describes the settings."""

    past: Sequence[KeyValueCache]
    cache: KeyValueCache  # of this pass's own tokens; it has keys and values only with `keep_all`
    last_block: int  # that is run
    read_tokens: int
    keep_all: bool
    start_from: LayerOutput | None
    additions: Mapping[int, Tensor]
    mlp_wrapper: MlpWrapper | None

    # Each is [batch, tokens, width]. With `keep_all`, layer L is at index L + 1. Without, there is only the last layer.
    states: list[Tensor] = field(default_factory=list)
    current_block: int = 0
    masks_by_window: dict[int | None, Tensor] = field(default_factory=dict)

    @property
    def z(self) -> Tensor:
        """The last block's output at the last token: [batch, width]."""
        return self.states[-1][:, -1]

    def run_block(
        self, block: int, own_forward: Callable[..., Tensor], hidden: Tensor, *args: Any, **kwargs: Any
    ) -> Tensor:
        """Stand in for a block's forward: skip the block, or run it on its input as replaced or added to."""
        if block > self.last_block:
            return hidden
        input_layer = block - 1
        if self.start_from is not None:
            if input_layer < self.start_from.layer:
                return hidden
            if input_layer == self.start_from.layer:
                hidden = self.start_from.states
        if input_layer in self.additions:
            hidden = hidden + self.additions[input_layer]

        self.current_block = block
        output = own_forward(hidden, *args, **kwargs)
        if self.keep_all:
            self.states.append(hidden)
        if block == self.last_block:
            self.states.append(output)
        return output

    def run_mlp(self, mlp: nn.Module, own_forward: MlpForward, hidden: Tensor) -> Tensor:
        """Stand in for an MLP's forward. The last MLP runs only on the tokens whose states are read."""
        forward = own_forward if self.mlp_wrapper is None else partial(self.mlp_wrapper, mlp, own_forward)
        only_last_tokens_matter = self.current_block == self.last_block and not self.keep_all
        if not only_last_tokens_matter:
            return forward(hidden)
        earlier_tokens = hidden.shape[1] - self.read_tokens
        read = hidden[:, earlier_tokens:].contiguous()  # GPT-2's layers take no other
        return nn.functional.pad(forward(read), (0, 0, earlier_tokens, 0))  # zeros for those

    def run_attention(
        self, query: Tensor, key: Tensor, value: Tensor, *, scaling: float, soft_cap: float | None, window: int | None
    ) -> Tensor:
        """Attend to the past and to this pass's own tokens. The arguments are [batch, heads, tokens, head size]."""
        key = key.transpose(0, 1)  # heads first, as in a cache
        value = value.transpose(0, 1)
        if self.keep_all:
            self.cache.keys.append(key.contiguous())
            self.cache.values.append(value.contiguous())
        keys = [cache.keys[self.current_block] for cache in self.past] + [key]
        values = [cache.values[self.current_block] for cache in self.past] + [value]
        mask = self._mask(window, score_dtype(query.dtype))
        return attend(query, keys, values, mask=mask, scaling=scaling, soft_cap=soft_cap)

    def _mask(self, window: int | None, dtype: torch.dtype) -> Tensor:
        """Return the attention mask, which is made once for all the blocks that have the same sliding window."""
        if window not in self.masks_by_window:
            self.masks_by_window[window] = causal_mask(self.cache.positions, self.past, window, dtype)
        return self.masks_by_window[window]


_current_pass: ContextVar[ForwardPass] = ContextVar("current_pass")


def _attention_of_current_pass(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, *, scaling: float, **settings: Any
) -> tuple[Tensor, None]:
    """Hand a call from transformers to the pass that is running. It gets no attention weights back."""
    output = _current_pass.get().run_attention(
        query, key, value, scaling=scaling, soft_cap=settings.get("softcap"), window=settings.get("sliding_window")
    )
    return output, None


AttentionInterface.register(ATTENTION_NAME, _attention_of_current_pass)


def run_forward(
    model: "Model",
    ids: Tensor,
    positions: Tensor,
    past: Sequence[KeyValueCache] = (),
    *,
    keep_all: bool = False,
    start_from: LayerOutput | None = None,
    additions: Mapping[int, Tensor] | None = None,
    mlp_wrapper: MlpWrapper | None = None,
    stop_at: int | None = None,
    read_tokens: int = 1,
) -> ForwardPass:
    """Run the tokens `ids` [batch, tokens] at `positions`, after the tokens that are cached in `past`.

    keep_all:    keep every layer's states, and the keys and values. Otherwise only `z` is to be relied on.
    start_from:  replaces that layer's output. The blocks up to it are skipped.
    additions:   by layer, a [batch, tokens, width] to add to that layer's output.
    mlp_wrapper: is called in place of each MLP.
    stop_at:     the last block to run, which then stands for the model's last.
    read_tokens: at how many of the last tokens that block's output is to be relied on, as `z` is.
    """
    forward_pass = ForwardPass(
        past=[cache for cache in past if cache.positions.numel() > 0],
        cache=KeyValueCache(positions),
        last_block=len(model.blocks) - 1 if stop_at is None else stop_at,
        read_tokens=read_tokens,
        keep_all=keep_all,
        start_from=start_from,
        additions=additions or {},
        mlp_wrapper=mlp_wrapper,
    )
    config = model.module.config
    with ExitStack() as undo:
        reset_token = _current_pass.set(forward_pass)
        undo.callback(_current_pass.reset, reset_token)
        undo.callback(setattr, config, "_attn_implementation", config._attn_implementation)
        config._attn_implementation = ATTENTION_NAME
        # An instance's own `forward` hides that of its class, until it is deleted.
        for index, block in enumerate(model.blocks):
            block.forward = partial(forward_pass.run_block, index, block.forward)
            undo.callback(delattr, block, "forward")
            block.mlp.forward = partial(forward_pass.run_mlp, block.mlp, block.mlp.forward)
            undo.callback(delattr, block.mlp, "forward")
        for linear in model.wide_linears:
            linear.forward = partial(run_linear, linear)
            undo.callback(delattr, linear, "forward")
        model.module.base_model(input_ids=ids, position_ids=positions, use_cache=False)
    return forward_pass
