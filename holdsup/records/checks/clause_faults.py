"""The faults of an item's clauses that show only against the record: unknown items, kinds, metrics and facets."""

from collections.abc import Iterator

from holdsup import plugins
from holdsup.errors import did_you_mean, suggest_choice
from holdsup.records.checks.criteria import EntryCriteria
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.graph.items import Item, find_item
from holdsup.records.graph.problems import Problem
from holdsup.records.text.clauses import EvidenceClause, ItemClause
from holdsup.records.text.spelling import likely_meant


def clause_faults(state: RecordState, item: Item) -> Iterator[Problem]:
    """Yield the faults of one item's clauses. Evidence that is not attached to it has no say."""
    checks = item.checks
    for item_clause in checks.leaves(ItemClause):
        yield from _faults_of_item_clause(state, item, item_clause)
    clauses = checks.leaves(EvidenceClause)
    entries_by_kind = _counting_entries(state, item) if clauses else {}
    unasked_kinds = entries_by_kind.keys() - {clause.evidence for clause in clauses}
    for clause in clauses:
        entries = entries_by_kind.get(clause.evidence)
        messages = _misspelt_names(state, clause, entries) if entries else _misspelt_kind(state, clause, unasked_kinds)
        for message in messages:
            yield Problem(path=item.path, line=clause.line, kind="checks", message=message)


def _faults_of_item_clause(state: RecordState, item: Item, clause: ItemClause) -> Iterator[Problem]:
    other = find_item(state.graph, clause.item)
    if other is None:
        message = f"{clause.item} is not in the record. Mend the check."
        yield Problem(path=item.path, line=clause.line, kind="dangling", message=message)
        return
    known = state.config.schemes[other.scheme].statuses
    has_vocabulary = len(known) > 1
    if has_vocabulary and clause.status.casefold() not in map(str.casefold, [*known, other.status]):
        message = f"'{clause.status}' is not a status of {other.scheme}. {suggest_choice(clause.status, known)}"
        yield Problem(path=item.path, line=clause.line, kind="checks", message=message)


def _counting_entries(state: RecordState, item: Item) -> dict[str, list[Entry]]:
    """Return, by kind, the readable entries that are attached to the item itself and are not superseded."""
    entries: dict[str, list[Entry]] = {}
    for attachment in state.ledger.attached_to(item.code):
        entry = state.readable_entry(attachment.evidence)
        if entry and not attachment.claim and state.ledger.attachment_state(attachment) == "attached":
            entries.setdefault(entry.kind, []).append(entry)
    return entries


def _misspelt_kind(state: RecordState, clause: EvidenceClause, attached_kinds: set[str]) -> Iterator[str]:
    """Describe a kind that nothing attached has, if it is one slip from an attached kind or from one of ours."""
    kind = clause.evidence
    candidates = sorted(attached_kinds)
    if kind not in state.kinds and kind not in plugins.own_kinds().values():
        candidates += plugins.own_kinds().values()
    if meant := likely_meant(kind, candidates):
        yield f"no attached evidence is of kind '{kind}'. Did you mean '{meant}'?"


def _misspelt_names(state: RecordState, clause: EvidenceClause, entries: list[Entry]) -> Iterator[str]:
    """Describe the metrics, facets, tables and columns that a clause names and none of its entries has."""
    if clause.over:
        present = {known for entry in entries for known in (*entry.metric_fields, *entry.facets)}
        for name in dict.fromkeys(written.partition(".")[0] for written in clause.column_names()):
            if name not in present:
                yield _lacking(clause, "metric or facet", name, present)
    elif clause.column_names() or clause.table:
        criteria = EntryCriteria(state, clause)
        if all(criteria.test(entry).lacks_a_name for entry in entries):
            why = criteria.test(entries[0]).why_unknown
            yield f"no attached '{clause.evidence}' entry has the rows that this reads. Of {entries[0].id}, {why}"
    for name in dict.fromkeys(clause.metric_names()):
        if not any(name in entry.metric_fields for entry in entries):
            yield _lacking(clause, "metric", name, {known for entry in entries for known in entry.metric_fields})
    for name in dict.fromkeys(clause.facet_names()):
        if all(entry.facet(name) is None for entry in entries):
            yield _lacking(clause, "facet", name, {known for entry in entries for known in entry.facets})


def _lacking(clause: EvidenceClause, what: str, name: str, present: set[str]) -> str:
    remedy = did_you_mean(name, present) or "Mend the check."
    return f"no attached '{clause.evidence}' entry has the {what} '{name}'. {remedy}"
