"""The layers, ranks and betas that a sweep tries."""

import numpy as np

from holdsup.engine.methods.lre.fit import layer_indices
from holdsup.engine.methods.lre.rank_choice import default_ranks
from holdsup.engine.methods.lre.spec import LreConfig
from holdsup.engine.models.model import Model

BETAS = np.arange(21) * 0.25  # 0 to 5


def layer_grid(model: Model, config: LreConfig) -> list[int]:
    """Return the layers to try, lowest first: those that the config names, or else all."""
    return layer_indices(model, config.layer) if config.layer else list(model.layers)


def rank_grid(model: Model, config: LreConfig) -> list[int]:
    """Return the ranks to try, lowest first: the config's, or else powers of two. All are capped at the width."""
    ranks = config.rank or default_ranks(model.width)
    return sorted({min(rank, model.width) for rank in ranks})
