"""Opening a corpus: check its options, sizes and headers, and plan the tasks that read it."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from holdsup.engine.corpora.columns import ColumnRows
from holdsup.engine.corpora.datatrove import open_datatrove
from holdsup.engine.corpora.finding import (
    COLUMNAR_FORMATS,
    corpus_files,
    corpus_inputs,
    holds_text,
    order_inputs,
    training_run_of,
    unread_files_notes,
)
from holdsup.engine.corpora.flat import open_raw
from holdsup.engine.corpora.llmc import open_llmc
from holdsup.engine.corpora.megatron import open_megatron, refuse_documents_as_rows
from holdsup.engine.corpora.nanogpt import open_nanogpt
from holdsup.engine.corpora.olmo import open_olmo, rebuilt_order_notes
from holdsup.engine.corpora.pythia import open_pythia, with_pythia_defaults
from holdsup.engine.corpora.rows import IndexedRows, RowReader, SeparatedDocuments, row_tasks
from holdsup.engine.corpora.saved_datasets import splits_of
from holdsup.engine.corpora.shards import check_shards, require_every_shard
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.text import jsonl_tasks, plain_text_tasks
from holdsup.engine.corpora.units import ReadTask, Units
from holdsup.engine.corpora.vocabulary import BOUNDARY, Vocabulary
from holdsup.engine.models.checkpoints import TrainingRun, find_tokenizer
from holdsup.errors import HoldsupError
from holdsup.files import expand_paths
from holdsup.pointers import refuse_pointer

TOKEN_FILE_OPENERS = {
    "raw": open_raw,
    "npy": open_raw,
    "pythia": open_pythia,
    "olmo": open_olmo,
    "megatron": open_megatron,
    "nanogpt": open_nanogpt,
    "llmc": open_llmc,
    "datatrove": open_datatrove,
}
TOKEN_OPTIONS = ("tokenizer", "dtype", "row_length", "eos", "steps", "rows_per_step", "run")
SEPARATOR_SAMPLE_TOKENS = 2**22  # of a corpus's start, in which --eos must occur


@dataclass(frozen=True)
class Corpus:
    """A corpus that has been checked and is ready to read."""

    config: CorpusConfig  # with what the format or the training run fixes filled in
    name: str
    unit: str  # "sequence" or "document"
    vocabulary: Vocabulary
    tasks: list[ReadTask]
    notes: list[str] = field(default_factory=list)  # what a reader of the result should know of the files

    def batches(self, advance: Callable[[float], None] = lambda _: None) -> Iterator[Units]:
        """Yield the whole corpus in order. After each task, `advance` is told how many bytes it read."""
        for task in self.tasks:
            yield from task.read()
            advance(task.disk_bytes)

    def texts(self) -> Iterator[str]:
        """Yield each unit as text. A special token within one becomes U+FFFD."""
        for units in self.batches():
            for begin, end in zip(units.begins.tolist(), units.ends.tolist(), strict=True):
                data = self.vocabulary.to_bytes(units.ids[begin:end])
                yield data.rstrip(BOUNDARY).decode(errors="replace")


def open_corpus(config: CorpusConfig) -> Corpus:
    """Find the corpus's files, check them against the options, and plan how to read them."""
    file_format, paths = corpus_files(config)
    if config.order and file_format not in ("olmo", "megatron"):
        raise HoldsupError(f"--order does not apply to {file_format} files", "Use it with --format olmo or megatron.")
    if config.order_seed is not None and (file_format != "olmo" or config.order):
        raise HoldsupError("--order-seed stands for OLMo's order files", "Use it with --format olmo, and no --order.")
    notes = _check_files(config, file_format, paths)
    return replace(_open_files(config, file_format, paths), notes=notes)


def _check_files(config: CorpusConfig, file_format: str, paths: list[Path]) -> list[str]:
    """Refuse files that would be skipped, doubled or misread, and return notes on what is only doubtful."""
    holds_tokens = not holds_text(file_format, config)
    notes = check_shards(paths, file_format, may_repeat=holds_tokens) + unread_files_notes(config)
    if holds_tokens:
        for path in [*corpus_inputs(config), *order_inputs(config)]:
            refuse_pointer(path)
    if config.order_seed is not None:
        require_every_shard(paths)
    splits = splits_of(paths)
    if len(splits) > 1:
        if config.steps:
            raise HoldsupError(f"the splits {', '.join(splits)} are not one run", "Give the folder of one.")
        notes.append(f"These splits are counted together: {', '.join(splits)}.")
    return notes + rebuilt_order_notes(config, paths)


def _open_files(config: CorpusConfig, file_format: str, paths: list[Path]) -> Corpus:
    # Paths are made absolute, since a cluster's workers start elsewhere.
    paths = [path.absolute() for path in paths]
    order = tuple(str(path.absolute()) for path in expand_paths(config.order))
    config = replace(config, order=order, steps=tuple(sorted(set(config.steps))))

    if run := training_run_of(paths):
        config = _with_run_settings(config, run, batches_path=paths[0])
        return _open_tokens(config, file_format, paths, run.name)
    if file_format == "pythia":
        config = with_pythia_defaults(config)
    if file_format == "pythia" or (file_format == "raw" and config.steps):
        refuse_documents_as_rows(paths[0], config.row_length)
    name = _corpus_name(paths)
    if holds_text(file_format, config):
        return _open_text(config, file_format, paths, name)
    return _open_tokens(config, file_format, paths, name)


