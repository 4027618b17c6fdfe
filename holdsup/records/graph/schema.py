"""The tables and views of the record graph. docs/graph.md describes them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sqlite_utils import Database

VERSION = 1  # raise it whenever the tables, or what is read into them, change


def _columns(text: str, **typed: type) -> dict[str, Any]:
    return {name: typed.get(name, str) for name in text.split()}


# Every row belongs to the one file in its `path`, so an update deletes and reads again by path.
TABLES = {
    "items": _columns(
        "path code scheme number title status in_force readable summary date version words promote_when checks fields",
        number=int, in_force=int, readable=int, words=int,
    ),
    "aliases": _columns("path key code former", former=int),
    "written_tags": _columns("path code tag lender"),
    "citations": _columns("path source_key relation target_key converse written anchor line context", line=int),
    "claims": _columns("path note id claim strength level support line", line=int),
    "cited_numbers": _columns("path code text evidence metric line", line=int),
    "problems": _columns("path line kind message", line=int),
    "evidence": _columns("path id kind key created problem digest"),
    "metrics": _columns("path evidence name value low high n reason", value=float, low=float, high=float, n=int),
    "facets": _columns("path evidence name value"),
    "acts": _columns("path name act evidence target data"),
}  # fmt: skip
# These follow from the others, and are made again whenever those change.
DERIVED = {"names": _columns("key code path"), "attachments": _columns("evidence code claim stance state")}
FILES = _columns("path stamp parts search_row", stamp=int, search_row=int)
INDEXES = {
    "items": ["path", "code"],
    "citations": ["source_key", "target_key"],
    "claims": ["note"],
    "written_tags": ["code"],
    "metrics": ["evidence"],
    "names": ["code"],
    "files": ["search_row"],
}
VIEWS = {
    # SQLite takes the other columns from the row that holds the min(): here, the first citation in the file.
    "edges": """
        SELECT s.code AS source, c.relation, t.code AS target, c.converse, c.context, min(c.line) AS line
        FROM citations c JOIN names s ON s.key = c.source_key JOIN names t ON t.key = c.target_key
        WHERE s.code != t.code GROUP BY s.code, c.relation, t.code""",
    "tags": """
        WITH RECURSIVE lending(code, lender) AS (
            SELECT DISTINCT code, code FROM written_tags
            UNION SELECT l.code, n.code FROM lending l
            JOIN written_tags w ON w.code = l.lender JOIN names n ON n.key = w.lender)
        SELECT DISTINCT l.code, w.tag FROM lending l JOIN written_tags w ON w.code = l.lender
        WHERE w.tag IS NOT NULL""",
}


def create(db: "Database") -> None:
    """Empty tables in place of whatever was there. Indexes come after the first rows, which is quicker."""
    for view in db.views:
        view.drop()
    db.execute("DROP TABLE IF EXISTS search")
    for table in db.tables:
        table.drop()
    for name, columns in (TABLES | DERIVED).items():
        db.create_table(name, columns, pk="key" if name == "names" else None)
    db.create_table("files", FILES, pk="path")
    db.create_table("meta", _columns("signature config"))
    db.execute(
        "CREATE VIRTUAL TABLE search "
        "USING fts5(path UNINDEXED, code, title, summary, body, tokenize = 'porter unicode61')"
    )
    db.execute("INSERT INTO search (search, rank) VALUES ('hashsize', 16000000)")  # fewer, larger merges
    for name, sql in VIEWS.items():
        db.create_view(name, sql)


def index(db: "Database") -> None:
    for table, columns in INDEXES.items():
        for column in columns:
            db.table(table).create_index([column], if_not_exists=True)
