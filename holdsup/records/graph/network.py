"""The record as nodes and edges, whole or in part: for networkx, or as text."""

import functools
import json
import re
from typing import TYPE_CHECKING, NamedTuple

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.state import State

if TYPE_CHECKING:
    import networkx as nx

Edge = tuple[str, str, str]  # source, target, relation
ABOUT = ("scheme", "title", "status")
_UNWRITABLE = re.compile(r"[\x00-\x1f\ufffe\uffff]")  # XML and DOT have no way to write these


class Network(NamedTuple):
    """Items and evidence, in order. An entry points to what it is attached to."""

    nodes: dict[str, dict[str, str]]
    edges: list[Edge]

    def to_networkx(self) -> "nx.MultiDiGraph":
        """Each edge is keyed by its relation."""
        import networkx as nx

        graph = nx.MultiDiGraph()
        graph.add_nodes_from(self.nodes.items())
        for source, target, relation in self.edges:
            graph.add_edge(source, target, relation, relation=relation)
        return graph

    def as_text(self, format: str) -> str:
        writers = {"json": _json, "graphml": _graphml, "dot": _dot}
        if format not in writers:
            raise HoldsupError(f"'{format}' is not a graph format", suggest_choice(format, writers))
        return "\n".join(writers[format](self)) + "\n"


def network_of(state: State, centre: str | None = None, depth: int = 1) -> Network:
    rows = state.graph.rows(f"SELECT code, {', '.join(ABOUT)} FROM items ORDER BY path DESC")
    rows += [(entry.id, "evidence", entry.kind, state.label(entry.id)) for entry in state.entries.values()]
    about = {name: rest for name, *rest in rows}
    edges = [(e.id, parent["id"], "derived_from") for e in state.entries.values() for parent in e.parents]
    edges += [(a.evidence, a.code, a.stance) for a in state.ledger.attachments() if not a.detached]
    # The view `edges` says the same, but sorts every citing sentence to do so.
    sql = """SELECT s.code, t.code, relation FROM citations
             JOIN names s ON s.key = source_key JOIN names t ON t.key = target_key WHERE s.code != t.code"""
    if centre is None:
        near = set(about)
        edges += state.graph.rows(sql)
    else:
        near, rim = {centre}, {centre}
        touching = f"{sql} AND s.code = ?1 UNION ALL {sql} AND t.code = ?1"
        for _ in range(depth):
            found = [*edges, *(edge for code in rim for edge in state.graph.rows(touching, code))]
            if not (rim := {end for a, b, _ in found if a in near or b in near for end in (a, b)} - near):
                break
            near |= rim
        edges += [edge for code in near for edge in state.graph.rows(f"{sql} AND s.code = ?", code)]
    nodes = {name: dict(zip(ABOUT, about[name], strict=True)) for name in sorted(near & about.keys())}
    return Network(nodes, sorted(edge for edge in dict.fromkeys(edges) if edge[0] in nodes and edge[1] in nodes))


def _json(network: Network) -> list[str]:
    nodes = [{"id": name, **about} for name, about in network.nodes.items()]
    edges = [{"source": source, "target": target, "relation": name} for source, target, name in network.edges]
    return [json.dumps({"nodes": nodes, "edges": edges})]


def _graphml(network: Network) -> list[str]:
    import networkx as nx

    graph = nx.MultiDiGraph()
    for name, about in network.nodes.items():
        graph.add_node(name, **{key: _UNWRITABLE.sub(" ", value) for key, value in about.items()})
    for number, (source, target, relation) in enumerate(network.edges):
        graph.add_edge(source, target, number, relation=_UNWRITABLE.sub(" ", relation))
    return ['<?xml version="1.0" encoding="utf-8"?>', *nx.generate_graphml(graph)]


def _dot(network: Network) -> list[str]:
    quoted = functools.cache(lambda value: json.dumps(_UNWRITABLE.sub(" ", value), ensure_ascii=False))
    lines = [
        f"  {quoted(name)} [tooltip={quoted(about['title'])}, status={quoted(about['status'])}];"
        for name, about in network.nodes.items()
    ]
    lines += [f"  {quoted(a)} -> {quoted(b)} [label={quoted(name)}];" for a, b, name in network.edges]
    return ["digraph record {", *lines, "}"]
