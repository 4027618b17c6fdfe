"""From what the user named to the files and their format. Finding a stored result needs only this."""

from pathlib import Path
from typing import Any

from holdsup.engine.corpora.spec import ENDINGS, CorpusConfig
from holdsup.engine.models.checkpoints import TrainingRun, find_tokenizer
from holdsup.errors import HoldsupError
from holdsup.files import expand_paths, read_json, walk_files

COLUMNAR = ("parquet", "arrow")
BY_ENDING = ("jsonl", "text", *COLUMNAR, "datatrove")  # the other endings could be several formats


def corpus_files(config: CorpusConfig) -> tuple[str, list[Path]]:
    """The format, and the data files in order."""
    endings = ENDINGS.get(config.format) or tuple(ending for each in ENDINGS.values() for ending in each)
    files: list[Path] = []
    for pattern in config.corpus:
        folder = Path(pattern)
        if (folder / "state.json").is_file():  # a dataset saved by Hugging Face lists its shards
            files += expand_paths(
                folder / shard["filename"] for shard in read_json(folder / "state.json")["_data_files"]
            )
        elif folder.is_dir() and TrainingRun.read(folder):
            files.append(folder / "batches.bin")
        else:
            files += expand_paths([pattern], endings)
    if config.format == "megatron":
        files = list(dict.fromkeys(expand_paths(file.with_suffix(".bin") for file in files)))
    orders = {Path(name).resolve() for name in config.order}
    files = [file for file in files if file.resolve() not in orders]
    if config.format != "auto":
        return config.format, files
    if training_run(files):
        return "raw", files
    kinds = {next((f for f in BY_ENDING if file.name.lower().endswith(ENDINGS[f])), None): file for file in files}
    if None in kinds:
        remedy = f"Give --format: {', '.join(ENDINGS)}."
        raise HoldsupError("its ending does not say what format it is", remedy, kinds[None])
    if len(kinds) > 1:
        cause = "the corpus mixes formats: " + " and ".join(file.name for file in kinds.values())
        raise HoldsupError(cause, "Give --format, or a glob that matches one kind.")
    return str(*kinds), files


def holds_text(kind: str, config: CorpusConfig) -> bool:
    return kind in ("jsonl", "text") or (kind in COLUMNAR and not config.tokenizer)


def text_format(config: CorpusConfig) -> str | None:
    """The same bytes are one document in a .txt file, and many in a .jsonl."""
    kind, _ = corpus_files(config)
    return kind if holds_text(kind, config) else None


def background_format(config: Any) -> str | None:
    return text_format(CorpusConfig(config.background))


def passed_over(config: CorpusConfig) -> list[str]:
    """A note on the files in the given folders that were not read."""
    read = {*corpus_inputs(config), *order_inputs(config)}
    folders = [folder for folder in map(Path, config.corpus) if folder.is_dir() and not TrainingRun.read(folder)]
    left = [file.name for folder in folders for file in walk_files(folder) if file not in read]
    return [f"{len(left):,} files in the corpus's folders were not read, such as {left[0]}."] if left else []


def corpus_inputs(config: CorpusConfig) -> list[Path]:
    if not config.corpus:
        return []
    kind, files = corpus_files(config)
    extra = [file.with_suffix(".idx") for file in files if kind == "megatron"]
    extra += [other for file in files if kind == "datatrove" for other in datatrove_companions(file)]
    if training_run(files):
        extra += [files[0].with_name(name) for name in ("run.json", "tokenizer.json")]
    return files + [file for file in extra if file.is_file()]


def background_inputs(config: Any) -> list[Path]:
    return corpus_inputs(CorpusConfig(config.background))


def tokenizer_inputs(config: CorpusConfig) -> list[Path]:
    return [find_tokenizer(config.tokenizer)] if config.tokenizer else []


def order_inputs(config: CorpusConfig) -> list[Path]:
    if config.format != "megatron":
        return expand_paths(config.order)
    return [path for name in config.order for path in shuffle_files(Path(name))]


def training_run(files: list[Path]) -> TrainingRun | None:
    """The run whose batches these files are."""
    return TrainingRun.read(files[0].parent) if [file.name for file in files] == ["batches.bin"] else None


def datatrove_companions(path: Path) -> list[Path]:
    return [path.with_name(path.name + ending) for ending in (".index", ".metadata")]


def shuffle_files(order: Path) -> list[Path]:
    """Megatron's doc, sample and shuffle files, given the last."""
    stem = order.name.removesuffix("_shuffle_idx.npy")
    paths = [order.with_name(f"{stem}_{part}_idx.npy") for part in ("doc", "sample", "shuffle")]
    for path in paths:
        if not path.is_file():
            remedy = "Give --order the *_shuffle_idx.npy, with *_doc_idx.npy and *_sample_idx.npy beside it."
            raise HoldsupError("no such file", remedy, path)
    return paths
