"""Looking up claims in the graph."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.evidence.ledger import Target
from holdsup.records.graph.database import Graph
from holdsup.records.graph.items import ITEM_ORDER, get_item
from holdsup.records.graph.links import find_neighbours
from holdsup.records.text import codes
from holdsup.records.text.claims import LEVELS

CodesNear = Callable[[str], list[str]]


class NoteClaim(NamedTuple):
    """A claim, with the note that makes it."""

    note: str
    id: str
    claim: str
    strength: str
    level: str
    support: str


def list_claims(graph: Graph, notes: Sequence[str] | None = None, level: str | None = None) -> list[NoteClaim]:
    """List all claims, or only those of some notes or of one level."""
    conditions = ["1"]
    values = []
    if level:
        level = level.lower().replace(" ", "-")
        if level not in LEVELS:
            raise HoldsupError(f"'{level}' is not a level", suggest_choice(level, LEVELS))
        conditions.append("level = ?")
        values.append(level)
    if notes is not None:
        conditions.append("note IN (SELECT value FROM json_each(?))")
        values.append(json.dumps(notes))
    rows = graph.rows(
        f"""SELECT {", ".join(NoteClaim._fields)} FROM claims c JOIN items i USING (path)
            WHERE {" AND ".join(conditions)} ORDER BY {ITEM_ORDER}, c.line""",
        *values,
    )
    return list(map(NoteClaim._make, rows))


def get_target(graph: Graph, text: str) -> Target:
    """Return the item or the claim that text such as `note-1#c2` names, or raise an error."""
    code, claim = codes.split_target(text)
    item = get_item(graph, code)
    if claim is not None:
        known = [known_claim.id for known_claim in list_claims(graph, [item.code])]
        if claim not in known:
            remedy = f"Its claims are {', '.join(known)}." if known else "It has no claim table."
            raise HoldsupError(f"{item.code} has no claim '{claim}'", remedy)
    return Target(item.code, claim)


def claims_bearing_on(graph: Graph, text: str | None, level: str | None = None) -> list[NoteClaim]:
    """List one claim, a note's claims, those of a paper's notes, what a theory's sources offer, or else all."""
    if text is None:
        return list_claims(graph, level=level)
    target = get_target(graph, text)
    if target.claim:
        return [claim for claim in list_claims(graph, [target.code], level) if claim.id == target.claim]

    def sources_of(code: str) -> list[str]:
        return [link.code for link in find_neighbours(graph, code).links[code] if link.relation == "source"]

    def notes_on(code: str) -> list[str]:
        return graph.column("SELECT source FROM edges WHERE target = ? AND relation = 'paper' ORDER BY 1", code)

    notes = with_sources_and_notes([target.code], sources_of, notes_on)
    return sorted(list_claims(graph, notes, level), key=lambda claim: notes.index(claim.note))


def with_sources_and_notes(start: Sequence[str], sources_of: CodesNear, notes_on: CodesNear) -> list[str]:
    """List the items whose claims bear on some items: themselves, their sources, and the notes on any of these."""
    papers = list(start)
    for code in start:
        papers += sources_of(code)
    notes = [note for paper in papers for note in notes_on(paper)]
    return list(dict.fromkeys([*papers, *notes]))
