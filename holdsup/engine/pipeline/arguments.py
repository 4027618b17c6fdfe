"""The arguments of a method: checked, with entries looked up, and paths in the form that is stored."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from holdsup.engine.spec import SERVICE_NAME, Method, MethodConfig, Parameter, parameters, resolve
from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ids import names_entry
from holdsup.records.evidence.inputs import InputFolder, InputPaths
from holdsup.records.evidence.listings import Scope, is_glob
from holdsup.records.evidence.paths import from_stored_path, is_inside, to_stored_path
from holdsup.results import Result

TRAINING = "training"  # the kind of entry whose outputs can stand for a path
HUB_NAME = re.compile(r"[\w-][\w.-]*(/[\w.-]+)?")


def check_values(method: Method, given: Mapping[str, Any]) -> MethodConfig:
    """Check what was given, and return a config in which entries and paths are still only names."""
    known = parameters(method.config)
    for name in given:
        if name not in known:
            raise HoldsupError(f"{method.name} has no parameter '{name}'", suggest_choice(name, known))
    for name, parameter in known.items():
        if parameter.required and given.get(name) in (None, (), []):
            raise HoldsupError(f"{method.name} needs '{name}'", parameter.option.help)
    return method.config(**{name: value for name, value in given.items() if value is not None})


def is_entry_value(parameter: Parameter, value: str, base: Path) -> bool:
    """Say whether a value names an entry. Where a path could be meant too, a file that exists wins."""
    if parameter.option.parent:
        return True
    return bool(parameter.option.training_output) and names_entry(value) and not (base / value).exists()


def is_hub_value(parameter: Parameter, value: str, base: Path) -> bool:
    """Say whether a value is a name on the Hugging Face hub. A folder that exists wins."""
    if not parameter.option.hub_name or not HUB_NAME.fullmatch(value):
        return False
    return not (base / value).exists()


def is_service_name(parameter: Parameter, value: str, base: Path) -> bool:
    """Say whether a value is a name for a server to look up. A folder that exists wins."""
    if not parameter.option.service_name or not SERVICE_NAME.fullmatch(value):
        return False
    return not (base / value).exists()


class Arguments:
    """The arguments of one run of a method."""

    def __init__(self, state: RecordState, method: Method, given: Mapping[str, Any], base: Path) -> None:
        """Check what was given. Relative paths start from `base`."""
        self.root = state.root
        self.method = method
        self.parameters = parameters(method.config)
        self.entries: dict[str, list[Entry]] = {}  # for the parameters that name entries
        self.values: dict[str, Any] = {}  # with whole ids, and paths as they are stored
        checked = check_values(method, {name: _with_ids(value) for name, value in given.items()})
        for name, parameter in self.parameters.items():
            values = parameter.as_list(getattr(checked, name))
            if any(is_entry_value(parameter, str(value), base) for value in values):
                self.entries[name] = _look_up_entries(state, parameter, values)
                values = [entry.id for entry in self.entries[name]]
            elif parameter.names_files:
                values = [self._stored_path(parameter, str(value), base) for value in values]
            self.values[name] = parameter.from_list(values)

    def _stored_path(self, parameter: Parameter, value: str, base: Path) -> str:
        if is_hub_value(parameter, value, base) or is_service_name(parameter, value, base):
            return value
        path = Path(os.path.abspath(base / os.path.expanduser(value)))
        stored = to_stored_path(self.root, path)
        leads_out_of_record = path.is_relative_to(self.root) and not is_inside(stored)
        if leads_out_of_record and path.is_symlink() and path.is_file():
            # The link's name is kept, since it may say what the file holds. In the hub's cache it leads to a bare hash.
            return f"./{path.relative_to(self.root).as_posix()}"
        may_be_name = parameter.option.hub_name or parameter.option.service_name
        if may_be_name and is_inside(stored):
            return f"./{stored}"  # so that a folder is never taken for a name
        return stored

    @property
    def key_values(self) -> dict[str, Any]:
        """The values that can change the result. Only these are stored."""
        return {name: value for name, value in self.values.items() if self._can_change_result(name)}

    def _can_change_result(self, name: str) -> bool:
        option = self.parameters[name].option
        applies = option.only_with is None or bool(self.values[option.only_with])
        return option.affects_result and applies

    @cached_property
    def config(self) -> MethodConfig:
        """The config as the method takes it, with absolute paths, and results in place of ids."""
        return self.method.config(**{name: self._config_value(name) for name in self.parameters})

    def _config_value(self, name: str) -> Any:
        parameter = self.parameters[name]
        output = parameter.option.training_output
        values = parameter.as_list(self.values[name])
        if name in self.entries and output:
            values = [str(entry.outputs_folder / output) for entry in self.entries[name]]
        elif name in self.entries:
            values = [result_of(entry) for entry in self.entries[name]]
        elif parameter.names_files:
            values = [self._absolute_path(parameter, value) for value in values]
        return parameter.from_list(values)

    def _absolute_path(self, parameter: Parameter, stored: str) -> str:
        if parameter.option.hub_name and HUB_NAME.fullmatch(stored):
            return stored
        if parameter.option.service_name and SERVICE_NAME.fullmatch(stored):
            return stored
        return str(from_stored_path(self.root, stored))

    @cached_property
    def files(self) -> dict[str, list[Path]]:
        """The files behind each parameter. A training entry pins its own outputs, so they are not among these."""
        files = {}
        for name, parameter in self.parameters.items():
            if not parameter.names_files or not self.values[name] or name in self.entries:
                continue
            if parameter.option.list_files:
                files[name] = resolve(parameter.option.list_files)(self.config)
            else:
                files[name] = self._declared(name).files
        return files

    @property
    def input_paths(self) -> InputPaths:
        """Every file, and the folders and globs that were given, with the endings of the files taken from them."""
        inputs = InputPaths()
        for name, files in self.files.items():
            parameter = self.parameters[name]
            inputs.files += files
            if not parameter.option.list_files:
                inputs.folders += self._declared(name).folders
                continue
            more_endings = resolve(parameter.option.more_endings)(self.config) if parameter.option.more_endings else []
            endings = sorted({*map(_watched_ending, files), *more_endings})
            for path in self._paths(name):
                if path.is_dir():
                    inputs.folders.append(InputFolder(path, _scope_of_folder(path, files), endings))
                elif is_glob(path):
                    inputs.folders.append(InputFolder(path, "glob", endings))
        return inputs

    def _paths(self, name: str) -> list[Path]:
        return [Path(value) for value in self.parameters[name].as_list(getattr(self.config, name))]

    def _declared(self, name: str) -> InputPaths:
        """Return all that a parameter names, for a method that does not say which files it reads."""
        inputs = InputPaths()
        for path in self._paths(name):
            inputs.add_declared(self.root, path)
        return inputs

    @property
    def command(self) -> str:
        """The command line that repeats this run, from the record's folder."""
        words = ["holdsup", self.method.name]
        for name, value in self.key_values.items():
            words += _command_words(self.parameters[name], value)
        return shlex.join(words)


