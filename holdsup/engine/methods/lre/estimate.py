"""Estimating what a sweep will cost before it starts. No weights are fetched or loaded."""

from pathlib import Path

import torch

from holdsup.engine.methods.lre.cost import SHARE_OF_PEAK_SPEED, measure_flops_per_second, sweep_flops
from holdsup.engine.methods.lre.grid import layer_grid
from holdsup.engine.methods.lre.spec import LreConfig
from holdsup.engine.models.checkpoints import DEFAULT_REVISION, find_checkpoints, revisions_to_fetch
from holdsup.engine.models.hub import fetch_all_but_weights
from holdsup.engine.models.model import BYTES_PER_FLOAT
from holdsup.engine.models.outlines import ModelOutline, load_outline
from holdsup.engine.relations import load_relations
from holdsup.engine.spec import Estimate

# What an A100 is assumed to sustain: 70% of its peak in float32, and half of its peak in the 16-bit types.
GPU_FLOPS_PER_SECOND = {"float32": 14e12, "bfloat16": 156e12, "float16": 156e12}
MATRICES_PER_LAYER = 3  # the map, and the two factors of its inverse
BASE_MEMORY_BYTES = 1.5e9  # for Python, torch and one batch


def estimate_lre(config: LreConfig) -> Estimate:
    """Estimate the downloads, the memory, the arithmetic and the time of a sweep."""
    outline, checkpoint_count = _outline_and_checkpoint_count(config)
    flops_per_trial = sum(sweep_flops(outline, relation, config) for relation in load_relations(*config.relations))
    flops = flops_per_trial * config.trials * checkpoint_count
    dtype = getattr(torch, config.dtype)
    weight_bytes = outline.parameter_count * dtype.itemsize
    map_bytes = MATRICES_PER_LAYER * len(layer_grid(outline, config)) * outline.width**2 * BYTES_PER_FLOAT
    saved_bytes = outline.parameter_count * outline.dtype.itemsize
    cpu_flops_per_second = SHARE_OF_PEAK_SPEED * measure_flops_per_second(torch.device("cpu"), torch.float32)
    to_fetch = revisions_to_fetch(config.model, config.revision)
    return Estimate(
        downloads={f"{config.model}@{revision}": saved_bytes for revision in to_fetch},
        memory_bytes=BASE_MEMORY_BYTES + weight_bytes + map_bytes,
        operations=flops,
        seconds=flops / cpu_flops_per_second,
        gpu_seconds=flops / GPU_FLOPS_PER_SECOND[config.dtype],
    )


def _outline_and_checkpoint_count(config: LreConfig) -> tuple[ModelOutline, int]:
    """Return the outline of the first checkpoint, which the others share, and how many there are."""
    if Path(config.model).exists():
        checkpoints = find_checkpoints(config.model, config.revision)
        return load_outline(checkpoints[0].folder, checkpoints[0].model), len(checkpoints)
    revisions = config.revision or (DEFAULT_REVISION,)
    return load_outline(fetch_all_but_weights(config.model, revisions[0]), config.model), len(revisions)
