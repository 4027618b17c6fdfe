"""What a command loads before it answers."""

import subprocess
import sys
import time

import pytest
from support import write


def modules_loaded_by(words):
    command = [sys.executable, "-X", "importtime", "-m", "holdsup", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize(
    ("words", "absent"),
    [
        ("--help", "numpy rich yaml sqlite3"),
        ("check", "numpy rich yaml sqlite_utils importlib.metadata"),
        ("count a.txt --terms a.txt", "torch transformers"),
    ],
)
def test_commands_load_only_what_they_need(record, words, absent):
    write(record, "LIT-001")
    (record.root / "a.txt").write_text("word")
    time.sleep(0.05)  # a file this new would be read again
    record.items()
    assert not set(absent.split()) & modules_loaded_by(words)


def test_a_small_update_does_not_load_sqlite_utils_and_a_first_build_hides_no_library(record):
    first_build = "from holdsup.cli import main; main(['list'], standalone_mode=False); import sqlite_utils.db as db"
    subprocess.run([sys.executable, "-c", f"{first_build}; assert db.np and db.pd"], check=True)
    write(record, "THEORY-001", "checks: {met_if: {evidence: probe}}")
    assert not {"sqlite_utils", "numpy", "pandas"} & modules_loaded_by("list")
