"""Steps of a study that run a command."""

import json
import os
import shutil

import pytest
import yaml
from scripting import put, script
from support import commit, files_of, git, holdsup, holdsup_json, theory

from holdsup.records import Record

posix = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")


def study(record, **steps):
    put(record, "study.yaml", yaml.safe_dump({"steps": steps}, sort_keys=False))


def run(*options, jobs=2):
    return holdsup_json("run", "study.yaml", "--trust", "--jobs", jobs, *options)["steps"]


def actions(*options):
    return [step["action"] for step in run(*options)]


def number(record, step, name="n"):
    return record.entry(step["id"]).metrics[name].value


@pytest.fixture
def seeds(record):
    """A step for each of three seeds, a step on each of those, and one that sums them all."""
    theory(record, {"evidence": "tense-probe", "expect": "n > 0", "at_least": 3, "distinct": "seed"})
    for seed in range(3):
        put(record, f"data/{seed}.txt", str(seed + 1))
    put(record, "out/.keep")
    put(record, "helper.py")
    script(record, "probe.py", "import helper; save(sys.argv[4], n=int(open(f'data/{sys.argv[2]}.txt').read()))")
    script(record, "add.py", "save(sys.argv[1], n=sum(json.load(open(path))['n'] for path in sys.argv[2:]))")
    study(
        record,
        probe={
            "run": "python probe.py --seed {seed} --out out/{seed}.json",
            "result": "out/{seed}.json",
            "kind": "tense-probe",
            "for_each": {"seed": [0, 1, 2]},
            "attach": "THEORY-001",
        },
        double={"run": "python add.py out/double-{seed}.json $probe $probe", "result": "out/double-{seed}.json"},
        total={"run": "python add.py out/total.json $double.all $probe(seed=0)", "result": "out/total.json"},
    )
    return record


def test_for_each_and_references(seeds, tracer):
    before = files_of(seeds.root)
    assert actions("--dry-run") == ["compute"] * 7
    assert files_of(seeds.root) == before
    steps = run()
    assert [number(seeds, step) for step in steps] == [1, 2, 3, 2, 4, 6, 13]
    assert seeds.entry(steps[1]["id"]).facets == {"origin": "run", "seed": "1"}
    assert {parent["id"] for parent in seeds.entry(steps[-1]["id"]).parents} == {steps[n]["id"] for n in (0, 3, 4, 5)}
    assert seeds.check("THEORY-001").verdict == "met"
    assert actions() == ["stored"] * 7

    put(seeds, "data/1.txt", "20")
    assert run("--dry-run")[1]["why"] == "input data/1.txt has changed"
    again = run()
    assert [step["action"] == "computed" for step in again] == [False, True, False, False, True, False, True]
    assert again[1]["superseded"] == [steps[1]["id"]]
    assert number(seeds, again[-1]) == 49
    assert seeds.check("THEORY-001").verdict == "met"

    put(seeds, "data/1.txt", "30")
    holdsup("rerun", "--stale", "--trust")
    assert actions() == ["stored"] * 7


def test_an_input_that_is_put_back_never_leaves_a_step_on_the_other_runs_file(seeds):
    run()
    put(seeds, "data/1.txt", "20")
    run()
    put(seeds, "data/1.txt", "2")
    script(seeds, "add.py", "save(sys.argv[1], n=-sum(json.load(open(path))['n'] for path in sys.argv[2:]))")
    steps = run()
    assert [number(seeds, step) for step in steps] == [1, 2, 3, -2, -4, -6, 11]
    assert {seeds.show(step["id"])["state"] for step in steps} == {"current"}


def test_a_clone_runs_nothing_until_a_step_needs_files_that_git_ignores(seeds, tmp_path, monkeypatch):
    put(seeds, ".gitignore", "/out/*.json\n__pycache__/\n")
    git(seeds.root, "init", "-q")
    first = run()
    commit(seeds.root)
    git(tmp_path, "clone", "-q", seeds.root, "clone")
    monkeypatch.chdir(tmp_path / "clone")
    clone = Record.open()
    assert {step["action"] for step in holdsup_json("run", "study.yaml")["steps"]} == {"stored"}
    put(clone, "study.yaml", (clone.root / "study.yaml").read_text().replace("seed=0", "seed=1"))
    second = run()
    assert [step["id"] for step in second[:-1]] == [step["id"] for step in first[:-1]]
    assert number(clone, second[-1]) == 14


MEET = """
    import os, time
    open(sys.argv[1] + ".here", "w")
    deadline = time.time() + float(sys.argv[2])
    while not (os.path.exists("a.here") and os.path.exists("b.here")) and time.time() < deadline: time.sleep(0.01)
    save(sys.argv[1] + ".json", n=int(time.time() < deadline))
"""


@pytest.mark.parametrize(("jobs", "patience", "met"), [(2, 30, [1, 1]), (1, 0.5, [0, 1])])
def test_independent_steps_run_side_by_side(record, jobs, patience, met):
    script(record, "meet.py", MEET)
    study(
        record,
        meet={"run": f"python meet.py {{name}} {patience}", "result": "{name}.json", "for_each": {"name": ["a", "b"]}},
    )
    assert [number(record, step) for step in run(jobs=jobs)] == met


