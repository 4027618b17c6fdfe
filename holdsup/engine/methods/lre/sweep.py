"""Sweeping layer, rank and beta for one relation on one checkpoint.

The plain scores are cross-fitted: each is taken with the choice that was best on other folds. The `_tuned` scores
use the choice that is best with no fold left out, as in the papers.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from holdsup.engine.methods.lre.betas import BetaChooser
from holdsup.engine.methods.lre.choosing import NO_FOLDS, CrossFit, GridPoint, cross_fit, hold_contests
from holdsup.engine.methods.lre.editing import CONTROLS
from holdsup.engine.methods.lre.fit import Lre
from holdsup.engine.methods.lre.scoring import RelationScorer
from holdsup.engine.methods.lre.spec import SCORES, LreConfig
from holdsup.engine.models.model import Model
from holdsup.engine.relations import Relation

# The columns of each control's soft and hard success.
CONTROL_COLUMNS = {
    "no_edit": ("causality_no_edit", "hard_causality_no_edit"),
    "random_edit": ("causality_random_edit", "hard_causality_random_edit"),
    "swap": ("swap_soft_causality", "swap_causality"),
}
EDIT_SCORES = [
    "causality",
    "hard_causality",
    "whole_hard_causality",
    "whole_hard_causality_no_edit",
    *(name for names in CONTROL_COLUMNS.values() for name in names),
]

Columns = dict[str, np.ndarray]  # columns of a table, by name


@dataclass
class SweepResult:
    """Holds the tables of one sweep, and its best map."""

    tables: dict[str, pd.DataFrame]  # facts, edits, examples, demonstrations, grid, betas, maps
    tuned_map: Lre | None  # chosen with no fold left out; None if no fact has a target


def sweep(model: Model, relation: Relation, config: LreConfig, trial: int = 0) -> SweepResult:
    """Fit a relation's maps, choose among them and score the facts. Raise TooFewFacts if there are too few."""
    scorer = RelationScorer(model, relation, config, trial)
    plan = scorer.plan
    grid_shape = (len(scorer.layers), len(scorer.ranks))
    winners = hold_contests(plan, scorer.sample.rounds, grid_shape, scorer.editor.try_edits)
    grid = _grid_table(scorer)  # now, while the only trials are those of the contests
    betas = BetaChooser(scorer)

    columns = _empty_columns(len(plan.facts), [*SCORES, "rank", "beta", "lre_token"]) | _model_columns(scorer)
    edit_columns = _empty_columns(plan.targets.shape, [*EDIT_SCORES, "rank", "edited_token"])
    choices = cross_fit(plan, winners)
    if choices is not None:
        for name, values in _edit_columns(scorer, choices).items():
            edit_columns[name][choices.is_scored] = values[choices.is_scored]
            if name in EDIT_SCORES:
                columns[name] = plan.mean_over_targets(values, choices.is_scored)
        for fold, point in choices.by_fold.items():
            in_fold = np.flatnonzero(plan.folds == fold)
            beta = betas.choose(point.layer_place, held_out=(fold,))
            for name, values in _map_columns(scorer, in_fold, point, beta).items():
                columns[name][in_fold] = values
        columns["faithfulness_constant"] = scorer.best_constant(columns["model_token"])

    tuned_map = None
    if NO_FOLDS in winners:
        point = winners[NO_FOLDS]
        beta = betas.choose(point.layer_place, held_out=NO_FOLDS)
        columns |= _tuned_columns(scorer, point, beta)
        tuned_map = replace(scorer.lres[point.layer_place], beta=beta, rank=scorer.ranks[point.rank_place])

    facts = pd.DataFrame(plan.facts).assign(fold=plan.folds, first_token=plan.first_tokens, **columns)
    tables = {
        "facts": _with_token_texts(facts.astype({"layer": "string"}), model),
        "edits": _with_token_texts(_edits_table(scorer, facts, edit_columns), model),
        "examples": pd.DataFrame(scorer.examples),
        "demonstrations": _demonstrations_table(scorer),
        "grid": grid,
        "betas": betas.table(),
        "maps": _maps_table(tuned_map),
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
        "whole_accuracy": scorer.whole_accuracy().astype(float),
        "accuracy_constant": scorer.best_constant(first_tokens),
        "model_token": accuracy.top_tokens,
        "starts_like_subject": scorer.subject_first_tokens() == first_tokens,
    }


