"""Sorting the paths that a run used into its inputs, its outputs, and software that is neither."""

import functools
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from holdsup.digests import HashCache, changed_at
from holdsup.engine.pipeline.scripts.audit import HOOK_FOLDER
from holdsup.engine.pipeline.scripts.script import Script
from holdsup.engine.pipeline.scripts.trace import Trace, normalise
from holdsup.errors import HoldsupError
from holdsup.records.evidence import git
from holdsup.records.evidence.inputs import Input, InputFolder, InputPaths, describe_inputs
from holdsup.records.evidence.listings import CLUTTER
from holdsup.records.evidence.paths import CACHE, RealPaths, from_stored_path, to_stored_path, to_stored_paths
from holdsup.records.site.output import MANIFEST
from holdsup.records.text.config import CONFIG_FILES, EVIDENCE_FOLDER, RecordConfig

_INSTALLED = re.compile(r"[/\\](site-packages|dist-packages|node_modules)([/\\]|$)")
_SYSTEM = re.compile(
    r"/(bin|boot|dev|etc|lib\w*|nix|proc|run|sbin|snap|sys|var/(cache|lib)|System|Library|private/etc"
    r"|usr/(bin|include|lib\w*|local|sbin|share))(/|$)|[A-Za-z]:\\(Windows|Program Files)|.*\.(so[.\d]*|dylib|dll)$"
)
_COMPILED_MODULE = re.compile(r"(?P<folder>.*[/\\])__pycache__[/\\](?P<name>[^./\\]+)\.[^/\\]*\.pyc")
_OF_ENTRY = re.compile(rf"(?:{re.escape(EVIDENCE_FOLDER)}|{re.escape(CACHE)}/outputs)/(?P<id>ev-[0-9a-f]{{10}})(/|$)")
MODEL_CACHE = os.path.join("huggingface", "hub", "")  # the one hidden folder elsewhere that holds data
SCRIPT_ENDINGS = (".py", ".sh", ".bash", ".R", ".r", ".jl", ".js", ".rb", ".pl", ".ipynb")
SETTINGS_ENDINGS = (".yaml", ".yml", ".toml", ".ini", ".cfg")


@dataclass
class Dependencies:
    """What a run rests on, and what it left."""

    inputs: list[Input]
    entries_read: list[str]  # the ids of the entries whose own files it read
    files_read: dict[str, str]  # the hash of each input that it left unchanged, by its real path
    wrote: dict[str, str]  # the hash of each file, by its real path
    whole_folders: list[str]  # those that count whole, because some reads may not have been seen


