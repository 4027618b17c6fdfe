"""The science. Names load when first used, so that importing this package loads neither torch nor numba."""

from typing import Any

from holdsup.engine.spec import resolve

_MODULES = {
    "spec": "Result Method MethodConfig option",
    "relations": "Fact Relation load_relations",
    "models.model": "Model",
    "models.loading": "load_model",
    "methods.lre.fit": "Lre fit_lre",
    "methods.lre.spec": "LreConfig",
    "methods.lre.run": "run_lre",
    "methods.counts.spec": "CountConfig",
    "methods.counts.run": "run_count",
    "methods.analysis.spec": "CorrelateConfig RegressConfig PredictConfig",
    "methods.analysis.correlation": "run_correlate",
    "methods.analysis.regression": "run_regress",
    "methods.analysis.prediction": "run_predict",
    "methods.training.spec": "PretrainConfig InterveneConfig",
    "methods.training.intervene": "run_intervene",
    "methods.attributes.spec": "ProbeConfig AdditivityConfig",
    "methods.attributes.probe": "run_probe",
    "methods.attributes.additivity": "run_additivity",
    "methods.training.pretrain": "run_pretrain",
    "pipeline.registry": "METHODS",
    "pipeline.filing": "compute rerun",
    "pipeline.run": "run_study",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve(f"holdsup.engine.{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
