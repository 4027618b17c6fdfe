"""`Record`: all that the commands do to a record, as a library."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdsup.digests import HashCache
from holdsup.errors import HoldsupError
from holdsup.files import StrPath
from holdsup.records import describing
from holdsup.records.checks import reviews
from holdsup.records.checks.reports import Board, Report
from holdsup.records.checks.verdicts import Judge
from holdsup.records.evidence import acts
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.log import Act, Attachment
from holdsup.records.graph import queries
from holdsup.records.graph.database import Graph
from holdsup.records.state import State, is_entry_id
from holdsup.records.text.config import find_root

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from holdsup.records.checks.promotion import Promotion
    from holdsup.records.graph.network import Network
    from holdsup.records.site.building import Built

Rows = list[dict[str, Any]]
Strings = list[str]
FRAMES = ("items", "edges", "claims", "metrics", "facets", "attachments", "tags")


class Record:
    """Every call first catches up with the files, so there is nothing to sync or to save."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._graph = Graph(root)
        self.cache = self._graph.cache
        self._digests = HashCache(self.cache and self.cache / "digests.db")
        self._held: State | None = None

    def __repr__(self) -> str:
        return f"<Record {self.root}>"

    @classmethod
    def open(cls, path: StrPath = ".") -> "Record":
        """The record at `path` or above it."""
        return cls(find_root(Path(path)))

    @classmethod
    def init(cls, path: StrPath = ".") -> "Record":
        """Start a record; where there is one already, just open it."""
        from holdsup.records.starting import init

        init(Path(path))
        return cls.open(path)

    def close(self) -> None:
        """Let go of the graph's file, so that Windows can move or delete it. The next call opens it again."""
        self._graph.close()

    def __enter__(self) -> "Record":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def state(self) -> State:
        return self._held or State(self._graph, self._digests)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Look at the files once for many additions and attachments. Each is still written at once."""
        before, self._held = self._held, self.state()
        try:
            yield
        finally:
            self._held = before

    def _fresh(self) -> State:
        """Verdicts never come from a held view."""
        return State(self._graph, self._digests)

    # Reading

    def new(self, scheme: str, title: str, paper: str | None = None, source: Sequence[str] = ()) -> tuple[str, Path]:
        """Write a starter item with the next number. Returns its code and its file."""
        from holdsup.records.starting import new_item

        return new_item(self._fresh(), scheme, title, {"paper": [paper] if paper else [], "source": source})

    def items(self, scheme: str | None = None, status: str | None = None, tag: str | None = None) -> Rows:
        return queries.listing(self._fresh().graph, scheme, status, tag)

    def show(self, name: str) -> dict[str, Any]:
        """An item, a claim or an entry, as `show --json` prints it."""
        return describing.describe(self._fresh(), name)

    def search(self, text: str, limit: int = 10, marks: tuple[str, str] = ("", "")) -> Rows:
        """Ranked items. `marks` go around the words of each excerpt that matched."""
        swap = dict(zip(map(ord, queries.MARKS), marks, strict=True))
        return [
            row | {"excerpt": row["excerpt"].translate(swap)}
            for row in queries.search(self._fresh().graph, text, limit)
        ]

    def backlinks(self, code: str) -> Rows:
        graph = self._fresh().graph
        return queries.backlinks(graph, queries.item(graph, code).code)

    def claims(self, code: str | None = None, level: str | None = None) -> Rows:
        """All claims; or a note's own, those of a paper's notes, or all that a theory's sources offer."""
        graph = self._fresh().graph
        if code is None:
            return queries.claims(graph, None, level)
        item, claim = queries.target(graph, code)
        notes = [item.code] if claim else queries.offering_claims(graph, item.code)
        return [row for row in queries.claims(graph, notes, level) if claim in (None, row["id"])]

    def impact(self, name: str) -> Rows:
        """What rests on an item, a claim or an entry, each with the path that leads to it."""
        from holdsup.records.graph.impact import impact

        state = self._fresh()
        if is_entry_id(name):
            return impact(state, state.entry_id(name))
        item, claim = queries.target(state.graph, name)
        return impact(state, f"{item.code}#{claim}" if claim else item.code)

    def graph(self, centre: str | None = None, depth: int = 1) -> "nx.MultiDiGraph":
        return self.network(centre, depth).to_networkx()

    def network(self, centre: str | None = None, depth: int = 1) -> "Network":
        """The same as plain nodes and edges, with `as_text` for JSON, GraphML and DOT."""
        from holdsup.records.graph.network import network_of

        state = self._fresh()
        if centre is not None:
            centre = state.entry(centre).id if is_entry_id(centre) else queries.item(state.graph, centre).code
        return network_of(state, centre, depth)

    def lint(self) -> Rows:
        from holdsup.records.lint import lint

        return lint(self._fresh())

    def frame(self, name: str) -> "pd.DataFrame":
        """items, edges, claims, metrics, facets, attachments or tags, as a pandas frame."""
        if name not in FRAMES:
            raise HoldsupError(f"there is no frame '{name}'", f"Use one of: {', '.join(FRAMES)}.")
        return self._fresh().graph.frame(f"SELECT * FROM {name} ORDER BY 1, 2")

    # Evidence

    def entry(self, id: str) -> Entry:
        return self.state().entry(id)

    def evidence(self, kind: str | None = None) -> Rows:
        """Every entry in brief, oldest first."""
        state = self._fresh()
        attached = describing.by_entry(state)
        return [
            describing.summary(state, e, attached.get(e.id, []))
            for e in state.entries.values()
            if kind in (None, e.kind)
        ]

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
    ) -> Entry:
        """File a result of your own. A metric is a number, a Metric, or a mapping with value, low, high and n."""
        from holdsup.records.evidence.adding import add_imported

        state = self.state()
        supersedes = supersedes and acts.check_supersedable(state, supersedes, kind.strip().lower())
        inputs = [inputs] if isinstance(inputs, str | Path) else inputs
        parents = [parents] if isinstance(parents, str) else parents
        entry = add_imported(state, kind, metrics, facets or {}, inputs, parents, tables or {}, figures or {}, source)
        if supersedes:
            acts.supersede(state, supersedes, entry)
        return entry

    def import_file(self, path: StrPath, kind: str, facets: Mapping[str, str] | None = None, **more: Any) -> Entry:
        """File a JSON or CSV result. It takes the further arguments of `add_evidence`."""
        from holdsup.records.text.result_files import read_result

        metrics, found, tables = read_result(Path(path))
        return self.add_evidence(
            kind, metrics, facets={**found, **(facets or {})}, tables=tables, source=Path(path).name, **more
        )

    def attach(self, id: str, target: str, stance: str | None = None) -> Attachment:
        """To an item or a claim. The stance is supports, contests or (by default) informs."""
        return acts.attach(self.state(), id, target, stance)

    def detach(self, id: str, target: str, reason: str) -> Act:
        return acts.detach(self.state(), id, target, reason)

    def retract(self, id: str, reason: str) -> Act:
        return acts.retract(self.state(), id, reason)

    def accept(self, id: str, reason: str) -> Strings:
        """Declare harmless the changes that make an entry stale. Returns them."""
        return acts.accept(self._fresh(), id, reason)

    def export(self, id: str, path: StrPath, table: str = "metrics") -> int:
        """Write a table as CSV, JSON or Parquet, by the file's ending. Returns its number of rows."""
        from holdsup.records.evidence.exporting import export

        return export(self.entry(id), table, Path(path))

    # Deciding

    def check(self, code: str) -> Report:
        return self.check_all([code]).items[0]

    def check_all(self, codes: Sequence[str] = ()) -> Board:
        """Those items, or the board of every condition."""
        judge = Judge(self._fresh())
        return Board([judge.report(queries.item(self._graph, code)) for code in codes], []) if codes else judge.board()

    def review(
        self,
        code: str,
        reason: str,
        *,
        clause: str | None = None,
        against: bool = False,
        withdraw: bool = False,
        by: str | None = None,
    ) -> Act:
        if against and withdraw:
            raise HoldsupError("a review cannot be both against and withdrawn", "Choose one.")
        state, stance = self._fresh(), "withdrawn" if withdraw else "against" if against else "for"
        return reviews.sign(state, queries.item(state.graph, code), stance, acts.required_reason(reason), clause, by)

    def plan_promotion(self, code: str) -> "Promotion":
        """What `promote` would do, with nothing written."""
        from holdsup.records.checks.promotion import plan

        return plan(self._fresh(), code)

    def promote(self, theory: "str | Promotion") -> "Promotion":
        """Make a met theory Active. Given a plan, it is refused if anything has changed since."""
        from holdsup.records.checks.promotion import carry_out

        shown = self.plan_promotion(theory) if isinstance(theory, str) else theory
        return carry_out(self._fresh(), shown)

    # Publishing

    def render(self, folder: StrPath | None = None, format: str = "html") -> "Built":
        """Write the site, by default to site/ in the record; or the notes as Markdown."""
        from holdsup.records.site.building import build

        return build(self._fresh(), Path(folder) if folder else None, format)
