"""Fitting, editing and the sweep, against the plain version in `plain_lre.py`."""

import json
import os
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from plain_lre import PlainLre
from tiny import RELATION

from holdsup.engine import Fact, Lre, LreConfig, Relation, fit_lre, load_model, run_lre
from holdsup.engine.methods.lre import jacobian, plan, tasks
from holdsup.engine.methods.lre.grid import BETAS
from holdsup.engine.methods.lre.sweep import sweep
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompter
from holdsup.engine.sampling import random_stream
from holdsup.errors import HoldsupError

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
LAYERS = ("emb", "0", "1")  # of a tiny model
CONFIG = LreConfig("unused", ("unused",), examples=4, shots=2, rank=(4, 32))


def facts_of(table, prefix=""):
    """Return the facts in a table's subject and object columns."""
    return [Fact(*pair) for pair in table[[f"{prefix}subject", f"{prefix}object"]].values]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_maps_equal_the_plain_version(family, device, monkeypatch):
    monkeypatch.setattr(jacobian, "CPU_ROWS_TIMES_TOKENS", 1)
    monkeypatch.setattr(jacobian, "MIN_CPU_ROWS", 12)  # so that the 32 rows take three passes, the last one short
    model = tiny.model(family, device)
    examples = RELATION.facts[2:6]
    lres = fit_lre(model, RELATION, examples, shots=2)
    assert list(lres) == ["emb", 0, 1]
    for layer, lre in lres.items():
        weight, bias = PlainLre(model, RELATION).fit(examples, layer, shots=2)
        assert weight.abs().max() > 1e-3
        torch.testing.assert_close(lre.weight, weight, rtol=1e-3, atol=1e-4 * weight.abs().max().item())
        torch.testing.assert_close(lre.bias, bias, rtol=1e-3, atol=1e-4 * bias.abs().max().item())


@pytest.mark.parametrize("template", ["{}", "{}'s capital is", "Say the capital of {}"])
@pytest.mark.parametrize("shots", [0, 2])
def test_a_subject_first_or_last_and_no_demonstrations(template, shots):
    model = tiny.model("gpt2")
    relation = replace(RELATION, template=template)
    lre = fit_lre(model, relation, relation.facts[:3], [0], shots)[0]
    weight, _ = PlainLre(model, relation).fit(relation.facts[:3], 0, shots)
    torch.testing.assert_close(lre.weight, weight, rtol=1e-3, atol=1e-4)


class PlainSweep:
    """Recomputes the scores of a sweep, a prompt at a time, for the examples and targets that its tables list."""

    def __init__(self, model, tables):
        self.model = model
        self.plain = PlainLre(model, RELATION)
        self.examples = facts_of(tables["examples"])
        self.demonstrations = self.examples[: CONFIG.shots]
        self.facts = facts_of(tables["facts"])
        self.edits = list(zip(facts_of(tables["edits"]), facts_of(tables["edits"], "target_"), strict=True))
        self.maps = {layer: self.plain.fit(self.examples, layer, CONFIG.shots) for layer in LAYERS}
        self.unedited = {}
        for layer in LAYERS:
            self.unedited[layer] = {fact: self.run(fact, layer) for fact in self.facts}

    @torch.no_grad()
    def run(self, fact, layer, delta=None):
        """Run a fact's prompt."""
        return self.plain.run(self.plain.prompt(self.demonstrations, fact.subject), layer, delta)

    def causality(self, layer, make_delta):
        """Return each fact's mean `soft` and `hard` causality, given a function of its run and its target's."""
        runs = self.unedited[layer]
        rows = []
        for fact, target in self.edits:
            logits = self.run(fact, layer, make_delta(runs[fact], runs[target])).logits
            rows.append(self.plain.causality(logits, fact, target))
        by_edit = pd.DataFrame(rows, index=[fact.subject for fact, _ in self.edits])
        return by_edit.groupby(level=0).mean().loc[[fact.subject for fact in self.facts]]

    def map_causality(self, layer, rank):
        """Return each fact's causality under the edits of a layer's map."""
        weight, _ = self.maps[layer]
        inverse = self.plain.inverse(weight, rank)
        return self.causality(layer, lambda own, target: inverse @ (target.z - own.z))

    def faithfulness(self, layer):
        """Return whether a layer's map is faithful, and its log probability of the object: each [facts, betas]."""
        weight, bias = self.maps[layer]
        faithful = []
        logprobs = []
        for fact, run in self.unedited[layer].items():
            logits = torch.stack([self.model.logits(beta * weight @ run.s + bias) for beta in BETAS])
            faithful.append((logits.argmax(1) == run.logits.argmax()).tolist())
            logprobs.append(logits.log_softmax(1)[:, self.plain.first_token(fact)].tolist())
        return np.array(faithful, float), np.array(logprobs)


