"""The ways that prose cites an item or a number. The graph and the pages both go by these."""

import functools
import re
from typing import NamedTuple
from urllib.parse import unquote

from holdsup.records.text.codes import TAIL

_EVIDENCE = re.compile(r"(?:^|/)evidence\.d/(ev-[0-9a-f]+)(?:/evidence\.json|/)?(?:#(.*))?$")
_ABSOLUTE = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//")


class CitedItem(NamedTuple):
    code: str  # as written
    anchor: str | None = None
    label: str | None = None


class CitationMatcher:
    def __init__(self, prefixes: tuple[str, ...], remotes: tuple[str, ...]) -> None:
        local = "|".join(map(re.escape, sorted(prefixes, key=len, reverse=True)))
        remote = "|".join([rf"[A-Z][A-Z0-9]*-(?:{local})", *(rf"{re.escape(r)}-[A-Z][A-Z0-9]*" for r in remotes)])
        code = rf"(?:{local}|{remote})-{TAIL}"
        self.hint = re.compile(r"-(?:[0-9]|tmp)", re.IGNORECASE).search  # far quicker than the pattern
        self.pattern = re.compile(
            r"(?P<url>(?<![\w+.-])(?:[a-z][a-z0-9+.-]{0,20}://|www\.)[^\s<>]*[^\s<>.,;:!?)\]'\"])"
            rf"|\[\[\s*(?P<wiki>(?i:{code}))(?:-[\w-]+)?(?:\.md)?(?:#(?P<part>[^\]|]{{0,200}}))?\s*(?:\|(?P<label>[^\]]{{0,500}}))?\]\]"
            rf"|(?<!\w)(?P<bare>{code})(?!\w)(?:#(?P<claim>[Cc][0-9]+[a-z]?)(?!\w))?"
        )
        self.linked = functools.lru_cache(2**16)(self._linked)
        self._file = re.compile(rf"(?:^|/)((?:{local})-{TAIL})(?:[-_ .][^/#]*)?\.md(?:#(.*))?$", re.IGNORECASE)

    @staticmethod
    def cited(match: re.Match[str]) -> CitedItem | None:
        """What a match of `pattern` cites; a URL cites nothing."""
        if match["url"]:
            return None
        return (
            CitedItem(match["wiki"], match["part"], match["label"])
            if match["wiki"]
            else CitedItem(match["bare"], match["claim"])
        )

    def _linked(self, url: str) -> CitedItem | None:
        """The item behind a relative link. A web address that ends in LIT-613.md is not our LIT-613."""
        match = None if _ABSOLUTE.match(url) else self._file.search(unquote(url))
        return CitedItem(match[1], match[2]) if match else None


@functools.cache
def citation_matcher(prefixes: tuple[str, ...], remotes: tuple[str, ...]) -> CitationMatcher:
    return CitationMatcher(prefixes, remotes)


def linked_evidence(url: str) -> tuple[str, str | None] | None:
    """The entry and the metric behind a relative link into evidence.d."""
    match = None if _ABSOLUTE.match(url) else _EVIDENCE.search(unquote(url))
    return (match[1], match[2] or None) if match else None


def is_absolute(url: str) -> bool:
    return bool(_ABSOLUTE.match(url))
