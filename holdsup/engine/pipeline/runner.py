"""Running a method in a record, with whatever training outputs it needs made again first."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from holdsup.engine.pipeline.arguments import replace_ids
from holdsup.engine.pipeline.method_request import MethodRequest
from holdsup.engine.pipeline.registry import get_method
from holdsup.engine.spec import Method, parameters, resolve
from holdsup.errors import HoldsupError
from holdsup.progress import print_status
from holdsup.records import Record
from holdsup.records.actions.filing import Filed, get_or_compute, require_usable_parents
from holdsup.records.actions.placement import NOWHERE, Placement
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry


def compute(record: Record, method: str, attach: Iterable[str] = (), stance: str | None = None, **given: Any) -> Filed:
    """Do what a method's command does. `given` are its options, with _ for -."""
    return run_method(record, get_method(method), given, Path.cwd(), Placement.of(attach, stance))


def run_method(
    record: Record,
    method: Method,
    given: Mapping[str, Any],
    base: Path,
    placement: Placement = NOWHERE,
    again: bool = False,
) -> Filed:
    """Return the stored entry for a method and its arguments, or compute it. Relative paths start from `base`."""
    state = record.state()
    placement.verify(state, method.kind)
    if not given.get("server"):
        _refuse_change_to_public_server(state, placement)
    request = MethodRequest(state, method, given, base)
    require_usable_parents(state, request.parents)
    lacking = request.runs_lacking_outputs(state)
    if lacking and (again or not request.find_stored(state)):
        new_ids = {run.id: restore_outputs(record, run).id for run in lacking}
        values = replace_ids(request.arguments.values, new_ids)
        return run_method(record, method, values, record.root, placement, again)
    if method.preview and not lacking:
        for line in resolve(method.preview)(request.arguments.config):
            print_status(line)
    return get_or_compute(state, request, placement, refresh=record.state, again=again)


def _refuse_change_to_public_server(state: RecordState, placement: Placement) -> None:
    """Refuse to replace an entry from someone's own server. Its address is not stored, and the default is public."""
    for id in (placement.supersedes, *placement.supersede_if_new):
        if id and state.entry(id).facets.get("server") == "own":
            raise HoldsupError(f"{id} was made with --server, whose address is not stored", "Give --server again.")


def stored_arguments(method: Method, entry: Entry) -> dict[str, Any]:
    """Return the arguments that an entry was computed with. Where it runs is never taken from a stored file."""
    incidental = {name for name, parameter in parameters(method.config).items() if not parameter.option.affects_result}
    return {name: value for name, value in entry.provenance["parameters"].items() if name not in incidental}


def restore_outputs(record: Record, run: Entry) -> Entry:
    """Make a training entry's outputs again. If they come out differently, a new entry supersedes it."""
    print_status(f"The outputs of {run.id} are not here, so it runs again.")
    run.require_repeatable()
    method = get_method(run.provenance["method"])
    state = record.state()
    request = MethodRequest(state, method, stored_arguments(method, run), record.root)
    placement = Placement(supersede_if_new=[run.id])
    return get_or_compute(state, request, placement, refresh=record.state, again=True, reproducing=run).entry
