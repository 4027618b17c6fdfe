"""Scoring each test fact of one relation on one model, at any layer, rank and beta.

All of a sweep's work with the model is here. Choosing among the layers, ranks and betas is left to `sweep`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from holdsup.engine.methods.lre.answers import Causality, EditScorer, is_prefix_of_object, read_answers, read_top_tokens
from holdsup.engine.methods.lre.fit import fit_lre, layer_name
from holdsup.engine.methods.lre.grid import BETAS, GridChoice, layer_grid, rank_grid
from holdsup.engine.methods.lre.plan import SweepPlan, draw_demonstrations, draw_examples, draw_plan, draw_test_facts
from holdsup.engine.methods.lre.spec import LreConfig
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompter
from holdsup.engine.models.reading import read_states, run_edits, run_prompts
from holdsup.engine.relations import Fact, Relation
from holdsup.engine.sampling import random_stream

# Given a layer's place in the grid and the indices of some facts, returns what to add to their s:
# [facts, slots, edits, width]. Deltas are made for one batch at a time, since all of them would not fit in memory.
DeltaFunction = Callable[[int, np.ndarray], Tensor]


class AnswerScores(NamedTuple):
    """Holds how good the answers of the model or of a map are, as arrays of one shape."""

    match: np.ndarray  # 1 where the top token is the right one and 0 elsewhere, or a mean of those
    logprob: np.ndarray  # of the object's first token


class ControlScores(NamedTuple):
    """Holds each fact's causality under the edits that a map's own is compared with."""

    no_edit: Causality
    random_edit: Causality  # in a random direction, with the norm of the map's edit
    swap: Causality  # s is replaced by the target's own


class RelationScorer:
    """Draws a relation's examples and test facts, fits its map at each layer, and scores the test facts."""

    def __init__(self, model: Model, relation: Relation, config: LreConfig, trial: int) -> None:
        """Draw the facts, run them and fit the maps. Raise TooFewFacts if the relation cannot be scored."""
        self.model = model
        self.layers = layer_grid(model, config)
        self.ranks = rank_grid(model, config)
        self._rng_for = partial(random_stream, config.seed, trial, relation.name)  # takes the purpose of the draws
        self._prompter = Prompter(model, relation)
        self._is_hernandez = config.protocol == "hernandez"
        self._shots = config.examples if self._is_hernandez else config.shots

        usable_facts = self._usable_facts(relation, config)
        self.examples = draw_examples(usable_facts, config.examples, self._rng_for("examples"))
        self.plan = self._plan_test_facts(usable_facts, config)
        self._subjects = [fact.subject for fact in self.plan.facts]
        self._objects = np.array([fact.object for fact in self.plan.facts], dtype=object)

        self._prompts = self._prompter.prompts(self.examples[: self._shots], self._subjects)
        self._s, self._z = read_states(model, self._prompts, self.layers)
        self._model_answers = read_answers(model, self._z, self.plan.first_tokens)
        self._edit_scorer = EditScorer(
            model,
            first_tokens=self.plan.first_tokens,
            top_tokens=self._model_answers.top_tokens,
            prefix_objects=self._objects if self._is_hernandez else None,
        )

        layer_names = [layer_name(layer) for layer in self.layers]
        self.lres = list(fit_lre(model, relation, self.examples, layer_names, self._shots).values())  # as `layers`
        self.faithfulness_by_layer_place: dict[int, AnswerScores] = {}  # of the layers asked for so far

    def accuracy(self) -> AnswerScores:
        """Score the model's own answer to each fact [facts], as a mean over several draws of demonstrations."""
        draws = [self._model_answers]
        for demonstrations in draw_demonstrations(self.examples, self._shots, self._rng_for("demonstrations")):
            z = read_states(self.model, self._prompter.prompts(demonstrations, self._subjects)).z
            draws.append(read_answers(self.model, z, self.plan.first_tokens))
        top_tokens = np.stack([draw.top_tokens for draw in draws])  # [draws, facts]
        logprobs = np.stack([draw.logprobs for draw in draws])
        if self._is_hernandez:
            is_right = is_prefix_of_object(self.model, top_tokens, self._objects)
        else:
            is_right = top_tokens == self.plan.first_tokens
        return AnswerScores(match=is_right.mean(0), logprob=logprobs.mean(0))

    def faithfulness(self, layer_place: int) -> AnswerScores:
        """Score the answers of one layer's map, for each fact at each beta: [facts, betas]."""
        if layer_place not in self.faithfulness_by_layer_place:
            self.faithfulness_by_layer_place[layer_place] = self._score_map_answers(layer_place)
        return self.faithfulness_by_layer_place[layer_place]

    def edit_over_grid(self) -> Causality:
        """Edit every fact toward its targets at every layer and rank. Return success [facts, slots, layers, ranks]."""
        every_layer_place = list(range(len(self.layers)))
        return self._edit(self.plan.all_indices, every_layer_place, partial(self._map_deltas, ranks=self.ranks))

    def controls(self, choice: GridChoice, facts: np.ndarray) -> ControlScores:
        """Score these facts [facts] with no edit, with a random edit and with a swap, all at the chosen layer."""
        s = self._s[choice.layer_place]
        noise_shape = (*self.plan.targets.shape, self.model.width)
        noise = torch.tensor(self._rng_for("noise").standard_normal(noise_shape)).to(s)

        def control_deltas(layer_place: int, batch: np.ndarray) -> Tensor:
            map_delta = self._map_deltas(layer_place, batch, [self.ranks[choice.rank_place]]).squeeze(2)
            random_edit = torch.nn.functional.normalize(noise[batch], dim=-1) * map_delta.norm(dim=-1, keepdim=True)
            no_edit = torch.zeros_like(random_edit)
            swap = s[self.plan.targets[batch]] - s[batch, None]
            return torch.stack([no_edit, random_edit, swap], 2)

        success = self._edit(facts, [choice.layer_place], control_deltas)
        means = self.mean_over_targets(success, facts)  # [facts, one layer, three controls]
        return ControlScores(
            no_edit=means.select(np.s_[:, 0, 0]),
            random_edit=means.select(np.s_[:, 0, 1]),
            swap=means.select(np.s_[:, 0, 2]),
        )

    def mean_over_targets(self, success: Causality, facts: np.ndarray) -> Causality:
        """Average success [facts, slots, layers, edits] over each fact's targets. A fact with none gets NaN."""
        has_target = self.plan.has_target[facts][:, :, None, None]
        target_count = has_target.sum(1)
        with np.errstate(invalid="ignore"):
            return Causality(
                soft=(success.soft * has_target).sum(1) / target_count,
                hard=(success.hard * has_target).sum(1) / target_count,
            )

    def _usable_facts(self, relation: Relation, config: LreConfig) -> list[Fact]:
        """Return all the facts or, under Hernandez's protocol, those that the model gets right in a first screening."""
        if not self._is_hernandez:
            return relation.facts
        demonstrations = draw_examples(relation.facts, config.examples, self._rng_for("screen"))
        other_facts = draw_test_facts(relation.facts, demonstrations, self._rng_for("screen"))
        return self._facts_answered_rightly(other_facts, demonstrations)

    def _plan_test_facts(self, usable_facts: list[Fact], config: LreConfig) -> SweepPlan:
        facts = draw_test_facts(usable_facts, self.examples, self._rng_for("facts"), config.max_facts)
        if self._is_hernandez:
            facts = self._facts_answered_rightly(facts, self.examples)
        first_tokens = self._prompter.first_tokens(facts) if facts else []
        return draw_plan(facts, first_tokens, self._rng_for("plan"))

    def _facts_answered_rightly(self, facts: list[Fact], demonstrations: list[Fact]) -> list[Fact]:
        prompts = self._prompter.prompts(demonstrations, [fact.subject for fact in facts])
        top_tokens = read_top_tokens(self.model, read_states(self.model, prompts).z)
        matches = is_prefix_of_object(self.model, top_tokens, [fact.object for fact in facts])
        return [fact for fact, is_right in zip(facts, matches, strict=True) if is_right]

    def _score_map_answers(self, layer_place: int) -> AnswerScores:
        lre = self.lres[layer_place]
        s = self._s[layer_place]
        betas = torch.tensor(BETAS).to(s)
        predicted_z = betas[:, None] * (s @ lre.weight.T)[:, None] + lre.bias  # [facts, betas, width]
        answers = read_answers(self.model, predicted_z, self.plan.first_tokens[:, None])
        if self._is_hernandez:
            is_faithful = is_prefix_of_object(self.model, answers.top_tokens, self._objects[:, None])
        else:
            is_faithful = answers.top_tokens == self._model_answers.top_tokens[:, None]
        return AnswerScores(match=is_faithful.astype(float), logprob=answers.logprobs)

    def _map_deltas(self, layer_place: int, facts: np.ndarray, ranks: list[int]) -> Tensor:
        """Return the edits [facts, slots, ranks, width] by which a layer's map would turn each z into its target's."""
        change = self._z[self.plan.targets[facts]] - self._z[facts, None]
        return self.lres[layer_place].deltas(change, ranks)

    def _edit(self, facts: np.ndarray, layer_places: list[int], make_deltas: DeltaFunction) -> Causality:
        """Edit these facts at each of the layers in turn, and return the success [facts, slots, layers, edits]."""
        batch_order = []  # the places in `facts`, in the order in which they were run
        soft_batches = []
        hard_batches = []
        for tails in run_prompts(self.model, [self._prompts[fact] for fact in facts]):
            batch = facts[tails.prompt_indices]
            by_layer = []
            for layer_place in layer_places:
                deltas = make_deltas(layer_place, batch)
                edited_z = run_edits(self.model, tails, self.layers[layer_place], deltas.flatten(1, 2))
                targets = self.plan.targets[batch]
                by_layer.append(self._edit_scorer.score(edited_z.reshape(deltas.shape), batch, targets))
            batch_order += tails.prompt_indices
            soft_batches.append(np.stack([success.soft for success in by_layer], axis=2))
            hard_batches.append(np.stack([success.hard for success in by_layer], axis=2))
        in_batch_order = Causality(np.concatenate(soft_batches), np.concatenate(hard_batches))
        return in_batch_order.select(np.argsort(batch_order))
