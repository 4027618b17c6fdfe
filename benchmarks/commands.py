"""Every command that works on the record, and its library call: on a small record, and on ten times a usual one."""

import json
import shlex
import subprocess
import sys
import time
from contextlib import chdir
from urllib.request import urlopen

import numpy as np
import pandas as pd

from benchmarks.timing import HOLDSUP, command, edit, new_record, pair, timed
from holdsup.engine import rerun, run_script
from holdsup.records import Record

SIZES = {"small": (100, 20, 20), "large": (20_000, 2000, 500_000)}  # items, entries, rows of a table
THEORY = """---
status: Proposed
title: A probe works
tags: [probing]
source: [LIT-010]
promote_when: It works, and someone has looked.
checks: {met_if: [{evidence: probe, expect: auc > 0.5}, {review: reader}]}
---
"""


def run(args, folder):
    for name, (items, entries, rows) in SIZES.items():
        print(f"{name}: {items:,} items, {entries:,} entries, a table of {rows:,} rows")
        root = new_record(folder / name, items)
        pair("the first command", command([*HOLDSUP, "show", "LIT-001"], root))
        record = Record.open(root)
        ids = add_entries(record, entries)
        for part in (read, write, answer, scripts, oversee, publish):
            if not args.only or part.__name__ in args.only:
                part(record, ids, rows)
    pair("init", command([*HOLDSUP, "init", "a"], folder), timed(lambda: Record.init(folder / "b"))[0])


def both(record, words, call, times=1, before=None):
    cost = command([*HOLDSUP, *shlex.split(words)], record.root, before, times, ok=(0, 1))
    if before:
        before()
    pair(words.split(" ev-")[0] + ", after an edit" * bool(before), cost, timed(call, times)[0])


def add_entries(record, count):
    """Half of them rest on a script, and each is attached to a theory."""
    theories = [path.stem for path in sorted(record.root.glob("record/theory.d/*.md"))]
    (record.root / "probe.py").write_text("# a script\n")

    def add(n):
        inputs = [record.root / "probe.py"] if n % 2 else []
        entry = record.add_evidence("probe", {"auc": 0.6 + n / 1e5}, facets={"model": f"m{n % 9}"}, inputs=inputs)
        return record.attach(entry.id, theories[n % len(theories)]).evidence

    with record.batch():
        seconds, ids = timed(lambda: [add(n) for n in range(count)])
    pair("add_evidence and attach, each of a batch", None, seconds / count)
    record.items()
    pair("add_evidence and attach, each of a loop", None, timed(lambda: [add(count + n) for n in range(5)])[0] / 5)
    return ids


def read(record, ids, _rows):
    for words, call in {
        "list": record.items,
        "list --evidence": record.evidence,
        "show NOTE-007": lambda: record.show("NOTE-007"),
        "search sparse probe": lambda: record.search("sparse probe"),
        "backlinks LIT-011": lambda: record.backlinks("LIT-011"),
        "claims": record.claims,
        "impact LIT-011": lambda: record.impact("LIT-011"),
        "graph LIT-011": lambda: record.graph("LIT-011"),
        "graph": record.graph,
        "lint": record.lint,
        "check": record.check_all,
        f"compare {ids[0]} {ids[1]}": lambda: record.compare(ids[0], ids[1]),
        f"cite {ids[0]} auc": lambda: record.cite(ids[0], "auc"),
    }.items():
        both(record, words, call, times=3)


