"""The record: items, the SQLite graph, evidence, checks and the site. Nothing here imports the engine."""

from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.records.record import Record

__all__ = ["HoldsupError", "Metric", "Record"]
