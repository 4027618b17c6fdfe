"""The science. Each name loads when it is first used, so that importing this package loads neither torch nor numba."""

import importlib
from typing import Any

from holdsup.environment import let_idle_threads_sleep

let_idle_threads_sleep()  # here, since every module that imports torch is in this package

_NAMES_BY_MODULE = {
    "holdsup.metrics": ["Metric"],
    "holdsup.results": ["Figure", "Result"],
    "holdsup.engine.spec": ["Method", "MethodConfig", "option"],
    "holdsup.engine.relations": ["Fact", "Relation", "load_relations"],
    "holdsup.engine.models.model": ["Model"],
    "holdsup.engine.models.loading": ["load_model"],
    "holdsup.engine.methods.lre.fit": ["Lre", "fit_lre"],
    "holdsup.engine.methods.lre.lens": ["read_text_states"],
    "holdsup.engine.methods.lre.concepts": ["Concepts", "fit_concepts"],
    "holdsup.engine.entry_maps": ["open_maps"],
    "holdsup.engine.pipeline.registry": ["METHODS"],
    "holdsup.engine.pipeline.runner": ["compute"],
    "holdsup.engine.pipeline.rerun": ["rerun", "rerun_stale"],
    "holdsup.engine.pipeline.scripts.request": ["run_script"],
    "holdsup.engine.pipeline.studies.runner": ["run_study"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}


def _names_of_methods() -> dict[str, Any]:
    """Return the config and the function of each of our methods, under names such as `LreConfig` and `run_lre`."""
    from holdsup import plugins

    references = {}
    for entry_point in plugins.own_entry_points().values():
        method = entry_point.load()
        references[method.config.__name__] = method.config
        references[f"run_{method.name}"] = method.implementation
    return references


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        return getattr(importlib.import_module(_MODULE_OF[name]), name)
    if name == "__all__":
        return __dir__()
    could_be_of_method = name.startswith("run_") or name.endswith("Config")
    if could_be_of_method and (reference := _names_of_methods().get(name)):
        from holdsup.engine.spec import resolve

        return resolve(reference)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_MODULE_OF, *_names_of_methods()])
