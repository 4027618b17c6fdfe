"""The record as it was at an earlier commit, in a temporary folder.

Reading thousands of items again would take seconds. So the graph is a copy of today's, in which only the files that
differ are read, and an item's file is written only if a verdict may read it.
"""

import os
import posixpath
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from holdsup.errors import HoldsupError
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.checkout import LINK_MODE, SUBMODULE_MODE, Checkout, CheckoutHashes, borrow_history
from holdsup.records.evidence.entry import DOCUMENT
from holdsup.records.evidence.log import COPY_FOLDER
from holdsup.records.graph.database import Graph
from holdsup.records.graph.entries import Replay
from holdsup.records.graph.scan import LOG, PendingUpdate, is_entry_path, scan
from holdsup.records.text.config import CONFIG_FILES, EVIDENCE_FOLDER

LOG_COPY = f"{EVIDENCE_FOLDER}/{COPY_FOLDER}/"


class EarlierRecord(NamedTuple):
    """The record at a commit, and which of that commit's files have been changed or deleted since."""

    state: RecordState
    changed_files: set[str]


@contextmanager
def record_at(state: RecordState, commit: str) -> Iterator[EarlierRecord]:
    """Yield the record as a clone that had checked out a commit would see it."""
    with tempfile.TemporaryDirectory(prefix="holdsup-", ignore_cleanup_errors=True) as folder:
        root = borrow_history(state.root, commit, Path(folder).resolve())
        hashes = CheckoutHashes(state.hashes)
        checkout = Checkout(state.root, commit, root, hashes)
        try:
            with closing(_earlier_graph(state, checkout)) as graph:
                earlier = RecordState(graph, hashes)
                earlier.outcomes = state.outcomes  # its keys hold the ids of entries, so it is right for any commit
                yield EarlierRecord(earlier, checkout.changed)
        except HoldsupError as error:
            if error.path is not None and state.root not in Path(error.path).parents:
                error.path = f"{commit[:7]}:{str(error.path).removeprefix(f'{root}{os.sep}')}"
            raise


def _earlier_graph(state: RecordState, checkout: Checkout) -> Graph:
    def is_needed_whole(path: str) -> bool:
        return path.lower().endswith(".md") or path.startswith(EVIDENCE_FOLDER) or path in CONFIG_FILES

    if not _can_reuse_graph(state, checkout):
        checkout.write(checkout.entries, is_needed_whole)
        return Graph(checkout.target)
    unread = _unchanged_items(state, checkout)
    twins = {f"{LOG_COPY}{path.removeprefix(LOG)}" for path in checkout.entries if path.startswith(LOG)}
    linked = _link_unchanged_entries(state, checkout)
    checkout.write(checkout.entries.keys() - unread - twins - linked, is_needed_whole)
    for folder in set(map(posixpath.dirname, unread)):  # a link may lead to it
        (checkout.target / folder).mkdir(parents=True, exist_ok=True)
    graph = _CopiedGraph(checkout.target, state.graph)
    graph.read_again(_difference(state, checkout, unread))
    checkout.write(unread & _items_read_by_verdicts(RecordState(graph, checkout.hashes), unread), is_needed_whole)
    return graph


def _can_reuse_graph(state: RecordState, checkout: Checkout) -> bool:
    """Say whether the config is the same, and no item or entry is reached through a link or a submodule."""
    for name in CONFIG_FILES:
        is_new = name not in checkout.entries and (state.root / name).exists()
        if is_new or name in checkout.changed:
            return False
    special = {path for path, entry in checkout.entries.items() if entry.mode in (LINK_MODE, SUBMODULE_MODE)}
    folders = [EVIDENCE_FOLDER, *(scheme.folder for scheme in state.config.schemes.values())]
    return not any(
        path in CONFIG_FILES or f"{folder}/".startswith(f"{path}/") or path.startswith(f"{folder}/") or folder == "."
        for path in special
        for folder in folders
    )