class DependencyFinder:
    """Sorts the paths of one run."""

    def __init__(self, root: Path, config: RecordConfig, script: Script, trace: Trace, started_at: int) -> None:
        self.root = root
        self.config = config
        self.script = script
        self.trace = trace
        self.started_at = started_at
        self._root_prefix = f"{root}{os.sep}"
        # An interpreter's folder can be as wide as /usr or the home folder, and must not hide the record.
        prefixes = [prefix for prefix in trace.python_prefixes if not root.is_relative_to(prefix)]
        self._software = tuple(os.path.join(folder, "") for folder in [*prefixes, str(HOOK_FOLDER)])
        self._real_path = functools.cache(RealPaths().of)
        self._named = self._named_in_command()
        self._results = {from_stored_path(root, path).resolve() for path in script.results}
        self._could_write = {Path(os.path.realpath(path)) for path in trace.written} | self._results
        changed = {file for file in self._could_write if self._is_own_file(file) and self._has_changed(file)}
        self._written = changed | self._results
        self._entries_read: dict[str, None] = {}

    def find(self, hashes: HashCache, other_results: Collection[str]) -> Dependencies:
        """Hash and list what the run used. Raise an error if someone else changed any of it meanwhile."""
        paths = InputPaths()
        for declared in self.script.inputs:
            paths.add_declared(self.root, from_stored_path(self.root, declared))
        declared_files = [normalise(str(file)) for file in paths.files]
        self._named.update(declared_files)
        paths.files = self._inputs_among([*declared_files, *sorted(map(_source_of, self.trace.read))])
        whole_folders = self._folders_of_script() if self.trace.blind_spots else []
        if whole_folders:
            paths.files += self._inputs_among(sorted(self._named | self.trace.named))
            paths.files += self._inputs_among(self._files_that_may_be_read(whole_folders, other_results))
            self._written |= self._changed_beside_results(other_results)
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
        )

    def _inputs_among(self, paths: Iterable[str]) -> list[Path]:
        return [file for file in self._relevant(paths) if file.is_file() and self._is_input(file)]

    def _hashes_by_real_path(self, hashes: HashCache, files: list[Path]) -> dict[str, str]:
        real_paths = to_stored_paths(self.root, map(self._real_path, files))
        return {path: hashes.sha256(file) for path, file in zip(real_paths, files, strict=True)}

    def _named_in_command(self) -> set[str]:
        """Return the paths that the command's words could be, apart from its program."""
        folder = self.script.working_folder(self.root)
        words = self.script.arguments(self.root)[1:]
        pieces = [piece for word in words for piece in re.split(r"""[\s=<>|;&'"]+""", word)]
        return {normalise(os.path.join(folder, piece)) for piece in [*words, *pieces] if piece}

    # Which paths matter at all

    def _relevant(self, paths: Iterable[str]) -> Iterator[Path]:
        """Yield each path once, leaving out software and our own files. An entry's file makes that entry a parent."""
        for path in dict.fromkeys(paths):
            if path.startswith(self._root_prefix):
                relative = path.removeprefix(self._root_prefix).replace(os.sep, "/")
                if of_entry := _OF_ENTRY.match(relative):
                    self._entries_read[of_entry["id"]] = None
            if self._could_be_users(path):
                yield Path(path)

    def _could_be_users(self, path: str) -> bool:
        """Say whether a path could be the user's own data or code."""
        if path.startswith(self._software) or f"{path}{os.sep}" in self._software or _INSTALLED.search(path):
            return False
        if f"{path}{os.sep}".startswith(self._root_prefix):
            relative = path.removeprefix(self._root_prefix).replace(os.sep, "/")
            return not relative.startswith(EVIDENCE_FOLDER) and not any(map(CLUTTER.fullmatch, relative.split("/")))
        if path in self._named or MODEL_CACHE in path:
            return not path.startswith(("/dev/", "/proc/"))
        if _SYSTEM.match(path):
            return False
        places = [place for place in (Path(path), *Path(path).parents) if not self.root.is_relative_to(place)]
        return not any(place.name.startswith(".") or place.name == "__pycache__" for place in places)

    def _is_own_file(self, path: Path) -> bool:
        return self._could_be_users(str(path)) and path.is_file()

    # What happened to them

    def _has_changed(self, file: Path) -> bool:
        return changed_at(file) > self.started_at

    def _is_input(self, file: Path) -> bool:
        """Say whether a file that was read is an input. One that turns out to be the run's own is noted so."""
        if not self._has_changed(file):
            return True
        real = file.resolve()
        if real in self._results:
            return False
        if not real.is_relative_to(self.root):  # elsewhere the clock may be another machine's
            return True
        was_seen = str(real) in self.trace.read or str(file) in self.trace.read
        if real in self._could_write:  # it was read and then changed, so all that we can watch is what it holds now
            return was_seen
        in_renamed_folder = not self._could_write.isdisjoint(real.parents)
        could_be_written_unseen = bool(self.trace.blind_spots) and not _is_code(file)
        if in_renamed_folder or could_be_written_unseen:
            self._written.add(real)
            return was_seen and not in_renamed_folder  # whether it was read before it changed is not known
        raise HoldsupError("this input changed while the command ran, so nothing was filed", "Run it again.", file)

    def _is_still_absent(self, path: Path) -> bool:
        is_inside = str(path).startswith(self._root_prefix)
        return is_inside and not os.path.lexists(path) and path.resolve() not in self._could_write

    # The safe side, for when some reads may not have been seen

    def _folders_of_script(self) -> list[Path]:
        """Return the folder of each script that the command names, or else the command's own folder."""
        folder = self.script.working_folder(self.root)
        program = Path(normalise(str(folder / self.script.arguments(self.root)[0])))
        candidates = [path for path in map(Path, sorted(self._named | {str(program)})) if path.is_file()]
        in_record = [path for path in candidates if path.is_relative_to(self.root) and self._could_be_users(str(path))]
        scripts = [path for path in in_record if path.suffix in SCRIPT_ENDINGS or path == program]
        return sorted({path.parent for path in scripts}) or [folder]

    def _changed_beside_results(self, other_results: Collection[str]) -> set[Path]:
        """Return the files that changed during the run in the folders of its results. It may have written them."""
        folders = {result.parent for result in self._results if result.is_relative_to(self.root)}
        files = {file for folder in folders for file in folder.iterdir()} - {self.root / path for path in other_results}
        return {file for file in files if self._is_own_file(file) and self._has_changed(file) and not _is_code(file)}

    def _files_that_may_be_read(self, folders: list[Path], other_results: Collection[str]) -> list[str]:
        """List all that git tracks or would track in some folders, and in those that the command names."""
        named_folders = [Path(path) for path in self._named | self.trace.named if os.path.isdir(path)]
        files = set()
        for folder in [*folders, *named_folders]:
            if folder.is_relative_to(self.root) and self._could_be_users(str(folder)):
                files.update(git.files_to_track(self.root, folder))
        item_folders = {self.root / scheme.folder for scheme in self.config.schemes.values()}
        sites = {file.parent for file in files if file.name == MANIFEST}
        not_inputs = {self.root / name for name in (*CONFIG_FILES, *other_results)}

        def is_the_records_own(file: Path) -> bool:
            is_item = file.parent in item_folders and file.suffix == ".md"
            return (
                is_item
                or file in not_inputs
                or not sites.isdisjoint(file.parents)
                or file.name in (".gitignore", ".gitattributes")
            )

        return sorted(str(file) for file in files if not is_the_records_own(file))


def _is_code(file: Path) -> bool:
    return file.suffix in SCRIPT_ENDINGS or file.suffix in SETTINGS_ENDINGS


def _source_of(path: str) -> str:
    """Return the source of a compiled module, since Python opens only the compiled one. Other paths stay."""
    match = _COMPILED_MODULE.fullmatch(path) if path.endswith(".pyc") else None
    return f"{match['folder']}{match['name']}.py" if match else path
