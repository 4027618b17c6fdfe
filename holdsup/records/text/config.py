"""A record's schemes and remotes: from holdsup.yaml, from luria.yaml, or the defaults."""

import os
import posixpath
import re
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, NamedTuple

from holdsup.errors import HoldsupError, did_you_mean, suggest_choice
from holdsup.files import MB, read_text

if TYPE_CHECKING:
    from holdsup.yamltext import Document, Where

CONFIG_FILES = ("holdsup.yaml", "luria.yaml")
KEYS = ("title", "schemes", "vocabularies", "remotes")
EVIDENCE = "record/evidence.d"
MAX_CONFIG_BYTES = 4 * MB


class Reference(NamedTuple):
    converse: str | None = None
    backward: bool = False  # it is the converse of another field, and its edges are stored as that field's


class Scheme(NamedTuple):
    prefix: str
    folder: str
    statuses: list[str]  # the one in force first
    references: dict[str, Reference]
    tags_from: str | None = None  # the reference whose target lends this item its tags

    @property
    def active(self) -> str:
        return self.statuses[0]


class RecordConfig(NamedTuple):
    title: str
    schemes: dict[str, Scheme]
    remotes: dict[str, str]  # prefix: URL with {code}, or ""

    @classmethod
    def from_json(cls, data: list[Any]) -> "RecordConfig":
        schemes = {
            prefix: Scheme(prefix, folder, statuses, {k: Reference(*v) for k, v in references.items()}, tags_from)
            for prefix, folder, statuses, references, tags_from in data[1].values()
        }
        return cls(data[0], schemes, data[2])

    def scheme(self, name: str) -> Scheme:
        if name.upper() not in self.schemes:
            raise HoldsupError(f"this record has no scheme '{name}'", suggest_choice(name, self.schemes))
        return self.schemes[name.upper()]

    def is_remote(self, code: str) -> bool:
        """Of another record: it has a declared remote's prefix, or two prefixes that are no scheme of ours."""
        prefix = code.rpartition("-")[0]
        return prefix not in self.schemes and (code.partition("-")[0] in self.remotes or "-" in prefix)

    def remote_url(self, code: str) -> str:
        prefix, _, rest = code.partition("-")
        url = self.remotes.get(prefix, "").replace("{code}", rest)
        return "" if "{" in url else url


def _references(plain: str, **converses: str) -> dict[str, Reference]:
    return (
        dict.fromkeys(plain.split(), Reference())
        | {name: Reference(converse) for name, converse in converses.items()}
        | {converse: Reference(name, True) for name, converse in converses.items()}
    )


_LINEAGE = {"extends": "extended_by", "corrects": "corrected_by"}
_ASKING = _references("", answers="answered_by", bears_on="bearing")
DEFAULTS = {
    scheme.prefix: scheme
    for scheme in (
        Scheme(
            "LIT",
            "record/literature.d",
            ["Active", "Proposed", "Deferred", "Unavailable", "Unfetched", "Superseded", "Rejected"],
            _references("rivals", **_LINEAGE),
        ),
        Scheme("NOTE", "record/notes.d", ["Read", "Skimmed", "Unread", "Superseded"], _references("paper"), "paper"),
        Scheme(
            "THEORY",
            "record/theory.d",
            ["Active", "Proposed", "Deferred", "Rejected", "Superseded"],
            _references("source presupposes rivals", **_LINEAGE) | _ASKING,
        ),
        Scheme(
            "QUESTION",
            "record/questions.d",
            ["Open", "Answered", "Dissolved", "Deferred", "Superseded"],
            _references("", refines="refined_by") | _ASKING,
        ),
    )
}


def find_root(start: Path) -> Path:
    """The nearest folder, from `start` upward, with a config or one of the default folders."""
    if not start.is_dir():
        raise HoldsupError("no such folder", "Check the path.", start)
    marks = [*CONFIG_FILES, EVIDENCE, *(scheme.folder for scheme in DEFAULTS.values())]
    for folder in (start := start.resolve(), *start.parents):
        if any(os.path.exists(folder / mark) for mark in marks):
            return folder
    raise HoldsupError(
        f"there is no record in {start} or above it", "Start one with `holdsup init`, or try `holdsup demo`."
    )


