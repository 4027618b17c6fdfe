"""The codes, titles and conditions of items, and how to see through a change of code."""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import combinations
from typing import Any

from holdsup.digests import json_hash
from holdsup.files import normalise_text
from holdsup.records.text import codes
from holdsup.records.text.values import without_surrogates

Query = Callable[..., list[Any]]  # runs SQL with its values on the graph, and returns its rows
MAX_CODES_COMBINED = 8
_CODE_IN_TEXT = re.compile(rf"[a-z][a-z0-9_]*-{codes.NUMBER_PATTERN}(?![0-9])", re.IGNORECASE | re.ASCII)
_MAY_HOLD_CODE = re.compile(r"-(?:[0-9]|tmp)", re.IGNORECASE)  # far quicker than looking for one
_KEY_IS_TEMPORARY = "key GLOB '*-tmp?????'"
_LINE_IN_CHECKS = re.compile(r', "line": [0-9]+')


def is_temporary(code: str) -> bool:
    """Say whether a code is one that an item has only until its branch is merged."""
    return code.rpartition("-")[2].startswith("tmp")


def scheme_of(code: str) -> str:
    """Return the prefix of a code."""
    return code.rpartition("-")[0]


def condition_source(promote_when: str | None, checks_json: str | None) -> str:
    """Return an item's checks without their line numbers, or its prose if it has no checks."""
    return _LINE_IN_CHECKS.sub("", checks_json) if checks_json else promote_when or ""


def likeness(text: str) -> int:
    """Return a number that all spellings of a title or a condition share, by which the graph finds candidates.

    It leaves out letter case, how accents are saved, spaces, stops, and every word that could hold a code.
    """
    words = [word for word in normalise_text(text).casefold().split() if not _MAY_HOLD_CODE.search(word)]
    return zlib.crc32("".join(words).replace(".", "").encode(errors="replace"))


class ItemNames:
    """Knows every item's code, former codes and title. It asks the graph once for each."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._holders: dict[str, str | None] = {}  # by normalised code
        self._titles: dict[str, str | None] = {}
        self._temporary_codes: dict[str, str | None] = {}  # by today's code
        self._namesakes: dict[str, list[str]] = {}  # by title
        self._alike_titles: dict[int, dict[str, list[str]]] = {}  # these two by likeness
        self._alike_conditions: dict[int, dict[str, set[str]]] = {}

    def _first(self, sql: str, *values: str) -> str | None:
        """Return the first value that a query gives, if it gives any."""
        rows = self._query(f"{sql} LIMIT 1", *map(without_surrogates, values))
        return rows[0][0] if rows else None

    @cached_property
    def _has_temporary_codes(self) -> bool:
        return bool(self._query(f"SELECT 1 FROM names WHERE {_KEY_IS_TEMPORARY} LIMIT 1"))

    @cached_property
    def titles(self) -> dict[str, str]:
        """The title of each item, by its code. For a few items, `title_of` is quicker."""
        return dict(self._query("SELECT code, title FROM items ORDER BY path DESC"))  # of two files, the first

    def title_of(self, code: str) -> str | None:
        """Return the title of the item that has this code today. Of two files, it is the first's."""
        if code not in self._titles:
            self._titles[code] = self._first("SELECT title FROM items WHERE code = ? ORDER BY path", code)
        return self._titles[code]

    def holder_of(self, code: str) -> str | None:
        """Return the code of the item that has or had this code, however it is typed."""
        key = codes.normalise(code)
        if key not in self._holders:
            self._holders[key] = self._first("SELECT code FROM names WHERE key = ?", key)
        return self._holders[key]

    def current_code(self, code: str) -> str:
        """Return today's code for one that was typed or stored. For an item that is gone, return it normalised."""
        return self.holder_of(code) or codes.normalise(code)

    def plain_title(self, title: str) -> str:
        """Return a title without what is no change to it.

        That is letter case, how accents are saved, spacing, a last stop, and a numbered code.
        """
        plain = normalise_text(self.stable_text(title)).casefold()
        return " ".join(plain.split()).rstrip(".")

    def titled(self, title: str) -> list[str]:
        """List the codes of the items that have a title."""
        if title not in self._namesakes:
            self._namesakes[title] = self._codes_by_title(likeness(title)).get(self.plain_title(title), [])
        return self._namesakes[title] if title else []

    def _codes_by_title(self, shared_likeness: int) -> dict[str, list[str]]:
        """Group the items whose titles have one likeness, by their plain titles."""
        if shared_likeness not in self._alike_titles:
            by_title = defaultdict(list)
            sql = "SELECT DISTINCT code FROM likenesses WHERE title = ? ORDER BY code"
            for (code,) in self._query(sql, shared_likeness):
                by_title[self.plain_title(self.title_of(code) or "")].append(code)
            self._alike_titles[shared_likeness] = by_title
        return self._alike_titles[shared_likeness]

    def title_hash(self, title: str) -> str:
        """Return a short hash of a title."""
        return json_hash(self.plain_title(title))[:8]

    def titles_with_condition(self, condition: str) -> set[str]:
        """Return the titles of the items that have a condition, which is given as `condition_source` gives it."""
        if not condition:
            return set()
        return self._titles_by_condition(likeness(condition)).get(self.condition_hash(condition), set())

    def _titles_by_condition(self, shared_likeness: int) -> dict[str, set[str]]:
        """Group the titles of the items whose conditions have one likeness, by the hashes of those conditions."""
        if shared_likeness not in self._alike_conditions:
            by_condition = defaultdict(set)
            sql = "SELECT i.title, promote_when, checks FROM likenesses JOIN items i USING (path) WHERE condition = ?"
            for title, promote_when, checks_json in self._query(sql, shared_likeness):
                by_condition[self.condition_hash(condition_source(promote_when, checks_json))].add(title)
            self._alike_conditions[shared_likeness] = by_condition
        return self._alike_conditions[shared_likeness]

    def condition_hash(self, condition: str) -> str:
        """Hash what `condition_source` gives. For an item without a condition, the hash is empty."""
        return json_hash(self.stable_text(condition).split())[:16] if condition else ""

    def stable_text(self, text: str) -> str:
        """Return text that stays the same when a temporary code is numbered: such an item keeps its temporary one."""
        if not _MAY_HOLD_CODE.search(text) or not self._has_temporary_codes:
            return text
        return _CODE_IN_TEXT.sub(lambda match: self._temporary_code(match[0]) or match[0], text)

    def _temporary_code(self, written: str) -> str | None:
        code = self.current_code(written)
        if code not in self._temporary_codes:
            sql = f"SELECT key FROM names WHERE code = ? AND {_KEY_IS_TEMPORARY} ORDER BY +key"
            self._temporary_codes[code] = self._first(sql, code)
        return self._temporary_codes[code]

    def earlier_spellings(self, text: str) -> Iterator[str]:
        """Yield a text as it is, and then as it may have been before temporary codes in it were numbered."""
        yield text
        if not _MAY_HOLD_CODE.search(text) or not self._has_temporary_codes:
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
