"""Answering objections: dismissing one, adopting evidence whose item is in doubt, and restoring the log."""

from typing import NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import write_atomically
from holdsup.records.actions.acts import log_act, require_reason
from holdsup.records.checks.contrary import asked_clauses
from holdsup.records.checks.identities import DoubtFinder, item_identity
from holdsup.records.checks.lost_acts import find_lost_acts, recover_act
from holdsup.records.checks.objections import ObjectionFinder
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.ids import ID_PREFIX
from holdsup.records.evidence.log import LOG_FOLDER, Act, new_act, write_act
from holdsup.records.evidence.store import prepare_folder, write_folder
from holdsup.records.graph.entries import logged_ids
from holdsup.records.graph.items import get_item
from holdsup.records.graph.problems import problems_where
from holdsup.records.text.config import EVIDENCE_FOLDER


def dismiss(state: RecordState, typed_id: str, code: str, reason: str) -> list[str]:
    """Declare that what an entry has against an item now does not tell against it. Return what was dismissed."""
    reason = require_reason(reason)
    id = state.entry_id(typed_id)
    item = get_item(state.graph, code)
    open_findings = ObjectionFinder(state).open_findings(item, asked_clauses(state, item.checks))
    findings = [finding for attachment, finding in open_findings if attachment.evidence == id]
    if not findings:
        cause = f"{id} raises no objection to {item.code} that can be dismissed"
        raise HoldsupError(cause, f"`holdsup check {item.code}` says what stands in its way.")
    fields = Act(
        act="dismiss",
        evidence=id,
        target=item.code,
        item=item_identity(state, item),
        objections=sorted({finding.token for finding in findings}),
        reason=reason,
    )
    log_act(state, fields)
    return [f"{id} {finding.text}" for finding in findings]


def adopt(state: RecordState, code: str, reason: str, former_code: str | None = None) -> list[str]:
    """Declare that what is in doubt under a code belongs to this item. Return the ids of the entries."""
    reason = require_reason(reason)
    item = get_item(state.graph, code)
    holder = state.current_code(former_code) if former_code else item.code
    acts = [act for doubt in DoubtFinder(state).doubts_on(holder) for act in doubt.acts]
    if not acts:
        raise HoldsupError(f"nothing under {holder} is in doubt", f"`holdsup check {item.code}` says what is.")
    ledger = state.ledger
    earlier = [adoption for act in acts for adoption in ledger.adoptions.get(act["name"], ())]
    names = sorted({act["name"] for act in [*acts, *earlier]})
    fields = Act(act="adopt", target=item.code, item=item_identity(state, item), acts=names, reason=reason)
    write_act(state.root, new_act(fields, state.user))
    state.forget_log()
    return sorted({act["evidence"] for act in acts if act["act"] == "attach"})


class Restored(NamedTuple):
    """What `restore` did. Paths are relative to the record."""

    restored: list[str]
    discarded: list[str]


def restore(state: RecordState) -> Restored:
    """Put back the log's files that are gone or unreadable, and the entries that it names and git has."""
    recovered = find_lost_acts(state)
    for fault in problems_where(state.graph, "kind = 'log'"):
        name = fault["path"].rpartition("/")[2].removesuffix(".json")
        recovered += filter(None, [recover_act(state, name)])
    for lost in recovered:
        write_atomically(prepare_folder(state.root, LOG_FOLDER) / f"{lost.act['name']}.json", lost.data)
    named_ids = {*logged_ids(state.graph.rows)}
    for act, _ in recovered:
        named_ids |= {act.get("evidence", ""), act.get("successor", "")}
    entries = _restore_entries(state, named_ids - state.entries.keys() - state.ledger.retractions.keys())
    return Restored([*(lost.path for lost in recovered), *entries], discarded=[])


def _restore_entries(state: RecordState, ids: set[str]) -> list[str]:
    committed = state.committed
    if committed is None:
        return []
    files_by_id: dict[str, dict[str, bytes]] = {}
    for path in (*committed.files, *committed.deleted):
        id, _, name = path.partition("/")
        if id in ids and id.startswith(ID_PREFIX) and "/" not in name:
            files_by_id.setdefault(id, {})[name] = committed.read(state.surroundings, path)
    for id, files in files_by_id.items():
        write_folder(prepare_folder(state.root) / id, files)
    return [f"{EVIDENCE_FOLDER}/{id}" for id in sorted(files_by_id)]


def discard_lost_acts(state: RecordState, reason: str) -> Restored:
    """Declare that the files which are gone from the log were deleted on purpose."""
    reason = require_reason(reason)
    lost = find_lost_acts(state)
    if lost:
        log_act(state, Act(act="discard", acts=[act["name"] for act, _ in lost], reason=reason))
    return Restored(restored=[], discarded=[each.path for each in lost])
