"""Running prompts in batches over their shared prefix, and running them again with the subject's state edited.

As in the papers, s is a layer's output at the subject's last token, and z is the last block's output at the
prompt's last token. A prompt's tail is its tokens from the subject's last one on.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from holdsup.engine.models.attention import KeyValueCache
from holdsup.engine.models.model import Model
from holdsup.engine.models.passes import EMBEDDING_LAYER, LayerOutput, run_forward
from holdsup.engine.models.prompts import Prompt

# Memory for each token, in vectors of the model's width.
WORKING_VECTORS = 24  # alive while a block runs
KEPT_VECTORS_PER_BLOCK = 3  # a state, a key and a value
PADDING_TOKEN = 0


@dataclass
class TailBatch:
    """Holds the tails of some prompts, all of one length, with what is needed to run the tails alone again."""

    prompt_indices: list[int]  # which of the prompts each row is
    ids: Tensor  # [rows, tokens]
    positions: Tensor  # [rows, tokens]
    states: Tensor  # [layers, rows, tokens, width], from the embedding to the last block
    prefix_cache: KeyValueCache  # one row, of the tokens that all the prompts start with
    outcomes: KeyValueCache  # each row's own tokens between that prefix and its tail

    @property
    def tail_length(self) -> int:
        """The number of tokens in each tail."""
        return self.ids.shape[1]

    @property
    def z(self) -> Tensor:
        """The last block's output at the last token: [rows, width]."""
        return self.states[-1, :, -1]

    def states_at(self, layer: int) -> Tensor:
        """Return a layer's output at every token of the tails: [rows, tokens, width]."""
        return self.states[layer - EMBEDDING_LAYER]

    def s_at(self, layer: int) -> Tensor:
        """Return a layer's output at the subject's last token: [rows, width]."""
        return self.states_at(layer)[:, 0]


class PromptStates(NamedTuple):
    """Holds s and z of some prompts, in at least float32."""

    s: Tensor  # [layers asked for, prompts, width]
    z: Tensor  # [prompts, width]


def run_prompts(model: Model, prompts: Sequence[Prompt]) -> Iterator[TailBatch]:
    """Run every prompt, and yield their tails in batches. The tokens that they all start with are run only once."""
    prefix_length = _shared_prefix_length(prompts)
    prefix_cache = _run_prefix(model, prompts[0].ids[:prefix_length])

    longest_rest = max(len(prompt.ids) for prompt in prompts) - prefix_length
    vectors_per_token = WORKING_VECTORS + KEPT_VECTORS_PER_BLOCK * len(model.blocks)
    batch_size = model.batch_size(longest_rest * model.width * vectors_per_token)
    for group in _group_by_tail_length(prompts):
        for start in range(0, len(group), batch_size):
            yield _run_batch(model, prompts, group[start : start + batch_size], prefix_cache)


def read_states(model: Model, prompts: Sequence[Prompt], layers: Sequence[int] = ()) -> PromptStates:
    """Run the prompts, and return their s at each of `layers` and their z."""
    return _collect_states(model, run_prompts(model, prompts), len(prompts), layers)


class PromptRuns:
    """Runs some prompts for their s and z, and keeps their tails for later edits if there is room for them."""

    def __init__(self, model: Model, prompts: Sequence[Prompt], layers: Sequence[int]) -> None:
        self.model = model
        self._prompts = prompts
        own_tokens = sum(len(prompt.ids) for prompt in prompts) - len(prompts) * _shared_prefix_length(prompts)
        has_room = model.has_room_for(own_tokens * model.width * KEPT_VECTORS_PER_BLOCK * len(model.blocks))
        self._kept = list(run_prompts(model, prompts)) if has_room else []
        self.s, self.z = _collect_states(model, self._kept or run_prompts(model, prompts), len(prompts), layers)

    def batches_with(self, indices: list[int]) -> Iterator[TailBatch]:
        """Yield batches that hold the tails of these prompts, perhaps among those of others."""
        if self._kept:
            wanted = set(indices)
            yield from (tails for tails in self._kept if not wanted.isdisjoint(tails.prompt_indices))
        elif indices:
            for tails in run_prompts(self.model, [self._prompts[index] for index in indices]):
                yield replace(tails, prompt_indices=[indices[index] for index in tails.prompt_indices])


def _collect_states(model: Model, batches: Iterable[TailBatch], count: int, layers: Sequence[int]) -> PromptStates:
    z = torch.empty(count, model.width, device=model.device, dtype=model.state_dtype)
    s = z.new_empty(len(layers), *z.shape)
    layer_rows = [layer - EMBEDDING_LAYER for layer in layers]
    for tails in batches:
        s_at_every_layer = tails.states[:, :, 0]
        z[tails.prompt_indices] = tails.z.to(z)
        s[:, tails.prompt_indices] = s_at_every_layer[layer_rows].to(z)
    return PromptStates(s, z)


