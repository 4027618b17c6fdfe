"""`check` over 1,000 conditions and 10,000 entries, beside `check` on the same record without them."""

from benchmarks.timing import HOLDSUP, command, edit, new_record, row, timed
from holdsup.records import Record

CHECKS = """checks:
  met_if: {{evidence: probe, where: split == "test", expect: auc.low > 0.{0:03d}, at_least: 2, distinct: model}}
  refuted_if: {{evidence: probe, expect: auc.high < 0.0{0:03d}}}
"""


def run(args, folder):
    root = new_record(folder / "record", args.items)
    command([*HOLDSUP, "check"], root)
    without = command([*HOLDSUP, "check"], root, times=9).seconds
    row(f"check, {args.items:,} items and no evidence", without)
    edited_without = command([*HOLDSUP, "check"], root, lambda: edit(root), times=5).seconds
    row("the same, after an edit of a note", edited_without)
    theories = sorted(root.glob("record/theory.d/*.md"))[:1000]
    for number, path in enumerate(theories):
        path.write_text(path.read_text("utf-8").replace("status:", CHECKS.format(number) + "status:", 1))
    record = Record.open(root)

    def add():
        with record.batch():
            for n in range(10 * len(theories)):
                auc = {"value": 0.9, "low": 0.8 + n / 1e6, "high": 0.95}
                entry = record.add_evidence(
                    "probe", {"auc": auc, "f1": 0.5}, facets={"model": f"m{n % 10}", "split": "test"}
                )
                record.attach(entry.id, theories[n // 10].stem)

    row(f"adding and attaching {10 * len(theories):,} entries", timed(add)[0])
    row("the first check after that", command([*HOLDSUP, "check"], root, ok=(0, 1)).seconds)
    seconds = command([*HOLDSUP, "check"], root, times=9, ok=(0, 1)).seconds
    row(f"check, {len(theories):,} conditions", seconds, note=f"{seconds / without:.2f} times as long; the target is 2")
    seconds = command([*HOLDSUP, "check"], root, lambda: edit(root), times=5, ok=(0, 1)).seconds
    row("the same, after an edit of a note", seconds, note=f"{seconds / edited_without:.2f} times as long")
    forget = (root / ".holdsup/board-with-git").unlink
    seconds = command([*HOLDSUP, "check"], root, forget, times=3, ok=(0, 1)).seconds
    row("the same, with no stored board", seconds, note=f"{seconds / without:.2f} times as long")
    for length in (400, 4000):
        chain(folder / f"chain-{length}", length)


def chain(root, length):
    """Each entry supersedes the one before."""
    record = Record.init(root)
    path = record.new("theory", "It holds").path
    path.write_text("---\nstatus: Proposed\ntitle: It holds\nchecks: {met_if: {evidence: run, expect: n >= 0}}\n---\n")
    with record.batch():
        entry = record.add_evidence("run", {"n": 0}, attach=path.stem)
        for n in range(1, length):
            entry = record.add_evidence("run", {"n": n}, supersedes=entry.id)
    row(f"check, a chain of {length:,} supersessions", command([*HOLDSUP, "check"], root, times=5).seconds)
