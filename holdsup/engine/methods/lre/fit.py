"""The affine map z ≈ beta W s + b of one relation at one layer: fitting, using and saving it.

s is that layer's output at the subject's last token, and z is the last block's output at the prompt's last token.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from holdsup.engine.methods.lre.approximation import mean_approximations
from holdsup.engine.methods.lre.inverse import FLOAT32_EPSILON, PseudoInverse
from holdsup.engine.methods.lre.lens import Lens, read_text_states
from holdsup.engine.methods.lre.map_files import read_map, write_map
from holdsup.engine.methods.lre.rank_choice import choose_rank
from holdsup.engine.methods.lre.whole_objects import object_logprobs
from holdsup.engine.models.continuations import StateEdit
from holdsup.engine.models.generation import generate
from holdsup.engine.models.model import Model
from holdsup.engine.models.passes import EMBEDDING_LAYER
from holdsup.engine.models.prompt_formats import ChatFormat
from holdsup.engine.models.prompts import Prompt, Prompter, require_plain_text, text_prompt
from holdsup.engine.models.reading import PromptRuns, read_states, run_edits
from holdsup.engine.relations import Fact, Relation, clean_term
from holdsup.errors import HoldsupError
from holdsup.files import StrPath
from holdsup.progress import Advance

Layer = int | str  # as people name it: a block's number, or "emb"
OTHER_MODEL_REMEDY = "Load the model and the revision that it came from, or fit a map on this one."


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
    chat_template: str | None = None  # the fingerprint of the template that its prompts go through, if any
    _rank_by_fingerprint: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_for_chat(self) -> bool:
        """Whether its prompts go through the model's chat template."""
        return self.chat_template is not None

    def __call__(self, s: Tensor, beta: float | None = None) -> Tensor:
        """Return beta W s + b for states s [..., width], by default with the map's own beta."""
        if beta is None:
            beta = self.beta
        return beta * (s @ self.weight.to(s).T) + self.bias.to(s)

    def deltas(self, change: Tensor, ranks: Sequence[int]) -> Tensor:
        """Return the changes in s [..., ranks, width] that should bring about a change in z [..., width].

        Each is the pseudo-inverse of W, cut to that rank, applied to the change.
        """
        return self._inverse(change, ranks)

    @cached_property
    def _inverse(self) -> PseudoInverse:
        return PseudoInverse(self.weight, self.precision)

    def predict(self, model: Model, subject: str, k: int = 5) -> list[tuple[str, float]]:
        """Return the k likeliest first tokens of the subject's object by this map, with their probabilities."""
        return _likeliest_tokens(model, self(self._run(model, subject).s[0, 0]), k)

    def predict_objects(
        self, model: Model, subject: str, k: int = 5, objects: Iterable[str] | None = None
    ) -> list[tuple[str, float]]:
        """Return the k likeliest of `objects`, by default the relation's, with the probability of all their tokens.

        The map gives the first token. The model gives each later one, having read those before it.
        """
        run = self._run(model, subject)
        return self._likeliest_objects(run, subject, objects, k, self(run.s[0, 0]))

    def edit(
        self, model: Model, subject: str, target: str, rank: int | None = None, k: int = 5
    ) -> list[tuple[str, float]]:
        """Edit the subject's state toward that of the subject `target`, and return the model's k likeliest tokens.

        The rank is the tuned one, unless another is given.
        """
        edit = self._edit_toward(model, subject, target, rank)
        return _likeliest_tokens(model, _edited_z(self._run(model, subject), edit), k)

    def edit_objects(
        self,
        model: Model,
        subject: str,
        target: str,
        rank: int | None = None,
        k: int = 5,
        objects: Iterable[str] | None = None,
    ) -> list[tuple[str, float]]:
        """Edit as `edit` does, and return the k likeliest of `objects`, by default the relation's, as wholes."""
        edit = self._edit_toward(model, subject, target, rank)
        run = self._run(model, subject)
        return self._likeliest_objects(run, subject, objects, k, _edited_z(run, edit), edit)

    def lens(self, model: Model, text: str) -> Lens:
        """Apply the map to the state of every layer at every token of a text."""
        self.require_own_model(model)
        return Lens.read(model, read_text_states(model, text, self.is_for_chat), self.relation.name, self)

    def steer(
        self,
        model: Model,
        text: str,
        subject: str,
        target: str,
        *,
        rank: int | None = None,
        strength: float = 1.0,
        max_tokens: int = 20,
    ) -> str:
        """Edit the last mention of the subject in a text toward `target`, and return what the model writes next.

        The edit is that of `edit`, times `strength`. So at 0 this is what the model writes anyway.
        """
        require_valid_edit(strength=strength)
        self.require_own_model(model)
        prompt = text_prompt(model, text, subject, self.is_for_chat)
        edit = self._edit_toward(model, subject, target, rank)
        return generate(model, prompt, max_tokens, {edit.layer: lambda _: strength * edit.delta})

    def tuned_rank(self, model: Model) -> int:
        """Return the rank that a sweep chose for this map; or else choose one, once, on the relation's facts."""
        prompter = self._prompter(model)
        if self.rank is not None:
            return self.rank
        if model.fingerprint not in self._rank_by_fingerprint:
            rank = choose_rank(prompter, self.demonstrations, layer_index(model, self.layer), self.deltas)
            self._rank_by_fingerprint[model.fingerprint] = rank
        return self._rank_by_fingerprint[model.fingerprint]

    def require_own_model(self, model: Model) -> None:
        """Raise unless the model has the weights, and the chat template if any, that this map was fitted with."""
        require_same_model(model, self.model_name, self.model_fingerprint, self.chat_template)
        if model.width != len(self.bias):
            raise HoldsupError(f"this map was not fitted on {model.name}", OTHER_MODEL_REMEDY)

    def _prompter(self, model: Model) -> Prompter:
        self.require_own_model(model)
        return Prompter(model, self.relation, self.is_for_chat)

    def _prompts(self, model: Model, subjects: list[str]) -> list[Prompt]:
        return self._prompter(model).prompts(self.demonstrations, [_checked_term(subject) for subject in subjects])

    def _run(self, model: Model, subject: str) -> PromptRuns:
        return PromptRuns(model, self._prompts(model, [subject]), [layer_index(model, self.layer)])

    def _edit_toward(self, model: Model, subject: str, target: str, rank: int | None) -> StateEdit:
        prompts = self._prompts(model, [subject, target])
        if rank is None:
            rank = self.tuned_rank(model)
        require_valid_edit(rank=rank)
        subject_z, target_z = read_states(model, prompts).z
        (delta,) = self.deltas(target_z - subject_z, [rank])
        return StateEdit(layer_index(model, self.layer), delta)

    def _likeliest_objects(
        self,
        run: PromptRuns,
        subject: str,
        objects: Iterable[str] | None,
        k: int,
        first_z: Tensor,
        edit: StateEdit | None = None,
    ) -> list[tuple[str, float]]:
        if objects is None:
            objects = [fact.object for fact in self.relation.facts]
        names = list(dict.fromkeys(map(_checked_term, [objects] if isinstance(objects, str) else objects)))
        if not names:
            return []
        tokens = self._prompter(run.model).object_tokens([Fact(_checked_term(subject), name) for name in names])
        logprobs = object_logprobs(run, tokens, first_z, edit)
        return [(names[index], math.exp(logprobs[index])) for index in (-logprobs).argsort(kind="stable")[:k]]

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
    model: Model,
    relation: Relation,
    examples: Sequence[Fact],
    layers: Iterable[Layer] | None = None,
    shots: int = 5,
    *,
    chat: bool = False,
    advance: Advance | None = None,
) -> dict[Layer, Lre]:
    """Fit a map at each layer (all, by default), from one backward pass for each example.

    With J = dz/ds, W is the mean of J over the examples and b is the mean of z - J s. With `chat`, the prompts go
    through the model's chat template. `advance` is called with 1 after each example.
    """
    indices = list(model.layers) if layers is None else layer_indices(model, layers)
    examples = [Fact(*example) for example in examples]
    if not examples or not indices:
        raise HoldsupError("an LRE needs at least one example and one layer", "Pass relation.facts[:8], say.")

    prompter = Prompter(model, relation, chat)
    prompts = []
    for number, example in enumerate(examples):
        other_examples = [*examples[:number], *examples[number + 1 :]]
        prompts += prompter.prompts(other_examples[:shots], [example.subject])

    lres = {}
    for layer, (weight, bias) in mean_approximations(model, prompts, indices, advance=advance).items():
        lres[layer_name(layer)] = Lre(
            weight=weight,
            bias=bias,
            layer=layer_name(layer),
            relation=relation,
            demonstrations=examples[:shots],
            precision=torch.finfo(model.dtype).eps,
            model_name=model.name,
            model_fingerprint=model.fingerprint,
            chat_template=prompter.format.fingerprint,
        )
    return lres


