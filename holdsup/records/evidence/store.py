"""An entry's folder: writing it whole or not at all, and reading it back verified."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from holdsup.credentials.masking import mask_metric, mask_names, mask_value
from holdsup.errors import HoldsupError
from holdsup.files import folder_within, read_json, sync_folder, temporary_name, write_atomically, write_durably
from holdsup.metrics import Metric
from holdsup.records.evidence.copies import numbers_hash
from holdsup.records.evidence.entry import (
    DOCUMENT,
    EXEC,
    FORMAT,
    IMPORT,
    Entry,
    Parent,
    Provenance,
    ScriptRun,
    StoredFigure,
    StoredTable,
)
from holdsup.records.evidence.ids import id_of
from holdsup.records.evidence.inputs import needs_format_2
from holdsup.records.evidence.log import Act, acts_filed_with, without_name
from holdsup.records.text.config import EVIDENCE_FOLDER
from holdsup.records.text.values import NAME, is_outside_interval
from holdsup.results import PngFigure, Result

# Many repositories ignore *.parquet or log/, and a clone without those would reach another verdict.
GIT_FILES = {".gitattributes": "* -text\n", ".gitignore": "!*/\n!*.json\n!*.parquet\n!*.svg\n.tmp-*\n"}


@dataclass
class Draft:
    """A result that is ready to be filed, with what its entry will say about it."""

    result: Result
    provenance: Provenance
    meanings: dict[str, str] | None = None  # of the metrics; only a method knows these
    headline: list[str] | None = None


def prepare_folder(root: Path, subfolder: str = "") -> Path:
    """Make the evidence folder, or one within it, ready to write in."""
    folder = folder_within(root, f"{EVIDENCE_FOLDER}/{subfolder}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"cannot write there ({error.strerror})"
        raise HoldsupError(cause, "Check its permissions and free space.", folder) from None
    for name, text in GIT_FILES.items():
        if not (root / EVIDENCE_FOLDER / name).exists():
            write_atomically(root / EVIDENCE_FOLDER / name, text.encode())
    return folder


def write_entry(root: Path, kind: str, key: str, draft: Draft, acts: Sequence[Act] = ()) -> Entry:
    """Write a new entry, and return it. It holds the acts that put it in its place, so one rename does both."""
    result = draft.result
    files: dict[str, bytes] = {}
    tables = {}
    for name, table in result.tables.items():
        file = _file_name(name, ".parquet")
        files[file] = table.to_parquet(index=False, compression="zstd")
        tables[name] = StoredTable(file, hashlib.sha256(files[file]).hexdigest(), len(table))._asdict()
    figures = {}
    for name, figure in result.figures.items():
        file = _file_name(name, ".png" if isinstance(figure, PngFigure) else ".svg")
        files[file], caption = figure
        figures[name] = StoredFigure(file, hashlib.sha256(files[file]).hexdigest(), caption)._asdict()
    has_png = any(isinstance(figure, PngFigure) for figure in result.figures.values())
    if has_png:  # the shared .gitignore may be older than PNG figures, and editing it would conflict in a merge
        files[".gitignore"] = b"!*.png\n"
    is_format_2 = has_png or "run" in draft.provenance or needs_format_2(draft.provenance["inputs"])
    fields = {
        "format": 2 if is_format_2 else 1,
        "kind": kind,
        "key": key,
        "metrics": {name: metric.to_json() for name, metric in result.metrics.items()},
        "facets": result.facets,
        "notes": result.notes,
        "meanings": draft.meanings,
        "headline": draft.headline,
        "provenance": draft.provenance | ({"written_names": result.written_names} if result.written_names else {}),
        "tables": tables,
        "figures": figures,
        "acts": {act["name"]: without_name(act) for act in acts} or None,
    }
    present = {name: value for name, value in fields.items() if value is not None}
    text = _with_codes_escaped(json.dumps(present, indent=1, allow_nan=False)) + "\n"
    files[DOCUMENT] = text.encode()
    document = json.loads(text)  # the id hashes what a reader will find
    folder = prepare_folder(root) / id_of(document)
    write_folder(folder, files)
    return _entry_from(root, folder.name, document)


def _with_codes_escaped(text: str) -> str:
    """Escape the hyphen of each code in an entry's acts, so that renumbering by search and replace leaves it whole."""
    before, key, acts = text.partition('\n "acts": ')
    return before + key + re.sub(r"(?<=[A-Z])-(?=[0-9]|tmp)", r"\\u002d", acts)


