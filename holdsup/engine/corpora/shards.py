"""Making sure that a corpus's files are all there, each once, before any is counted."""

import hashlib
import os
import re
from collections import defaultdict
from pathlib import Path

from holdsup.engine.corpora.compression import open_decompressed
from holdsup.engine.corpora.errors import report_unreadable
from holdsup.engine.corpora.spec import COMPRESSION_BY_ENDING
from holdsup.errors import HoldsupError
from holdsup.pointers import refuse_pointer

SAMPLE_BYTES = 2**16  # of each end of a file, to tell whether it is a copy of another
NUMBERED_SHARD = re.compile(r"(?P<stem>.*?)\d+-of-(?P<total>\d+)\D.*")
TEXT_FORMATS = ("jsonl", "text")
# A plain file is one document, and real corpora repeat documents. OLMo's configs list some shards twice.
FORMATS_WITH_COPIES = ("text", "olmo")


def check_shards(paths: list[Path], file_format: str, may_repeat: bool) -> list[str]:
    """Refuse files that were not fetched, or that would be counted twice. Return notes on what is only doubtful.

    With `may_repeat`, one name may be given several times, as for the epochs of a run.
    """
    distinct_paths = list(dict.fromkeys(paths))
    for path in distinct_paths:
        refuse_pointer(path)
        _refuse_failed_download(path, file_format)
    if file_format != "olmo":
        _refuse_repeated_files(distinct_paths if may_repeat else paths)

    paths_by_sample: dict[bytes, list[Path]] = defaultdict(list)
    for path in paths:
        paths_by_sample[_hash_of_sample(path, file_format)].append(path)
    notes = [] if file_format == "pythia" else _missing_shards_notes(distinct_paths)
    if empty_files := paths_by_sample.pop(b"", []):
        notes.append(f"{len(empty_files):,} of the corpus's files are empty, such as {empty_files[0].name}.")

    repeats = [(original, repeat) for original, *others in paths_by_sample.values() for repeat in others]
    for original, repeat in repeats:
        if repeat != original and file_format not in FORMATS_WITH_COPIES:
            cause = f"this file repeats data of {original}, which would be counted twice"
            raise HoldsupError(cause, "Remove one, or give a glob that matches only one.", repeat)
    if repeats:
        _, example = repeats[0]
        notes.append(f"{len(repeats):,} of the corpus's files repeat another and count again, such as {example.name}.")
    return notes


def require_every_shard(paths: list[Path]) -> None:
    """Refuse shards whose names show that some are missing, where an order is rebuilt from their number of rows."""
    if notes := _missing_shards_notes(list(dict.fromkeys(paths))):
        raise HoldsupError("the order from a seed is wrong unless every shard is there", notes[0], paths[0].parent)


def _refuse_failed_download(path: Path, file_format: str) -> None:
    """Refuse a file of no bytes, unless it is an empty document, or datatrove's, whose reader can tell."""
    is_compressed = path.suffix.lower() in COMPRESSION_BY_ENDING
    may_be_empty = file_format in ("text", "datatrove") and not is_compressed
    if path.stat().st_size == 0 and not may_be_empty:
        raise HoldsupError("this shard is empty", "Fetch it again; or remove it, if it should hold nothing.", path)


def _refuse_repeated_files(paths: list[Path]) -> None:
    """Refuse a file that is given twice: by one name, through a link, or both compressed and not."""
    earlier: dict[object, Path] = {}
    for path in paths:
        is_compressed = path.suffix.lower() in COMPRESSION_BY_ENDING
        plain_name = str(path.with_suffix("") if is_compressed else path)
        for identity in (plain_name, path.resolve()):
            if identity in earlier:
                other_name = "" if earlier[identity] == path else f" (also as {earlier[identity]})"
                cause = f"this file is given twice{other_name}, and would be counted twice"
                raise HoldsupError(cause, "Give it once.", path)
            earlier[identity] = path


def _hash_of_sample(path: Path, file_format: str) -> bytes:
    """Hash enough of a file to know a copy of it; or return nothing, if it holds nothing.

    Text is known by its start, however it is compressed. Binary files may start alike, so their ends count too.
    """
    with report_unreadable(path):
        if file_format in TEXT_FORMATS:
            with open_decompressed(path) as text_file:
                sample = text_file.read(SAMPLE_BYTES).strip()
        else:
            with open(path, "rb") as file:
                sample = file.read(SAMPLE_BYTES)
                file.seek(-len(sample), os.SEEK_END)
                sample += file.read()
    return hashlib.sha256(sample).digest() if sample else b""


def _missing_shards_notes(paths: list[Path]) -> list[str]:
    """Say so if names such as train-00001-of-00004 show that some shards are left out, which may be meant."""
    given_counts: dict[tuple[Path, str, int], int] = defaultdict(int)
    for path in paths:
        if name := NUMBERED_SHARD.fullmatch(path.name):
            given_counts[path.parent, name["stem"], int(name["total"])] += 1
    return [
        f"Only {given:,} of the shards {stem}*-of-{total} are given."
        for (_, stem, total), given in given_counts.items()
        if given < total
    ]
