"""Whole objects, the lens and steering, each against whole prompts through the model's own forward."""

import math
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
import transformers
from plain_lre import PlainLre, PlainPrompt
from tiny import LONG_OBJECTS, LONG_RELATION

from holdsup.engine import Fact, LreConfig, Model, fit_lre, read_text_states
from holdsup.engine.methods.lre.sweep import sweep
from holdsup.engine.methods.lre.whole_objects import WholeObjectScorer
from holdsup.engine.models.continuations import StateEdit
from holdsup.engine.models.generation import decode_in_context
from holdsup.engine.models.prompts import Prompt, text_prompt
from holdsup.engine.models.reading import PromptRuns
from holdsup.errors import HoldsupError


def fitted(model, layer=0):
    lre = fit_lre(model, LONG_RELATION, LONG_RELATION.facts[:3], layers=[layer], shots=2)[layer]
    return replace(lre, rank=8, beta=1.5)


def plain_delta(plain, lre, subject, target):
    subject_z, target_z = (plain.run(plain.prompt(lre.demonstrations, name)).z for name in (subject, target))
    return plain.inverse(lre.weight, lre.rank) @ (target_z - subject_z)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_probabilities_of_whole_objects(family):
    model = tiny.model(family)
    lre = fitted(model)
    plain = PlainLre(model, LONG_RELATION)
    prompt = plain.prompt(lre.demonstrations, "Oman")
    by_map = model.logits(lre(plain.run(prompt, 0).s)).log_softmax(-1)
    delta = plain_delta(plain, lre, "Oman", "Fiji")

    predicted = lre.predict_objects(model, "Oman", k=9)
    edited = lre.edit_objects(model, "Oman", "Fiji", k=9)
    for name in LONG_OBJECTS:
        tokens = plain.object_tokens(Fact("Oman", name))
        expected = float(by_map[tokens[0]]) + sum(plain.token_logprobs(prompt, tokens)[1:])
        assert math.log(dict(predicted)[name]) == pytest.approx(expected, abs=2e-3)
        expected = sum(plain.token_logprobs(prompt, tokens, 0, delta))
        assert math.log(dict(edited)[name]) == pytest.approx(expected, abs=2e-2)
    assert predicted == sorted(predicted, key=lambda pair: -pair[1])
    assert [name for name, _ in lre.predict_objects(model, "Oman", objects=[" Rome", "Rome"])] == ["Rome"]


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_an_object_is_whole_only_if_greedy_decoding_gives_all_of_it(family, monkeypatch):
    model = tiny.model(family)
    if family == "gptj":  # one row at a time, and with no tails kept
        monkeypatch.setattr("holdsup.engine.models.model.CPU_BATCH_BYTES", 1)
        monkeypatch.setattr(model, "has_room_for", lambda _: False)
    plain = PlainLre(model, LONG_RELATION)
    prompts = [plain.prompt(LONG_RELATION.facts[-1:], subject) for subject in tiny.SUBJECTS[:8]]
    edits = [StateEdit(number % 3 - 1, torch.randn(model.width)) for number in range(8)]
    written = [
        plain.greedy(prompt, 1 + number % 4, "emb" if layer < 0 else layer, delta)
        for number, (prompt, (layer, delta)) in enumerate(zip(prompts, edits, strict=True))
    ]
    # Slot 0 asks for what was written, and slot n for the same with its token n - 1 made wrong, if it has one.
    objects = [
        [(token + (place == slot - 1)) % len(model.tokenizer) for place, token in enumerate(tokens)]
        for tokens in written
        for slot in range(5)
    ]
    scorer = WholeObjectScorer(PromptRuns(model, [Prompt(*prompt) for prompt in prompts], []), objects)
    wanted = np.arange(40).reshape(8, 5)
    top_tokens = np.array([tokens[:1] for tokens in written])
    is_whole = scorer.score(wanted, top_tokens, wanted >= 5, lambda fact, _: edits[fact])
    assert is_whole.tolist() == [
        [fact > 0 and (slot == 0 or slot > len(tokens)) for slot in range(5)] for fact, tokens in enumerate(written)
    ]