def demonstration_draws(relation, examples):
    """Return the sets of demonstrations over which a sweep with `CONFIG` averages accuracy."""
    rng = random_stream(CONFIG.seed, 0, relation.name, "demonstrations")
    return [examples[: CONFIG.shots], *plan.draw_demonstrations(examples, CONFIG.shots, rng)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_every_score_equals_the_plain_version(family, device):
    model = tiny.model(family, device)
    tables = sweep(model, RELATION, CONFIG).tables
    facts = tables["facts"]
    plain = PlainSweep(model, tables)
    grid = {(layer, rank): plain.map_causality(layer, rank) for layer, rank in product(LAYERS, CONFIG.rank)}
    assert tables["grid"].hard_causality.tolist() == pytest.approx([scores.hard.mean() for scores in grid.values()])

    def check_scores(chosen_on, scored, tuned):
        layer, rank = max(grid, key=lambda point: round(grid[point].hard[chosen_on].mean(), 9))
        faithful, logprobs = plain.faithfulness(layer)
        beta_place = faithful[chosen_on].sum(0).argmax()
        expected = {
            "causality": grid[layer, rank].soft,
            "hard_causality": grid[layer, rank].hard,
            "faithfulness": faithful[:, beta_place],
            "faith_logprob": logprobs[:, beta_place],
        }
        if tuned:
            expected = {f"{name}_tuned": values for name, values in expected.items()}
        else:
            swap = plain.causality(layer, lambda own, target: target.s - own.s)
            no_edit = plain.causality(layer, lambda own, target: None)
            expected |= {
                "swap_soft_causality": swap.soft,
                "swap_causality": swap.hard,
                "faithfulness_beta_0": faithful[:, 0],
                "causality_no_edit": no_edit.soft,
                "hard_causality_no_edit": no_edit.hard,
            }
            choices = set(zip(facts.layer[scored], facts["rank"][scored], facts.beta[scored], strict=True))
            assert choices == {(layer, rank, BETAS[beta_place])}
        for name, values in expected.items():
            assert facts[name].to_numpy()[scored] == pytest.approx(np.asarray(values)[scored], abs=2e-3), name

    halves = facts.half.to_numpy()
    every_fact = np.full(len(facts), True)
    check_scores(chosen_on=halves == 0, scored=halves == 1, tuned=False)
    check_scores(chosen_on=halves == 1, scored=halves == 0, tuned=False)
    check_scores(chosen_on=every_fact, scored=every_fact, tuned=True)

    plain_lre = PlainLre(model, RELATION)
    draws = demonstration_draws(RELATION, plain.examples)
    for fact, row in zip(plain.facts, facts.itertuples(), strict=True):
        logits = torch.stack([plain_lre.run(plain_lre.prompt(draw, fact.subject)).logits for draw in draws])
        token = plain_lre.first_token(fact)
        assert row.accuracy == pytest.approx((logits.argmax(1) == token).float().mean().item())
        assert row.lm_logprob == pytest.approx(logits.log_softmax(1)[:, token].mean().item(), abs=1e-3)


def test_results_do_not_depend_on_batch_size(monkeypatch):
    model = tiny.model("llama")
    together = sweep(model, RELATION, CONFIG).tables
    monkeypatch.setattr("holdsup.engine.models.model.CPU_BATCH_BYTES", 1)
    for name, table in sweep(model, RELATION, CONFIG).tables.items():
        pd.testing.assert_frame_equal(table, together[name], atol=1e-3)
    assert together["facts"].hard_causality.between(0.01, 1).any()


def test_examples_are_never_scored_and_targets_stay_in_their_half():
    second_objects = [Fact(subject, "Tokyo") for subject in tiny.SUBJECTS[2:7]]
    relation = replace(RELATION, facts=RELATION.facts + second_objects)
    tables = sweep(tiny.model("gpt2"), relation, CONFIG).tables
    facts = tables["facts"]
    edits = tables["edits"]
    assert not set(tables["examples"].subject) & set(facts.subject)
    assert tables["examples"].object.is_unique
    assert facts.groupby("subject").half.nunique().max() == 1
    half = dict(facts[["subject", "half"]].values)
    assert (edits.subject.map(half) == edits.target_subject.map(half)).all()
    assert not set(zip(edits.subject, edits.target_object, strict=True)) & set(relation.facts)


def test_one_shared_first_token_leaves_causality_undefined(tmp_path):
    relation = Relation("one", "{} is in", [Fact(subject, "Paris") for subject in tiny.SUBJECTS])
    model_folder = tiny.save(tmp_path / "m")
    relation_file = tiny.save_relation(tmp_path / "r.json", relation)
    result = run_lre(replace(CONFIG, model=str(model_folder), relations=(str(relation_file),)))
    assert result.metrics["hard_causality"].value is None
    assert "no fact has a target" in result.metrics["hard_causality"].reason
    assert result.metrics["accuracy"].value is not None


def test_objects_that_start_with_a_bare_space():
    model = tiny.model("gpt2")
    prompter = Prompter(model, Relation("born", "{} was born in", [Fact("Mali", "1960"), Fact("Fiji", "2001")]))
    assert [model.tokenizer.decode([t]) for t in prompter.first_tokens(prompter.relation.facts)] == ["1", "2"]
    assert model.tokenizer.decode(prompter.prompts([], ["Mali"])[0].ids) == "<s>Mali was born in "


def test_hernandez_protocol_scores_only_known_facts():
    model = tiny.model("gpt_neox")
    paris = model.tokenizer(" Paris").input_ids[0]
    model.norm.weight *= 0.01  # so that the model always says Paris
    model.norm.bias[:] = model.head.weight[paris]
    facts = [Fact(f"Land {i}", ["Paris", "parisian", "Oslo"][i % 3]) for i in range(36)]
    tables = sweep(model, Relation("r", "{} has", facts), replace(CONFIG, protocol="hernandez")).tables
    assert set(tables["facts"].object) == {"Paris", "parisian"} >= set(tables["examples"].object)
    assert (tables["facts"].accuracy == 1).all()
    assert (tables["facts"].faithfulness == 1).all()


def test_a_saved_map_predicts_and_edits(tmp_path):
    model = tiny.model("gptj")
    plain = PlainLre(model, RELATION)
    fit_lre(model, RELATION, RELATION.facts[:4], layers=[0], shots=2)[0].save(tmp_path / "map.safetensors")
    lre = Lre.load(tmp_path / "map.safetensors")

    prompt = plain.prompt(RELATION.facts[:2], "Oman")
    run = plain.run(prompt, 0)
    logits = model.logits(lre.weight @ run.s + lre.bias)
    _, top_probability = lre.predict(model, "Oman")[0]
    assert top_probability == pytest.approx(logits.softmax(0).max().item(), abs=1e-4)

    change = plain.run(plain.prompt(RELATION.facts[:2], "Fiji")).z - run.z
    logits = plain.run(prompt, 0, plain.inverse(lre.weight, 4) @ change).logits
    _, top_probability = lre.edit(model, "Oman", "Fiji", rank=4)[0]
    assert top_probability == pytest.approx(logits.softmax(0).max().item(), abs=1e-3)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_each_family_loads_from_a_folder(family, tmp_path):
    assert load_model(tiny.save(tmp_path, family)).layers == range(-1, 2)


def test_what_cannot_be_scored_is_refused(tmp_path):
    folder = tiny.save(tmp_path / "m")
    config = json.loads((folder / "config.json").read_text("utf-8"))
    for change, message in (
        ({"model_type": "mamba"}, "'mamba' model"),
        ({"num_hidden_layers": 4}, "has no weights for"),
    ):
        (folder / "config.json").write_text(json.dumps(config | change))
        with pytest.raises(HoldsupError, match=message):
            load_model(folder)
    with pytest.raises(HoldsupError, match="could not be fetched"):
        load_model("nobody/nothing")
    with pytest.raises(HoldsupError, match="no layer '2'"):
        fit_lre(tiny.model("gpt2"), RELATION, RELATION.facts[:2], [2])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_stays_close(dtype, device):
    full = sweep(tiny.model("gpt2", device, torch.float32), RELATION, CONFIG).tables
    half = sweep(tiny.model("gpt2", device, dtype), RELATION, CONFIG).tables
    assert half["facts"].lm_logprob.tolist() == pytest.approx(full["facts"].lm_logprob.tolist(), abs=0.5)
    assert half["grid"].causality.tolist() == pytest.approx(full["grid"].causality.tolist(), abs=0.15)


def test_overflow_is_an_error_that_names_the_dtype():
    module = tiny.module("llama")
    module.model.layers[1].mlp.down_proj.weight.data *= 1e5
    with pytest.raises(HoldsupError, match="not finite in float16"):
        Model(module.half(), tiny.tokenizer(), "m")


def test_checkpoints_trials_skips_and_resuming(tmp_path, monkeypatch):
    for step, seed in ((10, 0), (200, 1)):
        tiny.save(tmp_path / f"m/step{step}", seed=seed)
    tiny.save(tmp_path / "m/step30", seed=0, max_shard_size="20KB")
    few = tiny.save_relation(tmp_path / "few.json", Relation("few", "{} is", RELATION.facts[:5]))
    relations = (str(tiny.save_relation(tmp_path / "r.json")), str(few))
    config = replace(
        CONFIG,
        model=str(tmp_path / "m"),
        relations=relations,
        revision=("step200", "step10", "step30"),
        trials=2,
        save_maps=True,
    )
    calls = []

    def sweep_interrupted_once(*args):
        if len(calls) == 5:
            calls.append("stop")
            raise KeyboardInterrupt
        calls.append(args)
        return sweep(*args)

    whole = run_lre(config, tmp_path / "whole")
    monkeypatch.setattr(tasks, "sweep", sweep_interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        run_lre(config, tmp_path / "work")
    resumed = run_lre(config, tmp_path / "work")
    assert len(calls) == 3 * 2 * 2 + 1
    assert resumed.metrics == whole.metrics
    assert resumed.figures == whole.figures
    assert whole.tables["relations"].step.tolist() == [10, 30, 200]
    assert whole.tables["examples"].groupby("trial").subject.agg(tuple).nunique() == 2
    assert "These revisions hold identical weights: step10, step30." in whole.notes
    assert whole.notes[0].startswith("Skipped 'few': it has 5 usable subjects")
    assert Lre.load(next(whole.outputs.iterdir())).relation == RELATION
    shutil.rmtree(tmp_path / "m/step30")
    with pytest.raises(HoldsupError, match="revision 'step30'"):
        run_lre(config)


@pytest.mark.skipif(not os.environ.get("REAL_MODELS"), reason="set REAL_MODELS=1, with the models in the hub's cache")
@pytest.mark.parametrize("name", ["openai-community/gpt2", "EleutherAI/pythia-160m", "HuggingFaceTB/SmolLM2-135M"])
def test_real_models_equal_the_plain_version(name):
    """Check a sample of W's rows, and every reported edit, accuracy and faithfulness."""
    countries = "France Japan Italy Peru Spain Cuba Egypt Chile Iran".split()
    capitals = "Paris Tokyo Rome Lima Madrid Havana Cairo Santiago Tehran".split()
    facts = [Fact(country, capital) for country, capital in zip(countries, capitals, strict=True)]
    relation = Relation("capital", "The capital of {} is", facts)
    model = load_model(name)
    tables = sweep(model, relation, replace(CONFIG, examples=3, layer=("4",), rank=(64,))).tables
    plain = PlainLre(model, relation)
    examples = facts_of(tables["examples"])
    lres = fit_lre(model, relation, examples, ["emb", 4], shots=2)
    rows = [0, 101, 333, 575]
    for layer, lre in lres.items():
        weight, bias = plain.fit(examples, layer, shots=2, rows=rows)
        assert (lre.weight[rows] - weight).norm() < 0.01 * weight.norm()
        assert (lre.bias[rows] - bias).norm() < 0.01 * bias.norm()
    with torch.no_grad():
        edits = tables["edits"]
        inverse = plain.inverse(lres[4].weight, 64)
        outcomes = [
            list(plain.edit(examples[:2], fact, target, 4, inverse))
            for fact, target in zip(facts_of(edits), facts_of(edits, "target_"), strict=True)
        ]
        assert edits[["causality", "hard_causality"]].values.tolist() == outcomes
        draws = demonstration_draws(relation, examples)
        for row in tables["facts"].itertuples():
            runs = [plain.run(plain.prompt(draw, row.subject), 4) for draw in draws]
            assert row.accuracy == pytest.approx(np.mean([run.logits.argmax() == row.first_token for run in runs]))
            map_top_token = model.logits(lres[4](runs[0].s, row.beta)).argmax()
            assert row.faithfulness == (map_top_token == runs[0].logits.argmax())