def _watched_ending(file: Path) -> str:
    """Return the ending of further files like this one. After table.0 would come table.1, so there any name counts."""
    is_numbered = file.suffix[1:].isdecimal()
    return "" if is_numbered else file.suffix.lower()


def _scope_of_folder(folder: Path, files: list[Path]) -> Scope:
    """Return how to watch a folder that these files were taken from. Only "tree" looks into linked folders."""
    subfolders = {file.parent for file in files if file.is_relative_to(folder)}
    real_folder = folder.resolve()
    has_link = any(subfolder.resolve() != real_folder / subfolder.relative_to(folder) for subfolder in subfolders)
    return "tree" if has_link else "visible"


def result_of(entry: Entry) -> Result:
    """Return an entry in the form that methods read."""
    return Result(entry.metrics, entry.facets, _LazyTables(entry))


def replace_ids(values: Mapping[str, Any], new_ids: Mapping[str, str]) -> dict[str, Any]:
    """Return stored values with some ids swapped for others."""

    def replace(value: Any) -> Any:
        if isinstance(value, list):
            return [replace(element) for element in value]
        return new_ids.get(value, value)

    return {name: replace(value) for name, value in values.items()}


def _with_ids(value: Any) -> Any:
    """Replace entries by their ids, since library callers may pass either."""
    if isinstance(value, list | tuple):
        return [_with_ids(element) for element in value]
    return value.id if isinstance(value, Entry) else value


def _look_up_entries(state: RecordState, parameter: Parameter, values: list[Any]) -> list[Entry]:
    if not parameter.option.parent and len(values) > 1:
        raise HoldsupError(f"'{parameter.name}' takes one training entry, or else paths", "Give one or the other.")
    wanted_kind = parameter.option.parent or TRAINING
    entries = []
    for value in values:
        entry = state.entry(str(value))
        if entry.kind != wanted_kind and not entry.problem:
            cause = f"'{parameter.name}' takes {wanted_kind} evidence, and {entry.id} is {entry.kind}"
            raise HoldsupError(cause, "`holdsup list --evidence` shows the kinds.")
        entries.append(entry)
    return list(dict.fromkeys(entries))


def _command_words(parameter: Parameter, value: Any) -> list[str]:
    """Return the words that give a parameter its value. A default needs none."""
    comparable = tuple(value) if parameter.many else value
    if comparable == parameter.default:
        return []
    if parameter.type is bool:
        return [parameter.flag if value else parameter.negative_flag]
    texts = [str(element) for element in parameter.as_list(value)]
    if parameter.option.positional:
        return texts
    if parameter.many and parameter.type in (int, float):
        return [parameter.flag, ",".join(texts)]
    words = []
    for text in texts:
        words += [parameter.flag, text]
    return words


class _LazyTables(Mapping[str, Any]):
    """An entry's tables, each read when it is asked for."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self.entry.table(name)

    def __contains__(self, name: object) -> bool:
        return name in self.entry.tables

    def __iter__(self) -> Iterator[str]:
        return iter(self.entry.tables)

    def __len__(self) -> int:
        return len(self.entry.tables)
