"""Reading every state of a prompt, and writing on from it, perhaps with the subject's state changed."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from holdsup.engine.models.attention import KeyValueCache
from holdsup.engine.models.model import Model
from holdsup.engine.models.passes import ForwardPass, run_forward
from holdsup.engine.models.prompts import Prompt, require_within_context
from holdsup.errors import HoldsupError

Steering = Mapping[int, Callable[[Tensor], Tensor]]  # by layer: given the subject's state there, what to add to it


@torch.no_grad()
def run_whole_prompt(
    model: Model, prompt: Prompt, steering: Steering | None = None, stop_at: int | None = None
) -> ForwardPass:
    """Run one prompt from its start, and keep all its states, keys and values, perhaps only up to some block."""
    ids = torch.tensor([prompt.ids], device=model.device)
    positions = torch.arange(len(prompt.ids), device=model.device)[None]
    with ExitStack() as hooks:
        for layer, delta_for in (steering or {}).items():
            next_block = model.blocks[layer + 1]
            steer = partial(_steer_input, prompt.subject_position, delta_for)
            hooks.enter_context(next_block.register_forward_pre_hook(steer))
        return run_forward(model, ids, positions, keep_all=True, stop_at=stop_at)


@torch.no_grad()
def generate(model: Model, prompt: Prompt, max_tokens: int, steering: Steering | None = None) -> str:
    """Return the text that follows when the likeliest token is taken each time. A special token ends it."""
    if max_tokens < 1:
        raise HoldsupError(f"cannot write {max_tokens} tokens", "Ask for 1 or more.")
    longest = len(prompt.ids) + max_tokens - 1
    require_within_context(model, longest, "the text with what is to follow", "Ask for fewer tokens.")
    end_tokens = _special_tokens(model)
    forward_pass = run_whole_prompt(model, prompt, steering)
    cache = forward_pass.cache
    written: list[int] = []
    while (token := int(model.logits(forward_pass.z).argmax())) not in end_tokens:
        written.append(token)
        if len(written) == max_tokens:
            break
        ids = torch.tensor([[token]], device=model.device)
        forward_pass = run_forward(model, ids, cache.positions[:, -1:] + 1, past=[cache], keep_all=True)
        cache = _joined(cache, forward_pass.cache)
    return decode_in_context(model, written)


def decode_in_context(model: Model, tokens: list[int]) -> str:
    """Return the text of tokens as it reads after other text. Alone, Llama's tokenizer would drop a first space."""
    context = model.tokenizer("a", add_special_tokens=False).input_ids
    decode = partial(model.tokenizer.decode, clean_up_tokenization_spaces=False)
    return decode([*context, *tokens]).removeprefix(decode(context))


def _steer_input(position: int, delta_for: Callable[[Tensor], Tensor], block: nn.Module, arguments: Any) -> Any:
    hidden, *other_arguments = arguments
    hidden = hidden.clone()
    hidden[0, position] += delta_for(hidden[0, position]).to(hidden)
    return (hidden, *other_arguments)


def _special_tokens(model: Model) -> set[int]:
    """Return the tokens that are not text. That which ends a turn of a chat is often not the tokenizer's EOS."""
    added = {token_id for token_id, token in model.tokenizer.added_tokens_decoder.items() if token.special}
    return added | set(model.tokenizer.all_special_ids)


def _joined(earlier: KeyValueCache, later: KeyValueCache) -> KeyValueCache:
    return KeyValueCache(
        positions=torch.cat([earlier.positions, later.positions], 1),
        keys=[torch.cat(parts, 2) for parts in zip(earlier.keys, later.keys, strict=True)],
        values=[torch.cat(parts, 2) for parts in zip(earlier.values, later.values, strict=True)],
    )
