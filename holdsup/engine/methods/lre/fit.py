"""The affine map z ≈ beta W s + b of one relation at one layer: fitting, using and saving it.

s is that layer's output at the subject's last token, and z is the last block's output at the prompt's last token.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import torch
from torch import Tensor

from holdsup.engine.methods.lre.jacobian import jacobian_rows
from holdsup.engine.methods.lre.map_files import read_map, write_map
from holdsup.engine.methods.lre.rank_choice import choose_rank
from holdsup.engine.models.model import Model, as_float64
from holdsup.engine.models.passes import EMBEDDING_LAYER
from holdsup.engine.models.prompts import Prompt, Prompter
from holdsup.engine.models.reading import read_states, run_edits, run_prompts
from holdsup.engine.relations import Fact, Relation
from holdsup.errors import HoldsupError
from holdsup.files import StrPath

Layer = int | str  # as people name it: a block's number, or "emb"
FLOAT32_EPSILON = torch.finfo(torch.float32).eps


class _InverseFactors(NamedTuple):
    """Holds the pseudo-inverse of W = U diag(sigma) Vᵀ as two factors, with the largest singular value first."""

    u_over_sigma: Tensor  # [width, singular values]
    v_transposed: Tensor  # [singular values, width]


@dataclass(frozen=True, eq=False)
class Lre:
    """Maps a subject's state to its object's, for one relation at one layer: a linear relational embedding."""

    weight: Tensor  # W: [width, width]
    bias: Tensor  # b: [width]
    layer: Layer
    relation: Relation
    demonstrations: list[Fact]  # what precedes a new subject
    beta: float = 1.0
    rank: int | None = None  # of the inverse that edits; None until a sweep has chosen one
    precision: float = FLOAT32_EPSILON  # of the arithmetic that gave W
    model_name: str | None = None  # of the model that it was fitted on; unknown in a file from before 0.3.0
    model_fingerprint: str | None = None
    _rank_by_fingerprint: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    def __call__(self, s: Tensor, beta: float | None = None) -> Tensor:
        """Return beta W s + b for states s [..., width], by default with the map's own beta."""
        if beta is None:
            beta = self.beta
        return beta * (s @ self.weight.to(s).T) + self.bias.to(s)

    def deltas(self, change: Tensor, ranks: Sequence[int]) -> Tensor:
        """Return the changes in s [..., ranks, width] that should bring about a change in z [..., width].

        Each is the pseudo-inverse of W, cut to that rank, applied to the change.
        """
        factors = self._inverse_factors
        coordinates = change @ factors.u_over_sigma.to(change)
        by_rank = [coordinates[..., :rank] @ factors.v_transposed[:rank].to(change) for rank in ranks]
        return torch.stack(by_rank, -2)

    @cached_property
    def _inverse_factors(self) -> _InverseFactors:
        """The factors of W's pseudo-inverse. In float64 the eigenvectors of WᵀW are as good as an SVD, and faster."""
        weight = as_float64(self.weight)
        eigenvalues, eigenvectors = torch.linalg.eigh(weight.T @ weight)  # smallest first
        sigma_squared = eigenvalues.flip(-1)
        v = eigenvectors.flip(-1)

        # A layer norm makes W singular. Like torch.linalg.pinv, leave out what is only rounding.
        relative_tolerance = max(len(sigma_squared) * FLOAT32_EPSILON, self.precision)
        above_rounding = sigma_squared > sigma_squared[0] * relative_tolerance**2
        v = v[:, above_rounding]
        u_over_sigma = weight @ v / sigma_squared[above_rounding]  # since W V = U diag(sigma)
        return _InverseFactors(u_over_sigma.to(self.weight), v.T.to(self.weight))

    def predict(self, model: Model, subject: str, k: int = 5) -> list[tuple[str, float]]:
        """Return the k likeliest first tokens of the subject's object by this map, with their probabilities."""
        prompts = self._prompts(model, [subject])
        s = read_states(model, prompts, [layer_index(model, self.layer)]).s[0, 0]
        return _likeliest_tokens(model, self(s), k)

    def edit(
        self, model: Model, subject: str, target: str, rank: int | None = None, k: int = 5
    ) -> list[tuple[str, float]]:
        """Edit the subject's state toward that of the subject `target`, and return the model's k likeliest tokens.

        The rank is the tuned one, unless another is given.
        """
        subject_prompt, target_prompt = self._prompts(model, [subject, target])
        if rank is None:
            rank = self.tuned_rank(model)
        if rank < 0:
            raise HoldsupError(f"an edit cannot have rank {rank}", "Give 0 or more, or leave it out.")
        subject_z, target_z = read_states(model, [subject_prompt, target_prompt]).z
        deltas = self.deltas((target_z - subject_z)[None], [rank])  # one row, with one edit
        tails = next(run_prompts(model, [subject_prompt]))
        edited_z = run_edits(model, tails, layer_index(model, self.layer), deltas)[0, 0]
        return _likeliest_tokens(model, edited_z, k)

    def tuned_rank(self, model: Model) -> int:
        """Return the rank that a sweep chose for this map; or else choose one, once, on the relation's facts."""
        self._require_own_model(model)
        if self.rank is not None:
            return self.rank
        if model.fingerprint not in self._rank_by_fingerprint:
            prompter = Prompter(model, self.relation)
            rank = choose_rank(prompter, self.demonstrations, layer_index(model, self.layer), self.deltas)
            self._rank_by_fingerprint[model.fingerprint] = rank
        return self._rank_by_fingerprint[model.fingerprint]

    def _prompts(self, model: Model, subjects: list[str]) -> list[Prompt]:
        self._require_own_model(model)
        return Prompter(model, self.relation).prompts(self.demonstrations, subjects)

    def _require_own_model(self, model: Model) -> None:
        remedy = "Load the model and the revision that it came from, or fit a map on this one."
        if self.model_fingerprint and self.model_fingerprint != model.fingerprint:
            own = f"{self.model_name} (fingerprint {self.model_fingerprint})"
            raise HoldsupError(f"this map was fitted on {own}, and not on {model.name} ({model.fingerprint})", remedy)
        if model.width != len(self.bias):
            raise HoldsupError(f"this map was not fitted on {model.name}", remedy)

    def save(self, path: StrPath) -> None:
        """Write a safetensors file that `Lre.load` reads."""
        write_map(path, vars(self))

    @classmethod
    def load(cls, path: StrPath) -> "Lre":
        """Read a file that `Lre.save` wrote."""
        return cls(**read_map(path))


