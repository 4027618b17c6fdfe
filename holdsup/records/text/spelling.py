"""Telling when two names or two values are probably one, written in two ways."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterable

MIN_LETTERS_FOR_A_SLIP = 4  # in a shorter word, one letter more or less makes another word
MIN_LETTERS_OF_A_STEM = 3
SHORT_KIND = 8  # letters; below this, one slip changes more of the word


@functools.lru_cache(4096)  # every item has much the same keys
def letters_and_digits(text: str) -> str:
    """Return text without its letter case, its spaces and its punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def is_one_slip_apart(first: str, second: str) -> bool:
    """Say whether one letter added, dropped, replaced or swapped makes one word the other. A digit is no slip."""
    shorter, longer = sorted((first, second), key=len)
    if len(longer) < MIN_LETTERS_FOR_A_SLIP or len(longer) - len(shorter) > 1:
        return False
    if re.findall(r"\d", first) != re.findall(r"\d", second):
        return False
    start = 0
    while start < len(shorter) and shorter[start] == longer[start]:
        start += 1
    rest = longer[start:]
    if len(shorter) < len(longer):
        return shorter[start:] == rest[1:]
    is_replaced = shorter[start + 1 :] == rest[1:]
    is_swapped = shorter[start:] == rest[:2][::-1] + rest[2:]
    return is_replaced or is_swapped


@functools.lru_cache(4096)
def is_misspelling(first: str, second: str) -> bool:
    """Say whether two names differ by no more than case, punctuation and one slip."""
    first = letters_and_digits(first)
    second = letters_and_digits(second)
    return first == second or is_one_slip_apart(first, second)


@functools.lru_cache(4096)
def is_variant(first: str, second: str) -> bool:
    """Say whether one name is a misspelling of another, or starts with it, as `evaluation` does with `eval`."""
    stem, longer = sorted((letters_and_digits(first), letters_and_digits(second)), key=len)
    is_stem = len(stem) >= MIN_LETTERS_OF_A_STEM and longer.startswith(stem)
    return is_stem or likely_meant(first, [second]) is not None


def likely_meant(kind: str, known: Iterable[str]) -> str | None:
    """Return a known kind so close that this one must be a slip for it. run-1 is no slip for run-2."""
    candidates = sorted(other for other in known if _without_number(other) != _without_number(kind))
    if not candidates:
        return None
    import difflib

    cutoff = 0.8 if len(kind) < SHORT_KIND else 0.88
    matches = [other for other in candidates if is_misspelling(kind, other)]
    matches += difflib.get_close_matches(kind, candidates, n=1, cutoff=cutoff)
    return matches[0] if matches else None


def _without_number(kind: str) -> str:
    return kind.rstrip("0123456789-_")


@functools.lru_cache(2**16)
def plain_value(text: str) -> str:
    """Return the one form of a facet's value: `1.0` and `01` are 1, `True` is 1 too, and `GPT-2` is gpt2."""
    try:
        number = float(text)
    except ValueError:
        plain = "".join(_words(text))
        return {"true": "1", "yes": "1", "false": "0", "no": "0"}.get(plain, plain) or text
    if text.isdecimal():  # a long seed has more digits than a float
        return text.lstrip("0") or "0"
    return str(int(number)) if math.isfinite(number) and number.is_integer() else repr(number)


def may_be_same_value(first: str, second: str) -> bool:
    """Say whether two values of a facet differ only in spelling, case or type, or by a folder before one."""
    for one, other in ((first, second), (second, first)):
        if plain_value(one.rstrip("/").rpartition("/")[2]) == plain_value(other):
            return True
    return plain_value(first) == plain_value(second) or differ_by_one_slip(_words(first), _words(second))


def _words(value: str) -> list[str]:
    """Split a value at its separators, of which a decimal point is none."""
    return re.split(r"[\s_/-]+|(?<!\d)\.|\.(?!\d)", unicodedata.normalize("NFKC", value).casefold())


def differ_by_one_slip(first_words: list[str], second_words: list[str]) -> bool:
    """Say whether two lists of words are the same but for, at most, one slip in one word."""
    if len(first_words) != len(second_words):
        return False
    differences = [pair for pair in zip(first_words, second_words, strict=True) if len(set(pair)) > 1]
    return len(differences) <= 1 and all(is_one_slip_apart(*pair) for pair in differences)