def _file_name(name: str, ending: str) -> str:
    if not NAME.fullmatch(name):
        raise HoldsupError(f"'{name}' cannot name a table or a figure", "Use lower-case letters, digits, _ and -.")
    return name + ending


def write_folder(folder: Path, files: dict[str, bytes]) -> None:
    """Build the folder under a hidden name, flush it to disk, and rename it."""
    import shutil

    temporary = temporary_name(folder)
    try:
        temporary.mkdir()
        for name, data in files.items():
            write_durably(temporary / name, data)
        sync_folder(temporary)
        os.rename(temporary, folder)
    except OSError as error:
        cause = f"the evidence could not be written ({error.strerror})"
        remedy = "Check permissions and free space, and run the command again."
        raise HoldsupError(cause, remedy, folder.parent) from None
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
    sync_folder(folder.parent)


def read_entry(root: Path, id: str, before_reading: Callable[[str], None]) -> Entry:
    """Read and verify an entry. One that cannot be read, or does not match its id, comes back with its problem.

    `before_reading` is told the name of each file, just before it is read.
    """
    folder = root / EVIDENCE_FOLDER / id
    kind = "unknown"
    try:
        before_reading(DOCUMENT)
        document = read_json(folder / DOCUMENT)
        if NAME.fullmatch(document["kind"]):
            kind = document["kind"]
        if document["format"] > FORMAT:
            raise HoldsupError(f"it has format {document['format']}, which needs a newer holdsup")
        if id != id_of(document):
            raise HoldsupError(f"{DOCUMENT} no longer matches the id")
        for name, stored in document["tables"].items():
            _verify_file(folder, name, ".parquet", StoredTable(**stored), before_reading)
        for name, stored in document["figures"].items():
            ending = ".png" if stored["file"].endswith(".png") else ".svg"
            _verify_file(folder, name, ending, StoredFigure(**stored), before_reading)
        return _entry_from(root, id, document)
    except HoldsupError as error:
        problem = f"{DOCUMENT}: {error.cause}" if error.path else error.cause
    except OSError as error:
        problem = f"{Path(error.filename or '').name} cannot be read ({error.strerror})"
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        problem = f"{DOCUMENT} is not an entry"
    return Entry(
        root, id, kind, key="", created="", problem=problem, metric_fields={}, facets={}, inputs=[], parents=[]
    )


def _verify_file(
    folder: Path, name: str, ending: str, stored: StoredTable | StoredFigure, before_reading: Callable[[str], None]
) -> None:
    path = folder / stored.file
    if not NAME.fullmatch(name) or stored.file != name + ending or path.is_symlink():
        raise HoldsupError(f"'{stored.file}' is not a file of its own")
    before_reading(stored.file)
    with open(path, "rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != stored.sha256:
            raise HoldsupError(f"{stored.file} has changed")


def _entry_from(root: Path, id: str, document: dict[str, Any]) -> Entry:
    """Build an entry. A document that lacks a key, or holds the wrong type, raises here and not in a later check."""
    provenance = document["provenance"]
    metric_fields = {name: list(mask_metric(Metric.of(**metric))) for name, metric in document["metrics"].items()}
    row_counts = [table["rows"] for table in document["tables"].values()]
    figure_hashes = [figure["sha256"] for figure in document["figures"].values()]
    entry = Entry(
        root=root,
        id=id,
        kind=str(document["kind"]),
        key=str(document["key"]),
        created=str(provenance["created"]),
        problem=None,
        metric_fields=mask_names(metric_fields),
        facets=mask_names(mask_value({str(name): str(value) for name, value in document["facets"].items()})),
        inputs=[
            stored | {"path": str(stored["path"]), "tracked": stored["tracked"]} for stored in provenance["inputs"]
        ],
        parents=[Parent(id=str(parent["id"]), key=str(parent["key"])) for parent in provenance["parents"]],
        run=_script_run(provenance["run"]) if provenance["method"] == EXEC else None,
        numbers=numbers_hash(document["kind"], metric_fields, row_counts, figure_hashes),
    )
    if provenance["method"] in (IMPORT, EXEC):  # a bootstrap of ours may leave out its own estimate
        entry.outside_interval = [name for name, metric in entry.metrics.items() if is_outside_interval(metric)]
    entry.document = document
    entry.act_names = [act["name"] for act in acts_filed_with(entry)]
    return entry


def _script_run(stored: dict[str, Any]) -> ScriptRun:
    return ScriptRun(
        request=str(stored["request"]),
        repeat=int(stored["repeat"]),
        results=list(map(str, stored["results"])),
        wrote={str(path): str(sha256) for path, sha256 in stored["wrote"].items()},
    )
