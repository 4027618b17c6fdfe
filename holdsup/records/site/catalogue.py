"""What pages read of the record. Each reading is noted, so that an edit costs only the pages that it reaches."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from operator import attrgetter, itemgetter
from typing import Generic, TypeVar

from holdsup.records.checks.board_cache import board_of
from holdsup.records.checks.results import Board, Report
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.graph.changes import ANY, EVIDENCE, FILE, fact
from holdsup.records.graph.claims import NoteClaim
from holdsup.records.graph.items import ITEM_ORDER, tag_spellings
from holdsup.records.graph.problems import Problem
from holdsup.records.reports.tasks import Task
from holdsup.records.reports.tensions import check_answered_questions
from holdsup.records.reports.todo import TaskFinder
from holdsup.records.site import lookups
from holdsup.records.site.attachments import find_by_name
from holdsup.records.site.ignored import IgnoredFiles
from holdsup.records.site.signatures import short_hash

Value = TypeVar("Value")
TASK_TOPICS = ("standing", "name", "relations", "checks", "claims", "report", "problems", "questions", EVIDENCE)


class Topic(Generic[Value]):
    """The facts of one topic, by subject. `load` returns those of one subject, or of all when it is given None."""

    def __init__(self, catalogue: "Catalogue", name: str, load: Callable[[str | None], Mapping[str, Value]]) -> None:
        self._catalogue = catalogue
        self._prefix = fact(name, "")
        self._load = load
        self._all: Mapping[str, Value] | None = None
        self._loaded: dict[str, Value | None] = {}

    def get(self, subject: str) -> Value | None:
        """Return one subject's fact, if it has one."""
        self._catalogue.facts_read.add(self._prefix + subject)
        if self._all is not None:
            return self._all.get(subject)
        if self._catalogue.loads_in_bulk:
            return self.unnoted().get(subject)
        if subject not in self._loaded:
            self._loaded[subject] = self._load(subject).get(subject)
        return self._loaded[subject]

    def __getitem__(self, subject: str) -> Value:
        value = self.get(subject)
        if value is None:
            raise KeyError(subject)
        return value

    def all(self) -> Mapping[str, Value]:
        """Return every subject's fact. The page then depends on them all."""
        self._catalogue.facts_read.add(self._prefix + ANY)
        return self.unnoted()

    def unnoted(self) -> Mapping[str, Value]:
        """Return the same without noting it. The caller must declare the subjects that it uses."""
        if self._all is None:
            self._all = self._load(None)
        return self._all


