"""Items, claims and entries as plain data: what `show` prints and the pages draw on."""

from typing import Any

from holdsup.records.checks.verdicts import Judge
from holdsup.records.checks.weighing import kind_of
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.log import Attachment
from holdsup.records.graph import queries
from holdsup.records.state import State, is_entry_id
from holdsup.records.text import items

Data = dict[str, Any]


def describe(state: State, name: str) -> Data:
    if is_entry_id(name):
        return entry(state, state.entry(name))
    found, claim = queries.target(state.graph, name)
    if claim:
        (row,) = [row for row in queries.claims(state.graph, [found.code]) if row["id"] == claim][:1]
        return row | {
            "evidence": [attachment(state, a) for a in state.ledger.attached_to(found.code) if a.claim == claim]
        }
    return item(state, found)


def item(state: State, found: queries.Item) -> Data:
    graph, code = state.graph, found.code
    conditional = found.promote_when or found.checks_json or state.ledger.on(code, "promote")
    return {
        **{
            key: getattr(found, key) for key in ("code", "scheme", "title", "status", "summary", "path", "promote_when")
        },
        "tags": queries.tags(graph, code),
        "fields": found.fields,
        "references": [row for row in queries.links(graph, code) if row["relation"] != "cites"],
        "backlinks": len(queries.backlinks(graph, code)),
        "claims": queries.claims(graph, [code]),
        "evidence": [attachment(state, each) for each in state.ledger.attached_to(code)],
        "verdict": Judge(state).report(found).verdict if conditional else None,
        "problems": graph.dicts("SELECT * FROM problems WHERE path = ? ORDER BY line", found.path),
        "body": items.body_of(state.root / found.path) if found.readable else "",
    }


def attachment(state: State, each: Attachment) -> Data:
    standing, why = state.label(each.evidence), state.why(each.evidence)
    if each.detached and standing != "retracted":
        standing, why = "detached", each.detached["reason"]
    kind = kind_of(state, each)
    return {
        "id": each.evidence,
        "kind": kind,
        "target": each.target,
        "stance": each.stance,
        "state": standing,
        "why": why,
    }


def summary(state: State, found: Entry, attached: list[Attachment]) -> Data:
    return {
        "id": found.id,
        "kind": found.kind,
        "state": state.label(found.id),
        "why": state.why(found.id),
        "created": found.created,
        "facets": found.facets,
        "attached": [each.target for each in attached if not each.detached],
    }


def by_entry(state: State) -> dict[str, list[Attachment]]:
    found: dict[str, list[Attachment]] = {}
    for each in state.ledger.attachments():
        found.setdefault(each.evidence, []).append(each)
    return found


def entry(state: State, found: Entry, attached: list[Attachment] | None = None) -> Data:
    attached = by_entry(state).get(found.id, []) if attached is None else attached
    stored = {"notes": [], "tables": {}, "figures": {}, "provenance": {}} if found.problem else found.document
    return summary(state, found, attached) | {
        "key": found.key,
        "remedy": state.remedy(found.id),
        "metrics": {name: metric.to_json() for name, metric in found.metrics.items()},
        **{key: stored[key] for key in ("notes", "tables", "figures", "provenance")},
        "attachments": [attachment(state, each) for each in attached],
        "meanings": stored.get("meanings", {}),
        "drift": list(state.watcher.drift(found.inputs)),
        "log": state.ledger.history(found.id),
    }
