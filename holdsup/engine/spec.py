"""What a method declares. Its command, its study step and its evidence page all follow from this."""

import dataclasses
import importlib
import math
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdsup.errors import HoldsupError, one_of
from holdsup.metrics import Metric

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Figure:
    svg: bytes
    caption: str


@dataclass
class Result:
    """What every method returns, and how one method reads another's work."""

    metrics: dict[str, Metric]
    facets: dict[str, str] = field(default_factory=dict)
    tables: "Mapping[str, pd.DataFrame]" = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    device: str = "cpu"
    outputs: Path | None = None  # a folder of files too large for git, such as checkpoints


@dataclass(frozen=True)
class Option:
    """How one field of a config is given, checked and pinned."""

    help: str
    positional: bool = False
    choices: tuple[str, ...] = ()
    least: float | None = None
    most: float | None = None
    reads: str | None = None  # "module:function" that lists the files behind this value, given the config
    hub: bool = False  # the value may be a name on the Hugging Face hub
    parent: str | None = None  # the value names entries of this kind, and the config holds their Results
    keeps_outputs: bool = False  # when it is set, a stored entry serves only if its outputs are here
    output: str | None = None  # the value may name a training entry, which stands for this path in its outputs
    ordered: bool = False  # the order of its values can change the result
    streamed: bool = False  # its files are large: they are hashed as the method reports its way through them
    read_as: str | None = None  # "module:function" that says how the files are read, where only their names tell
    incidental: bool = False  # it cannot change the result, so it is no part of the key


def option(help: str, default: Any = dataclasses.MISSING, **how: Any) -> Any:
    return field(default=default, metadata={"option": Option(help, **how)})


@dataclass(frozen=True)
class Parameter:
    name: str
    type: type  # of one value
    many: bool
    default: Any
    option: Option

    @property
    def required(self) -> bool:
        return self.default is dataclasses.MISSING

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def listed(self, value: Any) -> list[Any]:
        """A value of this parameter as a list of none, one or many."""
        return list(value) if self.many else [] if value is None else [value]

    def parse(self, given: Any) -> Any:
        """A checked value from what a command line, a study file or a caller gave."""
        if self.many:
            values = given if isinstance(given, list | tuple | range) else [given]
            if self.type in (int, float):
                values = [part for value in values for part in str(value).split(",")]
            if not values and self.required:
                raise HoldsupError(f"'{self.name}' is empty", "Give at least one.")
            return tuple(map(self._parse_one, values))
        return None if given is None and self.default is None else self._parse_one(given)

    def _parse_one(self, given: Any) -> Any:
        how, text = self.option, str(given).strip()
        if isinstance(given, list | tuple | dict) or given is None:
            raise HoldsupError(f"'{self.name}' takes one value here", "To run over several, use `for_each`.")
        if self.type is Result:
            return given
        if self.type is bool:
            if text.lower() not in ("true", "yes", "false", "no"):
                raise HoldsupError(f"'{self.name}' cannot be '{text}'", "Use true or false.")
            return text.lower() in ("true", "yes")
        if how.choices:
            if text.lower() not in how.choices:
                raise HoldsupError(f"'{self.name}' cannot be '{text}'", one_of(text, how.choices))
            return text.lower()
        if self.type is str:
            return text
        try:
            value = self.type(text)
        except ValueError:
            value = math.nan
        least = -math.inf if how.least is None else how.least
        most = 2**62 if how.most is None else how.most
        if not least <= value <= most:
            kind = "a whole number" if self.type is int else "a number"
            span = "".join(f" {word} {n}" for word, n in (("from", how.least), ("up to", how.most)) if n is not None)
            raise HoldsupError(f"'{self.name}' cannot be '{text}'", f"Give {kind}{span}.")
        return value


def parameters(config: type) -> dict[str, Parameter]:
    found = {}
    for each in dataclasses.fields(config):
        inner = typing.get_args(each.type)  # tuple[X, ...] and X | None both have X first
        one: Any = inner[0] if inner else each.type
        many = typing.get_origin(each.type) is tuple
        found[each.name] = Parameter(each.name, one, many, each.default, each.metadata["option"])
    return found


@dataclass(frozen=True)
class Config:
    """The base of every config: values are checked however the config was made."""

    def __post_init__(self) -> None:
        for name, parameter in parameters(type(self)).items():
            object.__setattr__(self, name, parameter.parse(getattr(self, name)))
        self.validate()

    def validate(self) -> None:
        """Refuse values that do not fit together. Parents may still be ids here."""


@dataclass(frozen=True)
class Method:
    name: str  # of the command and the study step
    kind: str  # of the evidence
    version: int  # raised whenever the same inputs could give another result
    config: type[Config]
    implementation: str  # "module:function", taking the config and a work folder
    summary: str
    example: str  # it runs in the demo's folder
    metrics: dict[str, str]  # name: meaning
    headline: tuple[str, ...]  # the metrics to show where there is room for few
    real_example: str = ""  # on a published model or corpus
    preview: str | None = None  # "module:function" yielding lines to show first, even when the result is stored


def load(name: str) -> Any:
    """The object that "module:attribute" names, below holdsup.engine."""
    module, _, attribute = name.partition(":")
    return getattr(importlib.import_module(f"holdsup.engine.{module}"), attribute)
