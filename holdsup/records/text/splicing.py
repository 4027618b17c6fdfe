"""Marking an item's front matter as promoted, by splices that change no other byte."""

import json
import re
from typing import Any

import yaml

from holdsup import yamltext
from holdsup.errors import HoldsupError
from holdsup.files import decode_text
from holdsup.records.text import items

Splice = tuple[int, int, str]  # replace text[start:end]


def promoted_text(text: str, path: str, status: str, note: str, today: str) -> str:
    """`text` is the file as it is, BOM, line ends and all."""
    parts = items.split(decode_text(text.encode(), path), path)
    old = yamltext.parse(parts.header, path, parts.header_line)
    number = old.data.get("version") or "1"
    if not (isinstance(number, str) and number.isdecimal()):
        raise old.error(("version",), "the version is not a whole number", "Make it one.")
    entry = {"version": str(int(number) + 1), "date": today, "note": note}
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)
    start = sum(map(len, lines[: parts.header_line - 1]))
    header = "".join(lines[parts.header_line - 1 :][: parts.header.count("\n")])
    edited = header
    for begin, end, new in sorted(_Header(header).splices(status, entry), key=lambda splice: splice[:2])[::-1]:
        edited = edited[:begin] + new + edited[end:]

    history = old.data.get("history") or []
    wanted = {key: value for key, value in old.data.items() if key != "promote_when"}
    wanted |= {"status": status, "version": entry["version"], "history": [*history, entry]}
    try:
        exact = isinstance(history, list) and yamltext.parse(edited, path).data == wanted
    except HoldsupError:
        exact = False
    if not exact:
        cause = "this front matter cannot be edited without disturbing the rest"
        raise HoldsupError(cause, "Write it as plain `key: value` lines, with history as a list and no anchors.", path)
    return text[:start] + edited + text[start + len(header) :]


class _Header:
    def __init__(self, text: str) -> None:
        self.text = text
        self.newline = "\r\n" if "\r\n" in text else "\n"
        # The pure-Python composer counts its marks in characters of this very text.
        root: Any = yaml.compose(text, yaml.BaseLoader)
        self.nodes: dict[str, tuple[Any, Any]] = {key.value: (key, value) for key, value in root.value}
        self.indent = " " * root.start_mark.column

    def splices(self, status: str, entry: dict[str, str]) -> list[Splice]:
        found = [self._set("status", status), self._set("version", entry["version"]), self._append_history(entry)]
        if "promote_when" in self.nodes:
            key, value = self.nodes["promote_when"]
            begin, end = key.start_mark.index - len(self.indent), self._end(value)
            comment = re.compile(r"[ \t]+(#[^\r\n]*)").match(self.text, end)
            found.append((begin, self._next_line(end), self.indent + comment[1] + self.newline if comment else ""))
        return found

    def _end(self, node: Any) -> int:
        """Where its text ends. A block's own mark lies past the blank lines and comments that follow it."""
        if isinstance(node, yaml.CollectionNode) and not node.flow_style:
            return self._end(node.value[-1] if isinstance(node, yaml.SequenceNode) else node.value[-1][1])
        return len(self.text[: node.end_mark.index].rstrip())

    def _next_line(self, at: int) -> int:
        return self.text.find("\n", at) + 1 or len(self.text)

    def _set(self, key: str, value: str) -> Splice:
        if key not in self.nodes:
            return len(self.text), len(self.text), f"{self.indent}{key}: {value}{self.newline}"
        node = self.nodes[key][1]
        quote = node.style if getattr(node, "style", None) in ("'", '"') else ""
        space = " " if node.start_mark.index == node.end_mark.index else ""
        return (node.start_mark.index, max(self._end(node), node.start_mark.index), f"{space}{quote}{value}{quote}")

    def _append_history(self, entry: dict[str, str]) -> Splice:
        note = re.sub(
            r"[\x7f-\x9f\u2028\u2029]", lambda c: f"\\u{ord(c[0]):04x}", json.dumps(entry["note"], ensure_ascii=False)
        )
        fields = [f"version: {entry['version']}", f"date: '{entry['date']}'", f"note: {note}"]

        def block(indent: str) -> str:
            return "".join(f"{indent}{'  ' if i else '- '}{field}{self.newline}" for i, field in enumerate(fields))

        if "history" not in self.nodes:
            return len(self.text), len(self.text), f"{self.indent}history:{self.newline}{block(self.indent)}"
        node = self.nodes["history"][1]
        if isinstance(node, yaml.SequenceNode) and node.flow_style:
            at = self._end(node.value[-1]) if node.value else node.end_mark.index - 1
            return at, at, (", {" if node.value else "{") + ", ".join(fields) + "}"
        after = self._next_line(self._end(node))
        if isinstance(node, yaml.SequenceNode):
            dash = self.text.rindex("-", 0, node.value[0].start_mark.index)
            return after, after, block(" " * (dash - self.text.rfind("\n", 0, dash) - 1))
        return (node.start_mark.index, after, self.text[node.end_mark.index : after] + block(self.indent))  # null
