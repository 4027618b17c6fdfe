"""From what the user named to the files, the format and the tasks that read them."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdsup.engine.checkpoints import TrainingRun, find_tokenizer
from holdsup.engine.counts.spec import TEXT_FORMATS, CorpusConfig, datatrove_companions
from holdsup.errors import HoldsupError
from holdsup.files import expand, read_json, walk

if TYPE_CHECKING:
    from holdsup.engine.counts.rows import Rows
    from holdsup.engine.counts.scanner import Task
    from holdsup.engine.counts.vocabulary import Vocabulary

_PACKED = ("", ".gz", ".zst", ".zstd")
ENDINGS = {
    "jsonl": tuple(stem + packed for stem in (".jsonl", ".ndjson", ".json") for packed in _PACKED),
    "text": tuple(stem + packed for stem in (".txt", ".md") for packed in _PACKED),
    "parquet": (".parquet",),
    "arrow": (".arrow",),
    "datatrove": (".ds",),
    "npy": (".npy",),
    "olmo": (".npy",),
    **dict.fromkeys(("raw", "pythia", "megatron", "llmc"), (".bin",)),
}
BY_ENDING = ("jsonl", "text", "parquet", "arrow", "datatrove")  # the other endings could be several formats
PYTHIA = {"dtype": "uint16", "row_length": 2049, "rows_per_step": 1024}


@dataclass(frozen=True)
class Corpus:
    config: CorpusConfig  # with what the format or the training run fixes filled in
    name: str
    unit: str
    vocabulary: "Vocabulary"
    tasks: "list[Task]"

    def texts(self, advance: Callable[[float], None] = lambda _: None) -> Iterator[str]:
        """Each unit as text, for work that is not the scanner's. A boundary becomes U+FFFD."""
        for task in self.tasks:
            for units in task.read():
                for begin, end in zip(units.begins.tolist(), units.ends.tolist(), strict=True):
                    yield self.vocabulary.spell(units.ids[begin:end]).rstrip(b"\xff").decode(errors="replace")
            advance(task.weight)


def corpus_files(config: CorpusConfig) -> tuple[str, list[Path]]:
    """The format, and the data files in order."""
    endings = ENDINGS.get(config.format) or tuple(ending for each in ENDINGS.values() for ending in each)
    files: list[Path] = []
    for pattern in config.corpus:
        folder = Path(pattern)
        if (folder / "state.json").is_file():  # a dataset saved by Hugging Face lists its shards
            files += expand(folder / shard["filename"] for shard in read_json(folder / "state.json")["_data_files"])
        elif folder.is_dir() and TrainingRun.read(folder):
            files.append(folder / "batches.bin")
        else:
            files += expand([pattern], endings)
    if config.format == "megatron":
        files = list(dict.fromkeys(expand(file.with_suffix(".bin") for file in files)))
    orders = {Path(name).resolve() for name in config.order}
    files = [file for file in files if file.resolve() not in orders]
    if config.format != "auto":
        return config.format, files
    if _training_run(files):
        return "raw", files
    kinds = {next((f for f in BY_ENDING if file.name.lower().endswith(ENDINGS[f])), None): file for file in files}
    if None in kinds:
        remedy = f"Give --format: {', '.join(ENDINGS)}."
        raise HoldsupError("its ending does not say what format it is", remedy, kinds[None])
    if len(kinds) > 1:
        cause = "the corpus mixes formats: " + " and ".join(file.name for file in kinds.values())
        raise HoldsupError(cause, "Give --format, or a glob that matches one kind.")
    return str(*kinds), files


def passed_over(config: CorpusConfig) -> list[str]:
    """A note on the files in the given folders that were not read."""
    read = {*corpus_inputs(config), *order_inputs(config)}
    folders = [folder for folder in map(Path, config.corpus) if folder.is_dir() and not TrainingRun.read(folder)]
    left = [file.name for folder in folders for file in walk(folder) if file not in read]
    return [f"{len(left):,} files in the corpus's folders were not read, such as {left[0]}."] if left else []


def corpus_inputs(config: CorpusConfig) -> list[Path]:
    if not config.corpus:
        return []
    kind, files = corpus_files(config)
    extra = [file.with_suffix(".idx") for file in files if kind == "megatron"]
    extra += [other for file in files if kind == "datatrove" for other in datatrove_companions(file)]
    if _training_run(files):
        extra += [files[0].with_name(name) for name in ("run.json", "tokenizer.json")]
    return files + [file for file in extra if file.is_file()]


def background_inputs(config: Any) -> list[Path]:
    return corpus_inputs(CorpusConfig(config.background))


def tokenizer_inputs(config: CorpusConfig) -> list[Path]:
    return [find_tokenizer(config.tokenizer)] if config.tokenizer else []


