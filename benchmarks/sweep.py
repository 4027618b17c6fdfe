"""The sweep that drops losing settings early, beside the whole grid: operations, time and held-out hard causality."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import row, timed
from holdsup.engine import LreConfig, load_model, load_relations
from holdsup.engine.methods.lre.sweep import sweep

NOT_IN_THE_PAPER = ("landmark on continent", "person native language")


class Outcome(NamedTuple):
    """Holds what one relation's sweep cost, and what it found."""

    seconds: float
    operations: float
    hard_causality: float


def run(args, folder):
    """Sweep the paper's relations both ways, and print the totals."""
    model = load_model(args.model)
    relations = [relation for relation in load_relations(args.relations) if relation.name not in NOT_IN_THE_PAPER]
    relations = relations[:: args.every]
    whole = measure(model, relations, LreConfig("-", ("-",), max_facts=args.max_facts, whole_grid=True))
    rounds = measure(model, relations, LreConfig("-", ("-",), max_facts=args.max_facts))
    print(f"{model.name}, {len(relations)} relations")
    for name, outcome in (("the whole grid", whole), ("dropping settings early", rounds)):
        note = f"{outcome.operations / 1e12:.1f} TFLOP, hard causality {outcome.hard_causality:.3f}"
        row(f"  {name}", outcome.seconds, whole.seconds, note)


def measure(model, relations, config):
    """Return the total time and operations of the relations' sweeps, and their mean hard causality."""
    with count_operations() as counter:
        seconds, results = timed(lambda: [sweep(model, relation, config).tables["facts"] for relation in relations])
    return Outcome(seconds, counter.get_total_flops(), np.nanmean([facts.hard_causality.mean() for facts in results]))


def count_operations():
    """Return torch's counter of floating-point operations, taught to count oneDNN's matrix product too."""

    def onednn_operations(rows_shape, weight_shape, *_, **__):
        return 2 * math.prod(rows_shape) * weight_shape[0]

    return FlopCounterMode(display=False, custom_mapping={torch.ops.mkldnn._linear_pointwise: onednn_operations})
