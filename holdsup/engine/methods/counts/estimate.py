"""Estimating what a count will cost, from its options and the sizes of its files. It reads and sends nothing."""

from contextlib import closing
from pathlib import Path

from holdsup.engine.corpora.finding import corpus_files, holds_text
from holdsup.engine.corpora.pythia import with_pythia_defaults
from holdsup.engine.corpora.spec import COMPRESSION_BY_ENDING, CorpusConfig
from holdsup.engine.methods.counts.index.location import index_inputs, is_local
from holdsup.engine.methods.counts.index.service import ServedIndex
from holdsup.engine.methods.counts.spec import CountConfig
from holdsup.engine.methods.counts.terms import read_targets
from holdsup.engine.spec import Estimate
from holdsup.errors import HoldsupError
from holdsup.parallel import cores

# These are round figures, a little below what the benchmark of counts measures.
TOKENS_PER_SECOND = 250e6  # on one core
TEXT_BYTES_PER_SECOND = 200e6  # on one core
MEMORY_BYTES = 400e6
# These are assumptions.
DISK_BYTES_PER_SECOND = 1e9
COMPRESSION_RATIO = 3

ROW_NUMBER_BYTES = 4  # in an order that is rebuilt from a seed
BYTES_PER_ID = {"uint16": 2, "uint32": 4, "int32": 4, "int64": 8}
USUAL_BYTES_PER_ID = 2  # where only the files say what type their ids are


def estimate_count(config: CountConfig) -> Estimate | None:
    """Estimate what counting a corpus or asking an index costs. Importing a table costs next to nothing."""
    if config.table:
        return None
    if not config.index:
        return _estimate_corpus(config)
    if is_local(config):
        size = _total_size(index_inputs(config))  # its files are read whole, to hash them
        return Estimate(read_bytes=size, seconds=size / DISK_BYTES_PER_SECOND)
    return _estimate_requests(config)


def _estimate_requests(config: CountConfig) -> Estimate:
    targets = read_targets(config)
    requests = len(targets.terms) + len(set(targets.pairs))
    with closing(ServedIndex(config)) as index:
        description = index.describe_work(requests, example=targets.terms[0])
    return Estimate(requests=requests, seconds=requests / config.rate, notes=[description])


def _estimate_corpus(config: CountConfig) -> Estimate:
    layout = with_pythia_defaults(config) if config.format == "pythia" else config
    tokens_trained = _tokens_up_to_last_step(layout)
    try:
        file_format, paths = corpus_files(config)
    except HoldsupError:
        if not tokens_trained:
            raise
        return _estimate_tokens(layout, [], tokens_trained, config.workers)
    if holds_text(file_format, config):
        return _estimate_text(paths, config.workers)
    return _estimate_tokens(layout, paths, tokens_trained, config.workers)


def _tokens_up_to_last_step(layout: CorpusConfig) -> int | None:
    if layout.steps and layout.rows_per_step and layout.row_length:
        return max(layout.steps) * layout.rows_per_step * layout.row_length
    return None


def _estimate_text(paths: list[Path], workers: int | None) -> Estimate:
    compressed = [path for path in paths if path.suffix.lower() in COMPRESSION_BY_ENDING]
    size = _total_size(paths)
    text_bytes = size + (COMPRESSION_RATIO - 1) * _total_size(compressed)
    threads = workers or cores()
    if compressed == paths:  # each is read by one core
        threads = min(threads, len(paths))
    seconds = max(text_bytes / TEXT_BYTES_PER_SECOND / threads, size / DISK_BYTES_PER_SECOND)
    return Estimate(read_bytes=size, memory_bytes=MEMORY_BYTES, seconds=seconds)


def _estimate_tokens(
    layout: CorpusConfig, paths: list[Path], tokens_trained: int | None, workers: int | None
) -> Estimate:
    """Estimate a count of token files, of which only the first may be on disk so far, or none."""
    id_bytes = BYTES_PER_ID[layout.dtype] if layout.dtype else USUAL_BYTES_PER_ID
    bytes_on_disk = _total_size(paths)
    bytes_scanned = tokens_trained * id_bytes if tokens_trained else bytes_on_disk
    is_shuffled = bool(layout.order) or layout.order_seed is not None
    may_take_several_epochs = is_shuffled and bool(paths)
    corpus_bytes = bytes_on_disk if may_take_several_epochs else max(bytes_on_disk, bytes_scanned)

    # Every file is read whole, to hash it. Only a scan in the files' own order can share that reading.
    read_bytes = corpus_bytes + bytes_scanned if is_shuffled else corpus_bytes
    scan_seconds = bytes_scanned / id_bytes / TOKENS_PER_SECOND / (workers or cores())
    estimate = Estimate(
        read_bytes=read_bytes, memory_bytes=MEMORY_BYTES, seconds=max(scan_seconds, read_bytes / DISK_BYTES_PER_SECOND)
    )
    if layout.order_seed is not None and layout.row_length:
        estimate["memory_bytes"] += ROW_NUMBER_BYTES * corpus_bytes / id_bytes / layout.row_length
    if corpus_bytes > bytes_on_disk:
        name = " ".join(layout.corpus)
        estimate["downloads"] = {name: corpus_bytes - bytes_on_disk}
        estimate["notes"] = [f"The corpus is not {'all ' if paths else ''}on disk. Fetch it into {name} first."]
        if is_shuffled:
            estimate["notes"].append("Its order needs every shard, and these figures are only for the steps asked for.")
    return estimate


def _total_size(paths: list[Path]) -> int:
    return sum(path.stat().st_size for path in paths)
