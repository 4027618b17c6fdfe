"""What a branch changes: the record as it is, beside the record at the commit where the branch began."""

import json
from collections.abc import Iterator
from functools import cached_property

from holdsup.metrics import format_number
from holdsup.records.checks.board_cache import cached_board
from holdsup.records.checks.identities import checks_text
from holdsup.records.checks.notes import attached_before_edit
from holdsup.records.checks.results import Board, Report
from holdsup.records.checks.state import RecordState
from holdsup.records.checks.verdicts import Checker
from holdsup.records.evidence.branches import Base, find_base
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.evidence.log import in_time_order
from holdsup.records.graph.items import ITEM_ORDER, find_item
from holdsup.records.reports.damage import find_damage
from holdsup.records.reports.diff_results import EditedChecks, EvidenceChange, ItemChange, ReasonedAct, RecordDiff
from holdsup.records.reports.earlier import EarlierRecord, record_at
from holdsup.records.reports.needs import what_is_lacking

UNREADABLE = "unreadable"  # stands for the status and the verdict of an item that cannot be read
MAX_METRICS_SHOWN = 3


def find_diff(state: RecordState, ref: str | None) -> RecordDiff:
    """Compare the record's files with the merge base of HEAD and a ref."""
    base = find_base(state.root, ref)
    with record_at(state, base.commit) as earlier:
        return _Comparison(earlier, state, base).diff()


class _Side:
    """The record before or after. Its items are known by the codes that they have after."""

    def __init__(self, state: RecordState, after: RecordState) -> None:
        self.state = state
        self._after = after
        board = cached_board(state, self._check_all_but_unreviewed, "after" if state is after else "before", after)
        rows = state.graph.rows(f"SELECT code, status, readable FROM items i ORDER BY {ITEM_ORDER}")
        self.own_codes: dict[str, str] = {}
        self.statuses: dict[str, str] = {}
        for own_code, status, readable in rows:
            code = self.code_after(own_code)
            if code not in self.own_codes:  # of two files with one code, the first
                self.own_codes[code] = own_code
                self.statuses[code] = status if readable else UNREADABLE
        self.checker = Checker(state)
        items = {self.code_after(item.code): item for item in reversed(self.checker.items_on_board())}
        self.unchecked = {code: item for code, item in items.items() if self.checker.awaits_first_review(item)}
        reports = {self.code_after(report.code): report for report in reversed(board.items)}
        self.reports = {code: report for code, report in reports.items() if code not in self.unchecked}
        self.on_board = items.keys()

    def _check_all_but_unreviewed(self) -> Board:
        """Leave out the items that await their first review. They are most, and need no report to have a verdict."""
        checker = Checker(self.state)
        items = [item for item in checker.items_on_board() if not checker.awaits_first_review(item)]
        return Board(checker.check_many(items), problems=[])

    def code_after(self, code: str) -> str:
        """Return the code that an item has after the branch, which may have numbered it."""
        names = self._after.names
        return code if code in names.titles else names.holder_of(code) or code

    def verdict(self, code: str) -> str | None:
        """Return an item's verdict, or None if it has no condition."""
        if code in self.on_board:
            return self.reports[code].verdict if code in self.reports else "waiting"
        return UNREADABLE if self.statuses.get(code) == UNREADABLE else None

    def report(self, code: str) -> Report | None:
        """Return the report on an item that has a condition."""
        return self.checker.check(self.unchecked[code]) if code in self.unchecked else self.reports.get(code)

    def is_affirmed(self, code: str) -> bool:
        """Say whether an item is there, and held to be true or answered."""
        footing = self.state.footing
        return code in self.own_codes and footing.is_affirmed(*footing.standings[self.own_codes[code]])

    @cached_property
    def attachments(self) -> dict[str, list[Attachment]]:
        """The attachments that are not detached, by their entry's id."""
        by_entry = self.state.ledger.attachments_by_entry()
        return {id: [attached for attached in each if not attached.detached] for id, each in by_entry.items()}

    def codes_attached_to(self, id: str) -> list[str]:
        """List the items that an entry is attached to."""
        return list(dict.fromkeys(self.code_after(attached.code) for attached in self.attachments.get(id, ())))


