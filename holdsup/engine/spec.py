"""What a method declares. Its command, its study step and its evidence page all follow from this."""

import dataclasses
import importlib
import math
import re
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.results import Result

# A function, or "module:function". The text form keeps a heavy module unloaded until it is needed.
Function = Callable[..., Any] | str
LARGEST_NUMBER = 2**62
SERVICE_NAME = re.compile(r"\w[\w.-]*")


def resolve(reference: Function) -> Any:
    """Return the object that "module:attribute" names. A function is returned as it is."""
    if not isinstance(reference, str):
        return reference
    module, _, attribute = reference.partition(":")
    return getattr(importlib.import_module(module), attribute)


@dataclass(frozen=True)
class Option:
    """How one field of a config is given and checked, and how it enters the key."""

    help: str
    positional: bool = False
    choices: tuple[str, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    affects_result: bool = True  # False for a device or a thread count, which are no part of the key
    ordered: bool = True  # False if the order of its values cannot change the result
    only_with: str | None = None  # it applies only where the option of this name is given, and is stored only then
    parent: str | None = None  # the value names entries of this kind, and the config holds their Results

    # For values that name files.
    list_files: Function | None = None  # given the config, lists the files behind the value
    more_endings: Function | None = None  # given the config, lists endings of files that it would read if they appeared
    check_file: Function | None = None  # given one path, raises if it is faulty; a study calls it before any work
    format_of: Function | None = None  # given the config, says how the files are read, where only their names tell
    hub_name: bool = False  # the value may instead be a name on the Hugging Face hub
    service_name: bool = False  # the value may instead be a name that a server knows; `format_of` puts it in the key
    training_output: str | None = None  # the value may instead be a training entry, standing for this path in it
    streamed: bool = False  # the files are large, so they are hashed as the method reads them

    keeps_outputs: bool = False  # when this option is set, a stored entry serves only if its outputs are here


def option(help: str, default: Any = dataclasses.MISSING, **settings: Any) -> Any:
    """Declare a field of a config. `settings` are fields of `Option`."""
    return field(default=default, metadata={"option": Option(help, **settings)})


@dataclass(frozen=True)
class Parameter:
    """One field of a config, with its type."""

    name: str
    type: type  # of one value
    many: bool  # the field is a tuple
    default: Any
    option: Option

    @property
    def required(self) -> bool:
        """Whether it has no default."""
        return self.default is dataclasses.MISSING

    @property
    def flag(self) -> str:
        """Its name on the command line."""
        return "--" + self.name.replace("_", "-")

    @property
    def negative_flag(self) -> str:
        """The flag that turns it off, for a switch that is on by default."""
        return self.flag.replace("--", "--no-", 1)

    @property
    def names_files(self) -> bool:
        """Whether its values are files that the method reads."""
        return self.type is Path or self.option.list_files is not None

    def as_list(self, value: Any) -> list[Any]:
        """Return a value of this parameter as a list of none, one or many."""
        if self.many:
            return list(value)
        return [] if value is None else [value]

    def from_list(self, values: list[Any]) -> Any:
        """Undo `as_list`."""
        if self.many:
            return values
        return values[0] if values else None

    def parse(self, given: Any) -> Any:
        """Check and convert what a command line, a study file or a caller gave."""
        if not self.many:
            left_out = given is None and self.default is None
            return None if left_out else self._parse_one(given)
        values = given if isinstance(given, list | tuple | range) else [given]
        if self.type in (int, float):
            values = [part for value in values for part in str(value).split(",")]
        if not values and self.required:
            raise HoldsupError(f"'{self.name}' is empty", "Give at least one.")
        return tuple(self._parse_one(value) for value in values)

    def _parse_one(self, given: Any) -> Any:
        if given is None or isinstance(given, list | tuple | dict):
            raise HoldsupError(f"'{self.name}' takes one value here", "To run over several, use `for_each`.")
        if self.type is Result:
            return given
        text = str(given).strip()
        if self.type is bool:
            if text.lower() not in ("true", "yes", "false", "no"):
                raise self._refusal(text, "Use true or false.")
            return text.lower() in ("true", "yes")
        if self.option.choices:
            return self._parse_choice(text)
        if self.type in (str, Path):
            return self.type(text)
        return self._parse_number(text)

    def _parse_choice(self, text: str) -> str:
        for choice in self.option.choices:
            if choice.lower() == text.lower():
                return choice
        raise self._refusal(text, suggest_choice(text, self.option.choices))

    def _parse_number(self, text: str) -> float:
        try:
            number = self.type(text)
        except ValueError:
            number = math.nan
        minimum = self.option.minimum
        maximum = self.option.maximum
        lowest = -math.inf if minimum is None else minimum
        highest = LARGEST_NUMBER if maximum is None else maximum
        if lowest <= number <= highest:
            return number
        wanted = "a whole number" if self.type is int else "a number"
        if minimum is not None:
            wanted += f" from {minimum}"
        if maximum is not None:
            wanted += f" up to {maximum}"
        raise self._refusal(text, f"Give {wanted}.")

    def _refusal(self, text: str, remedy: str) -> HoldsupError:
        return HoldsupError(f"'{self.name}' cannot be '{text}'", remedy)


_described: dict[type, Mapping[str, Parameter]] = {}


def parameters(config: type) -> Mapping[str, Parameter]:
    """Describe the fields of a config class, by name."""
    if config in _described:
        return _described[config]
    annotations = typing.get_type_hints(config)  # a field's own `type` is text under `from __future__`
    found = {}
    for declared in dataclasses.fields(config):
        annotation = annotations[declared.name]
        # Both tuple[X, ...] and X | None hold values of type X.
        inner_types = [inner for inner in typing.get_args(annotation) if inner is not type(None)]
        value_type = inner_types[0] if inner_types else annotation
        found[declared.name] = Parameter(
            name=declared.name,
            type=value_type,
            many=typing.get_origin(annotation) is tuple,
            default=declared.default,
            option=declared.metadata.get("option", Option(help="")),
        )
    _described[config] = found
    return found


@dataclass(frozen=True)
class MethodConfig:
    """The base of every method's config. It checks the values, however the config was made."""

    def __post_init__(self) -> None:
        for name, parameter in parameters(type(self)).items():
            object.__setattr__(self, name, parameter.parse(getattr(self, name)))
        self._require_companions()
        self.validate()

    def _require_companions(self) -> None:
        """Refuse an option that is given without the one that it goes with."""
        known = parameters(type(self))
        for name, parameter in known.items():
            companion = parameter.option.only_with
            is_given = getattr(self, name) != parameter.default
            if companion and is_given and not getattr(self, companion):
                raise HoldsupError(f"{parameter.flag} applies only with {known[companion].flag}", "Leave it out.")

    def validate(self) -> None:
        """Refuse values that do not fit together. Parents may still be ids here."""


class Estimate(TypedDict, total=False):
    """Roughly what one run of a method will cost. `run --dry-run --json` prints these keys."""

    downloads: dict[str, int]  # the bytes of each model or corpus that is not on disk yet
    read_bytes: int
    memory_bytes: float  # at the peak
    operations: float  # floating-point
    requests: int  # to a server
    seconds: float  # on this machine, without a GPU
    gpu_seconds: float  # on one A100
    notes: list[str]


@dataclass(frozen=True)
class Method:
    """An experiment that holdsup can run. An entry point in the group `holdsup.methods` names one of these."""

    name: str  # of the command and the study step
    kind: str  # of the evidence
    version: int  # raised whenever the same inputs could give another result
    config: type[MethodConfig]
    implementation: Function  # takes the config and a work folder, and returns a Result
    summary: str
    metrics: dict[str, str]  # the meaning of each, by name
    headline: tuple[str, ...] = ()  # the metrics to show where there is room for few
    example: str = ""  # a command line for the help; ours run in the demo's folder
    real_example: str = ""  # another, on a published model or corpus
    preview: Function | None = None  # given the config, yields lines to show first, even for a stored result
    estimate: Function | None = None  # given the config, returns an Estimate for a dry run, or None
    reports_reads: bool = False  # the implementation takes a third argument, and calls it with (file, bytes to read)
