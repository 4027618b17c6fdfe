"""Finding what a link or an image in a note leads to on the site. Both output formats go by this."""

import copy
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from holdsup.records.site import urls
from holdsup.records.site.attachments import FileReader, PublishedFile
from holdsup.records.site.contexts import CitationConfig, ItemContext
from holdsup.records.site.ignored import IgnoredFiles
from holdsup.records.site.rows import CodeAndStatus, LinkedNote
from holdsup.records.text import codes
from holdsup.records.text.citing import (
    CitedItem,
    citation_matcher,
    is_absolute,
    linked_evidence,
    linked_file,
    shown_text,
)
from holdsup.records.text.events import Event, plain_text
from holdsup.records.text.outside_links import OutsideLinker
from holdsup.records.text.vocabulary import ENDED

_NO_NOTE = LinkedNote("", "", "", 0, {}, [], [], {})


class LinkTarget(NamedTuple):
    """Where a link leads on the site, and what is said beside it."""

    url: str | None  # None if there is nothing to link to, so that the text stays text
    flag: str = ""  # such as "rejected" or "does not hold"
    why: str = ""  # the reason for the flag
    item: str = ""  # the code of the page of this site, if it leads to an item or a journal's page


class TextLink(NamedTuple):
    """A piece of plain text that becomes a link."""

    start: int
    end: int
    shown: str
    target: LinkTarget
    is_url: bool = False


class LinkResolver:
    """Resolves the links of one page, and collects the files that must be published with it.

    Only an item's page, whose context is given as `item_context`, can link to the record's items, numbers and files.
    """

    def __init__(
        self, root: Path, config: CitationConfig, ending: str, item_context: ItemContext | None, ignored: IgnoredFiles
    ) -> None:
        self.root = root
        self.ending = ending
        self.matcher = citation_matcher(config.shapes)
        self.files: dict[str, bytes] = {}  # by their names on the site
        self.embedded = item_context.embedded if item_context else {}
        self._outside = OutsideLinker(config.remotes, config.issue_url)
        self._own_page = ""  # where an anchor alone leads; it is another page for an embedded note
        note = _own_note(item_context) if item_context else _NO_NOTE
        self._reader = FileReader(root, ignored, note.path)
        self.source_stamps = self._reader.source_stamps
        self._read_from(note)

    def _read_from(self, note: LinkedNote) -> None:
        self.code = note.code
        self.title = note.title
        self._link_folders = note.link_folders
        self._named_files = note.named_files
        own_link = CodeAndStatus(note.code, status="")  # a page does not flag links to itself
        self._items_by_key = note.cards | {codes.normalise(note.code): own_link} if note.code else {}
        self._numbers = {(number.entry, number.metric, number.text): number for number in note.numbers}

    def for_embedded(self, note: LinkedNote) -> "LinkResolver":
        """Return the resolver for a note that this page embeds. Its files are published with this page."""
        resolver = copy.copy(self)
        resolver._read_from(note)
        resolver._own_page = note.code + self.ending
        return resolver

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
        return LinkTarget(url, status if status in ENDED else "", "", item.code)

    def resolve_link(self, element: str, detail: Any, content: list[Event]) -> LinkTarget:
        """Return where a "Link" or a "WikiLink" element leads, given the detail of its opening event."""
        if element == "Link":
            url = detail["dest_url"]
            if cited := self.matcher.linked_item(url):
                return self.resolve_item(cited)
            return self.resolve_url(f"mailto:{url}" if detail["link_type"] == "Email" else url, plain_text(content))
        if detail.cited:
            return self.resolve_item(detail.cited)
        if detail.file:
            return self._file_target(self.find_named_file(detail.file), detail.anchor)
        return LinkTarget(self._own_page + urls.anchor(detail.anchor) or None)

    def resolve_url(self, url: str, text: str) -> LinkTarget:
        """Return where a link with this URL and this text leads."""
        if cited := self.matcher.linked_item(url):
            return self.resolve_item(cited)
        if evidence := linked_evidence(url):
            id, metric = evidence
            return self._resolve_number(id, metric, text)
        if url.startswith("#"):
            return LinkTarget(self._own_page + urls.anchor(unquote(url.removeprefix("#"))) or None)
        for folder in self._link_folders:
            if journal_page := self._items_by_key.get(linked_file(folder, url) or ""):
                _, _, anchor = unquote(url).partition("#")
                return LinkTarget(journal_page.code + self.ending + urls.anchor(anchor), item=journal_page.code)
        if is_absolute(url):
            return _external_target(url)
        _, _, fragment = url.partition("#")
        return self._file_target(self.find_file(url), fragment)

    def _file_target(self, file: PublishedFile | None, fragment: str) -> LinkTarget:
        """Return a link to a file. A fragment such as page=3 is kept."""
        if file is None:
            return LinkTarget(None)
        return LinkTarget(self.publish(file) + (f"#{fragment}" if fragment else ""))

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

    def find_file(self, url: str) -> PublishedFile | None:
        """Read the file that a relative URL names, or return None unless it is one that may be published."""
        if is_absolute(url):
            return None
        path = unquote(url.partition("#")[0].partition("?")[0])
        for folder in [""] if path.startswith("/") and self.code else self._link_folders:  # as GitHub reads /a/b.png
            if file := self._reader.read(posixpath.normpath(posixpath.join(folder, path.lstrip("/")))):
                return file
        return None

    def find_named_file(self, name: str) -> PublishedFile | None:
        """Read the file that a wiki link names. As in Obsidian, it may be beside the note or anywhere in the record."""
        paths = [posixpath.normpath(posixpath.join(folder, name.lstrip("/"))) for folder in self._link_folders]
        same_name = self._named_files.get(posixpath.basename(name).lower(), [])
        paths += [path for path in same_name if f"/{path}".lower().endswith("/" + name.lstrip("/").lower())]
        return next(filter(None, map(self._reader.read, paths)), None)

    def publish(self, file: PublishedFile) -> str:
        """Publish a file with this page, and return its URL."""
        self.files[file.name] = file.data
        return file.name


def _own_note(context: ItemContext) -> LinkedNote:
    item = context.item
    return LinkedNote(
        item.code,
        item.title,
        item.path,
        context.stamp,
        context.cards,
        context.numbers,
        context.link_folders,
        context.named_files,
    )


def _external_target(url: str) -> LinkTarget:
    return LinkTarget(url if urls.SAFE_SCHEMES.match(url) else None)
