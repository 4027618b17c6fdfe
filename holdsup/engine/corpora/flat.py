"""Readers of flat arrays of ids: raw, NumPy, Pythia, OLMo, llm.c and datatrove."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from holdsup.engine.corpora.finding import datatrove_companions
from holdsup.engine.corpora.rows import Listed, Rows, Separated, Shard, Stream, StreamRows, Windows
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.text import blaming
from holdsup.engine.corpora.units import Units
from holdsup.errors import HoldsupError
from holdsup.files import read_text

NUMPY_MAGIC = b"\x93NUMPY"
LLMC_TYPES = {(20240520, 1): "uint16", (20240801, 7): "uint32"}  # by magic number and version
LLMC_HEADER = 1024
REFETCH = "It may be cut short: fetch it again, or check --dtype and --row-length."


def _shard(path: Path, config: CorpusConfig) -> tuple[Shard, np.dtype, int | None]:
    """A real .npy or a headerless array: its tokens, their type, and the row length if the file gives one."""
    size = path.stat().st_size
    with open(path, "rb") as file:
        head = file.read(2**13)
    if head.startswith(NUMPY_MAGIC):
        with blaming(path):
            array = np.load(path, mmap_mode="r")
        if array.dtype.kind not in "iu" or array.ndim not in (1, 2) or not array.flags.c_contiguous:
            raise HoldsupError("this array is not rows of token ids", "Save integers, in C order.", path)
        length = array.shape[1] if array.ndim == 2 else None
        _agree(path, "--row-length", config.row_length, length)
        _agree(path, "--dtype", config.dtype, array.dtype.name)
        return Shard(path, array.offset, array.size), array.dtype, length
    if tuple(np.frombuffer(head[:8].ljust(8), "<i4").tolist()) in LLMC_TYPES:
        raise HoldsupError("this file starts with an llm.c header", "Use --format llmc.", path)
    if config.dtype is None:
        raise HoldsupError("the file does not say what type its ids are", "Give --dtype, such as uint16.", path)
    dtype = np.dtype(config.dtype).newbyteorder("<")
    if size % dtype.itemsize or not size:
        raise HoldsupError(f"{size:,} bytes is not a whole, positive number of {config.dtype} ids", REFETCH, path)
    # Wide ids read as narrow ones stay within the vocabulary, but every second one is next to nothing.
    halves = np.frombuffer(head[: len(head) // dtype.itemsize * dtype.itemsize], dtype)
    if len(halves) >= 64 and halves[1::2].max() <= 4 < np.median(halves[::2]):
        raise HoldsupError(f"read as {config.dtype}, every second id is next to 0", "Give a wider --dtype.", path)
    return Shard(path, 0, size // dtype.itemsize), dtype, None


def _agree(path: Path, flag: str, given: object, stated: object) -> None:
    if given is not None and stated is not None and given != stated:
        raise HoldsupError(f"the file says {stated}, and {flag} says {given}", f"Leave out {flag}.", path)


def _documents(stream: Stream, config: CorpusConfig) -> Rows:
    path = stream.shards[0].path
    if config.steps or config.unit == "sequence":
        raise HoldsupError("the file does not say how long its sequences are", "Give --row-length.", path)
    if config.eos is None:
        remedy = "Give --row-length to count by sequence, or --eos ID to count by document."
        raise HoldsupError("the file does not say where its units end", remedy, path)
    return Separated(stream, config.eos)


def raw(paths: Sequence[Path], config: CorpusConfig, vocabulary: int) -> list[Rows]:
    parts: list[Rows] = []
    for path in paths:
        shard, dtype, stated = _shard(path, config)
        stream, length = Stream([shard], dtype, vocabulary), stated or config.row_length
        if length and shard.tokens % length:
            raise HoldsupError(f"its {shard.tokens:,} tokens are not whole rows of {length:,}", REFETCH, path)
        parts.append(Windows(stream, length) if length else _documents(stream, config))
    return parts


def pythia(paths: Sequence[Path], config: CorpusConfig, vocabulary: int) -> list[Rows]:
    """Rows run on from one shard into the next, so the shards must be all there from the first."""
    shards, dtypes, _ = zip(*(_shard(path, config) for path in paths), strict=True)
    names = [re.search(r"-(\d+)-of-(\d+)\.bin$", path.name) for path in paths]
    whole = len(paths) == 1 and not names[0]  # joined into one file
    for number, (shard, name) in enumerate(zip(shards, names, strict=True) if not whole else ()):
        if not name or int(name[1]) != number:
            cause = f"shard {number} should come here"
            raise HoldsupError(cause, "Give document-00000-of-00020.bin and those after it, in order.", shard.path)
        whole = name[1] == name[2]  # they are numbered 0 to 20 "of 20"
        if not whole and shard.tokens < max(other.tokens for other in shards):
            raise HoldsupError("this shard is shorter than another", REFETCH, shard.path)
    stream, length = Stream(shards, dtypes[0], vocabulary), config.row_length or 0
    if whole and len(stream) % length:
        raise HoldsupError(f"the shards are not whole rows of {length:,} tokens", REFETCH, paths[-1])
    if not whole and not config.steps:
        raise HoldsupError(
            "the later shards are not given", "Add them, or say how far to count with --steps.", paths[-1]
        )
    return [Windows(stream, length)]


class Ordered(StreamRows):
    """Rows of one length in the order of a file of row numbers."""

    def __init__(self, stream: Stream, length: int, order: Path, rows_per_step: int) -> None:
        rows, (entries, odd) = len(stream) // length, divmod(order.stat().st_size, 4)
        # An epoch is trimmed or padded to a multiple of the world size, which is at most a step's rows.
        if odd or abs(entries - rows) >= rows_per_step:
            remedy = "Give every shard in the config's order, and check --dtype, --row-length and --rows-per-step."
            raise HoldsupError(f"it orders {entries:,} rows, and the shards hold {rows:,}", remedy, order)
        count = entries - entries % rows_per_step
        super().__init__(stream, count, count * length)
        self.length, self.path = length, order

    def read(self, low: int, high: int) -> Iterator[Units]:
        for first, last in self.batches(low, high):
            starts = np.fromfile(self.path, "<u4", last - first, offset=4 * first).astype(np.int64) * self.length
            if starts.max() >= len(self.stream):
                cause = f"it names row {starts.max() // self.length:,}, which is past the data"
                raise HoldsupError(cause, "Give every shard, and the order file of the same run.", self.path)
            ids = self.stream.gather(starts, starts + self.length)
            yield Units.between(ids, np.arange(len(starts) + 1) * self.length)


def olmo(paths: Sequence[Path], config: CorpusConfig, vocabulary: int) -> list[Rows]:
    shards, dtypes, _ = zip(*(_shard(path, config) for path in paths), strict=True)
    if not (length := config.row_length):
        return [_documents(Stream([shard], dtypes[0], vocabulary), config) for shard in shards]
    for path, dtype in zip(paths, dtypes, strict=True):
        _agree(path, "the first shard", dtypes[0].name, dtype.name)
    stream = Stream([replace(s, tokens=s.tokens - s.tokens % length) for s in shards], dtypes[0], vocabulary)
    if config.steps and not config.order:
        raise HoldsupError("OLMo trains on its rows in a shuffled order", "Give its global_indices.npy with --order.")
    if config.order and not config.rows_per_step:
        raise HoldsupError("an order file is read a step at a time", "Give --rows-per-step.")
    ordered: list[Rows] = [Ordered(stream, length, Path(name), config.rows_per_step or 1) for name in config.order]
    return ordered or [Windows(stream, length)]


def llmc(paths: Sequence[Path], config: CorpusConfig, vocabulary: int) -> list[Rows]:
    if config.steps:
        raise HoldsupError("llm.c files do not record the order of training", "Leave out --steps.", paths[0])
    shards, dtypes = [], []
    for path in paths:
        magic, version, tokens = (*np.fromfile(path, "<i4", 3).tolist(), 0, 0, 0)[:3]
        if (magic, version) not in LLMC_TYPES:
            raise HoldsupError("this is not an llm.c file of training tokens", "Check --format.", path)
        dtypes.append(np.dtype(LLMC_TYPES[magic, version]))
        _agree(path, "--dtype", config.dtype or dtypes[0].name, dtypes[-1].name)
        if path.stat().st_size != LLMC_HEADER + tokens * dtypes[0].itemsize:
            raise HoldsupError(f"its header says {tokens:,} tokens, and its size does not", REFETCH, path)
        shards.append(Shard(path, LLMC_HEADER, tokens))
    if config.row_length:
        return [Windows(Stream([shard], dtypes[0], vocabulary), config.row_length, partial=True) for shard in shards]
    return [_documents(Stream(shards, dtypes[0], vocabulary), config)]  # a document may run into the next shard


class Indexed(Listed):
    """Documents whose ends, in tokens, are in a file of uint64."""

    def __init__(self, stream: Stream, index: Path) -> None:
        super().__init__(stream, index.stat().st_size // 8)
        self.path = index
        if not self.count or self._edges(self.count - 1, self.count)[-1] != len(stream):
            raise HoldsupError("the index does not end where the tokens do", REFETCH, index)

    def _edges(self, low: int, high: int) -> np.ndarray:
        ends = np.fromfile(self.path, "<i8", high - low + bool(low), offset=8 * max(low - 1, 0))
        edges = ends if low else np.concatenate([[0], ends])
        if (np.diff(edges) < 0).any() or edges[0] < 0 or edges[-1] > len(self.stream):
            raise HoldsupError("the index points backward or past the data", REFETCH, self.path)
        return edges


def datatrove(paths: Sequence[Path], config: CorpusConfig, vocabulary: int) -> list[Rows]:
    parts: list[Rows] = []
    for path in paths:
        index, metadata = datatrove_companions(path)
        stated = re.match(r".*\|([24])\n(\d+)", read_text(metadata)) if metadata.is_file() else None
        dtype = f"uint{8 * int(stated[1])}" if stated else None
        _agree(metadata, "--dtype", config.dtype, dtype)
        shard, kind, _ = _shard(path, replace(config, dtype=config.dtype or dtype))
        if stated and int(stated[2]) != shard.tokens:
            raise HoldsupError(f"it has {shard.tokens:,} tokens, and its metadata says {stated[2]}", REFETCH, path)
        stream = Stream([shard], kind, vocabulary)
        indexed = Indexed(stream, index) if index.is_file() else None
        if config.row_length:
            parts.append(Windows(stream, config.row_length))
        else:
            by_index = not config.steps and config.unit != "sequence" and config.eos is None
            parts.append(indexed if indexed and by_index else _documents(stream, config))
    return parts
