"""Scoring all the tokens of an object, and not only its first. Each is predicted with the earlier ones given."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from holdsup.engine.methods.lre.answers import read_answers, read_top_tokens
from holdsup.engine.models.continuations import StateEdit, read_predicting_z
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompt


class StartedAnswer(NamedTuple):
    """Holds a prompt after which the top token is known to be an object's first."""

    prompt: Prompt
    object_tokens: list[int]
    edit: StateEdit | None = None  # under which that token is the top one


def finishes_objects(model: Model, answers: Sequence[StartedAnswer]) -> np.ndarray:
    """Say for each answer whether greedy decoding goes on through the whole object. One of one token costs nothing."""
    is_finished = np.ones(len(answers), bool)
    indices = [index for index, answer in enumerate(answers) if len(answer.object_tokens) > 1]
    if not indices:
        return is_finished
    longer = [answers[index] for index in indices]
    objects = [answer.object_tokens for answer in longer]
    z = _z_of_later_tokens(model, [answer.prompt for answer in longer], objects, [answer.edit for answer in longer])
    is_right = read_top_tokens(model, z) == _later_tokens(objects)
    is_finished[indices] = np.logical_and.reduceat(is_right, _starts_of_later_tokens(objects))
    return is_finished


def object_logprobs(
    model: Model, prompt: Prompt, objects: Sequence[list[int]], first_z: Tensor, edit: StateEdit | None = None
) -> np.ndarray:
    """Return the log probability of each object's tokens after one prompt.

    The first token is read from `first_z` [width], which may be a map's prediction. The model predicts the others.
    """
    first_logprobs = model.logits(first_z).log_softmax(-1).cpu().double().numpy()
    logprobs = first_logprobs[[tokens[0] for tokens in objects]]
    indices = [index for index, tokens in enumerate(objects) if len(tokens) > 1]
    if indices:
        longer = [objects[index] for index in indices]
        z = _z_of_later_tokens(model, [prompt] * len(longer), longer, [edit] * len(longer))
        later_logprobs = read_answers(model, z, _later_tokens(longer)).logprobs
        logprobs[indices] += np.add.reduceat(later_logprobs, _starts_of_later_tokens(longer))
    return logprobs


def _z_of_later_tokens(
    model: Model, prompts: Sequence[Prompt], objects: Sequence[list[int]], edits: Sequence[StateEdit | None]
) -> Tensor:
    """Return the states [tokens, width] that predict every token but the first, of one object after another."""
    return torch.cat([states[1:] for states in read_predicting_z(model, prompts, objects, edits)])


def _later_tokens(objects: Sequence[list[int]]) -> np.ndarray:
    return np.array([token for tokens in objects for token in tokens[1:]])


def _starts_of_later_tokens(objects: Sequence[list[int]]) -> np.ndarray:
    """Return where each object's part of `_later_tokens` starts."""
    return np.cumsum([0, *(len(tokens) - 1 for tokens in objects[:-1])])
