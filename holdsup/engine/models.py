"""Loading a language model. All that differs between architectures is here."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn

from holdsup.engine.checkpoints import Checkpoint, find_checkpoints
from holdsup.engine.passes import EMB, forward
from holdsup.errors import HoldsupError, first_line
from holdsup.files import StrPath, read_json

# model_type: where the base model keeps its blocks and its final norm
FAMILIES = {
    "gpt2": ("h", "ln_f"),
    "gptj": ("h", "ln_f"),
    "gpt_neox": ("layers", "final_layer_norm"),
    "olmo": ("layers", "norm"),
    "olmo2": ("layers", "norm"),
    "llama": ("layers", "norm"),
    "qwen2": ("layers", "norm"),
    "gemma2": ("layers", "norm"),
}
CPU_WORKING_BYTES = 2**27  # larger batches fall out of cache and gain nothing


@dataclass(eq=False)
class Model:
    module: Any  # the transformers model, in eval mode and with frozen weights
    tokenizer: Any
    name: str

    def __post_init__(self) -> None:
        config = self.module.config
        _require_family(config.model_type, self.name)
        self.module.eval().requires_grad_(False)
        self.module.set_attn_implementation("eager")
        self.blocks, self.norm = (getattr(self.module.base_model, part) for part in FAMILIES[config.model_type])
        self.head: nn.Linear = self.module.get_output_embeddings()
        self.width: int = config.hidden_size
        self.device, self.dtype = self.head.weight.device, self.head.weight.dtype
        self.exact = torch.promote_types(self.dtype, torch.float32)  # for states and maps
        self._check_against_own_logits()

    @property
    def layers(self) -> range:
        """Where a subject's state can still reach the output: the embedding to the penultimate block."""
        return range(EMB, len(self.blocks) - 1)

    @property
    def bos(self) -> int:
        for token in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id):
            if token is not None:
                return token
        raise HoldsupError(f"the tokenizer of {self.name} has neither BOS nor EOS", "Set one in its config.")

    @cached_property
    def block_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.blocks[0].parameters())

    def logits(self, z: Tensor) -> Tensor:
        """[..., width] outputs of the last block to [..., vocabulary] logits, as float32."""
        logits = self.head(self.norm(z.to(self.dtype))).float()
        if cap := getattr(self.module.config, "final_logit_softcapping", None):
            logits = torch.tanh(logits / cap) * cap
        return self.finite(logits)

    def finite(self, values: Tensor) -> Tensor:
        if not values.sum(dtype=torch.float32).isfinite():
            dtype = str(self.dtype).removeprefix("torch.")
            remedy = "Check its weights." if dtype == "float32" else "Use --dtype float32."
            raise HoldsupError(f"{self.name} gave a value that is not finite in {dtype}", remedy)
        return values

    def batch_size(self, floats_each: int) -> int:
        """How many things of that many numbers fit in the memory at hand."""
        budget = CPU_WORKING_BYTES
        if self.device.type == "cuda":
            cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
            budget = min((torch.cuda.mem_get_info(self.device)[0] + cached) // 4, 2**33)
        return max(1, budget // (4 * floats_each))

    @torch.no_grad()
    def _check_against_own_logits(self) -> None:
        ids = torch.arange(1, 7, device=self.device)[None] * 7 % self.head.out_features
        positions = torch.arange(6, device=self.device)[None]
        expected = self.finite(self.module(ids, use_cache=False).logits[0, -1].float())
        prefix = forward(self, ids[:, :3], positions[:, :3], keep=True).segment
        ours = self.logits(forward(self, ids[:, 3:], positions[:, 3:], [prefix]).states[-1][0, -1])
        tolerance = 2e-3 if self.dtype.itemsize >= 4 else 0.15
        if (ours - expected).norm() > tolerance * expected.norm():
            remedy = "Use --dtype float32; if it persists, this variant of the architecture is not supported."
            raise HoldsupError(f"our pass over {self.name} does not give the model's own logits", remedy)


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
    _require_family(read_json(checkpoint.folder / "config.json").get("model_type"), checkpoint.model)
    where = pick_device(device)
    quieten_transformers()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
        module, report = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint.folder, dtype=getattr(torch, dtype), trust_remote_code=False, output_loading_info=True
        )
    except Exception as error:  # safetensors, tokenizers and torch each raise their own
        raise HoldsupError(f"cannot load {checkpoint.model} ({first_line(error)})", "Check its files.") from None
    if report["missing_keys"]:  # transformers fills these at random, and the scores would mean nothing
        missing = min(report["missing_keys"])
        raise HoldsupError(f"{checkpoint.model} has no weights for {missing}", "Use a whole causal language model.")
    if not tokenizer("a", add_special_tokens=False).input_ids:
        raise HoldsupError(f"{checkpoint.model} has no tokenizer files", "Save its tokenizer in the same folder.")
    return Model(module.to(where), tokenizer, checkpoint.model)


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


def _require_family(model_type: object, name: str) -> None:
    if model_type not in FAMILIES:
        remedy = f"Use one of these architectures: {', '.join(FAMILIES)}."
        raise HoldsupError(f"{name} is a '{model_type}' model, which holdsup cannot score", remedy)
