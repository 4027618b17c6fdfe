"""The whole sweep: checkpoints, relations and trials, gathered into one result."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from holdsup.engine.frames import stacked
from holdsup.engine.methods.lre import figures
from holdsup.engine.methods.lre.jobs import SweepTask, Tables, announce, do, held_model, release
from holdsup.engine.methods.lre.spec import SCORES, LreConfig
from holdsup.engine.models.checkpoints import find_checkpoints
from holdsup.engine.models.loading import Weights, identify
from holdsup.engine.relations import Relation, cleaning_report, load_relations
from holdsup.engine.sampling import interval, resample
from holdsup.engine.workspace import Workspace, workspace
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.parallel import Cluster, parallel_map
from holdsup.progress import print_status, progress
from holdsup.results import Result


def run_lre(config: LreConfig, work: Path | None = None) -> Result:
    """With a `work` folder, an interrupted sweep resumes at the relation where it stopped."""
    relations = load_relations(*config.relations)
    checkpoints = find_checkpoints(config.model, config.revision)
    jobs = {
        f"{place}-{number}-{trial}": SweepTask(
            checkpoint, relation, trial, config.save_maps and checkpoint is checkpoints[-1] and not trial
        )
        for place, checkpoint in enumerate(checkpoints)
        for number, relation in enumerate(relations)
        for trial in range(config.trials)
    }
    with workspace(work) as space:
        _sweep_all(jobs, config, space)
        parts = [space.load(name) for name in jobs]
    tables = stacked(parts)
    devices = tables.pop("device").device.unique()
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
        if len(same) > 1:
            notes.append(f"These revisions hold identical weights: {', '.join(same)}.")
    notes += cleaning_report(relations) + _remarks(tables, config)
    facets = {"model": last.model, "revision": last.revision, "model_fingerprint": rows[-1][2]}
    facets |= {"protocol": config.protocol, "dtype": config.dtype}
    device = ", ".join(devices)
    outputs = work / "outputs" if work and config.save_maps else None
    return Result(metrics, facets, tables, figures.draw(tables), notes, device, outputs)


def _do_named(config: LreConfig, named_task: tuple[str, SweepTask]) -> Any:
    return do(config, named_task[1])


def _sweep_all(jobs: dict[str, SweepTask], config: LreConfig, space: Workspace) -> None:
    if not (pending := {name: job for name, job in jobs.items() if not space.has(name)}):
        return
    if len(pending) < len(jobs):
        print_status(f"Resuming: {len(jobs) - len(pending)} of {len(jobs)} relations are already done.")
    costs = dict.fromkeys(pending, 1.0)
    try:
        if not config.cluster:
            costs = announce(held_model(next(iter(pending.values())).checkpoint, config), pending, config)
        workers = Cluster(config.cluster) if config.cluster else None
        with (
            progress(f"lre {next(iter(jobs.values())).checkpoint.model}", sum(costs.values())) as advance,
            parallel_map(partial(_do_named, config), pending.items(), workers) as results,
        ):
            for (name, _), (tables, tuned) in results:
                if tuned:  # the number keeps apart names that differ only in punctuation
                    (folder := space.folder / "outputs").mkdir(exist_ok=True)
                    plain = re.sub(r"[^a-zA-Z0-9]+", "_", tuned.relation.name)[:80]
                    tuned.save(folder / f"{name.split('-')[1]}-{plain}.safetensors")
                space.save(name, tables)
                advance(costs[name])
    finally:
        release()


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
        own = [draws[row][:, column] for row in defined.index]
        low, high = interval(np.mean(own, 0)) if own else (np.nan, np.nan)
        reason = "no fact has a target with another first object token"
        metrics[score] = Metric.of(defined.mean(), low, high, len(defined), reason)
    return table, metrics


def _remarks(tables: Tables, config: LreConfig) -> list[str]:
    facts = tables["facts"]
    facts = facts[(facts.revision == facts.revision.iloc[-1]) & (facts.trial == facts.trial.iloc[-1])]
    objects = facts.drop_duplicates(["relation", "object"])
    notes = []
    if alike := objects.duplicated(["relation", "first_token"], keep=False).sum():
        notes.append(f"{alike} objects share their first token with another.")
    if unscored := facts.causality.isna().sum():
        notes.append(f"{unscored} facts have no edit to score, and no causality.")
    if config.max_facts and (tables["relations"].facts - config.examples > config.max_facts).any():
        notes.append(f"At most {config.max_facts} facts of each relation were scored, as a seeded sample.")
    if len(tables["checkpoints"]) > 1:
        notes.append("The metrics are those of the last checkpoint; the table `relations` has every one.")
    return notes
