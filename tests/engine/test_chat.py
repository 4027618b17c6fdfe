"""Prompts through a model's own chat template. The templates here are our own, in the shapes of common ones."""

import json
from dataclasses import replace

import pytest
import tiny
import torch
import transformers
from plain_lre import PlainLre, PlainPrompt
from tiny import RELATION
from tokenizers import processors

from holdsup.engine import Fact, Lre, Model, compute, fit_concepts, fit_lre, load_model, open_maps
from holdsup.engine.models.prompts import Prompter, text_prompt
from holdsup.errors import HoldsupError

MARKERS = ["<open>", "<close>"]


def template(start, turn, opening):
    loop = "{% for m in messages %}" + turn + "{% endfor %}"
    return start + loop + "{% if add_generation_prompt %}" + opening + "{% endif %}"


CHATML = template(
    "<open>system\nKnow Fiji.<close>\n", "<open>{{ m.role }}\n{{ m.content }}<close>\n", "<open>assistant\n"
)
# Each template, with the prompt that it gives for one demonstration. | marks the end of the subject.
SHAPES = {
    "ChatML": (
        CHATML,
        "<open>system\nKnow Fiji.<close>\n<open>user\nCuba is<close>\n<open>assistant\nLima<close>\n"
        "<open>user\nFiji| is<close>\n<open>assistant\n",
    ),
    "Llama 3": (
        template(
            "{{ bos_token }}{{ strftime_now('%d %b %Y') }}",
            "<open>{{ m.role }}\n\n{{ m.content | trim }}<close>",
            "<open>assistant\n\n",
        ),
        "<s>26 Jul 2024<open>user\n\nCuba is<close><open>assistant\n\nLima<close>"
        "<open>user\n\nFiji| is<close><open>assistant\n\n",
    ),
    "Gemma": (
        template(
            "{{ bos_token }}{% if messages[0].role == 'system' %}{{ raise_exception('no system') }}{% endif %}",
            "<open>{{ 'model' if m.role == 'assistant' else m.role }}\n{{ m.content | trim }}<close>\n",
            "<open>model\n",
        ),
        "<s><open>user\nCuba is<close>\n<open>model\nLima<close>\n<open>user\nFiji| is<close>\n<open>model\n",
    ),
    "a space before the answer": (
        template("", "{{ m.role }}: {{ m.content }}\n", "assistant: "),
        "user: Cuba is\nassistant: Lima\nuser: Fiji| is\nassistant:",
    ),
    "nothing before the first turn": (
        template("", "{{ m.content }}<close>", ""),
        "<s>Cuba is<close>Lima<close>Fiji| is<close>",
    ),
}


def chat_tokenizer(chat_template):
    """Make a tokenizer that adds BOS itself unless it is told not to, as Llama's does."""
    backend = tiny.byte_level([f"{name}\n is {name}" for name in tiny.OBJECTS] * 3, 310)
    backend.add_special_tokens(MARKERS)
    backend.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", chat_template=chat_template)


def chat_model(chat_template=CHATML):
    return Model(tiny.module("llama"), chat_tokenizer(chat_template), "chatty")


def marked(model, prompt):
    end = prompt.subject_position + 1
    return model.tokenizer.decode(prompt.ids[:end]) + "|" + model.tokenizer.decode(prompt.ids[end:])


@pytest.mark.parametrize("shape", SHAPES)
def test_the_prompt_the_subject_and_the_objects_tokens(shape):
    chat_template, expected = SHAPES[shape]
    model = chat_model(chat_template)
    prompter = Prompter(model, replace(RELATION, template="{} is"), chat=True)
    (prompt,) = prompter.prompts([Fact("Cuba", "Lima")], ["Fiji"])
    assert marked(model, prompt) == expected
    (tokens,) = prompter.object_tokens([Fact("Fiji", "Mexico City")])
    assert model.tokenizer.decode(tokens) == (" Mexico City" if expected.endswith(":") else "Mexico City")
    assert text_prompt(model, "Fiji is", "Fiji", chat=True) == prompter.prompts([], ["Fiji"])[0]


def test_a_template_that_trims_its_messages():
    model = chat_model(SHAPES["Gemma"][0])
    for relation_template, turn in {"{}\n": "is|", "is {} is:\n": "is is| is:"}.items():
        (prompt,) = Prompter(model, replace(RELATION, template=relation_template), chat=True).prompts([], ["is"])
        assert marked(model, prompt) == f"<s><open>user\n{turn}<close>\n<open>model\n"
    assert "user\nFiji|<close>" in marked(model, text_prompt(model, "  Fiji \n", chat=True))


class PlainChatLre(PlainLre):
    """Writes its prompts with the tokenizer's own function."""

    def prompt(self, demonstrations, subject):
        messages = []
        for fact in demonstrations:
            messages.append({"role": "user", "content": self.relation.template.replace("{}", fact.subject)})
            messages.append({"role": "assistant", "content": fact.object})
        messages.append({"role": "user", "content": self.relation.template.replace("{}", subject)})
        ids = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids
        after_subject = self.tokenizer(" is the city<close>\n<open>assistant\n", add_special_tokens=False).input_ids
        return PlainPrompt(ids, len(ids) - len(after_subject) - 1)


