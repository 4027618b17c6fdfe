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
MAX_TEXT_BYTES = 64 * MB
StrPath = str | os.PathLike[str]

# What stands in the place of a number in a natural sort key. Both sort before any real number.
_TEXT_RANK = -1
_END_RANK = -2


class TooLarge(HoldsupError):
    """A file is past one of the limits on its size."""


def read_bytes(path: StrPath, limit: int) -> bytes:
    """Return the content of a file, refusing one of more than `limit` bytes."""
    try:
        if not os.path.isfile(path):
            raise HoldsupError("no such file", "Check the path.", path)
        _require_size_within(path, limit)
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise HoldsupError(f"cannot read it ({error.strerror})", "Check its permissions.", path) from None


def _require_size_within(path: StrPath, limit: int) -> None:
    if os.path.getsize(path) > limit:
        raise TooLarge(f"the file is larger than the limit of {limit // MB} MB", "Split it.", path)


def decode_text(data: bytes, path: StrPath) -> str:
    """Decode UTF-8, dropping a byte order mark and making every line end LF. `path` is only for errors."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1  # the offset leaves out a byte order mark
        raise HoldsupError("this is not UTF-8 text", "Save the file as UTF-8.", path, line) from None
    if "\0" in text:
        raise HoldsupError("this is not UTF-8 text (it holds NUL bytes)", "Save the file as UTF-8.", path)
    if "\r" in text:
        return text.replace("\r\n", "\n").replace("\r", "\n")
    return text


def normalise_text(text: str) -> str:
    """Compose accents and turn no-break spaces into spaces, so that texts which look the same are equal."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def read_text(path: StrPath, limit: int = MAX_TEXT_BYTES) -> str:
    """Return the text of a UTF-8 file, with LF line ends."""
    return decode_text(read_bytes(path, limit), path)


def read_json(path: StrPath) -> Any:
    """Return the value in a JSON file, refusing an object that has a key twice."""
    return _parse_json(read_text(path), path)


def read_json_lines(path: StrPath) -> list[Any]:
    """Return the value on each line of a JSON Lines file. Empty lines are passed over."""
    lines = read_text(path).split("\n")  # `splitlines` would also split at characters that JSON text may hold
    return [_parse_json(line, path, number) for number, line in enumerate(lines, 1) if line.strip()]


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        repeated = next(key for key, next_key in pairwise(keys) if key == next_key)
        raise HoldsupError(f"the key '{repeated}' is given twice", "Keep one.")
    return mapping


_JSON_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeated_keys)


def _parse_json(text: str, path: StrPath, line: int | None = None) -> Any:
    """Parse a whole file, or the one line of it that has this number."""
    try:
        return _JSON_DECODER.decode(text)
    except HoldsupError as error:
        raise HoldsupError(error.cause, error.remedy, path, line) from None
    except json.JSONDecodeError as error:
        remedy = "Fix the syntax."
        if line:
            remedy = "Put one whole value on each line."
        elif error.msg == "Extra data":
            remedy = "Fix the syntax; a result with a value on each line must end in .jsonl."
        raise HoldsupError(f"not valid JSON ({error.msg})", remedy, path, line or error.lineno) from None
    except (RecursionError, ValueError):
        raise HoldsupError("the JSON is nested too deeply or has a huge number", "Simplify it.", path, line) from None


def write_durably(path: Path, data: bytes) -> None:
    """Write a file, and wait until its content is on the disk."""
    with open(path, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Make a rename in this folder survive a power cut, where folders can be opened (not on Windows)."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def temporary_name(path: Path) -> Path:
    """Return a random hidden name beside `path`, under which to build it. Readers skip hidden names."""
    return path.with_name(f".tmp-{os.urandom(8).hex()}")


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file so that after a crash, or on a full disk, it has either its old content or all of the new."""
    temporary = temporary_name(path)
    try:
        write_durably(temporary, data)
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        os.replace(temporary, path)
    except OSError as error:
        remedy = "Check the folder, its permissions and free space."
        raise HoldsupError(f"cannot write it ({error.strerror})", remedy, path) from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
    sync_folder(path.parent)


def folder_within(root: Path, relative: str) -> Path:
    """Return a folder of the record to write in, refusing one that a symbolic link puts outside the record."""
    folder = root / relative
    if not folder.resolve().is_relative_to(root):
        raise HoldsupError("this is a link to a folder outside the record", "Put the folder itself here.", folder)
    return folder


def walk_files(folder: StrPath, follow_links: bool = False) -> Iterator[Path]:
    """Yield the files below `folder` in name order, skipping hidden ones and Python's caches.

    Linked folders are skipped too, unless links are followed. Then each folder is entered once, and none above it.
    """
    entered = set(Path(folder).resolve().parents) if follow_links else set()

    def files_below(current: StrPath) -> Iterator[Path]:
        if follow_links:
            real_folder = Path(current).resolve()
            if real_folder in entered:
                return
            entered.add(real_folder)
        for entry in sorted(os.scandir(current), key=lambda entry: natural_sort_key(entry.name)):
            if entry.name.startswith(".") or entry.name == "__pycache__":
                continue
            if entry.is_dir(follow_symlinks=follow_links):
                yield from files_below(entry.path)
            elif not entry.is_dir():
                yield Path(entry.path)

    return files_below(folder)


def natural_sort_key(name: str) -> list[tuple[int, str]]:
    """Return a sort key under which shard-2 comes before shard-10."""
    key = []
    for digits, text in re.findall(r"([0-9]+)|([^0-9]+)", name):
        key.append((int(digits) if digits else _TEXT_RANK, text))
    key.append((_END_RANK, name))  # the name itself settles a tie, as between shard-02 and shard-2
    return key


def expand_paths(
    patterns: Iterable[StrPath], endings: tuple[str, ...] = ("",), follow_links: bool = True
) -> list[Path]:
    """Turn files, folders and globs into a list of files, in the order given.

    A folder stands for the files below it whose names have one of the `endings`.
    """
    files: list[Path] = []
    for pattern in patterns:
        files += _expand_pattern(str(pattern), endings, follow_links)
    return files


def expand_text_paths(patterns: Iterable[StrPath], endings: tuple[str, ...]) -> list[Path]:
    """List files that will be read whole. One that is too large is refused now, and not after it was hashed."""
    paths = expand_paths(patterns, endings)
    for path in filter(Path.is_file, paths):
        _require_size_within(path, MAX_TEXT_BYTES)
    return paths


def _expand_pattern(pattern: str, endings: tuple[str, ...], follow_links: bool) -> list[Path]:
    is_plain_path = os.path.exists(pattern)  # even if it holds a character that is special in a glob
    matches = [pattern] if is_plain_path else sorted(glob.glob(pattern, recursive=True), key=natural_sort_key)
    if not matches:
        raise HoldsupError("no such file or folder", "Check the path.", pattern)

    files: list[Path] = []
    for match in map(Path, matches):
        if match.is_dir():
            files += [file for file in walk_files(match, follow_links) if file.name.lower().endswith(endings)]
        else:
            files.append(match)
    if not files:
        raise HoldsupError(f"no file here ends in {', '.join(endings)}", "Name the files themselves.", pattern)
    return list(dict.fromkeys(files))  # without repeats, since `**` matches a folder and its files alike
