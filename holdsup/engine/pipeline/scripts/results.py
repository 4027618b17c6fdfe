"""The files that a script leaves as its results: making sure that this run wrote them, and reading them."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from holdsup.digests import TOO_RECENT, file_stamp
from holdsup.engine.pipeline.scripts.trace import Trace
from holdsup.errors import HoldsupError
from holdsup.files import TooLarge
from holdsup.records.text.result_contents import file_safe_name
from holdsup.records.text.result_files import (
    FIGURE_FILES,
    FORMAT_NAMES,
    JSON_LINES_FILES,
    NUMBER_FILES,
    YAML_FILES,
    NoNumber,
    read_figure,
    read_result,
)
from holdsup.records.text.values import as_facets, as_metrics, refuse_own_origin
from holdsup.results import Figure, PngFigure, Result

Value = TypeVar("Value")
# A script may leave these as data or settings for a later step, of any size and with no number.
DATA_FILES = (*JSON_LINES_FILES, *YAML_FILES, ".parquet")


class ResultFile:
    """One result's file, as it was before the run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        while (stamp := file_stamp(path)) == TOO_RECENT:  # wait until any further write is sure to change it
            time.sleep(0.005)
        self._old_stamp = stamp
        self._old_size = path.stat().st_size if path.is_file() else 0

    def require_written(self, trace: Trace, saw_all: bool) -> None:
        """Refuse a result that the run did not write, or that may hold what was there before."""
        real = self.path.resolve()
        is_new = self.path.is_file() and file_stamp(self.path) != self._old_stamp
        if is_new and saw_all:  # something else may have written it meanwhile
            is_new = any(_is_among(place, trace.written) for place in (real, *real.parents))  # a folder can be renamed
        if not is_new:
            remedy = "Check that --result names the file that it writes, and that it writes it on every run."
            raise HoldsupError("the command did not write this result, so nothing was filed", remedy, self.path)
        was_added_to = _is_among(real, trace.appended) and self.path.stat().st_size > self._old_size
        if self._old_size and (was_added_to or _is_among(real, trace.read)):
            cause = "the command read or added to the result of an earlier run, so nothing was filed"
            raise HoldsupError(cause, "Move that file away, or have the command replace it.", self.path)


def _is_among(real: Path, paths: Iterable[str]) -> bool:
    could_be_it = (path for path in paths if os.path.basename(path) == real.name or os.path.islink(path))
    return any(os.path.realpath(path) == str(real) for path in could_be_it)


def read_results(paths: Sequence[Path], given_facets: Mapping[str, str]) -> Result:
    """Read numbers as an import does, and figures from SVG and PNG. Any other file is known only by its hash."""
    parts: dict[str, Result] = {}
    figures: dict[str, Figure | PngFigure] = {}
    result = Result(metrics={}, figures=figures)
    for path in paths:
        ending = path.suffix.lower()
        if ending in NUMBER_FILES:
            try:
                part = read_result(path)
            except (TooLarge, NoNumber) as error:
                if ending not in DATA_FILES:
                    raise
                result.notes.append(f"{path.name} is recorded only by its hash, since {error.cause}.")
                continue
            parts[file_safe_name(path.stem, parts)] = part
            result.written_names += part.written_names
            result.notes += [f"{path.name}: {note}" for note in part.notes]
        elif ending in FIGURE_FILES:
            figures[file_safe_name(path.stem, figures)] = read_figure(path, caption=path.name)
        else:
            result.notes.append(f"{path.name} is recorded by its hash. Numbers are read only from {FORMAT_NAMES}.")
    result.metrics = as_metrics(_merge({stem: part.metrics for stem, part in parts.items()}))
    tables: dict[str, Any] = {}
    for name, table in _merge({stem: part.tables for stem, part in parts.items()}):
        tables[file_safe_name(name, tables)] = table
    result.tables = tables
    result.facets = _merge_facets({stem: part.facets for stem, part in parts.items()}, given_facets)
    return result


def _merge(by_file: Mapping[str, Mapping[str, Value]]) -> Iterable[tuple[str, Value]]:
    """Yield the values of several files. A name that two of them use starts with each file's own."""
    uses = Counter(name for values in by_file.values() for name in values)
    for stem, values in by_file.items():
        for name, value in values.items():
            yield (name if uses[name] == 1 else f"{stem}_{name}"), value


def _merge_facets(by_file: Mapping[str, dict[str, str]], given: Mapping[str, str]) -> dict[str, str]:
    """Merge facets as other values are, but keep as one those on which the files agree."""
    distinct = {pair for facets in by_file.values() for pair in facets.items()}
    value_counts = Counter(name for name, _ in distinct)
    named = dict.fromkeys(
        (name if value_counts[name] == 1 else f"{stem}_{name}", value)
        for stem, facets in by_file.items()
        for name, value in facets.items()
    )
    merged = as_facets(named)
    refuse_own_origin(merged)
    return {"origin": "run", **merged, **given}
