"""Gathering the data that the site's scripts load: for search, previews, filters and the graph.

Items are in groups by number, and entries by the first digit of their ids. Each kind of data about a group is a part
of its own, so that an edit reaches only those that it changes.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from holdsup.records.evidence.entry import Entry
from holdsup.records.graph.changes import EVIDENCE
from holdsup.records.site import urls
from holdsup.records.site.catalogue import Catalogue, group_by
from holdsup.records.site.contexts import (
    CardsContext,
    ClaimDataContext,
    DataContext,
    EntrySearchContext,
    SearchGroupContext,
)
from holdsup.records.site.evidence_pages import EvidencePages
from holdsup.records.site.pages import Page
from holdsup.records.site.parts import Part
from holdsup.records.site.private_names import for_publishing
from holdsup.records.site.rows import EntryRow, SearchedFile
from holdsup.records.site.searching import SearchedItem
from holdsup.records.site.signatures import short_hash
from holdsup.records.text import codes
from holdsup.records.text.config import Scheme
from holdsup.records.text.items import as_list
from holdsup.records.text.rule_checks import Fields, effective_fields
from holdsup.records.text.tags import tag_key

ALWAYS_FILTERED = ("", "tags", "status")  # as an axis, these need no filter of their own
MAX_SEARCHED_INPUTS = 40  # as many as an entry's page shows


class DataPages:
    """Gathers the files of the folder `search`."""

    def __init__(self, catalogue: Catalogue, evidence: EvidencePages) -> None:
        self.catalogue = catalogue
        self.state = catalogue.state
        self._evidence = evidence
        self._item_groups = group_by(catalogue.schemes_by_code, urls.group_name)
        self._entry_groups = group_by(self.state.entries, urls.group_name)

    def parts(self) -> Iterator[Part]:
        """Yield the parts. A group's members are in the names of its parts, so a new member makes new parts."""
        yield Part(f"groups {short_hash([*self._item_groups, *self._entry_groups])}", self._list_of_groups)
        for group, members in self._item_groups.items():
            name = f"{group} {short_hash(members)}"
            yield Part(f"search {name}", partial(self._texts, group, members))
            yield Part(f"cards {name}", partial(self._cards, group, members))
            yield Part(f"claims {name}", partial(self._claims, group, members))
        for group, ids in self._entry_groups.items():
            yield Part(f"entries {group}", partial(self._entries, group, ids))

    def _list_of_groups(self) -> Iterator[Page]:
        self.catalogue.depend_on("tags")
        schemes = self.catalogue.schemes_by_code
        spellings = self.catalogue.tag_spellings
        data = {
            "items": [(group, schemes[members[0]]) for group, members in self._item_groups.items()],
            "entries": sorted(self._entry_groups),
            "tags": sorted((key, tag) for key, tag in spellings.items() if tag != key),
        }
        yield Page("search/groups", DataContext(data))

    def _texts(self, group: str, members: list[str]) -> Iterator[Page]:
        catalogue = self.catalogue
        files = [
            SearchedFile(code, catalogue.items[code].path, catalogue.stamps[code], catalogue.tags.get(code) or [])
            for code in members
        ]
        yield Page(f"search/{group}", SearchGroupContext(group, files))

    def _claims(self, group: str, members: list[str]) -> Iterator[Page]:
        claims = [claim for code in members for claim in self.catalogue.claims.get(code) or ()]
        yield Page(f"search/{group}.claims", ClaimDataContext(claims))

    def _cards(self, group: str, members: list[str]) -> Iterator[Page]:
        yield Page(f"search/{group}.cards", CardsContext([self._card(code) for code in members]))

    def _card(self, code: str) -> dict[str, Any]:
        """Return what lists show of an item, and filter it by."""
        catalogue = self.catalogue
        card: dict[str, Any] = catalogue.cards[code]._asdict()
        card["scheme"] = catalogue.schemes_by_code[code]
        if report := catalogue.reports.get(code):
            card["verdict"] = report.verdict
        if tags := catalogue.tags.get(code):
            card["tags"] = list(map(tag_key, tags))
        scheme = self.state.config.schemes.get(card["scheme"])
        if scheme and scheme.axis not in ALWAYS_FILTERED:
            card["axis"] = {scheme.axis: self._axis_values(scheme, code)}
        return card

    def _axis_values(self, scheme: Scheme, code: str) -> list[str]:
        fields = effective_fields(scheme.rules, self.catalogue.items[code].fields, self._fields_of)
        values = as_list(fields.get(scheme.axis))
        if scheme.axis in scheme.references:  # an item is one value, however its code is spelt
            return [self.catalogue.codes.get(codes.normalise(value)) or value for value in values]
        return values

    def _fields_of(self, written_code: str) -> Fields:
        code = self.catalogue.codes.get(codes.normalise(written_code))
        return self.catalogue.items[code].fields if code else {}

    def _entries(self, group: str, ids: list[str]) -> Iterator[Page]:
        self.catalogue.depend_on(EVIDENCE)
        cards = []
        searched = []
        for id in ids:
            entry = self.state.entries[id]
            row = self._evidence.row(entry)
            cards.append(_entry_card(entry, row))
            searched.append(_searched_entry(entry, row, self.state.staleness.reason(id)))
        yield Page(f"search/{group}.cards", CardsContext(cards))
        yield Page(f"search/{group}", EntrySearchContext(group, searched))


def _entry_title(row: EntryRow) -> str:
    return f"{row.kind} of {row.model}" if row.model else row.kind


def _entry_card(entry: Entry, row: EntryRow) -> dict[str, Any]:
    return {
        "code": row.id,
        "title": _entry_title(row),
        "status": row.state,
        "scheme": "evidence",
        "kind": row.kind,
        "model": row.model,
        "origin": row.origin,
        "created": entry.created,
        "places": [(place.code, place.claim, place.card is not None) for place in row.places],
    }


def _searched_entry(entry: Entry, row: EntryRow, reason: str) -> SearchedItem:
    """Return an entry's facets, metrics and inputs as text, and its attachments and parents as relations."""
    inputs = [f"input {each['path']}" for each in entry.inputs[:MAX_SEARCHED_INPUTS]]
    facets, metrics, inputs, reason = for_publishing((entry.facets, entry.metrics, inputs, reason), entry)
    summary = " · ".join(f"{name} {value}" for name, value in facets.items())
    places = [f"{place.code}#{place.claim}" if place.claim else place.code for place in row.places]
    relations = [(entry.id, "attached to", codes.normalise(place.code)) for place in row.places]
    relations += [(entry.id, "made from", parent["id"]) for parent in entry.parents]
    return SearchedItem(
        code=entry.id,
        title=_entry_title(row),
        summary=reason or summary,
        short_text=summary,
        body="\n".join([*(f"{name} {metric}" for name, metric in metrics.items()), *inputs]),
        fields=" · ".join(filter(None, [row.state, reason, *places])),
        keys=[entry.id],
        identifiers=[],
        claims=[],
        cites=[],
        relations=relations,
    )
