"""What was worked out from entries, such as a check over their rows, so that they are not read again."""

import contextlib
import json
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from holdsup import __version__
from holdsup.digests import json_hash
from holdsup.sqlite_errors import is_corrupt

VERSION = 1  # raise it whenever the same rows and the same clause would come to something else


class OutcomeCache:
    """Keeps plain data by a key. The ids of entries go into the key, and an id is a hash of all that an entry holds."""

    def __init__(self, root: Path, folder: Path | None) -> None:
        self._file = folder / "outcomes.db" if folder else None
        self._inode = root.stat().st_ino  # so that a cache which came with a clone is never trusted
        self._connection: sqlite3.Connection | None = None
        self._in_memory: dict[str, Any] = {}

    def __del__(self) -> None:
        if self._connection:
            self._connection.close()

    def get(self, key_parts: Any, compute: Callable[[], Any]) -> Any:
        """Return what is stored for a key, or compute it and store it. Either way, it has been through JSON."""
        key = json_hash([VERSION, __version__, self._inode, key_parts])
        if key not in self._in_memory:
            found = self._execute("SELECT value FROM outcomes WHERE key = ?", key)
            text = found[0][0] if found else json.dumps(compute())
            if not found:
                self._execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?)", key, text)
            self._in_memory[key] = json.loads(text)
        return self._in_memory[key]

    def _execute(self, sql: str, *values: str) -> list[Any]:
        """Run a statement. A file that is locked, read-only or damaged is done without."""
        if self._file is None:
            return []
        try:
            if self._connection is None:
                self._connection = sqlite3.connect(self._file, timeout=1, isolation_level=None, check_same_thread=False)
                self._connection.execute("PRAGMA synchronous = OFF")
                self._connection.execute("CREATE TABLE IF NOT EXISTS outcomes (key TEXT PRIMARY KEY, value TEXT)")
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            if is_corrupt(error):
                with contextlib.suppress(OSError):
                    self._file.unlink()
            self._file = None
            return []
