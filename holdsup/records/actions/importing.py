"""A request to file a result that was computed elsewhere."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdsup.credentials.masking import mask_result, mask_table
from holdsup.digests import json_hash
from holdsup.errors import HoldsupError
from holdsup.files import StrPath, expand_paths
from holdsup.records.actions.filing import Filed, MapHash, Request, get_or_compute, kind_or_inherited, not_yet_watched
from holdsup.records.actions.placement import Placement
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.copies import ResultIdentity, identify, numbers_hash
from holdsup.records.evidence.entry import IMPORT, Entry, Parent, Provenance
from holdsup.records.evidence.input_changes import GONE, change_token
from holdsup.records.evidence.inputs import Input, InputFolder, InputPaths, describe_inputs
from holdsup.records.evidence.listings import find_files, is_glob
from holdsup.records.evidence.paths import from_stored_path
from holdsup.records.evidence.store import Draft
from holdsup.records.graph.entries import retracted_results
from holdsup.records.text.result_columns import untyped_frame
from holdsup.records.text.result_contents import FileResult
from holdsup.records.text.result_files import read_figure, read_result
from holdsup.records.text.values import (
    as_facets,
    as_identifier,
    as_metrics,
    names_like_paths,
    refuse_outside_interval,
    refuse_own_origin,
)
from holdsup.results import Result

if TYPE_CHECKING:
    import pandas as pd


def import_result(
    state: RecordState,
    kind: str | None,
    result: Result,
    placement: Placement,
    inputs: Iterable[StrPath] = (),
    parents: Iterable[str] = (),
    source: str | None = None,
    given_facets: Iterable[str] | None = None,
) -> Filed:
    """File a finished result, or find it stored, and put it in its place.

    It inherits the kind and the inputs of an entry that it supersedes, and the parents too if it is given none.
    For a file, `given_facets` names the facets that were added to its own.
    """
    inputs = [inputs] if isinstance(inputs, str | Path) else inputs
    parents = [parents] if isinstance(parents, str) else parents
    old = state.readable_entry(state.entry_id(placement.supersedes)) if placement.supersedes else None
    parent_entries = [state.entry(id) for id in parents]
    if old and not parent_entries:
        parent_entries = _latest_parents(state, old)
    paths = [_locate(state.root, Path(path)) for path in inputs]
    provenance = Provenance(method=IMPORT, source=source)
    if given_facets is not None:
        provenance["given_facets"] = sorted(map(as_identifier, given_facets))
    request = ImportRequest(state, kind_or_inherited(kind, old), result, paths, parent_entries, provenance, old)
    return get_or_compute(state, request, placement)


def _latest_parents(state: RecordState, entry: Entry) -> list[Entry]:
    ids = [state.ledger.latest(parent["id"]) for parent in entry.parents]
    return [state.entry(id) for id in ids if id not in state.ledger.retractions]


def result_from_file(path: Path, facets: Mapping[str, Any], figures: Mapping[str, StrPath]) -> Result:
    """Read a result file, and add further facets and figures."""
    in_file = read_result(path)
    return _as_imported(replace(in_file, facets=in_file.facets | as_facets(facets.items())), figures)


def add_figure_files(result: Result, paths: Sequence[Path]) -> None:
    """Give a result figures that are captioned with their files' names. Renaming a file does not change its key."""
    result.figures = {f"figure-{number}": read_figure(path, caption=path.name) for number, path in enumerate(paths, 1)}


def result_from(
    metrics: Mapping[str, Any],
    facets: Mapping[str, Any],
    tables: "Mapping[str, pd.DataFrame]",
    figures: Mapping[str, StrPath],
) -> Result:
    """Check a caller's own values, and return them as an imported result."""
    result = Result(metrics=as_metrics(metrics.items()), facets=as_facets(facets.items()))
    refuse_outside_interval(result.metrics)
    if not metrics and not tables and not figures:
        raise HoldsupError("there is no number to file", "Give at least one metric.")
    result.tables = {name: _storable(table) for name, table in tables.items()}
    columns = [name for table in result.tables.values() for name in table.columns]
    result.written_names = names_like_paths([*metrics, *facets, *columns])
    return _as_imported(result, figures)


