"""Recognising a paper's arXiv id or DOI, however it is typed."""

import re
from typing import NamedTuple
from urllib.parse import unquote

IDENTIFYING_FIELDS = ("arxiv", "doi", "url")
ARXIV_ID = r"(?:[0-9]{4}\.[0-9]{4,5}|[a-z-]+(?:\.[a-z]{2})?/[0-9]{7})"
_ARXIV = re.compile(
    r"(?:(?:https?://)?(?:\w+\.)?arxiv\.org/(?:abs|pdf|html)/|arxiv[:. -]\s*)?"
    rf"(?P<id>{ARXIV_ID})(?:v[0-9]+)?(?:\.pdf)?/?(?:[?#].*)?",
    re.IGNORECASE,
)
_DOI = re.compile(
    r"(?:(?:https?://)?(?:\w+\.)?doi\.org/|doi[: ]\s*)?(?P<id>10\.[0-9]+(?:\.[0-9]+)*/\S+)", re.IGNORECASE
)
_DOI_OF_ARXIV = "10.48550/"


class Identifier(NamedTuple):
    """An arXiv id without its version, or a DOI."""

    field: str  # arxiv or doi
    value: str

    @property
    def key(self) -> str:
        """What is the same for all identifiers of one paper at arXiv, and for all spellings of one DOI."""
        within_doi = read_identifier(self.value.removeprefix(_DOI_OF_ARXIV)) if self.field == "doi" else None
        return (within_doi or self).value.casefold()


def read_identifier(text: str) -> Identifier | None:
    """Return the identifier that a text is, whether it is bare, has a label or is a URL."""
    text = unquote(text.strip())
    if match := _ARXIV.fullmatch(text):
        return Identifier("arxiv", match["id"])
    if match := _DOI.fullmatch(text):
        return Identifier("doi", match["id"])
    return None
