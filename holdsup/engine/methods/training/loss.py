"""GPT-NeoX's training loss in few, large operations. A tiny model spends its time between operations, not in them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from holdsup.engine.methods.training.spec import HEAD_SIZE


class NextTokenLoss:
    """Equal to the model's own forward followed by cross-entropy, with the special token never a target."""

    def __init__(self, model: Any, tokens: int) -> None:
        self.model, self.eps = model, model.config.layer_norm_eps
        device = model.device
        with torch.no_grad():
            positions = torch.arange(tokens, device=device)[None]
            cos, sin = (each[0] for each in model.base_model.rotary_emb(torch.zeros(1, device=device), positions))
        # The rotary embedding as one matrix for each position, which also scales the scores.
        half = cos.shape[1] // 2
        low, high = torch.arange(half), torch.arange(half, 2 * half)
        rotation = torch.eye(HEAD_SIZE, device=device).repeat(tokens, 1, 1)
        rotation[:, low, low] = rotation[:, high, high] = cos[:, :half]
        rotation[:, low, high], rotation[:, high, low] = sin[:, :half], -sin[:, :half]
        self.rotation = rotation * HEAD_SIZE**-0.25
        self.future = torch.full((tokens, tokens), -torch.inf, device=device).triu(1)

    def __call__(self, batch: Tensor) -> Tensor:
        base, (rows, tokens) = self.model.base_model, (len(batch), batch.shape[1] - 1)
        hidden = base.embed_in(batch[:, :-1].T.flatten())  # [tokens * rows, width], position first
        for block in base.layers:
            # Attention and the MLP read the same input, so their two norms differ only in gain and bias.
            normed = functional.layer_norm(hidden, hidden.shape[1:], eps=self.eps)
            weight, bias = _after_norm(block.attention.query_key_value, block.input_layernorm)
            weights, biases = (
                each.unflatten(0, (-1, 3, HEAD_SIZE)).transpose(0, 1).flatten(1, 2) for each in (weight, bias)
            )
            query, key, value = (
                functional.linear(normed, w, b).view(tokens, -1, HEAD_SIZE)
                for w, b in zip(weights, biases, strict=True)
            )
            query, key = (torch.bmm(each, self.rotation).transpose(0, 1) for each in (query, key))
            attention = torch.baddbmm(self.future, query, key.mT).softmax(-1)
            attended = torch.bmm(attention, value.transpose(0, 1)).transpose(0, 1).reshape(tokens * rows, -1)
            inner = functional.gelu(
                functional.linear(normed, *_after_norm(block.mlp.dense_h_to_4h, block.post_attention_layernorm))
            )
            hidden = hidden + block.attention.dense(attended) + block.mlp.dense_4h_to_h(inner)
        logits = self.model.get_output_embeddings()(base.final_layer_norm(hidden))
        return functional.cross_entropy(logits, batch[:, 1:].T.flatten(), ignore_index=0)


def _after_norm(linear: Any, norm: Any) -> tuple[Tensor, Tensor]:
    return linear.weight * norm.weight, torch.addmv(linear.bias, linear.weight, norm.bias)
