"""The layers, ranks and betas that a sweep tries."""

import numpy as np

from holdsup.engine.methods.lre.fit import layer_indices
from holdsup.engine.methods.lre.spec import LreConfig
from holdsup.engine.models.model import Model

BETAS = np.arange(21) * 0.25  # 0 to 5
SMALLEST_RANK_EXPONENT = 2  # the default ranks are 4, 8, 16 and so on


def layer_grid(model: Model, config: LreConfig) -> list[int]:
    """Return the layers to try, lowest first: those that the config names, or else all."""
    return layer_indices(model, config.layer) if config.layer else list(model.layers)


def rank_grid(model: Model, config: LreConfig) -> list[int]:
    """Return the ranks to try, lowest first: the config's, or else powers of two. All are capped at the width."""
    exponent_beyond_width = model.width.bit_length()
    powers_of_two = [2**exponent for exponent in range(SMALLEST_RANK_EXPONENT, exponent_beyond_width + 1)]
    ranks = config.rank or powers_of_two
    return sorted({min(rank, model.width) for rank in ranks})
