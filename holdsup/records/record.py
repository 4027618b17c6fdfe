"""`Record`: all that the commands do to a record, as a library.

Each method imports what it needs when it is called, so that a query does not wait for the rest to load.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdsup.digests import HashCache
from holdsup.errors import HoldsupError
from holdsup.files import StrPath
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.database import Graph
from holdsup.records.graph.items import ListedItem, get_item, list_items
from holdsup.records.text.config import find_root

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from holdsup.records.actions.answering import Restored
    from holdsup.records.actions.citing import FixedLink
    from holdsup.records.actions.new_items import NewItem
    from holdsup.records.actions.promotion import Promotion
    from holdsup.records.checks.results import Board, Report
    from holdsup.records.evidence.entry import Entry
    from holdsup.records.evidence.ledger import Attachment
    from holdsup.records.evidence.log import Act
    from holdsup.records.graph.links import LinkedItem
    from holdsup.records.graph.problems import Problem
    from holdsup.records.graph.search import SearchResult
    from holdsup.records.reports.comparison import EntryComparison
    from holdsup.records.reports.diff_results import RecordDiff
    from holdsup.records.reports.lint import LintReport
    from holdsup.records.reports.network import Network
    from holdsup.records.reports.tasks import Worklist
    from holdsup.records.site.building import Built

FRAMES = ("items", "edges", "claims", "metrics", "facets", "attachments", "tags")


class Record:
    """A research record. Every call first catches up with the files, so there is nothing to sync or to save."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._graph = Graph(root)
        self.cache = self._graph.cache
        self._hashes = HashCache(self.cache / "digests.db" if self.cache else None)
        self._batch_state: RecordState | None = None

    def __repr__(self) -> str:
        return f"<Record {self.root}>"

    @classmethod
    def open(cls, path: StrPath = ".") -> "Record":
        """Open the record at `path` or above it."""
        return cls(find_root(Path(path)))

    @classmethod
    def init(cls, path: StrPath = ".", example: str | None = None) -> "Record":
        """Start a record; where there is one already, just open it. An `example` needs a new or empty folder."""
        from holdsup.records.actions.starting import init_example, init_record

        if example is None:
            init_record(Path(path))
        else:
            init_example(Path(path), example)
        return cls.open(path)

    def write_skill(self) -> Path:
        """Write the skill file for coding agents, unless the record has one. Return its path."""
        from holdsup.records.actions.starting import write_skill

        return write_skill(self.root)

    def close(self) -> None:
        """Let go of the graph's file, so that Windows can move or delete it. The next call opens it again."""
        self._graph.close()

    def __enter__(self) -> "Record":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def state(self) -> RecordState:
        """Return the record as it is now; or, within a batch, as the batch knows it."""
        return self._batch_state or self._fresh_state()

    def _fresh_state(self) -> RecordState:
        """Look at the files, even within a batch. Verdicts and reports never come from an older view."""
        return RecordState(self._graph, self._hashes)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Look at the files once for many additions and attachments. Each is still written at once."""
        outer_state = self._batch_state
        self._batch_state = self.state()
        try:
            yield
        finally:
            self._batch_state = outer_state

    def new(
        self,
        scheme: str,
        title: str,
        paper: str | None = None,
        source: Sequence[str] = (),
        fields: Mapping[str, str | Sequence[str]] | None = None,
    ) -> "NewItem":
        """Write a starter item, with any other `fields` such as arxiv or tags. Return its code and its file."""
        from holdsup.records.actions.new_items import new_item

        return new_item(self._fresh_state(), scheme, title, {"paper": paper or "", "source": source, **(fields or {})})

    # Reading

    def items(self, scheme: str | None = None, status: str | None = None, tag: str | None = None) -> list[ListedItem]:
        """List the items, or only those with a scheme, a status or a tag."""
        return list_items(self._fresh_state().graph, scheme, status, tag)

    def show(self, name: str) -> dict[str, Any]:
        """Describe an item, a claim or an entry, as `show --json` prints it."""
        from holdsup.records.reports.details import describe

        return describe(self._fresh_state(), name).to_json()

    def search(self, text: str, limit: int = 10, marks: tuple[str, str] = ("", "")) -> "list[SearchResult]":
        """Search the items and the evidence, best match first. `marks` go around the words that matched."""
        from holdsup.records.evidence.ids import ID_PREFIX
        from holdsup.records.graph.search import search

        state = self._fresh_state()
        results = search(state.graph, text, limit, marks)
        for result in results:
            if result["code"].startswith(ID_PREFIX):
                result["status"] = state.staleness.shown_status(result["code"])
        return results

    def backlinks(self, code: str) -> "list[LinkedItem]":
        """List what refers to an item."""
        from holdsup.records.graph.links import backlinks_of

        graph = self._fresh_state().graph
        return backlinks_of(graph, get_item(graph, code).code)

    def claims(self, code: str | None = None, level: str | None = None) -> list[dict[str, Any]]:
        """List all claims; or a note's own, those of a paper's notes, or all that a theory's sources offer."""
        from holdsup.records.graph.claims import claims_bearing_on

        return [claim._asdict() for claim in claims_bearing_on(self._fresh_state().graph, code, level)]

    def impact(self, name: str) -> list[dict[str, Any]]:
        """List what rests on an item, a claim or an entry, each with the path that leads to it."""
        from holdsup.records.reports.impact import find_impact

        return [dependant._asdict() for dependant in find_impact(self._fresh_state(), name)]

    def graph(self, centre: str | None = None, depth: int = 1) -> "nx.MultiDiGraph":
        """Return the record, or what lies within `depth` steps of an item or an entry, as a networkx graph."""
        return self.network(centre, depth).to_networkx()

    def network(self, centre: str | None = None, depth: int = 1) -> "Network":
        """Return the same as plain nodes and edges, with `as_text` for JSON, GraphML and DOT."""
        from holdsup.records.reports.network import build_network

        return build_network(self._fresh_state(), centre, depth)

    def lint(self, files: Sequence[StrPath] = ()) -> "list[Problem]":
        """List what is wrong with the record; or with some of its files, folders or items."""
        return self.lint_report(files).problems

    def lint_report(self, files: Sequence[StrPath] = ()) -> "LintReport":
        """Return the same, with the warnings, which fail nothing."""
        from holdsup.records.reports.lint import lint

        return lint(self._fresh_state(), [files] if isinstance(files, str | Path) else files)

    def uncommitted(self) -> list[str]:
        """Say which evidence is not in git, as `lint` does."""
        from holdsup.records.checks.uncommitted import uncommitted_in_record

        return uncommitted_in_record(self._fresh_state())

    def fix_numbers(self) -> "list[FixedLink]":
        """Bring the numbers cited in prose up to date, as `lint --fix` does. Return what was changed."""
        from holdsup.records.actions.citing import fix_cited_numbers

        return fix_cited_numbers(self._fresh_state())

    def cite(self, id: str, metric: str, digits: int | None = None) -> str:
        """Return the Markdown link that cites a metric, with its number."""
        from holdsup.records.actions.citing import cite

        return cite(self._fresh_state(), id, metric, digits).link

    def frame(self, name: str) -> "pd.DataFrame":
        """Return items, edges, claims, metrics, facets, attachments or tags, as a pandas frame."""
        if name not in FRAMES:
            raise HoldsupError(f"there is no frame '{name}'", f"Use one of: {', '.join(FRAMES)}.")
        return self._fresh_state().graph.frame(f"SELECT * FROM {name} ORDER BY 1, 2")

    # Evidence

    def entry(self, id: str) -> "Entry":
        """Return one entry."""
        return self.state().entry(id)

    def evidence(self, kind: str | None = None) -> list[dict[str, Any]]:
        """List every entry in brief, oldest first."""
        from holdsup.records.reports.details import as_dicts, list_entries

        return as_dicts(list_entries(self._fresh_state(), kind))

    def add_evidence(
        self,
        kind: str,
        metrics: Mapping[str, Any],
        *,
        facets: Mapping[str, Any] | None = None,
        inputs: Iterable[StrPath] = (),
        parents: Iterable[str] = (),
        tables: "Mapping[str, pd.DataFrame] | None" = None,
        figures: Mapping[str, StrPath] | None = None,
        supersedes: str | None = None,
        source: str | None = None,
        attach: str | Sequence[str] = (),
        stance: str | None = None,
    ) -> "Entry":
        """File a result of your own. A metric is a number, a Metric, or a mapping with value, low, high and n."""
        from holdsup.records.actions.importing import import_result, result_from
        from holdsup.records.actions.placement import Placement

        result = result_from(metrics, facets or {}, tables or {}, figures or {})
        placement = Placement.of(attach, stance, supersedes)
        return import_result(self.state(), kind, result, placement, inputs, parents, source).entry

    def import_file(
        self,
        path: StrPath,
        kind: str | None = None,
        facets: Mapping[str, str] | None = None,
        *,
        inputs: Iterable[StrPath] = (),
        parents: Iterable[str] = (),
        figures: Mapping[str, StrPath] | None = None,
        supersedes: str | None = None,
        attach: str | Sequence[str] = (),
        stance: str | None = None,
    ) -> "Entry":
        """File a JSON or CSV result. It inherits the kind and the inputs of an entry that it supersedes."""
        from holdsup.records.actions.importing import import_result, result_from_file
        from holdsup.records.actions.placement import Placement

        result = result_from_file(Path(path), facets or {}, figures or {})
        placement = Placement.of(attach, stance, supersedes)
        return import_result(
            self.state(), kind, result, placement, inputs, parents, Path(path).name, facets or {}
        ).entry

    def attach(self, id: str, target: str, stance: str | None = None, metric: str | None = None) -> "Attachment":
        """Attach an entry to an item or a claim.

        The stance is supports, contests or (by default) informs. `metric` is the one to show beside the claim.
        """
        from holdsup.records.actions.acts import attach

        return attach(self.state(), id, target, stance, metric)

    def detach(self, id: str, target: str, reason: str) -> "Act":
        """Stop an entry counting for one target."""
        from holdsup.records.actions.acts import detach

        return detach(self.state(), id, target, reason)

    def retract(self, id: str, reason: str) -> "Act":
        """Declare an entry wrong, for good."""
        from holdsup.records.actions.acts import retract

        return retract(self.state(), id, reason)

    def accept(self, id: str, reason: str) -> list[str]:
        """Declare harmless the changes that make an entry stale, and return them."""
        from holdsup.records.actions.acts import accept

        return accept(self._fresh_state(), id, reason)

    def compare(self, *ids: str) -> "EntryComparison":
        """Set entries side by side: the parameters, facets and inputs that differ, and each metric."""
        from holdsup.records.reports.comparison import compare

        return compare(self._fresh_state(), ids)

    def export(self, id: str, path: StrPath, table: str = "metrics") -> int:
        """Write a table as CSV, JSON or Parquet, by the file's ending. Return its number of rows."""
        from holdsup.records.actions.exporting import export_table

        return export_table(self.entry(id), table, Path(path))

    # Deciding

    def check(self, code: str) -> "Report":
        """Return the verdict on one item, with all that led to it."""
        (report,) = self.check_all([code]).items
        return report

    def check_all(self, codes: Sequence[str] = ()) -> "Board":
        """Check some items; or, given none, every item that has a condition."""
        from holdsup.records.checks.board_cache import board_of
        from holdsup.records.checks.results import Board

        state = self._fresh_state()
        if not codes:
            return board_of(state, notes_on_git=True)
        from holdsup.records.checks.verdicts import Checker

        checker = Checker(state, notes_on_git=True)
        return Board(checker.check_many([get_item(self._graph, code) for code in codes]), problems=[])

    def dismiss(self, id: str, code: str, reason: str) -> list[str]:
        """Declare that an entry's present objections to an item do not tell against it, and return them."""
        from holdsup.records.actions.answering import dismiss

        return dismiss(self._fresh_state(), id, code, reason)

    def adopt(self, code: str, reason: str, former_code: str | None = None) -> list[str]:
        """Declare that evidence attached under another title, or to `former_code`, is this item's. Return its ids."""
        from holdsup.records.actions.answering import adopt

        return adopt(self.state(), code, reason, former_code)

    def restore(self, discard_reason: str | None = None) -> "Restored":
        """Put back what the log has lost; or, given a reason, declare that it was deleted on purpose."""
        from holdsup.records.actions.answering import discard_lost_acts, restore

        state = self._fresh_state()
        return restore(state) if discard_reason is None else discard_lost_acts(state, discard_reason)

    def review(
        self,
        code: str,
        reason: str,
        *,
        clause: str | None = None,
        against: bool = False,
        withdraw: bool = False,
        by: str | None = None,
    ) -> "Act":
        """Sign for or against an item's condition or one of its review clauses, or withdraw a signature."""
        from holdsup.records.actions.reviewing import sign_review

        if against and withdraw:
            raise HoldsupError("a review cannot be both against and withdrawn", "Choose one.")
        stance = "against" if against else "for"
        if withdraw:
            stance = "withdrawn"
        state = self._fresh_state()
        return sign_review(state, get_item(state.graph, code), stance, reason, clause, by)

    def plan_promotion(self, code: str, despite: str | None = None) -> "Promotion":
        """Return what `promote` would do, and write nothing."""
        from holdsup.records.actions.promotion import plan_promotion

        return plan_promotion(self._fresh_state(), code, despite)

    def promote(self, theory: "str | Promotion", despite: str | None = None) -> "Promotion":
        """Put a met item in force, or mark a met question Answered. Given a plan, refuse it if anything has changed.

        `despite` says why the item may rest on something that is retired or not in force.
        """
        from holdsup.records.actions.promotion import promote

        plan = self.plan_promotion(theory, despite) if isinstance(theory, str) else theory
        return promote(self._fresh_state(), plan)

    def todo(self, tag: str | None = None, scheme: str | None = None, limit: int | None = None) -> "Worklist":
        """List what is broken, ready to promote, undecided and in tension. `limit` holds for each of the four."""
        from holdsup.records.reports.todo import find_worklist

        return find_worklist(self._fresh_state(), tag, scheme, limit)

    def diff(self, ref: str | None = None) -> "RecordDiff":
        """Say how the files differ from the commit at which this branch left `ref`; by default, the main branch."""
        from holdsup.records.reports.diff import find_diff

        return find_diff(self._fresh_state(), ref)

    # Publishing

    def render(self, folder: StrPath | None = None, format: str = "html") -> "Built":
        """Write the site, by default to site/ in the record; or the notes as Markdown."""
        from holdsup.records.site.building import build

        return build(self._fresh_state(), Path(folder) if folder else None, format)