@pytest.mark.parametrize("old_file", [False, True])
@pytest.mark.parametrize(
    "reading",
    [
        "n = int(open('made/n.txt').read())",
        "import os; n = int(open('made/n.txt').read()) if os.path.exists('made/n.txt') else 0",
        "import glob; n = sum(int(open(path).read()) for path in glob.glob('made/*.txt'))",
        "try: n = int(open('made/n.txt').read())\nexcept OSError: n = -1",
    ],
)
def test_a_dependency_that_nobody_declared_gives_the_result_of_running_in_order(record, tracer, reading, old_file):
    put(record, "made/n.txt" if old_file else "made/.keep", "1")
    script(
        record, "slow.py", "import time; time.sleep(0.3); open('made/n.txt', 'w').write('7'); save('slow.json', n=0)"
    )
    script(record, "quick.py", f"{reading}\nsave(n=n)")
    study(
        record,
        slow={"run": "python slow.py", "result": "slow.json"},
        quick={"run": "python quick.py", "result": "out.json"},
    )
    slow, quick = run()
    assert number(record, quick) == 7
    assert record.entry(quick["id"]).parents[0]["id"] == slow["id"]
    assert len(record.evidence()) == 2


@pytest.mark.parametrize(
    ("scratch", "result"), [("scratch.txt", "{n}.json"), ("../scratch.txt", "{n}.json"), ("scratch.txt", "out.json")]
)
def test_steps_that_share_a_scratch_file_or_a_result_do_not_mix_their_numbers(record, tracer, scratch, result):
    code = """
        import os, time
        open("scratch.txt", "w").write(sys.argv[1])
        time.sleep(0.2)
        save(sys.argv[2], n=int(open("scratch.txt").read()))
    """
    script(record, "run.py", code.replace("scratch.txt", scratch))
    study(record, one={"run": f"python run.py {{n}} {result}", "result": result, "for_each": {"n": [1, 2, 3]}})
    assert [number(record, step) for step in run()] == [1, 2, 3]


def test_steps_that_add_to_one_file_each_add_once(record, tracer):
    script(
        record,
        "run.py",
        "import time; print(sys.argv[1], file=open('all.csv', 'a')); time.sleep(0.1); save(sys.argv[1] + '.json', n=1)",
    )
    study(record, one={"run": "python run.py {n}", "result": "{n}.json", "for_each": {"n": [1, 2, 3]}})
    run()
    assert sorted((record.root / "all.csv").read_text().split()) == ["1", "2", "3"]


def test_a_study_ends_up_to_date_though_a_step_adds_to_a_folder_that_an_earlier_one_listed(record):
    put(record, "out/0.txt")
    script(record, "list.py", "import glob; save('out/list.json', n=len(glob.glob('out/*.txt')))")
    script(record, "plot.py", "save('out/plot.json', **json.load(open(sys.argv[1])))")
    study(
        record,
        list={"run": "python list.py", "result": "out/list.json"},
        plot={"run": "python plot.py $list", "result": "out/plot.json"},
    )
    assert {record.show(step["id"])["state"] for step in run()} == {"current"}
    assert actions() == ["stored"] * 2


def test_a_step_that_fails_keeps_those_before_it(record):
    script(record, "run.py", "assert sys.argv[1] != '2'; save(sys.argv[1] + '.json', n=1)")
    study(record, one={"run": "python run.py {n}", "result": "{n}.json", "for_each": {"n": [1, 2, 3]}})
    said = holdsup("run", "study.yaml", "--trust", code=2)
    assert "[one(n=2)] AssertionError" in said
    assert "study.yaml:2: step one(n=2): `python run.py 2` failed" in said
    assert [entry["facets"]["n"] for entry in record.evidence()] == ["1"]


VALUES = ["a b", "x; touch pwned", "$(touch pwned)", "`touch pwned`", 'it\'s "so"', "*", "$first", "{other}", "a\\b\nc"]


@posix
@pytest.mark.parametrize(
    ("command", "form"),
    [
        ("python echo.py {v} out.json", "{}"),
        ("python echo.py --x={v}. out.json", "--x={}."),
        ("python echo.py 'in {v} quotes {other}' out.json", "in {} quotes {{other}}"),
        (["python", "echo.py", "{v}", "out.json"], "{}"),
        ("python echo.py {v} /dev/stdout | cat > out.json", "{}"),
        ("true\nX=1 python echo.py \"in {v}\"' and {v}' out.json", "in {0} and {0}"),
    ],
)
def test_values_are_arguments_and_never_shell_text(record, command, form):
    script(record, "echo.py", "save(sys.argv[2], n=len(sys.argv), got=sys.argv[1])")
    study(record, echo={"run": command, "result": "out.json", "for_each": {"v": VALUES}})
    entries = [record.entry(step["id"]) for step in run()]
    assert [entry.facets["got"] for entry in entries] == [form.format(value) for value in VALUES]
    assert {entry.metrics["n"].value for entry in entries} == {3}
    assert not os.path.exists("pwned")