def _corpus_name(paths: list[Path]) -> str:
    if len(paths) == 1:
        return paths[0].name
    in_one_folder = len({path.parent for path in paths}) == 1
    return paths[0].parent.name if in_one_folder else f"{paths[0].name} and {len(paths) - 1} more"


def _with_run_settings(config: CorpusConfig, run: TrainingRun, batches_path: Path) -> CorpusConfig:
    """Fill in what a training run of ours says of its own batches, having checked that they are unchanged."""
    settings: dict[str, Any] = {
        "dtype": run.dtype,
        "row_length": run.row_length,
        "rows_per_step": run.rows_per_step,
        "run": run.name,
    }
    for name, value in settings.items():
        if getattr(config, name) not in (None, value):
            raise HoldsupError(f"this training run has {name} {value}", "Leave that option out.", batches_path)
    with open(batches_path, "rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != run.batches_sha256:
            raise HoldsupError("these are no longer the batches of the run", "Train it again.", batches_path)
    tokenizer = config.tokenizer or str(batches_path.with_name("tokenizer.json"))
    return replace(config, **settings, tokenizer=tokenizer, steps=config.steps or tuple(run.steps))


def _open_text(config: CorpusConfig, file_format: str, paths: list[Path], name: str) -> Corpus:
    _check_text_options(config)
    column = config.field or "text"
    if file_format == "jsonl":
        tasks = [task for path in paths for task in jsonl_tasks(path, column)]
    elif file_format == "text":
        tasks = plain_text_tasks(paths)
    else:
        tasks = row_tasks([ColumnRows(path, column, vocabulary_size=None) for path in paths])
    return Corpus(config, name, unit="document", vocabulary=Vocabulary.of_text(), tasks=tasks)


def _check_text_options(config: CorpusConfig) -> None:
    for option in TOKEN_OPTIONS:
        if getattr(config, option) not in (None, ()):
            flag = "--" + option.replace("_", "-")
            raise HoldsupError(f"{flag} does not apply to text, which is counted by document", "Leave it out.")
    if config.unit == "sequence":
        raise HoldsupError("text has no training sequences", "Leave out --unit, or count token files.")


def _open_tokens(config: CorpusConfig, file_format: str, paths: list[Path], name: str) -> Corpus:
    if not config.tokenizer:
        raise HoldsupError("token ids mean nothing without their tokenizer", "Give --tokenizer NAME.", paths[0])
    _check_token_options(config, file_format)
    vocabulary = Vocabulary.of_tokenizer(find_tokenizer(config.tokenizer))
    readers: list[RowReader]
    if file_format in TOKEN_FILE_OPENERS:
        readers = TOKEN_FILE_OPENERS[file_format](paths, config, len(vocabulary))
    else:
        readers = [ColumnRows(path, config.field or "input_ids", len(vocabulary)) for path in paths]

    if not readers:
        raise HoldsupError("the corpus is empty", "Check the path.", paths[0])

    rows_are_documents = isinstance(readers[0], SeparatedDocuments | IndexedRows)
    can_find_documents = rows_are_documents or config.eos is not None
    unit = config.unit or ("document" if can_find_documents else "sequence")
    separator = None
    if unit == "document":
        if not can_find_documents:
            raise HoldsupError("the rows do not say where documents end", "Give --eos ID.", paths[0])
        if config.eos is not None:
            _require_separator(readers[0], config.eos)
        if not rows_are_documents:
            separator = config.eos
    tasks = row_tasks(readers, config.steps, rows_per_step=config.rows_per_step or 1, separator=separator)
    return Corpus(config, name, unit, vocabulary, tasks)


def _check_token_options(config: CorpusConfig, file_format: str) -> None:
    if config.steps and not config.rows_per_step:
        raise HoldsupError("--steps needs the size of a step", "Give --rows-per-step.")
    if config.run and not config.steps:
        raise HoldsupError("a count is joined to its run step by step", "Give --steps, or leave out --run.")
    if file_format in COLUMNAR_FORMATS and (config.row_length or config.dtype):
        raise HoldsupError(f"{file_format} files give their own rows and type", "Leave out --row-length and --dtype.")


def _require_separator(reader: RowReader, separator: int) -> None:
    """Refuse data without the separator. Some published shards have none, and would count as a few huge documents."""
    sample_rows = min(reader.row_count, reader.rows_holding(SEPARATOR_SAMPLE_TOKENS))
    if not any((units.ids == separator).any() for units in reader.read(0, sample_rows)):
        remedy = "Check --eos, or count by sequence."
        raise HoldsupError(f"its first tokens never hold the id {separator}", remedy, reader.path)
