"""Listing the files of an input folder or glob."""

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from holdsup.files import natural_sort_key, walk_files
from holdsup.records.evidence.paths import CACHE, is_inside, to_stored_path, to_stored_paths
from holdsup.records.text.config import EVIDENCE_FOLDER

# Which files of a folder count:
#   visible  all at any depth but those that are hidden or in a linked folder
#   tree     all at any depth
#   glob     those that a pattern matches, and the tree of each folder that it matches
#   names    the files and folders directly in it, which is what a script sees when it lists it
Scope = Literal["visible", "tree", "glob", "names"]
# Tools leave these everywhere, and no result depends on them.
CLUTTER = re.compile(
    rf"\.git|{re.escape(CACHE)}|__pycache__|\.DS_Store|\.ipynb_checkpoints|\.(mypy|pytest|ruff)_cache"
    r"|\.tmp-[0-9a-f]+|\..*\.sw[op]|\.#.*"
)


def is_glob(path: Path) -> bool:
    """Say whether a path is a pattern. A file that has such a name is not."""
    return bool(re.search(r"[*?[]", str(path))) and not path.exists()


def list_stored_paths(root: Path, path: Path, scope: Scope, endings: Sequence[str]) -> list[str]:
    """List what counts in a folder or a glob, as paths are stored. Evidence is never among it."""
    if scope == "names":
        folder = to_stored_path(root, path)
        return [name if folder == "." else f"{folder}/{name}" for name in sorted(_names_in(path))]
    files = [file for file in find_files(root, path, scope, may_leave_record=False) if _has_ending(file, endings)]
    stored_paths = to_stored_paths(root, files)
    return [stored for stored in stored_paths if is_inside(stored) and not stored.startswith(EVIDENCE_FOLDER)]


def find_files(root: Path, path: Path, scope: Scope, may_leave_record: bool = True) -> list[Path]:
    """List the files that count in a folder or a glob. `may_leave_record` lets a link lead out of the record."""
    if scope == "visible":
        return list(walk_files(path)) if path.is_dir() else []
    walker = _Walker(root, may_leave_record)
    if scope == "tree":
        return list(walker.files_below(path))
    pattern = Path(os.path.abspath(path))
    start = next(parent for parent in pattern.parents if parent.exists())
    return list(dict.fromkeys(walker.files_matching(start, pattern.relative_to(start).parts)))


def _has_ending(file: Path, endings: Sequence[str]) -> bool:
    return file.name.lower().endswith(tuple(endings))


def _names_in(folder: Path) -> list[str]:
    return [name for name in os.listdir(folder) if not CLUTTER.fullmatch(name)] if folder.is_dir() else []


class _Walker:
    """Walks folders through hidden names and links. It enters each folder once, so links cannot loop."""

    def __init__(self, root: Path, may_leave_record: bool) -> None:
        self.root = root
        self.may_leave_record = may_leave_record
        self._entered: set[tuple[Path, tuple[str, ...]]] = set()

    def _enter(self, folder: Path, pattern: tuple[str, ...] = ()) -> list[Path]:
        """List a folder, unless it was listed for this pattern already, or holds no inputs."""
        real = folder.resolve()
        is_out_of_bounds = not self.may_leave_record and not real.is_relative_to(self.root)
        is_environment = os.path.exists(real / "pyvenv.cfg")
        if (real, pattern) in self._entered or is_out_of_bounds or is_environment:
            return []
        if real == self.root / EVIDENCE_FOLDER:
            return []
        self._entered.add((real, pattern))
        return [folder / name for name in sorted(_names_in(folder), key=natural_sort_key)]

    def files_below(self, folder: Path) -> Iterator[Path]:
        for child in self._enter(folder):
            yield from self._files_at(child)

    def _files_at(self, path: Path) -> Iterator[Path]:
        if path.is_dir():
            yield from self.files_below(path)
        elif path.is_file():
            yield path

    def files_matching(self, path: Path, pattern: tuple[str, ...]) -> Iterator[Path]:
        if not pattern:
            yield from self._files_at(path)
            return
        if not path.is_dir():
            return
        first = pattern[0]
        rest = pattern[1:]
        if first == "**":
            yield from self.files_matching(path, rest)
        for child in self._enter(path, pattern):
            if first == "**":
                yield from self.files_matching(child, pattern)
            elif fnmatch.fnmatchcase(child.name, first):
                yield from self.files_matching(child, rest)
