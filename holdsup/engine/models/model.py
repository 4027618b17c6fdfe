"""A language model, ready to run. All that differs between architectures is here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from holdsup.engine.models.passes import EMB, forward
from holdsup.errors import HoldsupError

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
        require_family(config.model_type, self.name)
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


def require_family(model_type: object, name: str) -> None:
    if model_type not in FAMILIES:
        remedy = f"Use one of these architectures: {', '.join(FAMILIES)}."
        raise HoldsupError(f"{name} is a '{model_type}' model, which holdsup cannot score", remedy)
