"""Probes and additivity, against plain versions and on planted data."""

import json
import unicodedata
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import plain_counts
import pyarrow as pa
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from holdsup.engine import AdditivityConfig, PretrainConfig, ProbeConfig, run_additivity, run_pretrain, run_probe
from holdsup.engine.corpora import text
from holdsup.engine.corpora.corpus import open_corpus
from holdsup.engine.corpora.documents import texts_as_units
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.vocabulary import Vocabulary
from holdsup.engine.corpora.words import IRREGULAR_CAPITALS, split_into_words
from holdsup.engine.methods.attributes import additivity, contexts, probe, ridge
from holdsup.engine.methods.attributes.families import read_families
from holdsup.engine.methods.training.corpus import invent_relations
from holdsup.errors import HoldsupError
from holdsup.files import normalise_text


def test_a_planted_direction_is_found_in_its_layer_and_noise_gives_a_half():
    rng = np.random.default_rng(0)
    labels, x = np.eye(4, dtype=bool)[rng.permutation(80) % 4], rng.normal(size=(6, 80, 24))
    x[3, :, 5] += 4 * labels[:, 0]
    auc, layers = ridge.held_out_auc(torch.tensor(x), labels, rng)
    assert auc[0] > 0.9
    assert layers[0] == 3
    # Choosing among six layers on the held-out subjects themselves would give about 0.6.
    null = [ridge.held_out_auc(torch.tensor(rng.normal(size=x.shape)), labels, rng)[0] for _ in range(12)]
    assert np.mean(null) == pytest.approx(0.5, abs=0.035)


def plain_auc(x, labels, rng):
    def wins(x, labels, out):
        rows = []
        for layer in x:
            fitted = make_pipeline(StandardScaler(), Ridge(alpha=layer.shape[1])).fit(layer[~out], labels[~out] * 1.0)
            scores, truth = fitted.predict(layer[out]).round(9), labels[out]
            rows.append(roc_auc_score(truth, scores, average=None) * truth.sum(0) * (~truth).sum(0))
        return np.round(rows, 6)

    won = pairs = 0
    for test in list(ridge.stratified_folds(labels, 5, rng)):
        inner = sum(wins(x[:, ~test], labels[~test], out) for out in ridge.stratified_folds(labels[~test], 4, rng))
        won += wins(x, labels, test)[inner.argmax(0), range(labels.shape[1])]
        pairs += labels[test].sum(0) * (~labels[test]).sum(0)
    return won / pairs


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
@pytest.mark.parametrize("width", [10, 42, 90])
def test_the_probes_equal_scikit_learns(width, device):
    """With more subjects than features, with fewer, and with either by turns."""
    rng = np.random.default_rng(0)
    labels = np.eye(3, dtype=bool)[rng.permutation(60) % 3]
    x = rng.normal(size=(3, 60, width)) * rng.uniform(0.01, 30, width) + 1000
    x[1, :, :3] += 20 * labels
    x[:, :, 4], x[:, 1:, 5] = 7, 2  # a constant feature, and one that is constant in some folds
    x[0] = x[0, np.arange(60) % 9]  # subjects that end in the same token
    ours, _ = ridge.held_out_auc(torch.tensor(x, device=device), labels, np.random.default_rng(1))
    assert ours == pytest.approx(plain_auc(x, labels, np.random.default_rng(1)))


@pytest.mark.parametrize("seed", range(5))
def test_each_fold_has_its_share_of_every_attribute(seed):
    labels = np.zeros((100, 3), bool)  # 40 subjects have none
    labels[:10, 0] = True
    labels[10:60, 1] = True
    labels[50:60, 2] = True  # these have two
    for fold in ridge.stratified_folds(labels, 5, np.random.default_rng(seed)):
        assert labels[fold].sum(axis=0).tolist() == [2, 10, 2]


