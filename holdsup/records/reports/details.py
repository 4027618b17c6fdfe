"""All that is known of an item, a claim or an entry: what `show` prints, and the pages draw on.

The names of the fields are the keys that `--json` prints.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from holdsup.credentials.masking import known_credentials, mask_command_line, mask_text, mask_value
from holdsup.metrics import Metric
from holdsup.records.checks.state import RecordState
from holdsup.records.checks.verdicts import Checker
from holdsup.records.evidence.entry import Entry, Provenance, StoredFigure, StoredTable
from holdsup.records.evidence.ids import names_entry
from holdsup.records.evidence.ledger import Attachment, Target
from holdsup.records.evidence.log import Act
from holdsup.records.graph.claims import NoteClaim, get_target, list_claims
from holdsup.records.graph.items import Item, get_item, tags_of
from holdsup.records.graph.journals import find_journal_page
from holdsup.records.graph.links import CITES, LinkedItem, backlinks_of, links_of, outside_references
from holdsup.records.graph.problems import Problem, problems_where
from holdsup.records.reports.columns import describe_columns
from holdsup.records.text.items import read_body


class AttachmentDetails(NamedTuple):
    """An attachment, with whether it counts."""

    id: str
    kind: str
    target: str
    stance: str
    state: str  # the entry's status, or "detached"
    why: str
    metric: str | None  # the one that bears on the target, if it was named
    value: float | None


class EntrySummary(NamedTuple):
    """An entry in brief."""

    id: str
    kind: str
    state: str
    why: str
    created: str
    facets: dict[str, str]
    attached: list[str]


class EntryDetails(NamedTuple):
    """An entry in full. It starts with the fields of its summary."""

    id: str
    kind: str
    state: str
    why: str
    created: str
    facets: dict[str, str]
    attached: list[str]
    key: str
    remedy: str
    metrics: dict[str, Metric]
    notes: list[str]
    tables: dict[str, StoredTable]
    figures: dict[str, StoredFigure]
    provenance: Provenance
    attachments: list[AttachmentDetails]
    meanings: dict[str, str]
    drift: list[str]
    log: list[Act]
    columns: dict[str, dict[str, str]]  # only from `describe_with_columns`, since it reads each table's file

    def to_json(self) -> dict[str, Any]:
        """Return it as plain data."""
        return self._asdict() | {
            "metrics": {name: metric.to_json() for name, metric in self.metrics.items()},
            "tables": {name: table._asdict() for name, table in self.tables.items()},
            "figures": {name: figure._asdict() for name, figure in self.figures.items()},
            "attachments": as_dicts(self.attachments),
        }


class ClaimDetails(NamedTuple):
    """A claim, with the evidence on it."""

    claim: NoteClaim
    evidence: list[AttachmentDetails]

    def to_json(self) -> dict[str, Any]:
        """Return it as plain data."""
        return self.claim._asdict() | {"evidence": as_dicts(self.evidence)}


class ItemDetails(NamedTuple):
    """An item in full."""

    code: str
    scheme: str
    title: str
    status: str
    summary: str
    path: str
    promote_when: str | None
    tags: list[str]
    fields: dict[str, Any]
    references: list[LinkedItem]
    outside_references: dict[str, list[str]]  # by field: the codes that are another record's, or name nothing
    backlinks: int
    claims: list[NoteClaim]
    evidence: list[AttachmentDetails]
    verdict: str | None
    problems: list[Problem]
    body: str

    def to_json(self) -> dict[str, Any]:
        """Return it as plain data."""
        return self._asdict() | {"claims": as_dicts(self.claims), "evidence": as_dicts(self.evidence)}


Details = ItemDetails | ClaimDetails | EntryDetails


def as_dicts(rows: Sequence[NamedTuple]) -> list[dict[str, Any]]:
    """Return named tuples as plain data."""
    return [row._asdict() for row in rows]


def describe(state: RecordState, name: str) -> Details:
    """Describe whatever a code, a claim or an id names. A journal's page is described as an item."""
    if names_entry(name):
        return describe_with_columns(state, state.entry(name))
    if page := find_journal_page(state.graph, name):
        return _describe_item(state, page)
    target = get_target(state.graph, name)
    if target.claim:
        return _describe_claim(state, target)
    return _describe_item(state, get_item(state.graph, target.code))


