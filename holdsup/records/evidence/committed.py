"""What git holds of the evidence: the files of the commit that is checked out, and those that commits deleted."""

import contextlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import write_atomically
from holdsup.records.evidence import git
from holdsup.records.evidence.log import COPY_FOLDER
from holdsup.records.evidence.surroundings import Surroundings
from holdsup.records.text.config import EVIDENCE_FOLDER

CACHE_FILE = "committed.json"


class CommittedEvidence(NamedTuple):
    """The evidence in a repository's history. Paths are relative to the evidence folder."""

    files: set[str]  # at HEAD
    deleted: dict[str, str]  # the last blob of each file that an earlier commit had, and HEAD lacks

    def read(self, surroundings: Surroundings, path: str) -> bytes:
        """Return the content that git has for a path."""
        blob = f"HEAD:./{EVIDENCE_FOLDER}/{path}" if path in self.files else self.deleted[path]
        return surroundings.blob(blob)


def committed_evidence(surroundings: Surroundings, cache: Path | None) -> CommittedEvidence | None:
    """Ask git, or return None outside a repository. The answer is kept for as long as HEAD stays."""
    root = surroundings.root
    answer = surroundings.head()
    if answer is None:
        return None
    if len(answer) < 2:  # there is no commit yet
        return CommittedEvidence(set(), {})
    key = [*answer, str(root)]
    if cache:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads((cache / CACHE_FILE).read_bytes())
            if stored["key"] == key:
                return CommittedEvidence(set(stored["files"]), stored["deleted"])
    _, commit = answer
    files = _files_at(root, commit)
    deleted = {path: blob for path, blob in _deletions_up_to(root, commit).items() if path not in files}
    if cache:
        with contextlib.suppress(HoldsupError):
            data = {"key": key, "files": list(files), "deleted": deleted}
            write_atomically(cache / CACHE_FILE, json.dumps(data).encode())
    return CommittedEvidence(files, deleted)


def _within_evidence(name: bytes) -> str:
    return os.fsdecode(name).removeprefix(f"{EVIDENCE_FOLDER}/")


def _files_at(root: Path, commit: str) -> set[str]:
    names = git.ask(root, "ls-tree", "-r", "--name-only", "-z", commit, "--", f"{EVIDENCE_FOLDER}/").split(b"\0")
    return {path for path in map(_within_evidence, names) if path and not path.startswith(f"{COPY_FOLDER}/")}


def _deletions_up_to(root: Path, commit: str) -> dict[str, str]:
    """Return the blob of each file that a commit deleted. A merge that leaves out a branch's file deletes it too."""
    options = ["--format=", "--raw", "--no-abbrev", "--diff-filter=D", "--relative", "--full-history", "-m", "-z"]
    output = git.ask(root, "log", *options, "--no-renames", "--no-show-signature", commit, "--", f"{EVIDENCE_FOLDER}/")
    fields = [field for field in output.split(b"\0") if field.strip()]
    blobs: dict[str, str] = {}
    for change, name in zip(fields[0::2], fields[1::2], strict=True):
        _, _, old_blob, *_ = change.decode().split()
        blobs.setdefault(_within_evidence(name), old_blob)
    return blobs
