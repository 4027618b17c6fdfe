"""A check over a million rows, beside a script that works out the same with pandas and SciPy."""

import sys

import numpy as np
import pandas as pd

from benchmarks.timing import HOLDSUP, command, row, timed
from holdsup.records import Record

THEORY = """---
status: Proposed
title: It beats the baseline
checks:
  met_if:
    evidence: eval
    rows: split == "test" and layer >= 2
    expect: mean(acc - base).low > 0 and min(acc) >= 0 and median(acc) > 0.5 and count() > 1000
---
"""
PEER = """
import sys, pandas as pd
from scipy import stats
rows = pd.read_parquet(sys.argv[1]).query('split == "test" and layer >= 2')
gain = rows.acc - rows.base
low, _ = stats.t.interval(0.95, len(gain) - 1, gain.mean(), stats.sem(gain))
assert low > 0 and rows.acc.min() >= 0 and rows.acc.median() > 0.5 and len(rows) > 1000
"""


def run(args, folder):
    record = Record.init(folder)
    (folder / "record/theory.d/THEORY-001.md").write_text(THEORY)
    rng = np.random.default_rng(0)
    size = 10**6
    table = pd.DataFrame({"example": np.arange(size), "layer": rng.integers(24, size=size)})
    table["split"] = rng.choice(["test", "dev"], size, p=[0.9, 0.1])
    table["acc"] = rng.beta(8, 2, size)
    table["base"] = rng.beta(6, 4, size)
    entry = record.add_evidence("eval", {}, tables={"data": table}, attach="THEORY-001")
    record.items()

    def forget():
        (record.cache / "outcomes.db").unlink(missing_ok=True)

    def check_anew():
        forget()
        return record.check("THEORY-001")

    peer = command([sys.executable, "-c", PEER, entry.folder / "data.parquet"], folder, times=5).seconds
    check = [*HOLDSUP, "check", "THEORY-001"]
    row("pandas and SciPy, a million rows", peer)
    row("check, reading them", command(check, folder, before=forget, times=5).seconds, peer)
    row("check, again", command(check, folder, times=5).seconds, peer)
    row("Record.check, reading them", timed(check_anew, times=5)[0])
