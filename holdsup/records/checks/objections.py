"""Objections: whatever is seen about an item and cannot be accounted for. Each holds the item at `waiting`."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from holdsup.records.checks.contrary import AskedClause, ContraryFinder, Finding
from holdsup.records.checks.faults import item_faults
from holdsup.records.checks.identities import Doubt, DoubtFinder
from holdsup.records.checks.lost_acts import RESTORE_REMEDY, LostAct, find_lost_acts
from holdsup.records.checks.results import Objection, list_some
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.evidence.log import path_of
from holdsup.records.graph.items import Item
from holdsup.records.graph.problems import Problem, problems_where

_COMMAND = re.compile(r"`(holdsup [^`]+)`")


class ObjectionFinder:
    """Finds the objections to items."""

    def __init__(self, state: RecordState) -> None:
        self.state = state
        self.doubts = DoubtFinder(state)
        self._contrary = ContraryFinder(state)
        self._faults_by_path: dict[str, list[Problem]] = {}

    def look_up_faults(self, paths: Collection[str]) -> None:
        """Find the faults in many files at once, which is quicker than one at a time."""
        faults: dict[str, list[Problem]] = {path: [] for path in paths}
        for fault in item_faults(self.state, paths):
            faults[fault["path"]].append(fault)
        self._faults_by_path |= faults

    def faults_in(self, item: Item) -> list[Problem]:
        """List what `lint` finds in an item's file."""
        if item.path not in self._faults_by_path:
            self.look_up_faults([item.path])
        return sorted(self._faults_by_path[item.path], key=lambda fault: (fault["line"], fault["message"]))

    @cached_property
    def lost_acts(self) -> list[LostAct]:
        """The acts that are gone from the log."""
        return find_lost_acts(self.state)

    @cached_property
    def _unreadable_acts(self) -> list[Problem]:
        return problems_where(self.state.graph, "kind = 'log'")

    def objections_to(self, item: Item, clauses: list[AskedClause], reviewed: Collection[str]) -> list[Objection]:
        """List the objections to an item. `reviewed` are the entries that a review of its whole condition has seen."""
        objections = [
            *(_from_fault("log", fault) for fault in self._unreadable_acts),  # nothing says whose they were
            *self._lost_from_log(item),
            *self._doubted_identity(item),
            *self._strays(item, clauses),
            *(_from_fault("lint", fault) for fault in self.faults_in(item)),
        ]
        for attachment, finding in self.open_findings(item, clauses):
            if finding.kind != "contested" or attachment.evidence not in reviewed:
                objections.append(_from_finding(item, attachment, finding))
        return list(dict.fromkeys(objections))

    def open_findings(self, item: Item, clauses: list[AskedClause]) -> Iterator[tuple[Attachment, Finding]]:
        """Yield what is against an item in its own evidence, and has not been dismissed."""
        ledger = self.state.ledger
        dismissals = [act for act in ledger.acts_on_item(item.code, "dismiss") if not ledger.owner_of(act).in_doubt]
        dismissed = {(act["evidence"], token) for act in dismissals for token in act["objections"]}
        for attachment in ledger.attached_to(item.code):
            if not ledger.is_withdrawn(attachment):
                for finding in self._contrary.findings(attachment, clauses):
                    if (attachment.evidence, finding.token) not in dismissed:
                        yield attachment, finding

    def _lost_from_log(self, item: Item) -> Iterator[Objection]:
        if not self.lost_acts:
            return
        own_codes = {item.code, *(doubt.holder for doubt in self.doubts.may_belong_to(item))}
        ids = self._entries_behind([attached.evidence for attached in self.state.ledger.attached_to(item.code)])
        for lost in self.lost_acts:
            act = lost.act
            if "target" in act:
                owner = self.state.ledger.owner_of(act)
                is_ours = owner.target.code in own_codes or (owner.in_doubt and self.doubts.resembles(item, act))
            else:
                is_ours = not ids.isdisjoint([act.get("evidence"), act.get("successor"), *act.get("copies", ())])
            if is_ours:
                text = f"The log has lost {lost.path}, which bears on it."
                yield Objection("lost", text, RESTORE_REMEDY, "holdsup restore", act.get("evidence"))

    def _entries_behind(self, ids: list[str]) -> set[str]:
        """Return some entries with their copies, and all that they were made from."""
        seen = set(ids)
        for id in ids:
            if entry := self.state.readable_entry(id):
                related = [parent["id"] for parent in entry.parents]
                related += [copy.id for copy in self.state.copies.copies_of(entry)]
                ids += [other for other in related if other not in seen]
                seen.update(related)
        return seen

    def _attachments_in(self, doubt: Doubt) -> list[Attachment]:
        ledger = self.state.ledger
        names = {act["name"] for act in doubt.acts}
        counting = [attached for attached in ledger.attached_to(doubt.holder) if not ledger.is_withdrawn(attached)]
        return [attached for attached in counting if attached.act["name"] in names]

    def _doubted_identity(self, item: Item) -> Iterator[Objection]:
        """Object to evidence that was attached under this code to what may have been another item."""
        for doubt in self.doubts.doubts_on(item.code):
            if doubted := self._attachments_in(doubt):
                ids = list_some(list(dict.fromkeys(attached.evidence for attached in doubted)))
                text = f"{ids} went to a {item.code} titled “{doubt.title}”, which may have been another item."
                command = f"holdsup adopt {item.code} --reason ..."
                detach = f"holdsup detach {doubted[0].evidence} {doubted[0].target} --reason ..."
                remedy = f"If this is the same item, `{command}`. If not, `{detach}`."
                yield Objection("identity", text, remedy, command, doubted[0].evidence)

    def _strays(self, item: Item, clauses: list[AskedClause]) -> Iterator[Objection]:
        """Object to what counts against another item that may be this one, renumbered and reworded."""
        for doubt in self.doubts.may_belong_to(item):
            titled = f" titled “{doubt.title}”" if doubt.title else ""
            whose = f"a {doubt.holder}{titled}, which may be this item"
            command = f"holdsup adopt {item.code} --from {doubt.holder} --reason ..."
            for attached in self._attachments_in(doubt):
                if self._contrary.could_count_against(attached, clauses):
                    text = f"{attached.evidence} would count against it, and was attached to {whose}."
                    detach = f"holdsup detach {attached.evidence} {attached.target} --reason ..."
                    remedy = f"If it is, `{command}`. If not, `{detach}`."
                    yield Objection("identity", text, remedy, command, attached.evidence)
            for act in doubt.acts:
                if act["act"] == "review" and act["stance"] == "against":
                    remedy = f"`{command}` brings the review here, where its author can withdraw it."
                    yield Objection("identity", f"{act['by']} signed against {whose}.", remedy, command)

    def homeless_evidence(self) -> Iterator[Problem]:
        """Find the evidence of items with a condition that are gone."""
        for doubt in self.doubts.doubts:
            if self.state.names.holder_of(doubt.holder) is None:
                yield from map(target_is_gone, filter(_had_condition, self._attachments_in(doubt)))


