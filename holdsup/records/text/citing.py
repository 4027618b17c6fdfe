"""Recognising the ways in which prose cites an item or a number. The graph and the pages both use these."""

import functools
import re
from typing import NamedTuple
from urllib.parse import unquote

from holdsup.records.text.codes import NUMBER_PATTERN

_CACHED_LINKS = 2**16
_EVIDENCE_LINK = re.compile(r"(?:^|/)evidence\.d/(?P<entry>ev-[0-9a-f]+)(?:/evidence\.json|/)?(?:#(?P<metric>.*))?$")
_ABSOLUTE_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//")


class CitedItem(NamedTuple):
    """The item that a citation names."""

    code: str  # as written
    anchor: str | None = None  # what follows a #: a claim's id or a heading
    label: str | None = None  # the text to show, as in [[LIT-1|label]]


class CitationMatcher:
    """Finds citations of the items of one record, given the prefixes of its schemes and of its remotes."""

    def __init__(self, prefixes: tuple[str, ...], remotes: tuple[str, ...]) -> None:
        longest_first = sorted(prefixes, key=len, reverse=True)
        local_prefix = "|".join(map(re.escape, longest_first))

        # Matches a bare code, a [[code]] or a URL. Pass a match to `cited` to learn which.
        self.pattern = _citation_pattern(local_prefix, remotes)
        # Far quicker than the pattern. Text in which this finds nothing holds no code.
        self.may_cite = re.compile(r"-(?:[0-9]|tmp)", re.IGNORECASE).search
        # Takes a link's URL, and returns the item behind it or None.
        self.linked_item = functools.lru_cache(_CACHED_LINKS)(self._find_linked_item)
        self._item_link = re.compile(
            rf"(?:^|/)(?P<code>(?:{local_prefix})-{NUMBER_PATTERN})(?:[-_ .][^/#]*)?\.md(?:#(?P<anchor>.*))?$",
            re.IGNORECASE,
        )

    @staticmethod
    def cited_item(match: re.Match[str]) -> CitedItem | None:
        """Return the item that a match of `pattern` cites, or None if the match is a URL."""
        if match["url"]:
            return None
        if match["wiki_code"]:
            return CitedItem(match["wiki_code"], match["anchor"], match["label"])
        return CitedItem(match["bare_code"], match["claim"])

    def _find_linked_item(self, url: str) -> CitedItem | None:
        if is_absolute(url):  # a web address that ends in LIT-613.md is not our LIT-613
            return None
        match = self._item_link.search(unquote(url))
        return CitedItem(match["code"], match["anchor"]) if match else None


def _citation_pattern(local_prefix: str, remotes: tuple[str, ...]) -> re.Pattern[str]:
    # Another record's item is any prefix before one of our schemes, or a declared remote before any scheme.
    any_prefix = "[A-Z][A-Z0-9]*"
    remote_prefixes = [f"{any_prefix}-(?:{local_prefix})"]
    remote_prefixes += [f"{re.escape(remote)}-{any_prefix}" for remote in remotes]
    code = f"(?:{local_prefix}|{'|'.join(remote_prefixes)})-{NUMBER_PATTERN}"

    # A URL is matched whole, so that a code inside it is not taken for a citation. It does not end in punctuation.
    url = r"(?P<url>(?<![\w+.-])(?:[a-z][a-z0-9+.-]{0,20}://|www\.)[^\s<>]*[^\s<>.,;:!?)\]'\"])"
    wiki_link = (
        rf"\[\[\s*(?P<wiki_code>(?i:{code}))"
        r"(?:-[\w-]+)?(?:\.md)?"  # the rest of the item's file name
        r"(?:#(?P<anchor>[^\]|]{0,200}))?\s*"
        r"(?:\|(?P<label>[^\]]{0,500}))?\]\]"
    )
    bare_code = rf"(?<!\w)(?P<bare_code>{code})(?!\w)(?:#(?P<claim>[Cc][0-9]+[a-z]?)(?!\w))?"
    return re.compile(f"{url}|{wiki_link}|{bare_code}")


@functools.cache
def citation_matcher(prefixes: tuple[str, ...], remotes: tuple[str, ...]) -> CitationMatcher:
    """Return the matcher for these prefixes, which is built only once."""
    return CitationMatcher(prefixes, remotes)


def shown_text(match: re.Match[str]) -> str:
    """Return what a reader sees for a match of `CitationMatcher.pattern`: its label, or itself without brackets."""
    return match["label"] or match[0].strip("[]")


def linked_evidence(url: str) -> tuple[str, str | None] | None:
    """Return the entry's id and the metric's name behind a relative link into evidence.d, or None for other links."""
    if is_absolute(url):
        return None
    match = _EVIDENCE_LINK.search(unquote(url))
    if not match:
        return None
    return match["entry"], match["metric"] or None


def is_absolute(url: str) -> bool:
    """Say whether a URL starts with a scheme or a host, and so leads out of the record."""
    return bool(_ABSOLUTE_URL.match(url))
