"""Parsing the examples that cannot be run here, with the real command line and the real schemas."""

import ast
import contextlib
import json
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from unittest.mock import patch

import click
import yaml
from doc_examples import commands_in
from support import REPOSITORY, write

from holdsup.cli import main
from holdsup.metrics import Metric

PRINTED_METRIC = re.compile(r"\w+ +(\S+) \[(\S+), (\S+)\] n=(\d+)")
PLAIN_PARSERS = {"python": ast.parse, "json": json.loads, "toml": tomllib.loads}


def parse_block(block, record):
    """Parse a block. Return False if it is of no sort that can be parsed."""
    if block.language in PLAIN_PARSERS:
        PLAIN_PARSERS[block.language](block.text)
        return True
    if block.language == "yaml":
        return _parse_yaml(block.text, record)
    commands = [command for command, _ in commands_in(block)]
    return block.language in ("", "sh", "console") and bool(commands) and all(map(parse_command, commands))


def parse_command(command):
    """Parse a command as its program would. Return False if the program is not one that the manual uses."""
    words = shlex.split(re.sub(r"(^| )# .*", "", command.replace("\\\n", "")))
    while re.match(r"[A-Z_]+=", words[0]):
        words.pop(0)
    program, *words = words[: next((n for n, word in enumerate(words) if word in ("|", "||", "&&", ">")), None)]
    if program == "holdsup":
        _parse_holdsup(words)
    elif program == "make":
        subprocess.run(["make", "--dry-run", *words], cwd=REPOSITORY, check=True, capture_output=True)
        for word in words:
            if word.startswith("ARGS="):
                _parse_benchmarks(shlex.split(word.removeprefix("ARGS=")))
    elif program == "pip":
        _parse_pip(words)
    elif [program, *words[:2]] == ["python", "-m", "benchmarks"]:
        _parse_benchmarks(words[2:])
    elif metric := PRINTED_METRIC.fullmatch(command):
        return str(Metric(*map(json.loads, metric.groups()))) == command.split(maxsplit=1)[1]
    else:
        return program in ("cd", "git", "source")
    return True


def _parse_holdsup(words):
    name, *words = words[2:] if words[0] == "-C" else words
    command = main.get_command(click.Context(main), name)
    assert command, f"there is no command {name}"
    with contextlib.suppress(click.exceptions.Exit):  # --help
        command.make_context(name, words)


def _parse_benchmarks(words):
    """Run the benchmarks' command with no benchmark behind it."""
    with patch("sys.argv", ["benchmarks", *words]), patch("compileall.compile_dir"), patch("importlib.import_module"):
        runpy.run_path(str(REPOSITORY / "benchmarks/__main__.py"))


def _parse_pip(words):
    if "--group" in words:  # the pip that comes with Python 3.11 is too old for it
        position = words.index("--group")
        assert (
            words[position + 1]
            in tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["dependency-groups"]
        )
        words = words[:position] + words[position + 2 :]
    subprocess.run([sys.executable, "-m", "pip", *words, "--help"], check=True, capture_output=True)


def _parse_yaml(text, record):
    document = yaml.safe_load(text)
    if "jobs" in document:
        inputs = yaml.safe_load((REPOSITORY / "action.yml").read_text("utf-8"))["inputs"]
        steps = [step for job in document["jobs"].values() for step in job["steps"]]
        assert all(set(step.get("with", ())) <= set(inputs) for step in steps if "holdsup" in step.get("uses", ""))
        return all(parse_command(step["run"]) for step in steps if "run" in step)
    if "repos" in document:
        hooks = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text("utf-8"))
        return {hook["id"] for repo in document["repos"] for hook in repo["hooks"]} <= {hook["id"] for hook in hooks}
    if "evidence" in document:  # one clause
        return _parse_yaml(json.dumps({"checks": {"met_if": document}}), record)
    if "checks" in document:
        path = write(record, "THEORY-001", text)
        assert record.lint() == []
        path.unlink()
        return True
    return False
