"""Writing the site's folder. We write only where it is empty or ours, and delete only what our manifest lists."""

import contextlib
import json
import os
import re
from collections.abc import Container, Iterable
from pathlib import Path
from typing import NamedTuple

from holdsup.digests import TOO_RECENT, file_stamp
from holdsup.errors import HoldsupError
from holdsup.files import read_text, write_atomically
from holdsup.records.site.attachments import KIND_BY_ENDING
from holdsup.records.site.build_cache import WrittenPage
from holdsup.records.site.ignored import IgnoredFiles

MANIFEST = ".holdsup-site"
MANIFEST_HEADER = "# Written by `holdsup render`, which replaces or removes these files and no others."
SUBFOLDERS = ("search", "media", "data")
_CHOOSE_ANOTHER = "Choose another with -o."
# Any other line of a manifest is ignored, so that an edited one cannot make us delete files elsewhere.
_SITE_FILE_NAME = re.compile(
    rf"(?:(?:{'|'.join(SUBFOLDERS)})/)?[\w~-][\w.~-]*\.(?:html|md|css|js|csv|gz|png|jpe?g|gif|webp|svg)"
    rf"|media/[\w-]+(?:{'|'.join(map(re.escape, KIND_BY_ENDING))})"
)


class RenderedFiles(NamedTuple):
    """The outcome of rendering one page."""

    files: dict[str, bytes]  # by name
    source_stamps: dict[str, int | None]  # of the record's files that it read beyond its context, by path


class RenderedPage(NamedTuple):
    """A page that is ready to be written."""

    name: str
    part: str
    signature: str  # the hash of its context, the templates and this code
    rendered: RenderedFiles


class OutputFolder:
    """The folder of a site, during one build. `pages` collects what is to be remembered of it."""

    def __init__(self, folder: Path, root: Path, previous_pages: dict[str, WrittenPage], ignored: IgnoredFiles) -> None:
        self.folder = folder
        self.root = root
        self.written_count = 0
        self.removed_count = 0
        self.pages: dict[str, WrittenPage] = {}
        self._ignored = ignored
        self._prefix = f"{folder}/"  # joining text is far quicker than joining paths
        self._manifest = folder / MANIFEST
        self._refuse_unless_ours()
        self._has_manifest = self._manifest.is_file()
        self._our_files: set[str] = set()
        if self._has_manifest:
            self._our_files = set(filter(_SITE_FILE_NAME.fullmatch, read_text(self._manifest).splitlines()))
        self._intact_pages = {name: page for name, page in previous_pages.items() if self._is_intact(page)}
        self.damaged_parts = {page.part for name, page in previous_pages.items() if name not in self._intact_pages}

    def _refuse_unless_ours(self) -> None:
        folder = self.folder
        if any((folder / name).is_symlink() for name in (MANIFEST, *SUBFOLDERS)):
            raise HoldsupError("this folder holds a link where the site's own files go", _CHOOSE_ANOTHER, folder)
        if self._manifest.is_file() or not folder.exists():
            return
        is_empty_folder = folder.is_dir() and all(name.startswith(".") for name in os.listdir(folder))
        if not is_empty_folder:
            raise HoldsupError("this is not an empty folder, nor one that holdsup rendered", _CHOOSE_ANOTHER, folder)

    def _sizes_and_times(self, names: list[str]) -> str:
        """Describe some files as they are now. It is empty if one is missing."""
        text = ""
        for name in names:
            try:
                stat = os.lstat(self._prefix + name)
            except OSError:
                return ""
            text += f"{stat.st_size} {stat.st_mtime_ns} "
        return text

    def _describe_sources(self, stamps: dict[str, int | None]) -> str:
        return json.dumps({path: [stamp, path in self._ignored] for path, stamp in stamps.items()}) if stamps else ""

    def _is_intact(self, page: WrittenPage) -> bool:
        """Say whether a page's files, and the pictures that they were made from, are as we left them."""
        names = page.files.splitlines()
        if not self._our_files.issuperset(names) or self._sizes_and_times(names) != page.sizes_and_times:
            return False
        if not page.sources:
            return True
        stamps = {path: file_stamp(self.root / path) for path in json.loads(page.sources)}
        return TOO_RECENT not in stamps.values() and self._describe_sources(stamps) == page.sources

    def keep_parts(self, parts: Container[str]) -> None:
        """Keep the pages of the parts that are known not to have changed, and are not damaged."""
        self.pages.update({name: page for name, page in self._intact_pages.items() if page.part in parts})

    def keep_if_current(self, page_name: str, part: str, signature: str) -> bool:
        """Keep a page's files if they are intact and would come out the same. Say whether they are kept."""
        page = self._intact_pages.get(page_name)
        if page is None or page.signature != signature:
            return False
        self.pages[page_name] = page._replace(part=part)
        return True

    def write(self, pages: list[RenderedPage]) -> None:
        """Write the files of some pages. New names reach the manifest first, so that a crash orphans nothing."""
        names: set[str] = set()
        for page in pages:
            names.update(page.rendered.files)
        if new_names := names - self._our_files:
            self._add_to_manifest(sorted(new_names))
        for page in pages:
            files = page.rendered.files
            for name, data in files.items():
                self._write_if_different(name, data)
            sizes_and_times = self._sizes_and_times(list(files))
            sources = self._describe_sources(page.rendered.source_stamps)
            self.pages[page.name] = WrittenPage(page.part, page.signature, "\n".join(files), sizes_and_times, sources)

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
        with contextlib.suppress(FileNotFoundError):
            if path.lstat().st_size == len(data) and not path.is_symlink() and path.read_bytes() == data:
                return
            path.unlink()  # never write through a link
        path.write_bytes(data)
        self.written_count += 1

    def finish(self) -> int:
        """Remove our files that no page has any more, and save the manifest. Return how many files the site has."""
        names: set[str] = set()
        for page in self.pages.values():
            names.update(page.files.splitlines())
        if obsolete := self._our_files - names:
            self._remove(obsolete)
        manifest = _as_lines([MANIFEST_HEADER, *sorted(names)])
        if self._manifest.read_bytes() != manifest:
            write_atomically(self._manifest, manifest)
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
