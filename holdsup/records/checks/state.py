"""The record at one moment: its graph, its entries, its log, and which entries are stale."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from holdsup.digests import HashCache
from holdsup.errors import HoldsupError, did_you_mean
from holdsup.records.checks.cache import OutcomeCache
from holdsup.records.checks.footing import Footing
from holdsup.records.checks.staleness import Staleness
from holdsup.records.evidence import git
from holdsup.records.evidence.committed import CommittedEvidence, committed_evidence
from holdsup.records.evidence.copies import CopyFinder
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ids import ID_PREFIX, KIND_PREFIX
from holdsup.records.evidence.input_changes import InputChecker
from holdsup.records.evidence.ledger import Attachment, Ledger
from holdsup.records.evidence.surroundings import ReadLog, Surroundings
from holdsup.records.graph.database import Graph
from holdsup.records.graph.entries import Replay, logged_ids
from holdsup.records.graph.naming import ItemNames
from holdsup.records.graph.problems import Problem, duplicate_codes
from holdsup.records.graph.scan import list_act_files, list_entry_folders

MAX_IDS_SHOWN = 4


class RecordState:
    """Made afresh for each call on a Record. What that call writes is added to it as it happens."""

    def __init__(self, graph: Graph, hashes: HashCache) -> None:
        self._replay = graph.refresh()
        self.graph = graph
        self.root = graph.root
        self.config = graph.config
        self.hashes = hashes
        self.outcomes = OutcomeCache(self.root, graph.cache)
        self.git_failure: str | None = None  # set by `committed`

    @contextmanager
    def logging_reads(self) -> Iterator[tuple[ReadLog, ReadLog]]:
        """Yield the logs of what the block asks of the graph, and of the surroundings.

        All that was worked out before is dropped, so that whatever the block uses is read within it.
        """
        self._start_again(Replay(self.root, self.graph.rows))
        self.graph.log = ReadLog()
        self.surroundings.log = ReadLog()
        try:
            yield self.graph.log, self.surroundings.log
        finally:
            self.graph.log = None
            self.surroundings.log = None

    def _start_again(self, replay: Replay) -> None:
        self._forget(*(name for name, member in vars(RecordState).items() if isinstance(member, cached_property)))
        self._replay = replay
        self.git_failure = None

    def _forget(self, *properties: str) -> None:
        for name in properties:
            vars(self).pop(name, None)

    @cached_property
    def surroundings(self) -> Surroundings:
        """The files, the repository and the date."""
        return Surroundings(self.root, self.hashes)

    @cached_property
    def names(self) -> ItemNames:
        """The codes and the titles of the items."""
        return self._replay.names

    @cached_property
    def inputs(self) -> InputChecker:
        """How the inputs of entries have changed."""
        return InputChecker(self.surroundings, self.names.earlier_spellings)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """Every entry by its id, oldest first."""
        return self._replay.entries

    @cached_property
    def ledger(self) -> Ledger:
        """The log, replayed."""
        return self._replay.ledger

    @cached_property
    def staleness(self) -> Staleness:
        """The status of each entry."""
        return Staleness(self.entries, self.ledger, self.inputs)

    @cached_property
    def footing(self) -> Footing:
        """Which items are decided, and what each rests on."""
        return Footing(self.graph)

    @cached_property
    def duplicates(self) -> list[Problem]:
        """The files that share a code."""
        return duplicate_codes(self.graph)

    @cached_property
    def user(self) -> str:
        """The name under which acts are logged."""
        return git.user_name(self.root)

    @cached_property
    def kinds(self) -> set[str]:
        """The kinds of all entries."""
        return {entry.kind for entry in self.entries.values()}

    @cached_property
    def copies(self) -> CopyFinder:
        """Which entries hold one result."""
        return self._replay.copies

    @cached_property
    def committed(self) -> CommittedEvidence | None:
        """What git holds of the evidence. It is None outside a repository, and where git fails."""
        try:
            return committed_evidence(self.surroundings, self.graph.cache)
        except HoldsupError as error:
            self.git_failure = error.cause
            return None

    @cached_property
    def _entries_by_key(self) -> dict[str, list[Entry]]:
        by_key: dict[str, list[Entry]] = {}
        for entry in self.entries.values():
            by_key.setdefault(entry.key, []).append(entry)
        return by_key

    @cached_property
    def _runs_by_request(self) -> dict[str, list[Entry]]:
        by_request: dict[str, list[Entry]] = {}
        for entry in self.entries.values():
            if entry.run:
                by_request.setdefault(entry.run["request"], []).append(entry)
        return by_request

    def knows_all_evidence(self) -> bool:
        """Say whether no entry or act has come or gone, other than through this state."""
        has_same_entries = self.entries.keys() == set(list_entry_folders(self.root))
        return has_same_entries and self.ledger.names == {
            name.removesuffix(".json") for name in list_act_files(self.root)
        }

    def forget_log(self) -> None:
        """Replay the log anew when it is next needed."""
        self._start_again(self.graph.refresh())

    def forget_inputs(self) -> None:
        """Drop what was found out about the entries' inputs, since a script may have changed them."""
        self._forget("surroundings", "inputs", "staleness")

    def runs_of(self, request: str) -> list[Entry]:
        """List the runs of one script, oldest first."""
        return self._runs_by_request.get(request, [])

    def current_code(self, code: str) -> str:
        """Return today's code for one that was typed or stored. For an item that is gone, return it normalised."""
        return self.names.current_code(code)

    def entries_with_key(self, key: str) -> list[Entry]:
        """List the entries that answer one request."""
        return self._entries_by_key.get(key, [])

    def entries_of_kind(self, kind: str) -> list[Entry]:
        """List the entries of one kind."""
        return [entry for entry in self.entries.values() if entry.kind == kind]

    def readable_entry(self, id: str) -> Entry | None:
        """Return an entry by its whole id, unless it is gone or altered."""
        entry = self.entries.get(id)
        return entry if entry and not entry.problem else None

    def kind_of(self, attachment: Attachment) -> str:
        """Return an attached entry's kind. It comes from the log where the entry cannot be trusted to say."""
        entry = self.readable_entry(attachment.evidence)
        return entry.kind if entry else attachment.act["kind"]

    def add_entry(self, entry: Entry) -> None:
        """Take in an entry that was just written."""
        self._entries_by_key.setdefault(entry.key, []).append(entry)
        if entry.run:
            self._runs_by_request.setdefault(entry.run["request"], []).append(entry)
        self.copies.add(entry)
        self.entries[entry.id] = entry
        self.kinds.add(entry.kind)

    def entry(self, text: str) -> Entry:
        """Return the entry that someone typed an id for, or raise an error."""
        id = self.entry_id(text)
        if id not in self.entries:
            raise HoldsupError(f"the folder of {id} is gone", self.staleness.remedy(id))
        return self.entries[id]

    def entry_id(self, text: str) -> str:
        """Complete a typed id, or look up `kind:KIND`. The entry may be gone, if the log still speaks of it."""
        typed = text.strip().lower()
        if typed.startswith(KIND_PREFIX):
            return self._only_entry_of_kind(typed.removeprefix(KIND_PREFIX).strip())
        start = ID_PREFIX + typed.removeprefix(ID_PREFIX)
        if start in self.entries:
            return start
        matches = sorted(id for id in {*self.entries, *logged_ids(self.graph.rows)} if id.startswith(start))
        if not matches or start == ID_PREFIX:
            raise HoldsupError(f"this record has no evidence {text}", "`holdsup list --evidence` shows the ids.")
        if len(matches) > 1:
            raise HoldsupError(f"{text} could be {' or '.join(matches[:MAX_IDS_SHOWN])}", "Type more of the id.")
        return matches[0]

    def _only_entry_of_kind(self, kind: str) -> str:
        """Return the id of the one entry of a kind that stands. Taking the latest would let it change unseen."""
        ids = [entry.id for entry in self.entries_of_kind(kind)]
        standing = [id for id in ids if self.staleness.shown_status(id) not in ("retracted", "superseded")]
        if len(standing) > 1:
            raise HoldsupError(f"kind:{kind} could be {' or '.join(standing[:MAX_IDS_SHOWN])}", "Give the id.")
        if not standing:
            hint = did_you_mean(kind, self.kinds - {kind})
            raise HoldsupError(f"no '{kind}' evidence stands", hint or "`holdsup list --evidence` shows the kinds.")
        return standing[0]
