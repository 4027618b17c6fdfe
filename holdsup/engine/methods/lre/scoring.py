"""Drawing one relation's facts, fitting its maps, and scoring the answers of the model and of the maps.

The edits are run by `editing`. Choosing among the layers and ranks is left to `choosing`.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from holdsup.engine.methods.lre.answers import EditScorer, is_prefix_of_object, read_answers, read_top_tokens
from holdsup.engine.methods.lre.choosing import CrossFit
from holdsup.engine.methods.lre.editing import Editor
from holdsup.engine.methods.lre.fit import fit_lre, layer_name
from holdsup.engine.methods.lre.grid import layer_grid, rank_grid
from holdsup.engine.methods.lre.plan import SweepPlan, draw_demonstrations, draw_examples, draw_plan, draw_test_facts
from holdsup.engine.methods.lre.rounds import draw_sample, whole_sample
from holdsup.engine.methods.lre.spec import LreConfig
from holdsup.engine.methods.lre.whole_objects import WholeObjectScorer
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompter
from holdsup.engine.models.reading import PromptRuns, read_states
from holdsup.engine.relations import Fact, Relation
from holdsup.engine.sampling import random_stream

NOISE_SEED_LIMIT = 2**31


class AnswerScores(NamedTuple):
    """Holds how good the answers of the model or of a map are, as arrays of one shape."""

    match: np.ndarray  # 1 where the top token is the right one and 0 elsewhere, or a mean of those
    logprob: np.ndarray  # of the object's first token
    top_tokens: np.ndarray  # after the demonstrations that every score uses


class RelationScorer:
    """Draws a relation's examples and test facts, fits its map at each layer, and scores the test facts."""

    def __init__(self, model: Model, relation: Relation, config: LreConfig, trial: int) -> None:
        """Draw the facts, run them and fit the maps. Raise TooFewFacts if the relation cannot be scored."""
        self.model = model
        self.layers = layer_grid(model, config)
        self.ranks = rank_grid(model, config)
        self._rng_for = partial(random_stream, config.seed, trial, relation.name)  # takes the purpose of the draws
        self._prompter = Prompter(model, relation, config.chat)
        self._is_hernandez = config.protocol == "hernandez"
        self._shots = config.examples if self._is_hernandez else config.shots

        usable_facts = self._usable_facts(relation, config)
        self.examples = draw_examples(usable_facts, config.examples, self._rng_for("examples"))
        self.plan = self._plan_test_facts(usable_facts, config)
        self.sample = whole_sample(self.plan) if config.whole_grid else draw_sample(self.plan, self._rng_for("sample"))
        further_draws = draw_demonstrations(self.examples, self._shots, self._rng_for("demonstrations"))
        self.demonstration_draws = [self.examples[: self._shots], *further_draws]
        self.noise_seeds = self._rng_for("noise").integers(NOISE_SEED_LIMIT, size=self.plan.targets.shape)
        self._subjects = [fact.subject for fact in self.plan.facts]
        self._objects = np.array([fact.object for fact in self.plan.facts], dtype=object)

        prompts = self._prompter.prompts(self.demonstration_draws[0], self._subjects)
        self._runs = PromptRuns(model, prompts, self.layers)
        self._model_answers = read_answers(model, self._runs.z, self.plan.first_tokens)
        self._whole_objects = WholeObjectScorer(self._runs, self._prompter.object_tokens(self.plan.facts))

        layer_names = [layer_name(layer) for layer in self.layers]
        lres = fit_lre(model, relation, self.examples, layer_names, self._shots, chat=config.chat)
        self.lres = list(lres.values())  # as `layers`
        edit_scorer = EditScorer(
            model,
            first_tokens=self.plan.first_tokens,
            top_tokens=self._model_answers.top_tokens,
            prefix_objects=self._objects if self._is_hernandez else None,
        )
        self.editor = Editor(self._runs, self.plan, self.lres, self.ranks, edit_scorer, self.noise_seeds)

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

    def whole_accuracy(self) -> np.ndarray:
        """Say for each fact [facts] whether the model gives all of its object, after the first demonstrations."""
        own_objects = self.plan.all_indices[:, None]
        top_tokens = self._model_answers.top_tokens[:, None]
        return self._whole_objects.score(own_objects, top_tokens, among=np.ones(own_objects.shape, bool))[:, 0]

    def whole_causality(self, choices: CrossFit, edited_tokens: np.ndarray) -> np.ndarray:
        """Say for each edit [facts, slots] whether the model gives all of the target's object after it."""
        edit_of = partial(self.editor.state_edit, layer_places=choices.layer_places, rank_places=choices.rank_places)
        return self._whole_objects.score(self.plan.targets, edited_tokens, choices.is_scored, edit_of)

    def whole_causality_no_edit(self, choices: CrossFit) -> np.ndarray:
        """Say for each edit [facts, slots] whether the model gives all of the target's object without it."""
        return self._whole_objects.score(self.plan.targets, self._model_answers.top_tokens[:, None], choices.is_scored)

    def best_constant(self, right_tokens: np.ndarray) -> np.ndarray:
        """Score, for each fact [facts], the one answer that would match most often if it were always given."""
        candidates, counts = np.unique(right_tokens, return_counts=True)
        if self._is_hernandez:  # a prefix can match several objects
            counts = np.array([self._matches(np.array([token]), right_tokens).sum() for token in candidates])
        return self._matches(candidates[[counts.argmax()]], right_tokens).astype(float)

    def subject_first_tokens(self) -> np.ndarray:
        """Return the token [facts] with which the model would start to repeat each subject as its answer."""
        return np.array(self._prompter.first_tokens([Fact(subject, subject) for subject in self._subjects]))

    def faithfulness(self, layer_place: int, facts: np.ndarray, betas: np.ndarray) -> AnswerScores:
        """Score the answers of one layer's map, for each of these facts at each beta: [facts, betas]."""
        lre = self.lres[layer_place]
        s = self._runs.s[layer_place][facts]
        predicted_z = torch.tensor(betas).to(s)[:, None] * (s @ lre.weight.T)[:, None] + lre.bias
        answers = read_answers(self.model, predicted_z, self.plan.first_tokens[facts, None])
        is_faithful = self._matches(answers.top_tokens.T, self._model_answers.top_tokens[facts], facts).T
        return AnswerScores(match=is_faithful.astype(float), logprob=answers.logprobs, top_tokens=answers.top_tokens)

    def faithfulness_of_bias(self, layer_place: int) -> np.ndarray:
        """Score, for each fact [facts], the one answer that a layer's map gives at beta 0."""
        token = read_top_tokens(self.model, self.lres[layer_place].bias[None])
        return self._matches(token, self._model_answers.top_tokens).astype(float)

    def _matches(self, tokens: np.ndarray, right_tokens: np.ndarray, facts: np.ndarray | None = None) -> np.ndarray:
        """Say where tokens [..., facts] are the right ones or, under Hernandez's protocol, start the object."""
        if self._is_hernandez:
            return is_prefix_of_object(self.model, tokens, self._objects if facts is None else self._objects[facts])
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
