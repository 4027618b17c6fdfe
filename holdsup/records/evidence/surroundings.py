"""All that verdicts read outside the graph: other files, git and the date.

Each reading can be logged, so that the cache of verdicts can make it again and compare the answers. So code in
`checks` must never look at a file, at git or at the clock except through `Surroundings`.
"""

import contextlib
import functools
import hashlib
import marshal
import os
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any, TypeVar, cast

from holdsup.digests import HashCache
from holdsup.errors import HoldsupError
from holdsup.files import read_bytes, read_text
from holdsup.records.evidence import git
from holdsup.records.evidence.listings import Scope, list_stored_paths
from holdsup.records.evidence.paths import from_stored_path
from holdsup.records.text.items import read_body

MARSHAL_VERSION = 2  # later ones write equal values differently, by how they are shared
Method = TypeVar("Method", bound=Callable[..., Any])
Reading = tuple[str, tuple[Any, ...], str]  # a method's name or a query, its arguments, and a hash of the answer


def answer_hash(answer: Any) -> str:
    """Hash plain lists, tuples, texts and numbers. For many rows this is far quicker than going through JSON."""
    return hashlib.sha256(marshal.dumps(answer, MARSHAL_VERSION)).hexdigest()[:32]


class ReadLog:
    """The questions that a computation asked, each with a hash of its answer."""

    def __init__(self) -> None:
        self.readings: dict[Reading, None] = {}  # as a set that keeps its order
        self.has_failure = False  # a question raised an error, and so has no answer to compare

    def add(self, question: str, arguments: tuple[Any, ...], answer: Any) -> None:
        """Note an answer. If one question has had two, both are kept, and no later answer can match them."""
        self.readings[question, arguments, answer_hash(answer)] = None


def _logged(method: Method) -> Method:
    """Make a method add each of its answers to the log, while there is one."""

    @functools.wraps(method)
    def ask(self: "Surroundings", *arguments: Any) -> Any:
        if self.log is None:
            return method(self, *arguments)
        try:
            answer = method(self, *arguments)
        except Exception:
            self.log.has_failure = True
            raise
        self.log.add(method.__name__, arguments, answer)
        return answer

    return cast(Method, ask)


class Surroundings:
    """Answers questions about a record's files and its repository. Paths are as entries store them.

    Arguments are texts and numbers, and answers are plain values, so that the log can be stored.
    """

    def __init__(self, root: Path, hashes: HashCache) -> None:
        self.root = root
        self.log: ReadLog | None = None
        self._hashes = hashes
        self._history = git.History(root)

    @_logged
    def today(self) -> str:
        """Return the date, on which excuses expire."""
        return date.today().isoformat()

    # Inputs, which may lie outside the record

    @_logged
    def input_exists(self, path: str) -> bool:
        """Say whether there is anything at a path."""
        return from_stored_path(self.root, path).exists()

    @_logged
    def input_size(self, path: str) -> int | None:
        """Return the size of a file, or None if there is none."""
        file = from_stored_path(self.root, path)
        return file.stat().st_size if file.is_file() else None

    @_logged
    def input_hash(self, path: str) -> str | None:
        """Return the hash of a file, or None if it cannot be read."""
        with contextlib.suppress(HoldsupError):
            return self._hashes.sha256(from_stored_path(self.root, path))
        return None

    @_logged
    def is_hash_known(self, path: str) -> bool:
        """Say whether a file's hash can be had without reading it."""
        return self._hashes.cached(from_stored_path(self.root, path)) is not None

    @_logged
    def input_listing(self, path: str, scope: Scope, *endings: str) -> list[str]:
        """List what counts in an input folder or glob."""
        return list_stored_paths(self.root, from_stored_path(self.root, path), scope, endings)

    # Files of the record

    @_logged
    def exists(self, path: str) -> bool:
        """Say whether there is anything at a path."""
        return os.path.exists(f"{self.root}/{path}")

    @_logged
    def names_in(self, folder: str) -> list[str]:
        """List the names in a folder, in no order. One that is not there has none."""
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return os.listdir(self.root / folder)
        return []

    @_logged
    def names_matching(self, pattern: str) -> list[str]:
        """List the names in the record's own folder that a glob matches."""
        return sorted(path.name for path in self.root.glob(pattern))

    @_logged
    def leads_out(self, path: str) -> bool:
        """Say whether a link takes a path out of the record."""
        return not (self.root / path).resolve().is_relative_to(self.root)

    @_logged
    def file_bytes(self, path: str, limit: int) -> bytes | None:
        """Return a file's content, or None if it cannot be read or is larger than the limit."""
        with contextlib.suppress(HoldsupError):
            return read_bytes(self.root / path, limit)
        return None

    @_logged
    def file_text(self, path: str, limit: int) -> str | None:
        """Return a file's text, or None if it cannot be read or is larger than the limit."""
        with contextlib.suppress(HoldsupError):
            return read_text(self.root / path, limit)
        return None

    @_logged
    def item_body(self, path: str) -> str:
        """Return the body of an item's file."""
        return read_body(self.root / path)

    # Git

    @_logged
    def ignored(self, *paths: str) -> list[str]:
        """List those of some paths that the repository ignores."""
        return sorted(git.ignored(self.root, paths))

    @_logged
    def ever_committed(self, path: str) -> bool:
        """Say whether a commit that leads to HEAD held a path."""
        return self._history.ever_held(path)

    @_logged
    def is_shallow(self) -> bool:
        """Say whether the older commits are missing."""
        return self._history.is_shallow

    @_logged
    def head(self) -> list[str] | None:
        """Return whether the clone is shallow, and then its commit if it has one. Outside a repository, return None."""
        if not git.is_available(self.root):
            return None
        return (
            git.ask(self.root, "rev-parse", "--is-shallow-repository", "--verify", "--quiet", "HEAD").decode().split()
        )

    @_logged
    def blob(self, name: str) -> bytes:
        """Return the content of one of git's objects."""
        return git.ask(self.root, "cat-file", "blob", name)
