"""Every method, by the name of its command."""

from holdsup.engine.methods.analysis.spec import CORRELATE, PREDICT, REGRESS
from holdsup.engine.methods.attributes.spec import ADDITIVITY, PROBE
from holdsup.engine.methods.counts.spec import COUNT
from holdsup.engine.methods.lre.spec import LRE
from holdsup.engine.methods.training.spec import INTERVENE, PRETRAIN
from holdsup.engine.spec import Method
from holdsup.errors import HoldsupError, suggest_choice

METHODS = {
    method.name: method for method in (LRE, COUNT, CORRELATE, REGRESS, PREDICT, PRETRAIN, INTERVENE, PROBE, ADDITIVITY)
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise HoldsupError(f"there is no method '{name}'", suggest_choice(name, METHODS))
    return METHODS[name]
