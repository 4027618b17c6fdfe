"""Flat arrays of ids: the raw and NumPy formats, and what the formats built on them share."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from holdsup.engine.corpora.errors import report_unreadable
from holdsup.engine.corpora.rows import FixedLengthRows, RowReader, SeparatedDocuments
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.stream import Shard, TokenStream
from holdsup.errors import HoldsupError

NUMPY_MAGIC = b"\x93NUMPY"
LLMC_DTYPES = {(20240520, 1): "uint16", (20240801, 7): "uint32"}  # by the magic number and version of an llm.c file
CUT_SHORT_REMEDY = "It may be cut short: fetch it again, or check --dtype and --row-length."

SAMPLE_BYTES = 2**13  # of a file's start, to tell what it holds
MIN_SAMPLE_IDS = 64  # fewer say nothing of whether the type is too narrow
MAX_UPPER_HALF = 4  # of an id, in any usual vocabulary


class FlatFile(NamedTuple):
    """A file of ids, with what is known of its layout."""

    shard: Shard
    dtype: np.dtype
    row_length: int | None  # if the file itself gives one


def inspect_flat_file(path: Path, config: CorpusConfig) -> FlatFile:
    """Find the layout of a real .npy file or of a headerless array, and check it against the options."""
    size = path.stat().st_size
    with open(path, "rb") as file:
        sample = file.read(SAMPLE_BYTES)
    if sample.startswith(NUMPY_MAGIC):
        return _inspect_numpy_file(path, config)

    first_two_int32 = tuple(np.frombuffer(sample[:8].ljust(8), "<i4").tolist())
    if first_two_int32 in LLMC_DTYPES:
        raise HoldsupError("this file starts with an llm.c header", "Use --format llmc.", path)
    if config.dtype is None:
        raise HoldsupError("the file does not say what type its ids are", "Give --dtype, such as uint16.", path)
    dtype = np.dtype(config.dtype).newbyteorder("<")
    token_count, spare_bytes = divmod(size, dtype.itemsize)
    if spare_bytes or size == 0:
        cause = f"{size:,} bytes is not a whole, positive number of {config.dtype} ids"
        raise HoldsupError(cause, CUT_SHORT_REMEDY, path)
    if _type_is_too_narrow(sample, dtype):
        raise HoldsupError(f"read as {config.dtype}, every second id is next to 0", "Give a wider --dtype.", path)
    return FlatFile(Shard(path, header_bytes=0, token_count=token_count), dtype, row_length=None)


def _inspect_numpy_file(path: Path, config: CorpusConfig) -> FlatFile:
    with report_unreadable(path):
        array = np.load(path, mmap_mode="r")
    holds_integers = array.dtype.kind in "iu"
    if not holds_integers or array.ndim not in (1, 2) or not array.flags.c_contiguous:
        raise HoldsupError("this array is not rows of token ids", "Save integers, in C order.", path)
    row_length = array.shape[1] if array.ndim == 2 else None
    require_agreement(path, "--row-length", config.row_length, row_length)
    require_agreement(path, "--dtype", config.dtype, array.dtype.name)
    return FlatFile(Shard(path, header_bytes=array.offset, token_count=array.size), array.dtype, row_length)


def _type_is_too_narrow(sample: bytes, dtype: np.dtype) -> bool:
    """Spot wide ids read as narrow ones. They stay within the vocabulary, but every second one is next to nothing."""
    whole_bytes = len(sample) // dtype.itemsize * dtype.itemsize
    ids = np.frombuffer(sample[:whole_bytes], dtype)
    if len(ids) < MIN_SAMPLE_IDS:
        return False
    lower_halves = ids[::2]
    upper_halves = ids[1::2]
    return bool(upper_halves.max() <= MAX_UPPER_HALF < np.median(lower_halves))


def require_agreement(path: Path, flag: str, from_flag: object, from_file: object) -> None:
    """Refuse an option that contradicts the file. None means that it says nothing."""
    if from_flag is not None and from_file is not None and from_flag != from_file:
        raise HoldsupError(f"the file says {from_file}, and {flag} says {from_flag}", f"Leave out {flag}.", path)


def separated_documents(stream: TokenStream, config: CorpusConfig) -> RowReader:
    """Read a stream that has no rows as the documents between its --eos ids."""
    path = stream.shards[0].path
    if config.steps or config.unit == "sequence":
        raise HoldsupError("the file does not say how long its sequences are", "Give --row-length.", path)
    if config.eos is None:
        remedy = "Give --row-length to count by sequence, or --eos ID to count by document."
        raise HoldsupError("the file does not say where its units end", remedy, path)
    return SeparatedDocuments(stream, config.eos)


def open_raw(paths: Sequence[Path], config: CorpusConfig, vocabulary_size: int) -> list[RowReader]:
    """Open raw or NumPy files, each of which holds whole rows or whole documents."""
    readers: list[RowReader] = []
    for path in paths:
        file = inspect_flat_file(path, config)
        stream = TokenStream([file.shard], file.dtype, vocabulary_size)
        row_length = file.row_length or config.row_length
        if not row_length:
            readers.append(separated_documents(stream, config))
            continue
        if len(stream) % row_length:
            cause = f"its {len(stream):,} tokens are not whole rows of {row_length:,}"
            remedy = f"{CUT_SHORT_REMEDY} Text that runs on without rows is --format nanogpt, and has no steps."
            raise HoldsupError(cause, remedy, path)
        readers.append(FixedLengthRows(stream, row_length))
    return readers
