"""Marking an item's front matter as promoted, by splices that change no other byte."""

import json
import re
from typing import Any, NamedTuple

import yaml

from holdsup import yamltext
from holdsup.errors import HoldsupError
from holdsup.files import decode_text
from holdsup.records.text import items

_LINE_WITH_ITS_END = r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+"
_TRAILING_COMMENT = re.compile(r"[ \t]+(?P<comment>#[^\r\n]*)")
# JSON leaves these characters as they are, but YAML refuses them or takes them for line ends.
_UNSAFE_IN_YAML = r"[\x7f-\x9f\u2028\u2029]"


class _Splice(NamedTuple):
    """An edit that puts `replacement` in the place of text[start:end]."""

    start: int
    end: int
    replacement: str


class _HistoryEntry(NamedTuple):
    """An element of an item's `history`."""

    version: str
    date: str
    note: str


def promoted_text(text: str, path: str, status: str, note: str, today: str) -> str:
    """Return an item's file with a new status and version, one more history entry, and no `promote_when`.

    `text` is the file as it is, with its byte order mark and its own line ends.
    """
    parts = items.split(decode_text(text.encode(), path), path)
    old_fields = yamltext.parse(parts.header, path, parts.header_line)
    entry = _HistoryEntry(version=_next_version(old_fields), date=today, note=note)

    start, end = _header_span(text, parts)
    new_header = _FrontMatterEditor(text[start:end]).promoted(status, entry)
    if not _changes_only_what_was_meant(new_header, old_fields, status, entry):
        cause = "this front matter cannot be edited without disturbing the rest"
        raise HoldsupError(cause, "Write it as plain `key: value` lines, with history as a list and no anchors.", path)
    return text[:start] + new_header + text[end:]


def _next_version(fields: yamltext.Document) -> str:
    version = fields.data.get("version") or "1"
    if not (isinstance(version, str) and version.isdecimal()):
        raise fields.error(("version",), "the version is not a whole number", "Make it one.")
    return str(int(version) + 1)


def _header_span(text: str, parts: items.ItemParts) -> tuple[int, int]:
    """Return where the front matter starts and ends in the file's own text, whose line ends may be longer."""
    lines = re.findall(_LINE_WITH_ITS_END, text)
    lines_above = parts.header_line - 1
    header_lines = lines[lines_above : lines_above + parts.header.count("\n")]
    start = sum(map(len, lines[:lines_above]))
    return start, start + sum(map(len, header_lines))


def _changes_only_what_was_meant(
    new_header: str, old_fields: yamltext.Document, status: str, entry: _HistoryEntry
) -> bool:
    """Parse the edited front matter, and compare it with what promotion should make of the old fields."""
    history = old_fields.data.get("history") or []
    if not isinstance(history, list):
        return False
    expected = old_fields.data | {"status": status, "version": entry.version, "history": [*history, entry._asdict()]}
    expected.pop("promote_when", None)
    try:
        return yamltext.parse(new_header, old_fields.path).data == expected
    except HoldsupError:
        return False


