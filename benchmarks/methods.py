"""Every command that computes, and its library call: on a small input, and on ten times a usual one."""

import json
from itertools import cycle, islice

import numpy as np

from benchmarks.analysis import planted_facts
from benchmarks.timing import HOLDSUP, command, documents, pair, timed
from holdsup.engine import METHODS, compute, load_relations, open_maps, rerun, run_study
from holdsup.engine.spec import parameters
from holdsup.records import Record
from holdsup.templates import TEMPLATES
from tests import planted

MODEL = "EleutherAI/pythia-70m"
LONG = 60  # seconds of a command that is not run a second time
SIZES = {
    "small": {"megabytes": 10, "subjects": 100, "relations": 8, "each": 30, "invented": 48, "steps": 5},
    "large": {"megabytes": 1000, "subjects": 5000, "relations": 240, "each": 3340, "invented": 480, "steps": 200},
}


def run(args, folder):
    for name, size in SIZES.items():
        print(f"{name}: {size}")
        for part in (corpora, analyses, models, training, studies):
            if not args.only or part.__name__ in args.only:
                part(args, Record.init(folder / name / part.__name__), **size)
    for what in ("demo", "demo, again") if not args.only else ():
        pair(what, command([*HOLDSUP, "demo"], folder))


def both(record, what, method, other=None, **given):
    """The library is asked something that differs only a little, or it would find the command's entry."""
    words = []
    for name, value in given.items():
        parameter = parameters(METHODS[method].config)[name]
        words += [value] if parameter.option.positional else [parameter.flag, value]
    cost = command([*HOLDSUP, method, *words], record.root)
    if cost.seconds > LONG:  # the command's entry says how long the method itself took
        entry = compute(record, method, **given).entry
        seconds = entry.provenance["duration"]
    else:
        seconds, (entry, _) = timed(lambda: compute(record, method, **given, **(other or {"seed": 1})))
    pair(f"{method}, {what}", cost, seconds)
    return entry.id


def corpora(args, record, megabytes, **_):
    lines = cycle([json.dumps({"text": text}).encode() + b"\n" for text in documents(args.text)])
    with open(corpus := record.root / "text.jsonl", "wb") as file:
        while file.tell() < megabytes * 1e6:
            file.writelines(islice(lines, 100))
    what, relations = f"{megabytes:,} MB", args.relations.resolve()
    count = both(record, what, "count", {"field": "text"}, corpus=corpus, relations=relations)
    cost = command([*HOLDSUP, "count", corpus, "--relations", relations], record.root)
    pair("count, stored", cost, timed(lambda: compute(record, "count", corpus=corpus, relations=relations))[0])
    seconds, (done,) = timed(lambda: rerun(record, count))
    pair("rerun of that count", command([*HOLDSUP, "rerun", done.entry.id], record.root), seconds)
    both(record, what, "additivity", corpus=corpus, families=TEMPLATES / "example/families.csv")


def analyses(args, record, relations, each, **_):
    def filed(facts):
        results = {"lre": planted.lre(facts), "count": planted.counts(facts)}
        return [record.add_evidence(kind, {}, facets=r.facets, tables=r.tables).id for kind, r in results.items()]

    lre, counts = filed(planted_facts(relations, 8, min(each, 334)))
    both(record, f"{relations} relations, 8 checkpoints", "correlate", lre=lre, counts=counts)
    lre, counts = filed(planted_facts(min(relations, 24), 80, min(each, 334)))
    both(record, f"{min(relations, 24)} relations, 80 checkpoints", "correlate", lre=lre, counts=counts)
    lre, counts = filed(facts := planted_facts(min(relations, 24), 1, each))
    regression = both(record, f"{len(facts):,} facts", "regress", lre=lre, counts=counts)
    both(record, f"{len(facts):,} facts", "predict", lre=lre, regression=regression)


def models(args, record, subjects, **_):
    """Real people's names, mixed into as many subjects as are wanted."""
    (relation,) = load_relations(args.relations / "person_native_language.json")
    rng, words = np.random.default_rng(0), [fact.subject.split() for fact in relation.facts]
    samples = [
        {"subject": f"{words[a][0]} {words[b][-1]}", "object": relation.facts[b].object}
        for a, b in rng.integers(len(words), size=(subjects, 2))
    ]
    path = record.root / "relation.json"
    path.write_text(json.dumps({"name": relation.name, "prompt_templates": [relation.template], "samples": samples}))
    what = f"{subjects:,} facts, one layer and rank"
    entry = both(record, what, "lre", model=MODEL, relations=path, layer=2, rank=64)
    use_map(record, entry, relation.name, words=subjects // 10)
    both(record, f"{subjects:,} subjects", "probe", model=MODEL, relations=path)


def use_map(record, entry, relation, words):
    """Time getting a map that was not kept, and then reading and steering a text of this many words."""
    cost = command([*HOLDSUP, "map", entry, relation, "-o", "map.safetensors"], record.root)
    maps = open_maps(record, entry)
    seconds, lre = timed(lambda: maps.get(relation))
    pair("map, fitted again; the library finds it cached", cost, seconds)
    text = "and then " * (words // 2) + "Victor Hugo wrote in"
    cost = command([*HOLDSUP, "lens", entry, relation, text], record.root)
    model = maps.model
    pair(f"lens, {words} words", cost, timed(lambda: lre.lens(model, text))[0])
    options = ["--subject", "Victor Hugo", "--target", "Leo Tolstoy"]
    cost = command([*HOLDSUP, "steer", entry, relation, text, *options], record.root)
    pair(f"steer, {words} words", cost, timed(lambda: lre.steer(model, text, "Victor Hugo", "Leo Tolstoy"))[0])


def training(args, record, invented, **_):
    what = f"{invented} subjects a relation"
    both(record, what, "pretrain", subjects=invented, exposures="2,4,6,8,10,12,14,16,18,20,22,24")
    both(record, what, "intervene", subjects=invented, exposures="10,10,10", doses="5,20", seeds=2)


def studies(args, record, steps, **_):
    (record.root / "terms.txt").write_text("Paris\nFrance\n")
    for name in ("a", "b"):
        corpora = [f"{name}{n}.txt" for n in range(steps)]
        for corpus in corpora:
            (record.root / corpus).write_text(f"Paris, France, {corpus}")
        study = {"steps": {"count": {"terms": "terms.txt", "for_each": {"corpus": corpora}}}}
        (record.root / f"{name}.yaml").write_text(json.dumps(study))
    for what in ("computed", "stored"):
        cost = command([*HOLDSUP, "run", "a.yaml"], record.root)
        pair(f"run, {steps} steps {what}", cost, timed(lambda: run_study(record, record.root / "b.yaml"))[0])
