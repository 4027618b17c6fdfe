"""What an entry was made from, and how that has changed since.

A *tracked* input is in the record's folder and not ignored by git, so every clone sees the same one, and a change
makes the entry stale. Any other is *pinned*: its drift is reported, and decides no verdict.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

from holdsup.digests import HashCache
from holdsup.errors import HoldsupError
from holdsup.files import MB, walk_files
from holdsup.records.evidence import git
from holdsup.records.evidence.paths import CACHE, from_stored_path, is_inside, to_stored_path
from holdsup.records.text.config import EVIDENCE_FOLDER

QUICK_TO_HASH = 256 * MB
GONE = "gone"  # stands for the hash of a file that is not there
ANY_ENDING = [""]


class Input(TypedDict):
    """A file or a folder, as provenance stores it."""

    path: str
    sha256: NotRequired[str]  # of a file
    size: NotRequired[int]
    endings: NotRequired[list[str]]  # of the files that were taken from a folder
    files: NotRequired[list[str]]  # those in the folder that had such an ending
    tracked: bool


class InputFolder(NamedTuple):
    """A folder from which files were taken. One more file with such an ending is a change."""

    path: Path
    endings: list[str]


class Change(NamedTuple):
    """One reason why an entry is stale."""

    token: str  # names this one change, for `accept`
    text: str


def input_token(path: str, sha256: str) -> str:
    """Name the change by which an input came to have this hash."""
    return f"input {path} {sha256}"


def accepted_hashes(inputs: Iterable[Input], tokens: Iterable[str]) -> dict[str, str]:
    """Map the hash of each accepted version of an input to the hash that the entry was made from."""
    original_hashes = {stored["path"]: stored.get("sha256", "") for stored in inputs}
    replacements = {}
    for token in tokens:
        path, _, new_hash = token.removeprefix("input ").rpartition(" ")
        if path in original_hashes:
            replacements[new_hash] = original_hashes[path]
    return replacements


def describe_inputs(
    root: Path, hashes: HashCache, files: Iterable[Path], folders: Iterable[InputFolder] = ()
) -> list[Input]:
    """Describe files and folders as they are now, for an entry's provenance."""
    inputs = [
        Input(path=to_stored_path(root, file), sha256=hashes.sha256(file), size=file.stat().st_size, tracked=False)
        for file in dict.fromkeys(files)
    ]
    for folder in folders:
        path = to_stored_path(root, folder.path)
        if is_inside(path):
            listing = _list_folder(root, folder.path, folder.endings)
            inputs.append(Input(path=path, endings=folder.endings, files=listing, tracked=False))
    tracked = _tracked_paths(root, [stored["path"] for stored in inputs])
    for stored in inputs:
        stored["tracked"] = stored["path"] in tracked
    return [stored for stored in inputs if stored["tracked"] or "sha256" in stored]  # a folder cannot be pinned


def _tracked_paths(root: Path, paths: Sequence[str]) -> set[str]:
    in_record = {path for path in paths if is_inside(path) and path.split("/")[0] != CACHE}
    return in_record - git.ignored(root, in_record)


def _list_folder(root: Path, folder: Path, endings: Sequence[str]) -> list[str]:
    files = [file for file in walk_files(folder) if file.name.lower().endswith(tuple(endings))]
    paths = [to_stored_path(root, file) for file in files]
    return [path for path in paths if is_inside(path) and not path.startswith(EVIDENCE_FOLDER)]


class InputChecker:
    """Compares stored inputs with the files as they are now. It looks at each once, however many entries share it."""

    def __init__(self, root: Path, hashes: HashCache) -> None:
        self.root = root
        self.hashes = hashes
        self._current_hashes: dict[str, str] = {}
        self._listings: dict[tuple[str, ...], list[str]] = {}

    def changes(self, inputs: Iterable[Input]) -> Iterator[Change]:
        """Yield the changes to tracked inputs."""
        for stored in inputs:
            path = stored["path"]
            if not stored["tracked"] or not is_inside(path):
                continue
            if "files" in stored:
                yield from self._new_files(stored)
                continue
            sha256 = self._current_hash(path)
            if sha256 != stored.get("sha256"):
                what_happened = "is gone" if sha256 == GONE else "has changed"
                yield Change(input_token(path, sha256), f"input {path} {what_happened}")

    def drift(self, inputs: Iterable[Input]) -> Iterator[str]:
        """Describe the pinned inputs that differ here. One that is absent, as in any other clone, has not drifted."""
        for stored in inputs:
            if stored["tracked"]:
                continue
            file = from_stored_path(self.root, stored["path"])
            if file.is_file() and self._differs(file, stored):
                yield f"pinned input {file.name} has changed since"

    def _differs(self, file: Path, stored: Input) -> bool:
        size = file.stat().st_size
        if size > QUICK_TO_HASH and not self.hashes.cached(file):
            return size != stored.get("size")
        return self._current_hash(stored["path"]) != stored.get("sha256")

    def _new_files(self, folder: Input) -> Iterator[Change]:
        new = set(self._current_listing(folder)) - set(folder["files"])
        for path in sorted(new - git.ignored(self.root, new)):
            token = input_token(path, self._current_hash(path))
            yield Change(token, f"{path} is new in the input folder {folder['path']}")

    def _current_hash(self, path: str) -> str:
        if path not in self._current_hashes:
            try:
                self._current_hashes[path] = self.hashes.sha256(from_stored_path(self.root, path))
            except HoldsupError:
                self._current_hashes[path] = GONE
        return self._current_hashes[path]

    def _current_listing(self, stored: Input) -> list[str]:
        key = (stored["path"], *stored["endings"])
        if key not in self._listings:
            folder = self.root / stored["path"]
            self._listings[key] = _list_folder(self.root, folder, stored["endings"]) if folder.is_dir() else []
        return self._listings[key]
