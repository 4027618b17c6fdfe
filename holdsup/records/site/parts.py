"""Remembering what each part of the site read, and finding the parts that the record's changes reach."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypedDict

from holdsup.records.graph.changes import changes_since, latest_update
from holdsup.records.site.catalogue import Catalogue
from holdsup.records.site.pages import Page


class Part(NamedTuple):
    """Pages that are gathered together, such as an item's own and the list of its backlinks."""

    name: str
    gather: Callable[[], Iterable[Page]]  # it depends only on the name, and on what it reads in the catalogue


class StoredParts(TypedDict):
    """What is kept from one build to the next."""

    setting: str  # the hash of the format, the config, the templates and this code
    update: str  # the token of the graph's last update
    fingerprints: dict[str, str]
    facts: dict[str, str]  # that each part read, one to a line
    pages: dict[str, list[str]]  # the names of each part's


class PartTracker:
    """Knows the parts of the previous build, and collects those of this one in `current`."""

    def __init__(self, catalogue: Catalogue, setting: str, previous: StoredParts | None) -> None:
        self._catalogue = catalogue
        graph = catalogue.state.graph
        fingerprints = catalogue.fingerprints()
        self.current = StoredParts(
            setting=setting, update=latest_update(graph), fingerprints=fingerprints, facts={}, pages={}
        )
        self._previous: StoredParts | None = None  # while it is not known what has changed since
        self._changed: set[str] = set()
        if previous is None or previous["setting"] != setting:
            return
        changed = changes_since(graph, previous["update"])
        if changed is not None:
            changed.update(name for name, _ in fingerprints.items() ^ previous["fingerprints"].items())
            self._changed = set(_as_text(changed).splitlines())  # as they are stored, even if a path holds a line end
            self._previous = previous

    def keep_if_unreached(self, part: Part, keep_pages: Callable[[list[str]], bool]) -> bool:
        """Keep a part if nothing that it read has changed, and its pages can be kept. Say whether it is."""
        if self._previous is None or part.name not in self._previous["facts"]:
            return False
        facts = self._previous["facts"][part.name]
        page_names = self._previous["pages"][part.name]
        if not self._changed.isdisjoint(facts.splitlines()) or not keep_pages(page_names):
            return False
        self.current["facts"][part.name] = facts
        self.current["pages"][part.name] = page_names
        return True

    def gather(self, part: Part) -> list[Page]:
        """Gather a part's pages, and note what was read for them."""
        with self._catalogue.noting_reads() as facts:
            pages = list(part.gather())
        self.current["facts"][part.name] = _as_text(facts)
        self.current["pages"][part.name] = [page.name for page in pages]
        return pages


def _as_text(facts: Iterable[str]) -> str:
    return "\n".join(facts)
