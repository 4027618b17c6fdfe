import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from plain_lre import Plain
from tiny import RELATION

from holdsup.engine import Fact, Lre, LreConfig, Relation, fit_lre, load_model, run_lre
from holdsup.engine.methods.lre import jacobian, jobs, plan
from holdsup.engine.methods.lre.sweep import BETAS, sweep
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompter
from holdsup.engine.sampling import generator
from holdsup.errors import HoldsupError

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
CONFIG = LreConfig("unused", ("unused",), examples=4, shots=2, rank=(4, 32))


def facts_of(table, prefix=""):
    return [Fact(*pair) for pair in table[[f"{prefix}subject", f"{prefix}object"]].values]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_maps_equal_the_plain_version(family, device, monkeypatch):
    monkeypatch.setattr(jacobian, "CPU_ROWS", 1)
    model, examples = tiny.model(family, device), RELATION.facts[2:6]
    lres = fit_lre(model, RELATION, examples, shots=2)
    assert list(lres) == ["emb", 0, 1]
    for layer, lre in lres.items():
        weight, bias = Plain(model, RELATION).fit(examples, layer, shots=2)
        assert weight.abs().max() > 1e-3
        torch.testing.assert_close(lre.weight, weight, rtol=1e-3, atol=1e-4 * weight.abs().max().item())
        torch.testing.assert_close(lre.bias, bias, rtol=1e-3, atol=1e-4 * bias.abs().max().item())


