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
from holdsup.engine.methods.lre.sweep import EDIT_SCORES, sweep
from holdsup.engine.models import products
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompter
from holdsup.errors import HoldsupError

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
LAYERS = ("emb", "0", "1")  # of a tiny model
CONFIG = LreConfig("unused", ("unused",), examples=4, shots=2, rank=(4, 32), whole_grid=True)
RACE = replace(CONFIG, rank=(2, 4, 8, 16, 32), whole_grid=False)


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

    def edit(self, fact, target, layer, delta):
        """Return the soft and hard success of adding `delta` to a fact's state, and the top token after it."""
        logits = self.run(fact, layer, delta).logits
        return (*self.plain.causality(logits, fact, target), logits.argmax().item())

    def map_delta(self, fact, target, layer, rank):
        """Return the edit that a layer's map makes."""
        weight, _ = self.maps[layer]
        runs = self.unedited[layer]
        return self.plain.inverse(weight, rank) @ (runs[target].z - runs[fact].z)

    def map_edits(self, layer, rank):
        """Return a row for each edit, by its fact's subject, with the outcome under a layer's map."""
        rows = [self.edit(*edit, layer, self.map_delta(*edit, layer, rank)) for edit in self.edits]
        return pd.DataFrame(rows, index=[fact.subject for fact, _ in self.edits], columns=["soft", "hard", "token"])

    def faithfulness(self, layer):
        """Return a layer's map's top token, and its log probability of the object: each [facts, betas]."""
        weight, bias = self.maps[layer]
        top_tokens = []
        logprobs = []
        for fact, run in self.unedited[layer].items():
            logits = torch.stack([self.model.logits(beta * weight @ run.s + bias) for beta in BETAS])
            top_tokens.append(logits.argmax(1).tolist())
            logprobs.append(logits.log_softmax(1)[:, self.plain.first_token(fact)].tolist())
        return np.array(top_tokens), np.array(logprobs)


def demonstration_draws(tables):
    """Return the sets of demonstrations over which a sweep averaged accuracy."""
    return [facts_of(rows) for _, rows in tables["demonstrations"].groupby("draw")]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_every_score_equals_the_plain_version(family, device, monkeypatch):
    monkeypatch.setattr(plan, "target_slots", lambda fact_count: 3)  # the plain version is slow
    model = tiny.model(family, device)
    tables = sweep(model, RELATION, CONFIG).tables
    facts = tables["facts"]
    edits = tables["edits"]
    plain = PlainSweep(model, tables)
    grid = {point: plain.map_edits(*point) for point in product(LAYERS, CONFIG.rank)}
    grid_means = [outcomes.hard.groupby(level=0).mean().mean() for outcomes in grid.values()]
    assert tables["grid"].hard_causality.tolist() == pytest.approx(grid_means)
    fold_of = dict(facts[["subject", "fold"]].values)
    votes = (1 / edits.groupby("subject").subject.transform("size")).to_numpy()

    def best_point(without_folds):
        kept = [not {fold_of[fact.subject], fold_of[target.subject]} & without_folds for fact, target in plain.edits]
        return max(grid, key=lambda point: round((grid[point].hard.to_numpy() * votes)[kept].sum(), 9))

    for number, ((fact, target), row) in enumerate(zip(plain.edits, edits.itertuples(), strict=True)):
        layer, rank = best_point({fold_of[fact.subject], fold_of[target.subject]})
        assert (row.layer, row.rank) == (layer, rank)
        assert [row.causality, row.hard_causality, row.edited_token] == grid[layer, rank].iloc[number].tolist()
        assert row.edited_token_text == model.tokenizer.decode([row.edited_token])
        assert row.target_token == plain.plain.first_token(target)
        delta = plain.map_delta(fact, target, layer, rank)
        noise = torch.tensor(np.random.default_rng(row.noise_seed).standard_normal(model.width)).to(delta)
        swap = plain.unedited[layer][target].s - plain.unedited[layer][fact].s
        for outcome, control in (
            ((row.causality_no_edit, row.hard_causality_no_edit), None),
            ((row.causality_random_edit, row.hard_causality_random_edit), noise / noise.norm() * delta.norm()),
            ((row.swap_soft_causality, row.swap_causality), swap),
        ):
            assert outcome == plain.edit(fact, target, layer, control)[:2]
    means_of_edits = edits.groupby("subject", sort=False)[EDIT_SCORES].mean()
    assert facts[EDIT_SCORES].to_numpy() == pytest.approx(means_of_edits.to_numpy())

    model_tokens = np.array([run.logits.argmax().item() for run in plain.unedited["emb"].values()])
    assert facts.model_token.tolist() == model_tokens.tolist()
    assert facts.faithfulness_constant.sum() == np.bincount(model_tokens).max()
    assert facts.accuracy_constant.sum() == facts.first_token.value_counts().max()
    answers = {layer: plain.faithfulness(layer) for layer in LAYERS}

    def map_scores(without_folds):
        layer, rank = best_point(without_folds)
        top_tokens, logprobs = answers[layer]
        faithful = top_tokens == model_tokens[:, None]
        beta_place = faithful[~facts.fold.isin(without_folds)].sum(0).argmax()
        scores = {
            "faithfulness": faithful[:, beta_place],
            "faith_logprob": logprobs[:, beta_place],
            "faithfulness_beta_0": faithful[:, 0],
            "lre_token": top_tokens[:, beta_place],
        }
        return (layer, rank, BETAS[beta_place]), pd.DataFrame(scores).astype(float)

    for fold, rows in facts.groupby("fold"):
        choice, expected = map_scores({fold})
        assert set(zip(rows.layer, rows["rank"], rows.beta, strict=True)) == {choice}
        assert rows[expected.columns].to_numpy(float) == pytest.approx(expected.loc[rows.index].to_numpy(), abs=2e-3)
    (layer, rank, _), expected = map_scores(set())
    tuned = grid[layer, rank].groupby(level=0, sort=False).mean()
    assert facts.causality_tuned.tolist() == pytest.approx(tuned.soft.tolist())
    assert facts.hard_causality_tuned.tolist() == pytest.approx(tuned.hard.tolist())
    assert facts.faithfulness_tuned.tolist() == expected.faithfulness.tolist()
    assert facts.faith_logprob_tuned.tolist() == pytest.approx(expected.faith_logprob.tolist(), abs=2e-3)

    plain_lre = PlainLre(model, RELATION)
    draws = demonstration_draws(tables)
    assert len(draws) == 5
    assert draws[0] == plain.demonstrations
    for fact, row in zip(plain.facts, facts.itertuples(), strict=True):
        logits = torch.stack([plain_lre.run(plain_lre.prompt(draw, fact.subject)).logits for draw in draws])
        token = plain_lre.first_token(fact)
        assert row.accuracy == pytest.approx((logits.argmax(1) == token).float().mean().item())
        assert row.lm_logprob == pytest.approx(logits.log_softmax(1)[:, token].mean().item(), abs=1e-3)


