"""Getting a map from an entry, in the library and by the commands."""

import shutil
from dataclasses import replace

import pytest
import tiny
import torch
from support import REPOSITORY, attached, holdsup, holdsup_json, theory
from tiny import RELATION

from holdsup.engine import Lre, LreConfig, compute, load_model, open_maps
from holdsup.engine.methods.lre import sweep_maps
from holdsup.engine.methods.lre.sweep import sweep
from holdsup.errors import HoldsupError
from holdsup.records import Record

OPTIONS = {"examples": 3, "shots": 2}


def assert_same(one, other):
    torch.testing.assert_close((one.weight, one.bias), (other.weight, other.bias), atol=1e-4, rtol=1e-4)
    names = ["layer", "rank", "beta", "relation", "demonstrations", "precision", "model_fingerprint"]
    assert [getattr(one, name) for name in names] == [getattr(other, name) for name in names]


def swept(record, **options):
    if "revision" not in options:
        tiny.save(record.root / "model")
    tiny.save_relation(record.root / "r.json")
    return compute(record, "lre", model="model", relations="r.json", **OPTIONS | options).entry


def forbid_fitting(monkeypatch):
    monkeypatch.setattr(sweep_maps, "fit_lre", lambda *_, **__: pytest.fail("it was fitted again"))


def test_every_checkpoint_and_trial_gives_the_sweeps_own_map(record):
    for step in (1, 2):
        tiny.save(record.root / f"model/step{step}", seed=step)
    entry = swept(record, revision=["step1", "step2"], trials=2, save_maps=True)
    config = LreConfig("-", ("-",), **OPTIONS)
    for revision in ("step1", "step2"):
        maps = open_maps(record, entry, revision)
        assert maps.choices.trial.tolist() == [0, 1]
        for trial in (0, 1):
            tuned = sweep(load_model(f"model/{revision}"), RELATION, config, trial).tuned_map
            assert_same(maps.get("capital", trial), tuned)
    assert open_maps(record, "kind:lre").revision == "step2"
    with pytest.raises(HoldsupError, match="this map was fitted on model"):
        open_maps(record, entry, "step1", model="model/step2").get("capital")


@pytest.mark.parametrize("options", [{}, {"dtype": "bfloat16"}, {"shots": 0, "max_facts": 6}], ids=str)
def test_a_map_that_is_fitted_again_equals_the_kept_one(record, monkeypatch, options):
    entry = swept(record, save_maps=True, **options)
    (file,) = entry.outputs_folder.iterdir()
    kept = Lre.load(file)
    with monkeypatch.context() as patch:
        forbid_fitting(patch)
        assert_same(open_maps(record, entry).get("capital"), kept)
    replace(kept, bias=kept.bias + 1).save(file)  # a file that has changed is passed over
    assert_same(open_maps(record, entry).get("capital"), kept)


def test_a_map_under_hernandezs_protocol(record):
    model = load_model(tiny.save(record.root / "model"))
    always_the_same = model.module.get_output_embeddings().weight
    always_the_same.zero_()
    always_the_same[tiny.tokenizer()(" Paris").input_ids[0]] = torch.linspace(-1, 1, 32)
    always_the_same[tiny.tokenizer()(" P").input_ids[-1]] = -torch.linspace(-1, 1, 32)
    model.module.save_pretrained("model")
    facts = [fact._replace(object=["Paris", "Parisian", "Paris Oslo"][n % 3]) for n, fact in enumerate(RELATION.facts)]
    facts += [fact._replace(subject=fact.subject + "s", object="Pa") for fact in RELATION.facts]
    tiny.save_relation(record.root / "r.json", replace(RELATION, facts=facts))
    options = {"protocol": "hernandez", "examples": 3, "shots": 1, "save_maps": True}
    entry = compute(record, "lre", model="model", relations="r.json", **options).entry
    kept = open_maps(record, entry).get("capital")
    shutil.rmtree(entry.outputs_folder)
    assert_same(open_maps(record, entry).get("capital"), kept)
    assert len(kept.demonstrations) == 3


