"""Reading `checks` from front matter into one plain form, with every fault refused by line."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.checks import expression
from holdsup.records.evidence.entry import NAME, hashed

if TYPE_CHECKING:
    from holdsup.yamltext import Document, Where

Clause = dict[str, Any]
PARTS = ("met_if", "refuted_if")
KEYS = {
    "all": (),
    "any": (),
    "evidence": ("where", "expect", "at_least", "distinct"),
    "item": ("status",),
    "review": (),
}
MAX_CLAUSES = 200
# The command's name is the likeliest slip, and under refuted_if a kind that never matches blocks nothing.
COMMAND_KINDS = {"correlate": "correlation", "regress": "regression", "predict": "prediction", "pretrain": "training",
                 "intervene": "intervention"}  # fmt: skip
KINDS = ("lre", "count", "probe", "additivity", *COMMAND_KINDS.values())


def read_checks(header: "Document") -> dict[str, Clause]:
    given = header.data["checks"]
    if not isinstance(given, dict) or not given:
        raise header.error(
            ("checks",), "checks holds neither met_if nor refuted_if", "Put the clauses under `met_if:`."
        )
    for key in given:
        if key not in PARTS:
            raise header.error(("checks", key), f"checks has no key '{key}'", suggest_choice(key, PARTS))
    checks = {part: _clause(header, given[part], ("checks", part)) for part in PARTS if part in given}
    if sum(len(list(leaves(checks, kind))) for kind in ("evidence", "item", "review")) > MAX_CLAUSES:
        raise header.error(("checks",), f"there are over {MAX_CLAUSES} clauses", "Split the item.")
    return checks


def _clause(header: "Document", given: Any, where: "Where") -> Clause:
    if isinstance(given, list):
        return _group(header, "all", given, where)
    forms = "Start a clause with one of: " + ", ".join(KEYS) + "."
    if not isinstance(given, dict) or not given:
        raise header.error(where, "this is not a clause", forms)
    heads = [key for key in given if key in KEYS]
    known = [heads[0], *KEYS[heads[0]]] if len(heads) == 1 else [*KEYS, *KEYS["evidence"], *KEYS["item"]]
    for key in given:
        if key not in known:
            raise header.error((*where, key), f"this clause has no key '{key}'", suggest_choice(key, known))
    if not heads:
        raise header.error(where, "this clause does not say what it is about", forms)
    if len(heads) > 1:
        raise header.error(where, f"{' and '.join(heads)} are in one clause", "Give each its own `- ` line.")
    (head,) = heads
    if head in ("all", "any"):
        return _group(header, head, given[head], (*where, head))
    for key, value in given.items():
        if not isinstance(value, str) or not value.strip():
            raise header.error(
                (*where, key), f"'{key}' needs one value", "Give it text, in quotes if it starts with a symbol."
            )
    clause: Clause = {key: given[key].strip() for key in known if key in given} | {"line": header.line(where)}
    if head == "item" and "status" not in clause:
        raise header.error(where, "this clause does not say what status the item needs", "Add `status:`.")
    if head == "review":
        clause["review"] = " ".join(clause["review"].split())
    if head == "evidence":
        _evidence(header, clause, where)
    return clause


def _group(header: "Document", head: str, given: Any, where: "Where") -> Clause:
    if not given:
        raise header.error(where, f"an empty '{head}' would settle nothing", "Put at least one clause under it.")
    if not isinstance(given, list):
        return {head: [_clause(header, given, where)]}
    return {head: [_clause(header, each, (*where, i)) for i, each in enumerate(given)]}


def _evidence(header: "Document", clause: Clause, where: "Where") -> None:
    kind = clause["evidence"] = clause["evidence"].lower()
    if kind in COMMAND_KINDS:
        raise header.error(
            (*where, "evidence"), f"'{kind}' is a command, not a kind", f"Did you mean '{COMMAND_KINDS[kind]}'?"
        )
    if not NAME.fullmatch(kind) or kind.startswith("ev-"):
        raise header.error(
            (*where, "evidence"), f"'{kind}' is not a kind of evidence", "Name a kind, such as correlation."
        )
    least = clause.get("at_least", "1")
    if not (least.isascii() and least.isdigit() and len(least) < 7 and int(least) > 0):
        raise header.error((*where, "at_least"), f"at_least cannot be '{least}'", "Give a whole number from 1.")
    clause["at_least"] = int(least)
    if not clause.get("distinct", "name").isidentifier():
        raise header.error((*where, "distinct"), "distinct takes one facet", "Name it, such as model.")
    for key in ("where", "expect"):
        try:
            if key in clause:
                expression.parse(clause[key], over_facets=key == "where")
        except HoldsupError as error:
            raise header.error((*where, key), error.cause, error.remedy) from None


def leaves(clause: dict[str, Any], head: str) -> Iterator[Clause]:
    """The clauses of one form within some checks, or within a clause."""
    if head in clause:
        yield clause
    for inner in [*clause.get("all", ()), *clause.get("any", ()), *(clause[part] for part in PARTS if part in clause)]:
        yield from leaves(inner, head)


def metrics_of(clause: Clause) -> list[str]:
    """Those that an evidence clause asks about."""
    return [name.partition(".")[0] for name in expression.parse(clause["expect"]).names] if "expect" in clause else []


def facets_of(clause: Clause) -> list[str]:
    names = list(expression.parse(clause["where"], True).names) if "where" in clause else []
    return [*names, clause["distinct"]] if "distinct" in clause else names


def checks_hash(checks: dict[str, Any]) -> str:
    """The same for the same checks, wherever they stand in the file."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(inner) for key, inner in value.items() if key != "line"}
        return list(map(plain, value)) if isinstance(value, list) else value

    return hashed(plain(checks))[:16]