def test_sharing_subjects_plants_a_correlation():
    relations = invent_relations(
        PretrainConfig(exposures=(1,) * 6, share=(1, 0), objects=4, subjects=200), np.random.default_rng(0)
    )
    found = probe.greatest_correlations({relation.name: probe.attribute_labels(relation) for relation in relations})
    by_relation = [[phi for (name, _), phi in found.items() if name == relation.name] for relation in relations]
    assert by_relation[0] + by_relation[3] == pytest.approx([1] * 8)
    assert max(by_relation[1]) < 0.25
    assert not by_relation[2]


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
    metrics = probe.summarise(table.assign(auc_shuffled=0.5, auc_untrained=0.5, correlation=np.nan))
    assert metrics["r_count"].low > 0.9 if slope else metrics["r_count"].low < 0 < metrics["r_count"].high
    assert metrics["r_correlation"].value is None


def test_a_trained_model_beats_both_controls(tmp_path):
    folder = run_pretrain(
        PretrainConfig(exposures=(300, 0), objects=2, subjects=40, layers=2, width=32, checkpoints=1), tmp_path
    ).outputs
    table = run_probe(ProbeConfig(str(folder), (str(folder / "relations"),))).tables["attributes"]
    assert table.auc[:2].min() > 0.95
    assert table.auc[2:].max() < 0.8
    assert table[["auc_shuffled", "auc_untrained"]].max(axis=None) < 0.8


def plain_words(text):
    return "".join(character if plain_counts.is_word(character) else " " for character in text).split()


PIECES = [b"a", b"B", b"_1", b" ", b".", b"\0", b"\xff", b"\xe4\xb8", *map(str.encode, "ΣΑİȺẞ中É\u0301’𐐀")]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map(b"".join), max_size=5))
def test_words_equal_the_plain_version(documents):
    found = split_into_words(texts_as_units(pa.array(documents, pa.large_binary())), Vocabulary.of_text())
    assert [found.words[a:b].to_pylist() for a, b in pairwise(found.edges)] == [
        plain_words(normalise_text(document.decode(errors="replace")).lower()) for document in documents
    ]


def test_every_character_is_split_and_lowered_as_python_does():
    everything = " ".join(
        chr(code) for code in range(1, 0x110000) if unicodedata.category(chr(code)) not in ("Cs", "Cn")
    )
    everything = normalise_text(everything).translate(dict.fromkeys(map(ord, IRREGULAR_CAPITALS)))
    found = split_into_words(texts_as_units(pa.array([everything])), Vocabulary.of_text())
    assert found.words.to_pylist() == plain_words(everything.lower())


def test_a_combining_mark_stays_in_its_word(tmp_path):
    found = split_into_words(texts_as_units(pa.array(["राजा और रानी, مَلِك ❤️a"])), Vocabulary.of_text())
    assert found.words.to_pylist() == ["राजा", "और", "रानी", "مَلِك", "a"]
    (tmp_path / "f.csv").write_text("family,first,second\nsex,राजा,रानी\n", "utf-8")
    assert read_families(AdditivityConfig(("text",), families=str(tmp_path / "f.csv"))) == {"sex": [("राजा", "रानी")]}


