"""The tables and views of the record graph, and making them with sqlite-utils. docs/graph.md describes them.

Raise `VERSION` in database.py whenever the tables, or what is read into them, change.
"""

import sqlite3
import typing
from typing import Any, NamedTuple

from holdsup.records.text.unspaced import separated_lines


class ItemRow(NamedTuple):
    """An item."""

    code: str
    scheme: str
    number: int | None
    title: str
    status: str
    in_force: int
    readable: int
    summary: str
    date: str
    version: str
    words: int
    promote_when: str | None
    checks: str | None  # JSON
    fields: str  # the front matter, as JSON


class AliasRow(NamedTuple):
    """A code that an item answers to."""

    key: str  # the code, normalised
    code: str
    former: int  # 0 for its own code, 1 for one under `formerly`, and 2 for the spelling that `alias` gives it


class LikenessRow(NamedTuple):
    """The numbers by which the items with one title, or with one condition, are found. See `naming.likeness`."""

    code: str
    title: int
    condition: int | None


class WrittenTagRow(NamedTuple):
    """A tag in an item's file, or else the item whose tags it borrows."""

    code: str
    tag: str | None
    lender: str | None
    key: str | None = None  # what all spellings of the tag share


class CitationRow(NamedTuple):
    """A reference, in a field or in prose. Its ends are normalised codes, which may name no item."""

    source_key: str
    relation: str | None
    target_key: str
    converse: str | None
    written: str
    anchor: str | None
    line: int
    context: str
    file: str | None = None  # where a link leads
    position: int = 0  # in its field
    backward: int = 0  # it is the target's file that wrote it


class FileLinkRow(NamedTuple):
    """A relative link or an image that leads to neither an item nor an entry."""

    url: str
    line: int


class WikiTargetRow(NamedTuple):
    """An item that a file embeds, or a file that one of its wiki links names."""

    embedded_key: str | None  # a normalised code
    file: str | None  # its name without folders, in lower case


class HeadingsRow(NamedTuple):
    """What a link's anchor can name in a file."""

    titles: str  # one to a line


class ExcuseRow(NamedTuple):
    """Something that a comment such as `unresolved-ok` excuses on some lines."""

    name: str
    target: str
    first_line: int
    last_line: int
    until: str


class UniqueValueRow(NamedTuple):
    """A value that no other item of its scheme may have."""

    code: str
    scheme: str
    field: str
    value: str  # in lower case
    written: str
    line: int


class JournalPageRow(NamedTuple):
    """A page of a journal."""

    code: str
    key: str  # the code, normalised
    journal: str
    title: str
    readable: int
    summary: str
    words: int
    fields: str  # the front matter, as JSON


class ClaimRow(NamedTuple):
    """A row of a claim table."""

    note: str
    id: str
    claim: str
    strength: str
    level: str
    support: str
    line: int


class CitedNumberRow(NamedTuple):
    """A link to an entry or to one of its metrics."""

    code: str
    text: str
    evidence: str
    metric: str | None
    line: int


class ProblemRow(NamedTuple):
    """A fault within one file."""

    line: int
    kind: str
    message: str


class EvidenceRow(NamedTuple):
    """An entry."""

    id: str
    kind: str
    key: str
    created: str
    problem: str | None
    contents: str  # JSON of its metrics, facets, inputs, parents and run, so that checks need not open its folder


class MetricRow(NamedTuple):
    """A metric of an entry."""

    evidence: str
    name: str
    value: float | None
    low: float | None
    high: float | None
    n: int | None
    reason: str | None


class FacetRow(NamedTuple):
    """A facet of an entry."""

    evidence: str
    name: str
    value: str


class ActRow(NamedTuple):
    """A file of the log."""

    name: str
    act: str
    evidence: str | None
    target: str | None
    data: str  # JSON


class SearchRow(NamedTuple):
    """The plain text of an item, a journal's page or an entry, for the full-text index."""

    code: str
    title: str
    summary: str
    body: str
    fields: str  # the rest of the front matter
    # The index splits words at spaces. These two repeat any lines in Chinese or Japanese, with their letters apart.
    separated_title: str
    separated_text: str

    @classmethod
    def of(cls, code: str, title: str, summary: str, body: str, fields: str) -> "SearchRow":
        """Return the row for these texts."""
        return cls(code, title, summary, body, fields, separated_lines(title), separated_lines(summary, body, fields))


TABLE_OF: dict[type, str] = {
    ItemRow: "items",
    AliasRow: "aliases",
    LikenessRow: "likenesses",
    WrittenTagRow: "written_tags",
    CitationRow: "citations",
    FileLinkRow: "file_links",
    WikiTargetRow: "wiki_targets",
    HeadingsRow: "headings",
    ExcuseRow: "excuses",
    UniqueValueRow: "unique_values",
    JournalPageRow: "journal_pages",
    ClaimRow: "claims",
    CitedNumberRow: "cited_numbers",
    ProblemRow: "problems",
    EvidenceRow: "evidence",
    MetricRow: "metrics",
    FacetRow: "facets",
    ActRow: "acts",
}


def _columns(row_type: type) -> dict[str, Any]:
    """Return a table's columns with their types: the file's path, then the fields of its rows."""
    columns: dict[str, Any] = {"path": str}
    for name, annotation in row_type.__annotations__.items():
        optional_types = typing.get_args(annotation)
        columns[name] = optional_types[0] if optional_types else annotation
    return columns


