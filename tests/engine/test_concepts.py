"""Linear relational concepts, against autograd on whole prompts and against what linear-relational found."""

import json
from collections import Counter
from dataclasses import replace

import pytest
import tiny
import torch
from plain_lre import PlainLre
from support import REPOSITORY
from tiny import LONG_RELATION

from holdsup.engine import Fact, fit_concepts, load_model
from holdsup.errors import HoldsupError


def plain_object_state(plain, fact, layer, object_layer, shots, delta=None):
    """Return s, and the mean state of the object's layer where the object's tokens are predicted."""
    demonstrations = [other for other in plain.relation.facts if other.subject != fact.subject][:shots]
    prompt = plain.prompt(demonstrations, fact.subject)
    outputs = []
    with plain.model.blocks[object_layer].register_forward_hook(lambda *call: outputs.append(call[-1][0])):
        s = plain.run(prompt._replace(ids=prompt.ids + plain.object_tokens(fact)), layer, delta).s
    return s, outputs[0][len(prompt.ids) - 1 : -1].mean(0)


def plain_concepts(plain, examples, rank, *where):
    weights = []
    biases = []
    for fact in examples:
        delta = torch.zeros(plain.model.width, requires_grad=True)
        s, z = plain_object_state(plain, fact, *where, delta)
        weights.append(torch.stack([torch.autograd.grad(part, delta, retain_graph=True)[0] for part in z]))
        biases.append(z.detach() - weights[-1] @ s)
    inverse = plain.inverse(torch.stack(weights).mean(0), rank)
    sums = {}
    for fact in plain.relation.facts:
        _, z = plain_object_state(plain, fact, *where)
        sums[fact.object] = sums.get(fact.object, 0) + inverse @ (z - torch.stack(biases).mean(0))
    return {name: total / total.norm() for name, total in sums.items()}


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize(("layer", "object_layer"), [("emb", 1), (0, 2)])
def test_concepts_are_those_of_plain_autograd(family, layer, object_layer):
    model = tiny.model(family)
    relation = replace(LONG_RELATION, facts=LONG_RELATION.facts[:8])
    examples = relation.facts[1:3]
    concepts = fit_concepts(model, relation, layer, object_layer, rank=8, examples=examples, shots=2, known_only=False)
    expected = plain_concepts(PlainLre(model, relation), examples, 8, layer, object_layer, 2)
    assert concepts.objects == list(expected)
    torch.testing.assert_close(concepts.vectors, torch.stack(list(expected.values())), atol=2e-3, rtol=0)


def test_concepts_matches_and_swaps_are_those_of_linear_relational():
    """The file holds what `ask_peer` of benchmarks/concepts.py returned for this model, with version 0.6.2."""
    peer = json.loads((REPOSITORY / "tests/stored/linear-relational-concepts.json").read_text("utf-8"))
    model = load_model(REPOSITORY / "tests/stored/lre-version-1/model")
    facts = [Fact(*fact) for fact in peer["facts"]]
    relation = replace(LONG_RELATION, facts=facts)
    concepts = fit_concepts(model, relation, 0, 1, rank=8, examples=facts[:4], shots=2, known_only=False)
    assert set(concepts.objects) == set(peer["vectors"])
    for name, vector in peer["vectors"].items():
        assert concepts[name].tolist() == pytest.approx(vector, abs=1e-3)
    for number, (text, subject, remove, add) in enumerate(peer["swaps"]):
        match = concepts.match(model, text, subject)
        assert dict(match) == pytest.approx(peer["scores"][number], abs=1e-2)
        assert match[0][0] == max(peer["scores"][number], key=peer["scores"][number].get)
        request = (model, text, subject, remove, add)
        assert concepts.swap(*request, strength=2, max_tokens=1) == peer["at_every_layer"][number]
        assert concepts.swap(*request, strength=2, max_tokens=1, layers=[0]) == peer["at_one_layer"][number]
    assert peer["at_every_layer"] != peer["at_one_layer"]


def test_only_facts_that_the_model_knows_are_used_and_objects_take_turns():
    model = tiny.model("gpt_neox")
    model.head.weight[[model.tokenizer(f" {name}").input_ids[0] for name in ("Paris", "Lima", "Oslo")]] *= 30
    plain = PlainLre(model, LONG_RELATION)
    facts = []
    for number, subject in enumerate(tiny.SUBJECTS):
        said = model.tokenizer.decode(plain.greedy(plain.prompt([], subject), 1 + number % 2)).strip()
        facts.append(Fact(subject, said if number < 12 else f"{said} Tokyo"))
    concepts = fit_concepts(model, replace(LONG_RELATION, facts=facts), 0, examples=6, shots=0)
    assert concepts.facts == facts[:12]

    drawn = Counter(fact.object for fact in concepts.examples)
    available = Counter(fact.object for fact in concepts.facts)
    assert len(set(concepts.examples)) == 6
    assert all(drawn[name] >= min(count, max(drawn.values()) - 1) for name, count in available.items())
    with pytest.raises(HoldsupError, match=r"no fact of 'long'.*known_only=False"):
        fit_concepts(model, replace(LONG_RELATION, facts=facts[12:]), 0, shots=0)


def test_bad_requests_are_clear_errors():
    model = tiny.model("gpt2")
    for options, message in [
        ({"object_layer": 0}, "Use a block after the subject's layer: 1 to 2"),
        ({"object_layer": 3}, "cannot be 3"),
        ({"rank": 0}, "1 or more"),
        ({"examples": []}, "1 or more"),
        ({"shots": -1}, "0 or more"),
    ]:
        with pytest.raises(HoldsupError, match=message):
            fit_concepts(model, LONG_RELATION, 0, **options)
    concepts = fit_concepts(model, LONG_RELATION, 0, examples=1, shots=0, known_only=False)
    with pytest.raises(HoldsupError, match="Did you mean 'Paris'"):
        concepts.swap(model, "Oman", "Oman", "Pariss", "Sydney")
    with pytest.raises(HoldsupError, match="fitted on gpt2"):
        concepts.match(tiny.model("llama"), "Oman", "Oman")
