import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import tiny

from holdsup.engine import AdditivityConfig, PretrainConfig, ProbeConfig, run_additivity, run_pretrain, run_probe
from holdsup.engine.attributes import additivity, probe
from holdsup.engine.training.corpus import invent_relations
from holdsup.errors import HoldsupError


def test_a_planted_direction_is_found_in_its_layer_and_noise_gives_a_half():
    rng = np.random.default_rng(0)
    labels, x = np.eye(4, dtype=bool)[rng.permutation(80) % 4], rng.normal(size=(6, 80, 24))
    x[3, :, 5] += 4 * labels[:, 0]
    auc, layers = probe.held_out_auc(x, labels, rng)
    assert auc[0] > 0.9 and layers[0] == 3
    # Choosing among six layers on the held-out subjects themselves would give about 0.6.
    null = [probe.held_out_auc(rng.normal(size=x.shape), labels, rng)[0] for _ in range(12)]
    assert np.mean(null) == pytest.approx(0.5, abs=0.035)


def test_sharing_subjects_plants_a_correlation():
    relations = invent_relations(
        PretrainConfig(exposures=(1,) * 6, share=(1, 0), objects=4, subjects=200), np.random.default_rng(0)
    )
    found = probe.greatest_correlations({relation.name: probe.attributes(relation) for relation in relations})
    by_relation = [[phi for (name, _), phi in found.items() if name == relation.name] for relation in relations]
    assert (
        by_relation[0] == by_relation[3] == pytest.approx([1] * 4) and max(by_relation[1]) < 0.25 and not by_relation[2]
    )


@pytest.mark.parametrize("slope", [0.05, 0])
def test_auc_is_related_to_count(slope):
    rng = np.random.default_rng(1)
    ln_count = rng.uniform(0, 8, 80)
    table = pd.DataFrame(
        {
            "relation": np.arange(80) // 4,
            "count": np.exp(ln_count),
            "auc": 0.5 + slope * ln_count + rng.normal(0, 0.03, 80),
        }
    )
    metrics = probe.summarise(table.assign(auc_shuffled=0.5, auc_untrained=0.5, correlation=np.nan), 0)
    assert metrics["r_count"].low > 0.9 if slope else metrics["r_count"].low < 0 < metrics["r_count"].high
    assert metrics["r_correlation"].value is None


def test_a_trained_model_beats_both_controls(tmp_path):
    folder = run_pretrain(
        PretrainConfig(exposures=(300, 0), objects=2, subjects=40, layers=2, width=32, checkpoints=1), tmp_path
    ).outputs
    table = run_probe(ProbeConfig(str(folder), (str(folder / "relations"),))).tables["attributes"]
    assert (
        table.auc[:2].min() > 0.95
        and table.auc[2:].max() < 0.8
        and table[["auc_shuffled", "auc_untrained"]].max(axis=None) < 0.8
    )


def test_cooccurrence_equals_the_plain_version(monkeypatch):
    monkeypatch.setattr(additivity, "BATCH", 30), monkeypatch.setattr(additivity, "BLOCK", 7)
    rng = np.random.default_rng(0)
    documents = [rng.choice(list("abcdef"), n).tolist() for n in rng.integers(0, 25, 40)]
    plain = Counter((a, b) for d in documents for i, a in enumerate(d) for j, b in enumerate(d) if 0 < abs(i - j) <= 3)
    counts = additivity.cooccurrence(documents, "ca", "abe", 3, rng)
    assert counts.sum(0).tolist() == [[plain[a, b] for b in "abe"] for a in "ca"] and counts.all()


def planted_corpus(folder, own):
    """Each second word shifts its first word's contexts: by `own` in its own way, and otherwise as its family does."""
    rng, docs = np.random.default_rng(0), []
    shared = rng.normal(size=40)
    for pair in range(40):  # the pairs beyond the sixth are only there to be matched
        base, share = rng.normal(0, 0.5, 40), own if pair < 6 else 1
        shift = 0.7 * ((1 - share) ** 0.5 * shared + share**0.5 * rng.normal(size=40))
        for word, logits in ((f"a{pair}", base), (f"B{pair}", base + shift)):
            contexts = rng.choice(40, (200, 10), p=np.exp(logits) / np.exp(logits).sum())
            docs += [" ".join([*(f"c{c}" for c in row[:5]), word, *(f"c{c}" for c in row[5:])]) for row in contexts]
    (folder / "text.jsonl").write_text("".join(json.dumps({"text": doc}) + "\n" for doc in docs))
    (folder / "f.csv").write_text(
        "family,first,second\n" + "".join(f"f,A{i},b{i}\n" for i in range(6)) + "f,rare,rarer\n"
    )
    return docs, AdditivityConfig((str(folder / "text.jsonl"),), families=str(folder / "f.csv"), contexts=40)


@pytest.mark.parametrize(("own", "excess"), [(0, 0), (0.5, 0.55), (1, 1.05)])
def test_planted_additivity_and_its_null(tmp_path, own, excess):
    result = run_additivity(planted_corpus(tmp_path, own)[1])
    assert (
        result.metrics["excess"].value == pytest.approx(excess, abs=0.04 + 0.2 * own)
        and "rare/rarer" in result.notes[0]
    )
    assert result.metrics["gain"].low < 0 < result.metrics["gain"].high if own == 1 else result.metrics["gain"].low > 0


@pytest.mark.parametrize("mean", [0.1, 1, 5, 50])
def test_the_floor_holds_where_cells_are_mostly_empty(mean):
    rng = np.random.default_rng(0)
    rates = mean * np.exp(rng.normal(0, 1, 2000) + rng.normal(0, 0.5, (2, 2000)))
    halves = rng.poisson(rates / 2, (2, 8, 2, 2000))
    own = additivity._differences(halves.sum(0), 0.5)
    left, floor, *_ = additivity._statistics(own, additivity._noise(halves, 0.5), [own], np.ones(8, bool))
    assert floor == pytest.approx(left, rel=0.2)


def test_a_correlation_that_rests_on_one_relation_has_no_interval():
    table = pd.DataFrame({"relation": np.arange(48) // 4, "count": np.arange(1, 49), "auc": [0.9] + [1.0] * 47})
    r = probe.summarise(table.assign(auc_shuffled=0.5, auc_untrained=0.5, correlation=np.nan), 0)["r_count"]
    assert r.value > 0 and r.low is None
    assert (
        probe.summarise(table[:12].assign(auc_shuffled=0.5, auc_untrained=0.5, correlation=np.nan), 0)["auc"].low
        is None
    )


def test_additivity_reads_token_files_too(tmp_path):
    docs, config = planted_corpus(tmp_path, 0.5)
    tokenizer = tiny.byte_level(docs[:2000])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    np.concatenate([[*each.ids, 0] for each in tokenizer.encode_batch(docs)]).astype(np.uint16).tofile(
        tmp_path / "a.bin"
    )
    tokens = AdditivityConfig(
        (str(tmp_path / "a.bin"),),
        format="raw",
        dtype="uint16",
        eos=0,
        tokenizer=str(tmp_path),
        families=config.families,
        contexts=40,
    )
    assert run_additivity(tokens).metrics == run_additivity(config).metrics
    (tmp_path / "f.csv").write_text("family,first,second\nf,a1,b1\nf,a1,b2\n")
    with pytest.raises(HoldsupError, match=r"f.csv:3: 'a1' is already"):
        run_additivity(config)
