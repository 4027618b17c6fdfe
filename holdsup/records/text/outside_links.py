"""Finding what leads out of a record without being a URL: an archive's identifier, a DOI, or an issue's number."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdsup.records.text.identifiers import ARXIV_ID
from holdsup.records.text.placeholders import fill
from holdsup.records.text.remotes import ANY_SCHEME, Remote
from holdsup.records.text.unspaced import JOINING_CHARACTER, WIDE_PUNCTUATION

_DOI = rf"10\.[0-9]{{4,9}}/(?:[^\s<>\[\](),;{WIDE_PUNCTUATION}]|\([^\s()]*\))+"
# These need no config.
_KNOWN_ARCHIVES = (
    Remote("DOI:", _DOI, {ANY_SCHEME: "https://doi.org/{uid}"}, ""),
    Remote("ARXIV:", rf"{ARXIV_ID}(?:v[0-9]+)?", {ANY_SCHEME: "https://arxiv.org/abs/{uid}"}, ""),
    Remote("ARXIV-", rf"{ARXIV_ID}(?:v[0-9]+)?", {ANY_SCHEME: "https://arxiv.org/abs/{uid}"}, ""),
)
_ISSUE_NUMBER = r"#(?P<issue>[0-9]{1,4})(?![A-Za-z0-9_])"  # a colour such as #112233 has more digits
_CLOSING_PUNCTUATION = ".,;:!?'\"”’"
_MAX_UID_LENGTH = 200


class OutsideLink(NamedTuple):
    """A piece of a text, and the URL that it stands for."""

    start: int
    end: int
    url: str


class OutsideLinker:
    """Knows the URLs of what one record's remotes and its issue tracker hold."""

    def __init__(self, remotes: dict[str, Remote], issue_url: str) -> None:
        self._remotes = [*remotes.values(), *_KNOWN_ARCHIVES]
        self._issue_urls = {"": issue_url} | {f"{prefix}-": remote.issue_url for prefix, remote in remotes.items()}
        openings = tuple(remote.opening for remote in self._remotes if remote.uid)
        self._pattern = _opening_pattern(openings, tuple(self._issue_urls))
        # Far quicker than the pattern. Text in which this finds nothing holds no link.
        self.may_link = _quick_pattern(openings).search

    def url_of(self, code: str) -> str:
        """Return the URL of a remote's code, or an empty string if there is none."""
        return next((remote.url(code) for remote in self._remotes if remote.holds(code)), "")

    def links_in(self, text: str) -> Iterator[OutsideLink]:
        """Yield the identifiers and the issue numbers in a text. Codes of other records' items are citations."""
        if not self.may_link(text):
            return
        read_up_to = 0
        for match in self._pattern.finditer(text):
            if match.start() < read_up_to:
                continue
            link = self._issue_link(match) if match["issue"] else self._identifier_link(match)
            if link and link.url:
                yield link
                read_up_to = link.end

    def _issue_link(self, match: re.Match[str]) -> OutsideLink:
        url = fill(self._issue_urls[match["tracker"]], {"n": match["issue"]})
        return OutsideLink(match.start(), match.end(), url or "")

    def _identifier_link(self, match: re.Match[str]) -> OutsideLink | None:
        following = match.string[match.end() : match.end() + _MAX_UID_LENGTH]
        for remote in self._remotes:
            if remote.uid and remote.opening == match[0].upper() and (uid := re.match(remote.uid, following)):
                code = match[0] + uid[0].rstrip(_CLOSING_PUNCTUATION)
                return OutsideLink(match.start(), match.start() + len(code), remote.url(code))
        return None


@functools.cache
def _quick_pattern(openings: tuple[str, ...]) -> re.Pattern[str]:
    """Return a pattern that starts with the last character of an opening, since a search for those is quick."""
    last_characters = re.escape("".join(opening[-1] + opening[-1].lower() for opening in openings))
    after_opening = "|".join(f"(?<=(?i:{re.escape(opening)}))" for opening in openings)
    return re.compile(f"[#{last_characters}](?:(?<=#)[0-9]|{after_opening})")


@functools.cache
def _opening_pattern(openings: tuple[str, ...], trackers: tuple[str, ...]) -> re.Pattern[str]:
    any_opening = "|".join(map(re.escape, openings))
    any_tracker = "|".join(map(re.escape, trackers))
    return re.compile(
        rf"(?<![&#/])(?<!{JOINING_CHARACTER})(?:(?i:{any_opening})|(?P<tracker>{any_tracker}){_ISSUE_NUMBER})"
    )
