"""Reading a study file into the list of its steps, every one checked before any work starts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from holdsup import yamltext
from holdsup.engine.models.checkpoints import require_on_hub
from holdsup.engine.pipeline.registry import method_named
from holdsup.engine.pipeline.requests import ENTRY_ID, HUB_NAME, checked
from holdsup.engine.relations import load_relations
from holdsup.engine.spec import Method, Parameter, parameters
from holdsup.errors import HoldsupError, suggest_choice
from holdsup.files import MB, expand_paths, read_text
from holdsup.records.evidence.log import STANCES
from holdsup.records.graph import queries
from holdsup.records.state import State

MAX_STEPS = 2000
REFERENCE = re.compile(r"\$(?P<step>[\w-]+)(?:\((?P<select>[^()]*)\))?(?P<all>\.all)?")
Variant = dict[str, str]  # for_each values, this step's and those of the steps that it reads


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    variant: Variant
    method: Method
    given: dict[str, Any]  # a value may be an earlier Step, or a list of them
    attach: list[tuple[str, str | None]]
    line: int

    @property
    def label(self) -> str:
        values = ", ".join(f"{key}={value}" for key, value in sorted(self.variant.items()))
        return f"{self.name}({values})" if values else self.name

    @property
    def reads(self) -> list["Step"]:
        return [each for value in self.given.values() for each in _listed(value) if isinstance(each, Step)]

    def with_ids(self, ids: dict["Step", str]) -> dict[str, Any]:
        def filled(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(filled, value))
            return ids[value] if isinstance(value, Step) else value

        return {name: filled(value) for name, value in self.given.items()}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def read_study(state: State, path: Path) -> list[Step]:
    document = yamltext.parse(read_text(path, MB), path)
    for key in document.data:
        if key not in ("title", "steps"):
            raise document.error((key,), f"a study has no key '{key}'", suggest_choice(key, ("title", "steps")))
    steps = document.data.get("steps")
    if not isinstance(steps, dict) or not steps:
        raise document.error(
            ("steps",), "the study has no steps", "Under `steps:`, give each a name and its parameters."
        )
    reader = _Reader(state, document, path.parent)
    for name, given in steps.items():
        reader.add(name, given or {})
    return [step for steps in reader.steps.values() for step in steps]


class _Reader:
    def __init__(self, state: State, document: yamltext.Document, base: Path) -> None:
        self.state, self.document, self.base = state, document, base
        self.steps: dict[str, list[Step]] = {}
        self.seen: set[str] = set()  # inputs already looked at

    @contextmanager
    def at(self, *where: str) -> Iterator[None]:
        """Errors get this line of the study, unless they have a line of their own."""
        try:
            yield
        except HoldsupError as error:
            if error.line:
                raise
            cause = f"{error.path}: {error.cause}" if error.path else error.cause
            raise self.document.error(("steps", *where), cause, error.remedy) from None

    def add(self, name: str, written: Any) -> None:
        with self.at(name):
            if not isinstance(written, dict) or not re.fullmatch(r"[\w-]+", name):
                raise HoldsupError(f"'{name}' is not a step", "Give it a plain name, and `key: value` lines under it.")
        keys = {key.replace("-", "_"): key for key in written}
        given = {plain: written[key] for plain, key in keys.items()}
        with self.at(name, "method"):
            method = method_named(str(given.pop("method", name)).lower())
        with self.at(name, "attach"):
            attach = [self._attachment(each) for each in _listed(given.pop("attach", None))]
        known = parameters(method.config)
        with self.at(name, keys.get("for_each", "")):
            variants = self._for_each(axes := given.pop("for_each", None) or {}, known, given)
        for key, value in given.items():
            with self.at(name, keys[key]):
                variants = self._join(variants, self._parameter(method, known, key), value)
        with self.at(name):
            if not variants:
                raise HoldsupError(
                    "the steps that it reads have no for_each value in common", "Use $step.all or $step(key=value)."
                )
            if len(variants) + sum(map(len, self.steps.values())) > MAX_STEPS:
                raise HoldsupError(f"the study has over {MAX_STEPS:,} steps", "Split it.")
            steps = []
            for variant in variants:
                values = {key: self._value(value, variant, known[key]) for key, value in given.items()}
                values |= {axis: variant[axis] for axis in (axis.replace("-", "_") for axis in axes)}
                steps.append(Step(name, variant, method, values, attach, self.document.line(("steps", name))))
                self._check(steps[-1], known)
            self.steps[name] = steps

    def _parameter(self, method: Method, known: dict[str, Parameter], key: str) -> Parameter:
        if key not in known:
            raise HoldsupError(
                f"{method.name} has no parameter '{key}'", suggest_choice(key, [*known, "attach", "for_each", "method"])
            )
        if key == "cluster":  # a scheduler can run code in its clients, so a file from elsewhere may not choose one
            raise HoldsupError(
                "a study cannot name a cluster", "Give it to the command: holdsup run --cluster ADDRESS."
            )
        return known[key]

    def _attachment(self, given: Any) -> tuple[str, str | None]:
        given = given if isinstance(given, dict) else {"target": given}
        if given.keys() - {"target", "as"} or not isinstance(given.get("target"), str):
            raise HoldsupError("this is not a place to attach to", "Give a code, or {target: CODE, as: supports}.")
        if given.get("as") not in (None, *STANCES):
            raise HoldsupError(f"'{given['as']}' is not a stance", suggest_choice(str(given["as"]), STANCES))
        queries.target(self.state.graph, given["target"])
        return given["target"], given.get("as")

    def _for_each(self, axes: Any, known: dict[str, Parameter], given: dict[str, Any]) -> list[Variant]:
        if not isinstance(axes, dict):
            raise HoldsupError("for_each takes parameters with their values", "Write it like {seed: [0, 1, 2]}.")
        lists, size = {key.replace("-", "_"): _listed(values) for key, values in axes.items()}, 1
        for key, values in lists.items():
            if key not in known or key in given or key == "cluster":
                raise HoldsupError(
                    f"for_each cannot vary '{key}'",
                    "Give it in one place." if key in given else suggest_choice(key, known),
                )
            if not values or not all(isinstance(v, str) for v in values) or len(set(values)) < len(values):
                raise HoldsupError(f"'{key}' needs a list of different plain values", "Write it like [0, 1, 2].")
            if (size := size * len(values)) > MAX_STEPS:
                raise HoldsupError(f"the study has over {MAX_STEPS:,} steps", "Split it.")
        return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]

    def _referred(self, value: Any, parameter: Parameter) -> tuple[list[tuple[Step, Variant]], bool] | None:
        """The steps that `$name` stands for, each with its values still open; and whether all are taken at once."""
        if not isinstance(value, str) or not value.startswith("$"):
            return None
        match = REFERENCE.fullmatch(value)
        if not match or match["step"] not in self.steps:
            raise HoldsupError(
                f"{value} names no earlier step",
                suggest_choice(value, (f"${n}" for n in self.steps)) if self.steps else "",
            )
        steps = self.steps[match["step"]]
        wanted = parameter.option.parent or ("training" if parameter.option.training_output else "no")
        if steps[0].method.kind != wanted:
            raise HoldsupError(
                f"'{parameter.name}' takes {wanted} evidence, and {value} is {steps[0].method.kind}",
                "Name another step.",
            )
        pairs = (part.partition("=") for part in (match["select"] or "").split(",") if part.strip())
        select = {key.strip(): chosen.strip() for key, _, chosen in pairs}
        found = [
            (s, {k: v for k, v in s.variant.items() if k not in select})
            for s in steps
            if select.items() <= s.variant.items()
        ]
        if not found:
            raise HoldsupError(f"{value} matches no step", f"There are: {', '.join(step.label for step in steps[:6])}.")
        return found, bool(match["all"])

    def _join(self, variants: list[Variant], parameter: Parameter, value: Any) -> list[Variant]:
        """A step runs once for each variant of a step that it reads; equal for_each keys go together."""
        references = [self._referred(each, parameter) for each in _listed(value)]
        if not any(references) and value is not None:
            parameter.parse(value)
        for found, at_once in filter(None, references):
            if not at_once and len(variants) <= MAX_STEPS:
                variants = [mine | theirs for mine in variants for _, theirs in found if theirs | mine == mine | theirs]
        return variants

    def _value(self, value: Any, variant: Variant, parameter: Parameter) -> Any:
        values = []
        for each in _listed(value):
            found, at_once = self._referred(each, parameter) or (None, False)
            values += (
                [each] if found is None else [s for s, theirs in found if at_once or theirs.items() <= variant.items()]
            )
        return values[0] if len(values) == 1 else values or None

    def _check(self, step: Step, known: dict[str, Parameter]) -> None:
        """All that can be known before earlier steps have run: values, files, relations, hub names and entries."""
        config = checked(step.method, step.with_ids(dict.fromkeys(step.reads, "ev-0")))
        for name, value in step.given.items():
            how = known[name].option
            for each in (each for each in _listed(value) if isinstance(each, str) and (how.list_files or how.parent)):
                if (token := f"{name} {each} {getattr(config, 'revision', '')}") in self.seen:
                    continue
                self.seen.add(token)
                path = self.base / Path(each).expanduser()
                if how.parent or (how.training_output and ENTRY_ID.fullmatch(each) and not path.exists()):
                    self.state.entry(each)
                elif how.hub_name and not path.exists() and HUB_NAME.fullmatch(each):
                    require_on_hub(each, getattr(config, "revision", ()))
                elif name == "relations":
                    load_relations(path)
                else:
                    expand_paths([path])
