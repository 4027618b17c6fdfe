"""The record as a networkx graph, whole or in part, and as text."""

import json
import re

import networkx as nx

from holdsup.errors import HoldsupError, one_of
from holdsup.records.state import State

FORMATS = ("json", "graphml", "dot")


def network_of(state: State, centre: str | None = None, depth: int = 1) -> nx.MultiDiGraph:
    """Items and evidence. Each edge is keyed by its relation, and an entry points to what it is attached to."""
    network = nx.MultiDiGraph()
    for row in state.graph.dicts("SELECT code, scheme, title, status FROM items ORDER BY path DESC"):
        network.add_node(row.pop("code"), **row)
    edges = []
    for entry in state.entries.values():
        network.add_node(entry.id, scheme="evidence", title=entry.kind, status=state.label(entry.id))
        edges += [(entry.id, parent["id"], "derived_from") for parent in entry.parents]
    edges += [(a.evidence, a.code, a.stance) for a in state.ledger.attachments() if not a.detached]
    sql = "SELECT source, target, relation FROM edges"
    if centre is None:
        edges += state.graph.rows(sql)
    else:
        near, rim = {centre}, {centre}
        touching = f"{sql} WHERE source = ?1 UNION ALL {sql} WHERE target = ?1"
        for _ in range(depth):
            found = [*edges, *(edge for code in rim for edge in state.graph.rows(touching, code))]
            if not (rim := {end for a, b, _ in found if a in near or b in near for end in (a, b)} - near):
                break
            near |= rim
        edges += [edge for code in near for edge in state.graph.rows(f"{sql} WHERE source = ?", code)]
        network = network.subgraph(near).copy()
    network.add_edges_from((a, b, name, {"relation": name}) for a, b, name in edges if a in network and b in network)
    return network


def as_text(network: nx.MultiDiGraph, format: str) -> str:
    if format not in FORMATS:
        raise HoldsupError(f"'{format}' is not a graph format", one_of(format, FORMATS))
    nodes = sorted(network.nodes(data=True))
    edges = sorted(network.edges(keys=True))
    if format == "json":
        listed = [{"source": a, "target": b, "relation": name} for a, b, name in edges]
        return json.dumps({"nodes": [{"id": n, **about} for n, about in nodes], "edges": listed}, indent=1) + "\n"

    def printable(text: str) -> str:  # XML and DOT have no way to write a control character
        return re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", text)

    if format == "graphml":
        clean = nx.MultiDiGraph()
        clean.add_nodes_from((node, {k: printable(v) for k, v in about.items()}) for node, about in nodes)
        clean.add_edges_from((a, b, n, {"relation": printable(name)}) for n, (a, b, name) in enumerate(edges))
        return '<?xml version="1.0" encoding="utf-8"?>\n' + "\n".join(nx.generate_graphml(clean)) + "\n"

    def quoted(text: str) -> str:
        return json.dumps(printable(text), ensure_ascii=False)

    lines = [
        f"  {quoted(node)} [tooltip={quoted(about['title'])}, status={quoted(about['status'])}];"
        for node, about in nodes
    ]
    lines += [f"  {quoted(a)} -> {quoted(b)} [label={quoted(name)}];" for a, b, name in edges]
    return "\n".join(["digraph record {", *lines, "}", ""])
