"""What rests on what."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import networkx as nx

from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.ids import ID_PREFIX, names_entry
from holdsup.records.graph.claims import get_target
from holdsup.records.graph.items import items_where
from holdsup.records.graph.links import CITES, citations
from holdsup.records.graph.reliance import reliance_edges
from holdsup.records.text import codes
from holdsup.records.text.clauses import ItemClause

# A paper reaches its notes and its theories whatever `reliance` says, as the evidence on a note does.
READING_RELATIONS = ("paper", "source")


class Dependant(NamedTuple):
    """An item, a claim or an entry that rests on something."""

    code: str
    title: str
    status: str
    path: list[str]  # from what it rests on, to itself
    relations: list[str]  # one for each step of the path


def find_impact(state: RecordState, name: str) -> list[Dependant]:
    """List what rests on an item, a claim or an entry."""
    start = state.entry_id(name) if names_entry(name) else str(get_target(state.graph, name))
    dependencies = DependencyGraph(state)
    dependencies.add_first_steps(start)
    return dependencies.dependants(start)


class DependencyGraph:
    """A networkx graph in which an edge runs from a thing to what rests on it."""

    def __init__(self, state: RecordState) -> None:
        self.state = state
        self.network = nx.DiGraph()
        self._cited_claims: defaultdict[str, list[str]] = defaultdict(list)  # by note
        self._add_evidence()
        self._add_citations()
        for dependant, relation, base in reliance_edges(state.graph):
            self._add_edge(base, dependant, relation)
        self._add_checks()
        self._titles_and_statuses = {
            code: (title, status) for code, title, status in state.graph.rows("SELECT code, title, status FROM items")
        }
        for entry in state.entries.values():
            self._titles_and_statuses[entry.id] = (entry.kind, state.staleness.shown_status(entry.id))

    def _add_edge(self, base: str, dependant: str, relation: str) -> None:
        if base != dependant and not self.network.has_edge(base, dependant):
            self.network.add_edge(base, dependant, relation=relation)

    def _add_evidence(self) -> None:
        for entry in self.state.entries.values():
            for parent in entry.parents:
                self._add_edge(parent["id"], entry.id, "derived from")
        for attachment in self.state.ledger.attachments():
            if not attachment.detached:
                self._add_edge(attachment.evidence, attachment.target, "attached")
                self._add_edge(attachment.target, attachment.code, "claim")
        for code, id in self.state.graph.rows("SELECT code, evidence FROM cited_numbers ORDER BY code"):
            self._add_edge(id, code, "cites a number")

    def _add_citations(self) -> None:
        rows = self.state.graph.rows(
            """SELECT source, relation, target, anchor FROM resolved_citations
               WHERE relation != 'cites' OR anchor IS NOT NULL ORDER BY 1, 2, 3, 4"""
        )
        notes_on = defaultdict(list)
        followed = {CITES, *READING_RELATIONS, *self.state.graph.config.reliance}
        for source, relation, target, anchor in rows:
            if anchor and codes.claim_id(anchor) and relation in followed:
                claim = f"{target}#{anchor}"
                self._add_edge(claim, source, "cites the claim")
                self._cited_claims[target].append(claim)
            if relation in READING_RELATIONS:
                self._add_edge(target, source, relation)
            if relation == "paper":
                notes_on[target].append(source)
        for theory, relation, paper, _ in rows:
            if relation == "source":  # a theory knows its source through the notes on it
                for note in notes_on[paper]:
                    self._add_edge(note, theory, f"source {paper}")

    def _add_checks(self) -> None:
        for item in items_where(self.state.graph, "checks IS NOT NULL"):
            for clause in item.checks.leaves(ItemClause):
                self._add_edge(self.state.current_code(clause.item), item.code, "checks")

    def add_first_steps(self, start: str) -> None:
        """Add the edges that count only from the start. Followed further, they would make all rest on all."""
        self._add_edge(start, _without_claim(start), "claim")
        for claim in self._cited_claims[start]:
            for citing_item in list(self.network[claim]):
                self._add_edge(start, citing_item, "cites a claim")

    def dependants(self, start: str) -> list[Dependant]:
        """List what rests on something, nearest first."""
        paths = nx.single_source_shortest_path(self.network, start) if start in self.network else {}
        found = {}
        for name, path in paths.items():
            relations = [self.network.edges[edge]["relation"] for edge in pairwise(path)]
            found[name] = self._dependant(name, path, relations)
        if not start.startswith(ID_PREFIX):
            for code in self._only_mentioning(start):
                found.setdefault(code, self._dependant(code, [start, code], [CITES]))
        found.pop(start, None)
        return sorted(found.values(), key=lambda dependant: (len(dependant.path), dependant.code))

    def _only_mentioning(self, code: str) -> set[str]:
        """Return the items that mention an item, without those that a field ties to it, such as an objection."""
        mentioning = set()
        tied: set[str] = set()
        for source, relation, target in citations(self.state.graph, "source, relation, target", touching=code):
            if relation != CITES:
                tied.update((source, target))
            elif target == code:
                mentioning.add(source)
        return mentioning - tied

    def _dependant(self, name: str, path: list[str], relations: list[str]) -> Dependant:
        title, status = self._titles_and_statuses.get(_without_claim(name), ("", ""))
        return Dependant(name, title, status, path, relations)


def _without_claim(name: str) -> str:
    code, _, _ = name.partition("#")
    return code
