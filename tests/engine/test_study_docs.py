"""The examples in the pages on studies and on counts run as they are printed."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import mock_index
import numpy as np
import pytest
import tiny
from support import REPOSITORY, holdsup

from holdsup.engine import load_relations
from holdsup.engine.methods.counts.index.client import Client
from holdsup.records import Record

BLOCK = re.compile(r"(?P<before>[^\n]*)\n\n```(?P<language>\w+)\n(?P<text>.*?)```", re.DOTALL)


def blocks(page):
    return list(BLOCK.finditer((REPOSITORY / "docs" / page).read_text("utf-8")))


def save_if_a_file(block):
    if block["language"] in ("csv", "jsonl", "yaml"):
        Path(re.search(r"as `([\w.]+)`", block["before"])[1]).write_text(block["text"])


def follow(page, before_command=lambda words: None):
    """Save the page's files and run its commands. Return what each printed, having found in it the lines shown."""
    printed = {}
    for block in blocks(page):
        save_if_a_file(block)
        if block["language"] == "sh":
            for program, *words in map(shlex.split, block["text"].replace("\\\n", "").splitlines()):
                if program == "cd":
                    os.chdir(*words)
                else:
                    before_command(words)
                    printed[shlex.join(words)] = output = holdsup(*words)
        if block["language"] == "text":
            lines = [re.sub(r"ev-\w+", "ev-…", line).split() for line in output.splitlines()]
            assert [line for line in block["text"].splitlines() if line.split() not in lines] == [], output
    return printed


@pytest.fixture
def service(monkeypatch):
    """A server on loopback in the public one's place, asked without pauses. Each term is one token to it."""
    term_ids = {}
    monkeypatch.setattr(mock_index, "NAME", "v4_piletrain_llama")
    with mock_index.MockIndex([[]], lambda term: [term_ids.setdefault(term, len(term_ids))]) as server:
        monkeypatch.setattr("holdsup.engine.methods.counts.index.location.PUBLIC_SERVER", server.address)
        monkeypatch.setattr("holdsup.engine.methods.counts.index.service.Client", lambda to, _: Client(to, 10_000))
        yield server
        server.shutdown()


def add_documents(server, facts):
    for number, fact in enumerate(facts):
        server.documents.append((server.encode(fact.subject) + server.encode(fact.object)) * (1 + number % 9))
    server.shards = [server.documents]


def test_the_page_on_studies(tmp_path, monkeypatch, hub, service):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["pythia-70m", "pythia-160m", "pythia-410m", "SmolLM2-135M"]):
        folder = hub(f"{'EleutherAI' if 'pythia' in name else 'HuggingFaceTB'}/{name}")
        tiny.module("gpt_neox", seed, width=16 + 16 * (seed % 3)).save_pretrained(folder)
        tiny.tokenizer().save_pretrained(folder)

    def shorten_the_real_study(words):
        if words == ["run", "index-study.yaml"]:
            assert service.requests == []  # after the dry run
            header, *rows = Path("relations/facts.csv").read_text().splitlines()
            kept = [row for number, row in enumerate(rows[:200]) if number % 40 < 13]
            Path("relations/facts.csv").write_text("\n".join([header, *kept]))
            add_documents(service, [fact for relation in load_relations("relations") for fact in relation.facts])
            study = Path("index-study.yaml")
            study.write_text(study.read_text().replace("method: lre\n", "method: lre\n    layer: 0\n    rank: 64\n"))

    printed = follow("studies.md", shorten_the_real_study)
    assert len(printed["run study.yaml"].splitlines()) == 8
    real_run = printed["run index-study.yaml"]
    assert real_run.count("computed") == 11
    assert [real_run.count(f"THEORY-00{number}") for number in range(1, 6)] == [4, 4, 4, 1, 0]
    record = Record.open(".")
    assert record.entry("kind:count").metrics["pairs_found"].value == 65
    assert record.lint() == []
    assert record.check("THEORY-005").verdict == "waiting"


def test_the_page_on_counts(record, hub, service):
    pytest.importorskip("infini_gram")
    for name in ("EleutherAI/pythia-160m", "openai-community/gpt2"):
        tiny.tokenizer().save_pretrained(hub(name))
    ids = tiny.tokenizer()(" Paris is in France.").input_ids
    Path("pile").mkdir()
    np.resize(np.array(ids, np.uint16), 5 * 1024 * 2049).tofile("pile/document-00000-of-00020.bin")
    mock_index.write_index(Path("my-index"), [[ids * 20] * 3], width=2)
    service.shards[0].append(service.encode("France") + service.encode("Paris"))
    service.documents = service.shards[0]
    printed = follow("methods/counts.md")
    found = [re.search(r"pairs_found +(\d+)", output)[1] for output in printed.values()]
    assert found == ["1", "1", "1", "1", "1", "2", "2"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
@pytest.mark.parametrize(("recipe", "kind"), [(0, "count"), (1, "lre")])
def test_the_cluster_recipes(record, recipe, kind):
    """Only the port is changed, to one that is free."""
    pytest.importorskip("distributed")
    for block in blocks("methods/counts.md"):
        save_if_a_file(block)
    tiny.save("model")
    tiny.save_relation(Path("r.json"))
    Path("study.yaml").write_text("steps:\n  lre: {model: model, relations: r.json, examples: 3, shots: 1, rank: 4}")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    script = [block["text"] for block in blocks("methods/counts.md") if block["language"] == "bash"][recipe]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    words = ["bash", "-e", "-c", script.replace("8786", str(port))]
    with subprocess.Popen(words, env=environment, stderr=subprocess.PIPE, text=True, start_new_session=True) as shell:
        try:
            _, log = shell.communicate(timeout=400)  # this also waits until the scheduler and the workers have ended
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, log
    assert "Receive client connection" in log
    assert [entry["kind"] for entry in record.evidence()] == [kind]
