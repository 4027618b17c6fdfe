"""How the inputs of an entry have changed since it was made."""

import contextlib
import hashlib
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from holdsup.files import MB
from holdsup.records.evidence.inputs import Input, is_data
from holdsup.records.evidence.paths import is_inside
from holdsup.records.evidence.surroundings import Surroundings
from holdsup.records.text.config import EVIDENCE_FOLDER

QUICK_TO_HASH = 256 * MB
LARGE_BYTES = MB  # a file of this size is data, whatever its name
GONE = "gone"  # stands for the hash of a file that is not there


class Change(NamedTuple):
    """One reason why an entry is stale."""

    token: str  # names this one change, for `accept`
    text: str
    earlier_tokens: tuple[str, ...] = ()  # what it was named before temporary codes in the file were numbered


def change_token(path: str, sha256: str) -> str:
    """Name the change by which an input came to have this hash."""
    return f"input {path} {sha256}"


def accepted_hashes(inputs: Iterable[Input], tokens: Iterable[str]) -> dict[str, str]:
    """Map the hash of each accepted version of an input to the hash that the entry was made from."""
    original_hashes = {stored["path"]: stored.get("sha256", "") for stored in inputs}
    replacements = {}
    for token in tokens:
        path, _, new_hash = token.removeprefix("input ").rpartition(" ")
        if path in original_hashes:
            replacements[new_hash] = original_hashes[path]
    return replacements