def layer_index(model: Model, layer: Layer) -> int:
    """Return the number of a layer as people name it, or raise if no map can be fitted there."""
    if layer == "emb":
        index = EMBEDDING_LAYER
    elif str(layer).isdecimal():
        index = int(layer)
    else:
        index = None
    if index is None or index not in model.layers:
        raise HoldsupError(f"{model.name} has no layer '{layer}' to fit", f"Use emb, or 0 to {model.layers[-1]}.")
    return index


def layer_indices(model: Model, layers: Iterable[Layer]) -> list[int]:
    """Return the numbers of these layers, lowest first and each once."""
    return sorted({layer_index(model, layer) for layer in layers})


def layer_name(index: int) -> Layer:
    """Undo `layer_index`."""
    return "emb" if index == EMBEDDING_LAYER else index


def fit_lre(
    model: Model, relation: Relation, examples: Sequence[Fact], layers: Iterable[Layer] | None = None, shots: int = 5
) -> dict[Layer, Lre]:
    """Fit a map at each layer (all, by default), from one backward pass for each example.

    With J = dz/ds, W is the mean of J over the examples and b is the mean of z - J s.
    """
    indices = list(model.layers) if layers is None else layer_indices(model, layers)
    examples = [Fact(*example) for example in examples]
    if not examples or not indices:
        raise HoldsupError("an LRE needs at least one example and one layer", "Pass relation.facts[:8], say.")

    prompter = Prompter(model, relation)
    zeros = partial(torch.zeros, device=model.device, dtype=model.state_dtype)
    weight_sums = {layer: zeros(model.width, model.width) for layer in indices}
    bias_sums = {layer: zeros(model.width) for layer in indices}
    for number, example in enumerate(examples):
        other_examples = [*examples[:number], *examples[number + 1 :]]
        prompts = prompter.prompts(other_examples[:shots], [example.subject])
        tails = next(run_prompts(model, prompts))
        z = tails.z[0]
        for rows, by_layer in jacobian_rows(model, tails, indices):
            for layer, jacobian in by_layer.items():
                s = tails.s_at(layer)[0].to(model.state_dtype)
                weight_sums[layer][rows] += jacobian
                bias_sums[layer][rows] += z[rows] - jacobian.to(model.state_dtype) @ s

    lres = {}
    for layer in indices:
        weight = weight_sums[layer].div_(len(examples))  # in place, since a large model's maps take gigabytes
        lres[layer_name(layer)] = Lre(
            weight=model.require_finite(weight),
            bias=bias_sums[layer] / len(examples),
            layer=layer_name(layer),
            relation=relation,
            demonstrations=examples[:shots],
            precision=torch.finfo(model.dtype).eps,
            model_name=model.name,
            model_fingerprint=model.fingerprint,
        )
    return lres


def _likeliest_tokens(model: Model, z: Tensor, k: int) -> list[tuple[str, float]]:
    """Return the text and probability of the k likeliest next tokens, given one z."""
    probabilities, tokens = model.logits(z).softmax(-1).topk(k)
    texts = [model.tokenizer.decode([token]) for token in tokens.tolist()]
    return list(zip(texts, probabilities.tolist(), strict=True))