def order_inputs(config: CorpusConfig) -> list[Path]:
    if config.format != "megatron":
        return expand(config.order)
    from holdsup.engine.counts.megatron import shuffle_files

    return [path for name in config.order for path in shuffle_files(Path(name))]


def _name(files: list[Path]) -> str:
    if len(files) > 1 and len({file.parent for file in files}) == 1:
        return files[0].parent.name
    return files[0].name + f" and {len(files) - 1} more" * (len(files) > 1)


def _training_run(files: list[Path]) -> TrainingRun | None:
    return TrainingRun.read(files[0].parent) if [file.name for file in files] == ["batches.bin"] else None


def _filled_in(config: CorpusConfig, kind: str, files: list[Path]) -> CorpusConfig:
    config = replace(config, steps=tuple(sorted(set(config.steps))))
    if kind == "pythia":
        return replace(config, **{key: getattr(config, key) or value for key, value in PYTHIA.items()})  # type: ignore[arg-type]
    if not (run := _training_run(files)):
        return config
    known = {"dtype": run.dtype, "row_length": run.row_length, "rows_per_step": run.rows_per_step, "run": run.name}
    for key, value in known.items():
        if getattr(config, key) not in (None, value):
            raise HoldsupError(f"this training run has {key} {value}", "Leave that option out.", files[0])
    with open(files[0], "rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != run.batches_sha256:
            raise HoldsupError("these are no longer the batches of the run", "Train it again.", files[0])
    tokenizer = config.tokenizer or str(files[0].with_name("tokenizer.json"))
    return replace(config, **known, tokenizer=tokenizer, steps=config.steps or tuple(run.steps))  # type: ignore[arg-type]


def open_corpus(config: CorpusConfig) -> Corpus:
    """Check sizes and headers, and plan the reading."""
    from holdsup.engine.counts import columns, flat, megatron, rows, text
    from holdsup.engine.counts.vocabulary import Vocabulary

    kind, files = corpus_files(config)
    files = [file.absolute() for file in files]  # a cluster's workers start elsewhere
    config = replace(config, order=tuple(map(os.path.abspath, config.order)))
    config = _filled_in(config, kind, files)
    run = _training_run(files)
    name = run.name if run else _name(files)
    if config.order and kind not in ("olmo", "megatron"):
        raise HoldsupError(f"--order does not apply to {kind} files", "Use it with --format olmo or megatron.")
    if kind in TEXT_FORMATS or (kind in ("parquet", "arrow") and not config.tokenizer):
        for option in ("tokenizer", "dtype", "row_length", "eos", "steps", "rows_per_step", "run"):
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
            tasks = rows.row_tasks([columns.Column(file, field, None) for file in files], (), 1, None)
        return Corpus(config, name, "document", Vocabulary.of_text(), tasks)

    if not config.tokenizer:
        raise HoldsupError("token ids mean nothing without their tokenizer", "Give --tokenizer NAME.", files[0])
    if config.steps and not config.rows_per_step:
        raise HoldsupError("--steps needs the size of a step", "Give --rows-per-step.")
    if config.run and not config.steps:
        raise HoldsupError("a count is joined to its run step by step", "Give --steps, or leave out --run.")
    vocabulary = Vocabulary.of_tokenizer(find_tokenizer(config.tokenizer))
    parts: list[Rows]
    if kind in ("parquet", "arrow"):
        if config.row_length or config.dtype:
            raise HoldsupError(f"{kind} files give their own rows and type", "Leave out --row-length and --dtype.")
        parts = [columns.Column(file, config.field or "input_ids", len(vocabulary)) for file in files]
    else:
        reader = megatron.megatron if kind == "megatron" else getattr(flat, "raw" if kind == "npy" else kind)
        parts = reader(files, config, len(vocabulary))
    whole = isinstance(parts[0], rows.Separated | rows.Listed)
    unit = config.unit or ("document" if whole or config.eos is not None else "sequence")
    if unit == "document" and not whole and config.eos is None:
        raise HoldsupError("the rows do not say where documents end", "Give --eos ID.", files[0])
    if config.eos is not None and unit == "document":
        _require_separator(parts[0], config.eos)
    separator = config.eos if unit == "document" and not whole else None
    return Corpus(
        config, name, unit, vocabulary, rows.row_tasks(parts, config.steps, config.rows_per_step or 1, separator)
    )


def _require_separator(rows: "Rows", separator: int) -> None:
    """Some published shards have none, and would be counted as a few huge documents."""
    if not any((units.ids == separator).any() for units in rows.read(0, min(rows.count, rows.span(2**22)))):
        remedy = "Check --eos, or count by sequence."
        raise HoldsupError(f"its first tokens never hold the id {separator}", remedy, rows.path)
