"""Writing the site's folder. We write only where it is empty or ours, and delete only what our manifest lists."""

import contextlib
import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.digests import TOO_RECENT, file_stamp
from holdsup.errors import HoldsupError
from holdsup.files import read_text, write_atomically
from holdsup.records.site.ignored import IgnoredFiles
from holdsup.records.site.parts import StoredParts

MANIFEST = ".holdsup-site"
MANIFEST_HEADER = "# Written by `holdsup render`, which replaces or removes these files and no others."
CACHE_VERSION = 2
MAX_WAIT_SECONDS = 24 * 3600  # for another build of the same folder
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
    ignored_sources: list[str]


@contextlib.contextmanager
def open_output(folder: Path, root: Path, cache: Path | None, ignored: IgnoredFiles) -> Iterator["OutputFolder"]:
    """Yield a site's folder for one build, after any other build of it has ended."""
    name = f"site-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
    with contextlib.ExitStack() as stack:
        if cache:
            # Unlike a file lock, SQLite's is not inherited by forked workers, so it ends with a build that is killed.
            with contextlib.suppress(sqlite3.DatabaseError):  # the cache may be read-only
                lock = sqlite3.connect(cache / f"{name}.lock", timeout=MAX_WAIT_SECONDS)
                stack.callback(lock.close)
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
        yield OutputFolder(folder, root, cache / f"{name}.json" if cache else None, ignored)


class OutputFolder:
    """The folder of a site, during one build."""

    def __init__(self, folder: Path, root: Path, cache_file: Path | None, ignored: IgnoredFiles) -> None:
        self.folder = folder
        self.root = root
        self._ignored = ignored
        self.written_count = 0
        self.removed_count = 0
        self._manifest = folder / MANIFEST
        self._refuse_unless_ours()
        self._has_manifest = self._manifest.is_file()
        self._our_files: set[str] = set()
        if self._has_manifest:
            self._our_files = set(filter(_SITE_FILE_NAME.fullmatch, read_text(self._manifest).splitlines()))

        self._cache_file = cache_file
        stored = self._read_cache()
        self._previous_pages = {name: _WrittenPage._make(fields) for name, fields in stored.get("pages", {}).items()}
        self.previous_parts: StoredParts | None = stored.get("parts")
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

    def _read_cache(self) -> dict[str, Any]:
        if not self._cache_file:
            return {}
        try:
            stored = json.loads(self._cache_file.read_bytes())
        except (OSError, ValueError):
            return {}
        return stored if stored.get("version") == CACHE_VERSION else {}

    def _size_and_time(self, name: str) -> SizeAndTime | None:
        try:
            stat = os.lstat(f"{self.folder}/{name}")  # joining text is far quicker than joining paths
        except OSError:
            return None
        return [stat.st_size, stat.st_mtime_ns]

    def keep_if_current(self, page_name: str, signature: str) -> bool:
        """Keep a page's files if they are intact and would come out the same. Say whether they are kept."""
        previous = self._previous_pages.get(page_name)
        return previous is not None and previous.signature == signature and self.keep_if_intact([page_name])

    def keep_if_intact(self, page_names: list[str]) -> bool:
        """Keep some pages if their files, and the pictures that they were made from, are all as we left them."""
        if not all(map(self._is_intact, page_names)):
            return False
        for name in page_names:
            self._current_pages[name] = self._previous_pages[name]
        return True

    def _is_intact(self, page_name: str) -> bool:
        page = self._previous_pages.get(page_name)
        if page is None:
            return False
        for name, size_and_time in page.files.items():
            if name not in self._our_files or self._size_and_time(name) != size_and_time:
                return False
        for path, stamp in page.source_stamps.items():
            if stamp == TOO_RECENT or file_stamp(self.root / path) != stamp:
                return False
            if (path in self._ignored) != (path in page.ignored_sources):
                return False
        return True

    def write(self, pages: list[RenderedPage]) -> None:
        """Write the files of some pages. New names reach the manifest first, so that a crash orphans nothing."""
        names: set[str] = set()
        for page in pages:
            names.update(page.rendered.files)
        if new_names := names - self._our_files:
            self._add_to_manifest(sorted(new_names))
        for page in pages:
            files = {}
            for name, data in page.rendered.files.items():
                self._write_if_different(name, data)
                files[name] = self._size_and_time(name)
            stamps = page.rendered.source_stamps
            ignored_sources = [path for path in stamps if path in self._ignored]
            self._current_pages[page.name] = _WrittenPage(page.signature, files, stamps, ignored_sources)

    def _add_to_manifest(self, new_names: list[str]) -> None:
        """Take some names for the site, unless someone else's file has one, and make their folders."""
        for name in new_names:
            path = f"{self.folder}/{name}"
            if os.path.lexists(path):
                raise HoldsupError("the site needs this name, and the file is not ours", "Move it away.", Path(path))
        self.folder.mkdir(parents=True, exist_ok=True)
        with open(self._manifest, "ab") as manifest:
            # The empty line ends the last one of a build that was killed as it wrote.
            manifest.write(_as_lines(["" if self._has_manifest else MANIFEST_HEADER, *new_names]))
        self._has_manifest = True
        self._our_files.update(new_names)
        for subfolder in set(map(os.path.dirname, new_names)):
            (self.folder / subfolder).mkdir(exist_ok=True)

    def _write_if_different(self, name: str, data: bytes) -> None:
        path = self.folder / name
        if existing := self._size_and_time(name):
            size, _ = existing
            if size == len(data) and not path.is_symlink() and path.read_bytes() == data:
                return
            path.unlink()  # never write through a link
        path.write_bytes(data)
        self.written_count += 1

    def finish(self, parts: StoredParts) -> int:
        """Remove our files that no page has any more, and save the manifest. Return how many files the site has."""
        names: set[str] = set()
        for page in self._current_pages.values():
            names.update(page.files)
        obsolete = self._our_files - names
        if obsolete:
            self._remove(obsolete)
        manifest = _as_lines([MANIFEST_HEADER, *sorted(names)])
        if self._manifest.read_bytes() != manifest:
            write_atomically(self._manifest, manifest)
        if self._cache_file and (self._current_pages != self._previous_pages or parts != self.previous_parts):
            stored = {"version": CACHE_VERSION, "pages": self._current_pages, "parts": parts}
            with contextlib.suppress(OSError):  # if it is lost or cut short, the next build is only slower
                self._cache_file.write_text(json.dumps(stored, check_circular=False))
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
