"""Remembering what each part of the site read, and finding the parts that the record's changes reach."""

import zlib
from array import array
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from holdsup.records.graph.changes import changes_since, latest_update
from holdsup.records.site.build_cache import Build, Stored
from holdsup.records.site.catalogue import Catalogue
from holdsup.records.site.pages import Page

_UNSIGNED_32_BITS = "I"


class Part(NamedTuple):
    """Pages that are gathered together, such as an item's own and the list of its backlinks."""

    name: str
    gather: Callable[[], Iterable[Page]]  # it depends only on the name, and on what it reads in the catalogue


class PartTracker:
    """Knows what the parts of the previous build read, and collects the same for this one in `facts_by_part`."""

    def __init__(self, catalogue: Catalogue, setting: str, previous: Stored) -> None:
        self._catalogue = catalogue
        self._hash = cache(_hash_of_fact)
        graph = catalogue.state.graph
        self.build = Build(setting, latest_update(graph), catalogue.fingerprints())
        self.facts_by_part: dict[str, bytes] = {}
        self._previous_facts: dict[str, bytes] = {}  # it stays empty unless we know what has changed since
        self._changed: set[int] = set()
        if previous.build is None or previous.build.setting != setting:
            return
        changed = changes_since(graph, previous.build.update)
        if changed is not None:
            changed.update(fact for fact, _ in self.build.fingerprints.items() ^ previous.build.fingerprints.items())
            self._changed = set(map(self._hash, changed))
            self._previous_facts = previous.parts

    def keep_if_unreached(self, part: Part) -> bool:
        """Keep a part if nothing that it read has changed. Say whether it is kept."""
        facts = self._previous_facts.get(part.name)
        if facts is None or (self._changed and not self._changed.isdisjoint(array(_UNSIGNED_32_BITS, facts))):
            return False
        self.facts_by_part[part.name] = facts
        return True

    def gather(self, part: Part) -> list[Page]:
        """Gather a part's pages, and note what was read for them."""
        with self._catalogue.noting_reads() as facts:
            pages = list(part.gather())
        self.facts_by_part[part.name] = array(_UNSIGNED_32_BITS, map(self._hash, facts)).tobytes()
        return pages


def _hash_of_fact(fact: str) -> int:
    """Return a short hash. When two facts share one, a part is only gathered needlessly."""
    return zlib.crc32(fact.encode(errors="replace"))
