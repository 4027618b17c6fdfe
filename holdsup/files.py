"""Finding, reading and safely writing files."""

import contextlib
import glob
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from holdsup.errors import HoldsupError

MB = 2**20
StrPath = str | os.PathLike[str]


def read_bytes(path: StrPath, limit: int) -> bytes:
    try:
        if not os.path.isfile(path):
            raise HoldsupError("no such file", "Check the path.", path)
        if os.path.getsize(path) > limit:
            raise HoldsupError(f"the file is larger than the limit of {limit // MB} MB", "Split it.", path)
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise HoldsupError(f"cannot read it ({error.strerror})", "Check its permissions.", path) from None


def decode_text(data: bytes, path: StrPath) -> str:
    """UTF-8 text without its BOM, and with LF line ends."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise HoldsupError("this is not UTF-8 text", "Save the file as UTF-8.", path, line) from None
    if "\0" in text:
        raise HoldsupError("this is not UTF-8 text (it holds NUL bytes)", "Save the file as UTF-8.", path)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def normalise_text(text: str) -> str:
    """With accents composed and no-break spaces as spaces, so that what looks the same is the same."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def read_text(path: StrPath, limit: int = 64 * MB) -> str:
    return decode_text(read_bytes(path, limit), path)


def read_json(path: StrPath) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            twice = next(a for a, b in pairwise(keys) if a == b)
            raise HoldsupError(f"the key '{twice}' is given twice", "Keep one.", path)
        return mapping

    try:
        return json.loads(read_text(path), object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise HoldsupError(f"not valid JSON ({error.msg})", "Fix the syntax.", path, error.lineno) from None
    except (RecursionError, ValueError):
        raise HoldsupError("the JSON is nested too deeply or has a huge number", "Simplify it.", path) from None


def write_durably(path: Path, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut, where folders can be opened (not on Windows)."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def temporary_name(path: Path) -> Path:
    """A hidden name beside `path` to build it under; readers pass over such names."""
    return path.with_name(f".tmp-{os.urandom(8).hex()}")


def write_atomically(path: Path, data: bytes) -> None:
    """After a crash or on a full disk, `path` has its old content or all of the new."""
    scratch = temporary_name(path)
    try:
        write_durably(scratch, data)
        if path.exists():
            scratch.chmod(path.stat().st_mode)
        os.replace(scratch, path)
    except OSError as error:
        raise HoldsupError(
            f"cannot write it ({error.strerror})", "Check the folder, its permissions and free space.", path
        ) from None
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()
    sync_folder(path.parent)


def folder_within(root: Path, relative: str) -> Path:
    """A folder of the record to write in, which no link may lead out of."""
    folder = root / relative
    if not folder.resolve().is_relative_to(root):
        raise HoldsupError("this is a link to a folder outside the record", "Put the folder itself here.", folder)
    return folder


def walk_files(folder: StrPath) -> Iterator[Path]:
    """The files below `folder` in name order, less hidden ones and Python's caches."""
    for entry in sorted(os.scandir(folder), key=lambda entry: natural_sort_key(entry.name)):
        if entry.name.startswith(".") or entry.name == "__pycache__":
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from walk_files(entry.path)
        elif not entry.is_dir():
            yield Path(entry.path)


def natural_sort_key(name: str) -> list[tuple[int, str]]:
    """A sort key under which shard-2 comes before shard-10."""
    return [(int(number or -1), text) for number, text in re.findall(r"([0-9]+)|([^0-9]+)", name)] + [(-2, name)]


def expand_paths(patterns: Iterable[StrPath], endings: tuple[str, ...] = ("",)) -> list[Path]:
    """Files, folders and globs as files, in the order given. A folder gives those with `endings`."""
    found: list[Path] = []
    for pattern in map(str, patterns):
        matches = (
            [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True), key=natural_sort_key)
        )
        if not matches:
            raise HoldsupError("no such file or folder", "Check the path.", pattern)
        files: list[Path] = []
        for match in map(Path, matches):
            files += [f for f in walk_files(match) if f.name.lower().endswith(endings)] if match.is_dir() else [match]
        if not files:
            raise HoldsupError(f"no file here ends in {', '.join(endings)}", "Name the files themselves.", pattern)
        found += dict.fromkeys(files)  # `**` matches a folder and its files alike
    return found
