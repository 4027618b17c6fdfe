"""Evaluating one evidence clause against the entries attached to an item."""

from collections.abc import Sequence

from holdsup.records.checks.advice import Adviser
from holdsup.records.checks.counting import fewest_results, most_results
from holdsup.records.checks.criteria import EntryCriteria
from holdsup.records.checks.results import ClauseResult, EntryResult, Tested
from holdsup.records.checks.staleness import SOUND, UNREADABLE
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.text.clauses import REFUTED_IF, EvidenceClause
from holdsup.records.text.spelling import likely_meant


class EvidenceClauseEvaluator:
    """Evaluates one evidence clause of one item."""

    def __init__(self, adviser: Adviser, clause: EvidenceClause, part: str, code: str) -> None:
        self.adviser = adviser
        self.state = adviser.state
        self.clause = clause
        self.part = part
        self.code = code
        self.refuting = part == REFUTED_IF
        self.criteria = EntryCriteria(self.state, clause)

    def evaluate(self, attachments: Sequence[Attachment]) -> ClauseResult:
        """Return the clause's value, how each entry fared, and what is missing."""
        kind = self.clause.evidence
        result = ClauseResult(self.part, "evidence", _describe(self.clause), value=None)
        result.entries = [self._judge(attached) for attached in attachments if self.state.kind_of(attached) == kind]
        other_kinds: set[str] = set()  # one of them may be what the clause meant
        if not result.entries:
            other_kinds = {self.state.kind_of(attached) for attached in attachments if not attached.detached} - {""}
        self._settle(result, other_kinds)
        return result

    def _settle(self, result: ClauseResult, other_kinds: set[str]) -> None:
        if self.refuting:
            self._settle_refuted_if(result, other_kinds)
        else:
            self._settle_met_if(result, other_kinds)

    def _may_be_typo(self, result: ClauseResult, other_kinds: set[str]) -> bool:
        """Note a kind under refuted_if that is one slip from an attached one, since it would block nothing."""
        kind = self.clause.evidence
        if meant := likely_meant(kind, other_kinds):
            result.lack(f"No '{kind}' evidence is attached, but '{meant}' is.", "If this is a typo, mend the check.")
        return meant is not None

    def _settle_met_if(self, result: ClauseResult, other_kinds: set[str]) -> None:
        """Set the value: false on any failure, and true with enough passes and nothing unknown."""
        if failures := [entry for entry in result.entries if entry.result == "fail"]:
            result.value = False
            result.next_step = if_wrong(failures[0].id, otherwise="Leave it undecided, or reword it")
            return
        unknown = [entry for entry in result.entries if entry.result == "unknown"]
        for entry in unknown:
            lack_entry(result, entry)
        passes = self._count_passes(result)
        if passes + len(unknown) < self.clause.at_least:
            advice = self.adviser.how_to_get(self.clause, self.code, bool(result.entries), other_kinds)
            result.lack(self._shortfall(passes + len(unknown)), advice)
        if not result.missing:
            result.value = True

    def _settle_refuted_if(self, result: ClauseResult, other_kinds: set[str]) -> None:
        """Set the value: true with enough passes, and false only if nothing that is unknown could make enough."""
        kind = self.clause.evidence
        passing = self._passing(result)
        if self._count_passes(result) >= self.clause.at_least:
            result.value = True
            result.next_step = if_wrong(passing[0].id)
            return
        if self._may_be_typo(result, other_kinds):
            return
        unknown = [entry for entry in result.entries if entry.result == "unknown"]
        sound = [self.state.entries[entry.id] for entry in unknown if self.state.staleness.status(entry.id) in SOUND]
        unsound_count = len(unknown) - len(sound)  # nothing says that these are alike, so each counts
        could_refute = [*passing, *sound]
        most = most_results(self.state, could_refute, self.clause.distinct) if could_refute else 0
        if most + unsound_count < self.clause.at_least:
            result.value = False
            return
        for entry in unknown:
            lack_entry(result, entry)
        if not unknown:
            told_apart = f" by {self.clause.distinct}" if self.clause.distinct else ""
            what = f"{len(passing)} '{kind}' entries refute it, and cannot be told apart{told_apart}."
            result.lack(what, f"If two are one result, `holdsup detach {passing[-1].id} {self.code} --reason ...`.")

    def _passing(self, result: ClauseResult) -> list[Entry]:
        return [self.state.entries[entry.id] for entry in result.entries if entry.result == "pass"]

    def _count_passes(self, result: ClauseResult) -> int:
        """Count the results that pass. Where too few do, mark the entries that add nothing."""
        passing = self._passing(result)
        if self.clause.at_least == 1 and not self.clause.distinct:
            return min(len(passing), 1)
        count = fewest_results(self.state, passing, self.clause.distinct)
        if count < min(len(passing), self.clause.at_least):
            originals = self.state.copies.originals(passing)
            for index, entry in enumerate(result.entries):
                if entry.id in originals and originals[entry.id].id != entry.id:
                    result.entries[index] = entry._replace(why=f"the same result as {originals[entry.id].id}")
        return count

    def _shortfall(self, count: int) -> str:
        shortfall = self.clause.at_least - count
        amount = f"{shortfall} more" if count else str(shortfall)
        noun = "entry" if shortfall == 1 else "entries"
        unlike = f", each with a different {self.clause.distinct}" if self.clause.distinct else ""
        return f"Needs {amount} passing '{self.clause.evidence}' {noun}{unlike}."

    def _judge(self, attachment: Attachment) -> EntryResult:
        """Say how one attached entry fares. docs/checks.md has these rules as a table."""
        if unread := judge_without_reading(self.state, attachment):
            return unread
        entry = self.state.entries[attachment.evidence]
        tested = self.criteria.test(entry)
        judged = self._judge_tested(entry, tested)
        return judged._replace(rows=tested.rows) if tested.rows else judged

    def _judge_tested(self, entry: Entry, tested: Tested) -> EntryResult:
        id = entry.id
        staleness = self.state.staleness
        status = staleness.status(id)
        passes = tested.passes
        facets = self.criteria.facet_values(entry)
        applies = self.criteria.applies(facets)
        values = tested.values | facets
        # The outcome that must not slip away is a failure under met_if, and a pass under refuted_if.
        is_contrary = passes is self.refuting
        verb = "refutes" if self.refuting else "fails"
        if applies is False:
            why = f"`where` leaves it out, and it {verb}" if is_contrary else ""
            if not why and self.criteria.is_nearly_included(entry):
                why = "its facet only nearly matches `where`"
            return EntryResult(id, "left out", values, why)
        if applies and passes is (not self.refuting) and facets and not self.criteria.applies_if_respelt(facets):
            return EntryResult(id, "left out", values, "its facet nearly matches one that `where` leaves out")
        if status == "current" and applies and passes is not None:
            why = false_comparisons(tested.false_parts)
            return EntryResult(id, "pass" if passes else "fail", values, why)

        if staleness.shown_status(id) == "superseded":
            why = f"superseded {staleness.reason(id)}"
            if not is_contrary:
                return EntryResult(id, "ignored", values, why)
            remedy = f"If it was wrong, `holdsup retract {id} --reason ...`."
            return EntryResult(id, "unknown", values, f"{why}, but it {verb}", remedy)
        if status == "stale":
            return EntryResult(id, "unknown", values, f"stale: {staleness.reason(id)}", staleness.remedy(id))

        reasons = []
        if applies is None:
            reasons.append(self.criteria.why_where_is_unknown(entry))
        if passes is None:
            reasons.append(self.criteria.why_expect_is_unknown(entry, tested))
        why = "; ".join(reasons)
        if is_contrary:
            why += f", and it {verb}"
        elif passes is not None:
            return EntryResult(id, "left out", values, why)
        remedy = f"Mend the check, or `holdsup detach {id} {self.code} --reason ...`."
        return EntryResult(id, "unknown", values, why, remedy)


