"""The options and metrics of `correlate`, `regress` and `predict`."""

from dataclasses import dataclass

from holdsup.engine.spec import Method, MethodConfig, option
from holdsup.errors import HoldsupError
from holdsup.results import Result

# The scores that are correlated, each with the suffix of its metrics.
SCORE_SUFFIXES = {"causality": "", "hard_causality": "_hard"}
# Their gains over their floors have all the correlations too.
GAIN_SUFFIXES = {"causality_gain": "_gain", "hard_causality_gain": "_hard_gain"}
CORRELATED_SUFFIXES = SCORE_SUFFIXES | GAIN_SUFFIXES
# Relations of these types are not pooled with factual ones, or with each other.
TYPES_APART = ("commonsense", "linguistic", "bias")
# The counts that are predicted, each with the prefix of its metrics.
TARGET_PREFIXES = {"object_count": "", "pair_count": "pair_"}

# Each of these is reported for each score and each gain, with its suffix.
CORRELATIONS = {
    "r_pair": "Pearson's r of {} with ln mean pair count, over all points.",
    "r_subject": "The same with ln mean subject count.",
    "r_object": "The same with ln mean object count.",
    "r_accuracy": "The same with accuracy.",
    "r_pair_minus_subject": "r_pair less r_subject.",
    "r_pair_minus_object": "r_pair less r_object.",
    "r_within": "r_pair with both variables centred per checkpoint, which removes training time.",
    "r_given_accuracy": "r_pair controlling for checkpoint and accuracy.",
    "r_partial": "r_pair controlling for checkpoint, accuracy and both ln term counts.",
    "spearman_pair": "Spearman's rho of {} with pair count.",
    "spearman_subject": "The same with subject count.",
    "spearman_object": "The same with object count.",
    "spearman_accuracy": "The same with accuracy.",
    **{f"r_pair_{type}": f"r_pair over the {type} relations, which the others leave out." for type in TYPES_APART},
}
# So is each of these, which are over single facts.
FACT_CORRELATIONS = {
    "r_fact": "Pearson's r over facts of {} with ln(1 + pair count), both centred within relation and checkpoint.",
    "r_fact_given_accuracy": "r_fact controlling for the fact's accuracy.",
}
METRICS_PER_GAIN = {
    **CORRELATIONS,
    **FACT_CORRELATIONS,
    "size_slope": "Given several models, the slope of {} on ln parameters, over facts whose counts are equal.",
}
COUNT_DIFFERENCES = {
    "r_pair_hard_count_difference": "Given two counts, r_pair_hard by the first less that by the second.",
    "r_fact_hard_count_difference": "Given two counts, r_fact_hard by the first less that by the second.",
}
# Each of these is reported for each score.
METRICS_PER_SCORE = {
    **CORRELATIONS,
    "threshold": "The least count, on a grid of 0.1 in ln, at or above which mean {} exceeds 0.9.",
    "threshold_crossing": "The count at which an isotonic fit of {} reaches 0.9.",
    "accuracy_gap": "Mean absolute difference of accuracy and {}, at the last checkpoint.",
    "threshold_size_slope": "Given several models, the slope of ln threshold_crossing on ln parameters.",
}


@dataclass(frozen=True)
class CorrelateConfig(MethodConfig):
    """The options of `correlate`."""

    lre: tuple[Result, ...] = option("LRE entries.", positional=True, parent="lre", ordered=False)
    counts: tuple[Result, ...] = option(
        "A count entry. Each model takes its own run's count, or else the first. A second is compared with that.",
        parent="count",
    )
    seed: int = option("Has no effect. Stored entries name it.", 0, minimum=0, affects_result=False)


CORRELATE = Method(
    name="correlate",
    kind="correlation",
    version=3,
    config=CorrelateConfig,
    implementation="holdsup.engine.methods.analysis.correlation:run_correlate",
    summary="Correlate LRE scores with counts, and find the threshold.",
    example="holdsup correlate kind:lre --counts kind:count --attach THEORY-001",
    headline=(
        "r_pair",
        "r_within_hard_gain",
        "r_given_accuracy_hard_gain",
        "r_fact_hard",
        "threshold_crossing",
        "size_slope_hard",
        "threshold_size_slope",
    ),
    metrics={
        "points": "Points used; a point is a relation at a checkpoint.",
        "points_left_out": "Points with no mean count above 0, with no causality, or with an earlier one's weights.",
        "relations": "Relations among the points used.",
        "facts": "Facts that r_fact is over.",
        "facts_left_out": "Scored facts with an unknown pair count, or with no causality.",
        **{name: meaning.format("causality") for name, meaning in (METRICS_PER_SCORE | METRICS_PER_GAIN).items()},
        **{f"{name}_hard": f"{name} for hard causality." for name in METRICS_PER_SCORE | METRICS_PER_GAIN},
        **{f"{name}_gain": f"{name} for causality less its floor." for name in METRICS_PER_GAIN},
        **{f"{name}_hard_gain": f"{name} for hard causality less its floor." for name in METRICS_PER_GAIN},
        "count_slope": "Given two counts, the slope of the first's ln pair counts on the second's.",
        "count_r": "Given two counts, Pearson's r of their ln pair counts, over the facts that both find.",
        **COUNT_DIFFERENCES,
    },
)

