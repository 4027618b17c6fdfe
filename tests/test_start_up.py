"""What a command loads before it answers."""

import subprocess
import sys
import time

import pytest
from support import write


@pytest.mark.parametrize(
    ("words", "absent"),
    [
        ("--help", "numpy rich yaml"),
        ("check", "numpy rich yaml sqlite_utils"),
        ("count a.txt --terms a.txt", "torch transformers"),
    ],
)
def test_commands_load_only_what_they_need(record, words, absent):
    write(record, "LIT-001")
    (record.root / "a.txt").write_text("word")
    time.sleep(0.05)  # a file this new would be read again
    record.items()
    command = [sys.executable, "-X", "importtime", "-m", "holdsup", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not set(absent.split()) & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
