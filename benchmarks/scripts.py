"""What tracing costs a script, a stored `exec` beside a `show`, and a study of small stages beside `dvc repro`."""

import itertools
import os
import statistics
import subprocess
import sys
import time

import yaml

from benchmarks.timing import HOLDSUP, command, row
from holdsup.records import Record

SAVE = 'import json; json.dump({"n": 1}, open("out.json", "w"))\n'
SCRIPTS = {
    "an empty script": "",
    "numpy, a second of products": "import numpy as np\na = np.ones((1500, 1500))\nfor _ in range(12): a @ a\n",
    "pandas and scikit-learn, a small fit": (
        "import pandas as pd\nfrom sklearn.linear_model import Ridge\n"
        "table = pd.read_csv('table.csv')\nRidge().fit(table[['a']], table.b)\n"
    ),
    "importing torch": "import torch\n",
    "plain Python, copying objects": "import copy\nfor _ in range(300): copy.deepcopy([[n] for n in range(1000)])\n",
    "numpy, loading 2,000 small files": "import glob, numpy as np\nfor path in glob.glob('many/*'): np.load(path)\n",
}
STAGE = """import json, sys
json.dump({"n": int(open(sys.argv[1]).read())}, open(sys.argv[2], "w"))
"""
ROUNDS = 7


def run(args, folder):
    os.environ["XDG_CONFIG_HOME"] = str(folder / "config")
    os.environ["DVC_NO_ANALYTICS"] = "1"
    time_tracing(new_repository(folder / "tracing"))
    for stages in (200, 2000):
        time_study(folder / f"study-{stages}", stages, os.path.abspath(args.dvc) if stages == 200 else None)


def new_repository(root):
    Record.init(root)
    subprocess.run(["git", "init", "-q", root], check=True)
    return root


def time_tracing(root):
    """Time each script alone and under each tracer, in turn, so that a drift of the machine reaches all alike."""
    import numpy as np

    (root / "table.csv").write_text("a,b\n" + "1,2\n" * 100_000)
    (root / "many").mkdir()
    for number in range(2000):
        np.save(root / f"many/{number}.npy", np.full(100, number))
    (root / "code").mkdir()
    record = Record.open(root)
    for number, (name, code) in enumerate(SCRIPTS.items()):
        script = [sys.executable, f"code/{number}.py"]
        (root / script[1]).write_text(code + SAVE)
        words = [*HOLDSUP, "exec", "--kind", f"k{number}", "--result", "out.json"]
        alone = []
        traced = {"strace": [], "python": []}
        whole = {"strace": [], "python": []}
        for _ in range(ROUNDS):
            alone.append(command(script, root).seconds)
            for tracer in traced:
                os.environ["HOLDSUP_TRACER"] = tracer
                whole[tracer].append(command([*words, "--again", *script], root).seconds)
                traced[tracer].append(record.entry(record.evidence()[-1]["id"]).provenance["duration"])
        seconds = statistics.median(alone)
        row(name, seconds)
        for tracer in traced:
            under_tracer = statistics.median(traced[tracer])
            note = f"{under_tracer / seconds - 1:+.0%}; all of exec {statistics.median(whole[tracer]):.3f} s"
            row(f"  traced by {tracer}", under_tracer, note=note)
        stored = command([*words, *script], root, times=ROUNDS).seconds
        show = command([*HOLDSUP, "show", record.evidence()[-1]["id"]], root, times=ROUNDS).seconds
        row("  exec, with the result stored", stored, note=f"{stored / show:.1f} times a show")
    del os.environ["HOLDSUP_TRACER"]


def write_stages(root, stages):
    new_repository(root)
    (root / "stage.py").write_text(STAGE)
    (root / "data").mkdir()
    (root / "out").mkdir()
    for number in range(stages):
        (root / f"data/{number}.txt").write_text(str(number))


def time_study(folder, stages, dvc):
    """Time independent stages that each read one file of their own and one script."""
    line = f"{sys.executable} stage.py data/{{n}}.txt out/{{n}}.json"
    ours = folder / "holdsup"
    write_stages(ours, stages)
    step = {"run": line, "result": "out/{n}.json", "for_each": {"n": list(range(stages))}}
    (ours / "study.yaml").write_text(yaml.safe_dump({"steps": {"stage": step}}))
    runs = {ours: [*HOLDSUP, "run", "study.yaml", "--trust"]}
    theirs = folder / "dvc"
    if dvc:
        write_stages(theirs, stages)
        subprocess.run([dvc, "init", "-q"], cwd=theirs, check=True)
        stage = {
            "cmd": line.format(n="${item}"),
            "deps": ["stage.py", "data/${item}.txt"],
            "outs": ["out/${item}.json"],
        }
        (theirs / "dvc.yaml").write_text(
            yaml.safe_dump({"stages": {"s": {"foreach": list(range(stages)), "do": stage}}})
        )
        runs[theirs] = [dvc, "repro", "-q"]
    fresh_numbers = itertools.count(10**6)

    def change_one_input():
        for root in runs:
            (root / "data/7.txt").write_text(str(next(fresh_numbers)))
        time.sleep(0.05)

    cases = [("from nothing", None, 1), ("nothing changed", None, 5), ("one input changed", change_one_input, 5)]
    for what, before, times in cases:
        seconds = {root: command(words, root, before, times).seconds for root, words in runs.items()}
        note = f"dvc {seconds[theirs]:.2f} s" if dvc else ""
        row(f"{stages:,} stages, {what}", seconds[ours], seconds.get(theirs), note)
