"""Remarks on a verdict: what a reader should know, though it decides nothing."""

from collections.abc import Iterator, Sequence

from holdsup.records.checks.advice import Adviser
from holdsup.records.checks.contrary import AskedClause
from holdsup.records.checks.footing import Premise
from holdsup.records.checks.identities import checks_fingerprints
from holdsup.records.checks.results import Report, list_some
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.graph.items import Item
from holdsup.records.text.vocabulary import has_ended


def premise_notes(unsettled: list[Premise]) -> Iterator[str]:
    """Say what an item rests on that is retired or not in force."""
    for premise in unsettled:
        standing = "retired" if has_ended(premise["status"]) else "not in force"
        status = premise["status"] or "no status"
        yield f"It rests on {premise['code']} ({premise['relation']}), which is {standing}: {status}."


def unsettled_in_record(reports: Sequence[Report]) -> list[str]:
    """Say which of the items that are met rest on something retired or not in force."""
    codes = [report.code for report in reports if report.verdict == "met" and report.unsettled]
    return [f"Met, and resting on something retired or not in force: {list_some(codes)}."] if codes else []


def attached_before_edit(state: RecordState, item: Item) -> list[str]:
    """List the entries that count for an item, and were attached while it had other checks, or none."""
    ledger = state.ledger
    attachments = [each for each in ledger.attached_to(item.code) if not each.claim and not ledger.is_withdrawn(each)]
    fingerprints = checks_fingerprints(state, item) if attachments else set()
    return [attached.evidence for attached in attachments if attached.act["checks"] not in fingerprints]


class NoteFinder:
    """Finds the notes for items. Many items share a clause, so its answer is kept."""

    def __init__(self, adviser: Adviser) -> None:
        self.adviser = adviser
        self.state = adviser.state
        self._contrary: dict[tuple[object, ...], list[str]] = {}

    def notes_on(self, item: Item, clauses: list[AskedClause], attachments: Sequence[Attachment]) -> list[str]:
        """List the notes on an item with these evidence clauses and attachments."""
        if not item.checks_json:
            return []
        counting = [attached for attached in attachments if not self.state.ledger.is_withdrawn(attached)]
        notes = [
            *self._edited_checks(item),
            *self._drift(counting),
            *self._unattached_failures(clauses),
            *self._dismissals(item),
        ]
        return list(dict.fromkeys(notes))

    def _edited_checks(self, item: Item) -> Iterator[str]:
        if earlier := attached_before_edit(self.state, item):
            yield f"The checks were written or edited after {list_some(earlier)} had been attached."

    def _drift(self, attachments: Sequence[Attachment]) -> Iterator[str]:
        for attachment in attachments:
            entry = self.state.entries.get(attachment.evidence)
            if entry and entry.inputs and not self.state.ledger.successors(entry.id):
                yield from (f"{entry.id}: {drift}." for drift in self.state.inputs.drift(entry.inputs))

    def _dismissals(self, item: Item) -> Iterator[str]:
        for act in self.state.ledger.acts_on_item(item.code, "dismiss"):
            yield f"{act['by'] or 'Someone'} dismissed the objection from {act['evidence']}: {act['reason']}"

    def _unattached_failures(self, clauses: list[AskedClause]) -> Iterator[str]:
        for asked in clauses:
            if ids := self._contrary_unattached(asked):
                yield f"Attached nowhere, and {asked.verb} {asked.test}: {list_some(ids)}."

    def _contrary_unattached(self, asked: AskedClause) -> list[str]:
        """List the entries that are attached nowhere, and would count against an item with this clause."""
        entries = self.adviser.unattached_by_kind.get(asked.clause.evidence) if asked.clause.expect else None
        if not entries:
            return []
        key = (asked.clause._replace(where=None, line=0), asked.refuting)
        if key not in self._contrary:
            contrary = [entry.id for entry in entries if asked.is_contrary(entry)]
            self._contrary[key] = sorted(contrary)
        return self._contrary[key]
