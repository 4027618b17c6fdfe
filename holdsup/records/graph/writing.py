"""Writing changed files into the graph, through sqlite-utils. It is imported only when something changed."""

import importlib
import json
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdsup.garbage import collector_paused
from holdsup.parallel import Forks, parallel_map
from holdsup.progress import progress
from holdsup.records.evidence.log import Ledger
from holdsup.records.graph import schema
from holdsup.records.graph.database import Graph
from holdsup.records.graph.rows import Read, read_file
from holdsup.records.graph.scan import LOG, is_evidence
from holdsup.records.text.codes import normalise
from holdsup.records.text.config import RecordConfig

if TYPE_CHECKING:
    from sqlite_utils import Database

BULK = 100
AMONG = "path IN (SELECT value FROM json_each(?))"
CHUNK = 200  # files read and written together


def update(
    connection: sqlite3.Connection,
    root: Path,
    config: RecordConfig,
    changed: Sequence[str],
    gone: Sequence[str],
    signature: str | None,
) -> None:
    """Within the caller's transaction. With a `signature`, start again from empty tables."""
    touched = [*changed, *gone]
    paths = [changed[i : i + CHUNK] for i in range(0, len(changed), CHUNK)]
    with (
        collector_paused(),
        parallel_map(
            partial(_read_chunk, root, config), paths, Forks.if_safe() if len(paths) > 2 else None, True
        ) as chunks,
    ):
        db = _sqlite_utils().Database(connection, execute_plugins=False)
        if signature:
            schema.create(db)
            db.table("meta").insert({"signature": signature, "config": json.dumps(config)})
        aliases = _aliases(db, touched)
        _delete(db, touched)
        search_row = db.execute("SELECT coalesce(max(search_row), 0) FROM files").fetchone()[0]
        with progress("reading the record", len(changed), worth_showing=len(changed) > 5 * CHUNK) as advance:
            for _, chunk in chunks:
                search_row = _insert(db, chunk, search_row)
                advance(len(chunk))
    renamed = bool(signature) or _aliases(db, touched) != aliases
    if renamed:
        db.execute("DELETE FROM names")
        # An item's own code beats another's former one, and of two files with one code the first wins.
        db.execute("INSERT OR IGNORE INTO names SELECT key, code, path FROM aliases ORDER BY former, path")
    if signature:
        schema.index(db)
    if renamed or any(path.startswith(LOG) for path in touched):
        _attachments(db)


def _sqlite_utils() -> Any:
    """It imports pandas if it can, which takes longer than most updates. Our own command has no use for that."""
    hidden = [name for name in ("numpy", "pandas") if Graph.owns_process and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        return importlib.import_module("sqlite_utils")
    finally:
        for name in hidden:
            del sys.modules[name]


def _read_chunk(root: Path, config: RecordConfig, paths: Sequence[str]) -> list[Read]:
    return [read_file(root, config, path) for path in paths]


def _aliases(db: "Database", paths: list[str]) -> set[tuple[Any, ...]]:
    """The codes that these files answer to."""
    items = [path for path in paths if not is_evidence(path) and not path.startswith(LOG)]
    return set(db.execute(f"SELECT * FROM aliases WHERE {AMONG}", [json.dumps(items)])) if items else set()


def _delete(db: "Database", paths: list[str]) -> None:
    """Each deletion reads a whole table, so new files, which have no rows, are left out."""
    known = [path for (path,) in db.execute(f"SELECT path FROM files WHERE {AMONG}", [json.dumps(paths)])]
    if not known:
        return
    given = [json.dumps(known)]
    db.execute(f"DELETE FROM search WHERE rowid IN (SELECT search_row FROM files WHERE {AMONG})", given)
    for table in [*schema.TABLES, "files"]:
        db.table(table).delete_where(AMONG, given)


def _insert(db: "Database", chunk: list[Read], search_row: int) -> int:
    tables: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)
    for path, stamp, rows, parts in chunk:
        searched = rows.pop("search", [])
        search_row += len(searched)
        tables["search"] += [(search_row, path, *row) for row in searched]
        tables["files"].append((path, stamp, parts, search_row if searched else None))
        for table, values in rows.items():
            tables[table] += [(path, *row) for row in values]
    columns = schema.TABLES | {"files": schema.FILES, "search": ["rowid", "path", "code", "title", "summary", "body"]}
    for table, values in tables.items():
        _insert_rows(db, table, list(columns[table]), values)
    return search_row


def _insert_rows(db: "Database", table: str, columns: list[str], rows: list[tuple[Any, ...]]) -> None:
    if len(rows) > BULK:  # insert_all inspects every cell, which would double the time of a first build
        names, marks = ", ".join(columns), ", ".join("?" * len(columns))
        db.conn.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", rows)
    elif rows:
        db.table(table).insert_all([columns, *rows], batch_size=1000)


def _attachments(db: "Database") -> None:
    names = dict(db.execute("SELECT key, code FROM names").fetchall())
    acts = (json.loads(data) for (data,) in db.execute("SELECT data FROM acts"))
    ledger = Ledger(acts, lambda code: names.get(normalise(code), code))
    db.execute("DELETE FROM attachments")
    rows = [(a.evidence, a.code, a.claim, a.stance, ledger.state(a)) for a in ledger.attachments()]
    _insert_rows(db, "attachments", list(schema.DERIVED["attachments"]), rows)