@torch.no_grad()
def run_edits(model: Model, tails: TailBatch, layer: int, deltas: Tensor, rows: list[int] | None = None) -> Tensor:
    """Return z [rows, edits, width] after adding each of `deltas` [rows, edits, width] to s at `layer`.

    `rows` says which row of the tails each row of the deltas is for. By default they go one to one.
    """
    row_count, edit_count, width = deltas.shape
    edits_that_fit = model.batch_size(tails.tail_length * width * WORKING_VECTORS)
    batch_size = even_batch_size(row_count, max(1, edits_that_fit // edit_count))
    tail_rows = torch.tensor(range(row_count) if rows is None else rows, device=model.device)

    edited_z = []
    for batch, batch_deltas in zip(tail_rows.split(batch_size), deltas.split(batch_size), strict=True):
        hidden = tails.states_at(layer)[batch, None].repeat(1, edit_count, 1, 1)  # [rows, edits, tokens, width]
        hidden[:, :, 0] += batch_deltas
        forward_pass = run_forward(
            model,
            ids=tails.ids[batch].repeat_interleave(edit_count, 0),
            positions=tails.positions[batch].repeat_interleave(edit_count, 0),
            past=[tails.prefix_cache, tails.outcomes.select(batch, before=tails.positions[batch, 0])],
            start_from=LayerOutput(layer, hidden.flatten(0, 1)),
        )
        edited_z.append(forward_pass.z.reshape(len(batch), edit_count, width))
    return model.require_finite(torch.cat(edited_z))


def even_batch_size(total: int, largest: int) -> int:
    """Return the size that splits `total` items into the fewest batches of at most `largest`, all much alike."""
    batch_count = math.ceil(total / largest)
    return math.ceil(total / batch_count)


def _shared_prefix_length(prompts: Sequence[Prompt]) -> int:
    """Count the tokens that all the prompts start with, stopping short of any prompt's tail."""
    before_tails = [prompt.ids[: prompt.subject_position] for prompt in prompts]
    length = 0
    for tokens_at_position in zip(*before_tails, strict=False):
        if len(set(tokens_at_position)) > 1:
            break
        length += 1
    return length


def _group_by_tail_length(prompts: Sequence[Prompt]) -> list[list[int]]:
    """Group the prompts' indices by length of tail. Each group runs from short prompts to long, to save padding."""
    groups: dict[int, list[int]] = {}
    for index in sorted(range(len(prompts)), key=lambda index: prompts[index].subject_position):
        groups.setdefault(len(prompts[index].tail), []).append(index)
    return [groups[tail_length] for tail_length in sorted(groups)]


@torch.no_grad()
def _run_prefix(model: Model, prefix: list[int]) -> KeyValueCache:
    ids = torch.tensor([prefix], device=model.device)
    positions = torch.arange(len(prefix), device=model.device)[None]
    return run_forward(model, ids, positions, keep_all=True).cache


@torch.no_grad()
def _run_batch(model: Model, prompts: Sequence[Prompt], indices: list[int], prefix_cache: KeyValueCache) -> TailBatch:
    """Run the prompts at `indices` from the end of the shared prefix on, and cut out their tails."""
    device = model.device
    batch = [prompts[index] for index in indices]
    prefix_length = prefix_cache.positions.shape[1]
    longest = max(len(prompt.ids) for prompt in batch)
    # Padding goes on the right, where no real token attends to it.
    padded = [prompt.ids[prefix_length:] + [PADDING_TOKEN] * (longest - len(prompt.ids)) for prompt in batch]
    ids = torch.tensor(padded, device=device)
    positions = torch.arange(prefix_length, longest, device=device).expand_as(ids)
    forward_pass = run_forward(model, ids, positions, past=[prefix_cache], keep_all=True)

    rows = torch.arange(len(batch), device=device)
    subject_positions = torch.tensor([prompt.subject_position for prompt in batch], device=device)
    tail_positions = subject_positions[:, None] + torch.arange(len(batch[0].tail), device=device)
    tail_columns = tail_positions - prefix_length  # where the tails are in `ids`
    tail_states = torch.stack([layer_states[rows[:, None], tail_columns] for layer_states in forward_pass.states])
    return TailBatch(
        prompt_indices=indices,
        ids=ids.gather(1, tail_columns),
        positions=tail_positions,
        states=model.require_finite(tail_states),
        prefix_cache=prefix_cache,
        outcomes=forward_pass.cache.select(rows, before=subject_positions),
    )
