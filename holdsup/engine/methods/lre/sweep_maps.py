"""The tuned maps of a finished sweep. Each is read from its file, or fitted again from the sweep's own tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from holdsup.digests import json_hash
from holdsup.engine.methods.lre.answers import read_answers
from holdsup.engine.methods.lre.fit import Lre, fit_lre, layer_index, require_same_model
from holdsup.engine.methods.lre.map_files import file_name_ending
from holdsup.engine.methods.lre.spec import LreConfig
from holdsup.engine.models.checkpoints import find_checkpoints
from holdsup.engine.models.loading import load_checkpoint
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompter
from holdsup.engine.models.reading import read_states
from holdsup.engine.relations import Fact, Relation, load_relations
from holdsup.errors import HoldsupError, suggest_choice
from holdsup.progress import progress
from holdsup.results import Result

TASK_COLUMNS = ["relation", "revision", "trial"]
CHOICE_COLUMNS = ["relation", "trial", "layer", "rank", "beta"]
TIE_DECIMALS = 9
# A map that is fitted again must give the first few facts their stored log probabilities, to within rounding.
CHECKED_FACTS = 8
FULL_PRECISION_TOLERANCE = 0.02
HALF_PRECISION_TOLERANCE = 1.0


class SweepMaps:
    """Gives the tuned map of any relation and trial of a sweep at one checkpoint, and the model that it is for."""

    def __init__(
        self,
        result: Result,
        config: LreConfig,
        revision: str | None = None,
        model: Model | None = None,
        *,
        kept_files: Sequence[Path] = (),
        cache_folder: Path | None = None,
        strips_templates: bool = False,
    ) -> None:
        """Take a sweep's result and its config. The checkpoint is the last, unless `revision` names another.

        model:            is used in place of the one that the config names. It must have the same weights.
        kept_files:       are the maps that the sweep saved.
        cache_folder:     keeps the maps that are fitted again.
        strips_templates: says that the sweep dropped the newlines at the end of a template, as version 1 did.
        """
        checkpoints = result.tables["checkpoints"].set_index("revision")
        self.revision = revision or result.facets["revision"]
        if self.revision not in checkpoints.index:
            raise HoldsupError(
                f"the sweep has no revision '{revision}'", suggest_choice(self.revision, checkpoints.index)
            )
        self._result = result
        self._config = config
        self._own_model = {
            "name": result.facets["model"],
            "fingerprint": checkpoints.fingerprint[self.revision],
            "chat_template": checkpoints.chat_template[self.revision] if config.chat else None,
        }
        self._given_model = model
        self._kept_files = kept_files if self.revision == result.facets["revision"] else ()
        self._cache_folder = cache_folder
        self._strips_templates = strips_templates

    @cached_property
    def model(self) -> Model:
        """The model that was swept, at this checkpoint."""
        model = self._given_model or self._load_model()
        require_same_model(model, **self._own_model)
        return model

    @cached_property
    def choices(self) -> pd.DataFrame:
        """The layer, rank and beta of each relation and trial that has a tuned map."""
        return self._tuned[CHOICE_COLUMNS].reset_index(drop=True)

    def get(self, relation: str, trial: int = 0) -> Lre:
        """Return one relation's tuned map. Unless it was kept or fitted here before, that takes a backward pass."""
        choice = self._choice(relation, trial)
        kept = self._kept_map(relation) if trial == 0 else None
        if kept:
            return kept
        file_name = f"{json_hash([self.revision, relation, trial])[:16]}.safetensors"
        cache_file = self._cache_folder / file_name if self._cache_folder else None
        if cache_file and (cached := self._cached_map(cache_file, choice)):
            return cached
        lre = self._refit(choice)
        if not self._gives_stored_scores(lre, trial):
            cause = f"the map of '{relation}', fitted again, does not give the scores that the sweep stored"
            raise HoldsupError(cause, "Restore the relation's file and the tokenizer, or run the sweep again.")
        if cache_file:
            cache_file.parent.mkdir(parents=True, exist_ok=True)
            lre.save(cache_file)
        return lre

    @cached_property
    def _tuned(self) -> pd.DataFrame:
        tables = self._result.tables
        tuned = tables["maps"] if "maps" in tables else _best_of_grid(tables["grid"], tables["betas"])
        return tuned[tuned.revision == self.revision]

    def _choice(self, relation: str, trial: int) -> "pd.Series[Any]":
        swept = self._result.tables["relations"].relation.unique()
        if relation not in swept:
            raise HoldsupError(f"the sweep scored no relation '{relation}'", suggest_choice(relation, swept))
        if trial not in range(self._config.trials):
            raise HoldsupError(f"the sweep has no trial {trial}", f"Use 0 to {self._config.trials - 1}.")
        rows = self._tuned[(self._tuned.relation == relation) & (self._tuned.trial == trial)]
        if rows.empty:
            cause = f"no map was chosen for '{relation}' here, since it had no edit to score"
            raise HoldsupError(cause, "`fit_lre` fits one at a layer that you name.")
        return rows.iloc[0]

    def _rows(self, table_name: str, relation: str, trial: int) -> pd.DataFrame:
        table = self._result.tables[table_name]
        return table[(table.relation == relation) & (table.revision == self.revision) & (table.trial == trial)]

    def _load_model(self) -> Model:
        config = self._config
        checkpoints = find_checkpoints(config.model, [self.revision] if config.revision else [])
        by_revision = {checkpoint.revision: checkpoint for checkpoint in checkpoints}
        return load_checkpoint(by_revision.get(self.revision, checkpoints[-1]), config.device, config.dtype)

    def _kept_map(self, relation: str) -> Lre | None:
        for path in self._kept_files:
            if path.name.endswith(file_name_ending(relation)) and (lre := Lre.load(path)).relation.name == relation:
                # A file that version 1 wrote does not name its model.
                return replace(
                    lre, model_name=self._own_model["name"], model_fingerprint=self._own_model["fingerprint"]
                )
        return None

    def _cached_map(self, path: Path, choice: "pd.Series[Any]") -> Lre | None:
        """Return the map in the cache, unless it is missing or damaged, or is not the one that the sweep chose."""
        try:
            lre = Lre.load(path)
            lre.require_own_model(self.model)
        except HoldsupError:
            return None
        settings = (lre.relation.name, str(lre.layer), lre.rank, lre.beta)
        is_as_chosen = settings == tuple(choice[["relation", "layer", "rank", "beta"]])
        return lre if is_as_chosen and self._gives_stored_scores(lre, choice.trial) else None

    def _refit(self, choice: "pd.Series[Any]") -> Lre:
        config = self._config
        model = self.model
        relation = self._relation(choice)
        examples = _facts_in(self._rows("examples", choice.relation, choice.trial))
        shots = config.examples if config.protocol == "hernandez" else config.shots
        with progress(f"fitting the map of {relation.name}", len(examples)) as advance:
            lres = fit_lre(model, relation, examples, [choice.layer], shots, chat=config.chat, advance=advance)
        (lre,) = lres.values()
        return replace(lre, rank=int(choice["rank"]), beta=float(choice.beta))

    def _relation(self, choice: "pd.Series[Any]") -> Relation:
        """Return the relation as its file has it. If that has changed or is gone, make it from the sweep's tables."""
        stored_template = choice.get("template")  # a sweep with no table `maps` has none
        stored_facts = [
            *_facts_in(self._rows("examples", choice.relation, choice.trial)),
            *_facts_in(self._rows("facts", choice.relation, choice.trial)),
        ]
        try:
            in_files = {relation.name: relation for relation in load_relations(*self._config.relations)}
        except HoldsupError:
            if stored_template is None:
                raise
            in_files = {}
        relation = in_files.get(choice.relation)
        if stored_template is None:
            if relation is None:
                raise HoldsupError(f"the sweep's files no longer hold '{choice.relation}'", "Restore them from git.")
            return replace(relation, template=relation.template.strip()) if self._strips_templates else relation
        if relation and relation.template == stored_template and set(stored_facts) <= set(relation.facts):
            return relation
        summary = self._result.tables["relations"]
        relation_type = summary.type[summary.relation == choice.relation].iloc[0]
        return Relation(choice.relation, stored_template, stored_facts, relation_type)

    def _gives_stored_scores(self, lre: Lre, trial: int) -> bool:
        """Say whether a map predicts what the sweep's did. That takes the same prompts, tokens, weights and fit."""
        model = self.model
        facts = self._rows("facts", lre.relation.name, trial).head(CHECKED_FACTS)
        prompts = Prompter(model, lre.relation, lre.is_for_chat).prompts(lre.demonstrations, facts.subject.tolist())
        (s,) = read_states(model, prompts, [layer_index(model, lre.layer)]).s
        logprobs = read_answers(model, lre(s), facts.first_token.to_numpy(int)).logprobs
        is_rough = model.is_half_precision or self._config.dtype != "float32"
        tolerance = HALF_PRECISION_TOLERANCE if is_rough else FULL_PRECISION_TOLERANCE
        return np.allclose(logprobs, facts.faith_logprob_tuned.to_numpy(float), atol=tolerance, rtol=tolerance / 10)


def _best_of_grid(grid: pd.DataFrame, betas: pd.DataFrame) -> pd.DataFrame:
    """Work out the choices of a sweep that did not store them. It scored its whole grid, and ties went to the first."""
    best_points = _best_row_of_each_task(grid, "hard_causality")[[*TASK_COLUMNS, "layer", "rank"]]
    at_best_layer = betas.merge(best_points, on=[*TASK_COLUMNS, "layer"])
    return _best_row_of_each_task(at_best_layer, "faithfulness")


def _best_row_of_each_task(table: pd.DataFrame, score: str) -> pd.DataFrame:
    scored = table.dropna(subset=score).round({score: TIE_DECIMALS})
    return scored.loc[scored.groupby(TASK_COLUMNS, sort=False)[score].idxmax()]


def _facts_in(table: pd.DataFrame) -> list[Fact]:
    return [Fact(*pair) for pair in zip(table.subject, table.object, strict=True)]