def _had_condition(attachment: Attachment) -> bool:
    identity = attachment.act.get("item")
    return bool(identity["condition"]) if identity else attachment.code.startswith("THEORY-")


def target_is_gone(attachment: Attachment) -> Problem:
    """Describe an attachment whose item or claim is not in the record."""
    id = attachment.evidence
    adopt = f"If it has another code now, adopt it there with --from {attachment.code}"
    remedy = f"Put it back, or `holdsup detach {id} {attachment.target} --reason ...`. {adopt}."
    message = f"{id} is attached to {attachment.target}, which is gone. {remedy}"
    return Problem(path=path_of(attachment.act), line=1, kind="dangling", message=message)


def _from_fault(kind: str, fault: Problem) -> Objection:
    what, _, remedy = fault["message"].partition(". ")
    named = _COMMAND.search(remedy)
    command = named[1] if named else "holdsup lint"
    if not named:
        remedy = f"{remedy} Then `{command}` shows whether {fault['path']} is mended.".strip()
    return Objection(kind, f"{fault['path']}:{fault['line']}: {what.rstrip('.')}.", remedy, command)


def _from_finding(item: Item, attachment: Attachment, finding: Finding) -> Objection:
    id = attachment.evidence
    if finding.kind == "retracted":
        command = f"holdsup retract {id} --reason ..."
        remedy = f"`{command}`; or, if it is right after all, `holdsup dismiss {id} {item.code} --reason ...`."
    else:
        command = f"holdsup dismiss {id} {item.code} --reason ..."
        remedy = f"If that does not tell against {item.code}, say why: `{command}`."
    return Objection(finding.kind, f"{id} {finding.text}.", remedy, command, id)
