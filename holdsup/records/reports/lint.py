"""What is wrong with a record, each fault with its file and line."""

from collections.abc import Iterator

from holdsup import plugins
from holdsup.errors import did_you_mean, suggest_choice
from holdsup.records.checks.evidence_clauses import likely_meant_kind
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.graph.database import Graph
from holdsup.records.graph.items import Item, find_item, items_where
from holdsup.records.graph.problems import Problem, duplicate_codes, problems_where
from holdsup.records.reports.cited_numbers import citation_fault
from holdsup.records.text import codes
from holdsup.records.text.clauses import EvidenceClause, ItemClause
from holdsup.records.text.config import EVIDENCE_FOLDER


def lint(state: RecordState) -> list[Problem]:
    """List every fault once, by file and line."""
    problems = [
        *problems_where(state.graph),
        *duplicate_codes(state.graph),
        *_dangling_codes(state.graph),
        *_dangling_claims(state.graph),
        *_faulty_clauses(state),
        *_faulty_numbers(state),
        *_altered_entries(state),
        *_faulty_attachments(state),
    ]
    unique = {tuple(problem.values()): problem for problem in problems}
    return [unique[key] for key in sorted(unique)]


def _problem(path: str, line: int, kind: str, message: str) -> Problem:
    return Problem(path=path, line=line, kind=kind, message=message)


def _dangling_codes(graph: Graph) -> Iterator[Problem]:
    rows = graph.rows(
        """SELECT path, line, written FROM citations
           WHERE target_key NOT IN (SELECT key FROM names) OR source_key NOT IN (SELECT key FROM names)"""
    )
    for path, line, written in rows:
        if not graph.config.is_remote(codes.normalise(written)):
            yield _problem(path, line, "dangling", f"{written} is not in the record. Mend the code, or write the item.")


def _dangling_claims(graph: Graph) -> Iterator[Problem]:
    rows = graph.rows(
        """SELECT path, line, target, anchor FROM resolved_citations
           WHERE anchor NOT NULL AND NOT EXISTS (SELECT 1 FROM claims WHERE note = target AND id = anchor)"""
    )
    for path, line, code, anchor in rows:
        if codes.claim_id(anchor):
            yield _problem(path, line, "dangling", f"{code} has no claim {anchor}. Mend the id.")


def _faulty_clauses(state: RecordState) -> Iterator[Problem]:
    stored_kinds = {entry.kind for entry in state.entries.values()}
    for item in items_where(state.graph, "checks NOT NULL"):
        checks = item.checks
        for item_clause in checks.leaves(ItemClause):
            yield from _faults_of_item_clause(state, item, item_clause)
        entries = _counting_entries(state, item)
        for clause in checks.leaves(EvidenceClause):
            of_kind = [entry for entry in entries if entry.kind == clause.evidence]
            for message in [*_misspelt_kind(clause, stored_kinds), *_misspelt_names(clause, of_kind)]:
                yield _problem(item.path, clause.line, "checks", message)


def _faults_of_item_clause(state: RecordState, item: Item, clause: ItemClause) -> Iterator[Problem]:
    other = find_item(state.graph, clause.item)
    if other is None:
        yield _problem(item.path, clause.line, "dangling", f"{clause.item} is not in the record. Mend the check.")
        return
    known = state.config.schemes[other.scheme].statuses
    has_vocabulary = len(known) > 1
    if has_vocabulary and clause.status.casefold() not in map(str.casefold, [*known, other.status]):
        message = f"'{clause.status}' is not a status of {other.scheme}. {suggest_choice(clause.status, known)}"
        yield _problem(item.path, clause.line, "checks", message)


def _counting_entries(state: RecordState, item: Item) -> list[Entry]:
    """List the readable entries that are attached to the item itself, and not superseded."""
    entries = []
    for attachment in state.ledger.attached_to(item.code):
        entry = state.readable_entry(attachment.evidence)
        if entry and not attachment.claim and state.ledger.attachment_state(attachment) == "attached":
            entries.append(entry)
    return entries


def _misspelt_kind(clause: EvidenceClause, stored_kinds: set[str]) -> Iterator[str]:
    if clause.evidence in stored_kinds:
        return
    kinds = stored_kinds | set(plugins.own_kinds().values())
    if clause.evidence not in kinds and (meant := likely_meant_kind(clause.evidence, kinds)):
        yield f"no evidence is of kind '{clause.evidence}'. Did you mean '{meant}'?"


def _misspelt_names(clause: EvidenceClause, entries: list[Entry]) -> Iterator[str]:
    """Describe the metrics and facets that a clause names and none of its entries has."""
    if not entries:
        return
    metrics = {name for entry in entries for name in entry.metric_fields}
    facets = {name for entry in entries for name in entry.facets}
    for what, named, present in (("metric", clause.metric_names(), metrics), ("facet", clause.facet_names(), facets)):
        for name in set(named) - present:
            remedy = did_you_mean(name, present) or "Mend the check."
            yield f"no attached '{clause.evidence}' entry has the {what} '{name}'. {remedy}"


def _faulty_numbers(state: RecordState) -> Iterator[Problem]:
    rows = state.graph.rows("SELECT path, line, text, evidence, metric FROM cited_numbers")
    for path, line, text, id, anchor in rows:
        if fault := citation_fault(state, text, id, anchor):
            yield _problem(path, line, "number", fault)


def _altered_entries(state: RecordState) -> Iterator[Problem]:
    staleness = state.staleness
    for id in state.entries:
        if staleness.status(id) == "altered":
            yield _problem(
                f"{EVIDENCE_FOLDER}/{id}", 1, "evidence", f"altered: {staleness.reason(id)}. {staleness.remedy(id)}"
            )


def _faulty_attachments(state: RecordState) -> Iterator[Problem]:
    """Find attachments whose entry or whose target is gone."""
    targets = set(state.graph.rows("SELECT code, NULL FROM names UNION SELECT note, id FROM claims"))
    for attachment in state.ledger.attachments():
        if state.ledger.is_withdrawn(attachment):
            continue
        id = attachment.evidence
        path = f"{EVIDENCE_FOLDER}/log/{attachment.act['name']}.json"
        if id not in state.entries:
            yield _problem(path, 1, "evidence", f"{id} is attached, and gone. {state.staleness.remedy(id)}")
        if (attachment.code, attachment.claim or None) not in targets:
            remedy = f"List it under `formerly`, or `holdsup detach {id} {attachment.target} --reason ...`."
            yield _problem(path, 1, "dangling", f"{id} is attached to {attachment.target}, which is gone. {remedy}")
