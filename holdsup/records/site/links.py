"""Finding what a link or an image in a note leads to on the site. Both output formats go by this."""

import hashlib
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from holdsup.digests import file_stamp
from holdsup.files import MB
from holdsup.records.site import urls
from holdsup.records.site.contexts import CitationConfig, ItemContext
from holdsup.records.site.rows import CitedNumber, CodeAndStatus
from holdsup.records.site.svg import clean_svg
from holdsup.records.text import codes
from holdsup.records.text.citing import (
    CitedItem,
    citation_matcher,
    is_absolute,
    linked_evidence,
    linked_file,
    shown_text,
)
from holdsup.records.text.outside_links import OutsideLinker
from holdsup.records.text.vocabulary import ENDED

IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")
MAX_IMAGE_BYTES = 16 * MB
IMAGE_NAME_LENGTH = 16


class LinkTarget(NamedTuple):
    """Where a link leads on the site, and what is said beside it."""

    url: str | None  # None if there is nothing to link to, so that the text stays text
    flag: str = ""  # such as "rejected" or "does not hold"
    why: str = ""  # the reason for the flag
    is_item: bool = False


class TextLink(NamedTuple):
    """A piece of plain text that becomes a link."""

    start: int
    end: int
    shown: str
    target: LinkTarget
    is_url: bool = False


class PublishedImage(NamedTuple):
    """A picture of the record, with the name of its file on the site."""

    name: str
    data: bytes


class LinkResolver:
    """Resolves the links of one page, and collects the files that must be published with it.

    Only an item's page, whose context is given as `item_context`, can link to the record's items and numbers.
    """

    def __init__(self, root: Path, config: CitationConfig, ending: str, item_context: ItemContext | None) -> None:
        self.root = root
        self.ending = ending
        self.matcher = citation_matcher(config.shapes)
        self.files: dict[str, bytes] = {}  # by their names on the site
        self.source_stamps: dict[str, int | None] = {}  # of the record's files that were looked for, by path
        self._outside = OutsideLinker(config.remotes, config.issue_url)
        self._link_folders = [""]
        self._item_path = ""
        self._items_by_key: dict[str, CodeAndStatus | None] = {}
        self._numbers: dict[tuple[str, str | None, str], CitedNumber] = {}
        if item_context:
            item = item_context.item
            self._item_path = item.path
            self._link_folders = item_context.link_folders
            own_link = CodeAndStatus(item.code, status="")  # a page does not flag links to itself
            self._items_by_key = item_context.cards | {codes.normalise(item.code): own_link}
            self._numbers = {(number.entry, number.metric, number.text): number for number in item_context.numbers}

    def find_item(self, code: str) -> CodeAndStatus | None:
        """Return the item of this record that the page cites under a code, however that is written."""
        return self._items_by_key.get(codes.normalise(code))

    def may_hold_links(self, text: str) -> bool:
        """Say quickly whether `links_in` could find anything in a text."""
        return bool(self.matcher.may_cite(text) or "://" in text or self._outside.may_link(text))

    def links_in(self, text: str) -> Iterator[TextLink]:
        """Yield the codes, URLs, identifiers and issue numbers in plain text, in order."""
        links = [
            TextLink(start, end, text[start:end], _external_target(url))
            for start, end, url in self._outside.links_in(text)
        ]
        for match in self.matcher.pattern.finditer(text):
            cited = self.matcher.cited_item(match)
            target = self.resolve_item(cited) if cited else self.resolve_url(match[0], "")
            links.append(TextLink(match.start(), match.end(), shown_text(match), target, is_url=not cited))
        read_up_to = 0
        for link in sorted(links, key=lambda link: link.start):
            if link.start >= read_up_to:
                yield link
                read_up_to = link.end

    def resolve_item(self, cited: CitedItem) -> LinkTarget:
        """Return where a citation leads: to a page of this site, to another record, or nowhere."""
        item = self.find_item(cited.code)
        if item is None:
            return _external_target(self._outside.url_of(cited.code))
        status = item.status.lower()
        url = item.code + self.ending + urls.anchor(cited.anchor)
        return LinkTarget(url, flag=status if status in ENDED else "", is_item=True)

    def resolve_url(self, url: str, text: str) -> LinkTarget:
        """Return where a link with this URL and this text leads."""
        if cited := self.matcher.linked_item(url):
            return self.resolve_item(cited)
        if evidence := linked_evidence(url):
            id, metric = evidence
            return self._resolve_number(id, metric, text)
        if url.startswith("#"):
            return LinkTarget(urls.anchor(unquote(url.removeprefix("#"))) or None)
        for folder in self._link_folders:
            if journal_page := self._items_by_key.get(linked_file(folder, url) or ""):
                _, _, anchor = unquote(url).partition("#")
                return LinkTarget(journal_page.code + self.ending + urls.anchor(anchor), is_item=True)
        return _external_target(url)

    def _resolve_number(self, id: str, metric: str | None, text: str) -> LinkTarget:
        number = self._numbers.get((id, metric, text.replace("\n", " ")))
        if number is None:
            return LinkTarget(None)
        url = id + self.ending if number.known else None
        if number.fault:
            return LinkTarget(url, flag="does not hold", why=number.fault)
        if url and metric:
            metric_name, _, _ = metric.partition(".")
            url += f"#m-{metric_name}"
        return LinkTarget(url)

    def read_image(self, url: str) -> PublishedImage | None:
        """Read the picture that a URL names, or return None unless it is one that may be published."""
        return next(filter(None, (self._read_image_from(folder, url) for folder in self._link_folders)), None)

    def _read_image_from(self, folder: str, url: str) -> PublishedImage | None:
        relative_path = posixpath.normpath(posixpath.join(folder, unquote(url)))
        if is_absolute(url) or not relative_path.lower().endswith(IMAGE_ENDINGS) or "\0" in relative_path:
            return None
        stamp = file_stamp(self.root / relative_path)
        self.source_stamps[relative_path] = stamp  # even if it is missing, since the page changes when it appears
        if stamp is None:
            return None
        path = (self.root / relative_path).resolve()  # a symbolic link could lead anywhere, and to any kind of file
        if not path.is_relative_to(self.root) or not path.is_file():
            return None
        ending = path.suffix.lower()
        if ending not in IMAGE_ENDINGS or path.stat().st_size > MAX_IMAGE_BYTES:
            return None
        data = clean_svg(path.read_bytes()) if ending == ".svg" else path.read_bytes()
        digest = hashlib.sha256(self._item_path.encode() + data).hexdigest()
        return PublishedImage(f"media/{digest[:IMAGE_NAME_LENGTH]}{ending}", data)


def _external_target(url: str) -> LinkTarget:
    return LinkTarget(url if urls.SAFE_SCHEMES.match(url) else None)