def require_same_model(model: Model, name: str | None, fingerprint: str | None, chat_template: str | None) -> None:
    """Raise unless the model has weights, and a chat template, with these fingerprints. None stands for any."""
    if fingerprint and fingerprint != model.fingerprint:
        own = f"{name} (fingerprint {fingerprint})"
        cause = f"this map was fitted on {own}, and not on {model.name} ({model.fingerprint})"
        raise HoldsupError(cause, OTHER_MODEL_REMEDY)
    if chat_template and chat_template != ChatFormat(model).fingerprint:
        raise HoldsupError(f"this map was fitted with another chat template than {model.name}'s", OTHER_MODEL_REMEDY)


def require_valid_edit(rank: int = 0, strength: float = 1.0) -> None:
    """Refuse a rank below 0, or a strength that is not a finite number."""
    if rank < 0:
        raise HoldsupError(f"an edit cannot have rank {rank}", "Give 0 or more, or leave it out.")
    if not math.isfinite(strength):
        raise HoldsupError(f"an edit cannot have strength {strength}", "Give a number, such as 1.")


def _checked_term(term: str) -> str:
    """Clean a subject or an object as those in a relation's file are cleaned."""
    require_plain_text(term, "a subject or an object")
    return clean_term(term)


def _edited_z(run: PromptRuns, edit: StateEdit) -> Tensor:
    """Return z after an edit of the one prompt that was run."""
    (tails,) = run.batches_with([0])
    return run_edits(run.model, tails, edit.layer, edit.delta[None, None])[0, 0]


def _likeliest_tokens(model: Model, z: Tensor, k: int) -> list[tuple[str, float]]:
    """Return the text and probability of the k likeliest next tokens, given one z."""
    probabilities, tokens = model.logits(z).softmax(-1).topk(k)
    texts = [model.tokenizer.decode([token]) for token in tokens.tolist()]
    return list(zip(texts, probabilities.tolist(), strict=True))
