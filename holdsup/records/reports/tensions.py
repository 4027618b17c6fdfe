"""Places where the record is at odds with itself, though no check fails."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from holdsup.records.checks.footing import ANSWERS, READS, RIVALS, SOURCE, describe_premises
from holdsup.records.checks.results import Report, list_some
from holdsup.records.checks.state import RecordState
from holdsup.records.checks.verdicts import Checker
from holdsup.records.graph.items import items_where
from holdsup.records.reports.needs import next_command
from holdsup.records.text.vocabulary import has_ended

WEAK_LEVELS = {"weak", "not-claimed"}


class Tension(NamedTuple):
    """A tension in one item."""

    kind: str
    code: str
    reason: str
    command: str
    related: list[str]


class TensionFinder:
    """Finds the tensions of a record. `reports` are those of the items that have a condition."""

    def __init__(self, state: RecordState, reports: Mapping[str, Report]) -> None:
        self.state = state
        self.footing = state.footing
        self.reports = reports

    def _is_affirmed(self, code: str) -> bool:
        return self.footing.is_affirmed(*self.footing.standings[code])

    def tensions(self) -> list[Tension]:
        """List them all."""
        return [*self._unsettled_footings(), *self._rivals(), *self._answered_questions(), *self._poor_sources()]

    def _unsettled_footings(self) -> Iterator[Tension]:
        for code in filter(self._is_affirmed, self.footing.bases):
            if premises := self.footing.unsettled_premises(code):
                retired = [premise["code"] for premise in premises if has_ended(premise["status"])]
                related = [premise["code"] for premise in premises]
                first = (retired or related)[0]
                command = f"holdsup {'check' if first in self.reports and not retired else 'show'} {first}"
                reason = f"In force, and rests on {describe_premises(premises)}."
                yield Tension("rests-on-retired" if retired else "rests-on-undecided", code, reason, command, related)

    def _rivals(self) -> Iterator[Tension]:
        for first, second in sorted({tuple(sorted(pair)) for pair in self.footing.pairs(RIVALS)}):
            are_papers = self.footing.standings[first].scheme == "LIT"  # in force, a paper is only worth reading
            if self._is_affirmed(first) and self._is_affirmed(second) and not are_papers:
                reason = f"In force, and so is its rival {second}."
                yield Tension("rivals", first, reason, f"holdsup show {second}", [second])

    def _answered_questions(self) -> Iterator[Tension]:
        for report in check_answered_questions(self.state):
            answers = self.footing.answers_in_force(report.code)
            reason = f"{report.status}, and has an answer in force: {list_some(answers)}."
            yield Tension("answered", report.code, reason, next_command(report), answers)

    def _poor_sources(self) -> Iterator[Tension]:
        """Find the theories of whose sources none was read, or none offers more than weak claims."""
        if "NOTE" not in self.state.config.schemes:
            return
        sources = _group(self.footing.pairs(SOURCE))
        for code, papers in sources.items():
            scheme, status = self.footing.standings[code]
            are_readings = all(self.footing.standings[paper].scheme in ("LIT", "NOTE") for paper in papers)
            if scheme != "THEORY" or has_ended(status) or not are_readings:
                continue
            readings = [reading for paper in papers for reading in self._readings_of(paper)]
            levels = [self._claim_levels.get(reading) for reading in readings]
            if not readings:
                yield self._unread(code, papers)
            elif all(offered and offered <= WEAK_LEVELS for offered in levels):
                reason = f"Its sources offer only weak claims, in {list_some(readings)}."
                yield Tension("weak-sources", code, reason, f"holdsup claims {code}", readings)

    def _readings_of(self, source: str) -> list[str]:
        """List what shows that a source was read: the notes on it that are in force, and a claim table of its own."""
        if self.footing.standings[source].scheme == "NOTE":
            return [source] if self._is_affirmed(source) else []
        notes = list(filter(self._is_affirmed, self._notes.get(source, ())))
        return [source, *notes] if source in self._claim_levels else notes

    def _unread(self, code: str, sources: list[str]) -> Tension:
        first = sources[0]
        is_a_note = self.footing.standings[first].scheme == "NOTE"
        notes = [first] if is_a_note else self._notes.get(first, [])
        command = f"holdsup show {notes[0]}" if notes else f"holdsup new note 'A reading of {first}' --paper {first}"
        return Tension("unread-sources", code, f"No source has been read: {list_some(sources)}.", command, sources)

    @cached_property
    def _notes(self) -> dict[str, list[str]]:
        """The notes on each paper."""
        return _group([(paper, note) for note, paper in self.footing.pairs(READS)])

    @cached_property
    def _claim_levels(self) -> dict[str, set[str]]:
        rows = self.state.graph.rows("SELECT note, group_concat(level) FROM claims GROUP BY note")
        return {note: set(levels.split(",")) for note, levels in rows}


def check_answered_questions(state: RecordState) -> list[Report]:
    """Check the questions that are open and have an answer in force."""
    footing = state.footing
    pairs = footing.pairs(ANSWERS)
    questions = {question for answer, question in pairs if footing.is_affirmed(*footing.standings[answer])}
    listed = json.dumps(sorted(questions))
    items = items_where(state.graph, "in_force AND code IN (SELECT value FROM json_each(?))", listed)
    return Checker(state).check_many([item for item in items if not footing.is_affirmed(item.scheme, item.status)])


def _group(pairs: list[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)