def test_the_cache_serves_only_the_right_map(record, monkeypatch):
    entry = swept(record)
    first = open_maps(record, entry).get("capital")
    (file,) = (record.root / ".holdsup/maps" / entry.id).iterdir()
    for wrong in (replace(first, bias=-first.bias), replace(first, rank=first.rank + 1)):
        wrong.save(file)
        assert_same(open_maps(record, entry).get("capital"), first)
    file.write_bytes(b"damaged")
    assert_same(open_maps(record, entry).get("capital"), first)
    forbid_fitting(monkeypatch)
    assert_same(open_maps(record, entry).get("capital"), first)


def test_an_entry_outlives_its_relations_file_and_its_models_place(record):
    entry = swept(record, save_maps=True)
    kept = open_maps(record, entry).get("capital")
    shutil.move("model", "elsewhere")
    tiny.save(record.root / "model", seed=1)
    shutil.rmtree(entry.outputs_folder)
    with pytest.raises(HoldsupError, match="this map was fitted on model"):
        open_maps(record, entry).get("capital")

    tiny.save_relation(record.root / "r.json", replace(RELATION, template="{} has"))
    for _ in ("changed", "gone"):
        lre = open_maps(record, entry, model="elsewhere").get("capital")
        assert (lre.relation.template, set(lre.relation.facts)) == (RELATION.template, set(RELATION.facts))
        assert_same(replace(lre, relation=RELATION), kept)
        shutil.rmtree(".holdsup/maps")
        (record.root / "r.json").unlink(missing_ok=True)


def test_an_entry_of_version_1_gives_the_maps_that_it_kept(tmp_path):
    """tests/stored/lre-version-1 is never regenerated. The template of "seat" ends in a newline, which was dropped."""
    root = shutil.copytree(REPOSITORY / "tests/stored/lre-version-1", tmp_path / "record")
    record = Record.open(root)
    maps = open_maps(record, "kind:lre")
    assert len(maps.choices) == 4
    for file in (root / "kept-maps").iterdir():
        kept = replace(Lre.load(file), model_fingerprint=maps.model.fingerprint)
        assert_same(maps.get(kept.relation.name), kept)
        assert maps.get(kept.relation.name, trial=1).demonstrations != kept.demonstrations

    shutil.rmtree(root / ".holdsup/maps")
    tiny.save_relation(root / "capital.json", replace(RELATION, template="{} has"))
    with pytest.raises(HoldsupError, match="does not give the scores that the sweep stored"):
        open_maps(record, "kind:lre").get("capital")

    shutil.copytree(root / "kept-maps", record.entry("kind:lre").outputs_folder)
    with pytest.raises(HoldsupError, match="this map was fitted on model"):
        open_maps(record, "kind:lre").get("capital").predict(tiny.model("gpt2"), "Oman")


def test_the_commands(record):
    entry = swept(record)
    maps = open_maps(record, entry)
    lre = maps.get("capital")
    choice = {"relation": "capital", "trial": 0, "layer": str(lre.layer), "rank": lre.rank, "beta": lre.beta}
    assert holdsup_json("map", entry.id) == {"revision": "main", "maps": [choice]}
    assert "capital" in holdsup("map", "kind:lre")
    holdsup("map", entry.id, "capital", "-o", "saved")
    assert_same(Lre.load("saved"), lre)

    states = holdsup_json("lens", entry.id, "capital", "Oman is", "-o", "lens.svg")["states"]
    assert states == lre.lens(maps.model, "Oman is").table.to_dict("records")
    assert (record.root / "lens.svg").is_file()
    assert f"fitted at layer {lre.layer}" in holdsup("lens", entry.id, "capital", "Oman is")

    words = ["steer", entry.id, "capital", "Oman is", "--subject", "Oman", "--target", "Fiji", "--max-tokens", 4]
    written = [lre.steer(maps.model, "Oman is", "Oman", "Fiji", strength=size, max_tokens=4) for size in (0, 9)]
    assert holdsup_json(*words, "--strength", 9) == {"unedited": written[0], "edited": written[1]}
    assert written[0] != written[1]

    theory(record, {"evidence": "probe"})
    imported = attached(record, {"auc": 1})
    for words, message in [
        ([entry.id, "capitol", "-o", "x"], "Did you mean 'capital'"),
        ([entry.id, "capital", "-o", "x", "--trial", 1], "no trial 1"),
        ([entry.id, "--revision", "step9"], "no revision 'step9'"),
        ([entry.id, "capital"], "go together"),
        ([imported.id], "not made by `holdsup lre`"),
    ]:
        assert message in holdsup("map", *words, code=2)
