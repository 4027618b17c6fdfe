"""Turning results into evidence: reuse what is stored, or compute it and file it with its provenance."""

import shutil
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.engine.pipeline.registry import METHODS, method_named
from holdsup.engine.pipeline.requests import Request, has_outputs, outputs_of
from holdsup.engine.spec import parameters, resolve
from holdsup.errors import HoldsupError
from holdsup.files import walk_files
from holdsup.metrics import Metric
from holdsup.progress import print_status
from holdsup.records import Record
from holdsup.records.evidence import acts, adding, inputs
from holdsup.records.evidence.entry import Entry, hashed
from holdsup.records.graph import queries
from holdsup.records.state import State
from holdsup.results import Result

LIBRARIES = ("numpy", "pandas", "pyarrow", "scipy", "sklearn", "numba", "torch", "transformers", "tokenizers")


class Filed(NamedTuple):
    entry: Entry
    computed: bool  # or else found stored


class Difference(NamedTuple):
    metric: str
    before: Metric | None
    after: Metric | None

    @property
    def change(self) -> float | None:
        before, after = (metric and metric.value for metric in (self.before, self.after))
        return None if before is None or after is None else after - before


class Repeated(NamedTuple):
    old: Entry
    entry: Entry

    @property
    def differences(self) -> list[Difference]:
        return [Difference(n, self.old.metric(n), self.entry.metric(n)) for n in self.old.metrics | self.entry.metrics]

    def to_json(self) -> dict[str, Any]:
        differences = {
            d.metric: {
                "before": d.before and d.before.value,
                "after": d.after and d.after.value,
                "difference": d.change,
            }
            for d in self.differences
        }
        return {"id": self.entry.id, "supersedes": self.old.id, "differences": differences}


def compute(record: Record, method: str, attach: Iterable[str] = (), stance: str | None = None, **given: Any) -> Filed:
    """What a compute command does. `given` are its options, with _ for -."""
    state, targets = record.state(), [attach] if isinstance(attach, str) else list(attach)
    for target in targets:  # before the work, not after it
        queries.target(state.graph, target)
    filed = answer(record, method_named(method).name, given, Path.cwd())
    for target in targets:
        record.attach(filed.entry.id, target, stance)
    return filed


def find(request: Request) -> Entry | None:
    """The stored entry that answers it."""
    entry = adding.stored(request.state, request.method.kind, request.key) if request.may_be_stored() else None
    return entry if entry and (not request.wants_outputs or has_outputs(request.state, entry)) else None


def answer(record: Record, method: str, given: Mapping[str, Any], base: Path, again: bool = False) -> Filed:
    """With `again`, what is stored is not used."""
    request = Request(record.state(), METHODS[method], given, base)
    adding.usable_parents(request.state, [parent.id for parent in request.parents])
    missing = [run for run in request.runs if not has_outputs(request.state, run)]
    for line in resolve(request.method.preview)(request.config) if request.method.preview and not missing else ():
        print_status(line)
    if not again and (entry := find(request)):
        return Filed(entry, False)
    if missing:
        now = {run.id: restore(record, run).id for run in missing}
        values = {name: _swapped(value, now) for name, value in request.values.items()}
        return answer(record, method, values, record.root, again)
    return _run(record, request, again)


def _swapped(value: Any, ids: Mapping[str, str]) -> Any:
    return [_swapped(each, ids) for each in value] if isinstance(value, list) else ids.get(value, value)


def _run(record: Record, request: Request, again: bool, restoring: Entry | None = None) -> Filed:
    from filelock import FileLock

    state, method = request.state, request.method
    if record.cache is None:
        raise HoldsupError(
            "there is no .holdsup folder to work in", "Make the record writable, and .holdsup no link.", record.root
        )
    before = request.draft_key()
    # The folder's inode is in the name, so that half-done work that came with a clone is never taken up.
    work = record.cache / "work" / hashed([before, request.wants_outputs, record.root.stat().st_ino])[:16]
    work.parent.mkdir(exist_ok=True)
    with FileLock(work.with_suffix(".lock")):  # whoever asks the same meanwhile waits, and then finds it stored
        request.state = record.state()
        if not again and (entry := find(request)):
            return Filed(entry, False)
        work.mkdir(exist_ok=True)
        implementation = resolve(method.implementation)
        listener = [state.digests.reading] if method.reports_reads else []
        start = time.monotonic()
        result: Result = implementation(request.config, work, *listener)
        duration = time.monotonic() - start
        if request.draft_key() != before:
            shutil.rmtree(work)
            raise HoldsupError("an input changed while it was being used, so nothing was filed", "Run it again.")
        made = list(walk_files(result.outputs)) if result.outputs and result.outputs.is_dir() else []
        outputs = {file.relative_to(result.outputs or "").as_posix(): state.digests.of(file) for file in made}
        same = restoring if restoring and restoring.provenance["outputs"] == outputs else None
        entry = same or _file(record.state(), request, result, duration, outputs)
        if result.outputs and outputs:
            shutil.rmtree(folder := outputs_of(state, entry), ignore_errors=True)
            folder.parent.mkdir(exist_ok=True)
            result.outputs.rename(folder)
        shutil.rmtree(work)
    return Filed(entry, True)


