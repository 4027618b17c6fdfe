"""Whether a number in prose still agrees with the metric that it links to."""

from holdsup.errors import did_you_mean
from holdsup.metrics import PARTS
from holdsup.records.checks.staleness import SOUND
from holdsup.records.checks.state import RecordState
from holdsup.records.text.numbers import agrees

FIX = "Run `holdsup lint --fix`, or mend the text."


def citation_fault(state: RecordState, text: str, id: str, anchor: str | None) -> str | None:
    """Say what is wrong with a link to an entry, or to the metric that `anchor` names."""
    if id not in state.entries:
        return f"{id} is not in the record. Link to an entry that `holdsup list --evidence` shows."
    staleness = state.staleness
    status = staleness.status(id)
    if status == "stale" and staleness.shown_status(id) == "superseded":
        return f"'{text}' cites {id}, which is superseded {staleness.reason(id)}. {FIX}"
    if status not in SOUND:
        return f"'{text}' cites {id}, which is {status} ({staleness.reason(id)}). {staleness.remedy(id)}"
    if anchor is None:
        return None
    name, _, part = anchor.partition(".")
    part = part or "value"
    for entry_id in [id, *state.ledger.successors(id)]:
        entry = state.entries.get(entry_id)
        if entry is None:
            continue
        metric = entry.metric(name)
        if metric is None or part not in PARTS:
            return f"{entry.id} has no metric '{anchor}'. {did_you_mean(name, entry.metrics) or 'Mend the link.'}"
        if not agrees(text, metric, part):
            value = getattr(metric, part)
            shown = "undefined" if value is None else f"{value:.6g}"
            which = "" if entry.id == id else f", which supersedes {id},"
            return f"the text says '{text}', and {anchor} of {entry.id}{which} is {shown}. {FIX}"
    return None
