"""Reading YAML with every value left as text, and with the line of every value.

Typed loaders turn `no` into false, `025` into 21 and the arXiv id 2504.12450 into another paper's. Here
every scalar stays a string (or None), and whoever knows the field gives it a type. Results have no known
fields, so `parse_typed` gives types to the spellings that can mean nothing else.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from holdsup.errors import HoldsupError
from holdsup.files import StrPath

Where = tuple[str | int, ...]  # the keys and indices that lead to a value

MAX_DEPTH = 32
MAX_VALUES = 200_000  # with aliases written out
_CHARACTERS_PER_VALUE = 100  # a long text counts as several values towards that limit
_MERGE_KEY = "<<"
_NULL = re.compile(r"|~|null|Null|NULL")
_INTEGER = r"[-+]?(0|[1-9][0-9]{0,300})"
_FLOAT = r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?"
_NOT_FINITE = r"[-+]?\.(inf|nan)"
_TYPED_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool"))
_BINARY_TAG = "tag:yaml.org,2002:binary"

_GENERAL_REMEDY = "Fix the YAML; text that holds ': ' or starts with a bracket, * or a quote needs quotes around it."
# Causes of a syntax error that are easy to overlook, by the text that gives them away.
_SPECIFIC_REMEDIES = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "There is a no-break space here; type a plain one.",
    "```": "Remove the ``` lines.",
}


class Document(NamedTuple):
    """A YAML mapping, with the line of each value in its file."""

    data: dict[str, Any]
    lines: dict[Where, int]
    path: StrPath

    def line(self, where: Where) -> int:
        """Return the line of a value or, if it is not there, of the nearest value that would contain it."""
        while where and where not in self.lines:
            where = where[:-1]
        return self.lines.get(where, 1)

    def error(self, where: Where, cause: str, remedy: str) -> HoldsupError:
        """Return an error that points at the line of a value."""
        return HoldsupError(cause, remedy, self.path, self.line(where))


def parse(text: str, path: StrPath, first_line: int = 1) -> Document:
    """Parse YAML that holds one mapping, or nothing. `first_line` is where `text` starts in its file."""
    builder = _ValueBuilder(yaml.parse(text, yaml.CBaseLoader), path, first_line)
    data = _build(builder, text)
    if data is None:
        data = {}
    if not isinstance(data, dict):
        raise HoldsupError("this YAML is not a mapping", "Write it as `key: value` lines.", path, first_line)
    return Document(data, builder.lines, path)


def parse_typed(text: str, path: StrPath) -> Any:
    """Parse YAML that holds any value, with numbers, `true` and `false` typed unless they are in quotes."""
    return _build(_TypedValueBuilder(yaml.parse(text, yaml.CBaseLoader), path, first_line=1), text)


def _build(builder: "_ValueBuilder", text: str) -> Any:
    try:
        return builder.build_root()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, builder.path, builder.first_line) from None
    except yaml.YAMLError:
        raise HoldsupError(
            "the YAML holds a control character", "Remove it.", builder.path, builder.first_line
        ) from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, path: StrPath, first_line: int) -> HoldsupError:
    """Turn the parser's error into ours, choosing the remedy by the faulty line and the two above it."""
    mark = error.problem_mark or error.context_mark
    line_index = mark.line if mark else 0
    nearby_lines = text.split("\n")[max(0, line_index - 2) : line_index + 1]
    remedy = _remedy_for("\n".join(nearby_lines))
    return HoldsupError(f"not valid YAML ({error.problem})", remedy, path, first_line + line_index)


def _remedy_for(faulty_text: str) -> str:
    for symptom, remedy in _SPECIFIC_REMEDIES.items():
        if symptom in faulty_text:
            return remedy
    return _GENERAL_REMEDY


class _AnchoredValue(NamedTuple):
    """A value with an anchor (&name), and what each alias of it (*name) adds towards the limits."""

    value: Any
    size: int
    depth: int


