"""If PMI is additive, PMI(a, c) - PMI(a', c) is the same for every pair of a family. How far is it from that?"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from holdsup.engine.corpora.corpus import open_corpus
from holdsup.engine.methods.attributes import figures
from holdsup.engine.methods.attributes.contexts import cooccurrence, frequencies
from holdsup.engine.methods.attributes.families import Families, read_families
from holdsup.engine.methods.attributes.spec import AdditivityConfig
from holdsup.engine.sampling import metric_table, with_t_interval
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.results import Result

MIN_COUNT = 10
MIN_PAIRS = 4
CONTROLS = 10  # matched families drawn for each real one
NEAREST = 20  # a matched word is one of this many closest in frequency, beyond those already taken
STATISTICS = ("unexplained", "floor", "control", "excess", "gain")


def _differences(counts: np.ndarray, smoothing: float) -> np.ndarray:
    """[pairs, 2, contexts] counts as centred PMI differences. The words' and contexts' own totals cancel."""
    logs = np.log(counts + smoothing)
    differences = logs[..., 0, :] - logs[..., 1, :]
    return differences - differences.mean(-1, keepdims=True)


def unexplained(differences: np.ndarray) -> float:
    """By the mean of the other pairs."""
    others = (differences.sum(0) - differences) / (len(differences) - 1)
    return ((differences - others) ** 2).sum() / (differences**2).sum()


def _noise(halves: np.ndarray, smoothing: float) -> np.ndarray:
    """Each pair's sampling variance in the whole corpus, from its counts [2, pairs, 2, contexts] in the halves.

    The halves' squared difference estimates a count's variance, and the logarithm's last step carries that over.
    Taking logarithms of each half first would find only about half of the noise in cells that are mostly empty.
    """
    whole = halves.sum(0)
    # How much of a word falls in each half is no noise in its PMI, since centring takes that out.
    share = (halves[0].sum(-1, keepdims=True) + 0.5) / (whole.sum(-1, keepdims=True) + 1)
    variances = (halves[0] - share * whole) ** 2 / (share * (1 - share))
    counts = np.maximum(whole, 1) + smoothing
    return (variances * np.log(counts / (counts - 1)) ** 2).sum((1, 2))


def _statistics(own: np.ndarray, noise: np.ndarray, matched: Sequence[np.ndarray], among: np.ndarray) -> np.ndarray:
    n, left = among.sum(), unexplained(own[among])
    floor = noise[among].sum() * n / (n - 1) / (own[among] ** 2).sum()  # the others' mean has noise of its own
    control = np.mean([unexplained(each[among]) for each in matched])
    return np.array([left, floor, control, left - floor, control - left])


def _matches(
    pairs: list[tuple[str, str]], counts: Counter[str], outside: list[str], rng: np.random.Generator
) -> list[list[str]]:
    words, sizes = [word for pair in pairs for word in pair], np.log([counts[word] for word in outside])
    near = [
        np.argsort(abs(sizes - np.log(counts[word])), kind="stable")[: NEAREST + len(words)].tolist() for word in words
    ]
    families = []
    for _ in range(CONTROLS):
        taken: dict[int, None] = {}
        for candidates in near:
            taken[rng.choice([i for i in candidates if i not in taken][:NEAREST])] = None
        families.append([outside[i] for i in taken])
    return families


def run_additivity(config: AdditivityConfig, work: Path | None = None) -> Result:
    given, corpus, rng = read_families(config), open_corpus(config), np.random.default_rng(config.seed)
    listed = {word for pairs in given.values() for pair in pairs for word in pair}
    counts, total = frequencies(corpus, listed, MIN_COUNT // 2)
    usable: Families = {
        name: [p for p in pairs if min(counts[p[0]], counts[p[1]]) >= MIN_COUNT] for name, pairs in given.items()
    }
    families = {name: pairs for name, pairs in usable.items() if len(pairs) >= MIN_PAIRS}
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    outside = [word for word in ranked if word not in listed]
    if not families or len(outside) < NEAREST + 2 * max(map(len, families.values())):
        cause = (
            f"no family has {MIN_PAIRS} pairs whose words occur {MIN_COUNT} times, and other words to match them with"
        )
        raise HoldsupError(cause, "Use a larger corpus, or commoner words.", config.families)
    matched = {name: _matches(pairs, counts, outside, rng) for name, pairs in families.items()}
    rows = sorted(listed.union(*(words for draws in matched.values() for words in draws)))
    contexts, row_of = ranked[: config.contexts], {word: i for i, word in enumerate(rows)}
    table = cooccurrence(corpus, rows, contexts, config.window, rng)

    def cells(words: list[str], family: list[str]) -> np.ndarray:
        kept = ~np.isin(contexts, [*words, *family])
        return table[:, [row_of[word] for word in words]][..., kept].reshape(2, len(words) // 2, 2, -1)

    values, variances, details = [], [], []
    for name, pairs in families.items():
        words, n = [word for pair in pairs for word in pair], len(pairs)
        halves = cells(words, words)
        own, noise = _differences(halves.sum(0), config.smoothing), _noise(halves, config.smoothing)
        controls = [_differences(cells(draw, words).sum(0), config.smoothing) for draw in matched[name]]
        values.append(_statistics(own, noise, controls, np.ones(n, bool)))
        variances.append(
            (n - 1) * np.var([_statistics(own, noise, controls, among) for among in ~np.eye(n, dtype=bool)], 0)
        )
        left = ((own - (own.sum(0) - own) / (n - 1)) ** 2).sum(1) / (own**2).sum(1)
        details += [(name, a, b, counts[a], counts[b], share) for (a, b), share in zip(pairs, left, strict=True)]

    sizes = [len(pairs) for pairs in families.values()]
    summary = pd.DataFrame(
        {"family": name, "pairs": n} | metric_table(_metrics(value, variance, n, n - 1))
        for name, n, value, variance in zip(families, sizes, values, variances, strict=True)
    )
    metrics = {"words": Metric.of(total), "families": Metric.of(len(families))}
    metrics |= _metrics(np.mean(values, 0), np.mean(variances, 0) / len(sizes), sum(sizes), sum(sizes) - len(sizes))
    pairs_table = pd.DataFrame(
        details, columns=["family", "first", "second", "first_count", "second_count", "unexplained"]
    )
    dropped = [f"{a}/{b}" for name, pairs in given.items() for a, b in pairs if (a, b) not in families.get(name, ())]
    notes = [f"Too rare, or in a family left with too few pairs: {', '.join(dropped)}."] if dropped else []
    tables = {"families": summary, "pairs": pairs_table}
    return Result(metrics, {"corpus": corpus.name}, tables, {"families": figures.families(summary)}, notes)


def _metrics(values: np.ndarray, variances: np.ndarray, n: int, freedom: int) -> dict[str, Metric]:
    """With jackknife intervals over pairs. A bootstrap would let a pair be explained by its own copy."""
    each = zip(STATISTICS, values, np.sqrt(variances), strict=True)
    return {name: with_t_interval(value, error, freedom, n) for name, value, error in each}
