"""What an entry was made from, as its provenance stores it.

A *tracked* input is in the record's folder and not ignored by the repository, so every clone sees the same one, and
a change makes the entry stale. Any other is *pinned*: its drift is reported, and decides no verdict.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

from holdsup.digests import HashCache
from holdsup.errors import HoldsupError
from holdsup.files import expand_paths
from holdsup.records.evidence import git
from holdsup.records.evidence.listings import Scope, find_files, is_glob, list_stored_paths
from holdsup.records.evidence.paths import CACHE, is_inside, to_stored_path, to_stored_paths

ANY_ENDING = [""]
MAX_INPUTS = 200_000
# A file of this sort may be left out of git on purpose. Any other is taken for code or settings.
DATA_ENDINGS = (
    *(".txt", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".arrow", ".feather", ".db", ".sqlite"),
    *(".npy", ".npz", ".bin", ".idx", ".ds", ".dat", ".h5", ".hdf5", ".pkl", ".pt", ".pth", ".ckpt", ".safetensors"),
    *(".gz", ".zst", ".zstd", ".bz2", ".xz", ".zip", ".tar", ".png", ".jpg", ".jpeg", ".wav"),
)


class Input(TypedDict):
    """A file, a folder or a glob, or else a file that a script looked for and did not find."""

    path: str
    sha256: NotRequired[str]  # of a file
    size: NotRequired[int]
    absent: NotRequired[bool]
    scope: NotRequired[Scope]  # of a folder or a glob; "visible" where it is not given
    endings: NotRequired[list[str]]  # of the files that were taken from it
    files: NotRequired[list[str]]  # those that it had
    tracked: bool


class InputFolder(NamedTuple):
    """A folder or a glob from which files were taken. One more file with such an ending is a change."""

    path: Path
    scope: Scope
    endings: list[str] = ANY_ENDING


@dataclass
class InputPaths:
    """Inputs that are yet to be hashed and listed."""

    files: list[Path] = field(default_factory=list)
    folders: list[InputFolder] = field(default_factory=list)
    absent: list[Path] = field(default_factory=list)

    def add_declared(self, root: Path, path: Path) -> None:
        """Add a file, a folder or a glob that someone named, with all the files in it."""
        if not path.is_dir() and not is_glob(path):
            self.files += expand_paths([path])
            return
        folder = InputFolder(path, "tree" if path.is_dir() else "glob")
        files = find_files(root, path, folder.scope)
        if not files:
            cause = "there is no file in this folder" if path.is_dir() else "no such file or folder"
            raise HoldsupError(cause, "Check the path.", path)
        self.folders.append(folder)
        self.files += files


def is_data(path: str) -> bool:
    """Say whether a file's name marks it as data."""
    return path.lower().endswith(DATA_ENDINGS) and not path.lower().endswith("config.json")


def identity(stored: Input) -> tuple[str, str | None]:
    """Return what tells one input of an entry from another."""
    return stored["path"], stored.get("scope")


def describe_inputs(root: Path, hashes: HashCache, paths: InputPaths) -> list[Input]:
    """Describe inputs as they are now, for an entry's provenance."""
    if len(paths.files) > MAX_INPUTS:
        raise HoldsupError(f"there are over {MAX_INPUTS:,} input files", "Pack them into fewer.")
    files = dict(zip(to_stored_paths(root, paths.files), paths.files, strict=True))
    inputs = [
        Input(path=path, sha256=hashes.sha256(file), size=file.stat().st_size, tracked=False)
        for path, file in files.items()
    ]
    inputs += [Input(path=to_stored_path(root, path), absent=True, tracked=False) for path in paths.absent]
    inputs += [_describe_folder(root, folder) for folder in paths.folders]
    tracked = tracked_paths(root, [stored["path"] for stored in inputs])
    kept = {}
    for stored in inputs:
        stored["tracked"] = stored["path"] in tracked
        can_be_pinned = "files" not in stored or stored.get("scope") == "names"
        if stored["tracked"] or can_be_pinned:
            kept[identity(stored)] = stored
    return list(kept.values())


def _describe_folder(root: Path, folder: InputFolder) -> Input:
    files = list_stored_paths(root, folder.path, folder.scope, folder.endings)
    stored = Input(path=to_stored_path(root, folder.path), endings=folder.endings, files=files, tracked=False)
    if folder.scope != "visible":
        stored["scope"] = folder.scope
    return stored


def tracked_paths(root: Path, paths: Iterable[str]) -> set[str]:
    """Return those of some stored paths whose changes make an entry stale."""
    in_record = {path for path in paths if is_inside(path) and path.split("/")[0] != CACHE}
    return in_record - git.ignored(root, in_record)


def needs_format_2(inputs: Sequence[Input]) -> bool:
    """Say whether a reader of format 1 would misread any of these inputs."""
    return any("absent" in stored or stored.get("scope") in ("glob", "names") for stored in inputs)