class _FrontMatterEditor:
    """Edits the text of front matter at the places where YAML's nodes say that its fields are."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.newline = "\r\n" if "\r\n" in text else "\n"
        # The pure-Python composer counts its marks in characters of this very text.
        root: Any = yaml.compose(text, yaml.BaseLoader)
        self.key_nodes: dict[str, Any] = {key.value: key for key, _ in root.value}
        self.value_nodes: dict[str, Any] = {key.value: value for key, value in root.value}
        self.indent = " " * root.start_mark.column

    def promoted(self, status: str, entry: _HistoryEntry) -> str:
        """Return the text with the status and the version set, the entry appended, and `promote_when` removed."""
        splices = [
            self._set_field("status", status),
            self._set_field("version", entry.version),
            self._append_to_history(entry),
        ]
        if "promote_when" in self.key_nodes:
            splices.append(self._remove_field("promote_when"))
        splices.sort(key=lambda splice: (splice.start, splice.end))
        text = self.text
        for splice in reversed(splices):  # from the end, so that the places of the others do not move
            text = text[: splice.start] + splice.replacement + text[splice.end :]
        return text

    def _set_field(self, key: str, value: str) -> _Splice:
        """Replace a field's value, in the same quotes, or add the field at the end."""
        if key not in self.value_nodes:
            return _insertion(len(self.text), f"{self.indent}{key}: {value}{self.newline}")
        node = self.value_nodes[key]
        start = node.start_mark.index
        is_quoted = getattr(node, "style", None) in ("'", '"')
        quote = node.style if is_quoted else ""
        is_empty = start == node.end_mark.index
        space_after_colon = " " if is_empty else ""
        return _Splice(start, max(self._end_of(node), start), f"{space_after_colon}{quote}{value}{quote}")

    def _remove_field(self, key: str) -> _Splice:
        """Remove the lines of a field, but keep a comment that follows its value."""
        line_start = self.key_nodes[key].start_mark.index - len(self.indent)
        value_end = self._end_of(self.value_nodes[key])
        trailing = _TRAILING_COMMENT.match(self.text, value_end)
        kept = self.indent + trailing["comment"] + self.newline if trailing else ""
        return _Splice(line_start, self._start_of_next_line(value_end), kept)

    def _append_to_history(self, entry: _HistoryEntry) -> _Splice:
        """Add an entry to `history` in the style that the list has, or start the list."""
        fields = [f"version: {entry.version}", f"date: '{entry.date}'", f"note: {_double_quoted(entry.note)}"]
        if "history" not in self.value_nodes:
            key_line = f"{self.indent}history:{self.newline}"
            return _insertion(len(self.text), key_line + self._list_element(fields, self.indent))

        history = self.value_nodes["history"]
        is_list = isinstance(history, yaml.SequenceNode)
        if is_list and history.flow_style:
            return self._append_within_brackets(history, "{" + ", ".join(fields) + "}")
        next_line = self._start_of_next_line(self._end_of(history))
        if is_list:
            return _insertion(next_line, self._list_element(fields, self._indent_of_dashes(history)))
        # The value is null. Drop it, keep the rest of its line, and start the list below.
        rest_of_line = self.text[history.end_mark.index : next_line]
        return _Splice(history.start_mark.index, next_line, rest_of_line + self._list_element(fields, self.indent))

    def _append_within_brackets(self, list_node: Any, element: str) -> _Splice:
        if list_node.value:
            return _insertion(self._end_of(list_node.value[-1]), f", {element}")
        closing_bracket = list_node.end_mark.index - 1
        return _insertion(closing_bracket, element)

    def _list_element(self, fields: list[str], indent: str) -> str:
        """Write `key: value` texts as one element of a list with dashes."""
        first, *others = fields
        lines = [f"- {first}"] + [f"  {field}" for field in others]
        return "".join(indent + line + self.newline for line in lines)

    def _indent_of_dashes(self, list_node: Any) -> str:
        first_dash = self.text.rindex("-", 0, list_node.value[0].start_mark.index)
        line_start = self.text.rfind("\n", 0, first_dash) + 1
        return " " * (first_dash - line_start)

    def _end_of(self, node: Any) -> int:
        """Return where a node's text ends. A block's own mark lies past the blank lines and comments after it."""
        is_block = isinstance(node, yaml.CollectionNode) and not node.flow_style
        if not is_block:
            return len(self.text[: node.end_mark.index].rstrip())
        if isinstance(node, yaml.SequenceNode):
            return self._end_of(node.value[-1])
        _, last_value = node.value[-1]
        return self._end_of(last_value)

    def _start_of_next_line(self, position: int) -> int:
        line_end = self.text.find("\n", position)
        return line_end + 1 if line_end >= 0 else len(self.text)


def _insertion(position: int, text: str) -> _Splice:
    return _Splice(position, position, text)


def _double_quoted(text: str) -> str:
    """Write any text as a YAML string on one line."""
    as_json = json.dumps(text, ensure_ascii=False)
    return re.sub(_UNSAFE_IN_YAML, lambda character: f"\\u{ord(character[0]):04x}", as_json)
