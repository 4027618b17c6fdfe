"""Numbers as people write them in prose: reading them, and writing another in the same style."""

import re
from decimal import Decimal

from holdsup.metrics import Metric, format_number

_NUMBER = re.compile(
    r"""
    (?<![\w.]) (?<![^\W\d]-)  # it stands alone, so not the 2 of GPT-2 or the 10 of within_10x
    (?P<number>
        [-−+]?
        (?: \d{1,3}(?:,\d{3})+(?!\d) | \d+ | (?=\.\d) )
        (?:\.\d+)?
        (?:[eE][-−+]?\d{1,3})?
    )
    (?P<unit> \s?% | [kKMBT]\b | \s(?:thousand|million|billion|trillion)\b )?
    (?![\d_]|[a-wyzA-Z])  # but 3x is a number
    """,
    re.VERBOSE,
)
MIN_SIGNIFICANT_DIGITS = 2
_CONFIDENCE_LEVEL = re.compile(r"\b95\s?%\s*(CI|interval)")
_POWERS = {"%": -2, "k": 3, "K": 3, "thousand": 3, "M": 6, "million": 6, "B": 9, "billion": 9, "T": 12, "trillion": 12}


def agrees(text: str, metric: Metric, part: str) -> bool:
    """Say whether a link's text has the metric at the precision shown. Further numbers must be its interval or n."""
    numbers = _find_numbers(text)
    if not numbers:
        return True
    first, *further = numbers
    if not _rounds_to(getattr(metric, part), first):
        return False
    other_parts = (metric.low, metric.high, metric.n)
    return all(any(_rounds_to(value, number) for value in other_parts) for number in further)


def _find_numbers(text: str) -> list[re.Match[str]]:
    """Find the numbers in a text, apart from the 95 of "95% CI"."""
    return list(_NUMBER.finditer(_CONFIDENCE_LEVEL.sub(lambda level: " " * len(level[0]), text)))


def _as_decimal(written: re.Match[str]) -> Decimal:
    return Decimal(written["number"].replace(",", "").replace("−", "-"))


def _power(written: re.Match[str]) -> int:
    return _POWERS.get((written["unit"] or "").strip(), 0)


def _rounds_to(value: float | None, written: re.Match[str]) -> bool:
    if value is None:
        return False
    number = _as_decimal(written)
    power = _power(written)
    last_place = int(number.as_tuple().exponent) + power
    half_a_unit = Decimal(5).scaleb(last_place - 1)
    return abs(Decimal(repr(value)) - number.scaleb(power)) <= half_a_unit


def updated_text(text: str, old: Metric, new: Metric, part: str) -> str | None:
    """Return a link's text with a new metric's numbers in place of an old one's.

    Return None where it is not clear what a number stands for, or where the new metric lacks it.
    """
    numbers = _find_numbers(text)
    is_bare_number = len(numbers) == 1 and numbers[0][0] == text.strip("*_` ")
    if not agrees(text, old, part) and not is_bare_number:
        return text if agrees(text, new, part) else None
    first_part = part
    unused_parts = ["low", "high", "n"]
    pieces = []
    position = 0
    for index, number in enumerate(numbers):
        if index > 0:
            part = next((name for name in unused_parts if _rounds_to(getattr(old, name), number)), "")
            if not part:
                return None
            unused_parts.remove(part)
        if getattr(new, part) is None:
            return None
        pieces += [text[position : number.start("number")], _restyle(number, getattr(old, part), getattr(new, part))]
        position = number.end("number")
    updated = "".join(pieces) + text[position:]
    return updated if agrees(updated, new, first_part) else None


def _restyle(written: re.Match[str], old: float | None, new: float) -> str:
    """Write a value as another was written: in its unit, with its sign and separators, and no less precisely."""
    text = written["number"]
    if old == new and _rounds_to(new, written):
        return text
    if old is not None and not written["unit"] and text == format_number(old):  # as `cite` printed it
        return format_number(new)
    before = _as_decimal(written)
    value = Decimal(repr(new)).scaleb(-_power(written))
    significant_digits = len(before.as_tuple().digits)
    sign = "+" if text.startswith("+") else ""
    if "e" in text.lower():
        return f"{value:{sign}.{significant_digits - 1}e}"
    decimals = max(0, -int(before.as_tuple().exponent))
    if value and abs(value) < 1:  # so that a small value is not rounded away
        decimals = max(decimals, min(significant_digits, MIN_SIGNIFICANT_DIGITS) - 1 - value.adjusted())
    separator = "," if "," in text else ""
    restyled = f"{value:{sign}{separator}.{decimals}f}"
    return restyled.replace("-", "−") if "−" in text else restyled
