"""Loading a checkpoint as a Model, and naming its weights."""

import hashlib
from typing import NamedTuple

import torch
import transformers

from holdsup.engine.models.checkpoints import Checkpoint, find_checkpoints
from holdsup.engine.models.model import Model, require_family
from holdsup.errors import HoldsupError, first_line
from holdsup.files import StrPath, read_json


def pick_device(device: str) -> torch.device:
    try:
        chosen = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if device == "auto" else device)
        torch.empty(1, device=chosen)
    except (RuntimeError, AssertionError) as error:
        raise HoldsupError(f"cannot use device '{device}' ({first_line(error)})", "Try --device cpu.") from None
    return chosen


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def load_model(name: StrPath, revision: str | None = None, device: str = "auto", dtype: str = "float32") -> Model:
    """Load a hub model or a folder (of a training run, its last checkpoint). It runs no remote code."""
    return load_checkpoint(find_checkpoints(str(name), [revision] if revision else [])[-1], device, dtype)


def load_checkpoint(checkpoint: Checkpoint, device: str, dtype: str) -> Model:
    _require_plain(checkpoint)
    where = pick_device(device)
    quieten_transformers()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
        module, report = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint.folder,
            dtype=getattr(torch, dtype),
            trust_remote_code=False,
            output_loading_info=True,
            attn_implementation="eager",  # config.json could name a kernel to fetch from the hub
        )
    except Exception as error:  # safetensors, tokenizers and torch each raise their own
        raise HoldsupError(f"cannot load {checkpoint.model} ({first_line(error)})", "Check its files.") from None
    if report["missing_keys"]:  # transformers fills these at random, and the scores would mean nothing
        missing = min(report["missing_keys"])
        raise HoldsupError(f"{checkpoint.model} has no weights for {missing}", "Use a whole causal language model.")
    if not tokenizer("a", add_special_tokens=False).input_ids:
        raise HoldsupError(f"{checkpoint.model} has no tokenizer files", "Save its tokenizer in the same folder.")
    return Model(module.to(where), tokenizer, checkpoint.model)


def _require_plain(checkpoint: Checkpoint) -> None:
    """The weights that are scored must be those that were hashed, and no further code may be needed to run them."""
    config = read_json(path := checkpoint.folder / "config.json")
    require_family(config.get("model_type") if isinstance(config, dict) else None, checkpoint.model)
    for key in ("transformers_weights", "quantization_config"):
        if config.get(key):
            raise HoldsupError(f"holdsup cannot load a model with {key}", "Save it as plain weights.", path)
    if (adapter := checkpoint.folder / "adapter_config.json").exists():
        raise HoldsupError("holdsup cannot load an adapter", "Merge it, and save the model in a new folder.", adapter)


def quieten_transformers() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


class Weights(NamedTuple):
    fingerprint: str  # the same whatever the model is called and however its files are sharded
    parameters: int


def identify(checkpoint: Checkpoint) -> Weights:
    from transformers.modeling_utils import load_state_dict

    digests, parameters = set(), 0
    for path in checkpoint.weights:
        for name, tensor in load_state_dict(path).items():
            if name.endswith(("weight", "bias")) and tensor.dim() in (1, 2):  # old files also hold masks
                digests.add(hashlib.sha256(tensor.to(torch.float32).contiguous().numpy()).digest())
                parameters += tensor.numel()
    return Weights(hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:16], parameters)
