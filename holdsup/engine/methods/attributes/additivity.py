"""Measuring how far PMI is from additive in families of word pairs.

If PMI is additive, then PMI(a, c) - PMI(a', c), as a function of the context c, is the same for every pair (a, a') of
a family. So each pair's difference is predicted by the mean of the others', and what that leaves is measured.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdsup.engine.corpora.corpus import open_corpus
from holdsup.engine.intervals import CAUTIOUS_TAIL, metric_cells, t_bounds
from holdsup.engine.methods.attributes import figures
from holdsup.engine.methods.attributes.contexts import count_cooccurrences, count_words
from holdsup.engine.methods.attributes.families import Families, WordPair, read_families, words_in
from holdsup.engine.methods.attributes.spec import AdditivityConfig
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.results import Result

MIN_COUNT = 10  # of each word of a pair
MIN_PAIRS = 4  # of a family
CONTROL_DRAWS = 10  # frequency-matched families drawn for each real one
MATCH_CHOICES = 20  # a matched word is one of this many closest in frequency, beyond those already taken


class AdditivityStatistics(NamedTuple):
    """The statistics of one family. The method's list of metrics says what each means."""

    unexplained: float
    floor: float
    control: float
    excess: float
    gain: float


@dataclass(frozen=True)
class FamilyEstimate:
    """What was measured of one family."""

    name: str
    pairs: list[WordPair]
    statistics: AdditivityStatistics
    variances: np.ndarray  # of each statistic
    unexplained_by_pair: np.ndarray


