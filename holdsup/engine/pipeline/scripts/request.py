"""A request to run a script: finding its stored run, or making a new one with its parents and provenance."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdsup.engine.pipeline.scripts.ancestry import find_parents, inherit_through_caches
from holdsup.engine.pipeline.scripts.approval import Approvals
from holdsup.engine.pipeline.scripts.script import Script
from holdsup.engine.pipeline.scripts.settings import remember_environment, require_same_settings
from holdsup.errors import HoldsupError
from holdsup.files import StrPath
from holdsup.progress import print_status
from holdsup.records import Record
from holdsup.records.actions.acts import Destination
from holdsup.records.actions.filing import (
    Filed,
    MapHash,
    Request,
    best_entry,
    get_or_compute,
    kind_or_inherited,
    lock_request,
)
from holdsup.records.actions.placement import Placement
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import EXEC, Entry, Provenance, ScriptRun
from holdsup.records.evidence.inputs import Input, is_data
from holdsup.records.evidence.paths import is_inside
from holdsup.records.evidence.store import Draft

if TYPE_CHECKING:
    from holdsup.engine.pipeline.scripts.execution import Execution

Execute = Callable[[RecordState, Script], "Execution"]


def run_script(
    record: Record,
    command: Sequence[StrPath],
    results: Iterable[StrPath],
    kind: str | None = None,
    *,
    inputs: Iterable[StrPath] = (),
    facets: Mapping[str, Any] | None = None,
    attach: Iterable[str] = (),
    stance: str | None = None,
    supersedes: str | None = None,
    again: bool = False,
    output_to_stderr: bool = False,
) -> Filed:
    """Do what `holdsup exec` does: return the stored run of a command, or run it and file its results.

    The command is a list of words. It runs in the working folder if that is in the record, and else in the record's.
    """
    if isinstance(command, str):
        raise HoldsupError("the command must be a list of words", 'Write it like ["python", "probe.py"].')
    state = record.state()
    old = state.readable_entry(state.entry_id(supersedes)) if supersedes else None
    folder = Path.cwd().resolve()
    if not folder.is_relative_to(record.root):
        folder = record.root
    kind = kind_or_inherited(kind, old)
    script = Script.create(record.root, folder, kind, command, _as_list(results), _as_list(inputs), facets)
    Approvals(record.root).grant(script)  # whoever types a command has agreed to it
    request = ScriptRequest(script, run_alone(output_to_stderr))
    first_run = request.find_stored(state) if again else None
    while again and request.find_stored(state):
        request.repeat += 1
    if stored := request.find_stored(state):
        require_same_settings(record.root, script, stored)
    placement = Placement.of(attach, stance, supersedes)
    if first_run:
        placement = placement._replace(attach_if_new=_places_of(state, first_run))
    filed = get_or_compute(state, request, placement, refresh=record.state)
    if not filed.computed and (differing := files_not_as_written(state, filed.entry)):
        id = filed.entry.id
        print_status(f"{differing[0]} is gone, or is not what {id} wrote. `holdsup rerun {id}` writes it again.")
    return filed


def _as_list(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | Path) else list(values)


def _places_of(state: RecordState, first_run: Entry) -> list[Destination]:
    """List where a first run counts. A further run counts there too, however it comes out."""
    attachments = state.ledger.attachments_by_entry().get(first_run.id, [])
    standing = [attached for attached in attachments if not attached.detached and state.names.holder_of(attached.code)]
    return [Destination(attached.target, attached.stance, attached.metric) for attached in standing]


def run_alone(output_to_stderr: bool) -> Execute:
    """Return a function that runs one script, with its output on our own streams."""

    def execute(state: RecordState, script: Script) -> "Execution":
        from holdsup.engine.pipeline.scripts.execution import Executor
        from holdsup.engine.pipeline.scripts.process import Console

        console = Console(sys.stderr if output_to_stderr else sys.stdout, sys.stderr)
        executor = Executor(state.root, state.config, state.hashes)
        return executor.execute(script, console, unlikely_inputs(script, files_left_by_runs(state)))

    return execute


def files_left_by_runs(state: RecordState) -> dict[str, str]:
    """Return the kind of the run that wrote each file, by the file's path."""
    return {path: entry.kind for entry in state.entries.values() if entry.run for path in entry.run["wrote"]}


