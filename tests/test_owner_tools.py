"""The action, the hook, the skill file and errors as JSON, each run as its tool would run it."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import REPOSITORY, attached, commit, git, holdsup_json, process, theory, write

from holdsup.cli.failures import ENGINE_MODULES

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))
needs_bash = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")


@pytest.fixture
def shell(tmp_path):
    """Run bash where `holdsup` cannot import what the group `record` leaves out."""
    program = tmp_path / "bin/holdsup"
    program.parent.mkdir()
    hide = f"sys.modules.update(dict.fromkeys({ENGINE_MODULES}))"
    program.write_text(f"#!{sys.executable}\nimport sys\n{hide}\nfrom holdsup.cli import main\nmain()\n")
    program.chmod(0o755)
    path = os.pathsep.join([str(program.parent), os.path.dirname(sys.executable), os.environ["PATH"]])

    def run(script, folder, **variables):
        words = ["bash", "-e", "-o", "pipefail", "-c", script]
        return subprocess.run(
            words, cwd=folder, env=os.environ | variables | {"PATH": path}, capture_output=True, text=True
        )

    return run


@needs_bash
def test_an_agent_can_follow_the_skill_file(tmp_path, shell):
    made = holdsup_json("init", tmp_path / "own", "--agent")
    git(made["root"], "init", "-b", "main")
    commit(made["root"])
    git(made["root"], "switch", "-c", "work")
    with open(made["skill"], encoding="utf-8") as file:
        blocks = re.findall(r"```(sh|yaml)\n(.*?)```", file.read(), re.DOTALL)
    script = ""
    for language, text in blocks:
        if language == "yaml":  # the agent's edit of the theory
            (tmp_path / "fields.yaml").write_text(text)
            text = """sed -i -e '/^promote_when:/d' -e '/^status:/r ../fields.yaml' "$theory_file"\n"""
        script += text
    done = shell(script, made["root"])
    assert done.returncode == 0, done.stdout + done.stderr
    (item,) = holdsup_json("-C", made["root"], "check")["items"]
    assert (item["status"], item["verdict"]) == ("Active", "met")
    assert "| THEORY-001 | new → Active |" in done.stdout


@needs_bash
def test_the_action_on_a_shallow_checkout_of_a_pull_request(record, tmp_path, shell):
    git(record.root, "init", "-b", "main")
    theory(record, {"evidence": "probe", "expect": "a > 0"})
    entry = attached(record, {"a": 1})
    record.promote("THEORY-001")
    commit(record.root)
    steps = yaml.safe_load((REPOSITORY / "action.yml").read_text("utf-8"))["runs"]["steps"]
    scripts = [step["run"] for step in steps if "working-directory" in step]

    def run_action(branch):
        commit(record.root)
        git(tmp_path, "clone", "--depth=1", f"--branch={branch}", record.root.as_uri(), branch)
        summary = tmp_path / f"{branch}.md"
        head = git(record.root, "rev-parse", "HEAD").strip()
        variables = {"GITHUB_BASE_REF": "main", "GITHUB_SHA": head, "GITHUB_STEP_SUMMARY": str(summary), "BASE": ""}
        return [shell(script, tmp_path / branch, **variables).returncode for script in scripts], summary.read_text(
            "utf-8"
        )

    git(record.root, "switch", "-c", "harmless")
    write(record, "LIT-001")
    exit_codes, summary = run_action("harmless")
    assert exit_codes == [0, 0, 0, 0]
    assert "| LIT-001 | new → Active |" in summary
    git(record.root, "switch", "-c", "harmful")
    record.retract(entry.id, "A slip.")
    exit_codes, summary = run_action("harmful")
    assert exit_codes == [0, 0, 1, 1]
    assert "| THEORY-001 | met → waiting |" in summary


@needs_bash
def test_the_record_group_is_enough_to_import_check_rows_and_render(record, shell):
    theory(record, {"evidence": "probe", "expect": "mean(a).low > 0"})
    (record.root / "rows.csv").write_text("seed,a\n0,0.9\n1,0.8\n2,0.85\n")
    script = "holdsup import rows.csv --kind probe --attach THEORY-001; holdsup check THEORY-001; holdsup todo"
    done = shell(f"{script}; holdsup impact kind:probe; holdsup render; holdsup --help", record.root)
    assert done.returncode == 0, done.stdout + done.stderr
    refused = shell("holdsup pretrain", record.root)
    assert (refused.returncode, "the dependency group `record` leaves out" in refused.stderr) == (2, True)


def test_the_hook_installs_the_record_group_and_all_that_it_needs():
    needed = set()
    waiting = list(map(Requirement, PROJECT["dependency-groups"]["record"]))
    assert {each.name for each in waiting} <= {Requirement(each).name for each in PROJECT["project"]["dependencies"]}
    for requirement in waiting:
        name = canonicalize_name(requirement.name)
        if name not in needed and (requirement.marker is None or requirement.marker.evaluate({"extra": ""})):
            needed.add(name)
            waiting += map(Requirement, metadata.requires(name) or ())
    (hook,) = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text("utf-8"))
    assert needed - {"pip", "six"} <= set(hook["additional_dependencies"])
    assert needed.isdisjoint(ENGINE_MODULES)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["show", "LIT-404", "--json"], "has no item LIT-404"),
        (["show", "--json"], "Missing argument"),
        (["todo", "--limit", "none", "--json"], "--limit"),
        (["chekc", "--json"], "no command 'chekc'"),
        (["diff", "--format", "json"], "git"),
        (["import", "missing.json", "--kind", "a", "--json"], "missing.json"),
    ],
)
def test_under_json_an_error_is_json(record, words, cause):
    done = process(*words, cwd=record.root)
    error = json.loads(done.stdout)["error"]
    assert (done.returncode, error["exit_code"]) == (2, 2)
    assert cause in error["message"]