class Catalogue:
    """The record as pages see it. Subjects are codes unless a comment says otherwise.

    Whatever a context is made of must be read through here, or be declared with `depend_on`.
    """

    def __init__(self, state: RecordState, ignored: IgnoredFiles | None = None) -> None:
        self.state = state
        self.facts_read: set[str] = set()
        self.loads_in_bulk = False  # worth it when many pages are gathered
        graph = state.graph

        # graph/changes.py says when these change.
        self.items = Topic(self, FILE, partial(lookups.items, graph))
        self.stamps = Topic(self, FILE, partial(lookups.stamps, graph))
        self.cited_keys = Topic(self, FILE, partial(lookups.cited_keys, graph))
        self.linked_files = Topic(self, FILE, partial(lookups.linked_files, graph))
        self.wiki_targets = Topic(self, FILE, partial(lookups.wiki_targets, graph))
        self.cited_numbers = Topic(self, FILE, partial(lookups.cited_numbers, graph))
        self.cards = Topic(self, "card", partial(lookups.cards, graph))
        self.codes = Topic(self, "name", partial(lookups.codes, graph))  # by normalised code, or a journal page's path
        self.tags = Topic(self, "tags", partial(lookups.tags, graph))
        self.claims = Topic(self, "claims", self._load_claims)
        self.edges = Topic(self, "edges", partial(lookups.edges, graph))
        self.relations = Topic(self, "relations", partial(lookups.relations, graph))

        # These are worked out on every build, since they also follow from inputs and from git. See `fingerprints`.
        self._board = board_of(state)
        self._reports = {report.code: report for report in self._board.items}
        self._problems = group_by(self._board.problems, itemgetter("path"))
        self._attachments = group_by(state.ledger.attachments(), attrgetter("code"))
        self.reports: Topic[Report] = Topic(self, "report", lambda _: self._reports)
        self.problems: Topic[list[Problem]] = Topic(self, "problems", lambda _: self._problems)  # by path
        file_names = set(graph.column("SELECT DISTINCT file FROM wiki_targets WHERE file NOT NULL"))
        self._named_files = find_by_name(state.root, file_names, ignored or IgnoredFiles(state.root))
        self.named_files: Topic[list[str]] = Topic(self, "named files", lambda _: self._named_files)  # by name

    @cached_property
    def schemes_by_code(self) -> dict[str, str]:
        """The scheme or the journal of every page, in the order of lists. It changes only with the standings."""
        graph = self.state.graph
        rows = graph.rows(f"SELECT code, scheme FROM items i ORDER BY {ITEM_ORDER}")
        return dict(rows + graph.rows("SELECT code, journal FROM journal_pages ORDER BY journal, path DESC"))

    @cached_property
    def tag_spellings(self) -> dict[str, str]:
        """Each tag as it is most often written, by its key. It changes only with the tags."""
        return tag_spellings(self.state.graph)

    def _load_claims(self, code: str | None) -> dict[str, list[NoteClaim]]:
        return group_by(lookups.claims(self.state.graph, code), attrgetter("note"))

    def board(self) -> Board:
        """Return every verdict, and the faults that could hide one."""
        self.depend_on("report", "problems")
        return self._board

    @cached_property
    def _tasks(self) -> dict[str, list[Task]]:
        return TaskFinder(self.state, self._board).sections()

    def tasks(self) -> dict[str, list[Task]]:
        """Return the worklist, by section. A page that shows the title of a task must read its card as well."""
        self.depend_on(*TASK_TOPICS)
        return dict(self._tasks)

    def attachments(self, code: str) -> list[Attachment]:
        """List what is attached to an item. If there is any, the page depends on all evidence."""
        self.facts_read.add(fact("attached", code))
        if code not in self._attachments:
            return []
        self.depend_on(EVIDENCE)
        return self.state.ledger.attached_to(code)

    def depend_on(self, *topics: str) -> None:
        """Note that the page depends on every fact of these topics."""
        self.facts_read.update(map(fact, topics))

    def depend_on_each(self, topic: str, subjects: Iterable[str]) -> None:
        """Note that the page depends on some facts of one topic."""
        self.facts_read.update(fact(topic, subject) for subject in subjects)

    @contextmanager
    def noting_reads(self) -> Iterator[set[str]]:
        """Yield the set that collects the facts which are read within the block."""
        self.facts_read = set()
        yield self.facts_read
        self.facts_read = set()

    def fingerprints(self) -> dict[str, str]:
        """Return a hash of each fact that is worked out on every build. Comparing two builds' says which changed."""
        staleness = self.state.staleness
        attached = {code: [each.evidence for each in attachments] for code, attachments in self._attachments.items()}
        ids = sorted(set(self.state.entries).union(*attached.values()))
        statuses = [(id, staleness.status(id), staleness.reason(id)) for id in ids]
        fingerprints = {
            fact(EVIDENCE): short_hash([statuses, attached]),
            fact("questions"): short_hash(check_answered_questions(self.state)),
        }
        topics: dict[str, Mapping[str, object]] = {
            "report": self._reports,
            "problems": self._problems,
            "attached": attached,
            "named files": self._named_files,
        }
        for topic, values in topics.items():
            hashes = {fact(topic, subject): short_hash(value) for subject, value in values.items()}
            fingerprints |= hashes
            fingerprints[fact(topic)] = short_hash(hashes)
        return fingerprints


def group_by(values: Iterable[Value], key: Callable[[Value], str]) -> dict[str, list[Value]]:
    """Group values by a key, keeping their order."""
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return dict(groups)
