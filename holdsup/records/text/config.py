"""A record's schemes and remotes: from holdsup.yaml, from luria.yaml, or the defaults."""

import os
import posixpath
import re
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, NamedTuple

from holdsup.errors import HoldsupError, did_you_mean, suggest_choice
from holdsup.files import MB, read_text
from holdsup.records.text.items import as_list

if TYPE_CHECKING:
    from holdsup.yamltext import Document, Where

OWN_CONFIG_FILE = "holdsup.yaml"
CONFIG_FILES = (OWN_CONFIG_FILE, "luria.yaml")
CONFIG_KEYS = ("title", "schemes", "vocabularies", "remotes", "reliance")
# The references along which one item depends on another, where the config does not list them.
DEFAULT_RELIANCE = ("source", "paper", "extends", "presupposes", "rests_on", "grounds", "uses", "depends_on")
EVIDENCE_FOLDER = "record/evidence.d"
MAX_CONFIG_BYTES = 4 * MB
_VALID_PREFIX = r"[A-Z][A-Z0-9_]*(-[A-Z][A-Z0-9_]*)*"
_EVIDENCE_PREFIX = "EV"  # no scheme may have it, since the ids of evidence start with ev-


class Reference(NamedTuple):
    """A field of front matter that names other items, such as `extends`."""

    converse: str | None = None  # the field that says the same from the other item, such as `extended_by`
    backward: bool = False  # it is the converse of another field, and its edges are stored as that field's


class Scheme(NamedTuple):
    """A kind of item, such as THEORY."""

    prefix: str
    folder: str
    statuses: list[str]  # the one in force first
    references: dict[str, Reference]  # by field
    tags_from: str | None = None  # the reference whose target lends this item its tags

    @property
    def active(self) -> str:
        """The status of an item that is in force."""
        return self.statuses[0]


class RecordConfig(NamedTuple):
    """What holdsup uses of a record's config."""

    title: str
    schemes: dict[str, Scheme]  # by prefix
    remotes: dict[str, str]  # by prefix: a URL with {code} in it, or ""
    reliance: tuple[str, ...] = DEFAULT_RELIANCE  # the references along which one item depends on another

    @classmethod
    def from_json(cls, data: list[Any]) -> "RecordConfig":
        """Rebuild a config that was stored as JSON, where each named tuple became a list."""
        title, stored_schemes, remotes, reliance = data
        schemes = {}
        for prefix, folder, statuses, stored_references, tags_from in stored_schemes.values():
            references = {field: Reference(*stored) for field, stored in stored_references.items()}
            schemes[prefix] = Scheme(prefix, folder, statuses, references, tags_from)
        return cls(title, schemes, remotes, tuple(reliance))

    def scheme(self, name: str) -> Scheme:
        """Return the scheme with this prefix, in any letter case."""
        if name.upper() not in self.schemes:
            raise HoldsupError(f"this record has no scheme '{name}'", suggest_choice(name, self.schemes))
        return self.schemes[name.upper()]

    def is_remote(self, code: str) -> bool:
        """Say whether a code is another record's: it has a remote's prefix, or two that are no scheme of ours."""
        whole_prefix, _, _ = code.rpartition("-")
        if whole_prefix in self.schemes:
            return False
        first_prefix, _, _ = code.partition("-")
        return first_prefix in self.remotes or "-" in whole_prefix

    def remote_url(self, code: str) -> str:
        """Return the URL of another record's item, or an empty string if the config does not give it."""
        remote, _, code_in_remote = code.partition("-")
        url = self.remotes.get(remote, "").replace("{code}", code_in_remote)
        has_other_placeholders = "{" in url
        return "" if has_other_placeholders else url


def _reference_fields(*without_converse: str, **converses: str) -> dict[str, Reference]:
    """Declare reference fields. `extends="extended_by"` declares both of those."""
    references = dict.fromkeys(without_converse, Reference())
    for field, converse in converses.items():
        references[field] = Reference(converse)
    for field, converse in converses.items():
        references[converse] = Reference(field, backward=True)
    return references