@pytest.mark.parametrize("template", ["{}", "{}'s capital is", "Say the capital of {}"])
@pytest.mark.parametrize("shots", [0, 2])
def test_a_subject_first_or_last_and_no_demonstrations(template, shots):
    model, relation = tiny.model("gpt2"), replace(RELATION, template=template)
    lre = fit_lre(model, relation, relation.facts[:3], [0], shots)[0]
    torch.testing.assert_close(
        lre.weight, Plain(model, relation).fit(relation.facts[:3], 0, shots)[0], rtol=1e-3, atol=1e-4
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_every_score_equals_the_plain_version(family, device):
    model = tiny.model(family, device)
    tables, plain = sweep(model, RELATION, CONFIG).tables, Plain(model, RELATION)
    examples = facts_of(tables["examples"])
    facts = tables["facts"].set_index("subject", drop=False)
    edits = tables["edits"]
    shown, pairs = examples[:2], list(zip(facts_of(edits), facts_of(edits, "target_"), strict=True))
    fits = {layer: plain.fit(examples, layer, 2) for layer in ("emb", "0", "1")}
    torch.set_grad_enabled(False)
    try:
        clean = {s: plain.run(plain.prompt(shown, s)) for s in facts.subject}

        def by_fact(rows):
            return pd.DataFrame(rows, index=edits.subject).groupby(level=0).mean().loc[facts.subject]

        def edited(layer, delta_of):
            return by_fact(
                [
                    plain.judge(
                        plain.run(plain.prompt(shown, f.subject), layer, delta_of(f.subject, t.subject))[2], f, t
                    )
                    for f, t in pairs
                ]
            )

        grid, faithful, logprob, states = {}, {}, {}, {}
        for layer, (weight, bias) in fits.items():
            for rank in CONFIG.rank:
                inverse = plain.inverse(weight, rank)
                grid[layer, rank] = edited(layer, lambda a, b, inverse=inverse: inverse @ (clean[b][1] - clean[a][1]))
            states[layer] = {s: plain.run(plain.prompt(shown, s), layer)[0] for s in facts.subject}
            logits = {
                s: torch.stack([model.logits(beta * weight @ state + bias) for beta in BETAS])
                for s, state in states[layer].items()
            }
            faithful[layer] = np.array(
                [(logits[s].argmax(1) == clean[s][2].argmax()).tolist() for s in facts.subject], float
            )
            logprob[layer] = np.array(
                [logits[f.subject].log_softmax(1)[:, plain.first_token(f)].tolist() for f in facts_of(facts)]
            )
        assert tables["grid"].hard_causality.tolist() == pytest.approx([scores[1].mean() for scores in grid.values()])

        halves = facts.half.to_numpy()
        for choosing, scored, suffix in (
            (halves == 0, halves == 1, ""),
            (halves == 1, halves == 0, ""),
            (halves < 2, halves < 2, "_tuned"),
        ):
            layer, rank = max(grid, key=lambda point: round(grid[point][1][choosing].mean(), 9))
            beta = faithful[layer][choosing].sum(0).argmax()
            wanted = {"causality": grid[layer, rank][0], "hard_causality": grid[layer, rank][1]}
            wanted |= {"faithfulness": faithful[layer][:, beta], "faith_logprob": logprob[layer][:, beta]}
            if not suffix:
                s = states[layer]
                swap, still = edited(layer, lambda a, b, s=s: s[b] - s[a]), edited(layer, lambda a, b: None)
                wanted |= {
                    "swap_soft_causality": swap[0],
                    "swap_causality": swap[1],
                    "faithfulness_beta_0": faithful[layer][:, 0],
                }
                wanted |= {"causality_no_edit": still[0], "hard_causality_no_edit": still[1]}
                assert set(zip(facts.layer[scored], facts["rank"][scored], facts.beta[scored], strict=True)) == {
                    (layer, rank, BETAS[beta])
                }
            for name, values in wanted.items():
                assert facts[name + suffix].to_numpy()[scored] == pytest.approx(np.asarray(values)[scored], abs=2e-3), (
                    name
                )

        draws = [shown, *plan.draw_demonstrations(examples, 2, generator(0, 0, RELATION.name, "demonstrations"))]
        for fact in facts_of(facts):
            logits = torch.stack([plain.run(plain.prompt(draw, fact.subject))[2] for draw in draws])
            token = plain.first_token(fact)
            assert facts.accuracy[fact.subject] == pytest.approx((logits.argmax(1) == token).float().mean().item())
            assert facts.lm_logprob[fact.subject] == pytest.approx(
                logits.log_softmax(1)[:, token].mean().item(), abs=1e-3
            )
    finally:
        torch.set_grad_enabled(True)


def test_results_do_not_depend_on_batch_size(monkeypatch):
    model = tiny.model("llama")
    together = sweep(model, RELATION, CONFIG).tables
    monkeypatch.setattr("holdsup.engine.models.model.CPU_WORKING_BYTES", 1)
    for name, table in sweep(model, RELATION, CONFIG).tables.items():
        pd.testing.assert_frame_equal(table, together[name], atol=1e-3)
    assert together["facts"].hard_causality.between(0.01, 1).any()


def test_examples_are_never_scored_and_targets_stay_in_their_half():
    relation = replace(RELATION, facts=[*RELATION.facts, *(Fact(s, "Tokyo") for s in tiny.SUBJECTS[2:7])])
    tables = sweep(tiny.model("gpt2"), relation, CONFIG).tables
    facts, edits = tables["facts"], tables["edits"]
    assert not set(tables["examples"].subject) & set(facts.subject)
    assert tables["examples"].object.is_unique
    assert facts.groupby("subject").half.nunique().max() == 1
    half = dict(facts[["subject", "half"]].values)
    assert (edits.subject.map(half) == edits.target_subject.map(half)).all()
    assert not set(zip(edits.subject, edits.target_object, strict=True)) & set(relation.facts)


def test_one_shared_first_token_leaves_causality_undefined(tmp_path):
    relation = Relation("one", "{} is in", [Fact(s, "Paris") for s in tiny.SUBJECTS])
    result = run_lre(
        replace(
            CONFIG,
            model=str(tiny.save(tmp_path / "m")),
            relations=(str(tiny.save_relation(tmp_path / "r.json", relation)),),
        )
    )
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
    model, plain = (model := tiny.model("gptj")), Plain(model, RELATION)
    fit_lre(model, RELATION, RELATION.facts[:4], [0], 2)[0].save(tmp_path / "map.safetensors")
    lre = Lre.load(tmp_path / "map.safetensors")
    s, z, _ = plain.run(prompt := plain.prompt(RELATION.facts[:2], "Oman"), 0)
    assert lre.predict(model, "Oman")[0][1] == pytest.approx(
        model.logits(lre.weight @ s + lre.bias).softmax(0).max().item(), abs=1e-4
    )
    change = plain.run(plain.prompt(RELATION.facts[:2], "Fiji"))[1] - z
    logits = plain.run(prompt, 0, plain.inverse(lre.weight, 4) @ change)[2]
    assert lre.edit(model, "Oman", "Fiji", rank=4)[0][1] == pytest.approx(logits.softmax(0).max().item(), abs=1e-3)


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
    full, half = (sweep(tiny.model("gpt2", device, each), RELATION, CONFIG).tables for each in (torch.float32, dtype))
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

    def counted(*args):
        if len(calls) == 5:
            calls.append("stop")
            raise KeyboardInterrupt
        calls.append(args)
        return sweep(*args)

    whole = run_lre(config, tmp_path / "whole")
    monkeypatch.setattr(jobs, "sweep", counted)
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
    """A sample of W's rows, and every reported edit, accuracy and faithfulness."""
    pairs = (
        "France Paris,Japan Tokyo,Italy Rome,Peru Lima,Spain Madrid,Cuba Havana,Egypt Cairo,Chile Santiago,Iran Tehran"
    )
    relation = Relation("capital", "The capital of {} is", [Fact(*pair.split()) for pair in pairs.split(",")])
    model, rows = load_model(name), [0, 101, 333, 575]
    tables = sweep(model, relation, replace(CONFIG, examples=3, layer=("4",), rank=(64,))).tables
    plain = Plain(model, relation)
    examples, edits = facts_of(tables["examples"]), tables["edits"]
    lres = fit_lre(model, relation, examples, ["emb", 4], 2)
    for layer, lre in lres.items():
        weight, bias = plain.fit(examples, layer, 2, rows)
        assert (lre.weight[rows] - weight).norm() < 0.01 * weight.norm()
        assert (lre.bias[rows] - bias).norm() < 0.01 * bias.norm()
    with torch.no_grad():
        inverse = plain.inverse(lres[4].weight, 64)
        outcomes = [
            list(plain.edit(examples[:2], *pair, 4, inverse))
            for pair in zip(facts_of(edits), facts_of(edits, "target_"), strict=True)
        ]
        assert edits[["causality", "hard_causality"]].values.tolist() == outcomes
        draws = [examples[:2], *plan.draw_demonstrations(examples, 2, generator(0, 0, relation.name, "demonstrations"))]
        for row in tables["facts"].itertuples():
            runs = [plain.run(plain.prompt(draw, row.subject), 4) for draw in draws]
            assert row.accuracy == pytest.approx(np.mean([logits.argmax() == row.first_token for _, _, logits in runs]))
            assert row.faithfulness == (model.logits(lres[4](runs[0][0], row.beta)).argmax() == runs[0][2].argmax())
