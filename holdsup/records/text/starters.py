"""Filling in the template of a new item. All that is not filled in stays as it is, comments too."""

import json
import re
from typing import Any

from holdsup import yamltext
from holdsup.errors import HoldsupError
from holdsup.records.text import items

_NEEDS_NO_QUOTES = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z][A-Za-z0-9_-]*")
_COMMENTS_AND_HEADING = re.compile(r"(?P<above>(?:\s*<!--.*?-->)*+\s*)(?:#[ \t][^\n]*\n?)?", re.DOTALL)


def yaml_text(value: str | list[str]) -> str:
    """Write text, or a list of texts, so that every YAML reader takes it for text."""
    if isinstance(value, list):
        return f"[{', '.join(map(yaml_text, value))}]"
    return value if _NEEDS_NO_QUOTES.fullmatch(value) else json.dumps(value, ensure_ascii=False)


class Starter:
    """The text of a new item, made from a template."""

    def __init__(self, template: str, path: str) -> None:
        self.path = path
        has_front_matter = template.lstrip().startswith("---")
        parts = items.split(template, path) if has_front_matter else items.ItemParts("", 1, template, 1)
        yamltext.parse(parts.header, path, parts.header_line)  # so that an error gives the template's own line
        self._lines = parts.header.split("\n")[:-1]
        self._body = parts.body
        self._last_set: str | None = None

    @property
    def fields(self) -> dict[str, Any]:
        """The front matter as it is now."""
        return self._document().data

    def set(self, name: str, value: str, comment: str = "") -> None:
        """Give a field a value that is written as YAML. A new one goes below the field that was set last."""
        if name in self.fields:
            start, end = self._span(name)
        elif self._last_set:
            _, end = self._span(self._last_set)
            start = end
        else:
            start = end = 0
        line = f"{yaml_text(name)}: {value}".rstrip()
        self._lines[start:end] = [f"{line}  # {comment}" if comment else line]
        self._last_set = name

    def remove(self, name: str) -> None:
        """Remove a field, if it is there."""
        if name in self.fields:
            start, end = self._span(name)
            del self._lines[start:end]

    def text(self, code: str, title: str) -> str:
        """Return the whole file, with the item's code in the place of PREFIX-NNN, and its title as the heading."""
        prefix, _, _ = code.rpartition("-")
        opening = _COMMENTS_AND_HEADING.match(self._body)
        assert opening  # every part of the pattern may be empty
        above = opening["above"].strip()
        below = self._body[opening.end() :].strip("\n").replace(f"{prefix}-NNN", code)
        header = "".join(f"{line}\n" for line in self._lines).replace(f"{prefix}-NNN", code)
        return "\n\n".join(filter(None, [f"---\n{header}---", above, f"# {code}: {title}", below])) + "\n"

    def _document(self) -> yamltext.Document:
        try:
            return yamltext.parse("\n".join(self._lines), self.path, first_line=0)
        except HoldsupError:
            remedy = "Write it as plain `key: value` lines, without indenting them and without anchors."
            raise HoldsupError("this front matter cannot be filled in", remedy, self.path) from None

    def _span(self, name: str) -> tuple[int, int]:
        """Return the indices of a field's lines, without the comments that stand above the next field."""
        document = self._document()
        start = document.line((name,))
        later = [line for where, line in document.lines.items() if len(where) == 1 and line > start]
        end = min(later, default=len(self._lines))
        while not self._lines[end - 1].strip() or self._lines[end - 1].startswith("#"):
            end -= 1
        return start, end
