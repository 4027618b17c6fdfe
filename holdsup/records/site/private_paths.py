"""Keeping the folders of the author's machine off the published site."""

import dataclasses
import re
from typing import Any, TypeVar

Value = TypeVar("Value")

HIDDEN_FOLDERS = "…/"  # stands where the folders were

# The folders of an absolute path within a sentence, where a space ends the path.
_FOLDERS_IN_TEXT = re.compile(r"(?<![\w.:/\\…~-])(?:file://)?(?:~|[A-Za-z]:|\\)?[/\\](?:[^\s/\\'\"]+[/\\])+")
# The folders of a text that starts as an absolute path. These may hold spaces.
_FOLDERS_OF_WHOLE_TEXT = re.compile(r"(?:~|[A-Za-z]:|\\)?[/\\][^\s/\\][^\n]*[/\\](?=.)")


def without_paths(value: Value) -> Value:
    """Return a copy of a value, of the same type, with every absolute path in it cut down to its last part."""
    return _cut_paths(value)


def _cut_paths(value: Any) -> Any:
    if isinstance(value, str):
        may_hold_path = "/" in value or "\\" in value
        return _cut_paths_in_text(value) if may_hold_path else value
    if isinstance(value, list):
        return [_cut_paths(element) for element in value]
    if isinstance(value, dict):
        return {_cut_paths(key): _cut_paths(element) for key, element in value.items()}
    if isinstance(value, tuple):
        rebuild = getattr(value, "_make", tuple)  # a named tuple keeps its class
        return rebuild(map(_cut_paths, value))
    if dataclasses.is_dataclass(type(value)):
        return type(value)(**_cut_paths(vars(value)))
    return value


def _cut_paths_in_text(text: str) -> str:
    if "\n" in text:
        return "\n".join(map(_cut_paths_in_text, text.split("\n")))
    if folders := _FOLDERS_OF_WHOLE_TEXT.match(text):
        return HIDDEN_FOLDERS + text[folders.end() :]
    return _FOLDERS_IN_TEXT.sub(HIDDEN_FOLDERS, text)