def test_a_chat_map_is_the_plain_jacobian_and_keeps_to_its_template(tmp_path):
    model = chat_model()
    examples = RELATION.facts[:2]
    lre = fit_lre(model, RELATION, examples, [0], shots=1, chat=True)[0]
    weight, bias = PlainChatLre(model, RELATION).fit(examples, 0, shots=1)
    torch.testing.assert_close((lre.weight, lre.bias), (weight, bias), atol=1e-3, rtol=1e-3)

    lre.save(tmp_path / "map")
    loaded = Lre.load(tmp_path / "map")
    assert loaded.predict(model, "Oman") == lre.predict(model, "Oman")
    assert loaded.lens(model, "Oman").table.token[0] == "<open>"
    concepts = fit_concepts(model, RELATION, 0, examples=2, shots=1, known_only=False, chat=True)
    other = chat_model(SHAPES["Gemma"][0])
    for use in (lambda: loaded.predict(other, "Oman"), lambda: concepts.match(other, "Oman", "Oman")):
        with pytest.raises(HoldsupError, match="another chat template"):
            use()


@pytest.mark.parametrize(
    ("chat_template", "message"),
    [
        (None, "has no chat template"),
        ("{% if %}", "failed"),
        ("{{ raise_exception('no demonstrations') }}", r"failed \(no demonstrations\)"),
        ("{{ messages.__class__.__mro__ }}", "failed .*unsafe"),
        ("{% include 'config.json' %}", "failed"),
        ("{{ 'a' * 2000000 }}", "more than 1,000,000"),
        ("<open>", "does not show each message"),
        (template("<open>", "{{ m.content | upper }}", ""), "does not show each message"),
        (template("<open>", "{{ m.content }}{{ m.content }}", ""), "does not show each message"),
        (template("<open>", "{{ m.content }}<close>", "<think>"), "straight after the prompt"),
    ],
    ids=range(10),
)
def test_a_template_that_cannot_serve_is_a_clear_error(chat_template, message):
    with pytest.raises(HoldsupError, match=message):
        Prompter(chat_model(chat_template), RELATION, chat=True).prompts([], ["Fiji"])


def test_the_template_counts_only_when_it_is_asked_for(record):
    tiny.module("llama").save_pretrained("model")
    chat_tokenizer(None).save_pretrained("model")
    tiny.save_relation(record.root / "r.json")
    template_file = record.root / "model/chat_template.jinja"
    options = {"model": "model", "relations": "r.json", "layer": 0, "rank": 8, "examples": 2, "shots": 1}

    def sweep(**more):
        return compute(record, "lre", **options, **more).entry

    plain = sweep()
    with pytest.raises(HoldsupError, match="no chat template"):
        sweep(chat=True)
    template_file.write_text(CHATML)
    assert sweep() == plain
    chat = sweep(chat=True)
    assert (plain.facets["protocol"], chat.facets["protocol"]) == ("merullo", "merullo-chat")
    assert "chat_template" not in plain.facets
    assert "chat" not in plain.provenance["parameters"]
    assert chat.provenance["command"].endswith("--chat")
    assert chat.metrics["lm_logprob"] != plain.metrics["lm_logprob"]
    assert open_maps(record, chat).get("capital").chat_template == chat.facets["chat_template"]

    template_file.write_text(SHAPES["Gemma"][0])
    states = {entry["id"]: entry["state"] for entry in record.evidence()}
    assert states == {plain.id: "current", chat.id: "stale"}
    with pytest.raises(HoldsupError, match="another chat template"):
        open_maps(record, chat).get("capital")
    assert sweep(chat=True).facets["chat_template"] != chat.facets["chat_template"]

    unused = sweep(seed=1)
    assert [any("--chat" in note for note in entry.notes) for entry in (plain, chat, unused)] == [False, False, True]


def test_a_template_file_replaces_the_one_in_the_tokenizers_config(record):
    tiny.module("llama").save_pretrained("model")
    chat_tokenizer(None).save_pretrained("model")
    config_file = record.root / "model/tokenizer_config.json"
    config_file.write_text(json.dumps(json.loads(config_file.read_text()) | {"chat_template": SHAPES["Gemma"][0]}))
    tiny.save_relation(record.root / "r.json")
    compute(record, "lre", model="model", relations="r.json", layer=0, rank=8, examples=2, shots=1, chat=True)

    as_windows_saves_it = CHATML.replace("\n", "\r\n").encode("utf-8-sig")
    (record.root / "model/chat_template.jinja").write_bytes(as_windows_saves_it)
    assert [entry["state"] for entry in record.evidence()] == ["stale"]
    assert text_prompt(load_model("model"), "Fiji", chat=True) == text_prompt(chat_model(), "Fiji", chat=True)
