"""`rerun --stale`, and who may run a stored command."""

import json
import shutil

import pytest
from scripting import execute, put, script
from support import commit, files_of, git, holdsup, holdsup_json, theory

from holdsup.engine import rerun, rerun_stale, run_study
from holdsup.errors import HoldsupError
from holdsup.records import Record


@pytest.fixture
def chain(record):
    """Three scripts, each of which reads what the one before wrote. The last bears on a theory."""
    theory(record, {"evidence": "last", "expect": "n > 100"})
    put(record, "start.txt", "1")
    script(record, "first.py", "save('first.json', n=int(open('start.txt').read()))")
    script(record, "times.py", "save(sys.argv[2], n=10 * json.load(open(sys.argv[1]))['n'], same=1)")
    return [
        execute("first.py", result="first.json", kind="first"),
        execute("times.py", "first.json", "middle.json", result="middle.json", kind="middle"),
        execute(
            "times.py", "middle.json", "last.json", result="last.json", kind="last", options=["--attach", "THEORY-001"]
        ),
    ]


def test_the_record_is_brought_up_to_date_parents_first(record, chain):
    assert holdsup("rerun", "--stale") == "Nothing is stale.\n"
    put(record, "start.txt", "2")
    done = holdsup_json("rerun", "--stale")
    assert [again["supersedes"] for again in done["reruns"]] == [entry["id"] for entry in chain]
    assert done["reruns"][-1]["differences"]["n"] == {"before": 100, "after": 200, "difference": 100}
    assert not done["left"]
    assert not done["verdicts"]  # the first run failed the check, and holds it at waiting until it is retracted
    assert done["still_waiting"] == ["THEORY-001"]
    record.retract(chain[-1]["id"], "the wrong start")
    put(record, "start.txt", "3")
    said = holdsup("rerun", "--stale")
    assert "n       200     300    +100" in said
    assert "same" not in said
    assert "THEORY-001  waiting  →  met" in said
    assert "Still waiting" not in said


def test_a_failure_or_an_import_stops_only_what_rests_on_it(record, chain):
    imported = record.add_evidence("mine", {"n": 1}, inputs=["start.txt"])
    script(record, "other.py", "open('start.txt'); save(n=1)")
    other = execute("other.py")
    put(record, "start.txt", "no number")
    refresh = rerun_stale(record)
    assert [again.old.id for again in refresh.reruns] == [other["id"]]
    left = {entry.id: entry.why for entry in refresh.left}
    assert "failed with exit code 1" in left[chain[0]["id"]]
    assert left[chain[2]["id"]] == f"it rests on {chain[1]['id']}"
    assert f"--supersedes {imported.id}" in left[imported.id]
    assert chain[0]["id"] in holdsup("rerun", "--stale", code=2)


def test_a_method_that_reads_a_scripts_file_is_computed_after_it(record):
    put(record, "terms.txt", "word")
    script(record, "make.py", "open('text.txt', 'w').write('word'); save(n=1)")
    execute("make.py")
    holdsup("count", "text.txt", "--terms", "terms.txt")
    put(record, "terms.txt", "word\nother")
    script(record, "make.py", "open('text.txt', 'w').write('word other word'); save(n=1)")
    assert [again.entry.kind for again in rerun_stale(record).reruns] == ["probe", "count"]
    assert record.entry("kind:count").metrics["mentions"].value == 3


def test_a_parents_file_that_is_not_in_a_clone_is_made_again(record, chain, tmp_path):
    put(record, ".gitignore", "/*.json\n")
    git(record.root, "init", "-q")
    commit(record.root)
    git(tmp_path, "clone", "-q", record.root, "clone")
    clone = Record.open(tmp_path / "clone")
    (again,) = rerun(clone, chain[-1]["id"], trust=True)
    assert again.entry.metrics["n"].value == 100
    assert again.entry.parents[0]["id"] == chain[1]["id"]