class CooccurrenceCounts:
    """How often each word occurs near each context, in two halves of the corpus."""

    def __init__(self, counts: np.ndarray, words: list[str], contexts: list[str]) -> None:
        self._counts = counts  # [2 halves, words, contexts]
        self._row_of_word = {word: row for row, word in enumerate(words)}
        self._contexts = contexts

    def of_pairs(self, words: list[str], family_words: list[str]) -> np.ndarray:
        """Return [2 halves, pairs, 2, contexts] for `words`, taken two at a time.

        Neither these words nor the family's own serve as contexts.
        """
        rows = [self._row_of_word[word] for word in words]
        is_kept = ~np.isin(self._contexts, [*words, *family_words])
        return self._counts[:, rows][..., is_kept].reshape(2, len(words) // 2, 2, -1)


def run_additivity(config: AdditivityConfig, work: Path | None = None) -> Result:
    """Measure each family's departure from additivity, beside its sampling floor and frequency-matched controls."""
    listed_families = read_families(config)
    corpus = open_corpus(config)
    rng = np.random.default_rng(config.seed)

    listed_words = {word for pairs in listed_families.values() for word in words_in(pairs)}
    word_counts, total_words = count_words(corpus, never_forget=listed_words, min_count=MIN_COUNT // 2)
    commonest_first = sorted(word_counts, key=lambda word: (-word_counts[word], word))
    unlisted_words = [word for word in commonest_first if word not in listed_words]
    families = _usable_families(listed_families, word_counts)
    _require_enough_words(families, unlisted_words, config)

    controls = {name: _draw_controls(pairs, word_counts, unlisted_words, rng) for name, pairs in families.items()}
    counted_words = set(listed_words)
    for draws in controls.values():
        counted_words.update(*draws)
    words = sorted(counted_words)
    contexts = commonest_first[: config.contexts]
    counts = count_cooccurrences(corpus, words, contexts, config.window, rng)
    cooccurrences = CooccurrenceCounts(counts, words, contexts)

    estimates = [
        estimate_family(name, pairs, controls[name], cooccurrences, config.smoothing)
        for name, pairs in families.items()
    ]
    families_table = _families_table(estimates)
    return Result(
        metrics={"words": Metric.of(total_words), "families": Metric.of(len(families)), **mean_metrics(estimates)},
        facets={"corpus": corpus.name},
        tables={"families": families_table, "pairs": _pairs_table(estimates, word_counts)},
        figures={"families": figures.draw_families(families_table)},
        notes=_dropped_pairs_notes(listed_families, families) + corpus.notes,
    )


def _usable_families(families: Families, word_counts: Counter[str]) -> Families:
    """Drop the pairs that are too rare, and then the families that have too few pairs."""
    usable = {}
    for name, pairs in families.items():
        common_pairs = [pair for pair in pairs if min(word_counts[pair.first], word_counts[pair.second]) >= MIN_COUNT]
        if len(common_pairs) >= MIN_PAIRS:
            usable[name] = common_pairs
    return usable


def _require_enough_words(families: Families, unlisted_words: list[str], config: AdditivityConfig) -> None:
    most_pairs = max((len(pairs) for pairs in families.values()), default=0)
    can_be_matched = len(unlisted_words) >= MATCH_CHOICES + 2 * most_pairs
    if not families or not can_be_matched:
        cause = (
            f"no family has {MIN_PAIRS} pairs whose words occur {MIN_COUNT} times, and other words to match them with"
        )
        raise HoldsupError(cause, "Use a larger corpus, or commoner words.", config.families)


def _draw_controls(
    pairs: list[WordPair], word_counts: Counter[str], candidates: list[str], rng: np.random.Generator
) -> list[list[str]]:
    """Draw control families. In each, every word of the pairs is replaced by another of about its frequency."""
    words = words_in(pairs)
    log_counts = np.log([word_counts[candidate] for candidate in candidates])
    nearest_by_word = []
    for word in words:
        distances = abs(log_counts - np.log(word_counts[word]))
        nearest_by_word.append(np.argsort(distances, kind="stable")[: MATCH_CHOICES + len(words)].tolist())

    draws = []
    for _ in range(CONTROL_DRAWS):
        taken: dict[int, None] = {}  # a set that keeps its order
        for nearest in nearest_by_word:
            free = [index for index in nearest if index not in taken]
            taken[rng.choice(free[:MATCH_CHOICES])] = None
        draws.append([candidates[index] for index in taken])
    return draws


def estimate_family(
    name: str,
    pairs: list[WordPair],
    control_draws: list[list[str]],
    cooccurrences: CooccurrenceCounts,
    smoothing: float,
) -> FamilyEstimate:
    """Compute a family's statistics, with jackknife variances over its pairs.

    A bootstrap would let a pair be explained by its own copy.
    """
    words = words_in(pairs)
    halves = cooccurrences.of_pairs(words, family_words=words)
    differences = _pmi_differences(halves.sum(0), smoothing)
    noise = _sampling_variances(halves, smoothing)
    controls = []
    for draw in control_draws:
        control_halves = cooccurrences.of_pairs(draw, family_words=words)
        controls.append(_pmi_differences(control_halves.sum(0), smoothing))

    n = len(pairs)
    leave_one_out = [_statistics(differences, noise, controls, included) for included in ~np.eye(n, dtype=bool)]
    return FamilyEstimate(
        name=name,
        pairs=pairs,
        statistics=_statistics(differences, noise, controls, included=np.ones(n, bool)),
        variances=(n - 1) * np.var(leave_one_out, axis=0),
        unexplained_by_pair=_squared_residuals(differences).sum(1) / (differences**2).sum(1),
    )


def _pmi_differences(counts: np.ndarray, smoothing: float) -> np.ndarray:
    """Turn counts [pairs, 2, contexts] into centred PMI differences [pairs, contexts].

    The words' and the contexts' own totals cancel, so they are not needed.
    """
    logs = np.log(counts + smoothing)
    differences = logs[..., 0, :] - logs[..., 1, :]
    return differences - differences.mean(-1, keepdims=True)


def _squared_residuals(differences: np.ndarray) -> np.ndarray:
    """Return the squared errors of predicting each pair by the mean of the other pairs."""
    mean_of_others = (differences.sum(0) - differences) / (len(differences) - 1)
    return (differences - mean_of_others) ** 2


def _unexplained_share(differences: np.ndarray) -> float:
    return _squared_residuals(differences).sum() / (differences**2).sum()


def _sampling_variances(halves: np.ndarray, smoothing: float) -> np.ndarray:
    """Return each pair's sampling variance in the whole corpus, from its counts [2 halves, pairs, 2, contexts].

    The halves' squared difference estimates a count's variance, and the logarithm's last step carries that over.
    Taking logarithms of each half first would find only about half of the noise in cells that are mostly empty.
    """
    whole = halves.sum(0)
    first_half = halves[0]
    # How much of a word falls in each half is no noise in its PMI, since centring takes that out.
    first_share = (first_half.sum(-1, keepdims=True) + 0.5) / (whole.sum(-1, keepdims=True) + 1)
    count_variances = (first_half - first_share * whole) ** 2 / (first_share * (1 - first_share))
    smoothed = np.maximum(whole, 1) + smoothing
    last_log_step = np.log(smoothed / (smoothed - 1))
    return (count_variances * last_log_step**2).sum((1, 2))


def _statistics(
    differences: np.ndarray, noise: np.ndarray, controls: Sequence[np.ndarray], included: np.ndarray
) -> AdditivityStatistics:
    """Compute the statistics from the pairs that `included` marks. `controls` are the control draws' differences."""
    n = included.sum()
    unexplained = _unexplained_share(differences[included])
    residual_noise = noise[included].sum() * n / (n - 1)  # the others' mean has noise of its own
    floor = residual_noise / (differences[included] ** 2).sum()
    control = float(np.mean([_unexplained_share(draw[included]) for draw in controls]))
    return AdditivityStatistics(unexplained, floor, control, excess=unexplained - floor, gain=control - unexplained)


def _with_intervals(
    values: AdditivityStatistics, variances: np.ndarray, pair_count: int, family_count: int
) -> dict[str, Metric]:
    degrees_of_freedom = pair_count - family_count
    return {
        name: Metric.of(value, *t_bounds(value, standard_error, degrees_of_freedom, CAUTIOUS_TAIL), n=pair_count)
        for name, value, standard_error in zip(values._fields, values, np.sqrt(variances), strict=True)
    }


def mean_metrics(estimates: list[FamilyEstimate]) -> dict[str, Metric]:
    """Average the statistics over the families, each with the same weight."""
    means = AdditivityStatistics(*np.mean([estimate.statistics for estimate in estimates], axis=0))
    variances = np.mean([estimate.variances for estimate in estimates], axis=0) / len(estimates)
    pair_count = sum(len(estimate.pairs) for estimate in estimates)
    return _with_intervals(means, variances, pair_count, family_count=len(estimates))


def _families_table(estimates: list[FamilyEstimate]) -> pd.DataFrame:
    rows = []
    for estimate in estimates:
        pair_count = len(estimate.pairs)
        metrics = _with_intervals(estimate.statistics, estimate.variances, pair_count, family_count=1)
        rows.append({"family": estimate.name, "pairs": pair_count, **metric_cells(metrics)})
    return pd.DataFrame(rows)


def _pairs_table(estimates: list[FamilyEstimate], word_counts: Counter[str]) -> pd.DataFrame:
    rows = []
    for estimate in estimates:
        for (first, second), unexplained in zip(estimate.pairs, estimate.unexplained_by_pair, strict=True):
            rows.append((estimate.name, first, second, word_counts[first], word_counts[second], unexplained))
    return pd.DataFrame(rows, columns=["family", "first", "second", "first_count", "second_count", "unexplained"])


def _dropped_pairs_notes(listed: Families, used: Families) -> list[str]:
    dropped = []
    for name, pairs in listed.items():
        used_pairs = used.get(name, [])
        dropped += [f"{pair.first}/{pair.second}" for pair in pairs if pair not in used_pairs]
    if not dropped:
        return []
    return [f"Too rare, or in a family left with too few pairs: {', '.join(dropped)}."]
