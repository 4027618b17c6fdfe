"""Promoting a theory whose condition is met."""

from dataclasses import dataclass
from datetime import date

from holdsup.errors import HoldsupError
from holdsup.files import decode_text, read_bytes, write_atomically
from holdsup.records.checks import reviews
from holdsup.records.checks.reports import Outcome, Report
from holdsup.records.checks.verdicts import Judge
from holdsup.records.graph import queries
from holdsup.records.state import State
from holdsup.records.text import items
from holdsup.records.text.splicing import promoted_text

ENDED = ("rejected", "superseded")


class NotMet(HoldsupError):
    """Promotion was refused because of the verdict."""

    exit_code = 1


@dataclass(frozen=True)
class Promotion:
    report: Report
    path: str
    before: bytes
    after: bytes
    evidence: list[str]
    open_questions: list[str]  # those that the theory answers

    @property
    def diff(self) -> str:
        import difflib

        old, new = (decode_text(data, self.path).splitlines(keepends=True) for data in (self.before, self.after))
        return "".join(difflib.unified_diff(old, new, self.path, self.path, n=2))


def plan(state: State, code: str) -> Promotion:
    item = queries.item(state.graph, code)
    if item.in_force and item.scheme == "THEORY":
        raise HoldsupError(
            f"{item.code} is already {item.status}", f"`holdsup check {item.code}` says whether it holds."
        )
    scheme = state.config.schemes[item.scheme]
    if item.in_force or (item.scheme != "THEORY" and (scheme.active != "Active" or not item.promote_when)):
        raise HoldsupError(f"{item.code} is not a proposed theory", "Change its status by hand.")
    if item.status.casefold() in ENDED:
        raise HoldsupError(f"{item.code} is {item.status}", "Make it Proposed again first, if that is meant.")
    report = Judge(state).report(item)
    if report.verdict != "met":
        raise NotMet(f"{item.code} is {report.verdict}, not met", f"`holdsup check {item.code}` says why.")

    evidence = sorted({name for outcome in report.clauses[:1] for name in _relied_on(outcome)})
    evidence = evidence or [name for name in reviews.in_view(state, item) if state.standing(name) == "current"]
    note = _history_note(report, evidence)
    before = read_bytes(state.root / item.path, items.MAX_ITEM_BYTES)
    after = promoted_text(before.decode(), item.path, scheme.active, note, date.today().isoformat()).encode()
    asked = [row for row in queries.links(state.graph, item.code) if row["relation"] == "answers"]
    return Promotion(
        report, item.path, before, after, evidence, [row["code"] for row in asked if row["status"] == "Open"]
    )


def _history_note(report: Report, evidence: list[str]) -> str:
    condition = " ".join(report.condition.split())
    note = f"Promoted. The condition was: “{condition}”" if condition else "Promoted on its checks."
    if evidence:
        note += f" Evidence: {', '.join(evidence)}."
    if signers := dict.fromkeys(r["by"] for r in report.reviews if r["stance"] == "for" and not r["lapsed"]):
        note += f" Reviewed by {', '.join(signers)}."
    return note


def _relied_on(outcome: Outcome) -> list[str]:
    if not outcome.value:
        return []
    own = [seen.id for seen in outcome.entries if seen.result == "pass"]
    return own + [name for clause in outcome.clauses for name in _relied_on(clause)]


def carry_out(state: State, shown: Promotion) -> Promotion:
    """`shown` may have waited for an answer, so the verdict and the file are looked at again."""
    now, code = plan(state, shown.report.code), shown.report.code
    if (now.before, now.evidence) != (shown.before, shown.evidence):
        raise HoldsupError(f"{code} or its evidence changed meanwhile", "Promote it again.")
    # The act comes first: alone it means nothing, whereas the edit alone would lose the condition.
    state.log(
        "promote", state.ledger.on(code, "promote"), target=code, condition=now.report.condition, saw=now.evidence
    )
    write_atomically((state.root / now.path).resolve(), now.after)
    return now
