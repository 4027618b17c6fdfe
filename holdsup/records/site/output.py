"""The output folder. We write only where it is empty or ours, and delete only what our manifest lists."""

import contextlib
import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.digests import file_stamp
from holdsup.errors import HoldsupError
from holdsup.files import read_text, write_atomically

MANIFEST = ".holdsup-site"
HEADER = "# Written by `holdsup render`, which replaces or removes these files and no others."
FOLDERS = ("search", "media", "data")
_OURS = re.compile(rf"(?:(?:{'|'.join(FOLDERS)})/)?[\w~-][\w.~-]*\.(?:html|md|css|js|csv|gz|png|jpe?g|gif|webp|svg)")


class Made(NamedTuple):
    files: dict[str, bytes]
    uses: dict[str, int | None]  # stamps of the record's files that it read, beyond its context


class Output:
    def __init__(self, folder: Path, root: Path, cache: Path | None) -> None:
        self.folder, self.root, self.written = folder, root, 0
        manifest = folder / MANIFEST
        if manifest.is_symlink() or any((folder / name).is_symlink() for name in FOLDERS):
            raise HoldsupError(
                "this folder holds a link where the site's own files go", "Choose another with -o.", folder
            )
        if manifest.is_file():
            self.owned = set(filter(_OURS.fullmatch, read_text(manifest).splitlines()))
        elif folder.exists() and (not folder.is_dir() or any(not name.startswith(".") for name in os.listdir(folder))):
            raise HoldsupError(
                "this is not an empty folder, nor one that holdsup rendered", "Choose another with -o.", folder
            )
        else:
            self.owned = set()
        self._listed = manifest.is_file()
        self._memory = cache and cache / f"site-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}.json"
        self._before: dict[str, Any] = {}
        self._now: dict[str, Any] = {}  # by job: its signature, its files' sizes and times, and what it used
        with contextlib.suppress(OSError, ValueError):
            self._before = json.loads(self._memory.read_bytes()) if self._memory else {}

    def _seal(self, name: str) -> list[int] | None:
        try:
            about = os.lstat(f"{self.folder}/{name}")
        except OSError:
            return None
        return [about.st_size, about.st_mtime_ns]

    def is_current(self, job: str, signature: str) -> bool:
        """Whether the job's files are there as we left them, and would come out the same."""
        before = self._before.get(job)
        if (
            not before
            or before[0] != signature
            or any(name not in self.owned or self._seal(name) != seal for name, seal in before[1].items())
        ):
            return False
        if any(known == 0 or file_stamp(self.root / path) != known for path, known in before[2].items()):
            return False
        self._now[job] = before
        return True

    def write(self, done: list[tuple[str, str, Made]]) -> None:
        """Each job's name, signature and files. New names reach the manifest first, so a crash orphans nothing."""
        new = sorted({name for _, _, made in done for name in made.files} - self.owned)
        for name in new:
            if os.path.lexists(self.folder / name):
                raise HoldsupError(
                    "the site needs this name, and the file is not ours", "Move it away.", self.folder / name
                )
        for folder in {"", *(os.path.dirname(name) for name in new)}:
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
        with open(self.folder / MANIFEST, "ab") as manifest:
            manifest.write("".join(f"{line}\n" for line in (new if self._listed else [HEADER, *new])).encode())
        self._listed = True
        self.owned.update(new)
        for job, signature, made in done:
            for name, data in made.files.items():
                path = self.folder / name
                if seal := self._seal(name):
                    if seal[0] == len(data) and not path.is_symlink() and path.read_bytes() == data:
                        continue
                    path.unlink()  # never write through a link
                path.write_bytes(data)
                self.written += 1
            self._now[job] = [signature, {name: self._seal(name) for name in made.files}, made.uses]

    def finish(self) -> tuple[int, int]:
        """Remove what is no longer made. Returns how many files there are, and how many were removed."""
        names = {name for _, files, _ in self._now.values() for name in files}
        for name in (gone := self.owned - names):
            (self.folder / name).unlink(missing_ok=True)
        for folder in FOLDERS if gone else ():
            with contextlib.suppress(OSError):
                (self.folder / folder).rmdir()
        if self._now != self._before or gone:
            write_atomically(self.folder / MANIFEST, "".join(f"{line}\n" for line in [HEADER, *sorted(names)]).encode())
            with contextlib.suppress(HoldsupError):
                if self._memory:
                    write_atomically(self._memory, json.dumps(self._now).encode())
        return len(names), len(gone)
