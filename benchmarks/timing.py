import gzip
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HOLDSUP = [sys.executable, "-m", "holdsup"]
# A child inherits its parent's peak memory, so it is started from a small process.
LAUNCH = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def command(words, folder, before=None, times=1, ok=(0,)):
    """The median time of a whole process, and the peak memory of it or of its largest child."""
    costs = []
    for _ in range(times):
        if before:
            before()
        program = os.path.abspath(words[0]) if os.sep in str(words[0]) else words[0]
        done = subprocess.run(
            [sys.executable, "-c", LAUNCH, program, *map(str, words[1:])], cwd=folder, capture_output=True, text=True
        )
        assert done.stdout and int(done.stdout.split()[2]) in ok, done.stderr
        costs.append(Cost(*map(float, done.stdout.split()[:2])))
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def timed(function, times=1):
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def row(what, seconds, peer=None, note=""):
    ratio = f"{peer / seconds:7.1f}x" if peer else " " * 8
    print(f"{what:58}{seconds:9.3f} s {ratio}  {note}", flush=True)


def pair(what, cost, library=None):
    """A command's seconds and peak memory, beside the seconds of the same call in a process that is already up."""
    seconds, megabytes = cost or (None, None)
    cells = [(seconds, "{:.3f} s"), (megabytes, "{:.0f} MB"), (library, "library {:.3f} s")]
    print(f"  {what:56}" + "".join(f"{form.format(n) if n else '':>19}" for n, form in cells), flush=True)


def documents(paths):
    return [
        json.loads(line)["text"] for path in paths for line in (gzip.open if path.suffix == ".gz" else open)(path, "rb")
    ]


def new_record(folder, items, *options):
    maker = Path(__file__).with_name("make_record.py")
    subprocess.run([sys.executable, maker, folder, "-n", str(items), *options], check=True)
    subprocess.run(["git", "init", "-q", folder], check=True)
    return folder


def edit(root):
    """One more sentence, with one more citation, as a person would save it."""
    with open(root / "record/notes.d/NOTE-007.md", "a") as file:
        file.write(f"\nA later thought, number {time.time_ns()}, on LIT-011.\n")
    time.sleep(0.05)
