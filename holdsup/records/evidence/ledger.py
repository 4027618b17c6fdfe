"""Replaying the log, to find what is attached where, and what is superseded or retracted."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

from holdsup.records.evidence.inputs import Input
from holdsup.records.evidence.log import Act, in_time_order
from holdsup.records.evidence.supersessions import Supersessions


class Target(NamedTuple):
    """An item, or one claim of it."""

    code: str
    claim: str | None

    def __str__(self) -> str:
        return f"{self.code}#{self.claim}" if self.claim else self.code


class Owner(NamedTuple):
    """The item that an act is about today."""

    target: Target
    in_doubt: bool  # the item is gone, or the one that has its code now has another title


class Attachment(NamedTuple):
    """An entry that is or was attached to an item or a claim."""

    evidence: str
    code: str
    claim: str | None
    act: Act  # the attach act: the entry's own, or that of one which it superseded
    detached: Act | None
    in_doubt: bool = False  # it may have been meant for another item

    @property
    def target(self) -> str:
        """The item or the claim, as people write it."""
        return str(Target(self.code, self.claim))

    @property
    def stance(self) -> str:
        """How the entry bears on the target."""
        return self.act["stance"]

    @property
    def metric(self) -> str | None:
        """The metric that bears on the target, if one was named."""
        return self.act.get("metric") or None

    @property
    def contests(self) -> bool:
        """Whether it contests the target, or did until its stance was changed, for which no reason is asked."""
        return _contests(self.act)


def _contests(attach: Act) -> bool:
    return attach["stance"] == "contests" or attach.get("contested", False)


class Ledger:
    """The acts of the log, indexed by entry and by item. An act is *live* while no other cancels it."""

    def __init__(self, acts: Iterable[Act], find_owner: Callable[[Act], Owner]) -> None:
        self.find_owner = find_owner
        self.names: set[str] = set()  # of all its acts
        self._cancelled: set[str] = set()
        self._by_entry: defaultdict[str, list[Act]] = defaultdict(list)
        self._by_item: defaultdict[str, list[Act]] = defaultdict(list)
        self._steps: defaultdict[tuple[str, str], list[Act]] = defaultdict(list)  # by study and step
        self._attachments: dict[str, list[Attachment]] = {}  # by code, as they are worked out
        self._owners: dict[str, Owner] = {}  # by the act's name
        self.adoptions: dict[str, list[Act]] = {}  # by the name of the act that was adopted
        self.given_up: set[str] = set()  # the names of deleted acts that are no longer missed
        self.with_accepted_changes: set[str] = set()
        self.further_inputs: dict[str, list[Input]] = {}  # by entry; the paths through which it was found again
        self.retractions: dict[str, Act] = {}
        self._supersessions = Supersessions(self._cancelled, self.retractions)
        by_name = sorted(acts, key=itemgetter("name"))
        for act in by_name:  # first, since they say which item the others are about
            if act["act"] == "adopt":
                for name in act["acts"]:
                    self.adoptions.setdefault(name, []).append(act)
        for act in by_name:
            self._index(act)

    def add(self, act: Act) -> None:
        """Take in one more act. After an `adopt`, the log must be replayed instead."""
        self._index(act)
        self._supersessions.forget()
        self._attachments.clear()

    def _index(self, act: Act) -> None:
        self.names.add(act["name"])
        self._cancelled.update(act["cancels"])
        if "evidence" in act:
            self._by_entry[act["evidence"]].append(act)
        if "target" in act:
            self._by_item[self.target_of(act).code].append(act)
            return
        match act["act"]:
            case "supersede":
                self._supersessions.add(act)
                self._by_entry[act["successor"]].append(act)
            case "step":
                self._steps[act["study"], act["step"]].append(act)
            case "retract":
                self.retractions[act["evidence"]] = self._own_retraction(act["evidence"]) or act
                for id in act.get("copies", ()):
                    self.retractions.setdefault(id, act)
            case "accept":
                self.with_accepted_changes.add(act["evidence"])
            case "watch":
                self.further_inputs.setdefault(act["evidence"], []).extend(act["inputs"])
            case "discard":
                self.given_up.update(act["acts"])

    def _own_retraction(self, id: str) -> Act | None:
        act = self.retractions.get(id)
        return act if act and act["evidence"] == id else None

    def retract_copy(self, id: str, retraction: Act) -> None:
        """Count an entry as retracted by the act that retracted the same result."""
        self.retractions.setdefault(id, retraction)
        self._supersessions.forget()

    def last_word_on(self, act: Act) -> Act:
        """Return the act that says which item this one is about: the `adopt` that claimed it, or else itself."""
        seen = set()
        while act["name"] in self.adoptions and act["name"] not in seen:
            seen.add(act["name"])
            act = self.adoptions[act["name"]][0]
        return act

    def owner_of(self, act: Act) -> Owner:
        """Return the item or the claim that an act is about, under the code that it has today."""
        name = act["name"]
        if name not in self._owners:
            owner = self.find_owner(act)
            if name in self.adoptions:
                adopter = self.find_owner(self.last_word_on(act))
                owner = Owner(Target(adopter.target.code, owner.target.claim), adopter.in_doubt)
            self._owners[name] = owner
        return self._owners[name]

    def target_of(self, act: Act) -> Target:
        """Return an act's target, under the code that the item has today."""
        return self.owner_of(act).target

    def _live(self, acts: Iterable[Act], act_type: str) -> list[Act]:
        return [act for act in acts if act["act"] == act_type and act["name"] not in self._cancelled]

    def acts_on_entry(self, id: str, act_type: str) -> list[Act]:
        """List the live acts of one type on an entry."""
        return [act for act in self._live(self._by_entry.get(id, ()), act_type) if act["evidence"] == id]

    def acts_on_item(self, code: str, act_type: str) -> list[Act]:
        """List the live acts of one type on an item or its claims."""
        return self._live(self._by_item.get(code, ()), act_type)

    def acts_by_item(self) -> Iterator[tuple[str, list[Act]]]:
        """Yield the code of each item that the log speaks of, with all the live acts on it."""
        for code, acts in sorted(self._by_item.items()):
            yield code, [act for act in acts if act["name"] not in self._cancelled]

    def all_acts_on_item(self, code: str) -> list[Act]:
        """List every act on an item or its claims, cancelled ones too."""
        return self._by_item.get(code, [])

    def all_acts_on_entry(self, id: str) -> list[Act]:
        """List every act that names an entry, cancelled ones too, and the one that retracts it as a copy."""
        acts = self._by_entry.get(id, [])
        is_retracted_as_copy = id in self.retractions and not self._own_retraction(id)
        return [*acts, self.retractions[id]] if is_retracted_as_copy else acts

    def promoted_codes(self) -> set[str]:
        """Return the codes of the items that we promoted."""
        return {code for code in self._by_item if self.acts_on_item(code, "promote")}

    def step_acts(self, study: str, step: str) -> list[Act]:
        """List the live acts that say which entry a study's step last gave."""
        return self._live(self._steps.get((study, step), ()), "step")

    def history(self, id: str) -> list[Act]:
        """List every act that names the entry, for people to read."""
        return in_time_order(self.all_acts_on_entry(id))

    def attaches_behind(self, id: str) -> list[Act]:
        """List the live `attach` acts on an entry, and on all whose place it took."""
        ids = [id]
        seen = {id}
        for later in ids:
            earlier = {act["evidence"] for act in self._by_entry.get(later, ()) if act["act"] == "supersede"} - seen
            seen |= earlier
            ids += sorted(earlier)
        return [act for each in ids for act in self.acts_on_entry(each, "attach")]

    def later_entries(self, id: str) -> list[str]:
        """List all entries that ever superseded this one, directly or through others, nearest first."""
        return self._supersessions.ever_later(id, set())

    def successors(self, id: str) -> list[str]:
        """List the entries that stand in this one's place. There are none if it is not superseded."""
        return self._supersessions.successors(id)

    def latest(self, id: str) -> str:
        """Return the entry that stands in this one's place, which may be itself."""
        successors = self.successors(id)
        return successors[0] if successors else id

    def attached_to(self, code: str) -> list[Attachment]:
        """List what is or was attached to an item and its claims, directly or by superseding what was."""
        if code not in self._by_item:
            return []
        if code not in self._attachments:
            found = self._find_attachments(code)
            self._attachments[code] = sorted(found, key=lambda attached: (attached.claim or "", attached.evidence))
        return self._attachments[code]

    def _find_attachments(self, code: str) -> Iterable[Attachment]:
        # Where branches attached one entry in several ways, the act that says most against the item is taken.
        attaches = sorted(self.acts_on_item(code, "attach"), key=self._precedence)
        detaches = {(act["evidence"], self.target_of(act).claim): act for act in self.acts_on_item(code, "detach")}
        found: dict[tuple[str, str | None], Attachment] = {}  # by entry and claim
        for act in attaches:  # an attach that a detach did not see, on another branch, survives it
            (_, claim), in_doubt = self.owner_of(act)
            found.setdefault((act["evidence"], claim), Attachment(act["evidence"], code, claim, act, None, in_doubt))
        walked: defaultdict[str | None, set[str]] = defaultdict(set)  # by claim
        for act in attaches:
            if act["evidence"] in self._supersessions:
                (_, claim), in_doubt = self.owner_of(act)
                for id in self._supersessions.ever_later(act["evidence"], walked[claim]):
                    found.setdefault((id, claim), Attachment(id, code, claim, act, detaches.get((id, claim)), in_doubt))
        for (id, claim), detach in detaches.items():
            cancelled_attach = Act(stance=detach.get("stance", "informs"), kind="", checks="")
            found.setdefault((id, claim), Attachment(id, code, claim, cancelled_attach, detach))
        return found.values()

    def _precedence(self, attach: Act) -> tuple[bool, bool]:
        return not _contests(attach), self.owner_of(attach).in_doubt

    def attachments(self) -> Iterator[Attachment]:
        """Yield every attachment in the record, detached ones too."""
        for code in sorted(self._by_item):
            yield from self.attached_to(code)

    def attachments_by_entry(self) -> dict[str, list[Attachment]]:
        """Return every attachment in the record, by its entry's id."""
        by_entry: dict[str, list[Attachment]] = {}
        for attachment in self.attachments():
            by_entry.setdefault(attachment.evidence, []).append(attachment)
        return by_entry

    def ever_attached(self) -> set[str]:
        """Return the ids of all entries that are or were attached anywhere."""
        ids: set[str] = set()
        for acts in self._by_item.values():
            ids.update(act["evidence"] for act in acts if "evidence" in act)
        for id in [id for id in ids if id in self._supersessions]:
            self._supersessions.ever_later(id, ids)
        return ids

    def is_withdrawn(self, attachment: Attachment) -> bool:
        """Say whether a person has stopped an attachment counting, by detaching or retracting its entry."""
        return attachment.detached is not None or attachment.evidence in self.retractions

    def attachment_state(self, attachment: Attachment) -> str:
        """Return what the log alone says of an attachment: retracted, detached, superseded or attached."""
        if attachment.evidence in self.retractions:
            return "retracted"
        if attachment.detached:
            return "detached"
        return "superseded" if self.successors(attachment.evidence) else "attached"
