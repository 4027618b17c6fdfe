"""Filing a result as an entry, or finding the stored one that was asked the same."""

import keyword
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdsup import __version__
from holdsup.errors import HoldsupError
from holdsup.files import MB, StrPath, expand_paths, read_bytes
from holdsup.metrics import PARTS, Metric
from holdsup.records import git
from holdsup.records.evidence import inputs as inputs_of
from holdsup.records.evidence.entry import NAME, Entry, hashed, write_entry
from holdsup.records.evidence.log import now
from holdsup.records.state import State

if TYPE_CHECKING:
    import pandas as pd

MAX_METRICS = 10_000
MAX_FACET_LENGTH = 10_000
Tables = Mapping[str, "pd.DataFrame"]


def identifier(text: str) -> str:
    """A name that a check can spell: `Top-1 acc` is `Top_1_acc`, `10x` is `_10x` and `pass` is `pass_`."""
    text = unicodedata.normalize("NFKC", text.strip())
    name = re.sub(r"\0+", "_", "".join(c if f"a{c}".isidentifier() else "\0" for c in text).strip("\0"))
    if not name:
        raise HoldsupError(f"'{text}' cannot name a metric or a facet", "Use letters and digits.")
    return f"{name}_" if keyword.iskeyword(name) else name if name.isidentifier() else f"_{name}"


