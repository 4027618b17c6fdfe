"""The science. Names load when first used, so that importing this package loads neither torch nor numba."""

from typing import Any

from holdsup.engine.spec import load

_MODULES = {
    "spec": "Result",
    "relations": "Fact Relation load_relations",
    "models.model": "Model",
    "models.loading": "load_model",
    "lre.fit": "Lre fit_lre",
    "lre.spec": "LreConfig",
    "lre.run": "run_lre",
    "counts.spec": "CountConfig",
    "counts.run": "run_count",
    "analysis.spec": "CorrelateConfig RegressConfig PredictConfig",
    "analysis.correlation": "run_correlate",
    "analysis.regression": "run_regress",
    "analysis.prediction": "run_predict",
    "training.spec": "PretrainConfig InterveneConfig",
    "training.intervene": "run_intervene",
    "attributes.spec": "ProbeConfig AdditivityConfig",
    "attributes.probe": "run_probe",
    "attributes.additivity": "run_additivity",
    "training.pretrain": "run_pretrain",
    "methods": "METHODS",
    "studies.filing": "compute rerun",
    "studies.run": "run_study",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return load(f"{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