def _describe_claim(state: RecordState, target: Target) -> ClaimDetails:
    claim = next(claim for claim in list_claims(state.graph, [target.code]) if claim.id == target.claim)
    attachments = [attached for attached in state.ledger.attached_to(target.code) if attached.claim == target.claim]
    return ClaimDetails(claim, [describe_attachment(state, attached) for attached in attachments])


def _describe_item(state: RecordState, item: Item) -> ItemDetails:
    graph = state.graph
    has_condition = item.promote_when or item.checks_json or state.ledger.acts_on_item(item.code, "promote")
    return ItemDetails(
        code=item.code,
        scheme=item.scheme,
        title=item.title,
        status=item.status,
        summary=item.summary,
        path=item.path,
        promote_when=item.promote_when,
        tags=tags_of(graph, item.code),
        fields=item.fields,
        references=[link for link in links_of(graph, item.code) if link["relation"] != CITES],
        outside_references=outside_references(graph, item),
        backlinks=len(backlinks_of(graph, item.code)),
        claims=list_claims(graph, [item.code]),
        evidence=[describe_attachment(state, attached) for attached in state.ledger.attached_to(item.code)],
        verdict=Checker(state).check(item).verdict if has_condition else None,
        problems=problems_where(graph, "path = ?", item.path),
        body=read_body(state.root / item.path) if item.readable else "",
    )


def describe_attachment(state: RecordState, attachment: Attachment) -> AttachmentDetails:
    """Describe one attachment."""
    id = attachment.evidence
    status: str = state.staleness.shown_status(id)
    why = state.staleness.reason(id)
    if attachment.detached and status != "retracted":
        status = "detached"
        why = attachment.detached["reason"]
    entry = state.readable_entry(id)
    value = entry.part(attachment.metric) if entry and attachment.metric else None
    kind = state.kind_of(attachment)
    return AttachmentDetails(id, kind, attachment.target, attachment.stance, status, why, attachment.metric, value)


def list_entries(state: RecordState, kind: str | None = None) -> list[EntrySummary]:
    """Summarise every entry, or those of one kind, oldest first."""
    attachments = state.ledger.attachments_by_entry()
    entries = state.entries.values() if kind is None else state.entries_of_kind(kind)
    return [_summarise(state, entry, attachments.get(entry.id, [])) for entry in entries]


def _summarise(state: RecordState, entry: Entry, attachments: list[Attachment]) -> EntrySummary:
    return EntrySummary(
        id=entry.id,
        kind=entry.kind,
        state=state.staleness.shown_status(entry.id),
        why=state.staleness.reason(entry.id),
        created=entry.created,
        facets=entry.facets,
        attached=[attached.target for attached in attachments if not attached.detached],
    )


def describe_entry(state: RecordState, entry: Entry, attachments: list[Attachment] | None = None) -> EntryDetails:
    """Describe one entry. A caller that describes many can save time by giving each its attachments."""
    if attachments is None:
        attachments = state.ledger.attachments_by_entry().get(entry.id, [])
    readable = not entry.problem
    return EntryDetails(
        **_summarise(state, entry, attachments)._asdict(),
        key=entry.key,
        remedy=state.staleness.remedy(entry.id),
        metrics=entry.metrics,
        notes=list(map(mask_text, entry.notes)) if readable else [],
        tables=entry.tables if readable else {},
        figures=entry.figures if readable else {},
        provenance=masked_provenance(entry.provenance) if readable else Provenance(),
        attachments=[describe_attachment(state, attached) for attached in attachments],
        meanings=entry.meanings if readable else {},
        drift=list(state.inputs.drift(entry.inputs)),
        log=state.ledger.history(entry.id),
        columns={},
    )


def describe_with_columns(state: RecordState, entry: Entry) -> EntryDetails:
    """Describe one entry, with the columns of its tables."""
    return describe_entry(state, entry)._replace(columns=describe_columns(entry))


def masked_provenance(provenance: Provenance) -> Provenance:
    """Mask the credentials in a command, its parameters and its output, for an entry that was stored with them."""
    masked = provenance.copy()
    if "command" in provenance:
        masked["command"] = mask_command_line(provenance["command"])
    if "parameters" in provenance:
        masked["parameters"] = mask_value(provenance["parameters"])
    if "log" in provenance:
        command = provenance.get("parameters", {}).get("command", [])
        masked["log"] = mask_text(provenance["log"], known_credentials(list(map(str, command)), environment={}))
    return masked
