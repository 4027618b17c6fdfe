"""Writing the files of an earlier commit into a folder of our own. The repository itself is only read."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from holdsup.digests import HashCache
from holdsup.records.evidence import git
from holdsup.records.evidence.input_changes import LARGE_BYTES

LINK_MODE = "120000"
SUBMODULE_MODE = "160000"
MAX_POINTER_BYTES = 1024
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\n")
_UNSAFE_PATH = re.compile(r"(^|[/\\])(\.\.?|\.git|\.holdsup)([/\\]|$)|^[/\\]|^[a-z]:", re.IGNORECASE)


class TreeEntry(NamedTuple):
    """A file, a link or a submodule in a commit."""

    mode: str
    object: str


class CheckoutHashes(HashCache):
    """Hashes the files of a checkout, where a large one may be only a stand-in."""

    def __init__(self, working_hashes: HashCache) -> None:
        super().__init__(database=None)
        self.working_hashes = working_hashes
        self.originals: dict[Path, Path] = {}  # the working file that each stand-in stands for
        self.pointed_at: dict[Path, str] = {}  # the hash in each pointer of Git LFS

    def sha256(self, path: Path) -> str:
        """Return the hash of a file, or of what it stands for."""
        real_path = path.resolve()
        if real_path in self.originals:
            return self.working_hashes.sha256(self.originals[real_path])
        return self.pointed_at.get(real_path) or super().sha256(path)


class Checkout:
    """One commit's version of a working folder, written to `target` as it is asked for.

    A file that has not changed since is copied from the working folder, where it has been through git's filters.
    """

    def __init__(self, folder: Path, commit: str, target: Path, hashes: CheckoutHashes) -> None:
        self.folder = folder
        self.target = target
        self.hashes = hashes
        self.entries = _list_tree(folder, commit)
        self._made_folders: set[str] = set()
        doubtful = sorted(self.entries.keys() & git.possibly_changed(folder, commit))
        self._write_blobs([path for path in doubtful if self.entries[path].mode not in (LINK_MODE, SUBMODULE_MODE)])
        self.changed = {path for path in doubtful if not self._is_as_it_was(path)}  # deleted files too

    def _destination(self, path: str) -> Path:
        parent = os.path.dirname(path)
        if parent not in self._made_folders:
            (self.target / parent).mkdir(parents=True, exist_ok=True)
            self._made_folders.add(parent)
        return self.target / path

    def _write_blobs(self, paths: list[str]) -> None:
        destinations = [self._destination(path) for path in paths]
        git.save_blobs(self.folder, [self.entries[path].object for path in paths], destinations)
        for destination in destinations:
            is_short = destination.stat().st_size <= MAX_POINTER_BYTES
            if is_short and (pointer := _LFS_POINTER.match(destination.read_bytes())):
                self.hashes.pointed_at[destination] = pointer[1].decode()

    def _is_as_it_was(self, path: str) -> bool:
        """Say whether a working file has the content of the commit's, apart from its line ends."""
        working = self.folder / path
        if self.entries[path].mode in (LINK_MODE, SUBMODULE_MODE) or not working.is_file() or working.is_symlink():
            return False
        return self.hashes.working_hashes.sha256(working) == self.hashes.sha256(self.target / path)

    def write(self, paths: Iterable[str], is_needed_whole: Callable[[str], bool]) -> None:
        """Write some of the commit's paths. A large file gets a stand-in, unless it is needed whole."""
        links = []
        for path in paths:
            mode = self.entries[path].mode
            if mode == LINK_MODE:
                links.append((self._destination(path), self.entries[path].object))
            elif mode == SUBMODULE_MODE:
                self._write_submodule(path)
            elif path not in self.changed:
                self._copy(path, is_needed_whole(path))
        for destination, blob in links:  # last, so that nothing is ever written through one
            with contextlib.suppress(OSError):  # Windows may not allow it, and then git makes none either
                destination.symlink_to(os.fsdecode(git.ask(self.folder, "cat-file", "blob", blob)))

    def _copy(self, path: str, is_needed_whole: bool) -> None:
        working = self.folder / path
        destination = self._destination(path)
        if is_needed_whole or working.stat().st_size <= LARGE_BYTES:
            shutil.copyfile(working, destination)
            return
        with open(destination, "wb") as stand_in:
            stand_in.truncate(LARGE_BYTES + 1)
        self.hashes.originals[destination] = working

    def _write_submodule(self, path: str) -> None:
        """Write a submodule's files, if it is checked out here and has the commit."""
        folder = self.folder / path
        commit = self.entries[path].object
        self._destination(path).mkdir(exist_ok=True)
        if (folder / ".git").exists() and git.find_commit(folder, commit):
            inner = Checkout(folder, commit, self.target / path, self.hashes)
            inner.write(inner.entries, is_needed_whole=lambda _: False)


def _list_tree(folder: Path, commit: str) -> dict[str, TreeEntry]:
    """List what a commit holds below a folder. A path that git itself would not write is left out."""
    entries = {}
    for line in os.fsdecode(git.ask(folder, "ls-tree", "-r", "-z", commit)).split("\0")[:-1]:
        facts, _, path = line.partition("\t")
        mode, _, name = facts.split(" ")
        if not _UNSAFE_PATH.search(path):
            entries[path] = TreeEntry(mode, name)
    return entries


def borrow_history(root: Path, commit: str, target: Path) -> Path:
    """Make `target` a repository whose HEAD is a commit of the record's own. Return the record's folder in it.

    All that is then asked of git there, such as which paths are ignored or were ever held, is as of that commit.
    """
    questions = ["--show-object-format", "--show-prefix", "--git-path", "objects", "--git-path", "shallow"]
    object_format, prefix, objects, shallow, _ = os.fsdecode(git.ask(root, "rev-parse", *questions)).split("\n")
    git.ask(target, "init", "--quiet", "--template=", f"--object-format={object_format}")
    (target / ".git/objects/info").mkdir(exist_ok=True)
    (target / ".git/objects/info/alternates").write_bytes(os.fsencode((root / objects).resolve()) + b"\n")
    if (root / shallow).exists():
        shutil.copyfile(root / shallow, target / ".git/shallow")
    (target / ".git/HEAD").write_bytes(f"{commit}\n".encode())
    git.ask(target, "read-tree", commit)  # what is in the index is not ignored
    old_root = target / prefix
    old_root.mkdir(parents=True, exist_ok=True)
    for folder in Path(prefix).parents:
        name = f"{commit}:{(folder / '.gitignore').as_posix()}"
        if git.ask(root, "rev-parse", "--verify", "--quiet", name):
            (target / folder / ".gitignore").write_bytes(git.ask(root, "cat-file", "blob", name))
    return old_root
