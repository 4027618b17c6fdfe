"""The token files of llm.c: a header, and then ids."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from holdsup.engine.corpora.flat import CUT_SHORT_REMEDY, LLMC_DTYPES, require_agreement, separated_documents
from holdsup.engine.corpora.rows import FixedLengthRows, RowReader
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.stream import Shard, TokenStream
from holdsup.errors import HoldsupError

HEADER_BYTES = 1024
HEADER_FIELDS = 3  # of int32: the magic number, the version and the token count


def open_llmc(paths: Sequence[Path], config: CorpusConfig, vocabulary_size: int) -> list[RowReader]:
    """Open llm.c's shards, as rows if a row length is given and otherwise as documents."""
    if config.steps:
        raise HoldsupError("llm.c files do not record the order of training", "Leave out --steps.", paths[0])
    dtype, _ = _read_header(paths[0])
    shards = []
    for path in paths:
        own_dtype, token_count = _read_header(path)
        require_agreement(path, "--dtype", config.dtype or dtype.name, own_dtype.name)
        if path.stat().st_size != HEADER_BYTES + token_count * dtype.itemsize:
            cause = f"its header says {token_count:,} tokens, and its size does not"
            raise HoldsupError(cause, CUT_SHORT_REMEDY, path)
        shards.append(Shard(path, HEADER_BYTES, token_count))

    if config.row_length:
        streams = [TokenStream([shard], dtype, vocabulary_size) for shard in shards]
        return [FixedLengthRows(stream, config.row_length, keep_remainder=True) for stream in streams]
    # One stream, since a document may run into the next shard.
    return [separated_documents(TokenStream(shards, dtype, vocabulary_size), config)]


def _read_header(path: Path) -> tuple[np.dtype, int]:
    """Return the type of the file's ids, and how many it says that it has."""
    fields = np.fromfile(path, "<i4", count=HEADER_FIELDS).tolist()
    fields += [0] * (HEADER_FIELDS - len(fields))  # the file may end sooner
    magic, version, token_count = fields
    if (magic, version) not in LLMC_DTYPES:
        raise HoldsupError("this is not an llm.c file of training tokens", "Check --format.", path)
    return np.dtype(LLMC_DTYPES[magic, version]), token_count
