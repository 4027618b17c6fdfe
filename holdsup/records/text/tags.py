"""Telling when two tags are the same one."""

import functools
import unicodedata

_CACHED_TAGS = 2**14


@functools.lru_cache(_CACHED_TAGS)
def tag_key(tag: str) -> str:
    """Return what all spellings of a tag share. Letter case does not count, nor how an accent was typed."""
    return unicodedata.normalize("NFC", tag.casefold())
