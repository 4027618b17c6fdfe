"""One map, as the library gives it: its model, its rank, its file and its prompts."""

import json
from dataclasses import replace

import pytest
import tiny
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from tiny import RELATION

from holdsup.engine import Fact, Lre, LreConfig, fit_lre, load_model, load_relations, run_lre
from holdsup.engine.models.prompts import Prompter
from holdsup.errors import HoldsupError


def fitted(model, relation=RELATION):
    return fit_lre(model, relation, relation.facts[:4], layers=[0], shots=2)[0]


def rewrite(path, change_metadata=lambda metadata: metadata, **new_tensors):
    with safe_open(path, "pt") as file:
        metadata = json.loads(file.metadata()["holdsup_lre"])
        tensors = {name: file.get_tensor(name).clone() for name in ("weight", "bias")}
    changed = change_metadata(metadata)
    save_file(
        tensors | new_tensors, path, {"holdsup_lre": changed if isinstance(changed, str) else json.dumps(changed)}
    )


def test_a_saved_map_serves_only_its_own_model(tmp_path):
    own = tiny.save(tmp_path / "own")
    config = LreConfig(str(own), (str(tiny.save_relation(tmp_path / "r.json")),), examples=3, shots=1, save_maps=True)
    result = run_lre(config, tmp_path / "work")
    lre = Lre.load(next(result.outputs.iterdir()))
    assert lre.model_fingerprint == result.facets["model_fingerprint"]

    resharded = tiny.save(tmp_path / "renamed", max_shard_size="20KB")
    for model in (load_model(resharded), load_model(own, dtype="bfloat16"), tiny.model("gpt_neox")):
        assert len(lre.predict(model, "Oman")) == 5
    assert lre.edit(model, "Oman", "Fiji") == lre.edit(model, "Oman", "Fiji", rank=lre.rank)

    nudged = tiny.model("gpt_neox")
    nudged.head.weight[3, 3] += 1e-3
    for other in (load_model(tiny.save(tmp_path / "other/own", seed=1)), tiny.model("llama"), nudged):
        with pytest.raises(HoldsupError, match="this map was fitted on own"):
            lre.predict(other, "Oman")
        with pytest.raises(HoldsupError, match="this map was fitted on own"):
            lre.edit(other, "Oman", "Fiji", rank=4)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_a_map_without_a_rank_edits_at_the_one_that_works_best(family):
    model = tiny.model(family)
    pair = [Fact("Oman", "Paris"), Fact("Fiji", "Tokyo")]  # so that each is the other's target
    lre = fitted(model)
    lre = replace(lre, relation=replace(RELATION, facts=[*lre.demonstrations, *pair]))

    def success(rank):
        hits = 0
        probability = 1
        for fact, target in (pair, pair[::-1]):
            (token,) = Prompter(model, RELATION).first_tokens([target])
            text = model.tokenizer.decode([token])
            likeliest = lre.edit(model, fact.subject, target.subject, rank, k=len(model.tokenizer))
            hits += likeliest[0][0] == text
            probability *= dict(likeliest)[text]
        return hits, probability

    best = max([4, 8, 16, 32], key=success)
    assert lre.tuned_rank(model) == best
    assert lre.edit(model, "Cuba", "Mali") == lre.edit(model, "Cuba", "Mali", rank=best)
    with pytest.raises(HoldsupError, match=r"too few facts.*rank="):
        replace(lre, relation=replace(RELATION, facts=pair[:1])).edit(model, "Cuba", "Mali")


def test_a_map_that_names_no_model_still_opens(tmp_path):
    model = tiny.model("gpt2")
    lre = fitted(model)
    lre.save(tmp_path / "map")
    rewrite(tmp_path / "map", lambda metadata: {name: metadata[name] for name in metadata if "model" not in name})
    assert Lre.load(tmp_path / "map").predict(model, "Oman") == lre.predict(model, "Oman")


def test_a_faulty_file_is_a_clear_error(tmp_path):
    lre = fitted(tiny.model("gpt2"))
    path = tmp_path / "map"

    def refused(message, *change, **tensors):
        lre.save(path)
        rewrite(path, *change, **tensors)
        with pytest.raises(HoldsupError, match=f"map: .*{message}"):
            Lre.load(path)

    for text in ("{", "[]", "3", "[" * 100_000):
        refused("not a saved LRE", lambda _, text=text: text)
    for name in ("layer", "beta", "rank", "precision", "relation", "facts", "demonstrations", "model_fingerprint"):
        for value in ([1], {}, True, float("nan")):
            refused(f"'{name}' in its metadata", lambda metadata, change={name: value}: metadata | change)
    refused("'layer' in its metadata is missing", lambda _: {})
    refused("'relation'", lambda metadata: metadata | {"relation": ["r", "no subject", "factual"]})
    refused("format 3. Upgrade", lambda metadata: metadata | {"format": 3})
    for weight in (torch.zeros(3, 4), lre.weight.int(), lre.weight * torch.inf):
        refused("not a square matrix", weight=weight)
    for content in (b"", b"not safetensors at all"):
        path.write_bytes(content)
        with pytest.raises(HoldsupError, match="not a saved LRE"):
            Lre.load(path)


def test_a_templates_last_newline_ends_the_prompt(tmp_path):
    tiny.save_relation(tmp_path / "r.json", replace(RELATION, template=" Capital of {}: \n"))
    (tmp_path / "r.csv").write_bytes(
        b'relation,subject,object,template\r\nr,France,"Paris\r\n","Capital of {}:\r\n"\r\n'
    )
    model = tiny.model("gpt2")
    for name in ("r.json", "r.csv"):
        (relation,) = load_relations(tmp_path / name)
        (prompt,) = Prompter(model, relation).prompts(relation.facts[:1], ["Peru"])
        assert model.tokenizer.decode(prompt.ids[1:]) == "Capital of France:\n Paris\nCapital of Peru:\n"
