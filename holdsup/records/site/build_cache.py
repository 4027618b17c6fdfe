"""What is kept from one build of a folder to the next. Its file is also the lock that makes builds take turns."""

import contextlib
import hashlib
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.sqlite_errors import is_corrupt

VERSION = 1  # raise it whenever the tables, or what they hold, change
MAX_WAIT_SECONDS = 24 * 3600  # for another build of the same folder


class Build(NamedTuple):
    """The moment of a build."""

    setting: str  # the hash of the format, the config, the templates and this code
    update: str  # the token of the graph's last update
    fingerprints: dict[str, str]


class WrittenPage(NamedTuple):
    """What is remembered of a page, to tell next time whether it must be rendered again."""

    part: str
    signature: str
    files: str  # their names, one to a line
    sizes_and_times: str
    sources: str  # JSON about the record's files that it read beyond its context, or empty


class Stored(NamedTuple):
    """All that is kept of one build."""

    build: Build | None
    parts: dict[str, bytes]  # the hashes of the facts that each read
    pages: dict[str, WrittenPage]


class BuildCache:
    """Holds the previous build, and stores this one by writing only the rows that differ."""

    def __init__(self, file: Path | None) -> None:
        self._db: sqlite3.Connection | None = None
        self.previous = Stored(None, {}, {})
        if file:
            with self._doing_without_on_error(file):
                self._open(file)
        self._file = file

    @contextlib.contextmanager
    def _doing_without_on_error(self, file: Path) -> Iterator[None]:
        """Go on if the file is read-only, full or damaged. The next build is then only slower."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            self.close()
            if is_corrupt(error):
                with contextlib.suppress(OSError):
                    file.unlink()

    def _open(self, file: Path) -> None:
        self._db = db = sqlite3.connect(file, timeout=MAX_WAIT_SECONDS, isolation_level=None)
        db.execute("PRAGMA synchronous = OFF")
        # Unlike a file lock, SQLite's is not inherited by forked workers, so it ends with a build that is killed.
        db.execute("BEGIN EXCLUSIVE")
        db.execute("CREATE TABLE IF NOT EXISTS build (name PRIMARY KEY, data)")
        db.execute("CREATE TABLE IF NOT EXISTS parts (name PRIMARY KEY, facts)")
        db.execute(f"CREATE TABLE IF NOT EXISTS pages (name PRIMARY KEY, {', '.join(WrittenPage._fields)})")
        builds = [Build(*json.loads(data)) for (data,) in db.execute("SELECT data FROM build")]
        parts = dict(db.execute("SELECT name, facts FROM parts"))
        pages = {row[0]: WrittenPage._make(row[1:]) for row in db.execute("SELECT * FROM pages")}
        self.previous = Stored(builds[0] if builds else None, parts, pages)

    def store(self, current: Stored) -> None:
        """Replace the previous build by this one."""
        if self._db is None or self._file is None:
            return
        with self._doing_without_on_error(self._file):
            if current.build != self.previous.build:
                self._db.execute("REPLACE INTO build VALUES ('last', ?)", [json.dumps(current.build)])
            _update(self._db, "parts", self.previous.parts, current.parts)
            _update(self._db, "pages", self.previous.pages, current.pages)
            self._db.execute("COMMIT")

    def close(self) -> None:
        """Let the next build start."""
        if self._db:
            self._db.close()
        self._db = None


def _update(db: sqlite3.Connection, table: str, previous: dict[str, Any], current: dict[str, Any]) -> None:
    db.executemany(f"DELETE FROM {table} WHERE name = ?", [[name] for name in previous.keys() - current.keys()])
    changed = {name: value for name, value in current.items() if previous.get(name) != value}
    rows = [(name, *value) if isinstance(value, tuple) else (name, value) for name, value in changed.items()]
    if rows:
        db.executemany(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


def cache_file(cache_folder: Path | None, site_folder: Path) -> Path | None:
    """Return where the builds of a folder are remembered."""
    if cache_folder is None:
        return None
    return cache_folder / f"site-{VERSION}-{hashlib.sha256(bytes(site_folder)).hexdigest()[:12]}.db"