@posix
def test_a_failure_inside_a_pipe_is_a_failure(record):
    study(record, one={"run": "(echo '{\"n\": 1}'; false) | cat > out.json", "result": "out.json"})
    assert "failed with exit code 1" in holdsup("run", "study.yaml", "--trust", code=2)


def test_methods_and_commands_read_each_other(record):
    put(record, "terms.txt", "word")
    script(record, "make.py", "open('text.txt', 'w').write('word, word')")
    script(record, "use.py", "save(n=10 * json.load(open(sys.argv[1]))['metrics']['mentions']['value'])")
    study(
        record,
        make={"run": "python make.py", "result": "text.txt"},
        count={"corpus": "$make", "terms": "terms.txt"},
        use={"run": "python use.py $count/evidence.json", "result": "out.json"},
    )
    *_, count, use = json.loads(holdsup("run", "study.yaml", "--json", answer="y\n").splitlines()[-1])["steps"]
    assert number(record, use) == 20
    assert record.entry(use["id"]).parents[0]["id"] == count["id"]
    script(record, "make.py", "open('text.txt', 'w').write('word')")
    holdsup("rerun", "--stale")
    assert record.entry("kind:use").metrics["n"].value == 10
    assert actions() == ["stored"] * 3


def test_run_is_still_a_parameter_of_count(record):
    put(record, "a.txt", "word")
    study(record, count={"corpus": "a.txt", "terms": "a.txt", "run": "a-model"})
    assert [step["method"] for step in run("--dry-run")] == ["count"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"run": "python a.py"}, "has no result"),
        ({"result": "a.json"}, "`run` needs a command"),
        ({"run": "python a.py", "results": "a.json"}, "Did you mean 'result'"),
        ({"run": "python a.py {sead}", "result": "a.json", "for_each": {"seed": [1]}}, "Did you mean 'seed'"),
        ({"run": "python a.py", "result": "{seed}.json"}, "{seed} is no for_each key"),
        ({"run": "python a.py $frist", "result": "a.json"}, "Did you mean 'first'"),
        ({"run": "python a.py $first(x=1)", "result": "a.json"}, "matches no step"),
        ({"run": "python\xa0a.py", "result": "a.json"}, "no-break space"),
        ({"run": "python 'a.py", "result": "a.json"}, "never closed"),
        ({"run": "python a.py", "result": "a.json", "kind": "a b"}, "cannot be a kind"),
        ({"run": "sh -c 'echo {v}'", "result": "a.json", "for_each": {"v": ["; rm x"]}}, "part of a shell script"),
        (
            {"run": "true && bash -c 'echo {v}'", "result": "a.json", "for_each": {"v": ["; rm x"]}},
            "part of a shell script",
        ),
    ],
)
def test_the_whole_file_is_checked_before_any_command_runs(record, step, message):
    script(record, "first.py", "save(n=1)")
    study(record, first={"run": "python first.py", "result": "out.json"}, second=step)
    said = holdsup("run", "study.yaml", "--trust", code=2)
    assert message in said
    assert "study.yaml:" in said
    assert not os.path.exists("out.json")


@pytest.mark.parametrize("seconds", [0, 3600])
def test_a_study_does_the_same_however_often_it_reads_the_record(seeds, monkeypatch, seconds):
    monkeypatch.setattr("holdsup.engine.pipeline.recent_state.SECONDS_BETWEEN_READINGS", seconds)
    first = run()
    put(seeds, "data/1.txt", "10")
    second = run()
    assert [number(seeds, step) for step in second] == [1, 10, 3, 2, 20, 6, 29]
    assert [step["superseded"] for step in second] == [[first[n]["id"]] if n in (1, 4, 6) else [] for n in range(7)]
    put(seeds, "data/2.txt", "100")
    holdsup("rerun", "--stale", "--trust")
    third = run()
    assert [step["action"] for step in third] == ["stored"] * 7
    assert [number(seeds, step) for step in third] == [1, 10, 100, 2, 20, 200, 223]


def test_the_record_is_not_read_for_each_quick_step(seeds, monkeypatch):
    monkeypatch.setattr("holdsup.engine.pipeline.recent_state.SECONDS_BETWEEN_READINGS", 3600)
    states = []
    read = Record.state
    monkeypatch.setattr(Record, "state", lambda self: states.append(read(self)) or states[-1])
    assert actions() == ["computed"] * 7
    assert len(states) == 1


def test_a_state_notices_what_another_has_filed_or_logged(seeds):
    state = seeds.state()
    assert state.knows_all_evidence()
    first, *_ = run()
    assert not state.knows_all_evidence()
    state = seeds.state()
    assert state.knows_all_evidence()
    holdsup("retract", first["id"], "--reason", "wrong")
    assert not state.knows_all_evidence()
