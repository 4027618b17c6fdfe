"""The connection to the graph: always up to date, and rebuilt or held in memory when the file will not do."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from holdsup import __version__
from holdsup.digests import TOO_RECENT
from holdsup.records.evidence.paths import CACHE
from holdsup.records.evidence.surroundings import ReadLog
from holdsup.records.graph.entries import Replay
from holdsup.records.graph.scan import PendingUpdate, scan
from holdsup.records.text.config import RecordConfig, config_texts
from holdsup.sqlite_errors import is_corrupt, is_unavailable

if TYPE_CHECKING:
    import pandas as pd

VERSION = 14  # raise it whenever the tables, or what is read into them, change
WAIT_SECONDS = 120  # for another process that is writing
PATH_IS_LISTED = "path IN (SELECT value FROM json_each(?1))"  # the first parameter is a JSON list of paths


def cache_folder(root: Path) -> Path | None:
    """Make `.holdsup`, which tells git to ignore it. Return None where it cannot be had."""
    folder = root / CACHE
    gitignore = folder / ".gitignore"
    try:
        folder.mkdir(exist_ok=True)
        # A clone could bring links here, and we would write through them to wherever they point.
        if folder.is_symlink() or any(child.is_symlink() for child in os.scandir(folder)):
            return None
        if not gitignore.exists() or not gitignore.stat().st_size:
            gitignore.write_text("*\n")
    except OSError:
        return None
    return folder


class _Answer(NamedTuple):
    columns: list[str]
    rows: list[Any]


class Graph:
    """The SQLite index of a record. It holds nothing that the record's files do not."""

    config: RecordConfig  # set by `refresh`

    def __init__(self, root: Path, left_out: frozenset[str] = frozenset()) -> None:
        """Open the graph of a record; or a second one, of the record as it would be without some files."""
        self.root = root
        self._left_out = left_out
        self.cache = cache_folder(root)
        name = "published.db" if left_out else "record.db"
        self.file = self.cache / name if self.cache else None  # None while the graph is held in memory
        self.log: ReadLog | None = None  # of the queries, while one is kept
        self._connection: sqlite3.Connection | None = None
        self._open_inode: int | None = None
        self._is_writing = False

    def close(self) -> None:
        """Close the connection. The next use opens it again."""
        if self._connection:
            self._connection.close()
        self._connection = None

    def __del__(self) -> None:
        self.close()

    def refresh(self) -> Replay:
        """Bring the graph up to date with the files. Return its evidence, which an update may have loaded already."""
        file_was_replaced = self.file is not None and self._open_inode != self._inode()
        if file_was_replaced:
            self.close()
        try:
            return self._update()
        except sqlite3.DatabaseError as error:
            if is_unavailable(error):
                self._move_to_memory()
                return self._update()
            if self._is_damaged(error):
                return self._rebuild()
            raise

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Keep other processes from changing the graph within the block. They wait."""
        db = self._connect()
        db.execute("BEGIN")
        try:
            yield
        finally:
            if db is self._connection:  # a damaged database is replaced on the way
                db.rollback()

    def rows(self, sql: str, *values: Any) -> list[Any]:
        """Run a query, and return its rows as tuples."""
        return self._query(sql, values).rows

    def column(self, sql: str, *values: Any) -> list[Any]:
        """Run a query of one column, and return its values."""
        return [value for (value,) in self.rows(sql, *values)]

    def dicts(self, sql: str, *values: Any) -> list[Any]:
        """Run a query, and return its rows as dicts."""
        answer = self._query(sql, values)
        return [dict(zip(answer.columns, row, strict=True)) for row in answer.rows]

    def frame(self, sql: str, *values: Any) -> "pd.DataFrame":
        """Run a query, and return its rows as a pandas frame."""
        import pandas as pd

        answer = self._query(sql, values)
        return pd.DataFrame(answer.rows, columns=answer.columns)

    def _query(self, sql: str, values: tuple[Any, ...]) -> _Answer:
        try:
            return self._fetch(sql, values)
        except sqlite3.DatabaseError as error:  # damage can hide in a page that only this query reads
            if self._is_writing or not self._is_damaged(error):  # an update sees to its own errors
                raise
        self._rebuild()
        return self._fetch(sql, values)

    def _fetch(self, sql: str, values: tuple[Any, ...]) -> _Answer:
        cursor = self._connect().execute(sql, values)
        rows = cursor.fetchall()
        if self.log is not None:
            self.log.add(sql, values, rows)
        return _Answer([name for name, *_ in cursor.description], rows)

    def _is_damaged(self, error: sqlite3.DatabaseError) -> bool:
        """Say whether the database is at fault for an error. A mistake in the SQL must never cost the database."""
        from holdsup.records.graph.schema import is_complete

        if is_corrupt(error):
            return True
        if is_unavailable(error):
            return False
        db = self._connect()
        try:
            return not is_complete(db) or db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]
        except sqlite3.DatabaseError as further_error:
            return not is_unavailable(further_error)

    def _rebuild(self) -> Replay:
        """Replace a damaged database: in its file if that can be written, and otherwise in memory."""
        self.close()
        try:
            if self.file:
                self.file.unlink(missing_ok=True)
                Path(f"{self.file}-journal").unlink(missing_ok=True)
        except OSError:  # it is read-only, or on Windows another process has it open
            self.file = None
        try:
            return self._update()
        except sqlite3.DatabaseError as error:
            if not is_unavailable(error) and not is_corrupt(error):
                raise
            self.close()
            self.file = None
            return self._update()

    def _move_to_memory(self) -> None:
        """Go on in memory, as on a read-only checkout or a full disk. What the file holds is not read again."""
        on_disk = self._connection
        self._connection = None
        self.file = None
        in_memory = self._connect()
        if on_disk:
            with contextlib.suppress(sqlite3.DatabaseError), contextlib.closing(on_disk):
                on_disk.execute("SELECT count(*) FROM files")  # backup() would wait for ever on a locked file
                on_disk.backup(in_memory)

    def _inode(self) -> int | None:
        return self.file.stat().st_ino if self.file and self.file.exists() else None

    def _connect(self) -> sqlite3.Connection:
        """Return the connection, opening it if need be."""
        if self._connection is None:
            if self.file and not self.file.parent.exists():
                cache_folder(self.root)
            self._connection = sqlite3.connect(
                self.file or ":memory:", timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._open_inode = self._inode()
        return self._connection

    def _update(self) -> Replay:
        db = self._connect()
        replay = Replay(self.root, self.rows)
        version_seen = _data_version(db)
        update = self._pending_update(db)
        if update.is_empty:
            return replay
        db.execute("PRAGMA cache_size = -32000")
        db.execute("BEGIN IMMEDIATE")  # a deferred transaction fails at once when another process is writing
        self._is_writing = True
        try:
            if _data_version(db) != version_seen:  # another process wrote while we waited
                update = self._pending_update(db)
            if not update.is_empty:
                from holdsup.records.graph.writing import apply_update

                apply_update(db, self.root, self.config, update, replay)
            db.execute("COMMIT")
        finally:
            self._is_writing = False
            if db.in_transaction:
                db.execute("ROLLBACK")
        return replay

    def _pending_update(self, db: sqlite3.Connection) -> PendingUpdate:
        """Set the config, and compare the files with the graph."""
        texts = config_texts(self.root)
        # The folder's own inode is in it, so that a database that came with a clone is never trusted.
        signature = json.dumps([VERSION, __version__, self.root.stat().st_ino, texts])
        stored_config = _stored_config(db, signature)
        if stored_config is None:
            from holdsup.records.text.config_reader import parse_config  # it loads the YAML parser

            self.config = parse_config(texts)
            return PendingUpdate(sorted(self._scan({})), [], signature)
        self.config = stored_config
        stored_stamps = dict(db.execute("SELECT path, stamp FROM files"))
        entry_parts = dict(db.execute("SELECT path, parts FROM files WHERE parts != ''"))
        stamps = self._scan(entry_parts)
        changed = [
            path
            for path, stamp in stamps.items()
            if stamp == TOO_RECENT or stamp != stored_stamps.get(path, TOO_RECENT)
        ]
        return PendingUpdate(sorted(changed), gone=sorted(stored_stamps.keys() - stamps.keys()))

    def _scan(self, entry_parts: dict[str, str]) -> dict[str, int | None]:
        stamps = scan(self.root, self.config, entry_parts)
        for path in self._left_out:
            stamps.pop(path, None)
        return stamps


def _data_version(db: sqlite3.Connection) -> int:
    """Return a number that changes when another connection writes."""
    (version,) = db.execute("PRAGMA data_version").fetchone()
    return version


def _stored_config(db: sqlite3.Connection, signature: str) -> RecordConfig | None:
    """Return the config that the graph was built with, if it was built under this signature."""
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'meta'").fetchone():
        return None
    row = db.execute("SELECT config FROM meta WHERE signature = ?", [signature]).fetchone()
    return RecordConfig.from_json(json.loads(row[0])) if row else None
