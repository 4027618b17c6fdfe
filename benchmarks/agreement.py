"""Whether `lint` and Luria 1.2.0 find the same faults in the same items, on records with random slips in them."""

import json
import random
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import yaml

from benchmarks.make_record import ALL_SCHEMES, TOPICS, scheme_of, write_record
from holdsup.records import Record

ITEMS = 50
BASES = 6
CODE = r"[A-Z]+-[0-9]+"
REFERENCES = ("source", "paper", "extends", "rests_on", "grounds", "concludes", "superseded_by", "objects_to")
RULED = (*REFERENCES, "status", "title", "tags", "role", "defeated_if", "promote_when", "published", "arxiv", "doi")


class Mutant:
    """A copy of a record, and the slips that can be made in one of its items."""

    def __init__(self, root, rng):
        self.rng = rng
        self.paths = {path.stem: path for path in sorted(root.glob("record/*.d/*.md"))}

    def mutate(self):
        """Make one slip, and return its name."""
        self.code = self.some_code(self.rng.choice(list(ALL_SCHEMES)))
        self.fields, self.body = self.read(self.code)
        name = self.rng.choice([name for name in dir(self) if name.startswith("slip_")])
        getattr(self, name)()
        self.paths[self.code].write_text(f"---\n{yaml.safe_dump(self.fields, sort_keys=False)}---\n{self.body}")
        return name.removeprefix("slip_")

    def read(self, code):
        _, header, body = self.paths[code].read_text().split("---\n", 2)
        return yaml.safe_load(header), body

    def some_code(self, scheme=None):
        return self.rng.choice([code for code in self.paths if scheme in (None, scheme_of(code))])

    def some_field(self, names=RULED):
        return self.rng.choice([name for name in names if name in self.fields] or ["tags"])

    def set_reference(self, value):
        declared = {"LIT": ["superseded_by"], "QUESTION": ["bearing"]}.get(scheme_of(self.code))
        field = self.rng.choice(declared) if declared else self.some_field(REFERENCES)
        self.fields[field] = [value] if isinstance(self.fields.get(field), list) else value

    def slip_drop_a_field(self):
        self.fields.pop(self.some_field(), None)

    def slip_empty_a_field(self):
        self.fields[self.some_field()] = self.rng.choice([None, "", []])

    def slip_misspell_a_key(self):
        field = self.some_field()
        self.fields[field[:-1]] = self.fields.pop(field, None)

    def slip_change_the_shape(self):
        field = self.some_field([name for name in RULED if name != "title"])
        value = self.fields.get(field)
        self.fields[field] = value[0] if value and isinstance(value, list) else [value] * self.rng.randint(1, 2)
        if field in ("arxiv", "doi"):
            self.fields[field] = [value]
        if field == "tags" and scheme_of(self.code) == "ARG":  # Luria would read one tag of a group letter by letter
            self.fields[field] = value

    def slip_change_the_status(self):
        self.fields["status"] = self.rng.choice(ALL_SCHEMES[scheme_of(self.code)][2])

    def slip_use_an_unknown_word(self):
        field = self.some_field(["status", "role", "tags"])
        word = self.rng.choice(["Accepted", "active", "Geometry", "thesis", "counting, memory"])
        self.fields[field] = [TOPICS[0], word] if field == "tags" else word

    def slip_retag(self):
        self.fields["tags"] = self.rng.sample(TOPICS, self.rng.randint(1, 3))

    def slip_write_a_derived_field(self):
        self.fields["primary_topic"] = TOPICS[0]

    def slip_add_a_reference(self):
        if scheme_of(self.code) in ("CLAIM", "ARG"):
            field = self.rng.choice(["grounds", "rests_on", "superseded_by"])
            self.fields[field] = [self.some_code("THEORY" if field == "grounds" else "CLAIM")]

    def slip_name_any_item(self):
        self.set_reference(self.some_code())

    def slip_name_nothing(self):
        self.set_reference(self.rng.choice(["LIT-900", "CLAIM-900", "THEORY-tmpzzzzz", "the first paper"]))

    def slip_name_a_remote(self):
        self.set_reference("FAR-LIT-004")

    def slip_name_an_alias(self):
        code = self.some_code("LIT")
        paper, _ = self.read(code)
        year = self.rng.choice([str(paper.get("published"))[:4], "1999"])
        self.set_reference(f"LIT-{paper['first_author']}-{year}-{code[-3:]}")

    def slip_file_a_paper_twice(self):
        self.code = self.some_code("LIT")
        self.fields, self.body = self.read(self.code)
        other = self.some_code("LIT")
        for field in ("arxiv", "doi"):
            if isinstance(value := self.read(other)[0].get(field), str):
                self.fields[field] = self.rng.choice([value, value.upper()])
        if other != self.code and self.rng.random() < 0.3:
            self.fields["superseded_by"] = [other]

    def slip_cite_nothing(self):
        scope = self.rng.choice(["", "-block", "-file"])
        named = self.rng.choice(["LIT-901", "LIT-901, NOTE-902", "LIT-903", "LIT-901 until 2020-01-01"])
        comment = self.rng.choice([f"<!-- unresolved-ok{scope}: {named} — an example -->"] * 4 + [""])
        gap = self.rng.choice([" ", "\n", "\nA line between.\n", "\n\n", "\n\nA paragraph between.\n\n"])
        pieces = self.rng.sample([comment, "See LIT-901 on this."], 2)
        self.body += f"\n{gap.join(pieces)}\n"

    def slip_link_to_a_heading(self):
        other = self.some_code("NOTE")
        anchor = self.rng.choice(["key-results", "method", "methods", "key-result", "limitations-1"])
        self.body += f"\nSee [there](../notes.d/{other}.md#{anchor}).\n"

    def slip_link_to_a_file(self):
        url = self.rng.choice(["plot.png", "../../luria.yaml", "../luria.yaml", "../../docs", "../claims.d/LIT-001.md"])
        excuse = self.rng.choice(["", "", f"<!-- target-ok: {url} — made later -->\n"])
        self.body += f"\n{excuse}{self.rng.choice(['', '!'])}[it]({url})\n"


