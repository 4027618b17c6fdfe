"""The whole sweep: checkpoints, relations and trials, gathered into one result."""

import gc
import re
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from holdsup.engine.checkpoints import Checkpoint, find_checkpoints
from holdsup.engine.intervals import interval, resample
from holdsup.engine.lre import figures
from holdsup.engine.lre.plan import ACCURACY_DRAWS, EDITS_WANTED, MAX_TARGETS, TooFewFacts
from holdsup.engine.lre.prompts import Prompter
from holdsup.engine.lre.spec import SCORES, LreConfig
from holdsup.engine.lre.sweep import layer_grid, rank_grid, sweep
from holdsup.engine.models import Model, Weights, device_name, identify, load_checkpoint, pick_device
from holdsup.engine.relations import Relation, cleaning_report, load_relations
from holdsup.engine.spec import Result
from holdsup.engine.workspace import Workspace, workspace
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.progress import progress, say

LONG_SECONDS = 30  # a run expected to take longer says so first
Tables = dict[str, pd.DataFrame]


def run_lre(config: LreConfig, work: Path | None = None) -> Result:
    """With a `work` folder, an interrupted sweep resumes at the relation where it stopped."""
    relations = load_relations(*config.relations)
    checkpoints = find_checkpoints(config.model, config.revision)
    parts: list[Tables] = []
    with workspace(work) as space:
        for checkpoint in checkpoints:
            parts += _sweep_checkpoint(checkpoint, checkpoints, relations, config, space)
            gc.collect()  # so that two models are never in memory together
    names = dict.fromkeys(name for part in parts for name in part)
    tables = {name: pd.concat([part[name] for part in parts if name in part], ignore_index=True) for name in names}
    skipped = tables.get("skipped", pd.DataFrame(columns=["relation", "reason"]))
    notes = [f"Skipped '{name}': {why}." for name, why in skipped[["relation", "reason"]].drop_duplicates().values]
    last = checkpoints[-1]
    if "facts" not in tables or not (tables["facts"].revision == last.revision).any():
        raise HoldsupError("no relation could be scored. " + " ".join(notes), "Add facts, or lower --examples.")

    tables["relations"], metrics = _summarise(tables["facts"], relations, config.seed)
    rows = [(c.revision, c.step, *identify(c)) for c in checkpoints]
    tables["checkpoints"] = pd.DataFrame(rows, columns=["revision", "step", *Weights._fields]).astype({"step": "Int64"})
    metrics["parameters"] = Metric.of(rows[-1][3])
    for _, same in tables["checkpoints"].groupby("fingerprint").revision:
        notes += [f"These revisions hold identical weights: {', '.join(same)}."] * (len(same) > 1)
    notes += cleaning_report(relations) + _remarks(tables, config)
    facets = {"model": last.model, "revision": last.revision, "model_fingerprint": rows[-1][2]}
    facets |= {"protocol": config.protocol, "dtype": config.dtype}
    device = device_name(pick_device(config.device))
    outputs = work / "outputs" if work and config.save_maps else None
    return Result(metrics, facets, tables, figures.draw(tables), notes, device, outputs)


def _sweep_checkpoint(
    checkpoint: Checkpoint, every: list[Checkpoint], relations: list[Relation], config: LreConfig, space: Workspace
) -> list[Tables]:
    jobs = {
        f"{every.index(checkpoint)}-{number}-{trial}": (relation, trial)
        for number, relation in enumerate(relations)
        for trial in range(config.trials)
    }
    if pending := [name for name in jobs if not space.has(name)]:
        model = load_checkpoint(checkpoint, config.device, config.dtype)
        costs = {name: _operations(model, jobs[name][0], config) for name in pending}
        if not space.announced:
            space.announced = True
            _announce(model, sum(costs.values()) * (len(every) - every.index(checkpoint)), len(jobs) - len(pending))
        with progress(f"lre {checkpoint.model} {checkpoint.revision}", sum(costs.values())) as advance:
            for name in pending:
                relation, trial = jobs[name]
                keep = config.save_maps and checkpoint is every[-1] and trial == 0
                tables = _sweep_relation(model, relation, config, trial, space.folder / "outputs" / name if keep else None)
                label = {"relation": relation.name, "revision": checkpoint.revision, "step": checkpoint.step}
                label["trial"] = trial
                space.save(name, {
                    key: table.assign(**label).astype({"step": "Int64"})[[*label, *table]] for key, table in tables.items()
                })  # fmt: skip
                advance(costs[name])
    return [space.load(name) for name in jobs]