def test_a_sweeps_whole_scores_are_those_of_greedy_decoding():
    """The objects start with what the model says, and then some go on as it does and some do not."""
    model = tiny.model("gpt_neox")
    names = ["Paris", "Tokyo", "Lima", "Oslo", "Sydney"]
    name_tokens = [model.tokenizer(f" {name}").input_ids[0] for name in names]
    model.head.weight[name_tokens] *= 30
    subjects = [f"{first} {second}" for first in ("Old", "New") for second in tiny.SUBJECTS]
    unasked = PlainLre(model, replace(LONG_RELATION, template="{}"))
    facts = []
    for number, subject in enumerate(subjects):
        said = model.tokenizer.decode(unasked.greedy(unasked.prompt([], subject), 1 + number % 3))
        facts.append(Fact(subject, said.strip() + (" Oslo" if number % 4 == 0 else "")))
    relation = replace(unasked.relation, facts=facts)
    result = sweep(model, relation, LreConfig("-", ("-",), examples=3, shots=0))
    plain = PlainLre(model, relation)

    def gives(subject, fact, layer="emb", delta=None):
        tokens = plain.object_tokens(fact)
        return plain.greedy(plain.prompt([], subject), len(tokens), layer, delta) == tokens

    table = result.tables["facts"]
    assert table.whole_accuracy.tolist() == [gives(row.subject, row) for row in table.itertuples()]
    assert 0 < table.whole_accuracy.sum() < table.accuracy.sum()

    examples = list(result.tables["examples"].itertuples(index=False))
    lres = {str(layer): lre for layer, lre in fit_lre(model, relation, examples, shots=0).items()}
    edits = result.tables["edits"].query("hard_causality == 1 or whole_hard_causality == 1")
    for edit in edits.itertuples():
        delta = plain_delta(plain, replace(lres[edit.layer], rank=int(edit.rank)), edit.subject, edit.target_subject)
        target = Fact(edit.target_subject, edit.target_object)
        assert edit.whole_hard_causality == gives(edit.subject, target, edit.layer, delta)
        assert edit.whole_hard_causality_no_edit == gives(edit.subject, target)
    assert set(edits[edits.target_object.str.contains(" ")].whole_hard_causality) == {0, 1}


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_lens_applies_the_map_to_every_state(family):
    model = tiny.model(family)
    lre = fitted(model)
    text = "Oman is the city"
    ids = [model.bos, *model.tokenizer(text).input_ids]
    table = lre.lens(model, text).table.set_index(["position", "layer"])
    assert len(table) == len(ids) * 4
    assert "".join(read_text_states(model, text).tokens) == "<s>" + text

    plain = PlainLre(model, LONG_RELATION)
    for position in range(len(ids)):
        states = {str(layer): plain.run(PlainPrompt(ids, position), layer).s for layer in ("emb", 0, 1)}
        states["2"] = plain.run(PlainPrompt(ids[: position + 1], position)).z
        for layer, state in states.items():
            probabilities = model.logits(1.5 * lre.weight @ state + lre.bias).softmax(-1)
            assert table.prediction[position, layer] == model.tokenizer.decode([probabilities.argmax()])
            assert table.probability[position, layer] == pytest.approx(float(probabilities.max()), abs=1e-3)


