"""An entry: one stored result, with where it came from."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.files import read_json
from holdsup.metrics import PARTS, Metric
from holdsup.records.evidence.ids import id_of
from holdsup.records.evidence.inputs import Input
from holdsup.records.evidence.paths import OUTPUTS
from holdsup.records.text.config import EVIDENCE_FOLDER

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2  # the newest that we read. A file is written in format 1 unless it holds something that came later.
DOCUMENT = "evidence.json"
# These stand in provenance for the method of an imported entry, and of a script's.
IMPORT = "import"
EXEC = "exec"


class Parent(TypedDict):
    """An entry that another was made from."""

    id: str
    key: str


class ScriptRun(TypedDict):
    """What tells one run of a script from others, and the files that it left."""

    request: str  # a hash of the command, its folder, its results and all else that was asked
    repeat: int  # 0, and one more for each further run that `--again` made
    results: list[str]
    wrote: dict[str, str]  # the hash of each file, results included


class Provenance(TypedDict, total=False):
    """How an entry came about. docs/evidence.md says which keys each sort of entry has."""

    method: str
    version: int
    parameters: dict[str, Any]
    seed: int | None
    command: str
    source: str | None  # the name of an imported file
    given_facets: list[str]  # the names of those that were added to an imported file's own
    written_names: list[str]  # the names that may hold a path or an address, before they became identifiers
    rows: str  # a hash of the values in an import's tables
    run: ScriptRun
    interpreter: str
    tracer: str  # how the inputs were found
    log: str  # the end of what the script printed
    inputs: list[Input]
    outputs: dict[str, str]  # the hash of each file that is too large for git
    libraries: dict[str, str]
    device: str
    duration: float
    parents: list[Parent]
    git_commit: str | None
    created: str


class StoredTable(NamedTuple):
    """A table's file in an entry's folder."""

    file: str
    sha256: str
    rows: int


class StoredFigure(NamedTuple):
    """A figure's file in an entry's folder."""

    file: str
    sha256: str
    caption: str


@dataclass(eq=False, repr=False)
class Entry:
    """Stored evidence. What checks need is held here; the rest is read from the folder when asked for."""

    root: Path
    id: str
    kind: str
    key: str
    created: str
    problem: str | None  # why it is altered; its content is then not read at all
    metric_fields: dict[str, list[Any]]  # most metrics are never looked at, so each becomes a Metric only when it is
    facets: dict[str, str]
    inputs: list[Input]
    parents: list[Parent]
    run: ScriptRun | None = None
    numbers: str = ""  # a hash that every copy of its result shares
    outside_interval: list[str] = field(default_factory=list)  # the metrics that are, of an import or a script's run
    act_names: list[str] = field(default_factory=list)  # of the acts that were filed with it

    def __repr__(self) -> str:
        return f"<Entry {self.id} {self.kind}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entry) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def folder(self) -> Path:
        """The folder that stores it."""
        return self.root / EVIDENCE_FOLDER / self.id

    @property
    def outputs_folder(self) -> Path:
        """The folder, outside git, for its large outputs."""
        return self.root / OUTPUTS / self.id

    @property
    def metrics(self) -> dict[str, Metric]:
        """Every metric, by name."""
        return {name: Metric(*fields) for name, fields in self.metric_fields.items()}

    def metric(self, name: str) -> Metric | None:
        """Return one metric, or None if the entry has none of that name."""
        fields = self.metric_fields.get(name)
        return Metric._make(fields) if fields else None

    def part(self, written: str) -> float | None:
        """Return the number that `auc` or `auc.low` names. Of an undefined metric nothing is known, not even its n."""
        name, _, part = written.partition(".")
        fields = self.metric_fields.get(name)
        if fields is None or fields[0] is None:
            return None
        return fields[PARTS.index(part)] if part else fields[0]

    def facet(self, name: str) -> str | None:
        """Return one facet. A number such as a seed is stored as a metric, and stands in for a facet of its name."""
        if name in self.facets:
            return self.facets[name]
        metric = self.metric(name)
        if metric is None or metric.value is None:
            return None
        return str(int(metric.value)) if metric.value.is_integer() else repr(metric.value)

    @cached_property
    def document(self) -> dict[str, Any]:
        """Its evidence.json."""
        if self.problem:
            raise HoldsupError(f"{self.id} is altered: {self.problem}", "Restore its folder from git, or retract it.")
        document = read_json(self.folder / DOCUMENT)
        if id_of(document) != self.id:  # or what is cached of it would outlive its repair
            raise HoldsupError(f"{DOCUMENT} of {self.id} has just changed", "Run the command again.")
        return document

    @property
    def provenance(self) -> Provenance:
        """How it came about."""
        return self.document["provenance"]

    @property
    def notes(self) -> list[str]:
        """The method's remarks on the result."""
        return self.document["notes"]

    @property
    def meanings(self) -> dict[str, str]:
        """What each metric is, where the method says."""
        return self.document.get("meanings", {})

    @property
    def headline(self) -> list[str]:
        """The names of the metrics to show first."""
        return self.document.get("headline", list(self.metric_fields))

    @property
    def tables(self) -> dict[str, StoredTable]:
        """The file of each table, by name."""
        return {name: StoredTable(**stored) for name, stored in self.document["tables"].items()}

    @property
    def figures(self) -> dict[str, StoredFigure]:
        """The file of each figure, by name."""
        return {name: StoredFigure(**stored) for name, stored in self.document["figures"].items()}

    def require_repeatable(self) -> None:
        """Refuse an entry whose provenance does not say how to compute it."""
        if self.provenance["method"] == IMPORT:
            remedy = f"Run your experiment again, then `holdsup import FILE --supersedes {self.id}`."
            raise HoldsupError(f"{self.id} was imported, so holdsup cannot repeat it", remedy)

    def table(self, name: str) -> "pd.DataFrame":
        """Read one table."""
        import pandas as pd

        tables = self.tables
        if name not in tables:
            raise HoldsupError(f"{self.id} has no table '{name}'", suggest_choice(name, ["metrics", *tables]))
        return pd.read_parquet(self.folder / tables[name].file)
