"""Past each stated limit, a quick refusal that names it, in a process with little memory."""

import json
import os
import shlex
import shutil

import pytest
from support import REPOSITORY, process, write

resource = pytest.importorskip("resource")
MEMORY = 1500 * 2**20
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(25))
FACTS = "relation,subject,object,template\ncapital,France,Paris,{} has\n"


def sparse(path, size):
    with open(path, "wb") as file:
        file.truncate(size)


def huge(name):
    return lambda record: sparse(record.root / name, 2**33)


def saved(name, make_text):
    return lambda record: (record.root / name).write_text(make_text())


def parquet(cell, rows, columns):
    """Write a small file that unpacks to a large table of one value."""

    def prepare(record):
        import pyarrow as pa
        import pyarrow.parquet as pq

        column = pa.DictionaryArray.from_arrays(pa.repeat(0, rows), [cell])
        table = pa.table({f"c{number}": column for number in range(columns)})
        pq.write_table(table, record.root / "a.parquet", store_schema=False)

    return prepare


def long_token_document(record):
    import tiny

    tiny.byte_level(["Paris"]).save(str(record.root / "tokenizer.json"))
    with open(record.root / "a.bin", "wb") as file:
        file.seek(2**28 + 2**20)
        file.write(b"\1\0")


def many_inputs(record):
    """Make 201,000 files, as links to a few, since those are far quicker to make."""
    for number in range(201):
        first = record.root / f"data/{number}/0"
        first.parent.mkdir(parents=True)
        first.touch()
        for name in range(1, 1000):
            os.link(first, f"{first.parent}/{name}")


def stored_sweep(record):
    shutil.copytree(REPOSITORY / "tests/stored/lre-version-1", record.root, dirs_exist_ok=True)


CASES = {
    "item": (lambda r: sparse(write(r, "LIT-001"), 2**33), "lint", "limit of 4 MB"),
    "config": (huge("holdsup.yaml"), "list", "limit of 4 MB"),
    "study": (huge("s.yaml"), "run s.yaml", "limit of 1 MB"),
    "import": (huge("a.json"), "import a.json --kind a", "limit of 64 MB"),
    "import of lines": (huge("a.jsonl"), "import a.jsonl --kind a", "limit of 64 MB"),
    "import of YAML": (huge("a.yaml"), "import a.yaml --kind a", "limit of 64 MB"),
    "import of Parquet": (huge("a.parquet"), "import a.parquet --kind a", "limit of 64 MB"),
    "figure": (huge("a.png"), "import result.json --kind a --figure a.png", "limit of 16 MB"),
    "relations": (huge("a.json"), "count --table facts.csv --relations a.json", "limit of 64 MB"),
    "count table": (huge("a.csv"), "count --table a.csv --relations facts.csv", "limit of 64 MB"),
    "term file": (huge("t.txt"), "count facts.txt --terms t.txt", "limit of 64 MB"),
    "family file": (huge("a.csv"), "additivity facts.txt --families a.csv", "limit of 64 MB"),
    "cells": (saved("a.csv", lambda: ",".join(f"c{n}" for n in range(10**4)) + "\n1" * 10**6), "import a.csv --kind a", "32,000,000 cells"),
    "keys": (saved("a.json", lambda: json.dumps([{str(n): 1} for n in range(10**5)])), "import a.json --kind a", "32,000,000 cells"),
    "cells of Parquet": (parquet(1, 10**6, 33), "import a.parquet --kind a", "32,000,000 cells"),
    "unpacked Parquet": (parquet("x" * 10**5, 10**6, 1), "import a.parquet --kind a", "limit of 512 MB"),
    "metrics": (saved("a.json", lambda: json.dumps({f"m{n}": n for n in range(10_001)})), "import a.json --kind a", "over 10,000 metrics"),
    "facets": (saved("a.json", lambda: json.dumps({"a": 1} | {f"f{n}": "x" for n in range(10_001)})), "import a.json --kind a", "over 10,000 metrics, facets"),
    "tables": (saved("a.json", lambda: json.dumps({f"t{n}": [{"a": 1}, {"a": 2}] for n in range(10_001)})), "import a.json --kind a", "facets or tables"),
    "nesting of a result": (saved("a.json", lambda: '{"a": ' * 40 + "1" + "}" * 40), "import a.json --kind a", "nested over 32"),
    "deep JSON": (saved("a.json", lambda: "[" * 10**6), "import a.json --kind a", "nested too deeply"),
    "aliases of a result": (saved("a.yaml", lambda: ALIASES), "import a.yaml --kind a", "200,000 values"),
    "aliases of a study": (saved("s.yaml", lambda: ALIASES), "run s.yaml", "200,000 values"),
    "aliases": (lambda r: write(r, "LIT-001", ALIASES), "lint", "200,000 values"),
    "nesting": (lambda r: write(r, "LIT-001", "a: " + "[" * 40 + "]" * 40), "lint", "32 levels"),
    "expression": (lambda r: write(r, "LIT-001", f"checks: {{met_if: {{evidence: a, expect: {'a > 0 and ' * 10**5}a > 0}}}}"), "lint", "1000 characters"),
    "levels of an expression": (lambda r: write(r, "LIT-001", f"checks: {{met_if: {{evidence: a, expect: {'not ' * 60}a > 0}}}}"), "lint", "nested over 50"),
    "clauses": (lambda r: write(r, "LIT-001", f"checks: {json.dumps({'met_if': [{'review': 'a'}] * 201})}"), "lint", "200 clauses"),
    "cells of a note": (lambda r: write(r, "LIT-001", body="|a" * 800 + "|\n" + "|-" * 800 + "|\n" + "|x|\n" * 800), "lint", "250,000"),
    "steps": (saved("s.yaml", lambda: f"steps: {{pretrain: {{for_each: {json.dumps(dict.fromkeys(['seed', 'width', 'layers'], tuple(range(999))))}}}}}"), "run s.yaml", "2,000 steps"),
    "input files": (many_inputs, "import result.json --kind a --input data", "200,000 input files"),
    "terms": (saved("t.txt", lambda: "\n".join(map(str, range(10**6 + 1)))), "count t.txt --terms t.txt", "1,000,000 terms"),
    "term": (saved("t.txt", lambda: "x" * 1001), "count t.txt --terms t.txt", "over 1000 characters"),
    "all terms": (saved("t.txt", lambda: "\n".join(f"{n:01000d}" for n in range(20_001))), "count t.txt --terms t.txt", "20,000,000 characters"),
    "document": (lambda r: sparse(r.root / "a.txt", 2**28 + 1), "count a.txt --relations facts.csv", "256 MB"),
    "line of a corpus": (lambda r: sparse(r.root / "a.jsonl", 2**28 + 2**25), "count a.jsonl --relations facts.csv", "256 MB"),
    "tokens of a document": (long_token_document, "count a.bin --format raw --dtype uint16 --eos 1 --tokenizer tokenizer.json --relations facts.csv", "134,217,728 tokens"),
    "window": (lambda r: None, "count --index ./record --relations facts.csv --window 1001", "up to 1000"),
    "families": (saved("a.csv", lambda: "family,first,second\n" + "a,b,c\n" * 501), "additivity facts.txt --families a.csv", "over 500 pairs"),
    "sentences": (lambda r: None, "pretrain --exposures 10000000", "50,000,000 sentences"),
    "text of a lens": (stored_sweep, f"lens kind:lre capital '{'Oman is ' * 10**4}'", "tokens, and model takes"),
    "steered tokens": (stored_sweep, "steer kind:lre capital 'Oman is' --subject Oman --target Fiji --max-tokens 1000000000", "tokens, and model takes"),
}  # fmt: skip


