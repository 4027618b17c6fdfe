"""GPT-NeoX's training loss in few, large operations. A tiny model spends its time between operations, not in them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from holdsup.engine.methods.training.spec import HEAD_SIZE
from holdsup.engine.methods.training.tokens import SPECIAL_ID


class NextTokenLoss:
    """The loss that the model's own forward pass and cross-entropy give, with the special token never a target.

    Hidden states are [positions * rows, width], with all the rows of the first position first.
    """

    def __init__(self, model: Any, positions: int) -> None:
        self.model = model
        self.positions = positions  # one fewer than the tokens of a row
        self.norm_epsilon = model.config.layer_norm_eps
        self.rotations = _rotary_matrices(model, positions)
        self.causal_mask = torch.full((positions, positions), -torch.inf, device=model.device).triu(1)

    def __call__(self, batch: Tensor) -> Tensor:
        """Return the mean loss of a batch of token ids [rows, positions + 1]."""
        transformer = self.model.base_model
        inputs = batch[:, :-1].T.flatten()
        targets = batch[:, 1:].T.flatten()
        hidden = transformer.embed_in(inputs)
        for block in transformer.layers:
            # Attention and the MLP read the same input, so their two norms differ only in gain and bias.
            normed = functional.layer_norm(hidden, hidden.shape[1:], eps=self.norm_epsilon)
            hidden = hidden + self._attention(block, normed) + self._mlp(block, normed)
        unembed = self.model.get_output_embeddings()
        logits = unembed(transformer.final_layer_norm(hidden))
        return functional.cross_entropy(logits, targets, ignore_index=SPECIAL_ID)

    def _attention(self, block: Any, normed: Tensor) -> Tensor:
        fused_weight, fused_bias = _fold_in_norm(block.attention.query_key_value, block.input_layernorm)
        weights = _separate_query_key_value(fused_weight)
        biases = _separate_query_key_value(fused_bias)
        query, key, value = (  # each [positions, rows * heads, head size]
            functional.linear(normed, weight, bias).view(self.positions, -1, HEAD_SIZE)
            for weight, bias in zip(weights, biases, strict=True)
        )
        query = torch.bmm(query, self.rotations).transpose(0, 1)  # [rows * heads, positions, head size]
        key = torch.bmm(key, self.rotations).transpose(0, 1)
        scores = torch.baddbmm(self.causal_mask, query, key.mT)
        attended = torch.bmm(scores.softmax(dim=-1), value.transpose(0, 1))
        return block.attention.dense(attended.transpose(0, 1).reshape(normed.shape))

    def _mlp(self, block: Any, normed: Tensor) -> Tensor:
        weight, bias = _fold_in_norm(block.mlp.dense_h_to_4h, block.post_attention_layernorm)
        activations = functional.gelu(functional.linear(normed, weight, bias))
        return block.mlp.dense_4h_to_h(activations)


def _rotary_matrices(model: Any, positions: int) -> Tensor:
    """Return the rotary embedding as one matrix for each position, [positions, head size, head size].

    Applied to both the query and the key, they also divide the scores by the square root of the head size.
    """
    device = model.device
    with torch.no_grad():
        position_ids = torch.arange(positions, device=device)[None]
        cos, sin = model.base_model.rotary_emb(torch.zeros(1, device=device), position_ids)  # [1, positions, rotated]
    # Each dimension in the first half of the rotated ones turns together with its partner in the second half.
    half = cos.shape[-1] // 2
    first = torch.arange(half)
    second = first + half
    cos = cos[0, :, :half]
    sin = sin[0, :, :half]
    matrices = torch.eye(HEAD_SIZE, device=device).repeat(positions, 1, 1)
    matrices[:, first, first] = cos
    matrices[:, second, second] = cos
    matrices[:, first, second] = sin
    matrices[:, second, first] = -sin
    return matrices * HEAD_SIZE**-0.25


def _fold_in_norm(linear: Any, norm: Any) -> tuple[Tensor, Tensor]:
    """Return the weight and bias of one linear map that applies the norm's gain and bias, and then `linear`."""
    weight = linear.weight * norm.weight
    bias = torch.addmv(linear.bias, linear.weight, norm.bias)
    return weight, bias


def _separate_query_key_value(fused: Tensor) -> Tensor:
    """Regroup a weight or bias from [heads * 3 * head size, ...], as GPT-NeoX has it, to [3, width, ...]."""
    return fused.unflatten(0, (-1, 3, HEAD_SIZE)).transpose(0, 1).flatten(1, 2)
