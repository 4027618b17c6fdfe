"""The command as a newcomer meets it: the demo, the examples in the help, completion and slips."""

import contextlib
import gzip
import json
import re
import shlex
import shutil
import subprocess
import sys
from urllib.request import urlopen

import numpy as np
import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner
from support import files_of, holdsup, holdsup_json, theory

from holdsup.cli import main
from holdsup.engine import METHODS
from holdsup.records.actions import starting

NAMES = main.list_commands(None)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The demo, with a smaller corpus so that it takes seconds."""
    folder = tmp_path_factory.mktemp("made")
    study = shutil.copytree(starting.TEMPLATES, folder / "templates") / "example/study.yaml"
    smaller = "exposures: [2, 4, 8, 16, 32]\n    subject_mentions: [8, 0, 0, 8, 0]\n    checkpoints: 1"
    study.write_text(re.sub(r"exposures: .*?checkpoints: 4", smaller, study.read_text("utf-8"), flags=re.DOTALL))
    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(folder):
        patch.setattr(starting, "TEMPLATES", folder / "templates")
        assert "index.html" in holdsup("demo")
    return folder / "holdsup-demo"


@pytest.fixture
def demo(made, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(made, tmp_path / "holdsup-demo"))
    return folder


def example(name):
    text = holdsup(name, "--help").partition("Example:")[2].partition("\n\n")[0]
    return [line.strip() for line in text.splitlines()]


def test_the_demo_can_be_run_again_and_touches_no_other_folder(demo, monkeypatch):
    monkeypatch.chdir(demo.parent)
    before = files_of(demo)
    assert b"data:image/svg" in before["site/THEORY-001.html"]
    assert example("demo") == ["holdsup demo"]
    assert {step["action"] for step in holdsup_json("demo")["steps"]} == {"stored"}
    assert files_of(demo) == before
    assert "not an empty folder" in holdsup("demo", demo / "record", code=2)


def english(folder):
    words = re.findall(r"\w+", (folder / "families.csv").read_text("utf-8")) + [f"word{n}" for n in range(100)]
    text = " ".join(np.random.default_rng(0).choice(words, 20_000))
    (folder / "corpus.jsonl.gz").write_bytes(gzip.compress(json.dumps({"text": text}).encode()))


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"demo", "serve"}))
def test_the_example_in_the_help_runs_in_the_demo(demo, name):
    if name == "additivity":
        english(demo)
    assert name in shlex.split(example(name)[-1])
    for line in example(name):
        program, *words = shlex.split(line.partition("  # ")[0])
        if program == "echo":
            text, arrow, file = words
            with open(file, {">": "w", ">>": "a"}[arrow]) as written:
                print(text, file=written)
            continue
        if program != "holdsup":
            subprocess.run([program, *words], cwd=demo, check=True)
            continue
        with contextlib.chdir(demo):  # -C moves the process
            result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert "--json" in holdsup(name, "--help")


def test_the_example_of_serve(demo):
    (line,) = example("serve")
    command = [sys.executable, "-m", *shlex.split(line.replace("8000", "0"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert b"THEORY-001" in urlopen(server.stdout.readline().split()[1]).read()
        finally:
            server.terminate()


@pytest.mark.parametrize("method", [method for method in METHODS.values() if method.real_example], ids=lambda m: m.name)
def test_the_example_on_real_data_has_options_that_exist(method):
    given = main.get_command(None, method.name).make_context(method.name, shlex.split(method.real_example)[2:]).params
    assert given["relations"] == ("relations/",)


def test_a_kind_names_its_one_standing_entry(record):
    theory(record)
    first = record.add_evidence("my-probe", {"auc": 0.9})
    assert holdsup_json("attach", "kind:my-probe", "THEORY-001")["id"] == first.id
    second = record.add_evidence("my-probe", {"auc": 0.8}, supersedes=first.id)
    assert holdsup_json("show", "Kind:My-Probe")["id"] == second.id
    third = record.add_evidence("my-probe", {"auc": 0.7})
    assert f"could be {second.id} or {third.id}" in holdsup("retract", "kind:my-probe", "--reason", "a", code=2)
    assert "Did you mean 'my-probe'" in holdsup("show", "kind:my-prob", code=2)


@pytest.mark.parametrize("spell", [str, str.upper, lambda id: id[3:9], lambda id: id[:8], lambda id: "Kind:Training"])
def test_an_id_is_spelt_the_same_everywhere(demo, spell):
    id = holdsup_json("show", "kind:training")["id"]
    assert holdsup_json("show", spell(id))["id"] == id
    counted = holdsup_json("count", spell(id), "--relations", spell(id))
    assert not counted["computed"]
    assert counted["provenance"]["parameters"]["corpus"] == [id]
    (demo / "one.yaml").write_text(f"steps:\n  lre: {{model: '{spell(id)}', relations: '{spell(id)}', seed: 5}}\n")
    assert holdsup_json("run", "one.yaml", "--dry-run")["steps"][0]["action"] == "compute"


def test_completion(demo):
    def offered(line):
        *words, typed = line.split(" ")
        found = ShellComplete(main, {}, "holdsup", "").get_completions(words, typed)
        return [item.value if item.type == "plain" else item.type for item in found]

    assert offered("re") == ["regress", "retract", "restore", "rerun", "review", "render"]
    assert offered("show note") == offered("-C record show NOTE") == ["NOTE-001", "NOTE-002"]
    assert offered("correlate x --counts ") == [holdsup_json("show", "kind:count")["id"]]
    assert offered("count ") == offered("lre --relations ") == ["file"]
    assert offered("count --format j") == ["jsonl"]
    assert offered("-C missing show N") == []


def test_a_misspelt_command():
    assert "Did you mean 'check'" in holdsup("chek", code=2)
