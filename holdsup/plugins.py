"""Finding the methods that installed packages register. Our own are registered the same way, in pyproject.toml."""

import functools
from typing import TYPE_CHECKING

from holdsup.errors import HoldsupError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "holdsup.methods"


@functools.cache
def own_entry_points() -> "dict[str, EntryPoint]":
    """Return the entry points of the methods that come with holdsup, by name."""
    from importlib.metadata import distributions

    for distribution in distributions(name="holdsup"):
        if points := distribution.entry_points.select(group=GROUP):
            return {point.name: point for point in points}
    raise HoldsupError("holdsup's own methods are not registered", "Install holdsup again with pip.")


@functools.cache
def all_entry_points() -> "dict[str, list[EntryPoint]]":
    """Return the entry points of every installed method, by name. No other package can take a name of ours."""
    from importlib.metadata import entry_points

    own = own_entry_points()
    found = {name: [point] for name, point in own.items()}
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name):
        if point.name not in own:
            found.setdefault(point.name, []).append(point)
    return found


@functools.cache
def own_kinds() -> dict[str, str]:
    """Return the kind of evidence that each of our own methods files, by the method's name.

    Other packages are left out, because how a check is read must not depend on what is installed.
    """
    return {name: point.load().kind for name, point in own_entry_points().items()}
