"""Reading answers off z: the top token, an object's log probability, and whether an edit worked."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from holdsup.engine.models.model import Model

MAX_RIVALS = 512


def answers(model: Model, z: Tensor, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For z [..., width], the top token and the log probability of `tokens` (broadcast to [...])."""
    shape = z.shape[:-1]
    wanted = torch.tensor(np.broadcast_to(tokens, shape), device=z.device).reshape(-1, 1)
    size = model.batch_size(2 * model.head.out_features)
    tops, logprobs = [], []
    for part, want in zip(z.reshape(-1, model.width).split(size), wanted.split(size), strict=True):
        logits = model.logits(part)
        tops.append(logits.argmax(-1))
        logprobs.append(logits.log_softmax(-1).gather(1, want))
    return torch.cat(tops).reshape(shape).cpu().numpy(), torch.cat(logprobs).reshape(shape).double().cpu().numpy()


def starts_object(model: Model, tops: np.ndarray, objects: Sequence[str] | np.ndarray) -> np.ndarray:
    """Hernandez's match: the token, stripped and in any case, is a prefix of the object."""
    texts = {token: model.tokenizer.decode([token]).strip().lower() for token in np.unique(tops).tolist()}
    match = np.vectorize(lambda top, name: bool(texts[top]) and name.lower().startswith(texts[top]), otypes=[bool])
    return match(tops, objects)


class EditJudge:
    """Scores edits without the whole unembedding where it can.

    Soft causality needs two logits. For the hard one, an edit whose target loses to one of a few likely
    rivals has certainly failed; only the rest are unembedded in full.
    """

    def __init__(self, model: Model, tokens: np.ndarray, tops: np.ndarray, objects: Sequence[str] | None) -> None:
        """`objects` are given to match by prefix, and not by first token."""
        self.model, self.tokens = model, tokens
        self.objects = None if objects is None else np.array(objects, dtype=object)
        likely, counts = np.unique(np.concatenate([tops, tokens]), return_counts=True)
        self.rivals = self._rows(likely[np.argsort(-counts, kind="stable")[:MAX_RIVALS]])

    def _rows(self, tokens: np.ndarray) -> tuple[Tensor, Tensor | float]:
        head, index = self.model.head, torch.tensor(tokens, device=self.model.device)
        return head.weight[index].float(), 0.0 if head.bias is None else head.bias[index].float()

    def __call__(self, z: Tensor, facts: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """[2, n, slots, edits] soft and hard success, for z [n, slots, edits, width] and targets [n, slots]."""
        normed = self.model.norm(z.to(self.model.dtype)).float()

        def logit(of: np.ndarray) -> Tensor:  # a soft cap keeps the order, so it can be left out
            weight, bias = self._rows(self.tokens[of][..., None])
            return (normed * weight).sum(-1) + bias

        target = logit(targets)
        soft = (target > logit(facts[:, None])).cpu().numpy()
        if self.objects is not None:
            tops, _ = answers(self.model, z, np.array(0))
            return np.stack([soft, starts_object(self.model, tops, self.objects[targets][..., None])])
        rival = (normed @ self.rivals[0].T + self.rivals[1]).amax(-1)
        slack = max(1e-4, 4 * torch.finfo(self.model.dtype).eps) * (1 + rival.abs())
        possible = target >= rival - slack
        hard, open_ = np.zeros_like(soft), possible.cpu().numpy()
        if open_.any():
            wanted = np.broadcast_to(self.tokens[targets][..., None], hard.shape)[open_]
            hard[open_] = answers(self.model, z[possible], wanted)[0] == wanted
        return np.stack([soft, hard])
