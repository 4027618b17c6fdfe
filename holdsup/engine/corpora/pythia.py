"""Pythia's preshuffled Pile: rows in the order of training, which run on from one shard into the next."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from holdsup.engine.corpora.flat import CUT_SHORT_REMEDY, inspect_flat_file
from holdsup.engine.corpora.rows import FixedLengthRows, RowReader
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.stream import Shard, TokenStream
from holdsup.errors import HoldsupError

SHARD_NAME = r"-(?P<number>\d+)-of-(?P<last>\d+)\.bin$"  # they are numbered 0 to 20 "of 20"


def with_pythia_defaults(config: CorpusConfig) -> CorpusConfig:
    """Fill in the layout of the published files, wherever the user gave none."""
    return replace(
        config,
        dtype=config.dtype or "uint16",
        row_length=config.row_length or 2049,
        rows_per_step=config.rows_per_step or 1024,
    )


def open_pythia(paths: Sequence[Path], config: CorpusConfig, vocabulary_size: int) -> list[RowReader]:
    """Open Pythia's shards as one run of rows. Shards split rows, so they must all be there from the first."""
    files = [inspect_flat_file(path, config) for path in paths]
    shards = [file.shard for file in files]
    joined_into_one = len(paths) == 1 and not re.search(SHARD_NAME, paths[0].name)
    is_complete = joined_into_one or _check_numbered_shards(shards)

    stream = TokenStream(shards, files[0].dtype, vocabulary_size)
    row_length = config.row_length
    assert row_length is not None  # set by with_pythia_defaults
    if is_complete and len(stream) % row_length:
        raise HoldsupError(f"the shards are not whole rows of {row_length:,} tokens", CUT_SHORT_REMEDY, paths[-1])
    if not is_complete and not config.steps:
        remedy = "Add them, or say how far to count with --steps."
        raise HoldsupError("the later shards are not given", remedy, paths[-1])
    return [FixedLengthRows(stream, row_length)]


def _check_numbered_shards(shards: Sequence[Shard]) -> bool:
    """Refuse shards that are out of order or cut short, and return whether they end with the dataset's last."""
    longest = max(shard.token_count for shard in shards)
    is_last = False
    for expected_number, shard in enumerate(shards):
        name = re.search(SHARD_NAME, shard.path.name)
        if not name or int(name["number"]) != expected_number:
            remedy = "Give document-00000-of-00020.bin and those after it, in order."
            raise HoldsupError(f"shard {expected_number} should come here", remedy, shard.path)
        is_last = name["number"] == name["last"]
        if not is_last and shard.token_count < longest:
            raise HoldsupError("this shard is shorter than another", CUT_SHORT_REMEDY, shard.path)
    return is_last
