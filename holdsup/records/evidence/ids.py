"""How an entry is named: its id, and the ways in which people may type it."""

import re
from typing import Any

from holdsup.digests import json_hash

ID_PREFIX = "ev-"
ID_PATTERN = ID_PREFIX + "[0-9a-f]{10}"
KIND_PREFIX = "kind:"
_REFERENCE = re.compile(r"ev-[0-9a-f]*|[0-9a-f]{4,10}|kind:.*")


def id_of(document: Any) -> str:
    """Return the id of the entry with this evidence.json."""
    return ID_PREFIX + json_hash(document)[:10]


def names_entry(text: str) -> bool:
    """Say whether text is meant as an entry: an id or its start, with or without `ev-`, or `kind:KIND`."""
    return bool(_REFERENCE.fullmatch(text.strip().lower()))
