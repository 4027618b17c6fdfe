"""A language model, ready to run. All that differs between architectures is here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from holdsup.engine.models.fingerprints import identify_files, identify_tensors
from holdsup.engine.models.passes import EMBEDDING_LAYER, run_forward
from holdsup.engine.models.products import run_linear, suits_onednn
from holdsup.errors import HoldsupError


class Architecture(NamedTuple):
    """Names the attributes in which a transformers base model keeps its parts."""

    blocks: str
    final_norm: str


ARCHITECTURES = {  # by the `model_type` of config.json
    "gpt2": Architecture(blocks="h", final_norm="ln_f"),
    "gptj": Architecture(blocks="h", final_norm="ln_f"),
    "gpt_neox": Architecture(blocks="layers", final_norm="final_layer_norm"),
    "olmo": Architecture(blocks="layers", final_norm="norm"),
    "olmo2": Architecture(blocks="layers", final_norm="norm"),
    "llama": Architecture(blocks="layers", final_norm="norm"),
    "qwen2": Architecture(blocks="layers", final_norm="norm"),
    "gemma2": Architecture(blocks="layers", final_norm="norm"),
}

BYTES_PER_FLOAT = 4
CPU_BATCH_BYTES = 2**27  # larger batches fall out of cache and gain nothing
CPU_KEPT_BYTES = 2**30
MAX_GPU_BATCH_BYTES = 2**33
GPU_HEADROOM = 4  # a batch takes at most one part in this many of the free memory

# On loading, our pass over these arbitrary tokens must match the model's own, to within a relative error.
CHECK_TOKENS = (7, 14, 21, 28, 35, 42)
FULL_PRECISION_TOLERANCE = 2e-3
HALF_PRECISION_TOLERANCE = 0.15


@dataclass(eq=False)
class Model:
    """Wraps a transformers model and its tokenizer, and gives its parts the same names in every architecture."""

    module: Any  # the transformers model, in eval mode and with frozen weights
    tokenizer: Any
    name: str
    weight_files: Sequence[Path] = ()  # that it was loaded from, if any

    def __post_init__(self) -> None:
        config = self.module.config
        require_supported_architecture(config.model_type, self.name)
        self.module.eval().requires_grad_(False)
        self.module.set_attn_implementation("eager")

        architecture = ARCHITECTURES[config.model_type]
        self.blocks = getattr(self.module.base_model, architecture.blocks)
        self.norm = getattr(self.module.base_model, architecture.final_norm)
        self.head: nn.Linear = self.module.get_output_embeddings()
        self.width: int = config.hidden_size
        self.device = self.head.weight.device
        self.dtype = self.head.weight.dtype
        self.state_dtype = torch.promote_types(self.dtype, torch.float32)  # states and maps are at least float32
        self._check_against_own_logits()

    @property
    def layers(self) -> range:
        """The layers from which a subject's state can still reach the output: embedding to penultimate block."""
        return range(EMBEDDING_LAYER, len(self.blocks) - 1)

    @property
    def bos(self) -> int:
        """The token that starts every prompt: BOS, or EOS where the tokenizer has no BOS."""
        if self.tokenizer.bos_token_id is not None:
            return self.tokenizer.bos_token_id
        if self.tokenizer.eos_token_id is not None:
            return self.tokenizer.eos_token_id
        raise HoldsupError(f"the tokenizer of {self.name} has neither BOS nor EOS", "Set one in its config.")

    @property
    def is_half_precision(self) -> bool:
        """Whether it runs in bfloat16 or float16."""
        return self.dtype.itemsize < BYTES_PER_FLOAT

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights. Half precision rounds them, so then those in the model's files are hashed."""
        if self.is_half_precision and self.weight_files:
            return identify_files(self.weight_files).fingerprint
        return identify_tensors(self.module.named_parameters()).fingerprint

    @cached_property
    def parameters_per_block(self) -> int:
        """The number of parameters in one block."""
        return sum(parameter.numel() for parameter in self.blocks[0].parameters())

    @cached_property
    def wide_linears(self) -> list[nn.Module]:
        """The blocks' linear layers, if our own matrix product may be faster than theirs. Otherwise there are none."""
        if not suits_onednn(self.head.weight):
            return []
        return [part for part in self.blocks.modules() if isinstance(part, nn.Linear | Conv1D)]

    def logits(self, z: Tensor) -> Tensor:
        """Turn outputs of the last block [..., width] into float32 logits [..., vocabulary]."""
        normed_z = self.norm(z.to(self.dtype))
        logits = (run_linear(self.head, normed_z) if self.wide_linears else self.head(normed_z)).float()
        soft_cap = getattr(self.module.config, "final_logit_softcapping", None)
        if soft_cap:
            logits = torch.tanh(logits / soft_cap) * soft_cap
        return self.require_finite(logits)

    def require_finite(self, values: Tensor) -> Tensor:
        """Return the values as they are, or raise an error that names the dtype if any is NaN or infinite."""
        if not values.sum(dtype=torch.float32).isfinite():
            dtype = str(self.dtype).removeprefix("torch.")
            remedy = "Check its weights." if dtype == "float32" else "Use --dtype float32."
            raise HoldsupError(f"{self.name} gave a value that is not finite in {dtype}", remedy)
        return values

    def batch_size(self, floats_per_item: int) -> int:
        """Return how many items of this size fit in the memory at hand, and at least 1."""
        return max(1, self._bytes_for_a_batch() // (BYTES_PER_FLOAT * floats_per_item))

    def has_room_for(self, floats: int) -> bool:
        """Say whether this many floats may stay in memory while further batches run."""
        room = self._bytes_for_a_batch() if self.device.type == "cuda" else CPU_KEPT_BYTES
        return BYTES_PER_FLOAT * floats <= room

    def _bytes_for_a_batch(self) -> int:
        if self.device.type != "cuda":
            return CPU_BATCH_BYTES
        reserved_but_unused = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        unreserved, _total = torch.cuda.mem_get_info(self.device)
        return min((unreserved + reserved_but_unused) // GPU_HEADROOM, MAX_GPU_BATCH_BYTES)

    @torch.no_grad()
    def _check_against_own_logits(self) -> None:
        """Raise unless our pass, in two parts with a cache between them, gives the logits of the model's own."""
        vocabulary_size = self.head.out_features
        ids = torch.tensor([CHECK_TOKENS], device=self.device) % vocabulary_size
        positions = torch.arange(len(CHECK_TOKENS), device=self.device)[None]
        expected = self.require_finite(self.module(ids, use_cache=False).logits[0, -1].float())

        middle = len(CHECK_TOKENS) // 2
        first_part = run_forward(self, ids[:, :middle], positions[:, :middle], keep_all=True)
        second_part = run_forward(self, ids[:, middle:], positions[:, middle:], past=[first_part.cache])
        ours = self.logits(second_part.z[0])

        tolerance = HALF_PRECISION_TOLERANCE if self.is_half_precision else FULL_PRECISION_TOLERANCE
        if (ours - expected).norm() > tolerance * expected.norm():
            remedy = "Use --dtype float32; if it persists, this variant of the architecture is not supported."
            raise HoldsupError(f"our pass over {self.name} does not give the model's own logits", remedy)


def as_float64(tensor: Tensor) -> Tensor:
    """Return a tensor in float64. Apple's GPUs have no such type, so from one of those it moves to the CPU."""
    if tensor.device.type == "mps":
        tensor = tensor.cpu()
    return tensor.double()


def require_supported_architecture(model_type: object, model_name: str) -> None:
    """Raise unless holdsup can run models of this `model_type`."""
    if model_type not in ARCHITECTURES:
        remedy = f"Use one of these architectures: {', '.join(ARCHITECTURES)}."
        raise HoldsupError(f"{model_name} is a '{model_type}' model, which holdsup cannot score", remedy)