def _map_columns(scorer: RelationScorer, facts: np.ndarray, point: GridPoint, beta: float) -> Columns:
    """Return the scores of these facts under one map."""
    answers = scorer.faithfulness(point.layer_place, facts, np.array([beta]))
    return {
        "faithfulness": answers.match[:, 0],
        "faith_logprob": answers.logprob[:, 0],
        "faithfulness_beta_0": scorer.faithfulness_of_bias(point.layer_place)[facts],
        "lre_token": answers.top_tokens[:, 0],
        "layer": np.full(len(facts), _layer_names(scorer)[point.layer_place], dtype=object),
        "rank": np.full(len(facts), scorer.ranks[point.rank_place]),
        "beta": np.full(len(facts), beta),
    }


def _tuned_columns(scorer: RelationScorer, point: GridPoint, beta: float) -> Columns:
    """Return every fact's scores under the one map that was chosen with no fold left out."""
    plan = scorer.plan
    at_point = np.s_[:, :, *point]
    only_this_setting = np.zeros((len(scorer.layers), len(scorer.ranks)), bool)
    only_this_setting[point] = True
    untried = plan.has_target & np.isnan(scorer.editor.trials.hard[at_point])
    trials = scorer.editor.try_edits(untried, only_this_setting)
    answers = _map_columns(scorer, plan.all_indices, point, beta)
    return {
        "causality_tuned": plan.mean_over_targets(trials.soft[at_point], plan.has_target),
        "hard_causality_tuned": plan.mean_over_targets(trials.hard[at_point], plan.has_target),
        "faithfulness_tuned": answers["faithfulness"],
        "faith_logprob_tuned": answers["faith_logprob"],
    }


def _edit_columns(scorer: RelationScorer, choices: CrossFit) -> Columns:
    """Return each edit's choice, its success there, and that of its controls, as arrays [facts, slots]."""
    edits = scorer.editor.edit_as_chosen(choices.is_scored, choices.layer_places, choices.rank_places)
    columns = {
        "layer": _layer_names(scorer)[choices.layer_places],
        "rank": np.array(scorer.ranks)[choices.rank_places],
        "causality": edits.success.soft,
        "hard_causality": edits.success.hard,
        "whole_hard_causality": scorer.whole_causality(choices, edits.edited_tokens),
        "whole_hard_causality_no_edit": scorer.whole_causality_no_edit(choices),
        "edited_token": edits.edited_tokens,
    }
    for place, control in enumerate(CONTROLS):
        soft_name, hard_name = CONTROL_COLUMNS[control]
        columns[soft_name], columns[hard_name] = edits.controls.select(np.s_[:, :, place])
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


def _grid_table(scorer: RelationScorer) -> pd.DataFrame:
    """Make a row for each layer and rank, with the edits that it was tried on and their facts' mean causality."""
    trials = scorer.editor.trials
    is_tried = ~np.isnan(trials.hard)

    def mean_over_facts(outcomes: np.ndarray) -> np.ndarray:
        by_fact = scorer.plan.mean_over_targets(outcomes, is_tried)
        column_per_grid_point = pd.DataFrame(by_fact.reshape(len(by_fact), -1))
        return column_per_grid_point.mean().to_numpy()  # pandas leaves out NaN

    layer_names = _layer_names(scorer)
    table = pd.MultiIndex.from_product([layer_names, scorer.ranks], names=["layer", "rank"]).to_frame(index=False)
    table["causality"] = mean_over_facts(trials.soft)
    table["hard_causality"] = mean_over_facts(trials.hard)
    table["edits"] = is_tried.sum((0, 1)).ravel()
    return table


def _maps_table(tuned_map: Lre | None) -> pd.DataFrame:
    """Make the row that says which map was chosen with no fold left out, if one was, and with what template."""
    types = {"layer": "string", "rank": "int64", "beta": "float64", "template": "string"}
    rows = []
    if tuned_map is not None:
        rows.append((str(tuned_map.layer), tuned_map.rank, tuned_map.beta, tuned_map.relation.template))
    return pd.DataFrame(rows, columns=list(types)).astype(types)
