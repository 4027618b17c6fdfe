"""The record as nodes and edges, whole or in part: for networkx, or as text."""

import functools
import json
import re
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.ids import names_entry
from holdsup.records.graph.items import get_item
from holdsup.records.graph.links import citations

if TYPE_CHECKING:
    import networkx as nx

Edge = tuple[str, str, str]  # source, target and relation, as networkx takes them
EDGE_COLUMNS = "source, target, relation"
_UNWRITABLE = re.compile(r"[\x00-\x1f\ufffe\uffff]")  # XML and DOT have no way to write these


class Node(TypedDict):
    """The attributes of an item or an entry."""

    scheme: str
    title: str
    status: str


class Network(NamedTuple):
    """Items and evidence, in order. An entry points to what it is attached to."""

    nodes: dict[str, Node]
    edges: list[Edge]

    def to_networkx(self) -> "nx.MultiDiGraph":
        """Return it as a networkx graph, in which each edge is keyed by its relation."""
        import networkx as nx

        graph = nx.MultiDiGraph()
        graph.add_nodes_from(self.nodes.items())
        for source, target, relation in self.edges:
            graph.add_edge(source, target, relation, relation=relation)
        return graph

    def as_text(self, format: str) -> str:
        """Return it as json, graphml or dot."""
        writers = {"json": _as_json, "graphml": _as_graphml, "dot": _as_dot}
        if format not in writers:
            raise HoldsupError(f"'{format}' is not a graph format", suggest_choice(format, writers))
        return writers[format](self) + "\n"


def build_network(state: RecordState, centre: str | None = None, depth: int = 1) -> Network:
    """Return the whole record as a network, or what lies within `depth` steps of an item or an entry."""
    nodes = _all_nodes(state)
    edges = _evidence_edges(state)
    if centre is None:
        edges += citations(state.graph, EDGE_COLUMNS)
    else:
        start = state.entry(centre).id if names_entry(centre) else get_item(state.graph, centre).code
        near = _neighbourhood(state, start, depth, edges)
        nodes = {name: node for name, node in nodes.items() if name in near}
        for name in near:
            edges += citations(state.graph, EDGE_COLUMNS, touching=name)
    kept = [
        (source, target, name) for source, target, name in dict.fromkeys(edges) if source in nodes and target in nodes
    ]
    return Network({name: nodes[name] for name in sorted(nodes)}, sorted(kept))


def _all_nodes(state: RecordState) -> dict[str, Node]:
    # Of two files with one code the first must win, so it comes last.
    rows = state.graph.rows("SELECT code, scheme, title, status FROM items ORDER BY path DESC")
    nodes = {code: Node(scheme=scheme, title=title, status=status) for code, scheme, title, status in rows}
    for entry in state.entries.values():
        nodes[entry.id] = Node(scheme="evidence", title=entry.kind, status=state.staleness.shown_status(entry.id))
    return nodes


def _evidence_edges(state: RecordState) -> list[Edge]:
    edges = []
    for entry in state.entries.values():
        edges += [(entry.id, parent["id"], "derived_from") for parent in entry.parents]
    for attachment in state.ledger.attachments():
        if not attachment.detached:
            edges.append((attachment.evidence, attachment.code, attachment.stance))
    return edges


def _neighbourhood(state: RecordState, start: str, depth: int, evidence_edges: list[Edge]) -> set[str]:
    """Return the names within `depth` steps of the start, in either direction."""
    near = {start}
    frontier = {start}
    for _ in range(depth):
        edges = list(evidence_edges)
        for name in frontier:
            edges += citations(state.graph, EDGE_COLUMNS, touching=name)
        reached: set[str] = set()
        for source, target, _ in edges:
            if source in frontier or target in frontier:
                reached.update((source, target))
        frontier = reached - near
        if not frontier:
            break
        near |= frontier
    return near


def _writable(text: object) -> str:
    return _UNWRITABLE.sub(" ", str(text))


def _as_json(network: Network) -> str:
    nodes = [{"id": name, **node} for name, node in network.nodes.items()]
    edges = [{"source": source, "target": target, "relation": relation} for source, target, relation in network.edges]
    return json.dumps({"nodes": nodes, "edges": edges})


def _as_graphml(network: Network) -> str:
    import networkx as nx

    graph = nx.MultiDiGraph()
    for name, node in network.nodes.items():
        graph.add_node(name, **{key: _writable(value) for key, value in node.items()})
    for number, (source, target, relation) in enumerate(network.edges):
        graph.add_edge(source, target, number, relation=_writable(relation))
    return "\n".join(['<?xml version="1.0" encoding="utf-8"?>', *nx.generate_graphml(graph)])


def _as_dot(network: Network) -> str:
    @functools.cache
    def quoted(text: str) -> str:
        return json.dumps(_writable(text), ensure_ascii=False)

    lines = ["digraph record {"]
    for name, node in network.nodes.items():
        lines.append(f"  {quoted(name)} [tooltip={quoted(node['title'])}, status={quoted(node['status'])}];")
    for source, target, relation in network.edges:
        lines.append(f"  {quoted(source)} -> {quoted(target)} [label={quoted(relation)}];")
    lines.append("}")
    return "\n".join(lines)
