"""The affine map z ≈ beta W s + b of one relation at one layer: fitting, using and saving it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from holdsup.engine.methods.lre.jacobian import jacobians
from holdsup.engine.models.model import Model
from holdsup.engine.models.passes import EMB
from holdsup.engine.models.prompts import Prompt, Prompter
from holdsup.engine.models.reading import edited, read, states
from holdsup.engine.relations import Fact, Relation
from holdsup.errors import HoldsupError, first_line
from holdsup.files import StrPath

Layer = int | str  # a block's number, or "emb"


@dataclass(frozen=True, eq=False)
class Lre:
    weight: Tensor  # [width, width]
    bias: Tensor  # [width]
    layer: Layer
    relation: Relation
    demonstrations: list[Fact]  # what precedes a new subject
    beta: float = 1.0
    rank: int | None = None  # of the inverse that edits; None is full
    precision: float = torch.finfo(torch.float32).eps  # of the arithmetic that gave W

    def __call__(self, s: Tensor, beta: float | None = None) -> Tensor:
        return (self.beta if beta is None else beta) * (s @ self.weight.to(s).T) + self.bias.to(s)

    def deltas(self, change: Tensor, ranks: Sequence[int]) -> Tensor:
        """pinv_r(W) applied to changes in z [..., width], for each rank: [..., ranks, width]."""
        left, right = self._inverse
        along = change @ left.to(change)
        return torch.stack([along[..., :rank] @ right[:rank].to(change) for rank in ranks], -2)

    @cached_property
    def _inverse(self) -> tuple[Tensor, Tensor]:
        """U / sigma and V transposed. In float64 the eigenvectors of WᵀW are as good as an SVD, and faster."""
        weight = self.weight.double()
        squares, vectors = (each.flip(-1) for each in torch.linalg.eigh(weight.T @ weight))
        # A layer norm makes W singular. Like torch.linalg.pinv, leave out what is only rounding.
        real = squares > squares[0] * max(len(squares) * torch.finfo(torch.float32).eps, self.precision) ** 2
        return (weight @ vectors[:, real] / squares[real]).to(self.weight), vectors[:, real].T.to(self.weight)

    def predict(self, model: Model, subject: str, k: int = 5) -> list[tuple[str, float]]:
        """The k likeliest first tokens of the subject's object by this map, with their probabilities."""
        s, _ = states(model, self._prompts(model, subject), [layer_index(model, self.layer)])
        return _likeliest(model, self(s[0, 0]), k)

    def edit(
        self, model: Model, subject: str, target: str, rank: int | None = None, k: int = 5
    ) -> list[tuple[str, float]]:
        """What the model says of `subject` once its state is edited toward that of the subject `target`."""
        prompts = self._prompts(model, subject, target)
        _, z = states(model, prompts)
        deltas = self.deltas(z[1:] - z[:1], [next(r for r in (rank, self.rank, model.width) if r is not None)])
        tails = next(read(model, prompts[:1]))
        return _likeliest(model, edited(model, tails, layer_index(model, self.layer), deltas)[0, 0], k)

    def _prompts(self, model: Model, *subjects: str) -> list[Prompt]:
        if model.width != len(self.bias):
            raise HoldsupError(f"this map was not fitted on {model.name}", "Load the model that it came from.")
        return Prompter(model, self.relation).prompts(self.demonstrations, subjects)

    def save(self, path: StrPath) -> None:
        """Write a safetensors file that `Lre.load` reads."""
        relation = self.relation
        about: dict[str, object] = {"format": 1, "layer": self.layer, "beta": self.beta, "rank": self.rank}
        about |= {"relation": [relation.name, relation.template, relation.type], "facts": relation.facts}
        about |= {"demonstrations": self.demonstrations, "precision": self.precision}
        tensors = {"weight": self.weight.contiguous(), "bias": self.bias.contiguous()}
        save_file(tensors, str(path), metadata={"holdsup_lre": json.dumps(about)})

    @classmethod
    def load(cls, path: StrPath) -> "Lre":
        try:
            with safe_open(str(path), "pt") as file:
                about = json.loads(file.metadata()["holdsup_lre"])
                weight, bias = file.get_tensor("weight"), file.get_tensor("bias")
        except (OSError, SafetensorError, KeyError, TypeError) as error:
            raise HoldsupError(f"not a saved LRE ({first_line(error)})", "Use a file from Lre.save.", path) from None
        name, template, kind = about["relation"]
        facts, shown = ([Fact(*fact) for fact in about[key]] for key in ("facts", "demonstrations"))
        return cls(
            weight,
            bias,
            about["layer"],
            Relation(name, template, facts, kind),
            shown,
            *(about[key] for key in ("beta", "rank", "precision")),
        )


def layer_index(model: Model, layer: Layer) -> int:
    index = EMB if layer == "emb" else int(layer) if str(layer).isdecimal() else None
    if index is None or index not in model.layers:
        raise HoldsupError(f"{model.name} has no layer '{layer}' to fit", f"Use emb, or 0 to {model.layers[-1]}.")
    return index


def layer_name(index: int) -> Layer:
    return "emb" if index == EMB else index


def fit_lre(
    model: Model, relation: Relation, examples: Sequence[Fact], layers: Iterable[Layer] | None = None, shots: int = 5
) -> dict[Layer, Lre]:
    """Fit W = mean(J) and b = mean(z - J s) at each layer (all, by default), from one backward pass an example."""
    indices = sorted({layer_index(model, layer) for layer in layers}) if layers is not None else list(model.layers)
    examples = [Fact(*example) for example in examples]
    if not examples or not indices:
        raise HoldsupError("an LRE needs at least one example and one layer", "Pass relation.facts[:8], say.")
    prompter = Prompter(model, relation)
    weights = [torch.zeros(model.width, model.width, device=model.device, dtype=model.exact) for _ in indices]
    biases = [weight.new_zeros(model.width) for weight in weights]
    for number, example in enumerate(examples):
        others = [*examples[:number], *examples[number + 1 :]]
        tails = next(read(model, prompter.prompts(others[:shots], [example.subject])))
        for rows, blocks in jacobians(model, tails, indices):
            for layer, weight, bias, block in zip(indices, weights, biases, blocks, strict=True):
                weight[rows] += block
                bias[rows] += tails.z[0, rows] - block.to(bias) @ tails.s[layer + 1, 0].to(bias)
    n, precision = len(examples), torch.finfo(model.dtype).eps
    return {
        layer_name(i): Lre(
            model.finite(weight.div_(n)), bias / n, layer_name(i), relation, examples[:shots], precision=precision
        )
        for i, weight, bias in zip(indices, weights, biases, strict=True)
    }


def _likeliest(model: Model, z: Tensor, k: int) -> list[tuple[str, float]]:
    top = model.logits(z).softmax(-1).topk(k)
    return [(model.tokenizer.decode([t]), p) for t, p in zip(top.indices.tolist(), top.values.tolist(), strict=True)]
