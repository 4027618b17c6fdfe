"""The record: items, evidence, the SQLite graph, checks and the site. Nothing here imports the engine."""

from typing import TYPE_CHECKING, Any

from holdsup.errors import HoldsupError
from holdsup.metrics import Metric

if TYPE_CHECKING:
    from holdsup.records.record import Record

__all__ = ["HoldsupError", "Metric", "Record"]


def __getattr__(name: str) -> Any:
    """Load `Record` when it is first used, so that importing one light module does not load the database."""
    if name != "Record":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from holdsup.records.record import Record

    return Record
