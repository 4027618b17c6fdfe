"""Replaying the log, to find what is attached where, and what is superseded or retracted."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

from holdsup.records.evidence.inputs import Input
from holdsup.records.evidence.log import Act, in_time_order
from holdsup.records.text.codes import split_target


class Target(NamedTuple):
    """An item, or one claim of it."""

    code: str
    claim: str | None

    def __str__(self) -> str:
        return f"{self.code}#{self.claim}" if self.claim else self.code


class Attachment(NamedTuple):
    """An entry that is or was attached to an item or a claim."""

    evidence: str
    code: str
    claim: str | None
    act: Act  # the attach act: the entry's own, or that of one which it superseded
    detached: Act | None

    @property
    def target(self) -> str:
        """The item or the claim, as people write it."""
        return str(Target(self.code, self.claim))

    @property
    def stance(self) -> str:
        """How the entry bears on the target."""
        return self.act["stance"]


class Ledger:
    """The acts of the log, indexed by entry and by item. An act is *live* while no other cancels it."""

    def __init__(self, acts: Iterable[Act], current_code: Callable[[str], str]) -> None:
        self._current_code = current_code  # gives today's code for a stored one
        self.file_names: set[str] = set()  # of all its acts
        self._cancelled: set[str] = set()
        self._by_entry: defaultdict[str, list[Act]] = defaultdict(list)
        self._by_item: defaultdict[str, list[Act]] = defaultdict(list)
        self._supersessions: defaultdict[str, list[Act]] = defaultdict(list)  # by the old entry
        self._targets: dict[str, Target] = {}
        self._steps: defaultdict[tuple[str, str], list[Act]] = defaultdict(list)  # by study and step
        self.with_accepted_changes: set[str] = set()
        self.further_inputs: dict[str, list[Input]] = {}  # by entry; the paths through which it was found again
        self.retractions: dict[str, Act] = {}
        for act in sorted(acts, key=itemgetter("name")):
            self.add(act)

    def add(self, act: Act) -> None:
        """Take in one more act."""
        self.file_names.add(f"{act['name']}.json")
        self._cancelled.update(act["cancels"])
        if "evidence" in act:
            self._by_entry[act["evidence"]].append(act)
        if "target" in act:
            self._by_item[self.target_of(act).code].append(act)
        elif act["act"] == "supersede":
            self._supersessions[act["evidence"]].append(act)
        elif act["act"] == "step":
            self._steps[act["study"], act["step"]].append(act)
        elif act["act"] == "retract":
            self.retractions.setdefault(act["evidence"], act)
        elif act["act"] == "accept":
            self.with_accepted_changes.add(act["evidence"])
        elif act["act"] == "watch":
            self.further_inputs.setdefault(act["evidence"], []).extend(act["inputs"])

    def target_of(self, act: Act) -> Target:
        """Return an act's target, under the code that the item has today."""
        stored = act["target"]
        if stored not in self._targets:
            code, claim = split_target(stored)
            self._targets[stored] = Target(self._current_code(code), claim)
        return self._targets[stored]

    def _live(self, acts: Iterable[Act], act_type: str) -> list[Act]:
        return [act for act in acts if act["act"] == act_type and act["name"] not in self._cancelled]

    def acts_on_entry(self, id: str, act_type: str) -> list[Act]:
        """List the live acts of one type on an entry."""
        return self._live(self._by_entry.get(id, ()), act_type)

    def acts_on_item(self, code: str, act_type: str) -> list[Act]:
        """List the live acts of one type on an item or its claims."""
        return self._live(self._by_item.get(code, ()), act_type)

    def step_acts(self, study: str, step: str) -> list[Act]:
        """List the live acts that say which entry a study's step last gave."""
        return self._live(self._steps.get((study, step), ()), "step")

    def history(self, id: str) -> list[Act]:
        """List every act that names the entry, for people to read."""
        acts = list(self._by_entry.get(id, ()))
        for supersessions in self._supersessions.values():
            acts += [act for act in supersessions if act["successor"] == id]
        return in_time_order(acts)

    def later_entries(self, id: str, include_cancelled: bool = False) -> list[str]:
        """List all entries that supersede this one, directly or through others, nearest first."""
        if id not in self._supersessions:
            return []
        queue = [id]
        seen = {id}
        for earlier in queue:
            for act in self._supersessions.get(earlier, ()):
                counts = include_cancelled or act["name"] not in self._cancelled
                if counts and act["successor"] not in seen:
                    seen.add(act["successor"])
                    queue.append(act["successor"])
        return queue[1:]

    def successors(self, id: str) -> list[str]:
        """List the entries that stand in this one's place. There are none if it is not superseded.

        A retracted entry supersedes nothing, and nor do entries that, after a merge, supersede each other.
        """
        if id not in self._supersessions:
            return []
        return [later for later in self.later_entries(id) if self._supersedes(later, id) and self._is_latest(later)]

    def latest(self, id: str) -> str:
        """Return the entry that stands in this one's place, which may be itself."""
        successors = self.successors(id)
        return successors[0] if successors else id

    def _supersedes(self, later: str, earlier: str) -> bool:
        return later not in self.retractions and earlier not in self.later_entries(later)

    def _is_latest(self, id: str) -> bool:
        return not any(self._supersedes(later, id) for later in self.later_entries(id))

    def attached_to(self, code: str) -> list[Attachment]:
        """List what is or was attached to an item and its claims, directly or by superseding what was."""
        attaches = self.acts_on_item(code, "attach")
        detaches = {(act["evidence"], self.target_of(act).claim): act for act in self.acts_on_item(code, "detach")}
        found: dict[tuple[str, str | None], Attachment] = {}  # by entry and claim
        for act in attaches:  # an attach that a detach did not see, on another branch, survives it
            id = act["evidence"]
            claim = self.target_of(act).claim
            found.setdefault((id, claim), Attachment(id, code, claim, act, None))
        for act in attaches:
            if act["evidence"] in self._supersessions:
                claim = self.target_of(act).claim
                for id in self.later_entries(act["evidence"], include_cancelled=True):
                    found.setdefault((id, claim), Attachment(id, code, claim, act, detaches.get((id, claim))))
        for (id, claim), detach in detaches.items():
            cancelled_attach = Act(stance=detach.get("stance", "informs"), kind="", checks="")
            found.setdefault((id, claim), Attachment(id, code, claim, cancelled_attach, detach))
        return sorted(found.values(), key=lambda attachment: (attachment.claim or "", attachment.evidence))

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
        for superseded in ids & self._supersessions.keys():
            ids.update(self.later_entries(superseded, include_cancelled=True))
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
