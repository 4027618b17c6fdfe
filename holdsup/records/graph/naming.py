"""The codes and titles of items, and how to see through a change of code."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

from holdsup.records.text import codes

Query = Callable[[str], list[Any]]  # runs SQL on the graph, and returns its rows
MAX_CODES_COMBINED = 8
_CODE_IN_TEXT = re.compile(rf"[a-z][a-z0-9_]*-{codes.NUMBER_PATTERN}(?![0-9])", re.IGNORECASE | re.ASCII)
_RUN = re.compile(r"(?P<first>[0-9]{1,9})-(?P<last>[0-9]{1,9})")


class _Runs(NamedTuple):
    """The items of one scheme."""

    numbers: list[tuple[int, int]]  # the first and the last of each run
    temporary_names: list[str]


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
        return self._codes_by_title.get(self.plain_title(title), []) if title else []

    def others_in_scheme(self, code: str) -> list[str]:
        """List the other items of an item's scheme in brief: temporary names, and runs of numbers such as 1-40."""
        own = code.rpartition("-")[2]
        runs = self._runs_by_scheme[scheme_of(code)]
        others = [name for name in runs.temporary_names if name != own]
        for first, last in runs.numbers:
            is_split = own.isdigit() and first <= int(own) <= last
            pieces = [(first, int(own) - 1), (int(own) + 1, last)] if is_split else [(first, last)]
            others += [f"{start}-{end}" for start, end in pieces if start <= end]
        return others

    def is_among(self, code: str, others: list[str]) -> bool:
        """Say whether an item is one of those that `others_in_scheme` once listed."""
        own = code.rpartition("-")[2]
        if self._temporary_codes.get(code, code).rpartition("-")[2] in others:
            return True
        runs = filter(None, map(_RUN.fullmatch, others))
        return own.isdigit() and any(int(run["first"]) <= int(own) <= int(run["last"]) for run in runs)

    @cached_property
    def _runs_by_scheme(self) -> "defaultdict[str, _Runs]":
        by_scheme: defaultdict[str, _Runs] = defaultdict(lambda: _Runs([], []))
        for scheme, number, code in self._query("SELECT scheme, number, code FROM items ORDER BY 1, 2, 3"):
            runs = by_scheme[scheme]
            if number is None:
                runs.temporary_names.append(code.rpartition("-")[2])
            elif runs.numbers and number <= runs.numbers[-1][1] + 1:
                runs.numbers[-1] = (runs.numbers[-1][0], number)
            else:
                runs.numbers.append((number, number))
        return by_scheme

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
