"""What an entry was made from, and how that has changed since.

A *tracked* input is in the record's folder and not ignored by git, so every clone sees the same one, and a change
makes the entry stale. Any other is *pinned*: its drift is reported, and decides no verdict.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.digests import HashCache
from holdsup.errors import HoldsupError
from holdsup.files import MB, walk_files
from holdsup.records import git
from holdsup.records.graph.database import CACHE
from holdsup.records.text.config import EVIDENCE

Input = dict[str, Any]
QUICK_TO_HASH = 256 * MB


class Change(NamedTuple):
    token: str  # names this one change, for `accept`
    text: str


def spell(root: Path, path: Path) -> str:
    """How a path is stored: relative inside the record, so that it can move, and with ~ for the home folder."""
    absolute = Path(os.path.abspath(path))
    for form in (absolute, absolute.resolve()):
        if form.is_relative_to(root) and form.resolve().is_relative_to(root):
            relative = form.relative_to(root).as_posix()
            return f"./{relative}" if relative.startswith("~") else relative
    absolute = absolute.resolve() if absolute.is_relative_to(root) else absolute
    at_home = absolute.is_relative_to(Path.home()) and Path.home() != Path.home().parent
    return f"~/{absolute.relative_to(Path.home()).as_posix()}" if at_home else absolute.as_posix()


def locate(root: Path, stored: str) -> Path:
    return Path.home() / stored[2:] if stored.startswith("~/") else root / stored


def is_inside(stored: str) -> bool:
    """On every system alike, so that all clones agree."""
    parts = stored.replace("\\", "/").split("/")
    return not (stored.startswith(("~/", "/", "\\")) or stored[1:3] in (":/", ":\\") or ".." in parts)


def _files_in(root: Path, folder: Path, endings: Iterable[str]) -> list[str]:
    names = (spell(root, file) for file in walk_files(folder) if file.name.lower().endswith(tuple(endings)))
    return [name for name in names if not name.startswith(EVIDENCE) and is_inside(name)]


def describe(
    root: Path, digests: HashCache, files: Iterable[Path], folders: Iterable[tuple[Path, list[str]]] = ()
) -> list[Input]:
    """`folders` come with the endings of the files that were taken from them; one more such file is a change."""
    inputs: list[Input] = [
        {"path": spell(root, file), "sha256": digests.of(file), "size": file.stat().st_size}
        for file in dict.fromkeys(files)
    ]
    for folder, endings in folders:
        if is_inside(path := spell(root, folder)):
            inputs.append({"path": path, "endings": endings, "files": _files_in(root, folder, endings)})
    inside = [i["path"] for i in inputs if is_inside(i["path"]) and i["path"].split("/")[0] != CACHE]
    tracked = set(inside) - git.ignored(root, inside)
    return [
        each | {"tracked": each["path"] in tracked} for each in inputs if each["path"] in tracked or "sha256" in each
    ]


class Watcher:
    """Looks at each input once, however many entries share it."""

    def __init__(self, root: Path, digests: HashCache) -> None:
        self.root, self.digests = root, digests
        self._now: dict[str, str] = {}
        self._listings: dict[tuple[str, tuple[str, ...]], list[str]] = {}

    def digest(self, stored: str) -> str:
        if stored not in self._now:
            try:
                self._now[stored] = self.digests.of(locate(self.root, stored))
            except HoldsupError:
                self._now[stored] = "gone"
        return self._now[stored]

    def _listing(self, stored: str, endings: tuple[str, ...]) -> list[str]:
        if (stored, endings) not in self._listings:
            folder = self.root / stored
            self._listings[stored, endings] = _files_in(self.root, folder, endings) if folder.is_dir() else []
        return self._listings[stored, endings]

    def changes(self, inputs: Iterable[Input]) -> Iterator[Change]:
        for each in inputs:
            path = each["path"]
            if not each["tracked"] or not is_inside(path):
                continue
            if "files" in each:
                new = set(self._listing(path, tuple(each["endings"]))) - set(each["files"])
                for name in sorted(new - git.ignored(self.root, sorted(new))):
                    yield Change(f"input {name} {self.digest(name)}", f"{name} is new in the input folder {path}")
            elif (digest := self.digest(path)) != each.get("sha256"):
                yield Change(
                    f"input {path} {digest}", f"input {path} " + ("is gone" if digest == "gone" else "has changed")
                )

    def drift(self, inputs: Iterable[Input]) -> Iterator[str]:
        """Pinned inputs that differ here. One that is absent, as in any other clone, has not drifted."""
        for each in inputs:
            if not each["tracked"] and (path := locate(self.root, each["path"])).is_file():
                if path.stat().st_size > QUICK_TO_HASH and not self.digests.remembered(path):
                    differs = path.stat().st_size != each.get("size")
                else:
                    differs = self.digest(each["path"]) != each.get("sha256")
                if differs:
                    yield f"pinned input {path.name} has changed since"
