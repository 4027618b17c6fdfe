"""Writing the site's folder. We write only where it is empty or ours, and delete only what our manifest lists."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from holdsup.digests import TOO_RECENT, file_stamp
from holdsup.errors import HoldsupError
from holdsup.files import read_text, write_atomically

MANIFEST = ".holdsup-site"
MANIFEST_HEADER = "# Written by `holdsup render`, which replaces or removes these files and no others."
SUBFOLDERS = ("search", "media", "data")
_CHOOSE_ANOTHER = "Choose another with -o."
# Any other line of a manifest is ignored, so that an edited one cannot make us delete files elsewhere.
_SITE_FILE_NAME = re.compile(
    rf"(?:(?:{'|'.join(SUBFOLDERS)})/)?[\w~-][\w.~-]*\.(?:html|md|css|js|csv|gz|png|jpe?g|gif|webp|svg)"
)

SizeAndTime = list[int]  # a file's bytes and its time of modification; a list, as JSON gives it back


class RenderedFiles(NamedTuple):
    """The outcome of rendering one page."""

    files: dict[str, bytes]  # by name
    source_stamps: dict[str, int | None]  # of the record's files that it read beyond its context, by path


class RenderedPage(NamedTuple):
    """A page that is ready to be written."""

    name: str
    signature: str  # the hash of its context, the templates and this code
    rendered: RenderedFiles


class _WrittenPage(NamedTuple):
    """What is remembered of a page, to tell next time whether it must be rendered again."""

    signature: str
    files: dict[str, SizeAndTime | None]
    source_stamps: dict[str, int | None]


class OutputFolder:
    """The folder of a site, during one build."""

    def __init__(self, folder: Path, root: Path, cache: Path | None) -> None:
        self.folder = folder
        self.root = root
        self.written_count = 0
        self.removed_count = 0
        self._manifest = folder / MANIFEST
        self._refuse_unless_ours()
        self._has_manifest = self._manifest.is_file()
        self._our_files: set[str] = set()
        if self._has_manifest:
            self._our_files = set(filter(_SITE_FILE_NAME.fullmatch, read_text(self._manifest).splitlines()))

        folder_hash = hashlib.sha256(bytes(folder)).hexdigest()[:12]
        self._cache_file = cache / f"site-{folder_hash}.json" if cache else None
        self._previous_pages = self._read_cache()
        self._current_pages: dict[str, _WrittenPage] = {}

    def _refuse_unless_ours(self) -> None:
        folder = self.folder
        if any((folder / name).is_symlink() for name in (MANIFEST, *SUBFOLDERS)):
            raise HoldsupError("this folder holds a link where the site's own files go", _CHOOSE_ANOTHER, folder)
        if self._manifest.is_file() or not folder.exists():
            return
        is_empty_folder = folder.is_dir() and all(name.startswith(".") for name in os.listdir(folder))
        if not is_empty_folder:
            raise HoldsupError("this is not an empty folder, nor one that holdsup rendered", _CHOOSE_ANOTHER, folder)

    def _read_cache(self) -> dict[str, _WrittenPage]:
        if not self._cache_file:
            return {}
        try:
            stored = json.loads(self._cache_file.read_bytes())
        except (OSError, ValueError):
            return {}
        return {name: _WrittenPage._make(fields) for name, fields in stored.items()}

    def _size_and_time(self, name: str) -> SizeAndTime | None:
        try:
            stat = os.lstat(f"{self.folder}/{name}")  # joining text is far quicker than joining paths
        except OSError:
            return None
        return [stat.st_size, stat.st_mtime_ns]

    def keep_if_current(self, page_name: str, signature: str) -> bool:
        """Keep a page's files if they are as we left them and would come out the same. Say whether they are kept."""
        previous = self._previous_pages.get(page_name)
        if previous is None or previous.signature != signature:
            return False
        for name, size_and_time in previous.files.items():
            if name not in self._our_files or self._size_and_time(name) != size_and_time:
                return False
        for path, stamp in previous.source_stamps.items():
            if stamp == TOO_RECENT or file_stamp(self.root / path) != stamp:
                return False
        self._current_pages[page_name] = previous
        return True

    def write(self, pages: list[RenderedPage]) -> None:
        """Write the files of some pages. New names reach the manifest first, so that a crash orphans nothing."""
        names: set[str] = set()
        for page in pages:
            names.update(page.rendered.files)
        self._add_to_manifest(sorted(names - self._our_files))
        for page in pages:
            files = {}
            for name, data in page.rendered.files.items():
                self._write_if_different(name, data)
                files[name] = self._size_and_time(name)
            self._current_pages[page.name] = _WrittenPage(page.signature, files, page.rendered.source_stamps)

    def _add_to_manifest(self, new_names: list[str]) -> None:
        """Take some names for the site, unless someone else's file has one, and make their folders."""
        for name in new_names:
            path = f"{self.folder}/{name}"
            if os.path.lexists(path):
                raise HoldsupError("the site needs this name, and the file is not ours", "Move it away.", Path(path))
        for subfolder in {"", *map(os.path.dirname, new_names)}:
            (self.folder / subfolder).mkdir(parents=True, exist_ok=True)
        with open(self._manifest, "ab") as manifest:
            manifest.write(_as_lines(new_names if self._has_manifest else [MANIFEST_HEADER, *new_names]))
        self._has_manifest = True
        self._our_files.update(new_names)

    def _write_if_different(self, name: str, data: bytes) -> None:
        path = self.folder / name
        if existing := self._size_and_time(name):
            size, _ = existing
            if size == len(data) and not path.is_symlink() and path.read_bytes() == data:
                return
            path.unlink()  # never write through a link
        path.write_bytes(data)
        self.written_count += 1

    def finish(self) -> int:
        """Remove our files that no page has any more, and save the manifest. Return how many files the site has."""
        names: set[str] = set()
        for page in self._current_pages.values():
            names.update(page.files)
        obsolete = self._our_files - names
        if obsolete:
            self._remove(obsolete)
        if obsolete or self._current_pages != self._previous_pages:
            write_atomically(self._manifest, _as_lines([MANIFEST_HEADER, *sorted(names)]))
            if self._cache_file:
                with contextlib.suppress(HoldsupError):  # without it, the next build is only slower
                    write_atomically(self._cache_file, json.dumps(self._current_pages).encode())
        return len(names)

    def _remove(self, names: set[str]) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)
        self.removed_count += len(names)
        for subfolder in SUBFOLDERS:
            with contextlib.suppress(OSError):  # it goes only if it is empty
                (self.folder / subfolder).rmdir()


def _as_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
