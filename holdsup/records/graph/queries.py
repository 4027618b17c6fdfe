"""Questions that the graph answers about items."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from holdsup.errors import HoldsupError, did_you_mean, suggest_choice
from holdsup.records.graph.database import Graph
from holdsup.records.text import codes
from holdsup.records.text.claims import LEVELS

Row = dict[str, Any]
ORDER = "i.scheme, i.number IS NULL, i.number, i.code, i.path"
MAX_SEARCH_WORDS = 32
MARKS = "\x02", "\x03"  # around the words of an excerpt that matched
# Of two files with one code, `names` has the first.
NAMED = "names n JOIN items i ON i.path = n.path"


class Item(NamedTuple):
    code: str
    path: str
    scheme: str
    title: str
    status: str
    in_force: bool
    readable: bool
    summary: str
    words: int
    promote_when: str | None
    checks_json: str | None
    fields_json: str

    @property
    def fields(self) -> dict[str, Any]:
        """The front matter, with every scalar as text."""
        return json.loads(self.fields_json)

    @property
    def checks(self) -> dict[str, Any]:
        return json.loads(self.checks_json or "{}")


_ITEM = "i.code, i.path, scheme, title, status, in_force, readable, summary, words, promote_when, checks, fields"


def items_where(graph: Graph, condition: str = "1", *values: Any) -> list[Item]:
    return [
        Item(*row) for row in graph.rows(f"SELECT {_ITEM} FROM items i WHERE {condition} ORDER BY {ORDER}", *values)
    ]


def find_item(graph: Graph, code: str) -> Item | None:
    key = codes.normalise(code).encode(errors="replace").decode()
    rows = graph.rows(f"SELECT {_ITEM} FROM {NAMED} WHERE n.key = ?", key)
    return Item(*rows[0]) if rows else None


def item(graph: Graph, code: str) -> Item:
    if found := find_item(graph, code):
        return found
    prefix, _, tail = code.rpartition("-")
    hint = (
        ""
        if prefix.upper() in graph.config.schemes
        else did_you_mean(code, (f"{p}-{tail}" for p in graph.config.schemes))
    )
    raise HoldsupError(f"this record has no item {code}", hint or "`holdsup list` shows the codes.")


def listing(graph: Graph, scheme: str | None, status: str | None, tag: str | None) -> list[Row]:
    tags: dict[str, list[str]] = {}
    for code, name in graph.rows("SELECT code, tag FROM tags ORDER BY tag"):
        tags.setdefault(code, []).append(name)
    prefix = graph.config.scheme(scheme).prefix if scheme else None
    rows = graph.dicts(f"SELECT code, scheme, status, title, path FROM items i ORDER BY {ORDER}")
    statuses = {row["status"] for row in rows} | {s for each in graph.config.schemes.values() for s in each.statuses}
    for word, known, what in ((status, statuses, "status"), (tag, {t for each in tags.values() for t in each}, "tag")):
        if word and word.casefold() not in map(str.casefold, known) and (hint := did_you_mean(word, known)):
            raise HoldsupError(f"no item has the {what} '{word}'", hint)
    return [
        row | {"tags": tags.get(row["code"], [])}
        for row in rows
        if prefix in (None, row["scheme"])
        and (not status or status.casefold() == row["status"].casefold())
        and (not tag or tag.casefold() in map(str.casefold, tags.get(row["code"], [])))
    ]


def tags(graph: Graph, code: str) -> list[str]:
    return [tag for (tag,) in graph.rows(
        """WITH RECURSIVE lenders(code) AS (SELECT ? UNION SELECT n.code FROM lenders l
               JOIN written_tags w ON w.code = l.code JOIN names n ON n.key = w.lender)
           SELECT DISTINCT tag FROM lenders JOIN written_tags USING (code) WHERE tag IS NOT NULL ORDER BY tag""",
        code,
    )]  # fmt: skip


Neighbours = dict[str, list[tuple[str, str, str]]]  # by code: the relation, the other item, the citing sentence


def all_neighbours(graph: Graph, around: str | None = None) -> tuple[Neighbours, Neighbours]:
    """Links and backlinks, of all items or of one. An edge with a converse is seen from both ends, once each."""
    # The view `edges` says the same, but sorts every sentence to do so.
    sql = """SELECT s.code, relation, t.code, converse, line, context FROM citations
             JOIN names s ON s.key = source_key JOIN names t ON t.key = target_key WHERE s.code != t.code"""
    rows = graph.rows(f"{sql} AND s.code = ?1 UNION ALL {sql} AND t.code = ?1", around) if around else graph.rows(sql)
    order = {code: n for n, code in enumerate(sorted({r[0] for r in rows} | {r[2] for r in rows}, key=_natural))}
    named: set[tuple[str, str, str]] = set()
    cites: dict[int, Any] = {}  # the first of each, by its place in the order
    for row in rows:
        source, relation, target, converse, line, _ = row
        if relation != "cites":
            named.add((relation, source, target))
            if converse:
                named.add((converse, target, source))
        elif line < cites.setdefault(place := order[source] * len(order) + order[target], row)[4]:
            cites[place] = row
    links: Neighbours = defaultdict(list)
    backlinks: Neighbours = defaultdict(list)
    for relation, source, target in sorted(named, key=lambda e: (e[0], order[e[1]], order[e[2]])):
        links[source].append((relation, target, ""))
        backlinks[target].append((relation, source, ""))
    for place in sorted(cites):
        source, _, target, _, _, context = cites[place]
        links[source].append(("cites", target, context))
        backlinks[target].append(("cites", source, context))
    return links, backlinks


def _natural(code: str) -> tuple[str, int, str]:
    prefix, _, tail = code.rpartition("-")
    return prefix, int(tail) if tail.isdigit() else 10**9, tail


def _described(graph: Graph, found: list[tuple[str, str, str]]) -> list[Row]:
    sql = "SELECT code, title, status FROM items WHERE code IN (SELECT value FROM json_each(?)) ORDER BY path DESC"
    about = {
        code: {"title": title, "status": status}
        for code, title, status in graph.rows(sql, json.dumps([f[1] for f in found]))
    }
    return [
        {"code": code, "relation": relation, "context": context, **about[code]} for relation, code, context in found
    ]


def backlinks(graph: Graph, code: str) -> list[Row]:
    return _described(graph, all_neighbours(graph, code)[1][code])


def links(graph: Graph, code: str) -> list[Row]:
    return _described(graph, all_neighbours(graph, code)[0][code])


def search(graph: Graph, text: str, limit: int) -> list[Row]:
    """Items with all the words, or else with any. Quotes hold a phrase together, and nothing else is syntax."""
    text = re.sub(r"[\0\ud800-\udfff]", " ", text)
    phrases = [(a or b).replace('"', " ") for a, b in re.findall(r'"([^"]*)"|(\S+)', text)]
    quoted = [f'"{phrase[:200]}"' for phrase in phrases if re.search(r"[^\W_]", phrase)][:MAX_SEARCH_WORDS]
    rows: list[Row] = []
    queries = (" ".join(quoted), " ".join(quoted) + "*", " OR ".join(quoted)) if quoted else ()
    for query in queries:
        rows = rows or graph.dicts(
            """SELECT i.code, i.title, i.status, -found.score AS score, snippet(search, -1, ?3, ?4, '…', 18) AS excerpt
               FROM (SELECT search_row AS id, bm25(search, 0, 20, 10, 4, 1) AS score
                     FROM search CROSS JOIN files f ON f.search_row = search.rowid
                     WHERE search MATCH ?1 ORDER BY score, f.path LIMIT ?2) found
               CROSS JOIN search ON search.rowid = found.id JOIN items i ON i.path = search.path
               WHERE search MATCH ?1 ORDER BY found.score, i.path""",
            query, limit, *MARKS,
        )  # fmt: skip
    if named := find_item(graph, text):  # whoever types a code wants that item first
        first = {"code": named.code, "title": named.title, "status": named.status, "excerpt": named.summary}
        best = max((row["score"] for row in rows), default=0.0)
        rows = [first | {"score": best}, *(row for row in rows if row["code"] != named.code)][:limit]
    return [row | {"excerpt": " ".join(row["excerpt"].split())} for row in rows]


def offering(start: Sequence[str], sources: Callable[[str], list[str]], notes: Callable[[str], list[str]]) -> list[str]:
    """Whose claims bear on some items: their own, their sources', and those of the notes on any of these."""
    about = [*start, *(source for code in start for source in sources(code))]
    return list(dict.fromkeys([*about, *(note for code in about for note in notes(code))]))


