"""A request to file a result that was computed elsewhere."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdsup.digests import json_hash
from holdsup.errors import HoldsupError
from holdsup.files import MB, StrPath, expand_paths, read_bytes
from holdsup.records.actions.filing import Filed, MapHash, Placement, Request, get_or_compute
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import IMPORT, Provenance
from holdsup.records.evidence.inputs import ANY_ENDING, InputFolder, describe_inputs
from holdsup.records.evidence.store import Draft
from holdsup.records.text.result_files import read_result
from holdsup.records.text.values import as_facets, as_kind, as_metrics
from holdsup.results import Figure, Result

if TYPE_CHECKING:
    import pandas as pd

MAX_FIGURE_BYTES = 16 * MB
SVG_PROBE_BYTES = 4096


def import_result(
    state: RecordState,
    kind: str,
    result: Result,
    placement: Placement,
    inputs: Iterable[StrPath] = (),
    parents: Iterable[str] = (),
    source: str | None = None,
) -> Filed:
    """File a finished result, or find it stored, and put it in its place."""
    inputs = [inputs] if isinstance(inputs, str | Path) else inputs
    parents = [parents] if isinstance(parents, str) else parents
    request = ImportRequest(state, kind, result, inputs, parents, source)
    return get_or_compute(state, request, placement)


def result_from_file(path: Path, facets: Mapping[str, Any], figures: Mapping[str, StrPath]) -> Result:
    """Read a result file, and add further facets and figures."""
    in_file = read_result(path)
    return result_from(in_file.metrics, {**in_file.facets, **facets}, in_file.tables, figures)


def result_from(
    metrics: Mapping[str, Any],
    facets: Mapping[str, Any],
    tables: "Mapping[str, pd.DataFrame]",
    figures: Mapping[str, StrPath],
) -> Result:
    """Check a caller's own values, and return them as an imported result."""
    result = Result(metrics=as_metrics(metrics.items()), facets=as_facets(facets.items()))
    if result.facets.setdefault("origin", "imported") != "imported":
        raise HoldsupError("the facet 'origin' is reserved: it says imported or computed", "Rename it.")
    if not metrics and not tables and not figures:
        raise HoldsupError("there is no number to file", "Give at least one metric.")
    result.tables = {name: _storable(table) for name, table in tables.items()}
    result.figures = {name: Figure(_read_svg(path), caption=name) for name, path in figures.items()}
    return result


def _storable(table: "pd.DataFrame") -> "pd.DataFrame":
    """Make an index that holds labels into columns, and column names into text, as Parquet needs."""
    index_is_row_numbers = table.index.name is None and table.index.dtype.kind == "i"
    if not index_is_row_numbers:
        table = table.reset_index()
    return table.rename(columns=str)


def _read_svg(path: StrPath) -> bytes:
    data = read_bytes(path, MAX_FIGURE_BYTES)
    if b"<svg" not in data[:SVG_PROBE_BYTES]:
        raise HoldsupError("a figure must be SVG", "Save it as .svg.", path)
    return data


class ImportRequest(Request):
    """A finished result, with the inputs and the parents that its author names. Its key holds its content."""

    def __init__(
        self,
        state: RecordState,
        kind: str,
        result: Result,
        inputs: Iterable[StrPath],
        parents: Iterable[str],
        source: str | None,
    ) -> None:
        self.kind = as_kind(kind)
        self.result = result
        self.source = source
        paths = [_locate(state.root, Path(path)) for path in inputs]
        folders = [InputFolder(path, ANY_ENDING) for path in paths if path.is_dir()]
        self.inputs = describe_inputs(state.root, state.hashes, expand_paths(paths), folders)
        self.parents = [state.entry(id) for id in parents]
        self._figure_hashes = {name: json_hash(figure.svg.hex()) for name, figure in result.figures.items()}
        self._table_hashes = {
            name: json_hash(table.to_csv(index=False, lineterminator="\n")) for name, table in result.tables.items()
        }

    def key_parts(self, map_hash: MapHash) -> list[Any]:
        """List the result's content, the parents' keys and the inputs' hashes."""
        return [
            self.kind,
            self.result.metrics,
            self.result.facets,
            sorted(parent.key for parent in self.parents),
            self._figure_hashes,
            self._table_hashes,
            sorted(map_hash(stored["sha256"]) for stored in self.inputs if "sha256" in stored),
        ]

    def compute(self, state: RecordState) -> Draft:
        """Return the result as it was given."""
        return Draft(self.result, Provenance(method=IMPORT, source=self.source, inputs=self.inputs))


def _locate(root: Path, path: Path) -> Path:
    """Find an input. A relative path starts from the working folder, unless that is outside the record."""
    working_in_record = Path.cwd().resolve().is_relative_to(root)
    if not working_in_record and (root / path).exists():
        return root / path
    return path
