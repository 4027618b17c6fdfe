"""Remarks on a verdict: what a reader should know, though it decides nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from holdsup.records.checks.criteria import EntryCriteria
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.text.clauses import REFUTED_IF, Checks, EvidenceClause, leaves

MAX_IDS_SHOWN = 5


class NoteFinder:
    """Finds the notes for items. Many items share a clause, so its answer is kept."""

    def __init__(self, state: RecordState) -> None:
        self.state = state
        self._contrary: dict[tuple[str, str, bool], list[str]] = {}

    def notes_on(self, checks: Checks, attachments: Sequence[Attachment]) -> list[str]:
        """List the notes on an item with these checks and attachments."""
        if not checks.parts():
            return []
        counting = [attached for attached in attachments if not self.state.ledger.is_withdrawn(attached)]
        notes = [*_edited_checks(checks, counting), *self._drift(counting), *self._unattached_failures(checks)]
        return list(dict.fromkeys(notes))

    def _drift(self, attachments: Sequence[Attachment]) -> Iterator[str]:
        for attachment in attachments:
            entry = self.state.entries.get(attachment.evidence)
            if entry and entry.inputs and not self.state.ledger.successors(entry.id):
                yield from (f"{entry.id}: {drift}." for drift in self.state.inputs.drift(entry.inputs))

    def _unattached_failures(self, checks: Checks) -> Iterator[str]:
        for part, clause in checks.parts().items():
            refuting = part == REFUTED_IF
            verb = "refute by" if refuting else "fail"
            for leaf in leaves(clause, EvidenceClause):
                if ids := self._contrary_unattached(leaf, refuting):
                    yield f"Attached nowhere, and would {verb} `{leaf.expect}`: {_list_some(ids)}."

    def _contrary_unattached(self, clause: EvidenceClause, refuting: bool) -> list[str]:
        """List the entries that are attached nowhere, and would count against an item with this clause."""
        entries = self._unattached_by_kind.get(clause.evidence) if clause.expect else None
        if not clause.expect or not entries:
            return []
        key = (clause.evidence, clause.expect, refuting)
        if key not in self._contrary:
            criteria = EntryCriteria(clause)
            contrary = [entry.id for entry in entries if criteria.passes(criteria.metric_values(entry)) is refuting]
            self._contrary[key] = sorted(contrary)
        return self._contrary[key]

    @cached_property
    def _unattached_by_kind(self) -> dict[str, list[Entry]]:
        by_kind = defaultdict(list)
        for id in self.state.entries.keys() - self.state.ledger.ever_attached():
            if self.state.staleness.status(id) not in ("retracted", "altered"):
                entry = self.state.entries[id]
                by_kind[entry.kind].append(entry)
        return by_kind


def _edited_checks(checks: Checks, attachments: Sequence[Attachment]) -> Iterator[str]:
    if not attachments:
        return
    fingerprint = checks.fingerprint()
    earlier = [attached.evidence for attached in attachments if attached.act["checks"] != fingerprint]
    if earlier:
        yield f"The checks were written or edited after {_list_some(earlier)} had been attached."


def _list_some(ids: Sequence[str]) -> str:
    shown = ", ".join(ids[:MAX_IDS_SHOWN])
    return f"{shown} and {len(ids) - MAX_IDS_SHOWN} more" if len(ids) > MAX_IDS_SHOWN else shown
