"""Whether a number in prose still agrees with the metric that it links to."""

import re
from decimal import Decimal

from holdsup.errors import did_you_mean
from holdsup.metrics import PARTS, Metric
from holdsup.records.checks.staleness import SOUND
from holdsup.records.checks.state import RecordState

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
_CONFIDENCE_LEVEL = re.compile(r"\b95\s?%\s*(CI|interval)")
_POWERS = {"%": -2, "k": 3, "K": 3, "thousand": 3, "M": 6, "million": 6, "B": 9, "billion": 9, "T": 12, "trillion": 12}


def agrees(text: str, metric: Metric, part: str) -> bool:
    """Say whether a link's text has the metric at the precision shown. Further numbers must be its interval or n."""
    numbers = list(_NUMBER.finditer(_CONFIDENCE_LEVEL.sub("", text)))
    if not numbers:
        return True
    first, *further = numbers
    if not _rounds_to(getattr(metric, part), first):
        return False
    other_parts = (metric.low, metric.high, metric.n)
    return all(any(_rounds_to(value, number) for value in other_parts) for number in further)


def _rounds_to(value: float | None, written: re.Match[str]) -> bool:
    if value is None:
        return False
    number = Decimal(written["number"].replace(",", "").replace("−", "-"))
    power = _POWERS.get((written["unit"] or "").strip(), 0)
    last_place = int(number.as_tuple().exponent) + power
    half_a_unit = Decimal(5).scaleb(last_place - 1)
    return abs(Decimal(repr(value)) - number.scaleb(power)) <= half_a_unit


def citation_fault(state: RecordState, text: str, id: str, anchor: str | None) -> str | None:
    """Say what is wrong with a link to an entry, or to the metric that `anchor` names."""
    if id not in state.entries:
        return f"{id} is not in the record. Link to an entry that `holdsup list --evidence` shows."
    staleness = state.staleness
    status = staleness.status(id)
    if status not in SOUND:
        return f"'{text}' cites {id}, which is {status} ({staleness.reason(id)}). {staleness.remedy(id)}"
    if anchor is None:
        return None
    name, _, part = anchor.partition(".")
    part = part or "value"
    for entry_id in [id, *state.ledger.successors(id)]:
        entry = state.entries.get(entry_id)
        if entry is None:
            continue
        metric = entry.metric(name)
        if metric is None or part not in PARTS:
            return f"{entry.id} has no metric '{anchor}'. {did_you_mean(name, entry.metrics) or 'Mend the link.'}"
        if not agrees(text, metric, part):
            value = getattr(metric, part)
            shown = "undefined" if value is None else f"{value:.6g}"
            which = "" if entry.id == id else f", which supersedes {id},"
            return f"the text says '{text}', and {anchor} of {entry.id}{which} is {shown}. Mend the text."
    return None
