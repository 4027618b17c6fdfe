"""python -m benchmarks [NAME...] --relations DIR --text FILE"""

import argparse
import compileall
import importlib
import tempfile
from pathlib import Path

NAMES = [
    "graph",
    "lint",
    "agreement",
    "site",
    "edits",
    "checks",
    "writes",
    "rows",
    "owner",
    "scripts",
    "counts",
    "analysis",
    "intervals",
    "lre",
    "sweep",
    "concepts",
    "training",
    "sharing",
    "commands",
    "methods",
]
NEEDS = {"relations": ("counts", "lre", "sweep", "concepts", "sharing", "methods"), "text": ("counts", "methods")}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Run the benchmarks; all, by default.")
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
parser.add_argument(
    "--relations",
    type=Path,
    help="the RELATIONS dataset's factual folder (counts, lre, sweep, concepts, sharing, methods)",
)
parser.add_argument(
    "--text", type=Path, nargs="+", help="JSON Lines files of English, repeated up to --tokens (counts, methods)"
)
parser.add_argument("--tokens", type=float, default=2e8)
parser.add_argument("--items", type=int, default=5000, help="size of the record (graph, lint, site, checks)")
parser.add_argument(
    "--only",
    nargs="+",
    help="parts to run: tokens, text, command (counts); predict, regress (analysis); read, write, answer, scripts, "
    "oversee, publish (commands); corpora, analyses, models, training, studies (methods)",
)
parser.add_argument("--runs", type=int, default=500, help="simulated studies in each scenario (intervals)")
parser.add_argument("--luria", default=".venv-peers/bin/luria")
parser.add_argument("--dvc", default=".venv-peers/bin/dvc")
parser.add_argument("--peer-python", default=".venv-peers/bin/python", help="one with linear-relational and luria")
parser.add_argument("--mutants", type=int, default=600, help="how many mutated records (agreement)")
parser.add_argument(
    "--model", default="openai-community/gpt2", help="a hub name or a folder (lre, sweep, concepts, sharing)"
)
parser.add_argument("--max-facts", type=int, default=100, help="facts to score in each relation (sweep)")
parser.add_argument("--every", type=int, default=8, help="take one relation in this many; 1 takes all (sweep)")
parser.add_argument(
    "--random-gptj", action="store_true", help="GPT-J's shape with random weights, and --model's tokenizer"
)
args = parser.parse_args()
compileall.compile_dir(Path(__file__).parent.parent / "holdsup", quiet=1)  # as an install does, and the peers' did
for name in args.names or NAMES:
    if name not in NAMES:
        parser.error(f"there is no benchmark '{name}'")
    for option, needed_by in NEEDS.items():
        if name in needed_by and not getattr(args, option):
            parser.error(f"{name} needs --{option}")
for name in args.names or NAMES:
    print(f"\n## {name}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        importlib.import_module(f"benchmarks.{name}").run(args, Path(folder))
