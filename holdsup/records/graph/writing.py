"""Writing changed files into the graph. This module is imported only when something has changed."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from holdsup.garbage import collector_paused
from holdsup.parallel import Forks, parallel_map
from holdsup.progress import progress
from holdsup.records.evidence.ledger import Ledger
from holdsup.records.graph import schema
from holdsup.records.graph.changes import ChangeRecorder
from holdsup.records.graph.database import PATH_IS_LISTED
from holdsup.records.graph.entries import Replay
from holdsup.records.graph.reading import FileRows, read_files
from holdsup.records.graph.scan import PendingUpdate, is_evidence_path
from holdsup.records.text.config import RecordConfig

CHUNK = 100  # files read and written together
MIN_CHUNKS_TO_FORK = 5
MIN_CHUNKS_FOR_PROGRESS = 11
_INSERT_SEARCH_ROW = f"INSERT INTO search VALUES ({', '.join('?' * len(schema.SEARCH_COLUMNS))})"


def apply_update(
    db: sqlite3.Connection, root: Path, config: RecordConfig, update: PendingUpdate, replay: Replay
) -> None:
    """Bring the tables up to date, within the caller's transaction. `replay` must have loaded nothing yet."""
    touched = [*update.changed, *update.gone]
    chunks = [update.changed[start : start + CHUNK] for start in range(0, len(update.changed), CHUNK)]
    workers = Forks.if_safe() if len(chunks) >= MIN_CHUNKS_TO_FORK else None
    read_chunk = partial(read_files, root, config)
    with collector_paused(), parallel_map(read_chunk, chunks, workers, ordered=True) as results:
        if update.new_signature:  # the workers read meanwhile
            schema.create_tables(db)
            _insert(db, "meta", [(update.new_signature, json.dumps(config))])
        changes = ChangeRecorder(db, touched, is_from_nothing=bool(update.new_signature))
        aliases_before = _aliases(db, touched)
        titles_before = _titles(db, touched)
        _delete_files(db, touched)
        show_progress = len(chunks) >= MIN_CHUNKS_FOR_PROGRESS
        with progress("reading the record", len(update.changed), worth_showing=show_progress) as advance:
            for _, files in results:
                _insert_files(db, files)
                advance(len(files))
    changed_keys = {key for _, key, *_ in _aliases(db, touched) ^ aliases_before}
    if changed_keys:
        _update_names(db, changed_keys)
    if update.new_signature:
        schema.create_indexes(db)
    evidence_changed = any(map(is_evidence_path, touched))
    if changed_keys or evidence_changed or _titles(db, touched) != titles_before:
        _rebuild_attachments(db, replay.ledger)
    changes.finish()


def _aliases(db: sqlite3.Connection, paths: list[str]) -> set[tuple[Any, ...]]:
    """Return the rows that say which codes these files answer to."""
    item_paths = [path for path in paths if not is_evidence_path(path)]
    if not item_paths:
        return set()
    return set(db.execute(f"SELECT * FROM aliases WHERE {PATH_IS_LISTED}", [json.dumps(item_paths)]))


def _titles(db: sqlite3.Connection, paths: list[str]) -> set[tuple[Any, ...]]:
    """Return the titles in these files. They say which item an act is about."""
    return set(db.execute(f"SELECT path, title FROM items WHERE {PATH_IS_LISTED}", [json.dumps(paths)]))


def _delete_files(db: sqlite3.Connection, paths: list[str]) -> None:
    """Delete the rows of some files. Each deletion reads a whole table, so only those that may have some are asked."""
    known = [path for (path,) in db.execute(f"SELECT path FROM files WHERE {PATH_IS_LISTED}", [json.dumps(paths)])]
    if not known:
        return
    listed = [json.dumps(known)]
    db.execute(f"DELETE FROM search WHERE rowid IN (SELECT search_row FROM files WHERE {PATH_IS_LISTED})", listed)
    tables = {"files"}
    for path in known:
        tables.update(schema.EVIDENCE_TABLES if is_evidence_path(path) else schema.PAGE_TABLES)
    for table in sorted(tables):
        db.execute(f"DELETE FROM {table} WHERE {PATH_IS_LISTED}", listed)


def _insert_files(db: sqlite3.Connection, files: Iterable[FileRows]) -> None:
    tables = defaultdict(list)
    for file in files:
        search_row = None
        if file.search:
            search_row = db.execute(_INSERT_SEARCH_ROW, [file.path, *file.search]).lastrowid
        tables["files"].append((file.path, file.stamp, file.parts, search_row))
        for table, rows in file.tables.items():
            tables[table] += rows
    for table, rows in tables.items():
        _insert(db, table, rows)


def _insert(db: sqlite3.Connection, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
    if rows:
        placeholders = ", ".join("?" * len(rows[0]))
        db.executemany(f"INSERT INTO {table} VALUES ({placeholders})", rows)


def _update_names(db: sqlite3.Connection, keys: set[str]) -> None:
    """Find anew the item that each of some normalised codes names."""
    is_listed = "key IN (SELECT value FROM json_each(?))"
    listed = [json.dumps(list(keys))]
    db.execute(f"DELETE FROM names WHERE {is_listed}", listed)
    # An item's own code beats another's former one, and of two files with one code the first wins.
    candidates = f"SELECT key, code, path FROM aliases WHERE {is_listed} ORDER BY former, path"
    db.execute(f"INSERT OR IGNORE INTO names {candidates}", listed)


def _rebuild_attachments(db: sqlite3.Connection, ledger: Ledger) -> None:
    rows = [
        (attachment.evidence, attachment.code, attachment.claim, attachment.stance, ledger.attachment_state(attachment))
        for attachment in ledger.attachments()
    ]
    db.execute("DELETE FROM attachments")
    _insert(db, "attachments", rows)
