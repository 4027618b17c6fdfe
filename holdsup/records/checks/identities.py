"""What an act stores of its item, and the doubts that arise when an item is retitled, renumbered or deleted."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from holdsup.digests import json_hash
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.log import Act, ItemIdentity
from holdsup.records.graph.items import Item, find_item
from holdsup.records.graph.naming import condition_source
from holdsup.records.graph.owners import is_retyping, new_namesakes


def item_identity(state: RecordState, item: Item) -> ItemIdentity:
    """Describe an item as it is now, for an act to store."""
    names = state.names
    condition = condition_source(item.promote_when, item.checks_json)
    return ItemIdentity(
        title=item.title,
        condition=names.condition_hash(condition),
        namesakes=[code for code in names.titled(item.title) if code != item.code],
        lookalikes=sorted(map(names.title_hash, names.titles_with_condition(condition) - {item.title})),
    )


def checks_text(item: Item) -> str:
    """Return an item's checks as JSON, without their lines."""
    return json.dumps(item.checks.to_json(with_lines=False), sort_keys=True)


def checks_fingerprints(state: RecordState, item: Item) -> set[str]:
    """Return the fingerprint of an item's checks, and those that they had before codes in them were numbered."""
    return {json_hash(json.loads(text))[:16] for text in state.names.earlier_spellings(checks_text(item))}


def _condition_hash(state: RecordState, item: Item) -> str:
    return state.names.condition_hash(condition_source(item.promote_when, item.checks_json))


class Doubt(NamedTuple):
    """Acts that name one item, of which it is not certain which item it is today."""

    holder: str  # the code under which the ledger has them; no item may have it
    title: str | None  # that the item had; acts in format 1 do not say
    acts: list[Act]


class DoubtFinder:
    """Finds the acts whose item is in doubt, and the items that they may be about."""

    def __init__(self, state: RecordState) -> None:
        self.state = state

    @cached_property
    def doubts(self) -> list[Doubt]:
        """Every doubt in the record."""
        ledger = self.state.ledger
        doubts = []
        for holder, acts in ledger.acts_by_item():
            by_title = defaultdict(list)
            for act in acts:
                if ledger.owner_of(act).in_doubt or self._has_rival(holder, act):
                    identity = ledger.last_word_on(act).get("item")
                    by_title[identity["title"] if identity else None].append(act)
            doubts += [Doubt(holder, title, doubted) for title, doubted in by_title.items()]
        return doubts

    @cached_property
    def _doubts_by_holder(self) -> dict[str, list[Doubt]]:
        by_holder = defaultdict(list)
        for doubt in self.doubts:
            by_holder[doubt.holder].append(doubt)
        return by_holder

    def doubts_on(self, code: str) -> list[Doubt]:
        """List the doubts about the acts that are held under a code."""
        return self._doubts_by_holder.get(code, [])

    def _has_rival(self, holder: str, act: Act) -> bool:
        """Say whether a second item has come to have the same title, and is more like the one in the act."""
        ledger = self.state.ledger
        if len(ledger.adoptions.get(act["name"], ())) > 1:  # on two branches
            return len({ledger.target_of(adoption).code for adoption in ledger.adoptions[act["name"]]}) > 1
        identity = ledger.last_word_on(act).get("item")
        if identity is None or len(self.state.names.titled(identity["title"])) < 2:
            return False
        if self._has_condition(holder, identity):
            return False
        return any(self._has_condition(code, identity) for code in new_namesakes(self.state.names, identity))

    def _has_condition(self, code: str, identity: ItemIdentity) -> bool:
        item = find_item(self.state.graph, code)
        return item is not None and _condition_hash(self.state, item) == identity["condition"]

    def may_belong_to(self, item: Item) -> Iterator[Doubt]:
        """Yield the doubts under other codes whose acts may be about this item."""
        for doubt in self.doubts:
            if doubt.holder != item.code and any(self.resembles(item, act) for act in doubt.acts):
                yield doubt

    def resembles(self, item: Item, act: Act) -> bool:
        """Say whether an item may be the one that an act was about."""
        ledger = self.state.ledger
        names = self.state.names
        if any(ledger.target_of(adoption).code == item.code for adoption in ledger.adoptions.get(act["name"], ())):
            return True
        identity = ledger.last_word_on(act).get("item")
        if identity is None:
            return bool(item.checks_json) and act.get("checks") in checks_fingerprints(self.state, item)
        if item.code in new_namesakes(names, identity):
            return True
        is_namesake = item.code in names.titled(identity["title"])
        if is_namesake or names.title_hash(item.title) in identity["lookalikes"]:  # it was there, and was another
            return False
        has_same_condition = bool(identity["condition"]) and _condition_hash(self.state, item) == identity["condition"]
        return has_same_condition or is_retyping(names, item.title, identity["title"])