@pytest.mark.parametrize("config", [CONFIG, RACE])
def test_results_do_not_depend_on_batch_size_or_on_keeping_the_tails(config, monkeypatch):
    model = tiny.model("llama")
    together = sweep(model, RELATION, config).tables
    monkeypatch.setattr("holdsup.engine.models.model.CPU_BATCH_BYTES", 1)
    monkeypatch.setattr("holdsup.engine.models.model.CPU_KEPT_BYTES", 0)
    for name, table in sweep(model, RELATION, config).tables.items():
        pd.testing.assert_frame_equal(table, together[name], atol=1e-3)
    assert together["facts"].hard_causality.between(0.01, 1).any()


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "gptj", "llama"])
def test_onednn_gives_the_results_of_torchs_own_product(family, monkeypatch):
    plain = sweep(tiny.model(family), RELATION, CONFIG)
    monkeypatch.setattr(products, "HAS_ONEDNN_AVX512", True)
    monkeypatch.setattr(products, "MIN_ONEDNN_WIDTH", 16)
    model = tiny.model(family)
    fast = sweep(model, RELATION, CONFIG)
    assert len(model.wide_linears) >= 4 * len(model.blocks)
    torch.testing.assert_close(fast.tuned_map.weight, plain.tuned_map.weight, rtol=1e-3, atol=1e-4)
    pd.testing.assert_frame_equal(fast.tables["facts"], plain.tables["facts"], atol=1e-3)


