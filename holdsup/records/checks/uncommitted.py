"""Saying which evidence is not in git. That is no fault, but a clone would not have it."""

from collections.abc import Collection, Iterable

from holdsup.records.checks.results import list_some
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import DOCUMENT
from holdsup.records.evidence.log import LOG_FOLDER
from holdsup.records.text.config import EVIDENCE_FOLDER


def uncommitted_in_record(state: RecordState) -> list[str]:
    """Say which of all the entries and acts are not committed."""
    return _notes(state, state.entries, state.ledger.names)


def uncommitted_for_item(state: RecordState, code: str) -> list[str]:
    """Say which of the entries and acts behind an item's verdict are not committed."""
    ledger = state.ledger
    ids = dict.fromkeys(attachment.evidence for attachment in ledger.attached_to(code))
    names = {act["name"] for act in ledger.all_acts_on_item(code)}
    if not names or (state.committed is None and not state.git_failure):
        return []
    for id in ids:
        names.update(act["name"] for act in ledger.all_acts_on_entry(id) if "target" not in act)
    return _notes(state, [id for id in ids if id in state.entries], names)


def _notes(state: RecordState, ids: Collection[str], act_names: Iterable[str]) -> list[str]:
    committed = state.committed
    if committed is None:
        has_failed = state.git_failure and ids
        return [f"It is not known whether the evidence is in git, since {state.git_failure}."] if has_failed else []
    new_entries = [id for id in ids if f"{id}/{DOCUMENT}" not in committed.files]
    held_by_entries = {name for id in ids for name in state.entries[id].act_names}
    new_acts = [name for name in set(act_names) - held_by_entries if f"{LOG_FOLDER}/{name}.json" not in committed.files]
    parts = [list_some(new_entries)] if new_entries else []
    if new_acts:
        parts.append("1 act of the log" if len(new_acts) == 1 else f"{len(new_acts):,} acts of the log")
    if not parts:
        return []
    remedy = f"`git add {EVIDENCE_FOLDER}`, and commit."
    return [f"Not in git, so a clone may reach another verdict: {', and '.join(parts)}. {remedy}"]
