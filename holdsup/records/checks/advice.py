"""Naming the command that gives an item the evidence that it lacks."""

import re
import shlex
from collections import defaultdict
from functools import cached_property

from holdsup import plugins
from holdsup.errors import did_you_mean
from holdsup.files import MB
from holdsup.records.checks.criteria import EntryCriteria
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.text.clauses import EvidenceClause


class Adviser:
    """Knows which entries are attached nowhere, and which studies the record has."""

    def __init__(self, state: RecordState) -> None:
        self.state = state

    @cached_property
    def unattached_by_kind(self) -> dict[str, list[Entry]]:
        """The entries that never were attached and can be, oldest first."""
        attached = self.state.ledger.ever_attached()
        by_kind = defaultdict(list)
        for id, entry in self.state.entries.items():
            if id not in attached and self.state.staleness.status(id) not in ("retracted", "altered"):
                by_kind[entry.kind].append(entry)
        return by_kind

    @cached_property
    def _studies(self) -> dict[str, str]:
        """The text of each study in the record's own folder, by its file's name. Comments are left out."""
        studies = {}
        surroundings = self.state.surroundings
        for name in surroundings.names_matching("*.y*ml"):
            text = surroundings.file_text(name, MB) or ""
            if re.search(r"(?m)^steps:", text):
                studies[name] = re.sub(r"(?m)(^|\s)#.*", "", text)
        return studies

    def how_to_get(self, clause: EvidenceClause, code: str, has_some: bool, other_kinds: set[str]) -> str:
        """Say how an item gets one more entry for a clause. `other_kinds` are those that are attached to it."""
        kind = clause.evidence
        if entry := self._attachable(clause):
            return f"Attach one, such as `holdsup attach {entry.id} {code}`."
        hint = did_you_mean(kind, other_kinds) if other_kinds else ""
        return f"{hint} {self._how_to_make(kind, code, has_some)}".strip()

    def _attachable(self, clause: EvidenceClause) -> Entry | None:
        """Return the oldest entry that would count, however it came out: choosing by the result would be cheating."""
        criteria = EntryCriteria(self.state, clause)
        for entry in self.unattached_by_kind.get(clause.evidence, ()):
            if self.state.staleness.status(entry.id) == "current" and criteria.applies(criteria.facet_values(entry)):
                return entry
        return None

    def _how_to_make(self, kind: str, code: str, has_some: bool) -> str:
        methods = [method for method, its_kind in plugins.own_kinds().items() if its_kind == kind]
        if methods:  # a step names its method, or is named after it
            makes_it = re.compile(rf"\bmethod:\s*{methods[0]}\b|\b{methods[0]}:")
        else:
            makes_it = re.compile(rf"\bkind:\s*{kind}(?![\w-])")
        studies = [name for name, text in self._studies.items() if code in text and makes_it.search(text)]
        if studies and not has_some:
            return f"Make one with `holdsup run {shlex.quote(studies[0])}`."
        if methods:
            return f"`holdsup {methods[0]} --help` says how to make one; give it --attach {code}."
        return f"Make one with `holdsup exec --kind {kind} --result FILE --attach {code} -- COMMAND`."