def write(record, ids, rows):
    root, rng = record.root, np.random.default_rng(0)
    both(record, "new note Title", lambda: record.new("note", "Title"))
    for n in (1, 2):
        table = pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"]).assign(word=rng.choice(["x", "y"], rows))
        table.assign(name=[f"row {row}" for row in range(rows)]).to_csv(root / f"{n}.csv", index=False)
        (root / f"{n}.json").write_text(json.dumps({"auc": n / 3, "rows": table.to_dict("records")}))
    both(record, "import 1.csv --kind a", lambda: record.import_file(root / "2.csv", "a"))
    both(record, "import 1.json --kind b", lambda: record.import_file(root / "2.json", "b"))
    table = record.evidence("a")[0]["id"]
    both(record, f"export {table} --table data -o out.csv", lambda: record.export(table, root / "out.csv", "data"))
    codes = ["THEORY-900001", "THEORY-900002"]
    for code in codes:
        (root / f"record/theory.d/{code}.md").write_text(THEORY)
    one, two = codes
    both(record, f"attach {ids[0]} {one}", lambda: record.attach(ids[0], two))
    both(record, f"review {one} --reason a --by A", lambda: record.review(two, "a", by="A"))
    both(record, f"promote {one} --yes --despite a", lambda: record.promote(two, despite="a"))
    both(record, f"detach {ids[0]} {one} --reason a", lambda: record.detach(ids[0], two, "a"))
    both(record, f"retract {ids[2]} --reason a", lambda: record.retract(ids[4], "a"))
    (root / "probe.py").write_text("# another script\n")
    both(record, f"accept {ids[1]} --reason a", lambda: record.accept(ids[3], "a"))


def answer(record, ids, _rows):
    """Time the commands that answer an objection."""
    root = record.root
    one, two = codes = ["THEORY-900003", "THEORY-900004"]
    paths = [root / f"record/theory.d/{code}.md" for code in codes]
    for code, path in zip(codes, paths, strict=True):
        path.write_text(THEORY.replace("A probe works", f"Probe {code[-1]} works"))
        record.attach(ids[6], code, "contests")
    both(record, f"dismiss {ids[6]} {one} --reason a", lambda: record.dismiss(ids[6], two, "a"))
    for path in paths:
        path.write_text(path.read_text().replace("title: Probe", "title: Something else about"))
    both(record, f"adopt {one} --reason a", lambda: record.adopt(two, "a"))
    act = next(root.glob("record/evidence.d/log/attach-*.json"))
    both(record, "restore", record.restore, before=act.unlink)


def scripts(record, _ids, _rows):
    """Time `exec` and `rerun` of a script that does next to nothing."""
    for name in ("a", "b"):
        (record.root / f"{name}.py").write_text(f"open('{name}.json', 'w').write('{{\"{name}\": 1}}')\n")
    words = f"exec --kind own --result a.json -- {shlex.quote(sys.executable)} a.py"
    for what in ("exec", "exec, stored"):
        cost = command([*HOLDSUP, *shlex.split(words)], record.root)
        with chdir(record.root):
            pair(what, cost, timed(lambda: run_script(record, [sys.executable, "b.py"], ["b.json"], "other"))[0])
    both(record, "rerun kind:own", lambda: rerun(record, "kind:other"))


def oversee(record, _ids, _rows):
    """Time `todo`, and `diff` of one edit since the last commit."""
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "gc.auto=0"]
    subprocess.run([*git, "add", "record", "*.yaml", "*.py"], cwd=record.root, check=True)
    subprocess.run([*git, "commit", "-qm", "All"], cwd=record.root, check=True)
    edit(record.root)
    both(record, "todo", record.todo, times=3)
    both(record, "diff HEAD", lambda: record.diff("HEAD"), times=3)


def publish(record, _ids, _rows):
    root = record.root
    both(record, "render", lambda: record.render(root / "other"))
    both(record, "render", record.render, before=lambda: edit(root))
    both(record, "render --format markdown", lambda: record.render(root / "other-markdown", "markdown"))
    start = time.perf_counter()
    with subprocess.Popen([*HOLDSUP, "serve", "--port", "0"], cwd=root, stdout=subprocess.PIPE, text=True) as server:
        version = server.stdout.readline().split()[1] + ".version"
        pair("serve, until it is up", (time.perf_counter() - start, None))
        before, start = urlopen(version).read(), time.perf_counter()
        edit(root)
        while urlopen(version).read() == before:
            time.sleep(0.05)
        pair("serve, from a save to the new page", (time.perf_counter() - start, None))
        server.terminate()
