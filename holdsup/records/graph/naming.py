"""The codes, titles and conditions of items, and how to see through a change of code."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import combinations
from typing import Any

from holdsup.digests import json_hash
from holdsup.records.text import codes

Query = Callable[[str], list[Any]]  # runs SQL on the graph, and returns its rows
MAX_CODES_COMBINED = 8
_CODE_IN_TEXT = re.compile(rf"[a-z][a-z0-9_]*-{codes.NUMBER_PATTERN}(?![0-9])", re.IGNORECASE | re.ASCII)
_LINE_IN_CHECKS = re.compile(r', "line": [0-9]+')


def is_temporary(code: str) -> bool:
    """Say whether a code is one that an item has only until its branch is merged."""
    return code.rpartition("-")[2].startswith("tmp")


def scheme_of(code: str) -> str:
    """Return the prefix of a code."""
    return code.rpartition("-")[0]


class ItemNames:
    """Knows every item's code, former codes and title."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._codes_by_written_title: dict[str, list[str]] = {}

    @cached_property
    def _codes_by_key(self) -> dict[str, str]:
        return dict(self._query("SELECT key, code FROM names"))

    @cached_property
    def _temporary_codes(self) -> dict[str, str]:
        """The temporary code that each item has or had, by its code today."""
        rows = self._query("SELECT code, key FROM names WHERE key GLOB '*-tmp?????' ORDER BY key DESC")
        return dict(rows)

    @cached_property
    def titles(self) -> dict[str, str]:
        """The title of each item, by its code."""
        return dict(self._query("SELECT code, title FROM items ORDER BY path DESC"))  # of two files, the first

    @cached_property
    def _codes_by_title(self) -> dict[str, list[str]]:
        by_title = defaultdict(list)
        for code, title in sorted(self.titles.items()):
            by_title[self.plain_title(title)].append(code)
        return by_title

    def holder_of(self, code: str) -> str | None:
        """Return the code of the item that has or had this code, however it is typed."""
        return self._codes_by_key.get(codes.normalise(code))

    def current_code(self, code: str) -> str:
        """Return today's code for one that was typed or stored. For an item that is gone, return it normalised."""
        return self.holder_of(code) or codes.normalise(code)

    def plain_title(self, title: str) -> str:
        """Return a title without what is no change to it: letter case, spacing, a last stop, and a numbered code."""
        return " ".join(self.stable_text(title).casefold().split()).rstrip(".")

    def titled(self, title: str) -> list[str]:
        """List the codes of the items that have a title."""
        if title not in self._codes_by_written_title:
            self._codes_by_written_title[title] = self._codes_by_title.get(self.plain_title(title), []) if title else []
        return self._codes_by_written_title[title]

    def title_hash(self, title: str) -> str:
        """Return a short hash of a title."""
        return json_hash(self.plain_title(title))[:8]

    @cached_property
    def _titles_by_condition(self) -> dict[str, set[str]]:
        by_condition = defaultdict(set)
        rows = self._query(
            "SELECT title, promote_when, checks FROM items WHERE promote_when NOT NULL OR checks NOT NULL"
        )
        for title, promote_when, checks_json in rows:
            by_condition[self.condition_hash(promote_when, checks_json)].add(title)
        return by_condition

    def titles_with_condition(self, condition_hash: str) -> set[str]:
        """Return the titles of the items that have a condition."""
        return self._titles_by_condition.get(condition_hash, set()) if condition_hash else set()

    def condition_hash(self, promote_when: str | None, checks_json: str | None) -> str:
        """Hash an item's checks, or its prose if it has none. Without either, the hash is empty."""
        text = _LINE_IN_CHECKS.sub("", checks_json) if checks_json else promote_when
        return json_hash(self.stable_text(text).split())[:16] if text else ""

    def stable_text(self, text: str) -> str:
        """Return text that stays the same when a temporary code is numbered: such an item keeps its temporary one."""
        if not self._temporary_codes or "-" not in text:
            return text
        return _CODE_IN_TEXT.sub(lambda match: self._temporary_code(match[0]) or match[0], text)

    def _temporary_code(self, written: str) -> str | None:
        return self._temporary_codes.get(self.current_code(written))

    def earlier_spellings(self, text: str) -> Iterator[str]:
        """Yield a text as it is, and then as it may have been before temporary codes in it were numbered."""
        yield text
        if not self._temporary_codes:
            return
        written = [code for code in _CODE_IN_TEXT.findall(text) if not is_temporary(code.lower())]
        numbered = sorted({code for code in map(self._temporary_code, written) if code})
        counts = range(len(numbered), 0, -1)
        for count in counts if len(numbered) <= MAX_CODES_COMBINED else counts[:1]:
            for chosen in combinations(numbered, count):
                yield self._with_temporary_codes(text, chosen)

    def _with_temporary_codes(self, text: str, chosen: tuple[str, ...]) -> str:
        def replace(match: re.Match[str]) -> str:
            temporary = self._temporary_code(match[0])
            if temporary is None or temporary not in chosen:
                return match[0]
            return temporary.lower() if match[0].islower() else temporary

        return _CODE_IN_TEXT.sub(replace, text)
