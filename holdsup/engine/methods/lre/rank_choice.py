"""Choosing the rank of the inverse that edits, for a map that no sweep has tuned.

At full rank the inverse magnifies W's smallest singular values, and the edit wrecks the subject's state.
"""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from holdsup.engine.methods.lre.answers import read_answers
from holdsup.engine.models.prompts import Prompter
from holdsup.engine.models.reading import read_states, run_edits, run_prompts
from holdsup.engine.relations import Fact
from holdsup.errors import HoldsupError

MAX_FACTS = 32  # that each rank is tried on
SMALLEST_RANK_EXPONENT = 2


def default_ranks(width: int) -> list[int]:
    """Return 4, 8, 16 and so on, and then the width."""
    exponents = range(SMALLEST_RANK_EXPONENT, width.bit_length() + 1)
    return sorted({min(2**exponent, width) for exponent in exponents})


def choose_rank(
    prompter: Prompter, demonstrations: list[Fact], layer: int, deltas: Callable[[Tensor, Sequence[int]], Tensor]
) -> int:
    """Return the rank at which most edits of the relation's facts make the target's first token the top one.

    Of ranks that tie, it is the one that makes those tokens likeliest. `deltas` is the map's method of that name.
    """
    model = prompter.model
    rng = np.random.default_rng(0)
    shown_subjects = {fact.subject for fact in demonstrations}
    candidates = sorted(fact for fact in prompter.relation.facts if fact.subject not in shown_subjects)
    facts = [candidates[index] for index in rng.permutation(len(candidates))[:MAX_FACTS]]
    first_tokens = np.array(prompter.first_tokens(facts) if facts else [])
    if len(set(first_tokens)) < 2:
        cause = f"'{prompter.relation.name}' has too few facts besides its demonstrations to choose a rank on"
        raise HoldsupError(cause, "Give one, such as rank=64.")
    targets = np.array([rng.choice(np.flatnonzero(first_tokens != token)) for token in first_tokens])

    ranks = default_ranks(model.width)
    prompts = prompter.prompts(demonstrations, [fact.subject for fact in facts])
    z = read_states(model, prompts).z
    changes = z[targets.tolist()] - z
    successes = np.zeros(len(ranks))
    logprobs = np.zeros(len(ranks))
    for tails in run_prompts(model, prompts):
        edited_z = run_edits(model, tails, layer, deltas(changes[tails.prompt_indices], ranks))
        target_tokens = first_tokens[targets[tails.prompt_indices], None]
        answers = read_answers(model, edited_z, target_tokens)  # [facts, ranks]
        successes += (answers.top_tokens == target_tokens).sum(0)
        logprobs += answers.logprobs.sum(0)
    return ranks[max(range(len(ranks)), key=lambda place: (successes[place], logprobs[place]))]
