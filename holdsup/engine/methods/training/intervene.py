"""The method `intervene`: does exposure cause linearity? It trains arms that differ in one relation's exposure."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from holdsup.engine.corpora.units import Units
from holdsup.engine.corpora.vocabulary import Vocabulary
from holdsup.engine.frames import concatenate_tables, with_labels
from holdsup.engine.intervals import MIN_UNITS_FOR_MEAN
from holdsup.engine.methods.counts.scanner import Scanner
from holdsup.engine.methods.lre.floors import with_gains
from holdsup.engine.methods.lre.plan import TooFewFacts, draw_examples
from holdsup.engine.methods.lre.spec import FLOORS, LreConfig
from holdsup.engine.methods.lre.sweep import sweep
from holdsup.engine.methods.training import figures
from holdsup.engine.methods.training.arms import build_arms
from holdsup.engine.methods.training.corpus import TrainingCorpus, relations_and_exposures
from holdsup.engine.methods.training.effects import effects_by_seed, mean_effects
from holdsup.engine.methods.training.runs import train_and_save
from holdsup.engine.methods.training.spec import InterveneConfig
from holdsup.engine.models.loading import device_name, load_model, pick_device
from holdsup.engine.workspace import Workspace
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.parallel import Processes, cores, parallel_map
from holdsup.progress import progress
from holdsup.results import Result

SCORES = ["hard_causality", "causality", "accuracy", "faithfulness", "swap_causality"]
FLOOR_SCORES = [floor for floors in FLOORS.values() for floor in floors]
MAX_SCORED_FACTS = 200  # of each relation


class ArmTask(NamedTuple):
    """One model to train and score."""

    config: InterveneConfig  # with this arm's own seed
    dose: int
    work: Path

    @property
    def name(self) -> str:
        """The name of the arm's folders."""
        return f"seed{self.config.seed}-dose{self.dose}"


class _BatchCounts(NamedTuple):
    """What an arm's batches really hold."""

    terms: pd.DataFrame  # term, mentions
    mean_pair_counts: list[float]  # for each relation


def run_intervene(config: InterveneConfig, work: Path) -> Result:
    """Train and score an arm for each seed and dose, and compare the arms of each seed.

    Each arm is left in `work`/outputs as an ordinary training run. An interrupted set resumes.
    """
    _require_scorable(config)
    tables = _run_arms(config, work)
    scores = tables["arms"]
    terms = tables["terms"]

    by_seed = effects_by_seed(scores)
    differs_between_arms = terms.groupby(["seed", "term"]).mentions.nunique() > 1
    terms_that_differ = int(differs_between_arms.sum())
    parameters = scores.parameters.max()
    metrics = mean_effects(by_seed)
    metrics["terms_that_differ"] = Metric.of(terms_that_differ)
    metrics["parameters"] = Metric.of(parameters)
    return Result(
        metrics=metrics,
        facets={"model": f"gpt-neox-{config.layers}x{config.width}", "layout": config.layout, "exposure": "exact"},
        tables={"seeds": by_seed, "arms": scores.drop(columns="parameters"), "terms": terms},
        figures={"doses": figures.draw_doses(scores)},
        notes=_notes(by_seed, parameters, terms_that_differ),
        device=device_name(pick_device(config.device)),
        outputs=work / "outputs",
    )


def _require_scorable(config: InterveneConfig) -> None:
    """Refuse a relation with too few facts for an LRE, before any time goes on training."""
    rng = np.random.default_rng(0)
    relations, _exposures = relations_and_exposures(config, rng)
    for relation in relations:
        try:
            draw_examples(relation.facts, LreConfig.examples, rng)
        except TooFewFacts as reason:
            raise HoldsupError(f"'{relation.name}' cannot be scored: {reason}", "Leave it out.") from None


