"""Which part may import which, and what a command loads."""

import ast
import subprocess
import sys
import time

import pytest
from support import REPOSITORY, write

# Beside itself, a package may import only these. Modules that lie loose in a folder are open to all below it.
MAY_IMPORT = {
    "": "",
    "templates": "",
    "records": "records.text records.evidence records.checks records.graph records.site templates",
    "records.text": "",
    "records.evidence": "records.text records.checks records.graph",
    "records.checks": "records.text records.evidence records.graph",
    "records.graph": "records.text records.evidence records.checks",
    "records.site": "records.text records.evidence records.checks records.graph templates",
    "engine": "engine.analysis engine.attributes engine.counts engine.lre engine.training",
    "engine.models": "",
    "engine.corpora": "engine.models",
    "engine.analysis": "",
    "engine.counts": "engine.corpora",
    "engine.lre": "engine.models",
    "engine.training": "engine.models engine.corpora engine.counts engine.lre",
    "engine.attributes": "engine.models engine.corpora engine.analysis",
    "engine.studies": "engine.models records records.evidence records.graph",
    "cli": "engine engine.studies records records.text records.evidence records.checks records.graph records.site templates",
}
ENGINE_ONLY = {"torch", "transformers", "numba"}


def package_of(module):
    """The longest package that `module` is or lies in."""
    name = module.removeprefix("holdsup").lstrip(".")
    return max((p for p in MAY_IMPORT if not p or f"{name}.".startswith(f"{p}.")), key=len)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way():
    faults = []
    for path in set(REPOSITORY.glob("holdsup/**/*.py")) - {REPOSITORY / "holdsup/__main__.py"}:
        own = ".".join(path.parent.relative_to(REPOSITORY / "holdsup").parts)
        allowed = {"", own, own.partition(".")[0], *MAY_IMPORT[own].split()}
        for name in imports_of(path):
            library = name.partition(".")[0]
            if library == "holdsup" and package_of(name) not in allowed:
                faults.append((path.name, name))
            if library in ENGINE_ONLY and not own.startswith("engine"):
                faults.append((path.name, name))
    assert faults == []


@pytest.mark.parametrize(
    ("words", "absent"),
    [
        ("--help", "numpy rich yaml"),
        ("check", "numpy rich yaml sqlite_utils"),
        ("count a.txt --terms a.txt", "torch transformers"),
    ],
)
def test_commands_load_only_what_they_need(record, words, absent):
    write(record, "LIT-001")
    (record.root / "a.txt").write_text("word")
    time.sleep(0.05)  # a file this new would be read again
    record.items()
    command = [sys.executable, "-X", "importtime", "-m", "holdsup", *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not set(absent.split()) & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
