"""Reading the steps of a study that run a command."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.engine.pipeline.registry import METHODS
from holdsup.engine.pipeline.scripts.script import Script
from holdsup.engine.pipeline.studies.command_text import CommandText, fill_placeholders
from holdsup.engine.pipeline.studies.steps import Step, as_list
from holdsup.engine.spec import parameters
from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.evidence.entry import EXEC

SCRIPT_KEYS = ("run", "result", "kind", "input", "facets", "attach", "for_each")
PLACEHOLDER_ID = "ev-0000000000"  # stands for an entry that is not computed yet


def is_script_step(name: str, given: Mapping[str, Any]) -> bool:
    """Say whether a step runs a command. `run` is also a parameter of the methods that read a corpus."""
    if "method" in given or not ("run" in given or "result" in given):
        return False
    is_method_with_run = "result" not in given and name in METHODS and "run" in parameters(METHODS[name].config)
    return not is_method_with_run


def require_script_key(key: str) -> None:
    """Refuse a key that a step with `run` does not take."""
    if key not in SCRIPT_KEYS:
        raise HoldsupError(f"a step with `run` has no key '{key}'", suggest_choice(key, SCRIPT_KEYS))


def texts_of(key: str, written: Any) -> list[str]:
    """Return the value of a key that takes one text or a list of them."""
    texts = as_list(written)
    if not all(isinstance(text, str) and text for text in texts):
        raise HoldsupError(f"'{key}' takes a path, or a list of them", "Put quotes around one that starts with {.")
    return texts


def facets_of(given: Mapping[str, Any]) -> dict[str, str]:
    """Return a step's `facets`."""
    facets = given.get("facets") or {}
    if not isinstance(facets, dict) or not all(isinstance(value, str) for value in facets.values()):
        raise HoldsupError("'facets' takes names with their values", "Write it like {model: gpt2}.")
    return facets


class ScriptTemplate(NamedTuple):
    """What the variants of a step share: its keys, with their placeholders still in them."""

    root: Path
    base: Path  # the study's folder, which the command runs in
    command: CommandText
    results: list[str]
    inputs: list[str]
    kind: str
    facets: dict[str, str]


@dataclass(frozen=True, eq=False)
class ScriptStep(Step):
    """A step that runs a command."""

    template: ScriptTemplate
    referred: dict[str, list[Step]]  # the steps that each reference stands for, in this variant

    @property
    def method_name(self) -> str:
        """What stands for its method in a report."""
        return EXEC

    @property
    def kind(self) -> str:
        """The kind of evidence that it files."""
        return fill_placeholders(self.template.kind, self.variant).lower()

    @property
    def reads(self) -> list[Step]:
        """The earlier steps that it refers to."""
        return [step for steps in self.referred.values() for step in steps]

    def path(self, root: Path, id: str) -> Path:
        """Return its first result, which is what a reference to it stands for."""
        return self.template.base / fill_placeholders(self.template.results[0], self.variant)

    def script(self, ids: Mapping[Step, str]) -> Script:
        """Return the script to run. An earlier step that is not among `ids` gets a placeholder."""
        template = self.template
        values = {f"{{{key}}}": [value] for key, value in self.variant.items()}
        for reference, steps in self.referred.items():
            paths = [step.path(template.root, ids.get(step, PLACEHOLDER_ID)) for step in steps]
            values[reference] = [_relative(path, template.base) for path in paths]
        inputs = []
        for text in template.inputs:
            inputs += values[text] if text in self.referred else [fill_placeholders(text, self.variant)]
        facets = {name: fill_placeholders(text, self.variant) for name, text in template.facets.items()}
        return Script.create(
            root=template.root,
            folder=template.base,
            kind=self.kind,
            command=template.command.fill(values),
            results=[fill_placeholders(text, self.variant) for text in template.results],
            inputs=inputs,
            facets=self.variant | facets,
        )


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()
