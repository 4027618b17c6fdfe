"""Which files a record has now, and a stamp of each. Every command starts with this, so it stays lean."""

import os
from collections.abc import Iterable
from pathlib import Path

from holdsup.digests import file_stamp
from holdsup.errors import HoldsupError
from holdsup.records.text.config import EVIDENCE, RecordConfig

LOG = f"{EVIDENCE}/log/"


def is_evidence(path: str) -> bool:
    return path.startswith(f"{EVIDENCE}/ev-")


def combined(stamps: Iterable[int | None]) -> int:
    numbers = tuple(-2 if each is None else each for each in stamps)
    return 0 if 0 in numbers else numbers[0] if len(numbers) == 1 else hash(numbers)


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:  # not the same as empty: a verdict may rest on what is in there
        raise HoldsupError(f"cannot list it ({error.strerror})", "Check its permissions.", folder) from None


def scan(root: Path, config: RecordConfig, parts: dict[str, str]) -> dict[str, int | None]:
    """Stamps by path. An entry is one path, its folder; `parts` names its files beside evidence.json."""
    base, found = f"{root}/", {}
    for folder in {scheme.folder for scheme in config.schemes.values()}:
        lead = "" if folder == "." else f"{folder}/"
        for name in _names(base + folder):
            if name[-3:].lower() == ".md" and name[0] not in "._" and name[:7].upper() != "README.":
                found[lead + name] = file_stamp(base + lead + name)
    for name in _names(base + LOG):
        if name.endswith(".json") and name[0] != ".":
            found[LOG + name] = file_stamp(base + LOG + name)
    for name in _names(base + EVIDENCE):
        if name.startswith("ev-"):
            path = f"{EVIDENCE}/{name}"
            found[path] = own = file_stamp(f"{base}{path}/evidence.json")
            if own is None or path in parts:
                others = [file_stamp(f"{base}{path}/{part}") for part in parts.get(path, "").split("/") if part]
                found[path] = combined([own, *others])
    return found
