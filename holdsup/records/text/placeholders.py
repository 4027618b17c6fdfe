"""Filling the templates of a config, such as `LIT-{first_author}-{published:.4}-{number:03d}`.

They are Python's format strings. Since a record may be a stranger's, they can reach no attribute, and no great width.
"""

import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

_PLACEHOLDER = re.compile(r"\{([\w-]+)(?:\[([0-9]{1,6})\])?(?::([<>^]?[0-9]{0,3}(?:\.[0-9]{1,3})?[ds]?))?\}")


class Placeholder(NamedTuple):
    """A place in a template, such as {tags[0]} or {number:03d}."""

    name: str
    position: int | None
    format: str


@functools.cache
def template_parts(template: str) -> list[str | Placeholder]:
    """Split a template into its literal texts and its placeholders."""
    parts: list[str | Placeholder] = []
    read_up_to = 0
    for match in _PLACEHOLDER.finditer(template):
        name, position, format = match.groups()
        parts.append(template[read_up_to : match.start()])
        parts.append(Placeholder(name, int(position) if position else None, format or ""))
        read_up_to = match.end()
    return [part for part in [*parts, template[read_up_to:]] if part]


def is_readable(template: str) -> bool:
    """Say whether every brace of a template belongs to a placeholder that we can fill."""
    return not any(isinstance(part, str) and re.search("[{}]", part) for part in template_parts(template))


def fill(template: str, values: Mapping[str, Any]) -> Any:
    """Fill a template, or return None if a value is missing. A lone placeholder gives its value, even a list."""
    parts = template_parts(template)
    pieces = []
    for part in parts:
        if isinstance(part, str):
            pieces.append(part)
            continue
        value = _value_for(part, values)
        if value in (None, "", []):
            return None
        if len(parts) == 1 and not part.format:
            return value
        try:
            pieces.append(format(int(value) if part.format.endswith("d") else value, part.format))
        except (TypeError, ValueError):
            return None
    return "".join(pieces).strip() if is_readable(template) else None


def _value_for(placeholder: Placeholder, values: Mapping[str, Any]) -> Any:
    value = values.get(placeholder.name)
    if placeholder.position is None:
        return value
    elements = value if isinstance(value, list) else [value]
    return elements[placeholder.position] if placeholder.position < len(elements) else None
