"""Telling the user's own data and code from installed software, system files and clutter."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from holdsup.engine.pipeline.scripts.audit import HOOK_FOLDER
from holdsup.records.evidence.listings import CLUTTER
from holdsup.records.text.config import EVIDENCE_FOLDER

_INSTALLED = re.compile(r"[/\\](site-packages|dist-packages|node_modules)([/\\]|$)")
_SYSTEM = re.compile(
    r"/(bin|boot|dev|etc|lib\w*|nix|proc|run|sbin|snap|sys|var/(cache|lib)|System|Library|private/etc"
    r"|usr/(bin|include|lib\w*|local|sbin|share))(/|$)|[A-Za-z]:\\(Windows|Program Files)|.*\.(so[.\d]*|dylib|dll)$"
)
MODEL_CACHE = os.path.join("huggingface", "hub", "")  # the one hidden folder elsewhere that holds data
SCRIPT_ENDINGS = (".py", ".sh", ".bash", ".R", ".r", ".jl", ".js", ".rb", ".pl", ".ipynb")
SETTINGS_ENDINGS = (".yaml", ".yml", ".toml", ".ini", ".cfg")


def is_code(file: Path) -> bool:
    """Say whether a file's name marks it as a script or as settings."""
    return file.suffix in SCRIPT_ENDINGS or file.suffix in SETTINGS_ENDINGS


class UserFiles:
    """Holds every absolute path that could be the user's own. Ask it with `in`."""

    def __init__(self, root: Path, python_prefixes: Iterable[str]) -> None:
        self.root = root
        self.named: set[str] = set()  # paths that the user gave, which count even in a system folder
        self._root_prefix = f"{root}{os.sep}"
        # An interpreter's folder can be as wide as /usr or the home folder, and must not hide the record.
        prefixes = [prefix for prefix in python_prefixes if not root.is_relative_to(prefix)]
        self._software = tuple(os.path.join(folder, "") for folder in [*prefixes, str(HOOK_FOLDER)])

    def within_record(self, path: str) -> str | None:
        """Return a path relative to the record, or None if it lies elsewhere."""
        if not f"{path}{os.sep}".startswith(self._root_prefix):
            return None
        return path[len(self._root_prefix) :].replace(os.sep, "/")

    def __contains__(self, path: str) -> bool:
        if f"{path}{os.sep}".startswith(self._software) or _INSTALLED.search(path):
            return False
        relative = self.within_record(path)
        if relative is not None:
            return not relative.startswith(EVIDENCE_FOLDER) and not any(map(CLUTTER.fullmatch, relative.split("/")))
        if path in self.named or MODEL_CACHE in path:
            return not path.startswith(("/dev/", "/proc/"))
        if _SYSTEM.match(path):
            return False
        places = [place for place in (Path(path), *Path(path).parents) if not self.root.is_relative_to(place)]
        return not any(place.name.startswith(".") or place.name == "__pycache__" for place in places)
