"""The few things that we ask git. A record works without a repository, and where git is not installed."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from holdsup.errors import HoldsupError

# A folder of a clone can pose as a bare repository, with a config of its own that names programs to run.
SAFE_SETTINGS = ("-c", "safe.bareRepository=explicit", "-c", "core.fsmonitor=false")
NO_ANSWER = 1  # the exit code with which our questions say "none"; any other but 0 is a failure


def _program() -> str | None:
    """Find git by its whole path. Windows would first try the working folder, which may be a stranger's record."""
    name = "git.exe" if os.name == "nt" else "git"
    for folder in os.get_exec_path():
        program = os.path.join(folder, name)
        if os.path.isabs(folder) and os.path.isfile(program):
            return program
    return None


def _ask(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """Run git in a folder, and return its output. A failure is an error, never an empty answer."""
    import subprocess

    program = _program()
    if program is None:
        return b""
    command = [program, *SAFE_SETTINGS, "-C", str(folder), *arguments]
    finished = subprocess.run(command, input=stdin, capture_output=True, check=False)
    if finished.returncode == 0 or (finished.returncode == NO_ANSWER and not finished.stderr):
        return finished.stdout
    complaint = finished.stderr.decode(errors="replace").strip().partition("\n")[0]
    cause = f"`git {arguments[0]}` failed ({complaint or f'exit code {finished.returncode}'})"
    raise HoldsupError(cause, "Mend the repository, so that `git status` works here.", folder)


def repository_of(folder: Path) -> Path | None:
    """Return the top folder of the repository that holds a folder, if there is one."""
    for candidate in (folder, *folder.parents):
        if os.path.lexists(candidate / ".git"):
            return candidate
    return None


def head_commit(root: Path) -> str | None:
    """Return the commit that is checked out, if there is one."""
    repository = repository_of(root)
    if repository is None:
        return None
    return _ask(repository, "rev-parse", "--verify", "--quiet", "HEAD").decode().strip() or None


def user_name(root: Path) -> str:
    """Return git's user.name, which is empty when it is not set."""
    return _ask(repository_of(root) or root, "config", "user.name").decode(errors="replace").strip()


def ignored(root: Path, paths: Iterable[str]) -> set[str]:
    """Return those of these paths, relative to the record, that git ignores."""
    # git refuses to answer for a path that runs through a link.
    real_paths = {path: (root / path).parent.resolve() / (root / path).name for path in paths}
    if not real_paths:
        return set()
    probe = root / "record/.probe"
    found = _ignored({probe, *real_paths.values()}, outermost=repository_of(root) or root)
    if probe in found:  # a repository that ignores the whole record is not the record's own, and has no say
        return set()
    return {path for path, real in real_paths.items() if real in found}


def _ignored(paths: set[Path], outermost: Path) -> set[Path]:
    """Ask each path's own repository, since git refuses to answer for a path in a submodule."""
    repositories = {folder: repository_of(folder) for folder in {path.parent for path in paths}}
    by_repository = defaultdict(set)
    for path in paths:
        repository = repositories[path.parent]
        if repository and repository.is_relative_to(outermost):
            by_repository[repository].add(path)
    found: set[Path] = set()
    for repository, own_paths in by_repository.items():
        if repository != outermost and _ignored({repository}, outermost):
            found |= own_paths
            continue
        names = b"\0".join(os.fsencode(f"./{path.relative_to(repository).as_posix()}") for path in own_paths)
        answer = _ask(repository, "check-ignore", "--stdin", "-z", stdin=names)
        found |= {repository / os.fsdecode(name) for name in answer.split(b"\0") if name}
    return found
