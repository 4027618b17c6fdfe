"""Tiny random models of each family, and tokenizers of both kinds."""

import functools
import json

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from holdsup.engine import Fact, Model, Relation

SUBJECTS = ["France", "Japan", "New South Wales", "Perú", "the {x} land", "is", "Chad", "Mexico", "中国", "Upper Volta",
            "Mali", "Fiji", "Togo", "Cuba", "Iran", "Oman"]  # fmt: skip
OBJECTS = ["Paris", "Tokyo", "Sydney", "Lima", "Oslo", "Mexico City"]
RELATION = Relation(
    "capital", "The capital of {} is the city", [Fact(s, OBJECTS[i % 6]) for i, s in enumerate(SUBJECTS)]
)
GROUPED = {"num_key_value_heads": 2, "intermediate_size": 40}
FAMILIES = {
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "gptj": {"rotary_dim": 4},
    "gpt_neox": {"intermediate_size": 40},
    "olmo": GROUPED | {"clip_qkv": 2.0},
    "olmo2": GROUPED,
    "llama": GROUPED,
    "qwen2": GROUPED | {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1},
    "gemma2": GROUPED
    | {"head_dim": 8, "sliding_window": 7, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 5.0},
}


def byte_level(texts, size=400):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(
        texts,
        trainers.BpeTrainer(vocab_size=size, special_tokens=["<s>"], initial_alphabet=alphabet, show_progress=False),
    )
    return tokenizer


def sentence_piece(texts, size=120):
    """As Llama's: a mark for spaces, and bytes for characters that it lacks."""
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
    texts = [f"The capital of Mali is the city {name}\n" for name in OBJECTS] * 3
    return transformers.PreTrainedTokenizerFast(tokenizer_object=byte_level(texts, 330), eos_token="<s>")


def module(family, seed=0, width=32):
    torch.manual_seed(seed)
    shape = {"hidden_size": width, "num_hidden_layers": 3, "num_attention_heads": 4, "initializer_range": 0.25}
    ids = {"vocab_size": len(tokenizer()), "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    made = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(family, **shape, **ids, **FAMILIES[family])
    )
    with torch.no_grad():  # so that objects are often the top token, and hard causality is not always 0
        made.get_output_embeddings().weight[[tokenizer()(f" {name}").input_ids[0] for name in OBJECTS]] *= 3
    return made


def model(family, device="cpu", dtype=torch.float32):
    return Model(module(family).to(device, dtype), tokenizer(), family)


def save(folder, family="gpt_neox", seed=0, **how):
    module(family, seed).save_pretrained(folder, **how)
    tokenizer().save_pretrained(folder)
    return folder


def save_relation(path, relation=RELATION):
    samples = [fact._asdict() for fact in relation.facts]
    path.write_text(json.dumps({"name": relation.name, "prompt_templates": [relation.template], "samples": samples}))
    return path