def _as_imported(result: Result, figures: Mapping[str, StrPath]) -> Result:
    """Give a result its origin and its figures, and mask its credentials."""
    refuse_own_origin(result.facets, allowed="imported")
    result.facets["origin"] = "imported"
    result.figures = {name: read_figure(path, caption=name) for name, path in figures.items()}
    return mask_result(result)


def _form_for_key(result: Result) -> Result:
    """Return the form of a result that its key hashes."""
    if not isinstance(result, FileResult):
        return result
    tables = {name: mask_table(untyped_frame(columns), name) for name, columns in result.key_tables.items()}
    return Result(result.metrics if result.key_metrics is None else result.key_metrics, tables=tables)


def _storable(table: "pd.DataFrame") -> "pd.DataFrame":
    """Make an index that holds labels into columns, and column names into text, as Parquet needs."""
    index_is_row_numbers = table.index.name is None and table.index.dtype.kind == "i"
    if not index_is_row_numbers:
        table = table.reset_index()
    return table.rename(columns=str)


class ImportRequest(Request):
    """A finished result, with the inputs and the parents that its author names. Its key holds its content."""

    def __init__(
        self,
        state: RecordState,
        kind: str,
        result: Result,
        declared_paths: list[Path],
        parents: list[Entry],
        provenance: Provenance,
        superseded: Entry | None,
    ) -> None:
        self.kind = kind
        self.result = result
        self.parents = parents
        self.provenance = provenance
        self.superseded = superseded
        paths = InputPaths()
        for path in declared_paths:
            paths.add_declared(state.root, path)
        carried_over = _inherit_inputs(state, superseded, paths, bool(declared_paths)) if superseded else []
        self.inputs = describe_inputs(state.root, state.hashes, paths) + carried_over
        self._input_hashes = _hashes_for_key(state, paths, declared_paths)
        self._input_hashes += [stored["sha256"] for stored in carried_over]
        self._figure_hashes = {name: json_hash(data.hex()) for name, (data, _) in result.figures.items()}
        for_key = _form_for_key(result)
        self._key_metrics = for_key.metrics
        self._table_hashes = {name: _table_hash(table) for name, table in for_key.tables.items()}

    def key_parts(self, map_hash: MapHash) -> list[Any]:
        """List the result's content, the parents' keys and the inputs' hashes."""
        return [
            self.kind,
            self._key_metrics,
            self.result.facets,
            sorted(parent.key for parent in self.parents),
            self._figure_hashes,
            self._table_hashes,
            sorted(map(map_hash, self._input_hashes)),
        ]

    def unwatched_inputs(self, state: RecordState, entry: Entry) -> list[Input]:
        """Return the tracked inputs that were named under other paths than the entry knows."""
        return not_yet_watched(state, entry, self.inputs)

    def compute(self, state: RecordState) -> Draft:
        """Return the result as it was given, unless it is a retracted or an old one that would pass for new."""
        provenance = self.provenance | Provenance(inputs=self.inputs, rows=_rows_hash(self._table_hashes))
        identity = self._identity(state, provenance)
        for retraction, retracted in retracted_results(state.ledger, state.entries, state.copies):
            if identity.is_copy_of(self._with_rows(state, retraction["evidence"], retracted, identity)):
                raise HoldsupError(
                    f"this is the result of {retraction['evidence']}, which was retracted ({retraction['reason']})",
                    "Mend what was wrong, and run the experiment again with `holdsup exec`.",
                )
        for entry in state.copies.with_numbers(identity.numbers):
            stored = self._with_rows(state, entry.id, state.copies.identity(entry), identity)
            if entry == self.superseded:  # other facets or inputs do not make it another experiment
                stored = stored._replace(labels={}, sources=[])
            if identity.is_copy_of(stored):
                _refuse_if_stale(state, entry)
                if entry != self.superseded and not any("the same result" in note for note in self.result.notes):
                    self.result.notes.append(f"It is the same result as {entry.id}, so the two count once.")
        return Draft(self.result, provenance)

    def _identity(self, state: RecordState, provenance: Provenance) -> ResultIdentity:
        result = self.result
        metric_fields = {name: list(metric) for name, metric in result.metrics.items()}
        figure_hashes = [hashlib.sha256(data).hexdigest() for data, _ in result.figures.values()]
        unstored = Entry(
            root=state.root,
            id="",
            kind=self.kind,
            key=self.key(),
            created="",
            problem=None,
            metric_fields=metric_fields,
            facets=result.facets,
            inputs=self.inputs,
            parents=[Parent(id=parent.id, key=parent.key) for parent in self.parents],
            numbers=numbers_hash(self.kind, metric_fields, map(len, result.tables.values()), figure_hashes),
        )
        return identify(unstored, provenance, [provenance["rows"]])

    def _with_rows(self, state: RecordState, id: str, stored: ResultIdentity, own: ResultIdentity) -> ResultIdentity:
        """Add the hash of its rows to the identity of an entry that stores none, if it could be this result."""
        entry = state.readable_entry(id)
        if entry is None or stored.numbers != own.numbers or "rows" in entry.provenance:
            return stored
        return stored._replace(
            rows=[_rows_hash({name: _table_hash(mask_table(entry.table(name), name)) for name in entry.tables})]
        )