def _file(state: State, request: Request, result: Result, duration: float, outputs: dict[str, str]) -> Entry:
    method, files = request.method, request.files
    facets = {"origin": "computed"} | result.facets
    if "corpus" in files:  # so that `distinct: corpus` goes by content
        facets["corpus_fingerprint"] = hashed(sorted(map(state.digests.of, files["corpus"])))[:16]
    versions = {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
    read = [file for each in files.values() for file in each]
    provenance = {
        "method": method.name,
        "version": method.version,
        "parameters": request.stored_values,
        "seed": request.values.get("seed"),
        "command": request.command,
        "inputs": inputs.describe(state.root, state.digests, read, request.folders),
        "outputs": outputs,
        "libraries": {"python": sys.version.split()[0], **versions},
        "device": result.device,
        "duration": round(duration, 3),
    }
    meanings = {name: method.metrics[name] for name in result.metrics}
    content = {"metrics": result.metrics, "facets": facets, "notes": result.notes, "meanings": meanings}
    content["headline"] = [name for name in method.headline if name in result.metrics]
    figures = {name: (figure.svg, figure.caption) for name, figure in result.figures.items()}
    return adding.file_entry(
        state, method.kind, request.key({}), content, provenance, request.parents, result.tables, figures
    )


def _asked(entry: Entry) -> tuple[str, dict[str, Any]]:
    """The method and the parameters of a computed entry. Where it runs is never taken from a stored file."""
    about = entry.provenance
    if about["method"] == "import":
        remedy = f"Run your experiment again, then `holdsup import FILE --kind {entry.kind} --supersedes {entry.id}`."
        raise HoldsupError(f"{entry.id} was imported, so holdsup cannot repeat it", remedy)
    known = parameters(method_named(about["method"]).config)
    incidental = {name for name, parameter in known.items() if not parameter.option.affects_result}
    return about["method"], {name: value for name, value in about["parameters"].items() if name not in incidental}


def restore(record: Record, run: Entry) -> Entry:
    """Make a training entry's outputs again. If they come out differently, a new entry supersedes it."""
    print_status(f"The outputs of {run.id} are not here, so it runs again.")
    method, values = _asked(run)
    entry = _run(record, Request(record.state(), METHODS[method], values, record.root), True, run).entry
    if entry != run:
        acts.supersede(record.state(), run.id, entry)
    return entry


def rerun(record: Record, id: str, **where: Any) -> list[Repeated]:
    """Compute an entry again from its provenance, stale parents first; the last in the list is the one asked for.

    `where` may give a device or a cluster.
    """
    state = record.state()
    old = state.entry(id)
    for successor in state.ledger.successors(old.id):
        raise HoldsupError(f"{old.id} is superseded by {successor}", f"Rerun that: holdsup rerun {successor}.")
    method, values = _asked(old)
    done: list[Repeated] = []
    now = {}
    for parent in (each["id"] for each in old.parents):
        state = record.state()
        current = next(iter(state.ledger.successors(parent)), parent)
        if state.standing(current) != "current":
            done += rerun(record, current, **where)
            current = done[-1].entry.id
        now[parent] = current
    known = parameters(METHODS[method].config)
    values = {name: _swapped(value, now) for name, value in values.items()}
    values |= {name: value for name, value in where.items() if name in known}
    values |= {name: True for name, p in known.items() if p.option.keeps_outputs and old.provenance.get("outputs")}
    entry = answer(record, method, values, record.root, again=True).entry
    acts.supersede(record.state(), old.id, entry)
    return [*done, Repeated(old, entry)]


def newer_version(provenance: Mapping[str, Any]) -> list[str]:
    method = METHODS.get(provenance.get("method", ""))
    if not method or provenance.get("version") == method.version:
        return []
    return [f"{method.name} is now at version {method.version}, and this was version {provenance.get('version')}"]
