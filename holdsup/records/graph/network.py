"""The record as a networkx graph: neighbourhoods, exports, and what rests on what."""

import json
import re
from typing import Any

import networkx as nx

from holdsup.errors import HoldsupError, one_of
from holdsup.records import codes
from holdsup.records.checks.clauses import leaves
from holdsup.records.graph import queries
from holdsup.records.state import State

FORMATS = ("json", "graphml", "dot")
# An item does not rest on what it disputes or on what replaced it.
NOT_RESTING = ("cites", "rivals", "corrects", "superseded_by")


def whole(state: State) -> nx.MultiDiGraph:
    """Items and evidence. Each edge is keyed by its relation, and an entry points to what it is attached to."""
    network = nx.MultiDiGraph()
    for row in state.graph.dicts("SELECT code, scheme, title, status FROM items ORDER BY path DESC"):
        network.add_node(row.pop("code"), **row)
    edges = state.graph.rows("SELECT source, target, relation FROM edges")
    for entry in state.entries.values():
        network.add_node(entry.id, scheme="evidence", title=entry.kind, status=state.label(entry.id))
        edges += [(entry.id, parent["id"], "derived_from") for parent in entry.parents]
    edges += [(a.evidence, a.code, a.stance) for a in state.ledger.attachments() if not a.detached]
    network.add_edges_from((a, b, name, {"relation": name}) for a, b, name in edges if a in network and b in network)
    return network


def around(network: nx.MultiDiGraph, centre: str, depth: int) -> nx.MultiDiGraph:
    return network.subgraph(nx.single_source_shortest_path_length(network.to_undirected(as_view=True), centre, depth)).copy()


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

    lines = [f"  {quoted(node)} [tooltip={quoted(about['title'])}, status={quoted(about['status'])}];" for node, about in nodes]
    lines += [f"  {quoted(a)} -> {quoted(b)} [label={quoted(name)}];" for a, b, name in edges]
    return "\n".join(["digraph record {", *lines, "}", ""])


def _support(state: State) -> nx.DiGraph:
    """An edge runs from a thing to what rests on it."""
    graph, network = state.graph, nx.DiGraph()

    def rests(on: str, thing: str, relation: str) -> None:
        if on != thing and not network.has_edge(on, thing):
            network.add_edge(on, thing, relation=relation)

    for entry in state.entries.values():
        for parent in entry.parents:
            rests(parent["id"], entry.id, "derived from")
    for each in state.ledger.attachments():
        if not each.detached:
            rests(each.evidence, each.target, each.stance)
            if each.claim:
                rests(each.target, each.code, "claim")
    for code, entry_id in graph.rows("SELECT code, evidence FROM cited_numbers ORDER BY code"):
        rests(entry_id, code, "cites a number")
    edges = graph.rows(
        """SELECT s.code, c.relation, t.code, c.anchor FROM citations c
           JOIN names s ON s.key = c.source_key JOIN names t ON t.key = c.target_key
           WHERE c.relation != 'cites' OR c.anchor IS NOT NULL ORDER BY 1, 2, 3, 4"""
    )
    notes: dict[str, list[str]] = {}
    for source, relation, target, anchor in edges:
        if anchor and codes.claim_id(anchor):
            rests(f"{target}#{anchor}", source, "cites the claim")
            rests(target, f"{target}#{anchor}", "claim")
        if relation not in NOT_RESTING:
            rests(target, source, relation)
        if relation == "paper":
            notes.setdefault(target, []).append(source)
    for source, relation, target, _ in edges:  # a theory knows its source through the notes on it
        for note in notes.get(target, []) if relation == "source" else ():
            rests(note, source, f"source {target}")
    for item in queries.items_where(graph, "checks IS NOT NULL"):
        for clause in leaves(item.checks, "item"):
            rests(state.resolve(clause["item"]), item.code, "checks")
    return network


def impact(state: State, start: str) -> list[dict[str, Any]]:
    """What rests on `start`, nearest first. A mention in prose counts at the first step only, or all would rest on all."""
    network = _support(state)
    network.add_node(start)
    code, claim = codes.split_target(start)
    if claim:
        network.add_edge(start, code, relation="claim")
    # Evidence on one claim does not reach those who cite another claim of the same note.
    network.remove_edges_from([(a, b) for a, b in network.edges if "#" in b and a == b.partition("#")[0] != start])
    paths = nx.single_source_shortest_path(network, start)
    for (source,) in state.graph.rows("SELECT source FROM edges WHERE target = ? AND relation = 'cites'", start):
        if source not in paths:
            network.add_edge(start, source, relation="cites")
            paths[source] = [start, source]
    about = {row[0]: row[1:] for row in state.graph.rows("SELECT code, title, status FROM items")}
    about |= {entry.id: (entry.kind, state.label(entry.id)) for entry in state.entries.values()}
    found = []
    for name, path in sorted(paths.items(), key=lambda pair: (len(pair[1]), pair[0])):
        if name != start and not (name.startswith(f"{start}#")):
            title, status = about.get(name.partition("#")[0], ("", ""))
            relations = [network.edges[edge]["relation"] for edge in nx.utils.pairwise(path)]
            found.append({"code": name, "title": title, "status": status, "path": path, "relations": relations})
    return found
