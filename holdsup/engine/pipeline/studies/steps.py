"""The steps of a study, and the references by which one step reads another."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.engine.pipeline.arguments import TRAINING
from holdsup.engine.spec import Method, Parameter, parameters
from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.actions.acts import Destination
from holdsup.records.evidence.paths import OUTPUTS
from holdsup.records.text.config import EVIDENCE_FOLDER

REFERENCE = re.compile(r"\$(?P<step>[\w-]+)(?:\((?P<select>[^()]*)\))?(?P<all>\.all)?")
MAX_STEPS_SHOWN = 6
Variant = dict[str, str]  # for_each values: a step's own, and those of the steps that it reads


@dataclass(frozen=True, eq=False)
class Step(ABC):
    """One run in a study. A step with `for_each` becomes one of these for each combination of values."""

    name: str
    variant: Variant
    attach: list[Destination]
    line: int

    @property
    def label(self) -> str:
        """Its name with its for_each values. The log knows a step by this."""
        values = ", ".join(f"{key}={value}" for key, value in sorted(self.variant.items()))
        return f"{self.name}({values})" if values else self.name

    @property
    @abstractmethod
    def method_name(self) -> str:
        """What stands for its method in a report."""

    @property
    @abstractmethod
    def kind(self) -> str:
        """The kind of evidence that it files."""

    @property
    @abstractmethod
    def reads(self) -> list["Step"]:
        """The earlier steps that it refers to."""

    @abstractmethod
    def path(self, root: Path, id: str) -> Path:
        """Return the path that a reference to this step stands for in a command. `id` is that of its entry."""


@dataclass(frozen=True, eq=False)
class MethodStep(Step):
    """A step that runs a method."""

    method: Method
    given: dict[str, Any]  # a value may be an earlier Step, or a list of them

    @property
    def method_name(self) -> str:
        """The name of its method."""
        return self.method.name

    @property
    def kind(self) -> str:
        """The kind of evidence that it files."""
        return self.method.kind

    @property
    def reads(self) -> list[Step]:
        """The earlier steps that it refers to."""
        values = [element for value in self.given.values() for element in as_list(value)]
        return [value for value in values if isinstance(value, Step)]

    def path(self, root: Path, id: str) -> Path:
        """Return the outputs of a training entry, or the folder of any other."""
        return root / OUTPUTS / id if self.kind == TRAINING else root / EVIDENCE_FOLDER / id

    def arguments(self, root: Path, ids: Mapping[Step, str]) -> dict[str, Any]:
        """Return its arguments. An earlier step becomes its entry's id, or the file that its command wrote."""
        known = parameters(self.method.config)

        def fill(name: str, value: Any) -> Any:
            if isinstance(value, list):
                return [fill(name, element) for element in value]
            if not isinstance(value, Step):
                return value
            takes_entry = isinstance(value, MethodStep) or known[name].option.parent
            return ids[value] if takes_entry else str(value.path(root, ids[value]))

        return {name: fill(name, value) for name, value in self.given.items()}


def as_list(value: Any) -> list[Any]:
    """Return a value of a study file as a list of none, one or many."""
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


class StepReference(NamedTuple):
    """What `$name`, `$name(key=value)` or `$name.all` stands for."""

    steps: list[Step]
    selected_keys: set[str]  # fixed by the reference, so the step that reads it does not vary over them
    all_at_once: bool

    def _free_values(self, step: Step) -> Variant:
        return {key: value for key, value in step.variant.items() if key not in self.selected_keys}

    def join(self, variants: list[Variant]) -> list[Variant]:
        """Return a variant for each pairing of these with a step referred to. Equal for_each keys go together."""
        if self.all_at_once:
            return variants
        free_values = [self._free_values(step) for step in self.steps]
        joined = []
        for own in variants:
            joined += [own | theirs for theirs in free_values if _agree(own, theirs)]
        return joined

    def steps_for(self, variant: Variant) -> list[Step]:
        """List the steps that one variant of the reading step takes."""
        if self.all_at_once:
            return self.steps
        return [step for step in self.steps if self._free_values(step).items() <= variant.items()]


def _agree(first: Variant, second: Variant) -> bool:
    return all(first[key] == second[key] for key in first.keys() & second.keys())


def parse_reference(value: Any, earlier: Mapping[str, list[Step]]) -> StepReference | None:
    """Read a value as a reference to earlier steps. Return None for any other value."""
    if not isinstance(value, str) or not value.startswith("$"):
        return None
    match = REFERENCE.fullmatch(value)
    if not match or match["step"] not in earlier:
        remedy = suggest_choice(value, [f"${name}" for name in earlier]) if earlier else ""
        raise HoldsupError(f"{value} names no earlier step", remedy)
    selection = {}
    for part in (match["select"] or "").split(","):
        if part.strip():
            key, _, chosen = part.partition("=")
            selection[key.strip()] = chosen.strip()
    candidates = earlier[match["step"]]
    steps = [step for step in candidates if selection.items() <= step.variant.items()]
    if not steps:
        labels = ", ".join(step.label for step in candidates[:MAX_STEPS_SHOWN])
        raise HoldsupError(f"{value} matches no step", f"There are: {labels}.")
    return StepReference(steps, set(selection), all_at_once=bool(match["all"]))


def require_fitting_kind(parameter: Parameter, value: str, reference: StepReference) -> None:
    """Refuse a reference to a step whose evidence the parameter does not take."""
    wanted = TRAINING if parameter.option.training_output else parameter.option.parent
    step = reference.steps[0]
    kind = step.kind
    gives_a_file = parameter.names_files and not isinstance(step, MethodStep)
    if kind != wanted and not gives_a_file:
        cause = f"'{parameter.name}' takes {wanted or 'no'} evidence, and {value} is {kind}"
        raise HoldsupError(cause, "Name another step.")
