"""What every reader gives: tasks that yield batches of units."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Units(NamedTuple):
    """Whole sequences or documents: unit k is ids[begins[k]:ends[k]]."""

    ids: np.ndarray
    begins: np.ndarray
    ends: np.ndarray
    size: int  # tokens, or bytes of text

    @classmethod
    def between(cls, ids: np.ndarray, edges: np.ndarray, size: int | None = None) -> "Units":
        edges = edges.astype(np.int64)
        return cls(ids, edges[:-1], edges[1:], int(edges[-1] - edges[0]) if size is None else size)


class Task(NamedTuple):
    """A part of a corpus that one thread or one cluster worker reads by itself."""

    read: Callable[[], Iterator[Units]]
    weight: int  # bytes on disk, for progress
    reaches: Sequence[tuple[Path, int]] = ()  # files that it reads in order, and up to which byte
    bucket: int = 0  # the first of the steps that has seen it
