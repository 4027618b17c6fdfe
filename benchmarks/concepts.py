"""Concepts beside linear-relational: the time to find, match and swap them, and how far they agree."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.timing import row, timed
from holdsup.engine import fit_concepts, load_model, load_relations
from holdsup.engine.models.checkpoints import find_checkpoints

RELATION_FILES = ("country_capital_city.json", "person_father.json")  # short objects, and objects of several tokens
FACTS = 24
EXAMPLES = 4
SWAPS = 4


class Settings(NamedTuple):
    """Holds what both sides are asked for."""

    layer: int
    object_layer: int
    rank: int
    shots: int
    strength: float
    max_tokens: int


def run(args, folder):
    """Compare the two on each relation, with the subject a third of the way up and the object near the end."""
    model = load_model(args.model, device="cpu")
    model_folder = find_checkpoints(args.model)[0].folder
    depth = len(model.blocks)
    settings = Settings(layer=depth // 3, object_layer=depth - 2, rank=100, shots=5, strength=0.1, max_tokens=20)
    print(f"{model.name}: {EXAMPLES} examples, {FACTS} facts, {settings}")
    assert model.fingerprint  # which is worked out once, as part of loading
    for relation in load_relations(*(args.relations / name for name in RELATION_FILES)):
        facts = [fact for fact in relation.facts if fact.subject.isascii()][:FACTS]  # the peer cannot find the others
        relation = replace(relation, facts=facts)
        peer = ask_peer(args.peer_python, model_folder, model, relation, settings)
        compare(model, relation, settings, peer)


def swap_requests(relation):
    """List a text, its subject, the object to remove and the one to add, for each of the last few facts."""
    facts = relation.facts[-SWAPS:]
    others = [*facts[1:], facts[0]]
    return [
        (relation.template.format(fact.subject), fact.subject, fact.object, other.object)
        for fact, other in zip(facts, others, strict=True)
    ]


def ask_peer(python, model_folder, model, relation, settings):
    """Run linear-relational on the prompts that we would write, and return what it found."""
    bos = model.tokenizer.decode([model.bos])

    def prompt(fact):
        demonstrations = [other for other in relation.facts if other.subject != fact.subject][: settings.shots]
        lines = [f"{relation.template.format(other.subject)} {other.object}\n" for other in demonstrations]
        return bos + "".join(lines) + relation.template.format(fact.subject), fact.object, fact.subject

    request = {
        "model": str(model_folder),
        "bos": bos,
        "examples": [prompt(fact) for fact in relation.facts[:EXAMPLES]],
        "facts": [prompt(fact) for fact in relation.facts],
        "swaps": [(bos + text, *rest) for text, *rest in swap_requests(relation)],
        **settings._asdict(),
    }
    script = Path(__file__).parent / "peers/linear_relational_concepts.py"
    process = subprocess.run([python, script], input=json.dumps(request), text=True, stdout=subprocess.PIPE, check=True)
    return json.loads(process.stdout)


def find_concepts(model, relation, settings):
    """Find the concepts as the peer was asked to."""
    examples = relation.facts[:EXAMPLES]
    options = {"rank": settings.rank, "shots": settings.shots, "known_only": False}
    return fit_concepts(model, relation, settings.layer, settings.object_layer, examples=examples, **options)


def compare(model, relation, settings, peer):
    """Print our times beside the peer's, each with how far the results differ."""
    requests = swap_requests(relation)
    print(f"'{relation.template}'")

    seconds, concepts = timed(lambda: find_concepts(model, relation, settings))
    distance = max((concepts[name] - torch.tensor(vector)).norm() for name, vector in peer["vectors"].items())
    row("  linear-relational, finding the concepts", peer["seconds"]["fit"])
    row("  finding the concepts", seconds, peer["seconds"]["fit"], f"unit vectors at most {distance:.0e} apart")

    seconds, matches = timed(lambda: [concepts.match(model, text, subject) for text, subject, _, _ in requests])
    pairs = zip(matches, peer["scores"], strict=True)
    difference = max(abs(score - theirs[name]) for ours, theirs in pairs for name, score in ours)
    row(f"  {SWAPS} matches", seconds, peer["seconds"]["match"], f"scores at most {difference:.0e} apart")

    options = {"strength": settings.strength, "max_tokens": settings.max_tokens}
    seconds, texts = timed(lambda: [concepts.swap(model, *request, **options) for request in requests])
    # The peer tokenizes its own text again at each step, which joins two newlines into another token.
    pairs = zip(texts, peer["at_every_layer"], strict=True)
    same = sum(ours.partition("\n")[0] == theirs.partition("\n")[0] for ours, theirs in pairs)
    row(f"  {SWAPS} swaps", seconds, peer["seconds"]["swap"], f"{same} give the same first line")