def _run_arms(config: InterveneConfig, work: Path) -> dict[str, pd.DataFrame]:
    """Run the arms that are not yet finished, and return the tables `arms` and `terms` of them all."""
    work.mkdir(parents=True, exist_ok=True)
    workspace = Workspace(work)
    tasks = []
    for seed in range(config.seed, config.seed + config.seeds):
        seed_config = replace(config, seed=seed)
        tasks += [ArmTask(seed_config, dose, work) for dose in sorted(config.doses)]

    unfinished = [task for task in tasks if not workspace.has(task.name)]
    workers = training_workers(len(unfinished), config.device)
    with progress("intervene", len(unfinished)) as advance, parallel_map(_run_arm, unfinished, workers) as results:
        for task, tables in results:
            workspace.save(task.name, tables)
            advance(1)
    return concatenate_tables([workspace.load(task.name) for task in tasks])


def training_workers(runs: int, device: str) -> Processes | None:
    """Choose where runs train. One small run cannot keep two cores busy, so on the CPU each core takes its own."""
    count = min(runs, cores(), torch.get_num_threads())
    if count > 1 and pick_device(device).type == "cpu":
        return Processes(count)
    return None


def _run_arm(task: ArmTask) -> dict[str, pd.DataFrame]:
    """Train one arm, count its batches and score its relations. Return its rows of the tables `arms` and `terms`."""
    config = task.config
    arms = build_arms(config)
    corpus = arms.corpora[task.dose]
    folder = task.work / "outputs" / task.name
    finished = train_and_save(config, corpus, folder, resume_file=task.work / f"{task.name}.pt", checkpoints=1)

    model = load_model(folder, device=config.device)
    # `sweep` is handed the model and the relation themselves, so the config's names for them are placeholders.
    lre_config = LreConfig(model="-", relations=("-",), whole_grid=True, max_facts=MAX_SCORED_FACTS, seed=config.seed)
    counts = _count_batches(corpus, folder / "tokenizer.json")
    rows = []
    for number, relation in enumerate(corpus.relations):
        fact_scores = sweep(model, relation, lre_config).tables["facts"]
        row = {
            "relation": relation.name,
            "treated": number == arms.treated,
            "pair_count": counts.mean_pair_counts[number],
            **fact_scores[SCORES + FLOOR_SCORES].mean().to_dict(),
            "parameters": finished.parameters,
        }
        rows.append(row)
    tables = {"arms": with_gains(pd.DataFrame(rows)), "terms": counts.terms}
    return {name: with_labels(table, seed=config.seed, dose=task.dose) for name, table in tables.items()}


def _count_batches(corpus: TrainingCorpus, tokenizer_file: Path) -> _BatchCounts:
    """Count terms and pairs in the rows, with the scanner that `count` uses."""
    facts = [fact for relation in corpus.relations for fact in relation.facts]
    terms = list(dict.fromkeys(term for fact in facts for term in fact))
    row_count, row_length = corpus.rows.shape
    row_edges = np.arange(row_count + 1) * row_length
    units = Units.between(corpus.rows.ravel(), row_edges)
    tally = Scanner(terms, facts, Vocabulary.of_tokenizer(tokenizer_file)).count([units])

    relation_ends = np.cumsum([len(relation.facts) for relation in corpus.relations])
    pairs_by_relation = np.split(tally.pairs, relation_ends[:-1])
    return _BatchCounts(
        terms=pd.DataFrame({"term": terms, "mentions": tally.mentions}),
        mean_pair_counts=[pair_counts.mean() for pair_counts in pairs_by_relation],
    )


def _notes(by_seed: pd.DataFrame, parameters: int, terms_that_differ: int) -> list[str]:
    notes = [f"The models have {parameters:,} parameters. What holds for them need not hold for large ones."]
    if terms_that_differ > 0:
        notes.append(f"{terms_that_differ} terms are mentioned more in some arms, since a template holds them.")
    if len(by_seed) < MIN_UNITS_FOR_MEAN:
        notes.append(f"Only {len(by_seed)} seeds: an interval needs {MIN_UNITS_FOR_MEAN}.")
    weak_seeds = int((by_seed.arms_learned < 2).sum())
    if weak_seeds > 0:
        notes.append(f"In {weak_seeds} of {len(by_seed)} seeds fewer than two arms learned the facts; raise the doses.")
    return notes
