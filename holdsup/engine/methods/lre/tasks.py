"""One relation on one checkpoint, as a task that this process or a cluster's worker can run."""

import gc
import threading
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from holdsup.engine.frames import with_labels
from holdsup.engine.methods.lre.fit import Lre
from holdsup.engine.methods.lre.plan import TooFewFacts
from holdsup.engine.methods.lre.spec import LreConfig
from holdsup.engine.methods.lre.sweep import SweepResult, sweep
from holdsup.engine.models.checkpoints import Checkpoint
from holdsup.engine.models.loading import device_name, load_checkpoint
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompt_formats import template_fingerprint
from holdsup.engine.relations import Relation


@dataclass(frozen=True)
class SweepTask:
    """Asks for one trial of one relation on one checkpoint."""

    checkpoint: Checkpoint
    checkpoint_number: int
    relation: Relation
    relation_number: int
    trial: int
    keep_map: bool  # the tuned map is sent back with the tables

    @property
    def name(self) -> str:
        """The name under which its tables are kept, so that an interrupted run can resume."""
        return f"{self.checkpoint_number}-{self.relation_number}-{self.trial}"


class _ModelKey(NamedTuple):
    """Tells one loaded model from another."""

    checkpoint: Checkpoint
    device: str
    dtype: str
    file_times: tuple[int, ...]  # a worker outlives a sweep, and the files may have changed by the next


_model_cache: dict[_ModelKey, Model] = {}  # never holds more than one
_model_lock = threading.RLock()  # a pass rewires the model's blocks, so a worker's threads take turns


def get_or_load_model(checkpoint: Checkpoint, config: LreConfig) -> Model:
    """Return this checkpoint's model if it is the one in memory, or else load it in that one's place."""
    file_times = tuple(file.stat().st_mtime_ns for file in checkpoint.files)
    key = _ModelKey(checkpoint, config.device, config.dtype, file_times)
    if key not in _model_cache:
        unload_model()
        _model_cache[key] = load_checkpoint(checkpoint, config.device, config.dtype)
    return _model_cache[key]


def unload_model() -> None:
    """Free the memory of the model that is loaded, if there is one."""
    if _model_cache:
        _model_cache.clear()
        gc.collect()


def run_task(config: LreConfig, task: SweepTask) -> SweepResult:
    """Sweep one relation, and label every table with the task that it is from.

    The table `setup` says where it ran, and which chat template the model has. A relation with too few facts gives
    the table `skipped` in place of scores.
    """
    tuned_map = None
    with _model_lock:
        model = get_or_load_model(task.checkpoint, config)
        try:
            result = sweep(model, task.relation, config, task.trial)
        except TooFewFacts as reason:
            tables = {"skipped": pd.DataFrame({"reason": [str(reason)]})}
        else:
            tables = result.tables
            if task.keep_map and result.tuned_map is not None:
                tuned_map = _on_cpu(result.tuned_map)
        setup = {"device": device_name(model.device), "chat_template": template_fingerprint(model)}
    tables["setup"] = pd.DataFrame([setup], dtype="string")
    labelled_tables = {name: _with_task_columns(table, task) for name, table in tables.items()}
    return SweepResult(labelled_tables, tuned_map)


def _on_cpu(lre: Lre) -> Lre:
    return replace(lre, weight=lre.weight.cpu(), bias=lre.bias.cpu())


def _with_task_columns(table: pd.DataFrame, task: SweepTask) -> pd.DataFrame:
    checkpoint = task.checkpoint
    table = with_labels(
        table, relation=task.relation.name, revision=checkpoint.revision, step=checkpoint.step, trial=task.trial
    )
    return table.astype({"step": "Int64"})  # whole numbers that may be missing