def _sweep_relation(model: Model, relation: Relation, config: LreConfig, trial: int, keep: Path | None) -> Tables:
    try:
        done = sweep(model, relation, config, trial)
    except TooFewFacts as reason:
        return {"skipped": pd.DataFrame({"reason": [str(reason)]})}
    if keep and done.tuned:
        keep.parent.mkdir(exist_ok=True)
        number = keep.name.split("-")[1]  # names that differ only in punctuation must not share a file
        done.tuned.save(keep.with_name(f"{number}-{re.sub(r'[^a-zA-Z0-9]+', '_', relation.name)[:80]}.safetensors"))
    return done.tables


def _operations(model: Model, relation: Relation, config: LreConfig) -> float:
    """Roughly the floating-point operations of one sweep."""
    prompt = Prompter(model, relation).prompts([], [relation.facts[0].subject])[0]
    facts = max(1, min(len(relation.facts) - config.examples, config.max_facts or len(relation.facts)))
    edits = facts * min(MAX_TARGETS, -(-EDITS_WANTED // facts)) * len(rank_grid(model, config))
    depths = [len(model.blocks) - 1 - layer for layer in layer_grid(model, config)]
    tokens = len(prompt.tail) * (0.75 * config.examples * model.width * max(depths) + edits * sum(depths))
    tokens += facts * ACCURACY_DRAWS * len(prompt.ids) * len(model.blocks)
    return 2 * tokens * model.block_parameters + 2 * 50 * facts * model.head.weight.numel()


def _announce(model: Model, operations: float, stored: int) -> None:
    size = 4096 if model.device.type == "cuda" else 768
    matrix = torch.ones(size, size, device=model.device, dtype=model.dtype)
    for _ in range(2):  # the first product warms up
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
    seconds = operations / (0.6 * 2 * size**3 / (time.perf_counter() - start))
    if stored:
        say(f"Resuming: {stored} relations of this checkpoint are already done.")
    if seconds > LONG_SECONDS:
        say(
            f"This sweep takes about {operations / 1e12:,.0f} TFLOP, roughly {seconds / 60:,.0f} min on "
            f"{device_name(model.device)}. --max-facts, --layer and --rank shorten it; if interrupted, it resumes."
        )


def _summarise(facts: pd.DataFrame, relations: list[Relation], seed: int) -> tuple[pd.DataFrame, dict[str, Metric]]:
    """Per relation and checkpoint, means with intervals over subjects; and their mean at the last checkpoint."""
    by_name, scores = {relation.name: relation for relation in relations}, list(SCORES)
    rng = np.random.default_rng(seed)
    rows, draws = [], []
    for (revision, name), group in facts.groupby(["revision", "relation"], sort=False):
        by_subject = group.groupby("subject")[scores]
        sums, counts = by_subject.sum().to_numpy(), by_subject.count().to_numpy()
        weights = resample(len(sums), rng)
        with np.errstate(invalid="ignore"):
            means, resampled = sums.sum(0) / counts.sum(0), (weights @ sums) / (weights @ counts)
        row = {"relation": name, "revision": revision, "step": group.step.iloc[0], "type": by_name[name].type}
        row |= {"facts": len(by_name[name].facts), "scored": len(group.drop_duplicates(["subject", "object"]))}
        row |= dict(zip(scores, means, strict=True))
        for score in ("causality", "hard_causality", "faithfulness", "accuracy"):
            row[f"{score}_low"], row[f"{score}_high"] = interval(resampled[:, scores.index(score)])
        rows.append(row)
        draws.append(np.where(np.isnan(resampled), means, resampled))
    table = pd.DataFrame(rows).astype({"step": "Int64"})
    last = table[table.revision == table.revision.iloc[-1]]
    metrics = {"relations": Metric.of(len(last)), "facts": Metric.of(last.scored.sum())}
    for column, score in enumerate(scores):
        defined = last[score].dropna()
        bounds = interval(np.mean([draws[i][:, column] for i in defined.index], 0)) if len(defined) else (None, None)
        reason = "no fact has a target with another first object token"
        metrics[score] = Metric.of(defined.mean(), *bounds, n=len(defined), reason=reason)
    return table, metrics


def _remarks(tables: Tables, config: LreConfig) -> list[str]:
    facts = tables["facts"]
    facts = facts[(facts.revision == facts.revision.iloc[-1]) & (facts.trial == facts.trial.iloc[-1])]
    objects = facts.drop_duplicates(["relation", "object"])
    seen = Counter({
        "objects share their first token with another": objects.duplicated(["relation", "first_token"], keep=False).sum(),
        "facts have no edit to score, and no causality": facts.causality.isna().sum(),
    })  # fmt: skip
    notes = [f"{n} {what}." for what, n in (+seen).items()]
    if config.max_facts and (tables["relations"].facts - config.examples > config.max_facts).any():
        notes.append(f"At most {config.max_facts} facts of each relation were scored, as a seeded sample.")
    if len(tables["checkpoints"]) > 1:
        notes.append("The metrics are those of the last checkpoint; the table `relations` has every one.")
    return notes