_LINEAGE_CONVERSES = {"extends": "extended_by", "corrects": "corrected_by"}
_QUESTION_REFERENCES = _reference_fields(answers="answered_by", bears_on="bearing")
_DEFAULT_SCHEMES = (
    Scheme(
        prefix="LIT",
        folder="record/literature.d",
        statuses=["Active", "Proposed", "Deferred", "Unavailable", "Unfetched", "Superseded", "Rejected"],
        references=_reference_fields("rivals", **_LINEAGE_CONVERSES),
    ),
    Scheme(
        prefix="NOTE",
        folder="record/notes.d",
        statuses=["Read", "Skimmed", "Unread", "Superseded"],
        references=_reference_fields("paper"),
        tags_from="paper",
    ),
    Scheme(
        prefix="THEORY",
        folder="record/theory.d",
        statuses=["Active", "Proposed", "Deferred", "Rejected", "Superseded"],
        references=_reference_fields("source", "presupposes", "rivals", **_LINEAGE_CONVERSES) | _QUESTION_REFERENCES,
    ),
    Scheme(
        prefix="QUESTION",
        folder="record/questions.d",
        statuses=["Open", "Answered", "Dissolved", "Deferred", "Superseded"],
        references=_reference_fields(refines="refined_by") | _QUESTION_REFERENCES,
    ),
)
DEFAULT_SCHEMES = {scheme.prefix: scheme for scheme in _DEFAULT_SCHEMES}


def find_root(start: Path) -> Path:
    """Return the nearest folder, from `start` upward, that has a config or one of the default folders."""
    if not start.is_dir():
        raise HoldsupError("no such folder", "Check the path.", start)
    start = start.resolve()
    default_folders = [scheme.folder for scheme in DEFAULT_SCHEMES.values()]
    signs_of_a_record = [*CONFIG_FILES, EVIDENCE_FOLDER, *default_folders]
    for folder in (start, *start.parents):
        if any(os.path.exists(folder / sign) for sign in signs_of_a_record):
            return folder
    remedy = "Start one with `holdsup init`, or try `holdsup demo`."
    raise HoldsupError(f"there is no record in {start} or above it", remedy)


def config_texts(root: Path) -> dict[str, str]:
    """Return the text of each config file that the record has, by name, with ours first."""
    return {name: read_text(root / name, MAX_CONFIG_BYTES) for name in CONFIG_FILES if (root / name).is_file()}


def parse_config(texts: dict[str, str]) -> RecordConfig:
    """Parse what `config_texts` returns.

    Each key comes from the first file that has it, so a holdsup.yaml with only a title keeps Luria's schemes.
    """
    from holdsup import yamltext

    documents = {name: yamltext.parse(text, name) for name, text in texts.items()}
    if OWN_CONFIG_FILE in documents:
        _refuse_misspelt_keys(documents[OWN_CONFIG_FILE])

    def first_document_with(key: str) -> "Document | None":
        return next((document for document in documents.values() if document.data.get(key)), None)

    with_title = first_document_with("title")
    with_schemes = first_document_with("schemes")
    with_remotes = first_document_with("remotes")
    with_reliance = first_document_with("reliance")
    return RecordConfig(
        title=str(with_title.data["title"]) if with_title else "",
        schemes=_SchemeReader(with_schemes).read_schemes() if with_schemes else DEFAULT_SCHEMES,
        remotes=_read_remotes(with_remotes) if with_remotes else {},
        reliance=tuple(as_list(with_reliance.data["reliance"])) if with_reliance else DEFAULT_RELIANCE,
    )


def _refuse_misspelt_keys(document: "Document") -> None:
    for key in document.data:
        suggestion = "" if key in CONFIG_KEYS else did_you_mean(key, CONFIG_KEYS)
        if suggestion:
            raise document.error((key,), f"unknown key '{key}'", suggestion)


def _mapping_at(document: "Document", where: "Where") -> dict[str, Any]:
    """Return the mapping that these keys lead to, or an empty one if it is not there."""
    value: Any = document.data
    for key in where:
        value = value.get(key) or {}
        if not isinstance(value, dict):
            raise document.error(where, f"'{key}' must be a mapping", "Write it as indented `key: value` lines.")
    return value


