"""Evaluating one evidence clause against the entries attached to an item."""

from collections.abc import Iterable, Sequence

from holdsup.errors import did_you_mean
from holdsup.records.checks.criteria import EntryCriteria
from holdsup.records.checks.results import ClauseResult, EntryResult
from holdsup.records.checks.staleness import SOUND, UNREADABLE
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.text.clauses import REFUTED_IF, EvidenceClause

SHORT_KIND = 8  # letters; below this, one slip changes more of the word


class EvidenceClauseEvaluator:
    """Evaluates one evidence clause of one item."""

    def __init__(self, state: RecordState, clause: EvidenceClause, part: str, code: str) -> None:
        self.state = state
        self.clause = clause
        self.part = part
        self.code = code
        self.refuting = part == REFUTED_IF
        self.criteria = EntryCriteria(clause)

    def evaluate(self, attachments: Sequence[Attachment]) -> ClauseResult:
        """Return the clause's value, how each entry fared, and what is missing."""
        kind = self.clause.evidence
        result = ClauseResult(self.part, "evidence", _describe(self.clause), value=None)
        result.entries = [self._judge(attached) for attached in attachments if self.state.kind_of(attached) == kind]
        other_kinds: set[str] = set()  # one of them may be what the clause meant
        if not result.entries:
            other_kinds = {self.state.kind_of(attached) for attached in attachments if not attached.detached} - {""}
        if self.refuting:
            self._settle_refuted_if(result, other_kinds)
        else:
            self._settle_met_if(result, other_kinds)
        return result

    def _settle_met_if(self, result: ClauseResult, other_kinds: set[str]) -> None:
        """Set the value: false on any failure, and true with enough passes and nothing unknown."""
        if any(entry.result == "fail" for entry in result.entries):
            result.value = False
            return
        result.missing = [_unknown_message(entry) for entry in result.entries if entry.result == "unknown"]
        passes = self._count(self._passing(result))
        if passes < self.clause.at_least:
            result.missing.append(self._shortfall_message(passes, other_kinds))
        if not result.missing:
            result.value = True

    def _settle_refuted_if(self, result: ClauseResult, other_kinds: set[str]) -> None:
        """Set the value: true with enough passes, and false only if the unknown entries could not make enough."""
        kind = self.clause.evidence
        passing = self._passing(result)
        if self._count(passing) >= self.clause.at_least:
            result.value = True
            return
        if meant := likely_meant_kind(kind, other_kinds):
            result.missing = [f"No '{kind}' evidence is attached, but '{meant}' is. If this is a typo, mend the check."]
            return
        unknown = [entry for entry in result.entries if entry.result == "unknown"]
        sound = [self.state.entries[entry.id] for entry in unknown if self.state.staleness.status(entry.id) in SOUND]
        unsound_count = len(unknown) - len(sound)  # nothing says that these are alike, so each counts
        if self._count([*passing, *sound]) + unsound_count >= self.clause.at_least:
            result.missing = [_unknown_message(entry) for entry in unknown]
        else:
            result.value = False

    def _passing(self, result: ClauseResult) -> list[Entry]:
        return [self.state.entries[entry.id] for entry in result.entries if entry.result == "pass"]

    def _count(self, entries: Iterable[Entry]) -> int:
        """Count entries. Those with one key count once, and with `distinct` so do those alike in that facet."""
        if self.clause.distinct:
            return _count_distinct(entries, self.clause.distinct)
        return len({entry.key for entry in entries})

    def _shortfall_message(self, passes: int, other_kinds: set[str]) -> str:
        kind = self.clause.evidence
        shortfall = self.clause.at_least - passes
        amount = f"{shortfall} more" if passes else str(shortfall)
        noun = "entry" if shortfall == 1 else "entries"
        unlike = f", each with a different {self.clause.distinct}" if self.clause.distinct else ""
        hint = did_you_mean(kind, other_kinds) or f"Attach with `holdsup attach ID {self.code}`."
        return f"Needs {amount} passing '{kind}' {noun}{unlike}. {hint}"

    def _judge(self, attachment: Attachment) -> EntryResult:
        """Say how one attached entry fares. docs/checks.md has these rules as a table."""
        id = attachment.evidence
        staleness = self.state.staleness
        status = staleness.status(id)
        if status == "retracted":
            return EntryResult(id, "ignored", {}, f"retracted: {staleness.reason(id)}")
        if attachment.detached:
            return EntryResult(id, "ignored", {}, f"detached: {attachment.detached['reason']}")
        if status in UNREADABLE:
            return EntryResult(id, "unknown", {}, f"{status}: {staleness.reason(id)}", staleness.remedy(id))

        entry = self.state.entries[id]
        metrics = self.criteria.metric_values(entry)
        facets = self.criteria.facet_values(entry)
        passes = self.criteria.passes(metrics)
        applies = self.criteria.applies(facets)
        values = metrics | facets
        if status == "current" and applies and passes is not None:
            return EntryResult(id, "pass" if passes else "fail", values)

        # The outcome that must not slip away is a failure under met_if, and a pass under refuted_if.
        is_contrary = passes is self.refuting
        verb = "refutes" if self.refuting else "fails"
        if applies is False:
            why = f"`where` leaves it out, and it {verb}" if is_contrary else ""
            return EntryResult(id, "left out", values, why)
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
            reasons.append(self.criteria.why_expect_is_unknown(entry))
        why = "; ".join(reasons)
        if is_contrary:
            why += f", and it {verb}"
        elif passes is not None:
            return EntryResult(id, "left out", values, why)
        remedy = f"Mend the check, or `holdsup detach {id} {self.code} --reason ...`."
        return EntryResult(id, "unknown", values, why, remedy)


def _count_distinct(entries: Iterable[Entry], facet: str) -> int:
    """Count the different values of a facet, going by its fingerprint where an entry has one."""
    by_key = {entry.key: entry for entry in entries if entry.facets.get(facet)}
    fingerprints = set()
    fingerprinted_names = set()
    bare_names = set()
    for entry in by_key.values():
        name = entry.facets[facet].casefold()
        if fingerprint := entry.facets.get(f"{facet}_fingerprint"):
            fingerprints.add(fingerprint)
            fingerprinted_names.add(name)
        else:
            bare_names.add(name)
    return len(fingerprints | (bare_names - fingerprinted_names))  # a bare name may be any of the others again


def _unknown_message(entry: EntryResult) -> str:
    return f"{entry.id}: {entry.why.rstrip('.')}. {entry.remedy}".replace("?.", "?")


def _describe(clause: EvidenceClause) -> str:
    """Put a clause on one line, for a report."""
    text = clause.evidence
    if clause.where:
        text += f" where {clause.where}"
    text += f": {clause.expect}" if clause.expect else " is attached"
    if clause.distinct:
        text += f" (at least {clause.at_least}, distinct {clause.distinct})"
    elif clause.at_least > 1:
        text += f" (at least {clause.at_least})"
    return " ".join(text.split())


def likely_meant_kind(kind: str, known: Iterable[str]) -> str | None:
    """Return a known kind so close that this one must be a slip for it. run-1 is no slip for run-2."""
    candidates = [other for other in known if _without_number(other) != _without_number(kind)]
    if not candidates:
        return None
    import difflib

    cutoff = 0.8 if len(kind) < SHORT_KIND else 0.88
    matches = difflib.get_close_matches(kind, candidates, n=1, cutoff=cutoff)
    return matches[0] if matches else None


def _without_number(kind: str) -> str:
    return kind.rstrip("0123456789-_")
