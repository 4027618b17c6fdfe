"""Finding a corpus's files and their format, from what the user named.

Looking up a stored result needs only this module, so it loads none of the readers.
"""

import re
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.engine.corpora.saved_datasets import METADATA_NAMES, with_listed_shards, without_by_products
from holdsup.engine.corpora.spec import ENDINGS, CorpusConfig
from holdsup.engine.models.checkpoints import TrainingRun, find_tokenizer
from holdsup.errors import HoldsupError
from holdsup.files import expand_paths, walk_files

COLUMNAR_FORMATS = ("parquet", "arrow")
KNOWN_BY_ENDING = ("jsonl", "text", *COLUMNAR_FORMATS, "datatrove")  # the other endings could be several formats
ALL_ENDINGS = tuple(chain.from_iterable(ENDINGS.values()))
# The endings of the document, sample and shuffle files: of GPT-NeoX and Megatron-LM, and then of Megatron-Core.
MEGATRON_ORDER_ENDINGS = (
    ("doc_idx.npy", "sample_idx.npy", "shuffle_idx.npy"),
    ("document_index.npy", "sample_index.npy", "shuffle_index.npy"),
)
NANOGPT_NAMES = ("train.bin", "val.bin")
UNREADABLE_SHARD = re.compile(r"\.(xz|lzma|bz2|lz4|br|zip|7z|part|incomplete|crdownload)$", re.IGNORECASE)


class CorpusFiles(NamedTuple):
    """A corpus's format, and its data files in order."""

    format: str
    paths: list[Path]


def corpus_files(config: CorpusConfig) -> CorpusFiles:
    """Find the corpus's format and its data files."""
    endings = ENDINGS.get(config.format, ALL_ENDINGS)
    paths: list[Path] = []
    for pattern in config.corpus:
        paths += _expand_pattern(pattern, endings)
    paths = without_by_products(paths)
    if config.format == "megatron":
        # A .bin file may be named by its .idx, or by a glob that matches both.
        data_paths = expand_paths(path.with_suffix(".bin") for path in paths)
        paths = list(dict.fromkeys(data_paths))
    if config.order:
        paths = _without_order_files(paths, config.order)
    file_format = _detect_format(paths) if config.format == "auto" else config.format
    if file_format == "raw" and _is_nanogpts(paths, config):
        file_format = "nanogpt"
    return CorpusFiles(file_format, paths)


def _is_nanogpts(paths: list[Path], config: CorpusConfig) -> bool:
    """Say whether raw files have nanoGPT's names and type, and nothing is asked that its files cannot give."""
    return config.dtype == "uint16" and not config.steps and all(path.name in NANOGPT_NAMES for path in paths)


def _expand_pattern(pattern: str, endings: tuple[str, ...]) -> list[Path]:
    """Return the data files that one file name, folder or glob stands for."""
    folder = Path(pattern)
    if not folder.is_dir():
        return expand_paths([pattern], endings)
    if TrainingRun.read(folder):
        return [folder / "batches.bin"]
    return with_listed_shards(expand_paths([folder], endings))


def _without_order_files(paths: list[Path], order_patterns: tuple[str, ...]) -> list[Path]:
    """Leave out the files that --order names, which may lie among the shards and have the same ending."""
    order_paths: set[Path] = set()
    for pattern in order_patterns:
        with suppress(HoldsupError):  # a missing order file is reported where the order is read
            order_paths.update(path.resolve() for path in expand_paths([pattern]))
    shards = [path for path in paths if path.resolve() not in order_paths]
    if not shards:
        raise HoldsupError("--order names every file of the corpus", "Give --order only the order files.")
    return shards


def _detect_format(paths: list[Path]) -> str:
    if training_run_of(paths):
        return "raw"
    example_by_format = {_format_by_ending(path): path for path in paths}
    if None in example_by_format:
        remedy = f"Give --format: {', '.join(ENDINGS)}."
        raise HoldsupError("its ending does not say what format it is", remedy, example_by_format[None])
    if len(example_by_format) > 1:
        cause = "the corpus mixes formats: " + " and ".join(path.name for path in example_by_format.values())
        raise HoldsupError(cause, "Give --format, or a glob that matches one kind.")
    return next(filter(None, example_by_format), "")


def _format_by_ending(path: Path) -> str | None:
    name = path.name.lower()
    for file_format in KNOWN_BY_ENDING:
        if name.endswith(ENDINGS[file_format]):
            return file_format
    return None


