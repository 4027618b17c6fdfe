"""Counting done slowly and plainly, with a regular expression for each term."""

import re
from itertools import product
from typing import NamedTuple

import regex

UNSPACED_SCRIPTS = "Han Hiragana Katakana Bopomofo Hangul Yi Thai Lao Khmer Myanmar Tai_Le New_Tai_Lue Tai_Tham Tai_Viet Buginese Balinese Javanese Ahom Tangut Khitan_Small_Script Nushu"
UNSPACED = regex.compile("[" + "".join(rf"\p{{{script}}}" for script in UNSPACED_SCRIPTS.split()) + "ーｰﾞﾟ\u3099\u309a]")
MARK = regex.compile(r"(?![\ufe00-\ufe0f\U000e0100-\U000e01ef])\p{M}")  # less the variation selectors


class PlainCounts(NamedTuple):
    """The counts, in the order of the terms and of the pairs."""

    mentions: list[int]
    term_units: list[int]
    pair_units: list[int]


def count(units, terms, pairs, ignore_case=False):
    """Count the mentions and the units of each term, and the units of each pair. A unit is a text."""
    flags = re.IGNORECASE if ignore_case else re.NOFLAG
    spans = {}  # for each term, a list of its spans in each unit
    for term in terms:
        # The term is within a lookahead, so that mentions may overlap.
        pattern = re.compile(rf"(?=({re.escape(term)}))", flags)
        spans[term] = [[match.span(1) for match in pattern.finditer(text) if is_mention(match)] for text in units]
    return PlainCounts(
        mentions=[sum(map(len, spans[term])) for term in terms],
        term_units=[sum(map(bool, spans[term])) for term in terms],
        pair_units=[sum(map(any_apart, spans[subject], spans[object_])) for subject, object_ in pairs],
    )


def is_mention(match):
    """Say whether a place where the text has the term stands apart from what is on either side."""
    start, end = match.span(1)
    before = match.string[start - 1 : start] if start else ""
    after = match.string[end : end + 1]
    return is_apart(match[1][0], before) and is_apart(match[1][-1], after) and not MARK.match(after)


def is_apart(own_character, neighbour):
    return not is_word(neighbour) or is_unspaced(neighbour) or is_unspaced(own_character)


def is_word(character):
    return bool(re.match(r"\w", character) or MARK.match(character))


def is_unspaced(character):
    return is_word(character) and bool(UNSPACED.match(character))


def any_apart(subject_spans, object_spans):
    """Say whether some mention of the subject and some mention of the object do not overlap."""
    return any(
        subject_end <= object_start or object_end <= subject_start
        for (subject_start, subject_end), (object_start, object_end) in product(subject_spans, object_spans)
    )
