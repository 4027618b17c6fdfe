"""Files that the log has lost. Their copies, or git, say that they were there and what they held."""

import contextlib
import json
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import MB
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.committed import CommittedEvidence
from holdsup.records.evidence.entry import DOCUMENT
from holdsup.records.evidence.log import COPY_FOLDER, LOG_FOLDER, Act, acts_in_document, as_act, as_bytes, path_of
from holdsup.records.evidence.surroundings import Surroundings
from holdsup.records.text.config import EVIDENCE_FOLDER

MAX_ACT_BYTES = 64 * MB
RESTORE_REMEDY = "`holdsup restore` puts it back. If that was meant, `holdsup restore --discard --reason ...`."


class LostAct(NamedTuple):
    """An act whose file is gone from the log."""

    act: Act
    data: bytes  # of its file

    @property
    def path(self) -> str:
        """Where its file was, in the record."""
        return path_of(self.act)


def find_lost_acts(state: RecordState) -> list[LostAct]:
    """List the acts that are gone from the log, and were not given up."""
    names_in = state.surroundings.names_in
    once_there = set(names_in(f"{EVIDENCE_FOLDER}/{COPY_FOLDER}"))  # listed first, since a copy is written last
    if committed := state.committed:
        in_log = f"{LOG_FOLDER}/"
        paths = (*committed.files, *committed.deleted)
        once_there.update(path.removeprefix(in_log) for path in paths if path.startswith(in_log))
    gone = once_there.difference(names_in(f"{EVIDENCE_FOLDER}/{LOG_FOLDER}"))
    names = [name.removesuffix(".json") for name in sorted(gone) if name.endswith(".json") and "/" not in name]
    recovered = [recover_act(state, name) for name in names if name not in state.ledger.given_up]
    known = {*state.ledger.names, *state.ledger.given_up, *names}
    never_logged = [act for act in _acts_of_deleted_entries(state) if act["name"] not in known]
    return [*filter(None, recovered), *(LostAct(act, as_bytes(act)) for act in never_logged)]


def _acts_of_deleted_entries(state: RecordState) -> Iterator[Act]:
    """Yield the acts held by entries that only git has now. After a kill, the log never had them."""
    committed = state.committed
    if committed is None:
        return
    ending = f"/{DOCUMENT}"
    ids = {path.removesuffix(ending) for path in (*committed.files, *committed.deleted) if path.endswith(ending)}
    for id in sorted(ids - state.entries.keys()):
        yield from state.outcomes.get(["acts", id], partial(_committed_acts, state.surroundings, committed, id))


def _committed_acts(surroundings: Surroundings, committed: CommittedEvidence, id: str) -> list[Act]:
    data = committed.read(surroundings, f"{id}/{DOCUMENT}")
    with contextlib.suppress(HoldsupError, ValueError, AttributeError, KeyError, TypeError):  # it was no entry
        return acts_in_document(json.loads(data), id)
    return []


def recover_act(state: RecordState, name: str) -> LostAct | None:
    """Return an act from its copy, or else from git. Return None if neither has a whole one."""
    if data := state.surroundings.file_bytes(f"{EVIDENCE_FOLDER}/{COPY_FOLDER}/{name}.json", MAX_ACT_BYTES):
        with contextlib.suppress(HoldsupError, ValueError):
            return LostAct(as_act(json.loads(data), name), data)
    path = f"{LOG_FOLDER}/{name}.json"
    committed = state.committed
    if committed and (path in committed.files or path in committed.deleted):
        with contextlib.suppress(ValueError, HoldsupError):
            data = committed.read(state.surroundings, path)
            return LostAct(as_act(json.loads(data), name), data)
    return None
