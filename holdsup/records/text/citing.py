"""Recognising the ways in which prose cites an item or a number. The graph and the pages both use these."""

import functools
import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

from holdsup.records.text.codes import NUMBER_PATTERN
from holdsup.records.text.config import RecordConfig
from holdsup.records.text.placeholders import Placeholder, template_parts
from holdsup.records.text.unspaced import JOINING_CHARACTER, WIDE_PUNCTUATION

_CACHED_LINKS = 2**16
_EVIDENCE_LINK = re.compile(r"(?:^|/)evidence\.d/(?P<entry>ev-[0-9a-f]+)(?:/evidence\.json|/)?(?:#(?P<metric>.*))?$")
_ABSOLUTE_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//")
_NOT_IN_A_PATH = re.compile(r"^/|[{}\\|()\[\]*<>]")  # a path from a site's root, or a formula that reads as a link
_MAX_ALIAS_PART = 80
_IN_ANY_ALIAS = r"[^\[\]|#\n]"
_IN_BARE_ALIAS = r"[\w'’.-]"
_NEVER = "(?!)"


class CitedItem(NamedTuple):
    """The item that a citation names."""

    code: str  # as written
    anchor: str | None = None  # what follows a #: a claim's id or a heading
    label: str | None = None  # the text to show, as in [[LIT-1|label]]


class CodeShapes(NamedTuple):
    """The part of a record's config that says what a code looks like."""

    prefixes: tuple[str, ...]
    remote_openings: tuple[str, ...]  # such as ANTH-
    aliases: tuple[str, ...]  # templates

    @classmethod
    def of(cls, config: RecordConfig) -> "CodeShapes":
        """Take them from a config."""
        openings = tuple(remote.opening for remote in config.remotes.values() if not remote.uid)
        aliases = tuple(scheme.alias for scheme in config.schemes.values() if scheme.alias)
        return cls(tuple(config.schemes), openings, aliases)


class CitationMatcher:
    """Finds citations of the items of one record."""

    def __init__(self, shapes: CodeShapes) -> None:
        longest_first = sorted(shapes.prefixes, key=len, reverse=True)
        local_prefix = "|".join(map(re.escape, longest_first))

        # Matches a bare code, a [[code]] or a URL. Pass a match to `cited` to learn which.
        self.pattern = _citation_pattern(local_prefix, shapes)
        # Far quicker than the pattern. Text in which this finds nothing holds no code.
        self.may_cite = re.compile(r"-(?:[0-9]|tmp)", re.IGNORECASE).search
        if not all("-{number" in alias for alias in shapes.aliases):
            self.may_cite = re.compile("-").search
        # Says whether the whole of a field's value has the shape of an alias.
        self.is_alias = re.compile(_alias_pattern(shapes.aliases, _IN_ANY_ALIAS, local_prefix)).fullmatch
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

    def named_item(self, name: str, anchor: str) -> CitedItem | None:
        """Return the item that a wiki link names by its code, its alias or its file's path, or None."""
        match = self.pattern.fullmatch(f"[[{name}]]")
        cited = self.cited_item(match) if match else self.linked_item(name.removesuffix(".md") + ".md")
        return CitedItem(cited.code, anchor or None) if cited else None

    def _find_linked_item(self, url: str) -> CitedItem | None:
        if is_absolute(url):  # a web address that ends in LIT-613.md is not our LIT-613
            return None
        match = self._item_link.search(unquote(url))
        return CitedItem(match["code"], match["anchor"]) if match else None


def _alias_pattern(templates: Iterable[str], character: str, local_prefix: str) -> str:
    """Return a regular expression for what some templates may give. No other code starts within an alias."""
    alternatives = []
    for template in templates:
        pieces = []
        for part in template_parts(template):
            if not isinstance(part, Placeholder):
                pieces.append(re.escape(part))
            elif part.name == "number":
                width = re.fullmatch(r"0([1-9])d", part.format)
                pieces.append(f"[0-9]{{{width[1] if width else 1},9}}")
            else:
                pieces.append(rf"(?:(?!\b(?:{local_prefix})-){character}){{1,{_MAX_ALIAS_PART}}}?")
        alternatives.append("".join(pieces))
    return "|".join(alternatives) or _NEVER


def _citation_pattern(local_prefix: str, shapes: CodeShapes) -> re.Pattern[str]:
    # Another record's item is any prefix before one of our schemes, or a declared remote before any scheme.
    any_prefix = "[A-Z][A-Z0-9]*"
    remote_prefixes = [f"{any_prefix}-(?:{local_prefix})"]
    remote_prefixes += [re.escape(opening) + any_prefix for opening in shapes.remote_openings]
    code = f"(?:{local_prefix}|{'|'.join(remote_prefixes)})-{NUMBER_PATTERN}"

    # Without its number an alias cannot be told from a phrase such as LIT-based, unless it is in brackets.
    numbered_aliases = [alias for alias in shapes.aliases if "{number" in alias]
    bare_alias = _alias_pattern(numbered_aliases, _IN_BARE_ALIAS, local_prefix)
    any_alias = _alias_pattern(shapes.aliases, _IN_ANY_ALIAS, local_prefix)

    # A URL is matched whole, so that a code inside it is not taken for a citation. It does not end in punctuation.
    url = (
        r"(?P<url>(?<![A-Za-z0-9_+.-])(?:[a-z][a-z0-9+.-]{0,20}://|www\.)"
        rf"[^\s<>{WIDE_PUNCTUATION}]*[^\s<>{WIDE_PUNCTUATION}.,;:!?)\]'\"])"
    )
    wiki_link = (
        rf"\[\[\s*(?P<wiki_code>(?:{any_alias})(?=\s*[]|#])|(?i:{code}))"
        r"(?:-[\w-]+)?(?:\.md)?"  # the rest of the item's file name
        r"(?:#(?P<anchor>[^\]|]{0,200}))?\s*"
        r"(?:\|(?P<label>[^\]]{0,500}))?\]\]"
    )
    bare_code = (
        rf"(?<!{JOINING_CHARACTER})(?P<bare_code>{code}|{bare_alias})(?!{JOINING_CHARACTER})"
        r"(?:#(?P<claim>[Cc][0-9]+[a-z]?)(?![A-Za-z0-9_]))?"
    )
    return re.compile(f"{url}|{wiki_link}|{bare_code}")


@functools.cache
def citation_matcher(shapes: CodeShapes) -> CitationMatcher:
    """Return the matcher for these codes, which is built only once."""
    return CitationMatcher(shapes)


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


@functools.lru_cache(_CACHED_LINKS)
def linked_file(folder: str, url: str) -> str | None:
    """Return the path that a relative link in this folder leads to, "" for its own file, or None for other links."""
    path, _, _ = url.partition("#")
    if is_absolute(url) or _NOT_IN_A_PATH.search(path):
        return None
    path, _, _ = path.partition("?")
    return posixpath.normpath(posixpath.join(folder, unquote(path))) if path else ""


def is_absolute(url: str) -> bool:
    """Say whether a URL starts with a scheme or a host, and so leads out of the record."""
    return bool(_ABSOLUTE_URL.match(url))
