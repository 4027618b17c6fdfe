"""Running prompts that are followed by given tokens, such as an object's, and reading the states that predict those."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from holdsup.engine.models.model import Model
from holdsup.engine.models.passes import LayerOutput, run_forward
from holdsup.engine.models.prompts import Prompt, require_within_context
from holdsup.engine.models.reading import TailBatch, run_prompts


class StateEdit(NamedTuple):
    """Says what to add to the subject's state, and at which layer."""

    layer: int
    delta: Tensor  # [width]


def followed_by(model: Model, prompt: Prompt, continuation: Sequence[int]) -> Prompt:
    """Return the prompt whose last states predict each token of the continuation. Its last token is not needed."""
    ids = [*prompt.ids, *continuation[:-1]]
    require_within_context(model, len(ids), "a prompt with its object", "Use fewer --shots.")
    return Prompt(ids, prompt.subject_position)


def read_predicting_states(
    model: Model, prompts: Sequence[Prompt], continuations: Sequence[Sequence[int]], layers: Sequence[int]
) -> list[Tensor]:
    """Return, for each prompt, the states [layers, tokens, width] from which its continuation is predicted."""

    def states_at_layers(tails: TailBatch) -> Tensor:
        return torch.stack([tails.states_at(layer) for layer in layers], 1)

    return _read_ends_of_tails(model, prompts, continuations, states_at_layers)


def read_predicting_z(
    model: Model, prompts: Sequence[Prompt], continuations: Sequence[Sequence[int]], edits: Sequence[StateEdit | None]
) -> list[Tensor]:
    """Return, for each prompt after its edit if it has one, the z [tokens, width] that predict its continuation."""

    def z_after_edits(tails: TailBatch) -> Tensor:
        return _run_with_edits(model, tails, [edits[index] for index in tails.prompt_indices])

    return _read_ends_of_tails(model, prompts, continuations, z_after_edits)


@torch.no_grad()
def _read_ends_of_tails(
    model: Model, prompts: Sequence[Prompt], continuations: Sequence[Sequence[int]], read: Callable[[TailBatch], Tensor]
) -> list[Tensor]:
    """Run each prompt with its continuation. Keep the last few of the states [rows, ..., tokens, width] of `read`."""
    extended = [followed_by(model, prompt, tokens) for prompt, tokens in zip(prompts, continuations, strict=True)]
    states_by_prompt = {}
    for tails in run_prompts(model, extended):
        for index, states in zip(tails.prompt_indices, read(tails), strict=True):
            token_count = len(continuations[index])
            states_by_prompt[index] = states[..., -token_count:, :].to(model.state_dtype, copy=True)
    return [states_by_prompt[index] for index in range(len(prompts))]


def _run_with_edits(model: Model, tails: TailBatch, edits: list[StateEdit | None]) -> Tensor:
    """Return the last block's output over the tails [rows, tokens, width], after each row's edit if it has one."""
    unedited = tails.states[-1]
    additions = {edit.layer: torch.zeros_like(unedited) for edit in edits if edit}
    if not additions:
        return unedited
    for row, edit in enumerate(edits):
        if edit:
            additions[edit.layer][row, 0] = edit.delta
    lowest_layer = min(additions)
    forward_pass = run_forward(
        model,
        tails.ids,
        tails.positions,
        past=[tails.prefix_cache, tails.outcomes],
        start_from=LayerOutput(lowest_layer, tails.states_at(lowest_layer)),
        additions=additions,
        read_tokens=tails.tail_length,
    )
    return model.require_finite(forward_pass.states[-1])
