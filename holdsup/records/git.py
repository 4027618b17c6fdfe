"""The few things that we ask git. A record works without it."""

import os
from collections.abc import Sequence
from pathlib import Path


def _git(root: Path, *arguments: str, given: bytes = b"") -> bytes:
    import subprocess

    # By its whole path: Windows would first try a git.exe in the working folder, which may be a stranger's record.
    name = "git.exe" if os.name == "nt" else "git"
    places = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
    if not (program := next(filter(os.path.isfile, places), None)):
        return b""
    # A folder of a clone can pose as a bare repository, with a config of its own.
    command = [program, "-c", "safe.bareRepository=explicit", "-c", "core.fsmonitor=false", "-C", str(root), *arguments]
    try:
        return subprocess.run(command, input=given, capture_output=True, check=False).stdout
    except OSError:
        return b""


def commit(root: Path) -> str | None:
    return _git(root, "rev-parse", "--verify", "--quiet", "HEAD").decode().strip() or None


def user(root: Path) -> str:
    return _git(root, "config", "user.name").decode(errors="replace").strip()


def ignored(root: Path, paths: Sequence[str]) -> set[str]:
    """Which of these paths, relative to the record, git ignores."""
    if not paths:
        return set()
    given = b"\0".join(os.fsencode(f"./{path}") for path in ["record/.probe", *paths])
    found = {
        os.fsdecode(p).removeprefix("./") for p in _git(root, "check-ignore", "--stdin", "-z", given=given).split(b"\0")
    }
    # A repository that ignores the whole record is not the record's repository, and has no say.
    return set() if "record/.probe" in found else found & set(paths)
