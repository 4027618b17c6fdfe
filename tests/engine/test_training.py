"""`pretrain` and `intervene`: the loss, what the corpora state, resuming, and the effects."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import plain_counts
import pytest
import tiny
import torch
from scipy import stats
from tokenizers import Tokenizer

from holdsup.engine import (
    CountConfig,
    InterveneConfig,
    PretrainConfig,
    load_model,
    load_relations,
    run_count,
    run_intervene,
    run_pretrain,
)
from holdsup.engine.methods.training import intervene, train
from holdsup.engine.methods.training.corpus import build_corpus
from holdsup.engine.methods.training.effects import effects_by_seed, mean_effects
from holdsup.engine.methods.training.loss import NextTokenLoss
from holdsup.errors import HoldsupError

SMALL = {"subjects": 12, "objects": 3, "layers": 2, "width": 32}
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


@pytest.mark.parametrize("device", DEVICES)
def test_the_loss_and_its_gradients_are_the_models_own(device):
    model = train.new_model(PretrainConfig(**SMALL), 50)
    generator = torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn(parameter.shape, generator=generator)
    model = model.to(device)
    batch = torch.randint(50, (5, 12), generator=generator).to(device)
    ours = NextTokenLoss(model, positions=11)(batch)
    own = model(batch, labels=batch.masked_fill(batch == 0, -100)).loss
    torch.testing.assert_close(ours, own)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, list(model.parameters())) for loss in (ours, own)), atol=1e-5, rtol=1e-3
    )


@pytest.mark.parametrize("layout", ["mixed", "blocked"])
@pytest.mark.parametrize("subject_tokens", [1, 2])
def test_each_fact_is_stated_exactly_as_often_as_asked(layout, subject_tokens):
    corpus = build_corpus(PretrainConfig(exposures=(0, 3, 7), layout=layout, subject_tokens=subject_tokens, **SMALL))
    rows = corpus.tokenizer.decode_batch(corpus.rows.tolist())
    for relation, exposure in zip(corpus.relations, (0, 3, 7), strict=True):
        assert {"".join(rows).count(f"{s} {relation.name} {o}\n") for s, o in relation.facts} == {exposure}
        assert len(corpus.tokenizer.encode(relation.facts[0].subject).ids) == subject_tokens
    assert max(sum(r.name in row for r in corpus.relations) for row in rows) == (1 if layout == "blocked" else 2)
    assert not corpus.rows[:, 0].any()
    assert len(corpus.rows) % 16 == 0


def test_mentions_outside_facts_raise_term_counts_and_leave_pair_counts():
    stated = PretrainConfig(exposures=(3, 7), **SMALL)
    plain = build_corpus(stated)
    mentioned = build_corpus(replace(stated, subject_mentions=(5, 0), object_mentions=(9,)))
    assert mentioned.relations == plain.relations
    rows = mentioned.tokenizer.decode_batch(mentioned.rows.tolist())
    for relation, exposure, subject_mentions in zip(mentioned.relations, (3, 7), (5, 0), strict=True):
        for subject, object_ in relation.facts:
            assert "".join(rows).count(subject) == exposure + subject_mentions
            assert "".join(rows).count(object_) == 4 * exposure + 9
            assert all(relation.name in row for row in rows if subject in row and object_ in row)
    assert set(mentioned.rows.ravel()) == set(plain.rows.ravel())
    with pytest.raises(HoldsupError, match="--object-mentions has 3 numbers"):
        build_corpus(replace(stated, object_mentions=(1, 2, 3)))


def test_own_relations_over_a_background_count_like_any_corpus(tmp_path):
    (tmp_path / "text.jsonl").write_text(json.dumps({"text": "Some words about Oslo and naïve things. " * 20}) + "\n")
    given = {
        "relations": (str(tiny.save_relation(tmp_path / "r.json")),),
        "background": (str(tmp_path / "text.jsonl"),),
    }
    folder = run_pretrain(
        PretrainConfig(exposures=(4,), rows_per_step=4, checkpoints=2, **given, **SMALL), tmp_path / "work"
    ).outputs
    result = run_count(CountConfig((str(folder),), relations=(str(folder / "relations"),)))
    model = load_model(folder)
    rows = model.tokenizer.batch_decode(np.fromfile(folder / "batches.bin", np.uint16).reshape(-1, 41).tolist())
    assert result.facets["run"] == model.name
    assert "".join(rows).count("naïve") == 20
    for step, pairs in result.tables["pairs"].groupby("step"):
        terms = [term for fact in tiny.RELATION.facts for term in fact]
        assert pairs.units.tolist() == plain_counts.count(rows[: 4 * step], terms, tiny.RELATION.facts)[2]
    (folder / "batches.bin").write_bytes(bytes(82))
    with pytest.raises(HoldsupError, match="no longer the batches"):
        run_count(CountConfig((str(folder),), relations=given["relations"]))


def test_a_small_model_trains_on_one_thread_and_gives_the_others_back():
    before = torch.get_num_threads()
    with train.threads_for(PretrainConfig()):
        assert torch.get_num_threads() == 1
    with train.threads_for(PretrainConfig(width=256)):
        assert torch.get_num_threads() == before


def test_a_resumed_run_has_the_same_weights(tmp_path, monkeypatch):
    config = PretrainConfig(exposures=(60, 60), device="cpu", **SMALL)
    whole = run_pretrain(config, tmp_path / "whole")
    learning_rate = train.learning_rate
    steps = []

    def interrupt_once_at_step_7(peak, step, total):
        steps.append(step)
        if step == 7 and steps.count(7) == 1:
            raise KeyboardInterrupt
        return learning_rate(peak, step, total)

    monkeypatch.setattr(train, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(train, "learning_rate", interrupt_once_at_step_7)
    with pytest.raises(KeyboardInterrupt):
        run_pretrain(config, tmp_path / "work")
    assert run_pretrain(config, tmp_path / "work").facets == whole.facets
    assert steps.count(0) == 2
    assert run_pretrain(replace(config, seed=1), tmp_path / "other").facets["model"] != whole.facets["model"]


@pytest.mark.parametrize("layout", ["mixed", "blocked"])
def test_the_saved_arms_differ_only_as_stated(tmp_path, layout, monkeypatch):
    config = InterveneConfig(
        exposures=(5, 5), doses=(0, 4, 9), seeds=2, layout=layout, subject_tokens=2, **SMALL | {"subjects": 20}
    )
    initial_weights = []

    def recording_new_model(*arguments):
        initial_weights.append(train.new_model(*arguments).state_dict())
        return train.new_model(*arguments)

    monkeypatch.setattr("holdsup.engine.methods.training.runs.new_model", recording_new_model)
    monkeypatch.setattr(intervene, "cores", lambda: 1)
    result = run_intervene(config, tmp_path)
    assert result.metrics["terms_that_differ"].value == 0
    assert result.metrics["effect"].n == 2
    torch.testing.assert_close(initial_weights[0], initial_weights[2], atol=0, rtol=0)
    for seed in (0, 1):
        folders = {dose: result.outputs / f"seed{seed}-dose{dose}" for dose in config.doses}
        relations = load_relations(folders[0] / "relations")
        tokenizer = Tokenizer.from_file(str(folders[0] / "tokenizer.json"))
        treated = relations[seed]
        other = relations[1 - seed]
        ids = {dose: np.fromfile(folder / "batches.bin", np.uint16).reshape(-1, 41) for dose, folder in folders.items()}
        rows = {dose: tokenizer.decode_batch(each.tolist()) for dose, each in ids.items()}
        terms = sorted({term for relation in relations for fact in relation.facts for term in fact})
        for dose in config.doses:
            assert ((ids[dose] == 0) == (ids[0] == 0)).all()
            assert plain_counts.count(rows[dose], terms, [])[0] == plain_counts.count(rows[9], terms, [])[0]
            assert {"".join(rows[dose]).count(f"{s} {treated.name} {o}\n") for s, o in treated.facts} == {dose}
            for row, top in zip(rows[dose], rows[9], strict=True):
                lines = list(zip(row.splitlines(), top.splitlines(), strict=True))
                assert all(ours == theirs for ours, theirs in lines if other.name in ours + theirs)
                # A subject shares a row with its object only where it is stated.
                assert all(f"{s} {treated.name} {o}" in row for s, o in treated.facts if s in row and o in row)
    assert result.tables["arms"].query("treated and dose == 0").pair_count.sum() == 0
    monkeypatch.setattr(intervene, "_run_arm", None)
    assert run_intervene(config, tmp_path).metrics == result.metrics


@pytest.mark.parametrize("planted", [0.3, 0.0])
def test_effects_are_paired_by_seed(planted):
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(
        [(s, d, r, r == s % 2) for s in range(8) for d in (1, 2, 3) for r in (0, 1)],
        columns=["seed", "dose", "relation", "treated"],
    )
    hard = scores.seed / 10 + scores.treated * (scores.dose - 1) / 2 * planted + rng.normal(0, 0.02, len(scores))
    scores = scores.assign(**dict.fromkeys(intervene.SCORES, hard), hard_causality_gain=hard - scores.dose / 20).assign(
        accuracy=np.where(scores.dose > 1, 1.0, 0.4)
    )
    metrics = mean_effects(effects_by_seed(scores))
    arms = scores[scores.treated].pivot(index="seed", columns="dose", values="hard_causality")
    low, high = stats.ttest_rel(arms[3], arms[1]).confidence_interval(0.98)
    assert metrics["effect"].low == pytest.approx(low) or metrics["effect"].high == pytest.approx(high)
    assert metrics["effect"].low < low + 1e-9 < high - 1e-9 < metrics["effect"].high
    assert mean_effects(effects_by_seed(scores[scores.seed < 4]))["effect"].low is None
    for name, truth in (
        ("effect", planted),
        ("effect_at_equal_accuracy", planted / 2),
        ("effect_gain", planted - 0.1),
        ("placebo", 0),
        ("accuracy_difference", 0.6),
    ):
        assert metrics[name].value == pytest.approx(truth, abs=0.03)
    assert mean_effects(effects_by_seed(scores.assign(accuracy=0.5)))["effect_at_equal_accuracy"].value is None
