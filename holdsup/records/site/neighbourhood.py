"""Laying out an item's local graph. It is done here so that the page needs no script and cannot freeze a tab."""

import math
from typing import NamedTuple

from holdsup.records.graph.links import CITES
from holdsup.records.site.contexts import ItemContext
from holdsup.records.site.rows import BacklinkRow, LinkRow

MAX_NEIGHBOURS = 14
MAX_ON_A_SIDE = MAX_NEIGHBOURS // 2
DRAWN_STATES = ("current", "stale")  # of evidence

# Sizes are in the units of the SVG.
WIDTH = 300
ROW_HEIGHT = 25
MIN_ROWS = 2
VERTICAL_MARGINS = 16
MAX_REACH = 54  # from the centre to a node on the same level
ARC_RADIANS = 1.7  # the angle that a side's arc would span over the whole height


class GraphNode(NamedTuple):
    """A neighbour, with its place in the drawing."""

    code: str
    relation: str
    title: str
    x: int
    y: int
    on_right: bool


class LocalGraph(NamedTuple):
    """The drawing of an item's neighbours. The item itself is at x and y."""

    nodes: list[GraphNode]
    width: int
    height: int
    x: int
    y: int


class _Neighbour(NamedTuple):
    relation: str
    title: str


_Neighbours = dict[str, _Neighbour]  # by code


def lay_out(context: ItemContext) -> LocalGraph:
    """Fan out what an item refers to on the right; and what refers to it, with its evidence, on the left."""
    left, right = _choose_neighbours(context)
    height = max(len(left), len(right), MIN_ROWS) * ROW_HEIGHT + VERTICAL_MARGINS
    nodes = _place_on_arc(left, height, on_right=False) + _place_on_arc(right, height, on_right=True)
    return LocalGraph(nodes, WIDTH, height, x=WIDTH // 2, y=height // 2)


def _choose_neighbours(context: ItemContext) -> tuple[_Neighbours, _Neighbours]:
    """Return the left and the right side. Named relations get a place first, then evidence, then mentions."""
    left: _Neighbours = {}
    right: _Neighbours = {}

    def add(side: _Neighbours, code: str, relation: str, title: str) -> None:
        if len(side) < MAX_ON_A_SIDE and code not in left and code not in right:
            side[code] = _Neighbour(relation, title)

    for code, link in _named_relations(context.links).items():
        add(right, code, link.relation, link.card.title)
    for code, link in _named_relations(context.backlinks).items():
        add(left, code, link.relation, link.card.title)
    drawn_evidence = {card.id: card for card in context.evidence if card.known and card.state in DRAWN_STATES}
    for id, card in drawn_evidence.items():
        add(left, id, card.stance, card.kind)
    for link in context.links:
        add(right, link.card.code, CITES, link.card.title)
    for link in context.backlinks:
        add(left, link.card.code, CITES, link.card.title)
    return left, right


def _named_relations(links: list[LinkRow] | list[BacklinkRow]) -> dict[str, LinkRow | BacklinkRow]:
    """Return the first link with a named relation to each item, by its code. The last items come first."""
    return {link.card.code: link for link in links[::-1] if link.relation != CITES}


def _place_on_arc(neighbours: _Neighbours, height: int, on_right: bool) -> list[GraphNode]:
    direction = 1 if on_right else -1
    middle_row = (len(neighbours) - 1) / 2
    nodes = []
    for row, (code, neighbour) in enumerate(sorted(neighbours.items())):
        y_offset = (row - middle_row) * ROW_HEIGHT
        x_offset = MAX_REACH * math.cos(y_offset / height * ARC_RADIANS) * direction
        x = round(WIDTH / 2 + x_offset)
        y = round(height / 2 + y_offset)
        nodes.append(GraphNode(code, neighbour.relation, neighbour.title, x, y, on_right))
    return nodes
