"""Reading prompts in batches over their shared prefix, and running edits from the subject on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import torch
from torch import Tensor

from holdsup.engine.models.model import Model
from holdsup.engine.models.passes import Segment, forward
from holdsup.engine.models.prompts import Prompt

ACTIVATIONS = 24  # numbers alive for each token while a block runs, in units of the width


@dataclass
class Tails:
    """Some prompts from the subject's last token on (all of one length), with what came before cached."""

    rows: list[int]  # which of the prompts these are
    ids: Tensor  # [rows, tokens]
    positions: Tensor
    states: Tensor  # [layer + 1, rows, tokens, width]
    shared: list[Segment]
    own: Segment

    @property
    def s(self) -> Tensor:
        """[layer + 1, rows, width]"""
        return self.states[:, :, 0]

    @property
    def z(self) -> Tensor:
        return self.states[-1, :, -1]


def read(model: Model, prompts: Sequence[Prompt]) -> Iterator[Tails]:
    """Run every prompt once. The tokens that they all start with are run once in all."""
    device = model.device
    columns = zip(*(prompt.ids[: prompt.subject] for prompt in prompts), strict=False)
    n = len(list(takewhile(lambda tokens: len(set(tokens)) == 1, columns)))
    with torch.no_grad():
        ids = torch.tensor([prompts[0].ids[:n]], device=device)
        shared = [forward(model, ids, torch.arange(n, device=device)[None], keep=True).segment]
    longest = max(len(prompt.ids) for prompt in prompts) - n
    size = model.batch_size(longest * model.width * (ACTIVATIONS + 3 * len(model.blocks)))
    for length in sorted({len(prompt.tail) for prompt in prompts}):
        alike = sorted((i for i, p in enumerate(prompts) if len(p.tail) == length), key=lambda i: prompts[i].subject)
        for start in range(0, len(alike), size):
            yield _read_batch(model, prompts, alike[start : start + size], n, shared)


@torch.no_grad()
def _read_batch(model: Model, prompts: Sequence[Prompt], rows: list[int], n: int, shared: list[Segment]) -> Tails:
    device, batch = model.device, [prompts[row] for row in rows]
    width = max(len(prompt.ids) for prompt in batch)
    # Padding goes on the right, where no real token attends to it.
    ids = torch.tensor([p.ids[n:] + [0] * (width - len(p.ids)) for p in batch], device=device)
    done = forward(model, ids, torch.arange(n, width, device=device).expand_as(ids), shared, keep=True)
    subjects = torch.tensor([prompt.subject for prompt in batch], device=device)
    positions = subjects[:, None] + torch.arange(len(batch[0].tail), device=device)
    every = torch.arange(len(batch), device=device)
    states = model.finite(torch.stack([state[every[:, None], positions - n] for state in done.states]))
    return Tails(rows, ids.gather(1, positions - n), positions, states, shared, done.segment.select(every, subjects))


def states(model: Model, prompts: Sequence[Prompt], layers: Sequence[int] = ()) -> tuple[Tensor, Tensor]:
    """s [layers, prompts, width] and z [prompts, width], in at least float32."""
    z = torch.empty(len(prompts), model.width, device=model.device, dtype=model.exact)
    s = z.new_empty(len(layers), *z.shape)
    for tails in read(model, prompts):
        z[tails.rows] = tails.z.to(z)
        s[:, tails.rows] = tails.s[[layer + 1 for layer in layers]].to(z)
    return s, z


@torch.no_grad()
def edited(model: Model, tails: Tails, layer: int, deltas: Tensor) -> Tensor:
    """z [rows, edits, width] after adding each of `deltas` [rows, edits, width] to s at `layer`."""
    count, edits, width = deltas.shape
    tokens = tails.ids.shape[1]
    size = max(1, model.batch_size(tokens * width * ACTIVATIONS) // edits)
    outputs = []
    for rows in torch.arange(count, device=model.device).split(-(-count // -(-count // size))):  # even batches
        hidden = tails.states[layer + 1, rows, None].repeat(1, edits, 1, 1)
        hidden[:, :, 0] += deltas[rows]
        ids, positions = (each[rows].repeat_interleave(edits, 0) for each in (tails.ids, tails.positions))
        own = tails.own if len(rows) == count else tails.own.select(rows, tails.positions[rows, 0])
        done = forward(model, ids, positions, [*tails.shared, own], start=(layer, hidden.flatten(0, 1)))
        outputs.append(done.states[-1][:, -1].reshape(len(rows), edits, width))
    return model.finite(torch.cat(outputs))
