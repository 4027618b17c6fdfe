"""Promoting an item whose condition is met: a theory or a claim comes into force, and a question is answered."""

import difflib
from dataclasses import dataclass
from datetime import date

from holdsup.errors import HoldsupError
from holdsup.files import decode_text, read_bytes, write_atomically
from holdsup.records.actions.acts import log_act, require_reason
from holdsup.records.checks.footing import describe_premises
from holdsup.records.checks.identities import item_identity
from holdsup.records.checks.results import Report
from holdsup.records.checks.reviews import evidence_under_review
from holdsup.records.checks.state import RecordState
from holdsup.records.checks.verdicts import Checker
from holdsup.records.evidence.log import Act
from holdsup.records.graph.items import Item, get_item
from holdsup.records.graph.links import links_of
from holdsup.records.text.items import MAX_ITEM_BYTES
from holdsup.records.text.splicing import promoted_text
from holdsup.records.text.vocabulary import has_ended, is_answered


class NotMet(HoldsupError):
    """Promotion was refused because of the verdict, or of what the item rests on."""

    exit_code = 1


@dataclass(frozen=True)
class Promotion:
    """What promoting an item changes, and on what grounds."""

    report: Report
    path: str
    before: bytes
    after: bytes
    evidence: list[str]
    open_questions: list[str]  # those that the item answers
    status: str  # that it gets
    despite: str | None  # why it may rest on something retired or not in force, if it does

    @property
    def diff(self) -> str:
        """The change to the file, as a unified diff."""
        old_lines = decode_text(self.before, self.path).splitlines(keepends=True)
        new_lines = decode_text(self.after, self.path).splitlines(keepends=True)
        return "".join(difflib.unified_diff(old_lines, new_lines, self.path, self.path, n=2))


def plan_promotion(state: RecordState, code: str, despite: str | None = None) -> Promotion:
    """Work out a promotion and write nothing, or say why the item cannot be promoted."""
    item = get_item(state.graph, code)
    new_status = _new_status(state, item)
    report = Checker(state, notes_on_git=True).check(item)
    if report.verdict != "met":
        raise NotMet(f"{item.code} is {report.verdict}, not met", f"`holdsup check {item.code}` says why.")
    despite = _reason_despite(report, despite)
    evidence = _evidence_relied_on(state, item, report)
    before = read_bytes(state.root / item.path, MAX_ITEM_BYTES)
    note = _history_note(state, item, report, evidence, despite)
    today = date.today().isoformat()
    after = promoted_text(before.decode(), item.path, new_status, note, today)
    answered = [link for link in links_of(state.graph, item.code) if link["relation"] == "answers"]
    open_questions = [question["code"] for question in answered if question["status"] == "Open"]
    return Promotion(report, item.path, before, after.encode(), evidence, open_questions, new_status, despite)


def promote(state: RecordState, shown: Promotion) -> Promotion:
    """Carry out a plan. It may have waited for an answer, so the verdict and the file are looked at again."""
    code = shown.report.code
    plan = plan_promotion(state, code, shown.despite)
    if plan.before != shown.before or plan.evidence != shown.evidence:
        raise HoldsupError(f"{code} or its evidence changed meanwhile", "Promote it again.")
    if plan.report.unsettled != shown.report.unsettled:
        raise HoldsupError(f"what {code} rests on changed meanwhile", "Promote it again.")
    # The act comes first: alone it means nothing, whereas the edit alone would lose the condition.
    identity = item_identity(state, get_item(state.graph, code))
    fields = Act(act="promote", target=code, item=identity, condition=plan.report.condition, saw=plan.evidence)
    if plan.despite:
        fields["reason"] = plan.despite
    log_act(state, fields, cancels=state.ledger.acts_on_item(code, "promote"))
    write_atomically((state.root / plan.path).resolve(), plan.after)
    return plan


def _new_status(state: RecordState, item: Item) -> str:
    """Return the status that promotion gives an item, or say why it has none to give."""
    status = state.footing.promoted_statuses[item.scheme]
    if status is None:
        raise HoldsupError(f"{item.scheme} has no status Answered", f"Change the status of {item.code} by hand.")
    if state.footing.is_affirmed(item.scheme, item.status):
        cause = f"{item.code} is already {item.status}"
        raise HoldsupError(cause, f"`holdsup check {item.code}` says whether it holds.")
    if has_ended(item.status):
        undecided = "Open" if is_answered(status) else "Proposed"
        raise HoldsupError(f"{item.code} is {item.status}", f"Make it {undecided} again first, if that is meant.")
    return status


def _reason_despite(report: Report, despite: str | None) -> str | None:
    """Return the reason for promoting an item on unsettled premises, and refuse to go on without one."""
    if not report.unsettled:
        return None
    if despite is None:
        cause = f"{report.code} rests on {describe_premises(report.unsettled)}"
        raise NotMet(
            cause, f"Settle that first, or say why it can stand: `holdsup promote {report.code} --despite ...`."
        )
    return " ".join(require_reason(despite).split())


def _evidence_relied_on(state: RecordState, item: Item, report: Report) -> list[str]:
    """List the entries that passed the checks; or, where none was asked for, those that the reviewers saw."""
    met_if = report.clauses[0]
    if passing := set(met_if.passing_entries()):
        return sorted(passing)
    return [id for id in evidence_under_review(state, item) if state.staleness.status(id) == "current"]


def _history_note(state: RecordState, item: Item, report: Report, evidence: list[str], despite: str | None) -> str:
    if report.condition:
        note = f"Promoted. The condition was: “{' '.join(report.condition.split())}”"
    elif item.checks_json:
        note = "Promoted on its checks."
    else:
        note = f"Answered by {', '.join(state.footing.answers_in_force(item.code))}."
    if evidence:
        note += f" Evidence: {', '.join(evidence)}."
    signers = [review["by"] for review in report.reviews if review["stance"] == "for" and not review["lapsed"]]
    if signers:
        note += f" Reviewed by {', '.join(dict.fromkeys(signers))}."
    if despite:
        note += f" Promoted despite resting on {describe_premises(report.unsettled)}: {despite}"
    return note
