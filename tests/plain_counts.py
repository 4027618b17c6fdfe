"""Counting done slowly and plainly, with a regular expression for each term."""

import re


def count(units, terms, pairs, ignore_case=False):
    """Mentions and units of each term, and units of each pair."""
    patterns = {t: re.compile(rf"(?<!\w)(?=({re.escape(t)})(?!\w))", re.IGNORECASE * ignore_case) for t in terms}
    spans = [{t: [m.span(1) for m in pattern.finditer(text)] for t, pattern in patterns.items()} for text in units]
    return (
        [sum(len(unit[t]) for unit in spans) for t in terms],
        [sum(bool(unit[t]) for unit in spans) for t in terms],
        [sum(any(a[1] <= b[0] or b[1] <= a[0] for a in unit[s] for b in unit[o]) for unit in spans) for s, o in pairs],
    )