def unlikely_inputs(script: Script, kinds_by_file: Mapping[str, str]) -> set[str]:
    """Return those files of other runs that a script is unlikely to read unseen: all but other kinds' bulk data."""

    def is_bulk_data(path: str) -> bool:
        return is_data(path) and not path.endswith((".json", ".png"))

    return {path for path, kind in kinds_by_file.items() if kind == script.kind or not is_bulk_data(path)}


class ScriptRequest(Request):
    """One run of a script. Its inputs and parents, and so its key, are known only after it has run."""

    def __init__(self, script: Script, execute: Execute, repeat: int = 0) -> None:
        self.script = script
        self.kind = script.kind
        self.repeat = repeat
        self.parents = []
        self._execute = execute
        self._inputs: list[Input] = []

    def key_parts(self, map_hash: MapHash) -> list[Any]:
        """List what was asked, which repeat this is, the parents' keys, and what the inputs held."""
        contents = sorted(
            (_name_in_key(stored), map_hash(stored["sha256"])) for stored in self._inputs if "sha256" in stored
        )
        listings = sorted(stored["files"] for stored in self._inputs if "files" in stored and stored["tracked"])
        parent_keys = sorted(parent.key for parent in self.parents)
        return [EXEC, self.script.request, self.repeat, parent_keys, contents, listings]

    def earlier_runs(self, state: RecordState) -> list[Entry]:
        """List the runs of this script and this repeat, whatever their inputs, oldest first."""
        return [
            entry for entry in state.runs_of(self.script.request) if entry.run and entry.run["repeat"] == self.repeat
        ]

    def find_stored(self, state: RecordState) -> Entry | None:
        """Return an earlier run of which no input, tracked or pinned, has changed."""
        unchanged = [
            entry for entry in self.earlier_runs(state) if not any(state.inputs.drift(entry.inputs, exact=True))
        ]
        return best_entry(state, unchanged)

    def takes_place_of(self, state: RecordState, key: str, id: str | None = None) -> list[str]:
        """List the earlier runs that still stand, though their inputs are not today's."""
        ledger = state.ledger
        standing = [
            earlier
            for earlier in self.earlier_runs(state)
            if earlier.id != id and earlier.id not in ledger.retractions and not ledger.successors(earlier.id)
        ]
        # A run of the very same inputs, as from another branch, stays: it may have come out otherwise.
        return [earlier.id for earlier in standing if earlier.key != key or _is_unsound(state, earlier)]

    @contextmanager
    def reserve(self, state: RecordState) -> Iterator[None]:
        """Keep other processes from running the same script meanwhile."""
        with lock_request(state, self.script.request):
            yield

    def compute(self, state: RecordState) -> Draft:
        """Run the script."""
        execution = self._execute(state, self.script)
        dependencies = execution.dependencies
        execution.result.notes += inherit_through_caches(state, self.script, dependencies)
        remember_environment(state.root, self.script, dependencies.wrote)
        self._inputs = dependencies.inputs
        self.parents = find_parents(state, self.script, dependencies)
        provenance = Provenance(
            method=EXEC,
            command=self.script.command_line,
            parameters=self.script.parameters,
            run=ScriptRun(
                request=self.script.request, repeat=self.repeat, results=self.script.results, wrote=dependencies.wrote
            ),
            interpreter=execution.interpreter,
            tracer=execution.tracer,
            inputs=dependencies.inputs,
            log=execution.log,
            libraries=execution.libraries,
            duration=execution.duration,
        )
        return Draft(execution.result, provenance)


def _name_in_key(stored: Input) -> str:
    """Return what tells one input from another, without the folders of this machine."""
    return stored["path"] if is_inside(stored["path"]) else Path(stored["path"]).name


def _is_unsound(state: RecordState, entry: Entry) -> bool:
    return state.staleness.status(entry.id) != "current"


def files_not_as_written(state: RecordState, entry: Entry, also_needed: Iterable[str] = ()) -> list[str]:
    """List a run's results, and those of some further files that it wrote, which are now gone or different."""
    if entry.run is None:
        return []
    needed = {*entry.run["results"], *also_needed}
    return [
        path
        for path, sha256 in entry.run["wrote"].items()
        if path in needed and state.inputs.current_hash(path) != sha256
    ]
