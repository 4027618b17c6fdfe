"""Compiling with numba, into a cache that notices an edit to any module that the code was made from."""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from typing import Any

from numba import njit

ENGINE_IMPORT = re.compile(rb"^from (holdsup\.engine[\w.]*) import", re.MULTILINE)
DIGEST_LENGTH = 12


def cached_njit(**options: Any) -> Callable[[Any], Any]:
    """Return a decorator like `njit(cache=True)`, for a function that uses code or constants of other modules.

    Numba checks only the function's own file. But it files its cache under the function's name, so a digest of the
    imported sources is added to that.
    """

    def decorate(function: Any) -> Any:
        function.__qualname__ += "_" + _digest_of_sources(function.__module__)
        return njit(cache=True, **options)(function)

    return decorate


@functools.cache
def _digest_of_sources(module_name: str) -> str:
    """Hash a module's source, with that of each module of the engine that it imports from, however indirectly."""
    with open(str(sys.modules[module_name].__file__), "rb") as file:
        source = file.read()
    imported = [_digest_of_sources(name.decode()) for name in ENGINE_IMPORT.findall(source)]
    return hashlib.sha256(source + "".join(imported).encode()).hexdigest()[:DIGEST_LENGTH]
