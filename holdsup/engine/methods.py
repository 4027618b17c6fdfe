"""Every method, by the name of its command."""

from holdsup.engine.analysis.spec import CORRELATE, PREDICT, REGRESS
from holdsup.engine.attributes.spec import ADDITIVITY, PROBE
from holdsup.engine.counts.spec import COUNT
from holdsup.engine.lre.spec import LRE
from holdsup.engine.spec import Method
from holdsup.engine.training.spec import INTERVENE, PRETRAIN
from holdsup.errors import HoldsupError, one_of

METHODS = {
    method.name: method for method in (LRE, COUNT, CORRELATE, REGRESS, PREDICT, PRETRAIN, INTERVENE, PROBE, ADDITIVITY)
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise HoldsupError(f"there is no method '{name}'", one_of(name, METHODS))
    return METHODS[name]