def test_word_counts_equal_the_plain_version(tmp_path, monkeypatch):
    for module, name, size in ((text, "BLOCK_BYTES", 90), (contexts, "BLOCK_WORDS", 7), (contexts, "MERGE_ROWS", 20)):
        monkeypatch.setattr(module, name, size)
    rng = np.random.default_rng(0)
    documents = [rng.choice(list("abcdef"), n).tolist() for n in rng.integers(0, 25, 40)] + [["rare", "once"]]
    path = tmp_path / "a.jsonl"
    path.write_text("".join(json.dumps({"text": " ".join(d)}) + "\n" for d in documents))
    corpus = open_corpus(CorpusConfig((str(path),)))
    words = Counter(word for d in documents for word in d)
    assert contexts.count_words(corpus, set(), 1) == (words, words.total())
    monkeypatch.setattr(contexts, "MAX_VOCABULARY", 7)
    assert contexts.count_words(corpus, {"rare"}, 1)[0] == dict(words.most_common(3)) | {"rare": 1}

    plain = Counter()
    rng = np.random.default_rng(1)
    for d in documents:
        halves = rng.integers(2, size=len(d) // 7 + 1)
        plain.update((halves[i // 7], a, b) for i, a in enumerate(d) for j, b in enumerate(d) if 0 < abs(i - j) <= 3)
    counts = contexts.count_cooccurrences(corpus, "ca", "abe", 3, np.random.default_rng(1))
    assert counts.tolist() == [[[plain[half, a, b] for b in "abe"] for a in "ca"] for half in (0, 1)]


def planted_corpus(folder, own):
    """Each second word shifts its first word's contexts: by `own` in its own way, and otherwise as its family does."""
    rng = np.random.default_rng(0)
    docs = []
    shared = rng.normal(size=40)
    for pair in range(40):  # the pairs beyond the sixth are only there to be matched
        base = rng.normal(0, 0.5, 40)
        share = own if pair < 6 else 1
        shift = 0.7 * ((1 - share) ** 0.5 * shared + share**0.5 * rng.normal(size=40))
        for word, logits in ((f"a{pair}", base), (f"B{pair}", base + shift)):
            around = rng.choice(40, (200, 10), p=np.exp(logits) / np.exp(logits).sum())
            docs += [" ".join([*(f"c{c}" for c in row[:5]), word, *(f"c{c}" for c in row[5:])]) for row in around]
    (folder / "text.jsonl").write_text("".join(json.dumps({"text": doc}) + "\n" for doc in docs))
    (folder / "f.csv").write_text(
        "family,first,second\n" + "".join(f"f,A{i},b{i}\n" for i in range(6)) + "f,rare,rarer\n"
    )
    return docs, AdditivityConfig((str(folder / "text.jsonl"),), families=str(folder / "f.csv"), contexts=40)


@pytest.mark.parametrize(("own", "excess"), [(0, 0), (0.5, 0.55), (1, 1.05)])
def test_planted_additivity_and_its_null(tmp_path, own, excess):
    result = run_additivity(planted_corpus(tmp_path, own)[1])
    assert result.metrics["excess"].value == pytest.approx(excess, abs=0.04 + 0.2 * own)
    assert "rare/rarer" in result.notes[0]
    assert result.metrics["gain"].low < 0 < result.metrics["gain"].high if own == 1 else result.metrics["gain"].low > 0


@pytest.mark.parametrize("mean", [0.1, 1, 5, 50])
def test_the_floor_holds_where_cells_are_mostly_empty(mean):
    rng = np.random.default_rng(0)
    rates = mean * np.exp(rng.normal(0, 1, 2000) + rng.normal(0, 0.5, (2, 2000)))
    halves = rng.poisson(rates / 2, (2, 8, 2, 2000))
    own = additivity._pmi_differences(halves.sum(0), 0.5)
    statistics = additivity._statistics(own, additivity._sampling_variances(halves, 0.5), [own], np.ones(8, bool))
    assert statistics.floor == pytest.approx(statistics.unexplained, rel=0.2)


def test_a_correlation_that_rests_on_one_relation_has_no_interval():
    table = pd.DataFrame({"relation": np.arange(48) // 4, "count": np.arange(1, 49), "auc": [0.9] + [1.0] * 47})
    r = probe.summarise(table.assign(auc_shuffled=0.5, auc_untrained=0.5, correlation=np.nan))["r_count"]
    assert r.value > 0
    assert r.low is None
    assert (
        probe.summarise(table[:12].assign(auc_shuffled=0.5, auc_untrained=0.5, correlation=np.nan))["auc"].low is None
    )


def test_additivity_reads_token_files_too(tmp_path):
    docs, config = planted_corpus(tmp_path, 0.5)
    tokenizer = tiny.byte_level(docs[:2000])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    np.concatenate([[*encoding.ids, 0] for encoding in tokenizer.encode_batch(docs)]).astype(np.uint16).tofile(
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
