"""The contests that choose a layer and rank, on made-up outcomes."""

import math

import numpy as np
import pytest

from holdsup.engine import Fact
from holdsup.engine.methods.lre import rounds
from holdsup.engine.methods.lre.choosing import NO_FOLDS, Trials, cross_fit, hold_contests
from holdsup.engine.methods.lre.plan import draw_plan

GRID = (8, 5)


def plan_of(fact_count, rng):
    """Return a plan for facts whose objects all differ."""
    return draw_plan([Fact(f"s{number}", f"o{number}") for number in range(fact_count)], range(fact_count), rng)


def contest(plan, sample, hard, closeness):
    """Return the winners, and which cells were tried. A cell's outcome stays hidden until it is tried."""
    is_tried = np.zeros(hard.shape, bool)

    def try_edits(edits, settings):
        is_tried[edits] |= settings
        return Trials(*(np.where(is_tried, outcomes, np.nan) for outcomes in (hard, hard, closeness)))

    return hold_contests(plan, sample.rounds, hard.shape[2:], try_edits), is_tried


def plain_winner(plan, sample, hard, closeness, held_out):
    """Hold one contest by itself, with every outcome at hand."""
    settings = list(np.ndindex(GRID))
    edits = []

    def total(outcomes, setting):
        return round(sum(outcomes[*edit, *setting] / plan.has_target[edit[0]].sum() for edit in edits), 9)

    for this_round in sample.rounds:
        for fact, slot in np.argwhere(this_round.edits):
            if plan.folds[fact] not in held_out and plan.folds[plan.targets[fact, slot]] not in held_out:
                edits.append((fact, slot))
        if len(edits) >= rounds.MIN_EDITS_TO_DROP:
            promise = hard + closeness
            best_first = sorted(settings, key=lambda setting: -total(promise, setting))
            settings = sorted(best_first[: max(rounds.MIN_SURVIVORS, math.ceil(this_round.share_kept * 40))])
    return max(settings, key=lambda setting: total(hard, setting)) if edits else None


@pytest.mark.parametrize("fact_count", [4, 5, 16, 70, 300])
def test_shared_contests_equal_contests_held_one_by_one(fact_count):
    rng = np.random.default_rng(fact_count)
    plan = plan_of(fact_count, rng)
    sample = rounds.draw_sample(plan, rng)
    closeness = rng.random((*plan.targets.shape, *GRID)) * rng.random(GRID)
    hard = (closeness > 0.4).astype(float)
    winners, _ = contest(plan, sample, hard, closeness)
    folds = np.unique(plan.folds).tolist()
    for held_out in [NO_FOLDS, *((lower, higher) for lower in folds for higher in folds if lower <= higher)]:
        assert winners.get(held_out) == plain_winner(plan, sample, hard, closeness, held_out)


@pytest.mark.parametrize("whole_grid", [True, False])
def test_choosing_among_equal_layers_flatters_nothing(whole_grid):
    """Success depends on the target and the layer alone, so a choice that saw the target would score over 0.7."""
    rng = np.random.default_rng(0)
    scores = []
    for _ in range(100):
        plan = plan_of(16, rng)
        sample = rounds.whole_sample(plan) if whole_grid else rounds.draw_sample(plan, rng)
        hard = (rng.random((16, 40, 1)) < 0.5)[plan.targets].astype(float)
        choices = cross_fit(plan, contest(plan, sample, hard, hard)[0])
        assert choices.is_scored.all()
        scores.append(np.take_along_axis(hard[..., 0], choices.layer_places[..., None], 2).mean())
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)


def test_a_clear_winner_is_found_with_few_trials():
    rng = np.random.default_rng(0)
    plan = plan_of(1000, rng)
    chance = np.full(GRID, 0.1)
    chance[5, 2] = 0.9
    hard = (rng.random((*plan.targets.shape, *GRID)) < chance).astype(float)
    winners, is_tried = contest(plan, rounds.draw_sample(plan, rng), hard, hard)
    assert set(winners.values()) == {(5, 2)}
    assert is_tried.mean() < 0.05
