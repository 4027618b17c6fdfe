"""Writing a starter item, from its scheme's template and under a code that no other has."""

import itertools
import random
import string
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import folder_within, read_text
from holdsup.records.actions.new_fields import Value, checked_fields, first_status, refuse_known_paper
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.items import find_item
from holdsup.records.graph.page_reader import refuse_link_out_of
from holdsup.records.text.codes import split_target
from holdsup.records.text.config import Scheme
from holdsup.records.text.identifiers import IDENTIFYING_FIELDS
from holdsup.records.text.items import MAX_ITEM_BYTES
from holdsup.records.text.rule_checks import broken_rules, describe_values, effective_fields, either
from holdsup.records.text.rules import FieldRule
from holdsup.records.text.starters import Starter, yaml_text
from holdsup.templates import TEMPLATES

TEMPLATE_NAME = "_template.md"
TEMPORARY_NAME_LENGTH = 5
# What a template says in these is advice to the author, and Luria refuses an item that still says it.
ADVICE_FIELDS = ("summary", "origin", "status_note")


class NewItem(NamedTuple):
    """An item that was just written."""

    code: str
    path: Path


def new_item(state: RecordState, scheme_name: str, title: str, given: Mapping[str, str | Sequence[str]]) -> NewItem:
    """Write a starter item with some of its fields given. A required field that is not given is left empty."""
    scheme = state.config.scheme(scheme_name)
    title = " ".join(title.split())
    if not title or not title.isprintable():
        raise HoldsupError("the title is empty or holds a control character", "Give one as plain text.")
    refuse_known_paper(state.graph, scheme, title)
    fields = checked_fields(state.graph, scheme, given)
    folder = folder_within(state.root, scheme.folder)
    free_codes = _temporary_codes(state, scheme) if scheme.numbered_at_merge else _next_codes(state, scheme)
    while True:
        code = next(free_codes)
        text = _item_text(state.root, scheme, code, title, fields)
        path = folder / f"{code}.md"
        folder.mkdir(parents=True, exist_ok=True)
        if _create(path, text):
            return NewItem(code, path)


def _item_text(root: Path, scheme: Scheme, code: str, title: str, fields: dict[str, Value]) -> str:
    starter = _read_starter(root, scheme)
    unwanted = ["number", "formerly"]
    unwanted += [name for name, rule in scheme.rules.fields.items() if rule.derivation]
    if any(name in fields for name in IDENTIFYING_FIELDS):  # then the template's are surely not this paper's
        unwanted += IDENTIFYING_FIELDS
    for name in unwanted:
        if name not in fields:
            starter.remove(name)

    _, _, number = code.rpartition("-")
    if number.isdigit():
        starter.set("number", str(int(number)))
    starter.set("status", yaml_text(first_status(scheme, starter.fields)))
    starter.set("title", yaml_text(title))
    if not starter.fields.get("version"):
        starter.set("version", "1")
    starter.set("date", f"'{date.today()}'")
    for name, value in fields.items():
        starter.set(name, yaml_text(value))
    for name in ADVICE_FIELDS:
        if starter.fields.get(name) and name not in fields:
            starter.set(name, '""')
    _follow_rules(starter, scheme, fields)
    return starter.text(code, title)


def _read_starter(root: Path, scheme: Scheme) -> Starter:
    own = f"{scheme.folder}/{TEMPLATE_NAME}"
    if (root / own).exists():
        refuse_link_out_of(root, own)
        return Starter(read_text(root / own, MAX_ITEM_BYTES), own)
    ours = TEMPLATES / f"starters/{scheme.prefix.lower()}.md"
    if not ours.exists():
        ours = TEMPLATES / "starters/item.md"
    return Starter(ours.read_text("utf-8"), ours.name)


def _follow_rules(starter: Starter, scheme: Scheme, given: dict[str, Value]) -> None:
    """Refuse a given field that breaks a rule, and make room for each required one that is missing."""
    rules, _ = scheme.rules.split()
    written = starter.fields
    for name, _, message in broken_rules(rules, written, effective_fields(rules, written)):
        if name in given:
            raise HoldsupError(message)
        rule = rules.fields.get(name, FieldRule())
        if not written.get(name) and not rule.derivation:
            groups = [group.members for group in rules.groups if not group.field and name in group.members]
            wanted = either(groups[0]) if groups and not rule.required else describe_values(rule)
            starter.set(name, "[]" if rule.many else '""', " ".join(f"required: {wanted}".split()).rstrip(":"))


def _temporary_codes(state: RecordState, scheme: Scheme) -> Iterator[str]:
    """Yield random temporary codes that no item has or had. Two branches will hardly ever draw the same one."""
    while True:
        name = random.SystemRandom().choices(string.ascii_lowercase + string.digits, k=TEMPORARY_NAME_LENGTH)
        code = f"{scheme.prefix}-tmp{''.join(name)}"
        if not find_item(state.graph, code):
            yield code


def _next_codes(state: RecordState, scheme: Scheme) -> Iterator[str]:
    return (f"{scheme.prefix}-{number:03d}" for number in itertools.count(_highest_number(state, scheme) + 1))


def _highest_number(state: RecordState, scheme: Scheme) -> int:
    """Return the highest number in use. One that the log speaks of is in use, or its evidence would pass on."""
    used = state.graph.column("SELECT key FROM aliases")
    for target in state.graph.column("SELECT target FROM acts WHERE target NOT NULL"):
        code, _ = split_target(target)
        used.append(state.current_code(code))
    highest = 0
    for code in used:
        prefix, _, number = code.rpartition("-")
        if prefix == scheme.prefix and number.isdigit():
            highest = max(highest, int(number))
    return highest


def _create(path: Path, text: str) -> bool:
    """Write a new file. Return False if another process has taken its name."""
    try:
        with open(path, "xb") as file:
            file.write(text.encode())
    except FileExistsError:
        return False
    except OSError:
        path.unlink(missing_ok=True)
        raise
    return True
