"""What was asked of a method: its parameters as they are stored, the files and entries behind them, and its key."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

from holdsup.engine.spec import Method, MethodConfig, Option, parameters, resolve
from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.evidence.entry import Entry, hashed
from holdsup.records.evidence.inputs import is_inside, locate, spell
from holdsup.records.graph.database import CACHE
from holdsup.records.state import State
from holdsup.results import Result

ENTRY_ID = re.compile(r"ev-[0-9a-f]{1,10}|kind:\S+")
LARGE = 2**26  # bytes of a file that is not worth reading twice
HUB_NAME = re.compile(r"[\w-][\w.-]*(/[\w.-]+)?")


def checked(method: Method, given: Mapping[str, Any]) -> MethodConfig:
    """A config in which entries and paths are still only names."""
    known = parameters(method.config)
    for name in given:
        if name not in known:
            raise HoldsupError(f"{method.name} has no parameter '{name}'", suggest_choice(name, known))
    for name, parameter in known.items():
        if parameter.required and given.get(name) in (None, (), []):
            raise HoldsupError(f"{method.name} needs '{name}'", parameter.option.help)
    return method.config(**{name: value for name, value in given.items() if value is not None})


def outputs_of(state: State, entry: Entry) -> Path:
    return state.root / CACHE / "outputs" / entry.id


def has_outputs(state: State, entry: Entry) -> bool:
    folder, stored = outputs_of(state, entry), entry.provenance.get("outputs", {})
    return bool(stored) and all(
        (folder / name).is_file() and state.digests.of(folder / name) == stored[name] for name in stored
    )


class _Tables(Mapping[str, Any]):
    """An entry's tables, read when asked for."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self.entry.table(name)

    def __contains__(self, name: object) -> bool:
        return name in self.entry.document["tables"]

    def __iter__(self) -> Iterator[str]:
        return iter(self.entry.document["tables"])

    def __len__(self) -> int:
        return len(self.entry.document["tables"])


