"""What is wrong with a record, each fault with its file and line."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from holdsup.errors import did_you_mean, suggest_choice
from holdsup.metrics import PARTS, Metric
from holdsup.records.checks.clauses import KINDS, Clause, facets_of, leaves, metrics_of
from holdsup.records.checks.weighing import misspelling
from holdsup.records.evidence.entry import Entry
from holdsup.records.graph import queries
from holdsup.records.graph.database import Graph
from holdsup.records.state import State
from holdsup.records.text import codes
from holdsup.records.text.config import EVIDENCE

Problem = dict[str, Any]
# A number that stands alone, so not the 2 of GPT-2 or the 10 of within_10x.
_NUMBER = re.compile(
    r"(?<![\w.])(?<![^\W\d]-)(?P<number>[-−+]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-−+]?\d{1,3})?)"
    r"(?P<unit>\s?%|[kKMBT]\b|\s(?:thousand|million|billion|trillion)\b)?(?![\d_]|[a-wyzA-Z])"
)
_POWERS = {"%": -2, "k": 3, "K": 3, "thousand": 3, "M": 6, "million": 6, "B": 9, "billion": 9, "T": 12, "trillion": 12}


def _problem(path: str, line: int, kind: str, message: str) -> Problem:
    return {"path": path, "line": line, "kind": kind, "message": message}


def lint(state: State) -> list[Problem]:
    found = [*state.graph.dicts("SELECT * FROM problems"), *queries.duplicates(state.graph), *_dangling(state.graph)]
    found += [*_clauses(state), *_numbers(state), *_evidence(state)]
    unique = {tuple(problem.values()): problem for problem in found}
    return [unique[key] for key in sorted(unique)]


def _dangling(graph: Graph) -> Iterator[Problem]:
    for path, line, written in graph.rows(
        """SELECT path, line, written FROM citations
           WHERE target_key NOT IN (SELECT key FROM names) OR source_key NOT IN (SELECT key FROM names)"""
    ):
        if not graph.config.is_remote(codes.normalise(written)):
            yield _problem(path, line, "dangling", f"{written} is not in the record. Mend the code, or write the item.")
    for path, line, code, anchor in graph.rows(
        """SELECT c.path, c.line, n.code, c.anchor FROM citations c JOIN names n ON n.key = c.target_key
           WHERE c.anchor NOT NULL AND NOT EXISTS (SELECT 1 FROM claims WHERE note = n.code AND id = c.anchor)"""
    ):
        if codes.claim_id(anchor):
            yield _problem(path, line, "dangling", f"{code} has no claim {anchor}. Mend the id.")


def _clauses(state: State) -> Iterator[Problem]:
    kinds = {*KINDS, *(entry.kind for entry in state.entries.values())}
    for item in queries.items_where(state.graph, "checks NOT NULL"):
        for clause in leaves(item.checks, "item"):
            other, wanted = queries.find_item(state.graph, clause["item"]), clause["status"]
            known = state.config.schemes[other.scheme].statuses if other else []
            if not other:
                message = f"{clause['item']} is not in the record. Mend the check."
                yield _problem(item.path, clause["line"], "dangling", message)
            elif len(known) > 1 and wanted.casefold() not in map(str.casefold, [*known, other.status]):
                message = f"'{wanted}' is not a status of {other.scheme}. {suggest_choice(wanted, known)}"
                yield _problem(item.path, clause["line"], "checks", message)
        attached = [
            a for a in state.ledger.attached_to(item.code) if not a.claim and state.ledger.state(a) == "attached"
        ]
        entries = [entry for a in attached if (entry := state.entries.get(a.evidence)) and not entry.problem]
        for clause in leaves(item.checks, "evidence"):
            for fault in _evidence_clause(clause, kinds, [e for e in entries if e.kind == clause["evidence"]]):
                yield _problem(item.path, clause["line"], "checks", fault)


def _evidence_clause(clause: Clause, kinds: set[str], entries: list[Entry]) -> Iterator[str]:
    """Kinds, metrics and facets that look misspelt."""
    kind = clause["evidence"]
    if kind not in kinds and (meant := misspelling(kind, kinds)):
        yield f"no evidence is of kind '{kind}'. Did you mean '{meant}'?"
    for what, used, have in (
        ("metric", metrics_of(clause), {name for entry in entries for name in entry.numbers}),
        ("facet", facets_of(clause), {name for entry in entries for name in entry.facets}),
    ):
        for name in set(used) - have if entries else ():
            yield f"no attached '{kind}' entry has the {what} '{name}'. {did_you_mean(name, have) or 'Mend the check.'}"


def agrees(text: str, metric: Metric, part: str) -> bool:
    """Whether the link's text has the metric at the precision shown. Further numbers must be its interval or n."""

    def shows(match: re.Match[str], value: float | None) -> bool:
        number = Decimal(match["number"].replace(",", "").replace("−", "-"))
        power = _POWERS.get((match["unit"] or "").strip(), 0)
        half = Decimal(5).scaleb(int(number.as_tuple().exponent) - 1 + power)
        return value is not None and abs(Decimal(repr(value)) - number.scaleb(power)) <= half

    matches = list(_NUMBER.finditer(re.sub(r"\b95\s?%\s*(CI|interval)", "", text)))
    others = metric.low, metric.high, metric.n
    return not matches or (
        shows(matches[0], getattr(metric, part)) and all(any(shows(m, value) for value in others) for m in matches[1:])
    )


