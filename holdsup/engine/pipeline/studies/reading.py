"""Reading a study file into the list of its steps, every one checked before any work starts."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from holdsup import yamltext
from holdsup.engine.models.checkpoints import require_on_hub
from holdsup.engine.pipeline.arguments import check_values, is_entry_value, is_hub_value, is_service_name
from holdsup.engine.pipeline.registry import get_method
from holdsup.engine.pipeline.studies.command_text import parse_command, references_in
from holdsup.engine.pipeline.studies.script_steps import (
    PLACEHOLDER_ID,
    ScriptStep,
    ScriptTemplate,
    facets_of,
    is_script_step,
    require_script_key,
    texts_of,
)
from holdsup.engine.pipeline.studies.steps import (
    MethodStep,
    Step,
    Variant,
    as_list,
    parse_reference,
    require_fitting_kind,
)
from holdsup.engine.spec import Method, Parameter, parameters, resolve
from holdsup.errors import HoldsupError, suggest_choice
from holdsup.files import MB, expand_paths, read_text
from holdsup.records.actions.acts import Destination, require_stance
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.claims import get_target

MAX_STEPS = 2000
STUDY_KEYS = ("title", "steps")
STEP_KEYS = ("attach", "for_each", "method")  # beside the method's parameters
# A scheduler can run code in its clients, and a server is sent the terms, so a file from elsewhere may choose neither.
HOST_KEYS = ("cluster", "server")


def read_study(state: RecordState, path: Path, dry_run: bool = False) -> list[Step]:
    """Read and check a study, and return its steps in the order in which they run.

    For a dry run, a corpus that is counted up to given steps need not be on disk, since the steps tell its size.
    """
    document = yamltext.parse(read_text(path, MB), path)
    for key in document.data:
        if key not in STUDY_KEYS:
            raise document.error((key,), f"a study has no key '{key}'", suggest_choice(key, STUDY_KEYS))
    written_steps = document.data.get("steps")
    if not isinstance(written_steps, dict) or not written_steps:
        remedy = "Under `steps:`, give each a name and its parameters."
        raise document.error(("steps",), "the study has no steps", remedy)
    reader = _StudyReader(state, document, path.parent, dry_run)
    for name, written in written_steps.items():
        reader.add_step(name, written or {})
    return [step for variants in reader.steps.values() for step in variants]


def _too_many_steps() -> HoldsupError:
    return HoldsupError(f"the study has over {MAX_STEPS:,} steps", "Split it.")


class _StepHeader(NamedTuple):
    """What every step has, whether it runs a method or a command."""

    name: str
    axes: dict[str, list[str]]
    attachments: list[Destination]
    line: int
    written_keys: dict[str, str]  # each key as the file spells it

    def own_variants(self) -> list[Variant]:
        """List every combination of the step's own for_each values."""
        return [dict(zip(self.axes, values, strict=True)) for values in product(*self.axes.values())]


