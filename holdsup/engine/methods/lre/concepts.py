"""Linear relational concepts (Chanin, Hunter and Camburu 2024): a direction among subjects' states for each object.

A map is fitted from the subject's state to the object's, which is the mean over the states that predict the object's
tokens, at a layer that need not be the last. An object's concept is that map's inverse at the object's mean state.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, islice, zip_longest
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from holdsup.engine.methods.lre.answers import read_top_tokens
from holdsup.engine.methods.lre.approximation import mean_approximations
from holdsup.engine.methods.lre.fit import Layer, layer_index, layer_name, require_same_model, require_valid_edit
from holdsup.engine.methods.lre.inverse import PseudoInverse
from holdsup.engine.methods.lre.jacobian import ObjectPlace
from holdsup.engine.models.continuations import followed_by, read_predicting_states
from holdsup.engine.models.generation import generate, run_whole_prompt
from holdsup.engine.models.model import Model
from holdsup.engine.models.passes import EMBEDDING_LAYER
from holdsup.engine.models.prompts import Prompt, Prompter, text_prompt
from holdsup.engine.relations import Fact, Relation
from holdsup.errors import HoldsupError, did_you_mean
from holdsup.progress import progress


@dataclass(frozen=True, eq=False)
class Concepts:
    """Holds a unit vector for each object of one relation, such as "has the capital Paris", at one layer."""

    relation: str
    objects: list[str]
    vectors: Tensor  # [objects, width]
    layer: Layer
    facts: list[Fact]  # that the objects' states were read from
    examples: list[Fact]  # those of them that the map was fitted on
    model_name: str
    model_fingerprint: str
    chat_template: str | None  # the fingerprint of the template that the prompts went through, if any

    def __getitem__(self, object_name: str) -> Tensor:
        """Return one object's vector."""
        if object_name not in self.objects:
            remedy = did_you_mean(object_name, self.objects) or "`objects` lists those that there are."
            raise HoldsupError(f"'{self.relation}' has no concept '{object_name}'", remedy)
        return self.vectors[self.objects.index(object_name)]

    def match(self, model: Model, text: str, subject: str) -> list[tuple[str, float]]:
        """Return each object with its vector's dot product with the subject's state in a text, the best first."""
        prompt = self._prompt(model, text, subject)
        through_subject = prompt._replace(ids=prompt.ids[: prompt.subject_position + 1])
        layer = layer_index(model, self.layer)
        states = run_whole_prompt(model, through_subject, stop_at=max(layer, 0)).states
        s = states[layer - EMBEDDING_LAYER][0, -1]
        scores = self.vectors @ model.require_finite(s).to(self.vectors)
        return sorted(zip(self.objects, scores.tolist(), strict=True), key=lambda pair: -pair[1])

    def swap(
        self,
        model: Model,
        text: str,
        subject: str,
        remove: str,
        add: str,
        *,
        strength: float = 0.1,
        layers: Sequence[Layer] | None = None,
        max_tokens: int = 20,
    ) -> str:
        """Take one concept out of the subject's state, put another in, and return what the model writes next.

        At each of `layers`, by default every block but the last, s moves by strength |s| (add - remove).
        """
        require_valid_edit(strength=strength)
        direction = self[add] - self[remove]
        prompt = self._prompt(model, text, subject)
        indices = range(len(model.blocks) - 1) if layers is None else [layer_index(model, layer) for layer in layers]

        def delta_for(s: Tensor) -> Tensor:
            return strength * s.to(direction).norm() * direction

        return generate(model, prompt, max_tokens, dict.fromkeys(indices, delta_for))

    def _prompt(self, model: Model, text: str, subject: str) -> Prompt:
        require_same_model(model, self.model_name, self.model_fingerprint, self.chat_template)
        return text_prompt(model, text, subject, chat=self.chat_template is not None)


class _Statement(NamedTuple):
    """Holds a fact as the model reads it."""

    fact: Fact
    demonstrations: tuple[Fact, ...]
    prompt: Prompt
    object_tokens: list[int]