def _read_remotes(document: "Document") -> dict[str, str]:
    urls = {}
    for name in _mapping_at(document, ("remotes",)):
        settings = _mapping_at(document, ("remotes", name))
        urls[name.upper()] = str(settings.get("url") or "")
    return urls


class _SchemeReader:
    """Reads a config's `schemes`. What a scheme leaves out comes from the default scheme with its prefix."""

    def __init__(self, document: "Document") -> None:
        self.document = document
        self.forward_pairs: set[tuple[str, str]] = set()  # (forward field, its converse), in all schemes so far

    def read_schemes(self) -> dict[str, Scheme]:
        schemes = [self._read_scheme(name) for name in _mapping_at(self.document, ("schemes",))]
        return {scheme.prefix: scheme for scheme in schemes}

    def _read_scheme(self, name: str) -> Scheme:
        where = ("schemes", name)
        settings = _mapping_at(self.document, where)
        prefix = name.upper()
        if not re.fullmatch(_VALID_PREFIX, prefix) or prefix == _EVIDENCE_PREFIX:
            remedy = "Use capital letters, such as CLAIM."
            raise self.document.error(where, f"'{name}' cannot be a scheme's prefix", remedy)
        default = DEFAULT_SCHEMES.get(prefix) or Scheme(prefix, f"record/{prefix.lower()}.d", ["Active"], references={})

        folder = posixpath.normpath(str(settings.get("dir") or default.folder).replace("\\", "/"))
        is_absolute = bool(PureWindowsPath(folder).anchor)
        if is_absolute or folder.split("/")[0] == "..":
            raise self.document.error((*where, "dir"), f"'{folder}' is outside the record", "Give a folder inside it.")

        statuses = self._read_statuses(where)
        if not statuses and prefix in DEFAULT_SCHEMES:
            statuses = DEFAULT_SCHEMES[prefix].statuses
        active = str(settings.get("active") or default.active)
        return Scheme(
            prefix=prefix,
            folder=folder,
            statuses=list(dict.fromkeys([active, *statuses])),
            references=self._read_references(where) if "references" in settings else dict(default.references),
            tags_from=self._read_tags_from(where, default),
        )

    def _read_statuses(self, scheme: "Where") -> list[str]:
        """Return the words of the status field's vocabulary, which is either named or written in place."""
        vocabulary = _mapping_at(self.document, (*scheme, "fields", "status")).get("vocabulary")
        if isinstance(vocabulary, str):
            vocabulary = _mapping_at(self.document, ("vocabularies",)).get(vocabulary)
        if isinstance(vocabulary, dict) and "terms" in vocabulary:
            vocabulary = vocabulary["terms"]
        if not isinstance(vocabulary, dict | list):
            return []
        return [str(word) for word in vocabulary]

    def _read_references(self, scheme: "Where") -> dict[str, Reference]:
        references = {}
        for field, settings in _mapping_at(self.document, (*scheme, "references")).items():
            if not isinstance(settings, dict) or not settings.get("converse"):
                references[field] = Reference()
                continue
            converse = str(settings["converse"])
            is_derived = str(settings.get("derived")).lower() == "true"
            backward = self._is_backward(field, converse, is_derived)
            self.forward_pairs.add((converse, field) if backward else (field, converse))
            references[field] = Reference(converse, backward)
        return references

    def _is_backward(self, field: str, converse: str, is_derived: bool) -> bool:
        """Say whether a field's edges are stored as its converse's. The first of a pair to be met settles both."""
        if converse == field or (field, converse) in self.forward_pairs:
            return False
        if (converse, field) in self.forward_pairs or is_derived:
            return True
        for scheme in DEFAULT_SCHEMES.values():
            if field in scheme.references:
                return scheme.references[field] == Reference(converse, backward=True)
        return False

    def _read_tags_from(self, scheme: "Where", default: Scheme) -> str | None:
        """Return the reference from whose target the scheme's items take their tags, if there is one."""
        settings = _mapping_at(self.document, (*scheme, "fields", "tags"))
        if not settings:
            return default.tags_from
        if settings.get("derive") != "{tags}" or not settings.get("from"):
            return None
        field, _, _ = str(settings["from"]).partition("[")  # without an index, as in `source[0]`
        return field or None