def with_little_memory(words):
    done = process(
        *shlex.split(words), timeout=120, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    )
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.parametrize("case", CASES)
def test_refused(record, case):
    prepare, words, message = CASES[case]
    (record.root / "facts.csv").write_text(FACTS)
    (record.root / "facts.txt").write_text("Paris is in France.")
    (record.root / "result.json").write_text('{"a": 1}')
    prepare(record)
    done = with_little_memory(words)
    assert done.returncode in (1, 2)
    assert message in done.stdout + done.stderr


@pytest.mark.parametrize(("hops", "message"), [(200, "2,000 characters"), (8, "2,000,000 steps")])
def test_a_pattern_is_given_up_with_a_warning(record, hops, message):
    codes = [f"THEORY-{number:03d}" for number in range(1, 21)]
    for code in codes:
        write(record, code, f"near: {[other for other in codes if other != code]}")
    scheme = {"references": {"near": {"scheme": "THEORY", "many": True, "required": False}}}
    pattern = {"match": "(a:THEORY)" + "-[:near]->(:THEORY)" * hops, "report": True}
    (record.root / "holdsup.yaml").write_text(json.dumps({"schemes": {"THEORY": scheme}, "patterns": {"a": pattern}}))
    assert message in with_little_memory("lint").stdout


def test_the_site_leaves_out_large_files_and_shows_long_code_and_formulas_as_typed(record):
    for name, size in {"a.png": 16 * 2**20 + 1, "b.pdf": 2**33, "c.mp4": 2**33}.items():
        sparse(record.root / name, size)
    formula = "x+" * 5001 + "x"
    code = "if a: b\n" * 2501
    write(record, "NOTE-001", body=f"![[a.png]] [[b.pdf]] ![[c.mp4]]\n\n${formula}$\n\n```python\n{code}```\n")
    assert with_little_memory("render").returncode == 0
    assert not list(record.root.glob("site/media/*"))
    page = (record.root / "site/NOTE-001.html").read_text("utf-8")
    assert formula in page
    assert code in page
