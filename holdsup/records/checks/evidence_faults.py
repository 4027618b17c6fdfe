"""The faults of the stored evidence: entries and log files that are altered or gone, and evidence without an item."""

from collections.abc import Iterable, Iterator

from holdsup.records.checks.lost_acts import RESTORE_REMEDY, LostAct, find_lost_acts
from holdsup.records.checks.objections import target_is_gone
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.log import path_of
from holdsup.records.graph.problems import Problem, problems_where
from holdsup.records.text.config import EVIDENCE_FOLDER


def evidence_faults(state: RecordState) -> list[Problem]:
    """List every fault of the entries and of the log."""
    return [
        *problems_where(state.graph, "kind = 'log'"),
        *lost_act_faults(find_lost_acts(state)),
        *_altered_entries(state),
        *_faulty_attachments(state),
    ]


def lost_act_faults(lost: Iterable[LostAct]) -> Iterator[Problem]:
    """Describe the acts that are gone from the log."""
    for act, _ in lost:
        about = " and ".join(str(act.get(field)) for field in ("evidence", "target") if field in act)
        message = f"this file about {about or 'other acts'} is gone from the log. {RESTORE_REMEDY}"
        yield Problem(path=path_of(act), line=1, kind="lost", message=message)


def _altered_entries(state: RecordState) -> Iterator[Problem]:
    staleness = state.staleness
    for id, entry in state.entries.items():
        if entry.problem and staleness.status(id) == "altered":
            message = f"altered: {staleness.reason(id)}. {staleness.remedy(id)}"
            yield Problem(path=f"{EVIDENCE_FOLDER}/{id}", line=1, kind="evidence", message=message)


def _faulty_attachments(state: RecordState) -> Iterator[Problem]:
    """Find attachments whose entry or whose target is gone."""
    attachments = [attached for attached in state.ledger.attachments() if not state.ledger.is_withdrawn(attached)]
    if not attachments:
        return
    targets = set(state.graph.rows("SELECT code, NULL FROM names UNION SELECT note, id FROM claims"))
    for attachment in attachments:
        id = attachment.evidence
        if id not in state.entries:
            message = f"{id} is attached, and gone. {state.staleness.remedy(id)}"
            yield Problem(path=path_of(attachment.act), line=1, kind="evidence", message=message)
        if (attachment.code, attachment.claim or None) not in targets:
            yield target_is_gone(attachment)
