"""A method from another package: the one in docs/plugins.md, installed with pip."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from support import REPOSITORY, process, theory

PAGE = (REPOSITORY / "docs/plugins.md").read_text("utf-8")


def block(language):
    (text,) = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    return text


@pytest.fixture(scope="module")
def site_packages(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    (source / "pyproject.toml").write_text(block("toml"))
    (source / "word_lengths.py").write_text(block("python"))
    target = tmp_path_factory.mktemp("site-packages")
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", target, source], check=True)
    return target


def runner(folder):
    """Return a function that runs the command with the packages in a folder installed."""
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))

    def run(*words, code=0):
        done = process(*words, env=os.environ | {"PYTHONPATH": path})
        assert done.returncode == code, done.stderr
        if code == 2:
            return done.stderr
        return json.loads(done.stdout) if "--json" in words else done.stdout

    return run


def test_it_gets_a_command_a_study_step_staleness_and_a_page(record, site_packages):
    run = runner(site_packages)
    theory(record, {"evidence": "word-lengths", "expect": "mean_length > 3"})
    (record.root / "essay.txt").write_text("a few longer words")
    assert "Measure the mean length" in run("--help")
    assert "--shortest N" in run("word-lengths", "--help")
    assert "from 1" in run("word-lengths", "essay.txt", "--shortest", "0", code=2)

    first = run(*shlex.split(block("sh"))[1:], "--json")
    assert first["metrics"] == {"mean_length": {"value": 14 / 3, "low": None, "high": None, "n": 3}}
    assert first["provenance"]["command"] == "holdsup word-lengths essay.txt --shortest 3"
    assert first["provenance"]["libraries"]["word-lengths"] == "1.0"
    assert record.check("THEORY-001").verdict == "met"  # this process does not have the package

    (record.root / "study.yaml").write_text(block("yaml"))
    every_word, from_three = run("run", "study.yaml", "--json")["steps"]
    assert record.entry(every_word["id"]).metrics["mean_length"].value == 15 / 4
    assert (from_three["action"], from_three["id"]) == ("stored", first["id"])

    page = (record.render().home.parent / f"{first['id']}.html").read_text("utf-8")
    assert "Letters in the average word." in page
    assert "longer" in page

    (record.root / "essay.txt").write_text("the end")
    assert record.show(first["id"])["why"] == "input essay.txt has changed"
    assert record.check("THEORY-001").verdict == "waiting"
    assert "no method 'word-lengths'" in process("rerun", first["id"]).stderr
    assert run("rerun", first["id"], "--json")["differences"]["mean_length"]["after"] == 3
    assert record.check("THEORY-001").verdict == "unmet"


OTHERS = """
from __future__ import annotations
import dataclasses
from pathlib import Path
from holdsup.engine import Method, MethodConfig, Result, option

@dataclasses.dataclass(frozen=True)
class Config(MethodConfig):
    files: tuple[Path, ...] = option("Files.", ())
    earlier: None | Result = option("An entry.", None, parent="first-size")
    double: bool = option("Double it.", True)

def run(config, work):
    size = config.earlier.metrics["size"].value if config.earlier else config.files[0].stat().st_size
    return Result({"size": size * (1 + config.double), "not a number": float("nan")}, {"seed": 3})

GOOD = Method("first-size", "first-size", 1, Config, run, "Measure the first file.", {})
"""


@pytest.fixture
def others(tmp_path):
    (tmp_path / "others.py").write_text(OTHERS)
    (metadata := tmp_path / "others-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: others\nVersion: 1\n")
    points = "first-size = others:GOOD\nbroken = nowhere:METHOD\nmisnamed = others:GOOD\ncount = others:GOOD\nlint = others:GOOD"
    (metadata / "entry_points.txt").write_text(f"[holdsup.methods]\n{points}\n")
    return runner(tmp_path)


def test_a_broken_method_breaks_only_itself_and_no_package_takes_our_names(record, others):
    assert re.search(r"broken +This method could not be loaded", others("--help"))
    assert "No module named 'nowhere'" in others("broken", "--any", "thing", code=2)
    assert "it calls itself 'first-size'" in others("misnamed", code=2)
    assert "Count terms" in others("count", "--help")
    assert others("lint") == "No problems.\n"


def test_the_key_of_another_packages_method_holds_the_order_and_every_switch(record, others):
    (record.root / "a").write_text("1")
    (record.root / "b").write_text("123")

    def size(*words):
        return others("first-size", *words, "--json")["metrics"]["size"]["value"]

    assert size("--files", "a", "--files", "b") == 2
    assert size("--files", "b", "--files", "a") == 6
    plain = others("first-size", "--files", "b", "--no-double", "--json")
    assert plain["provenance"]["command"] == "holdsup first-size --files b --no-double"
    assert plain["metrics"]["not_a_number"]["value"] is None
    assert plain["facets"]["seed"] == "3"
    assert size("--earlier", plain["id"]) == 6