def number_fault(state: State, text: str, name: str, cited: str | None) -> str | None:
    """What is wrong with a link to an entry or to one of its metrics."""
    if name not in state.entries:
        return f"{name} is not in the record. Link to an entry that `holdsup list --evidence` shows."
    if (standing := state.standing(name)) not in ("current", "superseded"):
        return f"'{text}' cites {name}, which is {standing} ({state.why(name)}). {state.remedy(name)}"
    if cited is None:
        return None
    metric_name, _, part = cited.partition(".")
    for entry in [state.entries[each] for each in (name, *state.ledger.successors(name)) if each in state.entries]:
        metric = entry.metric(metric_name)
        if metric is None or (part or "value") not in PARTS:
            return f"{entry.id} has no metric '{cited}'. {did_you_mean(metric_name, entry.metrics) or 'Mend the link.'}"
        if not agrees(text, metric, part or "value"):
            value = getattr(metric, part or "value")
            later = "" if entry.id == name else f", which supersedes {name},"
            shown = "undefined" if value is None else f"{value:.6g}"
            return f"the text says '{text}', and {cited} of {entry.id}{later} is {shown}. Mend the text."
    return None


def _numbers(state: State) -> Iterator[Problem]:
    for path, line, text, name, metric in state.graph.rows(
        "SELECT path, line, text, evidence, metric FROM cited_numbers"
    ):
        if fault := number_fault(state, text, name, metric):
            yield _problem(path, line, "number", fault)


def _evidence(state: State) -> Iterator[Problem]:
    for name in state.entries:
        if state.standing(name) == "altered":
            yield _problem(f"{EVIDENCE}/{name}", 1, "evidence", f"altered: {state.why(name)}. {state.remedy(name)}")
    claims = set(state.graph.rows("SELECT note, id FROM claims"))
    present = {code for (code,) in state.graph.rows("SELECT code FROM names")}
    for each in state.ledger.attachments():
        if state.ledger.state(each) in ("attached", "superseded"):
            path = f"{EVIDENCE}/log/{each.act['name']}.json"
            if each.evidence not in state.entries:
                yield _problem(
                    path, 1, "evidence", f"{each.evidence} is attached, and gone. {state.remedy(each.evidence)}"
                )
            if each.code not in present or (each.claim and (each.code, each.claim) not in claims):
                remedy = f"List it under `formerly`, or `holdsup detach {each.evidence} {each.target} --reason ...`."
                yield _problem(
                    path, 1, "dangling", f"{each.evidence} is attached to {each.target}, which is gone. {remedy}"
                )
