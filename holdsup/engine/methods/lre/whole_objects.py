"""Scoring all the tokens of an object, and not only its first. Each is predicted with the earlier ones given."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from holdsup.engine.methods.lre.answers import read_answers, read_top_tokens
from holdsup.engine.models.continuations import Continuation, StateEdit, read_later_z
from holdsup.engine.models.reading import PromptRuns


class WholeObjectScorer:
    """Says where greedy decoding gives all the tokens of an object, for the facts of one relation."""

    def __init__(self, runs: PromptRuns, object_tokens: list[list[int]]) -> None:
        """Take each fact's prompt as it was run, and its object's tokens."""
        self._runs = runs
        self._object_tokens = object_tokens
        self._first_tokens = np.array([tokens[0] for tokens in object_tokens])
        self._has_later_tokens = np.array([len(tokens) > 1 for tokens in object_tokens])

    def score(
        self,
        wanted: np.ndarray,
        top_tokens: np.ndarray,
        among: np.ndarray,
        edit_of: Callable[[int, int], StateEdit] | None = None,
    ) -> np.ndarray:
        """Say where a fact's prompt gives the whole object of the fact that is `wanted`. The arrays are [facts, slots].

        `top_tokens` are those straight after the prompt, and `edit_of(fact, slot)` is the edit that led to them, if
        any. The model runs only for the marked slots whose first token is right and is not the object's last.
        """
        is_whole = among & (top_tokens == self._first_tokens[wanted])
        is_open = is_whole & self._has_later_tokens[wanted]
        continuations = [
            Continuation(fact, self._object_tokens[wanted[fact, slot]], edit_of(fact, slot) if edit_of else None)
            for fact, slot in np.argwhere(is_open).tolist()
        ]
        if continuations:
            z = torch.cat(read_later_z(self._runs, continuations))
            is_right = read_top_tokens(self._runs.model, z) == _later_tokens(continuations)
            is_whole[is_open] = np.logical_and.reduceat(is_right, _starts_of_later_tokens(continuations))
        return is_whole


def object_logprobs(
    run: PromptRuns, objects: Sequence[list[int]], first_z: Tensor, edit: StateEdit | None = None
) -> np.ndarray:
    """Return the log probability of each object's tokens after the one prompt that was run.

    The first token is read from `first_z` [width], which may be a map's prediction. The model predicts the others.
    """
    first_logprobs = run.model.logits(first_z).log_softmax(-1).cpu().double().numpy()
    logprobs = first_logprobs[[tokens[0] for tokens in objects]]
    longer = [index for index, tokens in enumerate(objects) if len(tokens) > 1]
    if longer:
        continuations = [Continuation(0, objects[index], edit) for index in longer]
        z = torch.cat(read_later_z(run, continuations))
        later_logprobs = read_answers(run.model, z, _later_tokens(continuations)).logprobs
        logprobs[longer] += np.add.reduceat(later_logprobs, _starts_of_later_tokens(continuations))
    return logprobs


def _later_tokens(continuations: Sequence[Continuation]) -> np.ndarray:
    """Return every token but the first, of one continuation after another."""
    return np.array([token for continuation in continuations for token in continuation.tokens[1:]])


def _starts_of_later_tokens(continuations: Sequence[Continuation]) -> np.ndarray:
    """Return where each continuation's part of `_later_tokens` starts."""
    return np.cumsum([0, *(len(continuation.tokens) - 1 for continuation in continuations[:-1])])
