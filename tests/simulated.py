"""Planted studies whose true values are known, to count how often each interval that we print misses them.

A scenario draws one study from a generator, and returns the metrics that the engine gives it.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, ndtr, ndtri

from holdsup.engine.methods.analysis import by_fact, estimates, model_size, prediction, regression, two_counts
from holdsup.engine.methods.analysis.features import LRE_FEATURES
from holdsup.engine.methods.attributes import additivity, probe
from holdsup.engine.methods.attributes.families import WordPair
from holdsup.engine.methods.lre import summary
from holdsup.engine.methods.lre.floors import with_gains
from holdsup.engine.methods.lre.spec import SCORES
from holdsup.engine.methods.training.effects import EFFECTS, mean_effects
from holdsup.metrics import Metric

POPULATION = 100_000  # units from which a true value is taken


class Scenario(NamedTuple):
    """One way to draw studies."""

    name: str
    draw: Callable  # given a generator, returns metrics by name
    truth: Callable | None = None  # the same for true values. Without it, they are the means over all the studies.


def miss_rates(scenario, runs, seed=0):
    """Return a row for each metric: the shares of studies with an interval, with one too high and with one too low."""
    rng = np.random.default_rng(seed)
    studies = [scenario.draw(rng) for _ in range(runs)]
    truths = scenario.truth(rng) if scenario.truth else None
    rows = {}
    for name in studies[0]:
        value, low, high = np.array([study[name][:3] for study in studies], float).T
        truth = truths[name] if truths else np.nanmean(value)
        rows[name] = {
            "given": np.isfinite(low).mean(),
            "too_high": (low > truth).mean(),
            "too_low": (high < truth).mean(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


# correlate

SCORE_SHAPES = {
    "normal": lambda latent: 0.5 + 0.1 * latent,
    "saturating": lambda latent: expit(2.5 * latent + 1),
    "mostly near 0": lambda latent: expit(2 * latent - 2),
}


def draw_points(rng, relations, checkpoints, r, shape):
    """Return points whose latent score correlates at r with ln pair count. A relation's points go together."""

    def normal():
        return 0.9 * rng.normal(size=(relations, 1)) + 0.19**0.5 * rng.normal(size=(relations, checkpoints))

    count = normal()
    latent = r * count + (1 - r * r) ** 0.5 * normal()
    relation, step = np.indices(count.shape)
    time = 0.3 * (step - step.mean())
    columns = {
        "relation": relation,
        "step": step,
        "causality": SCORE_SHAPES[shape](latent + time),
        "accuracy": expit(latent + count + normal() + time),
        "pair_count": np.exp(5 + count + time),
        "subject_count": np.exp(8 + count + time + normal()),
        "object_count": np.exp(8 + count + time + 0.5 * normal()),
    }
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def partial_r(y, x, *controls):
    """Return Pearson's r after regressing the controls out of both variables."""
    design = np.column_stack([np.ones(len(y)), *controls])
    return np.corrcoef([values - design @ np.linalg.lstsq(design, values)[0] for values in (y, x)])[0, 1]


def plain_correlations(points):
    """Return the correlations of causality that `correlate` gives, by numpy and scipy."""
    y = points.causality
    variables = {name: np.log(points[f"{name}_count"]) for name in ("pair", "subject", "object")}
    pair, subject, object_ = variables.values()
    steps = pd.get_dummies(points.step).to_numpy(float)
    values = {}
    for name, x in (variables | {"accuracy": points.accuracy}).items():
        values[f"r_{name}"] = stats.pearsonr(y, x).statistic
        values[f"spearman_{name}"] = stats.spearmanr(y, x).statistic
    return values | {
        "r_pair_minus_subject": values["r_pair"] - values["r_subject"],
        "r_pair_minus_object": values["r_pair"] - values["r_object"],
        "r_within": partial_r(y, pair, steps),
        "r_given_accuracy": partial_r(y, pair, steps, points.accuracy),
        "r_partial": partial_r(y, pair, steps, points.accuracy, subject, object_),
        "accuracy_gap": abs(points.accuracy - y)[points.step == points.step.max()].mean(),
    }


