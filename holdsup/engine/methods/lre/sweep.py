"""Sweeping layer, rank and beta for one relation on one checkpoint.

The plain scores are cross-fitted: each half of the test facts is scored with the choice that was best on the other
half. The `_tuned` scores use the choice that is best on all the facts, as in the papers.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from holdsup.engine.methods.lre.answers import Causality
from holdsup.engine.methods.lre.fit import Lre
from holdsup.engine.methods.lre.grid import BETAS, GridChoice
from holdsup.engine.methods.lre.plan import SweepPlan
from holdsup.engine.methods.lre.scoring import RelationScorer
from holdsup.engine.methods.lre.spec import SCORES, LreConfig
from holdsup.engine.models.model import Model
from holdsup.engine.relations import Relation

TIE_DECIMALS = 12  # means are rounded before they are compared, so that a tie is a tie whatever the order of summing

Columns = dict[str, np.ndarray]  # columns of the table `facts`, by name


@dataclass
class SweepResult:
    """Holds the tables of one sweep, and its best map."""

    tables: dict[str, pd.DataFrame]  # facts, edits, examples, grid, betas
    tuned_map: Lre | None  # chosen on all the test facts; None if none of them has a target


def sweep(model: Model, relation: Relation, config: LreConfig, trial: int = 0) -> SweepResult:
    """Fit and score a relation's maps over the whole grid. Raise TooFewFacts if the relation cannot be scored."""
    scorer = RelationScorer(model, relation, config, trial)
    plan = scorer.plan
    edit_success = scorer.edit_over_grid()  # [facts, slots, layers, ranks]
    grid = scorer.mean_over_targets(edit_success, plan.all_indices)  # [facts, layers, ranks]

    columns = _empty_columns(len(plan.facts))
    accuracy = scorer.accuracy()
    columns["accuracy"] = accuracy.match
    columns["lm_logprob"] = accuracy.logprob

    # Each edit's success at the layer and rank that were chosen for its fact: [facts, slots].
    chosen_success = Causality(soft=np.full(plan.targets.shape, np.nan), hard=np.full(plan.targets.shape, np.nan))
    for half in (0, 1):
        this_half = np.flatnonzero(plan.halves == half)
        other_half = np.flatnonzero(plan.halves != half)
        choice = _choose(scorer, grid, other_half)
        if choice is None:
            continue
        for name, values in _cross_fitted_columns(scorer, grid, choice, this_half).items():
            columns[name][this_half] = values
        success = edit_success.select(np.s_[this_half, :, choice.layer_place, choice.rank_place])
        chosen_success.soft[this_half] = success.soft
        chosen_success.hard[this_half] = success.hard

    tuned_map = None
    tuned_choice = _choose(scorer, grid, plan.all_indices)
    if tuned_choice is not None:
        for name, values in _map_scores(scorer, grid, tuned_choice, plan.all_indices).items():
            columns[f"{name}_tuned"] = values
        tuned_map = _chosen_map(scorer, tuned_choice)

    facts = pd.DataFrame(plan.facts).assign(half=plan.halves, first_token=plan.first_tokens, **columns)
    tables = {
        "facts": facts.astype({"layer": "string"}),
        "edits": _edits_table(facts, plan, chosen_success),
        "examples": pd.DataFrame(scorer.examples),
        "grid": _grid_table(scorer, grid),
        "betas": _betas_table(scorer),
    }
    return SweepResult(tables, tuned_map)


def _choose(scorer: RelationScorer, grid: Causality, facts: np.ndarray) -> GridChoice | None:
    """Choose layer and rank by hard causality on these facts, and then beta by faithfulness. Ties go to the lowest.

    There is no choice if none of the facts has a target.
    """
    has_any_target = scorer.plan.has_target[facts].any(axis=1)
    facts_with_targets = facts[has_any_target]
    if len(facts_with_targets) == 0:
        return None
    hard_causality = grid.hard[facts_with_targets].mean(0).round(TIE_DECIMALS)  # [layers, ranks]
    layer_place, rank_place = divmod(int(hard_causality.argmax()), len(scorer.ranks))
    faithful_counts = scorer.faithfulness(layer_place).match[facts].sum(0)  # [betas]
    return GridChoice(layer_place, rank_place, beta_place=int(faithful_counts.argmax()))


