"""The connection to the graph: always up to date, and rebuilt or held in memory when the file will not do."""

import contextlib
import json
import os
import sqlite3
from pathlib import Path
from typing import Any

from holdsup import __version__
from holdsup.records.graph.scan import scan
from holdsup.records.graph.schema import VERSION
from holdsup.records.text.config import RecordConfig, config_texts, parse_config

CACHE = ".holdsup"
WAIT_SECONDS = 120  # for another process that is writing
DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")


def cache_folder(root: Path) -> Path | None:
    """`.holdsup`, which tells git to ignore it; None where it cannot be had."""
    folder = root / CACHE
    try:
        folder.mkdir(exist_ok=True)
        # A clone could bring links here, and we would write through them to wherever they point.
        if folder.is_symlink() or any(entry.is_symlink() for entry in os.scandir(folder)):
            return None
        if not (folder / ".gitignore").exists() or not (folder / ".gitignore").stat().st_size:
            (folder / ".gitignore").write_text("*\n")
    except OSError:
        return None
    return folder


class Graph:
    config: RecordConfig
    owns_process = False  # set by the command; a library must leave other packages as it finds them

    def __init__(self, root: Path) -> None:
        self.root, self.cache = root, cache_folder(root)
        self.file = self.cache and self.cache / "record.db"
        self._connection: sqlite3.Connection | None = None
        self._opened: int | None = None  # the inode of the file that the connection has

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def __del__(self) -> None:
        self.close()

    def refresh(self) -> None:
        """Bring the graph up to date with the files."""
        if self.file and self._opened != self._inode():
            self.close()
        for attempt in ("as it is", "rebuilt", "in memory"):
            try:
                return self._update(self._connection or self._connect())
            except sqlite3.DatabaseError as error:
                if attempt == "in memory":
                    raise
                if attempt == "as it is" and _is_damage(error):
                    self._discard()
                else:
                    self._move_to_memory(keep=attempt == "as it is")

    def rows(self, sql: str, *values: Any) -> list[Any]:
        """Rows as tuples."""
        return self._query(sql, values)[1]

    def dicts(self, sql: str, *values: Any) -> list[dict[str, Any]]:
        names, rows = self._query(sql, values)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def frame(self, sql: str, *values: Any) -> Any:
        import pandas as pd

        names, rows = self._query(sql, values)
        return pd.DataFrame(rows, columns=names)

    def _query(self, sql: str, values: tuple[Any, ...], again: bool = True) -> tuple[list[str], list[Any]]:
        try:
            cursor = (self._connection or self._connect()).execute(sql, values)
            return [column[0] for column in cursor.description], cursor.fetchall()
        except sqlite3.DatabaseError as error:  # damage can hide in a page that only this query reads
            if not again or not _is_damage(error):
                raise
            self._discard()
            self.refresh()
            return self._query(sql, values, again=False)

    def _inode(self) -> int | None:
        return self.file.stat().st_ino if self.file and self.file.exists() else None

    def _connect(self) -> sqlite3.Connection:
        if self.file and not self.file.parent.exists():
            cache_folder(self.root)
        self._connection = sqlite3.connect(
            self.file or ":memory:", timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._opened = self._inode()
        return self._connection

    def _discard(self) -> None:
        self.close()
        try:
            for ending in ("", "-journal") if self.file else ():
                Path(f"{self.file}{ending}").unlink(missing_ok=True)
        except OSError:  # it is read-only, or on Windows another process has it open
            self.file = None

    def _move_to_memory(self, keep: bool) -> None:
        """On a read-only checkout or a full disk. What the file already holds need not be read again."""
        old, self.file = self._connection, None
        new = self._connect()
        if old:
            with contextlib.suppress(sqlite3.DatabaseError), contextlib.closing(old):
                if keep:
                    old.execute("SELECT count(*) FROM files")  # backup() would wait for ever on a locked file
                    old.backup(new)

    def _changes(self, db: sqlite3.Connection) -> tuple[list[str], list[str], str | None]:
        """Files to read, files that are gone, and the new signature if the graph must start again."""
        texts = config_texts(self.root)
        # The folder's own inode is in it, so that a database that came with a clone is never trusted.
        signature = json.dumps([VERSION, __version__, self.root.stat().st_ino, texts])
        exists = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'meta'").fetchone()
        stored = exists and db.execute("SELECT config FROM meta WHERE signature = ?", [signature]).fetchone()
        self.config = RecordConfig.from_json(json.loads(stored[0])) if stored else parse_config(texts)
        if not stored:
            return sorted(scan(self.root, self.config, {})), [], signature
        known = dict(db.execute("SELECT path, stamp FROM files"))
        now = scan(self.root, self.config, dict(db.execute("SELECT path, parts FROM files WHERE parts != ''")))
        changed = sorted(path for path, stamp in now.items() if stamp == 0 or known.get(path, 0) != stamp)
        return changed, sorted(known.keys() - now.keys()), None

    def _update(self, db: sqlite3.Connection) -> None:
        (seen,) = db.execute("PRAGMA data_version").fetchone()
        if not any(changes := self._changes(db)):
            return
        db.execute("PRAGMA cache_size = -32000")
        db.execute("BEGIN IMMEDIATE")  # a deferred transaction fails at once when another process is writing
        try:
            if db.execute("PRAGMA data_version").fetchone()[0] != seen:
                changes = self._changes(db)
            if any(changes):
                from holdsup.records.graph.writing import update

                update(db, self.root, self.config, *changes)
            db.execute("COMMIT")
        finally:
            if db.in_transaction:
                db.execute("ROLLBACK")


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    """Rather than a file that is locked, read-only or out of room. Text that does not decode has no error name."""
    return (getattr(error, "sqlite_errorname", None) or "SQLITE_CORRUPT").startswith(DAMAGED)
