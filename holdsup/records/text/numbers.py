"""Numbers as people write them in prose: reading them, and writing another in the same style."""

import operator
import re
from decimal import Decimal

from holdsup.metrics import Metric, format_number

DASHES = "-−‐‑‒–—﹣－"  # each is typed for a minus
_TO_MINUS = str.maketrans(dict.fromkeys(DASHES, "-"))
_FROM_SUPERSCRIPT = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺−", "0123456789-+-", "^{}() ")
_NUMBER = re.compile(
    rf"""
    (?P<bound> (?:[<>≤≥]=?) \s? )?
    (?<![\w.]) (?<![^\W\d][-‐‑])  # it stands alone, so not the 2 of GPT-2 or the 10 of within_10x
    (?P<number>
        (?: (?<![\d%]\s)(?<!%) [{DASHES}]\s? | (?<!%)[{DASHES}] | \+ )?  # after a number, a dash makes a range
        (?: \d{{1,3}}(?:,\d{{3}})+(?!\d) | \d+ | (?=\.\d) )
        (?:\.\d+)?
        (?:[eE][{DASHES}+]?\d{{1,3}})?
    )
    (?P<unit>
        \s?(?: \\?% | ‰ | (?:[kKMBT]|bn|pp|per\s?cent|percentage\spoints?|thousand|million|billion|trillion)\b )
        | \s?(?:[×x·*]|\\times)\s?10 (?P<exponent> \^[{{(]?[-−+]?[0-9]{{1,3}}[}})]? | [⁻⁺]?[⁰¹²³⁴-⁹]{{1,3}} )
    )?
    (?![\d_]|\.\d|(?:st|nd|rd|th)\b)  # any other unit, as in 12ms or 3x, leaves the number as it is
    """,
    re.VERBOSE,
)
MIN_SIGNIFICANT_DIGITS = 2
_BOUNDS = {"<": operator.lt, "<=": operator.le, "≤": operator.le, ">": operator.gt, ">=": operator.ge, "≥": operator.ge}
_CONFIDENCE_LEVEL = re.compile(r"\b95\s?%\s*(CI|interval)")
_POWERS = {
    **dict.fromkeys(("%", "\\%", "pp", "percent", "percentagepoint", "percentagepoints"), -2),
    "‰": -3,
    "k": 3,
    "K": 3,
    "thousand": 3,
    "M": 6,
    "million": 6,
    "B": 9,
    "bn": 9,
    "billion": 9,
    "T": 12,
    "trillion": 12,
}
# GPT-2, R2, top_1 and 2nd
_NAME_WITH_DIGITS = re.compile(r"[^\W\d]{2}[\w‐‑-]*|[^\W\d][0-9]+(?![.,]?[0-9])|_\w+|\d+(?:st|nd|rd|th)\b")


def agrees(text: str, metric: Metric, part: str) -> bool:
    """Say whether a link's text has the metric at the precision shown. Further numbers must be its interval or n."""
    numbers = _find_numbers(text)
    if not numbers:  # words need not agree, but digits that cannot be read are never passed over
        return not re.search(r"\d", _NAME_WITH_DIGITS.sub("", _CONFIDENCE_LEVEL.sub("", text)))
    first, *further = numbers
    if not _rounds_to(getattr(metric, part), first):
        return False
    other_parts = (metric.low, metric.high, metric.n)
    return all(any(_rounds_to(value, number) for value in other_parts) for number in further)


def _find_numbers(text: str) -> list[re.Match[str]]:
    """Find the numbers in a text, apart from the 95 of "95% CI"."""
    return list(_NUMBER.finditer(_CONFIDENCE_LEVEL.sub(lambda level: " " * len(level[0]), text)))


def _as_decimal(written: re.Match[str]) -> Decimal:
    return Decimal(re.sub(r"[,\s]", "", written["number"].translate(_TO_MINUS)))


def _power(written: re.Match[str]) -> int:
    if written["exponent"]:
        return int(written["exponent"].translate(_FROM_SUPERSCRIPT))
    return _POWERS.get("".join((written["unit"] or "").split()), 0)


def _rounds_to(value: float | None, written: re.Match[str]) -> bool:
    if value is None:
        return False
    number = _as_decimal(written)
    power = _power(written)
    if bound := written["bound"]:
        compare = _BOUNDS.get(bound.strip(), operator.eq)
        return compare(Decimal(repr(value)), number.scaleb(power))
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
    if written["bound"] or (old == new and _rounds_to(new, written)):  # a bound is the author's to choose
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
    return restyled.replace("-", text[0]) if text[0] in DASHES else restyled
