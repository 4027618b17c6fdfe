"""A record's schemes, rules, remotes and journals, and the defaults. config_reader.py reads them from its files."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.files import MB, read_text
from holdsup.records.text.codes import NUMBER_PATTERN
from holdsup.records.text.remotes import Remote
from holdsup.records.text.rules import FieldRule, Rules

OWN_CONFIG_FILE = "holdsup.yaml"
LURIA_CONFIG_FILE = "luria.yaml"
OLD_LURIA_CONFIG_FILE = "luria.toml"  # it marks a record, but cannot be read
CONFIG_FILES = (OWN_CONFIG_FILE, LURIA_CONFIG_FILE, OLD_LURIA_CONFIG_FILE)
# The references along which one item depends on another, where the config does not list them.
DEFAULT_RELIANCE = ("source", "paper", "extends", "presupposes", "rests_on", "grounds", "uses", "depends_on")
EVIDENCE_FOLDER = "record/evidence.d"
MAX_CONFIG_BYTES = 4 * MB
_TWO_PREFIXES = rf"(?:[A-Z][A-Z0-9_]*-){{2,}}{NUMBER_PATTERN}"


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
    rules: Rules = Rules(fields={}, groups=[])
    tags_from: str | None = None  # the reference whose target lends this item its tags
    alias: str = ""  # the template of a second spelling of its codes
    numbered_at_merge: bool = False  # a new item gets a temporary code
    view_folder: str = ""  # where Luria shows its items, if their links start from there
    axis: str = ""  # the field by which it is browsed

    @property
    def active(self) -> str:
        """The status of an item that is in force."""
        return self.statuses[0]

    @property
    def relations(self) -> dict[str, Reference]:
        """Its references, with the one that an item of any scheme may have."""
        return {"superseded_by": Reference("supersedes")} | self.references

    @classmethod
    def from_json(cls, data: list[Any]) -> "Scheme":
        """Rebuild a scheme that was stored as JSON."""
        prefix, folder, statuses, stored_references, rules, *rest = data
        references = {field: Reference(*stored) for field, stored in stored_references.items()}
        return cls(prefix, folder, statuses, references, Rules.from_json(rules), *rest)


class Journal(NamedTuple):
    """A folder of dated pages, which cite items and are none."""

    name: str
    folder: str
    view_folder: str  # where Luria shows its pages, so that their links start from there


class NamedPattern(NamedTuple):
    """A path through the graph that the config describes, with the place where it does."""

    name: str
    match: str
    report: bool  # `lint` lists its matches
    blurb: str
    path: str
    line: int


class ConfigFault(NamedTuple):
    """A part of the config that could not be read. `lint` reports it, and all else goes on without it."""

    path: str
    line: int
    message: str


class LintSettings(NamedTuple):
    """What the config asks of `lint`, beyond the schemes' rules."""

    patterns: list[NamedPattern]
    faults: list[ConfigFault]
    fail_on: list[str]  # the kinds of warning that are errors
    mute: list[str]  # the kinds that are not shown
    baseline: dict[str, int]  # how many matches a pattern may have
    for_luria: bool  # the schemes are Luria's, so its own lint reads the same files


class RecordConfig(NamedTuple):
    """What holdsup uses of a record's config."""

    title: str
    schemes: dict[str, Scheme]  # by prefix
    remotes: dict[str, Remote]  # by prefix
    reliance: tuple[str, ...]  # the references along which one item depends on another
    journals: list[Journal]
    issue_url: str  # a template with {n}, or ""
    lint: LintSettings

    @classmethod
    def from_json(cls, data: list[Any]) -> "RecordConfig":
        """Rebuild a config that was stored as JSON, where each named tuple became a list."""
        title, schemes, remotes, reliance, journals, issue_url, (patterns, faults, *lint_rest) = data
        named_patterns = [NamedPattern(*pattern) for pattern in patterns]
        return cls(
            title=title,
            schemes={prefix: Scheme.from_json(scheme) for prefix, scheme in schemes.items()},
            remotes={prefix: Remote(*remote) for prefix, remote in remotes.items()},
            reliance=tuple(reliance),
            journals=[Journal(*journal) for journal in journals],
            issue_url=issue_url,
            lint=LintSettings(named_patterns, [ConfigFault(*fault) for fault in faults], *lint_rest),
        )

    def scheme(self, name: str) -> Scheme:
        """Return the scheme with this prefix, in any letter case."""
        if name.upper() not in self.schemes:
            raise HoldsupError(f"this record has no scheme '{name}'", suggest_choice(name, self.schemes))
        return self.schemes[name.upper()]

    def prefix_of(self, code: str) -> str | None:
        """Return the prefix of the scheme or the remote that a normalised code or an alias belongs to, if any."""
        whole_prefix, _, _ = code.rpartition("-")
        if whole_prefix in self.schemes:
            return whole_prefix
        for prefix, remote in self.remotes.items():
            if remote.holds(code):
                return prefix
        return max((prefix for prefix in self.schemes if code.startswith(f"{prefix}-")), key=len, default=None)

    def is_remote(self, code: str) -> bool:
        """Say whether a normalised code is another record's: a remote's, or one with two prefixes that are not ours."""
        if prefix := self.prefix_of(code):
            return prefix not in self.schemes
        return bool(re.fullmatch(_TWO_PREFIXES, code))

    def journal_of(self, path: str) -> Journal | None:
        """Return the journal that a file of the record belongs to, if any."""
        folder, _, _ = path.rpartition("/")
        for journal in self.journals:
            if path.startswith(f"{journal.folder}/"):
                is_item_folder = any(scheme.folder == folder for scheme in self.schemes.values())
                return None if is_item_folder else journal
        return None

    def link_folders(self, path: str) -> list[str]:
        """List where a file's links may start: its own folder, and then any in which Luria shows it."""
        folder = path.rpartition("/")[0] or "."
        owners = [self.journal_of(path), *(scheme for scheme in self.schemes.values() if scheme.folder == folder)]
        return [folder, *(owner.view_folder for owner in owners if owner and owner.view_folder)]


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
_LINEAGE_TARGETS = ("LIT", "THEORY")
_DEFAULT_TARGETS = {
    "paper": ("LIT",),
    "source": ("LIT", "NOTE"),
    **dict.fromkeys(("answers", "bears_on", "refines", "refined_by"), ("QUESTION",)),
    **dict.fromkeys(("presupposes", "rivals", *_LINEAGE_CONVERSES, *_LINEAGE_CONVERSES.values()), _LINEAGE_TARGETS),
}


def _with_default_rules(scheme: Scheme) -> Scheme:
    """Give a default scheme its rules: a known status, references of the right kind, and no paper twice."""
    fields = {"status": FieldRule(required=True, single=True, vocabulary=tuple(scheme.statuses), lenient=True)}
    for field in scheme.references:
        if field in _DEFAULT_TARGETS:
            fields[field] = FieldRule(targets=_DEFAULT_TARGETS[field], many=field != "paper", lenient=True)
    if scheme.prefix == "LIT":
        fields |= dict.fromkeys(("arxiv", "doi"), FieldRule(unique=True))
    return scheme._replace(rules=Rules(fields, groups=[]))


DEFAULT_SCHEMES = {scheme.prefix: _with_default_rules(scheme) for scheme in _DEFAULT_SCHEMES}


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
