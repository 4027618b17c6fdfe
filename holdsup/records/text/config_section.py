"""Reading the values in one mapping of a config file, and saying where one is wrong."""

import posixpath
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from holdsup.errors import HoldsupError
from holdsup.records.text.config import ConfigFault
from holdsup.records.text.items import as_list, as_text
from holdsup.records.text.spelling import is_misspelling
from holdsup.yamltext import Document, Where

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Section:
    """A mapping of the config. What is wrong with a rule is added to `faults`, so that the record still opens."""

    def __init__(self, document: Document, where: Where, data: dict[str, Any], faults: list[ConfigFault]) -> None:
        self.document = document
        self.where = where
        self.data = data
        self.faults = faults

    def child(self, key: str) -> "Section":
        """Return the mapping under a key, which is empty if it is not there. Refuse any other value."""
        value = self.data.get(key) or {}
        if not isinstance(value, dict):
            raise self.error(key, f"'{key}' must be a mapping", "Write it as indented `key: value` lines.")
        return Section(self.document, (*self.where, key), value, self.faults)

    def optional_child(self, key: str) -> "Section":
        """Return the mapping under a key. Any other value is a fault, and reads as an empty mapping."""
        try:
            return self.child(key)
        except HoldsupError as error:
            self.add_fault(key, error.message)
            return Section(self.document, (*self.where, key), {}, self.faults)

    def children(self, key: str) -> Iterator[tuple[str, "Section"]]:
        """Yield the name and the mapping of each thing that is declared under a key."""
        parent = self.optional_child(key)
        for name in parent.data:
            yield name, parent.optional_child(name)

    def text(self, key: str) -> str:
        """Return a value as text, which is empty if it is not there."""
        return as_text(self.data.get(key))

    def texts(self, key: str) -> list[str]:
        """Return a list, which may be written as one value."""
        return as_list(self.data.get(key))

    def flag(self, key: str, default: bool = False) -> bool:
        """Return a value that is true or false."""
        text = self.text(key)
        if text and text.lower() not in _FLAGS:
            self.add_fault(key, f"`{key}` is '{text}'. Write true or false.")
        return _FLAGS.get(text.lower(), default)

    def folder(self, key: str, default: str) -> str:
        """Return a folder's path, refusing one outside the record."""
        folder = posixpath.normpath((self.text(key) or default).replace("\\", "/"))
        is_absolute = bool(PureWindowsPath(folder).anchor)
        if is_absolute or folder.split("/")[0] == "..":
            raise self.error(key, f"'{folder}' is outside the record", "Give a folder inside it.")
        return folder

    def report_misspelt_keys(self, known: tuple[str, ...]) -> None:
        """Add a fault for each key that is one slip from a known one. Other keys may be a newer Luria's."""
        for key in self.data:
            meant = [name for name in known if is_misspelling(key, name)]
            if meant and key not in known:
                self.add_fault(key, f"the key '{key}' is not read. Did you mean '{meant[0]}'?")

    def line(self, key: str) -> int:
        """Return the line of a key, or of this mapping if it lacks the key."""
        return self.document.line((*self.where, key))

    def add_fault(self, key: str, message: str) -> None:
        """Note what is wrong with the value of a key."""
        self.faults.append(ConfigFault(str(self.document.path), self.line(key), message))

    def error(self, key: str, cause: str, remedy: str) -> HoldsupError:
        """Return an error that points at the line of a key."""
        return self.document.error((*self.where, key), cause, remedy)
