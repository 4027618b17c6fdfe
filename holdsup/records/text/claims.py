"""Reading claim tables. Each row is a claim, with the author's words for its strength and our level for them."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from holdsup.records.text.codes import claim_id

if TYPE_CHECKING:
    from holdsup.records.text.prose import MarkdownTable, Prose, TableRow

LEVELS = ("strong", "moderate", "weak", "mixed", "not-claimed", "unrated")
COLUMNS = ("id", "claim", "strength", "support")
ESSENTIAL_COLUMNS = frozenset({"id", "claim"})  # a table without one of these gives no claims
_MIN_KNOWN_COLUMNS = 2  # a table with fewer of ours was not meant as a claim table
_HEADER = "| " + " | ".join(COLUMNS) + " |"

_RATING = r"(strong|moderate|weak)"
# A second rating counts where it opens a clause. In "strong for weak coupling" it is only a word.
_CLAUSE_OPENING = r"(?:^|[-–—/;,(:→]|\b(?:to|but|and|or|otherwise|else|only)\b)"
_RATINGS = re.compile(rf"{_CLAUSE_OPENING}\s*{_RATING}\b")

LineAndMessage = tuple[int, str]


class Claim(NamedTuple):
    """One row of a claim table. Its texts are as the author typed them."""

    id: str
    claim: str
    strength: str
    level: str  # one of LEVELS
    support: str
    line: int


def strength_level(strength: str) -> str:
    """Return the one of LEVELS that an author's words for a claim's strength come to."""
    without_emphasis = strength.casefold().replace("*", "").replace("_", "")
    words = " ".join(without_emphasis.split())
    if re.match(r"not[ -]claimed\b", words):
        return "not-claimed"
    if not re.match(rf"{_RATING}\b", words):
        return "unrated"
    ratings = set(_RATINGS.findall(words))
    return ratings.pop() if len(ratings) == 1 else "mixed"


def is_claims_section(headings: Sequence[str]) -> bool:
    """Say whether one of the headings above a table is "Claims"."""
    return any(heading.casefold().rstrip(":") == "claims" for heading in headings)


def read_claims(prose: "Prose") -> tuple[list[Claim], list[LineAndMessage]]:
    """Return the claims in an item's body, and the faults of their tables."""
    reader = _ClaimTableReader()
    for broken in prose.broken_tables:
        if is_claims_section(broken.headings):
            remedy = f"Give it the header {_HEADER} and a |---| row, and no blank line."
            reader.add_fault(broken.line, f"this is not read as a claim table. {remedy}")
    for table in prose.tables:
        if is_claims_section(table.headings):
            reader.read_table(table)
    return list(reader.claims.values()), reader.faults


class _ClaimTableReader:
    """Collects the claims and the faults of all the claim tables in one item."""

    def __init__(self) -> None:
        self.claims: dict[str, Claim] = {}  # by id
        self.faults: list[LineAndMessage] = []

    def add_fault(self, line: int, message: str) -> None:
        self.faults.append((line, message))

    def read_table(self, table: "MarkdownTable") -> None:
        header, *rows = table.rows
        columns = [text.casefold() for text in header.plain_cells]
        missing = [column for column in COLUMNS if column not in columns]
        if len(COLUMNS) - len(missing) < _MIN_KNOWN_COLUMNS:
            return
        if missing:
            self.add_fault(header.line, f"the claim table has no column '{missing[0]}'. Use the header {_HEADER}.")
        if ESSENTIAL_COLUMNS.intersection(missing):
            return
        for row in rows:
            if any(row.plain_cells):
                self._read_row(row, columns)

    def _read_row(self, row: "TableRow", columns: list[str]) -> None:
        typed = dict(zip(columns, row.typed_cells, strict=True))
        plain = dict(zip(columns, row.plain_cells, strict=True))
        row_id = claim_id(plain["id"])
        if not row_id:
            self.add_fault(row.line, f"'{plain['id']}' is not a claim's id. Use C1, C2 and so on.")
            return
        if row_id in self.claims:
            first_line = self.claims[row_id].line
            self.add_fault(row.line, f"{row_id} is already a claim, on line {first_line}. Renumber this one.")
            return
        if row.has_surplus_cells:
            self.add_fault(row.line, f"{row_id} has more cells than the header. Write a pipe in a cell as \\|.")
            level = "unrated"  # any of its cells could be the strength
        else:
            level = strength_level(plain.get("strength", ""))
        self.claims[row_id] = Claim(
            id=row_id,
            claim=typed["claim"],
            strength=typed.get("strength", ""),
            level=level,
            support=typed.get("support", ""),
            line=row.line,
        )
