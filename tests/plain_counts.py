"""Counting done slowly and plainly, with a regular expression for each term."""

import re
from itertools import product
from typing import NamedTuple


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
        pattern = re.compile(rf"(?<!\w)(?=({re.escape(term)})(?!\w))", flags)
        spans[term] = [[match.span(1) for match in pattern.finditer(text)] for text in units]
    return PlainCounts(
        mentions=[sum(map(len, spans[term])) for term in terms],
        term_units=[sum(map(bool, spans[term])) for term in terms],
        pair_units=[sum(map(any_apart, spans[subject], spans[object_])) for subject, object_ in pairs],
    )


def any_apart(subject_spans, object_spans):
    """Say whether some mention of the subject and some mention of the object do not overlap."""
    return any(
        subject_end <= object_start or object_end <= subject_start
        for (subject_start, subject_end), (object_start, object_end) in product(subject_spans, object_spans)
    )
