"""Reading answers off z: the top token, an object's log probability, and whether an edit worked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from holdsup.engine.models.model import Model

MAX_RIVALS = 512
# A target may trail its best rival by this share of the logit and still be checked in full, to allow for rounding.
MIN_ROUNDING_MARGIN = 1e-4
ROUNDING_MARGIN_IN_EPSILONS = 4


class TokenAnswers(NamedTuple):
    """Holds what the model says for each z."""

    top_tokens: np.ndarray
    logprobs: np.ndarray  # of the tokens that were asked about


class Causality(NamedTuple):
    """Holds the two measures of an edit's success, as arrays of one shape: true or false, or means of those."""

    soft: np.ndarray  # the target's first token is likelier than the original object's
    hard: np.ndarray  # the target's first token is the top one

    def select(self, index: Any) -> "Causality":
        """Return the same part of both arrays. `np.s_[...]` writes an index that holds slices."""
        return Causality(self.soft[index], self.hard[index])


def read_answers(model: Model, z: Tensor, tokens: np.ndarray) -> TokenAnswers:
    """Return, for z [..., width], the top token and the log probability of `tokens`, which are broadcast to [...]."""
    shape = z.shape[:-1]
    flat_z = z.reshape(-1, model.width)
    flat_tokens = torch.tensor(np.broadcast_to(tokens, shape), device=z.device).reshape(-1, 1)
    batch_size = _unembedding_batch_size(model)
    top_tokens = []
    logprobs = []
    for z_batch, token_batch in zip(flat_z.split(batch_size), flat_tokens.split(batch_size), strict=True):
        logits = model.logits(z_batch)
        top_tokens.append(logits.argmax(-1))
        logprobs.append(logits.log_softmax(-1).gather(1, token_batch))
    return TokenAnswers(
        top_tokens=torch.cat(top_tokens).reshape(shape).cpu().numpy(),
        logprobs=torch.cat(logprobs).reshape(shape).cpu().double().numpy(),
    )


def read_top_tokens(model: Model, z: Tensor) -> np.ndarray:
    """Return the top token [...] for z [..., width]."""
    batches = z.reshape(-1, model.width).split(_unembedding_batch_size(model))
    top_tokens = [model.logits(batch).argmax(-1) for batch in batches]
    return torch.cat(top_tokens).reshape(z.shape[:-1]).cpu().numpy()


def _unembedding_batch_size(model: Model) -> int:
    vocabulary_size = model.head.out_features
    return model.batch_size(2 * vocabulary_size)  # logits and log probabilities


def is_prefix_of_object(model: Model, tokens: np.ndarray, objects: Sequence[str] | np.ndarray) -> np.ndarray:
    """Return whether each token, stripped and in any case, is a prefix of its object. This is Hernandez's match."""
    texts = {token: model.tokenizer.decode([token]).strip().lower() for token in np.unique(tokens).tolist()}

    def matches(token: int, object_text: str) -> bool:
        return texts[token] != "" and object_text.lower().startswith(texts[token])

    return np.vectorize(matches, otypes=[bool])(tokens, objects)


class _HeadRows(NamedTuple):
    """Holds the unembedding of a few tokens, as float32."""

    weight: Tensor  # [..., width]
    bias: Tensor | float  # [...]


class EditScorer:
    """Says whether edits worked, without the whole unembedding where it can.

    Soft causality needs only two logits. For the hard one, an edit whose target loses to one of a few likely
    rivals has certainly failed, so only the other edits are unembedded in full.
    """

    def __init__(
        self, model: Model, first_tokens: np.ndarray, top_tokens: np.ndarray, prefix_objects: np.ndarray | None
    ) -> None:
        """Take, for each fact, its object's first token and the model's top token before any edit.

        Given `prefix_objects`, the facts' objects as text, hard causality matches by prefix and not by first token.
        """
        self.model = model
        self.first_tokens = first_tokens
        self.prefix_objects = prefix_objects
        likely_tokens, counts = np.unique(np.concatenate([top_tokens, first_tokens]), return_counts=True)
        commonest_first = likely_tokens[np.argsort(-counts, kind="stable")]
        self.rivals = self._head_rows(commonest_first[:MAX_RIVALS])

    def score(self, z: Tensor, facts: np.ndarray, targets: np.ndarray) -> Causality:
        """Return the success [edits, variants] of the edits that gave z [edits, variants, width].

        `facts` and `targets` hold an index of a fact for each edit.
        """
        normed_z = self._normed(z)
        target_tokens = self.first_tokens[targets, None]
        original_tokens = self.first_tokens[facts, None]
        target_logits = self._logits_of(target_tokens, normed_z)
        original_logits = self._logits_of(original_tokens, normed_z)
        soft = (target_logits > original_logits).cpu().numpy()

        if self.prefix_objects is None:
            hard = self._is_top_token(z, target_tokens, self._could_be_top(target_logits, normed_z))
        else:
            target_objects = self.prefix_objects[targets, None]
            hard = is_prefix_of_object(self.model, read_top_tokens(self.model, z), target_objects)
        return Causality(soft, hard)

    def closeness(self, z: Tensor, targets: np.ndarray) -> np.ndarray:
        """Return the target's share of the probability that goes to the likely rivals: [edits, variants]."""
        normed_z = self._normed(z)
        target_logits = self._logits_of(self.first_tokens[targets, None], normed_z)
        log_share = target_logits - self._rival_logits(normed_z).logsumexp(-1)
        return log_share.clamp(max=0).exp().cpu().numpy()  # a rare target may not be among the rivals

    def _normed(self, z: Tensor) -> Tensor:
        return self.model.norm(z.to(self.model.dtype)).float()

    def _rival_logits(self, normed_z: Tensor) -> Tensor:
        return normed_z @ self.rivals.weight.T + self.rivals.bias

    def _logits_of(self, tokens: np.ndarray, normed_z: Tensor) -> Tensor:
        """Return one token's logit for each z. A model's soft cap keeps the order of logits, so it is left out."""
        rows = self._head_rows(tokens)
        return (normed_z * rows.weight).sum(-1) + rows.bias

    def _could_be_top(self, target_logits: Tensor, normed_z: Tensor) -> Tensor:
        """Return where no rival is clearly ahead of the target."""
        best_rival = self._rival_logits(normed_z).amax(-1)
        epsilon = torch.finfo(self.model.dtype).eps
        relative_margin = max(MIN_ROUNDING_MARGIN, ROUNDING_MARGIN_IN_EPSILONS * epsilon)
        margin = relative_margin * (1 + best_rival.abs())
        return target_logits >= best_rival - margin

    def _is_top_token(self, z: Tensor, tokens: np.ndarray, could_be_top: Tensor) -> np.ndarray:
        """Return where the token is the top one, unembedding z in full only where it could be."""
        to_check = could_be_top.cpu().numpy()
        is_top = np.zeros_like(to_check)
        if to_check.any():
            tokens_to_check = np.broadcast_to(tokens, to_check.shape)[to_check]
            is_top[to_check] = read_top_tokens(self.model, z[could_be_top]) == tokens_to_check
        return is_top

    def _head_rows(self, tokens: np.ndarray) -> _HeadRows:
        head = self.model.head
        index = torch.tensor(tokens, device=self.model.device)
        bias = 0.0 if head.bias is None else head.bias[index].float()
        return _HeadRows(head.weight[index].float(), bias)
