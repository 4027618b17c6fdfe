"""What each update of the graph changed, so that the site makes again only the pages that an edit reaches.

A change is named by a fact: a topic and a subject, such as "card LIT-001". "card *" stands for any card.
"""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from holdsup.records.graph.database import PATH_IS_LISTED, Graph
from holdsup.records.graph.scan import is_evidence_path

ANY = "*"
MAX_FILES = 1000  # a larger update is taken to change everything
MAX_UPDATES_KEPT = 200
_CITATIONS_BY_EACH_END = "citations c JOIN names n ON n.key IN (c.source_key, c.target_key)"
# For each topic, the query of some files' rows. Its first column is the subject.
TOPICS = {
    "card": f"""SELECT code, path, title, status, readable FROM items WHERE {PATH_IS_LISTED}
                UNION ALL SELECT code, path, title, '', readable FROM journal_pages WHERE {PATH_IS_LISTED}""",
    "standing": f"""SELECT code, path, status, readable FROM items WHERE {PATH_IS_LISTED}
                    UNION ALL SELECT code, path, '', readable FROM journal_pages WHERE {PATH_IS_LISTED}""",
    "name": f"""SELECT key, code, former, path FROM aliases WHERE {PATH_IS_LISTED}
                UNION ALL SELECT path, code, 0, path FROM journal_pages WHERE {PATH_IS_LISTED}""",
    "checks": f"SELECT code, checks FROM items WHERE checks NOT NULL AND {PATH_IS_LISTED}",
    "claims": f"""SELECT note, id, claim, strength, level, support FROM claims
                  WHERE {PATH_IS_LISTED} ORDER BY path, line""",
    "tags": f"SELECT code, tag, lender FROM written_tags WHERE {PATH_IS_LISTED} ORDER BY path, rowid",
    "numbers": f"SELECT code, evidence FROM cited_numbers WHERE {PATH_IS_LISTED}",
    "edges": f"SELECT n.code, c.* FROM {_CITATIONS_BY_EACH_END} WHERE c.{PATH_IS_LISTED} ORDER BY n.code, c.rowid",
    # The edges that mean more than a mention: those with a named relation, and those to a claim.
    "relations": f"""SELECT n.code, source_key, relation, target_key, converse, anchor, position, backward
                     FROM {_CITATIONS_BY_EACH_END} WHERE c.{PATH_IS_LISTED}
                     AND (relation IS NOT 'cites' OR anchor NOT NULL) ORDER BY n.code, c.rowid""",
}
FILE = "file"  # the topic of anything in an item's file; its subject is the item's code
EVIDENCE = "evidence"  # the topic of every entry and act; its only subject is ANY

_Rows = dict[tuple[str, str], list[tuple[Any, ...]]]  # by topic and subject


def fact(topic: str, subject: str = ANY) -> str:
    """Return the name of a fact."""
    return f"{topic} {subject}"


class ChangeRecorder:
    """Compares some files' rows before and after an update, and stores which facts differ."""

    def __init__(self, db: sqlite3.Connection, paths: list[str], is_from_nothing: bool) -> None:
        self._db = db
        self._item_paths = [path for path in paths if not is_evidence_path(path)]
        self._touches_evidence = len(self._item_paths) < len(paths)
        self._changes_everything = is_from_nothing or len(self._item_paths) > MAX_FILES
        self._before = {} if self._changes_everything else self._read_rows()

    def finish(self) -> None:
        """Store the update under a new token. Forgetting the earlier ones says that anything may have changed."""
        kept = 0 if self._changes_everything else MAX_UPDATES_KEPT
        facts = [] if self._changes_everything else sorted(self._changed_facts())
        self._db.execute("DELETE FROM updates WHERE rowid <= (SELECT max(rowid) FROM updates) - ?", [kept])
        self._db.execute("INSERT INTO updates VALUES (?, ?)", [os.urandom(8).hex(), json.dumps(facts)])

    def _read_rows(self) -> _Rows:
        rows = defaultdict(list)
        for topic, query in TOPICS.items() if self._item_paths else ():
            for subject, *values in self._db.execute(query, [json.dumps(self._item_paths)]):
                rows[topic, subject].append(tuple(values))
        return dict(rows)

    def _changed_facts(self) -> set[str]:
        before = self._before
        after = self._read_rows()
        subjects: defaultdict[str, set[str]] = defaultdict(set)
        for topic, subject in before.keys() | after.keys():
            if topic == "card":
                subjects[FILE].add(subject)
            if before.get((topic, subject)) != after.get((topic, subject)):
                subjects[topic].add(subject)
        if keys := subjects["name"]:
            former_owners = {code for key in keys for code, *_ in before.get(("name", key), ())}
            relinked = former_owners | self._items_tied_to(keys)
            for topic in ("edges", "relations", "tags"):
                subjects[topic] |= relinked
        subjects["tags"] = self._with_borrowers(subjects["tags"])
        if self._touches_evidence:
            subjects[EVIDENCE].add(ANY)
        return {fact(topic, subject) for topic, changed in subjects.items() if changed for subject in (ANY, *changed)}

    def _items_tied_to(self, keys: Iterable[str]) -> set[str]:
        """Return the items that answer to some codes, and those that cite these codes or are cited under them."""
        rows = self._db.execute(
            f"""WITH keys AS (SELECT value FROM json_each(?))
               SELECT code FROM aliases WHERE key IN keys
               UNION SELECT code FROM written_tags WHERE lender IN keys
               UNION SELECT n.code FROM {_CITATIONS_BY_EACH_END}
                     WHERE c.source_key IN keys OR c.target_key IN keys""",
            [json.dumps(list(keys))],
        )
        return {code for (code,) in rows}

    def _with_borrowers(self, codes: set[str]) -> set[str]:
        """Add to some items all that borrow their tags, directly or through others."""
        lenders = codes
        while lenders:
            rows = self._db.execute(
                """SELECT code FROM written_tags
                   WHERE lender IN (SELECT key FROM names WHERE code IN (SELECT value FROM json_each(?)))""",
                [json.dumps(list(lenders))],
            )
            lenders = {code for (code,) in rows} - codes
            codes = codes | lenders
        return codes


def latest_update(graph: Graph) -> str:
    """Return the token of the graph's last update."""
    return graph.column("SELECT token FROM updates ORDER BY rowid DESC LIMIT 1")[0]


def changes_since(graph: Graph, token: str) -> set[str] | None:
    """Return the facts that have changed since an update, or None if that is not known."""
    updates = graph.column(
        "SELECT facts FROM updates WHERE rowid >= (SELECT rowid FROM updates WHERE token = ?)", token
    )
    if not updates:
        return None
    return {changed for facts in updates[1:] for changed in json.loads(facts)}
