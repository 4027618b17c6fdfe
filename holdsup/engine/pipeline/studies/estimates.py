"""What a dry run says of a study's cost, and of steps whose weights or corpus are not on this machine yet."""

from collections.abc import Iterable

from holdsup.engine.models.checkpoints import revisions_to_fetch
from holdsup.engine.models.spec import ModelConfig
from holdsup.engine.pipeline.method_request import MethodRequest
from holdsup.engine.spec import Estimate, resolve
from holdsup.errors import HoldsupError
from holdsup.files import expand_paths
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry


def estimate_step(state: RecordState, request: MethodRequest) -> Estimate | None:
    """Return the method's estimate, if it makes one and the training runs that it reads are here."""
    if request.method.estimate is None or request.runs_lacking_outputs(state):
        return None
    return resolve(request.method.estimate)(request.arguments.config)


def total_estimate(estimates: Iterable[Estimate]) -> Estimate:
    """Add up the estimates of steps that run one after another."""
    total = Estimate(downloads={}, read_bytes=0, memory_bytes=0, operations=0, requests=0, seconds=0, gpu_seconds=0)
    for estimate in estimates:
        total["downloads"] |= estimate.get("downloads", {})  # what several steps need is fetched once
        total["memory_bytes"] = max(total["memory_bytes"], estimate.get("memory_bytes", 0))
        total["read_bytes"] += estimate.get("read_bytes", 0)
        total["operations"] += estimate.get("operations", 0)
        total["requests"] += estimate.get("requests", 0)
        total["seconds"] += estimate.get("seconds", 0)
        total["gpu_seconds"] += estimate.get("gpu_seconds", estimate.get("seconds", 0))
    if not total["operations"]:  # no step would use a GPU
        del total["gpu_seconds"]
    return total


def lacks_weights(request: MethodRequest) -> bool:
    """Say whether working out this request's key would download a model."""
    if not issubclass(request.method.config, ModelConfig) or "model" in request.arguments.entries:
        return False
    config = request.arguments.config
    assert isinstance(config, ModelConfig)
    return bool(revisions_to_fetch(config.model, config.revision))


def lacks_corpus(request: MethodRequest) -> bool:
    """Say whether this request names a corpus that is not on disk."""
    if not request.arguments.values.get("corpus") or "corpus" in request.arguments.entries:
        return False
    try:
        expand_paths(getattr(request.arguments.config, "corpus", ()))
    except HoldsupError:
        return True
    return False


def entry_by_names(state: RecordState, latest_id: str | None, request: MethodRequest) -> Entry | None:
    """Return a step's last entry if it is current and was asked for in the same words. Weights are not compared."""
    if latest_id is None or state.staleness.status(latest_id) != "current":
        return None
    entry = state.entries[latest_id]
    has_same_version = entry.provenance.get("version") == request.method.version
    has_same_arguments = entry.provenance.get("parameters") == request.arguments.key_values
    return entry if has_same_version and has_same_arguments else None
