"""Scoring each test fact of one relation on one model, at any layer, rank and beta.

All of a sweep's work with the model is here. Choosing among the layers, ranks and betas is left to `choosing`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from holdsup.engine.methods.lre.answers import Causality, EditScorer, is_prefix_of_object, read_answers, read_top_tokens
from holdsup.engine.methods.lre.fit import fit_lre, layer_name
from holdsup.engine.methods.lre.grid import BETAS, layer_grid, rank_grid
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
# A random edit has the norm of the map's. A swap replaces s by the target's own.
CONTROLS = ("no_edit", "random_edit", "swap")
NOISE_SEED_LIMIT = 2**31


class AnswerScores(NamedTuple):
    """Holds how good the answers of the model or of a map are, as arrays of one shape."""

    match: np.ndarray  # 1 where the top token is the right one and 0 elsewhere, or a mean of those
    logprob: np.ndarray  # of the object's first token
    top_tokens: np.ndarray  # after the demonstrations that every score uses


class ControlScores(NamedTuple):
    """Holds what a map's edits made the model say, and the success of the edits that they are compared with."""

    edited_tokens: np.ndarray  # [facts, slots]
    success: Causality  # [facts, slots, controls], in the order of CONTROLS


class _EditedBatch(NamedTuple):
    """Holds the final states of some facts after their edits at one layer."""

    facts: np.ndarray
    layer_place: int
    z: Tensor  # [facts, slots, edits, width]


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
        further_draws = draw_demonstrations(self.examples, self._shots, self._rng_for("demonstrations"))
        self.demonstration_draws = [self.examples[: self._shots], *further_draws]
        self.noise_seeds = self._rng_for("noise").integers(NOISE_SEED_LIMIT, size=self.plan.targets.shape)
        self._subjects = [fact.subject for fact in self.plan.facts]
        self._objects = np.array([fact.object for fact in self.plan.facts], dtype=object)

        self._prompts = self._prompter.prompts(self.demonstration_draws[0], self._subjects)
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
        for demonstrations in self.demonstration_draws[1:]:
            z = read_states(self.model, self._prompter.prompts(demonstrations, self._subjects)).z
            draws.append(read_answers(self.model, z, self.plan.first_tokens))
        top_tokens = np.stack([draw.top_tokens for draw in draws])  # [draws, facts]
        logprobs = np.stack([draw.logprobs for draw in draws])
        is_right = self._matches(top_tokens, self.plan.first_tokens)
        return AnswerScores(match=is_right.mean(0), logprob=logprobs.mean(0), top_tokens=top_tokens[0])

    def best_constant(self, right_tokens: np.ndarray) -> np.ndarray:
        """Score, for each fact [facts], the one answer that would match most often if it were always given."""
        candidates, counts = np.unique(right_tokens, return_counts=True)
        if self._is_hernandez:  # a prefix can match several objects
            counts = np.array([self._matches(np.array([token]), right_tokens).sum() for token in candidates])
        return self._matches(candidates[[counts.argmax()]], right_tokens).astype(float)

    def subject_first_tokens(self) -> np.ndarray:
        """Return the token [facts] with which the model would start to repeat each subject as its answer."""
        return np.array(self._prompter.first_tokens([Fact(subject, subject) for subject in self._subjects]))

    def faithfulness(self, layer_place: int) -> AnswerScores:
        """Score the answers of one layer's map, for each fact at each beta: [facts, betas]."""
        if layer_place not in self.faithfulness_by_layer_place:
            self.faithfulness_by_layer_place[layer_place] = self._score_map_answers(layer_place)
        return self.faithfulness_by_layer_place[layer_place]

    def edit_over_grid(self) -> Causality:
        """Edit every fact toward its targets at every layer and rank. Return success [facts, slots, layers, ranks]."""
        shape = (*self.plan.targets.shape, len(self.layers), len(self.ranks))
        success = Causality(soft=np.zeros(shape, bool), hard=np.zeros(shape, bool))
        every_layer_place = list(range(len(self.layers)))
        for batch in self._edit(self.plan.all_indices, every_layer_place, self._map_deltas):
            place = np.s_[batch.facts, :, batch.layer_place]
            success.soft[place], success.hard[place] = self._score_edits(batch.z, batch.facts)
        return success

    def controls(self, layer_places: np.ndarray, rank_places: np.ndarray, among: np.ndarray) -> ControlScores:
        """Run the controls of the edits that `among` marks, each at its own layer and rank. All are [facts, slots]."""
        shape = (*among.shape, len(CONTROLS))
        success = Causality(soft=np.zeros(shape, bool), hard=np.zeros(shape, bool))
        edited_tokens = np.zeros(among.shape, int)
        make_deltas = partial(self._control_deltas, rank_places=rank_places)
        for layer_place in np.unique(layer_places[among]).tolist():
            at_this_layer = among & (layer_places == layer_place)
            for batch in self._edit(np.flatnonzero(at_this_layer.any(1)), [layer_place], make_deltas):
                rows, slots = np.nonzero(at_this_layer[batch.facts])
                edits = (batch.facts[rows], slots)
                edited_tokens[edits] = read_top_tokens(self.model, batch.z[rows, slots, 0])
                batch_success = self._score_edits(batch.z[:, :, 1:], batch.facts)
                success.soft[edits], success.hard[edits] = batch_success.select((rows, slots))
        return ControlScores(edited_tokens, success)

    def _matches(self, tokens: np.ndarray, right_tokens: np.ndarray) -> np.ndarray:
        """Say where tokens [..., facts] are the right ones or, under Hernandez's protocol, start the object."""
        if self._is_hernandez:
            return is_prefix_of_object(self.model, tokens, self._objects)
        return np.asarray(tokens == right_tokens)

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
        is_faithful = self._matches(answers.top_tokens.T, self._model_answers.top_tokens).T
        return AnswerScores(match=is_faithful.astype(float), logprob=answers.logprobs, top_tokens=answers.top_tokens)

    def _map_deltas(self, layer_place: int, facts: np.ndarray) -> Tensor:
        """Return the edits [facts, slots, ranks, width] by which a layer's map would turn each z into its target's."""
        change = self._z[self.plan.targets[facts]] - self._z[facts, None]
        return self.lres[layer_place].deltas(change, self.ranks)

    def _control_deltas(self, layer_place: int, facts: np.ndarray, rank_places: np.ndarray) -> Tensor:
        """Return [facts, slots, 1 + controls, width]: the map's edit at each slot's own rank, and then its controls."""
        s = self._s[layer_place]
        rows, slots = np.indices(self.plan.targets[facts].shape)
        map_edit = self._map_deltas(layer_place, facts)[rows, slots, rank_places[facts]]
        noise = [np.random.default_rng(seed).standard_normal(self.model.width) for seed in self.noise_seeds[facts].flat]
        direction = torch.nn.functional.normalize(torch.tensor(np.array(noise)).to(s), dim=-1).reshape(map_edit.shape)
        random_edit = direction * map_edit.norm(dim=-1, keepdim=True)
        swap = s[self.plan.targets[facts]] - s[facts, None]
        return torch.stack([map_edit, torch.zeros_like(map_edit), random_edit, swap], 2)

    def _edit(self, facts: np.ndarray, layer_places: list[int], make_deltas: DeltaFunction) -> Iterator[_EditedBatch]:
        """Edit these facts, a batch at a time, at each of the layers in turn."""
        for tails in run_prompts(self.model, [self._prompts[fact] for fact in facts]):
            batch = facts[tails.prompt_indices]
            for layer_place in layer_places:
                deltas = make_deltas(layer_place, batch)
                edited_z = run_edits(self.model, tails, self.layers[layer_place], deltas.flatten(1, 2))
                yield _EditedBatch(batch, layer_place, edited_z.reshape(deltas.shape))

    def _score_edits(self, z: Tensor, facts: np.ndarray) -> Causality:
        return self._edit_scorer.score(z, facts, self.plan.targets[facts])
