"""Refusing parts of a condition that stand where they would be passed over."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from holdsup.errors import HoldsupError
from holdsup.records.text.clauses import MET_IF, REFUTED_IF
from holdsup.records.text.spelling import is_misspelling, letters_and_digits
from holdsup.yamltext import Document, Where

CONDITION_KEYS = ("checks", "promote_when")
CLAUSE_KEYS = ("expect", "where", "at_least", "distinct", "rows", "over", "all", "any")
_UNDER_CHECKS = "Put it under `checks:`, indented by two spaces."
_CLAUSE = r":\s*(?:-\s+)?\{?\s*(?:evidence|all|any|item|review)\s*:"  # with the colon before it
_PART_AS_TEXT = re.compile(rf"\b(met|refuted?)[-_ ]?if\s*{_CLAUSE}", re.IGNORECASE)
_PART_AT_LINE_START = re.compile(rf"^[ \t]*{_PART_AS_TEXT.pattern}", re.IGNORECASE | re.MULTILINE)
_COLON_BEFORE_CLAUSE = re.compile(_CLAUSE, re.IGNORECASE)  # far quicker to look for
_FENCED_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.DOTALL | re.MULTILINE)


def refuse_stray_checks(header: Document, body: str, body_line: int) -> None:
    """Refuse a key, a clause or a line that was meant as part of the condition, and would not be read as one."""
    for key in header.data:
        if fault := _fault_of_key(key, has_checks="checks" in header.data):
            raise header.error((key,), *fault)
    has_condition = any(key in header.data for key in CONDITION_KEYS)
    if has_condition:
        for where, value in _values_within(header.data, ()):
            _refuse_stray_value(header, where, value)
        _refuse_checks_in_body(header, body, body_line)


@functools.lru_cache(4096)  # every item has much the same keys
def _fault_of_key(key: str, has_checks: bool) -> tuple[str, str] | None:
    """Return the cause and the remedy, if a key of the front matter was meant as part of the condition."""
    if key in (MET_IF, REFUTED_IF):
        return f"{key} belongs under checks", "Indent it below a `checks:` line."
    if key in CONDITION_KEYS:
        return None
    for known in CONDITION_KEYS:
        if is_misspelling(key, known):
            return f"'{key}' is not read", f"Did you mean '{known}'?"
    if part := _part_meant_by(key):
        return f"'{key}' is not read", f"Spell it {part}. {_UNDER_CHECKS}"
    is_clause_key = letters_and_digits(key) in map(letters_and_digits, CLAUSE_KEYS)
    if is_clause_key and has_checks:
        return f"'{key}' stands outside every clause", "Indent it to the clause that it is for."
    return None


def _part_meant_by(key: str) -> str | None:
    return next((part for part in (MET_IF, REFUTED_IF) if is_misspelling(key, part)), None)


def _values_within(value: Any, where: Where) -> Iterator[tuple[Where, Any]]:
    """Yield every value at any depth, with the keys that lead to it. The history may quote old checks."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if (*where, key) != ("history",) or not _is_plain_history(inner):
                yield (*where, key), inner
                yield from _values_within(inner, (*where, key))


def _is_plain_history(history: Any) -> bool:
    versions = history if isinstance(history, list) else [history]
    return not any(isinstance(version, dict) and any(map(_part_meant_by, version)) for version in versions)


def _refuse_stray_value(header: Document, where: Where, value: Any) -> None:
    field = where[0]
    if isinstance(value, str) and _PART_AS_TEXT.search(value):
        raise header.error(where, f"a clause is part of the text of '{where[-1]}'", _UNDER_CHECKS)
    if field == "checks" or not isinstance(value, dict):
        return
    is_evidence_clause = "evidence" in value and (len(value) == 1 or any(key in value for key in CLAUSE_KEYS))
    if is_evidence_clause or any(map(_part_meant_by, value)):
        remedy = "Put it under `met_if:` or `refuted_if:`, within `checks:`."
        raise header.error(where, f"a clause under '{field}' is not read", remedy)


def _refuse_checks_in_body(header: Document, body: str, body_line: int) -> None:
    if not _COLON_BEFORE_CLAUSE.search(body):
        return
    without_code = _FENCED_CODE.sub(lambda code: "\n" * code[0].count("\n"), body)
    if match := _PART_AT_LINE_START.search(without_code):
        line = body_line + without_code.count("\n", 0, match.start())
        remedy = "Move it above the closing ---, under `checks:`. If it is only an example, fence it as code."
        raise HoldsupError("a clause below the front matter is not read", remedy, header.path, line)
