"""Two torch jobs on the same cores, beside one alone. Each should take about twice as long."""

import os
import subprocess
import sys

from benchmarks.timing import row

# It imports what it needs, waits to be told to start, and prints its seconds.
JOB = """
import sys, tempfile, time
from pathlib import Path
from holdsup.engine import LreConfig, PretrainConfig, run_lre, run_pretrain
model, relation = sys.argv[1:]
print("ready", flush=True)
input()
with tempfile.TemporaryDirectory() as work:
    start = time.perf_counter()
    {call}
    print(time.perf_counter() - start)
"""
CALLS = {
    "lre": 'run_lre(LreConfig(model, (relation,), layer=("2",), examples=5, device="cpu"))',
    "pretrain": 'run_pretrain(PretrainConfig(device="cpu"), Path(work))',
}
# holdsup leaves the waiting alone if the user has set it. This is libgomp's own default.
SETTINGS = {"": {}, ", with OpenMP's usual spinning": {"GOMP_SPINCOUNT": "300000"}}


def mean_seconds(words, environment, count):
    """Run a job in several processes at once, and return their mean time."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    jobs = [subprocess.Popen(words, env=environment, **pipes) for _ in range(count)]
    for job in jobs:
        job.stdout.readline()
    for job in jobs:
        print(file=job.stdin, flush=True)
    return sum(float(job.communicate()[0]) for job in jobs) / count


def run(args, folder):
    """Print the timings. The machine should have no other work."""
    plain_environment = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_"))}
    relation = args.relations / "country_capital_city.json"
    for name, call in CALLS.items():
        words = [sys.executable, "-c", JOB.format(call=call), args.model, relation]
        for label, settings in SETTINGS.items() if name == "lre" else [("", {})]:  # this pretrain has one thread
            alone = mean_seconds(words, plain_environment | settings, count=1)
            row(f"{name} alone{label}", alone)
            together = mean_seconds(words, plain_environment | settings, count=2)
            row(f"{name}, each of two{label}", together, note=f"{together / alone:.1f} times as long")
