"""What an experiment found, in the one form that methods return and the record files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from holdsup.metrics import Metric

if TYPE_CHECKING:
    import pandas as pd


class Figure(NamedTuple):
    """A drawing with its caption."""

    svg: bytes
    caption: str


class PngFigure(NamedTuple):
    """A bitmap with its caption."""

    png: bytes
    caption: str


@dataclass
class Result:
    """What every method returns, and how one method reads another's work."""

    metrics: dict[str, Metric]
    facets: dict[str, str] = field(default_factory=dict)
    tables: "Mapping[str, pd.DataFrame]" = field(default_factory=dict)
    figures: Mapping[str, Figure | PngFigure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    device: str = "cpu"
    outputs: Path | None = None  # a folder of files too large for git, such as checkpoints
    written_names: list[str] = field(
        default_factory=list
    )  # those that may hold a path or an address, as they were given
