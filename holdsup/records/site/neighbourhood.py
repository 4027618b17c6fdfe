"""An item's local graph, laid out here so that it needs no script and cannot freeze a tab."""

import math
from collections.abc import Sequence
from typing import Any

MOST = 14  # neighbours drawn; those with a named relation come first
WIDTH, ROW = 300, 25


def layout(links: Sequence[Any], backlinks: Sequence[Any], evidence: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What the item refers to fans out on the right; what refers to it, and its evidence, on the left."""
    named_out = {card[0]: (relation, card[1]) for relation, card in reversed(links) if relation != "cites"}
    named_in = {card[0]: (relation, card[1]) for relation, card, _ in reversed(backlinks) if relation != "cites"}
    named_in |= {
        e["id"]: (e["stance"], e["kind"]) for e in evidence if e["known"] and e["state"] in ("current", "stale")
    }
    sides: list[dict[str, tuple[str, str]]] = [{}, {}]
    for side, candidates in (
        (1, named_out),
        (0, named_in),
        (1, {card[0]: ("cites", card[1]) for _, card in links}),
        (0, {card[0]: ("cites", card[1]) for _, card, _ in backlinks}),
    ):
        for code, about in candidates.items():
            if len(sides[side]) < MOST // 2 and code not in sides[0] and code not in sides[1]:
                sides[side][code] = about
    height = max(len(sides[0]), len(sides[1]), 2) * ROW + 16
    nodes = []
    for side, found in enumerate(sides):
        for place, (code, (relation, title)) in enumerate(sorted(found.items())):
            offset = (place - (len(found) - 1) / 2) * ROW
            reach = (54 * math.cos(offset / height * 1.7)) * (1 if side else -1)
            nodes.append((code, relation, title, round(WIDTH / 2 + reach), round(height / 2 + offset), side))
    return {"nodes": nodes, "width": WIDTH, "height": height, "x": WIDTH // 2, "y": height // 2}