def test_dropping_settings_early_still_scores_every_fact_as_the_plain_version_does():
    model = tiny.model("llama")
    result = sweep(model, RELATION, RACE)
    tables = result.tables
    assert tables["grid"].edits.min() < tables["grid"].edits.max() < len(tables["edits"])
    plain = PlainSweep(model, tables)
    for (fact, target), row in zip(plain.edits, tables["edits"].itertuples(), strict=True):
        delta = plain.map_delta(fact, target, row.layer, int(row.rank))
        assert (row.causality, row.hard_causality, row.edited_token) == plain.edit(fact, target, row.layer, delta)

    ((layer, rank, beta),) = tables["maps"][["layer", "rank", "beta"]].values
    assert (layer, rank, beta) == (str(result.tuned_map.layer), result.tuned_map.rank, result.tuned_map.beta)
    tuned = plain.map_edits(layer, rank).groupby(level=0, sort=False).mean()
    assert tables["facts"].hard_causality_tuned.tolist() == pytest.approx(tuned.hard.tolist())
    top_tokens = {layer: plain.faithfulness(layer)[0] for layer in LAYERS}
    for number, row in enumerate(tables["facts"].itertuples()):
        assert row.lre_token == top_tokens[row.layer][number, BETAS.tolist().index(row.beta)]


def test_examples_are_never_scored_and_no_target_has_a_right_answer():
    second_objects = [Fact(subject, "Tokyo") for subject in tiny.SUBJECTS[2:7]]
    relation = replace(RELATION, facts=RELATION.facts + second_objects)
    tables = sweep(tiny.model("gpt2"), relation, CONFIG).tables
    facts = tables["facts"]
    edits = tables["edits"]
    assert not set(tables["examples"].subject) & set(facts.subject)
    assert tables["examples"].object.is_unique
    assert facts.groupby("subject").fold.nunique().max() == 1
    assert not set(zip(edits.subject, edits.target_object, strict=True)) & set(relation.facts)


def test_one_shared_first_token_leaves_causality_undefined(tmp_path):
    relation = Relation("one", "{} is in", [Fact(subject, "Paris") for subject in tiny.SUBJECTS])
    model_folder = tiny.save(tmp_path / "m")
    relation_file = tiny.save_relation(tmp_path / "r.json", relation)
    result = run_lre(replace(CONFIG, model=str(model_folder), relations=(str(relation_file),)))
    assert result.metrics["hard_causality"].value is None
    assert "too few facts have a target" in result.metrics["hard_causality"].reason
    assert result.metrics["accuracy"].value is not None


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("odd_objects", [["Oslo"], ["Oslo", "Lima", "Oslo"]])
def test_a_relation_is_scored_on_all_of_its_facts_or_on_none(odd_objects, seed):
    objects = odd_objects + ["Paris"] * (len(tiny.SUBJECTS) - len(odd_objects))
    relation = Relation("r", "{} is in", [Fact(*pair) for pair in zip(tiny.SUBJECTS, objects, strict=True)])
    config = replace(CONFIG, examples=1, shots=0, layer=("0",), seed=seed)
    facts = sweep(tiny.model("gpt2"), relation, config).tables["facts"]
    odd_folds = facts.fold[facts.object != "Paris"].nunique()
    assert facts.faithfulness.notna().tolist() == [odd_folds > 1] * len(facts)
    assert facts.hard_causality.notna().any() == (odd_folds > 1)


def test_a_model_that_always_says_the_same_is_at_its_floors(tmp_path):
    module = tiny.module("gpt_neox")
    module.gpt_neox.final_layer_norm.weight.data *= 1e-3
    module.gpt_neox.final_layer_norm.bias.data[:] = 1
    folder = tiny.save(tmp_path / "m", "gpt_neox")
    module.save_pretrained(folder)
    copied = [Fact(subject, f"{subject} City") for subject in tiny.SUBJECTS]
    files = [
        tiny.save_relation(tmp_path / "a.json"),
        tiny.save_relation(tmp_path / "b.json", Relation("copy", "{} has", copied)),
    ]
    result = run_lre(replace(CONFIG, model=str(folder), relations=files))
    assert result.metrics["faithfulness"].value == 1
    assert result.metrics["faithfulness_gain"].value == 0
    names = ", ".join(sorted(["copy", RELATION.name]))
    for score in ("faithfulness", "hard_causality", "accuracy"):
        assert f"{score} does not beat its floor in 2 of 2 relations: {names}." in result.notes
    assert any("subject's first token" in note and "copy (12 of 12)" in note for note in result.notes)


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
        draws = demonstration_draws(tables)
        for row in tables["facts"].itertuples():
            runs = [plain.run(plain.prompt(draw, row.subject), 4) for draw in draws]
            assert row.accuracy == pytest.approx(np.mean([run.logits.argmax() == row.first_token for run in runs]))
            map_top_token = model.logits(lres[4](runs[0].s, row.beta)).argmax()
            assert row.faithfulness == (map_top_token == runs[0].logits.argmax())
