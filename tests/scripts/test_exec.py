"""`exec`: what it files, when it files nothing, and when it need not run."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy
import pytest
from scripting import PYTHON, execute, inputs_of, put, refusal, script, state_of, value_of
from support import commit, files_of, git, holdsup, holdsup_json, theory

from holdsup.engine import run_script
from holdsup.records import Record

GOOD = {"evidence": "probe", "expect": "auc > 0.8"}
ON_1 = ("--attach", "THEORY-001")
PNG = b"\x89PNG\r\n\x1a\n and the rest"


def test_it_shows_the_output_and_files_the_result_with_its_provenance(record, tracer, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "hunter2hunter2")
    monkeypatch.setenv("UNREMARKABLE", "never stored")
    code = f"""
        import os, numpy, yaml
        for n in range(100): print("line", n)
        print("key", os.environ["MY_API_KEY"], os.path.abspath("probe.py"))
        open("roc.png", "wb").write({PNG})
        save(auc=0.9, model="gpt2", rows=[{{"a": 1}}])
    """
    script(record, "probe.py", code)
    said = holdsup("exec", "--kind", "probe", "--result", "out.json", "--result", "roc.png", PYTHON, "probe.py", "-h")
    assert "line 0\n" in said
    entry = record.entry("kind:probe")
    assert entry.metrics["auc"].value == 0.9
    assert entry.facets == {"origin": "run", "model": "gpt2"}
    assert entry.table("rows").a.tolist() == [1]
    assert (entry.folder / "roc.png").read_bytes() == PNG
    provenance = entry.provenance
    assert provenance["command"] == f"{PYTHON} probe.py -h"
    assert os.path.samefile(os.path.expanduser(provenance["interpreter"]), PYTHON)
    assert provenance["libraries"]["python"] == sys.version.split()[0]
    assert provenance["libraries"]["numpy"] == numpy.__version__
    assert "pyyaml" in provenance["libraries"]
    assert "torch" not in provenance["libraries"]
    assert provenance["tracer"] == {"with_strace": "strace", "with_hook": "Python's audit hook"}[tracer]
    assert provenance["log"].endswith("line 99\nkey $MY_API_KEY probe.py")
    assert "line 0\n" not in provenance["log"]
    assert b"never stored" not in b"".join(files_of(entry.folder).values())
    site = record.render().home.parent
    page = (site / f"{entry.id}.html").read_text("utf-8")
    assert "line 99" in page
    assert f'src="media/{entry.id}-roc.png"' in page
    assert (site / f"media/{entry.id}-roc.png").read_bytes() == PNG


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("save(auc=0.9); sys.exit(3)", "failed with exit code 3"),
        ("import os; save(auc=0.9); os.kill(os.getpid(), 9)", "stopped by signal 9"),
        ("pass", "out.json: the command did not write this result"),
        ("open('out.json').read(); open('out.json', 'r+').close()", "did not write this result"),
        ("save(**json.load(open('out.json')), f1=0.5)", "read or added to the result of an earlier run"),
        ("print(file=open('out.json', 'a'))", "read or added to the result of an earlier run"),
        ("open('out.json', 'w').write('{')", "out.json:1: not valid JSON"),
        ("save(auc=0.9, origin='computed')", "reserved"),
    ],
)
def test_a_run_that_fails_or_leaves_an_old_result_files_nothing(record, tracer, code, message):
    script(record, "probe.py", code)
    put(record, "out.json", '{"auc": 0.99}')
    assert message in refusal(PYTHON, "probe.py")
    assert not record.evidence()


def test_the_page_names_no_folder_of_this_machine(record):
    script(record, "probe.py", "print('/srv/secret/a.py:1: Warning'); print('in /srv/secret/b.py'); save(auc=0.9)")
    entry = execute("probe.py")
    for format in ("html", "markdown"):
        published = b"".join(files_of(record.render(format=format).home.parent).values()).decode()
        assert "secret" not in published
        assert os.path.dirname(PYTHON) not in published
    assert "in …/b.py" in (record.root / f"site/{entry['id']}.html").read_text("utf-8")


def test_slips_are_found_before_the_run(record):
    script(record, "probe.py", "save(auc=0.9)")
    assert "there is no program 'pyton'" in refusal("pyton", "probe.py")
    assert "python probe.py" in refusal("probe.py")
    for options, message in {ON_1: "no item", ("--input", "none.csv"): "no such file"}.items():
        assert message in holdsup("exec", "--kind", "a", "--result", "out.json", *options, PYTHON, "probe.py", code=2)
    assert "needs a kind" in holdsup("exec", "--result", "out.json", PYTHON, "probe.py", code=2)
    assert not (record.root / "out.json").exists()


def start_waiting_script(record):
    code = """
        import os, time
        save(auc=0.9)
        print(os.getpid(), flush=True)
        while not os.path.exists("go"): time.sleep(0.01)
    """
    script(record, "probe.py", code)
    words = ["exec", "--kind", "probe", "--result", "out.json", PYTHON, "probe.py"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A test runner in the background may have been told to ignore Ctrl-C.
    running = subprocess.Popen(
        [PYTHON, "-m", "holdsup", *words], preexec_fn=lambda: signal.signal(2, signal.SIG_DFL), **pipes
    )
    return running, int(running.stdout.readline())


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interruption_stops_the_script_and_files_nothing(record, tracer, name):
    running, pid = start_waiting_script(record)
    running.send_signal(getattr(signal, name))
    assert "interrupted" in running.communicate(timeout=30)[1]
    assert running.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert not record.evidence()


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_a_script_that_is_edited_while_it_runs_files_nothing(record, tracer):
    running, _ = start_waiting_script(record)
    time.sleep(0.02)
    script(record, "probe.py", "save(auc=0.1)")
    put(record, "go")
    assert "probe.py: this input changed while the command ran" in running.communicate(timeout=30)[1]
    assert not record.evidence()


def test_asked_again_it_runs_only_after_a_change_and_then_supersedes(record, tracer):
    theory(record, GOOD)
    script(record, "probe.py", "import helper; print('ran', file=open('runs.log', 'a')); save(auc=helper.AUC)")
    put(record, "helper.py", "AUC = 0.91")
    first = execute("probe.py", options=ON_1)
    assert execute("probe.py") == first | {"computed": False}
    assert (record.root / "runs.log").read_text() == "ran\n"

    put(record, "helper.py", "AUC = 0.92")  # the same size and the same second, which Python's cache does not see
    assert record.check("THEORY-001").verdict == "waiting"
    second = execute("probe.py")
    assert value_of(second, "auc") == 0.92
    assert second["attached"] == ["THEORY-001"]
    assert state_of(first) == "superseded"
    assert record.check("THEORY-001").verdict == "met"

    put(record, "helper.py", "AUC = 0.91")
    back = execute("probe.py")
    assert (back["id"], back["state"], back["computed"]) == (first["id"], "current", False)
    assert state_of(second) == "superseded"


def test_a_further_run_counts_too_and_a_rerun_does_not(record, monkeypatch):
    theory(record, GOOD | {"at_least": 2})
    script(record, "probe.py", "import os; save(auc=float(os.environ['LUCK']))")
    monkeypatch.setenv("LUCK", "0.9")
    first = execute("probe.py", options=ON_1)
    holdsup("rerun", first["id"])
    assert record.check("THEORY-001").verdict == "waiting"
    execute("probe.py", options=["--again"])
    assert record.check("THEORY-001").verdict == "met"
    monkeypatch.setenv("LUCK", "0.1")
    execute("probe.py", options=["--again"])
    assert record.check("THEORY-001").verdict == "unmet"

    script(record, "probe.py", "save(auc=0.95)")
    assert len(holdsup_json("rerun", "--stale")["reruns"]) == 3
    current = [entry["id"] for entry in record.evidence() if entry["state"] == "current"]
    assert len({record.entry(id).key for id in current}) == 3


def test_a_changed_input_that_git_ignores_decides_no_verdict_but_is_run_again(record, tracer, tmp_path):
    git(record.root, "init", "-q")
    put(record, ".gitignore", "/data/\n")
    (outside := tmp_path / "outside.txt").write_text("1")
    put(record, "data/a.txt", "1")
    put(record, "data/b.txt", "1")
    script(
        record,
        "probe.py",
        "import glob; save(n=sum(int(open(f).read()) for f in [*glob.glob('data/*'), '../outside.txt']))",
    )
    changes = [
        lambda: put(record, "data/a.txt", "2"),
        lambda: put(record, "data/c.txt", "3"),
        lambda: outside.write_text("5"),
        (record.root / "data/b.txt").unlink,
    ]
    entry = execute("probe.py")
    for change, total in zip(changes, [4, 7, 11, 10], strict=True):
        change()
        assert state_of(entry) == "current"
        entry = execute("probe.py")
        assert value_of(entry, "n") == total


def test_inputs_that_swap_their_contents_are_other_inputs(record, tmp_path):
    script(record, "probe.py", "save(n=int(open('../a.txt').read()) - int(open('../b.txt').read()))")
    entries = []
    for a, b in ("51", "15"):
        (tmp_path / "a.txt").write_text(a)
        (tmp_path / "b.txt").write_text(b)
        entries.append(execute("probe.py"))
    assert [value_of(entry, "n") for entry in entries] == [4, -4]
    assert [state_of(entry) for entry in entries] == ["superseded", "current"]


def test_losing_part_of_the_data_that_is_left_out_of_git_is_a_change(record):
    script(record, "probe.py", "import glob; save(n=len([open(path) for path in glob.glob('data/*.csv')]))")
    put(record, "data/a.csv")
    put(record, "data/b.csv")
    first = execute("probe.py")
    git(record.root, "init", "-q")
    git(record.root, "add", "record", "probe.py")
    git(record.root, "commit", "-qm", "Work")
    os.remove("data/a.csv")
    assert state_of(first) == "stale"
    assert value_of(execute("probe.py"), "n") == 1


def test_a_clone_reaches_the_same_verdict_and_runs_its_own_files(record, tmp_path, monkeypatch):
    theory(record, GOOD)
    put(record, ".gitignore", "*.png\n__pycache__/\n/out.json\n")
    script(record, "probe.py", f"open('roc.png', 'wb').write({PNG}); save(auc=0.9)")
    git(record.root, "init", "-q")
    entry = execute(record.root / "probe.py", options=[*ON_1, "--result", "roc.png"])
    commit(record.root)
    git(tmp_path, "clone", "-q", record.root, "clone")
    clone = Record.open(tmp_path / "clone")
    monkeypatch.chdir(clone.root)
    assert clone.check("THEORY-001").verdict == "met"
    script(clone, "probe.py", f"open('roc.png', 'wb').write({PNG}); save(auc=0.1)")
    assert holdsup_json("rerun", entry["id"], "--trust")["differences"]["auc"]["after"] == 0.1


def test_several_results_keep_all_their_names(record):
    code = """
        save("train.json", auc=0.99, loss=1, model="m", split="train")
        save("test.json", auc=0.9, model="m", split="test")
        open("weights.pt", "w").write("x")
    """
    script(record, "sub/probe.py", code)
    os.chdir("sub")
    entry = run_script(
        record, [PYTHON, "probe.py"], ["train.json", "test.json", "weights.pt"], "probe", facets={"seed": 1}
    ).entry
    assert {name: metric.value for name, metric in entry.metrics.items()} == {
        "train_auc": 0.99,
        "loss": 1,
        "test_auc": 0.9,
    }
    assert entry.facets == {"origin": "run", "model": "m", "train_split": "train", "test_split": "test", "seed": "1"}
    assert entry.notes == [
        "weights.pt is recorded by its hash. Numbers are read only from JSON, JSON Lines, YAML, CSV and Parquet."
    ]
    assert entry.provenance["command"] == f"cd sub && {PYTHON} probe.py"
    os.chdir(record.root)
    assert inputs_of(record.show(holdsup_json("rerun", entry.id)["id"])) == {"sub/probe.py"}


def test_a_script_can_take_the_place_of_an_import(record):
    theory(record, GOOD)
    old = record.add_evidence("probe", {"auc": 0.85})
    record.attach(old.id, "THEORY-001")
    script(record, "probe.py", "save(auc=0.9)")
    holdsup("exec", "--supersedes", old.id, "--result", "out.json", PYTHON, "probe.py")
    assert [(entry["state"], entry["attached"]) for entry in record.evidence("probe")] == [
        ("superseded", ["THEORY-001"]),
        ("current", ["THEORY-001"]),
    ]


@pytest.mark.parametrize("first", ["1", None])
def test_a_run_under_another_seed_in_the_environment_is_not_the_answer(record, monkeypatch, first):
    put(
        record,
        "options.py",
        'import os\nSEED = int(os.getenv("SEED", 0))\nos.getenv("MY_TOKEN"), os.getenv("HOSTNAME")',
    )
    script(record, "probe.py", "import options\nsave(seed=options.SEED)")
    put(record, "study.yaml", json.dumps({"steps": {"probe": {"run": f"{PYTHON} probe.py", "result": "out.json"}}}))
    if first:
        monkeypatch.setenv("SEED", first)
    entry = execute("probe.py")
    for name in ("UNREAD", "MY_TOKEN", "HOSTNAME"):
        monkeypatch.setenv(name, "another value")
    assert execute("probe.py")["id"] == entry["id"]

    monkeypatch.setenv("SEED", "2")
    assert "options.py names the variable SEED" in refusal(PYTHON, "probe.py")
    assert "options.py names the variable SEED" in holdsup("run", "study.yaml", "--trust", code=2)
    for outer_seed in ("4", "5"):
        monkeypatch.setenv("SEED", outer_seed)
        filed = run_script(record, ["env", "SEED=3", PYTHON, "probe.py"], ["out.json"], "probe")
        assert filed.entry.metrics["seed"].value == 3
    holdsup("rerun", entry["id"])
    assert value_of(execute("probe.py"), "seed") == 5
