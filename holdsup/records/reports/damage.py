"""Finding the stored evidence that a branch has deleted or altered."""

import shlex
from collections.abc import Iterator

from holdsup.records.checks.lost_acts import find_lost_acts
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence import git
from holdsup.records.evidence.ids import ID_PREFIX
from holdsup.records.evidence.log import COPY_FOLDER, LOG_FOLDER
from holdsup.records.graph.problems import problems_where
from holdsup.records.graph.scan import is_entry_path
from holdsup.records.reports.diff_results import Damage
from holdsup.records.reports.earlier import EarlierRecord, entry_folder_of
from holdsup.records.text.config import EVIDENCE_FOLDER

SHORT_HASH = 12


def find_damage(earlier: EarlierRecord, state: RecordState, commit: str) -> list[Damage]:
    """List what is gone from the evidence folder, or differs: of the base's files, and of the branch's own."""
    files = [path for path in earlier.changed_files if path.startswith(f"{EVIDENCE_FOLDER}/")]
    in_base = {entry_folder_of(path) if is_entry_path(path) else path for path in files}
    damage = {path: _restorable(state, path, commit) for path in in_base}
    for found in (*_own_entries(earlier.state, state, commit), *_own_acts(earlier.state, state)):
        damage.setdefault(found.path, found)
    return sorted(damage.values())


def _restorable(state: RecordState, path: str, commit: str) -> Damage:
    change = "altered" if (state.root / path).exists() else "deleted"
    return Damage(path, change, f"git restore --source={commit[:SHORT_HASH]} -- {shlex.quote(path)}")


def _added_by(state: RecordState, path: str, base: str) -> str:
    """Return the commit of this branch that added a path, or an empty string."""
    options = ["--format=%H", "--diff-filter=A", "--no-renames", "--no-patch", "--no-show-signature", "--full-history"]
    commits = git.ask(state.root, "log", *options, f"{base}..HEAD", "--", f":(literal){path}").decode().split()
    return commits[-1] if commits else ""


def _own_entries(old: RecordState, new: RecordState, base: str) -> Iterator[Damage]:
    """Find the entries that the branch filed and spoilt, and did not retract. A squashed merge would lose them."""
    spoilt = {id for id, entry in new.entries.items() if entry.problem}
    spoilt |= (_ids_ever_committed(new) - _ids_ever_committed(old)) - new.entries.keys()
    spoilt |= new.ledger.ever_attached() - old.ledger.ever_attached() - new.entries.keys()
    for id in spoilt - old.entries.keys() - new.ledger.retractions.keys():
        path = f"{EVIDENCE_FOLDER}/{id}"
        if commit := _added_by(new, path, base):
            yield _restorable(new, path, commit)
        else:
            yield Damage(path, "altered" if id in new.entries else "deleted", f"holdsup retract {id} --reason ...")


def _ids_ever_committed(state: RecordState) -> set[str]:
    paths = (*state.committed.files, *state.committed.deleted) if state.committed else ()
    return {path.partition("/")[0] for path in paths if path.startswith(ID_PREFIX)}


def _own_acts(old: RecordState, new: RecordState) -> Iterator[Damage]:
    """Find the acts that the branch logged, and then lost or changed."""
    lost_before = {lost.path for lost in find_lost_acts(old)}
    for lost in find_lost_acts(new):
        if lost.path not in lost_before:
            yield Damage(lost.path, "deleted", "holdsup restore")
    unreadable_before = {fault["path"] for fault in problems_where(old.graph, "kind = 'log'")}
    for fault in problems_where(new.graph, "kind = 'log'"):
        if fault["path"] not in unreadable_before:
            yield Damage(fault["path"], "altered", "holdsup restore")
    for name in new.ledger.names - old.ledger.names:
        path, copy = (f"{EVIDENCE_FOLDER}/{folder}/{name}.json" for folder in (LOG_FOLDER, COPY_FOLDER))
        has_both = (new.root / path).is_file() and (new.root / copy).is_file()
        if has_both and new.hashes.sha256(new.root / path) != new.hashes.sha256(new.root / copy):
            yield Damage(path, "altered", f"cp {shlex.quote(copy)} {shlex.quote(path)}")
