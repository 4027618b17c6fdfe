"""Finding a model's files on disk or on the hub, without loading torch."""

import contextlib
import json
import re
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from holdsup.errors import HoldsupError, first_line
from holdsup.files import read_json

SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
               "added_tokens.json", "vocab.json", "merges.txt", "tokenizer.model", "*.index.json")  # fmt: skip
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # in order of preference


@dataclass(frozen=True)
class TrainingRun:
    """`run.json`, which `pretrain` leaves beside its checkpoints and batches."""

    name: str  # made from the batches and the weights, so that no other run has it
    steps: list[int]
    rows_per_step: int
    row_length: int
    dtype: str
    batches_sha256: str

    @classmethod
    def read(cls, folder: Path) -> "TrainingRun | None":
        path = folder / "run.json"
        data = read_json(path) if path.is_file() else None
        return cls(**data["holdsup_run"]) if isinstance(data, dict) and "holdsup_run" in data else None

    def write(self, folder: Path) -> None:
        (folder / "run.json").write_text(json.dumps({"format": 1, "holdsup_run": asdict(self)}, indent=1))


@dataclass(frozen=True)
class Checkpoint:
    model: str  # as people know it: a hub name, a folder's name or a run's
    revision: str
    folder: Path
    step: int | None = None

    @property
    def weights(self) -> list[Path]:
        return next(filter(None, (sorted(self.folder.glob(pattern)) for pattern in WEIGHTS)), [])

    @property
    def files(self) -> list[Path]:
        return [path for pattern in SMALL_FILES for path in sorted(self.folder.glob(pattern))] + self.weights


def find_checkpoints(model: str, revisions: Sequence[str] = ()) -> list[Checkpoint]:
    """The checkpoints of a hub model, a model folder or a training run, earliest first."""
    folder = Path(model).absolute() if Path(model).exists() else Path(model)  # a cluster's workers start elsewhere
    if folder.is_dir() and (run := TrainingRun.read(folder)):
        found = [_at(run.name, name, folder / name) for name in revisions or [f"step{n}" for n in run.steps]]
    elif folder.is_dir() and revisions:
        found = [_at(folder.resolve().name, name, folder / name) for name in revisions]
    elif folder.is_dir():
        folder = folder.resolve()
        run = TrainingRun.read(folder.parent)
        found = [_at(run.name, folder.name, folder) if run else Checkpoint(folder.name, "main", folder)]
    elif folder.is_absolute() or folder.exists():
        raise HoldsupError(
            "this is not a model's folder", "Give a folder with config.json and weights, or a hub name.", folder
        )
    else:
        found = [_at(model, name, _download_model(model, name)) for name in revisions or ["main"]]
    for checkpoint in found:
        if not checkpoint.weights or not (checkpoint.folder / "config.json").is_file():
            remedy = "Give a hub name, or a folder with config.json and weights."
            raise HoldsupError(f"no model '{model}' at revision '{checkpoint.revision}'", remedy)
    steps = [checkpoint.step for checkpoint in found]
    if len(found) > 1 and (None in steps or len(set(steps)) < len(steps)):
        raise HoldsupError("several revisions must each name their own step", "Use names such as step1000.")
    return sorted(found, key=lambda checkpoint: checkpoint.step or 0)


def model_inputs(config: Any) -> list[Path]:
    return [path for checkpoint in find_checkpoints(config.model, config.revision) for path in checkpoint.files]


def require_on_hub(name: str, revisions: Sequence[str]) -> None:
    """Fetches no weights."""
    for revision in revisions or ["main"]:
        _download(name, revision, ["config.json"])


def find_tokenizer(name: str) -> Path:
    """The tokenizer.json of a file, a folder or a hub model."""
    path = Path(name)
    if not path.is_file():
        path = (path if path.is_dir() else _download(name, "main", ["tokenizer.json"])) / "tokenizer.json"
    if not path.is_file():
        raise HoldsupError(f"'{name}' has no tokenizer.json", "Save one with the tokenizer's save_pretrained().")
    return path


def _at(model: str, revision: str, folder: Path) -> Checkpoint:
    step = re.search(r"(?:step|checkpoint)[-_]?(\d+)", revision)
    return Checkpoint(model, revision, folder, int(step[1]) if step else None)


def _download_model(model: str, revision: str) -> Path:
    for weights in WEIGHTS:
        folder = _download(model, revision, [*SMALL_FILES, weights])
        if any(folder.glob(weights)):
            break
    return folder


def _download(name: str, revision: str, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    try:
        with contextlib.nullcontext() if sys.stderr.isatty() else disable_progress_bars():
            return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns=["*/*"]))
    except Exception as error:  # the hub client raises its own errors, its HTTP library's and OSError
        raise HoldsupError(
            f"'{name}' is no folder, and revision '{revision}' could not be fetched from the Hugging Face hub "
            f"({first_line(error)[:120]})",
            "Check the name (such as EleutherAI/pythia-160m), the revision and the network.",
        ) from None
