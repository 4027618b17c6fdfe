"""A map as a safetensors file: two tensors, and its other fields as JSON in the file's metadata."""

import json
import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from holdsup.engine.relations import Fact, Relation
from holdsup.errors import HoldsupError, first_line
from holdsup.files import StrPath, write_atomically

METADATA_KEY = "holdsup_lre"
FORMAT = 2  # the newest that we read. Only a map with a chat template is written in it.
MAX_NAME_IN_FILE_NAME = 80  # characters of a relation's name
REMEDY = "Use a file from Lre.save."
# These are stored as they are.
PLAIN_FIELDS = ("layer", "beta", "rank", "precision", "model_name", "model_fingerprint", "chat_template")


def file_name_ending(relation_name: str) -> str:
    """Return how the name of a sweep's file for this relation ends. Other relations' may end the same."""
    safe_name = re.sub(r"[^a-zA-Z0-9]+", "_", relation_name)[:MAX_NAME_IN_FILE_NAME]
    return f"-{safe_name}.safetensors"


def write_map(path: StrPath, fields: Mapping[str, Any]) -> None:
    """Save the fields of an `Lre`."""
    relation = fields["relation"]
    metadata = {
        "format": FORMAT if fields["chat_template"] else 1,
        **{name: fields[name] for name in PLAIN_FIELDS},
        "relation": [relation.name, relation.template, relation.type],
        "facts": relation.facts,
        "demonstrations": fields["demonstrations"],
    }
    tensors = {name: fields[name].contiguous() for name in ("weight", "bias")}
    write_atomically(Path(path), safetensors.torch.save(tensors, {METADATA_KEY: json.dumps(metadata)}))


def read_map(path: StrPath) -> dict[str, Any]:
    """Return the fields of the `Lre` in a file, having checked each of them."""
    try:
        with safe_open(str(path), "pt") as file:
            metadata = json.loads((file.metadata() or {}).get(METADATA_KEY, "null"))
            _check_metadata(metadata, path)
            weight = file.get_tensor("weight")
            bias = file.get_tensor("bias")
    except (OSError, SafetensorError, ValueError, RecursionError) as error:
        raise HoldsupError(f"not a saved LRE ({first_line(error)})", REMEDY, path) from None
    if not _is_affine_map(weight, bias):
        raise HoldsupError("its tensors are not a square matrix and a vector of finite numbers", REMEDY, path)

    name, template, relation_type = metadata["relation"]
    return {
        "weight": weight,
        "bias": bias,
        "relation": Relation(name, template, [Fact(*pair) for pair in metadata["facts"]], relation_type),
        "demonstrations": [Fact(*pair) for pair in metadata["demonstrations"]],
        **{field: metadata.get(field) for field in PLAIN_FIELDS},
    }


def _check_metadata(metadata: Any, path: StrPath) -> None:
    if not isinstance(metadata, dict):
        raise HoldsupError("not a saved LRE (it has no metadata of one)", REMEDY, path)
    if _is_count(metadata.get("format")) and metadata["format"] > FORMAT:
        raise HoldsupError(f"this map is in format {metadata['format']}", "Upgrade holdsup.", path)
    tests: dict[str, Callable[[Any], bool]] = {
        "layer": lambda value: value == "emb" or _is_count(value),
        "beta": _is_number,
        "rank": lambda value: value is None or _is_count(value),
        "precision": _is_number,
        "model_name": lambda value: isinstance(value, str | None),
        "model_fingerprint": lambda value: isinstance(value, str | None),
        "chat_template": lambda value: isinstance(value, str | None),
        "relation": lambda value: _is_texts(value, 3) and value[1].count("{}") == 1,
        "facts": _is_facts,
        "demonstrations": _is_facts,
    }
    for name, is_valid in tests.items():
        if not is_valid(metadata.get(name)):
            raise HoldsupError(f"'{name}' in its metadata is missing or malformed", REMEDY, path)


def _is_affine_map(weight: Tensor, bias: Tensor) -> bool:
    shapes_fit = bias.dim() == 1 and weight.shape == (len(bias), len(bias))
    return shapes_fit and all(
        tensor.is_floating_point() and tensor.float().isfinite().all() for tensor in (weight, bias)
    )


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -math.inf < value < math.inf


def _is_texts(value: Any, length: int) -> bool:
    return isinstance(value, list) and len(value) == length and all(isinstance(text, str) for text in value)


def _is_facts(value: Any) -> bool:
    return isinstance(value, list) and all(_is_texts(pair, 2) for pair in value)
