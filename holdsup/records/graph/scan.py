"""Which files a record has now, and a stamp of each. Every command starts with this, so it stays lean."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from holdsup.digests import TOO_RECENT, file_stamp
from holdsup.errors import HoldsupError
from holdsup.records.evidence.entry import DOCUMENT
from holdsup.records.evidence.ids import ID_PREFIX
from holdsup.records.text.config import EVIDENCE_FOLDER, RecordConfig

LOG = f"{EVIDENCE_FOLDER}/log/"
NO_FILE = -2  # stands for the stamp of a missing file


class PendingUpdate(NamedTuple):
    """How the files differ from the graph."""

    changed: list[str]  # new files too
    gone: list[str]
    new_signature: str | None = None  # given when the graph must start again from empty tables

    @property
    def is_empty(self) -> bool:
        """Whether the graph is up to date."""
        return not (self.changed or self.gone or self.new_signature)


def is_entry_path(path: str) -> bool:
    """Say whether a path in the record is an entry's folder."""
    return path.startswith(f"{EVIDENCE_FOLDER}/{ID_PREFIX}")


def is_evidence_path(path: str) -> bool:
    """Say whether a path in the record is an entry's folder or a file of the log."""
    return is_entry_path(path) or path.startswith(LOG)


def combine_stamps(stamps: Iterable[int | None]) -> int:
    """Return one stamp for the several files of an entry."""
    numbers = tuple(NO_FILE if stamp is None else stamp for stamp in stamps)
    if TOO_RECENT in numbers:
        return TOO_RECENT
    return numbers[0] if len(numbers) == 1 else hash(numbers)


def scan(root: Path, config: RecordConfig, entry_parts: dict[str, str]) -> dict[str, int | None]:
    """Return the stamp of every item, journal page, act and entry, by path.

    An entry is one path, its folder. `entry_parts` names its files beside evidence.json, joined by slashes.
    """
    base = f"{root}/"  # joining text is far quicker than joining paths
    stamps = {}
    for folder in {scheme.folder for scheme in config.schemes.values()}:
        prefix = "" if folder == "." else f"{folder}/"
        for name in _list_folder(base + folder):
            if _could_be_item(name):
                stamps[prefix + name] = file_stamp(base + prefix + name)
    for journal in config.journals:
        for path in _journal_files(base, journal.folder):
            stamps[path] = file_stamp(base + path)
    for name in list_act_files(root):
        stamps[LOG + name] = file_stamp(base + LOG + name)
    for name in list_entry_folders(root):
        path = f"{EVIDENCE_FOLDER}/{name}"
        stamps[path] = _entry_stamp(base + path, entry_parts.get(path))
    return stamps


def list_act_files(root: Path) -> list[str]:
    """List the names of the log's files."""
    return [name for name in _list_folder(f"{root}/{LOG}") if name.endswith(".json") and not name.startswith(".")]


def list_entry_folders(root: Path) -> list[str]:
    """List the names of the entries' folders, which are their ids."""
    return [name for name in _list_folder(f"{root}/{EVIDENCE_FOLDER}") if name.startswith(ID_PREFIX)]


def _could_be_item(name: str) -> bool:
    lower = name.lower()
    return lower.endswith(".md") and not lower.startswith((".", "_", "readme."))


def _journal_files(base: str, folder: str) -> Iterator[str]:
    """Yield the paths of the pages below a folder. Links to folders are not followed."""
    for name in _list_folder(base + folder):
        path = f"{folder}/{name}"
        if _could_be_item(name):
            yield path
        elif not name.startswith((".", "_")) and not os.path.islink(base + path):
            yield from _journal_files(base, path)


def _entry_stamp(folder: str, parts: str | None) -> int:
    stamp = file_stamp(f"{folder}/{DOCUMENT}")
    if stamp is not None and not parts:
        return stamp
    names = parts.split("/") if parts else []
    return combine_stamps([stamp, *(file_stamp(f"{folder}/{name}") for name in names)])


def _list_folder(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:  # not the same as empty: a verdict may rest on what is in there
        raise HoldsupError(f"cannot list it ({error.strerror})", "Check its permissions.", folder) from None