class InputChecker:
    """Compares stored inputs with the files as they are now. It looks at each once, however many entries share it."""

    def __init__(self, surroundings: Surroundings, earlier_spellings: Callable[[str], Iterable[str]]) -> None:
        self._earlier_spellings = earlier_spellings  # of a text, before temporary codes in it were numbered
        self._earlier_hashes: dict[str, list[str]] = {}
        self._surroundings = surroundings
        self._current_hashes: dict[str, str] = {}
        self._listings: dict[tuple[str, ...], set[str]] = {}
        self._is_ignored: dict[str, bool] = {}

    def changes(self, id: str, inputs: Sequence[Input]) -> Iterator[Change]:
        """Yield the changes to an entry's tracked inputs."""
        folders_with_data = None
        for stored in inputs:
            path = stored["path"]
            if not stored["tracked"] or not is_inside(path):
                continue
            if "files" in stored:
                yield from self._folder_changes(id, stored)
            elif "absent" in stored:
                if self._surroundings.input_exists(path) and self._not_ignored({path}):
                    yield self._change(path, f"{path} is new, and the script looked for it")
            elif self.current_hash(path) == GONE:
                if folders_with_data is None:
                    folders_with_data = self._folders_with_data_left_out(id, inputs)
                # No clone has any of a folder's data that was left out of git. Where some of it is, the rest was lost.
                if posixpath.dirname(path) in folders_with_data or not self._is_data_left_out_of_git(id, stored):
                    yield self._change(path, f"input {path} is gone")
            elif self.current_hash(path) != stored.get("sha256"):
                earlier_hashes = self._hashes_before_numbering(path)
                if stored.get("sha256") not in earlier_hashes:
                    tokens = tuple(change_token(path, sha256) for sha256 in earlier_hashes)
                    yield self._change(path, f"input {path} has changed")._replace(earlier_tokens=tokens)

    def _hashes_before_numbering(self, path: str) -> list[str]:
        """Hash a text file as it may have been before `luria concretize`, which rewrites codes in scripts too."""
        if path not in self._earlier_hashes:
            self._earlier_hashes[path] = []
            data = self._surroundings.file_bytes(path, LARGE_BYTES)
            if data is None:
                return []
            with contextlib.suppress(UnicodeDecodeError):
                spellings = self._earlier_spellings(data.replace(b"\r\n", b"\n").decode())
                self._earlier_hashes[path] = [hashlib.sha256(old.encode()).hexdigest() for old in spellings]
        return self._earlier_hashes[path]

    def _change(self, path: str, text: str) -> Change:
        return Change(change_token(path, self.current_hash(path)), text)

    def _folder_changes(self, id: str, folder: Input) -> Iterator[Change]:
        listing = self._current_listing(folder)
        for path in self._not_ignored(listing - set(folder["files"])):
            yield self._change(path, f"{path} is new in the input folder {folder['path']}")
        if folder.get("scope") != "names":  # every file of any other is an input in its own right
            return
        for path in self._not_ignored(set(folder["files"]) - listing):
            if not self._was_left_out_of_git(id, path):
                yield self._change(path, f"input {path} is gone")

    def _folders_with_data_left_out(self, id: str, inputs: Sequence[Input]) -> set[str]:
        """Return the folders that hold, here, some of an entry's data that was left out of git."""
        files = [stored for stored in inputs if stored["tracked"] and "sha256" in stored and is_inside(stored["path"])]
        present = [file for file in files if self.current_hash(file["path"]) != GONE]
        return {posixpath.dirname(file["path"]) for file in present if self._is_data_left_out_of_git(id, file)}

    def _is_data_left_out_of_git(self, id: str, file: Input) -> bool:
        is_large = file.get("size", 0) >= LARGE_BYTES
        return (is_large or is_data(file["path"])) and self._was_left_out_of_git(id, file["path"], is_large)

    def _was_left_out_of_git(self, id: str, path: str, is_large: bool = False) -> bool:
        """Say whether the entry is in git and the path never was, so that no clone can be expected to have it.

        A shallow clone cannot tell that from a deleted file. There, only a large file is taken to be left out.
        """
        ever_committed = self._surroundings.ever_committed
        if not ever_committed(f"{EVIDENCE_FOLDER}/{id}") or ever_committed(path):
            return False
        return is_large or not self._surroundings.is_shallow()

    def drift(self, inputs: Sequence[Input], exact: bool = False) -> Iterator[str]:
        """Describe the changes here that decide no verdict. A file that is absent, as in any clone, has not drifted.

        Unless `exact` is set, a very large file is compared by its size alone.
        """
        for stored in inputs:
            path = stored["path"]
            if stored.get("scope") == "names":
                if self._listing_drifted(stored, inputs):
                    yield f"the folder {Path(path).name or path} has other files since"
                continue
            if "files" in stored or (stored["tracked"] and "absent" not in stored):
                continue
            if "absent" in stored:
                if not stored["tracked"] and self._surroundings.input_exists(path):
                    yield f"{Path(path).name} is new, and the script looked for it"
            elif self._is_here_and_differs(stored, exact):
                yield f"pinned input {Path(path).name} has changed since"

    def _listing_drifted(self, folder: Input, inputs: Sequence[Input]) -> bool:
        """Say whether a listed folder has gained a pinned file, or has lost some pinned files and kept others."""
        listing = self._current_listing(folder)
        before = set(folder["files"])
        new = listing - before
        if new and (not folder["tracked"] or len(self._not_ignored(new)) < len(new)):
            return True
        pinned = before & {stored["path"] for stored in inputs if not stored["tracked"]}
        return bool(pinned - listing) and bool(pinned & listing)

    def _is_here_and_differs(self, stored: Input, exact: bool) -> bool:
        size = self._surroundings.input_size(stored["path"])
        if size is None:
            return False
        if size > QUICK_TO_HASH and not exact and not self._surroundings.is_hash_known(stored["path"]):
            return size != stored.get("size")
        return self.current_hash(stored["path"]) != stored.get("sha256")

    def are_all_as_stored(self, inputs: Iterable[Input]) -> bool:
        """Say whether every input, tracked or pinned, is exactly as it was described."""
        for stored in inputs:
            if "files" in stored:
                is_same = self._current_listing(stored) == set(stored["files"])
            else:
                is_same = self.current_hash(stored["path"]) == stored.get("sha256", GONE)
            if not is_same:
                return False
        return True

    def current_hash(self, path: str) -> str:
        """Return the hash of the file at a stored path, or GONE."""
        if path not in self._current_hashes:
            self._current_hashes[path] = self._surroundings.input_hash(path) or GONE
        return self._current_hashes[path]

    def _current_listing(self, stored: Input) -> set[str]:
        scope = stored.get("scope", "visible")
        key = (stored["path"], scope, *stored["endings"])
        if key not in self._listings:
            self._listings[key] = set(self._surroundings.input_listing(stored["path"], scope, *stored["endings"]))
        return self._listings[key]

    def _not_ignored(self, paths: set[str]) -> list[str]:
        if unknown := paths - self._is_ignored.keys():
            ignored = set(self._surroundings.ignored(*sorted(unknown)))
            self._is_ignored |= {path: path in ignored for path in unknown}
        return sorted(path for path in paths if not self._is_ignored[path])
