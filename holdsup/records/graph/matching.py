"""Finding the matches of the config's patterns in the graph."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from holdsup.errors import HoldsupError
from holdsup.records.graph.database import Graph
from holdsup.records.graph.fields import FieldReader
from holdsup.records.text.items import as_list
from holdsup.records.text.patterns import FieldTest, Hop, Pattern, PatternNode, PatternPath

MAX_STEPS = 2_000_000  # in matching one pattern
Match = tuple[str, ...]  # a code for each node of a path


class PatternMatcher:
    """Matches some patterns against one state of the graph, which it reads only as far as they need."""

    def __init__(self, graph: Graph, patterns: Sequence[Pattern]) -> None:
        self.graph = graph
        paths = [path for pattern in patterns for path in (pattern.path, *pattern.negations)]
        self._relations = sorted({relation for path in paths for hop in path.hops for relation in hop.relations})
        self._schemes = sorted({node.scheme for path in paths for node in path.nodes})
        self._fitting: dict[str, set[str]] = {}  # by the text of a node
        self._steps = 0

    def matches(self, pattern: Pattern, starts: Collection[str] | None = None) -> list[Match]:
        """List a pattern's matches, or those whose first node is one of some codes."""
        self._steps = 0
        found = []
        for match in self._walks(pattern.path, {}, starts):
            bound = {node.variable: code for node, code in zip(pattern.path.nodes, match, strict=True) if node.variable}
            if not any(next(self._walks(negation, bound), None) for negation in pattern.negations):
                found.append(match)
        return sorted(found)

    @cached_property
    def items(self) -> dict[str, tuple[str, str, str]]:
        """The scheme, the status and the path of each item that a pattern could match, by its code."""
        rows = self.graph.rows(
            # Of two files with one code the first must win, so it comes last.
            """SELECT code, scheme, status, path FROM items
               WHERE scheme IN (SELECT value FROM json_each(?)) ORDER BY +path DESC""",
            json.dumps(self._schemes),
        )
        return {code: (scheme, status, path) for code, scheme, status, path in rows}

    @cached_property
    def _neighbours(self) -> dict[tuple[str, bool, str], set[str]]:
        """The codes one step away, by relation, direction and code. Either file may have written the reference."""
        rows = self.graph.rows(
            """WITH wanted AS (SELECT value FROM json_each(?))
               SELECT source, relation, target, converse FROM resolved_citations
               WHERE relation != 'cites' AND (relation IN wanted OR converse IN wanted)""",
            json.dumps(self._relations),
        )
        neighbours = defaultdict(set)
        for source, relation, target, converse in rows:
            for start, field, end in ((source, relation, target), (target, converse, source)):
                if field in self._relations:
                    neighbours[field, True, start].add(end)
                    neighbours[field, False, end].add(start)
        return neighbours

    def _walks(
        self, path: PatternPath, bound: dict[str, str], starts: Collection[str] | None = None
    ) -> Iterator[Match]:
        """Yield the ways along a path that agree with the variables that are bound."""
        if bound and path.nodes[0].variable not in bound:  # start from what is known, and not from every item
            path = PatternPath(path.nodes[::-1], [hop._replace(forward=not hop.forward) for hop in path.hops[::-1]])
        fitting = [self._codes_fitting(node) for node in path.nodes]

        def extend(walk: Match, candidates: Collection[str], bound: dict[str, str]) -> Iterator[Match]:
            index = len(walk)
            variable = path.nodes[index].variable
            if variable in bound:
                candidates = [bound[variable]] if bound[variable] in candidates else []
            self._count_steps(len(candidates))
            for code in candidates:
                if code not in fitting[index]:
                    continue
                if index == len(path.hops):
                    yield (*walk, code)
                elif reached := self._reached(code, path.hops[index]):
                    yield from extend((*walk, code), reached, bound | {variable: code} if variable else bound)

        return extend((), fitting[0] if starts is None else starts, bound)

    def _reached(self, code: str, hop: Hop) -> set[str]:
        """Return the codes that a hop leads to."""
        frontier = {code}
        for _ in range(hop.fewest):
            frontier = self._step(frontier, hop)
        reached = set(frontier)
        steps = hop.fewest
        while frontier and steps != hop.most:
            frontier = self._step(frontier, hop) - reached
            reached |= frontier
            steps += 1
        return reached

    def _step(self, frontier: set[str], hop: Hop) -> set[str]:
        reached: set[str] = set()
        for code in frontier:
            for relation in hop.relations:
                reached.update(self._neighbours.get((relation, hop.forward, code), ()))
        self._count_steps(len(reached))
        return reached

    def _count_steps(self, count: int) -> None:
        self._steps += count
        if self._steps > MAX_STEPS:
            raise HoldsupError(f"matching it takes more than the limit of {MAX_STEPS:,} steps", "Narrow it.")

    def _codes_fitting(self, node: PatternNode) -> set[str]:
        """Return the codes of the items that have a node's scheme and pass its tests."""
        text = repr((node.scheme, node.tests))
        if text not in self._fitting:
            codes = {code for code, (scheme, _, _) in self.items.items() if scheme == node.scheme}
            for test in node.tests:
                values = self._values_of(test.field, node.scheme, codes)
                codes = {code for code in codes if _passes(test, values[code])}
            self._fitting[text] = codes
        return self._fitting[text]

    def _values_of(self, field: str, scheme: str, codes: set[str]) -> dict[str, list[str]]:
        if field == "status":
            return {code: as_list(self.items[code][1]) for code in codes}
        reader = FieldReader(self.graph)
        codes_by_path = {self.items[code][2]: code for code in codes}
        return {
            codes_by_path[path]: as_list(reader.effective(scheme, written).get(field))
            for path, written in reader.written(codes_by_path).items()
        }


def _passes(test: FieldTest, values: list[str]) -> bool:
    return bool(values) and set(values).isdisjoint(test.values) == test.negated
