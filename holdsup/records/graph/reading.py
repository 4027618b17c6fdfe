"""Reading the files of the record as rows of the graph. What is wrong with a file becomes rows too."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.digests import file_stamp
from holdsup.errors import HoldsupError
from holdsup.records.evidence.entry import DOCUMENT
from holdsup.records.evidence.log import read_act
from holdsup.records.evidence.store import read_entry
from holdsup.records.graph.scan import LOG, combine_stamps, is_entry_path, is_evidence_path
from holdsup.records.graph.schema import TABLE_OF, ActRow, EvidenceRow, FacetRow, MetricRow, ProblemRow, SearchRow
from holdsup.records.text import codes
from holdsup.records.text.config import RecordConfig, Scheme


class FileRows(NamedTuple):
    """All that one file gives the graph. The rows are plain tuples, which pass between processes far quicker."""

    path: str
    stamp: int | None  # taken before the file was read
    tables: dict[str, list[tuple[Any, ...]]]  # each row starts with the path
    search: SearchRow | None
    parts: str  # an entry's other files, whose stamps are part of its own


def read_files(root: Path, config: RecordConfig, paths: Sequence[str]) -> list[FileRows]:
    """Read some items, journal pages, acts and entries."""
    stamps = {path: file_stamp(f"{root}/{path}") for path in paths if not is_entry_path(path)}
    rows = _page_rows(root, config, [path for path in paths if not is_evidence_path(path)])
    rows |= {path: _act_rows(root, path) for path in paths if path.startswith(LOG)}
    return [_by_table(path, stamps[path], rows[path]) if path in rows else _read_entry(root, path) for path in paths]


def _by_table(path: str, stamp: int | None, rows: list[Any], parts: str = "") -> FileRows:
    tables = defaultdict(list)
    search = None
    for row in rows:
        if type(row) is SearchRow:
            search = row
        else:
            tables[TABLE_OF[type(row)]].append((path, *row))
    return FileRows(path, stamp, tables, search, parts)


def _page_rows(root: Path, config: RecordConfig, paths: list[str]) -> dict[str, list[Any]]:
    """Return the rows of some Markdown files, by path."""
    if not paths:
        return {}
    from holdsup.records.graph.item_reader import ItemReader  # it loads the YAML and Markdown parsers
    from holdsup.records.graph.journal_reader import journal_page_rows

    rows = {}
    readers = []
    for path in paths:
        if journal := config.journal_of(path):
            rows[path] = journal_page_rows(root, config, journal, path)
        elif named := _scheme_and_code(config, path):
            scheme, code = named
            readers.append(ItemReader(root, config, scheme, path, code))
        else:
            rows[path] = _misnamed_rows(config, path)
    ItemReader.read_all(readers)
    return rows | {reader.path: reader.rows for reader in readers}


def _schemes_beside(config: RecordConfig, path: str) -> list[Scheme]:
    folder = posixpath.dirname(path) or "."
    return [scheme for scheme in config.schemes.values() if scheme.folder == folder]


def _scheme_and_code(config: RecordConfig, path: str) -> tuple[Scheme, str] | None:
    name = posixpath.basename(path)
    for scheme in [*_schemes_beside(config, path), *config.schemes.values()]:
        if code := codes.file_code(name, scheme.prefix):
            return scheme, code
    return None


def _misnamed_rows(config: RecordConfig, path: str) -> list[Any]:
    name = posixpath.basename(path)
    schemes_here = _schemes_beside(config, path)
    # A misnamed theory must not drop off the board unseen; other pages may live beside the items.
    meant_as_item = any(name.upper().startswith(scheme.prefix) for scheme in schemes_here)
    message = f"not read: its name is no code. Name it like {schemes_here[0].prefix}-001.md, or start it with _."
    return [ProblemRow(1, "unreadable" if meant_as_item else "name", message)]


def _act_rows(root: Path, path: str) -> list[Any]:
    try:
        act = read_act(root / path)
    except HoldsupError as error:
        remedy = "`holdsup restore` puts back what was written. If it never was an act, delete it."
        return [ProblemRow(error.line or 1, "log", f"{error.cause}. {remedy}")]
    return [ActRow(act["name"], act["act"], act.get("evidence"), act.get("target"), json.dumps(act))]


def _read_entry(root: Path, path: str) -> FileRows:
    stamps = {}

    def take_stamp(name: str) -> None:
        stamps[name] = file_stamp(f"{root}/{path}/{name}")

    entry = read_entry(root, posixpath.basename(path), before_reading=take_stamp)
    fields = [
        entry.metric_fields,
        entry.facets,
        entry.inputs,
        entry.parents,
        entry.run,
        entry.numbers,
        entry.outside_interval,
        entry.act_names,
    ]
    contents = json.dumps(fields, separators=(",", ":"))
    rows: list[Any] = [EvidenceRow(entry.id, entry.kind, entry.key, entry.created, entry.problem, contents)]
    rows += [MetricRow(entry.id, name, *metric) for name, metric in entry.metrics.items()]
    rows += [FacetRow(entry.id, name, value) for name, value in entry.facets.items()]
    facets = " · ".join(f"{name} {value}" for name, value in entry.facets.items())
    rows.append(SearchRow.of(entry.id, entry.kind, summary=facets, body=" · ".join(entry.metrics), fields=""))
    parts = "/".join(name for name in stamps if name != DOCUMENT)
    return _by_table(path, combine_stamps(stamps.values()), rows, parts)
