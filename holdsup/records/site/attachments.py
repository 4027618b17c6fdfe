"""Publishing the pictures and the other files that notes link to."""

import hashlib
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from holdsup.digests import file_stamp
from holdsup.files import MB
from holdsup.records.site.ignored import IgnoredFiles
from holdsup.records.site.svg import clean_svg
from holdsup.records.text.config import EVIDENCE_FOLDER

# No other kind is published, so a link to a config, a script or a log gives nothing away.
ENDINGS_BY_KIND = {
    "image": "png jpg jpeg gif webp avif svg".split(),
    "audio": "mp3 wav ogg m4a flac".split(),
    "video": "mp4 webm mov".split(),
    "document": "pdf epub docx xlsx pptx odt ods odp csv tsv bib".split(),
}
KIND_BY_ENDING = {f".{ending}": kind for kind, endings in ENDINGS_BY_KIND.items() for ending in endings}
MAX_IMAGE_BYTES = 16 * MB
MAX_FILE_BYTES = 64 * MB
DIGEST_LENGTH = 16
MAX_STEM_LENGTH = 40

_SIZE = re.compile(r"(?:(?P<description>.*)\|)?\s*(?P<width>[0-9]{1,4})(?:x[0-9]{1,4})?\s*", re.DOTALL)


class PublishedFile(NamedTuple):
    """A file of the record, with its name on the site."""

    name: str
    data: bytes
    kind: str  # a key of ENDINGS_BY_KIND


def kind_of(path: str) -> str | None:
    """Return the kind of file that a path names, or None if such a file is never published."""
    return KIND_BY_ENDING.get(posixpath.splitext(path)[1].lower())


def split_width(description: str, may_be_bare: bool) -> tuple[str, str]:
    """Split a picture's description from the width that Obsidian writes after it, as in `A plot|300`."""
    size = _SIZE.fullmatch(description)
    if size and (may_be_bare or size["description"] is not None):
        return size["description"] or "", size["width"]
    return description, ""


class FileReader:
    """Reads the files that one page may publish, and notes each that it looked for."""

    def __init__(self, root: Path, ignored: IgnoredFiles, page_path: str) -> None:
        self.source_stamps: dict[str, int | None] = {}  # by path
        self._root = root
        self._ignored = ignored
        self._page_path = page_path

    def read(self, relative_path: str) -> PublishedFile | None:
        """Read a file, or return None unless it is inside the record, of a kind that is published, and not ignored."""
        kind = kind_of(relative_path)
        if not kind or "\0" in relative_path:
            return None
        stamp = file_stamp(self._root / relative_path)
        self.source_stamps[relative_path] = stamp  # even if it is missing, since the page changes when it appears
        if stamp is None:
            return None
        path = (self._root / relative_path).resolve()  # a symbolic link could lead anywhere, and to any kind of file
        if not path.is_relative_to(self._root) or kind_of(path.name) != kind or relative_path in self._ignored:
            return None
        if not path.is_file() or path.stat().st_size > (MAX_IMAGE_BYTES if kind == "image" else MAX_FILE_BYTES):
            return None
        try:
            data = path.read_bytes()
        except OSError:
            return None
        ending = path.suffix.lower()
        if ending == ".svg":
            data = clean_svg(data)
        name = hashlib.sha256(self._page_path.encode() + data).hexdigest()[:DIGEST_LENGTH]
        if kind != "image":  # whoever saves it should know it again
            name += "-" + re.sub(r"[^a-z0-9]+", "-", path.stem.lower())[:MAX_STEM_LENGTH]
        return PublishedFile(f"media/{name}{ending}", data, kind)


def find_by_name(root: Path, names: Collection[str], ignored: IgnoredFiles) -> dict[str, list[str]]:
    """Return the paths of the record's files that have some names, which are in lower case. The nearest come first."""
    paths = defaultdict(list)
    for folder, subfolders, file_names in os.walk(root) if names else ():
        prefix = "" if folder == str(root) else Path(folder).relative_to(root).as_posix() + "/"
        subfolders[:] = [name for name in subfolders if _is_searched(prefix + name) and prefix + name not in ignored]
        for name in file_names:
            if name.lower() in names and prefix + name not in ignored:
                paths[name.lower()].append(prefix + name)
    return {name: sorted(found, key=lambda path: (path.count("/"), path)) for name, found in paths.items()}


def _is_searched(folder: str) -> bool:
    name = posixpath.basename(folder)
    return folder != EVIDENCE_FOLDER and not name.startswith(".") and name != "node_modules"
