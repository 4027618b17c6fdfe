"""Sweeping layer, rank and beta for one relation on one checkpoint.

The plain scores are cross-fitted: each is taken with the choice that was best on other folds. The `_tuned` scores
use the choice that is best on all the facts, as in the papers.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from holdsup.engine.methods.lre.answers import Causality
from holdsup.engine.methods.lre.choosing import CrossFit, GridPoint, best_grid_point, cross_fit
from holdsup.engine.methods.lre.fit import Lre
from holdsup.engine.methods.lre.grid import BETAS
from holdsup.engine.methods.lre.scoring import CONTROLS, RelationScorer
from holdsup.engine.methods.lre.spec import SCORES, LreConfig
from holdsup.engine.models.model import Model
from holdsup.engine.relations import Relation

# The columns of each control's soft and hard success.
CONTROL_COLUMNS = {
    "no_edit": ("causality_no_edit", "hard_causality_no_edit"),
    "random_edit": ("causality_random_edit", "hard_causality_random_edit"),
    "swap": ("swap_soft_causality", "swap_causality"),
}
EDIT_SCORES = ["causality", "hard_causality", *(name for names in CONTROL_COLUMNS.values() for name in names)]

Columns = dict[str, np.ndarray]  # columns of a table, by name


@dataclass
class SweepResult:
    """Holds the tables of one sweep, and its best map."""

    tables: dict[str, pd.DataFrame]  # facts, edits, examples, demonstrations, grid, betas
    tuned_map: Lre | None  # chosen on all the test facts; None if none of them has a target


def sweep(model: Model, relation: Relation, config: LreConfig, trial: int = 0) -> SweepResult:
    """Fit and score a relation's maps over the whole grid. Raise TooFewFacts if the relation cannot be scored."""
    scorer = RelationScorer(model, relation, config, trial)
    plan = scorer.plan
    success = scorer.edit_over_grid()  # [facts, slots, layers, ranks]
    grid = Causality(*(plan.mean_over_targets(each, plan.has_target) for each in success))  # [facts, layers, ranks]

    columns = _empty_columns(len(plan.facts), [*SCORES, "rank", "beta", "lre_token"]) | _model_columns(scorer)
    edit_columns = _empty_columns(plan.targets.shape, [*EDIT_SCORES, "rank", "edited_token"])
    choices = cross_fit(plan, success.hard)
    if choices is not None:
        for name, values in _edit_columns(scorer, success, choices).items():
            edit_columns[name][choices.is_scored] = values[choices.is_scored]
            if name in EDIT_SCORES:
                columns[name] = plan.mean_over_targets(values, choices.is_scored)
        for fold, point in choices.by_fold.items():
            in_fold = plan.folds == fold
            for name, values in _map_columns(scorer, point, beta_chosen_on=~in_fold).items():
                columns[name][in_fold] = values[in_fold]
        columns["faithfulness_constant"] = scorer.best_constant(columns["model_token"])

    tuned_map = None
    tuned_point = best_grid_point(plan, success.hard)
    if tuned_point is not None:
        tuned = _map_columns(scorer, tuned_point, beta_chosen_on=np.ones(len(plan.facts), bool))
        columns["causality_tuned"], columns["hard_causality_tuned"] = grid.select(np.s_[:, *tuned_point])
        columns["faithfulness_tuned"] = tuned["faithfulness"]
        columns["faith_logprob_tuned"] = tuned["faith_logprob"]
        lre = scorer.lres[tuned_point.layer_place]
        tuned_map = replace(lre, beta=float(tuned["beta"][0]), rank=scorer.ranks[tuned_point.rank_place])

    facts = pd.DataFrame(plan.facts).assign(fold=plan.folds, first_token=plan.first_tokens, **columns)
    tables = {
        "facts": _with_token_texts(facts.astype({"layer": "string"}), model),
        "edits": _with_token_texts(_edits_table(scorer, facts, edit_columns), model),
        "examples": pd.DataFrame(scorer.examples),
        "demonstrations": _demonstrations_table(scorer),
        "grid": _grid_table(scorer, grid),
        "betas": _betas_table(scorer),
    }
    return SweepResult(tables, tuned_map)


def _empty_columns(shape: int | tuple[int, ...], numeric_names: list[str]) -> Columns:
    columns = {name: np.full(shape, np.nan) for name in numeric_names}
    columns["layer"] = np.full(shape, None)
    return columns