def offering_claims(graph: Graph, code: str) -> list[str]:
    def across(sql: str) -> Callable[[str], list[str]]:
        return lambda code: [other for (other,) in graph.rows(sql, code)]

    sources = across("SELECT target FROM edges WHERE source = ? AND relation = 'source'")
    return offering([code], sources, across("SELECT source FROM edges WHERE target = ? AND relation = 'paper'"))


def claims(graph: Graph, notes: Sequence[str] | None = None, level: str | None = None) -> list[Row]:
    level = level and level.lower().replace(" ", "-")
    if level and level not in LEVELS:
        raise HoldsupError(f"'{level}' is not a level", suggest_choice(level, LEVELS))
    among = "1" if notes is None else "c.note IN (SELECT value FROM json_each(?2))"
    return graph.dicts(
        f"""SELECT note, id, claim, strength, level, support FROM claims c JOIN items i USING (path)
            WHERE (?1 IS NULL OR level = ?1) AND {among} ORDER BY {ORDER}, c.line""",
        level,
        *([] if notes is None else [json.dumps(notes)]),
    )


def target(graph: Graph, text: str) -> tuple[Item, str | None]:
    """An item, or one of its claims."""
    code, claim = codes.split_target(text)
    found = item(graph, code)
    if claim is not None and claim not in (known := [row["id"] for row in claims(graph, [found.code])]):
        remedy = f"Its claims are {', '.join(known)}." if known else "It has no claim table."
        raise HoldsupError(f"{found.code} has no claim '{claim}'", remedy)
    return found, claim


def duplicates(graph: Graph) -> list[Row]:
    """Also two items that were formerly one code, or one that was formerly another's: stored codes would go astray."""
    rows = graph.rows(
        """WITH twice AS (SELECT a.key FROM aliases a JOIN names n USING (key) WHERE a.path != n.path),
                files AS (SELECT DISTINCT key, path FROM aliases WHERE key IN twice)
           SELECT a.path, a.key, min(b.path) FROM files a JOIN files b USING (key)
           WHERE a.path != b.path GROUP BY 1, 2"""
    )
    remedy = "Renumber one, or mend its `formerly`."
    return [
        {"path": path, "line": 1, "kind": "duplicate", "message": f"{key} also names {other}. {remedy}"}
        for path, key, other in rows
    ]
