"""Reading the files that a script wrote as one result."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from holdsup.errors import HoldsupError
from holdsup.records.text.result_files import FIGURE_FILES, NUMBER_FILES, file_safe_name, read_figure, read_result
from holdsup.records.text.values import as_facets, as_metrics
from holdsup.results import Figure, PngFigure, Result

Value = TypeVar("Value")


def read_results(paths: Sequence[Path], given_facets: Mapping[str, str]) -> Result:
    """Read numbers from JSON and CSV, and figures from SVG and PNG. Any other file is known only by its hash."""
    parts: dict[str, Result] = {}
    figures: dict[str, Figure | PngFigure] = {}
    result = Result(metrics={}, figures=figures)
    for path in paths:
        ending = path.suffix.lower()
        if ending in NUMBER_FILES:
            parts[file_safe_name(path.stem, parts)] = read_result(path)
        elif ending in FIGURE_FILES:
            figures[file_safe_name(path.stem, figures)] = read_figure(path, caption=path.name)
        else:
            result.notes.append(f"{path.name} is recorded by its hash. Numbers are read only from JSON and CSV.")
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
    merged: dict[str, str] = {}
    for stem, facets in by_file.items():
        merged |= {name if value_counts[name] == 1 else f"{stem}_{name}": value for name, value in facets.items()}
    if "origin" in merged:
        raise HoldsupError("the facet 'origin' is reserved: it says imported, computed or run", "Rename it.")
    return {"origin": "run", **as_facets(merged.items()), **given}