def our_findings(root):
    """Return our errors and warnings in the form of peers/luria_findings.py."""
    with Record.open(root) as record:
        report = record.lint_report()
    found = set()
    for problem in report.problems + report.warnings:
        path = root / problem["path"]
        body_start = path.read_text().partition("\n---\n")[0].count("\n") + 2
        if problem["kind"] == "pattern":
            first, *_, last = re.findall(CODE, problem["message"].partition(". ")[0])
            found.add((problem["message"].partition(":")[0], f"{first} {last}"))
        elif problem["kind"] in ("rule", "dangling") and problem["line"] <= body_start:
            found.add(("field", path.stem))
        elif problem["kind"] != "checks":  # Luria knows nothing of those
            found.add((problem["kind"], path.stem))
    return found


def run(args, folder):
    rng = random.Random(0)
    for seed in range(BASES):
        write_record(folder / f"base-{seed}", ITEMS, seed, rules=True)
        subprocess.run(
            [Path(args.luria).absolute(), "index"], cwd=folder / f"base-{seed}", check=True, capture_output=True
        )
    roots = [shutil.copytree(folder / f"base-{n % BASES}", folder / str(n)) for n in range(args.mutants)]
    slips = [[Mutant(root, rng).mutate() for _ in range(rng.randint(1, 3))] for root in roots]
    peer = [args.peer_python, Path(__file__).parent / "peers/luria_findings.py"]
    done = subprocess.run(peer, input="\n".join(map(str, roots)), stdout=subprocess.PIPE, text=True, check=True)
    agreed = Counter()
    differing = 0
    for root, made, line in zip(roots, slips, done.stdout.splitlines(), strict=True):
        theirs = set(map(tuple, json.loads(line)))
        ours = our_findings(root)
        agreed.update(kind for kind, _ in ours & theirs)
        if ours != theirs:
            differing += 1
            print(f"{root.name} {made}: only ours {sorted(ours - theirs)}, only Luria's {sorted(theirs - ours)}")
    print(f"{len(roots) - differing} of {len(roots)} records agree. Findings that both have: {dict(agreed)}")
