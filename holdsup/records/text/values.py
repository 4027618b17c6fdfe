"""The names, numbers and facets that people give, checked and put in the form that an entry stores."""

import keyword
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from holdsup.errors import HoldsupError
from holdsup.metrics import PARTS, Metric

NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")  # of a kind, a table or a figure
MAX_METRICS = 10_000
MAX_FACET_LENGTH = 10_000
ORIGINS = ("imported", "computed", "run")
UNNAMED = "unnamed"  # stands for a name that has no letter or digit
ROUNDING = 1e-9  # the relative error that arithmetic in floats may leave

_LIKE_A_PATH = re.compile(r"(?<!\w)[/\\]\w|\w@[\w-]+\.\w")

Keys = tuple[str, ...]  # a name as it is written: the keys that lead to a value, or a row's label and a column


def as_kind(text: str) -> str:
    """Return a kind of evidence in its stored form, or refuse it."""
    kind = text.strip().lower()
    if not NAME.fullmatch(kind):
        raise HoldsupError(f"'{kind}' cannot be a kind", "Use letters, digits, _ and -, such as my-probe.")
    return kind


def as_identifier(text: str) -> str:
    """Return a name that a check can spell: `Top-1 acc` is `Top_1_acc`, `10x` is `_10x` and `pass` is `pass_`."""
    text = unicodedata.normalize("NFKC", text.strip())
    spaced = "".join(character if f"a{character}".isidentifier() else " " for character in text)
    name = "_".join(spaced.split()) or UNNAMED
    if keyword.iskeyword(name):
        return f"{name}_"
    return name if name.isidentifier() else f"_{name}"


def names_like_paths(names: Iterable[Any]) -> list[str]:
    """List the names that may hold an absolute path or an e-mail address, which their identifiers would disguise."""
    return sorted({without_surrogates(name) for name in map(str, names) if _LIKE_A_PATH.search(name)})


def column_identifiers(names: Sequence[str]) -> list[str]:
    """Return the distinct identifier by which a check names each column of a table."""
    return distinct_names([(name,) for name in names], [as_identifier(name) for name in names])


def distinct_names(written: Sequence[Keys], wanted: Sequence[str]) -> list[str]:
    """Give each value the name that it wants or, if another has a better claim, that name with `_2`, `_3` and so on.

    The claim of a name that needed no change is best, and then that of the shallowest and the shortest. Order counts
    only between equal spellings, so that two files with the same keys give each the same name.
    """
    taken = set(wanted)
    if len(taken) == len(wanted):
        return list(wanted)

    def claim(index: int) -> tuple[bool, int, int, Keys]:
        keys = written[index]
        joined = "_".join(keys)
        return joined != wanted[index], len(keys), len(joined), keys

    names = list(wanted)
    last_numbers: dict[str, int] = {}
    for index in sorted(range(len(wanted)), key=claim):
        name = wanted[index]
        if name not in last_numbers:
            last_numbers[name] = 1
            continue
        while names[index] in taken:
            last_numbers[name] += 1
            names[index] = f"{name}_{last_numbers[name]}"
        taken.add(names[index])
    return names


def is_outside_interval(metric: Metric) -> bool:
    """Say whether a metric's value lies outside its own interval, by more than floats round."""
    if metric.value is None:
        return False
    ordered_pairs = [(metric.low, metric.value), (metric.value, metric.high)]
    return any(
        lower is not None and upper is not None and lower > upper and not math.isclose(lower, upper, rel_tol=ROUNDING)
        for lower, upper in ordered_pairs
    )


def refuse_outside_interval(metrics: Mapping[str, Metric]) -> None:
    """Refuse a metric whose value lies outside its own interval, since a check on a bound would then mislead."""
    for name, metric in metrics.items():
        if is_outside_interval(metric):
            cause = f"the metric '{name}' is {metric.value}, outside its own interval [{metric.low}, {metric.high}]"
            raise HoldsupError(cause, "Give low and high as the interval's bounds, in the unit of the value.")


def as_metrics(pairs: Iterable[tuple[str, Any]]) -> dict[str, Metric]:
    """Turn named values into metrics. A value is a number, a Metric, or a mapping with value, low, high and n."""
    return {name: _as_metric(name, value) for name, value in _by_identifier(pairs).items()}


def refuse_own_origin(facets: Mapping[str, str], allowed: str | None = None) -> None:
    """Refuse facets that give an `origin` other than the allowed one. holdsup sets that facet itself."""
    if facets.get("origin", allowed) != allowed:
        raise HoldsupError("the facet 'origin' is reserved: it says imported, computed or run", "Rename it.")


def as_facets(pairs: Iterable[tuple[str, Any]]) -> dict[str, str]:
    """Turn named values into facets, which are text."""
    return {name: _as_facet(name, value) for name, value in _by_identifier(pairs).items()}


def _by_identifier(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    named_values = list(pairs)
    refuse_too_many(len(named_values))
    names = column_identifiers([str(name) for name, _ in named_values])
    return {name: value for name, (_, value) in zip(names, named_values, strict=True)}


def refuse_too_many(count: int) -> None:
    """Refuse more metrics, facets or tables than an entry holds."""
    if count > MAX_METRICS:
        cause = f"there are over {MAX_METRICS:,} metrics, facets or tables"
        raise HoldsupError(cause, "Summarise them, or write them as one list of rows.")


def _as_metric(name: str, value: Any) -> Metric:
    if isinstance(value, Metric):
        value = value._asdict()
    fields = dict(value) if isinstance(value, Mapping) else {"value": value}
    reason = fields.pop("reason", None)
    if "value" not in fields or fields.keys() - set(PARTS):
        keys = ", ".join(map(str, fields))
        raise HoldsupError(f"the metric '{name}' has the keys {keys}", "Give value, and any of low, high and n.")
    numbers = {part: _as_number(name, number) for part, number in fields.items()}
    metric = Metric.of(**numbers, reason=str(reason) if reason else None)
    if metric.low is not None and metric.high is not None and metric.low > metric.high:
        raise HoldsupError(f"the metric '{name}' has low above high", "Swap them.")
    return metric


def _as_number(metric_name: str, value: Any) -> Any:
    is_array_scalar = getattr(value, "shape", None) == ()  # of NumPy or torch
    if is_array_scalar:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real | None):
        raise HoldsupError(f"the metric '{metric_name}' is not a number", "Give a number; text goes in facets.")
    return value


def _as_facet(name: str, value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    text = without_surrogates(text.strip())
    if len(text) > MAX_FACET_LENGTH:
        raise HoldsupError(f"the facet '{name}' is over {MAX_FACET_LENGTH:,} characters", "Shorten it.")
    return text


def without_surrogates(text: str) -> str:
    """Replace halves of characters, which neither UTF-8 nor SQLite can hold."""
    return text.encode(errors="replace").decode()
