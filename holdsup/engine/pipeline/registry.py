"""Every installed method, by the name of its command. Each is loaded when it is first asked for."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdsup import plugins
from holdsup.engine.spec import Method, parameters
from holdsup.errors import HoldsupError, first_line, suggest_choice
from holdsup.results import Result

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

PLAIN_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
# Commands and study steps use these names themselves.
RESERVED_OPTIONS = ("attach", "stance", "json", "as_json", "help", "method", "record", "for_each")
OPTION_TYPES = (str, int, float, bool, Path, Result)


class _Registry(Mapping[str, Method]):
    def __init__(self) -> None:
        self.loaded: dict[str, Method] = {}

    def __getitem__(self, name: str) -> Method:
        if name not in self.loaded:
            self.loaded[name] = _load(name, _entry_points(name))
        return self.loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in plugins.own_entry_points() or name in plugins.all_entry_points()

    def __iter__(self) -> Iterator[str]:
        return iter(plugins.all_entry_points())

    def __len__(self) -> int:
        return len(plugins.all_entry_points())


METHODS = _Registry()


def get_method(name: str) -> Method:
    """Return the method of this name, or raise an error that helps to find it."""
    if name not in METHODS:
        raise HoldsupError(f"there is no method '{name}'", suggest_choice(name, METHODS))
    return METHODS[name]


def package_versions(name: str) -> dict[str, str]:
    """Return the version of the package that provides a method, by the package's name. For ours it is empty."""
    if name in plugins.own_entry_points():
        return {}
    return {point.dist.name: point.dist.version for point in _entry_points(name) if point.dist}


def version_drift(provenance: Mapping[str, Any]) -> list[str]:
    """Say so, if an entry's method is now at another version."""
    try:
        method = METHODS[provenance.get("method", "")]
    except (KeyError, HoldsupError):  # an entry can be read without its method
        return []
    if provenance.get("version") == method.version:
        return []
    return [f"{method.name} is now at version {method.version}, and this was version {provenance.get('version')}"]


def _entry_points(name: str) -> "list[EntryPoint]":
    """List the entry points of a name. Ours are found without reading every installed package's metadata."""
    own = plugins.own_entry_points()
    return [own[name]] if name in own else plugins.all_entry_points()[name]


def _load(name: str, points: "list[EntryPoint]") -> Method:
    sources = " and ".join(point.value for point in points)
    if len(points) > 1:
        raise HoldsupError(f"the method '{name}' is registered by both {sources}", "Uninstall one.")
    try:
        method = points[0].load()
        _verify(name, method)
    except Exception as error:  # another package's import can raise anything
        cause = f"the method '{name}' could not be loaded from {sources} ({first_line(error)})"
        raise HoldsupError(cause, "Mend or uninstall its package.") from error
    return method


def _verify(name: str, method: object) -> None:
    if not isinstance(method, Method):
        raise TypeError("it is not a holdsup.engine.Method")
    if method.name != name:
        raise ValueError(f"it calls itself '{method.name}'")
    if not PLAIN_NAME.fullmatch(method.name) or not PLAIN_NAME.fullmatch(method.kind):
        raise ValueError("its name and kind must be lower-case letters, digits, _ and -")
    if name in ("import", "exec"):
        raise ValueError("provenance keeps that name for entries of no method")
    for parameter in parameters(method.config).values():
        if parameter.name in RESERVED_OPTIONS:
            raise ValueError(f"an option cannot be named '{parameter.name}'")
        if parameter.type not in OPTION_TYPES:
            raise TypeError(f"'{parameter.name}' must be str, int, float, bool, Path or Result, or a tuple of one")
        if (parameter.type is Result) != bool(parameter.option.parent):
            raise TypeError(f"'{parameter.name}' needs both the type Result and a `parent` kind, or neither")
