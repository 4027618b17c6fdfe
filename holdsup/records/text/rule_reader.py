"""Reading the rules that a config declares for one scheme."""

import re
from collections.abc import Collection
from typing import Any

from holdsup.errors import did_you_mean, suggest_choice
from holdsup.records.text.config_section import Section
from holdsup.records.text.items import as_list
from holdsup.records.text.placeholders import is_readable
from holdsup.records.text.rules import GROUP_SIZES, Condition, Derivation, FieldRule, GroupRule

_SHARED_KEYS = ("required", "required_when", "forbidden_when", "many")
_REFERENCE_KEYS = (*_SHARED_KEYS, "scheme", "converse", "derived")
_FIELD_KEYS = (*_SHARED_KEYS, "vocabulary", "closed", "default", "unique", "derive", "from", "groups")
_GROUP_KEYS = ("fields", "tags", "require", "unique", "excluded_by")
_LENDER = re.compile(r"(?P<field>[\w-]+)(?:\[(?P<position>[0-9]{1,6})\])?")


class RuleReader:
    """Reads a scheme's `requires`, `references`, `fields` and `field_groups`."""

    def __init__(self, scheme: Section, prefix: str, vocabularies: dict[str, Any], prefixes: Collection[str]) -> None:
        self.scheme = scheme
        self.prefix = prefix
        self.vocabularies = vocabularies
        self.prefixes = prefixes  # of all schemes and remotes
        self.fields: dict[str, FieldRule] = {}
        self.groups: list[GroupRule] = []
        self.statuses: list[str] = []  # the words of the status field's vocabulary, if it has one

        for name, settings in scheme.children("references"):
            self.fields[name] = self._read_reference(settings)
        for name, settings in scheme.children("fields"):
            self.fields[name] = self._read_field(name, settings)
        for name in scheme.texts("requires"):
            self._add_to_rule(name, required=True)
        for name, settings in scheme.children("field_groups"):
            self._read_field_group(name, settings)

    def _add_to_rule(self, name: str, **demands: Any) -> None:
        self.fields[name] = self.fields.get(name, FieldRule())._replace(**demands)

    def _read_shared(self, settings: Section, required_by_default: bool) -> FieldRule:
        required_when = _read_condition(settings, "required_when")
        forbidden_when = _read_condition(settings, "forbidden_when")
        return FieldRule(
            required=settings.flag("required", required_by_default and not required_when and not forbidden_when),
            required_when=required_when,
            forbidden_when=forbidden_when,
            many=settings.flag("many"),
        )

    def _read_reference(self, settings: Section) -> FieldRule:
        settings.report_misspelt_keys(_REFERENCE_KEYS)
        targets = tuple(prefix.upper() for prefix in settings.texts("scheme"))
        for prefix in targets:
            if prefix not in self.prefixes:
                settings.add_fault(
                    "scheme", f"'{prefix}' is no scheme or remote. {suggest_choice(prefix, self.prefixes)}"
                )
        rule = self._read_shared(settings, required_by_default=bool(targets) and not settings.flag("derived"))
        return rule._replace(targets=targets, single=bool(targets) and not rule.many)

    def _read_field(self, name: str, settings: Section) -> FieldRule:
        settings.report_misspelt_keys(_FIELD_KEYS)
        terms = self._read_terms(settings)
        if name == "status":
            self.statuses = list(terms)
        for group_name, group in settings.children("groups"):
            members = group.texts("tags") or [word for word, about in terms.items() if self._is_primary(about)]
            self._add_group(group_name, group, members, "any", field=name)
        rule = self._read_shared(settings, required_by_default=False)
        return rule._replace(
            derivation=_read_derivation(settings),
            single=bool(terms) and not rule.many,
            vocabulary=tuple(terms) if settings.flag("closed", default=True) else (),
            default=tuple(settings.texts("default")),
            unique=settings.flag("unique"),
        )

    def _read_terms(self, settings: Section) -> dict[str, Any]:
        """Return the words of a field's vocabulary, which is named or written in place, and what is said of each."""
        vocabulary = settings.data.get("vocabulary")
        if isinstance(vocabulary, str):
            if vocabulary not in self.vocabularies:
                remedy = did_you_mean(vocabulary, self.vocabularies) or "Declare it under `vocabularies`."
                settings.add_fault("vocabulary", f"there is no vocabulary '{vocabulary}'. {remedy}")
            vocabulary = self.vocabularies.get(vocabulary)
        if isinstance(vocabulary, dict) and "terms" in vocabulary:
            vocabulary = vocabulary["terms"]
        return vocabulary if isinstance(vocabulary, dict) else dict.fromkeys(as_list(vocabulary))

    def _is_primary(self, about_word: Any) -> bool:
        return isinstance(about_word, dict) and self.prefix in map(str.upper, as_list(about_word.get("primary_for")))

    def _read_field_group(self, name: str, settings: Section) -> None:
        members = settings.texts("fields")
        self._add_group(name, settings, members, "at-least-one", field="")
        if settings.flag("unique"):
            for member in members:
                self._add_to_rule(member, unique=True)

    def _add_group(self, name: str, settings: Section, members: list[str], default_size: str, field: str) -> None:
        settings.report_misspelt_keys(_GROUP_KEYS)
        require = settings.text("require") or default_size
        if require not in GROUP_SIZES:
            settings.add_fault("require", f"`require` is '{require}'. {suggest_choice(require, GROUP_SIZES)}")
        elif not members:
            key = "tags" if field else "fields"
            settings.add_fault(key, f"the group '{name}' has no members. List them under `{key}`.")
        else:
            self.groups.append(GroupRule(name, members, require, field, settings.texts("excluded_by")))


def _read_condition(settings: Section, key: str) -> Condition | None:
    condition = settings.data.get(key)
    if condition is None:
        return None
    if isinstance(condition, dict) and len(condition) == 1:
        ((field, values),) = condition.items()
        if as_list(values):
            return Condition(field, as_list(values))
    settings.add_fault(key, f"`{key}` must name one field and its values. Write it like {{status: [Proposed]}}.")
    return None


def _read_derivation(settings: Section) -> Derivation | None:
    template = settings.data.get("derive")
    if not template:
        return None
    lender = _LENDER.fullmatch(settings.text("from"))
    if not isinstance(template, str) or not is_readable(template) or (settings.text("from") and not lender):
        remedy = 'Write it like `derive: "{tags[0]}"`, in quotes, and perhaps `from: source[0]`.'
        settings.add_fault("derive", f"this derivation cannot be read. {remedy}")
        return None
    return Derivation(template, lender["field"], int(lender["position"] or 0)) if lender else Derivation(template)
