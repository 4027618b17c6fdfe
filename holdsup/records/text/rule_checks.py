"""Checking an item's front matter against its scheme's rules."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from holdsup.errors import did_you_mean
from holdsup.records.text.codes import normalise
from holdsup.records.text.config import RecordConfig, Scheme
from holdsup.records.text.items import as_list, as_text
from holdsup.records.text.placeholders import fill
from holdsup.records.text.rules import GROUP_SIZES, Condition, FieldRule, GroupRule, Rules
from holdsup.records.text.spelling import is_misspelling

MAX_CHOICES_SHOWN = 12
Fields = Mapping[str, Any]


class BrokenRule(NamedTuple):
    """A way in which front matter breaks a rule."""

    field: str
    position: int  # of the value at fault, in a list
    message: str


def effective_fields(rules: Rules, written: Fields, fields_of: Callable[[str], Fields] | None = None) -> Fields:
    """Return an item's fields with the derived ones and the defaults. `fields_of` looks up a lender's, by its code."""
    fields = dict(written)
    for name, rule in rules.fields.items():
        if rule.derivation:
            template, lender, position = rule.derivation
            source = written
            if lender:
                lenders = as_list(written.get(lender))
                source = fields_of(lenders[position]) if fields_of and position < len(lenders) else {}
            fields[name] = fill(template, source)
        elif rule.default and not fields.get(name):
            fields[name] = rule.default[0] if rule.single else list(rule.default)
    return fields


def broken_rules(rules: Rules, written: Fields, fields: Fields) -> Iterator[BrokenRule]:
    """Yield what is wrong with front matter, given as written and as `effective_fields` reads it.

    What a reference names is left to `wrong_target`, and whether a value is unique to the graph.
    """
    for name, rule in rules.fields.items():
        if rule.derivation and written.get(name):
            origin = f"its `{rule.derivation.lender}`" if rule.derivation.lender else rule.derivation.template
            yield BrokenRule(name, 0, f"`{name}` is derived from {origin}, and must not be written. Delete it.")
        if _is_given(fields.get(name)):
            yield from _faults_of_value(name, rule, fields)
        elif rule.required or (rule.required_when and _holds(rule.required_when, fields)):
            yield _missing(name, rule, fields)
    for group in rules.groups:
        yield from _faults_of_group(group, fields)


def wrong_target(config: RecordConfig, scheme: Scheme, field: str, code: str) -> str | None:
    """Say why a reference may not name a code, if it may not. Whether the code names anything is not settled here."""
    rule = scheme.rules.fields.get(field)
    if not rule or not rule.targets:
        return None
    key = normalise(code)
    prefix = config.prefix_of(key)
    if prefix in rule.targets:
        return None
    is_wrong = not rule.lenient if config.is_remote(key) else prefix is not None
    return f"`{field}` cannot name {code}. Give it {describe_values(rule)}." if is_wrong else None


def describe_values(rule: FieldRule) -> str:
    """Say what a field takes, such as "a code of LIT", or return an empty string if it takes anything."""
    if rule.targets:
        return f"a code of {either(rule.targets)}"
    if len(rule.vocabulary) > MAX_CHOICES_SHOWN:
        return f"one of the {len(rule.vocabulary)} words of its vocabulary, such as {rule.vocabulary[0]}"
    return either(rule.vocabulary)


def either(names: tuple[str, ...] | list[str]) -> str:
    """Join names as in "a, b or c"."""
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _is_given(value: Any) -> bool:
    return any(value) if isinstance(value, list) else bool(value)


def _holds(condition: Condition, fields: Fields) -> bool:
    present = {value.casefold() for value in as_list(fields.get(condition.field))}
    return any(value.casefold() in present for value in condition.values)


def _because(condition: Condition, fields: Fields) -> str:
    return f"while `{condition.field}` is {as_text(fields.get(condition.field))}"


def _missing(name: str, rule: FieldRule, fields: Fields) -> BrokenRule:
    reason = f" {_because(rule.required_when, fields)}" if rule.required_when and not rule.required else ""
    remedy = f"Give it {describe_values(rule)}." if describe_values(rule) else "Fill it in."
    misspelt = [key for key, value in fields.items() if value and key != name and is_misspelling(key, name)]
    if misspelt:
        remedy = f"Is `{misspelt[0]}` meant for it?"
    return BrokenRule(name, 0, f"`{name}` is required{reason}. {remedy}")


def _faults_of_value(name: str, rule: FieldRule, fields: Fields) -> Iterator[BrokenRule]:
    value = fields[name]
    if rule.forbidden_when and _holds(rule.forbidden_when, fields):
        remedy = f"Delete it, or change `{rule.forbidden_when.field}`."
        yield BrokenRule(name, 0, f"`{name}` is not allowed {_because(rule.forbidden_when, fields)}. {remedy}")
        return
    elements = value if isinstance(value, list) else [value]
    is_wiki_link = len(elements) == 1 and isinstance(elements[0], list)
    if rule.single and isinstance(value, list) and not is_wiki_link:
        remedy = "Give one, without a dash or brackets; or declare `many: true`."
        yield BrokenRule(name, 0, f"`{name}` takes one value, and this is a list. {remedy}")
        return
    if rule.targets or rule.vocabulary:
        for position, element in enumerate(elements):
            if element and (message := _fault_of_element(name, rule, element)):
                yield BrokenRule(name, position, message)


def _fault_of_element(name: str, rule: FieldRule, element: Any) -> str | None:
    if rule.targets:
        is_mapping = isinstance(element, dict)
        return f"'{as_text(element)}' is not a code. Give `{name}` {describe_values(rule)}." if is_mapping else None
    word = as_text(element)
    if word in rule.vocabulary or (rule.lenient and word.casefold() in map(str.casefold, rule.vocabulary)):
        return None
    remedy = did_you_mean(word, rule.vocabulary) or f"Use {describe_values(rule)}, or add it to the config."
    if "," in word and not rule.single:
        remedy = f"Write several as a list: [{word}]."
    return f"'{word}' is not in the vocabulary of `{name}`. {remedy}"


def _faults_of_group(group: GroupRule, fields: Fields) -> Iterator[BrokenRule]:
    values = as_list(fields.get(group.field))
    if group.field:
        present = [member for member in group.members if member in values]
        asked = f"`{group.field}` must hold {group.require.replace('-', ' ')} of {either(group.members)}"
    else:
        present = [member for member in group.members if fields.get(member)]
        asked = f"{group.require.replace('-', ' ')} of {either([f'`{name}`' for name in group.members])} must be given"
    fewest, most = GROUP_SIZES[group.require]
    if len(present) < fewest:
        yield BrokenRule(group.field or group.members[0], 0, f"{asked}. Add one.")
    elif most is not None and len(present) > most:
        yield BrokenRule(group.field or present[-1], 0, f"{asked}, and it has {' and '.join(present)}. Keep one.")
    excluding = [value for value in values if value in group.excluded_by]
    if present and excluding:
        yield BrokenRule(group.field, 0, f"`{group.field}` cannot hold both {excluding[0]} and {present[0]}. Keep one.")
