"""Choosing and laying out an item's local graph. It is done here so that the page needs no script for it."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from holdsup.records.graph.links import CITES
from holdsup.records.site.lookups import Edges
from holdsup.records.site.rows import EvidenceCard, GraphSide, Neighbour, Neighbourhood
from holdsup.records.text.config import RecordConfig

MAX_ON_A_SIDE = 7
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


def converse_relations(config: RecordConfig) -> set[str]:
    """Return the relations that only say another from its far end, as `extended_by` says `extends`."""
    converses = set()
    for scheme in config.schemes.values():
        for field, reference in scheme.relations.items():
            if reference.backward:
                converses.add(field)
            elif reference.converse and reference.converse != field:
                converses.add(reference.converse)
    return converses


def choose_neighbours(
    edges: Edges, evidence: Sequence[EvidenceCard], converses: Collection[str], title_of: Callable[[str], str]
) -> Neighbourhood:
    """Choose what is drawn on each side. Named relations get a place first, then evidence, then mentions.

    An item with a named relation is drawn only on the side of that relation.
    """
    outgoing: dict[str, str] = {}  # the relation, by code
    incoming: dict[str, str] = {}
    sides = ((outgoing, edges.links), (incoming, edges.backlinks))
    for side, side_edges in sides:
        for edge in side_edges:
            if edge[0] != CITES and edge[0] not in converses:
                side.setdefault(edge[1], edge[0])
    named = outgoing.keys() | incoming.keys()
    entries = {card.id: card for card in evidence if card.known and card.state in DRAWN_STATES}
    for id, card in entries.items():
        incoming[id] = card.stance if card.state == "current" else card.state
    for side, side_edges in sides:
        side.update({edge[1]: CITES for edge in side_edges if edge[0] == CITES and edge[1] not in named})

    def shown(side: dict[str, str]) -> GraphSide:
        neighbours = [
            Neighbour(code, side[code], entries[code].kind if code in entries else title_of(code))
            for code in list(side)[:MAX_ON_A_SIDE]
        ]
        return GraphSide(neighbours, left_out=len(side) - len(neighbours))

    return Neighbourhood(shown(incoming), shown(outgoing))


def lay_out(neighbours: Neighbourhood) -> LocalGraph:
    """Fan out what an item refers to on the right; and what refers to it, with its evidence, on the left."""
    left = neighbours.incoming.shown
    right = neighbours.outgoing.shown
    height = max(len(left), len(right), MIN_ROWS) * ROW_HEIGHT + VERTICAL_MARGINS
    nodes = _place_on_arc(left, height, on_right=False) + _place_on_arc(right, height, on_right=True)
    return LocalGraph(nodes, WIDTH, height, x=WIDTH // 2, y=height // 2)


def _place_on_arc(neighbours: list[Neighbour], height: int, on_right: bool) -> list[GraphNode]:
    direction = 1 if on_right else -1
    middle_row = (len(neighbours) - 1) / 2
    nodes = []
    for row, neighbour in enumerate(sorted(neighbours)):
        y_offset = (row - middle_row) * ROW_HEIGHT
        x_offset = MAX_REACH * math.cos(y_offset / height * ARC_RADIANS) * direction
        x = round(WIDTH / 2 + x_offset)
        y = round(height / 2 + y_offset)
        nodes.append(GraphNode(*neighbour, x, y, on_right))
    return nodes