def fit_concepts(
    model: Model,
    relation: Relation,
    layer: Layer,
    object_layer: int | None = None,
    *,
    rank: int = 200,
    examples: int | Sequence[Fact] = 20,
    shots: int = 5,
    known_only: bool = True,
    chat: bool = False,
    seed: int = 0,
) -> Concepts:
    """Find a concept for each object of a relation, among the subjects' states at `layer`.

    object_layer: the block whose output is the object's state; by default the last.
    rank:         of the map's inverse.
    examples:     the facts to fit the map on, or how many to draw, with the objects taking turns.
    shots:        demonstrations in each prompt, which are the relation's first facts about other subjects.
    known_only:   use only the facts whose whole object the model gives.
    """
    subject_layer = layer_index(model, layer)
    object_layer = _checked_object_layer(model, object_layer, subject_layer)
    if rank < 1 or shots < 0 or not examples or (isinstance(examples, int) and examples < 0):
        raise HoldsupError("concepts need a rank and examples of 1 or more, and shots of 0 or more", "Raise them.")
    prompter = Prompter(model, relation, chat)
    state_by_fact = _object_states(model, _statements(prompter, relation.facts, shots), object_layer, known_only)
    facts = list(state_by_fact)
    if not facts:
        cause = f"{model.name} gives the whole object of no fact of '{relation.name}'"
        raise HoldsupError(cause, "Pass known_only=False to use them all the same.")
    if isinstance(examples, int):
        examples = _draw_evenly(facts, examples, np.random.default_rng(seed))
    example_facts = [Fact(*example) for example in examples]

    fitted_on = _statements(prompter, example_facts, shots)
    prompts = [followed_by(model, each.prompt, each.object_tokens) for each in fitted_on]
    places = [ObjectPlace(object_layer, len(each.object_tokens)) for each in fitted_on]
    with progress(f"concepts of {relation.name}", len(prompts)) as advance:
        weight, bias = mean_approximations(model, prompts, [subject_layer], places, advance)[subject_layer]

    mean_states = _mean_by_object(state_by_fact)
    inverse = PseudoInverse(weight, precision=torch.finfo(model.dtype).eps)
    vectors = inverse(torch.stack(list(mean_states.values())) - bias, [rank])[:, 0]
    return Concepts(
        relation=relation.name,
        objects=list(mean_states),
        vectors=torch.nn.functional.normalize(vectors, dim=-1),
        layer=layer_name(subject_layer),
        facts=facts,
        examples=example_facts,
        model_name=model.name,
        model_fingerprint=model.fingerprint,
        chat_template=prompter.format.fingerprint,
    )


def _checked_object_layer(model: Model, object_layer: int | None, subject_layer: int) -> int:
    later_blocks = range(subject_layer + 1, len(model.blocks))
    if object_layer is None:
        return later_blocks[-1]
    if object_layer not in later_blocks:
        remedy = f"Use a block after the subject's layer: {later_blocks[0]} to {later_blocks[-1]}."
        raise HoldsupError(f"the object's layer cannot be {object_layer!r}", remedy)
    return int(object_layer)


def _statements(prompter: Prompter, facts: Sequence[Fact], shots: int) -> list[_Statement]:
    """Write each fact's prompt. No demonstration is about its subject, since that would give the object away."""
    statements = []
    for fact, object_tokens in zip(facts, prompter.object_tokens(facts), strict=True):
        about_others = (other for other in prompter.relation.facts if other.subject != fact.subject)
        demonstrations = tuple(islice(about_others, shots))
        (prompt,) = prompter.prompts(demonstrations, [fact.subject])
        statements.append(_Statement(fact, demonstrations, prompt, object_tokens))
    return statements


def _object_states(model: Model, statements: list[_Statement], layer: int, known_only: bool) -> dict[Fact, Tensor]:
    """Return the mean of the states that predict each object's tokens; if asked, only where the model gives them."""
    # Nearly all the prompts have the same demonstrations. Run apart from the rest, they share them.
    by_demonstrations = defaultdict(list)
    for statement in statements:
        by_demonstrations[statement.demonstrations].append(statement)

    state_by_fact = {}
    for group in by_demonstrations.values():
        prompts = [statement.prompt for statement in group]
        objects = [statement.object_tokens for statement in group]
        states = read_predicting_states(model, prompts, objects, layers=[layer, len(model.blocks) - 1])
        is_usable = _are_top_tokens(model, [z for _, z in states], objects) if known_only else [True] * len(group)
        for statement, (at_layer, _) in compress(zip(group, states, strict=True), is_usable):
            state_by_fact[statement.fact] = at_layer.mean(0)
    return {each.fact: state_by_fact[each.fact] for each in statements if each.fact in state_by_fact}


def _are_top_tokens(model: Model, z: list[Tensor], objects: list[list[int]]) -> list[bool]:
    """Say for each object whether all its tokens are the top ones, given the z [tokens, width] that predict them."""
    ends = np.cumsum([len(tokens) for tokens in objects])
    top_tokens = np.split(read_top_tokens(model, torch.cat(z)), ends[:-1])
    return [top.tolist() == tokens for top, tokens in zip(top_tokens, objects, strict=True)]


def _mean_by_object(state_by_fact: dict[Fact, Tensor]) -> dict[str, Tensor]:
    states_by_object = defaultdict(list)
    for fact, state in state_by_fact.items():
        states_by_object[fact.object].append(state)
    return {name: torch.stack(states).mean(0) for name, states in states_by_object.items()}


def _draw_evenly(facts: list[Fact], count: int, rng: np.random.Generator) -> list[Fact]:
    """Draw facts so that each object has one before any has two, and so on."""
    facts_by_object = defaultdict(list)
    for index in rng.permutation(len(facts)):
        facts_by_object[facts[index].object].append(facts[index])
    rounds = zip_longest(*facts_by_object.values())
    return [fact for facts_of_round in rounds for fact in facts_of_round if fact][:count]
