"""What each page shows, gathered from the graph in a few queries."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from holdsup.records import lint
from holdsup.records.checks.clauses import leaves, metrics_of
from holdsup.records.checks.reports import VERDICTS, Report
from holdsup.records.checks.verdicts import Judge
from holdsup.records.graph import queries
from holdsup.records.graph.queries import Item
from holdsup.records.site import neighbourhood, urls
from holdsup.records.site.evidence_pages import EvidencePages
from holdsup.records.site.jobs import Job, paged, without_paths
from holdsup.records.state import State
from holdsup.records.text.claims import LEVELS

Card = tuple[str, str, str]  # code, title, status
MOST_BACKLINKS = 60  # on the item's own page
MOST_ON_HOME = 40  # of each verdict
MOST_SOURCE_CLAIMS = 200


class Gatherer:
    def __init__(self, state: State, searchable: bool) -> None:
        self.state, self.searchable, graph = state, searchable, state.graph
        self.items: dict[str, Item] = {}
        for item in queries.items_where(graph):
            self.items.setdefault(item.code, item)  # of two files with one code, the first
        self.cards: dict[str, Card] = {code: (code, item.title, item.status) for code, item in self.items.items()}
        self.stamps = {
            path: stamp or os.urandom(8) for path, stamp in graph.rows("SELECT path, stamp FROM files WHERE search_row")
        }
        self.judge = Judge(state)
        self.board = self.judge.board()
        self.reports = {report.code: report for report in self.board.items}
        alarming_first = sorted(self.board.items, key=lambda report: not report.alarming)
        self.by_verdict = _grouped((r.verdict, self._row(r)) for r in alarming_first if r.code in self.items)
        self.evidence = EvidencePages(state, self.cards)
        self.tags = _grouped(graph.rows("SELECT code, tag FROM tags ORDER BY tag"))
        self.all_claims = [tuple(row.values()) for row in queries.claims(graph) if row["note"] in self.items]
        self.claims = _grouped((row[0], row) for row in self.all_claims)
        self.problems = _grouped((row["path"], row) for row in self.judge.problems)
        numbers = graph.rows("SELECT path, text, evidence, metric FROM cited_numbers")
        self.numbers = _grouped((path, self._number(*cited)) for path, *cited in numbers)
        self.names = {key: (code, self.items[code].status) for key, code in graph.rows("SELECT key, code FROM names")}
        cited = graph.rows("SELECT path, group_concat(target_key, char(10)) FROM citations GROUP BY path")
        self.cited: dict[str, str] = dict(cited)
        self.links, self.backlinks = queries.all_neighbours(graph)

    def _number(self, text: str, entry: str, metric: str | None) -> tuple[Any, ...]:
        fault = lint.number_fault(self.state, text, entry, metric)
        return text, entry, metric, entry in self.state.entries, without_paths(fault)

    @property
    def site(self) -> dict[str, Any]:
        """What every page knows."""
        config, present = self.state.config, {item.scheme for item in self.items.values()}
        return {
            "title": config.title or "Record",
            "schemes": [
                (prefix, urls.listing("list", prefix.lower())) for prefix in config.schemes if prefix in present
            ],
            "config": [[*config.schemes], config.remotes],
        }

    def jobs(self) -> Iterator[Job]:
        yield self._home()
        for item in self.items.values():
            yield from self._item(item)
        yield from self.evidence.jobs()
        yield from self._lists()
        if self.searchable:
            groups = _grouped(
                (urls.group(code), (code, item.path, self.stamps[item.path])) for code, item in self.items.items()
            )
            yield Job("search/groups", "groups", {"groups": sorted(groups)})
            yield from (
                Job(f"search/{name}", "search", {"group": name, "items": items}) for name, items in groups.items()
            )

    def _item(self, item: Item) -> Iterator[Job]:
        code, cards = item.code, self.cards
        every = self.links.get(code, [])
        named = sum(relation != "cites" for relation, _, _ in every)
        links = [(relation, cards[other]) for relation, other, _ in every[: named + neighbourhood.MOST]]
        backlinks = [(relation, cards[other], text) for relation, other, text in self.backlinks.get(code, ())]
        context: dict[str, Any] = {
            "item": (code, item.title, item.status, item.scheme, item.path, item.words, item.fields_json),
            "stamp": self.stamps[item.path],
            "cards": {key: self.names.get(key) for key in self.cited.get(item.path, "").splitlines()},
            "references": [*self.state.config.schemes[item.scheme].references, "superseded_by"],
            "links": links,
            "backlinks": backlinks[:MOST_BACKLINKS],
            "backlink_count": len(backlinks),
            "tags": self.tags.get(code, []),
            "claims": self.claims.get(code, []),
            "numbers": self.numbers.get(item.path, []),
            "problems": self.problems.get(item.path, []),
            "evidence": [],
        }
        if attached := self.state.ledger.attached_to(code):
            asked = [name for clause in leaves(item.checks, "evidence") for name in metrics_of(clause)]
            context["evidence"] = [self.evidence.card(each, asked) for each in attached]
        if report := self.reports.get(code):
            context["report"] = self._report(report)
        if sources := [card[0] for relation, card in links if relation in ("source", "answered_by")]:
            notes = queries.offering(sources, self._source_codes, self._notes_on)
            offered = [claim for note in notes for claim in self.claims.get(note, [])]
            context["source_claims"] = offered[:MOST_SOURCE_CLAIMS]
        if len(backlinks) > MOST_BACKLINKS:
            context["all_backlinks"] = urls.listing("backlinks", code.lower())
            yield from paged("backlinks", [code.lower()], "backlinks", backlinks, 400, card=cards[code])
        yield Job(code, "item", context)

    def _source_codes(self, code: str) -> list[str]:
        return [other for relation, other, _ in self.links.get(code, ()) if relation == "source"]

    def _notes_on(self, code: str) -> list[str]:
        return [other for relation, other, _ in self.backlinks.get(code, ()) if relation == "paper"]

    def _report(self, report: Report) -> dict[str, Any]:
        data = without_paths(report.to_json()) | {"condition": report.condition}
        return data | {"known": self.evidence.known(self.state.ledger.attached_to(report.code))}

    def _home(self) -> Job:
        by_verdict = self.by_verdict
        context = {
            "board": [
                (v, len(by_verdict.get(v, [])), by_verdict.get(v, [])[:MOST_ON_HOME], urls.listing("board", v))
                for v in VERDICTS
            ],
            "stale": self.evidence.unsound()[:200],
            "problems": self.board.problems[:200],
            "counts": dict(Counter(item.scheme for item in self.items.values())),
            "claim_count": len(self.all_claims),
            "evidence_count": len(self.state.entries),
            "tags": sorted(Counter(tag for code in self.items for tag in self.tags.get(code, [])).items()),
        }
        return Job("index", "home", context)

    def _row(self, report: Report) -> tuple[Any, ...]:
        return report.code, report.title, report.status, report.alarming, " ".join(report.condition.split())

    def _lists(self) -> Iterator[Job]:
        rows = {
            code: (*card, report.verdict if (report := self.reports.get(code)) else "")
            for code, card in self.cards.items()
        }
        for scheme, own in _grouped((item.scheme, rows[code]) for code, item in self.items.items()).items():
            prefix, statuses = scheme.lower(), _grouped((row[2], row) for row in own)
            choices = [("all", len(own), urls.listing("list", prefix))]
            choices += [(s or "no status", len(statuses[s]), urls.listing("list", prefix, s)) for s in sorted(statuses)]
            yield from paged("list", [prefix], "list", own, title=scheme, choices=choices)
            for status, some in statuses.items():
                yield from paged("list", [prefix, status], "list", some, title=scheme, choices=choices)
        for tag, some in _grouped((tag, rows[code]) for code in self.items for tag in self.tags.get(code, [])).items():
            yield from paged("tag", [tag], "list", some, title=f"Tagged {tag}", choices=[])
        for verdict, some in self.by_verdict.items():
            if len(some) > MOST_ON_HOME:
                own = [rows[code] for code, *_ in some]
                yield from paged("board", [verdict], "list", own, title=f"Conditions: {verdict}", choices=[])
        levels = _grouped((row[4], row) for row in self.all_claims)
        choices = [("all", len(self.all_claims), "claims")]
        choices += [(level, len(levels[level]), urls.listing("claims", level)) for level in LEVELS if level in levels]
        yield from paged("claims", [], "claims", self.all_claims, 500, choices=choices)
        for level, some in levels.items():
            yield from paged("claims", [level], "claims", some, 500, choices=choices)


def _grouped(pairs: Any) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)
