"""The one way from a request to an entry: find the stored answer, or compute it and file it.

An import, a run of a method and a run of a script are each a `Request`. They differ only in what their key holds,
and in how they come by their result.
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from holdsup import __version__
from holdsup.digests import json_hash
from holdsup.errors import HoldsupError
from holdsup.records.actions import acts
from holdsup.records.actions.placement import NOWHERE, Placement, VerifiedPlacement, copy_acts_to_log
from holdsup.records.checks.staleness import SOUND
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence import git
from holdsup.records.evidence.entry import Entry, Parent, Provenance
from holdsup.records.evidence.input_changes import accepted_hashes
from holdsup.records.evidence.inputs import Input, identity
from holdsup.records.evidence.log import Act, timestamp
from holdsup.records.evidence.store import Draft, write_entry
from holdsup.records.text.values import as_kind

MapHash = Callable[[str], str]


class Request(ABC):
    """Something that was asked for, whose answer is an entry."""

    kind: str
    parents: list[Entry]

    @abstractmethod
    def key_parts(self, map_hash: MapHash) -> list[Any]:
        """List all that the answer depends on, with the hash of each input passed through `map_hash`."""

    @abstractmethod
    def compute(self, state: RecordState) -> Draft:
        """Produce the result, with its provenance."""

    def key(self, replacements: dict[str, str] | None = None) -> str:
        """Hash what was asked. `replacements` swaps the hashes of some inputs for others."""
        swaps = replacements or {}
        return json_hash(self.key_parts(lambda sha256: swaps.get(sha256, sha256)))

    def find_stored(self, state: RecordState) -> Entry | None:
        """Return the stored entry that answers this request, if there is one.

        An entry whose input changed, where that change was accepted, answers for the changed input too.
        """
        candidates = list(state.entries_with_key(self.key()))
        for id in state.ledger.with_accepted_changes:
            entry = state.entries.get(id)
            if entry and entry.kind == self.kind:
                replacements = accepted_hashes(entry.inputs, state.staleness.accepted_tokens(id))
                if self.key(replacements) == entry.key:
                    candidates.append(entry)
        return best_entry(state, candidates)

    def unwatched_inputs(self, state: RecordState, entry: Entry) -> list[Input]:
        """Describe the inputs of this request that a stored answer to it does not watch yet."""
        return []

    def takes_place_of(self, state: RecordState, key: str, id: str | None = None) -> list[str]:
        """List the ids of the entries that an answer supersedes without being told to. A new one has no id yet."""
        return []

    def reserve(self, state: RecordState) -> contextlib.AbstractContextManager[None]:
        """Hold whatever computing needs, such as a lock and a folder, until the entry is filed."""
        return contextlib.nullcontext()


@contextlib.contextmanager
def lock_request(state: RecordState, name: str) -> Iterator[Path]:
    """Keep other processes from computing the same, and yield the path for a folder to work in.

    Whoever asks the same meanwhile waits, and then finds it stored. `name` is a hash of the request.
    """
    from filelock import FileLock

    if state.graph.cache is None:
        remedy = "Make the record writable, and .holdsup no link."
        raise HoldsupError("there is no .holdsup folder to work in", remedy, state.root)
    folder = state.graph.cache / "work" / name[:16]
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        yield folder


class Filed(NamedTuple):
    """The answer to a request."""

    entry: Entry
    computed: bool  # or else found stored


def best_entry(state: RecordState, candidates: Iterable[Entry]) -> Entry | None:
    """Choose among entries that answer one request: a current one before a superseded one, and then the newest."""
    status = state.staleness.status
    usable = [entry for entry in candidates if status(entry.id) in SOUND]
    return max(usable, key=lambda entry: (status(entry.id) == "current", entry.created), default=None)


def kind_or_inherited(kind: str | None, superseded: Entry | None) -> str:
    """Return the kind that was given, or else that of the entry which is being superseded."""
    if kind is not None:
        return as_kind(kind)
    if superseded is None:
        raise HoldsupError("the result needs a kind", "Give one, such as --kind my-probe.")
    return superseded.kind


def require_usable_parents(state: RecordState, parents: Iterable[Entry]) -> None:
    """Refuse parents that would make a new entry stale at birth."""
    for parent in parents:
        status = state.staleness.status(parent.id)
        if status not in SOUND:
            cause = f"{parent.id} is {status}, so nothing can be built on it"
            raise HoldsupError(cause, state.staleness.remedy(parent.id))
        if replacements := state.staleness.replacements(parent.id):
            raise HoldsupError(f"{parent.id} is superseded by {replacements[0]}", "Use that entry.")


def get_or_compute(
    state: RecordState,
    request: Request,
    placement: Placement = NOWHERE,
    *,
    refresh: Callable[[], RecordState] | None = None,
    again: bool = False,
    reproducing: Entry | None = None,
) -> Filed:
    """Return the stored entry for a request, or compute it and file it; then put it in its place.

    `refresh` looks at the record anew, for a request that may wait or take long. `again` computes even when an entry
    is stored. `reproducing` is an entry whose outputs are being made again: if they come out the same, it is kept and
    no new one is filed.
    """
    place = placement.verify(state, request.kind)
    require_usable_parents(state, request.parents)
    entry = None if again else request.find_stored(state)
    computed = False
    if entry is None:
        with request.reserve(state):
            state = refresh() if refresh else state
            entry = None if again else request.find_stored(state)  # another process may have filed it meanwhile
            if entry is None:
                commit = git.head_commit(state.root)  # first, so that a failing git costs no work
                draft = request.compute(state)
                state = refresh() if refresh else state
                entry = _file(state, request, draft, commit, reproducing, place)
                computed = True
    copy_acts_to_log(state, entry)
    if not computed:
        watch_further_inputs(state, request, entry)
    if not computed or entry == reproducing:
        for id in request.takes_place_of(state, entry.key, entry.id):
            acts.supersede(state, id, entry)
        place.apply_to_stored(state, entry)
    return Filed(entry, computed)


def watch_further_inputs(state: RecordState, request: Request, entry: Entry) -> None:
    """Make a stored entry watch the paths through which a request found it, as well as its own."""
    if inputs := request.unwatched_inputs(state, entry):
        acts.log_act(state, Act(act="watch", evidence=entry.id, inputs=inputs))


def not_yet_watched(state: RecordState, entry: Entry, inputs: Iterable[Input]) -> list[Input]:
    """Return those of some inputs that are tracked, and that an entry does not watch."""
    watched = {identity(stored) for stored in state.staleness.inputs_of(entry.id) if stored["tracked"]}
    return [stored for stored in inputs if stored["tracked"] and identity(stored) not in watched]


def _file(
    state: RecordState,
    request: Request,
    draft: Draft,
    commit: str | None,
    reproducing: Entry | None,
    place: VerifiedPlacement,
) -> Entry:
    provenance = draft.provenance
    if reproducing and _files_made(reproducing.provenance) == _files_made(provenance):
        entry = reproducing
    else:
        provenance["parents"] = [Parent(id=parent.id, key=parent.key) for parent in request.parents]
        provenance["libraries"] = {"holdsup": __version__, **provenance.get("libraries", {})}
        provenance["git_commit"] = commit
        provenance["created"] = timestamp()
        key = request.key()
        own_acts = place.acts_for_new_entry(state, request.takes_place_of(state, key))
        entry = write_entry(state.root, request.kind, key, draft, own_acts)
        state.add_entry(entry)
    if draft.result.outputs and provenance.get("outputs"):
        _keep_outputs(draft.result.outputs, entry)
    return entry


def _files_made(provenance: Provenance) -> dict[str, str]:
    return provenance["run"]["wrote"] if "run" in provenance else provenance["outputs"]


def _keep_outputs(folder: Path, entry: Entry) -> None:
    import shutil

    shutil.rmtree(entry.outputs_folder, ignore_errors=True)
    entry.outputs_folder.parent.mkdir(exist_ok=True)
    folder.rename(entry.outputs_folder)