# Each of these is reported for the object's count, and again with the prefix `pair_` for the pair's.
METRICS_PER_TARGET = {
    "within_10x": "Share of held-out object counts predicted within a factor of 10, from LRE features.",
    "within_10x_lm": "The same from the model's log probability and accuracy alone.",
    "within_10x_gain": "within_10x less within_10x_lm.",
    "within_10x_mean": "Baseline: always the mean training ln count.",
    "within_10x_random": "Baseline: a random training count.",
    "mae": "Mean absolute error of the object's ln count, from LRE features.",
    "mae_lm": "The same from the model's log probability and accuracy alone.",
    "mae_gain": "mae_lm less mae, so that more is better.",
    "mae_mean": "Baseline: always the mean training ln count.",
    "mae_random": "Baseline: a random training count.",
}


@dataclass(frozen=True)
class RegressConfig(MethodConfig):
    """The options of `regress`."""

    lre: tuple[Result, ...] = option("LRE entries of one model.", positional=True, parent="lre", ordered=False)
    counts: tuple[Result, ...] = option("The count entry of that model's data.", parent="count", ordered=False)
    step: int | None = option("The checkpoint to use. The last, by default.", None, minimum=0)
    tokens: float | None = option("Tokens that the model had seen, where the count is not exact.", None, minimum=1)
    test: tuple[Result, ...] = option(
        "LRE entries of another model, to score the forests on.", (), parent="lre", ordered=False
    )
    test_counts: tuple[Result, ...] = option(
        "The count entry of the other model's data.", (), parent="count", ordered=False
    )
    test_tokens: float | None = option("Tokens that the other model had seen.", None, minimum=1)
    seed: int = option("Seeds the forests.", 0, minimum=0)

    def validate(self) -> None:
        """Require one count entry for each model."""
        test_counts_needed = 1 if self.test else 0
        if len(self.counts) > 1 or len(self.test_counts) != test_counts_needed:
            raise HoldsupError("each model needs one count", "Give one --counts, and one --test-counts with --test.")


REGRESS = Method(
    name="regress",
    kind="regression",
    version=3,
    config=RegressConfig,
    implementation="holdsup.engine.methods.analysis.regression:run_regress",
    summary="Test how well LRE scores predict counts, on held-out relations.",
    example="holdsup regress kind:lre --counts kind:count",
    headline=("within_10x", "within_10x_lm", "mae", "mae_gain"),
    metrics=METRICS_PER_TARGET | {f"pair_{name}": f"{name} for the pair's count." for name in METRICS_PER_TARGET},
)


@dataclass(frozen=True)
class PredictConfig(MethodConfig):
    """The options of `predict`."""

    lre: tuple[Result, ...] = option(
        "LRE entries of a model whose data is unknown.", positional=True, parent="lre", ordered=False
    )
    regression: Result = option("The regression entry to predict from.", parent="regression")
    tokens: float | None = option(
        "Tokens that the model has seen. By default, as many as the regression's.", None, minimum=1
    )
    seed: int = option("Seeds the forests.", 0, minimum=0)


PREDICT = Method(
    name="predict",
    kind="prediction",
    version=3,
    config=PredictConfig,
    implementation="holdsup.engine.methods.analysis.prediction:run_predict",
    summary="Estimate counts for a model whose training data is unknown.",
    example="holdsup predict kind:lre --regression kind:regression --tokens 1e7",
    headline=("median_count", "error_factor", "expected_within_10x"),
    metrics={
        "facts": "Facts with an estimate.",
        "median_count": "The median estimated object count.",
        "error_factor": "The factor within which 95% of object counts should lie, from the held-out errors.",
        "expected_within_10x": "The regression's within_10x.",
        "pair_median_count": "median_count for pairs.",
        "pair_error_factor": "error_factor for pairs.",
        "pair_expected_within_10x": "The regression's pair_within_10x.",
    },
)
