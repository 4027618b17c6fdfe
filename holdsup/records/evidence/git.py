"""The few things that we ask git. A record works without a repository, and where git is not installed."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO

from holdsup.environment import find_tool
from holdsup.errors import HoldsupError
from holdsup.records.evidence.listings import find_files
from holdsup.records.evidence.paths import RealPaths

# A folder of a clone can pose as a bare repository, with a config of its own that names programs to run.
SAFE_SETTINGS = (
    "-c",
    "safe.bareRepository=explicit",
    "-c",
    "core.fsmonitor=false",
    "-c",
    f"core.hooksPath={os.devnull}",
)
SHARED_RULES_ONLY = ("-c", f"core.excludesFile={os.devnull}", "-c", "core.ignoreCase=false")
NO_ANSWER = 1  # the exit code with which our questions say "none"; any other but 0 is a failure
# Git sets these for a hook. They would turn a question about one folder to another's repository or index.
HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
IGNORED_MARK = b"!! "  # in the output of `git status`
BLOCK_BYTES = 2**20


def ask(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    settings: Sequence[str] = SHARED_RULES_ONLY,
    into: IO[bytes] | None = None,
) -> bytes:
    """Run git in a folder, and return its output or write it `into` a file. A failure is an error, never no answer."""
    import subprocess

    program = find_tool("git")
    if program is None:
        return b""
    command = [program, *SAFE_SETTINGS, *settings, "-C", str(folder), *arguments]
    environment = {name: value for name, value in os.environ.items() if name not in HOOK_VARIABLES}
    output = into or subprocess.PIPE
    finished = subprocess.run(command, input=stdin, stdout=output, stderr=subprocess.PIPE, env=environment, check=False)
    if finished.returncode == 0 or (finished.returncode == NO_ANSWER and not finished.stderr):
        return finished.stdout or b""
    complaint = finished.stderr.decode(errors="replace").strip().partition("\n")[0]
    cause = f"`git {arguments[0]}` failed ({complaint or f'exit code {finished.returncode}'})"
    raise HoldsupError(cause, "Mend the repository, so that `git status` works here.", folder)


def repository_of(folder: Path) -> Path | None:
    """Return the top folder of the repository that holds a folder, if there is one."""
    for candidate in (folder, *folder.parents):
        if os.path.lexists(candidate / ".git"):
            return candidate
    return None


def is_available(root: Path) -> bool:
    """Say whether a record is in a repository, and git is installed."""
    return repository_of(root) is not None and find_tool("git") is not None


def head_commit(root: Path) -> str | None:
    """Return the commit that is checked out, if there is one."""
    repository = repository_of(root)
    if repository is None:
        return None
    return ask(repository, "rev-parse", "--verify", "--quiet", "HEAD").decode().strip() or None


def find_commit(folder: Path, ref: str) -> str | None:
    """Return the commit that a branch, a tag or a hash names, if there is one."""
    if ref.startswith(("-", "^")) or "\0" in ref:
        return None
    try:
        named = ask(folder, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}").decode().strip()
    except HoldsupError:  # it names something else, such as a tree
        return None
    return named if named.isalnum() else None  # a range gives two lines


def possibly_changed(folder: Path, commit: str) -> set[str]:
    """Return the paths below a folder that may differ from a commit's. Unlike `git diff`, it writes no index."""
    options = ["--name-only", "--relative", "--no-renames", "--ignore-submodules", "-z"]
    settings = [*SHARED_RULES_ONLY, *_without_filters(folder)]
    names = ask(folder, "diff-index", *options, commit, "--", settings=settings).split(b"\0")
    # Git does not look at a file that is marked assume-unchanged or skip-worktree. Any other is tagged H.
    names += [line[2:] for line in ask(folder, "ls-files", "-v", "-z").split(b"\0") if not line.startswith(b"H ")]
    return {os.fsdecode(name) for name in names if name}


def _without_filters(folder: Path) -> list[str]:
    """Return the settings that keep git from running the programs which .gitattributes names."""
    keys = os.fsdecode(ask(folder, "config", "--name-only", "-z", "--get-regexp", r"^filter\.")).split("\0")
    return [word for key in keys if key for word in ("-c", f"{key}=")]


