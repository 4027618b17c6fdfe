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

CONFIG_AND_TOKENIZER_PATTERNS = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "merges.txt",
    "tokenizer.model",
    "*.index.json",
)
WEIGHT_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")  # in order of preference
DEFAULT_REVISION = "main"
MAX_HUB_ERROR_LENGTH = 120


@dataclass(frozen=True)
class TrainingRun:
    """Describes one of our own training runs. `pretrain` leaves it in `run.json`, beside checkpoints and batches."""

    name: str  # made from the batches and the weights, so that no other run has it
    steps: list[int]  # at which a checkpoint was saved
    rows_per_step: int
    row_length: int
    dtype: str  # of the token ids in the file of batches
    batches_sha256: str

    @classmethod
    def read(cls, folder: Path) -> "TrainingRun | None":
        """Return the training run in this folder, or None if the folder does not hold one of ours."""
        path = folder / "run.json"
        if not path.is_file():
            return None
        content = read_json(path)
        if not isinstance(content, dict) or "holdsup_run" not in content:
            return None
        return cls(**content["holdsup_run"])

    def write(self, folder: Path) -> None:
        """Write `run.json` in this folder."""
        content = {"format": 1, "holdsup_run": asdict(self)}
        (folder / "run.json").write_text(json.dumps(content, indent=1))


@dataclass(frozen=True)
class Checkpoint:
    """Says where one revision of a model is on this machine."""

    model: str  # as people know it: a hub name, a folder's name or a training run's name
    revision: str
    folder: Path
    step: int | None = None  # of training, where the revision's name gives it

    @property
    def weight_files(self) -> list[Path]:
        """The files of weights, in the most preferred format that the folder has."""
        for pattern in WEIGHT_PATTERNS:
            paths = sorted(self.folder.glob(pattern))
            if paths:
                return paths
        return []

    @property
    def files(self) -> list[Path]:
        """Every file that loading the model reads: its config, its tokenizer and its weights."""
        paths = []
        for pattern in CONFIG_AND_TOKENIZER_PATTERNS:
            paths += sorted(self.folder.glob(pattern))
        return paths + self.weight_files


def find_checkpoints(model: str, revisions: Sequence[str] = ()) -> list[Checkpoint]:
    """Return the checkpoints of a hub model, a model folder or a training run, earliest first."""
    path = Path(model)
    if path.exists():
        path = path.absolute()  # a cluster's workers start in another folder

    if path.is_dir():
        checkpoints = _checkpoints_in_folder(path, revisions)
    elif path.is_absolute():
        remedy = "Give a folder with config.json and weights, or a hub name."
        raise HoldsupError("this is not a model's folder", remedy, path)
    else:
        checkpoints = _checkpoints_on_hub(model, revisions)

    for checkpoint in checkpoints:
        _require_model_files(checkpoint, model)
    if len(checkpoints) > 1:
        _require_distinct_steps(checkpoints)
    return sorted(checkpoints, key=lambda checkpoint: checkpoint.step or 0)


def list_model_files(config: Any) -> list[Path]:
    """List the files of every checkpoint that a config's `model` and `revision` name."""
    paths = []
    for checkpoint in find_checkpoints(config.model, config.revision):
        paths += checkpoint.files
    return paths


def require_on_hub(name: str, revisions: Sequence[str]) -> None:
    """Raise unless the hub has each of these revisions of the model. No weights are fetched."""
    for revision in revisions or [DEFAULT_REVISION]:
        _download(name, revision, ["config.json"])


def find_tokenizer(name: str) -> Path:
    """Return the path of the tokenizer, given its file, its folder or the name of a hub model."""
    path = Path(name)
    if path.is_file():
        return path
    folder = path if path.is_dir() else _download(name, DEFAULT_REVISION, ["tokenizer.json"])
    tokenizer_file = folder / "tokenizer.json"
    if not tokenizer_file.is_file():
        raise HoldsupError(f"'{name}' has no tokenizer.json", "Save one with the tokenizer's save_pretrained().")
    return tokenizer_file


def _checkpoints_in_folder(folder: Path, revisions: Sequence[str]) -> list[Checkpoint]:
    """Read the folder as a training run, as a folder with a subfolder for each revision, or as one model."""
    run = TrainingRun.read(folder)
    if run is not None:
        revisions = revisions or [f"step{step}" for step in run.steps]
        return [_checkpoint_with_step(run.name, revision, folder / revision) for revision in revisions]

    real_folder = folder.resolve()
    if revisions:
        return [_checkpoint_with_step(real_folder.name, revision, folder / revision) for revision in revisions]

    enclosing_run = TrainingRun.read(real_folder.parent)
    if enclosing_run is not None:
        return [_checkpoint_with_step(enclosing_run.name, real_folder.name, real_folder)]
    return [Checkpoint(real_folder.name, DEFAULT_REVISION, real_folder)]


def _checkpoints_on_hub(model: str, revisions: Sequence[str]) -> list[Checkpoint]:
    checkpoints = []
    for revision in revisions or [DEFAULT_REVISION]:
        folder = _download_model(model, revision)
        checkpoints.append(_checkpoint_with_step(model, revision, folder))
    return checkpoints


def _checkpoint_with_step(model: str, revision: str, folder: Path) -> Checkpoint:
    """Make a checkpoint, taking its step from a revision's name such as step1000 or checkpoint-1000."""
    match = re.search(r"(?:step|checkpoint)[-_]?(?P<step>\d+)", revision)
    step = int(match["step"]) if match else None
    return Checkpoint(model, revision, folder, step)


def _require_model_files(checkpoint: Checkpoint, name_as_given: str) -> None:
    has_config = (checkpoint.folder / "config.json").is_file()
    if not checkpoint.weight_files or not has_config:
        remedy = "Give a hub name, or a folder with config.json and weights."
        raise HoldsupError(f"no model '{name_as_given}' at revision '{checkpoint.revision}'", remedy)


def _require_distinct_steps(checkpoints: list[Checkpoint]) -> None:
    steps = [checkpoint.step for checkpoint in checkpoints]
    some_repeat = len(set(steps)) < len(steps)
    if None in steps or some_repeat:
        raise HoldsupError("several revisions must each name their own step", "Use names such as step1000.")


def _download_model(model: str, revision: str) -> Path:
    """Fetch a revision with its weights in one format only, the most preferred that the hub has."""
    for weight_pattern in WEIGHT_PATTERNS:
        folder = _download(model, revision, [*CONFIG_AND_TOKENIZER_PATTERNS, weight_pattern])
        if any(folder.glob(weight_pattern)):
            break
    return folder


def _download(name: str, revision: str, patterns: list[str]) -> Path:
    """Fetch the top-level files that match the patterns into the hub's cache, and return their folder."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    try:
        bars_only_on_terminal = contextlib.nullcontext() if sys.stderr.isatty() else disable_progress_bars()
        with bars_only_on_terminal:
            return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns=["*/*"]))
    except Exception as error:  # the hub client raises its own errors, its HTTP library's and OSError
        raise HoldsupError(
            f"'{name}' is no folder, and revision '{revision}' could not be fetched from the Hugging Face hub "
            f"({first_line(error)[:MAX_HUB_ERROR_LENGTH]})",
            "Check the name (such as EleutherAI/pythia-160m), the revision and the network.",
        ) from None
