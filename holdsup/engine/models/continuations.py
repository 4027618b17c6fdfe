"""Running prompts that are followed by given tokens, such as an object's, and reading the states that predict those."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from holdsup.engine.models.model import Model
from holdsup.engine.models.passes import run_forward
from holdsup.engine.models.prompts import Prompt, require_within_context
from holdsup.engine.models.reading import PADDING_TOKEN, WORKING_VECTORS, PromptRuns, TailBatch, run_prompts


class StateEdit(NamedTuple):
    """Says what to add to the subject's state, and at which layer."""

    layer: int
    delta: Tensor  # [width]


class Continuation(NamedTuple):
    """Holds tokens that are to follow a prompt which has been run, perhaps with its subject's state edited."""

    prompt_index: int
    tokens: list[int]
    edit: StateEdit | None = None


def followed_by(model: Model, prompt: Prompt, tokens: Sequence[int]) -> Prompt:
    """Return the prompt whose last states predict each of these tokens. The last of them is not needed for that."""
    ids = [*prompt.ids, *tokens[:-1]]
    _require_room(model, len(ids))
    return Prompt(ids, prompt.subject_position)


def read_predicting_states(
    model: Model, prompts: Sequence[Prompt], objects: Sequence[Sequence[int]], layers: Sequence[int]
) -> list[Tensor]:
    """Return, for each prompt, the states [layers, tokens, width] from which its object's tokens are predicted."""
    extended = [followed_by(model, prompt, tokens) for prompt, tokens in zip(prompts, objects, strict=True)]
    states_by_prompt = {}
    for tails in run_prompts(model, extended):
        for row, index in enumerate(tails.prompt_indices):
            states = [tails.states_at(layer)[row, -len(objects[index]) :] for layer in layers]
            states_by_prompt[index] = torch.stack(states).to(model.state_dtype)
    return [states_by_prompt[index] for index in range(len(prompts))]


def read_later_z(runs: PromptRuns, continuations: Sequence[Continuation]) -> list[Tensor]:
    """Return, for each continuation of two tokens or more, the z [tokens - 1, width] that predict all but its first.

    Nothing before a prompt's subject is run again.
    """
    model = runs.model
    numbers_by_prompt = defaultdict(list)
    for number, continuation in enumerate(continuations):
        numbers_by_prompt[continuation.prompt_index].append(number)

    z_by_number: dict[int, Tensor] = {}
    for tails in runs.batches_with(list(numbers_by_prompt)):
        numbers = [number for index in tails.prompt_indices for number in numbers_by_prompt[index]]
        numbers.sort(key=lambda number: len(continuations[number].tokens))  # which saves padding
        longest = tails.tail_length + len(continuations[numbers[-1]].tokens)
        batch_size = model.batch_size(longest * model.width * WORKING_VECTORS + _cache_floats_per_row(tails))
        for start in range(0, len(numbers), batch_size):
            batch = numbers[start : start + batch_size]
            z = _run_continuations(model, tails, [continuations[number] for number in batch])
            z_by_number.update(zip(batch, z, strict=True))
    return [z_by_number[number] for number in range(len(continuations))]


@torch.no_grad()
def _run_continuations(model: Model, tails: TailBatch, continuations: list[Continuation]) -> list[Tensor]:
    """Run each continuation after the tail of its prompt, which is run again because an edit may have changed it."""
    device = model.device
    rows = torch.tensor([tails.prompt_indices.index(each.prompt_index) for each in continuations], device=device)
    given = [each.tokens[:-1] for each in continuations]
    longest = max(map(len, given))
    padded = [tokens + [PADDING_TOKEN] * (longest - len(tokens)) for tokens in given]
    ids = torch.cat([tails.ids[rows], torch.tensor(padded, device=device)], 1)
    subject_positions = tails.positions[rows, 0]
    positions = subject_positions[:, None] + torch.arange(ids.shape[1], device=device)
    _require_room(model, int(positions.max()) + 1)

    edits = {row: each.edit for row, each in enumerate(continuations) if each.edit}
    additions = {layer: tails.states.new_zeros(*ids.shape, model.width) for layer, _ in edits.values()}
    for row, (layer, delta) in edits.items():
        additions[layer][row, 0] = delta

    past = [tails.prefix_cache, tails.outcomes.select(rows, before=subject_positions)]
    forward_pass = run_forward(model, ids, positions, past, additions=additions, read_tokens=longest)
    z = model.require_finite(forward_pass.states[-1][:, -longest:])
    return [row_z[: len(tokens)] for row_z, tokens in zip(z, given, strict=True)]


def _cache_floats_per_row(tails: TailBatch) -> int:
    cache = tails.outcomes
    return sum(part.numel() for part in [*cache.keys, *cache.values]) // len(cache.positions)


def _require_room(model: Model, token_count: int) -> None:
    require_within_context(model, token_count, "a prompt with its object", "Use fewer --shots.")