class _Comparison:
    """Finds each kind of change."""

    def __init__(self, earlier: EarlierRecord, state: RecordState, base: Base) -> None:
        self.base = base
        self.earlier = earlier
        self.old = _Side(earlier.state, after=state)
        self.new = _Side(state, after=state)
        self.codes = list(dict.fromkeys([*self.new.statuses, *self.old.statuses]))

    def diff(self) -> RecordDiff:
        """Return all the changes."""
        old = self.old
        new = self.new
        with_verdicts = [code for code in self.codes if code in old.on_board or code in new.on_board]
        with_new_status = [code for code in self.codes if old.statuses.get(code) != new.statuses.get(code)]
        return RecordDiff(
            ref=self.base.ref,
            commit=self.base.commit,
            damaged=find_damage(self.earlier, new.state, self.base.commit),
            stopped_holding=[self._verdict_change(code) for code in with_verdicts if self._stopped_holding(code)],
            verdicts=[self._verdict_change(code) for code in with_verdicts if old.verdict(code) != new.verdict(code)],
            statuses=list(map(self._status_change, with_new_status)),
            evidence=list(self._evidence_changes()),
            edited_checks=list(self._edited_checks()),
            acts=list(self._reasoned_acts()),
        )

    # Items

    def _title(self, code: str) -> str:
        old_code = self.old.own_codes.get(code, code)
        return self.new.state.names.titles.get(code) or self.old.state.names.titles.get(old_code, "")

    def _status_change(self, code: str) -> ItemChange:
        return ItemChange(code, self._title(code), self.old.statuses.get(code), self.new.statuses.get(code))

    def _verdict_change(self, code: str) -> ItemChange:
        report = self.new.report(code)
        reason = what_is_lacking(report) if report else ""
        return ItemChange(code, self._title(code), self.old.verdict(code), self.new.verdict(code), reason)

    def _stopped_holding(self, code: str) -> bool:
        """Say whether an item is in force against its verdict, and was not; or was in force and met, and is not met."""
        before = self.old.reports.get(code)
        after = self.new.reports.get(code)
        if after and after.alarming:
            return not (before and before.alarming)
        held = before is not None and before.verdict == "met" and self.old.is_affirmed(code)
        is_still_claimed = self.new.is_affirmed(code) or self.new.statuses.get(code) == UNREADABLE
        return held and is_still_claimed and self.new.verdict(code) not in ("met", None)

    def _edited_checks(self) -> Iterator[EditedChecks]:
        old = self.old.state
        new = self.new.state
        for code, _ in new.ledger.acts_by_item():
            item = find_item(new.graph, code)
            ids = attached_before_edit(new, item) if item and item.readable else []
            if not item or not ids:
                continue
            old_item = find_item(old.graph, self.old.own_codes[code]) if code in self.old.own_codes else None
            if old_item and new.names.stable_text(checks_text(old_item)) == new.names.stable_text(checks_text(item)):
                ids = [id for id in ids if code not in self.old.codes_attached_to(id)]
                ids = [id for id in ids if not self._succeeds_old_evidence(id, code)]
            if ids:
                before = old_item.checks.to_json(with_lines=False) if old_item else {}
                yield EditedChecks(code, item.title, ids, before, item.checks.to_json(with_lines=False))

    def _succeeds_old_evidence(self, id: str, code: str) -> bool:
        """Say whether an entry has only taken the place of one that was attached before the branch."""
        acts = [attached.act for attached in self.new.attachments[id] if attached.code == code]
        return all(act["name"] in self.old.state.ledger.names for act in acts)

    # Evidence

    def _evidence_changes(self) -> Iterator[EvidenceChange]:
        old = self.old.state
        new = self.new.state
        for id, entry in new.entries.items():
            items = self.new.codes_attached_to(id)
            if id in old.entries:
                status_before = old.staleness.shown_status(id)
                if further := [code for code in items if code not in self.old.codes_attached_to(id)]:
                    yield EvidenceChange(id, entry.kind, "attached", further, self._stances(id, further))
            else:
                status_before = "current"
                yield EvidenceChange(id, entry.kind, "added", items, self._numbers(id, items))
            status = new.staleness.shown_status(id)
            if status != status_before and status != "altered":
                yield EvidenceChange(id, entry.kind, status, items, new.staleness.reason(id))

    def _stances(self, id: str, codes: list[str]) -> str:
        attachments = [attached for attached in self.new.attachments.get(id, ()) if attached.code in codes]
        return "; ".join(f"{attached.stance} {attached.target}" for attached in attachments if attached.contests)

    def _numbers(self, id: str, codes: list[str]) -> str:
        """Give an entry's first metrics, and say what it contests."""
        entry = self.new.state.readable_entry(id)
        if entry is None:
            return ""
        names = entry.document.get("headline") or list(entry.metrics)
        shown = [name for name in names if name in entry.metrics][:MAX_METRICS_SHOWN]
        numbers = ", ".join(f"{name} {format_number(entry.metrics[name].value)}" for name in shown)
        return "; ".join(filter(None, [numbers, self._stances(id, codes)]))

    def _reasoned_acts(self) -> Iterator[ReasonedAct]:
        logged = self.new.state.graph.rows("SELECT name, data FROM acts WHERE act NOT IN ('attach', 'retract')")
        acts = [json.loads(data) for name, data in logged if name not in self.old.state.ledger.names]
        for act in in_time_order(act for act in acts if "reason" in act):
            target = str(self.new.state.ledger.target_of(act)) if "target" in act else ""
            subject = ", ".join(filter(None, [act.get("evidence"), target]))
            name = f"review {act['stance']}" if act["act"] == "review" else act["act"]
            yield ReasonedAct(name, subject, act["by"], act["reason"])