def _model_columns(scorer: RelationScorer) -> Columns:
    """Return the columns of the table `facts` that need no map."""
    first_tokens = scorer.plan.first_tokens
    accuracy = scorer.accuracy()
    return {
        "accuracy": accuracy.match,
        "lm_logprob": accuracy.logprob,
        "accuracy_constant": scorer.best_constant(first_tokens),
        "model_token": accuracy.top_tokens,
        "starts_like_subject": scorer.subject_first_tokens() == first_tokens,
    }


def _map_columns(scorer: RelationScorer, point: GridPoint, beta_chosen_on: np.ndarray) -> Columns:
    """Choose beta by faithfulness on the marked facts, and return every fact's scores under that map."""
    answers = scorer.faithfulness(point.layer_place)  # [facts, betas]
    beta_place = answers.match[beta_chosen_on].sum(0).argmax()  # ties go to the lowest
    fact_count = len(beta_chosen_on)
    return {
        "faithfulness": answers.match[:, beta_place],
        "faith_logprob": answers.logprob[:, beta_place],
        "faithfulness_beta_0": answers.match[:, 0],  # the first beta is 0
        "lre_token": answers.top_tokens[:, beta_place],
        "layer": np.full(fact_count, _layer_names(scorer)[point.layer_place], dtype=object),
        "rank": np.full(fact_count, scorer.ranks[point.rank_place]),
        "beta": np.full(fact_count, BETAS[beta_place]),
    }


def _edit_columns(scorer: RelationScorer, success: Causality, choices: CrossFit) -> Columns:
    """Return each edit's choice, its success there, and that of its controls, as arrays [facts, slots]."""
    facts, slots = np.indices(choices.is_scored.shape)
    chosen = success.select((facts, slots, choices.layer_places, choices.rank_places))
    controls = scorer.controls(choices.layer_places, choices.rank_places, among=choices.is_scored)
    columns = {
        "layer": _layer_names(scorer)[choices.layer_places],
        "rank": np.array(scorer.ranks)[choices.rank_places],
        "causality": chosen.soft,
        "hard_causality": chosen.hard,
        "edited_token": controls.edited_tokens,
    }
    for place, control in enumerate(CONTROLS):
        soft_name, hard_name = CONTROL_COLUMNS[control]
        columns[soft_name], columns[hard_name] = controls.success.select(np.s_[:, :, place])
    return columns


def _layer_names(scorer: RelationScorer) -> np.ndarray:
    return np.array([str(lre.layer) for lre in scorer.lres], dtype=object)


def _with_token_texts(table: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Return the table with a column NAME_token_text after each column NAME_token of ids."""
    table = table.copy()
    for name in [column for column in table.columns if column.endswith("_token")]:
        table[name] = table[name].astype("Int64")
        texts = {token: model.tokenizer.decode([token]) for token in table[name].dropna().unique().tolist()}
        table.insert(list(table.columns).index(name) + 1, f"{name}_text", table[name].map(texts).astype("string"))
    return table


def _edits_table(scorer: RelationScorer, facts: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """Make a row for each fact and each of its targets, given columns [facts, slots]."""
    has_target = scorer.plan.has_target
    fact_indices, _slots = np.nonzero(has_target)
    targets = facts.loc[scorer.plan.targets[has_target]]
    edits = facts.loc[fact_indices, ["subject", "object"]].reset_index(drop=True)
    edits = edits.assign(
        target_subject=targets.subject.array,
        target_object=targets.object.array,
        target_token=targets.first_token.array,
        **{name: values[has_target] for name, values in columns.items()},
        noise_seed=scorer.noise_seeds[has_target],
    )
    return edits.astype({"layer": "string"})


def _demonstrations_table(scorer: RelationScorer) -> pd.DataFrame:
    """Make a row for each demonstration of each draw, in the order of the prompt."""
    rows = [(number, *fact) for number, draw in enumerate(scorer.demonstration_draws) for fact in draw]
    return pd.DataFrame(rows, columns=["draw", "subject", "object"])


def _grid_table(scorer: RelationScorer, grid: Causality) -> pd.DataFrame:
    """Make a row for each layer and rank, with the mean causality of the facts that have a target."""

    def mean_over_facts(scores: np.ndarray) -> np.ndarray:
        column_per_grid_point = pd.DataFrame(scores.reshape(len(scores), -1))
        return column_per_grid_point.mean().to_numpy()  # pandas leaves out NaN

    layer_names = _layer_names(scorer)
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