def config_texts(root: Path) -> dict[str, str]:
    return {name: read_text(root / name, MAX_CONFIG_BYTES) for name in CONFIG_FILES if (root / name).is_file()}


def parse_config(texts: dict[str, str]) -> RecordConfig:
    """Each key comes from the first file that has it, so a holdsup.yaml with only a title keeps Luria's schemes."""
    from holdsup import yamltext

    documents = [yamltext.parse(text, name) for name, text in texts.items()]
    for ours in documents[: "holdsup.yaml" in texts]:
        for key in ours.data.keys() - KEYS:
            if hint := did_you_mean(key, KEYS):
                raise ours.error((key,), f"unknown key '{key}'", hint)

    def source(key: str) -> "Document | None":
        return next((document for document in documents if document.data.get(key)), None)

    title = str(document.data["title"]) if (document := source("title")) else ""
    schemes = _read_schemes(document) if (document := source("schemes")) else DEFAULTS
    remotes = {}
    if document := source("remotes"):
        for name in _mapping(document, ("remotes",)):
            remote = _mapping(document, ("remotes", name))
            remotes[name.upper()] = str(remote.get("url") or "")
    return RecordConfig(title, schemes, remotes)


def _mapping(document: "Document", where: "Where") -> dict[str, Any]:
    value: Any = document.data
    for step in where:
        value = value.get(step) or {}
        if not isinstance(value, dict):
            raise document.error(where, f"'{step}' must be a mapping", "Write it as indented `key: value` lines.")
    return value


def _read_schemes(document: "Document") -> dict[str, Scheme]:
    schemes: dict[str, Scheme] = {}
    forward: set[tuple[str, str]] = set()  # (field, converse), for the one of each pair that was met first
    for name in _mapping(document, ("schemes",)):
        where, prefix = ("schemes", name), name.upper()
        given, default = _mapping(document, where), DEFAULTS.get(prefix)
        if not re.fullmatch(r"[A-Z][A-Z0-9_]*(-[A-Z][A-Z0-9_]*)*", prefix) or prefix == "EV":
            raise document.error(where, f"'{name}' cannot be a scheme's prefix", "Use capital letters, such as CLAIM.")
        folder = str(given.get("dir") or (default.folder if default else f"record/{prefix.lower()}.d"))
        folder = posixpath.normpath(folder.replace("\\", "/"))
        if PureWindowsPath(folder).anchor or folder.split("/")[0] == "..":
            raise document.error((*where, "dir"), f"'{folder}' is outside the record", "Give a folder inside it.")
        statuses = _statuses(document, where) or (default.statuses if default else [])
        active = str(given.get("active") or (default.active if default else "Active"))

        references = dict(default.references) if default and "references" not in given else {}
        for field in _mapping(document, (*where, "references")):
            about = given["references"][field] if isinstance(given["references"][field], dict) else {}
            converse = str(about["converse"]) if about.get("converse") else None
            usual = next((s.references[field] for s in DEFAULTS.values() if field in s.references), Reference())
            backward = converse not in (None, field) and (field, converse) not in forward and (
                (converse, field) in forward or str(about.get("derived")).lower() == "true" or usual == (converse, True)
            )  # fmt: skip
            if converse:
                forward.add((converse, field) if backward else (field, converse))
            references[field] = Reference(converse, backward)
        tags = _mapping(document, (*where, "fields", "tags"))
        lender = str(tags["from"]).partition("[")[0] if tags.get("derive") == "{tags}" and tags.get("from") else None
        lender = lender or (default.tags_from if default and not tags else None)
        schemes[prefix] = Scheme(prefix, folder, list(dict.fromkeys([active, *statuses])), references, lender)
    return schemes


def _statuses(document: "Document", scheme: "Where") -> list[str]:
    name = _mapping(document, (*scheme, "fields", "status")).get("vocabulary")
    words = _mapping(document, ("vocabularies",)).get(name) if isinstance(name, str) else name
    words = words["terms"] if isinstance(words, dict) and "terms" in words else words
    return [str(word) for word in words] if isinstance(words, dict | list) else []
