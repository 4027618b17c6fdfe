"""Megatron and GPT-NeoX .bin and .idx files, as documents or in the order of training."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from holdsup.engine.corpora.finding import shuffle_files
from holdsup.engine.corpora.rows import Listed, Rows, Shard, Stream, StreamRows
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.text import blaming
from holdsup.engine.corpora.units import Units
from holdsup.errors import HoldsupError

HEADER = struct.Struct("<9sQBQQ")
DTYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2"}  # 6 and 7 are floats
REFETCH = "One of the files is cut short or from another dataset: fetch them again."


class Index:
    """Reads parts of an .idx as they are needed, since one can run to gigabytes."""

    def __init__(self, data: Path, vocabulary: int) -> None:
        self.path = data.with_suffix(".idx")
        if not self.path.is_file():
            raise HoldsupError(f"there is no {self.path.name} beside it", "Fetch that too.", data)
        with open(self.path, "rb") as file:
            magic, version, code, n, d = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size))
        if (magic, version) != (b"MMIDIDX\0\0", 1) or code not in DTYPES:
            raise HoldsupError("this is not a version 1 MMIDIDX index of token ids", "Check --format.", self.path)
        if not n or self.path.stat().st_size - HEADER.size - 8 * d not in (12 * n, 13 * n):  # 13: multimodal
            raise HoldsupError(f"its size does not fit its {n:,} sequences", REFETCH, self.path)
        self.sequences, self.boundaries, dtype = n, d, np.dtype(DTYPES[code])
        size = data.stat().st_size
        self.stream = Stream([Shard(data, 0, size // dtype.itemsize)], dtype, vocabulary)
        if (end := int(self._array(4 * n, "<i8", n)[-1]) + int(self._array(0, "<i4", n)[-1]) * dtype.itemsize) != size:
            raise HoldsupError(f"it has {size:,} bytes, and its index says {end:,}", REFETCH, data)

    def _array(self, offset: int, dtype: str, count: int) -> np.ndarray:
        return np.memmap(self.path, dtype, "r", HEADER.size + offset, (count,))

    def spans(self, sequences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where those sequences begin and end, in tokens."""
        n = self.sequences
        if len(sequences) and not 0 <= sequences.min() <= sequences.max() < n:
            raise HoldsupError(f"a sequence beyond its {n:,} is asked for", REFETCH, self.path)
        begins = np.array(self._array(4 * n, "<i8", n)[sequences]) // self.stream.dtype.itemsize
        ends = begins + self._array(0, "<i4", n)[sequences]
        if ((begins < 0) | (ends < begins) | (ends > len(self.stream))).any():
            raise HoldsupError("the index points past the data", REFETCH, self.path)
        return begins, ends

    def documents(self, low: int, high: int) -> np.ndarray:
        """The sequence numbers at which documents low to high begin."""
        return np.array(self._array(12 * self.sequences, "<i8", self.boundaries)[low : high + 1])


class InFileOrder(Listed):
    def __init__(self, index: Index, by_document: bool) -> None:
        super().__init__(index.stream, index.boundaries - 1 if by_document else index.sequences)
        self.index, self.by_document = index, by_document
        if by_document and (self.count < 1 or index.documents(self.count, self.count)[0] != index.sequences):
            raise HoldsupError("this index does not mark documents", "Use --unit sequence.", index.path)

    def _edges(self, low: int, high: int) -> np.ndarray:
        marks = self.index.documents(low, high) if self.by_document else np.arange(low, high + 1)
        begins, ends = self.index.spans(np.arange(marks[0], marks[-1]))
        if (np.diff(marks) < 0).any() or (begins[1:] != ends[:-1]).any():
            raise HoldsupError("the index's sequences do not follow one another", REFETCH, self.index.path)
        return np.concatenate([begins[:1], ends])[marks - marks[0]] if len(ends) else np.zeros_like(marks)


class Shuffled(StreamRows):
    """Training rows: each runs through the shuffled documents from one sample mark to the next, inclusive."""

    def __init__(self, index: Index, order: Path) -> None:
        self.index, self.files = index, shuffle_files(order)
        _, samples, shuffle = self._arrays()
        if samples.ndim != 2 or shuffle.ndim != 1 or not 0 < len(shuffle) < len(samples):
            raise HoldsupError("it does not fit the sample file beside it", REFETCH, order)
        super().__init__(index.stream, len(shuffle))
        self.path = order
        self.length = int(self._rows(0, 1).size)
        self.tokens = self.count * self.length
        self.size = self.tokens * index.stream.dtype.itemsize

    def _arrays(self) -> list[np.ndarray]:
        arrays = []
        for path in self.files:
            with blaming(path):
                arrays.append(np.load(path, mmap_mode="r"))
        return arrays

    def _rows(self, low: int, high: int) -> Units:
        documents, samples, shuffle = self._arrays()
        chosen = shuffle[low:high].astype(np.int64)
        try:
            first, start = samples[chosen].astype(np.int64).T
            last, stop = samples[chosen + 1].astype(np.int64).T
            edges = np.concatenate([[0], np.cumsum(last - first + 1)])
            places = np.arange(edges[-1]) + np.repeat(first - edges[:-1], last - first + 1)
            begins, ends = self.index.spans(np.array(documents[places]))
        except (IndexError, ValueError):
            raise HoldsupError("the shuffle files do not fit one another", REFETCH, self.path) from None
        stop += begins[edges[1:] - 1] + 1
        begins[edges[:-1]] += start
        if (stop > ends[edges[1:] - 1]).any() or (begins > ends).any():
            raise HoldsupError("a sample runs past its document", REFETCH, self.path)
        ends[edges[1:] - 1] = stop
        return Units.between(self.stream.gather(begins, ends), np.concatenate([[0], np.cumsum(ends - begins)])[edges])

    def read(self, low: int, high: int) -> Iterator[Units]:
        for first, last in self.batches(low, high):
            units = self._rows(first, last)
            if (units.ends - units.begins != self.length).any():
                raise HoldsupError("its rows come out at different lengths", REFETCH, self.path)
            yield units


def megatron(paths: Sequence[Path], config: CorpusConfig, vocabulary: int) -> list[Rows]:
    if config.order:
        if len(paths) > 1 or len(config.order) > 1:
            raise HoldsupError("shuffle files order one .bin file", "Give one of each; blends cannot be read.")
        return [Shuffled(Index(paths[0], vocabulary), Path(config.order[0]))]
    if config.steps or config.row_length:
        remedy = "Give its *_shuffle_idx.npy with --order."
        raise HoldsupError("a .bin file holds documents, and not the rows of training", remedy, paths[0])
    return [InFileOrder(Index(path, vocabulary), config.unit != "sequence") for path in paths]
