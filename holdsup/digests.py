"""Content hashes of inputs, remembered so that a large file is read once."""

import contextlib
import hashlib
import os
import sqlite3
import stat
import sys
import time
from pathlib import Path

from holdsup.errors import HoldsupError
from holdsup.files import MB, StrPath
from holdsup.progress import progress

if sys.platform == "win32":
    from holdsup.windows import change_time_ns

BLOCK = 2 * MB
WORTH_REMEMBERING = MB
LONG = 512 * MB  # to hash in silence


def file_stamp(path: StrPath) -> int | None:
    """A number that changes whenever the file does; None when there is no file.

    It is 0, which matches nothing, for a file so new that another write could fall in the same tick of the clock.
    """
    try:
        about = os.stat(path)
        modified, changed = about.st_mtime_ns, about.st_ctime_ns
        if sys.platform == "win32":
            changed = change_time_ns(path) or changed
    except (OSError, ValueError):
        return None
    tick = 20_000_000 if modified % 10_000_000 else 2_000_000_000
    if -tick < time.time_ns() - (changed if changed > modified else modified) < tick:
        return 0
    return hash((about.st_size, modified, changed, about.st_ino)) or 1


class FileHasher:
    """SHA-256 of a file, a part at a time. In text (by git's rule: no NUL near the start) CRLF counts as LF."""

    def __init__(self, path: Path) -> None:
        self.path, self.done, self._hash, self._text, self._held = path, 0, hashlib.sha256(), False, b""
        self.stamp = file_stamp(path)

    def advance(self, end: int) -> None:
        try:
            if not stat.S_ISREG(os.stat(self.path).st_mode):
                raise HoldsupError("an input must be an ordinary file", "Save it to one.", self.path)
            with open(self.path, "rb") as file:
                file.seek(self.done)
                while self.done < end and (block := file.read(BLOCK)):
                    self._text = self._text if self.done else b"\0" not in block[:8000]
                    self.done += len(block)
                    if self._text and (self._held or b"\r" in block):
                        block = (self._held + block).replace(b"\r\n", b"\n")
                        self._held = b"\r" if block.endswith(b"\r") else b""  # its LF may be in the next block
                        block = block.removesuffix(b"\r")
                    self._hash.update(block)
        except OSError as error:
            raise HoldsupError(f"cannot read it ({error.strerror})", "Check the path.", self.path) from None

    def finish(self) -> str:
        left = os.path.getsize(self.path) - self.done if self.stamp is not None else 0
        if left > LONG:
            with progress(f"hash {self.path.name}", left, in_bytes=True) as advance:
                for end in range(self.done + LONG, self.done + left, LONG):
                    self.advance(end)
                    advance(LONG)
        self.advance(2**63)
        self._hash.update(self._held)
        return self._hash.hexdigest()


class HashCache:
    """The cache is a convenience: when it cannot be read or written, files are just hashed again."""

    def __init__(self, cache: Path | None) -> None:
        self._cache = cache
        self._partial: dict[Path, FileHasher] = {}
        self._known: dict[Path, tuple[int | None, str]] = {}

    def _sql(self, statement: str, *values: object) -> list[tuple[str]]:
        if self._cache is None:
            return []
        try:
            with contextlib.closing(sqlite3.connect(self._cache, timeout=10)) as db, db:
                db.execute("CREATE TABLE IF NOT EXISTS digests (path BLOB PRIMARY KEY, stamp INTEGER, sha256 TEXT)")
                return db.execute(statement, values).fetchall()
        except sqlite3.OperationalError:
            return []
        except sqlite3.DatabaseError:
            with contextlib.suppress(OSError):
                self._cache.unlink()
            return []

    def remembered(self, path: Path) -> str | None:
        if not (now := file_stamp(path)):
            return None
        if path not in self._known or self._known[path][0] != now:
            large = path.stat().st_size >= WORTH_REMEMBERING
            rows = large and self._sql(
                "SELECT sha256 FROM digests WHERE path = ? AND stamp = ?", bytes(path.absolute()), now
            )
            if not rows:
                return None
            self._known[path] = now, rows[0][0]
        return self._known[path][1]

    def reading(self, path: Path, end: int) -> None:
        """Hash up to where a scan is about to read, so that the scan finds those bytes in memory."""
        if self.remembered(path) is None:
            hashing = self._partial.setdefault(path, FileHasher(path))
            hashing.advance(end)
            if hashing.stamp and hashing.done >= path.stat().st_size:
                self.of(path)

    def of(self, path: Path) -> str:
        if digest := self.remembered(path):
            return digest
        hashing = self._partial.pop(path, None)
        hashing = hashing if hashing and hashing.stamp == file_stamp(path) else FileHasher(path)
        digest = hashing.finish()
        if hashing.stamp and hashing.stamp == file_stamp(path):
            self._known[path] = hashing.stamp, digest
            if hashing.done >= WORTH_REMEMBERING:
                self._sql("REPLACE INTO digests VALUES (?, ?, ?)", bytes(path.absolute()), hashing.stamp, digest)
        return digest
