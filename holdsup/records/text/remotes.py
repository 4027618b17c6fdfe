"""The codes of other records and archives, such as ANTH-LIT-613 and DOI:10.1000/x, and their URLs."""

import re
from typing import NamedTuple

from holdsup.records.text.codes import NUMBER_PATTERN, padded
from holdsup.records.text.placeholders import fill

ANY_SCHEME = ""
_ITEM_CODE = rf"[A-Z][A-Z0-9]*-{NUMBER_PATTERN}"


class Remote(NamedTuple):
    """Another record, whose items have codes like ours; or an archive, whose identifiers match `uid`."""

    opening: str  # its prefix and its delimiter, such as ANTH- or DOI:
    uid: str  # a regular expression, or ""
    urls: dict[str, str]  # templates, by its scheme's prefix or ANY_SCHEME
    issue_url: str  # a template with {n}, or ""

    def holds(self, code: str) -> bool:
        """Say whether a code is one of this remote's."""
        return self._match(code) is not None

    def url(self, code: str) -> str:
        """Return the URL of one of its codes, or an empty string if the config does not give it."""
        match = self._match(code)
        if match is None:
            return ""
        if self.uid:
            values = {str(number): text for number, text in enumerate([match[0], *match.groups()])}
            return fill(self.urls.get(ANY_SCHEME, ""), values | {"uid": match[0]}) or ""
        item_code = padded(match[0])
        prefix, _, number = item_code.rpartition("-")
        template = self.urls.get(prefix) or self.urls.get(ANY_SCHEME, "")
        values = {"code": item_code, "filename": f"{item_code}.md", "prefix": prefix}
        return fill(template, values | {"number": number.lstrip("0") or "0"}) or ""

    def _match(self, code: str) -> re.Match[str] | None:
        if code[: len(self.opening)].upper() != self.opening:
            return None
        rest = code[len(self.opening) :]
        return re.fullmatch(self.uid, rest) if self.uid else re.fullmatch(_ITEM_CODE, rest, re.IGNORECASE)
