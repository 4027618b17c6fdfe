"""One relation on one checkpoint: sweep layer, rank and beta, and score each fact with choices made without it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from holdsup.engine.methods.lre import plan as plans
from holdsup.engine.methods.lre.fit import Lre, fit_lre, layer_index, layer_name
from holdsup.engine.methods.lre.judge import EditJudge, answers, starts_object
from holdsup.engine.methods.lre.spec import SCORES, LreConfig
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompter
from holdsup.engine.models.reading import edited, read, states
from holdsup.engine.relations import Fact, Relation
from holdsup.engine.sampling import generator

BETAS = np.arange(21) * 0.25
SOFT, HARD = 0, 1


class Choice(NamedTuple):
    """Places in the lists of layers, ranks and betas."""

    layer: int
    rank: int
    beta: int


@dataclass
class Sweep:
    tables: dict[str, pd.DataFrame]  # facts, edits, examples, grid, betas
    tuned: Lre | None  # the map chosen on all the test facts


def rank_grid(model: Model, config: LreConfig) -> list[int]:
    ranks = config.rank or [2**power for power in range(2, model.width.bit_length() + 1)]
    return sorted({min(rank, model.width) for rank in ranks})


def layer_grid(model: Model, config: LreConfig) -> list[int]:
    return sorted({layer_index(model, layer) for layer in config.layer}) or list(model.layers)


def sweep(model: Model, relation: Relation, config: LreConfig, trial: int = 0) -> Sweep:
    """Raises TooFewFacts when the relation cannot be scored."""
    return _Sweeper(model, relation, config, trial).run()


class _Sweeper:
    def __init__(self, model: Model, relation: Relation, config: LreConfig, trial: int) -> None:
        self.model, self.relation = model, relation
        self.layers, self.ranks = layer_grid(model, config), rank_grid(model, config)
        self.rng = partial(generator, config.seed, trial, relation.name)
        self.prompter = Prompter(model, relation)
        self.by_prefix = config.protocol == "hernandez"
        self.shots = config.examples if self.by_prefix else config.shots

        pool = relation.facts
        if self.by_prefix:
            shown = plans.draw_examples(pool, config.examples, self.rng("screen"))
            pool = self._known(shown, plans.draw_test_facts(pool, shown, None, self.rng("screen")))
        self.examples = plans.draw_examples(pool, config.examples, self.rng("examples"))
        facts = plans.draw_test_facts(pool, self.examples, config.max_facts, self.rng("facts"))
        if self.by_prefix:
            facts = self._known(self.examples, facts)
        self.plan = plans.draw_plan(facts, self.prompter.first_tokens(facts) if facts else [], self.rng("plan"))
        self.subjects, self.objects = [f.subject for f in facts], [f.object for f in facts]
        self.prompts = self.prompter.prompts(self.examples[: self.shots], self.subjects)
        self.s, self.z = states(model, self.prompts, self.layers)
        self.tops, self.logprobs = answers(model, self.z, self.plan.tokens)
        self.judge = EditJudge(model, self.plan.tokens, self.tops, self.objects if self.by_prefix else None)
        names = map(layer_name, self.layers)
        self.lres = list(fit_lre(model, relation, self.examples, names, self.shots).values())
        self._faith: dict[int, np.ndarray] = {}

    def _known(self, shown: list[Fact], facts: list[Fact]) -> list[Fact]:
        _, z = states(self.model, self.prompter.prompts(shown, [fact.subject for fact in facts]))
        right = starts_object(self.model, answers(self.model, z, np.array(0))[0], [fact.object for fact in facts])
        return [fact for fact, known in zip(facts, right, strict=True) if known]

    def run(self) -> Sweep:
        plan = self.plan
        everyone = np.arange(len(plan.facts))
        # [soft or hard, facts, slots, layers, ranks]
        edits = self._edit(everyone, {i: partial(self._lre_deltas, i, self.ranks) for i in range(len(self.layers))})
        grid = self._over_targets(edits, everyone)
        columns: dict[str, Any] = {name: np.full(len(everyone), np.nan) for name in [*SCORES, "rank", "beta"]}
        columns["layer"] = np.full(len(everyone), None)
        columns["accuracy"], columns["lm_logprob"] = self._accuracy()
        each_edit = np.full((2, *plan.targets.shape), np.nan)
        for half in (0, 1):
            rows = np.flatnonzero(plan.halves == half)
            if choice := self._choose(grid, plan.halves != half):
                each_edit[:, rows] = edits[..., choice.layer, choice.rank][:, rows]
                for name, values in (self._scores(grid, choice, rows) | self._floors(choice, rows)).items():
                    columns[name][rows] = values
                columns["layer"][rows] = str(self.lres[choice.layer].layer)
                columns["rank"][rows], columns["beta"][rows] = self.ranks[choice.rank], BETAS[choice.beta]
        tuned = None
        if best := self._choose(grid, everyone >= 0):
            columns |= {f"{name}_tuned": values for name, values in self._scores(grid, best, everyone).items()}
            tuned = replace(self.lres[best.layer], beta=float(BETAS[best.beta]), rank=self.ranks[best.rank])
        return Sweep(self._tables(columns, grid, each_edit), tuned)

    def _lre_deltas(self, layer: int, ranks: list[int], rows: np.ndarray) -> Tensor:
        return self.lres[layer].deltas(self.z[self.plan.targets[rows]] - self.z[rows, None], ranks)

    def _edit(self, facts: np.ndarray, deltas: dict[int, Callable[[np.ndarray], Tensor]]) -> np.ndarray:
        """[2, facts, slots, layers, edits], given for each layer its deltas [rows, slots, edits, width]."""
        order, outcomes = [], []
        for tails in read(self.model, [self.prompts[fact] for fact in facts]):
            rows, layers = facts[tails.rows], []
            for layer, deltas_of in deltas.items():
                delta = deltas_of(rows)
                z = edited(self.model, tails, self.layers[layer], delta.flatten(1, 2)).reshape(delta.shape)
                layers.append(self.judge(z, rows, self.plan.targets[rows]))
            order += tails.rows
            outcomes.append(np.stack(layers, -2))
        return np.concatenate(outcomes, 1)[:, np.argsort(order)]

    def _over_targets(self, edits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each fact's mean over its targets; NaN for a fact with none."""
        real = self.plan.has_target[rows][..., None, None]
        with np.errstate(invalid="ignore"):
            return (edits * real).sum(2) / real.sum(1)

    def _choose(self, grid: np.ndarray, among: np.ndarray) -> Choice | None:
        editable = among & self.plan.has_target.any(1)
        if not editable.any():
            return None
        # Rounded, so that a tie is a tie whatever the order of summing; argmax then takes the lowest.
        hard = grid[HARD, editable].mean(0).round(12)
        layer, rank = divmod(int(hard.argmax()), len(self.ranks))
        return Choice(layer, rank, int(self._faithfulness(layer)[0, among].sum(0).argmax()))

    def _faithfulness(self, layer: int) -> np.ndarray:
        """[faithful or log probability, facts, betas]"""
        if layer not in self._faith:
            lre, s = self.lres[layer], self.s[layer]
            z = torch.tensor(BETAS).to(s)[:, None] * (s @ lre.weight.T)[:, None] + lre.bias
            tops, logprobs = answers(self.model, z, self.plan.tokens[:, None])
            objects = np.array(self.objects, dtype=object)[:, None]
            faithful = starts_object(self.model, tops, objects) if self.by_prefix else tops == self.tops[:, None]
            self._faith[layer] = np.stack([faithful, logprobs])
        return self._faith[layer]

    def _scores(self, grid: np.ndarray, choice: Choice, rows: np.ndarray) -> dict[str, np.ndarray]:
        soft, hard = grid[:, rows, choice.layer, choice.rank]
        faithful, logprob = self._faithfulness(choice.layer)[:, rows, choice.beta]
        return {"causality": soft, "hard_causality": hard, "faithfulness": faithful, "faith_logprob": logprob}

    def _floors(self, choice: Choice, facts: np.ndarray) -> dict[str, np.ndarray]:
        s = self.s[choice.layer]
        noise = torch.tensor(self.rng("noise").standard_normal((*self.plan.targets.shape, self.model.width))).to(s)

        def deltas(rows: np.ndarray) -> Tensor:
            size = self._lre_deltas(choice.layer, [self.ranks[choice.rank]], rows)[:, :, 0].norm(dim=-1, keepdim=True)
            random = torch.nn.functional.normalize(noise[rows], dim=-1) * size
            return torch.stack([torch.zeros_like(random), random, s[self.plan.targets[rows]] - s[rows, None]], 2)

        soft, hard = self._over_targets(self._edit(facts, {choice.layer: deltas}), facts)[:, :, 0].swapaxes(1, 2)
        return {
            "causality_no_edit": soft[0],
            "hard_causality_no_edit": hard[0],
            "causality_random_edit": soft[1],
            "hard_causality_random_edit": hard[1],
            "swap_soft_causality": soft[2],
            "swap_causality": hard[2],
            "faithfulness_beta_0": self._faithfulness(choice.layer)[0, facts, 0],
        }

    def _accuracy(self) -> tuple[np.ndarray, np.ndarray]:
        draws = [(self.tops, self.logprobs)]
        for shown in plans.draw_demonstrations(self.examples, self.shots, self.rng("demonstrations")):
            _, z = states(self.model, self.prompter.prompts(shown, self.subjects))
            draws.append(answers(self.model, z, self.plan.tokens))
        tops, logprobs = (np.stack(each) for each in zip(*draws, strict=True))
        right = starts_object(self.model, tops, self.objects) if self.by_prefix else tops == self.plan.tokens
        return right.mean(0), logprobs.mean(0)

    def _tables(self, columns: dict[str, Any], grid: np.ndarray, each_edit: np.ndarray) -> dict[str, pd.DataFrame]:
        plan, names = self.plan, [str(lre.layer) for lre in self.lres]
        facts = pd.DataFrame(plan.facts).assign(half=plan.halves, first_token=plan.tokens, **columns)
        fact, slot = np.nonzero(plan.has_target)
        edits = facts.loc[fact, ["subject", "object", "layer", "rank"]].reset_index(drop=True)
        edits[["target_subject", "target_object"]] = facts.loc[plan.targets[fact, slot], ["subject", "object"]].values
        edits["causality"], edits["hard_causality"] = each_edit[:, fact, slot]
        points = pd.MultiIndex.from_product([names, self.ranks], names=["layer", "rank"]).to_frame(index=False)
        for name, scores in (("causality", grid[SOFT]), ("hard_causality", grid[HARD])):
            points[name] = pd.DataFrame(scores.reshape(len(scores), -1)).mean().to_numpy()
        betas = [
            (names[layer], beta, *means)
            for layer, faith in sorted(self._faith.items())
            for beta, means in zip(BETAS, faith.mean(1).T, strict=True)
        ]
        return {
            "facts": facts.astype({"layer": "string"}),
            "edits": edits.astype({"layer": "string"}),
            "examples": pd.DataFrame(self.examples),
            "grid": points,
            "betas": pd.DataFrame(betas, columns=["layer", "beta", "faithfulness", "faith_logprob"]),
        }