# Every row of these belongs to the one file in its `path`, so an update deletes and reads again by path.
TABLES = {table: _columns(row_type) for row_type, table in TABLE_OF.items()}
EVIDENCE_TABLES = ["evidence", "metrics", "facets", "acts", "problems"]  # all that entries and acts have rows in
PAGE_TABLES = [table for table in TABLES if table not in EVIDENCE_TABLES or table == "problems"]
# These follow from the others, and are made again whenever those change.
DERIVED: dict[str, dict[str, Any]] = {
    "names": {"key": str, "code": str, "path": str},
    "attachments": {"evidence": str, "code": str, "claim": str, "stance": str, "state": str},
}
BOOKKEEPING: dict[str, dict[str, Any]] = {
    "files": {"path": str, "stamp": int, "parts": str, "search_row": int},
    "updates": {"token": str, "facts": str},
    "meta": {"signature": str, "config": str},
}
SEARCH_COLUMNS = ["path", *SearchRow._fields]
PRIMARY_KEYS = {"names": "key", "files": "path"}
INDEXES = {
    "items": ["path", "code"],
    "citations": ["source_key", "target_key", "path"],
    "aliases": ["path"],
    "likenesses": ["title", "condition"],
    "headings": ["path"],
    "journal_pages": ["path", "code"],
    "file_links": ["path"],
    "claims": ["note", "path"],
    "written_tags": ["code", "path"],
    "metrics": ["evidence"],
    "names": ["code"],
    "files": ["search_row"],
}
VIEWS = {
    # Every citation whose two ends are items, under the codes that they have today.
    "resolved_citations": """
        SELECT s.code AS source, c.relation, t.code AS target, c.converse, c.anchor, c.context, c.line, c.path,
               c.position, c.backward
        FROM citations c JOIN names s ON s.key = c.source_key JOIN names t ON t.key = c.target_key""",
    "journal_mentions": """
        SELECT j.code AS page, t.code AS target, c.context, c.line, c.path
        FROM citations c JOIN journal_pages j ON j.key = c.source_key AND j.path = c.path
        JOIN names t ON t.key = c.target_key""",
    # SQLite takes the other columns from the row that holds the min(): here, the first citation in the file.
    "edges": """
        SELECT source, relation, target, converse, context, min(line) AS line
        FROM resolved_citations WHERE source != target GROUP BY source, relation, target""",
    # Each tag as it is most often written. Of spellings that are level, the one in lower case wins.
    "tag_spellings": """
        SELECT key, tag FROM (
            SELECT key, tag, row_number() OVER (PARTITION BY key ORDER BY count(*) DESC, tag DESC) AS place
            FROM written_tags WHERE tag IS NOT NULL GROUP BY key, tag)
        WHERE place = 1""",
    "tags": """
        WITH RECURSIVE lending(code, lender) AS (
            SELECT DISTINCT code, code FROM written_tags
            UNION SELECT l.code, n.code FROM lending l
            JOIN written_tags w ON w.code = l.lender JOIN names n ON n.key = w.lender)
        SELECT DISTINCT l.code, s.tag FROM lending l JOIN written_tags w ON w.code = l.lender
        JOIN tag_spellings s ON s.key = w.key""",
}


def _database(connection: sqlite3.Connection) -> Any:
    from sqlite_utils import Database  # it imports pandas, so only a build from nothing may come here

    return Database(connection, execute_plugins=False)


def create_tables(connection: sqlite3.Connection) -> None:
    """Make empty tables, the full-text index and the views, in place of whatever was there."""
    db = _database(connection)
    for view in db.views:
        view.drop()
    db.table("search").drop(ignore=True)  # first, since it takes its own tables with it
    for table in db.tables:
        table.drop()
    for name, columns in (TABLES | DERIVED | BOOKKEEPING).items():
        db.create_table(name, columns, pk=PRIMARY_KEYS.get(name))
    # `enable_fts` would name the index `search_fts`, and people query it as `search`.
    searched = ", ".join(SearchRow._fields)
    db.execute(f"CREATE VIRTUAL TABLE search USING fts5(path UNINDEXED, {searched}, tokenize = 'porter unicode61')")
    db.execute("INSERT INTO search (search, rank) VALUES ('hashsize', 16000000)")  # fewer, larger merges
    for name, sql in VIEWS.items():
        db.create_view(name, sql)


def create_indexes(connection: sqlite3.Connection) -> None:
    """Make the indexes. That is quicker after the first rows are in than before."""
    db = _database(connection)
    for table, columns in INDEXES.items():
        for column in columns:
            db.table(table).create_index([column], if_not_exists=True)
    # Most citations are mentions, and verdicts read only the others. sqlite-utils cannot make a partial index.
    columns = ["relation", "converse", "source_key", "target_key"]
    db.execute(f"CREATE INDEX named_citations ON citations ({', '.join(columns)}) WHERE relation IS NOT 'cites'")


def is_complete(connection: sqlite3.Connection) -> bool:
    """Say whether every table, column and view is there."""
    wanted: dict[str, Any] = {**TABLES, **DERIVED, **BOOKKEEPING, "search": SEARCH_COLUMNS}
    for table, columns in wanted.items():
        present = connection.execute("SELECT name FROM pragma_table_info(?)", [table])
        if [name for (name,) in present] != list(columns):
            return False
    views = connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'")
    return VIEWS.keys() <= {name for (name,) in views}
