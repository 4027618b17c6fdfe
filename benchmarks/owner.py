"""`todo`, and `diff` of ten changed files, in multiples of a warm `backlinks` on a record of 11,000 items."""

import subprocess
import time

from benchmarks.timing import HOLDSUP, command, new_record, row
from holdsup.records import Record

ITEMS = 11_000
CHANGED_FILES = 10
THEORIES_WITH_EVIDENCE = 200
ENTRIES_EACH = 5
CHECKS = "checks: {met_if: {evidence: probe, expect: auc > 0.8, at_least: 2, distinct: model}}\n"


def commit(root):
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org", "-c", "gc.auto=0"]
    subprocess.run(["git", "add", "-A"], cwd=root, check=True)
    subprocess.run(["git", *identity, "commit", "-qm", "Work"], cwd=root, check=True)


def change_files(root):
    """Change the status of five theories, and the prose of five notes."""
    paths = sorted(root.glob("record/theory.d/*.md"))
    theories = (path for path in paths if "status: Proposed" in path.read_text("utf-8"))
    for _, path in zip(range(CHANGED_FILES // 2), theories, strict=False):
        path.write_text(path.read_text("utf-8").replace("status: Proposed", "status: Deferred", 1), "utf-8")
    for path in sorted(root.glob("record/notes.d/*.md"))[: CHANGED_FILES // 2]:
        path.write_text(path.read_text("utf-8") + "\nA later thought, on LIT-011.\n", "utf-8")


def add_evidence(root):
    theories = sorted(root.glob("record/theory.d/*.md"))[:THEORIES_WITH_EVIDENCE]
    for path in theories:
        path.write_text(path.read_text("utf-8").replace("status:", CHECKS + "status:", 1), "utf-8")
    script = root / "probe.py"
    script.write_text("pass\n")
    record = Record.open(root)
    with record.batch():
        for number in range(ENTRIES_EACH * len(theories)):
            metrics = {"auc": 0.9 + number / 1e6}
            facets = {"model": f"m{number % ENTRIES_EACH}"}
            target = theories[number // ENTRIES_EACH].stem
            record.add_evidence("probe", metrics, facets=facets, inputs=[script], attach=target)


def measure(root, what):
    time.sleep(1)  # git reads again every file that is as new as its index
    commit(root)
    change_files(root)
    command([*HOLDSUP, "check"], root, ok=(0, 1))
    backlinks = command([*HOLDSUP, "backlinks", "LIT-011"], root, times=9).seconds
    row(f"backlinks, {what}", backlinks)
    for words, target in ((["todo"], 5), (["diff", "HEAD"], 10)):
        seconds = command([*HOLDSUP, *words], root, times=5).seconds
        row(words[0], seconds, note=f"{seconds / backlinks:.1f} times backlinks; the target is under {target}")


def run(args, folder):
    root = new_record(folder / "record", ITEMS)
    measure(root, f"{ITEMS:,} items")
    add_evidence(root)
    measure(root, f"with {THEORIES_WITH_EVIDENCE * ENTRIES_EACH:,} entries")