class _ValueBuilder:
    """Builds strings, lists and dicts from the parser's events, and notes the line of each."""

    def __init__(self, events: Iterator[Any], path: StrPath, first_line: int) -> None:
        self.events = events
        self.path = path
        self.first_line = first_line
        self.lines: dict[Where, int] = {}
        self.anchors: dict[str, _AnchoredValue] = {}
        self.size = 0  # how many values there are so far
        self.deepest = 0

    def build_root(self) -> Any:
        """Build the value of the one document. Empty documents, as a stray `---` makes, are passed over."""
        root = None
        for event in self.events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            value = self._build_value(event, where=())
            if root is not None and value is not None:
                raise self._error(event, "a second YAML document starts here", "Remove the --- line above.")
            if value is not None:
                root = value
        return root

    def _build_value(self, event: Any, where: Where) -> Any:
        """Build the value that starts with `event`, taking the rest of its events from the parser."""
        event_type = type(event)
        depth = len(where)
        if event_type is yaml.AliasEvent:
            return self._resolve_alias(event, depth)

        size_before = self.size
        value: Any
        if event_type is yaml.ScalarEvent:
            self._count(event, 1 + len(event.value) // _CHARACTERS_PER_VALUE, depth)
            is_null = not event.style and _NULL.fullmatch(event.value)  # in quotes, "null" is text
            value = None if is_null else self._build_scalar(event)
        elif event_type is yaml.SequenceStartEvent:
            self._count(event, 1, depth)
            value = self._build_list(where)
        else:
            self._count(event, 1, depth)
            value = self._build_mapping(where)
        if event.anchor:
            self.anchors[event.anchor] = _AnchoredValue(value, size=self.size - size_before, depth=self.deepest - depth)
        return value

    def _build_scalar(self, event: Any) -> Any:
        return event.value

    def _resolve_alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            remedy = "Put quotes around text that starts with *."
            raise self._error(event, f"*{event.anchor} refers to no anchor", remedy)
        anchored = self.anchors[event.anchor]
        self._count(event, anchored.size, depth + anchored.depth)
        return anchored.value

    def _build_list(self, where: Where) -> list[Any]:
        values: list[Any] = []
        for event in self.events:
            if type(event) is yaml.SequenceEndEvent:
                break
            item_where = (*where, len(values))
            self.lines[item_where] = self._line(event)
            values.append(self._build_value(event, item_where))
        return values

    def _build_mapping(self, where: Where) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key_event in self.events:
            if type(key_event) is yaml.MappingEndEvent:
                break
            if type(key_event) is not yaml.ScalarEvent:
                raise self._error(key_event, "this key is not plain text", _GENERAL_REMEDY)
            key = key_event.value
            if key in mapping:
                raise self._error(key_event, f"the key '{key}' is given twice", "Keep one.")
            value_where = (*where, key)
            self.lines[value_where] = self._line(key_event)
            mapping[key] = self._build_value(next(self.events), value_where)
        if _MERGE_KEY in mapping:
            return _apply_merge_key(mapping)
        return mapping

    def _count(self, event: Any, size: int, depth: int) -> None:
        """Count `size` more values at this depth, and refuse YAML that is past the limits."""
        self.size += size
        if depth > self.deepest:
            self.deepest = depth
        if self.size > MAX_VALUES or depth > MAX_DEPTH:
            cause = f"the YAML is past the limits of {MAX_VALUES:,} values and {MAX_DEPTH} levels"
            raise self._error(event, cause, "Use less nesting and fewer aliases.")

    def _line(self, event: Any) -> int:
        return self.first_line + event.start_mark.line

    def _error(self, event: Any, cause: str, remedy: str) -> HoldsupError:
        return HoldsupError(cause, remedy, self.path, self._line(event))


class _TypedValueBuilder(_ValueBuilder):
    """Builds numbers and booleans too. `no` and `025` stay text."""

    def _build_scalar(self, event: Any) -> Any:
        text = event.value
        if event.tag == _BINARY_TAG:
            remedy = "If it is a number from NumPy, convert it with float() before it is written."
            raise self._error(event, "this value is binary", remedy)
        is_plain = not event.style and not event.tag
        if not is_plain and event.tag not in _TYPED_TAGS:
            return text
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        if re.fullmatch(_INTEGER, text):
            return int(text)
        if re.fullmatch(_FLOAT, text):
            return float(text)
        if re.fullmatch(_NOT_FINITE, text.lower()):
            return float(text.replace(".", ""))
        return text


def _apply_merge_key(mapping: dict[str, Any]) -> dict[str, Any]:
    """Replace the key `<<` by the keys of the mappings that it names. Own keys win, and then earlier mappings."""
    merged = mapping.pop(_MERGE_KEY)
    sources = merged if isinstance(merged, list) else [merged]
    for source in sources:
        if isinstance(source, dict):
            mapping = source | mapping
    return mapping
