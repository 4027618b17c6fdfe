"""What a link or an image in a note leads to on the site. Both output formats go by this."""

import hashlib
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from holdsup.digests import file_stamp
from holdsup.files import MB
from holdsup.records.site import urls
from holdsup.records.text import codes
from holdsup.records.text.citing import CitationMatcher, CitedItem, is_absolute, linked_evidence
from holdsup.records.text.config import RecordConfig

IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")
MAX_IMAGE_BYTES = 16 * MB
ENDED = ("rejected", "superseded", "dissolved")


class Target(NamedTuple):
    url: str | None  # None: there is nothing to link to, and the text stays text
    flag: str = ""  # shown beside the link: "rejected", "stale"
    why: str = ""
    item: bool = False


class Links:
    def __init__(
        self,
        root: Path,
        path: str,
        citing: CitationMatcher,
        remotes: dict[str, str],
        cards: dict[str, Any],
        numbers: Sequence[Any],
        ending: str,
    ) -> None:
        self.root, self.path, self.citing, self.cards, self.ending = root, path, citing, cards, ending
        self._config = RecordConfig("", {}, remotes)
        self._numbers = {(name, metric, text): (known, fault) for text, name, metric, known, fault in numbers}
        self.files: dict[str, bytes] = {}  # images to publish
        self.uses: dict[str, int | None] = {}  # the stamps of the files that were looked at

    def to_item(self, cited: CitedItem) -> Target:
        key = codes.normalise(cited.code)
        if card := self.cards.get(key):
            code, status = card
            flag = status.lower() if status.lower() in ENDED else ""
            return Target(code + self.ending + urls.anchor(cited.anchor), flag, item=True)
        url = self._config.remote_url(cited.code)
        return Target(url if urls.SAFE_SCHEMES.match(url) else None)

    def to_url(self, url: str, text: str) -> Target:
        if cited := self.citing.linked(url):
            return self.to_item(cited)
        if evidence := linked_evidence(url):
            name, metric = evidence
            known, fault = self._numbers.get((name, metric, text.replace("\n", " ")), (False, None))
            fragment = f"#m-{metric.partition('.')[0]}" if metric and not fault else ""
            address = name + self.ending + fragment if known else None
            return Target(address, "does not hold", fault) if fault else Target(address)
        if url.startswith("#"):
            return Target(urls.anchor(unquote(url[1:])) or None)
        return Target(url if urls.SAFE_SCHEMES.match(url) else None)

    def image(self, url: str) -> tuple[str, bytes] | None:
        """A picture inside the record: its name on the site, and its bytes."""
        relative = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), unquote(url)))
        if is_absolute(url) or not relative.lower().endswith(IMAGES) or "\0" in relative:
            return None
        path = self.root / relative
        self.uses[relative] = file_stamp(path)
        if self.uses[relative] is None or not (real := path.resolve()).is_relative_to(self.root) or not real.is_file():
            return None
        if real.suffix.lower() not in IMAGES or real.stat().st_size > MAX_IMAGE_BYTES:
            return None
        data = real.read_bytes()
        return (f"media/{hashlib.sha256(self.path.encode() + data).hexdigest()[:16]}{real.suffix.lower()}", data)
