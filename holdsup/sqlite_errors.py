"""Telling SQLite's errors apart: a damaged file, a file that cannot be used just now, or a mistake in our SQL."""

import sqlite3

CORRUPT = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
UNAVAILABLE = (
    "SQLITE_BUSY",
    "SQLITE_CANTOPEN",
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_LOCKED",
    "SQLITE_PERM",
    "SQLITE_PROTOCOL",
    "SQLITE_READONLY",
)


def is_corrupt(error: sqlite3.Error) -> bool:
    """Say whether the error shows that the file's bytes are damaged."""
    has_garbled_text = str(error).startswith("Could not decode")  # Python raises this one, so it has no name
    return has_garbled_text or _name(error).startswith(CORRUPT)


def is_unavailable(error: sqlite3.Error) -> bool:
    """Say whether the error comes from a file that is locked, read-only or out of room."""
    return _name(error).startswith(UNAVAILABLE)


def _name(error: sqlite3.Error) -> str:
    return getattr(error, "sqlite_errorname", None) or ""
