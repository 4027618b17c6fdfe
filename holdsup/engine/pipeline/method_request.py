"""A request to run a method: its key, its work folder, and the provenance of its result."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from holdsup.digests import json_hash
from holdsup.engine.pipeline.arguments import Arguments
from holdsup.engine.pipeline.early_hashing import hashing_early
from holdsup.engine.pipeline.registry import package_versions
from holdsup.engine.spec import Method, Parameter, resolve
from holdsup.errors import HoldsupError
from holdsup.files import MB, walk_files
from holdsup.records.actions.filing import MapHash, Request, lock_request, not_yet_watched
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry, Provenance
from holdsup.records.evidence.inputs import Input, describe_inputs
from holdsup.records.evidence.paths import is_inside, to_stored_path
from holdsup.records.evidence.store import Draft
from holdsup.records.text.values import as_facets, as_metrics
from holdsup.results import Result

LARGE_BYTES = 64 * MB  # a file of this size is not worth reading twice
LIBRARIES = ("numpy", "pandas", "pyarrow", "scipy", "sklearn", "numba", "torch", "transformers", "tokenizers")
IdentifyFile = Callable[[Parameter, Path], str]


def has_outputs(state: RecordState, entry: Entry) -> bool:
    """Say whether an entry's large outputs are all here, and unchanged."""
    stored = entry.provenance.get("outputs", {})
    for name, sha256 in stored.items():
        file = entry.outputs_folder / name
        if not file.is_file() or state.hashes.sha256(file) != sha256:
            return False
    return bool(stored)


