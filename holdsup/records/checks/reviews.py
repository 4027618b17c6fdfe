"""What a review covers, and when it lapses."""

import json
import re

from holdsup.digests import json_hash
from holdsup.records.checks.identities import checks_text
from holdsup.records.checks.results import Review
from holdsup.records.checks.staleness import NEEDS_ATTENTION
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.log import Act, in_time_order
from holdsup.records.graph.items import Item
from holdsup.records.text.codes import NUMBER_PATTERN

WHOLE_CONDITION = ""  # the clause name of a review of the whole condition
_OWN_HEADING = re.compile(rf"\A\s*# \w+-{NUMBER_PATTERN}\b")


def condition_text(state: RecordState, item: Item) -> str:
    """Return the item's promote_when. Promotion deletes that from the file, so it then comes from the log."""
    if item.promote_when or not item.in_force:
        return item.promote_when or ""
    promotions = state.ledger.acts_on_item(item.code, "promote")
    return min((act["condition"] for act in promotions), default="")


def wording_hashes(state: RecordState, item: Item) -> list[str]:
    """Hash the title, the condition and the checks: as they are, and before any codes in them were numbered."""
    wording = json.dumps([item.title.split(), condition_text(state, item).split(), json.loads(checks_text(item))])
    hashes = []
    for spelling in state.names.earlier_spellings(wording):
        title, condition, checks = json.loads(spelling)
        hashes.append(json_hash([title, condition, json_hash(checks)[:16]])[:16])
    return hashes


def text_hash(state: RecordState, item: Item) -> str:
    """Hash the title, the condition, the checks and the body. Wrapping lines anew, or a new code, is no change."""
    body = _OWN_HEADING.sub("# ", state.surroundings.item_body(item.path), count=1)
    texts = [item.title, condition_text(state, item), checks_text(item), body]
    return json_hash([state.names.stable_text(text).split() for text in texts])[:16]


def evidence_under_review(state: RecordState, item: Item) -> list[str]:
    """List the ids of the entries that a reviewer has before them."""
    attachments = state.ledger.attached_to(item.code)
    return sorted({attached.evidence for attached in attachments if not state.ledger.is_withdrawn(attached)})


def first_unsound_entry(state: RecordState, item: Item) -> str | None:
    """Return the id of an entry under review that is stale, altered or missing, if there is one."""
    for id in evidence_under_review(state, item):
        if state.staleness.shown_status(id) in NEEDS_ATTENTION:
            return id
    return None


def reviews_of(state: RecordState, item: Item) -> list[Review]:
    """List the item's reviews that are neither withdrawn nor replaced."""
    return [
        Review(
            clause=act["clause"],
            stance=act["stance"],
            by=act["by"],
            at=act["at"],
            reason=act["reason"],
            lapsed=_why_lapsed(state, item, act),
        )
        for act in in_time_order(state.ledger.acts_on_item(item.code, "review"))
        if act["stance"] != "withdrawn"
    ]


def _why_lapsed(state: RecordState, item: Item, review: Act) -> str | None:
    """Say why a review in favour no longer holds. One against never lapses."""
    if review["stance"] != "for":
        return None
    has_same_wording = review["wording"] in wording_hashes(state, item)
    if "text" not in review:  # it was signed by a release whose reviews did not cover the body
        if not has_same_wording:
            return "the wording has changed since"
    elif review["text"] != text_hash(state, item):
        return "the body has changed since" if has_same_wording else "the wording has changed since"
    if review["saw"] != evidence_under_review(state, item):
        return "the attached evidence has changed since"
    if id := first_unsound_entry(state, item):
        return f"{id} is {state.staleness.shown_status(id)}"
    return None
