"""Tiny random models of each family, and tokenizers of both kinds."""

import functools
import json

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from holdsup.engine import Fact, Model, Relation

SUBJECTS = [
    "France",
    "Japan",
    "New South Wales",
    "Perú",
    "the {x} land",
    "is",
    "Chad",
    "Mexico",
    "中国",
    "Upper Volta",
    "Mali",
    "Fiji",
    "Togo",
    "Cuba",
    "Iran",
    "Oman",
]
OBJECTS = ["Paris", "Tokyo", "Sydney", "Lima", "Oslo", "Mexico City"]
RELATION = Relation(
    "capital",
    "The capital of {} is the city",
    [Fact(subject, OBJECTS[i % len(OBJECTS)]) for i, subject in enumerate(SUBJECTS)],
)
GROUPED_ATTENTION = {"num_key_value_heads": 2, "intermediate_size": 40}
# Each family's own settings, chosen to turn on whatever sets it apart from the others.
FAMILIES = {
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "gptj": {"rotary_dim": 4},
    "gpt_neox": {"intermediate_size": 40},
    "olmo": GROUPED_ATTENTION | {"clip_qkv": 2.0},
    "olmo2": GROUPED_ATTENTION,
    "llama": GROUPED_ATTENTION,
    "qwen2": GROUPED_ATTENTION | {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1},
    "gemma2": GROUPED_ATTENTION
    | {"head_dim": 8, "sliding_window": 7, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 5.0},
}


def byte_level(texts, size=400):
    """Train a tokenizer of GPT-2's kind, whose alphabet is the 256 bytes."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(
        texts,
        trainers.BpeTrainer(vocab_size=size, special_tokens=["<s>"], initial_alphabet=alphabet, show_progress=False),
    )
    return tokenizer


def sentence_piece(texts, size=120):
    """Train a tokenizer of Llama's kind, with a mark for spaces, and bytes for characters that it lacks."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    tokenizer.train_from_iterator(
        texts,
        trainers.BpeTrainer(
            vocab_size=size, special_tokens=["<s>"], limit_alphabet=40, show_progress=False, max_token_length=6
        ),
    )
    data = json.loads(tokenizer.to_str())
    vocabulary = data["model"]["vocab"]
    vocabulary |= {f"<0x{byte:02X}>": len(vocabulary) + byte for byte in range(256)}
    data["model"]["byte_fallback"] = True
    tokenizer = Tokenizer.from_str(json.dumps(data))
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer


@functools.cache
def tokenizer():
    """Return the tokenizer of every tiny model."""
    texts = [f"The capital of Mali is the city {name}\n" for name in OBJECTS] * 3
    return transformers.PreTrainedTokenizerFast(tokenizer_object=byte_level(texts, 330), eos_token="<s>")


def module(family, seed=0, width=32):
    """Make a transformers model of three blocks with random weights."""
    torch.manual_seed(seed)
    shape = {"hidden_size": width, "num_hidden_layers": 3, "num_attention_heads": 4, "initializer_range": 0.25}
    ids = {"vocab_size": len(tokenizer()), "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    config = transformers.AutoConfig.for_model(family, **shape, **ids, **FAMILIES[family])
    language_model = transformers.AutoModelForCausalLM.from_config(config)
    object_tokens = [tokenizer()(f" {name}").input_ids[0] for name in OBJECTS]
    with torch.no_grad():  # so that objects are often the top token, and hard causality is not always 0
        language_model.get_output_embeddings().weight[object_tokens] *= 3
    return language_model


def model(family, device="cpu", dtype=torch.float32):
    """Make a tiny `Model` of this family."""
    return Model(module(family).to(device, dtype), tokenizer(), family)


def save(folder, family="gpt_neox", seed=0, **save_options):
    """Save a tiny model with its tokenizer, and return the folder."""
    module(family, seed).save_pretrained(folder, **save_options)
    tokenizer().save_pretrained(folder)
    return folder


def save_relation(path, relation=RELATION):
    """Save a relation as RELATIONS JSON, and return the path."""
    samples = [fact._asdict() for fact in relation.facts]
    path.write_text(json.dumps({"name": relation.name, "prompt_templates": [relation.template], "samples": samples}))
    return path


# Objects of several tokens, some of which start alike.
LONG_OBJECTS = ["Paris", "Paris Tokyo", "Lima Oslo Lima", "Mexico City", "Tokyo Tokyo", "Sydney"]
LONG_RELATION = Relation(
    "long", RELATION.template, [Fact(subject, LONG_OBJECTS[i % 6]) for i, subject in enumerate(SUBJECTS)]
)
