"""Filing, reuse, rerun and studies, on real computations of the smallest size."""

import hashlib
import json
import pkgutil
import random
import shlex
import shutil
import sys
import threading

import pytest
import tiny
from support import REPOSITORY, commit, files_of, git, holdsup, holdsup_json, theory

from holdsup import digests
from holdsup.engine import Fact, Relation, compute, rerun, run_study
from holdsup.engine.methods.counts import run as counting
from holdsup.engine.pipeline import early_hashing, method_request
from holdsup.engine.pipeline.registry import METHODS
from holdsup.engine.pipeline.studies.reading import read_study
from holdsup.records import Record

COUNT = ["count", "text.jsonl", "--relations", "relations"]
CHAIN = """
steps:
  train: {method: pretrain, exposures: [2, 4, 8, 16, 32], subjects: 20, objects: 2, layers: 1, width: 16, checkpoints: 2}
  counts: {method: count, corpus: $train, relations: $train}
  lre: {model: $train, relations: $train, examples: 2, shots: 1, rank: 8}
  correlate: {lre: $lre, counts: $counts, attach: THEORY-001}
"""
LATER = """
  regress: {lre: $lre, counts: $counts}
  predict: {lre: $lre, regression: $regress}
  probe: {model: $train, relations: $train, counts: $counts}
"""


@pytest.fixture
def ready(record):
    (record.root / "relations").mkdir()
    tiny.save_relation(record.root / "relations/r.json", Relation("r", "{} has", [Fact("France", "Paris")]))
    text(record, "Paris, France")
    theory(record, {"evidence": "count", "expect": "pairs_found > 0"})
    (record.root / "s.yaml").write_text(
        "steps:\n  count: {corpus: text.jsonl, relations: relations, attach: THEORY-001}\n"
    )
    return record


def text(record, words):
    (record.root / "text.jsonl").write_text(json.dumps({"text": words}) + "\n")


def run(*more):
    return holdsup_json("run", "s.yaml", *more)["steps"]