def holds_text(file_format: str, config: CorpusConfig) -> bool:
    """Say whether the files hold text, and not token ids."""
    if file_format in COLUMNAR_FORMATS:
        return not config.tokenizer
    return file_format in ("jsonl", "text")


def text_format(config: CorpusConfig) -> str | None:
    """Return the format of a text corpus, or None for token ids.

    It is part of an entry's key, since the same bytes are one document in a .txt file and many in a .jsonl.
    """
    file_format = corpus_files(config).format
    return file_format if holds_text(file_format, config) else None


def background_format(config: Any) -> str | None:
    """Return the format of the background text that a training config names."""
    return text_format(CorpusConfig(config.background))


def corpus_inputs(config: CorpusConfig) -> list[Path]:
    """List the data files, and then the files beside them that say how they are read."""
    if not config.corpus:
        return []
    file_format, paths = corpus_files(config)
    companions: list[Path] = []
    for path in paths:
        if file_format == "megatron":
            companions.append(path.with_suffix(".idx"))
        elif file_format == "datatrove":
            companions += datatrove_companions(path)
    if training_run_of(paths):
        companions += [paths[0].with_name("run.json"), paths[0].with_name("tokenizer.json")]
    return paths + [path for path in companions if path.is_file()]


def background_inputs(config: Any) -> list[Path]:
    """List the files of the background text that a training config names."""
    return corpus_inputs(CorpusConfig(config.background))


def tokenizer_inputs(config: CorpusConfig) -> list[Path]:
    """List the tokenizer's file, if there is a tokenizer."""
    return [find_tokenizer(config.tokenizer)] if config.tokenizer else []


def order_inputs(config: CorpusConfig) -> list[Path]:
    """List the files that give the order of training."""
    named = expand_paths(config.order)
    if config.format != "megatron":
        return named
    return [path for shuffle_index in named for path in megatron_order_files(shuffle_index)]


def unread_files_notes(config: CorpusConfig) -> list[str]:
    """Return a note on the files in the corpus's folders that are not read. Refuse a shard among them."""
    folders = [folder for folder in map(Path, config.corpus) if folder.is_dir() and not TrainingRun.read(folder)]
    if not folders:
        return []
    inputs = {*corpus_inputs(config), *order_inputs(config)}
    files = [path for folder in folders for path in walk_files(folder, follow_links=True)]
    unread = [path for path in files if path not in inputs and path.name not in METADATA_NAMES]
    endings = ENDINGS.get(config.format, ALL_ENDINGS)
    for path in unread:
        if not path.exists():
            raise HoldsupError("this link leads nowhere, and may stand for shards", "Mend it, or remove it.", path)
        shard = path.with_name(UNREADABLE_SHARD.sub("", path.name))
        if shard != path and shard.name.lower().endswith(endings) and shard not in inputs:
            remedy = "Finish fetching it, or unpack it. Only gzip and zstd are read as they are."
            raise HoldsupError("this shard cannot be read, and would be left out", remedy, path)
    if not unread:
        return []
    return [f"{len(unread):,} files in the corpus's folders were not read, such as {unread[0].name}."]


def training_run_of(paths: list[Path]) -> TrainingRun | None:
    """Return the training run of ours whose batches these files are, if there is one."""
    is_batches_file = len(paths) == 1 and paths[0].name == "batches.bin"
    return TrainingRun.read(paths[0].parent) if is_batches_file else None


def datatrove_companions(path: Path) -> tuple[Path, Path]:
    """Return where a .ds file's index and its metadata would be."""
    return path.with_name(path.name + ".index"), path.with_name(path.name + ".metadata")


def megatron_order_files(shuffle_path: Path) -> list[Path]:
    """Return Megatron's doc, sample and shuffle files, given the last."""
    remedy = "Give --order the *shuffle_idx.npy or *shuffle_index.npy, with its document and sample files beside it."
    endings = next((endings for endings in MEGATRON_ORDER_ENDINGS if shuffle_path.name.endswith(endings[-1])), None)
    if endings is None:
        raise HoldsupError("this is not Megatron's shuffle file", remedy, shuffle_path)
    stem = shuffle_path.name.removesuffix(endings[-1])
    paths = [shuffle_path.with_name(stem + ending) for ending in endings]
    for path in paths:
        if not path.is_file():
            raise HoldsupError("no such file", remedy, path)
    return paths
