"""The commands and the code in docs/maps.md, run as they are written, with tiny models in place of those on the hub."""

import re
import shlex
from dataclasses import replace

import tiny
import torch
import transformers
from support import REPOSITORY, holdsup

from holdsup.engine import Fact, Lre

PAGE = (REPOSITORY / "docs/maps.md").read_text("utf-8")
CHAT_TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }}: {{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant:{% endif %}"
)


def save_model(folder, blocks, chat_template=None):
    """Save a model that answers only Paris or Tokyo, so that it knows some facts."""
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": blocks}
    config = transformers.LlamaConfig(**shape, vocab_size=len(tiny.tokenizer()), initializer_range=0.25)
    module = transformers.LlamaForCausalLM(config).requires_grad_(False)
    paris, tokyo = tiny.tokenizer()(" Paris Tokyo").input_ids
    module.lm_head.weight[paris] *= 1000
    module.lm_head.weight[tokyo] = -module.lm_head.weight[paris]
    module.save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    if chat_template:
        (folder / "chat_template.jinja").write_text(chat_template)


def test_the_page_runs(record):
    save_model(record.root / "EleutherAI/pythia-160m", blocks=10)  # a folder that exists is taken before the hub
    save_model(record.root / "HuggingFaceTB/SmolLM2-135M-Instruct", blocks=22, chat_template=CHAT_TEMPLATE)
    facts = [Fact(subject, ["Paris", "Tokyo"][number % 2]) for number, subject in enumerate(tiny.SUBJECTS)]
    relation = replace(tiny.RELATION, name="country capital city", template="{} has", facts=facts)
    (record.root / "relations").mkdir()
    tiny.save_relation(record.root / "relations/capital.json", relation)

    names = {}
    printed = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", PAGE, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            printed |= {words[1]: holdsup(*words[1:]) for words in map(shlex.split, code.splitlines())}

    assert torch.equal(Lre.load("capital.safetensors").weight, names["lre"].weight)
    assert (record.root / "lens.png").is_file()
    assert names["logits"].shape[:2] == names["states"].shape[:2]
    assert [line.split()[0] for line in printed["steer"].splitlines()] == ["unedited", "edited"]
    assert "merullo-chat" in printed["lre"]
    assert set(names["concepts"].objects) == {"Paris", "Tokyo"}
