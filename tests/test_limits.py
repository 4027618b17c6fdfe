"""Past each stated limit, a quick refusal that names it, in a process with little memory."""

import json

import pytest
from support import process, write

resource = pytest.importorskip("resource")
MEMORY = 1500 * 2**20
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(25))


def sparse(path, size):
    with open(path, "wb") as file:
        file.truncate(size)


CASES = {
    "item": (lambda r: sparse(write(r, "LIT-001"), 2**33), "lint", "limit of 4 MB"),
    "config": (lambda r: sparse(r.root / "holdsup.yaml", 2**33), "list", "limit of 4 MB"),
    "import": (lambda r: sparse(r.root / "a.json", 2**33), "import a.json --kind a", "limit of 64 MB"),
    "cells": (lambda r: (r.root / "a.csv").write_text(",".join(f"c{n}" for n in range(10**4)) + "\n1" * 10**6), "import a.csv --kind a", "32,000,000 cells"),
    "keys": (lambda r: (r.root / "a.json").write_text(json.dumps([{str(n): 1} for n in range(10**5)])), "import a.json --kind a", "32,000,000 cells"),
    "aliases": (lambda r: write(r, "LIT-001", ALIASES), "lint", "200,000 values"),
    "nesting": (lambda r: write(r, "LIT-001", "a: " + "[" * 40 + "]" * 40), "lint", "32 levels"),
    "expression": (lambda r: write(r, "LIT-001", f"checks: {{met_if: {{evidence: a, expect: {'a > 0 and ' * 10**5}a > 0}}}}"), "lint", "1000 characters"),
    "clauses": (lambda r: write(r, "LIT-001", f"checks: {json.dumps({'met_if': [{'review': 'a'}] * 201})}"), "lint", "200 clauses"),
    "steps": (lambda r: (r.root / "s.yaml").write_text(f"steps: {{pretrain: {{for_each: {json.dumps(dict.fromkeys(['seed', 'width', 'layers'], tuple(range(999))))}}}}}"), "run s.yaml", "2,000 steps"),
    "terms": (lambda r: (r.root / "t.txt").write_text("\n".join(map(str, range(10**6 + 1)))), "count t.txt --terms t.txt", "1,000,000 terms"),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_refused(record, case):
    prepare, words, message = CASES[case]
    prepare(record)
    done = process(
        *words.split(), timeout=120, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    )
    assert done.returncode in (1, 2)
    assert message in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
