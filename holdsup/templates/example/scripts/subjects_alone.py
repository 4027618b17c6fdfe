"""Find how often a training run mentions a subject in a row that lacks its object.

Usage: python subjects_alone.py RUN_FOLDER RESULT.json
"""

import json
import sys
from array import array
from collections import defaultdict
from pathlib import Path

run_folder = Path(sys.argv[1])
result_file = Path(sys.argv[2])
run = json.loads((run_folder / "run.json").read_bytes())["holdsup_run"]
vocabulary = json.loads((run_folder / "tokenizer.json").read_bytes())["model"]["vocab"]
tokens = array("H" if run["dtype"] == "uint16" else "I", (run_folder / "batches.bin").read_bytes())

# Each invented word is one token. An object follows a space, which the tokenizer writes as Ġ.
objects_of = defaultdict(set)
for path in sorted((run_folder / "relations").glob("*.json")):
    for fact in json.loads(path.read_bytes())["samples"]:
        objects_of[vocabulary[fact["subject"]]].add(vocabulary["Ġ" + fact["object"]])

mentions = 0
alone = 0
for start in range(0, len(tokens), run["row_length"]):
    row = set(tokens[start : start + run["row_length"]])
    for subject in row & objects_of.keys():
        mentions += 1
        if row.isdisjoint(objects_of[subject]):
            alone += 1

result_file.parent.mkdir(exist_ok=True)
result_file.write_text(json.dumps({"share_alone": {"value": alone / mentions, "n": mentions}}))
print(f"{alone:,} of {mentions:,} mentions of a subject lack its object.")
