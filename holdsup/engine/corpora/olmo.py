"""OLMo's token files, in file order or in the shuffled order of training."""

import functools
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from holdsup.engine.corpora.flat import inspect_flat_file, require_agreement, separated_documents
from holdsup.engine.corpora.rows import FixedLengthRows, RowReader, StreamRows
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.stream import Shard, TokenStream
from holdsup.engine.corpora.units import Units
from holdsup.errors import HoldsupError

ROW_NUMBER = np.dtype("<u4")  # global_indices.npy is a headerless array of these
MAX_EPOCHS = 100  # that are rebuilt from a seed

_shuffling_lock = threading.Lock()  # so that threads wait for one shuffle, which can take gigabytes


class OrderFile(NamedTuple):
    """The order of an epoch, as OLMo saved it."""

    path: Path

    def row_numbers(self, start: int, stop: int) -> np.ndarray:
        """Return the numbers of the rows that are at the places [start, stop) of the order."""
        return np.fromfile(self.path, ROW_NUMBER, count=stop - start, offset=start * ROW_NUMBER.itemsize)


class SeededOrder(NamedTuple):
    """The order of an epoch, rebuilt as OLMo makes it. Each process does that for itself, when it first reads."""

    seed: int  # the run's, plus the number of the epoch
    rows_held: int
    rows_needed: int

    def row_numbers(self, start: int, stop: int) -> np.ndarray:
        """Return the numbers of the rows that are at the places [start, stop) of the order."""
        with _shuffling_lock:
            return _shuffled_row_numbers(self)[start:stop]


@functools.lru_cache(maxsize=2)  # near the end of one epoch, some threads are already in the next
def _shuffled_row_numbers(order: SeededOrder) -> np.ndarray:
    row_numbers = np.arange(order.rows_held, dtype=ROW_NUMBER)
    np.random.Generator(np.random.PCG64(order.seed)).shuffle(row_numbers)
    row_numbers.resize(order.rows_needed, refcheck=False)
    return row_numbers


class OlmoTrainingRows(StreamRows):
    """One epoch: rows of one length, in a shuffled order."""

    def __init__(self, stream: TokenStream, row_length: int, order: OrderFile | SeededOrder, row_count: int) -> None:
        super().__init__(stream, row_count, token_count=row_count * row_length)
        self.row_length = row_length
        self.order = order
        if isinstance(order, OrderFile):
            self.path = order.path

    def read(self, start: int, stop: int) -> Iterator[Units]:
        """Yield the rows [start, stop) of the epoch in batches."""
        for batch_start, batch_stop in self.batch_ranges(start, stop):
            row_numbers = self.order.row_numbers(batch_start, batch_stop)
            first_tokens = row_numbers.astype(np.int64) * self.row_length
            if first_tokens.max() >= len(self.stream):
                cause = f"it names row {row_numbers.max():,}, which is past the data"
                raise HoldsupError(cause, "Give every shard, and the order file of the same run.", self.path)
            ids = self.stream.read_ranges(first_tokens, first_tokens + self.row_length)
            yield Units.between(ids, np.arange(len(row_numbers) + 1) * self.row_length)


def open_olmo(paths: Sequence[Path], config: CorpusConfig, vocabulary_size: int) -> list[RowReader]:
    """Open OLMo's shards: as documents, as rows in file order, or as epochs in the order of training."""
    files = [inspect_flat_file(path, config) for path in paths]
    dtype = files[0].dtype
    row_length = config.row_length
    is_ordered = bool(config.order) or config.order_seed is not None
    if not row_length:
        if is_ordered:
            raise HoldsupError("OLMo shuffles rows, and the files do not say how long one is", "Give --row-length.")
        return [separated_documents(TokenStream([file.shard], dtype, vocabulary_size), config) for file in files]

    for file in files:
        require_agreement(file.shard.path, "the first shard", dtype.name, file.dtype.name)
    shards = [_drop_remainder(file.shard, row_length) for file in files]
    stream = TokenStream(shards, dtype, vocabulary_size)
    if not is_ordered:
        if config.steps:
            remedy = "Give its global_indices.npy with --order, or its seed with --order-seed."
            raise HoldsupError("OLMo trains on its rows in a shuffled order", remedy)
        return [FixedLengthRows(stream, row_length)]
    if not config.rows_per_step:
        raise HoldsupError("the order is read a step at a time", "Give --rows-per-step.")
    if config.order_seed is not None:
        return _seeded_epochs(stream, row_length, config.rows_per_step, config.order_seed, config.steps)
    return [_saved_epoch(stream, row_length, config.rows_per_step, Path(name)) for name in config.order]


def rebuilt_order_notes(config: CorpusConfig, paths: Sequence[Path]) -> list[str]:
    """Return a note on what an order from a seed rests on, since nothing can check it."""
    if config.order_seed is None:
        return []
    return [
        f"The order was rebuilt from seed {config.order_seed}. It is the run's own only if these {len(paths):,} "
        f"shards, from {paths[0].name} to {paths[-1].name}, are all those of its config, in that order."
    ]


def _saved_epoch(stream: TokenStream, row_length: int, rows_per_step: int, order_path: Path) -> RowReader:
    rows_held = len(stream) // row_length
    rows_ordered, spare_bytes = divmod(order_path.stat().st_size, ROW_NUMBER.itemsize)
    # An epoch is trimmed or padded to a multiple of the world size, which is at most a step's rows.
    if spare_bytes or abs(rows_ordered - rows_held) >= rows_per_step:
        cause = f"it orders {rows_ordered:,} rows, and the shards hold {rows_held:,}"
        remedy = "Give every shard in the config's order, and check --dtype, --row-length and --rows-per-step."
        raise HoldsupError(cause, remedy, order_path)
    rows_in_whole_steps = rows_ordered - rows_ordered % rows_per_step
    return OlmoTrainingRows(stream, row_length, OrderFile(order_path), rows_in_whole_steps)


def _seeded_epochs(
    stream: TokenStream, row_length: int, rows_per_step: int, seed: int, steps: Sequence[int]
) -> list[RowReader]:
    """Return as many epochs as the last step needs, or one. An epoch drops the rows after its last whole step."""
    rows_held = len(stream) // row_length
    steps_per_epoch = rows_held // rows_per_step
    last_step = max(steps[-1], 1) if steps else max(steps_per_epoch, 1)
    if last_step > steps_per_epoch * MAX_EPOCHS:
        cause = f"the shards hold {rows_held:,} rows, so step {last_step:,} would be over {MAX_EPOCHS} epochs in"
        raise HoldsupError(cause, "Give every shard, and check --steps and --rows-per-step.", stream.shards[-1].path)
    epochs: list[RowReader] = []
    for epoch, steps_before in enumerate(range(0, last_step, steps_per_epoch)):
        row_count = min(steps_per_epoch, last_step - steps_before) * rows_per_step
        epochs.append(OlmoTrainingRows(stream, row_length, SeededOrder(seed + epoch, rows_held, row_count), row_count))
    return epochs


def _drop_remainder(shard: Shard, row_length: int) -> Shard:
    """Leave out the tokens after a shard's last whole row, as OLMo does."""
    return replace(shard, token_count=shard.token_count - shard.token_count % row_length)
