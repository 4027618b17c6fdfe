"""Counting terms and pairs by asking an index. What it cannot tell is unknown, and never 0."""

import math
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdsup.digests import json_hash
from holdsup.engine.methods.counts.index.answers import AnswerLog, Index, PairAnswer, Question, TermAnswer
from holdsup.engine.methods.counts.index.location import is_local, served_as
from holdsup.engine.methods.counts.spec import CountConfig
from holdsup.engine.methods.counts.tables import count_facets, count_result
from holdsup.engine.methods.counts.terms import CountTargets, read_targets
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.progress import print_status, progress
from holdsup.results import Result

NONE_IN_SAMPLE = "a sample of the mentions held no meeting"
OVERLAP = "one term is part of the other, and so always meets it"


class PairCount(NamedTuple):
    """What is known of how often a subject meets its object."""

    meetings: int | None
    approximate: bool = False
    why_unknown: str | None = None


def count_in_index(config: CountConfig, work: Path | None) -> Result:
    """Ask an index for the counts of terms and pairs. With a `work` folder, a count that was stopped resumes."""
    targets = read_targets(config)
    distinct_pairs = list(dict.fromkeys(targets.pairs))
    with closing(_open_index(config)) as index:
        name = index.facets["corpus"]
        log = AnswerLog(work / _log_name(config, index) if work else None)
        questions: list[Question] = [*((term,) for term in targets.terms), *distinct_pairs]
        remaining = {question for question in questions if question not in log}
        print_status(f"Asking {name} for {len(targets.terms):,} terms and {len(distinct_pairs):,} pairs.")
        if len(remaining) < len(questions):
            print_status(f"Resuming: {len(questions) - len(remaining):,} are already answered.")
        print_status(index.describe_work(len(remaining), example=targets.terms[0]))

        tokens = index.count_tokens()  # first, so that no term is sent to a server that lacks the index
        if tokens == 0:
            raise HoldsupError(f"the index {config.index} is empty", "Check --index.")
        terms: dict[str, TermAnswer] = {}
        pairs: dict[Question, PairCount] = {}
        with progress(f"count {name}", len(remaining)) as advance:
            for term in targets.terms:
                terms[term] = _find_term(index, log, term)
                advance((term,) in remaining)
            for pair in distinct_pairs:
                pairs[pair] = _count_pair(index, log, pair, terms, config.sample_above)
                advance(pair in remaining)
        result = _as_result(targets, terms, [pairs[pair] for pair in targets.pairs])

    result.metrics = {"tokens": Metric.of(tokens), **result.metrics}
    result.facets = count_facets(config, name, unit="meeting") | index.facets
    result.facets |= {"window": str(config.window), "exposure": "proxy"}
    result.notes += _notes(result.tables["pairs"], config)
    return result


def _open_index(config: CountConfig) -> Index:
    # Each of the two loads libraries that the other does not need.
    if is_local(config):
        from holdsup.engine.methods.counts.index.local import LocalIndex

        return LocalIndex(config)
    from holdsup.engine.methods.counts.index.service import ServedIndex

    return ServedIndex(config)


def _log_name(config: CountConfig, index: Index) -> str:
    """Name the log by all that its answers depend on, since a caller may use one work folder for several counts."""
    settings = [served_as(config), index.facets, config.tokenizer, config.window, config.sample_above]
    return f"answers-{json_hash(settings)[:16]}.jsonl"


def _find_term(index: Index, log: AnswerLog, term: str) -> TermAnswer:
    answer = TermAnswer(*log.get_or_ask((term,), partial(index.find_term, term)))
    if not answer.token_ids:  # the empty query matches everywhere
        raise HoldsupError(f"the index has no tokens for {term!r}", "Leave that term out.")
    return answer


def _count_pair(
    index: Index, log: AnswerLog, pair: Question, terms: dict[str, TermAnswer], sample_above: int
) -> PairCount:
    subject, object = (terms[term] for term in pair)
    if subject.mentions == 0 or object.mentions == 0:
        return PairCount(0)
    if _holds(subject.token_ids, object.token_ids) or _holds(object.token_ids, subject.token_ids):
        return PairCount(None, why_unknown=OVERLAP)
    answer = PairAnswer(*log.get_or_ask(pair, partial(index.count_pair, subject, object)))
    approximate = answer.approximate or _is_sampled(subject, sample_above) or _is_sampled(object, sample_above)
    if approximate and answer.meetings == 0:
        return PairCount(None, approximate, why_unknown=NONE_IN_SAMPLE)
    return PairCount(answer.meetings, approximate)


def _holds(token_ids: list[int], part: list[int]) -> bool:
    """Say whether `part` occurs whole within `token_ids`."""
    return any(token_ids[start : start + len(part)] == part for start in range(len(token_ids)))


def _is_sampled(term: TermAnswer, sample_above: int) -> bool:
    """Say whether the engine looks at only some mentions of a term, in any shard.

    Its own `approx` does not tell: it rounds the sampling factor down, and so calls a sample of over half exact.
    """
    limit_in_shard = math.ceil(sample_above / len(term.mentions_by_shard))
    return max(term.mentions_by_shard) > limit_in_shard


def _as_result(targets: CountTargets, terms: dict[str, TermAnswer], pairs: list[PairCount]) -> Result:
    mentions = np.array([[terms[term].mentions for term in targets.terms]], np.int64)
    meetings = np.array([[pair.meetings for pair in pairs]], object)
    result = count_result(targets, (), mentions, term_units=None, pair_units=meetings)
    table = result.tables["pairs"]
    table["approximate"] = pd.array([pair.approximate for pair in pairs], bool)
    table["why_unknown"] = pd.array([pair.why_unknown for pair in pairs], "str")
    result.metrics["pairs_approximate"] = Metric.of(table.approximate.sum())
    result.metrics["pairs_unknown"] = Metric.of(table.units.isna().sum())
    return result


def _notes(pairs: pd.DataFrame, config: CountConfig) -> Iterator[str]:
    yield (
        f"An index matches token ids, and counts a pair's meetings within {config.window} tokens. "
        "So it misses some mentions and finds others inside longer words, and its counts are not those of a corpus."
    )
    if estimated := (pairs.approximate & pairs.units.notna()).sum():
        yield f"Pair counts that are estimated from a sample of the mentions: {estimated:,}."
    for reason, count in pairs.why_unknown.value_counts().sort_index().items():
        yield f"Pair counts that are unknown, since {reason}: {count:,}."
