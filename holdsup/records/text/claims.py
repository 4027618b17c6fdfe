"""Claim tables: each row a claim, with the author's words for its strength and our level for them."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from holdsup.records.text.codes import claim_id

if TYPE_CHECKING:
    from holdsup.records.text.prose import Prose

LEVELS = ("strong", "moderate", "weak", "mixed", "not-claimed", "unrated")
COLUMNS = ("id", "claim", "strength", "support")
_RATING = r"(strong|moderate|weak)"
# A second rating counts where it opens a clause. In "strong for weak coupling" it is only a word.
_RATINGS = re.compile(rf"(?:^|[-–—/;,(:→]|\b(?:to|but|and|or|otherwise|else|only)\b)\s*{_RATING}\b")


class Claim(NamedTuple):
    id: str
    claim: str
    strength: str
    level: str
    support: str
    line: int


def level(strength: str) -> str:
    words = " ".join(strength.casefold().replace("*", "").replace("_", "").split())
    if re.match(r"not[ -]claimed\b", words):
        return "not-claimed"
    if not re.match(rf"{_RATING}\b", words):
        return "unrated"
    ratings = set(_RATINGS.findall(words))
    return ratings.pop() if len(ratings) == 1 else "mixed"


def is_claims_section(headings: Sequence[str]) -> bool:
    return any(heading.casefold().rstrip(":") == "claims" for heading in headings)


def read_claims(prose: "Prose") -> tuple[list[Claim], list[tuple[int, str]]]:
    """The claims, and what is wrong with their tables, by line."""
    claims: dict[str, Claim] = {}
    header = "| " + " | ".join(COLUMNS) + " |"
    faults = [
        (line, f"this is not read as a claim table. Give it the header {header} and a |---| row, and no blank line.")
        for section, line in prose.stray_rows
        if is_claims_section(section)
    ]
    for section, (head, *rows) in prose.tables:
        names = [text.casefold() for text in head.texts]
        if not is_claims_section(section) or len(set(COLUMNS) & set(names)) < 2:
            continue
        if missing := [name for name in COLUMNS if name not in names]:
            faults.append((head.line, f"the claim table has no column '{missing[0]}'. Use the header {header}."))
            if {"id", "claim"} & set(missing):
                continue
        for row in rows:
            typed, plain = dict(zip(names, row.cells, strict=True)), dict(zip(names, row.texts, strict=True))
            if not any(row.texts):
                continue
            if not (name := claim_id(plain["id"])):
                faults.append((row.line, f"'{plain['id']}' is not a claim's id. Use C1, C2 and so on."))
            elif name in claims:
                faults.append((row.line, f"{name} is already a claim, on line {claims[name].line}. Renumber this one."))
            else:
                if row.overfull:
                    faults.append((row.line, f"{name} has more cells than the header. Write a pipe in a cell as \\|."))
                rated = "unrated" if row.overfull else level(plain.get("strength", ""))
                claims[name] = Claim(
                    name, typed["claim"], typed.get("strength", ""), rated, typed.get("support", ""), row.line
                )
    return list(claims.values()), faults
