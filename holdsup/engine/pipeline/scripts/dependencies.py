"""Sorting the paths that a run used into its inputs, its outputs, and software that is neither."""

import functools
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from holdsup.digests import HashCache, changed_at
from holdsup.engine.pipeline.scripts.script import Script, words_like_paths
from holdsup.engine.pipeline.scripts.trace import Trace, normalise
from holdsup.engine.pipeline.scripts.unseen import Mentions, files_that_may_be_read, folders_of_scripts
from holdsup.engine.pipeline.scripts.user_files import UserFiles, is_code
from holdsup.errors import HoldsupError
from holdsup.records.evidence.ids import ID_PATTERN
from holdsup.records.evidence.inputs import Input, InputFolder, InputPaths, describe_inputs
from holdsup.records.evidence.paths import OUTPUTS, RealPaths, from_stored_path, to_stored_path, to_stored_paths
from holdsup.records.text.config import EVIDENCE_FOLDER, RecordConfig

_COMPILED_MODULE = re.compile(r"(?P<folder>.*[/\\])__pycache__[/\\](?P<name>[^./\\]+)\.[^/\\]*\.pyc")
_EDITABLE_PLACEHOLDER = ".__path_hook__"  # ends a name that setuptools puts on sys.path, and that is never a file
_OF_ENTRY = re.compile(rf"(?:{re.escape(EVIDENCE_FOLDER)}|{re.escape(OUTPUTS)})/(?P<id>{ID_PATTERN})(/|$)")


@dataclass
class Dependencies:
    """What a run rests on, and what it left."""

    inputs: list[Input]
    entries_read: list[str]  # the ids of the entries whose own files it read
    files_read: dict[str, str]  # the hash of each input that it left unchanged, by its real path
    wrote: dict[str, str]  # the hash of each file, by its real path
    whole_folders: list[str]  # those that count whole, because some reads may not have been seen
    mentions: Mentions


class DependencyFinder:
    """Sorts the paths of one run."""

    def __init__(self, root: Path, config: RecordConfig, script: Script, trace: Trace, started_at: int) -> None:
        self.root = root
        self.config = config
        self.script = script
        self.trace = trace
        self.started_at = started_at
        self._folder = script.working_folder(root)
        self._program, *arguments = script.arguments(root)
        self._users = UserFiles(root, trace.python_prefixes)
        self._users.named = {normalise(os.path.join(self._folder, word)) for word in words_like_paths(arguments)}
        self._real_path = functools.cache(RealPaths().of)
        self._results = {from_stored_path(root, path).resolve() for path in script.results}
        self._could_write = {Path(os.path.realpath(path)) for path in trace.written} | self._results
        self._written = self._results | set(filter(self._is_changed_file, self._could_write))
        self._entries_read: dict[str, None] = {}

    def find(self, hashes: HashCache, left_by_others: Collection[str]) -> Dependencies:
        """Hash and list what the run used. Raise an error if someone else changed any of it meanwhile."""
        paths = InputPaths()
        for declared in self.script.inputs:
            paths.add_declared(self.root, from_stored_path(self.root, declared))
        declared_files = [normalise(str(file)) for file in paths.files]
        self._users.named.update(declared_files)
        paths.files = self._inputs_among([*declared_files, *sorted(map(_source_of, self.trace.read))])
        whole_folders = []
        if self.trace.blind_spots:
            named = self._users.named | self.trace.named
            program = normalise(str(self._folder / self._program))
            whole_folders = folders_of_scripts(self._users, named, program) or [self._folder]
            paths.files += self._inputs_among(sorted(named))
        mentions = Mentions(self.script.command, paths.files)
        if whole_folders:
            places = {*map(str, whole_folders), *named, *mentions.paths_from([self._folder, *whole_folders])}
            unseen = files_that_may_be_read(self._users, self.config, places, left_by_others, mentions)
            paths.files += self._inputs_among(unseen)
            self._written |= self._changed_beside_results(left_by_others)
        listed = [folder for folder in self._relevant(sorted(self.trace.listed)) if folder.is_dir()]
        paths.folders += [InputFolder(folder, "names") for folder in listed]
        paths.absent = [path for path in self._relevant(sorted(self.trace.missing)) if self._is_still_absent(path)]
        written = set(map(str, self._written))
        unchanged = [file for file in paths.files if self._real_path(file) not in written]
        return Dependencies(
            inputs=describe_inputs(self.root, hashes, paths),
            entries_read=list(self._entries_read),
            files_read=self._hashes_by_real_path(hashes, unchanged),
            wrote=self._hashes_by_real_path(hashes, sorted(self._written)),
            whole_folders=[to_stored_path(self.root, folder) for folder in whole_folders],
            mentions=mentions,
        )

    def _hashes_by_real_path(self, hashes: HashCache, files: list[Path]) -> dict[str, str]:
        real_paths = to_stored_paths(self.root, map(self._real_path, files))
        return {path: hashes.sha256(file) for path, file in zip(real_paths, files, strict=True)}

    def _relevant(self, paths: Iterable[str]) -> Iterator[Path]:
        """Yield each path once, leaving out software and our own files. An entry's file makes that entry a parent."""
        for path in dict.fromkeys(paths):
            if of_entry := _OF_ENTRY.match(self._users.within_record(path) or ""):
                self._entries_read[of_entry["id"]] = None
            if path in self._users:
                yield Path(path)

    def _inputs_among(self, paths: Iterable[str]) -> list[Path]:
        return [file for file in self._relevant(paths) if os.path.isfile(file) and self._is_input(file)]

    def _is_changed_file(self, path: Path) -> bool:
        return str(path) in self._users and path.is_file() and changed_at(path) > self.started_at

    def _is_input(self, file: Path) -> bool:
        """Say whether a file that was read is an input. One that turns out to be the run's own is noted so."""
        real = Path(self._real_path(file))
        if real in self._results:
            return False
        if changed_at(file) <= self.started_at:
            return True
        if not real.is_relative_to(self.root):  # elsewhere the clock may be another machine's
            return True
        was_seen = str(real) in self.trace.read or str(file) in self.trace.read
        if real in self._could_write:  # it was read and then changed, so all that we can watch is what it holds now
            return was_seen
        in_renamed_folder = not self._could_write.isdisjoint(real.parents)
        could_be_written_unseen = bool(self.trace.blind_spots) and not is_code(file)
        if in_renamed_folder or could_be_written_unseen:
            self._written.add(real)
            return was_seen and not in_renamed_folder  # whether it was read before it changed is not known
        raise HoldsupError("this input changed while the command ran, so nothing was filed", "Run it again.", file)

    def _is_still_absent(self, path: Path) -> bool:
        if path.name.endswith(_EDITABLE_PLACEHOLDER):
            return False
        is_inside = self._users.within_record(str(path)) is not None
        return is_inside and not os.path.lexists(path) and path.resolve() not in self._could_write

    def _changed_beside_results(self, left_by_others: Collection[str]) -> set[Path]:
        """Return the files that changed during the run in the folders of its results. It may have written them."""
        folders = {result.parent for result in self._results if result.is_relative_to(self.root)}
        files = {file for folder in folders for file in folder.iterdir()}
        files -= {self.root / path for path in left_by_others}
        return {file for file in files if self._is_changed_file(file) and not is_code(file)}


def _source_of(path: str) -> str:
    """Return the source of a compiled module, since Python opens only the compiled one. Other paths stay."""
    match = _COMPILED_MODULE.fullmatch(path) if path.endswith(".pyc") else None
    return f"{match['folder']}{match['name']}.py" if match else path
