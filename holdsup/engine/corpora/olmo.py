"""OLMo's token files, in file order or in the shuffled order of training."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from holdsup.engine.corpora.flat import inspect_flat_file, require_agreement, separated_documents
from holdsup.engine.corpora.rows import FixedLengthRows, RowReader, StreamRows
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.stream import Shard, TokenStream
from holdsup.engine.corpora.units import Units
from holdsup.errors import HoldsupError

ROW_NUMBER = np.dtype("<u4")  # global_indices.npy is a headerless array of these


class OlmoTrainingRows(StreamRows):
    """One epoch: rows of one length, in the order of a file of row numbers."""

    def __init__(self, stream: TokenStream, row_length: int, order_path: Path, rows_per_step: int) -> None:
        rows_held = len(stream) // row_length
        rows_ordered, spare_bytes = divmod(order_path.stat().st_size, ROW_NUMBER.itemsize)
        # An epoch is trimmed or padded to a multiple of the world size, which is at most a step's rows.
        if spare_bytes or abs(rows_ordered - rows_held) >= rows_per_step:
            cause = f"it orders {rows_ordered:,} rows, and the shards hold {rows_held:,}"
            remedy = "Give every shard in the config's order, and check --dtype, --row-length and --rows-per-step."
            raise HoldsupError(cause, remedy, order_path)
        rows_in_whole_steps = rows_ordered - rows_ordered % rows_per_step
        super().__init__(stream, row_count=rows_in_whole_steps, token_count=rows_in_whole_steps * row_length)
        self.row_length = row_length
        self.path = order_path

    def read(self, start: int, stop: int) -> Iterator[Units]:
        """Yield the rows [start, stop) of the epoch in batches."""
        for batch_start, batch_stop in self.batch_ranges(start, stop):
            row_numbers = np.fromfile(
                self.path, ROW_NUMBER, count=batch_stop - batch_start, offset=batch_start * ROW_NUMBER.itemsize
            )
            first_tokens = row_numbers.astype(np.int64) * self.row_length
            if first_tokens.max() >= len(self.stream):
                cause = f"it names row {row_numbers.max():,}, which is past the data"
                raise HoldsupError(cause, "Give every shard, and the order file of the same run.", self.path)
            ids = self.stream.read_ranges(first_tokens, first_tokens + self.row_length)
            yield Units.between(ids, np.arange(len(row_numbers) + 1) * self.row_length)


def open_olmo(paths: Sequence[Path], config: CorpusConfig, vocabulary_size: int) -> list[RowReader]:
    """Open OLMo's shards: as documents, as rows in file order, or as one epoch for each order file."""
    files = [inspect_flat_file(path, config) for path in paths]
    dtype = files[0].dtype
    row_length = config.row_length
    if not row_length:
        return [separated_documents(TokenStream([file.shard], dtype, vocabulary_size), config) for file in files]

    for file in files:
        require_agreement(file.shard.path, "the first shard", dtype.name, file.dtype.name)
    shards = [_drop_remainder(file.shard, row_length) for file in files]
    stream = TokenStream(shards, dtype, vocabulary_size)
    if config.steps and not config.order:
        raise HoldsupError("OLMo trains on its rows in a shuffled order", "Give its global_indices.npy with --order.")
    if not config.order:
        return [FixedLengthRows(stream, row_length)]
    if not config.rows_per_step:
        raise HoldsupError("an order file is read a step at a time", "Give --rows-per-step.")
    return [OlmoTrainingRows(stream, row_length, Path(name), config.rows_per_step) for name in config.order]


def _drop_remainder(shard: Shard, row_length: int) -> Shard:
    """Leave out the tokens after a shard's last whole row, as OLMo does."""
    return replace(shard, token_count=shard.token_count - shard.token_count % row_length)
