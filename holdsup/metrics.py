"""A measured number, as the engine returns it and the record stores it."""

import math
from typing import Any, NamedTuple

PARTS = ("value", "low", "high", "n")


class Metric(NamedTuple):
    """A finite value with its 95% interval and sample size, or no value and the reason."""

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int | None = None
    reason: str | None = None

    @classmethod
    def of(cls, value: Any, low: Any = None, high: Any = None, n: Any = None, reason: str | None = None) -> "Metric":
        """Build one from any numbers. NaN and infinity become undefined, so no check can pass on them."""
        size = None if _finite(n) is None else int(n)
        if _finite(value) is None:
            return cls(None, n=size, reason=reason or ("no value was given" if value is None else f"it was {value}"))
        return cls(_finite(value), _finite(low), _finite(high), size)

    def to_json(self) -> dict[str, Any]:
        fields = {"value": self.value, "low": self.low, "high": self.high, "n": self.n}
        return fields if self.reason is None else fields | {"reason": self.reason}

    def __str__(self) -> str:
        if self.value is None:
            return f"undefined ({self.reason})"
        bounded = self.low is not None or self.high is not None
        interval = f" [{format_number(self.low)}, {format_number(self.high)}]" if bounded else ""
        return format_number(self.value) + interval + ("" if self.n is None else f" n={self.n}")


def _finite(number: Any) -> float | None:
    try:
        return float(number) if number is not None and math.isfinite(number) else None
    except OverflowError:
        return None


def format_number(number: float | None) -> str:
    """A number for people to read: whole numbers in full, others to four significant digits."""
    if number is None:
        return "undefined"
    whole = abs(number) < 1e15 and (number == int(number) or abs(number) >= 1000)
    return f"{number:,.0f}" if whole else f"{number:.4g}"


def format_values(values: dict[str, Any]) -> str:
    """What a clause saw, with digits enough to tell a near miss from a pass."""
    shown = {
        name: "unknown" if v is None else f'"{v}"' if isinstance(v, str) else f"{v:.6g}" for name, v in values.items()
    }
    return ", ".join(f"{name} = {text}" for name, text in shown.items())
