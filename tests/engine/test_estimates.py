"""What a dry run says that a study will cost, and the studies that are shipped."""

import json
import shutil

import mock_index
import numpy as np
import pytest
import tiny
import transformers
import yaml
from support import REPOSITORY, files_of, holdsup, holdsup_json

from holdsup.engine import LreConfig, load_relations
from holdsup.engine.methods.lre.cost import sweep_flops
from holdsup.engine.models.loading import load_model
from holdsup.engine.models.outlines import load_outline
from holdsup.records import Record

PYTHIA_SHAPE = {"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32, "intermediate_size": 16384}


@pytest.fixture
def example(tmp_path, monkeypatch):
    holdsup("init", tmp_path / "real", "--example", "real-counts")
    monkeypatch.chdir(tmp_path / "real")
    return Record.open(".")


def dry_run(record, steps=None, *more, study="s.yaml"):
    if steps:
        (record.root / study).write_text(json.dumps({"steps": steps}))
    before = files_of(record.root)
    report = holdsup_json("run", study, "--dry-run", *more)
    assert files_of(record.root) == before
    return {step["step"]: step for step in report["steps"]} | {"total": report["estimate"]}


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_an_outline_costs_what_its_model_does(tmp_path, family):
    folder = tiny.save(tmp_path / "m", family)
    model = load_model(folder)
    (folder / "model.safetensors").unlink()
    outline = load_outline(folder, "m")
    config = LreConfig("m", ("r",), examples=3, shots=1)
    assert sweep_flops(outline, tiny.RELATION, config) == sweep_flops(model, tiny.RELATION, config)
    assert outline.parameter_count == model.module.num_parameters()


def test_a_dry_run_needs_no_weights(record, hub):
    folder = tiny.save(hub("a/b"))
    tiny.save_relation(record.root / "r.json")
    lre = {"model": "a/b", "relations": "r.json", "examples": 3, "shots": 1, "layer": 0, "rank": 4}
    estimate = dry_run(record, {"lre": lre})["lre"]["estimate"]
    assert estimate["downloads"] == {}
    assert holdsup_json("run", "s.yaml")["estimate"] is None

    size = (folder / "model.safetensors").stat().st_size
    (folder / "model.safetensors").unlink()
    assert dry_run(record)["lre"]["action"] == "stored"
    report = dry_run(record, {"lre": lre | {"for_each": {"trials": [2, 3]}}})
    assert report["total"]["operations"] == pytest.approx(5 * estimate["operations"])
    assert report["total"]["downloads"] == {"a/b@main": pytest.approx(size, rel=0.05)}
    assert dry_run(record, {"lre": lre | {"seed": 1}})["lre"]["why"] == "seed is now 1"


def test_a_count_is_estimated_before_and_while_its_corpus_arrives(record):
    tiny.save_relation(record.root / "r.json")
    tiny.tokenizer().save_pretrained(record.root / "t")
    count = {"corpus": "pile/*.bin", "format": "pythia", "tokenizer": "t", "relations": "r.json"}
    count |= {"row_length": 10, "rows_per_step": 5, "steps": [2, 8]}

    def download_and_reading():
        estimate = dry_run(record, {"count": count})["count"]["estimate"]
        return sum(estimate.get("downloads", {}).values()), estimate["read_bytes"]

    assert download_and_reading() == (800, 800)
    assert "not on disk" in holdsup("run", "s.yaml", "--dry-run")
    assert "no such file" in holdsup("run", "s.yaml", code=2)
    (record.root / "pile").mkdir()
    for number, expected in enumerate([(300, 800), (0, 1000)]):
        np.full(250, 70 + number, np.uint16).tofile(record.root / f"pile/document-0000{number}-of-00001.bin")
        assert download_and_reading() == expected
    holdsup("run", "s.yaml")
    assert dry_run(record)["total"] is None
    shutil.rmtree(record.root / "pile")
    assert download_and_reading() == (800, 800)


@pytest.mark.parametrize("more", [{}, {"steps": 5}])
def test_a_missing_corpus_of_unknown_size_is_an_error(record, more):
    tiny.save_relation(record.root / "r.json")
    steps = {"count": {"corpus": "text.jsonl", "relations": "r.json", **more}}
    (record.root / "s.yaml").write_text(json.dumps({"steps": steps}))
    assert "text.jsonl: no such file" in holdsup("run", "s.yaml", "--dry-run", code=2)


@pytest.mark.parametrize(
    ("name", "corpus_bytes"), [("pythia-pile.yaml", 600_078_336_000), ("olmo-dolma.yaml", 100_000 * 1024 * 4096 * 2)]
)
def test_the_studies_that_need_a_corpus_are_estimated_without_it(example, hub, name, corpus_bytes):
    shutil.copy(REPOSITORY / "docs/studies" / name, example.root)
    lre = yaml.safe_load((example.root / name).read_text())["steps"]["lre"]
    folder = hub(lre["model"], ["main", *lre["revision"]])
    transformers.GPTNeoXConfig(**PYTHIA_SHAPE, dtype="float16").save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    report = dry_run(example, study=name)
    assert list(report["count"]["estimate"]["downloads"].values()) == [corpus_bytes]
    assert list(report["lre"]["estimate"]["downloads"].values()) == [2 * 6_857_302_016] * len(lre["revision"])
    assert 4 * 6.9e9 < report["total"]["memory_bytes"] < 40e9


def test_the_shipped_relations_are_clean(example):
    relations = load_relations("relations")
    assert [len({fact.subject for fact in relation.facts}) for relation in relations] == [40] * 12
    assert {oddity for relation in relations for oddity in relation.cleaning} <= {"one term inside the other"}


def test_the_requests_to_an_index_are_estimated_and_not_sent(record):
    tiny.save_relation(record.root / "r.json")
    count = {"index": mock_index.NAME, "relations": "r.json", "rate": 1000}
    terms = {term for fact in tiny.RELATION.facts for term in fact}
    numbers = {term: [number] for number, term in enumerate(terms)}
    with mock_index.MockIndex([[list(range(len(terms)))]], numbers.get) as server:
        estimate = dry_run(record, {"count": count}, "--server", server.address)["count"]["estimate"]
        assert server.requests == []
        holdsup("run", "s.yaml", "--server", server.address)
        server.shutdown()
    assert len(server.requests) == estimate["requests"] + 1  # one asks for the size of the index
    assert estimate["seconds"] == estimate["requests"] / 1000
