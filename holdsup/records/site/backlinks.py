"""The headings and the citing sentences of an item's backlinks."""

from collections.abc import Sequence

from holdsup.records.graph.links import CITES, Mention
from holdsup.records.text.config import RecordConfig

# For the usual relations that have no converse. Each reads as "this item ... the items below".
_HEADINGS = {
    CITES: "cited by",
    "superseded_by": "supersedes",
    "source": "source of",
    "paper": "notes on it",
    "presupposes": "presupposed by",
    "rests_on": "relied on by",
    "grounds": "ground of",
    "uses": "used by",
    "concludes": "concluded by",
    "objects_to": "objected to by",
    "undercuts": "undercut by",
    "corroborates": "corroborated by",
}


def backlink_headings(config: RecordConfig) -> dict[str, str]:
    """Return, for each relation, the heading above the items that have that relation to a page's item."""
    converses: dict[str, set[str | None]] = {}
    for scheme in config.schemes.values():
        for field, reference in scheme.relations.items():
            converses.setdefault(field, set()).add(reference.converse)
            if reference.converse:
                converses.setdefault(reference.converse, set()).add(field)
    headings = dict(_HEADINGS)
    for field, declared in converses.items():
        converse = declared.pop() if len(declared) == 1 else None  # schemes may disagree
        if converse:
            headings[field] = converse.replace("_", " ")
        headings.setdefault(field, f"named under “{field.replace('_', ' ')}” by")
    return headings


def citing_sentences(mentions: Sequence[Mention]) -> str:
    """Return a line for each mention, in the order of their anchors. It is empty where a sentence cites again."""
    if len(mentions) == 1:
        _, _, _, sentence = mentions[0]
        return sentence
    lines = []
    previous = None
    for _, _, _, sentence in sorted(mentions):
        lines.append("" if sentence == previous else sentence)
        previous = sentence
    return "\n".join(lines)
