"""Attached evidence that speaks against an item, or cannot be relied on, and that no clause weighs."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from holdsup.metrics import format_values
from holdsup.records.checks.criteria import EntryCriteria
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.evidence.log import Act
from holdsup.records.graph.entries import retracted_results
from holdsup.records.text.clauses import REFUTED_IF, Checks, EvidenceClause, leaves
from holdsup.records.text.spelling import is_variant


class Finding(NamedTuple):
    """What is against an item in one entry."""

    kind: str
    text: str  # it follows the entry's id
    token: str  # names this finding in a `dismiss` act


class AskedClause(NamedTuple):
    """An evidence clause, ready to be tried on entries that it does not count."""

    clause: EvidenceClause
    criteria: EntryCriteria
    refuting: bool

    def is_contrary(self, entry: Entry) -> bool:
        """Say whether an entry would tell against the item, if the clause counted it."""
        return self.criteria.could_tell_against(entry, self.refuting)

    @property
    def verb(self) -> str:
        """What a contrary entry does."""
        if self.clause.over:
            return "would be pooled for"
        return "would refute by" if self.refuting else "would fail"

    @property
    def test(self) -> str:
        """What the clause asks of an entry, for a message."""
        return f"`{self.clause.expect}`" if self.clause.expect else "being attached"


def asked_clauses(state: RecordState, checks: Checks) -> list[AskedClause]:
    """List the evidence clauses of some checks."""
    return [
        AskedClause(clause, EntryCriteria(state, clause), refuting=part == REFUTED_IF)
        for part, top_clause in checks.parts().items()
        for clause in leaves(top_clause, EvidenceClause)
    ]


class ContraryFinder:
    """Looks through attachments for what the clauses pass over."""

    def __init__(self, state: RecordState) -> None:
        self.state = state

    def findings(self, attachment: Attachment, clauses: list[AskedClause]) -> Iterator[Finding]:
        """Yield what is against an item in one attachment that still counts."""
        if attachment.contests:
            verb = "contests" if attachment.stance == "contests" else "was attached as contesting"
            yield Finding("contested", f"{verb} {attachment.target}", "contested")
        if retraction := self._repeated_retractions.get(attachment.evidence):
            text = f"repeats {retraction['evidence']}, which was retracted ({retraction['reason']})"
            yield Finding("retracted", text, f"repeats {retraction['evidence']}")
        kind = self.state.kind_of(attachment)
        entry = self.state.readable_entry(attachment.evidence)
        is_asked_for = any(asked.clause.evidence == kind for asked in clauses)
        for asked in clauses:
            if asked.clause.evidence == kind and not attachment.claim:
                if entry:
                    yield from self._passed_over(entry, asked)
            elif asked.clause.evidence == kind:
                yield from self._unweighed(entry, asked, "claim", f"is attached only to {attachment.target}")
            elif not is_asked_for and is_variant(kind, asked.clause.evidence):
                why = f"is of kind '{kind}', where the check asks for '{asked.clause.evidence}'"
                yield from self._unweighed(entry, asked, "kind", why)

    def _unweighed(self, entry: Entry | None, asked: AskedClause, kind: str, why: str) -> Iterator[Finding]:
        token = f"{kind} {asked.clause.evidence} {asked.clause.expect}"
        if entry is None:
            yield Finding(kind, f"{why}, and cannot be read", token)
        elif asked.criteria.may_apply(entry) and asked.is_contrary(entry):
            yield Finding(kind, f"{why}, and {asked.verb} {asked.test}", token)

    def _passed_over(self, entry: Entry, asked: AskedClause) -> Iterator[Finding]:
        """Look at an entry of the clause's own kind."""
        criteria = asked.criteria
        if criteria.is_nearly_included(entry) and asked.is_contrary(entry):
            facets = format_values(criteria.facet_values(entry))
            text = f"has {facets}, which only nearly matches `{asked.clause.where}`, and {asked.verb} {asked.test}"
            yield Finding("facet", text, f"facet {asked.clause.where} {asked.clause.expect}")
        if entry.outside_interval:
            for name in criteria.metrics_outside_interval(entry):
                yield Finding("interval", f"has a value of {name} outside its own interval", f"interval {name}")

    @cached_property
    def _repeated_retractions(self) -> dict[str, Act]:
        """The retraction that each computed entry repeats, by the entry's id."""
        state = self.state
        repeated = {}
        if state.ledger.retractions:
            for retraction, result in retracted_results(state.ledger, state.entries, state.copies):
                for entry in state.copies.holding(result) if result.computation else ():
                    repeated[entry.id] = retraction
        return repeated

    def could_count_against(self, attachment: Attachment, clauses: list[AskedClause]) -> bool:
        """Say whether an attachment would stand in the way of an item with these clauses, if it were that item's."""
        entry = self.state.readable_entry(attachment.evidence)
        if entry is None or any(self.findings(attachment, clauses)):
            return True
        for asked in clauses:
            would_count = asked.clause.evidence == entry.kind and asked.criteria.may_apply(entry)
            if would_count and (asked.is_contrary(entry) or asked.criteria.test(entry).passes is None):
                return True
        return False
