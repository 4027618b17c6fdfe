"""Seeded random streams."""

import zlib

import numpy as np


def random_stream(seed: int, trial: int, relation: str, purpose: str) -> np.random.Generator:
    """Return the random stream for one purpose in one relation and trial.

    Each choice has its own stream, so adding a relation or an option changes no other choice.
    """
    return np.random.default_rng([seed, trial, zlib.crc32(relation.encode()), zlib.crc32(purpose.encode())])
