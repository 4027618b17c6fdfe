"""The examples of library.md and methods/lre.md, run as written, with tiny models in place of those on the hub."""

import json
import re

import tiny
import torch
import transformers
from doc_examples import Reader, blocks_of
from support import REPOSITORY, theory

from holdsup.engine import Lre, load_model, load_relations
from holdsup.engine.models.prompts import Prompter
from holdsup.records import Record

PAGE = (REPOSITORY / "docs/library.md").read_text("utf-8")


def prepare(root):
    (root / "probe.py").write_text("open('probe.json', 'w').write('{\"auc\": 0.95}')")
    (root / "text.jsonl").write_text(json.dumps({"text": "Paris is in France."}) + "\n")
    (root / "study.yaml").write_text("steps:\n  count: {corpus: text.jsonl, relations: relations}\n")
    (root / "relations").mkdir()
    tiny.save_relation(root / "relations/capital.json")
    tiny.save_relation(root / "country_capital_city.json")
    tiny.save(root / "EleutherAI/pythia-160m")  # a folder that exists is taken before the hub
    torch.manual_seed(0)
    as_deep_as_gpt2 = transformers.GPT2Config(n_layer=12, n_embd=64, n_head=2, vocab_size=len(tiny.tokenizer()))
    transformers.GPT2LMHeadModel(as_deep_as_gpt2).save_pretrained(root / "openai-community/gpt2")
    tiny.tokenizer().save_pretrained(root / "openai-community/gpt2")


def test_the_code_runs_and_does_what_the_page_says(record):
    theory(record, {"evidence": "my-probe", "expect": "auc > 0.9"})
    prepare(record.root)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(code, names)

    report = record.check("THEORY-001")
    assert report.verdict == "met"
    assert report.clauses[0].entries[0].values == {"auc": 0.91}
    assert [(entry["kind"], entry["state"], entry["attached"]) for entry in record.evidence()] == [
        ("my-probe", "current", ["THEORY-001"]),
        ("count", "superseded", []),
        ("lre", "current", []),
        ("correlation", "current", ["THEORY-001"]),
        ("count", "current", []),
        ("tense-probe", "current", ["THEORY-001"]),
    ]
    assert record.entry("kind:tense-probe").metrics["auc"].value == 0.95
    assert names["counts"].table("pairs").query("units > 0").subject.tolist() == ["France"]
    assert list(names["lres"]) == list(range(11))
    saved = Lre.load("capital.safetensors")
    assert saved.predict(names["model"], "Italy") == names["lre"].predict(names["model"], "Italy")


def test_the_table_names_every_method_of_a_record():
    public = {name for name in vars(Record) if not name.startswith("_")} - {"state"}
    assert [name for name in public if not re.search(rf"[`.]{name}[`(]", PAGE)] == []


def test_the_page_on_lres(record):
    command, relations, prompt = blocks_of("docs/methods/lre.md")
    prepare(record.root)
    Reader(record.root).follow(command)
    assert record.entry("kind:lre").metrics["relations"].value == 1

    (record.root / "capital.csv").write_text(relations.text)
    (relation,) = load_relations("capital.csv")
    france, japan = relation.facts
    model = load_model("EleutherAI/pythia-160m")
    (built,) = Prompter(model, relation).prompts([japan], [france.subject])
    assert model.tokenizer.decode(built.ids[1:]) == prompt.text.rstrip("\n")
