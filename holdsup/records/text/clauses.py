"""An item's `checks` as typed values, and the JSON in which the graph keeps them."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

from holdsup.digests import json_hash
from holdsup.records.text import expression
from holdsup.records.text.row_expression import parse_filter

MET_IF = "met_if"
REFUTED_IF = "refuted_if"


class EvidenceClause(NamedTuple):
    """Asks for attached entries of one kind that pass a test."""

    evidence: str  # the kind
    where: str | None = None
    expect: str | None = None
    at_least: int = 1
    distinct: str | None = None
    table: str | None = None
    rows: str | None = None
    over: str | None = None  # "entries", if they are pooled
    line: int = 0

    def column_names(self) -> list[str]:
        """List the columns that the clause reads in rows."""
        names = list(parse_filter(self.rows).columns) if self.rows else []
        for aggregate in expression.parse(self.expect).aggregates.values() if self.expect else ():
            names += aggregate.columns
        return list(dict.fromkeys(names))

    def metric_names(self) -> list[str]:
        """List the metrics that the clause asks about, outside rows."""
        if not self.expect:
            return []
        return [name.partition(".")[0] for name in expression.parse(self.expect).names]

    def facet_names(self) -> list[str]:
        """List the facets that the clause asks about."""
        names = list(expression.parse(self.where, over_facets=True).names) if self.where else []
        if self.distinct:
            names.append(self.distinct)
        return names


class ItemClause(NamedTuple):
    """Asks that another item has a status."""

    item: str
    status: str
    line: int = 0


class ReviewClause(NamedTuple):
    """Asks for a person's signature."""

    review: str  # the name of what is signed
    line: int = 0


class ClauseGroup(NamedTuple):
    """Asks for all of its clauses, or for any."""

    mode: str  # "all" or "any"
    clauses: "list[Clause]"


Clause = ClauseGroup | EvidenceClause | ItemClause | ReviewClause
Leaf = TypeVar("Leaf", bound=EvidenceClause | ItemClause | ReviewClause)


def leaves(clause: Clause | None, leaf_type: type[Leaf]) -> Iterator[Leaf]:
    """Yield the clauses of one type within a clause, at any depth."""
    if isinstance(clause, leaf_type):
        yield clause
    elif isinstance(clause, ClauseGroup):
        for inner in clause.clauses:
            yield from leaves(inner, leaf_type)


class Checks(NamedTuple):
    """The computable part of a condition. Faulty checks are kept as their error, so that they can never be met."""

    met_if: Clause | None = None
    refuted_if: Clause | None = None
    error: str | None = None

    def parts(self) -> dict[str, Clause]:
        """Return those of met_if and refuted_if that are given, by name."""
        both = {MET_IF: self.met_if, REFUTED_IF: self.refuted_if}
        return {name: clause for name, clause in both.items() if clause is not None}

    def leaves(self, leaf_type: type[Leaf]) -> list[Leaf]:
        """List the clauses of one type, in both parts."""
        return [*leaves(self.met_if, leaf_type), *leaves(self.refuted_if, leaf_type)]

    def to_json(self, with_lines: bool = True) -> dict[str, Any]:
        """Return the checks as plain data, keyed as people write them."""
        if self.error:
            return {"error": self.error}
        return {name: _clause_to_json(clause, with_lines) for name, clause in self.parts().items()}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Checks":
        """Undo `to_json`."""
        parts = {name: _clause_from_json(data[name]) for name in (MET_IF, REFUTED_IF) if name in data}
        return cls(**parts, error=data.get("error"))

    def fingerprint(self) -> str:
        """Hash the checks, wherever they stand in the file. The log stores this, so it must never change."""
        return json_hash(self.to_json(with_lines=False))[:16]


def _clause_to_json(clause: Clause, with_lines: bool) -> dict[str, Any]:
    if isinstance(clause, ClauseGroup):
        return {clause.mode: [_clause_to_json(inner, with_lines) for inner in clause.clauses]}
    fields = {name: value for name, value in clause._asdict().items() if value is not None}
    if not with_lines:
        del fields["line"]
    return fields


def _clause_from_json(data: dict[str, Any]) -> Clause:
    if "evidence" in data:
        return EvidenceClause(**data)
    if "item" in data:
        return ItemClause(**data)
    if "review" in data:
        return ReviewClause(**data)
    ((mode, clauses),) = data.items()
    return ClauseGroup(mode, [_clause_from_json(inner) for inner in clauses])
