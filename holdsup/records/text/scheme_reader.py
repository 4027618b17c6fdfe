"""Reading a config's `schemes`. What a scheme leaves out comes from the default scheme with its prefix."""

import posixpath
import re
from collections.abc import Collection
from typing import Any

from holdsup.errors import suggest_choice
from holdsup.records.text.config import DEFAULT_SCHEMES, LURIA_CONFIG_FILE, Reference, Scheme
from holdsup.records.text.config_section import Section
from holdsup.records.text.placeholders import is_readable
from holdsup.records.text.rule_reader import RuleReader
from holdsup.records.text.rules import FieldRule, Rules

_VALID_PREFIX = r"[A-Z][A-Z0-9_]*(-[A-Z][A-Z0-9_]*)*"
_EVIDENCE_PREFIX = "EV"  # no scheme may have it, since the ids of evidence start with ev-
_KEYS = ("active", "alias", "allocate", "fields", "field_groups", "references", "requires", "successor")
_ALLOCATIONS = ("filing", "merge")


class SchemeReader:
    """Reads every scheme of one config."""

    def __init__(self, schemes: Section, vocabularies: dict[str, Any], remotes: Collection[str]) -> None:
        self.schemes = schemes
        self.vocabularies = vocabularies
        self.prefixes = [*map(str.upper, schemes.data), *remotes]
        self.for_luria = schemes.document.path == LURIA_CONFIG_FILE
        self.forward_pairs: set[tuple[str, str]] = set()  # (forward field, its converse), in all schemes so far

    def read_schemes(self) -> dict[str, Scheme]:
        """Return the schemes, by prefix."""
        schemes = [self._read_scheme(name) for name in self.schemes.data]
        return {scheme.prefix: scheme for scheme in schemes}

    def _read_scheme(self, name: str) -> Scheme:
        settings = self.schemes.child(name)
        settings.report_misspelt_keys(_KEYS)
        prefix = name.upper()
        if not re.fullmatch(_VALID_PREFIX, prefix) or prefix == _EVIDENCE_PREFIX:
            raise self.schemes.error(
                name, f"'{name}' cannot be a scheme's prefix", "Use capital letters, such as CLAIM."
            )
        default = DEFAULT_SCHEMES.get(prefix) or Scheme(prefix, f"record/{prefix.lower()}.d", ["Active"], references={})
        declared = RuleReader(settings, prefix, self.vocabularies, self.prefixes)
        statuses = declared.statuses or (default.statuses if prefix in DEFAULT_SCHEMES else [])
        is_one_document = settings.text("render") == "document"
        return Scheme(
            prefix=prefix,
            folder=settings.folder("dir", default.folder),
            statuses=list(dict.fromkeys([settings.text("active") or default.active, *statuses])),
            references=self._read_references(settings) if "references" in settings.data else dict(default.references),
            rules=self._all_rules(settings, declared, default),
            tags_from=_tags_from(declared, default),
            alias=_read_alias(settings, prefix),
            numbered_at_merge=_read_allocation(settings) == "merge",
            view_folder=(posixpath.dirname(settings.text("output")) or ".") if is_one_document else "",
            axis=settings.text("axis"),
        )

    def _all_rules(self, settings: Section, declared: RuleReader, default: Scheme) -> Rules:
        """Return the declared rules, with those that go without saying."""
        if self.for_luria:
            fields = dict.fromkeys(("title", "status"), FieldRule(required=True))
            successor = settings.text("successor")
        else:
            fields = _inherited_rules(settings, default)
            successor = settings.text("successor") or default.rules.successor
        fields |= declared.fields
        if declared.statuses:
            fields["status"] = fields["status"]._replace(required=True)
        return Rules(fields, declared.groups, successor)

    def _read_references(self, scheme: Section) -> dict[str, Reference]:
        references = {}
        for field, settings in scheme.children("references"):
            converse = settings.text("converse")
            if not converse:
                references[field] = Reference()
                continue
            backward = self._is_backward(field, converse, settings.flag("derived"))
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


def _inherited_rules(settings: Section, default: Scheme) -> dict[str, FieldRule]:
    """Return a default scheme's rules, less those on the references and the statuses that the config replaces."""
    rules = dict(default.rules.fields)
    if "references" in settings.data:
        rules = {field: rule for field, rule in rules.items() if field not in default.references}
    if settings.text("active") not in ("", *default.statuses):
        rules.pop("status", None)
    return rules


def _tags_from(declared: RuleReader, default: Scheme) -> str | None:
    """Return the reference from whose target the scheme's items take their tags, if there is one."""
    if "tags" not in declared.fields:
        return default.tags_from
    derivation = declared.fields["tags"].derivation
    return derivation.lender or None if derivation and derivation.template == "{tags}" else None


def _read_alias(settings: Section, prefix: str) -> str:
    alias = settings.text("alias")
    if alias and not (is_readable(alias) and alias.startswith(f"{prefix}-")):
        settings.add_fault("alias", f"this alias cannot be read. Write it like {prefix}-{{author}}-{{number:03d}}.")
        return ""
    return alias


def _read_allocation(settings: Section) -> str:
    allocation = settings.text("allocate").lower()
    if allocation and allocation not in _ALLOCATIONS:
        settings.add_fault("allocate", f"`allocate` is '{allocation}'. {suggest_choice(allocation, _ALLOCATIONS)}")
    return allocation
