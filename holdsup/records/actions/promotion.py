"""Promoting a theory whose condition is met."""

import difflib
from dataclasses import dataclass
from datetime import date

from holdsup.errors import HoldsupError
from holdsup.files import decode_text, read_bytes, write_atomically
from holdsup.records.actions.acts import log_act
from holdsup.records.checks.identities import item_identity
from holdsup.records.checks.results import Report
from holdsup.records.checks.reviews import evidence_under_review
from holdsup.records.checks.state import RecordState
from holdsup.records.checks.verdicts import Checker, can_be_promoted
from holdsup.records.evidence.log import Act
from holdsup.records.graph.items import Item, get_item
from holdsup.records.graph.links import links_of
from holdsup.records.text.items import MAX_ITEM_BYTES
from holdsup.records.text.splicing import promoted_text
from holdsup.records.text.vocabulary import has_ended


class NotMet(HoldsupError):
    """Promotion was refused because of the verdict."""

    exit_code = 1


@dataclass(frozen=True)
class Promotion:
    """What promoting an item changes, and on what grounds."""

    report: Report
    path: str
    before: bytes
    after: bytes
    evidence: list[str]
    open_questions: list[str]  # those that the theory answers

    @property
    def diff(self) -> str:
        """The change to the file, as a unified diff."""
        old_lines = decode_text(self.before, self.path).splitlines(keepends=True)
        new_lines = decode_text(self.after, self.path).splitlines(keepends=True)
        return "".join(difflib.unified_diff(old_lines, new_lines, self.path, self.path, n=2))


def plan_promotion(state: RecordState, code: str) -> Promotion:
    """Work out a promotion and write nothing, or say why the item cannot be promoted."""
    item = get_item(state.graph, code)
    _require_promotable(state, item)
    report = Checker(state, notes_on_git=True).check(item)
    if report.verdict != "met":
        raise NotMet(f"{item.code} is {report.verdict}, not met", f"`holdsup check {item.code}` says why.")
    evidence = _evidence_relied_on(state, item, report)
    before = read_bytes(state.root / item.path, MAX_ITEM_BYTES)
    new_status = state.config.schemes[item.scheme].active
    today = date.today().isoformat()
    after = promoted_text(before.decode(), item.path, new_status, _history_note(report, evidence), today)
    answered = [link for link in links_of(state.graph, item.code) if link["relation"] == "answers"]
    open_questions = [question["code"] for question in answered if question["status"] == "Open"]
    return Promotion(report, item.path, before, after.encode(), evidence, open_questions)


def promote(state: RecordState, shown: Promotion) -> Promotion:
    """Carry out a plan. It may have waited for an answer, so the verdict and the file are looked at again."""
    code = shown.report.code
    plan = plan_promotion(state, code)
    if plan.before != shown.before or plan.evidence != shown.evidence:
        raise HoldsupError(f"{code} or its evidence changed meanwhile", "Promote it again.")
    # The act comes first: alone it means nothing, whereas the edit alone would lose the condition.
    identity = item_identity(state, get_item(state.graph, code))
    fields = Act(act="promote", target=code, item=identity, condition=plan.report.condition, saw=plan.evidence)
    log_act(state, fields, cancels=state.ledger.acts_on_item(code, "promote"))
    write_atomically((state.root / plan.path).resolve(), plan.after)
    return plan


def _require_promotable(state: RecordState, item: Item) -> None:
    is_theory = item.scheme == "THEORY"
    if item.in_force and is_theory:
        cause = f"{item.code} is already {item.status}"
        raise HoldsupError(cause, f"`holdsup check {item.code}` says whether it holds.")
    if not can_be_promoted(state, item):
        raise HoldsupError(f"{item.code} is not a proposed theory", "Change its status by hand.")
    if has_ended(item.status):
        raise HoldsupError(f"{item.code} is {item.status}", "Make it Proposed again first, if that is meant.")


def _evidence_relied_on(state: RecordState, item: Item, report: Report) -> list[str]:
    """List the entries that passed the checks; or, where none was asked for, those that the reviewers saw."""
    met_if = report.clauses[0]
    if passing := set(met_if.passing_entries()):
        return sorted(passing)
    return [id for id in evidence_under_review(state, item) if state.staleness.status(id) == "current"]


def _history_note(report: Report, evidence: list[str]) -> str:
    condition = " ".join(report.condition.split())
    note = f"Promoted. The condition was: “{condition}”" if condition else "Promoted on its checks."
    if evidence:
        note += f" Evidence: {', '.join(evidence)}."
    signers = [review["by"] for review in report.reviews if review["stance"] == "for" and not review["lapsed"]]
    if signers:
        note += f" Reviewed by {', '.join(dict.fromkeys(signers))}."
    return note
