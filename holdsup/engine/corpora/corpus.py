"""Opening a corpus: check its options, sizes and headers, and plan the tasks that read it."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from holdsup.engine.corpora import flat, text
from holdsup.engine.corpora.columns import Column
from holdsup.engine.corpora.finding import COLUMNAR, corpus_files, holds_text, training_run
from holdsup.engine.corpora.megatron import megatron
from holdsup.engine.corpora.rows import Listed, Rows, Separated, row_tasks
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.units import Task, Units
from holdsup.engine.corpora.vocabulary import Vocabulary
from holdsup.engine.models.checkpoints import TrainingRun, find_tokenizer
from holdsup.errors import HoldsupError
from holdsup.files import expand_paths

TOKEN_READERS = {
    "raw": flat.raw,
    "npy": flat.raw,
    "pythia": flat.pythia,
    "olmo": flat.olmo,
    "megatron": megatron,
    "llmc": flat.llmc,
    "datatrove": flat.datatrove,
}
TOKEN_OPTIONS = ("tokenizer", "dtype", "row_length", "eos", "steps", "rows_per_step", "run")
PYTHIA = {"dtype": "uint16", "row_length": 2049, "rows_per_step": 1024}


@dataclass(frozen=True)
class Corpus:
    config: CorpusConfig  # with what the format or the training run fixes filled in
    name: str
    unit: str
    vocabulary: Vocabulary
    tasks: list[Task]

    def batches(self, advance: Callable[[float], None] = lambda _: None) -> Iterator[Units]:
        """All of it, in order."""
        for task in self.tasks:
            yield from task.read()
            advance(task.weight)

    def texts(self) -> Iterator[str]:
        """Each unit as text. A boundary becomes U+FFFD."""
        for units in self.batches():
            for begin, end in zip(units.begins.tolist(), units.ends.tolist(), strict=True):
                yield self.vocabulary.spell(units.ids[begin:end]).rstrip(b"\xff").decode(errors="replace")


def open_corpus(config: CorpusConfig) -> Corpus:
    kind, files = corpus_files(config)
    if config.order and kind not in ("olmo", "megatron"):
        raise HoldsupError(f"--order does not apply to {kind} files", "Use it with --format olmo or megatron.")
    # Paths are made absolute, since a cluster's workers start elsewhere.
    files, order = (
        [file.absolute() for file in files],
        tuple(str(file.absolute()) for file in expand_paths(config.order)),
    )
    config = replace(config, order=order, steps=tuple(sorted(set(config.steps))))
    if run := training_run(files):
        return _of_tokens(_as_trained(config, run, files[0]), kind, files, run.name)
    if kind == "pythia":
        preset: dict[str, Any] = {key: getattr(config, key) or value for key, value in PYTHIA.items()}
        config = replace(config, **preset)
    return (_of_text if holds_text(kind, config) else _of_tokens)(config, kind, files, _name(files))


def _name(files: list[Path]) -> str:
    if len(files) == 1:
        return files[0].name
    in_one_folder = len({file.parent for file in files}) == 1
    return files[0].parent.name if in_one_folder else f"{files[0].name} and {len(files) - 1} more"


def _as_trained(config: CorpusConfig, run: TrainingRun, batches: Path) -> CorpusConfig:
    known: dict[str, Any] = {key: getattr(run, key) for key in ("dtype", "row_length", "rows_per_step")}
    known["run"] = run.name
    for key, value in known.items():
        if getattr(config, key) not in (None, value):
            raise HoldsupError(f"this training run has {key} {value}", "Leave that option out.", batches)
    with open(batches, "rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != run.batches_sha256:
            raise HoldsupError("these are no longer the batches of the run", "Train it again.", batches)
    tokenizer = config.tokenizer or str(batches.with_name("tokenizer.json"))
    return replace(config, **known, tokenizer=tokenizer, steps=config.steps or tuple(run.steps))


def _of_text(config: CorpusConfig, kind: str, files: list[Path], name: str) -> Corpus:
    for option in TOKEN_OPTIONS:
        if getattr(config, option) not in (None, ()):
            flag = "--" + option.replace("_", "-")
            raise HoldsupError(f"{flag} does not apply to text, which is counted by document", "Leave it out.")
    if config.unit == "sequence":
        raise HoldsupError("text has no training sequences", "Leave out --unit, or count token files.")
    for file, times in Counter(map(Path.resolve, files)).most_common(1):
        if times > 1:  # token files may repeat, as a run's epochs do
            raise HoldsupError("this file is given twice, and would be counted twice", "Give it once.", file)
    field = config.field or "text"
    if kind == "jsonl":
        tasks = [task for file in files for task in text.jsonl_tasks(file, field)]
    elif kind == "text":
        tasks = text.plain_tasks(files)
    else:
        tasks = row_tasks([Column(file, field, None) for file in files], (), 1, None)
    return Corpus(config, name, "document", Vocabulary.of_text(), tasks)


def _of_tokens(config: CorpusConfig, kind: str, files: list[Path], name: str) -> Corpus:
    if not config.tokenizer:
        raise HoldsupError("token ids mean nothing without their tokenizer", "Give --tokenizer NAME.", files[0])
    if config.steps and not config.rows_per_step:
        raise HoldsupError("--steps needs the size of a step", "Give --rows-per-step.")
    if config.run and not config.steps:
        raise HoldsupError("a count is joined to its run step by step", "Give --steps, or leave out --run.")
    if kind in COLUMNAR and (config.row_length or config.dtype):
        raise HoldsupError(f"{kind} files give their own rows and type", "Leave out --row-length and --dtype.")
    vocabulary = Vocabulary.of_tokenizer(find_tokenizer(config.tokenizer))
    parts: list[Rows]
    if kind in TOKEN_READERS:
        parts = TOKEN_READERS[kind](files, config, len(vocabulary))
    else:
        parts = [Column(file, config.field or "input_ids", len(vocabulary)) for file in files]
    whole = isinstance(parts[0], Separated | Listed)  # each row is a document already
    unit = config.unit or ("document" if whole or config.eos is not None else "sequence")
    if unit == "document" and config.eos is not None:
        _require_separator(parts[0], config.eos)
    elif unit == "document" and not whole:
        raise HoldsupError("the rows do not say where documents end", "Give --eos ID.", files[0])
    separator = config.eos if unit == "document" and not whole else None
    return Corpus(config, name, unit, vocabulary, row_tasks(parts, config.steps, config.rows_per_step or 1, separator))


def _require_separator(rows: Rows, separator: int) -> None:
    """Some published shards have none, and would be counted as a few huge documents."""
    if not any((units.ids == separator).any() for units in rows.read(0, min(rows.count, rows.span(2**22)))):
        remedy = "Check --eos, or count by sequence."
        raise HoldsupError(f"its first tokens never hold the id {separator}", remedy, rows.path)
