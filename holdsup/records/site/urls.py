"""Where every page lives. All pages are in one folder, so a link is a bare file name wherever the site is put."""

import hashlib
import re

from holdsup.records.text import codes

GROUP = 400  # items whose search data and previews share files
PAGE_ROWS = 1000
SAFE_SCHEMES = re.compile(r"(?:https?://|mailto:|ftp://)", re.IGNORECASE)


def slug(text: str) -> str:
    """A heading's anchor, as GitHub makes it."""
    return re.sub(r"[^\w\- ]", "", text.strip().lower()).replace(" ", "-")


def anchor(text: str | None) -> str:
    """A claim's anchor is its id, which no heading can have, since theirs are in lower case."""
    return f"#{codes.claim_id(text) or slug(text)}" if text else ""


def _word(text: str) -> str:
    """Any text as part of a file name that no other text has, even where case does not count."""
    if re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", text) and len(text) <= 40:
        return text
    plain = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40]
    return f"{plain}_{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:6]}"


def listing(what: str, *words: str, page: int = 0) -> str:
    """Without its ending. The dots keep it apart from any item's page."""
    return ".".join([what, *map(_word, words)]) + (f"~{page + 1}" if page else "")


def group(code: str) -> str:
    """site.js has the same rule."""
    prefix, _, tail = code.rpartition("-")
    return f"{prefix}-{int(tail) // GROUP if tail.isdigit() else 't'}"


def identifier_url(field: str, value: str) -> str | None:
    """Where a paper's arxiv, doi or url leads."""
    if SAFE_SCHEMES.match(value) and " " not in value:
        return value
    base = {"arxiv": "https://arxiv.org/abs/", "doi": "https://doi.org/"}.get(field)
    return base + re.sub(r"(?i)^(arxiv|doi):\s*", "", value) if base else None