def judge_without_reading(state: RecordState, attachment: Attachment) -> EntryResult | None:
    """Say how an entry fares, if that does not depend on what it holds."""
    id = attachment.evidence
    staleness = state.staleness
    status = staleness.status(id)
    if status == "retracted":
        return EntryResult(id, "ignored", {}, f"retracted: {staleness.reason(id)}")
    if attachment.detached:
        return EntryResult(id, "ignored", {}, f"detached: {attachment.detached['reason']}")
    if status in UNREADABLE:
        return EntryResult(id, "unknown", {}, f"{status}: {staleness.reason(id)}", staleness.remedy(id))
    if attachment.in_doubt:
        remedy = f"If this is the same item, `holdsup adopt {attachment.code} --reason ...`."
        return EntryResult(id, "unknown", {}, "it was attached under another title", remedy)
    return None


def lack_entry(result: ClauseResult, entry: EntryResult) -> None:
    """Note that an unknown entry keeps a clause unknown."""
    result.lack(f"{entry.id}: {entry.why.rstrip('.')}.".replace("?.", "?"), entry.remedy)


def false_comparisons(parts: Sequence[str]) -> str:
    """Mark which comparisons of several are false."""
    return "false: " + ", ".join(f"`{part}`" for part in parts) if parts else ""


def if_wrong(id: str, otherwise: str = "Reject or reword it") -> str:
    """Say what to do about an entry that decides against an item."""
    return f"{otherwise}; or, if {id} is wrong, `holdsup retract {id} --reason ...`."


def _describe(clause: EvidenceClause) -> str:
    """Put a clause on one line, for a report."""
    text = clause.evidence
    if clause.where:
        text += f" where {clause.where}"
    if clause.over:
        text += ", pooled"
    if clause.table:
        text += f", table {clause.table}"
    if clause.rows:
        text += f", rows {clause.rows}"
    text += f": {clause.expect}" if clause.expect else " is attached"
    if clause.distinct:
        text += f" (at least {clause.at_least}, distinct {clause.distinct})"
    elif clause.at_least > 1:
        text += f" (at least {clause.at_least})"
    return " ".join(text.split())
