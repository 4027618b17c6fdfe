"""How the path of an input is stored, so that a record can move and be cloned."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path

from holdsup.files import StrPath

CACHE = ".holdsup"  # the record's folder for all that can be made again
OUTPUTS = f"{CACHE}/outputs"  # holds a folder for each entry that keeps large files, such as weights


def to_stored_path(root: Path, path: Path) -> str:
    """Return a path as it is stored: relative if it is inside the record, and with ~ for the home folder."""
    absolute = Path(os.path.abspath(path))
    resolved = absolute.resolve()
    if resolved.is_relative_to(root):
        inside = absolute if absolute.is_relative_to(root) else resolved
        relative = inside.relative_to(root).as_posix()
        return f"./{relative}" if relative.startswith("~") else relative
    if absolute.is_relative_to(root):  # a link that leads out of the record
        absolute = resolved
    home = Path.home()
    home_is_root = home == home.parent
    if absolute.is_relative_to(home) and not home_is_root:
        return f"~/{absolute.relative_to(home).as_posix()}"
    return absolute.as_posix()


def to_stored_paths(root: Path, paths: Iterable[StrPath]) -> list[str]:
    """Do the same for many paths. One that lies in the record with no link on the way needs only a look at itself."""
    real_paths = RealPaths()
    root_prefix = f"{root}{os.sep}"
    stored = []
    for path in map(os.path.abspath, paths):
        relative = path.removeprefix(root_prefix)
        is_plain = relative != path and real_paths.of(path) == path
        if is_plain and not relative.startswith("~"):
            stored.append(relative.replace(os.sep, "/"))
        else:
            stored.append(to_stored_path(root, Path(path)))
    return stored


class RealPaths:
    """Resolves the links in many paths, looking at each folder once. It holds for one moment only."""

    def __init__(self) -> None:
        self.of_folder = functools.cache(os.path.realpath)

    def of(self, path: StrPath) -> str:
        """Return an absolute path with no link in it."""
        if os.path.islink(path):
            return os.path.realpath(path)
        folder, name = os.path.split(path)
        return os.path.join(self.of_folder(folder), name)


def from_stored_path(root: Path, stored: str) -> Path:
    """Undo `to_stored_path`."""
    if stored.startswith("~/"):
        return Path.home() / stored.removeprefix("~/")
    return root / stored


def is_inside(stored: str) -> bool:
    """Say whether a stored path lies in the record. The answer is the same on every system, so clones agree."""
    is_absolute = stored.startswith(("~/", "/", "\\"))
    has_drive = stored[1:3] in (":/", ":\\")
    goes_up = ".." in stored.replace("\\", "/").split("/")
    return not (is_absolute or has_drive or goes_up)