class MethodRequest(Request):
    """One run of a method. Its key holds the method's version and what its arguments stand for."""

    def __init__(self, state: RecordState, method: Method, given: Mapping[str, Any], base: Path) -> None:
        """Check the arguments. Relative paths start from `base`."""
        self.method = method
        self.kind = method.kind
        self.arguments = Arguments(state, method, given, base)
        self.parents = list(dict.fromkeys(entry for entries in self.arguments.entries.values() for entry in entries))
        self._parameters = self.arguments.parameters
        self._hashes = state.hashes
        self._work_folder: Path  # set by `reserve`
        self._work_key: str

    def runs_lacking_outputs(self, state: RecordState) -> list[Entry]:
        """List the training entries whose outputs the method would read, and which are not here."""
        runs = []
        for name, entries in self.arguments.entries.items():
            if self._parameters[name].option.training_output:
                runs += entries
        return [run for run in dict.fromkeys(runs) if not has_outputs(state, run)]

    @property
    def _wants_outputs(self) -> bool:
        values = self.arguments.values
        return any(values[name] for name, parameter in self._parameters.items() if parameter.option.keeps_outputs)

    # Keys

    def key_parts(self, map_hash: MapHash) -> list[Any]:
        """List the kind, the method's version, and the arguments with content in place of names."""
        key_params = self._key_params(lambda _, file: map_hash(self._hashes.sha256(file)))
        for name, value in key_params.items():
            if isinstance(value, list) and not self._parameters[name].option.ordered:
                value.sort()
        return [self.kind, self.method.version, key_params]

    def _key_of_work(self) -> str:
        """Hash what half-done work depends on. Its parts are numbered in the inputs' order, so every order counts."""

        def identify(parameter: Parameter, file: Path) -> str:
            if parameter.option.streamed:  # it is large, and has not been read yet
                status = file.stat()
                return f"{file} {status.st_size} {status.st_mtime_ns}"
            return self._hashes.sha256(file)

        return json_hash(["draft", self.kind, self.method.version, self._key_params(identify)])

    def _key_params(self, identify: IdentifyFile) -> dict[str, Any]:
        """Return the arguments, with what files and entries hold in place of their names."""
        key_params = {}
        for name, value in self.arguments.key_values.items():
            parameter = self._parameters[name]
            if name in self.arguments.entries:
                key_params[name] = [_entry_identity(parameter, entry) for entry in self.arguments.entries[name]]
            elif name in self.arguments.files:
                key_params[name] = [identify(parameter, file) for file in self.arguments.files[name]]
            else:
                key_params[name] = copy(value)
        return key_params | self._file_formats

    @cached_property
    def _file_formats(self) -> dict[str, str]:
        """What the names of files say about how they are read. Finding that out lists a corpus, so it is done once."""
        formats = {}
        for name, files in self.arguments.files.items():
            option = self._parameters[name].option
            if option.format_of:
                formats[f"{name} as"] = resolve(option.format_of)(self.arguments.config)
            elif not option.list_files:  # nothing is known of this reader, so its files' names may matter
                formats[f"{name} as"] = "/".join(file.name for file in files)
        return {name: file_format for name, file_format in formats.items() if file_format}

    # Finding a stored answer

    def find_stored(self, state: RecordState) -> Entry | None:
        """Return the stored entry that answers this request. If its outputs are asked for, they must be here."""
        if self._has_new_large_file(state):
            return None
        entry = super().find_stored(state)
        if entry and self._wants_outputs and not has_outputs(state, entry):
            return None
        return entry

    def unwatched_inputs(self, state: RecordState, entry: Entry) -> list[Input]:
        """Describe the tracked inputs that were given under other paths than the entry knows."""
        paths = self.arguments.input_paths
        given = {
            to_stored_path(state.root, path) for path in [*paths.files, *(folder.path for folder in paths.folders)]
        }
        known = {stored["path"] for stored in state.staleness.inputs_of(entry.id)}
        if not any(map(is_inside, given - known)):  # the usual case, which need not ask git
            return []
        return not_yet_watched(state, entry, describe_inputs(state.root, self._hashes, paths))

    def _has_new_large_file(self, state: RecordState) -> bool:
        """Say whether a file's size alone shows that the request is new. The file then need not be read twice."""
        sizes = {file.stat().st_size for file in self._streamed_files()}
        for entry in state.entries_of_kind(self.kind):
            sizes.difference_update(stored.get("size", 0) for stored in entry.inputs)
        return any(size >= LARGE_BYTES for size in sizes)

    def _streamed_files(self) -> list[Path]:
        """List the large files, which are hashed as the method reads them."""
        streamed = []
        for name, files in self.arguments.files.items():
            if self._parameters[name].option.streamed:
                streamed += files
        return streamed

    # Computing

    @contextmanager
    def reserve(self, state: RecordState) -> Iterator[None]:
        """Lock this request's work folder. The folder outlives an interruption, so that the work can resume."""
        self._work_key = self._key_of_work()
        # The record's inode is in the name, so that half-done work that came with a clone is never taken up.
        name = json_hash([self._work_key, self._wants_outputs, state.root.stat().st_ino])
        with lock_request(state, name) as self._work_folder:
            yield
            shutil.rmtree(self._work_folder, ignore_errors=True)

    def compute(self, state: RecordState) -> Draft:
        """Run the method."""
        self._work_folder.mkdir(exist_ok=True)
        if self.method.reports_reads:
            with hashing_early(self._hashes, self._streamed_files()) as on_read:
                result, duration = self._call_and_time(on_read)
        else:
            result, duration = self._call_and_time()
        if self._key_of_work() != self._work_key:
            shutil.rmtree(self._work_folder)
            raise HoldsupError("an input changed while it was being used, so nothing was filed", "Run it again.")
        result = self._storable(result)
        meanings = self.method.metrics
        return Draft(
            result=result,
            provenance=self._provenance(state, result, duration),
            meanings={name: meanings.get(name, "") for name in result.metrics},
            headline=[name for name in self.method.headline if name in result.metrics],
        )

    def _call_and_time(self, *further_arguments: Any) -> tuple[object, float]:
        """Call the method's function. Return what it gives, and the seconds that it took once it was loaded."""
        implementation = resolve(self.method.implementation)
        start = time.monotonic()
        result = implementation(self.arguments.config, self._work_folder, *further_arguments)
        return result, time.monotonic() - start

    def _storable(self, result: object) -> Result:
        """Hold a method's result to the same rules as an imported one, and add the facets that we give."""
        if not isinstance(result, Result):
            raise HoldsupError(f"{self.method.name} did not return a Result", "Mend the method.")
        facets = {"origin": "computed"} | as_facets(result.facets.items())
        if corpus := self.arguments.files.get("corpus"):  # so that `distinct: corpus` goes by content
            facets["corpus_fingerprint"] = json_hash(sorted(map(self._hashes.sha256, corpus)))[:16]
        return replace(result, metrics=as_metrics(result.metrics.items()), facets=facets)

    def _provenance(self, state: RecordState, result: Result, duration: float) -> Provenance:
        arguments = self.arguments
        libraries = {"python": sys.version.split()[0]}
        libraries |= {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
        return Provenance(
            method=self.method.name,
            version=self.method.version,
            parameters=arguments.key_values,
            seed=arguments.values.get("seed"),
            command=arguments.command,
            inputs=describe_inputs(state.root, self._hashes, arguments.input_paths),
            outputs=self._hash_outputs(result.outputs),
            libraries=libraries | package_versions(self.method.name),
            device=result.device,
            duration=round(duration, 3),
        )

    def _hash_outputs(self, folder: Path | None) -> dict[str, str]:
        if folder is None or not folder.is_dir():
            return {}
        return {file.relative_to(folder).as_posix(): self._hashes.sha256(file) for file in walk_files(folder)}


def _entry_identity(parameter: Parameter, entry: Entry) -> str:
    if parameter.option.training_output:  # a run trained again elsewhere has the same key, and other weights
        return entry.key + entry.facets.get("model_fingerprint", "")
    return entry.key
