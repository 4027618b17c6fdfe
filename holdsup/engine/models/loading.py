"""Loading a checkpoint as a `Model`, and fingerprinting its weights."""

import torch
import transformers

from holdsup.engine.models.checkpoints import Checkpoint, find_checkpoints
from holdsup.engine.models.fingerprints import WeightsIdentity, identify_files
from holdsup.engine.models.model import Model, require_supported_architecture
from holdsup.errors import HoldsupError, first_line, is_out_of_memory
from holdsup.files import StrPath, read_json


def pick_device(device: str) -> torch.device:
    """Return the named device, after checking that it works. "auto" is CUDA where there is one."""
    name = device
    try:
        if device == "auto":
            name = "cuda" if torch.cuda.is_available() else "cpu"
        torch_device = torch.device(name)
        torch.empty(1, device=torch_device)  # a missing device fails only when it is first used
    except (RuntimeError, AssertionError) as error:
        if is_out_of_memory(error):
            raise
        raise HoldsupError(f"cannot use device '{device}' ({first_line(error)})", "Try --device cpu.") from None
    return torch_device


def device_name(device: torch.device) -> str:
    """Return the name to record for a device: a GPU's product name, or else its type, such as "cpu"."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def load_model(name: StrPath, revision: str | None = None, device: str = "auto", dtype: str = "float32") -> Model:
    """Load a hub model or a folder (of a training run, its last checkpoint). It runs no remote code."""
    revisions = [revision] if revision else []
    last_checkpoint = find_checkpoints(str(name), revisions)[-1]
    return load_checkpoint(last_checkpoint, device, dtype)


def load_checkpoint(checkpoint: Checkpoint, device: str, dtype: str) -> Model:
    """Load a checkpoint's weights and tokenizer, and refuse one that is not a whole, plain language model."""
    _require_plain_weights(checkpoint)
    torch_device = pick_device(device)
    quieten_transformers()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
        module, loading_info = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint.folder,
            dtype=getattr(torch, dtype),
            trust_remote_code=False,
            output_loading_info=True,
            attn_implementation="eager",  # config.json could name a kernel to fetch from the hub
        )
    except Exception as error:  # safetensors, tokenizers and torch each raise their own
        if is_out_of_memory(error):
            raise
        raise HoldsupError(f"cannot load {checkpoint.model} ({first_line(error)})", "Check its files.") from None

    missing_weights = loading_info["missing_keys"]
    if missing_weights:  # transformers fills these at random, and the scores would mean nothing
        cause = f"{checkpoint.model} has no weights for {min(missing_weights)}"
        raise HoldsupError(cause, "Use a whole causal language model.")
    tokenizer_is_empty = not tokenizer("a", add_special_tokens=False).input_ids
    if tokenizer_is_empty:
        raise HoldsupError(f"{checkpoint.model} has no tokenizer files", "Save its tokenizer in the same folder.")
    return Model(module.to(torch_device), tokenizer, checkpoint.model, checkpoint.weight_files)


def _require_plain_weights(checkpoint: Checkpoint) -> None:
    """Refuse a model that would run on other weights than those that were hashed, or that needs further code."""
    config_path = checkpoint.folder / "config.json"
    config = read_json(config_path)
    model_type = config.get("model_type") if isinstance(config, dict) else None
    require_supported_architecture(model_type, checkpoint.model)
    for key in ("transformers_weights", "quantization_config"):
        if config.get(key):
            raise HoldsupError(f"holdsup cannot load a model with {key}", "Save it as plain weights.", config_path)
    adapter_path = checkpoint.folder / "adapter_config.json"
    if adapter_path.exists():
        remedy = "Merge it, and save the model in a new folder."
        raise HoldsupError("holdsup cannot load an adapter", remedy, adapter_path)


def quieten_transformers() -> None:
    """Turn off the warnings and progress bars of the transformers library."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def identify_weights(checkpoint: Checkpoint) -> WeightsIdentity:
    """Fingerprint a checkpoint's weights and count its parameters, from its files."""
    return identify_files(checkpoint.weight_files)
