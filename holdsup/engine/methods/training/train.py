"""Training a small GPT-NeoX on rows in their order, resumably."""

import io
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import GPTNeoXConfig, GPTNeoXForCausalLM

from holdsup.engine.methods.training.loss import NextTokenLoss
from holdsup.engine.methods.training.spec import HEAD_SIZE, TrainingConfig
from holdsup.engine.models.loading import pick_device
from holdsup.errors import HoldsupError
from holdsup.files import write_atomically

WARM_UP = 0.03  # of the steps
WEIGHT_DECAY = 0.1
BETAS = (0.9, 0.98)
SAVE_SECONDS = 20


def new_model(config: TrainingConfig, vocabulary: int) -> Any:
    shape = GPTNeoXConfig(
        vocab_size=vocabulary,
        hidden_size=config.width,
        intermediate_size=4 * config.width,
        num_hidden_layers=config.layers,
        num_attention_heads=config.width // HEAD_SIZE,
        bos_token_id=0,
        eos_token_id=0,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        return GPTNeoXForCausalLM(shape)


def learning_rate(peak: float, step: int, steps: int) -> float:
    """A linear warm-up, then a cosine down to a tenth."""
    return peak * min(1, (step + 1) / max(1, WARM_UP * steps)) * (0.55 + 0.45 * math.cos(math.pi * step / steps))


def train(
    model: Any, rows: np.ndarray, config: TrainingConfig, state: Path, advance: Callable[[float], None]
) -> Iterator[torch.Tensor]:
    """Yield the losses so far after each step. It resumes from the file `state`."""
    device = pick_device(config.device)
    model.to(device).train()
    batches = torch.from_numpy(rows.astype(np.int32)).to(device).unflatten(0, (-1, config.rows_per_step))
    parameters = list(model.parameters())
    groups = [
        {"params": [p for p in parameters if (p.dim() > 1) == decays], "weight_decay": WEIGHT_DECAY * decays}
        for decays in (True, False)
    ]
    loss_of = NextTokenLoss(model, rows.shape[1] - 1)
    optimizer = torch.optim.AdamW(groups, betas=BETAS, fused=True)
    losses, done, saved = torch.zeros(len(batches), device=device), 0, time.monotonic()
    if state.is_file():
        before = torch.load(state, map_location=device, weights_only=True)
        model.load_state_dict(before["model"])
        optimizer.load_state_dict(before["optimizer"])
        losses, done = before["losses"], before["done"]
        advance(done)
        yield losses[:done]
    for step in range(done, len(batches)):
        batch = batches[step].long()
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(config.learning_rate, step, len(batches))
        loss = loss_of(batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        losses[step] = loss.detach()
        if (step % 100 == 0 or step + 1 == len(batches)) and not losses.isfinite().all():
            raise HoldsupError(f"the loss is not finite by step {step + 1}", "Lower --learning-rate.")
        advance(1)
        yield losses[: step + 1]
        if time.monotonic() - saved > SAVE_SECONDS:
            now = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "losses": losses, "done": step + 1}
            torch.save(now, buffer := io.BytesIO())
            write_atomically(state, buffer.getvalue())
            saved = time.monotonic()
