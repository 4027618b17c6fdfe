"""YAML read as text, with the line of every value.

Typed loaders turn `no` into false, `025` into 21 and the arXiv id 2504.12450 into another paper's. Here
every scalar stays a string (or None), and whoever knows the field gives it a type.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from holdsup.errors import HoldsupError
from holdsup.files import StrPath

MAX_DEPTH = 32
MAX_VALUES = 200_000  # with aliases written out
Where = tuple[str | int, ...]  # the keys and indices that lead to a value
SYNTAX = "Fix the YAML; text that holds ': ' or starts with a bracket, * or a quote needs quotes around it."
_UNSEEN = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "There is a no-break space here; type a plain one.",
    "```": "Remove the ``` lines.",
}
_NULL = re.compile(r"|~|null|Null|NULL")


class Document(NamedTuple):
    data: dict[str, Any]
    lines: dict[Where, int]
    path: StrPath

    def line(self, where: Where) -> int:
        while where and where not in self.lines:
            where = where[:-1]
        return self.lines.get(where, 1)

    def error(self, where: Where, cause: str, remedy: str) -> HoldsupError:
        return HoldsupError(cause, remedy, self.path, self.line(where))


def parse(text: str, path: StrPath, first_line: int = 1) -> Document:
    """A mapping. `first_line` is where `text` starts in its file."""
    builder = _Builder(yaml.parse(text, yaml.CBaseLoader), path, first_line)
    data = None
    try:
        for event in builder.events:
            if isinstance(event, yaml.NodeEvent):
                value = builder.value(event, ())
                if data is not None and value is not None:
                    raise builder.error(event, "a second YAML document starts here", "Remove the --- line above.")
                data = data or value
    except yaml.MarkedYAMLError as error:
        line = mark.line if (mark := error.problem_mark or error.context_mark) else 0
        near = "\n".join(text.split("\n")[max(0, line - 2) : line + 1])
        remedy = next((words for sign, words in _UNSEEN.items() if sign in near), SYNTAX)
        raise HoldsupError(f"not valid YAML ({error.problem})", remedy, path, line + first_line) from None
    except yaml.YAMLError:
        raise HoldsupError("the YAML holds a control character", "Remove it.", path, first_line) from None
    if not isinstance(data, dict | None):
        raise HoldsupError("this YAML is not a mapping", "Write it as `key: value` lines.", path, first_line)
    return Document(data or {}, builder.lines, path)


class _Builder:
    def __init__(self, events: Iterator[Any], path: StrPath, first_line: int) -> None:
        self.events, self.path, self.first_line = events, path, first_line
        self.lines: dict[Where, int] = {}
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its depth
        self.size = self.deepest = 0

    def _line(self, event: Any) -> int:
        return event.start_mark.line + self.first_line

    def error(self, event: Any, cause: str, remedy: str) -> HoldsupError:
        return HoldsupError(cause, remedy, self.path, self._line(event))

    def value(self, event: Any, where: Where) -> Any:
        before, kind = self.size, type(event)
        value: Any
        if kind is yaml.AliasEvent:
            if event.anchor not in self.anchors:
                raise self.error(
                    event, f"*{event.anchor} refers to no anchor", "Put quotes around text that starts with *."
                )
            value, size, depth = self.anchors[event.anchor]
            self._grow(event, size, len(where) + depth)
            return value
        self._grow(event, 1 + (len(event.value) // 100 if kind is yaml.ScalarEvent else 0), len(where))
        if kind is yaml.ScalarEvent:
            value = None if not event.style and _NULL.fullmatch(event.value) else event.value
        elif kind is yaml.SequenceStartEvent:
            value = []
            while type(item := next(self.events)) is not yaml.SequenceEndEvent:
                self.lines[inner := (*where, len(value))] = self._line(item)
                value.append(self.value(item, inner))
        else:
            value = self._mapping(where)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - before, self.deepest - len(where)
        return value

    def _grow(self, event: Any, size: int, depth: int) -> None:
        self.size, self.deepest = self.size + size, max(self.deepest, depth)
        if self.size > MAX_VALUES or depth > MAX_DEPTH:
            cause = f"the YAML is past the limits of {MAX_VALUES:,} values and {MAX_DEPTH} levels"
            raise self.error(event, cause, "Use less nesting and fewer aliases.")

    def _mapping(self, where: Where) -> dict[str, Any]:
        own: dict[str, Any] = {}
        while type(key := next(self.events)) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent:
                raise self.error(key, "this key is not plain text", SYNTAX)
            if key.value in own:
                raise self.error(key, f"the key '{key.value}' is given twice", "Keep one.")
            self.lines[inner := (*where, key.value)] = self._line(key)
            own[key.value] = self.value(next(self.events), inner)
        merged = own.pop("<<", None)
        for other in merged if isinstance(merged, list) else [merged]:
            own = other | own if isinstance(other, dict) else own
        return own