def _chosen_map(scorer: RelationScorer, choice: GridChoice) -> Lre:
    lre = scorer.lres[choice.layer_place]
    return replace(lre, beta=float(BETAS[choice.beta_place]), rank=scorer.ranks[choice.rank_place])


def _empty_columns(fact_count: int) -> Columns:
    columns = {name: np.full(fact_count, np.nan) for name in [*SCORES, "rank", "beta"]}
    columns["layer"] = np.full(fact_count, None)
    return columns


def _map_scores(scorer: RelationScorer, grid: Causality, choice: GridChoice, facts: np.ndarray) -> Columns:
    """Return the scores of these facts under the chosen map."""
    causality = grid.select((facts, choice.layer_place, choice.rank_place))
    faithfulness = scorer.faithfulness(choice.layer_place)
    return {
        "causality": causality.soft,
        "hard_causality": causality.hard,
        "faithfulness": faithfulness.match[facts, choice.beta_place],
        "faith_logprob": faithfulness.logprob[facts, choice.beta_place],
    }


def _cross_fitted_columns(scorer: RelationScorer, grid: Causality, choice: GridChoice, facts: np.ndarray) -> Columns:
    """Return all that depends on the choice for these facts: the map's scores, floors and ceilings, and the choice."""
    controls = scorer.controls(choice, facts)
    lre = _chosen_map(scorer, choice)
    return {
        **_map_scores(scorer, grid, choice, facts),
        "causality_no_edit": controls.no_edit.soft,
        "hard_causality_no_edit": controls.no_edit.hard,
        "causality_random_edit": controls.random_edit.soft,
        "hard_causality_random_edit": controls.random_edit.hard,
        "swap_soft_causality": controls.swap.soft,
        "swap_causality": controls.swap.hard,
        "faithfulness_beta_0": scorer.faithfulness(choice.layer_place).match[facts, 0],  # the first beta is 0
        "layer": np.full(len(facts), str(lre.layer), dtype=object),
        "rank": np.full(len(facts), lre.rank),
        "beta": np.full(len(facts), lre.beta),
    }


def _edits_table(facts: pd.DataFrame, plan: SweepPlan, success: Causality) -> pd.DataFrame:
    """Make a row for each fact and each of its targets, given the success [facts, slots] of those edits."""
    fact_indices, slots = np.nonzero(plan.has_target)
    target_indices = plan.targets[fact_indices, slots]
    edits = facts.loc[fact_indices, ["subject", "object", "layer", "rank"]].reset_index(drop=True)
    edits[["target_subject", "target_object"]] = facts.loc[target_indices, ["subject", "object"]].values
    edits["causality"] = success.soft[fact_indices, slots]
    edits["hard_causality"] = success.hard[fact_indices, slots]
    return edits.astype({"layer": "string"})


def _grid_table(scorer: RelationScorer, grid: Causality) -> pd.DataFrame:
    """Make a row for each layer and rank, with the mean causality of the facts that have a target."""

    def mean_over_facts(scores: np.ndarray) -> np.ndarray:
        column_per_grid_point = pd.DataFrame(scores.reshape(len(scores), -1))
        return column_per_grid_point.mean().to_numpy()  # pandas leaves out NaN

    layer_names = [str(lre.layer) for lre in scorer.lres]
    table = pd.MultiIndex.from_product([layer_names, scorer.ranks], names=["layer", "rank"]).to_frame(index=False)
    table["causality"] = mean_over_facts(grid.soft)
    table["hard_causality"] = mean_over_facts(grid.hard)
    return table


def _betas_table(scorer: RelationScorer) -> pd.DataFrame:
    """Make a row for each beta at each layer that was chosen, with the mean faithfulness of all the facts."""
    rows = []
    for layer_place in sorted(scorer.faithfulness_by_layer_place):
        layer = str(scorer.lres[layer_place].layer)
        scores = scorer.faithfulness(layer_place)
        for beta, faithfulness, logprob in zip(BETAS, scores.match.mean(0), scores.logprob.mean(0), strict=True):
            rows.append((layer, beta, faithfulness, logprob))
    return pd.DataFrame(rows, columns=["layer", "beta", "faithfulness", "faith_logprob"])
