"""Parsing the config's patterns, which are paths in a small subset of Cypher.

(a:CLAIM {status: 'Active'})-[:rests_on|grounds*1..3]->(b:CLAIM WHERE b.status <> 'Active')
WHERE NOT (b)<-[:concludes]-(:ARG)
"""

import re
from typing import NamedTuple

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.text.config import RecordConfig

MAX_PATTERN_LENGTH = 2000
MAX_HOP_COUNT = 100
_TOKEN = re.compile(r"""<-\[|\]->|-\[|\]-|<>|\.\.|'[^']*'|"[^"]*"|\w+|\S""")
_NAME = r"[A-Za-z_]\w*"
_NUMBER = r"[0-9]{1,9}"


class FieldTest(NamedTuple):
    """Asks that a field hold one of these values; or, if negated, that it be there and hold none of them."""

    field: str
    values: list[str]
    negated: bool = False


class PatternNode(NamedTuple):
    """An item in a path."""

    variable: str  # "" if it has none
    scheme: str
    tests: list[FieldTest]


class Hop(NamedTuple):
    """A step of a path, or several steps along the same references."""

    relations: list[str]
    forward: bool  # the item before it is the one that refers
    fewest: int
    most: int | None


class PatternPath(NamedTuple):
    """Nodes, and a hop between each and the next."""

    nodes: list[PatternNode]
    hops: list[Hop]


class Pattern(NamedTuple):
    """A path to be found, and paths that must not be there."""

    path: PatternPath
    negations: list[PatternPath]


def parse_pattern(text: str, config: RecordConfig) -> Pattern:
    """Parse a pattern, refusing one outside the subset or one that names what the record does not declare."""
    if len(text) > MAX_PATTERN_LENGTH:
        raise HoldsupError(f"it is longer than the limit of {MAX_PATTERN_LENGTH:,} characters", "Shorten it.")
    return _PatternParser(text, config).parse()


class _PatternParser:
    def __init__(self, text: str, config: RecordConfig) -> None:
        self.config = config
        self.tokens = _TOKEN.findall(text)[::-1]  # the next one is last

    def parse(self) -> Pattern:
        schemes: dict[str, str] = {}  # by variable
        path = self._path(schemes)
        negations = []
        while self.tokens:
            self._expect("where", "`WHERE NOT` or the end")
            self._expect("not", "`NOT`")
            negations.append(self._path(dict(schemes)))
        return Pattern(path, negations)

    def _take(self, pattern: str) -> str:
        """Take and return the next token if it matches, and otherwise return an empty string."""
        if self.tokens and re.fullmatch(pattern, self.tokens[-1], re.IGNORECASE):
            return self.tokens.pop()
        return ""

    def _expect(self, pattern: str, wanted: str) -> str:
        if token := self._take(pattern):
            return token
        found = f"`{self.tokens[-1]}`" if self.tokens else "the end"
        remedy = "Write a path such as (a:THEORY {status: 'Active'})-[:extends]->(b:THEORY)."
        raise HoldsupError(f"{wanted} should come where {found} does", remedy)

    def _path(self, schemes: dict[str, str]) -> PatternPath:
        path = PatternPath([self._node(schemes)], hops=[])
        while opening := self._take(r"<?-\["):
            hop = self._hop(forward=opening == "-[")
            node = self._node(schemes)
            self._refuse_unknown_relations(hop, path.nodes[-1] if hop.forward else node)
            path.hops.append(hop)
            path.nodes.append(node)
        return path

    def _node(self, schemes: dict[str, str]) -> PatternNode:
        self._expect(r"\(", "`(`")
        variable = self._take(_NAME)
        scheme = schemes.get(variable, "")
        if not scheme:
            self._expect(":", "`:` and a scheme")
            scheme = self.config.scheme(self._expect(_NAME, "a scheme")).prefix
        if variable:
            schemes[variable] = scheme
        tests = self._properties() if self._take(r"\{") else []
        if variable and self._take("where"):
            tests.append(self._comparison(variable))
        self._expect(r"\)", "`)`")
        return PatternNode(variable, scheme, tests)

    def _properties(self) -> list[FieldTest]:
        tests: list[FieldTest] = []
        while not tests or self._take(","):
            field = self._expect(_NAME, "a field")
            self._expect(":", "`:`")
            tests.append(FieldTest(field, [self._literal()]))
        self._expect(r"\}", "`}`")
        return tests

    def _comparison(self, variable: str) -> FieldTest:
        negated = bool(self._take("not"))
        self._expect(re.escape(variable), f"`{variable}`")
        self._expect(r"\.", "`.`")
        field = self._expect(_NAME, "a field")
        if not negated and self._take("<>"):
            return FieldTest(field, [self._literal()], negated=True)
        self._expect("in", "`<>` or `IN`")
        self._expect(r"\[", "`[`")
        values = [self._literal()]
        while self._take(","):
            values.append(self._literal())
        self._expect(r"\]", "`]`")
        return FieldTest(field, values, negated)

    def _literal(self) -> str:
        return self._take(_NUMBER) or self._expect(r"""'[^']*'|"[^"]*\"""", "a value in quotes")[1:-1]

    def _hop(self, forward: bool) -> Hop:
        self._expect(":", "`:` and a reference")
        relations = [self._expect(_NAME, "a reference")]
        while self._take(r"\|"):
            relations.append(self._expect(_NAME, "a reference"))
        fewest, most = self._length() if self._take(r"\*") else (1, 1)
        closing = "]->" if forward else "]-"
        self._expect(re.escape(closing), f"`{closing}`")
        return Hop(relations, forward, fewest, most)

    def _length(self) -> tuple[int, int | None]:
        """Read what follows a *: nothing, a count, or a range that may lack either end."""
        first = self._take(_NUMBER)
        last = self._take(_NUMBER) if self._take(r"\.\.") else first
        fewest = int(first or 1)
        if not 1 <= fewest <= int(last or fewest) <= MAX_HOP_COUNT:
            raise HoldsupError("a hop's count of steps is out of range", f"Count upward, from 1 to {MAX_HOP_COUNT}.")
        return fewest, int(last) if last else None

    def _refuse_unknown_relations(self, hop: Hop, referring: PatternNode) -> None:
        known = self.config.schemes[referring.scheme].relations
        for relation in hop.relations:
            is_converse = any(
                reference.converse == relation
                for scheme in self.config.schemes.values()
                for reference in scheme.relations.values()
            )
            if relation not in known and not is_converse:
                raise HoldsupError(f"{referring.scheme} has no reference '{relation}'", suggest_choice(relation, known))
