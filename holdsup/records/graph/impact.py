"""What rests on what."""

from typing import Any

from holdsup.records.checks.clauses import leaves
from holdsup.records.graph import queries
from holdsup.records.state import State
from holdsup.records.text import codes

# An item does not rest on what it disputes or on what replaced it.
NOT_RESTING = ("cites", "rivals", "corrects", "superseded_by")


class Support:
    """A networkx graph in which an edge runs from a thing to what rests on it."""

    def __init__(self, state: State) -> None:
        import networkx as nx

        self.state, self.network = state, nx.DiGraph()
        self._cited_claims: dict[str, list[str]] = {}
        self._add_evidence()
        self._add_items()
        self._about = {row[0]: row[1:] for row in state.graph.rows("SELECT code, title, status FROM items")}
        self._about |= {entry.id: (entry.kind, state.label(entry.id)) for entry in state.entries.values()}

    def _rests(self, on: str, thing: str, relation: str) -> None:
        if on != thing and not self.network.has_edge(on, thing):
            self.network.add_edge(on, thing, relation=relation)

    def _add_evidence(self) -> None:
        for entry in self.state.entries.values():
            for parent in entry.parents:
                self._rests(parent["id"], entry.id, "derived from")
        for each in self.state.ledger.attachments():
            if not each.detached:
                self._rests(each.evidence, each.target, "attached")
                self._rests(each.target, each.code, "claim")
        for code, entry_id in self.state.graph.rows("SELECT code, evidence FROM cited_numbers ORDER BY code"):
            self._rests(entry_id, code, "cites a number")

    def _add_items(self) -> None:
        edges = self.state.graph.rows(
            """SELECT s.code, c.relation, t.code, c.anchor FROM citations c
               JOIN names s ON s.key = c.source_key JOIN names t ON t.key = c.target_key
               WHERE c.relation != 'cites' OR c.anchor IS NOT NULL ORDER BY 1, 2, 3, 4"""
        )
        notes: dict[str, list[str]] = {}
        for source, relation, target, anchor in edges:
            if anchor and codes.claim_id(anchor):
                self._rests(f"{target}#{anchor}", source, "cites the claim")
                self._cited_claims.setdefault(target, []).append(f"{target}#{anchor}")
            if relation not in NOT_RESTING:
                self._rests(target, source, relation)
            if relation == "paper":
                notes.setdefault(target, []).append(source)
        for source, relation, target, _ in edges:  # a theory knows its source through the notes on it
            for note in notes.get(target, []) if relation == "source" else ():
                self._rests(note, source, f"source {target}")
        for item in queries.items_where(self.state.graph, "checks IS NOT NULL"):
            for clause in leaves(item.checks, "item"):
                self._rests(self.state.resolve(clause["item"]), item.code, "checks")

    def start_from(self, name: str) -> None:
        """Add what counts only at the first step. Followed further, mentions in prose would make all rest on all."""
        self._rests(name, name.partition("#")[0], "claim")
        for claim in self._cited_claims.get(name, ()):
            for citer in list(self.network[claim]):
                self._rests(name, citer, "cites a claim")

    def resting_on(self, start: str) -> list[dict[str, Any]]:
        """Nearest first, each with its path."""
        import networkx as nx

        paths = nx.single_source_shortest_path(self.network, start) if start in self.network else {}
        steps = {
            name: [self.network.edges[edge]["relation"] for edge in nx.utils.pairwise(path)]
            for name, path in paths.items()
        }
        if not start.startswith("ev-"):
            for (source,) in self.state.graph.rows(
                "SELECT source FROM edges WHERE target = ? AND relation = 'cites'", start
            ):
                paths.setdefault(source, [start, source])
                steps.setdefault(source, ["cites"])
        found = []
        for name, path in sorted(paths.items(), key=lambda pair: (len(pair[1]), pair[0])):
            if name != start:
                title, status = self._about.get(name.partition("#")[0], ("", ""))
                found.append({"code": name, "title": title, "status": status, "path": path, "relations": steps[name]})
        return found


def impact(state: State, start: str) -> list[dict[str, Any]]:
    support = Support(state)
    support.start_from(start)
    return support.resting_on(start)
