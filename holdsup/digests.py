"""Hashes of data and of files. A large file's hash is cached, so that it is read once."""

import contextlib
import hashlib
import json
import os
import sqlite3
import stat
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import MB, StrPath
from holdsup.progress import progress
from holdsup.sqlite_errors import is_corrupt, is_unavailable

if sys.platform == "win32":
    from holdsup.windows import change_time_ns

BLOCK_BYTES = 2 * MB
MIN_CACHED_BYTES = MB  # a smaller file is hashed sooner than it is looked up
PROGRESS_BYTES = 512 * MB  # a larger file gets a progress bar
TEXT_PROBE_BYTES = 8000  # git takes a file for text when there is no NUL among these
TOO_RECENT = 0  # the stamp of a file that may change again unseen; it matches no other stamp
FINE_TICK_NS = 20_000_000
COARSE_TICK_NS = 2_000_000_000  # FAT keeps times to two seconds


def json_hash(data: Any) -> str:
    """Return the SHA-256 of some data as canonical JSON."""
    canonical = json.dumps(data, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def file_stamp(path: StrPath) -> int | None:
    """Return a number that changes whenever the file does, or None when there is no file.

    It is TOO_RECENT for a file so new that another write could fall in the same tick of the clock.
    """
    try:
        status = os.stat(path)
        changed = status.st_ctime_ns
        if sys.platform == "win32":
            changed = change_time_ns(path) or changed
    except (OSError, ValueError):
        return None
    modified = status.st_mtime_ns
    tick = FINE_TICK_NS if modified % 10_000_000 else COARSE_TICK_NS
    latest = changed if changed > modified else modified  # max() is slower, and every command stamps every file
    if -tick < time.time_ns() - latest < tick:
        return TOO_RECENT
    return hash((status.st_size, modified, changed, status.st_ino)) or 1


def changed_at(path: StrPath) -> int:
    """Return when a file last changed, by its file system's clock. Unlike `st_mtime`, it cannot be set."""
    status = os.stat(path)
    if sys.platform == "win32":
        return change_time_ns(path) or status.st_mtime_ns
    return status.st_ctime_ns


class FileHasher:
    """Computes a file's SHA-256 a part at a time. In a text file, CRLF counts as LF."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stamp = file_stamp(path)
        self.bytes_read = 0
        self._hash = hashlib.sha256()
        self._is_text = False
        self._trailing_cr = b""  # held back, since its LF may be in the next block

    def advance(self, end: int) -> None:
        """Hash at least the first `end` bytes."""
        try:
            if not stat.S_ISREG(os.stat(self.path).st_mode):
                raise HoldsupError("an input must be an ordinary file", "Save it to one.", self.path)
            with open(self.path, "rb") as file:
                file.seek(self.bytes_read)
                while self.bytes_read < end and (block := file.read(BLOCK_BYTES)):
                    self._add(block)
        except OSError as error:
            raise HoldsupError(f"cannot read it ({error.strerror})", "Check the path.", self.path) from None

    def _add(self, block: bytes) -> None:
        if self.bytes_read == 0:
            self._is_text = b"\0" not in block[:TEXT_PROBE_BYTES]
        self.bytes_read += len(block)
        if self._is_text and (self._trailing_cr or b"\r" in block):
            block = (self._trailing_cr + block).replace(b"\r\n", b"\n")
            self._trailing_cr = b"\r" if block.endswith(b"\r") else b""
            block = block.removesuffix(b"\r")
        self._hash.update(block)

    def finish(self) -> str:
        """Hash the rest of the file, and return the digest."""
        size = 0 if self.stamp is None else os.path.getsize(self.path)
        remaining = size - self.bytes_read
        if remaining > PROGRESS_BYTES:
            with progress(f"hash {self.path.name}", remaining, in_bytes=True) as advance:
                for end in range(self.bytes_read + PROGRESS_BYTES, size, PROGRESS_BYTES):
                    self.advance(end)
                    advance(PROGRESS_BYTES)
        self.advance(sys.maxsize)
        self._hash.update(self._trailing_cr)
        return self._hash.hexdigest()


class _StampedHash(NamedTuple):
    stamp: int
    sha256: str


class HashCache:
    """Hashes files, and remembers the answers. When its database cannot be used, files are just hashed again."""

    def __init__(self, database: Path | None) -> None:
        self._database = database
        self._unfinished: dict[Path, FileHasher] = {}
        self._in_memory: dict[Path, _StampedHash] = {}

    def sha256(self, path: Path) -> str:
        """Return a file's hash, reading it only if it has changed."""
        if digest := self.cached(path):
            return digest
        hasher = self._unfinished.pop(path, None)
        if hasher is None or hasher.stamp != file_stamp(path):
            hasher = FileHasher(path)
        digest = hasher.finish()
        if hasher.stamp and hasher.stamp == file_stamp(path):  # it did not change while it was read
            self._in_memory[path] = _StampedHash(hasher.stamp, digest)
            if hasher.bytes_read >= MIN_CACHED_BYTES:
                self._execute("REPLACE INTO digests VALUES (?, ?, ?)", bytes(path.absolute()), hasher.stamp, digest)
        return digest

    def cached(self, path: Path) -> str | None:
        """Return a file's hash if it is known without reading the file."""
        stamp = file_stamp(path)
        if not stamp:
            return None
        known = self._in_memory.get(path)
        if known and known.stamp == stamp:
            return known.sha256
        if os.path.getsize(path) < MIN_CACHED_BYTES:
            return None
        rows = self._execute("SELECT sha256 FROM digests WHERE path = ? AND stamp = ?", bytes(path.absolute()), stamp)
        if not rows:
            return None
        ((digest,),) = rows
        self._in_memory[path] = _StampedHash(stamp, digest)
        return digest

    def hash_up_to(self, path: Path, end: int) -> None:
        """Hash as far as a scan is about to read, so that the scan finds those bytes in memory."""
        if self.cached(path):
            return
        hasher = self._unfinished.setdefault(path, FileHasher(path))
        hasher.advance(end)
        if hasher.stamp and hasher.bytes_read >= path.stat().st_size:
            self.sha256(path)

    def _execute(self, statement: str, *values: object) -> list[tuple[str]]:
        if self._database is None:
            return []
        try:
            with contextlib.closing(sqlite3.connect(self._database, timeout=10)) as db, db:
                db.execute("CREATE TABLE IF NOT EXISTS digests (path BLOB PRIMARY KEY, stamp INTEGER, sha256 TEXT)")
                return db.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:
            if is_corrupt(error):
                with contextlib.suppress(OSError):
                    self._database.unlink()
            elif not is_unavailable(error):
                raise
            return []