class Request:
    def __init__(self, state: State, method: Method, given: Mapping[str, Any], base: Path) -> None:
        """Relative paths start from `base`."""
        self.state, self.method, self.parameters = state, method, parameters(method.config)
        self.entries: dict[str, list[Entry]] = {}  # by parameter
        self.values: dict[str, Any] = {}  # with whole ids, and paths as they are stored
        config = checked(method, {name: _named(value) for name, value in given.items()})
        for name, parameter in self.parameters.items():
            values = parameter.as_list(getattr(config, name))
            how = parameter.option
            runs = [v for v in values if how.training_output and ENTRY_ID.fullmatch(v) and not (base / v).exists()]
            if runs and len(values) > 1:
                raise HoldsupError(f"'{name}' takes one training entry, or else paths", "Give one or the other.")
            if (how.parent and values) or runs:
                self.entries[name] = list(dict.fromkeys(self._entry(v, how.parent or "training", name) for v in values))
                values = [entry.id for entry in self.entries[name]]
            elif how.list_files:
                values = [self._spelt(value, base, how.hub_name) for value in values]
            self.values[name] = values if parameter.many else next(iter(values), None)

    def _entry(self, given: str, kind: str, name: str) -> Entry:
        entry = self.state.entry(str(given))
        if entry.kind != kind and not entry.problem:
            cause = f"'{name}' takes {kind} evidence, and {entry.id} is {entry.kind}"
            raise HoldsupError(cause, "`holdsup list --evidence` shows the kinds.")
        return entry

    def _spelt(self, value: str, base: Path, hub: bool) -> str:
        path = base / os.path.expanduser(value)
        if hub and not path.exists() and HUB_NAME.fullmatch(value):
            return value
        stored = spell(self.state.root, path)
        return f"./{stored}" if hub and is_inside(stored) else stored  # so that a folder is never taken for a hub name

    @property
    def parents(self) -> list[Entry]:
        return list(dict.fromkeys(entry for entries in self.entries.values() for entry in entries))

    @property
    def runs(self) -> list[Entry]:
        """The parents whose outputs are read."""
        read = (entries for name, entries in self.entries.items() if self.parameters[name].option.training_output)
        return list(dict.fromkeys(entry for entries in read for entry in entries))

    @property
    def stored_values(self) -> dict[str, Any]:
        return {name: value for name, value in self.values.items() if self.parameters[name].option.affects_result}

    @property
    def wants_outputs(self) -> bool:
        return any(self.values[name] for name, parameter in self.parameters.items() if parameter.option.keeps_outputs)

    @cached_property
    def config(self) -> MethodConfig:
        """As the method takes it."""
        ready = {}
        for name, parameter in self.parameters.items():
            how, values = parameter.option, parameter.as_list(self.values[name])
            if name in self.entries and how.training_output:
                values = [str(outputs_of(self.state, entry) / how.training_output) for entry in self.entries[name]]
            elif name in self.entries:
                values = [Result(entry.metrics, entry.facets, _Tables(entry)) for entry in self.entries[name]]
            elif how.list_files:
                values = [
                    v if how.hub_name and HUB_NAME.fullmatch(v) else str(locate(self.state.root, v)) for v in values
                ]
            ready[name] = values if parameter.many else next(iter(values), None)
        return self.method.config(**ready)

    @cached_property
    def files(self) -> dict[str, list[Path]]:
        """By parameter. A training entry pins its own outputs, which need not be here to find a stored result."""
        return {
            name: resolve(parameter.option.list_files)(self.config)
            for name, parameter in self.parameters.items()
            if parameter.option.list_files and self.values[name] and name not in self.entries
        }

    @property
    def folders(self) -> list[tuple[Path, list[str]]]:
        """The folders that were given, with the endings of the files taken from them."""
        return [
            (Path(value), sorted({file.suffix.lower() for file in files}))
            for name, files in self.files.items()
            for value in self.parameters[name].as_list(getattr(self.config, name))
            if os.path.isdir(value)
        ]

    def key(self, instead: Mapping[str, str]) -> str:
        """`instead` replaces input hashes."""
        asked = self._asked(lambda _, file: instead.get(digest := self.state.digests.of(file), digest))
        for name, value in asked.items():
            if isinstance(value, list) and not self.parameters[name].option.ordered:
                value.sort()
        return hashed([self.method.kind, self.method.version, asked])

    def draft_key(self) -> str:
        """Names half-done work, whose parts are numbered in the order of the inputs; so here every order counts.

        Large files have not been read yet, and stand as their size and time.
        """

        def name_of(how: Option, file: Path) -> str:
            about = file.stat()
            return f"{file} {about.st_size} {about.st_mtime_ns}" if how.streamed else self.state.digests.of(file)

        return hashed(["draft", self.method.kind, self.method.version, self._asked(name_of)])

    def _asked(self, name_of: Callable[[Option, Path], str]) -> dict[str, Any]:
        """The parameters, with what files and entries hold in place of their names."""
        asked: dict[str, Any] = {}
        for name, value in self.stored_values.items():
            how = self.parameters[name].option
            if (
                name in self.entries and how.training_output
            ):  # a run trained again elsewhere has the same key, and other weights
                asked[name] = [entry.key + entry.facets.get("model_fingerprint", "") for entry in self.entries[name]]
            elif name in self.entries:
                asked[name] = [entry.key for entry in self.entries[name]]
            elif name in self.files:
                asked[name] = [name_of(how, file) for file in self.files[name]]
            else:
                asked[name] = copy(value)
        return asked | self._ways

    @cached_property
    def _ways(self) -> dict[str, str]:
        """How files are read, where only their names tell. Finding that out lists a corpus, and keys are made often."""
        readers = {name: self.parameters[name].option.format_of for name in self.files}
        return {
            f"{name} as": way for name, reader in readers.items() if reader and (way := resolve(reader)(self.config))
        }

    def may_be_stored(self) -> bool:
        """False when the sizes of its large files already show that it is new, so they need not be read twice."""
        sizes = {i.get("size") for e in self.state.entries.values() if e.kind == self.method.kind for i in e.inputs}
        large = [f for name, files in self.files.items() if self.parameters[name].option.streamed for f in files]
        return all(file.stat().st_size in sizes or file.stat().st_size < LARGE for file in large)

    @property
    def command(self) -> str:
        """What repeats it, from the record's folder."""
        words = ["holdsup", self.method.name]
        for name, value in self.stored_values.items():
            parameter = self.parameters[name]
            values = list(map(str, parameter.as_list(value)))
            if (tuple(value) if parameter.many else value) == parameter.default:
                continue
            if parameter.type is bool:
                words.append(parameter.flag)
            elif parameter.many and parameter.type in (int, float):
                words += [parameter.flag, ",".join(values)]
            else:
                words += values if parameter.option.positional else [w for v in values for w in (parameter.flag, v)]
        return shlex.join(words)


def _named(value: Any) -> Any:
    """Library callers may pass entries where a command takes their ids."""
    if isinstance(value, list | tuple):
        return list(map(_named, value))
    return value.id if isinstance(value, Entry) else value
