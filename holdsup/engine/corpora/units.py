"""What every reader gives: tasks that yield batches of units. A unit is a training sequence or a document."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Units(NamedTuple):
    """A batch of whole sequences or documents. Unit k is ids[begins[k]:ends[k]]."""

    ids: np.ndarray
    begins: np.ndarray
    ends: np.ndarray
    size: int  # tokens, or bytes of text

    @classmethod
    def between(cls, ids: np.ndarray, edges: np.ndarray, size: int | None = None) -> "Units":
        """Make units that follow one another, so that unit k is ids[edges[k]:edges[k + 1]]."""
        edges = edges.astype(np.int64)
        if size is None:
            size = int(edges[-1] - edges[0])
        return cls(ids, begins=edges[:-1], ends=edges[1:], size=size)

    def kernel_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the ids, begins and ends in the few types that the kernels take.

        Numba compiles a function again for each exact array type, so the ids become one of only two.
        """
        layout: Any = ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE"]
        id_type = np.uint16 if self.ids.itemsize <= 2 else np.uint32
        ids = np.require(self.ids, id_type, layout)
        begins = np.require(self.begins, np.int64, layout)
        ends = np.require(self.ends, np.int64, layout)
        return ids, begins, ends


class ReadExtent(NamedTuple):
    """How far a task reads into a file that it reads in order."""

    path: Path
    end_byte: int


class ReadTask(NamedTuple):
    """A part of a corpus that one thread or one cluster worker reads by itself."""

    read: Callable[[], Iterator[Units]]
    disk_bytes: int  # for showing progress
    extents: Sequence[ReadExtent] = ()  # so that the files can be hashed as they are read
    step_index: int = 0  # which of the steps asked for is the first to have trained on this part


def edges_from_lengths(lengths: np.ndarray) -> np.ndarray:
    """Return the edges of pieces of these lengths laid end to end: 0, and then where each piece ends."""
    return np.concatenate([[0], np.cumsum(lengths)])