def test_asking_again_finds_the_stored_entry(ready, monkeypatch):
    first = holdsup_json(*COUNT)
    about = first["provenance"]
    assert about["command"] == shlex.join(["holdsup", *COUNT])
    assert about["libraries"]["numba"]
    assert about["version"] == METHODS["count"].version
    assert {each["path"]: each["tracked"] for each in about["inputs"]} == {
        "text.jsonl": True,
        "relations/r.json": True,
        "relations": True,
    }
    with monkeypatch.context() as patch:
        patch.setattr(counting, "run_count", None)
        assert (
            holdsup_json("-C", "relations", "count", "../text.jsonl", "--relations", "*.json", "--workers", "1")["id"]
            == first["id"]
        )
    monkeypatch.chdir(ready.root)
    assert holdsup_json(*COUNT, "--ignore-case")["id"] != first["id"]
    ready.retract(first["id"], "wrong")
    assert compute(ready, "count", corpus="text.jsonl", relations="relations", attach="THEORY-001").computed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["count", "none.jsonl", "--relations", "relations"], "none.jsonl: no such file"),
        ([*COUNT, "--attach", "THEORY-009"], "no item THEORY-009"),
        ([*COUNT, "--format", "jsnl"], "Did you mean 'jsonl'"),
        ([*COUNT, "--workers", "0"], "from 1"),
        (["lre", "--model", "nobody/nothing", "--relations", "relations"], "Check the name"),
        (["lre", "--model", "./relations", "--relations", "relations"], "no model"),
        (["lre", "--relations", "relations"], "Missing option '--model'"),
        (["correlate", "ev-0000", "--counts", "ev-1111"], "no evidence ev-0000"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(ready, words, message):
    before = files_of(ready.root)
    said = holdsup(*words, code=2)
    assert message in said
    assert said.count("\n") == 1
    assert files_of(ready.root) == before


def test_an_input_that_changes_during_the_work_files_nothing(ready, monkeypatch):
    count = counting.run_count
    monkeypatch.setattr(
        counting, "run_count", lambda config, work, on_read: (count(config), text(ready, "other words"))[0]
    )
    assert "changed while" in holdsup(*COUNT, code=2)
    assert not ready.evidence()


def test_a_large_corpus_is_hashed_as_it_is_read(ready, monkeypatch):
    order, advance, count = [], digests.FileHasher.advance, counting._count_task
    (ready.root / "text.jsonl").write_text('{"text": "Paris, France"}\n' * 4000)
    monkeypatch.setattr(method_request, "LARGE_BYTES", 1000)
    monkeypatch.setattr("holdsup.engine.corpora.text.TASK_BYTES", 10_000)
    monkeypatch.setattr(digests, "BLOCK_BYTES", 1000)
    monkeypatch.setattr("holdsup.engine.pipeline.early_hashing._hash_until", lambda *_: None)
    monkeypatch.setattr(
        digests.FileHasher,
        "advance",
        lambda self, end: (order.append("hash") if self.path.name == "text.jsonl" else 0, advance(self, end))[1],
    )
    monkeypatch.setattr(counting, "_count_task", lambda *a: (order.append("count"), count(*a))[1])
    first = holdsup_json(*COUNT, "--workers", "1")
    assert order[:4].count("count") >= 1
    assert first["metrics"]["units"]["value"] == 4000
    assert holdsup_json(*COUNT)["id"] == first["id"]


@pytest.mark.parametrize("blocks_before_reading", [1, 5, 12])
def test_hashing_that_starts_early_gives_the_same_hashes(tmp_path, monkeypatch, blocks_before_reading):
    files = [tmp_path / "a.bin", tmp_path / "b.bin"]
    for number, file in enumerate(files):
        file.write_bytes(b"\0" + random.Random(number).randbytes(7500))
    blocks, add = threading.Semaphore(0), digests.FileHasher._add
    monkeypatch.setattr(digests, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(early_hashing, "STEP_BYTES", 1000)
    monkeypatch.setattr(digests.FileHasher, "_add", lambda *given: (add(*given), blocks.release()))
    hashes, before = digests.HashCache(None), (threading.active_count(), sys.getswitchinterval())
    with early_hashing.hashing_early(hashes, [*files, tmp_path / "missing"]) as on_read:
        assert all(blocks.acquire(timeout=30) for _ in range(blocks_before_reading))
        on_read(files[0], 3000)
    assert threading.active_count() <= before[0]
    assert sys.getswitchinterval() == before[1]
    assert [hashes.sha256(file) for file in files] == [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]


def test_a_file_renamed_to_another_format_is_counted_again(ready):
    for name, documents in (("corpus.txt", 1), ("corpus.jsonl", 2)):
        (ready.root / name).write_text('{"text": "Paris"}\n{"text": "France"}\n')
        assert compute(ready, "count", corpus=name, relations="relations").entry.metrics["units"].value == documents


@pytest.mark.parametrize(
    ("method", "saving", "given"),
    [
        ("count", "holdsup.engine.methods.counts.run.write_atomically", {"corpus": "text.jsonl"}),
        ("lre", "holdsup.engine.workspace.Workspace.save", {"model": "model", "examples": 2, "shots": 1, "rank": 4}),
    ],
)
def test_half_done_work_is_not_taken_up_for_inputs_in_another_order(ready, monkeypatch, method, saving, given):
    tiny.save(ready.root / "model")
    for name, facts in (("a", tiny.RELATION.facts[:8]), ("b", tiny.RELATION.facts[8:])):
        tiny.save_relation(ready.root / f"{name}.json", Relation(name, "{} has", facts))
    save = pkgutil.resolve_name(saving)

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(counting, "SAVE_SECONDS", -1)
        patch.setattr(saving, save_and_stop)
        compute(ready, method, relations=["a.json", "b.json"], **given)
    entry = compute(ready, method, relations=["b.json", "a.json"], **given).entry
    if method == "count":
        assert entry.table("pairs").query("units > 0").subject.tolist() == ["France"]
    else:
        assert entry.table("relations").relation.tolist() == ["b", "a"]


def test_a_changed_input_supersedes_in_the_open_and_can_be_put_back(ready):
    (first,) = run()
    assert (first["action"], first["attached"]) == ("computed", ["THEORY-001"])
    assert run()[0]["action"] == "stored"
    text(ready, "Only France")
    before = files_of(ready.root)
    assert run("--dry-run")[0]["why"] == "input text.jsonl has changed"
    assert files_of(ready.root) == before
    (second,) = run()
    assert second["superseded"] == [first["id"]]
    assert ready.check("THEORY-001").verdict == "unmet"
    page = (ready.render().home.parent / "THEORY-001.html").read_text("utf-8")
    assert first["id"] in page
    assert second["id"] in page
    assert "superseded" in page
    text(ready, "Paris, France")
    (third,) = run()
    assert (third["id"], third["action"], third["superseded"]) == (first["id"], "stored", [second["id"]])
    assert ready.check("THEORY-001").verdict == "waiting"
    assert not run()[0]["superseded"]
    ready.retract(second["id"], "the wrong text")
    assert ready.check("THEORY-001").verdict == "met"


def test_a_study_respects_what_people_did(ready, monkeypatch):
    (first,) = run()
    text(ready, "Paris, France.")
    ready.accept(first["id"], "a full stop")
    ready.detach(first["id"], "THEORY-001", "not relevant")
    assert [(s["action"], s["left_detached"]) for s in run()] == [("stored", ["THEORY-001"])]
    text(ready, "Paris in France")
    assert [(s["action"], s["left_detached"]) for s in run()] == [("computed", ["THEORY-001"])]
    import dataclasses

    monkeypatch.setitem(METHODS.loaded, "count", dataclasses.replace(METHODS["count"], version=99))
    assert "now at version 99" in run("--dry-run")[0]["why"]
    assert "now at version 99" in holdsup("show", first["id"])


def test_rerun_repeats_and_reports(ready):
    first = holdsup_json(*COUNT, "--attach", "THEORY-001")["id"]
    same = holdsup_json("rerun", first)
    assert same["id"] != first
    assert {d["difference"] for d in same["differences"].values()} == {0}
    assert "is superseded by" in holdsup("rerun", first, code=2)
    text(ready, "Paris, France, Paris")
    assert holdsup_json("rerun", same["id"])["differences"]["mentions"] == {"before": 2, "after": 3, "difference": 1}
    assert ready.check("THEORY-001").verdict == "met"
    assert "--supersedes" in holdsup("rerun", ready.add_evidence("mine", {"a": 1}).id, code=2)


def test_rerun_takes_stale_parents_first(ready):
    tiny.save(ready.root / "model")
    tiny.save_relation(ready.root / "relations/r.json")
    lre = holdsup_json(
        "lre", "--model", "model", "--relations", "relations", "--examples", "2", "--shots", "1", "--save-maps"
    )
    assert any(each["path"] == "model/model.safetensors" for each in lre["provenance"]["inputs"])
    assert list((ready.cache / "outputs" / lre["id"]).glob("*.safetensors"))
    counts = holdsup_json(*COUNT)["id"]
    assert "takes lre evidence" in holdsup("correlate", counts, "--counts", counts, code=2)
    correlation = holdsup_json("correlate", lre["id"], "--counts", counts)
    assert correlation["facets"]["exposure"] == "proxy"
    text(ready, "Tokyo, Japan")
    assert "is stale" in holdsup("correlate", lre["id"], "--counts", counts, code=2)
    done = rerun(ready, correlation["id"])
    assert [each.old.id for each in done] == [counts, correlation["id"]]
    assert ready.show(done[-1].entry.id)["state"] == "current"


@pytest.mark.parametrize("same_weights", [True, False])
def test_a_fresh_clone_trains_again_only_when_it_must(ready, tmp_path, monkeypatch, same_weights):
    (ready.root / "s.yaml").write_text(CHAIN)
    first = run()
    assert ready.entry(first[-1]["id"]).facets["exposure"] == "exact"
    git(ready.root, "init", "-q")
    commit(ready.root)
    git(tmp_path, "clone", "-q", ready.root, "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert {step["action"] for step in run()} == {"stored"}
    assert not git(".", "status", "--porcelain")
    (tmp_path / "clone/s.yaml").write_text(CHAIN.rstrip() + LATER)
    assert "needs its outputs" in run("--dry-run")[0]["why"]
    if not same_weights:  # as on another kind of processor
        monkeypatch.setattr("holdsup.engine.methods.training.train.WEIGHT_DECAY", 0.11)
    second = run()
    assert [a["id"] == b["id"] for a, b in zip(first, second, strict=False)] == [same_weights] * 4
    clone = Record.open()
    assert {clone.entry(step["id"]).facets["exposure"] for step in second[3:]} == {"exact"}
    assert {clone.show(step["id"])["state"] for step in second} == {"current"}
    assert {step["action"] for step in run()} == {"stored"}
    assert clone.render().files
    assert clone.render(format="markdown").files


def test_an_interrupted_study_resumes(ready, monkeypatch):
    (ready.root / "s.yaml").write_text(
        "steps:\n  count:\n    for_each: {ignore_case: [no, yes]}\n    corpus: text.jsonl\n    relations: relations\n"
    )

    def stop(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(ready, "s.yaml", each=stop)
    assert [(s["step"], s["action"]) for s in run()] == [
        ("count(ignore_case=no)", "stored"),
        ("count(ignore_case=yes)", "computed"),
    ]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("b: {method: corelate}", "Did you mean 'correlate'"),
        ("b: {method: pretrain, sead: 1}", "Did you mean 'seed'"),
        ("b: {method: pretrain, seed: [1, 2]}", "for_each"),
        ("b: {method: pretrain, for_each: {width: [16, 17]}}", "multiple of 16"),
        ("b: {method: pretrain, for_each: {seed: [1, 1]}}", "different plain values"),
        ("b: {method: pretrain, attach: THEORY-002}", "no item"),
        ("b: {method: correlate, lre: $count, counts: $count}", "takes lre evidence"),
        ("b: {method: correlate, lre: $later, counts: $count}", "names no earlier step"),
        ("b: {method: correlate, counts: $count}", "needs 'lre'"),
        ("b: {method: count, corpus: none.jsonl, relations: relations}", "no such file"),
        ("b: {method: count, corpus: text.jsonl, relations: relations, cluster: x}", "cannot name a cluster"),
        ("b: {method: lre, model: nobody/nothing, relations: relations}", "could not be fetched"),
    ],
)
def test_the_whole_file_is_checked_before_any_work(ready, step, message):
    with open("s.yaml", "a") as file:
        file.write(f"  {step}\n")
    said = holdsup("run", "s.yaml", code=2)
    assert "s.yaml:3: " in said
    assert message in said
    assert not ready.evidence()


def test_the_example_studies_fan_out_and_gather(tmp_path):
    record = Record.open(shutil.copytree(REPOSITORY / "holdsup/templates/example", tmp_path / "example"))
    reads = {
        step.label: [other.label for other in step.reads]
        for step in read_study(record.state(), record.root / "experiments.yaml")
    }
    assert reads["correlation(width=128)"] == ["linearity(width=128)", "counts(width=128)"]
    assert len(reads["sizes"]) == 6
    assert reads["transfer-up"][2] == "linearity(width=192)"
    assert len(reads) == 19
    assert len(read_study(record.state(), record.root / "study.yaml")) == 6
    assert not record.lint()