@pytest.mark.parametrize(("luck", "state"), [("5", "current"), ("-5", "stale")])
def test_a_child_is_stale_if_its_parent_is_repeated_and_comes_out_otherwise(record, monkeypatch, luck, state):
    git(record.root, "init", "-q")
    put(record, ".gitignore", "*.json\n")
    script(
        record,
        "parent.py",
        "import os; print(os.urandom(8), file=open('a.log', 'w')); save('a.json', n=int(os.environ['LUCK']))",
    )
    script(record, "child.py", "save(**json.load(open('a.json')))")
    monkeypatch.setenv("LUCK", "5")
    parent = execute("parent.py", result="a.json", kind="parent")
    child = execute("child.py")
    monkeypatch.setenv("LUCK", luck)
    rerun(record, parent["id"])
    assert record.show(child["id"])["state"] == state


def test_two_scripts_that_change_each_others_inputs_do_not_run_for_ever(record):
    script(
        record,
        "bump.py",
        "import os; open(sys.argv[1]); open(sys.argv[2], 'w').write(os.urandom(8).hex()); save(sys.argv[3], n=1)",
    )
    put(record, "a.txt")
    execute("bump.py", "a.txt", "b.txt", "one.json", result="one.json")
    execute("bump.py", "b.txt", "a.txt", "two.json", result="two.json")
    refresh = rerun_stale(record)
    assert 0 < len(refresh.reruns) <= 6
    assert refresh.left


@pytest.fixture
def strangers(record, tmp_path, monkeypatch):
    """A copy of a record that holds a stale run and a study, of which this user has approved neither."""
    theory(record, {"evidence": "probe"})
    script(record, "probe.py", "open('ran', 'w'); save(n=1)")
    execute("probe.py", options=["--attach", "THEORY-001"])
    put(record, "study.yaml", "steps: {probe: {run: python probe.py, result: out.json}}")
    script(record, "probe.py", "open('ran', 'w'); save(n=2)")
    (record.root / "ran").unlink()
    copy = Record.open(shutil.copytree(record.root, tmp_path / "copy"))
    monkeypatch.chdir(copy.root)
    return copy


def has_run(record):
    ran = (record.root / "ran").exists()
    (record.root / "ran").unlink(missing_ok=True)
    return ran


def test_reading_runs_nothing(strangers):
    reading = [
        "list --evidence",
        "show kind:probe",
        "impact kind:probe",
        "graph",
        "lint --fix",
        "render",
        "check",
        "run study.yaml --dry-run",
    ]
    for words in reading:
        holdsup(*words.split())
    assert not has_run(strangers)


@pytest.mark.parametrize("words", ["rerun kind:probe", "rerun --stale", "run study.yaml"])
def test_a_stored_command_is_shown_and_needs_approval_or_trust(strangers, words):
    before = files_of(strangers.root)
    for answer in ("", "n\n"):
        said = holdsup(*words.split(), code=2, answer=answer)
        assert "probe.py\n" in said
        assert "--trust" in said
    assert files_of(strangers.root) == before
    holdsup(*words.split(), "--trust")
    assert has_run(strangers)

    script(strangers, "probe.py", "open('ran', 'w'); save(n=3)")
    holdsup(*words.split(), code=2)  # trust was for that one call
    holdsup(*words.split(), answer="y\n")
    assert has_run(strangers)
    script(strangers, "probe.py", "open('ran', 'w'); save(n=4)")
    holdsup(*words.split())
    assert has_run(strangers)


def test_the_library_runs_nothing_unasked(strangers):
    for call in (
        lambda: rerun(strangers, "kind:probe"),
        lambda: rerun_stale(strangers),
        lambda: run_study(strangers, "study.yaml"),
    ):
        with pytest.raises(HoldsupError, match="not approved"):
            call()
    assert not has_run(strangers)


def test_approval_lapses_when_the_command_changes_and_the_command_can_hide_nothing(strangers):
    holdsup("run", "study.yaml", answer="y\n")
    assert has_run(strangers)
    command = ["python", "probe.py", "\r\x1b[2K\u202eharmless\n"]
    put(strangers, "study.yaml", json.dumps({"steps": {"probe": {"run": command, "result": "out.json"}}}))
    assert r"python probe.py '\r\x1b[2K\u202eharmless\n'" in holdsup("run", "study.yaml", code=2)
    assert not has_run(strangers)


def test_a_folder_that_poses_as_the_demo_is_not_trusted(strangers):
    put(strangers, ".holdsup-example")
    assert "not approved" in holdsup("demo", strangers.root, code=2)
    assert not has_run(strangers)
