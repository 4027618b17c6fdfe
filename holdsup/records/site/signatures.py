"""Hashing all that a page depends on, so that a page whose signature is unchanged need not be rendered again."""

import hashlib
import json
from itertools import chain
from pathlib import Path

from holdsup import __version__
from holdsup.records.site.contexts import (
    BacklinkListContext,
    ClaimListContext,
    Context,
    ItemContext,
    ItemListContext,
    SiteContext,
)
from holdsup.records.site.rows import BacklinkRow, CodeAndStatus, LinkRow
from holdsup.records.site.templates import SiteTemplates

SIGNATURE_LENGTH = 20
_SEPARATOR = "\0"
# It writes a named tuple as a list and a dataclass as a dict. Unlike pickle's, its output depends only on the values.
_ENCODER = json.JSONEncoder(default=vars, check_circular=False, separators=(",", ":"))


class PageHasher:
    """Hashes a page's context together with the site's, the format, the templates and the code of this package."""

    def __init__(self, site: SiteContext, templates: SiteTemplates, format: str) -> None:
        self._shared_digest = hashlib.sha256(json.dumps([__version__, format, site, list(templates.paths)]).encode())
        source_code = sorted(Path(__file__).parent.glob("*.py"))
        for path in [*templates.paths.values(), *source_code]:
            self._shared_digest.update(path.read_bytes())

    @property
    def setting(self) -> str:
        """The hash of all that every page depends on."""
        return self._shared_digest.hexdigest()

    def signature(self, context: Context) -> str:
        """Return a hash that is the same for equal contexts in any process, and differs for different ones."""
        digest = self._shared_digest.copy()
        digest.update(_serialise(context).encode())
        return digest.hexdigest()[:SIGNATURE_LENGTH]


def short_hash(value: object) -> str:
    """Return a hash of plain data, named tuples and dataclasses that is the same in any process."""
    return hashlib.sha256(_ENCODER.encode(value).encode()).hexdigest()[:SIGNATURE_LENGTH]


def _serialise(context: Context) -> str:
    """Write a context as JSON, apart from its bulky fields, whose texts are joined and put after that.

    Those fields are most of a site's data, and joining takes half the time of writing their many small rows as JSON.
    """
    fields = vars(context).copy()
    texts: list[str] = []
    for name, field_texts in _bulky_fields(context).items():
        fields[name] = len(field_texts)
        texts += field_texts
    joined = _SEPARATOR.join(texts)
    a_text_holds_separator = joined.count(_SEPARATOR) > max(0, len(texts) - 1)
    if a_text_holds_separator:  # then two different contexts could be joined alike
        return _ENCODER.encode(context)
    return _ENCODER.encode(fields) + joined


def _bulky_fields(context: Context) -> dict[str, list[str]]:
    """Return all the texts in each of a context's fields that hold many rows of text alone, by the field's name."""
    match context:
        case ItemContext():
            return {
                "cards": _cited_texts(context.cards),
                "links": _link_texts(context.links),
                "backlinks": _backlink_texts(context.backlinks),
                "claims": list(chain.from_iterable(context.claims)),
            }
        case BacklinkListContext():
            return {"rows": _backlink_texts(context.rows)}
        case ItemListContext() | ClaimListContext():
            return {"rows": list(chain.from_iterable(context.rows))}
    return {}


def _cited_texts(items_by_key: dict[str, CodeAndStatus | None]) -> list[str]:
    texts: list[str] = []
    for key, item in items_by_key.items():
        texts += (key, item.code, item.status) if item else (key, "", "")
    return texts


def _link_texts(links: list[LinkRow]) -> list[str]:
    texts: list[str] = []
    for link in links:
        card = link.card
        texts += (link.relation, card.code, card.title, card.status)
    return texts


def _backlink_texts(backlinks: list[BacklinkRow]) -> list[str]:
    texts: list[str] = []
    for backlink in backlinks:
        card = backlink.card
        texts += (backlink.relation, card.code, card.title, card.status, backlink.context)
    return texts