class _StudyReader:
    def __init__(self, state: RecordState, document: yamltext.Document, base: Path, dry_run: bool) -> None:
        self.state = state
        self.document = document
        self.base = base
        self.dry_run = dry_run
        self.steps: dict[str, list[Step]] = {}  # the variants of each step, by its name
        self._checked_inputs: set[tuple[str, ...]] = set()

    @contextmanager
    def _errors_at(self, *keys: str) -> Iterator[None]:
        """Give errors the line of these keys under `steps`, unless they have a line of their own."""
        try:
            yield
        except HoldsupError as error:
            if error.line:
                raise
            cause = f"{error.path}: {error.cause}" if error.path else error.cause
            raise self.document.error(("steps", *keys), cause, error.remedy) from None

    def add_step(self, name: str, written: Any) -> None:
        with self._errors_at(name):
            if not isinstance(written, dict) or not re.fullmatch(r"[\w-]+", name):
                raise HoldsupError(f"'{name}' is not a step", "Give it a plain name, and `key: value` lines under it.")
        written_keys = {key.replace("-", "_"): key for key in written}
        given = {key: written[written_key] for key, written_key in written_keys.items()}
        with self._errors_at(name, "attach"):
            attachments = [self._attachment(target) for target in as_list(given.pop("attach", None))]
        with self._errors_at(name, written_keys.get("for_each", "")):
            axes = _read_axes(given.pop("for_each", None) or {})
        line = self.document.line(("steps", name))
        header = _StepHeader(name, axes, attachments, line, written_keys)
        read_variants = self._script_steps if is_script_step(name, given) else self._method_steps
        self.steps[name] = read_variants(header, given)

    def _method_steps(self, header: _StepHeader, given: dict[str, Any]) -> list[Step]:
        name = header.name
        with self._errors_at(name, "method"):
            method = get_method(str(given.pop("method", name)).lower())
        with self._errors_at(name, header.written_keys.get("for_each", "")):
            _require_variable(method, header.axes, given)
        variants = header.own_variants()
        for key, value in given.items():
            with self._errors_at(name, header.written_keys[key]):
                variants = self._join_references(variants, _parameter(method, key), value)
        steps: list[Step] = []
        with self._errors_at(name):
            self._require_room(variants)
            for variant in variants:
                values = {key: self._value_for(variant, value) for key, value in given.items()}
                values |= {axis: variant[axis] for axis in header.axes}
                step = MethodStep(name, variant, header.attachments, header.line, method, values)
                self._check_arguments(step)
                steps.append(step)
        return steps

    def _script_steps(self, header: _StepHeader, given: dict[str, Any]) -> list[Step]:
        name = header.name
        for key in given:
            with self._errors_at(name, header.written_keys[key]):
                require_script_key(key)
        with self._errors_at(name, "input"):
            inputs = texts_of("input", given.get("input"))
        with self._errors_at(name, "result"):
            results = texts_of("result", given.get("result"))
        with self._errors_at(name, "run"):
            texts = [*references_in(given.get("run"), list(self.steps)), *inputs]
            references = {text: reference for text in texts if (reference := parse_reference(text, self.steps))}
            variants = header.own_variants()
            for reference in references.values():
                variants = reference.join(variants)
                self._require_room(variants)
            self._require_room(variants)
            command = parse_command(given.get("run"), list(variants[0]), list(self.steps))
        steps: list[Step] = []
        with self._errors_at(name):
            kind = str(given.get("kind") or name)
            base = self.base.resolve()
            template = ScriptTemplate(self.state.root, base, command, results, inputs, kind, facets_of(given))
            for variant in variants:
                referred = {text: reference.steps_for(variant) for text, reference in references.items()}
                step = ScriptStep(name, variant, header.attachments, header.line, template, referred)
                step.script({})  # this checks it
                steps.append(step)
        return steps

    def _attachment(self, written: Any) -> Destination:
        fields = written if isinstance(written, dict) else {"target": written}
        has_only_text = all(isinstance(value, str) for value in [fields.get("target"), *fields.values()])
        if fields.keys() - {"target", "as", "metric"} or not has_only_text:
            remedy = "Give a code, or {target: CODE, as: supports, metric: NAME}."
            raise HoldsupError("this is not a place to attach to", remedy)
        require_stance(fields.get("as"))
        get_target(self.state.graph, fields["target"])
        return Destination(fields["target"], fields.get("as"), fields.get("metric"))

    def _join_references(self, variants: list[Variant], parameter: Parameter, value: Any) -> list[Variant]:
        """Check one argument, and return the variants of a step that runs once for each step that it refers to."""
        has_reference = False
        for element in as_list(value):
            if reference := parse_reference(element, self.steps):
                has_reference = True
                require_fitting_kind(parameter, element, reference)
                if len(variants) <= MAX_STEPS:
                    variants = reference.join(variants)
        if not has_reference and value is not None:
            parameter.parse(value)
        return variants

    def _require_room(self, variants: list[Variant]) -> None:
        if not variants:
            cause = "the steps that it reads have no for_each value in common"
            raise HoldsupError(cause, "Use $step.all or $step(key=value).")
        if len(variants) + sum(map(len, self.steps.values())) > MAX_STEPS:
            raise _too_many_steps()

    def _value_for(self, variant: Variant, value: Any) -> Any:
        """Return an argument for one variant, with steps in place of references."""
        values: list[Any] = []
        for element in as_list(value):
            reference = parse_reference(element, self.steps)
            values += reference.steps_for(variant) if reference else [element]
        if len(values) == 1:
            return values[0]
        return values or None

    def _check_arguments(self, step: MethodStep) -> None:
        """Check all that can be known before earlier steps have run: values, files, hub names and entries."""
        config = check_values(step.method, step.arguments(self.state.root, dict.fromkeys(step.reads, PLACEHOLDER_ID)))
        revisions = getattr(config, "revision", ())
        corpus_may_be_absent = self.dry_run and bool(step.method.estimate) and bool(getattr(config, "steps", ()))
        for name, value in step.given.items():
            parameter = parameters(step.method.config)[name]
            if name == "corpus" and corpus_may_be_absent:
                continue
            if parameter.names_files or parameter.option.parent:
                for element in as_list(value):
                    if isinstance(element, str):
                        self._check_input(parameter, element, revisions)

    def _check_input(self, parameter: Parameter, value: str, revisions: Sequence[str]) -> None:
        identity = (parameter.name, value, str(revisions))
        if identity in self._checked_inputs:
            return
        self._checked_inputs.add(identity)
        path = self.base / Path(value).expanduser()
        if is_entry_value(parameter, value, self.base):
            self.state.entry(value)
        elif is_hub_value(parameter, value, self.base):
            require_on_hub(value, revisions)
        elif parameter.option.check_file:
            resolve(parameter.option.check_file)(path)
        elif not is_service_name(parameter, value, self.base):
            expand_paths([path])


def _parameter(method: Method, key: str) -> Parameter:
    known = parameters(method.config)
    if key not in known:
        raise HoldsupError(f"{method.name} has no parameter '{key}'", suggest_choice(key, [*known, *STEP_KEYS]))
    if key in HOST_KEYS:
        raise HoldsupError(f"a study cannot name a {key}", f"Give it to the command: holdsup run --{key} ADDRESS.")
    return known[key]


def _read_axes(written: Any) -> dict[str, list[str]]:
    """Read `for_each`, and return the values of each key."""
    if not isinstance(written, dict):
        raise HoldsupError("for_each takes parameters with their values", "Write it like {seed: [0, 1, 2]}.")
    axes = {key.replace("-", "_"): as_list(values) for key, values in written.items()}
    for key, values in axes.items():
        are_plain = bool(values) and all(isinstance(value, str) for value in values)
        if not are_plain or len(set(values)) < len(values):
            raise HoldsupError(f"'{key}' needs a list of different plain values", "Write it like [0, 1, 2].")
    if math.prod(map(len, axes.values())) > MAX_STEPS:
        raise _too_many_steps()
    return axes


def _require_variable(method: Method, axes: Mapping[str, list[str]], given: Mapping[str, Any]) -> None:
    """Refuse a for_each key that is no parameter of the method, or has a value already."""
    known = parameters(method.config)
    for key in axes:
        if key in given:
            raise HoldsupError(f"for_each cannot vary '{key}'", "Give it in one place.")
        if key not in known or key in HOST_KEYS:
            raise HoldsupError(f"for_each cannot vary '{key}'", suggest_choice(key, known))
