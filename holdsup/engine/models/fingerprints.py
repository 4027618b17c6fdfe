"""Telling one set of weights from another."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

FINGERPRINT_LENGTH = 16  # hexadecimal digits


class WeightsIdentity(NamedTuple):
    """Tells one set of weights from another."""

    fingerprint: str  # the same whatever the model is called and however its files are sharded
    parameters: int  # how many there are


def identify_files(paths: Iterable[Path]) -> WeightsIdentity:
    """Fingerprint the weights in these files, and count them."""
    from transformers.modeling_utils import load_state_dict

    return identify_tensors(named_tensor for path in paths for named_tensor in load_state_dict(path).items())


def identify_tensors(named_tensors: Iterable[tuple[str, Tensor]]) -> WeightsIdentity:
    """Fingerprint the weights among these tensors, and count them."""
    tensor_digests = set()
    parameter_count = 0
    for name, tensor in named_tensors:
        # Old files also hold attention masks, which are named "bias" but have more dimensions.
        is_parameter = name.endswith(("weight", "bias")) and tensor.dim() in (1, 2)
        if is_parameter:
            values = tensor.detach().cpu().to(torch.float32).contiguous().numpy()
            tensor_digests.add(hashlib.sha256(values.data).digest())
            parameter_count += tensor.numel()
    digest = hashlib.sha256(b"".join(sorted(tensor_digests))).hexdigest()
    return WeightsIdentity(fingerprint=digest[:FINGERPRINT_LENGTH], parameters=parameter_count)