def entry_folder_of(path: str) -> str:
    """Return the folder of the entry in which a path lies, at any depth."""
    id, _, _ = path.removeprefix(f"{EVIDENCE_FOLDER}/").partition("/")
    return f"{EVIDENCE_FOLDER}/{id}"


def _unchanged_items(state: RecordState, checkout: Checkout) -> set[str]:
    return (checkout.entries.keys() & state.graph.column("SELECT path FROM items")) - checkout.changed


def _link_unchanged_entries(state: RecordState, checkout: Checkout) -> set[str]:
    """Link to the folders of the entries that are sound and as they were. Return the commit's files in those."""
    sound = {f"{EVIDENCE_FOLDER}/{id}" for id, entry in state.entries.items() if not entry.problem}
    files_by_folder = defaultdict(set)
    for path in checkout.entries:
        if is_entry_path(path):
            files_by_folder[entry_folder_of(path)].add(path)
    if files_by_folder:
        (checkout.target / EVIDENCE_FOLDER).mkdir(parents=True, exist_ok=True)
    linked = set()
    for folder in sound & files_by_folder.keys():
        files = files_by_folder[folder]
        working_files = {f"{folder}/{name}" for name in os.listdir(f"{state.root}/{folder}")}
        if files == working_files and files.isdisjoint(checkout.changed):
            with suppress(OSError):  # where links are not allowed, the files are copied
                os.symlink(f"{state.root}/{folder}", f"{checkout.target}/{folder}", target_is_directory=True)
                linked |= files
    return linked


def _difference(state: RecordState, checkout: Checkout, unchanged_items: set[str]) -> PendingUpdate:
    """Compare today's graph with the commit's files, all of which are written but the unchanged items."""
    today = dict(state.graph.rows("SELECT path, parts FROM files"))
    earlier = scan(checkout.target, state.config, entry_parts={}).keys()
    touched = {*checkout.changed, *map(posixpath.dirname, checkout.changed)}  # an entry's path is its folder
    for path in filter(is_entry_path, today):
        names = filter(None, [DOCUMENT, *today[path].split("/")])
        if any(f"{path}/{name}" not in checkout.entries for name in names):
            touched.add(path)
    changed = [path for path in earlier if path in touched or path not in today]
    return PendingUpdate(sorted(changed), gone=sorted(today.keys() - earlier - unchanged_items))


def _items_read_by_verdicts(state: RecordState, items: set[str]) -> set[str]:
    """Return the files of the items that were reviewed, and of those that are among some entry's inputs."""
    paths_by_code = dict(state.graph.rows("SELECT code, path FROM names"))
    codes = [code for code, acts in state.ledger.acts_by_item() if any(act["act"] == "review" for act in acts)]
    needed = {paths_by_code[code] for code in codes if code in paths_by_code}
    inputs = [stored for id in state.entries for stored in state.staleness.inputs_of(id)]
    needed.update(stored["path"] for stored in inputs)
    for listed in {stored["path"] for stored in inputs if "files" in stored}:
        fixed_start = _before_wildcards(listed)
        needed.update(path for path in items if path.startswith(fixed_start))
    return needed


def _before_wildcards(folder_or_glob: str) -> str:
    """Return the text with which every path in a folder or a glob starts."""
    for wildcard in "*?[":
        folder_or_glob = folder_or_glob.partition(wildcard)[0]
    return "" if folder_or_glob == "." else folder_or_glob


class _CopiedGraph(Graph):
    """A graph that starts as a copy of another, and reads only the files that it is told to."""

    def __init__(self, root: Path, original: Graph) -> None:
        super().__init__(root)
        self.config = original.config
        self.file = None
        source: sqlite3.Connection = original._connect()
        source.backup(self._connect())

    def refresh(self) -> Replay:
        """Look at no file, since most items have none here."""
        return Replay(self.root, self.rows)

    def read_again(self, update: PendingUpdate) -> None:
        """Read some files, and forget others."""
        if not update.is_empty:
            from holdsup.records.graph.writing import apply_update

            db = self._connect()
            db.execute("BEGIN")
            apply_update(db, self.root, self.config, update, self.refresh())
            db.execute("COMMIT")
