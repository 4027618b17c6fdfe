"""Does exposure cause linearity? Train arms that differ in one relation's exposure, and compare them by seed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from holdsup.engine import plots
from holdsup.engine.corpora.units import Units
from holdsup.engine.corpora.vocabulary import Vocabulary
from holdsup.engine.frames import labelled, stacked
from holdsup.engine.methods.counts.scanner import Scanner
from holdsup.engine.methods.lre.plan import TooFewFacts, draw_examples
from holdsup.engine.methods.lre.spec import LreConfig
from holdsup.engine.methods.lre.sweep import sweep
from holdsup.engine.methods.training.arms import write_arms
from holdsup.engine.methods.training.corpus import TrainingCorpus, relations_and_exposures
from holdsup.engine.methods.training.runs import train_run
from holdsup.engine.methods.training.spec import InterveneConfig
from holdsup.engine.models.loading import device_name, load_model, pick_device
from holdsup.engine.sampling import with_t_interval
from holdsup.engine.workspace import Workspace
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.parallel import Processes, cores, parallel_map
from holdsup.progress import progress
from holdsup.results import Figure, Result

LEARNED = 0.95  # the accuracy at which an arm has learned the facts
SCORES = ["hard_causality", "causality", "accuracy", "faithfulness", "swap_causality"]
Tables = dict[str, pd.DataFrame]


def training_workers(runs: int, device: str) -> Processes | None:
    """Choose where runs train. One small run cannot keep two cores busy, so on the CPU each core takes its own."""
    count = min(runs, cores(), torch.get_num_threads())
    return Processes(count) if count > 1 and pick_device(device).type == "cpu" else None


def run_intervene(config: InterveneConfig, work: Path) -> Result:
    """Each arm is left in `work`/outputs as an ordinary training run. An interrupted set resumes."""
    _require_scorable(config)
    work.mkdir(parents=True, exist_ok=True)
    space, seeds = Workspace(work), range(config.seed, config.seed + config.seeds)
    arms = {f"seed{seed}-dose{dose}": (seed, dose) for seed in seeds for dose in sorted(config.doses)}
    jobs = [
        (replace(config, seed=seed), dose, name, work) for name, (seed, dose) in arms.items() if not space.has(name)
    ]
    workers = training_workers(len(jobs), config.device)
    with progress("intervene", len(jobs)) as advance, parallel_map(lambda job: _arm(*job), jobs, workers) as results:
        for _, (name, done) in results:
            space.save(name, done)
            advance(1)
    gathered = stacked([space.load(name) for name in arms])
    scores, terms = gathered["arms"], gathered["terms"]
    metrics, by_seed = effects(scores)
    differing = int((terms.groupby(["seed", "term"]).mentions.nunique() > 1).sum())
    metrics |= {"terms_that_differ": Metric.of(differing), "parameters": Metric.of(scores.parameters.max())}
    notes = [
        f"The models have {scores.parameters.max():,} parameters. What holds for them need not hold for large ones."
    ]
    if differing:
        notes.append(f"{differing} terms are mentioned more in some arms, since a template holds them.")
    if (few := int((by_seed.arms_learned < 2).sum())) > 0:
        notes.append(f"In {few} of {len(by_seed)} seeds fewer than two arms learned the facts; raise the doses.")
    facets = {"model": f"gpt-neox-{config.layers}x{config.width}", "layout": config.layout, "exposure": "exact"}
    tables = {"seeds": by_seed, "arms": scores.drop(columns="parameters"), "terms": terms}
    device = device_name(pick_device(config.device))
    return Result(metrics, facets, tables, {"doses": _draw(scores)}, notes, device, work / "outputs")


def _require_scorable(config: InterveneConfig) -> None:
    """Before any training, and not after it."""
    rng = np.random.default_rng(0)
    for relation in relations_and_exposures(config, rng)[0]:
        try:
            draw_examples(relation.facts, LreConfig.examples, rng)
        except TooFewFacts as reason:
            raise HoldsupError(f"'{relation.name}' cannot be scored: {reason}", "Leave it out.") from None


def _arm(config: InterveneConfig, dose: int, name: str, work: Path) -> tuple[str, Tables]:
    treated, arms = write_arms(config)
    corpus, folder = arms[dose], work / "outputs" / name
    trained = train_run(config, corpus, folder, work / f"{name}.pt", 1, lambda _: None)
    model = load_model(folder, device=config.device)
    scoring = LreConfig("-", ("-",), max_facts=200, seed=config.seed)
    terms, pair_counts = _counted(corpus, folder)
    rows = [
        {"relation": relation.name, "treated": number == treated, "pair_count": pair_counts[number]}
        | sweep(model, relation, scoring).tables["facts"][SCORES].mean().to_dict()
        for number, relation in enumerate(corpus.relations)
    ]
    tables = {"arms": pd.DataFrame(rows).assign(parameters=trained.parameters), "terms": terms}
    return name, {key: labelled(table, seed=config.seed, dose=dose) for key, table in tables.items()}


def _counted(corpus: TrainingCorpus, folder: Path) -> tuple[pd.DataFrame, list[float]]:
    """What the batches really hold: each term's mentions, and each relation's mean pair count."""
    facts = [fact for relation in corpus.relations for fact in relation.facts]
    terms = list(dict.fromkeys(term for fact in facts for term in fact))
    units = Units.between(corpus.rows.ravel(), np.arange(len(corpus.rows) + 1) * corpus.rows.shape[1])
    tally = Scanner(terms, facts, Vocabulary.of_tokenizer(folder / "tokenizer.json")).count([units])
    by_relation = np.split(tally.pairs, np.cumsum([len(relation.facts) for relation in corpus.relations])[:-1])
    return pd.DataFrame({"term": terms, "mentions": tally.mentions}), [part.mean() for part in by_relation]


def paired(differences: pd.Series, reason: str) -> Metric:
    """The mean over seeds, with its t interval."""
    known = differences.dropna().astype(float)
    if len(known) < 2:
        return Metric(None, n=len(known), reason=reason)
    return with_t_interval(known.mean(), known.sem(), len(known) - 1, len(known))


def effects(scores: pd.DataFrame) -> tuple[dict[str, Metric], pd.DataFrame]:
    rows = []
    for seed, group in scores.groupby("seed"):
        treated = group[group.treated].sort_values("dose")
        change = treated[SCORES].iloc[-1] - treated[SCORES].iloc[0]
        learned = treated.hard_causality[treated.accuracy >= LEARNED]
        others = group[~group.treated].groupby("dose").hard_causality.mean()
        rows.append({
            "seed": seed, "relation": treated.relation.iloc[0], "arms_learned": len(learned),
            "effect": change.hard_causality, "effect_soft": change.causality, "accuracy_difference": change.accuracy,
            "effect_at_equal_accuracy": learned.iloc[-1] - learned.iloc[0] if len(learned) > 1 else np.nan,
            "placebo": others.iloc[-1] - others.iloc[0] if len(others) else np.nan,
        })  # fmt: skip
    by_seed = pd.DataFrame(rows)
    reasons = {
        "effect_at_equal_accuracy": "fewer than two seeds have two arms that learned",
        "placebo": "no relation is untreated",
    }
    return {
        name: paired(by_seed[name], reasons.get(name, "no edit could be scored")) for name in by_seed.columns[3:]
    }, by_seed


def _draw(scores: pd.DataFrame) -> Figure:
    treated, doses = scores[scores.treated], sorted(set(scores.dose))
    untreated = scores[~scores.treated].groupby(["dose", "seed"]).hard_causality.mean()
    panels = {
        "treated: hard causality": treated.pivot(index="dose", columns="seed", values="hard_causality"),
        "treated: accuracy": treated.pivot(index="dose", columns="seed", values="accuracy"),
        "untreated: hard causality": untreated.unstack().reindex(doses),
    }
    with plots.canvas(7.6, 2.9, 3, sharey=True) as (figure, all_axes):
        for axes, (title, table) in zip(all_axes, panels.items(), strict=True):
            axes.plot(range(len(doses)), table.to_numpy(), color="#999999", linewidth=0.8, marker=".")
            axes.plot(range(len(doses)), table.mean(axis=1).to_numpy(), "o-", color="C0", linewidth=2)
            axes.set_xticks(range(len(doses)), [f"{dose:,}" for dose in doses])
            axes.set(title=title, xlabel="statements of each treated fact", ylim=(-0.03, 1.03))
        return plots.finish(figure, "Each thin line is a seed, and the thick one their mean.")
