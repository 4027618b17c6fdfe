"""How the path of an input is stored, so that a record can move and be cloned."""

import os
from pathlib import Path

CACHE = ".holdsup"  # the record's folder for all that can be made again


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
