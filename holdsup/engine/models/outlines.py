"""A model's outline: its shape and its tokenizer, without its weights. That is enough to say what running it costs."""

from pathlib import Path

import torch
import transformers

from holdsup.engine.models.loading import quieten_transformers
from holdsup.engine.models.model import Model, require_supported_architecture
from holdsup.errors import HoldsupError, first_line
from holdsup.files import read_json


class ModelOutline(Model):
    """A model whose tensors have shapes and no values. It cannot run."""

    @property
    def parameter_count(self) -> int:
        """The number of its parameters."""
        return sum(parameter.numel() for parameter in self.module.parameters())

    def _check_against_own_logits(self) -> None:
        """Check nothing, since there are no logits."""


def load_outline(folder: Path, name: str) -> ModelOutline:
    """Read the outline from a model's config and tokenizer. Its dtype is the one that the weights are saved in."""
    settings = read_json(folder / "config.json")
    require_supported_architecture(settings.get("model_type") if isinstance(settings, dict) else None, name)
    quieten_transformers()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        with torch.device("meta"):
            module = transformers.AutoModelForCausalLM.from_config(
                config, trust_remote_code=False, attn_implementation="eager"
            )
    except Exception as error:  # tokenizers, transformers and torch each raise their own
        raise HoldsupError(f"cannot load {name} ({first_line(error)})", "Check its files.") from None
    return ModelOutline(module, tokenizer, name)
