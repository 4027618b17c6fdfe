"""The token files of nanoGPT: headerless ids that end wherever the text does."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from holdsup.engine.corpora.flat import inspect_flat_file, separated_documents
from holdsup.engine.corpora.rows import FixedLengthRows, RowReader
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.stream import TokenStream
from holdsup.errors import HoldsupError


def open_nanogpt(paths: Sequence[Path], config: CorpusConfig, vocabulary_size: int) -> list[RowReader]:
    """Open nanoGPT's files, as rows if a row length is given and otherwise as documents."""
    if config.steps:
        cause = "nanoGPT trains on rows drawn at random, so its files do not record the order of training"
        raise HoldsupError(cause, "Leave out --steps.", paths[0])
    config = replace(config, dtype=config.dtype or "uint16")
    files = [inspect_flat_file(path, config) for path in paths]
    streams = [TokenStream([file.shard], file.dtype, vocabulary_size) for file in files]
    if config.row_length:
        return [FixedLengthRows(stream, config.row_length, keep_remainder=True) for stream in streams]
    return [separated_documents(stream, config) for stream in streams]
