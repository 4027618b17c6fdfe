"""Finding a model's files on disk or on the hub, without loading torch."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.engine.models.folders import chat_template_files, model_files, weight_files
from holdsup.engine.models.hub import cached_model, fetch_file, fetch_model
from holdsup.errors import HoldsupError
from holdsup.files import read_json
from holdsup.pointers import refuse_pointer

DEFAULT_REVISION = "main"
STEP_IN_NAME = re.compile(r"(?:step|checkpoint)[-_]?(?P<step>\d+)")
STAGE_IN_NAME = re.compile(r"stage[-_]?(?P<stage>\d+)")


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


class Place(NamedTuple):
    """A point in training. Places sort in the order of training."""

    stage: int
    step: int  # within the stage


@dataclass(frozen=True)
class Checkpoint:
    """Says where one revision of a model is on this machine."""

    model: str  # as people know it: a hub name, a folder's name or a training run's name
    revision: str
    folder: Path

    @property
    def place(self) -> Place | None:
        """Where in training it was saved, if the revision has a name such as step1000 or stage2-step1000."""
        step = STEP_IN_NAME.search(self.revision)
        stage = STAGE_IN_NAME.search(self.revision)
        if step is None:
            return None
        return Place(stage=int(stage["stage"]) if stage else 1, step=int(step["step"]))

    @property
    def step(self) -> int | None:
        """The steps since training began, if known. A later stage's name counts only the steps of that stage."""
        place = self.place
        return place.step if place and place.stage <= 1 else None

    @property
    def weight_files(self) -> list[Path]:
        """The files of weights that are loaded."""
        return weight_files(self.folder)

    @property
    def files(self) -> list[Path]:
        """Every file that loading the model reads."""
        return model_files(self.folder)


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
        revisions = revisions or [DEFAULT_REVISION]
        checkpoints = [Checkpoint(model, revision, fetch_model(model, revision)) for revision in revisions]

    for checkpoint in checkpoints:
        _require_model_files(checkpoint, model)
    return _in_order_of_training(checkpoints)


def list_model_files(config: Any) -> list[Path]:
    """List the files of every checkpoint that a config's `model` and `revision` name."""
    paths = []
    for checkpoint in find_checkpoints(config.model, config.revision):
        paths += checkpoint.files
        if _uses_chat(config):
            paths += chat_template_files(checkpoint.folder)
    return paths


def chat_template_endings(config: Any) -> list[str]:
    """List the endings to watch a model's folder for. A new template file would replace the tokenizer's own."""
    return [".jinja"] if _uses_chat(config) else []


def _uses_chat(config: Any) -> bool:
    return getattr(config, "chat", False)  # not every method has this option


def require_on_hub(name: str, revisions: Sequence[str]) -> None:
    """Raise unless the hub has each of these revisions of the model. No weights are fetched."""
    for revision in revisions or [DEFAULT_REVISION]:
        fetch_file(name, revision, "config.json")


def revisions_to_fetch(model: str, revisions: Sequence[str]) -> list[str]:
    """List the revisions of a hub model whose weights are not on this machine. A folder has none."""
    if Path(model).exists():
        return []
    return [revision for revision in revisions or [DEFAULT_REVISION] if not cached_model(model, revision)]


def find_tokenizer(name: str) -> Path:
    """Return the path of the tokenizer, given its file, its folder or the name of a hub model."""
    path = Path(name)
    if path.is_dir():
        path /= "tokenizer.json"
    elif not path.is_file():
        path = fetch_file(name, DEFAULT_REVISION, "tokenizer.json")
    if not path.is_file():
        raise HoldsupError(f"'{name}' has no tokenizer.json", "Save one with the tokenizer's save_pretrained().")
    refuse_pointer(path)
    return path


def _checkpoints_in_folder(folder: Path, revisions: Sequence[str]) -> list[Checkpoint]:
    """Read the folder as a training run, as a folder with a subfolder for each revision, or as one model."""
    run = TrainingRun.read(folder)
    if run is not None:
        revisions = revisions or [f"step{step}" for step in run.steps]
        return [Checkpoint(run.name, revision, folder / revision) for revision in revisions]

    real_folder = folder.resolve()
    if revisions:
        return [Checkpoint(real_folder.name, revision, folder / revision) for revision in revisions]

    enclosing_run = TrainingRun.read(real_folder.parent)
    if enclosing_run is not None:
        return [Checkpoint(enclosing_run.name, real_folder.name, real_folder)]
    return [Checkpoint(real_folder.name, DEFAULT_REVISION, real_folder)]


def _require_model_files(checkpoint: Checkpoint, name_as_given: str) -> None:
    has_config = (checkpoint.folder / "config.json").is_file()
    if not checkpoint.weight_files or not has_config:
        remedy = "Give a hub name, or a folder with config.json and weights."
        raise HoldsupError(f"no model '{name_as_given}' at revision '{checkpoint.revision}'", remedy)
    for path in checkpoint.files:
        if not path.is_file():
            raise HoldsupError("this shard of the weights is missing", "Fetch the model again.", path)
        refuse_pointer(path)


def _in_order_of_training(checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    if len(checkpoints) == 1:
        return checkpoints
    by_place = {checkpoint.place: checkpoint for checkpoint in checkpoints if checkpoint.place}
    if len(by_place) < len(checkpoints):
        raise HoldsupError("several revisions must each name their own step", "Use names such as step1000.")
    return [by_place[place] for place in sorted(by_place)]
