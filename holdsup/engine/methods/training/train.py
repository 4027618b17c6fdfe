"""Training a small GPT-NeoX on rows in their order, in a way that can resume."""

import io
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import GPTNeoXConfig, GPTNeoXForCausalLM

from holdsup.engine.methods.training.loss import NextTokenLoss
from holdsup.engine.methods.training.spec import HEAD_SIZE, TrainingConfig
from holdsup.engine.methods.training.tokens import SPECIAL_ID
from holdsup.engine.models.loading import pick_device
from holdsup.errors import HoldsupError
from holdsup.files import write_atomically

WARM_UP_SHARE = 0.03  # of the steps
WEIGHT_DECAY = 0.1
ADAM_BETAS = (0.9, 0.98)
MAX_GRADIENT_NORM = 1.0
STEPS_BETWEEN_CHECKS = 100  # that the loss is finite; looking at it makes a GPU wait
SECONDS_BETWEEN_SAVES = 20
MAX_ACTIVATIONS_ON_ONE_THREAD = 2**16  # tokens in a step, times the width


def new_model(config: TrainingConfig, vocabulary_size: int) -> Any:
    """Create an untrained model from the config's seed, leaving torch's global random state as it was."""
    architecture = GPTNeoXConfig(
        vocab_size=vocabulary_size,
        hidden_size=config.width,
        intermediate_size=4 * config.width,
        num_hidden_layers=config.layers,
        num_attention_heads=config.width // HEAD_SIZE,
        bos_token_id=SPECIAL_ID,
        eos_token_id=SPECIAL_ID,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        return GPTNeoXForCausalLM(architecture)


@contextmanager
def threads_for(config: TrainingConfig) -> Iterator[None]:
    """Use one thread for a small model. Its operations are so short that threads on shared cores mostly wait."""
    threads = torch.get_num_threads()
    if config.rows_per_step * config.row_length * config.width <= MAX_ACTIVATIONS_ON_ONE_THREAD:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def learning_rate(peak: float, step: int, steps: int) -> float:
    """Return the rate at this step: a linear warm-up, and a cosine from the peak down to a tenth of it."""
    warm_up_steps = max(1, WARM_UP_SHARE * steps)
    warm_up = min(1, (step + 1) / warm_up_steps)
    decay = 0.55 + 0.45 * math.cos(math.pi * step / steps)  # from 1 to 0.1
    return peak * warm_up * decay


def train(
    model: Any, rows: np.ndarray, config: TrainingConfig, resume_file: Path, advance: Callable[[float], None]
) -> Iterator[torch.Tensor]:
    """Train the model on the rows, and after each step yield the losses so far.

    The state is saved in `resume_file` now and then, and training goes on from there if that file exists.
    `advance` is told how many more steps are done.
    """
    device = pick_device(config.device)
    model.to(device).train()
    batches = torch.from_numpy(rows.astype(np.int32)).to(device).unflatten(0, (-1, config.rows_per_step))
    steps = len(batches)
    parameters = list(model.parameters())
    next_token_loss = NextTokenLoss(model, positions=rows.shape[1] - 1)
    optimizer = _new_optimizer(parameters)
    losses = torch.zeros(steps, device=device)
    first_step = 0
    last_saved = time.monotonic()
    if resume_file.is_file():
        losses, first_step = _restore_state(resume_file, model, optimizer, device)
        advance(first_step)
        yield losses[:first_step]

    for step in range(first_step, steps):
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(config.learning_rate, step, steps)
        loss = next_token_loss(batches[step].long())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        losses[step] = loss.detach()
        steps_done = step + 1

        time_to_check = step % STEPS_BETWEEN_CHECKS == 0 or steps_done == steps
        if time_to_check and not losses.isfinite().all():
            raise HoldsupError(f"the loss is not finite by step {steps_done}", "Lower --learning-rate.")
        advance(1)
        yield losses[:steps_done]
        if time.monotonic() - last_saved > SECONDS_BETWEEN_SAVES:
            _save_state(resume_file, model, optimizer, losses, steps_done)
            last_saved = time.monotonic()


def _new_optimizer(parameters: list[torch.Tensor]) -> torch.optim.AdamW:
    """Create AdamW, with weight decay for the matrices but not for biases and gains."""
    matrices = [parameter for parameter in parameters if parameter.dim() > 1]
    vectors = [parameter for parameter in parameters if parameter.dim() <= 1]
    groups = [{"params": matrices, "weight_decay": WEIGHT_DECAY}, {"params": vectors, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, betas=ADAM_BETAS, fused=True)


def _save_state(path: Path, model: Any, optimizer: torch.optim.AdamW, losses: torch.Tensor, steps_done: int) -> None:
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "losses": losses, "done": steps_done}
    buffer = io.BytesIO()
    torch.save(state, buffer)
    write_atomically(path, buffer.getvalue())


def _restore_state(
    path: Path, model: Any, optimizer: torch.optim.AdamW, device: torch.device
) -> tuple[torch.Tensor, int]:
    """Load a saved state into the model and the optimizer, and return the losses and the number of steps done."""
    state = torch.load(path, map_location=device, weights_only=True)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return state["losses"], state["done"]
