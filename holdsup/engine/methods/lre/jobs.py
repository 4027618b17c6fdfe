"""One relation on one checkpoint, as a job that this process or a cluster's worker can do; and what it costs."""

import gc
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
import torch

from holdsup.engine.frames import labelled
from holdsup.engine.methods.lre.fit import Lre
from holdsup.engine.methods.lre.plan import ACCURACY_DRAWS, EDITS_WANTED, MAX_TARGETS, TooFewFacts
from holdsup.engine.methods.lre.spec import LreConfig
from holdsup.engine.methods.lre.sweep import layer_grid, rank_grid, sweep
from holdsup.engine.models.checkpoints import Checkpoint
from holdsup.engine.models.loading import device_name, load_checkpoint
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompter
from holdsup.engine.relations import Relation
from holdsup.progress import print_status

Tables = dict[str, pd.DataFrame]
LONG_SECONDS = 30  # a run expected to take longer says so first
_held: dict[Any, Model] = {}  # never more than one
_turn = threading.RLock()  # a pass rewires the model's blocks, so a worker's threads take turns


class SweepTask(NamedTuple):
    checkpoint: Checkpoint
    relation: Relation
    trial: int
    keep_map: bool


def held_model(checkpoint: Checkpoint, config: LreConfig) -> Model:
    """A worker outlives a sweep, so the files' times are part of what names its model."""
    key = checkpoint, config.device, config.dtype, *(file.stat().st_mtime_ns for file in checkpoint.files)
    if key not in _held:
        release()
        _held[key] = load_checkpoint(checkpoint, config.device, config.dtype)
    return _held[key]


def release() -> None:
    if _held:
        _held.clear()
        gc.collect()


def do(config: LreConfig, job: SweepTask) -> tuple[Tables, Lre | None]:
    with _turn:
        model, tuned = held_model(job.checkpoint, config), None
        try:
            done = sweep(model, job.relation, config, job.trial)
            tables = done.tables
            if job.keep_map and done.tuned:
                tuned = replace(done.tuned, weight=done.tuned.weight.cpu(), bias=done.tuned.bias.cpu())
        except TooFewFacts as reason:
            tables = {"skipped": pd.DataFrame({"reason": [str(reason)]})}
    tables["device"] = pd.DataFrame({"device": [device_name(model.device)]})
    label = {"relation": job.relation.name, "revision": job.checkpoint.revision, "step": job.checkpoint.step}
    tables = {name: labelled(table, **label, trial=job.trial) for name, table in tables.items()}
    return {name: table.astype({"step": "Int64"}) for name, table in tables.items()}, tuned


def operations(model: Model, relation: Relation, config: LreConfig) -> float:
    """Roughly the floating-point operations of one sweep."""
    prompt = Prompter(model, relation).prompts([], [relation.facts[0].subject])[0]
    facts = max(1, min(len(relation.facts) - config.examples, config.max_facts or len(relation.facts)))
    edits = facts * min(MAX_TARGETS, -(-EDITS_WANTED // facts)) * len(rank_grid(model, config))
    depths = [len(model.blocks) - 1 - layer for layer in layer_grid(model, config)]
    tokens = len(prompt.tail) * (0.75 * config.examples * model.width * max(depths) + edits * sum(depths))
    tokens += facts * ACCURACY_DRAWS * len(prompt.ids) * len(model.blocks)
    return 2 * tokens * model.block_parameters + 2 * 50 * facts * model.head.weight.numel()


def announce(model: Model, jobs: Mapping[str, SweepTask], config: LreConfig) -> dict[str, float]:
    """Each job's cost. A long run is announced, with its time at the speed that this device multiplies matrices."""
    relations = {job.relation.name: job.relation for job in jobs.values()}
    each = {name: operations(model, relation, config) for name, relation in relations.items()}
    costs = {name: each[job.relation.name] for name, job in jobs.items()}
    size = 4096 if model.device.type == "cuda" else 768
    matrix = torch.ones(size, size, device=model.device, dtype=model.dtype)
    for _ in range(2):  # the first product warms up
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
    total = sum(costs.values())
    if (seconds := total / (0.7 * 2 * size**3 / (time.perf_counter() - start))) > LONG_SECONDS:
        print_status(
            f"This sweep takes about {total / 1e12:,.0f} TFLOP, roughly {seconds / 60:,.0f} min. "
            "--max-facts, --layer and --rank shorten it; if interrupted, it resumes."
        )
    return costs
