"""A measured number, as the engine returns it and the record stores it."""

import math
from typing import Any, NamedTuple

PARTS = ("value", "low", "high", "n")  # the fields of a metric that hold numbers
_MAX_SHOWN_IN_FULL = 1e15  # a float holds no more digits than this has
_MIN_SHOWN_WITHOUT_DECIMALS = 1000
_MIN_WITH_COMMAS = 10_000  # so that a year has none


class Metric(NamedTuple):
    """A finite value with its 95% interval and sample size, or no value and the reason."""

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int | None = None
    reason: str | None = None

    @classmethod
    def of(cls, value: Any, low: Any = None, high: Any = None, n: Any = None, reason: str | None = None) -> "Metric":
        """Build a metric from any numbers. NaN and infinity become undefined, so no check can pass on them."""
        sample_size = None if _finite_or_none(n) is None else int(n)
        finite_value = _finite_or_none(value)
        if finite_value is not None:
            return cls(finite_value, low=_finite_or_none(low), high=_finite_or_none(high), n=sample_size)
        if not reason:
            reason = "no value was given" if value is None else f"it was {value}"
        return cls(None, n=sample_size, reason=reason)

    def to_json(self) -> dict[str, Any]:
        """Return the metric as it is stored. The reason is left out when there is none."""
        fields: dict[str, Any] = {"value": self.value, "low": self.low, "high": self.high, "n": self.n}
        if self.reason is not None:
            fields["reason"] = self.reason
        return fields

    def __str__(self) -> str:
        if self.value is None:
            return f"undefined ({self.reason})"
        text = format_number(self.value)
        if self.low is not None or self.high is not None:
            text += f" [{format_number(self.low)}, {format_number(self.high)}]"
        if self.n is not None:
            text += f" n={self.n}"
        return text


def _finite_or_none(number: Any) -> float | None:
    if number is None:
        return None
    try:
        return float(number) if math.isfinite(number) else None
    except OverflowError:  # an integer that is too large for a float
        return None


def format_number(number: float | None) -> str:
    """Format a number for people: whole and large numbers in full, others to four significant digits."""
    if number is None:
        return "undefined"
    if abs(number) < _MAX_SHOWN_IN_FULL:  # false for NaN and infinity, which `int` would refuse
        is_whole = number == int(number)
        if is_whole or abs(number) >= _MIN_SHOWN_WITHOUT_DECIMALS:
            return f"{number:,.0f}" if abs(round(number)) >= _MIN_WITH_COMMAS else f"{number:.0f}"
    return f"{number:.4g}"


def format_values(values: dict[str, Any]) -> str:
    """Format the values that a clause was checked on, with digits enough to tell a near miss from a pass."""
    return ", ".join(f"{name} = {_format_value(value)}" for name, value in values.items())


def format_cell(value: float | str | None) -> str:
    """Format a cell of a row that a clause was checked on."""
    if value is None:
        return "empty"
    return value if isinstance(value, str) else _format_value(value)


def _format_value(value: Any) -> str:
    if value is None:
        return "unknown"
    if isinstance(value, str):
        return f'"{value}"'
    if value == int(value) and abs(value) < _MAX_SHOWN_IN_FULL:
        return str(int(value))
    text = f"{value:.6g}"
    looks_round = f"{value:.3g}" == text and float(text) != value  # 0.8000001 would seem to miss `> 0.8`
    return repr(value) if looks_round else text
