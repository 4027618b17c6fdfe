"""An entry's folder: writing it whole or not at all, and reading it back verified."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.files import folder_within, read_json, sync_folder, temporary_name, write_atomically, write_durably
from holdsup.metrics import Metric
from holdsup.records.text.config import EVIDENCE

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
DOCUMENT = "evidence.json"
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")  # of a kind, a table or a figure
# Many repositories ignore *.parquet or log/, and a clone without those would reach another verdict.
GIT_FILES = {".gitattributes": "* -text\n", ".gitignore": "!*/\n!*.json\n!*.parquet\n!*.svg\n.tmp-*\n"}


def hashed(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


@dataclass(eq=False, repr=False)
class Entry:
    """Stored evidence. What checks need is held here; the rest is read from the folder when asked for."""

    root: Path
    id: str
    kind: str
    key: str
    created: str
    problem: str | None  # why it is altered; its content is then not read at all
    numbers: dict[str, list[Any]]  # each metric's fields
    facets: dict[str, str]
    inputs: list[dict[str, Any]]
    parents: list[dict[str, str]]

    def __repr__(self) -> str:
        return f"<Entry {self.id} {self.kind}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entry) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def digest(self) -> str:
        """The last four fields, as the graph keeps them."""
        return json.dumps([self.numbers, self.facets, self.inputs, self.parents], separators=(",", ":"))

    @property
    def folder(self) -> Path:
        return self.root / EVIDENCE / self.id

    @property
    def metrics(self) -> dict[str, Metric]:
        return {name: Metric(*fields) for name, fields in self.numbers.items()}

    def metric(self, name: str) -> Metric | None:
        return Metric(*fields) if (fields := self.numbers.get(name)) else None

    @cached_property
    def document(self) -> dict[str, Any]:
        """All of evidence.json."""
        if self.problem:
            raise HoldsupError(f"{self.id} is altered: {self.problem}", "Restore its folder from git, or retract it.")
        return read_json(self.folder / DOCUMENT)

    @property
    def provenance(self) -> dict[str, Any]:
        return self.document["provenance"]

    def table(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        if name not in (tables := self.document["tables"]):
            raise HoldsupError(f"{self.id} has no table '{name}'", suggest_choice(name, ["metrics", *tables]))
        return pd.read_parquet(self.folder / tables[name]["file"])


def _entry(root: Path, id: str, document: dict[str, Any]) -> Entry:
    about = document["provenance"]
    metrics = {name: list(Metric.of(**metric)) for name, metric in document["metrics"].items()}
    facets = {str(name): str(value) for name, value in document["facets"].items()}
    parents = [{"id": str(parent["id"]), "key": str(parent["key"])} for parent in about["parents"]]
    inputs = [each | {"path": str(each["path"]), "tracked": each["tracked"]} for each in about["inputs"]]
    kind, key, created = str(document["kind"]), str(document["key"]), str(about["created"])
    return Entry(root, id, kind, key, created, None, metrics, facets, inputs, parents)


def read_entry(folder: Path, before_reading: Callable[[str], None] = lambda name: None) -> Entry:
    """Never raises: an entry that cannot be read or does not match its id comes back with its problem."""
    root, kind = folder.parents[2], "unknown"
    try:
        document = read_json(folder / DOCUMENT)
        kind = document["kind"] if NAME.fullmatch(document["kind"]) else kind
        if document["format"] > FORMAT:
            raise HoldsupError(f"it has format {document['format']}, which needs a newer holdsup")
        if folder.name != f"ev-{hashed(document)[:10]}":
            raise HoldsupError(f"{DOCUMENT} no longer matches the id")
        for group, ending in (("tables", ".parquet"), ("figures", ".svg")):
            for name, part in document[group].items():
                path = folder / part["file"]
                if not NAME.fullmatch(name) or part["file"] != name + ending or path.is_symlink():
                    raise HoldsupError(f"'{part['file']}' is not a file of its own")
                before_reading(part["file"])
                with open(path, "rb") as file:
                    if hashlib.file_digest(file, "sha256").hexdigest() != part["sha256"]:
                        raise HoldsupError(f"{part['file']} has changed")
        return _entry(root, folder.name, document)
    except HoldsupError as error:
        problem = f"{DOCUMENT}: {error.cause}" if error.path else error.cause
    except OSError as error:
        problem = f"{Path(error.filename or '').name} cannot be read ({error.strerror})"
    except (KeyError, TypeError, AttributeError, RecursionError):
        problem = f"{DOCUMENT} is not an entry"
    return Entry(root, folder.name, kind, "", "", problem, {}, {}, [], [])


def evidence_folder(root: Path, inner: str = "") -> Path:
    """Ready to write in."""
    folder = folder_within(root, f"{EVIDENCE}/{inner}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HoldsupError(
            f"cannot write there ({error.strerror})", "Check its permissions and free space.", folder
        ) from None
    for name, text in GIT_FILES.items():
        if not (root / EVIDENCE / name).exists():
            write_atomically(root / EVIDENCE / name, text.encode())
    return folder


def write_entry(
    root: Path, document: dict[str, Any], tables: Mapping[str, "pd.DataFrame"], figures: Mapping[str, tuple[bytes, str]]
) -> Entry:
    """The folder is built under a hidden name, flushed to disk, and renamed."""
    import shutil

    files: dict[str, bytes] = {}

    def part(name: str, ending: str, data: bytes) -> dict[str, Any]:
        if not NAME.fullmatch(name):
            raise HoldsupError(f"'{name}' cannot name a table or a figure", "Use lower-case letters, digits, _ and -.")
        files[name + ending] = data
        return {"file": name + ending, "sha256": hashlib.sha256(data).hexdigest()}

    document = {"format": FORMAT, **document}
    document["tables"] = {
        name: part(name, ".parquet", table.to_parquet(index=False, compression="zstd")) | {"rows": len(table)}
        for name, table in tables.items()
    }
    document["figures"] = {name: part(name, ".svg", svg) | {"caption": text} for name, (svg, text) in figures.items()}
    text = json.dumps(document, indent=1, allow_nan=False) + "\n"
    document, files[DOCUMENT] = json.loads(text), text.encode()
    folder = evidence_folder(root) / f"ev-{hashed(document)[:10]}"
    scratch = temporary_name(folder)
    try:
        scratch.mkdir()
        for name, data in files.items():
            write_durably(scratch / name, data)
        sync_folder(scratch)
        os.rename(scratch, folder)
    except OSError as error:
        cause = f"the evidence could not be written ({error.strerror})"
        raise HoldsupError(
            cause, "Check permissions and free space, and run the command again.", folder.parent
        ) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    sync_folder(folder.parent)
    return _entry(root, folder.name, document)
