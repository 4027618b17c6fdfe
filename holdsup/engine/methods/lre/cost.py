"""Estimating the work of a sweep, to drive its progress bar and to warn of a long wait."""

import functools
import time
from collections.abc import Sequence

import torch

from holdsup.engine.methods.lre.grid import BETAS, layer_grid, rank_grid
from holdsup.engine.methods.lre.plan import ACCURACY_DRAWS, target_slots
from holdsup.engine.methods.lre.rounds import FACTS_TO_CHOOSE_BETA
from holdsup.engine.methods.lre.spec import LreConfig
from holdsup.engine.methods.lre.tasks import SweepTask
from holdsup.engine.models.model import Model
from holdsup.engine.models.products import multiply
from holdsup.engine.models.prompts import Prompter
from holdsup.engine.relations import Relation
from holdsup.progress import print_status

LONG_SECONDS = 30  # a run that is expected to take longer says so first
FLOPS_PER_WEIGHT = 2  # a multiplication and an addition
JACOBIAN_ROW_COST = 0.75  # of one row's backward pass, as a share of a forward pass
EDITS_ON_WHOLE_GRID = 24  # the rounds of a sweep cost about as much as trying every setting on this many edits
RUNS_AT_WINNER = 3.5  # of each edit: the map's, the random one and the swap, and for some the tuned map's
WINNER_DEPTH = 0.75  # the share of the blocks that lie above a winning layer, as a rule
LAYERS_CHOSEN = 3  # by one fold or another
UNEMBEDDINGS_PER_FACT = 9
SHARE_OF_PEAK_SPEED = 0.7  # that a sweep reaches
GPU_TIMING_MATRIX_SIZE = 4096
CPU_TIMING_MATRIX_SIZE = 768
TIMED_PRODUCTS = 5  # the first warms up, and another job may interrupt any one


def estimate_task_flops(model: Model, tasks: Sequence[SweepTask], config: LreConfig) -> dict[str, float]:
    """Estimate the floating-point operations of each task, by its name."""
    relations = {task.relation.name: task.relation for task in tasks}
    flops_by_relation = {name: sweep_flops(model, relation, config) for name, relation in relations.items()}
    return {task.name: flops_by_relation[task.relation.name] for task in tasks}


def announce_if_long(model: Model, total_flops: float) -> None:
    """Say how long a run will take, if that is long at the speed at which this device multiplies matrices."""
    seconds = total_flops / (SHARE_OF_PEAK_SPEED * measure_flops_per_second(model.device, model.dtype))
    if seconds > LONG_SECONDS:
        print_status(
            f"This sweep takes about {total_flops / 1e12:,.0f} TFLOP, roughly {seconds / 60:,.0f} min. "
            "--max-facts, --layer and --rank shorten it; if interrupted, it resumes."
        )


def sweep_flops(model: Model, relation: Relation, config: LreConfig) -> float:
    """Estimate the floating-point operations of one relation's sweep."""
    (prompt,) = Prompter(model, relation, config.chat).prompts([], [relation.facts[0].subject])
    fact_count = len(relation.facts) - config.examples
    if config.max_facts:
        fact_count = min(fact_count, config.max_facts)
    fact_count = max(1, fact_count)
    edit_count = fact_count * target_slots(fact_count)
    blocks_after_layer = [len(model.blocks) - 1 - layer for layer in layer_grid(model, config)]
    edits_at_every_setting = edit_count if config.whole_grid else min(edit_count, EDITS_ON_WHOLE_GRID)
    beta_fact_count = fact_count if config.whole_grid else min(fact_count, FACTS_TO_CHOOSE_BETA)

    # A step is one token going through one block.
    fit_steps_per_token = JACOBIAN_ROW_COST * config.examples * model.width * max(blocks_after_layer)
    choice_steps_per_token = edits_at_every_setting * len(rank_grid(model, config)) * sum(blocks_after_layer)
    winner_steps_per_token = RUNS_AT_WINNER * edit_count * WINNER_DEPTH * max(blocks_after_layer)
    tail_steps = len(prompt.tail) * (fit_steps_per_token + choice_steps_per_token + winner_steps_per_token)
    accuracy_steps = fact_count * ACCURACY_DRAWS * len(prompt.ids) * len(model.blocks)
    unembeddings = UNEMBEDDINGS_PER_FACT * fact_count + LAYERS_CHOSEN * len(BETAS) * beta_fact_count

    block_flops = FLOPS_PER_WEIGHT * (tail_steps + accuracy_steps) * model.parameters_per_block
    return block_flops + FLOPS_PER_WEIGHT * unembeddings * model.head.weight.numel()


@functools.cache
def measure_flops_per_second(device: torch.device, dtype: torch.dtype) -> float:
    """Return the best speed of a few products of matrices on this device."""
    size = GPU_TIMING_MATRIX_SIZE if device.type == "cuda" else CPU_TIMING_MATRIX_SIZE
    matrix = torch.ones(size, size, device=device, dtype=dtype)

    def time_one_product() -> float:
        start = time.perf_counter()
        multiply(matrix, matrix)[0, 0].item()  # reading a value waits for a GPU to finish
        return time.perf_counter() - start

    return FLOPS_PER_WEIGHT * size**3 / min(time_one_product() for _ in range(TIMED_PRODUCTS))