def test_the_lens_as_a_picture_and_as_text(tmp_path):
    model = tiny.model("gpt2")
    lre = fitted(model)
    lens = lre.lens(model, "$a$ <b>\n is")
    lens.draw(tmp_path / "lens.SVG")
    lens.draw(tmp_path / "lens.png")
    assert b"<b>" not in (tmp_path / "lens.SVG").read_bytes()
    assert (tmp_path / "lens.png").read_bytes().startswith(b"\x89PNG")
    assert list(lens.grid().columns) == ["emb", "0", "1", "2"]
    header, *rows = lens.text_rows(max_layers=2)
    assert header == ["token", "emb", "1"]
    assert [row[0] for row in rows][:10] == ["<s>", "$", "a", "$", "␣", "<", "b", ">", "\\n", "is"]
    with pytest.raises(HoldsupError, match="SVG or PNG"):
        lens.draw(tmp_path / "lens.pdf")
    with pytest.raises(HoldsupError, match="a picture holds 200 tokens"):
        lre.lens(model, "x" * 200).draw(tmp_path / "long.svg")


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("layer", ["emb", 1])
def test_steering_writes_what_the_edited_model_would(family, layer):
    model = tiny.model(family)
    lre = fitted(model, layer)
    plain = PlainLre(model, replace(LONG_RELATION, template="Oman, and {} is no Omani"))
    prompt = plain.prompt([], "Oman")
    delta = plain_delta(PlainLre(model, LONG_RELATION), lre, "Oman", "Fiji")
    for strength in (0, 3):
        tokens = plain.greedy(prompt, 12, layer, strength * delta)
        before_eos = tokens[: [*tokens, 0].index(0)]
        written = lre.steer(model, "Oman, and Oman is no Omani", "Oman", "Fiji", strength=strength, max_tokens=12)
        assert written == model.tokenizer.decode(before_eos)


def test_a_special_token_ends_the_text():
    model = tiny.model("llama")
    lre = fitted(model)
    tokens = PlainLre(model, LONG_RELATION).greedy(PlainPrompt(*text_prompt(model, "Oman is")), 3)
    model.tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=model.tokenizer.backend_tokenizer, eos_token="<s>"
    )
    model.tokenizer.add_tokens([model.tokenizer.convert_ids_to_tokens(tokens[2])], special_tokens=True)
    before_it = tokens[: tokens.index(tokens[2])]
    assert lre.steer(model, "Oman is", "Oman", "Fiji", strength=0) == model.tokenizer.decode(before_it)


def test_written_text_keeps_its_first_space():
    from tokenizers import decoders

    backend = tiny.sentence_piece(["a b c"] * 3)
    backend.decoder = decoders.Sequence([backend.decoder, decoders.Strip(" ", 1, 0)])  # as Llama's does
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<s>")
    tokens = tokenizer("b c").input_ids
    assert tokenizer.decode(tokens) == "b c"
    assert decode_in_context(Model(tiny.module("llama"), tokenizer, "llama"), tokens) == " b c"


def test_a_subject_is_found_among_words_without_spaces():
    model = tiny.model("gpt2")
    prompt = text_prompt(model, "在中国的", "中国")
    assert model.tokenizer.decode(prompt.ids[1 : prompt.subject_position + 1]) == "在中国"


@pytest.mark.parametrize(
    ("text", "subject", "options", "message"),
    [
        ("Omani food", "Oman", {}, "does not mention 'Oman'"),
        (" ", "Oman", {}, "the text is empty"),
        ("Oman \udcff", "Oman", {}, "not plain text"),
        ("Oman", "", {}, "the subject is empty"),
        ("Oman " * 2000, "Oman", {}, "the text has .* tokens, and gpt2 takes 1024"),
        ("Oman", "Oman", {"max_tokens": 10**9}, "Ask for fewer"),
        ("Oman", "Oman", {"max_tokens": 0}, "cannot write 0"),
        ("Oman", "Oman", {"strength": math.nan}, "strength nan"),
        ("Oman", "Oman", {"rank": -1}, "rank -1"),
    ],
    ids=range(9),
)
def test_bad_requests_to_steer_are_clear_errors(text, subject, options, message):
    model = tiny.model("gpt2")
    with pytest.raises(HoldsupError, match=message):
        fitted(model).steer(model, text, subject, "Fiji", **options)


def test_every_use_refuses_other_weights():
    lre = fitted(tiny.model("gpt2"))
    other = tiny.model("llama")
    for use in (
        lambda: lre.lens(other, "Oman"),
        lambda: lre.steer(other, "Oman", "Oman", "Fiji"),
        lambda: lre.predict_objects(other, "Oman"),
        lambda: lre.edit_objects(other, "Oman", "Fiji"),
    ):
        with pytest.raises(HoldsupError, match="this map was fitted on gpt2"):
            use()
