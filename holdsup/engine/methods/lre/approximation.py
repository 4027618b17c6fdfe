"""The first-order approximation z ≈ J s + (z - J s) of a model around each of some prompts, and its mean over them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from holdsup.engine.methods.lre.jacobian import ObjectPlace, jacobian_rows
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompt
from holdsup.engine.models.reading import run_prompts
from holdsup.progress import Advance


class AffineMap(NamedTuple):
    """Holds W [width, width] and b [width]."""

    weight: Tensor
    bias: Tensor


def mean_approximations(
    model: Model,
    prompts: Sequence[Prompt],
    layers: Sequence[int],
    places: Sequence[ObjectPlace] | None = None,
    advance: Advance | None = None,
) -> dict[int, AffineMap]:
    """Return, for s at each layer, the mean of J = dz/ds over the prompts and the mean of z - J s.

    `places` says where each prompt's z is read. By default that is the last block's output at the last token.
    """
    if places is None:
        places = [ObjectPlace(layer=len(model.blocks) - 1, tokens=1)] * len(prompts)
    zeros = partial(torch.zeros, device=model.device, dtype=model.state_dtype)
    weight_sums = {layer: zeros(model.width, model.width) for layer in layers}
    bias_sums = {layer: zeros(model.width) for layer in layers}
    for prompt, place in zip(prompts, places, strict=True):
        tails = next(run_prompts(model, [prompt]))
        z = tails.states_at(place.layer)[0, -place.tokens :].to(model.state_dtype).mean(0)
        for rows, by_layer in jacobian_rows(model, tails, layers, place):
            for layer, jacobian in by_layer.items():
                s = tails.s_at(layer)[0].to(model.state_dtype)
                weight_sums[layer][rows] += jacobian
                bias_sums[layer][rows] += z[rows] - jacobian.to(model.state_dtype) @ s
        if advance:
            advance(1)

    maps = {}
    for layer in layers:
        weight = weight_sums[layer].div_(len(prompts))  # in place, since a large model's maps take gigabytes
        maps[layer] = AffineMap(model.require_finite(weight), bias_sums[layer] / len(prompts))
    return maps
