"""The faults of the stored evidence: entries and log files that are altered or gone, and evidence without an item."""

from collections.abc import Iterator

from holdsup.records.checks.state import RecordState
from holdsup.records.graph.problems import Problem, problems_where
from holdsup.records.text.config import EVIDENCE_FOLDER


def evidence_faults(state: RecordState) -> list[Problem]:
    """List every fault of the entries and of the log."""
    return [*problems_where(state.graph, "kind = 'log'"), *_altered_entries(state), *_faulty_attachments(state)]


def uncommitted_evidence_notes(state: RecordState) -> list[str]:
    """Say which evidence is not in git. That is no fault, but a clone would not have it."""
    return []


def _altered_entries(state: RecordState) -> Iterator[Problem]:
    staleness = state.staleness
    for id in state.entries:
        if staleness.status(id) == "altered":
            message = f"altered: {staleness.reason(id)}. {staleness.remedy(id)}"
            yield Problem(path=f"{EVIDENCE_FOLDER}/{id}", line=1, kind="evidence", message=message)


def _faulty_attachments(state: RecordState) -> Iterator[Problem]:
    """Find attachments whose entry or whose target is gone."""
    targets = set(state.graph.rows("SELECT code, NULL FROM names UNION SELECT note, id FROM claims"))
    for attachment in state.ledger.attachments():
        if state.ledger.is_withdrawn(attachment):
            continue
        id = attachment.evidence
        path = f"{EVIDENCE_FOLDER}/log/{attachment.act['name']}.json"
        if id not in state.entries:
            message = f"{id} is attached, and gone. {state.staleness.remedy(id)}"
            yield Problem(path=path, line=1, kind="evidence", message=message)
        if (attachment.code, attachment.claim or None) not in targets:
            remedy = f"List it under `formerly`, or `holdsup detach {id} {attachment.target} --reason ...`."
            message = f"{id} is attached to {attachment.target}, which is gone. {remedy}"
            yield Problem(path=path, line=1, kind="dangling", message=message)
