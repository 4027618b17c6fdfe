"""Keeping a board of verdicts until anything that it read has changed.

While a board is computed, every query of the graph and every look at its `Surroundings` is logged, with a hash of the
answer. It is used again only if the same code, under the same config, gets the same answer to each of those. Nothing
here needs to know what a verdict depends on.
"""

import contextlib
import functools
import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import holdsup
from holdsup.digests import file_stamp
from holdsup.errors import HoldsupError
from holdsup.records.checks.results import Board
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.surroundings import Reading, ReadLog, Surroundings, answer_hash
from holdsup.records.graph.changes import latest_update

_FOLDERS_WITHOUT_A_SAY = {"__pycache__", "cli", "site", "templates"}  # no verdict depends on what is in them


class _StoredBoard(NamedTuple):
    """The lines of the cache's file, after its checksum. All but the first are JSON."""

    update: bytes  # the token of a state of the graph in which the queries have these answers
    queries: bytes
    readings: bytes
    board: bytes


def board_of(state: RecordState, notes_on_git: bool = False) -> Board:
    """Return the verdict on every item that has a condition."""

    def compute() -> Board:
        from holdsup.records.checks.verdicts import Checker  # a stored board needs none of its modules

        return Checker(state, notes_on_git).board()

    return cached_board(state, compute, "with-git" if notes_on_git else "plain")


def cached_board(
    state: RecordState, compute: Callable[[], Board], name: str, owner: RecordState | None = None
) -> Board:
    """Return what `compute` makes of a state, from the cache if that still holds.

    Each name has a file of its own, in the cache of `owner` if one is given. `compute` must read the record only
    through the state, and make its `Checker` itself.
    """
    owner = owner or state
    has_evidence = bool(state.graph.rows("SELECT 1 FROM evidence LIMIT 1"))
    if owner.graph.cache is None or not has_evidence:  # without evidence, computing is as quick as asking again
        return compute()
    file = _CacheFile(owner.graph.cache / f"board-{name}", _setting(owner.root, state))
    update = latest_update(state.graph).encode()

    def store(stored: _StoredBoard) -> None:
        if latest_update(state.graph).encode() == update:  # or else another process has changed the graph meanwhile
            file.write(stored)

    stored = file.read()
    if stored and _still_holds(stored, state, update):
        if stored.update != update:
            store(stored._replace(update=update))
        return Board.from_fields(json.loads(stored.board))
    with state.logging_reads() as (queries, readings):
        board = compute()
    if not readings.has_failure and not state.git_failure:
        store(_StoredBoard(update, _log_line(queries), _log_line(readings), _as_line(board)))
    return board


def _still_holds(stored: _StoredBoard, state: RecordState, update: bytes) -> bool:
    """Ask every logged question again. The graph need not be asked if it has had no update since."""
    if stored.update != update and not _same_answers(json.loads(stored.queries), state.graph.rows):
        return False
    surroundings = Surroundings(state.root, state.hashes)

    def look(method: str, *arguments: Any) -> Any:
        return getattr(surroundings, method)(*arguments)

    try:
        return _same_answers(json.loads(stored.readings), look)
    except (HoldsupError, OSError):  # computing the board reports it, if it matters
        return False


def _same_answers(readings: Iterable[Reading], ask: Callable[..., Any]) -> bool:
    return all(answer_hash(ask(question, *arguments)) == answer for question, arguments, answer in readings)


def _log_line(log: ReadLog) -> bytes:
    return _as_line(list(log.readings))


def _as_line(data: Any) -> bytes:
    """Write named tuples as lists, and dataclasses as dicts."""
    return json.dumps(data, default=vars, check_circular=False, separators=(",", ":")).encode()


def _setting(root: Path, state: RecordState) -> bytes:
    """Describe what a board depends on and does not ask for: the config, and this program.

    The folder's own inode is in it, so that a cache which came with a clone is never trusted.
    """
    return _as_line([str(root), root.stat().st_ino, state.config, sys.version, holdsup.__version__, _source_stamps()])


@functools.cache  # a process that runs on goes on with the code that it has loaded
def _source_stamps() -> list[int | None]:
    """Stamp our own source files, since two commits can have one version."""
    package = os.path.dirname(holdsup.__file__)
    stamps = []
    for folder, subfolders, names in os.walk(package):
        subfolders[:] = sorted(set(subfolders) - _FOLDERS_WITHOUT_A_SAY)
        stamps += [file_stamp(f"{folder}/{name}") for name in sorted(names)]
    return stamps


class _CacheFile:
    """A file that starts with a checksum of the setting and of all that follows.

    So one that is half written, damaged or from another setting is passed over unread, and writers need no lock.
    """

    def __init__(self, path: Path, setting: bytes) -> None:
        self._path = path
        self._setting = setting

    def _checksum(self, content: bytes) -> bytes:
        digest = hashlib.sha256(self._setting)
        digest.update(content)
        return digest.hexdigest().encode()

    def read(self) -> _StoredBoard | None:
        try:
            checksum, _, content = self._path.read_bytes().partition(b"\n")
        except OSError:
            return None
        return _StoredBoard._make(content.split(b"\n")) if checksum == self._checksum(content) else None

    def write(self, stored: _StoredBoard) -> None:
        content = b"\n".join(stored)
        with contextlib.suppress(OSError):  # it is read-only or the disk is full, and the next run is only slower
            self._path.write_bytes(self._checksum(content) + b"\n" + content)