def _refuse_if_stale(state: RecordState, entry: Entry) -> None:
    if state.staleness.status(entry.id) == "stale":
        changes = "; ".join(change.text for change in state.staleness.changes(entry.id))
        raise HoldsupError(
            f"this is the result that {entry.id} already holds, and since then {changes}",
            "Run the experiment again, best with `holdsup exec`. If you did, and it came out the same, "
            f"say so first: `holdsup accept {entry.id} --reason ...`.",
        )


def _rows_hash(table_hashes: dict[str, str]) -> str:
    return json_hash(sorted(table_hashes.values()))


def _table_hash(table: "pd.DataFrame") -> str:
    return json_hash(table.to_csv(index=False, lineterminator="\n"))


def _hashes_for_key(state: RecordState, paths: InputPaths, declared_paths: list[Path]) -> list[str]:
    """Hash the inputs that enter the key. The hidden and linked files of a folder are watched, and do not enter it.

    Stored keys never held those, and under another key the same result would count twice.
    """
    found_in_folders: set[Path] = set()
    visible: list[Path] = []
    for folder in paths.folders:
        if folder.scope != "names":
            found_in_folders.update(find_files(state.root, folder.path, folder.scope))
            with contextlib.suppress(HoldsupError):  # it may hold hidden files alone
                visible += [file for file in expand_paths([folder.path], follow_links=False) if os.path.isfile(file)]
    named = [file for file in paths.files if file in declared_paths or file not in found_in_folders]
    by_path = {os.path.abspath(file): file for file in [*named, *visible]}
    return [state.hashes.sha256(file) for file in by_path.values()]


def _inherit_inputs(state: RecordState, old: Entry, paths: InputPaths, has_own_inputs: bool) -> list[Input]:
    """Add an old entry's inputs to `paths`. Return those that are not here, and so keep their old description."""
    inputs = state.staleness.inputs_of(old.id)
    in_folders = {path for stored in inputs for path in stored.get("files", ())}
    tokens = {change.token for change in state.inputs.changes(old.id, inputs)}
    carried_over = []
    for stored in inputs:
        path = from_stored_path(state.root, stored["path"])
        if "files" in stored:
            scope = stored.get("scope", "tree")
            paths.folders.append(InputFolder(path, scope))
            paths.files += [] if scope == "names" else find_files(state.root, path, scope)
        elif path.is_file():
            paths.files.append(path)
        elif "absent" in stored:
            paths.absent.append(path)
        elif change_token(stored["path"], GONE) not in tokens:  # it is pinned, or no clone has it
            carried_over.append(stored)
        elif not has_own_inputs and stored["path"] not in in_folders:
            cause = f"{stored['path']}, an input of {old.id}, is gone"
            raise HoldsupError(cause, "Say what the result depends on now, with --input.")
    return carried_over


def _locate(root: Path, path: Path) -> Path:
    """Find an input. A relative path starts from the working folder, unless that is outside the record."""
    working_in_record = Path.cwd().resolve().is_relative_to(root)
    if working_in_record:
        return path
    in_record = root / path
    matches_in_record = is_glob(in_record) and find_files(root, in_record, "glob")
    return in_record if in_record.exists() or matches_in_record else path
