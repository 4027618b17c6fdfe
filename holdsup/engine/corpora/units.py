"""What every reader gives: tasks that yield batches of units."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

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

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For compiled code, which is compiled once for each exact array type; so ids become one of two."""
        plain: Any = ["C", "A", "W"]
        ids = np.require(self.ids, np.uint16 if self.ids.itemsize <= 2 else np.uint32, plain)
        return ids, np.require(self.begins, np.int64, plain), np.require(self.ends, np.int64, plain)


class Task(NamedTuple):
    """A part of a corpus that one thread or one cluster worker reads by itself."""

    read: Callable[[], Iterator[Units]]
    weight: int  # bytes on disk, for progress
    reaches: Sequence[tuple[Path, int]] = ()  # files that it reads in order, and up to which byte
    bucket: int = 0  # the first of the steps that has seen it