def correlations(relations, checkpoints, r, shape):
    """Correlations, their differences, and the gap to accuracy."""

    def draw(rng):
        points = draw_points(rng, relations, checkpoints, r, shape)
        gap = estimates.accuracy_gap(points, "causality")
        return estimates.correlation_metrics(points, "causality") | {"accuracy_gap": gap}

    def truth(rng):
        return plain_correlations(draw_points(rng, POPULATION, checkpoints, r, shape))

    return Scenario(f"{relations} relations, {checkpoints} checkpoints, r {r}, {shape}", draw, truth)


# The numbers of scored facts in each relation.
VERY_UNEQUAL = [1000, 400, 150, 80, 40, 30, 20, 16, 12, 10, 8, 6]
RELATION_SIZES = {
    "12 small": [12] * 12,
    "12 unequal": [212, 212, 130, 125, 108, 104, 79, 60, 51, 46, 35, 35],
    "12 very unequal": VERY_UNEQUAL,
    "24 very unequal": VERY_UNEQUAL * 2,
    "6 unequal": [200, 100, 40, 20, 12, 8],
}
POPULATION_FACTS = 3_000_000


def relation_of_facts(sizes, facts=0):
    """Return the relation of each fact. The sizes are repeated until there are about this many facts."""
    sizes = np.tile(RELATION_SIZES[sizes], max(1, facts // sum(RELATION_SIZES[sizes])))
    return np.repeat(np.arange(len(sizes)), sizes)


def draw_facts(rng, relation, slope, slope_spread, level):
    """Return facts that score 0 or 1. Relations differ in their level, in their slope on count, and in its spread."""

    def by_relation(mean, deviation):
        return rng.normal(mean, deviation, relation.max() + 1)[relation]

    count, knowledge, chance, miscount = rng.normal(size=(4, len(relation)))
    latent = by_relation(level, 0.8) + by_relation(slope, slope_spread) * count + 0.6 * knowledge + 0.8 * chance
    ln_count = by_relation(10, 1) + np.exp(by_relation(0, 0.3)) * count
    columns = {
        "hard_causality": (latent > 0) * 1.0,
        "accuracy": rng.binomial(5, expit(by_relation(0, 1) + count + knowledge)) / 5,
        "pair_count": np.exp(ln_count),
        "second": np.exp(ln_count + np.exp(by_relation(-0.7, 0.3)) * miscount),
    }
    return pd.DataFrame({"relation": relation, "step": 0, "first": columns["pair_count"], **columns})


def plain_fact_r(facts, score="hard_causality", count="pair_count", controls=()):
    """Return r over facts as it is defined, by pandas and numpy."""
    values = facts[[score, *controls]].assign(ln_count=np.log1p(facts[count])).dropna()
    centred = values - values.groupby([facts.relation, facts.step]).transform("mean")
    return partial_r(centred[score], centred.ln_count, *(centred[name] for name in controls))


def fact_correlations(sizes, slope, slope_spread, level):
    """Correlations over facts, and their difference under two counts."""

    def draw(rng):
        facts = draw_facts(rng, relation_of_facts(sizes), slope, slope_spread, level)
        difference = two_counts.fact_difference(facts)
        return by_fact.correlation_metrics(facts, "hard_causality") | {"r_fact_hard_count_difference": difference}

    def truth(rng):
        facts = draw_facts(rng, relation_of_facts(sizes, POPULATION_FACTS), slope, slope_spread, level)
        r = plain_fact_r(facts)
        return {
            "r_fact": r,
            "r_fact_given_accuracy": plain_fact_r(facts, controls=["accuracy"]),
            "r_fact_hard_count_difference": r - plain_fact_r(facts, count="second"),
        }

    return Scenario(f"{sizes} relations, slope {slope} ± {slope_spread}, level {level}", draw, truth)


def count_agreements(sizes):
    """The slope of one count on another and their r, where the facts of a relation share their errors."""
    relation = relation_of_facts(sizes)

    def normal(rng):
        return rng.normal(size=relation.max() + 1)[relation] + rng.normal(size=len(relation))

    def draw(rng):
        x = 6 + 1.5 * normal(rng)
        y = 0.9 * x + 0.4 * normal(rng)
        facts = pd.DataFrame({"relation": relation, "units_first": np.exp(y), "units_second": np.exp(x)})
        return two_counts.agreement_metrics(facts)

    truth = {"count_slope": 0.9, "count_r": 0.9 * 1.5 / np.hypot(0.9 * 1.5, 0.4)}
    return Scenario(f"{sizes} relations", draw, lambda rng: truth)


def pair_differences(relations, miscount, shape):
    """The difference that a second, noisier count makes to r over relations."""

    def points(rng, size):
        drawn = draw_points(rng, size, 1, 0.5, shape)
        second = drawn.pair_count * rng.lognormal(0, miscount, size)
        return drawn.assign(hard_causality=drawn.causality, first=drawn.pair_count, second=second)

    def draw(rng):
        return {"r_pair_hard_count_difference": two_counts.pair_difference(points(rng, relations))}

    def truth(rng):
        drawn = points(rng, POPULATION)
        first, second = (partial_r(drawn.hard_causality, np.log(drawn[side])) for side in ("first", "second"))
        return {"r_pair_hard_count_difference": first - second}

    return Scenario(f"{relations} relations, miscount {miscount}, {shape}", draw, truth)


def size_slopes(relations, level, slope):
    """The slope of a share on ln parameters over four models, where relations differ in size, level and slope."""
    ln_parameters = np.log([70e6, 135e6, 160e6, 410e6])
    centred = ln_parameters - ln_parameters.mean()

    def scores(rng, size):
        latent = rng.normal(level, 1.5, (size, 1)) + rng.normal(slope, 0.5, (size, 1)) * centred
        facts = rng.choice(VERY_UNEQUAL, (size, 1))
        return rng.binomial(facts, expit(latent + rng.normal(0, 0.5, latent.shape))) / facts

    def draw(rng):
        return {"size_slope": model_size.mean_slope(scores(rng, relations), ln_parameters)}

    def truth(rng):
        return {"size_slope": np.polyfit(ln_parameters, scores(rng, POPULATION).mean(axis=0), 1)[0]}

    return Scenario(f"{relations} relations, level {level}, slope {slope}", draw, truth)


def threshold_slopes(models):
    """The slope of threshold on size, with skewed errors that are greater in small models."""
    sizes = pd.Series(4.0 ** np.arange(models))

    def draw(rng):
        errors = (rng.gamma(4, size=models) - 4) * np.linspace(0.3, 0.15, models)
        return {"threshold_size_slope": estimates.threshold_size_slope(sizes, sizes**-0.5 * np.exp(errors))}

    return Scenario(f"{models} models", draw, lambda rng: {"threshold_size_slope": -0.5})


# lre


def relation_means(relations, shape):
    """The LRE's metrics: means over relations, of which many are near their floor or near 1."""
    shares = {"mostly near 0": (0.3, 1.5), "mostly near 1": (2, 0.3), "at both ends": (0.2, 0.2)}[shape]

    def table(rng, size):
        floor = rng.beta(0.5, 5, size)
        scores = dict.fromkeys(SCORES, rng.binomial(30, floor) / 30)
        scores["hard_causality"] = rng.binomial(30, floor + (1 - floor) * rng.beta(*shares, size)) / 30
        scores["lm_logprob"] = -rng.gamma(2, 2, size)
        return with_gains(pd.DataFrame(scores))

    names = ["hard_causality", "hard_causality_gain", "lm_logprob"]

    def draw(rng):
        drawn = table(rng, relations)
        return {name: summary.mean_metric(drawn, name) for name in names}

    return Scenario(f"{relations} relations, {shape}", draw, lambda rng: table(rng, POPULATION).mean().to_dict())


def one_relation(subjects, trials, level, spread):
    """One relation's own scores. An edit's success depends on the examples, its subject, its target and chance."""
    targets = 10 if subjects <= 24 else 1

    def draw(rng):
        as_subject = rng.normal(size=subjects)
        as_target = 0.5 * as_subject + 0.75**0.5 * rng.normal(size=subjects)
        own = np.arange(subjects)[:, None]
        target = (own + rng.integers(1, subjects, (trials, subjects, targets))) % subjects
        of_facts = 0.4 * as_subject[own] + 0.7 * as_target[target] + 0.35**0.5 * rng.normal(size=target.shape)
        latent = spread * rng.normal(size=(trials, 1, 1)) + (1 - spread**2) ** 0.5 * of_facts
        trial, subject = np.indices((trials, subjects)).reshape(2, -1)
        columns = dict.fromkeys(SCORES, (rng.random(target.shape) < 0.04).mean(2).ravel())
        columns["hard_causality_random_edit"] = np.zeros(len(trial))
        columns["hard_causality"] = (latent < ndtri(level)).mean(2).ravel()
        columns["faithfulness"] = (latent[..., 0] < ndtri(level)).ravel() * 1.0
        metrics = summary.relation_metrics(pd.DataFrame({"trial": trial, "subject": subject, **columns}))
        return {name: metrics[name] for name in ("hard_causality", "hard_causality_gain", "faithfulness")}

    truth = {"hard_causality": level, "hard_causality_gain": level - 0.04, "faithfulness": level}
    return Scenario(f"{subjects} subjects, {trials} trials, at {level}, spread {spread}", draw, lambda rng: truth)


# regress and predict


def draw_counted_facts(rng, relations, signal, prefix=""):
    """Return 8 facts of each relation, whose features are noisy views of a count that is mostly their relation's."""
    relation = np.repeat(np.arange(relations), 8)

    def normal():
        return 0.85 * rng.normal(size=relations)[relation] + 0.53 * rng.normal(size=len(relation))

    count = normal()
    features = {name: (signal if "causality" in name else 0.5) * count + normal() for name in LRE_FEATURES}
    names = [f"{prefix}{number}" for number in range(len(relation))]
    labels = {"relation": [f"{prefix}{number}" for number in relation], "subject": names, "object": names}
    return pd.DataFrame({**labels, **features, "object_count": np.exp(8 + 2 * count)})


def regressions(relations, signal):
    """The scores of real forests on held-out relations, and the bounds that they give a new count."""

    def draw(rng):
        facts = draw_counted_facts(rng, relations, signal)
        result = regression.evaluate_target(facts, facts, "object_count", ln_token_ratio=0, seed=rng.integers(2**31))
        metrics = dict(result.metrics)

        new_fact = draw_counted_facts(rng, 1, signal, prefix="new")[:1]
        (estimate,) = prediction.estimate_counts(facts, new_fact, "object_count", seed=0)
        error = np.log(estimate / new_fact.object_count[0])
        margin = np.log(prediction.prediction_factor(result.tables["predictions"]))
        metrics["error of predict"] = Metric.of(0, error - margin, error + margin)  # so that the truth is 0
        return metrics

    return Scenario(f"{relations} relations, signal {signal}", draw)


# intervene


def interventions(seeds, shape):
    """The difference between two arms' shares, paired by seed."""
    lower, higher = {
        "no effect": ((6, 3), (6, 3)),
        "from the floor": ((2, 14), (9, 1)),
        "near the ceiling": ((3, 1), (12, 1)),
    }[shape]

    def effects(rng, size):
        return (rng.binomial(120, rng.beta(*higher, size)) - rng.binomial(120, rng.beta(*lower, size))) / 120

    def draw(rng):
        return {"effect": mean_effects(pd.DataFrame(dict.fromkeys(EFFECTS, effects(rng, seeds))))["effect"]}

    return Scenario(f"{seeds} seeds, {shape}", draw, lambda rng: {"effect": effects(rng, POPULATION).mean()})


# probe


def draw_attributes(rng, relations, level, slope):
    """Return from 1 to 8 attributes of each relation, which share much of their count and their noise."""
    relation = np.repeat(np.arange(relations), rng.integers(1, 9, relations))

    def normal():
        return 0.8 * rng.normal(size=relations)[relation] + 0.6 * rng.normal(size=len(relation))

    count = normal()
    columns = {
        "auc": ndtr(level + slope * count + 0.4 * normal()),
        "auc_shuffled": ndtr(0.25 * rng.normal(size=len(relation))),
        "auc_untrained": ndtr(0.2 + 0.25 * normal()),
        "count": np.exp(6 + count),
        "correlation": expit(normal() + 0.5 * count),
    }
    return pd.DataFrame({"relation": relation, **columns})


def probes(relations, level, slope):
    """Mean AUCs, and their correlations with count."""

    def draw(rng):
        metrics = probe.summarise(draw_attributes(rng, relations, level, slope))
        del metrics["attributes"]
        return metrics

    def truth(rng):
        table = draw_attributes(rng, POPULATION, level, slope)
        ln_count = np.log(table["count"])
        return table.mean().to_dict() | {
            "auc_gain": (table.auc - table.auc_untrained).mean(),
            "r_count": partial_r(table.auc, ln_count),
            "r_correlation": partial_r(table.auc, table.correlation),
            "r_correlation_partial": partial_r(table.auc, table.correlation, ln_count),
        }

    return Scenario(f"{relations} relations, AUC about {ndtr(level):.2f}, slope {slope}", draw, truth)


# additivity


def families(sizes, own_share):
    """Families of these sizes, whose pairs differ in frequency, and shift their contexts partly in their own way."""
    contexts = [f"context{number}" for number in range(200)]
    shared_shifts = np.random.default_rng(0).normal(size=(len(sizes), len(contexts)))

    def estimate(rng, size, shared_shift):
        shape = (1 + additivity.CONTROL_DRAWS, size, len(contexts))  # the family, and then its controls
        shifts = rng.normal(size=shape)
        shifts[0] = own_share**0.5 * shifts[0] + (1 - own_share) ** 0.5 * shared_shift
        ln_rates = rng.normal(1, 1, (size, 1)) + rng.normal(0, 0.5, shape)
        rates = np.exp(np.stack([ln_rates, ln_rates + 0.7 * shifts], axis=2)).reshape(-1, len(contexts))
        words = np.arange(len(rates)).astype(str)
        counts = additivity.CooccurrenceCounts(rng.poisson(rates / 2, (2, *rates.shape)), words.tolist(), contexts)
        own_words, *controls = words.reshape(len(shifts), -1).tolist()
        pairs = [WordPair(*own_words[start : start + 2]) for start in range(0, 2 * size, 2)]
        return additivity.estimate_family("family", pairs, controls, counts, smoothing=0.5)

    def draw(rng):
        return additivity.mean_metrics(list(map(partial(estimate, rng), sizes, shared_shifts)))

    return Scenario(f"families of {sizes} pairs, own share {own_share}", draw)


def every(scenario, *settings):
    """Return a scenario for each combination of the settings."""
    return [scenario(*combination) for combination in product(*settings)]


SCENARIOS = {
    "lre, mean over relations": every(
        relation_means, [2, 5, 12, 24], ["mostly near 0", "mostly near 1", "at both ends"]
    ),
    "lre, one relation": every(one_relation, [16, 100], [3, 5], [0.1, 0.5, 0.9], [0.15, 0.5]),
    "correlate": every(correlations, [6, 8, 12, 24], [1, 4], [0, 0.5, 0.8], SCORE_SHAPES),
    "correlate, slopes": every(threshold_slopes, [3, 4, 8]) + every(size_slopes, [6, 12, 24], [-2.5, 0], [0, 0.6]),
    "correlate, by fact": every(fact_correlations, RELATION_SIZES, [0, 0.8], [0, 0.3], [0, -1.8]),
    "correlate, two counts": every(count_agreements, RELATION_SIZES)
    + every(pair_differences, [6, 12, 24], [0.3, 1], SCORE_SHAPES),
    "regress and predict": every(regressions, [5, 12], [0, 1.5]),
    "intervene": every(interventions, [5, 6, 12], ["no effect", "from the floor", "near the ceiling"]),
    "probe": every(probes, [4, 6, 12, 24], [0, 2], [0, 0.5]),
    "additivity": every(families, [(4,), (6,), (12,), (4, 6, 12)], [0, 0.5, 1]),
}
