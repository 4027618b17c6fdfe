"""Where every page lives. All pages are in one folder, so a link is a bare file name wherever the site is put."""

import functools
import hashlib
import re

from holdsup.records.evidence.ids import ID_PATTERN, ID_PREFIX
from holdsup.records.text import codes
from holdsup.records.text.anchors import slug
from holdsup.records.text.tags import tag_key

GROUP_SIZE = 100  # items whose search data and previews share files
SAFE_SCHEMES = re.compile(r"(?:https?://|mailto:|ftp://)", re.IGNORECASE)
_MAX_NAME_PART_LENGTH = 40
_HASH_LENGTH = 6
_IDENTIFIER_SITES = {"arxiv": "https://arxiv.org/abs/", "doi": "https://doi.org/"}


def anchor(text: str | None) -> str:
    """Return the `#...` that leads to a claim, a heading or a ^block, or an empty string if there is no text.

    A claim's anchor is its id. No heading can have that anchor, since theirs are in lower case.
    """
    if not text:
        return ""
    if text.startswith("^"):
        return f"#^{slug(text)}"
    return f"#{codes.claim_id(text) or slug(text)}"


def citation_anchor(code: str, number: int) -> str:
    """Return the anchor of a page's first, second or later citation of an item. No heading's anchor holds a colon."""
    return f"cite:{code}:{number}"


def listing_name(what: str, *words: str, page: int = 0) -> str:
    """Return the file name of a page that lists items, without its ending. Pages count from 0.

    The dots between the words keep it apart from any item's page.
    """
    if what == "tag":
        words = tuple(map(tag_key, words))
    name = ".".join([what, *map(_file_name_part, words)])
    return f"{name}~{page + 1}" if page else name


@functools.lru_cache(4096)  # every page links to the same few lists
def _file_name_part(text: str) -> str:
    """Turn any text into a part of a file name that no other text gives, even where letter case does not count."""
    is_already_safe = re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", text) and len(text) <= _MAX_NAME_PART_LENGTH
    if is_already_safe:
        return text
    readable = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()
    return f"{readable[:_MAX_NAME_PART_LENGTH]}_{digest[:_HASH_LENGTH]}"


def group_name(code: str) -> str:
    """Return the name of the group whose files hold an item's or an entry's data. cards.js has the same rule."""
    prefix, _, number = code.rpartition("-")
    if code.startswith(ID_PREFIX) and re.fullmatch(ID_PATTERN, code):
        return f"{prefix}-{number[0]}"
    if number.isdigit() and number.isascii():
        return f"{prefix}-{int(number) // GROUP_SIZE}"
    journal_month = re.match(r"[0-9]{4}\.[0-9]{2}", number)
    return f"{prefix}-{journal_month[0] if journal_month else 't'}"


def identifier_url(field: str, value: str) -> str | None:
    """Return the URL that a field such as a paper's `arxiv`, `doi` or `url` leads to, or None."""
    if SAFE_SCHEMES.match(value) and " " not in value:
        return value
    if field not in _IDENTIFIER_SITES:
        return None
    identifier = re.sub(r"(?i)^(arxiv|doi):\s*", "", value)
    return _IDENTIFIER_SITES[field] + identifier
