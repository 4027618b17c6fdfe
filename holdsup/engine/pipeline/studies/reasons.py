"""Saying why a study's step has to be computed."""

from holdsup.engine.pipeline.method_request import MethodRequest
from holdsup.engine.pipeline.registry import version_drift
from holdsup.engine.pipeline.scripts.request import ScriptRequest
from holdsup.records.checks.staleness import UNREADABLE
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry


def why_not_stored(state: RecordState, latest_id: str | None, request: MethodRequest | ScriptRequest) -> str:
    """Say what has changed since a step last gave an entry."""
    if latest_id is None:
        return "it has not been computed"
    status = state.staleness.status(latest_id)
    if status in ("retracted", *UNREADABLE):
        return f"{latest_id} is {status}"
    old = state.entries[latest_id]
    reasons = [change.text for change in state.staleness.changes(latest_id)]
    reasons += state.inputs.drift(old.inputs)
    if isinstance(request, MethodRequest):
        reasons += _changed_arguments(old, request, inputs_changed=bool(reasons))
        reasons += version_drift(old.provenance)
    elif old.provenance.get("command") != request.script.command_line:
        reasons.append(f"its command is now `{request.script.command_line}`")
    elif old.run and old.run["request"] != request.script.request:
        reasons.append("its kind, results, inputs or facets have changed")
    return "; ".join(reasons) or f"its inputs are not those of {latest_id}"


def _changed_arguments(old: Entry, request: MethodRequest, inputs_changed: bool) -> list[str]:
    reasons = []
    old_values = old.provenance.get("parameters", {})
    for name, value in request.arguments.key_values.items():
        is_explained = inputs_changed and name in request.arguments.entries
        if old_values.get(name) != value and not is_explained:
            shown = ", ".join(map(str, value)) if isinstance(value, list) else value
            reasons.append(f"{name} is now {shown}")
    return reasons