def save_blobs(folder: Path, blobs: Sequence[str], paths: Sequence[Path]) -> None:
    """Write each blob to its path, through one run of git and with no more than a block in memory."""
    import tempfile

    with tempfile.TemporaryFile() as stream:
        ask(folder, "cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in blobs).encode(), into=stream)
        stream.seek(0)
        for path in paths:
            *_, size = stream.readline().split()
            if not size.isdigit():
                raise HoldsupError(f"git does not have the earlier {path.name}", "Fetch it: `git fetch --refetch`.")
            with open(path, "wb") as file:
                for start in range(0, int(size), BLOCK_BYTES):
                    file.write(stream.read(min(BLOCK_BYTES, int(size) - start)))
            stream.readline()


def user_name(root: Path) -> str:
    """Return git's user.name, which is empty when it is not set."""
    return ask(repository_of(root) or root, "config", "user.name").decode(errors="replace").strip()


def ignored(root: Path, paths: Iterable[str]) -> set[str]:
    """Return those of these paths, relative to the record, that the repository ignores."""
    real_folder = RealPaths().of_folder
    real_paths = {}
    for path in paths:
        if path != ".":
            folder, name = os.path.split(os.path.join(root, path))
            real_paths[path] = os.path.join(real_folder(folder), name)  # git does not answer for a path through a link
    if not real_paths:
        return set()
    probe = str(root / "record/.probe")
    found = _ignored({probe, *real_paths.values()}, outermost=repository_of(root) or root)
    if probe in found:  # a repository that ignores the whole record is not the record's own, and has no say
        return set()
    return {path for path, real in real_paths.items() if real in found}


def all_ignored(repository: Path) -> list[str]:
    """List the files and the whole folders that git ignores, by the repository's rules or by this user's own."""
    options = ["--porcelain", "-z", "--ignored=matching", "--untracked-files=normal", "--no-renames"]
    settings = ["--no-optional-locks", *_without_filters(repository)]
    lines = ask(repository, "status", *options, "--ignore-submodules", settings=settings).split(b"\0")
    return [os.fsdecode(line.removeprefix(IGNORED_MARK)) for line in lines if line.startswith(IGNORED_MARK)]


def _ignored(paths: set[str], outermost: Path) -> set[str]:
    """Ask each path's own repository, since git refuses to answer for a path in a submodule."""
    by_folder = defaultdict(set)
    for path in paths:
        by_folder[os.path.dirname(path)].add(path)
    by_repository: defaultdict[Path, set[str]] = defaultdict(set)
    for folder, own_paths in by_folder.items():
        repository = repository_of(Path(folder))
        if repository and repository.is_relative_to(outermost):
            by_repository[repository] |= own_paths
    found: set[str] = set()
    for repository, own_paths in by_repository.items():
        if repository != outermost and _ignored({str(repository)}, outermost):
            found |= own_paths
        else:
            found |= _match_ignore_files(repository, own_paths)
    return found


def _match_ignore_files(repository: Path, paths: set[str]) -> set[str]:
    """Return the paths that the repository's .gitignore files ignore. One person's own lists do not count."""
    top = os.path.join(repository, "")
    by_name = {os.fsencode("./" + path.removeprefix(top).replace(os.sep, "/")): path for path in paths}
    fields = ask(repository, "check-ignore", "--stdin", "--verbose", "-z", stdin=b"\0".join(by_name)).split(b"\0")
    matched = set()
    for source, pattern, name in zip(fields[0::4], fields[2::4], fields[3::4], strict=False):
        is_shared = os.path.basename(source) == b".gitignore"  # and not .git/info/exclude
        if is_shared and not pattern.startswith(b"!"):
            matched.add(by_name[name])
    return matched


class History:
    """Answers whether the commits that lead to HEAD ever held a path of the record."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._paths_under: dict[str, set[str]] = {}  # by the record's top-level name

    @cached_property
    def _has_commits(self) -> bool:
        return head_commit(self.root) is not None

    @cached_property
    def is_shallow(self) -> bool:
        """Whether the older commits are missing."""
        return ask(self.root, "rev-parse", "--is-shallow-repository").strip() == b"true"

    def ever_held(self, path: str) -> bool:
        """Say whether a commit held this file or folder, or the link or the submodule that it lies in."""
        if not self._has_commits:
            return False
        top = path.partition("/")[0]
        if top not in self._paths_under:
            options = ["--format=", "--name-only", "--relative", "--root", "--full-history", "-m", "--no-renames", "-z"]
            answer = ask(self.root, "log", *options, "--no-show-signature", "HEAD", "--", f":(literal){top}")
            files = {PurePosixPath(os.fsdecode(name)) for name in answer.split(b"\0") if name}
            folders = {f"{folder}/" for file in files for folder in file.parents}
            self._paths_under[top] = folders | set(map(str, files))
        held = self._paths_under[top]
        return f"{path}/" in held or any(str(part) in held for part in (path, *PurePosixPath(path).parents))


def files_to_track(root: Path, folder: Path) -> list[Path]:
    """List the files below a folder that git tracks, or would track once they are added."""
    files = find_files(root, folder, "tree", may_leave_record=False)
    relative = {file.relative_to(root).as_posix(): file for file in files}
    return [relative[path] for path in relative.keys() - ignored(root, relative)]
