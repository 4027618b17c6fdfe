"""A unit of the site. It is made from its context alone, so an unchanged context means unchanged files."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from holdsup.records.site import urls

_PATH = re.compile(r"(?<![\w.:/\\…~-])(?:file://)?(?:~|[A-Za-z]:|\\)?[/\\](?:[^\s/\\'\"]+[/\\])+")
_WHOLE_PATH = re.compile(r"(?:~|[A-Za-z]:|\\)?[/\\][^\s/\\][^\n]*[/\\](?=.)")


class Job(NamedTuple):
    name: str  # of its page, without the ending
    kind: str  # its template, without the ending; or "search" or "static"
    context: dict[str, Any]  # only plain tuples, lists, dicts and scalars


def paged(
    what: str, words: Sequence[str], kind: str, rows: Sequence[Any], size: int = urls.PAGE_ROWS, **context: Any
) -> Iterator[Job]:
    names = [urls.listing(what, *words, page=page) for page in range(max(1, -(-len(rows) // size)))]
    for page, name in enumerate(names):
        yield Job(
            name,
            kind,
            context | {"rows": rows[page * size : (page + 1) * size], "total": len(rows), "pages": names, "page": page},
        )


def without_paths(value: Any) -> Any:
    """Evidence with every absolute path cut down to its last part."""
    if isinstance(value, str):
        if "/" not in value and "\\" not in value:
            return value
        return "…/" + value[whole.end() :] if (whole := _WHOLE_PATH.match(value)) else _PATH.sub("…/", value)
    if isinstance(value, dict):
        return {without_paths(key): without_paths(inner) for key, inner in value.items()}
    return [without_paths(inner) for inner in value] if isinstance(value, list | tuple) else value