def named(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for given, value in pairs:
        if (name := identifier(str(given))) in result:
            raise HoldsupError(f"two values would both be named '{name}'", "Rename one.")
        result[name] = value
    if len(result) > MAX_METRICS:
        raise HoldsupError(f"there are over {MAX_METRICS:,} metrics or facets", "Summarise them, or file a table.")
    return result


def as_metric(name: str, given: Any) -> Metric:
    given = given._asdict() if isinstance(given, Metric) else given
    fields = dict(given) if isinstance(given, Mapping) else {"value": given}
    reason = fields.pop("reason", None)
    # NumPy and torch scalars are numbers too.
    fields = {key: value.item() if getattr(value, "shape", None) == () else value for key, value in fields.items()}
    if "value" not in fields or fields.keys() - set(PARTS):
        raise HoldsupError(
            f"the metric '{name}' has the keys {', '.join(map(str, fields))}", "Give value, and any of low, high and n."
        )
    if any(isinstance(value, bool) or not isinstance(value, Real | None) for value in fields.values()):
        raise HoldsupError(f"the metric '{name}' is not a number", "Give a number; text goes in facets.")
    metric = Metric.of(**fields, reason=reason and str(reason))
    if metric.low is not None and metric.high is not None and metric.low > metric.high:
        raise HoldsupError(f"the metric '{name}' has low above high", "Swap them.")
    return metric


def usable_parents(state: State, ids: Iterable[str]) -> list[Entry]:
    """An entry made from a stale one would be stale at birth."""
    parents = [state.entry(each) for each in ids]
    for parent in parents:
        if (standing := state.standing(parent.id)) in ("altered", "retracted", "stale"):
            raise HoldsupError(f"{parent.id} is {standing}, so nothing can be built on it", state.remedy(parent.id))
        for successor in state.replacements(parent.id):
            raise HoldsupError(f"{parent.id} is superseded by {successor}", "Use that entry.")
    return parents


def stored(state: State, kind: str, key_of: Callable[[dict[str, str]], str]) -> Entry | None:
    """The entry that answers a request. `key_of` gives the key with some input hashes replaced by others.

    An entry whose input changed, where that change was accepted, answers for the changed input too.
    """
    found = list(state.with_key(key_of({})))
    for entry in state.accepted_entries(kind):
        hashes = {each["path"]: each.get("sha256", "") for each in entry.inputs}
        tokens = [token.removeprefix("input ").rpartition(" ") for token in state.accepted(entry.id)]
        if key_of({new: hashes[path] for path, _, new in tokens if path in hashes}) == entry.key:
            found.append(entry)
    usable = [entry for entry in found if state.standing(entry.id) in ("current", "superseded")]
    return max(usable, key=lambda entry: (state.standing(entry.id) == "current", entry.created), default=None)


def file_entry(
    state: State,
    kind: str,
    key: str,
    content: dict[str, Any],
    provenance: dict[str, Any],
    parents: Sequence[Entry],
    tables: Tables,
    figures: Mapping[str, tuple[bytes, str]],
) -> Entry:
    """`content` has the metrics, facets and notes."""
    provenance = provenance | {"parents": [{"id": parent.id, "key": parent.key} for parent in parents]}
    provenance |= {"libraries": {"holdsup": __version__, **provenance.get("libraries", {})}}
    provenance |= {"git_commit": git.commit(state.root), "created": now()}
    metrics = {name: metric.to_json() for name, metric in content["metrics"].items()}
    document = {"kind": kind, "key": key, **content, "metrics": metrics, "provenance": provenance}
    return state.add_entry(write_entry(state.root, document, tables, figures))


def add_imported(
    state: State,
    kind: str,
    metrics: Mapping[str, Any],
    facets: Mapping[str, Any],
    inputs: Iterable[StrPath],
    parents: Iterable[str],
    tables: Tables,
    figures: Mapping[str, StrPath],
    source: str | None = None,
) -> Entry:
    if not NAME.fullmatch(kind := kind.strip().lower()):
        raise HoldsupError(f"'{kind}' cannot be a kind", "Use letters, digits, _ and -, such as my-probe.")
    measured = {name: as_metric(name, value) for name, value in named(metrics.items()).items()}
    described = {name: _as_facet(name, value) for name, value in named(facets.items()).items()}
    if described.setdefault("origin", "imported") != "imported":
        raise HoldsupError("the facet 'origin' is reserved: it says imported or computed", "Rename it.")
    if not measured and not tables and not figures:
        raise HoldsupError("there is no number to file", "Give at least one metric.")
    places = [_place(state.root, Path(path)) for path in inputs]
    read = inputs_of.describe(
        state.root, state.digests, expand_paths(places), [(p, [""]) for p in places if p.is_dir()]
    )
    sources = usable_parents(state, parents)
    drawn = {name: (_svg(path), name) for name, path in figures.items()}
    # An index that holds labels is data; column names become text, as Parquet needs.
    tables = {
        n: (t if t.index.name is None and t.index.dtype.kind == "i" else t.reset_index()).rename(columns=str)
        for n, t in tables.items()
    }
    content = [
        kind,
        measured,
        described,
        sorted(p.key for p in sources),
        {name: hashed(svg.hex()) for name, (svg, _) in drawn.items()},
    ]
    content.append({name: hashed(table.to_csv(index=False, lineterminator="\n")) for name, table in tables.items()})

    def key_of(instead: dict[str, str]) -> str:
        return hashed([*content, sorted(instead.get(i["sha256"], i["sha256"]) for i in read if "sha256" in i)])

    provenance = {"method": "import", "source": source, "inputs": read}
    if entry := stored(state, kind, key_of):
        return entry
    found = {"metrics": measured, "facets": described, "notes": []}
    return file_entry(state, kind, key_of({}), found, provenance, sources, tables, drawn)


def _place(root: Path, path: Path) -> Path:
    """A relative path is from the working folder when that is in the record; otherwise the record comes first."""
    return root / path if not Path.cwd().resolve().is_relative_to(root) and (root / path).exists() else path


def _as_facet(name: str, value: Any) -> str:
    text = (str(value).lower() if isinstance(value, bool) else str(value)).strip().encode(errors="replace").decode()
    if len(text) > MAX_FACET_LENGTH:
        raise HoldsupError(f"the facet '{name}' is over {MAX_FACET_LENGTH:,} characters", "Shorten it.")
    return text


def _svg(path: StrPath) -> bytes:
    if b"<svg" not in (data := read_bytes(path, 16 * MB))[:4096]:
        raise HoldsupError("a figure must be SVG", "Save it as .svg.", path)
    return data
