"""Telling when two tags are the same one."""

import unicodedata


def tag_key(tag: str) -> str:
    """Return what all spellings of a tag share. Letter case does not count, nor how an accent was typed."""
    return unicodedata.normalize("NFC", tag.casefold())
