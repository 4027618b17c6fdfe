"""What several kinds of page need to know of the record, read from the graph once."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TypeVar

from holdsup.records.checks.state import RecordState
from holdsup.records.checks.verdicts import Checker
from holdsup.records.graph.claims import list_claims
from holdsup.records.graph.items import Item, all_tags, items_where
from holdsup.records.graph.journals import journal_pages
from holdsup.records.site.rows import ItemCard

Value = TypeVar("Value")


class Catalogue:
    """The record's items and journal pages, with their cards, tags, verdicts and claims.

    Each dict is by code unless it says not.
    """

    def __init__(self, state: RecordState) -> None:
        self.state = state
        self.items: dict[str, Item] = {}
        for item in [*items_where(state.graph), *journal_pages(state.graph)]:
            self.items.setdefault(item.code, item)  # of two files with one code, the first
        self.cards = {code: ItemCard(code, item.title, item.status) for code, item in self.items.items()}
        self.tags = all_tags(state.graph)
        self.board = Checker(state).board()
        self.reports = {report.code: report for report in self.board.items}
        self.claims = [claim for claim in list_claims(state.graph) if claim.note in self.items]
        self.claims_by_note = group_by(self.claims, attrgetter("note"))

        # A file that was saved too recently has no stamp to trust. A random one makes it count as changed.
        stored_stamps = state.graph.rows("SELECT path, stamp FROM files WHERE search_row")
        self.stamps_by_path: dict[str, int | str] = {
            path: stamp or os.urandom(8).hex() for path, stamp in stored_stamps
        }


def group_by(values: Iterable[Value], key: Callable[[Value], str]) -> dict[str, list[Value]]:
    """Group values by a key, keeping their order."""
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return dict(groups)
