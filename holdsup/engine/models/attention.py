"""Attention in which earlier tokens' keys and values are constants that many rows of a batch share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from holdsup.engine.models.products import SharedMatmul

MASKED_POSITION = 2**30  # later than every real position, so that nothing attends to a token that is given it
UNLIMITED_WINDOW = 2**30


@dataclass
class KeyValueCache:
    """Holds the keys and values of some tokens, for each block.

    It may have fewer rows than the batch that attends to it. Each row then serves an equal run of the batch's rows.
    """

    positions: Tensor  # [rows, tokens]
    keys: list[Tensor] = field(default_factory=list)  # for each block, [key heads, rows, tokens, head size]
    values: list[Tensor] = field(default_factory=list)  # likewise

    def select(self, rows: Tensor, before: Tensor) -> "KeyValueCache":
        """Return a cache of these rows, each with only the tokens that come before its position in `before`."""
        positions = self.positions[rows]
        visible = positions < before[:, None]
        longest = int(visible.sum(1).max())
        return KeyValueCache(
            positions=positions.masked_fill(~visible, MASKED_POSITION)[:, :longest],
            keys=[key[:, rows, :longest] for key in self.keys],
            values=[value[:, rows, :longest] for value in self.values],
        )


def causal_mask(positions: Tensor, past: Sequence[KeyValueCache], window: int | None, dtype: torch.dtype) -> Tensor:
    """Return what to add to the attention scores [batch, 1, tokens, keys]: 0, or -inf where a key is out of sight.

    The keys are those of each cache in `past`, and then those of the tokens at `positions` [batch, tokens].
    """
    batch = len(positions)
    past_positions = [cache.positions.repeat_interleave(batch // len(cache.positions), 0) for cache in past]
    key_positions = torch.cat([*past_positions, positions], 1)
    distance = positions[:, None, :, None] - key_positions[:, None, None, :]
    is_later = distance < 0
    is_outside_window = distance >= (window or UNLIMITED_WINDOW)
    blocked = is_later | is_outside_window
    return torch.zeros_like(blocked, dtype=dtype).masked_fill_(blocked, -torch.inf)


def score_dtype(model_dtype: torch.dtype) -> torch.dtype:
    """Return the dtype of attention scores. It is at least float32, because Pythia's scores overflow float16."""
    return torch.promote_types(model_dtype, torch.float32)


def attend(
    query: Tensor, keys: list[Tensor], values: list[Tensor], *, mask: Tensor, scaling: float, soft_cap: float | None
) -> Tensor:
    """Return the attention output [batch, tokens, heads, head size] for a query [batch, heads, tokens, head size].

    `keys` and `values` come in parts, each [key heads, rows, its tokens, head size], with rows as in a
    `KeyValueCache`. The queries that share a row are folded into one matrix, so that no key or value is ever copied.
    """
    batch, heads, tokens, head_size = query.shape
    key_heads = len(keys[0])
    unfolded_shape = (key_heads, batch, heads // key_heads, tokens)
    dtype = score_dtype(query.dtype)
    query = query.to(dtype).reshape(batch, key_heads, -1, head_size)
    query = query.transpose(0, 1).contiguous() * scaling  # [key heads, batch, queries of that head, head size]
    matmul = SharedMatmul.apply if query.requires_grad else torch.matmul

    score_parts = []
    for key in keys:
        _, rows, _, _ = key.shape
        folded_query = query.reshape(key_heads, rows, -1, head_size)
        score_parts.append(matmul(folded_query, key.to(dtype).mT).reshape(*unfolded_shape, -1))
    scores = torch.cat(score_parts, -1)
    del score_parts  # scores are the largest thing here, so do not hold them twice
    if soft_cap:
        scores = torch.tanh(scores / soft_cap) * soft_cap
    weights = (scores + mask).softmax(-1).to(values[-1].dtype)

    part_lengths = [value.shape[2] for value in values]
    output_parts = []
    for part_weights, value in zip(weights.split(part_lengths, -1), values, strict=True):
        _, rows, part_length, _ = value.shape
        folded_weights = part_weights.reshape(key_heads, rows, -1, part_length)
        output_parts.append(matmul(folded_weights, value).reshape(*unfolded_shape, head_size))
    output = sum(output_parts[1:], start=output_parts[0])  # [key heads, batch, heads of each, tokens, head size]
    return output.permute(1, 3, 0, 2, 4).reshape(batch, tokens, heads, head_size)
