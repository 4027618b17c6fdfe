"""Checking the fields that someone gives a new item, and choosing its first status."""

import re
from collections.abc import Mapping, Sequence

from holdsup.errors import HoldsupError
from holdsup.records.graph.database import Graph
from holdsup.records.graph.items import get_item
from holdsup.records.graph.papers import find_papers
from holdsup.records.text import codes
from holdsup.records.text.config import DEFAULT_SCHEMES, Scheme
from holdsup.records.text.identifiers import IDENTIFYING_FIELDS, read_identifier
from holdsup.records.text.items import as_text
from holdsup.records.text.rule_checks import Fields, wrong_target
from holdsup.records.text.rules import FieldRule
from holdsup.records.text.spelling import is_misspelling
from holdsup.records.text.vocabulary import ENDED

Value = str | list[str]
FILLED_IN_FOR_YOU = ("number", "title", "formerly")
_EARNING_SCHEMES = ("THEORY", "CLAIM", "ARG", "NOTE")
_CONDITION_FIELDS = ("promote_when", "defeated_if", "checks")
_UNDECIDED = ("proposed", "unread", "draft", "pending", "open")  # the best first
_GIVEN_UP = (*ENDED, "dropped", "retired", "withdrawn", "deprecated", "abandoned", "retracted", "refuted", "archived")
_IDENTIFIER_EXAMPLES = {"arxiv": "an arXiv id, such as 2504.12459", "doi": "a DOI, such as 10.1000/example"}


def first_status(scheme: Scheme, template: Fields) -> str:
    """Choose a new item's status. It is in force only where nothing is undecided, as for a paper or a question.

    A template has its way, unless it would put in force a theory or the like, or a reading that nobody has done.
    """
    in_template = as_text(template.get("status"))
    has_condition = any(name in template or name in scheme.rules.fields for name in _CONDITION_FIELDS)
    must_be_earned = has_condition or scheme.prefix in _EARNING_SCHEMES
    if in_template and not (must_be_earned and in_template.casefold() == scheme.active.casefold()):
        return in_template
    if scheme.prefix in ("LIT", "QUESTION") or scheme.active.casefold() in _UNDECIDED:
        return scheme.active
    has_vocabulary = len(scheme.statuses) > 1 or scheme.rules.fields.get("status", FieldRule()).vocabulary
    if not has_vocabulary:
        return "Proposed"
    others = {status.casefold(): status for status in scheme.statuses[1:] if status.casefold() not in _GIVEN_UP}
    return next((others[word] for word in (*_UNDECIDED, *others) if word in others), scheme.active)


def checked_fields(graph: Graph, scheme: Scheme, given: Mapping[str, str | Sequence[str]]) -> dict[str, Value]:
    """Return fields as they are to be written. Refuse a code that names nothing, or a value that another item has."""
    fields: dict[str, Value] = {}
    for name, value in given.items():
        texts = [" ".join(str(text).split()) for text in (value if isinstance(value, list | tuple) else [value])]
        if not any(texts):
            continue
        _refuse_unknown_field(scheme, name)
        rule = scheme.rules.fields.get(name, FieldRule())
        is_reference = name in scheme.relations
        is_list = rule.many or (name == "tags" and not rule.single) or (is_reference and not rule.targets)
        if is_reference or (is_list and (rule.vocabulary or name == "tags")):
            texts = [piece.strip() for text in texts for piece in text.split(",")]
        checked = list(dict.fromkeys(_checked_value(graph, scheme, name, text) for text in texts if text))
        fields[name] = checked if is_list or len(checked) != 1 else checked[0]
    return fields


def refuse_known_paper(graph: Graph, scheme: Scheme, text: str) -> None:
    """Refuse a text that is the arXiv id or the DOI of an item of this scheme."""
    identifier = read_identifier(text)
    for item in find_papers(graph, identifier) if identifier else []:
        if item.scheme == scheme.prefix:
            raise _already_there(text, item.code, item.title)


def _already_there(text: str, code: str, title: str) -> HoldsupError:
    return HoldsupError(f"{text} is already in the record, as {code}: {title}", f"See `holdsup show {code}`.")


def _refuse_unknown_field(scheme: Scheme, name: str) -> None:
    if name in FILLED_IN_FOR_YOU or not re.fullmatch(r"[^\W\d][\w-]*", name):
        raise HoldsupError(f"'{name}' is not a field that can be set", "Leave it out.")
    known = {"status", "summary", "tags", "promote_when", *IDENTIFYING_FIELDS, *scheme.rules.fields, *scheme.relations}
    if name in known:
        return
    if meant := sorted(field for field in known if is_misspelling(name, field)):
        raise HoldsupError(f"a {scheme.prefix} has no field '{name}'", f"Did you mean '{meant[0]}'?")
    if any(name in default.references for default in DEFAULT_SCHEMES.values()):
        raise HoldsupError(f"a {scheme.prefix} has no field '{name}'", "Leave that option out.")


def _checked_value(graph: Graph, scheme: Scheme, name: str, text: str) -> str:
    if not text.isprintable():
        raise HoldsupError(f"the value of {name} holds a control character", "Give it as plain text.")
    if name in scheme.relations:
        code = text if graph.config.is_remote(codes.normalise(text)) else get_item(graph, text).code
        if message := wrong_target(graph.config, scheme, name, code):
            raise HoldsupError(message)
        return code
    if name in IDENTIFYING_FIELDS:
        refuse_known_paper(graph, scheme, text)
    if name in _IDENTIFIER_EXAMPLES:
        identifier = read_identifier(text)
        if not identifier or identifier.field != name:
            raise HoldsupError(f"'{text}' cannot be the paper's {name}", f"Give {_IDENTIFIER_EXAMPLES[name]}.")
        text = identifier.value
    holders = "SELECT code FROM unique_values WHERE scheme = ? AND field = ? AND value = ? ORDER BY path"
    for code in graph.column(holders, scheme.prefix, name, text.casefold()):
        raise _already_there(text, code, get_item(graph, code).title)
    vocabulary = scheme.rules.fields.get(name, FieldRule()).vocabulary
    same_words = [word for word in vocabulary if word.casefold() == text.casefold()]
    return same_words[0] if same_words and text not in same_words else text
